"""The spin network that users hold, and the way to its parts for the rest of tqnn."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any

import numpy as np

from tqnn.networks._networkx import graph_attributes, read_again, read_graph
from tqnn.networks._parts import Graph, Labels, Layout
from tqnn.networks._topology import Topology, growth_topology
from tqnn.runtime import Floats, Ints, check_free_memory

_GRAPH_BYTES_PER_LINK, _LIST_BYTES_PER_LINK = 1500, 210
# XML cannot hold these, and no font has them.
_UNWRITABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False, repr=False)
class SpinNetwork:
    """Named nodes with a cyclic order each, and directed links with a spin each.

    Get one from :meth:`from_networkx`, from a builder such as :func:`tqnn.honeycomb`, or from
    ``quantize(...).network``.

    Attributes
    ----------
    nodes : tuple
        The nodes' names.
    normalization : {"wigner", "kauffman"}
        The convention in which the network has its value.
    """

    nodes: tuple[Hashable, ...]
    _graph: Graph
    _labels: Labels
    _layout: Layout = field(default_factory=Layout)
    normalization: str = "wigner"

    def __post_init__(self) -> None:
        if self._graph.node_count != len(self.nodes):  # After dataclasses.replace(nodes=...).
            vars(self)["_graph"] = replace(self._graph, node_count=len(self.nodes))
        count = len(self._labels.two_spins)
        if self._graph.ends.shape != (count, 2) or self._labels.turned.shape != (count,):
            raise ValueError("each link needs two ends, one spin and one holonomy")
        if self.normalization not in ("wigner", "kauffman"):
            raise ValueError(
                f"normalization must be 'wigner' or 'kauffman', not {self.normalization!r}"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle may hold the parts' fields side by side, each with an underscore."""
        if "_graph" not in state:
            state["_node_count"] = len(state["nodes"])
            for key, part in (("_graph", Graph), ("_labels", Labels), ("_layout", Layout)):
                names = [f.name for f in fields(part) if f"_{f.name}" in state]
                state[key] = part(**{name: state.pop(f"_{name}") for name in names})
        vars(self).update(state)

    @classmethod
    def from_networkx(cls, graph: Any, normalization: str = "wigner") -> "SpinNetwork":
        """The network of any networkx graph whose edges have a ``spin``.

        Links are numbered and directed as ``graph.edges`` lists them. These are optional:

        - On an edge: ``holonomy``, a matrix of SU(2); ``sign=-1``, a turn by pi about x; and, in a
          directed graph, ``tail_port`` and ``head_port``, its places in its ends' cyclic orders.
        - On a node: ``order``, its neighbours in cyclic order; ``intertwiner``, the spins through
          which its links couple in that order; or ``normals``, a vector for each link, for a
          coherent intertwiner; or, with four links, ``superposition``, an amplitude for each spin
          that the first two couple to; and ``pos``, or ``x`` and ``y``, for drawing.
        - On a node with four links in anticlockwise order: ``crossing``, which is ``"over"`` if the
          strand of the first and third passes over the other, and else ``"under"``.
        - On a node with one link: ``open=True``, or a ``state`` over m = j ... -j.

        A ``holonomy``, ``normals``, a ``superposition`` or a ``state`` may be a torch tensor that
        requires a gradient. :func:`evaluate` and :func:`open_tensor` then give a tensor too.

        Nodes without an order get one that makes the graph planar, or else that of the links'
        numbers. Neither depends on the nodes' names.

        Parameters
        ----------
        graph : networkx.Graph
            Directed or not, with or without parallel links and loops.
        normalization : {"wigner", "kauffman"}
            The convention in which the network has its value.

        Returns
        -------
        SpinNetwork
            With the graph's nodes, in the graph's order.

        Examples
        --------
        >>> import networkx as nx
        >>> graph = nx.complete_graph(4)
        >>> nx.set_edge_attributes(graph, 1, "spin")
        >>> SpinNetwork.from_networkx(graph)
        <SpinNetwork: 4 nodes, 6 links>
        """
        parts = read_graph(graph)  # It checks the graph's type.
        return cls(tuple(graph), *parts, normalization)

    @property
    def links(self) -> list[tuple[Hashable, Hashable]]:
        """The tail and head of each link."""
        size = _LIST_BYTES_PER_LINK * len(self._graph.ends)
        check_free_memory(size, "the list of this network's links", "Use a smaller network.")
        return [(self.nodes[tail], self.nodes[head]) for tail, head in self._graph.ends.tolist()]

    @property
    def spins(self) -> Floats:
        """The spin of each link, never negative."""
        return self._labels.two_spins / 2

    @property
    def signs(self) -> Ints:
        """-1 for each link that turns by pi, otherwise 1."""
        return np.where(self._labels.turned, -1, 1)

    def topology(self) -> Topology:
        """Links, Betti numbers, valence, Hilbert-space dimension and persistence.

        Returns
        -------
        Topology
            Links of spin 0 are absent. The others switch on as all spins grow in proportion.

        Examples
        --------
        >>> from tqnn import theta_network
        >>> theta_network(1, 1, 1).topology().betti
        (1, 2)
        """
        return growth_topology(self._graph, self._labels, self._layout)

    def to_networkx(self) -> Any:
        """The network as a graph, with the attributes that :meth:`from_networkx` reads.

        Returns
        -------
        networkx.MultiDiGraph
            Its edges have a ``spin``, a ``sign`` and their ports. A neural network has no ports,
            and its nodes have a ``layer``, as ``multipartite_layout`` wants.
        """
        import networkx as nx

        size, layered = _GRAPH_BYTES_PER_LINK * len(self._graph.ends), self._layout.layers
        check_free_memory(size, "this network as a graph", "Read its links and spins instead.")
        labels = check_network(self, "self")._labels
        nodes, edges = graph_attributes(self._graph, labels, self._layout, ports=not layered)
        graph = nx.MultiDiGraph(normalization=self.normalization)
        graph.add_nodes_from(zip(self.nodes, nodes, strict=True))
        graph.add_edges_from((*link, data) for link, data in zip(self.links, edges, strict=True))
        return graph

    def to_quimb(self) -> Any:
        """The sum over magnetic indices as a tensor network, uncontracted.

        Every node needs its intertwiner, so of a quantized model take ``q.history(x).network``.

        Returns
        -------
        quimb.tensor.TensorNetwork
            The tensors of node number i have the tags ``N{i}`` and ``node {name}``, and a link's
            holonomy has ``L{link}``. Open legs are ``k0``, ``k1``, ..., in their nodes' order.

        Examples
        --------
        >>> from tqnn import theta_network
        >>> round(float(theta_network(1, 1, 1).to_quimb().contract()), 12)
        -1.0
        """
        # That package is built on this one, so it cannot be imported by name.
        return import_module("tqnn.networks.evaluation").quimb_network(check_network(self, "self"))

    def __repr__(self) -> str:
        return f"<SpinNetwork: {len(self.nodes)} nodes, {len(self._graph.ends)} links>"


# Functions and not properties, since a member of SpinNetwork would be public.
def graph_of(network: SpinNetwork) -> Graph:
    return network._graph


def labels_of(network: SpinNetwork) -> Labels:
    return network._labels


def layout_of(network: SpinNetwork) -> Layout:
    return network._layout


def with_parts(
    network: SpinNetwork,
    graph: Graph | None = None,
    labels: Labels | None = None,
    layout: Layout | None = None,
) -> SpinNetwork:
    """A copy in which the given parts are replaced."""
    parts = graph or network._graph, labels or network._labels, layout or network._layout
    return SpinNetwork(network.nodes, *parts, network.normalization)


def relabel(network: SpinNetwork, **labels: Any) -> SpinNetwork:
    """A copy in which these fields of its ``Labels`` are replaced."""
    return with_parts(network, labels=replace(network._labels, **labels))


def node_label(name: Hashable) -> str:
    r"""``str(name)``, with escapes for what cannot be written. Two names may share a label.

    >>> print(node_label((0, "a")), node_label("bell\a"))
    (0, 'a') bell\x07
    """
    try:
        text = str(name)
    except ValueError:  # Python prints no integer of more than 4300 digits.
        return f"<{type(name).__name__}>"
    return _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def check_network(value: Any, name: str) -> SpinNetwork:
    """The network, with what its torch tensors hold by now."""
    if not isinstance(value, SpinNetwork):
        raise TypeError(
            f"{name} must be a SpinNetwork, not a {type(value).__name__}: build one with "
            "honeycomb(image) or SpinNetwork.from_networkx(graph)"
        )
    return relabel(value, **read_again(value._labels)) if value._labels.live else value
