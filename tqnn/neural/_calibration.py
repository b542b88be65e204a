"""What the data say about each layer, before any spin is chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tqnn._types import Bools, Floats
from tqnn.neural._feedforward import FeedForward, layer_values

# Weight decay leaves weights near 1e-320 on constant sources, whose half-range would overflow.
_WIDEST = 1e300


@dataclass(frozen=True, eq=False)
class Calibration:
    """One layer in the units of its sources' ranges. The symbols are those of the manual."""

    low: Floats
    """The lower end c_b - h_b of each source's range."""
    half_range: Floats
    """h_b."""
    scale: Floats
    """s_a."""
    weights: Floats
    biases: Floats
    activation: str

    @cached_property
    def ratios(self) -> Floats:
        """w_ab / s_a, between -1 and 1: each link's share of the largest spin."""
        return self.in_units(self.weights)

    def in_units(self, weights: Floats) -> Floats:
        """Any matrix shaped like the weights, in units of s_a / h_b."""
        return weights * self.half_range / self.scale[:, None]


@np.errstate(over="ignore", invalid="ignore")  # An overflow is reported below, by name.
def calibrate(model: FeedForward, X: Floats) -> tuple[Calibration, ...]:
    """Calibrate every layer on the values that the classical model gives it on ``X``."""
    calibrations = []
    can_vary = np.ones(model.sizes[0], dtype=np.bool_)
    activations = (*model.activation, "identity")
    for index, values in zip(range(len(activations)), layer_values(model, X), strict=False):
        weights, low = model.weights[index], values.min(axis=0)
        half_range = (values.max(axis=0) - low) / 2
        if not np.isfinite(half_range).all():
            raise ValueError(f"the inputs of layer {index} overflow on X: rescale the data")
        varies = can_vary & (half_range > 0)
        half_range, scale = _units(weights, half_range, varies)
        calibrations.append(
            Calibration(low, half_range, scale, weights, model.biases[index], activations[index])
        )
        # A matrix product can round equal rows differently, which must not pass for variation.
        can_vary = np.any(weights[:, varies] != 0, axis=1)
    return tuple(calibrations)


def _units(weights: Floats, half_range: Floats, varies: Bools) -> tuple[Floats, Floats]:
    """h_b and s_a. A constant source gets the widest range that changes no s_a."""
    sizes = np.abs(weights)
    scale = (sizes[:, varies] * half_range[varies]).max(axis=1, initial=0.0)
    scale[scale == 0] = 1.0
    with np.errstate(divide="ignore", over="ignore"):
        widest = (scale[:, None] / sizes).min(axis=0, initial=_WIDEST)
    return np.where(varies, half_range, np.where(sizes.any(axis=0), widest, 1.0)), scale
