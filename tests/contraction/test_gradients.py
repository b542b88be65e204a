"""Contractions of torch's tensors, against NumPy's einsum and finite differences."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tqnn import TooExpensiveError
from tqnn.contraction import Problem, contract, plan

SIZES = {"a": 2, "b": 3, "c": 2, "d": 1, "e": 4}
EQUATIONS = ["ab,bc,ca->", "ab,bc,be->ea", "aab,bdc,e->dc", "ab->ba", "ab,,ab,ab->b", "abc->"]


def parts(equation, dtype=torch.float64):
    inputs, output = equation.split("->")
    random, inputs = torch.Generator().manual_seed(0), inputs.split(",")
    shapes = [[SIZES[label] for label in labels] for labels in inputs]
    arrays = [torch.randn(s, generator=random, dtype=dtype, requires_grad=True) for s in shapes]
    return arrays, inputs, output


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("equation", EQUATIONS)
def test_values_are_einsums_and_gradients_are_finite_differences(equation, dtype):
    arrays, inputs, output = parts(equation, dtype)

    def value(*arrays):
        return contract(Problem(arrays, inputs, output, log_prefactor=1.5))

    expected = math.exp(1.5) * np.einsum(equation, *(a.detach().numpy() for a in arrays))
    np.testing.assert_allclose(value(*arrays).detach().numpy(), expected, rtol=1e-12)
    assert torch.autograd.gradcheck(value, arrays)
    assert torch.autograd.gradgradcheck(lambda *arrays: value(*arrays).to_array(), arrays)


def test_tensors_mix_with_arrays_and_single_precision_is_widened():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    value = contract(Problem([x, np.array([[1, 2], [3, 4]])[::-1], [1j, 1]], ["a", "ab", "b"]))
    assert (value.dtype, value.item()) == (torch.complex128, 8 + 5j)
    value.real.backward()
    assert x.grad.tolist() == [4, 2]


def test_each_row_keeps_its_logarithm_and_gradient_beyond_the_float_range():
    x = torch.tensor([1e-200, -1e200], dtype=torch.float64, requires_grad=True)
    value = contract(Problem([x] * 5, ["a"] * 5, "a"))
    assert (value.log_abs / math.log(10)).tolist() == pytest.approx([-1000, 1000])
    assert (value.phase.tolist(), value.tolist()) == ([1, -1], [0, -math.inf])
    value.log_abs.sum().backward()
    assert (x.grad * x).tolist() == pytest.approx([5, 5])


def test_a_zero_has_its_gradient():
    x = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    contract(Problem([x, np.array([3e5, 4e5]), np.array(8.0)], ["a", "a", ""])).backward()
    assert x.grad.tolist() == [24e5, 32e5]


def test_an_empty_index_gives_zeros():
    value = contract(Problem([torch.ones(0, 2), torch.ones(0)], ["ab", "a"], "b"))
    assert value.tolist() == [0, 0]


def test_a_plan_serves_many_steps_of_descent():
    arrays, inputs, _ = parts("ab,bc,ca->")
    chosen, optimizer = plan(Problem(arrays, inputs)), torch.optim.Adam(arrays, 0.05)
    for _ in range(150):
        optimizer.zero_grad()
        (loss := (contract(Problem(arrays, inputs), plan=chosen) - 7) ** 2).backward()
        optimizer.step()
    assert loss < 1e-4


def test_what_cannot_be_differentiated_is_refused():
    chain = Problem([torch.ones(40, 40)] * 3, ["ab", "bc", "cd"])
    with pytest.raises(TooExpensiveError, match="gradient"):
        contract(chain, plan=plan(chain), max_memory=1e5)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="executor"):
        contract(chain, executor=pool)
    with pytest.raises(ValueError, match="array 0 holds NaN"):
        Problem([torch.tensor([math.nan])], ["a"])
