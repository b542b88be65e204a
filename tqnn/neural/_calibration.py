"""What the data say about each layer, before any spin is chosen."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tqnn.models import ClassicalModel, Weighted, by_source
from tqnn.runtime import Bools, Floats, Ints

_WEIGHTS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Calibration:
    """One layer in the units of its sources' ranges. The symbols are those of the manual.

    A source is a feature or, in a convolution, a channel, whose range holds at all its taps.
    """

    layer: Weighted
    low: Floats
    """The lower end c_b - h_b of each source's range."""
    half_range: Floats
    """h_b."""
    scale: Floats
    """s_a."""
    pivot: Floats
    """p_b: measured from the origin, the input at which rounding the weights changes nothing."""
    alive: Bools | None = None
    """Which sources vary on the data. Files of earlier releases do not say."""

    @property
    def ratios(self) -> Floats:
        """w_ab / s_a, between -1 and 1: each link's share of the largest spin."""
        return self.in_units(self.layer.weights)

    def in_units(self, weights: Floats) -> Floats:
        """Any array that is shaped like the weights, in units of s_a / h_b."""
        links, scale, half_range = _by_link(weights, self.scale, self.half_range)
        return np.reshape(links * half_range / scale, weights.shape)

    def two_spins(self, spin: float) -> Ints:
        """The signed doubled spins at a largest ``spin``, shaped like the weights."""
        links, scale, half_range = _by_link(self.layer.weights, self.scale, self.half_range)
        two_spins, step = (
            np.empty(links.shape, np.int64),
            max(1, _WEIGHTS_AT_ONCE // links[:, 0].size),
        )
        for part in (np.s_[:, first : first + step] for first in range(0, links.shape[1], step)):
            two_spins[part] = round_spins(links[part] * half_range / scale[part], spin)
        return two_spins.reshape(self.layer.weights.shape)

    def read_off(self, two_spins: Ints, spin: float) -> tuple[Floats, Floats]:
        """The weights of these spins, and biases that take up their error at the pivot."""
        weights, biases = (
            spin_weights(two_spins, spin, self.scale, self.half_range),
            self.layer.biases,
        )
        if self.pivot.any():
            biases = biases + weighted_sums(self.layer.weights - weights, self.pivot)
        return weights, biases

    @property
    def ranges(self) -> Floats:
        """The lower ends and the upper ends."""
        return np.array([self.low, self.low + 2 * self.half_range])

    def offsets(self, two_spins: Ints, spin: float) -> Floats:
        """What each neuron reads at M = 0; in a convolution, away from the padding."""
        weights, biases = self.read_off(two_spins, spin)
        return biases + weighted_sums(weights, self.layer.from_origin(self.low + self.half_range))

    def count_clipped(self, values: Floats) -> int:
        """How many of a batch of the layer's inputs are out of range."""
        low, half = self.low[:, None], self.half_range[:, None]
        values = values.reshape(len(values), len(low), -1 if len(values) else 1)
        # The margin is for rounding: the calibration data themselves are never clipped.
        share, more = (1e-9, 1e-13) if values.itemsize == 8 else (1e-4, 1e-5)
        outside = np.abs(values - low - half) > (1 + share) * half + more * np.abs(low)
        return int(outside.sum())


def round_spins(ratios: Floats, spin: float) -> Ints:
    """The doubled spins of links that have these shares of the largest ``spin``."""
    exact = 2 * spin * ratios
    # A tie stays a tie under rounding noise, or rescaling a unit could move a spin.
    tie = np.floor(exact) + 0.5
    return np.rint(np.where(np.abs(exact - tie) <= 2e-15 * np.abs(tie), tie, exact)).astype(
        np.int64
    )


def spin_weights(two_spins: Ints, spin: float, scale: Floats, half_range: Floats) -> Floats:
    """The weights that spins stand for: (j_ab / J) s_a / h_b."""
    links, scale, half_range = _by_link(two_spins, scale, half_range)
    weights = links / (2 * spin)
    weights *= scale
    weights /= half_range
    return weights.reshape(two_spins.shape)


def weighted_sums(weights: Floats, inputs: Floats) -> Floats:
    """Of each neuron, when all taps of a source meet that source's entry of ``inputs``."""
    groups = len(inputs) // weights.shape[1]
    columns = np.repeat(inputs, weights[0, 0].size).reshape(groups, -1, 1)
    return np.ravel(weights.reshape(groups, -1, weights[0].size) @ columns)


def _by_link(
    links: Floats | Ints, scale: Floats, half_range: Floats
) -> tuple[Floats | Ints, Floats, Floats]:
    """All three on the axes (groups, neurons, sources, taps)."""
    groups = len(half_range) // links.shape[1]
    shaped = by_source(links, groups)
    return shaped, scale.reshape(groups, -1, 1, 1), half_range.reshape(groups, 1, -1, 1)


def joined(model: ClassicalModel, blocks: Iterator[Calibration]) -> Iterator[Calibration]:
    """From a pickle of the first release: it has one for each group, with a range for each tap."""
    for layer in model.layers:
        parts, taps = list(islice(blocks, layer.groups)), layer.weights[0, 0].size
        low, half_range = np.hstack([(part.low, part.half_range) for part in parts])[:, ::taps]
        scale = np.hstack([part.scale for part in parts])
        yield Calibration(layer, low, half_range, scale, np.zeros(len(low)))
