"""Training the MLPs that are analysed."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from tqnn.runtime import Floats, progress

_BATCH = 200
_MOST_UPDATES = 9000
# Each call of scikit-learn validates its data anew, which costs more than a small epoch.
_UPDATES_PER_CALL = 100
_FITTED = 0.999
"""The R² at which a regression counts as learnt."""
_INTERRUPTED = "Training interrupted by user"


def train_mlp(
    X: Floats, y: NDArray[Any], hidden: tuple[int, ...], seed: int
) -> tuple[MLPClassifier | MLPRegressor, int]:
    """A ReLU network and its epochs: Adam, unregularised, until it fits or updates run out.

    ``y`` has a label for each row, or a row of targets. Those are learnt in standard units.
    """
    if y.ndim == 1:
        return _train(MLPClassifier, X, y, hidden, seed, classes=np.unique(y))
    mean, unit = y.mean(axis=0), math.sqrt(y.var(axis=0).mean())
    model, epochs = _train(MLPRegressor, X, np.squeeze((y - mean) / unit), hidden, seed)
    model.coefs_[-1] = unit * model.coefs_[-1].astype(np.float64)
    model.intercepts_[-1] = unit * model.intercepts_[-1].astype(np.float64) + mean
    return model, epochs


def _train(
    kind: Any, X: Floats, y: NDArray[Any], hidden: tuple[int, ...], seed: int, **classes: Any
) -> tuple[Any, int]:
    batch, random = min(_BATCH, len(X)), np.random.default_rng(seed)
    model = kind(
        hidden_layer_sizes=hidden,
        alpha=0.0,
        batch_size=batch,
        learning_rate_init=0.01 if len(X) < 10_000 else 0.002,
        shuffle=False,
        random_state=int(random.integers(2**32)),
    )
    rows = X.astype(np.float32)
    stride = math.ceil(_UPDATES_PER_CALL * batch / len(X))
    most = stride * math.ceil(_MOST_UPDATES * batch / len(X) / stride)
    # The matrices are too small for a second thread to pay.
    with progress("training", most) as advance, threadpool_limits(1, "blas"):
        for epochs in range(stride, most + 1, stride):
            order = np.concatenate([random.permutation(len(X)) for _ in range(stride)])
            _partial_fit(model, rows[order], y[order], classes)
            advance(stride)
            if model.score(rows, y) >= (1 if classes else _FITTED):
                return model, epochs
    return model, most


def _partial_fit(model: Any, X: NDArray[Any], y: NDArray[Any], classes: Any) -> None:
    """scikit-learn swallows Ctrl-C and only warns; this raises it again."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=_INTERRUPTED)
        try:
            model.partial_fit(X, y, **classes)
        except UserWarning as warning:
            if _INTERRUPTED in str(warning):
                raise KeyboardInterrupt from None
            raise
