"""A triangulated closed surface, and the spin networks on it."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tqnn.networks import SpinNetwork, check_network, expand, graph_of, labels_of, trivalent
from tqnn.networks.evaluation import is_dressed
from tqnn.recoupling import doubled
from tqnn.runtime import Floats, Ints, integer, make_budget
from tqnn.tqft._builders import cylinder, refuse_huge
from tqnn.tqft._cells import find_cells
from tqnn.tqft._colourings import admissible_colourings
from tqnn.tqft._linear_map import LinearMap, Sparse
from tqnn.tqft._state_sum import Method, Options
from tqnn.tqft._triangles import Triangles, components, count_vertices, edge_of, oriented, sides_of

State: TypeAlias = SpinNetwork | Mapping[Any, complex] | ArrayLike
"""A spin network; a mapping from colourings to coefficients; or a vector over the basis."""


@dataclass(frozen=True, init=False, repr=False)
class Surface:
    """Triangles glued in pairs along the edges 0, 1, 2, ...

    The dual graph has a node for each triangle and a link across each edge, and its admissible
    colourings are an orthonormal basis of the surface's states.

    Parameters
    ----------
    triangles : sequence of triples of int
        Each lists its three sides in order: ``e`` for one that runs along edge e, and ``~e`` for
        one that runs against it. They are kept, as tuples, in the attribute of this name.

    Examples
    --------
    >>> Surface([[0, 1, 2], [~0, ~1, ~2]])
    <Surface: 2 triangles, 3 edges, Euler characteristic 0>
    """

    triangles: Triangles

    def __init__(self, triangles: Sequence[Sequence[int]]) -> None:
        try:
            rows = tuple(tuple(map(operator.index, triangle)) for triangle in triangles)
        except TypeError:
            raise TypeError(
                "triangles must be a list of triples of integers: see also Surface.of_genus and "
                "Surface.from_network"
            ) from None
        for number, row in enumerate(rows):
            if len(row) != 3:
                raise ValueError(f"triangle {number} has {len(row)} sides")
        sides = sides_of(rows)
        for edge in range(len(sides)):
            if (count := len(sides.get(edge, ()))) != 2:
                raise ValueError(
                    f"edge {edge} must be the side of a triangle twice, not {count} times"
                )
        object.__setattr__(self, "triangles", rows)

    @classmethod
    def of_genus(cls, genus: int) -> "Surface":
        """The orientable surface with the fewest triangles.

        Parameters
        ----------
        genus : int
            The number of handles.

        Returns
        -------
        Surface
            Of 2 triangles for a sphere, and else of 4 genus - 2.
        """
        genus = integer(genus, "genus", least=0)
        if genus == 0:
            return cls([[0, 1, 2], [~2, ~1, ~0]])
        refuse_huge(genus)
        # A fan in the polygon with sides a b ~a ~b c d ~c ~d ...
        rim = [side for a in range(0, 2 * genus, 2) for side in (a, a + 1, ~a, ~(a + 1))]
        spokes = [rim[0], *range(2 * genus, 6 * genus - 3), ~rim[-1]]
        return cls([[spokes[k], rim[k + 1], ~spokes[k + 1]] for k in range(4 * genus - 2)])

    @classmethod
    def from_network(cls, network: SpinNetwork) -> "Surface":
        """The surface on which a network's cyclic orders draw it: a sphere if it is planar.

        Parameters
        ----------
        network : SpinNetwork
            Closed, without holonomies, coherent intertwiners, or nodes of one or two links.

        Returns
        -------
        Surface
            Edge e crosses link e. The links inside intertwiners of more than three links come last.
        """
        return cls(_dual(check_network(network, "network"))[0])

    @property
    def edge_count(self) -> int:
        """The number of edges, which is that of the dual graph's links."""
        return 3 * len(self.triangles) // 2

    @property
    def vertex_count(self) -> int:
        """The number of vertices, which is that of the dual graph's faces."""
        return count_vertices(self.triangles)

    @property
    def euler_characteristic(self) -> int:
        """Vertices less edges plus triangles."""
        return self.vertex_count - self.edge_count + len(self.triangles)

    def basis(self, level: int = 3) -> Floats:
        """The admissible colourings, which are the basis of the surface's states.

        Parameters
        ----------
        level : int
            The level k of SU(2)_q, at least 1.

        Returns
        -------
        ndarray, shape (states, edges)
            The spins of each, in lexicographic order.

        Examples
        --------
        >>> Surface.of_genus(1).basis(level=1).tolist()
        [[0.0, 0.0, 0.0], [0.0, 0.5, 0.5], [0.5, 0.0, 0.5], [0.5, 0.5, 0.0]]
        """
        budget = make_budget(advice="Use a lower level or fewer triangles.")
        return admissible_colourings(self.triangles, integer(level, "level", least=1), budget) / 2

    def network(self, spins: ArrayLike) -> SpinNetwork:
        """The dual graph with these spins, in Kauffman's normalisation.

        Parameters
        ----------
        spins : array_like, shape (edges,)
            A spin for each edge.

        Returns
        -------
        SpinNetwork
            Link e crosses edge e. Each component is oriented as its first triangle is.
        """
        return trivalent(self._halves.copy(), self._colours(spins, "spins"), "kauffman", None)

    def projector(self, level: int = 3, **options: Unpack[Options]) -> Floats:
        """The cylinder's matrix: the orthogonal projector onto the physical states.

        Parameters
        ----------
        level : int
            The level k of SU(2)_q, at least 1.
        **options
            ``strategy``, ``backend``, ``executor``, ``max_memory`` and ``max_cost``, as
            :func:`turaev_viro` takes them.

        Returns
        -------
        ndarray, shape (states, states)
            Rows and columns run over :meth:`basis`.
        """
        return self._cylinder(Method.of(level, **options)).entries()

    def physical_product(
        self, a: State, b: State, level: int = 3, **options: Unpack[Options]
    ) -> complex:
        """The product <a| projector |b> of two states.

        Parameters
        ----------
        a, b : SpinNetwork, mapping or array_like
            States, as :meth:`Cobordism.amplitudes` takes them.
        level : int
            The level k of SU(2)_q, at least 1.
        **options
            ``strategy``, ``backend``, ``executor``, ``max_memory`` and ``max_cost``, as
            :func:`turaev_viro` takes them.

        Returns
        -------
        complex
            Conjugate-linear in ``a``. It is a float for real states.
        """
        method = Method.of(level, **options)
        bra, ket = self._state(a, "a", method), self._state(b, "b", method)
        value: complex = self._cylinder(method).between([bra], ket).item()
        return value

    def _cylinder(self, method: Method) -> LinearMap:
        table, bottom, top = cylinder(self.triangles)
        return LinearMap(find_cells(table), bottom, top, method)

    @cached_property
    def _oriented(self) -> Triangles:
        return oriented(self.triangles)

    @cached_property
    def _halves(self) -> Ints:
        """The dual graph's half-edges at each node."""
        halves = np.empty((len(self.triangles), 3), np.int64)
        for edge, pair in sides_of(self._oriented).items():
            tail, head = sorted(pair, key=lambda at: self._oriented[at[0]][at[1]] < 0)
            halves[tail], halves[head] = 2 * edge, 2 * edge + 1
        return halves

    def _colours(self, colouring: Any, name: str) -> Ints:
        """The doubled spins of a network on this surface, or of a list of spins."""
        if isinstance(colouring, SpinNetwork):
            triangles, colours = _dual(colouring)
            if _stars(triangles) != _stars(self._oriented):
                raise ValueError(
                    f"{name} is not drawn on the dual graph of {self!r}: make it with "
                    "surface.network(spins), or the surface with Surface.from_network"
                )
            return colours
        if isinstance(colouring, Sequence) and any(isinstance(c, SpinNetwork) for c in colouring):
            raise TypeError(f"{name} must be one network on the whole surface, or a list of spins")
        colours = doubled(colouring, name)
        if colours.shape != (self.edge_count,):
            raise ValueError(
                f"{name} must give a spin to each of {self.edge_count} edges, but has shape "
                f"{colours.shape}"
            )
        return colours

    def _state(self, state: Any, name: str, method: Method) -> Sparse:
        if isinstance(state, SpinNetwork):
            state = {state: 1.0}
        if isinstance(state, Mapping):
            rows = [self._colours(key, name) for key in state]
            colourings = np.array(rows, np.int64).reshape(len(rows), self.edge_count)
            state = list(state.values())
        else:
            colourings = admissible_colourings(
                self.triangles, method.level, method.resources.budget
            )
        vector = np.asarray(state)
        if vector.dtype.kind not in "biufc" or not np.isfinite(vector).all():
            raise ValueError(f"the coefficients of {name} must be finite numbers")
        if vector.shape != (len(colourings),):
            raise ValueError(
                f"{name} has shape {vector.shape}, but the basis at level {method.level} has "
                f"{len(colourings)} states. For one colouring, pass surface.network(spins)"
            )
        return colourings[vector != 0], 1.0 * vector[vector != 0]

    def __repr__(self) -> str:
        pieces = len(components(self.triangles))
        return (
            f"<Surface: {len(self.triangles)} triangles, {self.edge_count} edges, "
            f"{f'{pieces} components, ' * (pieces > 1)}"
            f"Euler characteristic {self.euler_characteristic}>"
        )


def check_surface(value: Any, name: str) -> Surface:
    if not isinstance(value, Surface):
        raise TypeError(
            f"{name} must be a Surface, not {type(value).__name__}: build one with "
            "Surface.of_genus(genus) or Surface.from_network(network)"
        )
    return value


def _stars(triangles: Triangles) -> list[tuple[int, ...]]:
    """The dual graph with its cyclic orders, whatever its nodes' numbers and links' directions."""
    return sorted(min(tuple(map(edge_of, t[k:] + t[:k])) for k in range(3)) for t in triangles)


def _dual(network: SpinNetwork) -> tuple[Triangles, Ints]:
    if labels_of(network).crossings:
        raise ValueError("a network on a boundary lies in that surface, so it has no crossings")
    if is_dressed(network):
        raise ValueError(
            "a state on a surface is a closed spin network without holonomies or coherent "
            "intertwiners"
        )
    around, colours = expand(network)
    if (around < 0).any():
        node = np.isin(graph_of(network).valences, (1, 2)).argmax()
        raise ValueError(
            f"node {network.nodes[node]!r} has fewer than three links, so no triangle is dual to it"
        )
    return tuple(map(tuple, np.where(around % 2, ~(around // 2), around // 2).tolist())), colours
