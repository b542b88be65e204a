"""Classical measures of complexity that are read off the weights."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import svds

from tqnn.models import Activation, Affine, ClassicalModel, Model, Step, Weighted
from tqnn.runtime import Floats, Ints

_MARGIN_QUANTILE = 0.1
_LEAST_ITERATED = 512


def parameter_count(model: Model) -> int:
    """Weights that are not zero, and biases."""
    return sum(int(np.count_nonzero(layer.weights)) + layer.biases.size for layer in model.layers)


def weight_variance(model: Model) -> float:
    """Over the weights of all layers that are not zero."""
    weights = np.concatenate([array[array != 0] for array in model.weights])
    return float(weights.var(dtype=np.float64)) if weights.size else 0.0


def frobenius_norm(model: Model) -> float:
    """The product over the layers."""
    return math.prod(float(np.linalg.norm(array.astype(np.float64))) for array in model.weights)


def spectral_norm(model: Model) -> float:
    """The product over the layers. A kernel is a matrix with a row for each channel it makes."""
    return math.prod(_largest_singular_value(w.reshape(len(w), -1)) for w in model.weights)


def path_norm(model: Model) -> float:
    """The root of the sum, over paths from an input to an output, of their squared weights."""
    if not isinstance(model, ClassicalModel):
        return math.nan
    return math.sqrt(model.with_steps(_squared).run(np.ones((1, model.features))).sum())


def margin(scores: Floats, y: Ints) -> float:
    """The lead of the label's score over the best other that nine rows in ten reach."""
    scores, y = scores.reshape(y.size, -1), y.ravel()
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    own = np.arange(scores.shape[1]) == y[:, None]
    leads = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    return float(np.quantile(leads, _MARGIN_QUANTILE))


def _largest_singular_value(matrix: Floats) -> float:
    if min(matrix.shape) < _LEAST_ITERATED or not matrix.any():
        return float(np.linalg.norm(matrix.astype(np.float64), 2))
    return float(svds(matrix.astype(np.float64), 1, return_singular_vectors=False, rng=0)[0])


def _squared(step: Step) -> Step:
    if isinstance(step, Weighted):
        weights, biases = np.square(step.weights), np.zeros_like(step.biases)
        return replace(step.about_zero(), weights=weights, biases=biases, activation="identity")
    if isinstance(step, Affine):
        return Affine.of(scale=np.square(step.scale))
    return Activation("identity") if step.entrywise else step
