"""Drawing a circuit's spin network, with a row for each qubit or strand and time to the right."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from tqnn.circuits import state_name
from tqnn.networks import SpinNetwork, graph_of, labels_of, layout_of
from tqnn.networks.evaluation import is_circuit
from tqnn.runtime import Floats
from tqnn.viz._layout import with_gaps
from tqnn.viz._style import INK, NEGATIVE, POSITIVE, spin_label

_MOST_NAMED = 32
_BEND = np.linspace(0, 0.5, 20)
_EASED = np.sin(np.pi * _BEND)


def rows_of(network: SpinNetwork) -> Floats | None:
    """The height of each link, or None if the network is not laid out as a circuit."""
    return _qubit_rows(network) if labels_of(network).open else _strand_rows(network)


def _qubit_rows(network: SpinNetwork) -> Floats | None:
    graph, labels, layout = graph_of(network), labels_of(network), layout_of(network)
    if layout.positions is None or not is_circuit(network):
        return None
    x, y = layout.positions.T
    tails, heads = graph.ends.T
    stars = graph.stars
    passing = all((stars[node] % 2).tolist() == [1, 1, 0, 0] for node in labels.superposed)
    if not passing or (x[heads] - x[tails] < 1).any():
        return None
    rows = y[tails]
    for node in sorted(labels.superposed, key=lambda node: x[node]):
        a, b, next_b, next_a = stars[node] // 2
        rows[next_a], rows[next_b] = rows[a], rows[b]
    return np.asarray(rows)


def _strand_rows(network: SpinNetwork) -> Floats | None:
    """For the network of an ``ExchangeCircuit``, whose nodes lie amid their strands."""
    graph, labels, layout = graph_of(network), labels_of(network), layout_of(network)
    inner = {*labels.superposed, *(labels.crossings or ())}
    if layout.positions is None or not labels.superposed or labels.holonomies:
        return None
    (x, y), (tails, heads), rows = layout.positions.T, graph.ends.T, np.zeros(len(graph.ends))
    for node, star in enumerate(graph.stars):
        leaving = star[star % 2 == 0] // 2
        if node in inner and (star % 2).tolist() != [1, 1, 0, 0]:
            return None
        # Strands leave from the bottom up. A last link of the total spin goes round below.
        closes = node not in inner and len(leaving) > 1 and (len(star) > 2 or y[node] % 1 == 0)
        strands = leaving[: len(leaving) - closes]
        rows[strands] = y[node] + np.arange(len(strands)) - (len(strands) - 1) / 2
        rows[leaving[len(strands) :]] = y[node] - (len(strands) + 1) / 2
    return rows if (x[heads] - x[tails] >= 1).all() and not labels.turned.any() else None


def draw_circuit(ax: Axes, network: SpinNetwork, places: Floats, rows: Floats) -> None:
    """Each link keeps to its qubit's or strand's row, and bends only to meet a node."""
    graph, labels = graph_of(network), labels_of(network)
    (x0, x1), (y0, y1) = places[graph.ends].transpose(2, 1, 0)[..., None]
    row = rows[:, None]
    idle = [
        n
        for n, name in enumerate(network.nodes)
        if isinstance(name, tuple) and name[:1] == ("identity",)
    ]
    y0, y1 = np.where(np.isin(graph.ends.T, idle)[..., None], row, [y0, y1])
    x = np.hstack([x0 + _BEND, x1 - _BEND[::-1]])
    y = np.hstack([y0 + (row - y0) * _EASED, y1 + (row - y1) * _EASED[::-1]])
    turned = labels.has_holonomy
    scale = float(np.clip(12 / (1 + np.ptp(places, axis=0).max()), 0.25, 1))
    colours = np.where(turned, NEGATIVE, POSITIVE).tolist()
    curves = list(np.stack([x, with_gaps(network, y, 5)], axis=-1))
    ax.add_collection(LineCollection(curves, linewidths=2.5 * scale, colors=colours))
    fills = ["white" if node in labels.open else INK for node in range(len(places))]
    marks: dict[str, Any] = {"s": 60 * scale**2, "edgecolors": INK, "linewidths": scale}
    shown = sorted({*range(len(places))} - {*(labels.crossings or ()), *idle})
    if not labels.open:
        fills = [INK if node in labels.superposed else "white" for node in range(len(places))]
    x, y = places[shown].T
    ax.scatter(x, y, c=[fills[node] for node in shown], zorder=3, **marks)
    for link in () if labels.open else np.flatnonzero(labels.two_spins != 1):
        text, middle = (
            f"total spin {spin_label(labels.two_spins[link] / 2)}",
            float(x0[link, 0] + x1[link, 0]) / 2,
        )
        ax.text(middle, rows[link], text, ha="center", va="center", backgroundcolor="white")
    named = len(labels.open) <= 2 * _MOST_NAMED
    for node, state in labels.open.items() if named else ():
        first = node in graph.ends[:, 0]
        if name := state_name(state):
            ax.annotate(
                rf"$|{name}\rangle$" if first else rf"$\langle{name}|$",
                (places[node, 0], places[node, 1]),
                (-7 if first else 7, 0),
                textcoords="offset points",
                ha="right" if first else "left",
                va="center",
                fontsize=min(12, 250 / len(labels.open) + 3),
            )
    keys = [
        Line2D([], [], color=POSITIVE, label="no holonomy"),
        Line2D([], [], color=NEGATIVE, label="holonomy"),
        Line2D([], [], color=INK, marker="o", ls="", label="intertwiner"),
        Line2D([], [], color=INK, marker="o", mfc="white", ls="", label="end of a leg"),
    ]
    if not labels.open:
        keys = keys[2:]
        keys[0].set_label("gate")
        keys[1].set_label("start or end")
    ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False)
    subject = "Qubits" if labels.open else "Strands"
    ax.set_title(f"{subject} as links of spin 1/2, from left to right", fontsize=10)
    ax.margins(0.06)
    ax.autoscale_view()
    ax.set_axis_off()
