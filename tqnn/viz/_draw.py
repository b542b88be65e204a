"""One call that draws whatever has a picture."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tqnn.fusion import ExchangeCircuit
from tqnn.models.hosts import HostedModel
from tqnn.networks import SpinNetwork, layout_of
from tqnn.networks.evaluation import TransitionMatrix
from tqnn.neural import QuantizedModel, unwrap
from tqnn.runtime import integer
from tqnn.viz._circuit import draw_circuit, rows_of
from tqnn.viz._graph import draw_graph, draw_honeycomb
from tqnn.viz._layers import MAX_LINKS, draw_layers
from tqnn.viz._sketch import of_model, of_network
from tqnn.viz._style import Picture, spin_label
from tqnn.viz._symbols import draw_transitions


def draw(
    net_or_q: SpinNetwork | QuantizedModel | TransitionMatrix | ExchangeCircuit,
    *,
    ax: Axes | None = None,
    max_links: int = MAX_LINKS,
    dead: bool = True,
) -> Figure:
    """Draw a spin network, a quantized model, a transition matrix or an exchange circuit.

    A neural network is drawn layer by layer: width for spin, colour for sign. A circuit's network
    has a row for each strand. Any other network is drawn whole, a honeycomb over its image.

    Parameters
    ----------
    net_or_q : SpinNetwork, QuantizedModel, TransitionMatrix or ExchangeCircuit
        What to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default there is a new figure.
    max_links : int
        Between two layers at most so many links are drawn, those of largest spin, and the axis says
        how many there are. Any other network has labels if it has at most so many links.
    dead : bool
        False leaves out a quantized model's dead units; see :meth:`QuantizedModel.topology`.

    Returns
    -------
    matplotlib.figure.Figure
        It shows itself in a notebook; elsewhere call its ``savefig``, or pass a pyplot ``ax``.

    Examples
    --------
    >>> from tqnn import theta_network
    >>> draw(theta_network(1, 1, 1)).axes[0].get_title()
    'Links: spins j'
    """
    subject, max_links = net_or_q, integer(max_links, "max_links", least=1)
    if isinstance(subject, QuantizedModel):
        return _draw_model(subject, ax, max_links, dead=dead)
    if isinstance(subject, ExchangeCircuit):
        subject = subject.network(np.zeros(subject.gates))
    if not isinstance(subject, SpinNetwork | TransitionMatrix):
        raise TypeError(
            "draw takes a SpinNetwork or a QuantizedModel, or a TransitionMatrix or an "
            f"ExchangeCircuit, not a {type(subject).__name__}"
        )
    if not dead:
        raise ValueError("only a QuantizedModel knows its dead units, so dead=False needs one")
    ax = ax or _new_axes(*(6.5, 6.8) if isinstance(subject, TransitionMatrix) else (7.5, 5.5))
    if isinstance(subject, TransitionMatrix):
        draw_transitions(ax, subject)
    elif (layout := layout_of(subject)).layers:
        widest = float(subject.spins.max(initial=0.5))
        draw_layers(ax, of_network(subject, max_links), max_links, widest)
    elif layout.image is not None:
        draw_honeycomb(ax, layout.image, max_links)
    elif layout.positions is not None and (rows := rows_of(subject)) is not None:
        draw_circuit(ax, subject, layout.positions, rows)
    else:
        draw_graph(ax, subject, max_links)
    return cast(Figure, ax.figure)


def _draw_model(q: QuantizedModel, ax: Axes | None, max_links: int, *, dead: bool) -> Figure:
    model, spins = unwrap(q).model, unwrap(q).layer_spins
    sketch = of_model(q, max_links, dead=dead)
    width = 7.5 if model.is_chain else min(max(7.5, 1.2 * (len(model.layers) + 1)), 40)
    ax = ax or _new_axes(width, 6.5 if isinstance(model, HostedModel) else 5.5)
    title = " to ".join(map(spin_label, sorted({min(spins), max(spins)})))
    ax.set_title(f"J = {title}" + ", without dead units" * (not dead))
    draw_layers(ax, sketch, max_links, float(abs(sketch.spins).max(initial=0.5)), model)
    return cast(Figure, ax.figure)


def _new_axes(width: float, height: float) -> Axes:
    return Picture(figsize=(width, height), layout="constrained").subplots()
