"""tqnn's classifiers beside a trained perceptron: scores, noise and sample size."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.preprocessing import normalize

from tqnn.classifiers import FusionClassifier, SemiclassicalPerceptron, TQNNClassifier
from tqnn.datasets import Dataset
from tqnn.fusion import ExchangeCircuit
from tqnn.runtime import Floats, Ints, generator, progress, stage
from tqnn.workflows._data import Split
from tqnn.workflows._records import Record
from tqnn.workflows._training import train_mlp

_NOISE = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)
"""Standard deviations, as shares of the range of the training values."""
MOST_CORRELATED = 4096
"""Past this many features the shared covariance is left out: its cost is their cube."""
_STRANDS = (10, 12, 14)
TITLES = {
    "paper": "paper's perceptron",
    "shared_variance": "shared variance",
    "shared_covariance": "shared covariance",
    "tqnn": "TQNNClassifier",
    "trained": "trained perceptron",
    "fusion": "FusionClassifier",
}


def compare(
    split: Split, seed: int, backend: str, level: int | None = None
) -> tuple[Record, SemiclassicalPerceptron, dict[str, Floats]]:
    """Fit each classifier on nested training sets, and test it with and without noise.

    Beside the record come the paper's perceptron, and the weights of the linear classifiers less
    what all classes share, which decides nothing.
    """
    _, train, test = split
    shape = train.image_shape if len(train.image_shape or ()) in (2, 3) else None
    random, classes = generator(seed), np.unique(train.y)
    order, sizes = _stratified(train.y, random), [len(train.y)]
    while sizes[0] // 3 >= 2 * len(classes):
        sizes.insert(0, sizes[0] // 3)
    low, high = train.X.min(), train.X.max()
    noise = (high - low) * random.standard_normal(test.X.shape)
    scores, models = {}, {}
    fitters, strands = _fitters(shape, train.X.shape[1], seed, backend), _strands(train, level)
    if strands:
        options = {"image_shape": shape, "backend": backend}
        fitters["fusion"] = FusionClassifier(strands, level, seed % 2**32, **options).fit  # type: ignore[arg-type]
    for key, fit in fitters.items():
        by_size, steps = [], len(sizes) + len(_NOISE[1:])
        with stage(TITLES[key]), progress("fits and tests", steps) as advance:
            for size in sizes:
                sample = train.take(order[:size]) if size < len(order) else train
                model = models[key] = fit(sample.X, sample.y)
                predicted = model.predict(test.X)
                by_size.append(float(np.mean(predicted == test.y)))
                advance()
            by_noise = [by_size[-1]]
            for share in _NOISE[1:]:
                noisy = np.clip(test.X + share * noise, low, high)
                by_noise.append(float(model.score(noisy, test.y)))
                advance()
        precision, recall, f1, _ = precision_recall_fscore_support(
            test.y, predicted, labels=classes, zero_division=0
        )
        scores[key] = Record(
            accuracy=by_size[-1],
            precision=precision,
            recall=recall,
            f1=f1,
            confusion=confusion_matrix(test.y, predicted, labels=classes),
            accuracy_by_noise=by_noise,
            accuracy_by_size=by_size,
        )
    weights = {key: model.coef_ for key, model in models.items() if hasattr(model, "coef_")}
    weights["trained"] = models["trained"].coefs_[0].T
    weights = {key: w - w.mean(axis=0) if len(w) > 1 else w for key, w in weights.items()}
    found = Record(
        seed=seed,
        backend=backend,
        data=split.record(),
        level=level,
        strands=strands,
        classes=models["paper"].classes_,
        noise=_NOISE,
        sizes=sizes,
        models=scores,
        weight_cosines=_cosines(weights, train.X.std(axis=0)),
    )
    return found, models["paper"], weights


def _cosines(weights: dict[str, Floats], spread: Floats) -> dict[str, float]:
    """Between recovered and trained weights, each times its feature's standard deviation."""
    rows = normalize([(matrix * spread).ravel() for matrix in weights.values()])
    units = dict(zip(weights, rows, strict=True))
    trained = units.pop("trained")
    return {key: float(unit @ trained) for key, unit in units.items()}


def _fitters(shape: Any, features: int, seed: int, backend: str) -> dict[str, Callable[..., Any]]:
    perceptron = partial(SemiclassicalPerceptron, shape, backend=backend)
    fitters = {
        "paper": perceptron().fit,
        "shared_variance": perceptron(variance="shared").fit,
        "shared_covariance": perceptron(variance="covariance").fit,
        "tqnn": TQNNClassifier(shape, seed % 2**32, backend=backend).fit,
        "trained": lambda X, y: train_mlp(X, y, (), seed)[0],
    }
    if features > MOST_CORRELATED:
        del fitters["shared_covariance"]
    return fitters


def _strands(train: Dataset, level: int | None) -> int | None:
    """The fewest that have three fusion paths for each class. None leaves that classifier out."""
    needed, few = 3 * len(np.unique(train.y)), train.X.shape[1] <= MOST_CORRELATED
    enough = (n for n in _STRANDS if few and ExchangeCircuit(n, [], level).dimension >= needed)
    return next(enough, None)


def _stratified(y: NDArray[Any], random: np.random.Generator) -> Ints:
    """An order that starts with one row of each class, and then keeps their proportions."""
    places = np.empty(len(y))
    for label in np.unique(y):
        members = random.permutation(np.flatnonzero(y == label))
        places[members] = np.arange(len(members)) / len(members)
    return np.argsort(places, kind="stable")
