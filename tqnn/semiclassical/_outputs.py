"""What one shot gives on average, how it spreads, and how probable each class is."""

import math
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tqnn.models import Rows, decide
from tqnn.neural import QuantizedModel, SpinModel, unwrap
from tqnn.runtime import Budget, Floats, get_backend, integer, make_budget, shared_options
from tqnn.semiclassical._expansion import Gaussians, expand

_POINTS, _MOST_RIVALS = 2**14, 64
_DOUBTFUL = 0.12


@dataclass(frozen=True, eq=False)
class Moments:
    """Of one shot's outputs, which are flattened.

    Attributes
    ----------
    mean : ndarray, shape (rows, outputs)
        Their expected values.
    covariance : ndarray, shape (rows, outputs, outputs)
        Their covariances.
    shots : int or None
        How many shots of each row these are the sample moments of. None for the expansion.
    """

    mean: Floats
    covariance: Floats
    shots: int | None

    @property
    def std(self) -> Floats:
        """The standard deviations, shaped like ``mean``."""
        return np.sqrt(np.maximum(self.covariance.diagonal(axis1=1, axis2=2), 0))


@shared_options
def output_moments(
    q: QuantizedModel,
    X: Any,
    *,
    shots: int = 1024,
    seed: int | None = 0,
    backend: str = "numpy",
    max_memory: float | None = None,
) -> Moments:
    """The mean and covariance of a shot's outputs.

    For a chain of dense layers they come from the large-spin expansion, which draws nothing. It is
    exact without a hidden layer, and warns where it is rough. For any other model they are those
    of semi-classical shots.

    Parameters
    ----------
    q : QuantizedModel
        The result of :func:`quantize`.
    X : array_like, dict, tuple or DataLoader
        The inputs.
    shots : int
        For each row, if the model is no chain. A mean then has the error ``std / sqrt(shots)``.

    Returns
    -------
    Moments
        ``mean``, ``covariance`` and ``std``, and the ``shots`` that were drawn, if any.

    Examples
    --------
    >>> from tqnn import FeedForward, quantize
    >>> q = quantize(FeedForward([[[1.0]]], [[0.0]]), [[-1], [1]], spin=2)
    >>> found = output_moments(q, [[0.0]])
    >>> found.mean.tolist(), found.std.tolist()
    ([[0.0]], [[0.5]])
    """
    inside, shots = unwrap(q), integer(shots, "shots", least=2)
    budget = make_budget(
        max_memory=max_memory, backend=backend, advice="Take fewer rows or outputs."
    )
    rows, count = inside.model.rows(X), inside.model.output_count
    budget.check_memory(16 * len(rows) * count**2, "the covariances")
    if inside.model.is_chain:
        found = gaussians(inside, rows, backend, budget)
        if len(inside.calibrations) > 1:
            _warn_if_rough(inside, found)
        return Moments(found.mean, found.covariance, None)
    drawn = inside.sample(rows, shots, seed, method="semiclassical", backend=backend, budget=budget)
    drawn = drawn.reshape(shots, len(rows), math.prod(drawn.shape[2:])).swapaxes(0, 1)
    budget.check_memory(16 * len(rows) * drawn.shape[2] ** 2, "the covariances")
    mean = drawn.mean(axis=1)
    drawn -= mean[:, None]
    return Moments(mean, drawn.swapaxes(1, 2) @ drawn / (shots - 1), shots)


@shared_options
def class_probabilities(
    q: QuantizedModel,
    X: Any,
    *,
    shots: int = 1024,
    seed: int | None = 0,
    backend: str = "numpy",
    max_memory: float | None = None,
) -> Floats:
    """How probable it is that one shot gives each class.

    For a chain of dense layers they are those of the Gaussian with the :func:`output_moments`, to
    about 0.001; for rarer events see :func:`flip_probability`. For any other model they are the
    frequencies among semi-classical shots.

    Parameters
    ----------
    q : QuantizedModel
        A classifier from :func:`quantize`.
    X : array_like, dict, tuple or DataLoader
        The inputs.
    shots : int
        For each row, if the model is no chain. Standard errors are then below 0.5 / sqrt(shots).

    Returns
    -------
    ndarray, shape (rows, classes)
        In the order of the outputs. A lone output has two classes, of which the second is positive.

    Examples
    --------
    >>> from tqnn import FeedForward, quantize
    >>> q = quantize(FeedForward([[[1.0]]], [[0.0]]), [[-1], [1]], spin=200)
    >>> class_probabilities(q, [[0.05]]).round(2).tolist()
    [[0.16, 0.84]]
    """
    inside, shots = classifier(q), integer(shots, "shots", least=1)
    budget = make_budget(max_memory=max_memory, backend=backend, advice="Take fewer rows.")
    rows, count = inside.model.rows(X), inside.model.class_count
    if not inside.model.is_chain:
        how: Any = {"method": "semiclassical", "backend": backend, "budget": budget}
        decided = decide(inside.sample(rows, shots, seed, **how))
        places = np.arange(decided[0].size).reshape(decided.shape[1:]) * count + decided
        counts = np.bincount(places.ravel(), minlength=decided[0].size * count)
        return counts.reshape(*decided.shape[1:], count) / shots
    budget.check_memory(16 * len(rows) * count**2, "the covariances")
    _warn_if_rough(inside, found := gaussians(inside, rows, backend, budget))
    return np.array(list(map(_chances_to_win, found.mean, found.covariance))).reshape(-1, count)


def classifier(q: QuantizedModel) -> SpinModel:
    """The inside of ``q``, with scores for outputs."""
    if unwrap(q).model.classes is None:
        raise ValueError("this model does not decide on one class per input")
    return unwrap(q) if unwrap(q).model.is_chain else unwrap(q.logits())


def gaussians(inside: SpinModel, rows: Rows, backend: str, budget: Budget) -> Gaussians:
    count = inside.model.output_count
    empty = Gaussians(np.zeros((0, count)), np.zeros((0, count, count)), np.zeros(0))
    parts = expand(inside.dense_layers(), rows, get_backend(backend), budget)
    return Gaussians(*map(np.concatenate, zip(empty, *parts, strict=True)))


def roots(covariance: Floats) -> Floats:
    """The symmetric ones, which change little from one spin to the next."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0))[..., None, :] @ vectors.mT)


def _warn_if_rough(inside: SpinModel, found: Gaussians) -> None:
    if any(layer.activation == "step" for layer in inside.model.layers[:-2]):
        warnings.warn(
            "the expansion is rough at any spin after a hidden layer of steps, since the few that "
            "are undecided do not add up to a Gaussian: use slices or sample()",
            stacklevel=3,
        )
    elif rough := int(np.sum(found.doubt > _DOUBTFUL)):
        warnings.warn(
            f"the expansion is rough on {rough} of {len(found.doubt)} rows, where too few spins "
            "meet in a neuron for it to be near a Gaussian: use a larger spin, or sample()",
            stacklevel=3,
        )


def _chances_to_win(mean: Floats, covariance: Floats) -> Floats:
    if len(mean) == 1:
        lead = mean[0] / math.sqrt(covariance[0, 0]) if covariance[0, 0] > 0 else None
        positive = float(mean[0] > 0 if lead is None else ndtr(lead))
        return np.array([1 - positive, positive])
    best, variances = mean.argmax(), covariance.diagonal()
    gaps = np.sqrt(np.maximum(variances + variances[best] - 2 * covariance[best], 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = np.nan_to_num((mean[best] - mean) / gaps)
    near = np.argsort(distances, kind="stable")[: min(np.sum(distances < 5), _MOST_RIVALS)]
    near, chances = np.sort(near), np.zeros(len(mean))
    if not (unit := gaps[near].max()):
        chances[best] = 1
        return chances
    scores = (roots(covariance[np.ix_(near, near)]) / unit).astype(np.float32) @ _normals(len(near))
    scores += ((mean[near] - mean[best]) / unit).astype(np.float32)[:, None]
    undecided, top = np.ones(_POINTS, np.bool_), scores.max(axis=0)
    for number, own in zip(near, scores, strict=True):
        wins = (own == top) & undecided
        chances[number], undecided = np.count_nonzero(wins) / _POINTS, undecided ^ wins
    return chances


@lru_cache(maxsize=_MOST_RIVALS)
def _normals(count: int) -> Any:
    """(count, points) in single precision: Sobol's points, which lie more evenly than random."""
    from scipy.stats import qmc

    return np.ascontiguousarray(ndtri(qmc.Sobol(count, rng=0).random(_POINTS) + 2.0**-31).T, "f4")
