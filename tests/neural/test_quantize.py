import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.neural_network import MLPClassifier, MLPRegressor

import tqnn
from tests.support import ACTIVATIONS, plain_layers, random_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def with_dead_units(sizes, seed):
    """A ReLU model with a constant input, and a dead unit in each hidden layer."""
    model, X = random_model(sizes, "relu", seed)
    biases = [b + 0.5 for b in model.biases]
    for b in biases[:-1]:
        b[1] = -50
    X[:, 0] = 0.7
    return tqnn.FeedForward(model.weights, biases), X


def test_the_forward_pass():
    names = list(ACTIVATIONS)
    model, X = random_model((3, *[4] * len(names), 2), names)
    expected = X
    for W, b, name in zip(model.weights, model.biases, [*names, "identity"], strict=True):
        expected = ACTIVATIONS[name](expected @ W.T + b)
    np.testing.assert_allclose(model(X), expected)
    np.testing.assert_allclose(model(X[0]), expected[0])


@pytest.mark.parametrize("spin", [0.5, 3, 32, 4096, 1e9])
def test_spins_follow_the_construction_and_the_weight_bound_holds(spin):
    model, X = with_dead_units((6, 5, 4, 3), 0)
    q = tqnn.quantize(model, X, spin=spin)
    limit = q.classical_limit()
    for layer, (j, _, h, s, recovered, _) in enumerate(plain_layers(model, X, spin)):
        assert np.array_equal(q.spins[layer], j)
        np.testing.assert_allclose(limit.weights[layer], recovered, rtol=1e-14)
        bound = s[:, None] / (4 * spin * h)
        assert (abs(limit.weights[layer] - model.weights[layer]) <= bound * (1 + 1e-5)).all()
    assert all(map(np.array_equal, limit.biases, model.biases))


@pytest.mark.parametrize("sizes", [(5, 4, 2), (4, 3, 3, 2)])
@pytest.mark.parametrize("seed", range(4))
def test_rescaling_and_permuting_relu_units_changes_no_distribution(sizes, seed):
    model, X = with_dead_units(sizes, seed)
    random, values = np.random.default_rng(seed), X
    weights, biases = list(model.weights), list(model.biases)
    for layer, width in enumerate(sizes[1:-1]):
        values = np.maximum(values @ model.weights[layer].T + model.biases[layer], 0)
        varies = np.ptp(values, axis=0) > 0
        assert varies.any()
        assert not varies.all()
        factors, order = (
            np.where(varies, 10 ** random.uniform(-3, 3, width), 1),
            random.permutation(width),
        )
        weights[layer] = (weights[layer] * factors[:, None])[order]
        biases[layer] = (biases[layer] * factors)[order]
        weights[layer + 1] = (weights[layer + 1] / factors)[:, order]
    before, after = (
        tqnn.quantize(m, X, spin=5) for m in (model, tqnn.FeedForward(weights, biases))
    )
    for output in range(2):
        inputs = np.stack([X[0], X[1] + 0.4])
        first, second = (q.distribution(inputs, output) for q in (before, after))
        np.testing.assert_allclose(second.values, first.values, atol=1e-10)
        np.testing.assert_allclose(second.probabilities, first.probabilities, atol=1e-12)


def test_rescaling_does_not_break_a_rounding_tie():
    X = np.array([[0, 0], [0.3, 0.3]])
    for factor in np.random.default_rng(0).uniform(0.1, 10, 200):
        model = tqnn.FeedForward([factor * np.array([[4, 3], [4, 1]])], [[0, 0]])
        assert tqnn.quantize(model, X, spin=1).spins[0].tolist() == [[1, 1], [1, 0]]


def test_degenerate_models_and_data_give_the_classical_value():
    zero = tqnn.FeedForward([np.zeros((2, 2)), np.zeros((1, 2))], [[1, -1], [0.25]])
    faint = tqnn.FeedForward([[[1e-320, 1.0]]], [[0.25]])
    for model, X in (
        (zero, [[0, 1], [1, 0]]),
        (faint, [[3, 0], [3, 1]]),
        (faint, [[0, 0], [5e-324, 1]]),
        random_model((2, 3, 1), rows=1),
    ):
        q = tqnn.quantize(model, X, spin=2**12)
        assert q.distribution(X[0]).mean == pytest.approx(model(X[0])[0], abs=1e-3)
        assert q.sample(X, 2)[0, 0, 0] == pytest.approx(model(X[0])[0], abs=1e-3)


def test_clipping_is_reported():
    model, X = random_model((4, 3, 1))
    assert tqnn.quantize(model, X).clipped(X) == [0, 0]
    assert tqnn.quantize(model, X).clipped([[0, 0, 5, -5], [0, 0, 0, 5]])[0] == 3 / 8


def test_a_quantized_model_pickles_and_does_not_share_its_arrays():
    model, X = random_model((4, 3, 1))
    q = tqnn.quantize(model, X)
    expected = q.sample(X, 2)
    with pytest.raises(ValueError, match="read-only"):
        q.spins[0][:] = 0
    assert np.array_equal(pickle.loads(pickle.dumps(q)).sample(X, 2), expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_scikit_learn_classifiers_come_back(classes):
    _, X = random_model((4, 1))
    y = np.array(list("abc"))[X[:, :classes].argmax(axis=1)]
    for model in (Perceptron(), Perceptron(fit_intercept=False), LogisticRegression()):
        limit = tqnn.quantize(model.fit(X, y), X, spin=1e9).classical_limit()
        np.testing.assert_allclose(limit(X).squeeze(), model.decision_function(X), atol=1e-6)
        sparse = tqnn.quantize(model.sparsify(), X, spin=1e9).classical_limit()
        assert np.array_equal(sparse(X), limit(X))
    for activation in ("relu", "tanh", "logistic", "identity"):
        model = MLPClassifier((4, 4), activation, max_iter=5, random_state=0).fit(X, y)
        scores = tqnn.quantize(model, X, spin=1e9).classical_limit()(X)
        chances = expit(np.hstack([-scores, scores])) if classes == 2 else softmax(scores, axis=1)
        np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-6)


def test_a_scikit_learn_regressor_comes_back():
    _, X = random_model((4, 1))
    model = MLPRegressor(hidden_layer_sizes=(4,), max_iter=5, random_state=0).fit(X, X[:, :2])
    limit = tqnn.quantize(model, X, spin=1e9).classical_limit()
    np.testing.assert_allclose(limit(X), model.predict(X), atol=1e-6)
    model.out_activation_ = "exp"
    with pytest.raises(ValueError, match="ends in 'exp'"):
        tqnn.quantize(model, X)
