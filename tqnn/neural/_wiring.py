"""The graph of a quantized model: a node for each neuron or channel, a link for each spin.

A channel's places share its node, as they share its spins, so the taps of a kernel are parallel
links. Steps without spins add no node and no link: a link starts at the node whose value reaches
it, and after an addition at the later of the two. Where no one neuron's value reaches it, as after
a layer norm, it starts at an open end, which counts as an input.

A large model has too many links to list, so they are handed out a few neurons at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tqnn.models import by_source
from tqnn.networks import Graph, Labels, Layout, SpinNetwork
from tqnn.neural._calibration import Calibration, round_spins
from tqnn.neural._spin_model import SpinModel
from tqnn.runtime import Bools, Floats, Ints, check_free_memory

_WEIGHTS_AT_ONCE = 2**16
# Two ends, a spin and a sign.
_BYTES_PER_LINK = 25


class Part(NamedTuple):
    """The weights of some neurons of one layer."""

    ratios: Floats
    """(neurons, sources, taps): each one's share of the largest spin; 0 if it is left out."""
    tails: Ints
    """(neurons, sources)"""
    heads: Ints
    """(neurons,)"""

    def ends(self, chosen: Bools) -> Ints:
        """(links, 2), for a mask whose first axes are those of ``ratios``."""
        neurons, sources, *_ = np.nonzero(chosen)
        return np.column_stack([self.tails[neurons, sources], self.heads[neurons]])


@dataclass(frozen=True, eq=False)
class Wiring:
    """What joins what, at any spin. The inputs are the first nodes, and the layers' follow."""

    calibrations: tuple[Calibration, ...]
    sizes: tuple[int, ...]
    """The number of inputs, and of each layer's neurons."""
    tails: list[Ints]
    """For each layer, the node of each source."""
    read: list[Bools]
    """For each layer, the sources whose links count."""
    kept: Bools
    """The nodes that count."""

    @classmethod
    def of(cls, inside: SpinModel, *, dead: bool = True) -> "Wiring":
        """With the ``dead`` units, or without."""
        if not isinstance(dead, bool | np.bool_):
            raise TypeError(f"dead must be True or False, not {dead!r}")
        owners = inside.model.owners()
        inputs = np.unique(np.concatenate([found[found < 0] for found in owners]))
        sizes = (len(inputs), *map(len, inside.model.weights))
        tails = [np.where(at < 0, np.searchsorted(inputs, at), at + len(inputs)) for at in owners]
        read, kept = [np.ones(len(at), np.bool_) for at in tails], np.ones(sum(sizes), np.bool_)
        if not dead:
            read, kept = _living(inside.calibrations, sizes, tails)
        return cls(inside.calibrations, sizes, tails, read, kept)

    def nodes(self, layer: int) -> Ints:
        """Those of a layer's neurons, whether they count or not."""
        return np.arange(self.sizes[layer + 1]) + sum(self.sizes[: layer + 1])

    def parts(self, layer: int) -> Iterator[Part]:
        """All of a layer's weights, in their order."""
        units, nodes = self.calibrations[layer], self.nodes(layer)
        weights, groups = units.layer.weights, units.layer.groups
        ranges = (units.half_range * self.read[layer]).reshape(groups, -1, 1)
        tails, step = self.tails[layer].reshape(groups, -1), _WEIGHTS_AT_ONCE // weights[0].size + 1
        for first in range(0, len(weights), step):
            rows = slice(first, first + step)
            heads, links = nodes[rows], by_source(weights[rows], 1)[0]
            group = (heads - nodes[0]) // (len(nodes) // groups)
            ratios = np.multiply(links, ranges[group], order="C") / units.scale[rows, None, None]
            ratios[~self.kept[heads]] = 0
            yield Part(ratios, tails[group], heads)

    def network(self, spins: Sequence[float]) -> SpinNetwork:
        """Every node, and every link at these spins of the layers."""

        def rounded() -> Iterator[tuple[Part, Ints]]:
            for layer, spin in enumerate(spins):
                yield from ((part, round_spins(part.ratios, spin)) for part in self.parts(layer))

        count, done = sum(int(np.count_nonzero(two_spins)) for _, two_spins in rounded()), 0
        advice = "q.topology(), q.spins and tqnn.draw(q) work without it."
        check_free_memory(_BYTES_PER_LINK * count, f"a network of {count:,} links", advice)
        ends, signed = np.empty((count, 2), np.int64), np.empty(count, np.int64)
        for part, two_spins in rounded():
            linked = two_spins != 0
            links = slice(done, done := done + int(linked.sum()))
            ends[links], signed[links] = part.ends(linked), two_spins[linked]
        turned = signed < 0
        labels = Labels(np.abs(signed, out=signed), turned)
        nodes = tuple((depth, i) for depth, size in enumerate(self.sizes) for i in range(size))
        return SpinNetwork(nodes, Graph(len(nodes), ends), labels, Layout(self.sizes))


def _living(
    calibrations: Sequence[Calibration], sizes: tuple[int, ...], tails: list[Ints]
) -> tuple[list[Bools], Bools]:
    """The sources that vary, and the nodes that the dead ones do not leave without effect.

    A node goes if one of its sources is lost, and none is of use. A source is lost if it is
    constant, or if it has weights and they all lead to nodes that go. That depends on no spin.
    """
    varying = [units.alive for units in calibrations if units.alive is not None]
    if len(varying) < len(calibrations):
        raise ValueError(
            "this model was stored by a release that did not note which units are dead: "
            "calibrate it again, with tqnn.quantize(q, X, q.spin)"
        )
    lost, useful = np.zeros((2, sum(sizes)), np.bool_)
    stop = sum(sizes)
    # Only later layers read a layer's nodes.
    for units, nodes, alive in reversed(list(zip(calibrations, tails, varying, strict=True))):
        own = slice(stop - len(units.scale), stop)
        weighted: Any = by_source(units.layer.weights != 0, units.layer.groups).any(axis=3)
        kept = (useful[own] | ~lost[own]).reshape(len(weighted), -1, 1)
        feeds = alive & weighted.any(axis=1, where=kept).ravel()
        useful[nodes[feeds]] = True
        lost[nodes[~alive | (weighted.any(axis=1).ravel() & ~feeds)]] = True
        stop = own.start
    return varying, useful | ~lost
