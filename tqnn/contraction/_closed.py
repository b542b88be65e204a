"""Running a skeleton: in compiled code where that is quicker, otherwise by matrix products."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqnn._budget import Budget
from tqnn._types import Floats
from tqnn.contraction._lanes import contract_lanes
from tqnn.contraction._plan import Plan, plan_along
from tqnn.contraction._run import run_plan
from tqnn.contraction._schedule import Hypergraph
from tqnn.contraction._skeleton import LANES, Skeleton
from tqnn.contraction._trees import Tree, annealed_tree

ENTRY_BYTES = 8 * LANES
# The effort of matrix products for all lanes, in the compiled code's multiply-adds.
_PER_STEP, _PER_ENTRY, _PER_PRODUCT = 2e5, 40.0, 0.2
_NO_PRIMES = np.empty(0)


@dataclass(frozen=True)
class Resources:
    """What a contraction may spend, and where it runs."""

    budget: Budget
    backend: str = "numpy"
    executor: Executor | None = None


@dataclass(frozen=True)
class Job:
    """A skeleton that has been planned and found affordable."""

    skeleton: Skeleton
    tree: Tree
    resources: Resources
    plan: Plan | None
    """The plan for matrix products, or None for compiled code."""

    def run(self, tables: NDArray[Any], primes: Floats = _NO_PRIMES) -> tuple[NDArray[Any], int]:
        """Each lane's value and their common power of two, or each lane's residue."""
        if self.plan is None:
            return contract_lanes(*self.skeleton, self.tree.path, tables, primes)
        where = self.resources.backend, self.resources.executor
        values = [
            run_plan(self.skeleton.problem(lane), self.plan, *where, modulus=prime)
            for lane, prime in zip(tables.T, primes.tolist() or [0] * LANES, strict=True)
        ]
        top = max((int(v.exponent) for v in values if v.mantissa), default=0)
        return np.array([v.mantissa * 2.0 ** min(int(v.exponent) - top, 0) for v in values]), top


def make_job(
    skeleton: Skeleton,
    tree: Tree,
    resources: Resources,
    *,
    passes: int = 1,
    is_complex: bool = False,
) -> Job:
    """Finish planning for ``passes`` runs of all lanes, or refuse. No table is needed yet."""
    budget, runs = resources.budget, LANES * passes
    tree = annealed_tree(skeleton, tree, budget.max_cost, passes)
    finished = len(tree.path) >= len(skeleton.starts) - 2
    budget.check_cost(runs * tree.cost, qualifier="about" if finished else "more than")
    tables = ENTRY_BYTES * tree.tables * (1 + is_complex)
    budget.check_memory(tables if finished else ENTRY_BYTES * tree.cost, "the tables")
    products = _PER_STEP * len(tree.path) + _PER_ENTRY * tree.written + _PER_PRODUCT * tree.cost
    # Half as much again, for the addresses of a step's terms.
    fits = tables + 1.5 * ENTRY_BYTES * tree.peak <= budget.max_memory
    if fits and tree.effort <= products and resources.backend == "numpy" and not is_complex:
        return Job(skeleton, tree, resources, None)
    graph = Hypergraph.of(skeleton.diagram(is_complex=is_complex))
    plan = plan_along(graph, tuple(map(tuple, tree.path.tolist())), budget, runs=runs, held=tables)
    return Job(skeleton, tree, resources, plan)
