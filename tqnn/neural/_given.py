"""Networks whose spins are given, and not rounded from a classical model's weights."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tqnn.models import Dense, FeedForward, Model, Weighted, model_of
from tqnn.neural._calibration import Calibration, spin_weights, weighted_sums
from tqnn.neural._layer import check_spins
from tqnn.neural._spin_model import Spin, SpinModel
from tqnn.runtime import Bools, Floats, Ints, real_array


class GivenLayer(NamedTuple):
    """All that decides a layer's shots: z = offset + scale M / spin."""

    two_spins: Ints
    spin: float
    ranges: Floats
    """The lower end of each source, and the upper."""
    scale: Floats
    offset: Floats
    alive: Bools | None = None

    @property
    def half_range(self) -> Floats:
        return np.asarray(self.ranges[1] / 2 - self.ranges[0] / 2)

    def calibration(self, old: Weighted) -> Calibration:
        """Its ``layer`` has the activation and the window of the ``old`` one."""
        low, half_range = self.ranges[0], self.half_range
        weights = spin_weights(self.two_spins, self.spin, self.scale, half_range)
        new = replace(old, weights=weights, grid=None)
        if isinstance(new, Dense):
            new = replace(new, biases=self.offset, origin=low + half_range)
        else:
            new = replace(new, biases=self.offset - weighted_sums(weights, low + half_range))
        alive = np.ones(len(low), np.bool_) if self.alive is None else self.alive
        return Calibration(new, low, half_range, self.scale, np.zeros(len(low)), alive)


def with_spins(model: Model, layers: Sequence[GivenLayer]) -> SpinModel:
    """``model`` gives the steps between the layers. The new one clips, as its shots do."""
    found = list(map(GivenLayer.calibration, layers, model.layers))
    model = model.with_layers([units.layer for units in found])
    model = model.with_ranges([units.ranges for units in found])
    pairs = zip(found, model.layers, strict=True)
    calibrations = tuple(replace(units, layer=layer) for units, layer in pairs)
    return SpinModel(model, calibrations, one_or_each([layer.spin for layer in layers]))


def one_or_each(spins: Sequence[float]) -> Spin:
    return spins[0] if len(set(spins)) == 1 else tuple(spins)


def chain_of_spins(
    spins: Any, ranges: Any, scales: Any, offsets: Any, spin: Any, activation: Any
) -> SpinModel:
    """See ``QuantizedModel.from_spins``."""
    lists = {"spins": spins, "ranges": ranges, "scales": scales, "offsets": offsets}
    for name, given in lists.items():
        if not hasattr(given, "__len__") or not len(given) or len(given) != len(spins):
            raise ValueError(f"{name} must be a list with an entry for each layer of spins")
    doubled = [_doubled(matrix, f"spins[{number}]") for number, matrix in enumerate(spins)]
    for number in range(1, len(doubled)):
        if (shape := doubled[number].shape)[1] != (count := len(doubled[number - 1])):
            raise ValueError(
                f"spins[{number}] has shape {shape}, but the layer before it has {count} neurons"
            )
    if spin is None:
        spin = max(1, *(int(np.abs(matrix).max()) for matrix in doubled)) / 2
    largest = np.broadcast_to(check_spins(spin, len(doubled)), len(doubled)).tolist()
    layers = list(map(_layer, range(len(doubled)), doubled, largest, ranges, scales, offsets))
    frame = FeedForward(doubled, [layer.offset for layer in layers], activation)
    return with_spins(model_of(frame).numbered(), layers)


def _doubled(spins: Any, name: str) -> Ints:
    doubled = 2 * real_array(spins, name)
    if doubled.ndim != 2 or not doubled.size:
        raise ValueError(
            f"{name} has shape {doubled.shape}, and must be a matrix (neurons, sources). "
            "For convolutions, quantize a module of tqnn.nn.SpinConv2d"
        )
    if (wrong := (doubled % 1 != 0) | (np.abs(doubled) > 2**52)).any():
        raise ValueError(f"{name} holds {doubled[wrong][0] / 2}, which is no signed spin")
    return doubled.astype(np.int64)


def _layer(
    number: int, two_spins: Ints, spin: float, ends: Any, scale: Any, offset: Any
) -> GivenLayer:
    neurons, sources = two_spins.shape
    if (top := int(np.abs(two_spins).max())) > math.ceil(2 * spin) or top >= 4 * spin:
        raise ValueError(f"spins[{number}] reaches {top / 2:g}, beyond the largest spin {spin:g}")
    if not hasattr(ends, "__len__") or len(ends) != 2:
        raise ValueError(f"ranges[{number}] must be a pair (low, high)")
    ranges = np.array([_each(end, sources, f"ranges[{number}]", "source") for end in ends])
    if not (ranges[0] / 2 < ranges[1] / 2).all():
        raise ValueError(f"in ranges[{number}], each low must lie below its high")
    if (scale := _each(scale, neurons, f"scales[{number}]", "neuron")).min() <= 0:
        raise ValueError(f"scales[{number}] must be positive: the spins carry the signs")
    offset = _each(offset, neurons, f"offsets[{number}]", "neuron")
    return GivenLayer(two_spins, spin, ranges, scale, offset)


def _each(values: Any, count: int, name: str, what: str) -> Floats:
    if (array := real_array(values, name)).shape not in ((), (count,)):
        raise ValueError(
            f"{name} has shape {array.shape}: give one number, or one for each {what}, of which "
            f"there are {count}"
        )
    return np.full(count, array)
