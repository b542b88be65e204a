import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import expm
from sympy import Rational
from sympy.physics.wigner import clebsch_gordan as sympy_clebsch_gordan

import tqnn
from tqnn.recoupling._clebsch_gordan import coupling_column
from tqnn.recoupling._counting import log_coupling_count


def random_triples(count, top, seed=0):
    random = np.random.default_rng(seed)
    for a, b in random.integers(0, top, (count, 2)).tolist():
        c = int(random.choice(range(abs(a - b), a + b + 1, 2)))
        yield a, b, c, int(random.choice(range(-c, c + 1, 2)))


def test_clebsch_gordan_equals_sympy():
    for a, b, c, m in [*random_triples(60, 9), *random_triples(4, 60)]:
        for m2 in range(-b, b + 1, 2):
            doubled = (a, b, c, m - m2, m2, m)
            expected = float(sympy_clebsch_gordan(*(Rational(n, 2) for n in doubled)))
            assert tqnn.clebsch_gordan(*np.divide(doubled, 2)) == pytest.approx(expected, 1e-14, 0)


def test_clebsch_gordan_broadcasts_and_takes_any_kind_of_number():
    assert tqnn.clebsch_gordan(60, 60.0, np.int8(0), Fraction(0), 0, 0) == pytest.approx(1 / 11)
    table = tqnn.clebsch_gordan(1, 1, [[0], [1], [2]], [1, 0, -1], [-1, 0, 1], 0)
    np.testing.assert_allclose(table @ table.T, np.eye(3), atol=1e-15)


@pytest.mark.parametrize(
    "case", [(1, 1, 3, 0, 0, 0), (0.5, 0, 0.5, 0, 0, 0), (1, 1, 1, 1, 0, 0), (1, 1, 1, 0, 0, 0)]
)
def test_selection_rules_give_exact_zeros(case):
    assert tqnn.clebsch_gordan(*case) == 0


def test_a_coefficient_survives_when_its_square_would_underflow():
    expected = math.exp(-0.5 * math.log(math.comb(1600, 800)))
    assert tqnn.clebsch_gordan(400, 400, 800, 400, -400, 0) == pytest.approx(expected, 1e-12, 0)


@pytest.mark.parametrize("bad", [0.3, -1, math.nan])
def test_a_malformed_spin_is_named(bad):
    with pytest.raises(ValueError, match="j2"):
        tqnn.clebsch_gordan(1, bad, 1, 0, 0, 0)


@pytest.mark.parametrize(("count", "top"), [(300, 12), (40, 120), (4, 900)])
def test_the_recurrence_equals_racahs_sum(count, top):
    for a, b, c, m in random_triples(count, top, seed=1):
        first, logs, signs = coupling_column(a, b, c, m)
        m2 = first + 2 * np.arange(len(logs))
        exact = tqnn.clebsch_gordan(a / 2, b / 2, c / 2, (m - m2) / 2, m2 / 2, m / 2)
        np.testing.assert_allclose(signs * np.exp(logs), exact, rtol=0, atol=1e-14 * top)
        np.testing.assert_allclose((signs * np.exp(logs))[[0, -1]], exact[[0, -1]], rtol=1e-10)


@pytest.mark.parametrize("j", [0, 0.5, 1, 3.5])
@pytest.mark.parametrize("theta", [0, 0.7, math.pi, 4.5, -1])
def test_a_coherent_state_is_the_rotated_highest_weight(j, theta):
    m = np.arange(j, -j - 1, -1)
    raising = np.diag(np.sqrt(j * (j + 1) - m[1:] * (m[1:] + 1)), 1)
    rotation = expm(-0.4j * np.diag(m)) @ expm(-theta * (raising - raising.T) / 2)
    np.testing.assert_allclose(tqnn.coherent_state(j, theta, 0.4), rotation[:, 0], atol=1e-14)


def test_a_large_coherent_state_is_normalised_and_points_along_its_axis():
    weights = abs(tqnn.coherent_state(1000, [1.0, 2.0], 0.3)) ** 2
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-11)
    np.testing.assert_allclose(weights @ np.arange(1000, -1001, -1), 1000 * np.cos([1, 2]))


@pytest.mark.parametrize("links", [0, 1, 2, 3, 5, 40])
@pytest.mark.parametrize("top", [2, 5, 30])
def test_the_coupling_count_equals_repeated_fusion(links, top):
    two_spins = np.random.default_rng(links).integers(0, top, links)
    parts = Counter({0: 1})
    for b in two_spins.tolist():
        previous, parts = parts, Counter()
        for a, count in previous.items():
            parts.update(dict.fromkeys(range(abs(a - b), a + b + 1, 2), count))
    assert log_coupling_count(two_spins) == pytest.approx(math.log(parts.total()), 1e-12, 1e-12)
