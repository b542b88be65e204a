"""The face sum of a network at a level that has crossings or superpositions.

Either is a sum over the spin between two nodes of three links. That sum is taken inside one table
over the four faces around it, so the cost does not double with each crossing.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tqnn.contraction import (
    ZERO,
    Amplitude,
    FlatNetwork,
    Resources,
    StateSum,
    Table,
    Tables,
    contract_amplitudes,
    product,
    replicate,
)
from tqnn.networks._ribbon import Ribbon, Surface, expand, is_admissible, smooth, surface
from tqnn.networks._spin_network import SpinNetwork, graph_of, labels_of, relabel
from tqnn.networks.evaluation._faces import face_colours, first_met, node_tables
from tqnn.networks.evaluation._plain import prefactor, reduced_to
from tqnn.networks.evaluation._routes import check_planar
from tqnn.recoupling import Theory, braid_phase
from tqnn.runtime import Ints

Channels = Mapping[int, complex]
"""The weight of each colour of a link between two nodes of norm 1."""
# Added to a summed link's number, it makes a colour by which that is found again after smoothing.
_MARK = 2**56


def crossed_value(network: SpinNetwork, theory: Theory, resources: Resources) -> Amplitude:
    resources.check_planning(len(network.nodes))
    if not (found := _channels(network, theory)):
        return ZERO
    channels, stand_ins, factor = found
    labels = labels_of(network)
    opened = relabel(network, couplings={**labels.couplings, **stand_ins}, superposed={})
    ribbon = expand(relabel(opened, crossings=None))
    check_planar(ribbon, "a value at a level")
    if not is_admissible(ribbon.triples, theory.most):
        return ZERO
    # The links inside intertwiners come last, node by node.
    inner = sorted(labels_of(opened).couplings.items())
    owners = [node for node, colours in inner for _ in colours]
    for link, node in enumerate(owners, start=len(labels.two_spins)):
        if node in channels:
            ribbon.colours[link] = _MARK + node
    around, colours, loops = smooth(*ribbon)
    marks = {link: c - _MARK for link, c in enumerate(colours.tolist()) if c >= _MARK}
    plain = around[np.asarray(colours[around >> 1] < _MARK).all(axis=1)]
    colours[list(marks)] = [stand_ins[node][0] for node in marks.values()]
    core, values = Ribbon(around, colours), []
    if len(around):
        summed = {link: channels[node] for link, node in marks.items()}
        if not (states := CrossedSum.of(core, surface(core), theory, summed)):
            return ZERO
        task = StateSum(states.network, states.floats, is_complex=True)
        values = contract_amplitudes([task], resources)
    # For signs and norms, a crossing is no node.
    rest = reduced_to(opened, expand(opened), [], Ribbon(plain, colours), loops)
    return product([prefactor(rest, theory, bool(resources.max_bond)), factor, *values])


def _channels(
    network: SpinNetwork, theory: Theory
) -> tuple[dict[int, Channels], dict[int, Ints], Amplitude] | None:
    """By node, the weights that are summed and a colour that stands in; and a factor for the rest.

    None if some node has no channel.
    """
    labels, stars = labels_of(network), graph_of(network).stars
    channels, stand_ins, factor = dict[int, Channels](), {}, Amplitude(0.0, 1.0)
    for node in (*labels.superposed, *(labels.crossings or ())):
        a, b, c, d = labels.two_spins[stars[node] // 2].tolist()
        if not (allowed := [k for k in theory.channels(a, b) if k in theory.channels(c, d)]):
            return None
        stand_ins[node], sizes = np.array(allowed[-1:]), theory.bracket(np.add(allowed, 1))
        if node in labels.superposed:
            weights = labels.superposed[node][(np.array(allowed) - abs(a - b)) // 2]
            weights, summed = weights * np.sqrt(sizes / sizes[-1]), len(allowed) > 1
            factor = factor if summed else factor * complex(weights[0])
        else:
            # With (-1)^(a b), a crossing does nothing for SU(2), and a curl is a twist.
            signs = [1 - (a + b - k) % 4 for k in allowed] * sizes * (-1) ** (a * b)
            weights, summed = signs * [braid_phase(theory, a, b, k) for k in allowed], a * b > 0
            weights = weights if (labels.crossings or {})[node] > 0 else weights.conj()
        if summed:
            channels[node] = dict(zip(allowed, weights.tolist(), strict=True))
    return channels, stand_ins, factor


@dataclass(frozen=True, eq=False)
class CrossedSum:
    ribbon: Ribbon
    theory: Theory
    summed: Mapping[int, Channels]
    """By link. Its colour in the ribbon is only a stand-in."""
    opposite: Ints
    """The face opposite each link of each node."""
    lows: Ints
    sizes: Ints
    """Of each face."""

    @classmethod
    def of(
        cls, ribbon: Ribbon, drawn: Surface, theory: Theory, summed: Mapping[int, Channels]
    ) -> "CrossedSum | None":
        """None if it has no term."""
        fixed = np.setdiff1d(np.arange(len(ribbon.colours)), list(summed))
        faces = drawn.faces.reshape(-1, 2)[fixed].ravel()
        lows, sizes = face_colours(ribbon.colours[fixed], faces, drawn.components, theory)
        opposite = drawn.faces[ribbon.around[:, [2, 0, 1]]]
        return cls(ribbon, theory, summed, opposite, lows, sizes) if sizes.all() else None

    @cached_property
    def _groups(self) -> list[tuple[list[int], int | None]]:
        """The nodes of each table, and any link that is summed in it."""
        ends = self.ribbon.ends.tolist()
        paired = {node for link in self.summed for node in ends[link]}
        alone = [([node], None) for node in range(len(self.opposite)) if node not in paired]
        return [*alone, *((ends[link], link) for link in self.summed)]

    def _faces(self, nodes: list[int]) -> list[int]:
        return list(dict.fromkeys(self.opposite[nodes].ravel().tolist()))

    @cached_property
    def network(self) -> FlatNetwork:
        """A face that only one table meets is summed there."""
        return FlatNetwork.of(list(map(self._kept, range(len(self._groups)))), self.sizes.tolist())

    def _kept(self, number: int) -> list[int]:
        return [face for face in self._faces(self._groups[number][0]) if self._uses[face] > 1]

    @cached_property
    def _uses(self) -> Ints:
        return np.bincount([face for nodes, _ in self._groups for face in self._faces(nodes)])

    @cached_property
    def _weighted(self) -> Any:
        return first_met(self.opposite)

    def floats(self) -> Iterator[Tables]:
        exponents: list[int] = []
        made = (self._table(number, exponents) for number in range(len(self._groups)))
        tables = replicate(self.network, made, is_complex=True)
        yield tables._replace(exponent=sum(exponents))

    def _table(self, number: int, exponents: list[int]) -> Table:
        """Its largest entry is near 1, and its power of two joins the ``exponents``."""
        (nodes, link), colours = self._groups[number], self.ribbon.colours.copy()
        faces, terms = self._faces(nodes), []
        axes = [[faces.index(face) for face in row] for row in self.opposite[nodes].tolist()]
        out = [faces.index(face) for face in self._kept(number)]

        def joined(*factors: Any) -> Any:
            return np.einsum(*(x for pair in zip(factors, axes, strict=True) for x in pair), out)

        for colour, weight in ({0: 1} if link is None else self.summed[link]).items():
            colours[[] if link is None else link] = colour
            layout = self.lows[self.opposite[nodes]], self.sizes[self.opposite[nodes]]
            part = Ribbon(self.ribbon.around[nodes], colours)
            tables, exponent = node_tables(part, *layout, self._weighted[nodes], self.theory)
            values, errors = zip(*tables, strict=True)
            moduli = list(map(np.abs, values))
            error = sum(joined(*moduli[:k], e, *moduli[k + 1 :]) for k, e in enumerate(errors))
            size, shift = math.frexp(abs(weight))
            terms.append((weight / 2.0**shift * joined(*values), size * error, exponent + shift))
        exponents.append(top := max((e for _, error, e in terms if np.any(error)), default=0))
        scaled = [(v * 2.0 ** min(e - top, 0), d * 2.0 ** min(e - top, 0)) for v, d, e in terms]
        return np.asarray(sum(v for v, _ in scaled)), np.asarray(sum(d for _, d in scaled))
