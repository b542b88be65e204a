"""Occam's bound: a classifier with a short code errs little more on new data than on its own.

The codes are prefix-free, so the shares 2^-bits of all models add up to at most 1. Each model gets
that share of the risk 1 - confidence, and within it the exact binomial confidence limit.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln, logsumexp

from tqnn.generalization.certificate._code import (
    DecodedModel,
    check_precision,
    decode_model,
    encode,
)
from tqnn.generalization.certificate._code_numbers import write_columns
from tqnn.generalization.theory import Bound
from tqnn.models import ClassicalModel
from tqnn.neural import QuantizedModel, unwrap
from tqnn.runtime import Floats, fraction

_PRECISIONS = 0, 1, 2, 3, 4, 6, 8, 12, 20
_PREMISES = (
    "The rows of X, with their labels, are drawn independently from the distribution on which the "
    "error is meant.",
    "Whatever is done to a row before the model gets it was fixed without looking at these rows.",
    "The classifier is the decoded one: the classical limit, with its real numbers as stored.",
)


@dataclass(frozen=True)
class OccamBound(Bound):
    """A bound on the error of ``model`` on new data. Made by :func:`occam_bound`.

    Attributes
    ----------
    value : float
        The error rate is at most this.
    premises : tuple of str
        What the bound takes for granted.
    confidence : float
        The share of training sets for which it holds, at least.
    training_error : float
        Of ``model``, on the given rows.
    bits : int
        The length of the code.
    code : bytes
        The code, and then the names of the model's columns, if it has any.
    model : DecodedModel
        What :func:`decode_model` makes of ``code``: the classifier that is certified.
    """

    premises: tuple[str, ...] = field(repr=False)
    confidence: float
    training_error: float
    bits: int
    code: bytes = field(repr=False)
    model: DecodedModel = field(compare=False)


def occam_bound(
    q: QuantizedModel | bytes,
    X: ArrayLike,
    y: ArrayLike,
    *,
    confidence: float = 0.95,
    precision: int | None = None,
) -> OccamBound:
    """A bound on the test error of a classical limit, from its training set alone.

    ``q`` is written in a code and decoded again, and the model that comes back is the one that is
    certified. It has the spins of ``q``, and rounded scales and ranges.

    Parameters
    ----------
    q : QuantizedModel or bytes
        A classifier, or its code. It may depend on ``X`` and ``y`` in any way.
    X : array_like, shape (rows, ...)
        The training inputs.
    y : array_like, shape (rows,)
        Their labels.
    confidence : float
        The bound holds for at least this share of training sets.
    precision : int or None
        The bits after the leading one that scales and ranges keep. At 52 the certified model is
        ``q.classical_limit()`` exactly. None takes the precision with the lowest bound.

    Returns
    -------
    OccamBound
        The bound, the code and the certified model.

    Examples
    --------
    >>> import tqnn
    >>> X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    >>> q = tqnn.quantize(tqnn.FeedForward([[[1, -1]]], [[0]]), X, spin=0.5)
    >>> bound = occam_bound(q, X, X[:, 0] > X[:, 1])
    >>> bound.bits, bound.training_error, round(bound.value, 4)
    (37, 0.0, 0.0142)
    """
    if (confidence := fraction(confidence, "confidence")) in (0, 1):
        raise ValueError(f"confidence must lie strictly between 0 and 1, not {confidence:g}")
    if isinstance(q, bytes | bytearray | memoryview):
        if precision is not None:
            raise ValueError("precision is for a quantized model: a code states its own")
        model = decode_model(q)
        rows = model._source.rows(X)
        return _certify(bytes(q), model, rows, _labels(y, rows, model._source), confidence)
    if not isinstance(q, QuantizedModel):
        raise TypeError(
            f"q must be the result of tqnn.quantize or a code, not a {type(q).__name__}"
        )
    rows = (source := unwrap(q).whole("the Occam bound")).rows(X)
    labels, found = _labels(y, rows, source), list[OccamBound]()
    for digits in _PRECISIONS if precision is None else [check_precision(precision)]:
        code = encode(q, precision=digits)
        model = decode_model(code, max_size=2**62)
        faultless = binomial_limit(0, len(rows), _log_risk(model.bits, confidence))
        if found and faultless >= min(map(float, found)):
            break  # More digits make the code longer still.
        found.append(_certify(code, model, rows, labels, confidence))
    return min(found, key=float)


def binomial_limit(errors: int, trials: int, log_risk: float) -> float:
    """The largest error rate at which ``errors`` or fewer still have the chance exp(``log_risk``).

    This is Clopper and Pearson's limit, in logarithms, since the chance is far below any float.

    >>> round(binomial_limit(0, 10, math.log(0.05)), 9), round(1 - 0.05**0.1, 9)
    (0.258865551, 0.258865551)
    """
    wrong = np.arange(errors + 1.0)
    ways = gammaln(trials + 1) - gammaln(wrong + 1) - gammaln(trials - wrong + 1)
    # The margin covers the rounding of the logarithms, and bisection ends on the safe side.
    least = log_risk - 1e-14 * (trials * math.log(trials + 1) - log_risk)
    low, high = 0.0, 1.0
    while low < (rate := (low + high) / 2) < high:
        tail = logsumexp(ways + wrong * math.log(rate) + (trials - wrong) * math.log1p(-rate))
        low, high = (rate, high) if tail >= least else (low, rate)
    return high


def _log_risk(bits: int, confidence: float) -> float:
    return math.log1p(-confidence) - bits * math.log(2)


def _labels(y: ArrayLike, rows: Floats, source: ClassicalModel) -> NDArray[Any]:
    if source.classes is None:
        raise ValueError("the bound is for classifiers, and this model decides on no one class")
    if not len(rows):
        raise ValueError("X is empty: the bound needs at least one row")
    return np.asarray(source.classes[source.class_numbers(y, len(rows))])


def _certify(
    code: bytes, model: DecodedModel, rows: Floats, labels: NDArray[Any], confidence: float
) -> OccamBound:
    errors = int(np.count_nonzero(model.predict(rows) != labels))
    value = binomial_limit(errors, len(rows), _log_risk(model.bits, confidence))
    used = code[: math.ceil(model.bits / 8)] + write_columns(model._source.columns)
    return OccamBound(value, _PREMISES, confidence, errors / len(rows), model.bits, used, model)
