"""Drawing a layered spin network."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from tqnn._types import Floats, Ints
from tqnn.networks._spin_network import SpinNetwork
from tqnn.viz._style import FAINT, INK, NEGATIVE, POSITIVE, spin_label

MAX_LINKS = 120


def draw_layers(ax: Axes, network: SpinNetwork, max_links: int, widest: float) -> None:
    """Draw on ``ax``, with the full line width standing for the spin ``widest``."""
    sizes, depths, spins = network._layers, network._depths, network.spins
    places = np.column_stack([depths, np.concatenate([(np.arange(n) + 0.5) / n for n in sizes])])
    gaps = depths[network._ends[:, 0]]
    chosen = [
        _strongest(np.flatnonzero(gaps == g), spins, max_links) for g in range(len(sizes) - 1)
    ]
    shown = np.concatenate(chosen)
    full_width = float(np.clip(25 / np.sqrt(max(map(len, chosen)) + 1), 1.6, 4.0))

    def width(spin: Floats | float) -> Floats:
        return np.asarray(full_width * (0.16 + 0.84 * spin / widest))

    lines = LineCollection(
        list(places[network._ends[shown]]),
        linewidths=width(spins[shown]).tolist(),
        colors=np.where(network._turned[shown], NEGATIVE, POSITIVE).tolist(),
        alpha=0.55,
    )
    ax.add_collection(lines)
    linked = np.isin(np.arange(len(places)), network._ends)
    areas = np.clip(220 / np.array(sizes), 1.2, 8)[depths] ** 2
    colours = np.where(linked, INK, FAINT).tolist()
    ax.scatter(places[:, 0], places[:, 1], s=areas, c=colours, linewidths=0, zorder=3)

    _label_axes(ax, sizes, np.bincount(gaps, minlength=len(chosen)), max_links)
    keys = [Line2D([], [], color=POSITIVE, label="+"), Line2D([], [], color=NEGATIVE, label="$-$")]
    for spin in np.unique(np.sort(spins[shown])[[0, -1]]) if len(shown) else ():
        label = f"j = {spin_label(spin)}"
        keys.append(Line2D([], [], color=INK, linewidth=float(width(spin)), label=label))
    ax.legend(
        handles=keys,
        loc="upper center",
        ncols=4,
        frameon=False,
        fontsize=8,
        columnspacing=1,
        handlelength=1.5,
        borderaxespad=0,
    )


def _strongest(links: Ints, spins: Floats, count: int) -> Ints:
    """The ``count`` largest spins, weakest first. Ties are shuffled, to favour no neuron."""
    shuffled = np.random.default_rng(0).permutation(links)
    return shuffled[np.argsort(spins[shuffled], kind="stable")[-count:]]


def _label_axes(ax: Axes, sizes: tuple[int, ...], links: Ints, max_links: int) -> None:
    kinds = ["inputs", *["hidden"] * (len(sizes) - 2), "outputs"]
    names = [
        f"{n} {kind.removesuffix('s' * (n == 1))}" for n, kind in zip(sizes, kinds, strict=True)
    ]
    # A deep network's labels shrink to the room that one layer has, in points.
    font = min(8.0, 72 * ax.bbox.width / ax.figure.dpi / (len(sizes) - 0.5) / 6.5)
    ax.set_xticks(range(len(sizes)), names, fontsize=1.1 * font)
    for gap, count in enumerate(links):
        text = f"{count:,} link{'s' * int(count != 1)}"
        text += f"\n({max_links:,} drawn)" * int(count > max_links)
        ax.text(gap + 0.5, 1.01, text, ha="center", va="top", fontsize=font)
    ax.set(xlim=(-0.12, len(sizes) - 0.88), ylim=(1.08, -0.07), xlabel="layer", ylabel="neuron")
    ax.set_yticks([0, 1], ["first", "last"], fontsize=8)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
