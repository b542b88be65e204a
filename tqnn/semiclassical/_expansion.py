"""The moments of a chain's outputs, carried through its layers as if each z were Gaussian.

Given its sources' chances p, a neuron's z has the mean floor + A p and the variance B p (1 - p),
and neurons are independent. That step is exact. The next is the expansion: z is taken as Gaussian,
which it is but for terms that vanish at large spin. The chances that it sends on then have the
covariances sum_k c_ak c_bk rho_ab^k, by Mehler's formula, where c are their Hermite coefficients.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tqnn.models import activate
from tqnn.neural import SpinLayer
from tqnn.runtime import Backend, Budget, DeviceArray, Floats, progress

_ORDER, _NODES, _REACH = 4, 20, 5.5
_LEAST = 1e-60
_BATCH_BYTES = 2**24


class Gaussians(NamedTuple):
    """Of some rows."""

    mean: Floats
    covariance: Floats
    doubt: Floats
    """Roughly how far a neuron's distribution function is from a Gaussian's, in the worst layer."""


class _Chances(NamedTuple):
    mean: DeviceArray
    variance: DeviceArray
    skew: DeviceArray
    excess: DeviceArray
    """The third and fourth cumulants."""
    covariance: DeviceArray | None
    """None if they are independent."""


def expand(
    layers: Sequence[SpinLayer], rows: Floats, device: Backend, budget: Budget
) -> Iterator[Gaussians]:
    """Batch by batch."""
    widths = [len(layer.two_spins) for layer in layers]
    # The first layer's neurons are independent, so they need no matrix.
    squares = (n * (m + 4 * n) for m, n in zip(widths, widths[1:] or widths, strict=False))
    each = 16 * (max(squares) + 8 * _NODES * max(widths) + rows.shape[1])
    budget.check_memory(each, "the covariance of a layer")
    size = max(1, int(min(budget.max_memory, _BATCH_BYTES * (1 if device.on_host else 64)) // each))
    moved = [layer.to_device(device.xp) for layer in layers]
    with progress("moments", len(rows)) as advance:
        for first in range(0, len(rows), size):
            found = _through(moved, device.xp.asarray(rows[first : first + size]), device.xp)
            yield Gaussians(*map(device.to_host, found))
            advance(min(size, len(rows) - first))


def _through(layers: Sequence[SpinLayer], rows: DeviceArray, xp: Any) -> tuple[DeviceArray, ...]:
    """Covariances are those of counts until the end, so that no scale of the model overflows."""
    given = layers[0].up_chances(rows, xp)
    chances, doubt = _Chances(given, 0.0, 0.0, 0.0, None), xp.zeros(len(rows))
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        signed, (p, variance, skew, excess, joint) = layer.two_spins.astype("float64"), chances
        shot = xp.maximum(p - p * p - variance, 0.0)
        noise, rise = shot @ xp.abs(signed).T, p @ signed.T
        covariance, lean, heft = None, (shot * (1 - 2 * p)) @ signed.T, 0 * rise
        if layer is not layers[0]:
            cubes = signed * signed * signed
            lean, heft = lean + skew @ cubes.T, excess @ (cubes * signed).T
            mixed = signed * variance[:, None] if joint is None else signed @ joint
            product = mixed.reshape(-1, signed.shape[1]) @ signed.T
            covariance = product.reshape(len(rows), len(signed), -1) + noise[:, None] * xp.eye(
                len(signed)
            )
            noise = xp.maximum(covariance.diagonal(axis1=1, axis2=2), 0.0)
        spread = xp.maximum(xp.sqrt(noise), _LEAST)
        # Skewness, kurtosis, and half of the largest step of a distribution on the integers.
        errors = xp.abs(lean) / spread**3 / 15 + xp.abs(heft) / spread**4 / 8
        errors = xp.minimum(errors + 0.2 / spread, 0.5)
        weights = xp.minimum(noise, 1.0)
        if following:
            chances = _sent(layer, following, rise, spread, covariance, xp)
            weights = chances.variance
        doubt = xp.maximum(doubt, (errors * weights).sum(axis=1) / (weights.sum(axis=1) + _LEAST))
    step = layer.scale / layer.spin
    covariance = noise[:, None] * xp.eye(len(signed)) if covariance is None else covariance
    return layer.floor + step * rise, step[:, None] * covariance * step, doubt


def _sent(
    layer: SpinLayer,
    following: SpinLayer,
    rise: DeviceArray,
    spread: DeviceArray,
    covariance: DeviceArray | None,
    xp: Any,
) -> _Chances:
    """By Gauss and Legendre's rule on each side of z = 0, where an activation may bend or jump."""
    step = layer.scale / layer.spin
    middle = layer.floor + step * rise
    if (
        layer.activation == "step"
    ):  # Counts are integers, so the jump counts as halfway between two.
        middle = step * (rise - xp.rint(-layer.floor / step - 0.5 + 1e-9) - 0.5)
    bend = xp.clip(-middle / step, -_REACH * spread, _REACH * spread) / spread
    nodes, weights = (xp.asarray(a[:, None, None]) for a in np.polynomial.legendre.leggauss(_NODES))
    halves = (bend + _REACH) / 2, (_REACH - bend) / 2
    x = xp.concatenate([bend + halves[0] * (nodes - 1), bend + halves[1] * (nodes + 1)])
    mass = xp.concatenate([half * weights for half in halves]) * xp.exp(x * x / -2)
    mass /= mass.sum(axis=0)
    sent = following.up_chances(activate(layer.activation, middle + step * spread * x, xp), xp)
    mean = (mass * sent).sum(axis=0)
    sent -= mean
    mass *= sent
    variance, skew = (mass * sent).sum(axis=0), (mass * sent * sent).sum(axis=0)
    excess = (mass * sent * sent * sent).sum(axis=0) - 3 * variance * variance
    if covariance is None:
        return _Chances(mean, variance, skew, excess, None)
    correlation = xp.clip(covariance / spread[:, None] / spread[:, :, None], -1.0, 1.0)
    joint, power, before, hermite = 0.0, 1.0, 1.0, x
    for k in range(1, _ORDER + 1):
        c, power = (mass * hermite).sum(axis=0) / math.sqrt(math.factorial(k)), power * correlation
        joint = joint + c[:, None] * c[:, :, None] * power
        before, hermite = hermite, x * hermite - k * before
    same = xp.eye(len(step))
    return _Chances(mean, variance, skew, excess, joint * (1 - same) + variance[:, None] * same)
