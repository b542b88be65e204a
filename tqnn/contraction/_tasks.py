"""What a runner is asked to do, and what it may spend."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tqnn.contraction import _costs as costs
from tqnn.contraction._flat import REPLICAS, FlatNetwork, Tables
from tqnn.contraction.planning import (
    Plan,
    Tree,
    dense_time,
    greedy_or_listed_tree,
    greedy_tree,
    simplify,
)
from tqnn.runtime import Bools, Budget, DeviceArray, Floats, Ints, make_budget

TENSOR_BYTES = 4000
"""For listing and planning one tensor. Part of it is still held while the contraction runs."""


@dataclass(frozen=True)
class Resources:
    """What a contraction may spend, where it runs, and which runners the user allows."""

    budget: Budget
    backend: str = "numpy"
    executor: Executor | None = None
    strategy: str = "auto"
    max_bond: int | None = None

    def __post_init__(self) -> None:
        if self.strategy not in ("auto", "dense", "sparse"):
            raise ValueError(f"strategy must be 'auto', 'dense' or 'sparse', not {self.strategy!r}")
        if self.strategy == "sparse" and not self.on_host:
            raise ValueError(
                f"the sparse strategy runs on the CPU, not on backend {self.backend!r}"
            )

    @property
    def on_host(self) -> bool:
        return self.backend == "numpy"

    def for_one_task(self) -> "Resources":
        """For a network that is a task itself, and whose slices stay with its worker."""
        return replace(self, budget=replace(self.budget, workers=1), executor=None)

    def check_planning(self, count: float, each: float = TENSOR_BYTES) -> None:
        """Refuse, before they are listed, ``count`` tensors that take ``each`` bytes to plan."""
        if self.budget.counted(count * each) > self.budget.max_memory:
            self.budget.check_memory(count * each, "planning")


def make_resources(
    backend: str,
    executor: Executor | None,
    max_memory: float | None,
    max_cost: float,
    advice: str,
    *,
    strategy: str = "auto",
    max_bond: int | None = None,
) -> Resources:
    """From a public function's options. ``advice`` ends the message of a refusal."""
    budget = make_budget(
        max_memory=max_memory, max_cost=max_cost, backend=backend, executor=executor, advice=advice
    )
    return Resources(budget, backend, executor, strategy, max_bond)


class Supports(NamedTuple):
    """Where terms can be nonzero. All other terms must be zero, so a runner may ignore this."""

    triples: Ints
    """(count, 3): indices that stand together on some tensor, or -1 for none."""
    allowed: Bools
    """(count, m, m, m), where m is at least every size. An axis without an index is read at 0."""


class Grid(NamedTuple):
    """The open indices, and the points at which a value is wanted: each row with each column."""

    indices: tuple[int, ...]
    rows: Ints
    """(rows, a): values of the first a indices."""
    columns: Ints

    @property
    def points(self) -> int:
        return len(self.rows) * len(self.columns)


NO_GRID = Grid((), np.zeros((1, 0), np.int64), np.zeros((1, 0), np.int64))


class StateSum:
    """The sum of ``runs`` closed networks that differ only in their tables.

    ``tabulate`` makes the tables of each in turn, and is not called before the price is known. If
    tensors share tables, it holds ``pooled`` entries at a time. A run gives the replicas' values
    and their common power of two. With a ``grid`` it gives replica 0 at each point, as a matrix.

    A search needs the ``supports`` of the network of each number, and ``growth``: the logarithm of
    a bound on the sum over any indices of the product of any tables.
    """

    def __init__(
        self,
        network: FlatNetwork,
        tabulate: Callable[[], Iterable[Tables]],
        *,
        runs: int = 1,
        is_complex: bool = False,
        pooled: float = 0.0,
        supports: Callable[[int], Supports] | None = None,
        growth: Callable[[], float] = lambda: math.inf,
        planner: Callable[[FlatNetwork], Tree] = greedy_tree,
    ) -> None:
        self.network, self.tabulate, self.runs = network, tabulate, runs
        self.is_complex, self.pooled, self.grid = is_complex, pooled, NO_GRID
        self.supports, self.growth = supports, growth
        self.tree = planner(network)
        """The best order of contraction so far. Any runner that finds a better one puts it here."""

    @property
    def time(self) -> float:
        """Nanoseconds for tabulating all and contracting them densely, without further planning."""
        each = dense_time(self.tree) + costs.TERM_EFFORT
        return each * min(self.runs, 10**100) + costs.TABLE_ENTRY * self.pooled

    def simplified(self) -> "StateSum":
        """For a circuit in the order of time: a smaller network, if that is worth its making."""
        network, rates = self.network, (costs.COMPILED_COMPLEX, costs.MATRICES_COMPLEX)
        if min(map(self.tree.time, rates)) <= costs.SIMPLIFYING_TENSOR * network.tensors:
            return self
        arrays, inputs, exponent = simplify(network.arrays(*self.tabulate()), network.inputs)
        sizes = {
            label: size
            for array, labels in zip(arrays, inputs, strict=True)
            for label, size in zip(labels, array.shape[1:], strict=True)
        }
        smaller = FlatNetwork.of(inputs, sizes)
        pool = np.concatenate([array.reshape(REPLICAS, -1) for array in arrays], axis=1)
        tables = [smaller.end_to_end(np.ascontiguousarray(pool.T), exponent)]
        return StateSum(smaller, lambda: tables, is_complex=True, planner=greedy_or_listed_tree)


class LogSum(NamedTuple):
    """A closed network without negative entries, given by their logarithms.

    A run gives the logarithm of the sum and, if ``shares``, the share of it that has each entry of
    ``logs`` as a factor. If the sum is zero, so are they.
    """

    network: FlatNetwork
    logs: Floats
    starts: Ints
    """Where each tensor's table begins in ``logs``."""
    order: Ints
    """The tensors, listed so that few indices are needed at a time."""
    shares: bool


class Planned(NamedTuple):
    """Arrays that fit a plan. A run gives the mantissa and the exponent of each entry."""

    plan: Plan
    arrays: Sequence[DeviceArray]
    modulus: float = 0
    """If it is not 0, the arrays hold residues and so does the mantissa."""


class Differentiated(NamedTuple):
    """A plan for arrays among which are torch's tensors. A run gives two tensors of that kind."""

    plan: Plan
