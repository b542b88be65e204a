"""The list of runners, and the one function that picks among them."""

from typing import Any, TypeVar

from tqnn.contraction import banded, dense, sparse
from tqnn.contraction._runner import Runner
from tqnn.contraction._tasks import Resources

_Task = TypeVar("_Task")

RUNNERS: tuple[type[Runner[Any]], ...] = (
    dense.Compiled,
    banded.Banded,
    dense.ReplicaMatrices,
    sparse.Search,
    dense.GridMatrices,
    dense.Compressed,
    dense.CompiledLogs,
    dense.SweptLogs,
    dense.Matrices,
    dense.Autograd,
)
"""Of two at one price, the earlier is taken."""


def choose(task: _Task, resources: Resources) -> Runner[_Task]:
    """The quickest runner that fits the budget, ready to run; or else the quickest's refusal."""
    made = (kind(task, resources) for kind in RUNNERS if isinstance(task, kind.takes))
    runners = [runner for runner in made if runner.applies()]
    for place, runner in enumerate(runners):
        runner.survey(runners[:place])

    def rank(runner: Runner[_Task]) -> tuple[bool, float]:
        price = runner.price()
        return not price.fits(resources.budget), price.time

    best = min(runners, key=rank)
    if best.refine():
        best = min(runners, key=rank)
    best.prepare()
    return best
