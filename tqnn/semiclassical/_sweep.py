"""How the classical network comes back as the spin grows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tqnn.models import losses, variance_of
from tqnn.neural import QuantizedModel, check_spin, unwrap
from tqnn.runtime import Floats, Ints, integer, progress, shared_options
from tqnn.semiclassical._trials import CLASSIFICATION, REGRESSION, Criterion

SPINS = tuple(2.0**k for k in range(-1, 13))


@dataclass(frozen=True, eq=False)
class Sweep:
    """A model at several spins. Each array has an entry for each spin.

    Attributes
    ----------
    spins : ndarray
        The largest spins J.
    weight_error : ndarray
        The relative Frobenius error of the weights read off the spins, in units of s_a / h_b.
    spread : ndarray
        An output's standard deviation over shots, as a root mean square over inputs and outputs.
    agreement : ndarray or None
        The share of shots whose class is the classical model's. None if it has no classes.
        In regression, 1 less a shot's mean squared distance from the output over its variance.
    accuracy : ndarray or None
        The share of shots whose class is the label, or in regression R². None without ``y``.
    limit_accuracy : ndarray or None
        The same for ``classical_limit()``: rounded weights, and no shot noise.
    """

    spins: Floats
    weight_error: Floats
    spread: Floats
    agreement: Floats | None
    accuracy: Floats | None
    limit_accuracy: Floats | None


@shared_options
def spin_sweep(
    q: QuantizedModel,
    X: Any,
    y: ArrayLike | None = None,
    *,
    spins: Sequence[float] = SPINS,
    shots: int = 8,
    seed: int | None = 0,
    method: str = "exact",
    backend: str = "numpy",
    task: str | None = None,
) -> Sweep:
    """Measure a model at each of several spins, with its calibration kept.

    A classifier's outputs are taken before a final softmax.

    Parameters
    ----------
    q : QuantizedModel
        The result of :func:`quantize`.
    X : array_like, dict, tuple or DataLoader
        The inputs.
    y : array_like or None
        The labels of a scikit-learn classifier; for other models, the numbers of the classes; in
        regression, the targets.
    spins : sequence of float
        By default 1/2, 1, 2, 4, ..., 4096.
    shots : int
        Of each row at each spin; at least 2.
    method : {"exact", "semiclassical"}
        How shots are drawn; see :meth:`QuantizedModel.sample`.
    task : {"classification", "regression"} or None
        None is classification, unless the model has no classes and there is a ``y``.

    Returns
    -------
    Sweep
        Errors, spreads, agreements and accuracies by spin.

    Examples
    --------
    >>> from tqnn import FeedForward, quantize
    >>> q = quantize(FeedForward([[[4.0, -1.0]]], [[0.0]]), [[0, 0], [1, 1]])
    >>> spin_sweep(q, [[0, 1], [1, 0]], spins=[0.5, 2]).weight_error.round(2).tolist()
    [0.24, 0.0]
    """
    classless = unwrap(q).model.classes is None
    regresses = Criterion(task=task).task == REGRESSION or (
        classless and not task and y is not None
    )
    source = unwrap(q := q if regresses else q.logits()).model
    rows = source.rows(X)
    shots, spins = integer(shots, "shots", least=2), [check_spin(spin) for spin in spins]
    if not (spins and rows.size):
        raise ValueError("a sweep needs at least one spin and one row of X")
    source = source.numbered() if classless and task == CLASSIFICATION else source
    given = source.targets if regresses else source.class_numbers
    truth = None if y is None else given(y, len(rows))
    classical = source.outputs(rows) if regresses else source.decisions(rows)
    errors, spreads, agreements, accuracies, limits = [], [], [], [], []
    with progress("sweep", len(spins)) as advance:
        for spin in spins:
            trial = q.at_spin(spin)
            samples = trial.sample(rows, shots, seed, method=method, backend=backend)
            limit = unwrap(trial).limit()
            errors.append(weight_error(q, limit.weights))
            unit = math.ldexp(0.5, math.frexp(np.abs(samples).max())[1])  # Or squares may overflow.
            spreads.append(unit * math.sqrt((samples / unit).var(axis=0, ddof=1).mean()))
            if regresses or source.classes is not None:
                agreements.append(score(samples, classical))
            if truth is not None:
                accuracies.append(score(samples, truth))
                limits.append(score(limit.outputs(rows), truth))
            advance()
    optional = (np.array(column) if column else None for column in (agreements, accuracies, limits))
    return Sweep(np.array(spins), np.array(errors), np.array(spreads), *optional)


def score(outputs: Floats, truth: Floats | Ints) -> float:
    """The accuracy on numbered classes, or R² on targets. It is NaN if those do not vary."""
    variance = variance_of(truth)
    return math.nan if variance == 0 else float(np.mean(1 - losses(outputs, truth, variance)))


def weight_error(q: QuantizedModel, weights: Sequence[Floats]) -> float:
    """The relative Frobenius error of ``weights`` as the first layers of ``q``'s model.

    Each weight counts in units of s_a / h_b, so that rescaling a unit changes nothing.
    """
    wrong = whole = 0.0
    for units, array in zip(unwrap(q).calibrations, weights, strict=False):
        groups = (np.split(a, units.layer.groups) for a in (units.in_units(array), units.ratios))
        for found, true in zip(*groups, strict=True):
            wrong += np.sum((found - true) ** 2)
            whole += np.sum(true**2)
    return math.sqrt(wrong / whole) if whole else 0.0
