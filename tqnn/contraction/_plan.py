"""A priced plan: memory is met by slicing, and cost by refusing."""

from dataclasses import dataclass

from tqnn._checks import integer
from tqnn.contraction._budget import (
    DEFAULT_MAX_COST,
    Budget,
    format_bytes,
    format_count,
    make_budget,
)
from tqnn.contraction._elimination import least_cost
from tqnn.contraction._planners import Planner, find_path, refine
from tqnn.contraction._problem import Diagram, Problem
from tqnn.contraction._schedule import Hypergraph, Path, Schedule, make_schedule

# The interpreter's time for one step, in multiply-adds; it keeps slices few and large.
_STEP_OVERHEAD = 10**5


@dataclass(frozen=True, repr=False)
class Plan:
    """How a contraction will run, and its price. Made by :func:`plan`."""

    _schedule: Schedule

    @property
    def cost(self) -> int:
        """Multiply-adds over all slices."""
        return self._schedule.cost

    @property
    def peak_memory(self) -> int:
        """Bytes held at once by the inputs, the result and one slice's intermediates."""
        return self._schedule.peak_bytes

    @property
    def slices(self) -> int:
        """The number of independent pieces."""
        return self._schedule.slices

    def __repr__(self) -> str:
        return (
            f"<Plan: {format_count(self.cost)} multiply-adds, peak memory "
            f"{format_bytes(self.peak_memory)}, {self.slices} slice{'s' * (self.slices != 1)}>"
        )


def plan(
    problem: Problem | Diagram,
    *,
    planner: Planner = "auto",
    backend: str = "numpy",
    max_memory: float | None = None,
    max_cost: float = DEFAULT_MAX_COST,
    seed: int = 0,
) -> Plan:
    """Choose the order of a contraction and price it, without running it.

    ``planner`` is ``"auto"``, ``"cotengra"``, ``"opt_einsum"``, or an opt_einsum path or
    optimiser. The named planners give the same plan for the same arguments. Indices are sliced
    until the plan fits ``max_memory`` bytes (by default half of what ``backend`` has free).
    :class:`tqnn.TooExpensiveError` is raised if it cannot, or if it costs more than ``max_cost``.

    >>> plan(Diagram(["ab", "bc", "c"], "a", {"a": 100, "b": 100, "c": 100})).cost
    20000
    """
    diagram = problem.diagram if isinstance(problem, Problem) else problem
    if not isinstance(diagram, Diagram):
        raise TypeError(f"problem must be a Problem or a Diagram, not {type(problem).__name__}")
    budget = make_budget(max_memory=max_memory, max_cost=max_cost, backend=backend)
    return plan_within(diagram, budget, planner, integer(seed, "seed", least=0))


def plan_within(diagram: Diagram, budget: Budget, planner: Planner = "auto", seed: int = 0) -> Plan:
    """:func:`plan`, for callers that bring their own budget and advice."""
    graph = Hypergraph.of(diagram)
    whole = graph.without()
    budget.check_cost(least_cost(whole), qualifier="at least")
    path = find_path(whole, planner, seed)
    schedule = make_schedule(graph, path)
    budget.check_cost(schedule.cost)
    budget.check_memory(graph.resident_bytes, "the tables and the result")
    while schedule.peak_bytes > budget.max_memory:
        schedule = _slice_once(schedule, path, budget)
        if planner in ("auto", "cotengra"):
            refined = refine(graph.without(schedule.sliced), path, seed, most=16)
            rival = make_schedule(graph, refined, schedule.sliced)
            if _burden(rival, budget) < _burden(schedule, budget):
                path, schedule = refined, rival
        budget.check_cost(schedule.cost, qualifier="(once sliced to fit max_memory) at least")
    return Plan(schedule)


def _slice_once(schedule: Schedule, path: Path, budget: Budget) -> Schedule:
    """Slice the index that frees the most memory for the least extra work."""
    candidates = schedule.crowded or sorted(
        {i for indices in schedule.graph.without(schedule.sliced).inputs for i in indices}
    )
    if not candidates:
        budget.check_memory(schedule.peak_bytes, "even the smallest slice")
    options = (make_schedule(schedule.graph, path, (*schedule.sliced, i)) for i in candidates)
    return min(options, key=lambda option: _burden(option, budget))


def _burden(schedule: Schedule, budget: Budget) -> int:
    room = int(budget.max_memory) - schedule.graph.resident_bytes
    work = schedule.cost + _STEP_OVERHEAD * schedule.slices * (len(schedule.steps) + 1)
    return work * max(schedule.working_bytes, room)
