"""What the analysis measures on a network. The manual's page on it defines each name."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tqnn import semiclassical
from tqnn.datasets import Dataset
from tqnn.models import ClassicalModel, Dense, Model, decide
from tqnn.networks import Topology
from tqnn.neural import Calibration, QuantizedModel, cycles_born, topologies, unwrap
from tqnn.runtime import Floats, progress
from tqnn.semiclassical import SHOTS, SPINS, Criterion, Narrowing, Sweep, Trials, WeightEstimate
from tqnn.workflows._records import Record

_PROBED_SPIN, _PROBED_NEURONS = 32, 64
_PROBE_READINGS = 2048
_SWEEP_TRIALS = 4096
_DENSITY_SPINS = (4, 32, 256, 2048)
_FLIP_DRAWS, _MOST_FLIP_LINKS = 500, 2**20
_LISTED_CYCLES = 2**20
# From here on the spread follows its power law.
_ASYMPTOTIC_SPIN = 64


@dataclass(frozen=True)
class Job:
    """How a model is calibrated and its shots are drawn."""

    criterion: Criterion
    clip: float = 0.0
    headroom: float = 0.0


@dataclass(frozen=True)
class Plan:
    """How much of each kind of work a model gets."""

    spins: Sequence[float] = SPINS
    asymptotic_spin: float = _ASYMPTOTIC_SPIN
    sweep_trials: int = _SWEEP_TRIALS
    density_spins: Sequence[float] = _DENSITY_SPINS
    density_shots: int = SHOTS

    @classmethod
    def of(cls, trials: Trials, critical: float) -> "Plan":
        """A large model gets fewer shots, at fewer spins that reach past its critical one."""
        if trials.plentiful:
            return cls()
        near = 2.0 ** math.ceil(math.log2(critical)) if critical < math.inf else SPINS[-1]
        spins = [2 * 4.0**k for k in range(-1, 18) if 4.0**k <= max(SPINS[-1], 32 * near)]
        densities = [max(near, 4) * 4.0**k for k in range(-1, 3)]
        few = max(trials.count // 8, 16)
        return cls(spins, max(_ASYMPTOTIC_SPIN, near), few, densities, 2 * few)


def accuracy(source: Model, data: Dataset, outputs: Floats | None = None) -> float:
    """On labels, if the model has classes, and else R² on targets. NaN if there are neither."""
    if data.y is None:
        return math.nan
    outputs = source.outputs(data.X) if outputs is None else outputs
    if source.classes is None:
        return semiclassical.score(outputs, data.y)
    return float(np.mean(source.classes[decide(outputs)] == data.y))


def profile(
    name: str,
    q: QuantizedModel,
    train: Dataset,
    test: Dataset,
    job: Job,
    *,
    epochs: int | None = None,
    most_rows: tuple[int | None, int | None] = (None, None),
    plan: Plan | None = None,
) -> tuple[Record, Plan]:
    """Measure a model that was calibrated on ``train``. The critical spin never sees ``test``.

    Shots are drawn on random samples of the two sets, if they have more than ``most_rows``.
    ``epochs`` is None for a model that the user trained. A twin gets the ``plan`` of the first.
    """
    how, source = job.criterion, unwrap(q).model
    random = np.random.default_rng(how.seed)
    trials = Trials(q, _some(train, most_rows[0], random).X, how)
    critical = semiclassical.search(trials)
    semiclassical.warn_of_one_class(trials)
    if not (job.clip or job.headroom):
        semiclassical.warn_of_outliers(critical, q, train.X, trials)
    plan, layers = plan or Plan.of(trials, critical), None
    if epochs is None:
        layers = semiclassical.search_layers(trials)
    swept = _some(test, most_rows[1] if trials.plentiful else plan.sweep_trials // 2, random)
    shots = max(2, math.ceil(plan.sweep_trials / len(swept.X)))
    options: dict[str, Any] = {"method": str(how.method), "backend": how.backend, "task": how.task}
    sweep = semiclassical.spin_sweep(
        q, swept.X, swept.y, spins=plan.spins, shots=shots, seed=how.seed, **options
    )
    outputs = source.outputs(test.X)
    limit = unwrap(q.at_spin(plan.spins[-1])).limit().outputs(test.X)
    seen, unseen = accuracy(source, train), accuracy(source, test, outputs)
    *shapes, at_critical = topologies(
        unwrap(q), [*plan.spins, min(critical, plan.spins[-1] * 2**20)]
    )
    record = Record(
        name=name,
        epochs=epochs,
        train_accuracy=seen,
        test_accuracy=unseen,
        gap=seen - unseen,
        limit_agreement=semiclassical.score(
            limit, decide(outputs) if trials.classifies else outputs
        ),
        critical_spin=float(critical),
        critical_interval=critical.interval,
        critical_topology=_invariants(at_critical) if critical < math.inf else None,
        layer_spins=layers,
        coverage=q.coverage,
        clipped=q.clipped(test.X),
        rows=Record(critical_spin=len(trials.used), sweep=len(swept.X)),
        shots=shots,
        asymptotic_spin=plan.asymptotic_spin,
        spread_exponent=_spread_exponent(sweep, plan.asymptotic_spin),
        sweep=sweep,
        topology=list(map(_invariants, shapes)),
        living_topology=_invariants(topologies(unwrap(q), plan.spins[-1:], dead=False)[0]),
        persistence=_persistence(shapes[-1], plan.spins[-1], source),
    )
    return record, plan


def _some(data: Dataset, most: int | None, random: np.random.Generator) -> Dataset:
    if not most or most >= len(data.X):
        return data
    chosen = random.permutation(len(data.X))[:most]
    return data.take(chosen if data.X.ndim > 1 else np.sort(chosen))


def _invariants(topology: Topology) -> Record:
    names = ("links", "betti", "total_valence", "log_dimension")
    return Record(**{name: getattr(topology, name) for name in names})


def _persistence(topology: Topology, spin: float, source: Model) -> Record:
    edges = 2.0 ** np.arange(-2, np.log2(spin) + 0.1, 0.25)
    listed = isinstance(source, ClassicalModel) or topology.betti[1] <= _LISTED_CYCLES
    return Record(
        component_deaths=topology.persistence[0][:, 1],
        cycle_births=topology.persistence[1][:, 0] if listed else None,
        cycle_histogram=Record(edges=edges, counts=cycles_born(topology, edges)),
    )


def _spread_exponent(sweep: Sweep, least: float) -> float:
    """The slope of ln(spread) against ln(spin) at large spin; NaN if nothing spreads."""
    large = sweep.spins >= least
    if large.sum() < 2 or not sweep.spread[large].all():
        return math.nan
    return float(np.polyfit(np.log(sweep.spins[large]), np.log(sweep.spread[large]), 1)[0])


def densities(q: QuantizedModel, test: Dataset, how: Criterion, plan: Plan) -> Narrowing:
    options = int(how.seed or 0), str(how.method), how.backend, plan.density_shots
    return semiclassical.narrowing(q, test.X[:1], plan.density_spins, *options)


def probed_part(q: QuantizedModel) -> QuantizedModel:
    """A hosted model's first layer may be vast. Its first neurons become a model of their own."""
    if isinstance(unwrap(q).model, ClassicalModel):
        return q
    units = unwrap(q).calibrations[0]
    weights, biases = units.layer.weights, units.layer.biases
    count, sources = min(_PROBED_NEURONS, len(weights) // units.layer.groups), weights.shape[1]
    layer = Dense(weights[:count].reshape(count, -1).astype(float), biases[:count].astype(float))
    ranges = np.array([units.low, units.half_range, units.pivot])[:, :sources]
    low, half_range, pivot = np.repeat(ranges, weights[0, 0].size, axis=1)
    part = Calibration(layer, low, half_range, units.scale[:count], pivot)
    return QuantizedModel(ClassicalModel.chain([layer]), (part,), q.spin)


def probe(q: QuantizedModel, how: Criterion, plan: Plan) -> tuple[Record, WeightEstimate]:
    """Measure the first layer's weights at every spin. Those at ``coverage_spin`` come back too."""
    shots = max(2, _PROBE_READINGS // (2 * unwrap(q).model.weights[0][0].size) + 1)
    found = {}
    with progress("probing", len(plan.spins)) as advance:
        for spin in plan.spins:
            found[spin] = semiclassical.measure_weights(
                q.at_spin(spin), shots=shots, seed=how.seed, backend=how.backend
            )
            advance()
    errors = [semiclassical.weight_error(q, [each.weights]) for each in found.values()]
    probed, estimate = q.at_spin(_PROBED_SPIN), found[_PROBED_SPIN]
    misses = np.abs(estimate.weights - unwrap(probed).limit_of(0).weights)
    coverage = np.mean(misses <= 2 * estimate.weight_errors)
    return Record(
        spins=plan.spins, weight_error=errors, coverage_spin=probed.spin, coverage=coverage
    ), estimate


def flips(q: QuantizedModel, test: Dataset, seed: int | None) -> Record | None:
    """Of the median one of the first test rows, at spins that take its action from 1 to 32."""
    links = unwrap(q).model.links
    if not semiclassical.has_action(q) or links > _MOST_FLIP_LINKS:
        return None
    rates = semiclassical.least_action(q.at_spin(64), test.X[:9]).action / 64
    if not len(usable := np.flatnonzero((rates > 1e-6) & (rates < np.inf))):
        return None
    row = int(usable[rates[usable].argsort()[len(usable) // 2]])
    spins = np.unique(np.ceil(2 * np.array([1, 4, 9, 16, 24, 32]) / rates[row]) / 2).tolist()
    found, actions = [], []
    with progress("flips", len(spins)) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "about .* draws carry")  # The errors are drawn.
        for trial in map(q.at_spin, spins):
            found.append(semiclassical.flip_probability(trial, test.X[row], _FLIP_DRAWS, seed))
            actions.append(semiclassical.least_action(trial, test.X[[row]]).action[0])
            advance()
    logs, errors = [each.log_value for each in found], [each.rel_error for each in found]
    return Record(row=row, spins=spins, actions=actions, log_values=logs, rel_errors=errors)
