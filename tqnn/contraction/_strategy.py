"""Dense or sparse: contracting skeletons that come with supports, by whichever is quicker."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from tqnn._budget import Budget, TooExpensiveError
from tqnn._compiled import compiled, thread_count
from tqnn._progress import progress
from tqnn._types import Floats, Ints
from tqnn.contraction._closed import MATRICES, Resources, make_job
from tqnn.contraction._plan import Plan, plan_within
from tqnn.contraction._problem import Diagram, Problem
from tqnn.contraction._run import run_plan
from tqnn.contraction._search import LARGEST_SIZE, Supports
from tqnn.contraction._search_plan import NO_GRID, Grid, SearchPlan, lay_out, order_of, plan_search
from tqnn.contraction._skeleton import ENTRY_BYTES, LANES, Skeleton, Tables
from tqnn.contraction._trees import Tree, anneal, greedy_tree, sweep_time

BATCH = 64
_AXES = ("row", "column")
# In nanoseconds: pricing a search, for each index; starting one; planning a general contraction,
# for each tensor; and making and copying one entry of a table.
_PRICING_TIME, _SEARCH_TIME, _PLANNING_TIME, _ENTRY_TIME, _COPY_TIME = 5e4, 1e5, 2e6, 10.0, 10.0
# In multiply-adds: the interpreter's work for one term of a sum of networks.
_TERM_COST = 3 * 10**4
_MOST_SWEEPS, _MOST_MOVES, _PLANNING_GAIN = 2**14, 10**7, 100
_SPLIT_TIME, _SPLIT_POINTS = 1.5e6, 48
# A search carries no exponent. Logarithms: how far its sums may grow, and what it may drop.
_MOST_GROWTH, _DROPPED = 550.0, -670.0


class Terms(NamedTuple):
    """``number`` networks on one skeleton. Nothing is tabulated before the price is known."""

    skeleton: Skeleton
    tree: Tree
    number: int
    entries: float
    """Of the pool for the first ``BATCH`` networks."""
    tables: Callable[[int], Tables]
    """Of ``BATCH`` networks, from the one given."""
    supports: Callable[[int], Supports]
    growth: Callable[[], float]
    """The logarithm of a bound on the sum over any indices of the product of any tables."""

    @property
    def time(self) -> float:
        """Nanoseconds for tabulating all and contracting them densely, without further planning."""
        each = _dense_time(self.tree) + _TERM_COST
        return each * min(self.number, 10**100) + _ENTRY_TIME * self.entries

    def each(self) -> Iterator[tuple[int, Floats, Ints]]:
        """Each network's number, pool and starts."""
        for first in range(0, self.number, BATCH):
            pool, starts = self.tables(first)
            yield from ((n, pool, row) for n, row in enumerate(starts, first))


def check_strategy(strategy: str, backend: str) -> str:
    if strategy not in ("auto", "dense", "sparse"):
        raise ValueError(f"strategy must be 'auto', 'dense' or 'sparse', not {strategy!r}")
    if strategy == "sparse" and backend != "numpy":
        raise ValueError(f"the sparse strategy runs on the CPU, not on backend {backend!r}")
    return strategy if backend == "numpy" else "dense"


def contract_terms(terms: Terms, resources: Resources, strategy: str) -> tuple[Floats, int]:
    """The sum of the closed networks: its lanes, and their common power of two."""
    skeleton, count = terms.skeleton, terms.number
    if count > 1:
        resources.budget.check_cost(count * _TERM_COST, qualifier="at least")
    tree, search = _plan(terms, NO_GRID, resources.budget, strategy)
    if search is not None and _prefers(search, tree, terms, resources.budget, strategy):
        resources.budget.check_cost(count * search.cost)

        def run(n: int, pool: Floats, starts: Ints) -> tuple[Floats, int]:
            pieces = search.run(pool, starts, terms.supports(n), resources.executor)
            return np.concatenate(list(pieces)).sum(axis=0), 0

        lanes, exponent = _add(starmap(run, terms.each()), count, search.time)
        if np.abs(lanes).max() > math.exp(terms.growth() + _DROPPED):
            return lanes, exponent
    job = make_job(skeleton, tree, resources, passes=count, held=ENTRY_BYTES * terms.entries)
    networks = (_end_to_end(*skeleton.layout, pool, starts) for _, pool, starts in terms.each())
    return _add(map(job.run, networks), count, _dense_time(tree))


def contract_grid(terms: Terms, grid: Grid, resources: Resources, strategy: str) -> Floats:
    """One network at each point of ``grid``, as a matrix."""
    budget, shape = resources.budget, (len(grid.rows), len(grid.columns))
    budget.check_memory(ENTRY_BYTES * terms.entries, "the tables")
    search = _plan(terms, grid, budget, strategy)[1]
    if search is None or strategy == "auto":
        inputs, sizes = _with_pickers(terms.skeleton, grid)
        if (plan := _dense_rival(inputs, sizes, search, budget)) is not None:
            _, pool, starts = next(terms.each())
            shapes = [[sizes[index] for index in legs] for legs in terms.skeleton.inputs]
            tables = [
                pool[start : start + math.prod(shape), 0].reshape(shape)
                for start, shape in zip(starts, shapes, strict=True)
            ]
            pickers = [
                np.equal.outer(values, range(sizes[index]))
                for index, values in zip(grid.indices, [*grid.rows.T, *grid.columns.T], strict=True)
            ]
            problem = Problem([*tables, *map(np.ones, shape), *pickers], inputs, _AXES)
            return run_plan(problem, plan, resources.backend, resources.executor).to_array()
    assert search is not None
    budget.check_cost(search.cost)
    (_, pool, starts), result, filled = next(terms.each()), np.empty(grid.points), 0
    for piece in search.run(pool, starts, terms.supports(0), resources.executor):
        result[filled : filled + len(piece)] = piece[:, 0]
        filled += len(piece)
    return result.reshape(shape)


def _prefers(search: SearchPlan, tree: Tree, terms: Terms, budget: Budget, strategy: str) -> bool:
    """Whether the search is asked for, is the quicker, or alone fits the budget."""
    most, tables = budget.max_cost / terms.number, ENTRY_BYTES * (tree.tables + terms.entries)
    search_fits = search.cost <= most
    dense_fits = LANES * tree.cost <= most and tables <= budget.max_memory
    if strategy == "sparse" or search_fits != dense_fits:
        return strategy == "sparse" or search_fits
    return _wall_time(search) < _dense_time(tree)


def _with_pickers(skeleton: Skeleton, grid: Grid) -> tuple[list[Any], dict[Any, int]]:
    """The skeleton's tensors; one on each axis; and one that picks each open index's value."""
    axes = [_AXES[0]] * grid.rows.shape[1] + [_AXES[1]] * grid.columns.shape[1]
    inputs = [*skeleton.inputs, _AXES[:1], _AXES[1:], *zip(axes, grid.indices, strict=True)]
    sizes: dict[Any, int] = dict(enumerate(skeleton.sizes.tolist()))
    return inputs, sizes | {_AXES[0]: len(grid.rows), _AXES[1]: len(grid.columns)}


def _dense_rival(
    inputs: list[Any], sizes: dict[Any, int], search: SearchPlan | None, budget: Budget
) -> Plan | None:
    """A dense plan for a grid, unless the search is quicker. Planning is itself slow."""
    diagram = Diagram(inputs, _AXES, sizes)
    if search is None:
        return plan_within(diagram, budget)
    time = _wall_time(search) if search.cost <= budget.max_cost else math.inf
    if time < _PLANNING_TIME * len(inputs):
        return None
    closed = greedy_tree(Skeleton.of([*inputs, _AXES], sizes))
    if _dense_time(closed) / LANES > time or closed.cost > _PLANNING_GAIN * budget.max_cost:
        return None
    try:
        return plan_within(diagram, replace(budget, max_cost=min(budget.max_cost, LANES * time)))
    except TooExpensiveError:
        return None


def _plan(
    terms: Terms, grid: Grid, budget: Budget, strategy: str
) -> tuple[Tree, SearchPlan | None]:
    """The best tree and search found in about a fifth of the time that the quicker would take."""
    skeleton, tree, closed = terms.skeleton, terms.tree, grid is NO_GRID
    pricing = _PRICING_TIME * (len(skeleton.sizes) + 10)
    room = (budget.max_memory - ENTRY_BYTES * terms.entries - 8 * grid.points) / thread_count()
    cheap = closed and terms.number * (_dense_time(tree) - _SEARCH_TIME) < 3 * pricing
    if strategy == "dense" or (strategy == "auto" and (cheap or room < 0)):
        return tree, None
    if obstacle := _obstacle(terms):
        if strategy == "auto":
            return tree, None
        raise ValueError(f"the sparse strategy cannot take this sum, since {obstacle}: use 'auto'")
    budget.check_memory(ENTRY_BYTES * terms.entries, "the tables")
    supports = terms.supports(0)

    def priced(tree: Tree, split: bool) -> SearchPlan:
        order = order_of(skeleton, tree.path, supports, grid)
        top = _top_grid(skeleton, order) if split else grid
        return plan_search(
            lay_out(skeleton, order[len(top.indices) * split :], top), supports, room
        )

    # At one point of the grid, the open indices are constants.
    pinned = skeleton._replace(sizes=skeleton.sizes.copy())
    pinned.sizes[list(grid.indices)] = 1
    tree = tree if closed else greedy_tree(pinned)
    search, spent = priced(tree, False), pricing
    if split := closed and search.time > _SPLIT_TIME:
        search = min(search, priced(tree, split), key=_wall_time)
    for sweeps in _rounds(len(tree.path)):
        dense = _dense_time(tree) if strategy == "auto" and closed else math.inf
        spent += pricing + sweep_time(tree, sweeps)
        hopeless = min(search.cost, tree.cost) > budget.max_cost * (_MOST_SWEEPS / sweeps) ** 2
        if 5 * spent > terms.number * min(_wall_time(search), dense) or hopeless:
            break
        trial = anneal(pinned, tree.path, sweeps)
        tree = min(tree, trial, key=_dense_time)
        search = min(search, priced(trial, split), key=_wall_time)
    return tree, search


def _obstacle(terms: Terms) -> str | None:
    if (largest := terms.skeleton.sizes.max(initial=1)) > LARGEST_SIZE:
        return f"an index has {largest} values, and {LARGEST_SIZE} is the most"
    return "it is long enough to leave the float range" if terms.growth() > _MOST_GROWTH else None


def _rounds(steps: int) -> Iterator[int]:
    """The sweeps of each try. The sparse price follows the dense one loosely, so tries are many."""
    sweeps = 32
    while steps > 1 and sweeps <= min(_MOST_SWEEPS, _MOST_MOVES // steps):
        yield sweeps
        sweeps += sweeps // 2


def _top_grid(skeleton: Skeleton, order: list[int]) -> Grid:
    """Every value of the first few indices: pieces of work for threads and the progress bar."""
    sizes = skeleton.sizes[order]
    count = np.searchsorted(np.cumsum(np.log(sizes)), math.log(_SPLIT_POINTS)) + 1
    rows = np.indices(sizes[:count].tolist()).reshape(len(sizes[:count]), -1).T
    return Grid(tuple(order[:count]), np.ascontiguousarray(rows), NO_GRID.columns)


def _dense_time(tree: Tree) -> float:
    """Infinite for a tree that gave up."""
    if tree.cost and not len(tree.path):
        return math.inf
    return min(tree.time(), tree.time(MATRICES)) + _COPY_TIME * tree.tables


def _wall_time(search: SearchPlan) -> float:
    """For two threads on every machine, so that the plan and the value do not depend on it."""
    return search.time / min(search.layout.grid.points, 2)


def _add(values: Iterable[tuple[Floats, int]], count: int, time: float) -> tuple[Floats, int]:
    """The sum of ``count`` values, each of which takes about ``time`` nanoseconds."""
    if count == 1:
        return next(iter(values))
    total, top = np.zeros(LANES), 0
    with progress("terms", count, seconds=count * (time + _SEARCH_TIME) / 1e9) as advance:
        for lanes, exponent in values:
            if exponent == top:
                total += lanes
            elif not total.any():
                total, top = lanes, exponent
            elif lanes.any():
                new = max(top, exponent)
                total, top = total * 2.0 ** (top - new) + lanes * 2.0 ** (exponent - new), new
            advance()
    return total, top


@compiled
def _end_to_end(sizes: Ints, starts: Ints, indices: Ints, pool: Floats, places: Ints) -> Floats:
    """One network's tables, as the dense runners take them."""
    ends = np.zeros(len(starts), np.int64)
    for t in range(len(places)):
        volume = 1
        for leg in range(starts[t], starts[t + 1]):
            volume *= sizes[indices[leg]]
        ends[t + 1] = ends[t] + volume
    tables = np.empty((ends[-1], LANES))
    for t in range(len(places)):
        for n in range(ends[t + 1] - ends[t]):
            for lane in range(LANES):
                tables[ends[t] + n, lane] = pool[places[t] + n, lane]
    return tables
