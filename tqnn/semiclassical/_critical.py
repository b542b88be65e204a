"""The critical spin: how classical a network has to be before its decisions survive."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from tqnn._checks import generator
from tqnn._progress import progress
from tqnn._types import Floats
from tqnn.neural._feedforward import decide
from tqnn.neural._quantized import QuantizedModel, quantize
from tqnn.neural._sampling import check_method

AGREEMENT = 0.9
_LEAST_TRIALS = 8192
_LARGEST_TWO_SPIN = 2**31


def critical_spin(
    model: object,
    X: ArrayLike,
    seed: int | None = 0,
    *,
    method: str = "exact",
    backend: str = "numpy",
) -> float:
    """The least half-integer spin at which one shot's class is the model's on 90% of ``X``.

    Agreement is measured on at least 8192 shots that cover every row, or fewer once it is beyond
    doubt. Spins are tried upward in steps of 19%, and the first success is bisected to 2%. The
    result is infinite if no spin up to 2**30 succeeds, as when the model's outputs tie.
    ``model`` is whatever :func:`quantize` takes, and ``method`` is that of ``sample``.
    """
    check_method(method)
    q = quantize(model, X).logits()
    if q._source.classes is None:
        raise ValueError(
            f"the critical spin compares classes, and this {type(model).__name__} does not "
            "decide on one class per input"
        )
    return search_spin(q, q._source.rows(X), seed, method, backend)


def search_spin(
    q: QuantizedModel, rows: Floats, seed: int | None, method: str, backend: str
) -> float:
    """:func:`critical_spin` with the calibration of ``q``, whose outputs are scores."""
    random = generator(seed)
    classes = decide(q._source.model._outputs(rows))
    if q._source.model._output_count == 1 and not q._source.model._is_chain and classes.all():
        warnings.warn(
            "the model's lone output is positive on every row, so all get one class: if it is a "
            "probability, end the model in a plain sigmoid, or before it",
            stacklevel=3,
        )
    trials = random.permutation(len(rows) * math.ceil(_LEAST_TRIALS / len(rows))) % len(rows)
    key = int(random.integers(2**62))

    def agrees(two_spin: int) -> bool:
        trial, hits, seen = q.at_spin(two_spin / 2), 0, 0
        while seen < len(trials):
            block = trials[seen : seen + min(max(seen, 256), 8192)]
            shot = trial.sample(rows[block], 1, key + seen, method=method, backend=backend)[0]
            hits += int(np.sum(decide(shot) == classes[block]))
            seen += len(block)
            # Five standard deviations from the mark, the remaining trials would not turn it.
            if abs(hits - AGREEMENT * seen) > 5 * math.sqrt(AGREEMENT * (1 - AGREEMENT) * seen):
                break
        return hits >= AGREEMENT * seen

    failed, passed = 0, 1
    with progress("critical spin", None) as advance:
        while not agrees(passed):
            if passed > _LARGEST_TWO_SPIN:
                return math.inf
            failed, passed = passed, max(passed + 1, round(passed * 2**0.25))
            advance()
        while passed - failed > max(1, passed // 50):
            middle = (failed + passed) // 2
            failed, passed = (failed, middle) if agrees(middle) else (middle, passed)
            advance()
    return passed / 2
