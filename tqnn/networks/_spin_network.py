"""A graph whose links carry spins.

Links are numbered and directed, and are stored as arrays, so parallel links and loops are
ordinary and a network of a million links stays small. Link ``l`` has the half-edges ``2 l``
(its tail) and ``2 l + 1`` (its head). The half-edges at a node, in ascending order, are that
node's cyclic order.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tqnn._types import Bools, Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class SpinNetwork:
    """Named nodes, and directed links with a spin each. Get one from ``quantize(...).network``."""

    nodes: tuple[Hashable, ...]
    _ends: Ints
    """(links, 2): the positions in ``nodes`` of each link's tail and head."""
    _two_spins: Ints
    _turned: Bools
    """Whether the link's holonomy is a turn by pi, and not the identity."""
    _layers: tuple[int, ...]
    """The sizes of the layers that ``nodes`` lists one after another."""

    def __post_init__(self) -> None:
        count = len(self._two_spins)
        if self._ends.shape != (count, 2) or self._turned.shape != (count,):
            raise ValueError("each link needs two ends, one spin and one holonomy")
        if count and not 0 <= self._ends.min() <= self._ends.max() < len(self.nodes):
            raise ValueError("a link ends at a node that the network does not have")
        if np.any(self._two_spins < 0):
            raise ValueError(f"link {self._two_spins.argmin()} has a negative spin")
        for array in (self._ends, self._two_spins, self._turned):
            array.setflags(write=False)

    @property
    def _depths(self) -> Ints:
        """The layer of each node."""
        return np.repeat(range(len(self._layers)), self._layers)

    @property
    def links(self) -> list[tuple[Hashable, Hashable]]:
        """The tail and head of each link."""
        return [(self.nodes[tail], self.nodes[head]) for tail, head in self._ends.tolist()]

    @property
    def spins(self) -> Floats:
        """The spin of each link, never negative."""
        return self._two_spins / 2

    @property
    def signs(self) -> Ints:
        """-1 for each link whose holonomy turns by pi, otherwise 1."""
        return np.where(self._turned, -1, 1)

    def to_networkx(self) -> Any:
        """A ``MultiDiGraph`` whose edges have a ``spin`` and a ``sign``.

        Its nodes have a ``layer``, as ``multipartite_layout`` wants.
        """
        import networkx as nx

        graph = nx.MultiDiGraph()
        graph.add_nodes_from(self.nodes)
        depths = self._depths.tolist()
        nx.set_node_attributes(graph, dict(zip(self.nodes, depths, strict=True)), "layer")
        rows = zip(self.links, self.spins.tolist(), self.signs.tolist(), strict=True)
        graph.add_edges_from((*link, {"spin": spin, "sign": sign}) for link, spin, sign in rows)
        return graph

    def __repr__(self) -> str:
        return f"<SpinNetwork: {len(self.nodes)} nodes, {len(self._two_spins)} links>"
