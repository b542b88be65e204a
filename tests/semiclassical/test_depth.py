"""The expansion, the slices, the saddle point and histories, against contraction and shots."""

import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

import tqnn
from tests.hosting.architectures import build
from tests.support import random_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ACTIVATIONS = ["relu", "tanh", "logistic", "step", "identity", "gelu", "silu", "leaky_relu(0.2)"]


def quantized(sizes, activation="relu", spin=8):
    model, X = random_model(sizes, activation)
    return tqnn.quantize(model, X, spin), X


@pytest.mark.parametrize("sizes", [(9, 3), (30, 12, 3)])
def test_moments_are_those_of_the_contraction(sizes, backend):
    q, X = quantized(sizes)
    found = tqnn.output_moments(q, X[:5], backend=backend)
    exact = [q.distribution(X[:5], output) for output in range(3)]
    allowed = 1e-9 if len(sizes) == 2 else 0.005
    assert np.abs((found.mean.T - [each.mean for each in exact]) / found.std.T).max() < allowed
    np.testing.assert_allclose(found.std.T, [each.std for each in exact], allowed)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_deep_chain_has_the_covariances_and_classes_of_its_shots(activation, backend):
    q, X = quantized((20, 40, 4) if activation == "step" else (20, 40, 40, 30, 4), activation)
    found, shots = tqnn.output_moments(q, X[:2], backend=backend), q.sample(X[:2], 10_000)
    assert np.abs((found.mean - shots.mean(axis=0)) / found.std).max() < 0.06
    for row, covariance in enumerate(found.covariance):
        errors = (covariance - np.cov(shots[:, row].T)) / np.outer(*found.std[[row, row]])
        assert np.abs(errors).max() < 0.06
    shares = (shots.argmax(axis=2)[..., None] == np.arange(4)).mean(axis=0)
    assert np.abs(tqnn.class_probabilities(q, X[:2], backend=backend) - shares).max() < 0.025


def test_the_expansion_warns_and_stays_finite_where_spins_are_few():
    q, X = quantized((3, 3, 3, 2), spin=0.5)
    rows = np.vstack([X, 1e6 * X])
    with pytest.warns(UserWarning, match="rough on"):
        found = tqnn.class_probabilities(q, rows)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    with pytest.warns(UserWarning, match="rough on"):
        assert np.isfinite(tqnn.output_moments(q, rows).covariance).all()
    sharp = q.at_spin(1e12)
    assert (
        tqnn.class_probabilities(sharp, X).argmax(1) == sharp.classical_limit()(X).argmax(1)
    ).all()


def test_steps_in_a_row_never_become_gaussian():
    q, X = quantized((20, 40, 40, 4), "step", spin=1000)
    with pytest.warns(UserWarning, match="rough at any spin"):
        tqnn.output_moments(q, X[:1])


def test_other_models_say_that_their_moments_are_of_shots():
    model, X = random_model((20, 30, 3), "tanh")
    hosted = tqnn.quantize(model.to_torch(), X, 8, select=lambda z: z)
    found = tqnn.output_moments(hosted, X[:3], shots=4000)
    expected = tqnn.output_moments(q := tqnn.quantize(model, X, 8), X[:3])
    assert (found.shots, expected.shots) == (4000, None)
    np.testing.assert_allclose(
        found.covariance, expected.covariance, atol=0.1 * expected.std.max() ** 2
    )
    chances = tqnn.class_probabilities(hosted, X[:3], shots=4000)
    np.testing.assert_allclose(chances, tqnn.class_probabilities(q, X[:3]), atol=0.035)
    model, X = build("GPT-2")
    assert tqnn.class_probabilities(tqnn.quantize(model, X), X, shots=3).shape == (8, 6, 30)
    with pytest.raises(ValueError, match="chain of dense layers"):
        tqnn.least_action(hosted, np.zeros((1, 20)))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_critical_spin_of_the_expansion_is_that_of_shots(task):
    model, X = random_model((20, 30, 30, 4), "tanh", rows=100)
    quick, drawn = (
        tqnn.critical_spin(model, X, method=m, task=task) for m in ("expansion", "semiclassical")
    )
    assert quick == pytest.approx(drawn, rel=0.2)


def test_slices_agree_with_contraction_as_often_as_their_errors_claim():
    q, X = quantized((6, 5, 2), "tanh", spin=4)
    exact = q.distribution(X[0], 1)
    likely, misses = exact.probabilities > 0.01, []
    for seed in range(40):
        found = q.distribution(X[0], 1, slices=100, seed=seed)
        misses.append((found.probabilities - exact.probabilities)[likely] / found.errors[likely])
    assert np.array_equal(found.values, exact.values)
    assert 0.6 < np.mean(np.abs(misses) < 1) < 0.76
    assert 0.9 < np.mean(np.abs(misses) < 2) < 0.99
    assert exact.errors is None


def test_slices_reach_any_depth_on_any_worker(backend):
    q, X = quantized((20, 20, 20, 20, 3), spin=16)
    with pytest.raises(tqnn.TooExpensiveError, match="slices="):
        q.distribution(X[0])
    found = q.distribution(X[:2], -1, slices=300, backend=backend)
    moments = tqnn.output_moments(q, X[:2])
    np.testing.assert_allclose(found.probabilities.sum(axis=1), 1)
    assert np.abs((found.mean - moments.mean[:, -1]) / found.std).max() < 4 / 300**0.5
    with ThreadPoolExecutor(2) as pool:
        pooled = q.distribution(X[:2], -1, slices=300, backend=backend, executor=pool)
    assert np.array_equal(pooled.probabilities, found.probabilities)


def test_without_a_hidden_layer_slices_are_exact():
    q, X = quantized((5, 2))
    found = q.distribution(X[0], slices=2)
    np.testing.assert_allclose(found.probabilities, q.distribution(X[0]).probabilities)
    assert not found.errors.any()


def tail(q, x):
    """By sums of positive terms alone, for one hidden layer and a lone output."""
    hidden, last = q._inside.dense_layers()

    def counts(spins, chances):
        found = np.ones(1)
        for n, p in zip(spins, chances, strict=True):
            found = np.convolve(
                found, stats.binom.pmf(range(abs(n) + 1), abs(n), p if n > 0 else 1 - p)
            )
        return found

    sums = []
    for a, spins in enumerate(hidden.two_spins):
        weights = counts(spins, hidden.up_chances(x))
        values = hidden.select(slice(a, a + 1)).read(np.arange(len(weights))[:, None])
        p, n = last.select(slice(1), slice(a, a + 1)).up_chances(values), last.two_spins[0, a]
        sums.append(weights @ stats.binom.pmf(range(abs(n) + 1), abs(n), p if n > 0 else 1 - p))
    total = np.ones(1)
    for each in sums:
        total = np.convolve(total, each)
    positive = last.read(np.arange(len(total))[:, None])[:, 0] > 0
    return total[positive != (q.classical_limit()(x)[0] > 0)].sum()


@pytest.mark.parametrize("activation", ["relu", "tanh", "gelu"])
def test_flips_are_the_exact_tail_down_to_1e_12(activation):
    q, X = quantized((8, 6, 1), activation)
    actions, misses, tails = tqnn.least_action(q, X).action, [], []
    for row in np.argsort(actions)[[10, 20, 30]]:
        for aim in (1, 8, 16, 26):
            trial = q.at_spin(min(math.ceil(8 * aim / actions[row]), 1000))
            found = tqnn.flip_probability(trial, X[row], seed=aim)
            tails.append(tail(trial, X[row]))
            misses.append((found.value - tails[-1]) / (found.value * found.rel_error))
            assert found.rel_error < 0.2
    assert min(tails) < 1e-12
    assert np.abs(misses).max() < 3.5
    assert 0.4 < np.std(misses) < 1.7


def test_the_action_is_the_rate_at_which_flips_die_out():
    q, X = quantized((8, 6, 1), "tanh")
    x = X[np.argsort(tqnn.least_action(q, X).action)[-10]]
    spins = 200, 400
    actions = [tqnn.least_action(q.at_spin(j), [x]).action[0] for j in spins]
    logs = [math.log(tail(q.at_spin(j), x) * j**0.5) for j in spins]
    assert actions[1] == pytest.approx(2 * actions[0], rel=0.02)
    assert logs[0] - logs[1] == pytest.approx(actions[1] - actions[0], rel=0.02)


def test_the_action_of_a_perceptron_is_a_legendre_transform():
    q, X = quantized((7, 3), spin=20)
    (layer,), found = q._inside.dense_layers(), tqnn.least_action(q, X[:6])
    for x, action, target in zip(X, found.action, found.target, strict=False):
        own, p, rates = q.classical_limit()(x).argmax(), layer.up_chances(x), {}
        for rival in {0, 1, 2} - {own}:
            aim = np.eye(3)[rival] - np.eye(3)[own]

            def log_mean(t, aim=aim, p=p):
                tilts = np.sign(layer.two_spins) * (t * aim * layer.scale / 20)[:, None]
                return t * aim @ layer.floor + np.sum(
                    np.abs(layer.two_spins) * np.log(1 - p + p * np.exp(tilts))
                )

            rates[rival] = -optimize.minimize_scalar(log_mean, bounds=(0, 300)).fun
        assert (action, target) == (
            pytest.approx(min(rates.values()), 1e-3),
            min(rates, key=rates.get),
        )


def test_two_rivals_that_are_as_near_both_count():
    """Three independent outputs, whose joint tail is a sum over the favourite's count."""
    model = tqnn.FeedForward([np.eye(3)], [np.zeros(3)])
    q, x = tqnn.quantize(model, [[0] * 3, [1] * 3], 100), [0.4, 0.4, 0.7]
    counts = np.arange(201)
    beaten = stats.binom.sf(counts - 1, 200, 0.4)
    expected = stats.binom.pmf(counts, 200, 0.7) @ (2 * beaten - beaten**2)
    found = [tqnn.flip_probability(q, x, 300, seed) for seed in range(30)]
    values, errors = np.array([(each.value, each.value * each.rel_error) for each in found]).T
    assert expected < 1e-8
    assert values.mean() == pytest.approx(expected, rel=3 * errors.mean() / expected / 30**0.5)
    assert values.std() == pytest.approx(errors.mean(), rel=0.35)


def test_flips_of_a_deep_chain_are_as_frequent_as_among_shots():
    q, X = quantized((10, 12, 12, 10), spin=64)
    x = X[np.abs(tqnn.least_action(q, X).action - 3).argmin()]
    flips = q.sample([x], 100_000)[:, 0].argmax(axis=1) != q.classical_limit()(x).argmax()
    found = tqnn.flip_probability(q, x, 4000)
    error = math.hypot(found.value * found.rel_error, flips.std() / 100_000**0.5)
    assert abs(found.value - flips.mean()) < 3 * error < 0.3 * found.value


def test_a_certain_class_never_flips():
    q = tqnn.quantize(tqnn.FeedForward([[[1.0]]], [[5.0]]), [[-1], [1]], 4)
    found = tqnn.least_action(q, [[0.0], [1.0]])
    assert (found.action.tolist(), found.target.tolist()) == ([math.inf] * 2, [-1, -1])
    assert tqnn.flip_probability(q, [0.0]).value == 0


@pytest.mark.parametrize(("sizes", "spin"), [((64, 1), 8), ((4, 3, 2), 2), ((4, 3, 2), 0.5)])
def test_a_history_has_the_value_of_its_amplitude(sizes, spin):
    q, X = quantized(sizes, "tanh", spin)
    for seed in range(1 if spin == 8 else 6):
        history = q.history(X[seed], seed)
        value, amplitude = tqnn.evaluate(history.network), history.amplitude
        assert value.log_abs == pytest.approx(amplitude.log_abs, abs=1e-10)
        assert value.phase == pytest.approx(amplitude.phase, abs=1e-10)
    assert len(tqnn.draw(history.network).axes) == 1


def test_histories_come_as_often_as_their_squared_amplitudes_say():
    model = tqnn.FeedForward([[[2, -1], [0, 1]], [[1, -1]]], [[0.1, 0], [0]], "tanh")
    q, x = tqnn.quantize(model, [[-1, -1], [1, 1], [1, -1], [-1, 1]], 1), [0.3, -0.4]
    layers, weights, outputs = q._inside.dense_layers(), {}, Counter()

    def outcomes(layer, index, inputs):
        neuron = q.neuron(layer, index)
        for couplings in product(np.arange(5) / 2, repeat=len(neuron.spins) - 1):
            for m in np.arange(-4, 5) / 2:
                if weight := float(neuron.amplitude(inputs, couplings, m)) ** 2:
                    yield (*couplings, m), weight

    for (first, a), (second, b) in product(outcomes(0, 0, x), outcomes(0, 1, x)):
        hidden = layers[0].read(np.array([first[-1], second[-1]]) + layers[0].most / 2)
        for last, c in outcomes(1, 0, hidden):
            weights[first, second, last] = a * b * c
            outputs[last[-1]] += a * b * c
    assert sum(weights.values()) == pytest.approx(1)
    np.testing.assert_allclose(
        [outputs[m] for m in sorted(outputs)], q.distribution(x).probabilities
    )
    seen = Counter()
    for seed in range(1000):
        h = q.history(x, seed)
        pairs = zip([*h.couplings[0], *h.couplings[1]], np.hstack(h.projections), strict=True)
        seen[key := tuple((*couplings, m) for couplings, m in pairs)] += 1
        assert float(h.amplitude) ** 2 == pytest.approx(weights[key])
    common = [key for key in weights if weights[key] > 0.005]
    counts, shares = [seen[key] for key in common], [weights[key] for key in common]
    rest = [*counts, 1000 - sum(counts)], 1000 * np.array([*shares, 1 - sum(shares)])
    assert stats.chisquare(*rest).pvalue > 0.001
    assert h.outputs[0] in q.distribution(x).values


def test_a_step_has_no_slope_to_follow():
    q, X = quantized((4, 3, 2), "step")
    with pytest.raises(ValueError, match="'step' has none"):
        tqnn.flip_probability(q, X[0])
