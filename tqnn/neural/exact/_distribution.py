"""The exact distribution of one output, for one input or a batch."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tqnn.contraction import as_floats, contract
from tqnn.contraction.planning import plan_within, refuse_hopeless
from tqnn.neural._layer import SpinLayer
from tqnn.neural.exact._fourier_network import FourierNetwork
from tqnn.neural.exact._shallow import contract_shallow
from tqnn.runtime import (
    Budget,
    Floats,
    Ints,
    get_backend,
    in_order,
    progress,
    real_array,
    thread_count,
    thread_map,
)

_PREVIEW_WIDTH = 128


@dataclass(frozen=True, eq=False)
class Distribution:
    """The outcomes of measuring one output.

    Attributes
    ----------
    values : ndarray, shape (values,)
        Every value that the output can take, ascending.
    probabilities : ndarray, shape (values,) or (rows, values)
        Of each value, for one input or for each of a batch.
    errors : ndarray or None
        The standard error of each probability, if slices were drawn. None if it is exact.
    """

    values: Floats
    probabilities: Floats
    errors: Floats | None = None

    @property
    def mean(self) -> Any:
        """The expected value; for a batch, an array of them."""
        return self.probabilities @ self.values

    @property
    def std(self) -> Any:
        """The standard deviation; for a batch, an array of them."""
        offsets = self.values - np.expand_dims(self.mean, -1)
        # Squares of very large or very small outputs would leave the range of floats.
        unit = np.ldexp(0.5, np.frexp(np.ptp(self.values))[1])
        return unit * np.sqrt(np.sum(self.probabilities * (offsets / unit) ** 2, axis=-1))


def check_tolerance(tolerance: float) -> None:
    if real_array(tolerance, "tolerance").ndim or not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and below 1, not {tolerance}")


def output_distribution(
    layers: list[SpinLayer],
    numbers: list[Ints],
    X: Floats,
    *,
    tolerance: float,
    backend: str,
    executor: Executor | None,
    budget: Budget,
) -> Distribution:
    """The distribution of the last layer's only neuron; ``X`` is one input or rows of them."""
    rows, size = np.atleast_2d(X), int(layers[-1].most[0]) + 1
    budget.check_memory(8 * size * (len(rows) + 1), "the table of probabilities")
    probabilities = np.zeros((len(rows), size))
    with progress("distributions", len(rows)) as advance:
        if len(layers) <= 2 and backend == "numpy":
            windows = _shallow_rows(layers, rows, tolerance, budget, executor)
        else:
            networks = (FourierNetwork(layers, numbers, x, tolerance) for x in rows)
            windows = (_contract(network, backend, executor, budget) for network in networks)
        for row, (start, window) in zip(probabilities, windows, strict=True):
            row[start : start + len(window)] = np.maximum(window, 0)
            advance()
    values = layers[-1].read(np.arange(size))
    return Distribution(values, probabilities.reshape(*X.shape[:-1], size))


def _shallow_rows(
    layers: list[SpinLayer],
    rows: Floats,
    tolerance: float,
    budget: Budget,
    executor: Executor | None,
) -> Iterator[tuple[int, Floats]]:
    one = partial(contract_shallow, layers, tolerance=tolerance)
    if executor:
        return in_order(executor, partial(one, budget=budget, threads=1), rows)
    threads = thread_count()
    if len(rows) >= threads > 1:
        part = replace(budget, max_memory=budget.max_memory / threads)
        return thread_map(partial(one, budget=part, threads=1), list(rows), threads)
    return map(partial(one, budget=budget, threads=threads), rows)


def _contract(
    network: FourierNetwork, backend: str, executor: Executor | None, budget: Budget
) -> tuple[int, Floats]:
    # A part costs no more than the whole, and is priced without listing a million links.
    refuse_hopeless(network.diagram(_PREVIEW_WIDTH), budget)
    plan = plan_within(network.diagram(), budget)
    problem = network.build(get_backend(backend).xp)
    result = contract(problem, plan=plan, backend=backend, executor=executor)
    return network.counts.start, as_floats(result).real
