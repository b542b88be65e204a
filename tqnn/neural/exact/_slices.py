"""An output's distribution at any depth, from a random sample of the tensor network's slices.

A slice fixes the M of every hidden neuron. Its weight is the probability of those outcomes, so an
exact shot of the hidden layers draws it by its weight. What is left of it is one neuron, which is
contracted exactly. The mean over slices is unbiased.
"""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from tqnn.models import ClassicalModel, Dense
from tqnn.neural._layer import SpinLayer
from tqnn.neural.exact._distribution import Distribution
from tqnn.neural.exact._shallow import contract_shallow
from tqnn.neural.sampling import links_for, sample_model
from tqnn.runtime import Budget, Floats, generator, get_backend, in_order, progress, silence

_SLICES_AT_ONCE = 256


def sliced_distribution(
    layers: list[SpinLayer],
    X: Floats,
    slices: int,
    seed: int | None,
    *,
    tolerance: float,
    backend: str,
    executor: Executor | None,
    budget: Budget,
) -> Distribution:
    """Of the last layer's only neuron. A task has its own seed, so no executor changes a number."""
    rows, size, random = np.atleast_2d(X), int(layers[-1].most[0]) + 1, generator(seed)
    budget.check_memory(8 * size * (4 * len(rows) + 1), "the table of probabilities")
    budget.check_cost(slices * sum(layer.two_spins.size for layer in layers), qualifier="at least")
    counts = np.diff([*range(0, slices, _SLICES_AT_ONCE), slices]).tolist()
    tasks = [(row, count, int(random.integers(2**62))) for row in rows for count in counts]
    work = partial(_add_up, layers, tolerance, backend, budget)
    sums = np.zeros((2, len(rows), size))
    with progress("slices", len(tasks)) as advance:
        results = in_order(executor, work, tasks) if executor else map(work, tasks)
        for number, (start, part) in enumerate(results):
            sums[:, number // len(counts), start : start + part.shape[1]] += part
            advance()
    mean, squares = sums.reshape(2, *X.shape[:-1], size) / slices
    errors = np.sqrt(np.maximum(squares - mean**2, 0) / (slices - 1))
    return Distribution(layers[-1].read(np.arange(size)), mean, errors * (len(layers) > 1))


def _add_up(
    layers: list[SpinLayer],
    tolerance: float,
    backend: str,
    budget: Budget,
    task: tuple[Floats, int, int],
) -> tuple[int, Floats]:
    """The first count of a window, and over it the sums of the probabilities and their squares."""
    (x, count, seed), (*hidden, last) = task, layers
    values = np.tile(x, (count, 1))
    if hidden:
        shapes = (Dense(each.weights, each.floor, each.activation) for each in hidden)
        model, device = ClassicalModel.chain(list(shapes)), get_backend(backend)
        how = generator(seed), links_for("exact", device), device, budget
        values = sample_model(model, [[each] for each in hidden], x[None], count, *how)[:, 0]
    distinct, repeats = np.unique(values, axis=0, return_counts=True)
    with silence():
        windows = [contract_shallow([last], row, tolerance, budget, 1) for row in distinct]
    first = min(start for start, _ in windows)
    sums = np.zeros((2, max(start + len(window) for start, window in windows) - first))
    for (start, window), times in zip(windows, repeats, strict=True):
        sums[:, start - first :][:, : len(window)] += times * np.maximum(window, 0) ** [[1], [2]]
    return first, sums
