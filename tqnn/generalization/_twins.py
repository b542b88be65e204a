"""What is measured on a network and on its twin that learnt shuffled labels."""

import math
from dataclasses import dataclass

import numpy as np

from tqnn._progress import progress
from tqnn._types import Floats
from tqnn.generalization._training import train_mlp
from tqnn.io._dataset import Dataset
from tqnn.networks._topology import Topology
from tqnn.neural._quantized import QuantizedModel, quantize
from tqnn.semiclassical._critical import critical_spin
from tqnn.semiclassical._narrowing import Narrowing, narrowing
from tqnn.semiclassical._probing import WeightEstimate, measure_weights
from tqnn.semiclassical._sweep import SPINS, Sweep, spin_sweep, weight_error

_DENSITY_SPINS = (4, 32, 256, 2048)
_PROBED_SPIN = 32
_PROBE_READINGS = 2048
_SWEEP_TRIALS = 4096
# From here on the spread follows its power law.
ASYMPTOTIC_SPIN = 64


@dataclass(frozen=True, eq=False)
class Profile:
    """One trained model, classically and at every spin of the sweep."""

    name: str
    q: QuantizedModel
    epochs: int
    train_accuracy: float
    test_accuracy: float
    critical_spin: float
    critical_topology: Topology | None
    """None if the critical spin is infinite."""
    clipped: list[float]
    shots: int
    sweep: Sweep
    topologies: tuple[Topology, ...]

    @property
    def gap(self) -> float:
        return self.train_accuracy - self.test_accuracy

    @property
    def spread_exponent(self) -> float:
        """The slope of ln(spread) against ln(spin) at large spin; NaN if nothing spreads."""
        large = self.sweep.spins >= ASYMPTOTIC_SPIN
        if not self.sweep.spread[large].all():
            return math.nan
        logs = np.log([self.sweep.spins[large], self.sweep.spread[large]])
        return float(np.polyfit(logs[0], logs[1], 1)[0])


@dataclass(frozen=True, eq=False)
class Recovery:
    """The classical limit of one model in detail: an output, and its first layer's weights."""

    narrowing: Narrowing
    measured_error: Floats
    """At each spin of the sweep, the relative error of the weights that probing gives."""
    probed: QuantizedModel
    estimate: WeightEstimate
    """The first layer of ``probed``, as measured."""

    @property
    def coverage(self) -> float:
        """The share of the estimates within two standard errors of the spins' weights."""
        misses = np.abs(self.estimate.weights - self.probed.classical_limit().weights[0])
        return float(np.mean(misses <= 2 * self.estimate.weight_errors))


@dataclass(frozen=True, eq=False)
class Analysis:
    """Everything that a report says: the true-label model first, and then its twin."""

    data: str
    train_rows: int
    test_rows: int
    image_shape: tuple[int, ...] | None
    seed: int
    backend: str
    twins: tuple[Profile, Profile]
    recovery: Recovery

    @property
    def architecture(self) -> str:
        return self.twins[0].q._source.model._architecture


def profile(
    name: str, train: Dataset, test: Dataset, hidden: tuple[int, ...], seed: int, backend: str
) -> Profile:
    """Train and measure a model. Only the sweep, the clipping and one accuracy see ``test``."""
    model, epochs = train_mlp(train.X, train.y, hidden, seed)
    q, shots = quantize(model, train.X), max(2, math.ceil(_SWEEP_TRIALS / len(test.X)))
    critical = critical_spin(model, train.X, seed, backend=backend)
    sweep = spin_sweep(q, test.X, test.y, shots=shots, seed=seed, backend=backend)
    return Profile(
        name=name,
        q=q,
        epochs=epochs,
        train_accuracy=float(model.score(train.X, train.y)),
        test_accuracy=float(model.score(test.X, test.y)),
        critical_spin=critical,
        critical_topology=q.at_spin(critical).topology() if critical < math.inf else None,
        clipped=q.clipped(test.X),
        shots=shots,
        sweep=sweep,
        topologies=tuple(q.at_spin(spin).topology() for spin in SPINS),
    )


def recover(q: QuantizedModel, x: Floats, seed: int, backend: str) -> Recovery:
    """Follow the largest output on ``x``, and probe the first layer at every spin."""
    shots = max(2, _PROBE_READINGS // (2 * len(x)) + 1)
    estimates = {}
    with progress("probing", len(SPINS)) as advance:
        for spin in SPINS:
            estimates[spin] = measure_weights(
                q.at_spin(spin), shots=shots, seed=seed, backend=backend
            )
            advance()
    return Recovery(
        narrowing=narrowing(q, x, _DENSITY_SPINS, seed, backend),
        measured_error=np.array([weight_error(q, [e.weights]) for e in estimates.values()]),
        probed=q.at_spin(_PROBED_SPIN),
        estimate=estimates[_PROBED_SPIN],
    )
