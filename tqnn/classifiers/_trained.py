"""A spin network that is trained at its own spin, as a scikit-learn estimator."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from tqnn import nn
from tqnn.classifiers._estimator import BornClassifier, distinct_classes
from tqnn.classifiers._inputs import Range, Rows, chunks, labels, training_rows, undone_on_failure
from tqnn.neural import QuantizedModel, check_spin, unwrap, wrap
from tqnn.runtime import (
    Floats,
    Row,
    finite_positive,
    generator,
    get_backend,
    integer,
    make_budget,
    not_negative,
    silence,
)

# By default there are so many epochs, or more if that makes too few steps, up to a limit.
_EPOCHS, _STEPS, _MOST_EPOCHS = 25, 2000, 200
_SHIFTED_SIDE = 16


class SpinClassifier(BornClassifier):
    """A neural network of spins, trained under the noise of its own shots.

    ``fit`` needs torch, and nothing after it does. Each feature is scaled by its training range,
    and an image by that of all its pixels.

    Parameters
    ----------
    hidden : sequence of int
        The widths of the hidden dense layers. Their activation is a ReLU, clipped at 1.
    spin : float
        The largest spin J.
    image_shape : tuple or None
        (height, width) or (height, width, channels), if flat rows are images.
    random_state : int, RandomState or None
        For the training and for the shots of ``predict``.
    channels : sequence of int
        Convolutions to put first. Each is followed by 2 x 2 max pooling, while the image has at
        least 8 pixels each way.
    kernel_size : int
        The side of their kernels.
    shots : int
        How many exact shots vote on a row. A row gets the same ones wherever it stands.
    epochs : int or None
        None is 25, or up to 200 for few rows.
    batch_size : int
        The rows of one step.
    learning_rate : float
        Adam's largest, for the links' angles.
    penalty : float
        The loss gains this multiple of the total spin, which switches links off. Try 1e-5.
    shift : int or None
        Training images are moved at random by up to so many pixels. None is 1 for convolutions
        on images of at least 16 pixels each way, and otherwise 0.
    progress : bool
        Whether long work shows a bar on standard error.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in ascending order.
    quantized_ : QuantizedModel
        The trained network. It takes the rows that ``fit`` took.
    history_ : list of dict
        For up to 40 epochs: the ``epoch``; the ``loss`` and ``accuracy`` of its noisy passes; the
        ``links``, ``total_spin``, ``components`` and ``cycles`` after it; and how many links have
        ``switched_on`` and ``switched_off`` since the entry before.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SpinClassifier((64,), random_state=0).fit(X[::2], y[::2])
    >>> model.quantized_, model.score(X[1::2], y[1::2]) > 0.85
    (<QuantizedModel: 4-64-3 at spin 0.5>, True)
    """

    quantized_: QuantizedModel
    history_: list[Row]
    _seed: int

    def __init__(
        self,
        hidden: Any = (256, 128),
        spin: float = 0.5,
        image_shape: Any = None,
        random_state: Any = None,
        *,
        channels: Any = (),
        kernel_size: int = 3,
        shots: int = 5,
        epochs: int | None = None,
        batch_size: int = 128,
        learning_rate: float = 0.08,
        penalty: float = 0.0,
        shift: int | None = None,
        progress: bool = True,
    ) -> None:
        self.hidden, self.spin, self.image_shape = hidden, spin, image_shape
        self.random_state, self.channels, self.kernel_size = random_state, channels, kernel_size
        self.shots, self.epochs, self.batch_size = shots, epochs, batch_size
        self.learning_rate, self.penalty, self.shift = learning_rate, penalty, shift
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new network.

        Parameters
        ----------
        X : array_like
            Rows of features, or images (rows, height, width) with any channels last.
        y : array_like, shape (rows,)
            Their labels.

        Returns
        -------
        SpinClassifier
            Itself. If training fails or is interrupted, it stays as it was.
        """
        with undone_on_failure(self), silence(not self.progress):
            rows, self._shape = training_rows(self, X, self.image_shape)
            y, recipe = labels(y, rows), self._recipe(len(rows))
            self.classes_, span = distinct_classes(y), Range.of(rows, pooled=bool(self._shape))
            chances: Any = np.empty(rows.shape, np.float32)
            for part in chunks(len(rows), rows.shape[1], get_backend("numpy")):
                chances[part] = span.scale(rows[part], np)
            ranges = np.broadcast_to([span.low, span.low + span.span], (2, rows.shape[1]))
            self._seed = int(check_random_state(self.random_state).randint(2**31))
            numbers, random = np.searchsorted(self.classes_, y), generator(self._seed)
            q, self.history_ = nn.fit_network(chances, numbers, self._shape, ranges, recipe, random)
            names = getattr(self, "feature_names_in_", None)
            model = replace(unwrap(q).model, classes=self.classes_, columns=names)  # type: ignore[type-var]
            self.quantized_ = wrap(replace(unwrap(q), model=model))
        return self

    def _recipe(self, rows: int) -> "nn.Recipe":
        size = integer(self.batch_size, "batch_size", least=1)
        usual = min(max(_EPOCHS, _STEPS // math.ceil(rows / size)), _MOST_EPOCHS)
        channels = _sizes(self.channels, "channels")
        moves = bool(channels and self._shape and min(self._shape[:2]) >= _SHIFTED_SIDE)
        recipe = nn.Recipe(
            _sizes(self.hidden, "hidden"),
            channels,
            integer(self.kernel_size, "kernel_size", least=1),
            check_spin(self.spin),
            usual if self.epochs is None else integer(self.epochs, "epochs", least=1),
            min(size, rows),
            finite_positive(self.learning_rate, "learning_rate"),
            not_negative(self.penalty, "penalty"),
            int(moves) if self.shift is None else integer(self.shift, "shift", least=0),
        )
        integer(self.shots, "shots", least=1)
        if (recipe.channels or recipe.shift) and not self._shape:
            name = "channels" if recipe.channels else "shift"
            raise ValueError(f"{name} needs images: give X their shape, or pass image_shape")
        return recipe

    def _scores(self, rows: Rows) -> Floats:
        shots, inside = integer(self.shots, "shots", least=1), unwrap(self.quantized_)
        votes = np.empty((len(rows), len(self.classes_)))
        how: Any = {"method": "exact", "backend": "numpy", "budget": make_budget()}
        width = max(rows.shape[1], shots * len(self.classes_))
        with silence(not self.progress):
            for part in chunks(len(rows), width, get_backend("numpy"), "voting"):
                some = rows[part].astype(np.float64)
                votes[part] = votes_of(
                    inside.sample(some, shots, self._seed, by_content=True, **how)
                )
        return np.asarray(np.log(np.maximum(votes, 1e-300)) / 2)


def votes_of(shots: Floats) -> Floats:
    """One from each shot along axis 0, and one that their mean scores share out, to break ties."""
    votes = (shots.argmax(axis=-1)[..., None] == np.arange(shots.shape[-1])).sum(axis=0)
    return np.asarray(votes + softmax(shots.mean(axis=0), axis=-1))


def _sizes(given: Any, name: str) -> tuple[int, ...]:
    listed = given if np.iterable(given) and not isinstance(given, str) else [given]
    return tuple(integer(size, f"each size in {name}", least=1) for size in listed)
