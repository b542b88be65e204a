import functools
import itertools
import math

import numpy as np
import pytest
import sympy
from sympy.physics.wigner import clebsch_gordan

import tqnn


def perceptron(two_spins):
    """One neuron with these doubled spins, whose inputs are the cosines u."""
    model = tqnn.FeedForward([[two_spins]], [[0]])
    X = np.outer([-1, 1], np.ones(len(two_spins)))
    return tqnn.quantize(model, X, spin=max(map(abs, two_spins)) / 2)


def coupling_chains(two_spins):
    chains = [[abs(two_spins[0])]]
    for b in map(abs, two_spins[1:]):
        chains = [[*c, n] for c in chains for n in range(abs(c[-1] - b), c[-1] + b + 1, 2)]
    return chains


@functools.cache
def coefficient(*doubled):
    return clebsch_gordan(*(sympy.Rational(n, 2) for n in doubled)).evalf(80)


def sympy_amplitude(two_spins, cosines, chain, two_m):
    state, before = {0: 1}, 0
    for signed, u, after in zip(two_spins, cosines, chain, strict=True):
        n, p = abs(signed), (1 + int(np.sign(signed)) * sympy.Rational(u)) / 2
        following = dict.fromkeys(range(-after, after + 1, 2), 0)
        for k in range(n + 1):
            factor = sympy.sqrt((math.comb(n, k) * p**k * (1 - p) ** (n - k)).evalf(80))
            for m, value in state.items():
                if (total := m + 2 * k - n) in following:
                    following[total] += (
                        value * factor * coefficient(before, n, after, m, 2 * k - n, total)
                    )
        state, before = following, after
    return float(state[two_m])


@pytest.mark.parametrize(
    ("two_spins", "cosines"),
    [
        ([3], [0.2]),
        ([1, 1], [0.5, -0.25]),
        ([2, -3, 1], [0.3, 0.9, -0.6]),
        ([-2, 1, 3, -2], [1.0, -1.0, 0.1, 0.7]),
    ],
)
def test_amplitudes_equal_sympy_and_their_squares_sum_to_the_distribution(two_spins, cosines):
    q, most = perceptron(two_spins), sum(map(abs, two_spins))
    squares = np.zeros(most + 1)
    for chain in coupling_chains(two_spins):
        for two_m in range(-chain[-1], chain[-1] + 1, 2):
            found = complex(q.neuron(0, 0).amplitude(cosines, np.divide(chain[1:], 2), two_m / 2))
            assert found == pytest.approx(
                sympy_amplitude(two_spins, cosines, chain, two_m), abs=1e-13
            )
            squares[(two_m + most) // 2] += abs(found) ** 2
    np.testing.assert_allclose(squares, q.distribution(cosines).probabilities, rtol=0, atol=1e-13)


def test_a_hidden_neuron_skips_its_links_of_spin_zero():
    model = tqnn.FeedForward([np.eye(3), [[2, 0, -1]]], [np.zeros(3), [0]], "identity")
    neuron = tqnn.quantize(model, [[-1] * 3, [1] * 3], spin=1).neuron(1, 0)
    assert (neuron.sources.tolist(), neuron.spins.tolist()) == ([0, 2], [1, -0.5])
    expected = sympy_amplitude([2, -1], [0.1, 0.3], [2, 1], 1)
    assert float(neuron.amplitude([0.1, 0.2, 0.3], [0.5], 0.5)) == pytest.approx(expected)


def test_a_neuron_without_links_has_amplitude_one():
    q = tqnn.quantize(tqnn.FeedForward([[[0.0]]], [[0]]), [[0], [1]])
    assert float(q.neuron(0, 0).amplitude([0.5], [], 0)) == 1


@pytest.mark.parametrize(("couplings", "m"), [([3], 0), ([0.5], 0.5), ([1], 2), ([1], 0.5)])
def test_an_inadmissible_coupling_is_an_exact_zero(couplings, m):
    amplitude = perceptron([2, 2]).neuron(0, 0).amplitude([0.1, 0.2], couplings, m)
    assert (amplitude.log_abs, amplitude.phase, amplitude.rel_error) == (-math.inf, 0, 0)


@pytest.mark.parametrize("m", [3200, 1600, -2000])
def test_parallel_states_couple_to_one_coherent_state_far_below_the_float_range(m):
    neuron = perceptron([64] * 100).neuron(0, 0)
    amplitude = neuron.amplitude(np.full(100, -0.5), 32 * np.arange(2, 101), m)
    up = 3200 + m
    expected = (math.log(math.comb(6400, up) * 3 ** (6400 - up)) - 6400 * math.log(4)) / 2
    assert amplitude.phase == 1
    assert abs(amplitude.log_abs - expected) <= amplitude.rel_error < 1e-8


def test_rel_error_covers_the_true_error_through_cancellation():
    neuron, errors = perceptron([16, 16]).neuron(0, 0), []
    for gap, two_j, two_m in itertools.product([0.5, 0.125, 2**-6], [0, 8, 16, 32], [0, -6]):
        if abs(two_m) <= two_j:
            cosines = [0.25, 0.25 + gap]
            found = neuron.amplitude(cosines, [two_j / 2], two_m / 2)
            exact = sympy_amplitude([16, 16], cosines, [16, two_j], two_m)
            errors.append(found.rel_error)
            assert not found.phase or abs(float(found) - exact) <= found.rel_error * abs(found)
    assert min(errors) < 1e-12
    assert max(errors) > 1e-2
