"""The laws of gates, braids and the Jones polynomial, for SU(2) and levels 1 to 8."""

import cmath
import math
from itertools import product

import numpy as np
import pytest

import tqnn
from tests.fusion.oracles import random_circuit
from tqnn import ExchangeCircuit, jones, r_symbol

LEVELS = [None, *range(1, 9)]
each_level = pytest.mark.parametrize("level", LEVELS)
each_sector = pytest.mark.parametrize(("strands", "total"), [(8, 0), (5, 0.5)])


def matrix(strands, pairs, level, total=0, angles=()):
    circuit = ExchangeCircuit(strands, pairs, level, total_spin=total)
    return circuit.state(angles, initial=np.eye(circuit.dimension)).T


def projector(strands, i, level, total=0):
    gate = matrix(strands, [(i, i + 1)], level, total, [np.pi / 2])
    return (np.eye(len(gate)) - 1j * gate) / 2


def close(a, b):
    np.testing.assert_allclose(a, b, atol=1e-13)


@each_level
def test_the_paths_are_all_that_the_fusion_rule_allows(level):
    walks = (np.cumsum([0, *steps]) for steps in product((-1, 1), repeat=10))
    allowed = [w for w in walks if w[-1] == 0 <= w.min() and w.max() <= (level or 10)]
    assert (2 * ExchangeCircuit(10, [], level).paths).tolist() == np.array(allowed).tolist()


@each_level
@each_sector
def test_unitarity(level, strands, total):
    pairs, angles, _ = random_circuit(strands, 12)
    U = matrix(strands, pairs, level, total, angles)
    close(U.conj().T @ U, np.eye(len(U)))


@each_level
@each_sector
def test_temperley_lieb_relations(level, strands, total):
    loop = tqnn.quantum_dimension(0.5, level)
    e = [loop * projector(strands, i, level, total) for i in range(strands - 1)]
    for i, j in product(range(strands - 1), repeat=2):
        if abs(i - j) == 1:
            close(e[i] @ e[j] @ e[i], e[i])
        else:
            close(e[i] @ e[j], loop * e[i] if i == j else e[j] @ e[i])


@each_level
def test_a_projector_is_the_recoupling_of_the_singlet(level):
    F, paths = tqnn.recoupling_matrix(*[0.5] * 4, level), ExchangeCircuit(4, [], level).paths
    assert len(F) == len(paths)
    close(projector(4, 1, level), np.outer(F[:, 0], F[:, 0]) * np.outer(*[np.sign(F[:, 0])] * 2))


@each_level
@each_sector
def test_yang_baxter(level, strands, total):
    for i in range(strands - 2):
        a, b = ("over", i), ("over", i + 1)
        close(matrix(strands, [a, b, a], level, total), matrix(strands, [b, a, b], level, total))
        over, under = (matrix(strands, [(way, i)], level, total) for way in ("over", "under"))
        close(over @ under, np.eye(len(over)))


@each_level
def test_a_braid_has_the_phases_of_the_r_matrix_and_carries_distant_strands(level):
    P, (singlet, triplet) = projector(6, 2, level), r_symbol(0.5, 0.5, [0, 1], level)
    close(matrix(6, [("over", 2)], level), singlet * P + triplet * (np.eye(len(P)) - P))
    spelt = [("over", 1), ("over", 2), (3, 4), ("under", 2), ("under", 1)]
    close(matrix(6, [(4, 1)], level, 0, [0.3]), matrix(6, spelt, level, 0, [0.3]))


@each_level
def test_hexagon_and_ribbon(level):
    spins = np.arange(min(level or 4, 4) + 1) / 2

    def channels(a, b, c, d):
        """Of a and b, where that and c can fuse to d."""
        x = np.arange(9) / 2
        return x[tqnn.theta_symbol(a, b, x, level) * tqnn.theta_symbol(x, c, d, level) != 0]

    for a, b, c, d in product(spins, repeat=4):
        e, f, g = channels(a, c, b, d), channels(a, b, c, d), channels(b, c, a, d)
        F = [
            tqnn.recoupling_matrix(*order, d, level) for order in ((a, c, b), (c, a, b), (a, b, c))
        ]
        for way in (lambda r: r, np.conj) if len(e) else ():
            left = way(r_symbol(c, a, e, level))[:, None] * F[0] * way(r_symbol(c, b, g, level))
            close(left, F[1] * way(r_symbol(c, f, d, level)) @ F[2])
    for a, b, c in product(spins, repeat=3):
        if phase := r_symbol(a, b, c, level):
            twists = tqnn.twist([a, b, c], level)
            close(phase * r_symbol(b, a, c, level), twists[2] / (twists[0] * twists[1]))


def random_braid(random, strands, length):
    return (random.integers(1, strands, length) * random.choice([-1, 1], length)).tolist()


@each_level
def test_jones_of_the_simplest_links(level):
    root = cmath.exp(1j * math.pi / (level + 2)) if level else 1
    t, circle = root**2, -root - 1 / root
    close([jones([], level), jones([1], level), jones([-2, 1], level)], 1)
    close([jones([], level, 2), jones([1, -1], level), jones([2], level)], circle)
    close(jones([1, 1, 1], level), t + t**3 - t**4)
    close(jones([1, 1], level, strands=3), circle * (-root - root**5))


@each_level
def test_jones_is_invariant_under_markov_moves(level, backend):
    random = np.random.default_rng(level or 0)
    word, other = random_braid(random, 5, 14), random_braid(random, 5, 3)
    conjugated = [*other, *word, *(-i for i in other[::-1])]
    moved = [conjugated, word[5:] + word[:5], [*word, 5], [*word[:4], -5, *word[4:]]]
    close([jones(braid, level, backend=backend) for braid in moved], jones(word, level, 5))


def closure(word, strands):
    """The crossings' signs, and those that each component meets: negative where it passes under."""
    components, waiting = [], set(range(strands))
    while waiting:
        components.append(met := [])
        place = min(waiting)
        while place in waiting:
            waiting.remove(place)
            for number, i in enumerate(word, start=1):
                if place in (abs(i) - 1, abs(i)):
                    met.append(number if (place < abs(i)) == (i > 0) else -number)
                    place = 2 * abs(i) - 1 - place
    return np.sign(word).tolist(), components


def test_jones_is_reginas_on_sixty_knots_and_links():
    regina, random, seen = pytest.importorskip("regina"), np.random.default_rng(0), set()
    while len(seen) < 60:
        strands = int(random.integers(2, 7))
        word = [*range(1, strands), *random_braid(random, strands, int(random.integers(3, 14)))]
        polynomial = regina.Link.fromData(*closure(word, strands)).jones()  # In the root of t.
        seen.add(str(polynomial))
        powers = range(polynomial.minExp(), polynomial.maxExp() + 1)
        for level in (1, 2, 3, 5, 8, 40):
            root = cmath.exp(1j * math.pi / (level + 2))
            theirs = sum(int(str(polynomial[n])) * root**n for n in powers)
            assert jones(word, level) == pytest.approx(theirs, abs=1e-11)


def test_jones_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="counted from 1"):
        jones([1, 0], 3)
    with pytest.raises(ValueError, match="strands must be at least 4"):
        jones([3], 3, strands=3)
    with pytest.raises(TypeError, match="must be an integer"):
        jones([1.5], 3)
    with pytest.raises(tqnn.TooExpensiveError, match="fewer strands"):
        jones(range(1, 60), 9)


def test_strands_that_cross_nothing_cost_nothing():
    circle, trefoil = -2 * np.cos(np.pi / 7), tqnn.jones([1, 1, 1], 5)
    assert tqnn.jones([40] * 3 + [90] * 3, 5) == pytest.approx(trefoil**2 * circle**88)
    with pytest.raises(ValueError, match="beyond the float range"):
        tqnn.jones([1], 3, 1500)
