"""Choosing the spin J of a classical limit.

The spins alone do not make a finite family, since the ranges h_b, the scale and the bias are real
numbers. But a perceptron decides by the sign of sum_b j_b x_b / h_b plus a constant. If the ranges
are fixed in advance, only the constant is free, and it is a threshold: on n points the family has
at most (4J + 1)^d (n + 1) labelings, however the weights were trained.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tqnn.generalization.theory._arguments import (
    check_classifier,
    check_delta,
    check_fits,
    check_labels,
    check_matrix,
)
from tqnn.generalization.theory._bound import Bound
from tqnn.generalization.theory._growth import log_growth
from tqnn.generalization.theory._selection import (
    FEWER_FITS,
    Rows,
    Selection,
    check_two_classes,
    choose,
    make_splits,
    tally,
)
from tqnn.generalization.theory._vc import growth_bound
from tqnn.runtime import DEFAULT_MAX_COST, Floats, feature_array, progress, shared_options

if TYPE_CHECKING:
    from tqnn.neural import QuantizedModel


@shared_options
def select_spin(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: str,
    spins: Sequence[float] = (0.5, 1, 2, 4, 8, 16, 32),
    calibration: ArrayLike | None = None,
    folds: int = 5,
    delta: float = 0.05,
    seed: int | None = 0,
    max_cost: float = DEFAULT_MAX_COST,
) -> Selection:
    """Choose the spin whose ``classical_limit()`` should err least, as :func:`select_model` does.

    Parameters
    ----------
    model : object
        A scikit-learn classifier that :func:`tqnn.quantize` can read, of which a copy is fitted on
        each training set. Or a ``QuantizedModel`` of any architecture, which was trained and
        calibrated without ``X``: the method is then ``"hold-out"``, and all of ``X`` is held out.
    X : array_like, shape (rows, features)
        The examples.
    y : array_like, shape (rows,)
        Their labels.
    method : str
        One of those of :func:`select_model`. ``"srm"`` needs a linear model of two classes, and a
        ``calibration`` that does not depend on the examples, such as two opposite corners of the
        inputs' box.
    spins : sequence of float
        The candidates. A tie goes to the smaller.
    calibration : array_like, shape (any, features), or None
        The rows on which each copy is calibrated. None takes its training set.
    folds : int
        As in :func:`select_model`.
    delta : float
        The share of samples for which the bounds, all together, may fail.
    max_cost : float
        A limit on the work of all the fits, as in :func:`select_model`.

    Returns
    -------
    Selection
        Its ``model`` is a ``QuantizedModel``. Its bounds are not about the shots of one.
    """
    from tqnn.models import check_order, column_names
    from tqnn.neural import QuantizedModel, unwrap

    names = _check_spins(spins)
    share = check_delta(delta) / len(names)
    if isinstance(model, QuantizedModel):
        if method != "hold-out" or calibration is not None:
            raise ValueError(
                "a QuantizedModel cannot be fitted again: give method='hold-out', examples that it "
                "has not seen, and no calibration"
            )
        return _held_out(model, X, y, names, share)
    check_classifier(model, "model, unless it is the result of tqnn.quantize,")
    rows = check_matrix(X, "X")
    labels, features = check_labels(y, len(rows)), rows.shape[1]
    box = None if calibration is None else feature_array(calibration, "calibration", features)
    check_order(column_names(X), column_names(calibration))
    count, splits = make_splits(method, rows, folds, seed)
    if method == "srm":
        check_two_classes(labels)
        _check_box(box)
    check_fits(count, rows, max_cost, FEWER_FITS)
    with progress(method, count * len(names)) as advance:

        def fit(train: Rows) -> Iterable["QuantizedModel"]:
            q = _quantized(model, rows[train], labels[train], box)
            if method == "srm" and [s.shape for s in q.spins] != [(1, features)]:
                raise ValueError(f"'srm' counts linear models, and this is {q!r}: use 'hold-out'")
            for spin in names:
                yield q.at_spin(spin)
                advance()

        models, errors, size = tally(splits, fit, lambda q, at: _wrong(q, rows[at], labels[at]))
    pairs = zip(errors, names, strict=True) if method == "srm" else ()
    bounds = [_spin_bound(wrong, size, features, spin, share) for wrong, spin in pairs]
    chosen = choose(method, names, models, errors, size, share, bounds)
    q = chosen.model if count == 1 else _quantized(model, rows, labels, box).at_spin(chosen.best)
    named = unwrap(q).whole("select_spin").named(column_names(X))
    return replace(chosen, model=QuantizedModel(named, unwrap(q).calibrations, q.spin))


def _held_out(
    q: "QuantizedModel", X: ArrayLike, y: ArrayLike, spins: tuple[float, ...], share: float
) -> Selection:
    from tqnn.neural import unwrap

    rows, classes = unwrap(q).model.rows(X), unwrap(q).model.classes
    rows = check_matrix(rows, "X") if rows.ndim > 1 else rows  # A hosted model's are objects.
    labels = check_labels(y, len(rows))
    if classes is None:
        raise ValueError("the model is not a classifier")
    if unknown := set(labels.tolist()) - set(classes.tolist()):
        raise ValueError(f"y has the label {unknown.pop()!r}, but the classes are {classes}")
    models, errors = [q.at_spin(spin) for spin in spins], []
    with progress("hold-out", len(spins)) as advance:
        for model in models:
            errors.append(int(_wrong(model, rows, labels).sum()))
            advance()
    return choose("hold-out", spins, models, errors, len(rows), share, ())


def _spin_bound(errors: int, size: int, features: int, spin: float, delta: float) -> Bound:
    values = 2 * math.ceil(2 * spin) + 1
    counted = features * math.log(values) + log_growth(2 * size, 1)
    family = (
        f"The family is the perceptrons with {features} spins of {values} values each and any "
        "bias, on a calibration that does not depend on the examples."
    )
    # At any spin they are half-spaces.
    log_vectors = min(counted, log_growth(2 * size, features + 1))
    return growth_bound(errors, size, log_vectors, delta, family)


def _quantized(estimator: Any, X: Floats, y: NDArray[Any], box: Floats | None) -> "QuantizedModel":
    from sklearn.base import clone

    from tqnn.neural import quantize

    return quantize(clone(estimator).fit(X, y), X if box is None else box)


def _wrong(q: "QuantizedModel", X: Floats, y: NDArray[Any]) -> NDArray[Any]:
    from tqnn.neural import unwrap

    return np.asarray(unwrap(q).limit().predict(X) != y)


def _check_spins(spins: Any) -> tuple[float, ...]:
    """Ascending, so that a tie goes to the smaller spin."""
    from tqnn.neural import check_spin

    if not np.iterable(spins):
        raise TypeError(f"spins must be a list of spins, not {spins!r}")
    if not (checked := tuple(sorted(set(map(check_spin, spins))))):
        raise ValueError("spins is empty")
    return checked


def _check_box(box: Floats | None) -> None:
    """The range of a constant source is set by the weights, and so by the examples."""
    if box is None or not len(box):
        raise ValueError(
            "'srm' needs calibration: rows that do not depend on the examples, such as the least "
            "and the greatest value that each feature can take"
        )
    if len(constant := np.flatnonzero(np.ptp(box, axis=0) == 0)):
        raise ValueError(
            f"'srm' needs every feature to vary on calibration; {constant[0]} does not"
        )
