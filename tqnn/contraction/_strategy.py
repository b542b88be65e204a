"""Dense or sparse: contracting skeletons that come with supports, by whichever is quicker."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tqnn._budget import TooExpensiveError
from tqnn._compiled import thread_count
from tqnn._progress import progress
from tqnn._types import Floats
from tqnn.contraction._closed import MATRICES, Resources, make_job
from tqnn.contraction._plan import Plan, plan_within
from tqnn.contraction._problem import Diagram, Problem
from tqnn.contraction._run import run_plan
from tqnn.contraction._search import LARGEST_SIZE, Supports
from tqnn.contraction._search_plan import NO_GRID, Grid, SearchPlan, lay_out, order_of, plan_search
from tqnn.contraction._skeleton import ENTRY_BYTES, LANES, Skeleton
from tqnn.contraction._trees import Tree, anneal, greedy_tree, sweep_time

# In nanoseconds: pricing a search, for each index; planning a general contraction, for each
# tensor; and making one entry of a table.
_PRICING_TIME, _PLANNING_TIME, _ENTRY_TIME = 5e4, 2e6, 20.0
# In multiply-adds: the interpreter's work for one term of a sum of networks.
_TERM_COST = 10**5
_MOST_SWEEPS, _MOST_MOVES = 2**14, 10**7
_SPLIT_TIME, _SPLIT_POINTS = 3e6, 48
_SAFE = 1e150


class Terms(NamedTuple):
    """``count`` networks on one skeleton. Nothing is tabulated before the price is known."""

    skeleton: Skeleton
    tree: Tree
    count: int  # type: ignore[assignment]
    tables: Callable[[int], Floats]
    supports: Callable[[int], Supports]

    @property
    def time(self) -> float:
        """Nanoseconds for tabulating all and contracting them densely, without further planning."""
        each = _dense_time(self.tree) + _ENTRY_TIME * self.tree.tables + _TERM_COST
        return each * min(self.count, 10**100) if _is_whole(self.skeleton, self.tree) else math.inf


def check_strategy(strategy: str, backend: str) -> str:
    if strategy not in ("auto", "dense", "sparse"):
        raise ValueError(f"strategy must be 'auto', 'dense' or 'sparse', not {strategy!r}")
    if strategy == "sparse" and backend != "numpy":
        raise ValueError(f"the sparse strategy runs on the CPU, not on backend {backend!r}")
    return strategy if backend == "numpy" else "dense"


def contract_terms(terms: Terms, resources: Resources, strategy: str) -> tuple[Floats, int]:
    """The sum of the closed networks: its lanes, and their common power of two."""
    budget, skeleton = resources.budget, terms.skeleton
    if terms.count > 1:
        budget.check_cost(terms.count * _TERM_COST, qualifier="at least")
    tree, search = _plan(terms, NO_GRID, resources, strategy)
    if search is not None:
        dense_cost = LANES * tree.cost if _is_whole(skeleton, tree) else math.inf
        only_way = search.cost <= budget.max_cost / terms.count < dense_cost
        if strategy == "sparse" or only_way or _wall_time(search) < _dense_time(tree):
            budget.check_cost(terms.count * search.cost)

            def run(n: int) -> tuple[Floats, int]:
                pieces = search.run(terms.tables(n), terms.supports(n), resources.executor)
                return np.concatenate(list(pieces)).sum(axis=0), 0

            with np.errstate(all="ignore"):
                lanes, exponent = _add(map(run, range(terms.count)), terms.count)
            # A search carries no exponent. Few tables cannot take it out of the float range.
            if 1 / _SAFE < np.abs(lanes).max() < _SAFE or len(skeleton.starts) < 32:
                return lanes, exponent
    job = make_job(skeleton, tree, resources, passes=terms.count)
    return _add((job.run(terms.tables(n)) for n in range(terms.count)), terms.count)


def contract_grid(terms: Terms, grid: Grid, resources: Resources, strategy: str) -> Floats:
    """One network at each point of ``grid``, as a matrix."""
    budget, shape = resources.budget, (len(grid.rows), len(grid.columns))
    budget.check_memory(8 * grid.points, f"a {shape[0]} x {shape[1]} matrix")
    budget.check_memory(ENTRY_BYTES * terms.tree.tables, "the tables")
    search = _plan(terms, grid, resources, strategy)[1]
    dense = None
    if search is None:
        dense = _plan_grid(terms, grid, resources)
    elif strategy == "auto":
        affordable = search.cost <= budget.max_cost
        if _wall_time(search) > 4 * _PLANNING_TIME * len(terms.skeleton.starts) or not affordable:
            # One lane of a matrix product takes a quarter of what the rates say.
            limit = min(budget.max_cost, _wall_time(search) * LANES / MATRICES.product / 4)
            try:
                dense = _plan_grid(
                    terms, grid, replace(resources, budget=replace(budget, max_cost=limit))
                )
            except TooExpensiveError:
                dense = None
    if dense is not None:
        closed = terms.skeleton.problem(terms.tables(0)[:, 0])
        pickers = [
            np.equal.outer(values, range(terms.skeleton.sizes[index]))
            for index, values in zip(grid.indices, [*grid.rows.T, *grid.columns.T], strict=True)
        ]
        arrays = [*closed.arrays, *map(np.ones, shape), *pickers]
        problem = Problem(arrays, _grid_inputs(terms.skeleton, grid), ("row", "column"))
        return run_plan(problem, dense, resources.backend, resources.executor).to_array()
    assert search is not None
    budget.check_cost(search.cost)
    result, start = np.empty(grid.points), 0
    for piece in search.run(terms.tables(0), terms.supports(0), resources.executor):
        result[start : start + len(piece)] = piece[:, 0]
        start += len(piece)
    return result.reshape(shape)


def _grid_inputs(skeleton: Skeleton, grid: Grid) -> list[tuple[int | str, ...]]:
    """The skeleton's tensors; one on each axis; and one that picks each open index's value."""
    axes = ["row"] * grid.rows.shape[1] + ["column"] * grid.columns.shape[1]
    return [*skeleton.inputs, ("row",), ("column",), *zip(axes, grid.indices, strict=True)]


def _plan_grid(terms: Terms, grid: Grid, resources: Resources) -> Plan:
    sizes = {"row": len(grid.rows), "column": len(grid.columns)}
    sizes |= dict(enumerate(terms.skeleton.sizes.tolist()))  # type: ignore[arg-type]
    diagram = Diagram(_grid_inputs(terms.skeleton, grid), ("row", "column"), sizes)
    return plan_within(diagram, resources.budget)


def _plan(
    terms: Terms, grid: Grid, resources: Resources, strategy: str
) -> tuple[Tree, SearchPlan | None]:
    """The best tree and search found in about a fifth of the time that the quicker would take."""
    skeleton, tree, budget = terms.skeleton, terms.tree, resources.budget
    pricing = _PRICING_TIME * (len(skeleton.sizes) + 5)
    if strategy == "sparse" and skeleton.sizes.max(initial=1) > LARGEST_SIZE:
        raise ValueError(
            f"the sparse strategy takes at most {LARGEST_SIZE} values for an index, and here "
            f"one has {skeleton.sizes.max()}: use strategy 'auto'"
        )
    if strategy == "dense" or skeleton.sizes.max(initial=1) > LARGEST_SIZE:
        return tree, None
    if strategy == "auto" and grid is NO_GRID and terms.count * _dense_time(tree) < 4 * pricing:
        return tree, None
    room = (budget.max_memory - ENTRY_BYTES * tree.tables - 8 * grid.points) / thread_count()
    if room < 0 and strategy == "auto":
        return tree, None
    budget.check_memory(ENTRY_BYTES * tree.tables, "the tables")
    supports = terms.supports(0)

    def priced(tree: Tree) -> SearchPlan:
        order = order_of(skeleton, tree.path, supports, grid)
        plan = plan_search(lay_out(skeleton, order, grid), supports, room)
        if grid is not NO_GRID or plan.time < _SPLIT_TIME:
            return plan
        top = _top_grid(skeleton, order)
        return plan_search(lay_out(skeleton, order[len(top.indices) :], top), supports, room)

    # At one point of the grid, the open indices are constants.
    sizes = skeleton.sizes.copy()
    sizes[list(grid.indices)] = 1
    pinned = skeleton._replace(sizes=sizes)
    tree = greedy_tree(pinned) if grid.indices else tree
    search, spent = priced(tree), pricing
    for sweeps in _rounds(len(tree.path)):
        dense = _dense_time(tree) if strategy == "auto" and grid is NO_GRID else math.inf
        spent += pricing + sweep_time(tree, sweeps)
        hopeless = min(search.cost, tree.cost) > budget.max_cost * (_MOST_SWEEPS / sweeps) ** 2
        if 5 * spent > terms.count * min(_wall_time(search), dense) or hopeless:
            break
        trial = anneal(pinned, tree.path, sweeps)
        tree = min(tree, trial, key=_dense_time)
        search = min(search, priced(trial), key=lambda plan: plan.time)
    return tree, search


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
    rows = np.indices(sizes[:count]).reshape(len(sizes[:count]), -1).T
    return Grid(tuple(order[:count]), np.ascontiguousarray(rows), NO_GRID.columns)


def _is_whole(skeleton: Skeleton, tree: Tree) -> bool:
    return len(tree.path) >= len(skeleton.starts) - 2


def _dense_time(tree: Tree) -> float:
    if tree.cost and not len(tree.path):
        return math.inf
    return min(tree.time(), tree.time(MATRICES))


def _wall_time(search: SearchPlan) -> float:
    """For two threads on every machine, so that the plan and the value do not depend on it."""
    return search.time / min(search.layout.grid.points, 2)


def _add(values: Iterable[tuple[Floats, int]], count: int) -> tuple[Floats, int]:
    if count == 1:
        return next(iter(values))
    total, top = np.zeros(LANES), 0
    with progress("terms", count) as advance:
        for lanes, exponent in values:
            if not total.any():
                total, top = lanes, exponent
            elif lanes.any():
                new = max(top, exponent)
                total, top = total * 2.0 ** (top - new) + lanes * 2.0 ** (exponent - new), new
            advance()
    return total, top
