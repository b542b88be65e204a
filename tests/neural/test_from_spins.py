"""A chain is its spins, ranges, scales and offsets."""

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tqnn
from tests.support import plain_layers, plain_shot, random_model
from tqnn import QuantizedModel


def four(q):
    return q.spins, q.ranges, q.scales, q.offsets


def test_the_four_lists_are_those_of_the_construction():
    model, X = random_model((5, 4, 3))
    q = tqnn.quantize(model, X, spin=3)
    for (j, c, h, s, _, offset), *ours in zip(plain_layers(model, X, 3), *four(q), strict=True):
        for found, expected in zip(ours, (j, (c - h, c + h), s, offset), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("spin", [0.5, 2.3, [4, 1, 300]])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_from_spins_of_the_four_gives_the_same_shots(spin, activation, backend):
    model, X = random_model((5, 6, 4, 3), activation)
    X[:, 0], X[:, 1] = 3, X[:, 1] + 20
    q = tqnn.quantize(model, X, spin=spin)
    built = QuantizedModel.from_spins(*four(q), spin=q.spin, activation=activation)
    shots = (each.sample(2 * X[:9] - X[9], 20, backend=backend) for each in (built, q))
    np.testing.assert_allclose(*shots, atol=1e-12)
    assert [s.tolist() for s in built.spins] == [s.tolist() for s in q.spins]
    assert built.topology().betti == q.topology().betti


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_sampler_that_knows_only_the_four_agrees_with_the_exact_distribution():
    _, X = random_model((4, 1))
    regressor = MLPRegressor(hidden_layer_sizes=5, max_iter=9, random_state=0)
    model = make_pipeline(StandardScaler(), regressor).fit(X := X + 50, X[:, 0])
    q = tqnn.quantize(model, X, spin=1.5)
    exact = QuantizedModel.from_spins(*four(q)).distribution(X[0])
    drawn = plain_shot(*four(q), 1.5, X[[0] * 20_000], np.random.default_rng(0))
    shares = np.isclose(drawn, exact.values).mean(axis=0)
    assert shares.sum() == pytest.approx(1)
    np.testing.assert_allclose(shares, exact.probabilities, atol=0.012)
    np.testing.assert_allclose(q.distribution(X[0]).probabilities, exact.probabilities, atol=1e-12)


def built():
    spins = [[[1, -0.5], [0, 1], [0.5, 0.5]], [[1, 1, -1], [0, -1, 0.5]]]
    return QuantizedModel.from_spins(spins, [([0, -1], 1), (0, 0.5)], [1, [2, 3]], [[0, 1, 0], 0])


def test_its_classical_limit_clips_as_its_shots_do(tmp_path):
    q, X = built(), np.random.default_rng(0).normal(size=(30, 2)) * 2
    tqnn.save(q, tmp_path / "q.tqnn")
    tqnn.save(q.classical_limit(), tmp_path / "limit.tqnn")
    code = tqnn.occam_bound(q, X, np.arange(30) % 2, precision=52).code
    limits = q.classical_limit(), tqnn.load(tmp_path / "limit.tqnn"), tqnn.decode_model(code).model
    again = tqnn.quantize(q, X[:2], 2**39, headroom=1)
    for outputs in (*(limit(X) for limit in limits), again.sample(X, 1)[0]):
        np.testing.assert_allclose(outputs, q.at_spin(2**39).sample(X, 1)[0], atol=1e-4)
    np.testing.assert_array_equal(tqnn.load(tmp_path / "q.tqnn").sample(X), q.sample(X))


def test_whatever_takes_a_chain_takes_it():
    q, X = built(), np.random.default_rng(0).random((40, 2))
    shots, big = q.at_spin(64).sample(X[:3], 20_000), q.at_spin(64)
    np.testing.assert_allclose(tqnn.output_moments(big, X[:3]).mean, shots.mean(axis=0), atol=0.03)
    assert tqnn.least_action(big, X[:3]).action.min() > 0
    assert tqnn.complexity_measures(q, X, q.classical_limit()(X).argmax(axis=1))["path_norm"] > 0
    assert tqnn.draw(q).axes[0].get_title() == "J = 1"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spins": [[[0.3, 1]]]}, r"spins\[0\] holds 0.3"),
        ({"spins": [[1, 1]]}, "must be a matrix"),
        ({"spin": 0.5}, "reaches 1, beyond the largest spin 0.5"),
        ({"ranges": (0, 1)}, "ranges must be a list with an entry for each layer"),
        ({"ranges": [(1, 1)]}, "below its high"),
        ({"ranges": [(0, 1, 2)]}, "must be a pair"),
        ({"scales": [0]}, "must be positive"),
        ({"offsets": [[1, 2]]}, "one for each neuron, of which there are 1"),
        ({"offsets": [np.nan]}, "NaN"),
        ({"activation": "swish"}, "unknown activation"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"spins": [[[1, 0.5]]], "ranges": [(0, 1)], "scales": [1], "offsets": [0]}
    with pytest.raises(ValueError, match=message):
        QuantizedModel.from_spins(**good | change)
