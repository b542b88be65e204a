"""The three parts of a spin network: a graph, the labels that it carries, and a layout.

Nodes and links are numbered, and are stored as arrays, so parallel links and loops are ordinary
and a network of a million links stays small. Link ``l`` has the half-edges ``2 l`` (its tail) and
``2 l + 1`` (its head). A node's star is its half-edges in their cyclic order, and a half-edge's
port is its place in that star.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from tqnn.runtime import Bools, Complexes, Floats, Ints


@dataclass(frozen=True, eq=False)
class Graph:
    """Directed links between numbered nodes, with a cyclic order at each node."""

    node_count: int
    ends: Ints
    """(links, 2): each link's tail and head."""
    order: Ints | None = None
    """The stars, one after another. None: each star ascends."""

    def __post_init__(self) -> None:
        if self.ends.size and not 0 <= self.ends.min() <= self.ends.max() < self.node_count:
            raise ValueError("a link ends at a node that the network does not have")
        self.ends.setflags(write=False)

    @property
    def valences(self) -> Ints:
        return np.bincount(self.ends.ravel(), minlength=self.node_count)

    @property
    def cyclic(self) -> Ints:
        """The stars, one after another."""
        return np.argsort(self.ends.ravel(), kind="stable") if self.order is None else self.order

    @property
    def stars(self) -> list[Ints]:
        cyclic, stops = self.cyclic, np.cumsum(self.valences).tolist()
        return [cyclic[start:stop] for start, stop in pairwise([0, *stops])]

    @property
    def ports(self) -> Ints:
        """(links, 2): each link's port at its tail and at its head."""
        valences, ports = self.valences, np.empty(self.ends.size, np.int64)
        firsts = np.repeat(np.cumsum(valences) - valences, valences)
        ports[self.cyclic] = np.arange(len(ports)) - firsts
        return ports.reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Labels:
    """What links and nodes carry: spins and holonomies, intertwiners and states."""

    two_spins: Ints
    turned: Bools
    """Whether the link turns by pi about x, ahead of any other holonomy."""
    holonomies: Mapping[int, Complexes] = field(default_factory=dict)
    """By link: its matrix of SU(2)."""
    couplings: Mapping[int, Ints] = field(default_factory=dict)
    """By node: the doubled spins inside its intertwiner."""
    normals: Mapping[int, Floats] = field(default_factory=dict)
    """By node: the directions of its coherent intertwiner."""
    superposed: Mapping[int, Complexes] = field(default_factory=dict)
    """By node of four links: an amplitude for each spin that its first two couple to, ascending."""
    open: Mapping[int, Complexes | None] = field(default_factory=dict)
    """By node: the state on the open leg that ends there, if it has one."""
    crossings: Mapping[int, int] | None = None
    """By node of four links: 1 if its first and third pass over the other two, and -1 if under."""
    live: Mapping[tuple[str, int], Any] | None = None
    """By the name of one of these fields and a key in it: the torch tensor that the entry was read
    from, if that carries a gradient."""

    def __post_init__(self) -> None:
        if self.two_spins.size and self.two_spins.min() < 0:
            raise ValueError(f"link {self.two_spins.argmin()} has a negative spin")
        self.two_spins.setflags(write=False)
        self.turned.setflags(write=False)

    @classmethod
    def of_spins(cls, two_spins: Ints) -> "Labels":
        """Doubled spins, and nothing else."""
        return cls(two_spins, np.zeros(len(two_spins), np.bool_))

    @property
    def has_holonomy(self) -> Bools:
        """Whether each link has a matrix, or turns by pi."""
        marked = self.turned.copy()
        marked[list(self.holonomies)] = True
        return marked


@dataclass(frozen=True, eq=False)
class Layout:
    """How a network is arranged, if that is known."""

    layers: tuple[int, ...] = ()
    """For a neural network, the sizes of its layers, whose nodes come one after another."""
    positions: Floats | None = None
    """(nodes, 2): where each node is drawn."""
    image: Ints | None = None
    """For a honeycomb, its pixels."""

    @property
    def depths(self) -> Ints:
        """The layer of each node."""
        return np.repeat(range(len(self.layers)), self.layers)
