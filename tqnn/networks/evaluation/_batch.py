"""Evaluating many networks at once."""

import warnings
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import TypeAlias

from tqnn.contraction import FOR_MEMORY, Amplitude, make_resources
from tqnn.networks._spin_network import SpinNetwork, check_network
from tqnn.networks.evaluation._dressed import is_circuit
from tqnn.networks.evaluation._evaluate import ADVICE, Method, warn_of_rounding
from tqnn.recoupling import Theory
from tqnn.runtime import (
    DEFAULT_MAX_COST,
    Budget,
    TooExpensiveError,
    as_finished,
    one_blas_thread,
    progress,
    shared_options,
    silence,
    stoppable_threads,
    thread_count,
)

_MOST_IN_A_TASK, _TASKS_FOR_A_WORKER = 8, 16

_Task: TypeAlias = dict[int, SpinNetwork]
_Results: TypeAlias = dict[int, Amplitude | str]
"""By number: a network's value, or why it was refused. One that was put off is left out."""


class _Share(Budget):
    """One core's part of the memory. A network that needs more is put off, and not refused."""

    def check_memory(self, size: float, what: str) -> None:
        if size > self.max_memory:
            raise _NeedsAllMemoryError

    def check_cost(self, cost: float, **how: str) -> None:
        if cost > self.max_cost and how.get("qualifier") is FOR_MEMORY:
            raise _NeedsAllMemoryError
        super().check_cost(cost, **how)


class _NeedsAllMemoryError(TooExpensiveError):
    pass


@shared_options
def evaluate_many(
    nets: Iterable[SpinNetwork],
    level: int | None = None,
    exact: bool = False,
    *,
    route: str = "auto",
    max_bond: int | None = None,
    backend: str = "numpy",
    executor: Executor | None = None,
    max_memory: float | None = None,
    max_cost: float = DEFAULT_MAX_COST,
) -> list[Amplitude | None]:
    """:func:`evaluate` for each network, in order, on every core or on ``executor``.

    The values have no gradients.

    Parameters
    ----------
    nets : iterable of SpinNetwork
        Read as the work goes on, so a generator holds few at a time.
    exact, route, max_bond
        As for :func:`evaluate`.
    max_memory : float or None
        In bytes. The cores share it, and each worker of an executor has all of it. None is half of
        what is free.
    max_cost : float
        The most multiply-adds for one network.

    Returns
    -------
    list of Amplitude or None
        None for a network that is past the limits. One warning counts those.

    Examples
    --------
    >>> from tqnn import honeycomb
    >>> [round(float(a)) for a in evaluate_many(honeycomb([[n]]) for n in range(4))]
    [1, -2, 3, -4]
    """
    resources = make_resources(backend, executor, max_memory, max_cost, ADVICE, max_bond=max_bond)
    method = Method(Theory.at(level), resources.for_one_task(), exact, route)
    if not isinstance(nets, Iterable):
        raise TypeError(f"nets must be an iterable of SpinNetworks, not a {type(nets).__name__}")
    threads = 1 if executor or backend != "numpy" else thread_count()
    share = budget = method.resources.budget
    if threads > 1:
        share = _Share(budget.max_cost, budget.max_memory / threads, budget.advice)
    work = partial(_attempt, replace(method, resources=replace(method.resources, budget=share)))
    results: _Results = {}
    put_off: _Task = {}
    circuits: set[int] = set()
    with progress("evaluating", len(nets) if isinstance(nets, Sized) else None) as advance:
        with ExitStack() as stack:
            if executor is None:
                stack.enter_context(one_blas_thread(threads > 1))
                executor = stack.enter_context(stoppable_threads(threads))
            finished = as_finished(executor, work, _tasks(nets), each=_TASKS_FOR_A_WORKER)
            for task, found in stack.enter_context(closing(finished)):
                results |= found
                circuits |= {number for number, network in task.items() if is_circuit(network)}
                put_off |= {number: task[number] for number in task if number not in found}
                advance(len(found))
        for number, network in put_off.items():  # Alone, each has all the memory.
            results |= _attempt(method, {number: network})
            advance()
    values = [results[number] for number in range(len(results))]
    if refusals := [value for value in values if isinstance(value, str)]:
        message = f"{len(refusals)} of {len(values)} networks were refused and gave None; "
        warnings.warn(message + refusals[0], RuntimeWarning, stacklevel=2)
    others = (value for number, value in enumerate(values) if number not in circuits)
    warn_of_rounding([value for value in others if isinstance(value, Amplitude)])
    return [None if isinstance(value, str) else value for value in values]


def _tasks(nets: Iterable[SpinNetwork]) -> Iterator[_Task]:
    """The first tasks are small, so that a short batch is spread too."""
    numbered = enumerate(nets)
    for made in count():
        if not (task := dict(islice(numbered, min(1 + made // 64, _MOST_IN_A_TASK)))):
            return
        yield task


def _attempt(method: Method, task: _Task) -> _Results:
    results: _Results = {}
    with silence():
        for number, network in task.items():
            try:
                results[number] = method(check_network(network, f"network {number}"))
            except _NeedsAllMemoryError:
                continue
            except TooExpensiveError as error:
                results[number] = f"network {number}: {error}"
            except ValueError as error:
                raise ValueError(f"network {number}: {error}") from None
    return results
