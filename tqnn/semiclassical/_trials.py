"""The shots on which a spin is judged. A *trial* is a row with random numbers of its own.

A trial keeps those numbers at every spin, so two spins are compared without fresh noise. Its *loss*
is the share of its decisions that differ from the model's or, in regression, its squared distance
from the model's output over that output's variance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tqnn.models import Model, Rows, check_alike, decide, spread_rows
from tqnn.neural import QuantizedModel, SpinModel, unwrap
from tqnn.runtime import Budget, Floats, Ints, finite_positive, fraction, generator, make_budget
from tqnn.semiclassical._outputs import gaussians, roots

AGREEMENT = 0.9
CLASSIFICATION, REGRESSION = TASKS = "classification", "regression"
EXPANSION = "expansion"
PLENTY = 8192
"""The trials of a small model."""
SMALL = 2**26
"""The most that a shot of such a model costs, in multiplications."""
# Work is counted and never timed, so that a result does not depend on the machine.
_BUDGET, _PER_DRAW, _PER_SOURCE = 2**41, 40, 200
_EXPANDED_ROWS = 2048
_OUTPUTS_AT_ONCE, _OUTPUTS_KEPT = 2**23, 2**25


@dataclass(frozen=True)
class Criterion:
    """What a spin must achieve, and how it is tried. See :func:`tqnn.critical_spin`."""

    seed: int | None = 0
    method: str | None = None
    backend: str = "numpy"
    agreement: float = AGREEMENT
    task: str | None = None
    effort: float = 1.0

    def __post_init__(self) -> None:
        if self.method not in (None, "exact", "semiclassical", EXPANSION):
            raise ValueError(
                f"method must be 'exact', 'semiclassical' or 'expansion', not {self.method!r}"
            )
        finite_positive(self.effort, "effort")
        if not 0 < fraction(self.agreement, "agreement") < 1:
            raise ValueError(f"agreement must lie strictly between 0 and 1, not {self.agreement}")
        if self.task not in (None, *TASKS):
            raise ValueError(f"task must be 'classification' or 'regression', not {self.task!r}")

    def settled(self, model: Model, rows: Rows) -> Self:
        """With a task and a method that suit the model."""
        task = self.task or (REGRESSION if model.classes is None else CLASSIFICATION)
        if task == CLASSIFICATION and model.classes is None and len(model.output_shape) == 1:
            raise ValueError(
                "this model does not decide on one class per input: use task='regression'"
            )
        method = self.method or ("exact" if shot_cost(model, rows) <= SMALL else "semiclassical")
        return replace(self, task=task, method=method)


def shot_cost(model: Model, rows: Rows, method: str | None = "exact") -> float:
    """Of a typical row, in multiplications."""

    def work(index: int, values: Floats) -> float:
        layer = model.layers[index]
        links = layer.weights.size / layer.sources
        return values.size * (links * (_PER_DRAW if method == "exact" else 1) + _PER_SOURCE)

    some = spread_rows(rows, 2)
    return sum(sum(model.watch(some[[row, row]], work)) for row in range(2)) / 4


class Outcome(NamedTuple):
    """Of some trials at one spin."""

    squares: Floats
    """Each trial's squared distance from the model's output; in regression, its loss."""
    flips: Floats | None
    """For each decision of each trial, the factor on that distance from which it would differ."""

    @property
    def is_lone(self) -> bool:
        """Whether a trial has one decision."""
        return self.flips is not None and self.flips.shape[1] == 1

    def losses(self, factor: float = 1.0) -> Floats:
        """If every shot lay ``factor`` times as far from the model's output."""
        if self.flips is None:
            return self.squares * factor**2
        return np.asarray((self.flips <= factor).mean(axis=1))

    def factor(self, loss: float) -> float:
        """The least that brings the mean loss up to ``loss``."""
        if loss <= 0:
            return 0.0
        if self.flips is None:
            return math.sqrt(loss / self.squares.mean()) if self.squares.any() else math.inf
        return float(np.quantile(self.flips, min(loss, 1.0), method="inverted_cdf"))

    @classmethod
    def joined(cls, parts: list["Outcome"]) -> "Outcome":
        squares, flips = zip(*parts, strict=True)
        return cls(np.concatenate(squares), None if flips[0] is None else np.concatenate(flips))


class Trials:
    """Of ``q`` on ``rows``."""

    def __init__(self, q: QuantizedModel, rows: Rows, criterion: Criterion) -> None:
        self.criterion = criterion = criterion.settled(unwrap(q).model, rows)
        self.classifies, self.allowed = criterion.task == CLASSIFICATION, 1 - criterion.agreement
        self._inside, self._rows = unwrap(q.logits() if self.classifies else q), rows
        self.model, self.drawn = self._inside.model, 0
        cost = shot_cost(self.model, rows, criterion.method)
        if criterion.method == EXPANSION:
            self._inside.chain()
            cost = _BUDGET / (PLENTY if len(rows) <= _EXPANDED_ROWS else _EXPANDED_ROWS)
        self.plentiful = cost <= SMALL
        wanted = criterion.effort * (PLENTY if self.plentiful else min(_BUDGET / cost, PLENTY))
        self.count = max(math.ceil(wanted), 2 * self.fewest)
        random, rounds = generator(criterion.seed), math.ceil(self.count / len(rows))
        if self.plentiful and criterion.effort >= 1:
            self.count = rounds * len(rows)
            self._numbers = random.permutation(self.count) % len(rows)
        else:  # Few trials must not favour some rows.
            self._numbers = np.tile(random.permutation(len(rows)), rounds)
        self._key = int(random.integers(2**62))
        self._kept: dict[int, Floats] = {}

    @property
    def fewest(self) -> int:
        """The trials that an interval with two ends needs: a few decisions must go either way."""
        if not self.classifies:
            return 16
        decisions = 4.8 / min(self.allowed, 1 - self.allowed)
        return max(16, round(decisions / math.prod(self.model.output_shape[:-1])))

    @property
    def used(self) -> Ints:
        """The numbers of the rows that are tried."""
        return np.unique(self._numbers[: self.count])

    def outcome(self, spin: float, start: int, stop: int, only: int | None = None) -> Outcome:
        """Of the trials from ``start`` to ``stop``."""
        if spin != self._inside.spin:
            self._inside = SpinModel(self.model, self._inside.calibrations, spin)
        budget = make_budget(backend=self.criterion.backend, advice="Give X smaller rows.")
        how: Any = {"method": self.criterion.method, "backend": self.criterion.backend}
        parts, block = [], self._numbers[start:stop]
        # Only neighbours of one length can share a batch.
        for first, numbers in self._batches(np.sort(block) if self._rows.ndim == 1 else block):
            rows, key = self._rows[numbers], self._key + start + first
            if self.criterion.method == EXPANSION:
                shots = self._expanded(numbers, key, budget)
            else:
                shots = self._inside.sample(rows, 1, key, budget=budget, only=only, **how)[0]
            parts.append(self._compare(shots, self.classical(numbers)))
            self.drawn += len(rows)
        return Outcome.joined(parts)

    def classical(self, numbers: Ints) -> Floats:
        """The model's outputs on some rows. A limited number of them are kept."""
        missing = sorted(set(numbers.tolist()) - self._kept.keys())
        found = self.model.outputs(self._rows[missing]) if missing else np.zeros(0)
        known = self._kept | dict(zip(missing, found, strict=True))
        if len(known) * self.model.output_count <= _OUTPUTS_KEPT:
            self._kept = known
        check_alike(self.model.output_shape, *(known[number].shape for number in missing))
        return np.array([known[number] for number in numbers.tolist()])

    def decisions(self) -> Ints:
        """The model's, on the rows that are tried."""
        return np.concatenate([decide(self.classical(at)) for _, at in self._batches(self.used)])

    def _expanded(self, numbers: Ints, key: int, budget: Budget) -> Floats:
        """Outputs from the Gaussians of the expansion, which a row needs only once."""
        distinct, places = np.unique(numbers, return_inverse=True)
        mean, covariance, _ = gaussians(
            self._inside, self._rows[distinct], self.criterion.backend, budget
        )
        normals = generator(key).standard_normal((len(numbers), mean.shape[1], 1))
        return np.asarray(mean[places] + (roots(covariance)[places] @ normals)[..., 0])

    def _batches(self, numbers: Ints) -> Iterator[tuple[int, Ints]]:
        size = max(
            2,
            _OUTPUTS_AT_ONCE
            // self.model.output_count ** (1 + (self.criterion.method == EXPANSION)),
        )
        return ((first, numbers[first : first + size]) for first in range(0, len(numbers), size))

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def _compare(self, shots: Floats, outputs: Floats) -> Outcome:
        moves = (shots - outputs).reshape(len(shots), -1, shots.shape[-1])
        squares = np.nan_to_num(np.einsum("tdc,tdc->t", moves, moves), nan=np.inf, posinf=np.inf)
        if not self.classifies:
            return Outcome(squares / self._variance, None)
        scores, own = outputs.reshape(moves.shape), decide(outputs).reshape(len(shots), -1, 1)
        if scores.shape[2] == 1:
            scores, moves = (np.pad(a, [(0, 0), (0, 0), (1, 0)]) for a in (scores, moves))
        leads = np.take_along_axis(scores, own, 2) - scores
        gains = moves - np.take_along_axis(moves, own, 2)
        flips = np.where(gains > 0, leads / gains, np.inf).min(axis=2)
        # A tie is settled as a decision is.
        differs = decide(shots).reshape(flips.shape) != own[..., 0]
        return Outcome(squares, np.where(differs, np.fmin(flips, 1), np.fmax(flips, 1 + 1e-12)))

    @cached_property
    def _variance(self) -> float:
        """Summed over the outputs. Sums about the first row lose no digits."""
        origin, total, squares = self.classical(self.used[:1]), np.zeros(()), 0.0
        for _, numbers in self._batches(self.used):
            moves = self.classical(numbers) - origin
            total, squares = total + moves.sum(axis=0), squares + np.square(moves).sum()
        variance = float(squares - np.square(total).sum() / len(self.used)) / len(self.used)
        if not variance > 1e-24 * np.square(origin).sum():
            raise ValueError(
                "the model's output is the same on all rows of X, so a shot's error has no "
                "variance to be compared with"
            )
        return variance
