"""Models, data and timing that the benchmarks share."""

import argparse
import itertools
import platform
import re
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from opt_einsum import get_symbol

import tqnn
from tqnn.contraction import Problem
from tqnn.datasets._dataset import Dataset
from tqnn.runtime._progress import silence
from tqnn.runtime._types import Floats
from tqnn.workflows._data import load_split
from tqnn.workflows._training import train_mlp

WEEKS = "jLvAMPQadfgghhiiijaqgjqxims"
SEIFERT_WEBER = "xvLvvvwMvQPPQQQQcehpjtqksntrtvoupwpsuwsvwcgacalvucahatbhapaggjgfk"


def random_model(sizes: Sequence[int], activation: str) -> tuple[tqnn.FeedForward, Floats]:
    """Gaussian weights, and uniform inputs, on which no input link is certain."""
    random = np.random.default_rng(0)
    weights = [random.normal(size=(b, a)) / a**0.5 for a, b in itertools.pairwise(sizes)]
    biases = [0.2 * random.normal(size=b) for b in sizes[1:]]
    inputs = random.uniform(-1, 1, (1000, sizes[0]))
    return tqnn.FeedForward(weights, biases, activation), inputs


def chosen_model(sizes: Sequence[int], description: str | None) -> tuple[object, Floats]:
    """A ReLU model trained on the first 10,000 images of ``--data``, or else a random one."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder of MNIST's IDX files")
    return model_on(sizes, parser.parse_args().data)


def model_on(sizes: Sequence[int], folder: Path | None) -> tuple[object, Floats]:
    print(
        "-".join(map(str, sizes)), f"trained on {folder.name}" if folder else "with random weights"
    )
    if folder is None:
        return random_model(sizes, "relu")
    train = tqnn.read_dataset(folder, "train")
    X = train.X[:10_000] / 255
    return train_mlp(X, train.y[:10_000], tuple(sizes[1:-1]), seed=0)[0], X


def labelled_images(folder: Path | None) -> tuple[Dataset, Dataset]:
    """The training and test sets of a folder, or else of scikit-learn's digits; unscaled."""
    name, train, test = load_split(folder, np.random.default_rng(0))
    print(f"{name}: {len(train.y):,} training images, {len(test.y):,} test images")
    return train, test


def validation_split(train: Dataset) -> tuple[Dataset, Dataset]:
    """Where every setting is chosen: the last sixth of the training set is held out."""
    cut = len(train.y) - len(train.y) // 6
    return train.take(slice(cut)), train.take(slice(cut, None))


def accuracy(model: Any, train: Dataset, test: Dataset) -> tuple[float, float]:
    """A model's accuracy, and the seconds that fitting and predicting took."""
    with silence():
        start = time.perf_counter()
        predicted = model.fit(train.X, train.y).predict(test.X)
        return float(np.mean(predicted == test.y)), time.perf_counter() - start


def tuned(make: Callable[[float], Any], settings: Sequence[float], train: Dataset) -> float:
    """The setting that does best on the validation split."""
    return max(settings, key=lambda value: accuracy(make(value), *validation_split(train))[0])


def lattice(side: int, bond: int) -> Problem:
    """A closed square lattice of positive tensors."""
    random, graph = np.random.default_rng(0), nx.grid_2d_graph(side, side)
    letters = {frozenset(edge): get_symbol(i) for i, edge in enumerate(graph.edges)}
    inputs = [[letters[frozenset(edge)] for edge in graph.edges(node)] for node in graph]
    return Problem([random.uniform(size=[bond] * len(labels)) for labels in inputs], inputs)


def turned(problem: Problem) -> Problem:
    """The same network with complex entries."""
    return Problem([a * np.exp(1j * a) for a in problem.arrays], problem.inputs)


def processor() -> str:
    listed = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", listed.read_text()) if listed.exists() else None
    return found[1] if found else platform.processor()


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process, since a peak of memory never falls."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def race(*rivals: Callable[[], object], rounds: int = 5) -> list[float]:
    """The best time of each. They take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(rivals)
    with silence():
        for _, (place, rival) in itertools.product(range(rounds), enumerate(rivals)):
            start = time.perf_counter()
            rival()
            best[place] = min(best[place], time.perf_counter() - start)
    return best
