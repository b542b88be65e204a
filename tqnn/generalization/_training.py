"""Training the MLPs that are analysed."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from tqnn._progress import progress
from tqnn._types import Floats

_BATCH = 200
_MOST_UPDATES = 9000
_MOST_EPOCHS = 1500
_INTERRUPTED = "Training interrupted by user"


def train_mlp(X: Floats, y: NDArray[Any], hidden: tuple[int, ...], seed: int) -> MLPClassifier:
    """A ReLU network, trained by Adam without a regulariser until it fits or its updates run out."""
    model = MLPClassifier(
        hidden,
        alpha=0.0,
        batch_size=min(_BATCH, len(X)),
        learning_rate_init=0.01 if len(X) < 10_000 else 0.002,
        # An integer would be reseeded at each epoch, and give the same order every time.
        random_state=np.random.RandomState(np.random.MT19937(seed)),
    )
    rows, classes = X.astype(np.float32), np.unique(y)
    epochs = min(math.ceil(_MOST_UPDATES / math.ceil(len(X) / _BATCH)), _MOST_EPOCHS)
    with progress("training", epochs) as advance, warnings.catch_warnings():
        # scikit-learn swallows Ctrl-C and only warns.
        warnings.filterwarnings("error", message=_INTERRUPTED)
        for _ in range(epochs):
            try:
                model.partial_fit(rows, y, classes=classes)
            except UserWarning as warning:
                if _INTERRUPTED in str(warning):
                    raise KeyboardInterrupt from None
                raise
            advance()
            if model.score(rows, y) == 1:
                break
    return model
