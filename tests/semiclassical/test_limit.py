import math

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import tqnn
from tests.support import random_model
from tqnn.semiclassical._narrowing import narrowing

pytestmark = pytest.mark.filterwarnings("ignore:the model gives", "ignore:outlying rows")


def test_critical_spin_of_one_link_equals_the_binomial_answer(backend):
    X = np.array([[-1.0], [1.0], *[[0.125]] * 98])
    # At odd 2J there are no ties, and at even 2J agreement is lower than just before.
    two_spins = np.arange(1, 400, 2)
    agreement = 0.02 + 0.98 * stats.binom.sf(two_spins // 2, two_spins, 0.5625)
    expected = two_spins[np.argmax(agreement >= 0.9)] / 2
    found = tqnn.critical_spin(tqnn.FeedForward([[[1.0]]], [[0.0]]), X, backend=backend)
    assert found == pytest.approx(expected, rel=0.2)


def test_shots_agree_on_nine_inputs_in_ten_at_the_critical_spin():
    model, X = random_model((8, 6, 4), rows=300)
    spin = tqnn.critical_spin(model, X)
    at, below = (
        np.mean(tqnn.quantize(model, X, j).sample(X).argmax(axis=2) == model(X).argmax(axis=1))
        for j in (spin, spin / 2)
    )
    assert at == pytest.approx(0.9, abs=0.015)
    assert below < 0.89


def test_critical_spin_ignores_the_scale_of_a_relu_unit():
    model, X = random_model((8, 6, 4), "relu", rows=300)
    factors = np.array([1e-3, 7, 1, 0.3, 1e4, 2])
    weights = [model.weights[0] * factors[:, None], model.weights[1] / factors]
    rescaled = tqnn.FeedForward(weights, [model.biases[0] * factors, model.biases[1]])
    assert tqnn.critical_spin(rescaled, X) == tqnn.critical_spin(model, X)


def test_tied_outputs_have_no_critical_spin():
    _, X = random_model((2, 1))
    assert tqnn.critical_spin(tqnn.FeedForward([np.ones((2, 2))], [[0, 0]]), X) == math.inf


@pytest.mark.parametrize("layer", [0, 1])
def test_measured_weights_scatter_as_their_error_bars_say(layer, backend):
    q = tqnn.quantize(*random_model((20, 16, 8), "relu"), spin=8)
    limit, weights, biases = q.classical_limit(), [], []
    for seed in range(40):
        found = tqnn.measure_weights(q, layer, shots=4, seed=seed, backend=backend)
        weights.append((found.weights - limit.weights[layer]) / found.weight_errors)
        biases.append((found.biases - limit.biases[layer]) / found.bias_errors)
    assert (np.mean(weights), np.std(weights)) == pytest.approx((0, 1), abs=0.05)
    assert (np.mean(biases), np.std(biases)) == pytest.approx((0, 1), abs=0.2)


def test_measured_weights_reach_the_trained_ones():
    model, X = random_model((7, 3))
    found = tqnn.measure_weights(tqnn.quantize(model, X, spin=1e7))
    np.testing.assert_allclose(found.weights, model.weights[0], atol=1e-3)


def test_a_sweep_returns_to_the_classical_model():
    _, X = random_model((6, 1), rows=200)
    y = np.array(list("xyz"))[X[:, :3].argmax(axis=1)]
    model = LogisticRegression().fit(X, y)
    q, spins = tqnn.quantize(model, X), 4.0 ** np.arange(2, 9)
    sweep = tqnn.spin_sweep(q, X, y, spins=spins)
    slopes = np.polyfit(np.log(spins), np.log([sweep.weight_error, sweep.spread]).T, 1)[0]
    assert slopes[0] == pytest.approx(-1, abs=0.1)
    assert slopes[1] == pytest.approx(-0.5, abs=0.02)
    exact = [q.at_spin(16).distribution(X, output).std for output in range(3)]
    assert sweep.spread[0] == pytest.approx(np.sqrt(np.mean(np.square(exact))), rel=0.04)
    assert sweep.agreement[0] < 0.95 < 0.99 < sweep.agreement[-1]
    assert sweep.accuracy[-1] == pytest.approx(model.score(X, y), abs=0.01)
    assert sweep.limit_accuracy[-1] == model.score(X, y)
    assert tqnn.spin_sweep(q, X, spins=[1]).accuracy is None


@pytest.mark.parametrize(("sizes", "exact"), [((6, 5, 2), True), ((6, 20, 20, 2), False)])
def test_densities_are_normalised_and_say_whether_they_are_exact(sizes, exact):
    model, X = random_model(sizes)
    found = narrowing(tqnn.quantize(model, X), X[:1], [16, 1024], 0, "exact", "numpy")
    for curve in found.densities:
        assert curve.exact == exact
        assert curve.density.sum() * np.diff(curve.values)[0] == pytest.approx(1, abs=1e-3)
    assert curve.mean == pytest.approx(found.classical, abs=curve.std / 2)
