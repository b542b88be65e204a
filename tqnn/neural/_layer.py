"""One layer of links at one spin, and the two maps that join it to the next.

    values --up_chances--> coherent states --links--> M --read--> values

A link of spin j behaves as 2|j| spins 1/2, each of them up with the source's *chance*
p = (1 + u) / 2, or with 1 - p if the link is negative. A neuron's *count* is the number that are
up, M + sum |j|.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np

from tqnn.models import activate, activation
from tqnn.neural._calibration import Calibration, spin_weights, weighted_sums
from tqnn.runtime import DeviceArray, Floats, Ints, positive

_LARGEST_SPIN = 1e12


@dataclass(frozen=True, eq=False)
class SpinLayer:
    """Signed doubled spins, shaped (neurons, sources), and the units on either side of them."""

    two_spins: Ints
    spin: float
    activation: str
    low: Floats
    half_range: Floats
    scale: Floats
    floor: Floats
    """Each neuron's value when all its sources are at the lower end of their ranges."""
    floor_count: Ints
    """Its count then."""
    most: Ints
    """Its largest count, 2 sum |j|."""

    @classmethod
    def blocks(cls, units: Calibration, two_spins: Ints, spin: float) -> list["SpinLayer"]:
        """One for each group of a layer. In a convolution, each tap is a source of its own."""
        layer, (weights, biases) = units.layer, units.read_off(two_spins, spin)
        links, taps = two_spins.reshape(len(two_spins), -1), weights[0, 0].size
        low, half_range = np.repeat([units.low, units.half_range], taps, axis=1)
        floor = biases + weighted_sums(weights, layer.from_origin(units.low))
        counts = -np.minimum(links, 0).sum(axis=1), np.abs(links).sum(axis=1)
        arrays = links, low, half_range, units.scale, floor, *counts
        groups = zip(*(a.reshape(layer.groups, -1, *a.shape[1:]) for a in arrays), strict=True)
        return [cls(part, spin, layer.activation, *rest) for part, *rest in groups]

    @property
    def weights(self) -> Floats:
        """The weights that the spins stand for."""
        return spin_weights(self.two_spins, self.spin, self.scale, self.half_range)

    def up_chances(self, values: DeviceArray, xp: Any = np) -> DeviceArray:
        """(1 + u) / 2 for each source, along the last axis; exactly 0 and 1 at a range's ends."""
        chances = values - self.low
        chances /= 2 * self.half_range
        return xp.clip(chances, 0.0, 1.0, out=chances)

    def read(self, counts: DeviceArray, xp: Any = np) -> DeviceArray:
        """The activated value of each neuron, along the last axis, given its count."""
        z = self.floor + self.scale * ((counts - self.floor_count) / self.spin)
        return activate(self.activation, z, xp)

    def extremes(self, first: Ints, last: Ints) -> Floats:
        """Four values of each neuron, which include its least and greatest between two counts."""
        trough = activation(self.activation).trough
        with np.errstate(over="ignore"):
            turn = self.floor_count + (trough - self.floor) / self.scale * self.spin
        inner = np.clip([np.floor(turn), np.ceil(turn)], first, last)
        return np.asarray(self.read(np.vstack([first, last, inner])))

    def select(self, neurons: Ints | slice, sources: Ints | slice = slice(None)) -> "SpinLayer":
        """Some of the neurons. The sources that are left out must have no link to them."""
        return SpinLayer(
            np.ascontiguousarray(self.two_spins[neurons][:, sources]),
            self.spin,
            self.activation,
            self.low[sources],
            self.half_range[sources],
            self.scale[neurons],
            self.floor[neurons],
            self.floor_count[neurons],
            self.most[neurons],
        )

    def to_device(self, xp: Any) -> "SpinLayer":
        """The same layer with its arrays on ``xp``'s device."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {name: xp.asarray(v) for name, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **moved)


def check_spin(spin: float) -> float:
    """A valid largest spin J, as a float."""
    value = positive(spin, "spin")
    if value > _LARGEST_SPIN:
        raise ValueError(f"spin must be finite and at most {_LARGEST_SPIN:g}, not {spin}")
    return value


def check_spins(spin: Any, layers: int | None = None) -> float | tuple[float, ...]:
    """One valid spin, or one for each of so many ``layers``."""
    if type(spin) is str or not np.iterable(spin):
        return check_spin(cast(float, spin))
    spins = tuple(map(check_spin, spin.tolist() if hasattr(spin, "tolist") else spin))
    if layers not in (None, len(spins)):
        raise ValueError(f"spin has {len(spins)} numbers, but the model has {layers} layers")
    return spins


def emitted_chances(layer: SpinLayer, following: SpinLayer, neurons: slice, counts: Ints) -> Floats:
    """The chances that ``neurons`` of ``layer``, along the last axis, send on at ``counts``."""
    values = layer.select(neurons).read(counts)
    return np.asarray(following.select(slice(0), neurons).up_chances(values))
