"""Fine-tuning: it starts as the rounded model, helps its shots, and serves every kind of model."""

import numpy as np
import pytest
import torch
from onnx.helper import make_node as node
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier
from torch.utils.data import DataLoader, TensorDataset

import tqnn
from tests.hosting.architectures import build, exported, run
from tests.hosting.test_onnx_hosting import answer, graph, normal
from tests.nn import test_layers
from tests.support import random_model

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
STILL = {"epochs": 1, "learning_rate": 1e-12}


def accuracy(q, X, y):
    return np.mean(q.logits().sample(X, 5).argmax(axis=-1) == y)


def error(q, X, truth):
    return np.square(q.sample(X, 8, method="semiclassical") - truth).mean()


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_it_lifts_one_shot_to_near_the_classical_accuracy():
    X, y = load_digits(return_X_y=True)
    names = np.array(list("abcdefghij"))
    model = MLPClassifier((48,), max_iter=60, random_state=0).fit(X[::2], names[y[::2]])
    q = tqnn.quantize(model, X[::2], spin=2)
    before, state = q.spins[0].copy(), torch.get_rng_state()
    tuned = tqnn.finetune(q, X[::2], names[y[::2]])
    assert accuracy(q, X[1::2], y[1::2]) < 0.7
    assert accuracy(tuned, X[1::2], y[1::2]) > model.score(X[1::2], names[y[1::2]]) - 0.04
    assert np.mean(tuned.classical_limit()(X[1::2]).argmax(axis=1) == y[1::2]) > 0.92
    assert (tuned.spin, np.abs(tuned.spins[0]).max()) == (2, 2)
    assert np.array_equal(q.spins[0], before)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_seed_repeats_and_a_penalty_removes_links():
    model, X = random_model((6, 8, 3))
    q, y = tqnn.quantize(model, X, spin=[1, 2]), model(X).argmax(axis=1)
    first, second, other = (tqnn.finetune(q, X, y, seed, epochs=20) for seed in (1, 1, 2))
    assert first.spin == (1, 2)
    assert first.offsets[0].tolist() == second.offsets[0].tolist() != other.offsets[0].tolist()
    sparse = tqnn.finetune(q, X, y, epochs=100, penalty=0.05)
    assert sparse.topology().links < 0.6 * first.topology().links


@pytest.mark.parametrize("activation", ["relu", "gelu", "step"])
@pytest.mark.parametrize("taught", [False, True])
def test_a_regression_gets_closer(activation, taught):
    model, X = random_model((5, 12, 2), activation)
    X[:, 0], X[:, 1] = X[:, 0] * 1e-3 + 2e3, 1
    model = tqnn.FeedForward(
        model.weights, [model.biases[0] - model.weights[0][:, 0] * 2e3, [0, 0]], activation
    )
    q = tqnn.quantize(model, X, spin=1)
    tuned = tqnn.finetune(q, X, None if taught else model(X), epochs=150)
    assert error(tuned, X, model(X)) < 0.6 * error(q, X, model(X))


def given(name, tmp_path):
    """A model, its inputs, and a function that runs one of its kind."""
    if name in ("dense", "convolutions", "normed", "hosted"):
        net, X, _ = test_layers.trained(getattr(test_layers, name))
        return net, X, lambda limit: np.asarray(limit(X))
    model, X = build(name.removesuffix(".onnx"))
    if not name.endswith(".onnx"):
        return model, X, lambda limit: run(limit, X)
    path, inputs = exported(model, X, tmp_path / name, dynamo=False)
    return path, inputs, lambda limit: answer(limit, inputs)


MODELS = ["convolutions", "normed", "hosted", "U-Net", "LSTM", "GPT-2", "TransformerEncoder"]
MODELS += ["U-Net.onnx", "ConvNeXt.onnx", "TransformerEncoder.onnx"]


@pytest.mark.parametrize("name", MODELS)
def test_any_model_starts_as_it_was_rounded_and_then_improves(name, tmp_path):
    model, X, outputs = given(name, tmp_path)
    q = tqnn.quantize(model, X).at_spin(4)
    still, truth = tqnn.finetune(q, X, **STILL), q.at_spin(1e9).sample(X, 1)[0]
    for ours, theirs in zip(still.spins + still.offsets, q.spins + q.offsets, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    tuned = tqnn.finetune(q, X, epochs=60)
    assert error(tuned, X, truth) < 0.8 * error(q, X, truth)
    assert not np.array_equal(tuned.spins[0], q.spins[0])
    limit = tuned.at_spin(4 * 2**30).sample(X, 1, method="semiclassical")[0]
    found = outputs(tuned.classical_limit()).reshape(limit.shape)
    np.testing.assert_allclose(found, limit, atol=2e-3 * np.abs(limit).max())


@pytest.mark.parametrize("name", ["hosted", "U-Net.onnx"])
def test_a_tuned_hosted_model_is_saved_whole_and_can_be_tuned_again(name, tmp_path):
    model, X, outputs = given(name, tmp_path)
    tuned = tqnn.finetune(tqnn.quantize(model, X).at_spin(2), X, epochs=5)
    tqnn.save(tuned, tmp_path / "tuned.tqnn")
    loaded = tqnn.load(tmp_path / "tuned.tqnn")
    np.testing.assert_allclose(loaded.sample(X, 2), tuned.sample(X, 2), atol=1e-5)
    np.testing.assert_allclose(*(outputs(q.classical_limit()) for q in (loaded, tuned)), atol=1e-5)
    again = [tqnn.finetune(q, X, epochs=2).offsets[0] for q in (loaded, tuned)]
    np.testing.assert_allclose(*again, atol=1e-4)


def test_labels_at_each_position_and_a_data_loader():
    model, X = build("GPT-2")
    q, y = tqnn.quantize(model, X, spin=8), X["input_ids"].numpy()
    assert accuracy(tqnn.finetune(q, X, y, epochs=40), X, y) > accuracy(q, X, y) + 0.1
    model, X = random_model((4, 1))
    q, data = tqnn.quantize(model, X, spin=2), TensorDataset(torch.tensor(X))
    pair = (tqnn.finetune(q, rows, X[:, 0] > 0.5, epochs=3) for rows in (X, DataLoader(data, 7)))
    np.testing.assert_array_equal(*(tuned.offsets[0] for tuned in pair))
    with pytest.raises(ValueError, match="shuffles its rows"):
        tqnn.finetune(q, DataLoader(data, 7, shuffle=True), X[:, 0] > 0.5)


def test_an_onnx_node_without_a_gradient_is_named():
    nodes = [node("MatMul", ["x", "w"], ["z"]), node("Atan", ["z"], ["y"], "last")]
    q = tqnn.quantize(graph(nodes, {"x": normal(9, 3)}, w=normal(3, 2)), normal(9, 3))
    with pytest.raises(ValueError, match="its Atan node 'last' has no gradient"):
        tqnn.finetune(q, normal(9, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [0] * 59}, "X has 60 rows"),
        ({"y": [7] * 60}, "has the label 7"),
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"learning_rate": 0}, "learning_rate must be positive"),
        ({"penalty": -1}, "penalty must be finite and at least 0"),
    ],
)
def test_bad_input_is_named(options, message):
    model, X = random_model((4, 3))
    with pytest.raises(ValueError, match=message):
        tqnn.finetune(tqnn.quantize(model, X), X, **options)


def test_a_loader_of_pairs_gives_its_labels():
    model, X = random_model((4, 3))
    q, y = tqnn.quantize(model, X, spin=2), X[:, :3].argmax(axis=1)
    loader = DataLoader(TensorDataset(torch.tensor(X), torch.tensor(y)), 7)
    pair = tqnn.finetune(q, loader, epochs=3), tqnn.finetune(q, X, y, epochs=3)
    np.testing.assert_array_equal(*(tuned.offsets[0] for tuned in pair))
