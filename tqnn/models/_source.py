"""The check that another library's model was read rightly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqnn.models._classical import ClassicalModel
from tqnn.runtime import Floats

_CHECKED_ROWS = 16


Imported = ClassicalModel
"""The name that the first release's pickles have for it."""


class LinearSource:
    """Marks our own estimators that can have scikit-learn's ``coef_`` and ``intercept_``."""


def spread_rows(X: NDArray[Any], count: int = _CHECKED_ROWS) -> NDArray[Any]:
    """``count`` rows from all over ``X``, with repeats if it has fewer."""
    return X[np.linspace(0, len(X) - 1, count).round().astype(np.int64)]


def mismatch(ours: Floats, theirs: Any, epsilon: float) -> str:
    """How flat outputs differ from those of a source that rounds to ``epsilon``, if they do."""
    theirs = np.asarray(theirs, np.float64).reshape(len(ours), -1)
    if ours.shape != theirs.shape:
        return f"it has {ours.shape[1]} outputs, and the source {theirs.shape[1]}"
    size = np.abs(theirs[np.isfinite(theirs)]).max(initial=0.0)
    allowed = (1e-6 if epsilon < 1e-12 else max(1e-3, 8 * epsilon)) * size + epsilon
    with np.errstate(invalid="ignore"):
        if np.allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True):
            return ""
        return f"outputs of size {size:.3g} differ by {np.abs(ours - theirs).max():.3g}"


def check_outputs(ours: Floats, theirs: Any, epsilon: float, name: str) -> None:
    """Refuse a model whose outputs are not its source's."""
    if found := mismatch(ours, theirs, epsilon):
        raise ValueError(
            f"what tqnn read from {name} fails the check of its forward pass on rows of X: "
            f"{found}. The model may do something that cannot be followed, or lose its precision "
            "on these inputs"
        )
