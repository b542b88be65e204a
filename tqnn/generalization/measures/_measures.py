"""Every measure of a model's complexity, from the model and its training data alone."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tqnn.generalization.certificate import code_length
from tqnn.generalization.measures import _norms
from tqnn.generalization.measures._sharpness import sharpness
from tqnn.generalization.measures._swap import coherent_positions, swap
from tqnn.models import ClassicalModel, Rows, are_targets, spread_rows
from tqnn.models.hosts import Select
from tqnn.models.importers import read_model
from tqnn.neural import (
    QuantizedModel,
    check_margins,
    check_spin,
    classical_of,
    quantize_batches,
    unwrap,
)
from tqnn.runtime import Floats, Ints, generator, progress, shared_options
from tqnn.semiclassical import (
    PLENTY,
    REGRESSION,
    SMALL,
    Criterion,
    Trials,
    has_action,
    least_action,
    search_spin,
    warn_of_one_class,
    warn_of_outliers,
)

_AT_A_SPIN = (
    "total_spin",
    "spin_valence",
    "spin_betti_0",
    "spin_betti_1",
    "spin_persistence",
    "spin_log_dimension",
    "spin_code_length",
)
ACTIONS = "spin_action_median", "spin_action_tenth"
"""Only dense chains have these, so they are no columns of a study."""
_ACTION_ROWS = 128
_NORMS = {
    "frobenius_norm": _norms.frobenius_norm,
    "spectral_norm": _norms.spectral_norm,
    "path_norm": _norms.path_norm,
}
MEASURES = (
    "critical_spin",
    *_AT_A_SPIN,
    "spin_swap_gap",
    "parameter_count",
    *(name + ending for name in _NORMS for ending in ("", "_margin")),
    "sharpness",
    "weight_variance",
    "swap_gap",
    "neighbour_error",
)
_CAUSES = {
    **dict.fromkeys((*ACTIONS, *_AT_A_SPIN), "the critical spin is infinite"),
    **{f"{name}_margin": "a tenth of the rows have no positive margin" for name in _NORMS},
    **dict.fromkeys(("spin_swap_gap", "swap_gap", "neighbour_error"), "X has under six rows"),
    "sharpness": "no noise adds 0.1 to the error",
}
_CAUSES_IF_HOSTED = {
    **dict.fromkeys(
        ("spin_code_length", "path_norm", "path_norm_margin"),
        "the model is hosted, so tqnn does not know the steps between its layers",
    ),
    **dict.fromkeys(
        ("spin_swap_gap", "swap_gap", "neighbour_error"),
        "X has under six rows, or no rows of real numbers in one shape",
    ),
}


@shared_options
def complexity_measures(
    model: object,
    X: Any,
    y: ArrayLike,
    *,
    spin: float | None = None,
    seed: int | None = 0,
    method: str | None = None,
    task: str | None = None,
    effort: float = 1.0,
    clip: float = 0.0,
    headroom: float = 0.0,
    select: Select = None,
) -> dict[str, float]:
    """Measures of a model's complexity, given its training rows and their labels.

    Parameters
    ----------
    model : object
        Any that :func:`quantize` takes.
    X : array_like, dict, tuple or DataLoader
        Its training inputs.
    y : array_like
        The labels of a scikit-learn classifier; for other models, the numbers of the classes; in
        regression, the targets.
    spin : float or None
        Where the spin network is measured. None is the critical spin.
    task : {"classification", "regression"} or None
        None is regression if the model has no classes, or if ``y`` holds fractions.
    method, effort, clip, headroom, select : optional
        See :func:`critical_spin`.

    Returns
    -------
    dict of str to float
        Those of the spin network have "spin" in the key, and the rest are their classical rivals. A
        measure that is undefined for this model is NaN, and a warning says why. A regression has
        no keys with a margin.

    Examples
    --------
    >>> from tqnn import FeedForward
    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> measures = complexity_measures(FeedForward([[[3, 4]]], [[0]]), X, X @ [3, 4] > 0)
    >>> measures["path_norm"], measures["spin_betti_1"]
    (5.0, 0.0)
    """
    spin = None if spin is None else check_spin(spin)
    criterion = Criterion(seed, method, task=task, effort=effort)
    model = classical_of(model)
    source, batches = read_model(model, X, select, most_links=SMALL)
    rows = np.concatenate(list(batches))
    q = quantize_batches(source, [rows], *check_margins(clip, headroom))
    if task is None and are_targets(y, source):
        criterion = replace(criterion, task=REGRESSION)
    trials = Trials(q, rows, criterion)
    if trials.classifies:
        source, q = source.numbered() if source.classes is None else source, q.logits()
    truth = (source.class_numbers if trials.classifies else source.targets)(y, len(rows))
    found = measure(q, rows, truth, spin, trials)
    if trials.classifies and has_action(q):
        found |= _of_action(q, rows, spin or found["critical_spin"])
    warn_of_one_class(trials)
    if not (clip or headroom):
        warn_of_outliers(found["critical_spin"], q, rows, trials)
    why = _CAUSES if isinstance(source, ClassicalModel) else _CAUSES | _CAUSES_IF_HOSTED
    undefined = [name for name in why if math.isnan(found.get(name, 0))]
    if causes := [f"{', '.join(names)}: {cause}" for cause, names in groupby(undefined, why.get)]:
        warnings.warn(f"some measures are undefined, and so NaN. {'; '.join(causes)}", stacklevel=2)
    return found


def measure(
    q: QuantizedModel, rows: Rows, y: Floats | Ints, spin: float | None, trials: Trials
) -> dict[str, float]:
    """The same for checked arguments. With classes by number, the outputs of ``q`` are scores."""
    found = {}
    with progress("measures", len(MEASURES)) as advance:
        for name, value in _each(q, rows, y, spin, trials):
            found[name] = float(value)
            advance()
    return {name: found[name] for name in MEASURES if name in found}


def _each(
    q: QuantizedModel, rows: Rows, y: Any, spin: float | None, trials: Trials
) -> Iterator[tuple[str, float]]:
    model, critical, seed = unwrap(q).model, search_spin(trials), trials.criterion.seed
    share = 1.0 if trials.plentiful else min(trials.count / PLENTY, 1.0)
    yield "critical_spin", critical
    yield from zip(_AT_A_SPIN, _of_network(q, spin or critical), strict=True)
    positions = None if model.flat(rows) is None else coherent_positions(q, rows)
    yield "spin_swap_gap", swap(model, rows, y, positions, generator(seed), share).gap
    yield "parameter_count", _norms.parameter_count(model)
    margin = _norms.margin(model.outputs(rows), y) if trials.classifies else None
    for name, norm in _NORMS.items():
        yield name, (value := norm(model))
        if margin is not None:
            yield f"{name}_margin", value / margin if margin > 0 else math.nan
    yield "sharpness", sharpness(model, rows, y, generator(seed), share)
    yield "weight_variance", _norms.weight_variance(model)
    control = swap(model, rows, y, None, generator(seed), share)
    yield "swap_gap", control.gap
    yield "neighbour_error", control.neighbour_error


def _of_network(q: QuantizedModel, spin: float) -> list[float]:
    if math.isinf(spin):
        return [math.nan] * len(_AT_A_SPIN)
    q = q.at_spin(spin)
    topology = q.topology()
    deaths = topology.persistence[0][:, 1]
    # A link of relative strength r switches on at spin 1 / (4 r).
    lifetimes = 1 - 0.25 / deaths[np.isfinite(deaths)]
    return [
        sum(np.abs(unwrap(q).rounded(n)).sum() / 2 for n in range(len(unwrap(q).calibrations))),
        topology.total_valence,
        *topology.betti,
        math.sqrt(np.square(lifetimes).sum() / max(len(lifetimes), 1)),
        topology.log_dimension,
        code_length(q) if isinstance(unwrap(q).model, ClassicalModel) else math.nan,
    ]


def _of_action(q: QuantizedModel, rows: Rows, spin: float) -> dict[str, float]:
    """For each unit of spin."""
    if math.isinf(spin):
        return dict.fromkeys(ACTIONS, math.nan)
    actions = least_action(q.at_spin(spin), spread_rows(rows, min(len(rows), _ACTION_ROWS))).action
    quantiles = np.quantile(actions / spin, [0.5, 0.1], method="inverted_cdf")
    return dict(zip(ACTIONS, quantiles.tolist(), strict=True))
