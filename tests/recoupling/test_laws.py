"""One suite of laws, run over SU(2) and several levels."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest

import tqnn

LEVELS = [None, 1, 2, 3, 5, 8, 17, 60]
pytestmark = pytest.mark.parametrize("level", LEVELS)


def channels(a, b, level):
    top = a + b if level is None else min(a + b, level - a - b)
    return np.arange(abs(a - b), top + 0.25)


def shared(a, b, c, d, level):
    return np.intersect1d(channels(a, b, level), channels(c, d, level))


def couplable(level, count, top=6, seed=0):
    """Spins (j1, j2, j3, j) that have at least one channel."""
    random = np.random.default_rng(seed)
    while count:
        spins = random.integers(0, min(2 * top, level or 2 * top) + 1, 4) / 2
        if len(shared(*spins, level)):
            count -= 1
            yield spins


def racah(spins, level):
    """Racah's formula as it is printed, with enough digits for any cancellation here."""
    a, b, c, d, e, f = spins
    with mpmath.workdps(80):
        step = level and mpmath.pi / (level + 2)
        factorials = [mpmath.mpf(1)]
        for n in range(1, int(sum(spins)) + 3):
            factorials.append(
                factorials[-1] * (mpmath.sin(n * step) / mpmath.sin(step) if level else n)
            )

        def product(*ns):
            return mpmath.fprod(factorials[int(n)] for n in ns)

        triples = (a, b, c), (a, e, f), (d, b, f), (d, e, c)
        lows, highs = [sum(t) for t in triples], [a + b + d + e, a + c + d + f, b + c + e + f]
        total = mpmath.fsum(
            (-1) ** s * product(s + 1) / product(*(s - t for t in lows), *(q - s for q in highs))
            for s in range(int(max(lows)), int(min(*highs, level or math.inf)) + 1)
        )
        for t in triples:
            total *= mpmath.sqrt(product(*(sum(t) - 2 * j for j in t)) / product(sum(t) + 1))
        return float(total)


def test_the_6j_is_racahs_formula(level):
    random = np.random.default_rng(1)
    for a, b, c, d in couplable(level, 60, top=25):
        x, y = random.choice(shared(a, b, c, d, level)), random.choice(shared(b, c, a, d, level))
        found = tqnn.wigner_6j(a, b, x, c, d, y, level)
        assert found == pytest.approx(racah((a, b, x, c, d, y), level), rel=1e-10, abs=1e-15)


def test_orthogonality(level):
    for spins in couplable(level, 40, top=40):
        matrix = tqnn.recoupling_matrix(*spins, level)
        np.testing.assert_allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-12)


def test_the_matrix_holds_the_weighted_6j(level):
    for a, b, c, d in couplable(level, 30):
        x, y = shared(a, b, c, d, level)[:, None], shared(b, c, a, d, level)
        weights = tqnn.quantum_dimension(x, level) * tqnn.quantum_dimension(y, level)
        expected = (-1) ** (a + b + c + d) * weights**0.5 * tqnn.wigner_6j(a, b, x, c, d, y, level)
        np.testing.assert_allclose(tqnn.recoupling_matrix(a, b, c, d, level), expected, atol=1e-13)


def test_pentagon(level):
    random, checked = np.random.default_rng(2), 0
    while checked < 25:
        a, b, c, d, e, f = random.integers(0, min(7, level or 7) + 1, 6) / 2
        options = [shared(a, d, c, b, level), shared(c, f, e, d, level), shared(e, a, b, f, level)]
        if not all(map(len, options)):
            continue
        p, q, r = map(random.choice, options)
        x = channels(a, b, level)
        terms = tqnn.quantum_dimension(x, level) * tqnn.wigner_6j(a, b, x, c, d, p, level)
        terms *= tqnn.wigner_6j(c, d, x, e, f, q, level) * tqnn.wigner_6j(e, f, x, b, a, r, level)
        signs = np.cos(np.pi * (a + b + c + d + e + f + p + q + r + x))
        product = tqnn.wigner_6j(p, q, r, e, a, d, level) * tqnn.wigner_6j(p, q, r, f, b, c, level)
        assert terms @ signs == pytest.approx(product, abs=1e-13)
        checked += product != 0


def test_tetrahedral_and_regge_symmetries(level):
    for a, b, c, d in couplable(level, 8):
        x, y = shared(a, b, c, d, level)[-1], shared(b, c, a, d, level)[0]
        value = pytest.approx(tqnn.wigner_6j(a, b, x, c, d, y, level), abs=1e-14)
        for (p, s), (q, t), (r, u) in itertools.permutations([(a, c), (b, d), (x, y)]):
            for spins in (p, q, r, s, t, u), (s, t, r, p, q, u), (s, q, u, p, t, r):
                assert tqnn.wigner_6j(*spins, level) == value
        half = (a + b + c + d) / 2
        assert tqnn.wigner_6j(half - a, half - b, x, half - c, half - d, y, level) == value


def test_racahs_identity_ties_the_twist_to_the_6j(level):
    """The hexagon: braiding past a pair is braiding past each of the two."""
    for a, b, c, d in couplable(level, 20):

        def braid(i, j, k):
            spin = (k * (k + 1) - i * (i + 1) - j * (j + 1)) / ((level or math.inf) + 2)
            phase = np.exp(1j * np.pi * (spin + i + j - k))
            ratio = tqnn.twist(k, level) / tqnn.twist(i, level) / tqnn.twist(j, level)
            np.testing.assert_allclose(phase**2, ratio, atol=1e-13)
            return np.diag(phase)

        def move(*spins, d=d):
            return tqnn.recoupling_matrix(*spins, d, level)

        pair = shared(b, c, a, d, level)
        left = braid(a, b, shared(a, b, c, d, level)) @ move(b, a, c)
        left = left @ braid(a, c, shared(a, c, b, d, level))
        right = move(a, b, c) @ braid(a, pair, d + 0 * pair) @ move(b, c, a)
        np.testing.assert_allclose(left, right, atol=1e-12)


def test_dimensions_obey_the_fusion_rule(level):
    for a, b, _, _ in couplable(level, 20):
        product = tqnn.quantum_dimension(a, level) * tqnn.quantum_dimension(b, level)
        assert tqnn.quantum_dimension(channels(a, b, level), level).sum() == pytest.approx(product)


def test_a_link_of_spin_zero_reduces_each_net_to_the_one_before(level):
    for a, b, _, _ in couplable(level, 20):
        loop = (-1) ** (2 * a) * tqnn.quantum_dimension(a, level)
        assert tqnn.theta_symbol(a, a, 0, level) == pytest.approx(loop)
        c = channels(a, b, level)
        np.testing.assert_allclose(
            tqnn.tetrahedron_symbol(a, b, c, b, a, 0, level), tqnn.theta_symbol(a, b, c, level)
        )


def test_theta_obeys_wenzls_recursion(level):
    """Closing one strand of the projector on a + b gives the ratio of two loops."""
    for a, b, _, _ in couplable(level, 20):
        if a + b in channels(a, b, level):
            loop = (-1) ** (2 * (a + b)) * tqnn.quantum_dimension(a + b, level)
            assert tqnn.theta_symbol(a, b, a + b, level) == pytest.approx(loop)


def test_large_levels_tend_to_su2(level):
    for a, b, c, d in couplable(level, 5):
        exact = tqnn.recoupling_matrix(a, b, c, d)
        for large in (10**3, 10**5, 10**9):
            found = tqnn.recoupling_matrix(a, b, c, d, large)
            np.testing.assert_allclose(found, exact, atol=1e3 / large**2 + 1e-13)


def test_what_is_inadmissible_is_zero(level):
    assert tqnn.wigner_6j(1, 1, 3, 1, 1, 1, level) == 0
    assert tqnn.tetrahedron_symbol(*[0.5] * 6, level) == tqnn.theta_symbol(1, 1, 0.5, level) == 0
    assert tqnn.recoupling_matrix(1, 1, 1, 0.5, level).shape == (0, 0)
    if level:
        assert tqnn.wigner_6j(*[level // 3 + 1] * 6, level) == 0
        assert tqnn.quantum_dimension(level / 2 + 1.5, level) == tqnn.twist(level, level) == 0


def test_threads_and_callers_cannot_disturb_each_other(level):
    cases = list(couplable(level, 40, top=200))
    expected = [tqnn.recoupling_matrix(*spins, level).copy() for spins in cases]

    def read_and_spoil(spins):
        matrix = tqnn.recoupling_matrix(*spins, level)
        copy, matrix[:] = matrix.copy(), np.nan
        return copy

    with ThreadPoolExecutor(4) as pool:
        for found, wanted in zip(pool.map(read_and_spoil, cases * 2), expected * 2, strict=True):
            np.testing.assert_array_equal(found, wanted)
