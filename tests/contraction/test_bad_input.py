import sys

import numpy as np
import pytest

from tqnn.contraction import Diagram, Problem, contract, plan

CHAIN = Problem([np.eye(2)] * 3, ["ab", "bc", "cd"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Problem([np.eye(2)], []), "1 arrays but 0"),
        (lambda: Problem([np.eye(2)], ["a"]), "array 0 has 2 axes but 1"),
        (lambda: Problem([np.eye(2), np.ones(3)], ["ab", "b"]), "'b' has size 3 on array 1"),
        (lambda: Problem([np.eye(2)], ["ab"], "c"), "'c' is on no tensor"),
        (lambda: Problem([np.eye(2)], ["ab"], "aa"), "'a' is repeated"),
        (lambda: Problem([[1, np.nan]], ["a"]), "array 0 holds NaN"),
        (lambda: Problem([["x"]], ["a"]), "must hold numbers"),
        (lambda: Problem([], [], log_prefactor=np.inf), "log_prefactor"),
        (lambda: Problem([np.eye(2)], [[1, "1"]]).to_quimb(), "read the same"),
        (lambda: Diagram(["a"], "", {}), "'a' has no size"),
        (lambda: plan(CHAIN, planner="best"), "'best'"),
        (lambda: plan(CHAIN, planner=[(0, 1)]), "leaves 2 tensors"),
        (lambda: plan(CHAIN, planner=[(0, 7)]), r"\(0, 7\)"),
        (lambda: plan("ab,bc"), "Problem or a Diagram"),
        (lambda: contract(CHAIN, plan=plan(Problem([], []))), "plan was made for"),
        (lambda: contract(CHAIN, backend="torch"), "'torch'"),
        (lambda: contract(CHAIN, max_memory="1GB"), "max_memory"),
        (lambda: contract(CHAIN, max_cost=np.nan), "max_cost"),
    ],
)
def test_the_culprit_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_cupy_without_a_gpu(stand_in):
    stand_in.is_available = lambda: False
    with pytest.raises(RuntimeError, match="needs a GPU, and CuPy found none"):
        contract(CHAIN, backend="cupy")


def test_cupy_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match="pip install cupy"):
        contract(CHAIN, backend="cupy")
