"""The symbols of SU(2) against outside oracles."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm
from sympy import Rational
from sympy.physics import wigner

import tqnn
from tqnn.recoupling._clebsch_gordan import three_j_table
from tqnn.recoupling._rotations import representation

CASES = json.loads((Path(__file__).parents[1] / "reference/symbols.json").read_text())["cases"]


@pytest.mark.parametrize("kind", [float, Fraction, np.float32, np.array])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["guards_against"])
def test_reference_values(case, kind):
    found = getattr(tqnn, case["function"])(*map(kind, case["args"]))
    assert type(found) is float
    assert found == pytest.approx(case["value"], rel=1e-14, abs=0)


def test_reference_values_at_a_level():
    assert tqnn.wigner_6j(1, 1, 1, 1, 1, 1, level=5) == pytest.approx(0.08814600002042, rel=1e-12)
    assert tqnn.wigner_6j(0.5, 0.5, 1, 0.5, 0.5, 1, 3) == pytest.approx(0.38196601125011, rel=1e-12)


@pytest.mark.parametrize(("name", "count"), [("wigner_3j", 3), ("wigner_6j", 6), ("wigner_9j", 9)])
def test_symbols_equal_sympy(name, count):
    random, checked = np.random.default_rng(0), 0
    while checked < 40:
        spins = random.integers(0, 7, (3000, count))
        if count == 3:
            m = spins[:, :2] - 2 * random.integers(0, spins[:, :2] + 1)
            spins = np.column_stack([spins, m, -m.sum(axis=1)])[:200]
        values = getattr(tqnn, name)(*spins.T / 2)
        for case, value in zip(spins[values != 0], values[values != 0], strict=True):
            expected = getattr(wigner, name)(*(Rational(int(n), 2) for n in case))
            assert value == pytest.approx(float(expected), rel=1e-14)
            checked += 1


def test_a_6j_of_spin_1000_agrees_with_the_recurrence():
    matrix = tqnn.recoupling_matrix(1000, 1000, 1000, 1000)
    for x, y in (0, 0), (1000, 1000), (3, 1999), (1700, 1500), (1, 2):
        expected = np.sqrt((2 * x + 1) * (2 * y + 1)) * tqnn.wigner_6j(1000, 1000, x, 1000, 1000, y)
        assert matrix[x, y] == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_lopsided_matrix_keeps_its_digits():
    for spins in (1, 1000, 1000, 1), (1000, 1, 1, 1000):
        x, y = np.arange(999, 1002)[:, None], np.arange(3)
        six_j = tqnn.wigner_6j(*spins[:2], x, *spins[2:], y)
        expected = np.sqrt((2 * x + 1) * (2 * y + 1)) * six_j
        np.testing.assert_allclose(tqnn.recoupling_matrix(*spins), expected, atol=1e-14)


@pytest.mark.parametrize("spins", [(1, 1, 0), (3, 4, 5), (0, 2, 2), (12, 9, 7)])
def test_the_3j_table_holds_the_symbols(spins):
    m = np.ix_(*(np.arange(n, -n - 1, -2) / 2 for n in spins))
    table, errors = three_j_table(*spins)
    expected = tqnn.wigner_3j(*np.divide(spins, 2), *m)
    assert (abs(table - expected) <= 1e-15 * errors).all()


@pytest.mark.parametrize("j", [0, 0.5, 1, 3.5, 12])
@pytest.mark.parametrize("beta", [0, 1e-200, 1e-90, 1e-9, 0.7, np.pi, 4, 2 * np.pi, -2.2, 9])
def test_wigner_d_is_the_product_of_three_exponentials(j, beta):
    m = np.arange(j, -j - 1, -1)
    raising = np.diag(np.sqrt(j * (j + 1) - m[1:] * (m[1:] + 1)), 1)
    jy, jz = (raising - raising.T) / 2j, np.diag(m)
    found = tqnn.wigner_d(j, 0.3, beta, -1.9)
    expected = expm(-0.3j * jz) @ expm(-1j * beta * jy) @ expm(1.9j * jz)
    np.testing.assert_allclose(found, expected, atol=1e-13)
    element = tqnn.wigner_d(0.5, 0.3, beta, -1.9)
    np.testing.assert_allclose(representation(int(2 * j), element), expected, atol=1e-13)


@pytest.mark.parametrize("beta", [1e-3, 1.1, 3.1])
def test_wigner_d_of_spin_1000_is_unitary_and_starts_with_the_coherent_state(beta):
    matrix = tqnn.wigner_d(1000, 0.4, beta, 0)
    probe = np.random.default_rng(0).normal(size=2001)
    np.testing.assert_allclose(matrix.conj().T @ (matrix @ probe), probe, atol=1e-10)
    state = tqnn.coherent_state(1000, beta, 0.4)
    np.testing.assert_allclose(matrix[:, 0], state, rtol=1e-9, atol=1e-300)


def test_angles_broadcast():
    found = tqnn.wigner_d(1, [[0.1], [0.2]], [0.3, 0.4, 0.5], 0.6)
    assert found.shape == (2, 3, 3, 3)
    np.testing.assert_array_equal(found[1, 2], tqnn.wigner_d(1, 0.2, 0.5, 0.6))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tqnn.wigner_6j(1, 1, 0.3, 1, 1, 1), ValueError, "j3 .* not 0.3"),
        (lambda: tqnn.wigner_3j(1, 1, 1, 0, 0.2, 0), ValueError, "m2 .* not 0.2"),
        (lambda: tqnn.wigner_6j([1, 2], [1, 2, 3], 1, 1, 1, 1), ValueError, r"j2 \(3,\)"),
        (lambda: tqnn.wigner_6j(1, 1, 1, 1, 1, 1, level=0), ValueError, "level must be at least"),
        (lambda: tqnn.twist(1, level=2.5), TypeError, "level must be an integer"),
        (lambda: tqnn.recoupling_matrix([1, 2], 1, 1, 1), ValueError, "j1 must be one spin"),
        (lambda: tqnn.wigner_d(1, 0, np.nan, 0), ValueError, "beta is NaN"),
        (lambda: tqnn.wigner_d(1e6, 0, 1, 0), tqnn.TooExpensiveError, "the matrices"),
        (lambda: tqnn.recoupling_matrix(*[1e7] * 4), tqnn.TooExpensiveError, "the matrix"),
        (lambda: tqnn.wigner_6j(*[1e8] * 6), tqnn.TooExpensiveError, "exact sum"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
