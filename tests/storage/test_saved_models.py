"""Saved models. The files of format version 1 are never written again."""

import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tqnn
from tests.models.modules import MODELS, Custom, make, outputs
from tests.storage.samples import FORMAT1, described, edited, members

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
IMAGES = np.sin(np.arange(7 * 40)).reshape(7, 4, 5, 2)


def every_step():
    """The model of graph_model.tqnn, which has one step of each kind."""

    def forward(m, x):
        x = F.pad((x.permute(0, 3, 1, 2) - 0.25) * 2, (1, 0, 0, 2), "reflect")
        x = F.leaky_relu(F.silu(m.conv(x)) + x, 0.2)
        x = F.adaptive_max_pool2d(F.avg_pool2d(x, 3, 2, 1, True), (2, 3))
        return F.log_softmax(m.fc(F.gelu(x.flatten(1))), 1)

    model = Custom(
        forward, conv=nn.Conv2d(2, 2, 2, 1, 1, 2, groups=2), fc=nn.Linear(12, 3)
    ).double()
    for weights in model.parameters():
        weights.data = torch.arange(weights.numel()).double().cos().view(weights.shape)
    return model


def test_a_version_1_graph_model():
    model = tqnn.load(FORMAT1 / "graph_model.tqnn")
    np.testing.assert_allclose(model(IMAGES), outputs(every_step(), IMAGES), atol=1e-9)


def test_a_version_1_quantized_convolution():
    q = tqnn.load(FORMAT1 / "quantized_convolution.tqnn")
    assert repr(q) == "<QuantizedModel: 4x5x2-2c2-3 at spin 8>"
    kernels = np.cos(np.arange(8)).reshape(2, 4)
    spins = np.round(16 * kernels / abs(kernels).max(axis=1, keepdims=True)) / 2
    assert np.array_equal(q.spins[0].reshape(2, 4), spins)
    shot = q.at_spin(1e12).sample(IMAGES, 1)[0]
    np.testing.assert_allclose(shot, outputs(every_step(), IMAGES), atol=1e-3)


def test_a_version_1_quantized_pipeline():
    # Logistic weights (2, -1) and bias 1/2, behind a scaler with means (11, 0) and scales (1, 2).
    q = tqnn.load(FORMAT1 / "quantized_pipeline.tqnn")
    assert (q.spin, q.spins[0].tolist()) == (0.5, [[0.5, 0]])
    assert q._model.columns.tolist() == ["age", "$x_"]
    exact = q.distribution([11, 2])
    np.testing.assert_allclose([exact.values, exact.probabilities], [[-1.5, 2.5], [0.5, 0.5]])
    assert tqnn.spin_sweep(q, [[10, 0], [12, 0]], ["<b>", "=1+1"], spins=[1]).accuracy == 1


def test_a_version_1_feedforward():
    xor = tqnn.load(FORMAT1 / "feed_forward.tqnn")
    assert repr(xor) == "<FeedForward: 2-2-1, relu>"
    assert xor([[0, 0], [0, 1], [1, 0], [1, 1]]).ravel().tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_bit_for_bit(tmp_path, name):
    model, X = make(name)
    q = tqnn.quantize(model, X, 5)
    for item, path in ((q, tmp_path / "q"), (q.classical_limit(), tmp_path / "limit")):
        tqnn.save(item, path)
    loaded, limit = tqnn.load(tmp_path / "q"), tqnn.load(tmp_path / "limit")
    assert np.array_equal(loaded.at_spin(77).sample(2 * X, 3), q.at_spin(77).sample(2 * X, 3))
    assert (loaded.spin, loaded.network.links) == (5, q.network.links)
    assert type(limit) is type(q.classical_limit())
    assert np.array_equal(limit(X), q.classical_limit()(X))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"content/model/input_shape": [4, 5, 3]}, "weights have shape"),
        ({"content/model/steps": []}, "no dense or convolutional layer"),
        ({"content/calibration": []}, "an entry for each layer"),
        ({"content/spin": 0}, "spin must be positive"),
        ({"calibration/0/scale.npy": [1e-300, 1.0]}, "bound the weights"),
        ({"calibration/0/half_range.npy": [0.0, 1.0]}, "at least"),
    ],
)
def test_an_inconsistent_model_says_what_is_wrong(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        tqnn.load(edited(FORMAT1 / "quantized_convolution.tqnn", tmp_path / "q", changes))


def test_another_librarys_model_is_not_pickled(tmp_path):
    with pytest.raises(TypeError, match="once it is quantized"):
        tqnn.save(nn.Linear(2, 2), tmp_path / "model")


def test_a_far_column_keeps_the_numbers_of_its_kind_of_file():
    # Weights (1, 0.3) on the box [-1, 1] x [2019, 2021]. At spin 1/2 the second rounds to 0.
    for kind, centre in (("pivoted_model", 606), ("quantized_far_column", 0)):
        exact = tqnn.load(FORMAT1 / f"{kind}.tqnn").distribution([0, 2020])
        np.testing.assert_allclose(exact.values, [centre - 1, centre + 1])


def two_layers():
    """The model of multispin_model.tqnn and its rows. Its second hidden unit is dead."""
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 1)).double()
    values = [[2, -1], [1, 1]], [1, -9], [[3, 1]], [0]
    for parameter, value in zip(model.parameters(), values, strict=True):
        parameter.data = torch.tensor(value).double()
    return model, [[0, 0], [1, 1]]


def test_a_spin_for_each_layer_the_dead_units_and_the_coverage_are_kept(tmp_path):
    tqnn.save(q := tqnn.quantize(*two_layers(), [1, 8]), tmp_path / "q")
    assert described(tqnn.load(tmp_path / "q").coverage) == described(q.coverage)
    for loaded in map(tqnn.load, (tmp_path / "q", FORMAT1 / "multispin_model.tqnn")):
        assert (loaded.spin, loaded.spins[0].tolist()) == ((1, 8), [[1, -0.5], [1, 1]])
        assert [c.alive.tolist() for c in loaded._calibrations] == [[True, True], [True, False]]
        assert (loaded.coverage.share, loaded.coverage.spins) == (6 / 9, ("0.weight", "2.weight"))
    with pytest.raises(ValueError, match="spin has 3 numbers, but the model has 2 layers"):
        tqnn.load(edited(tmp_path / "q", tmp_path / "bad", {"content/spin": [1, 2, 3]}))


def test_a_model_with_one_spin_keeps_the_kind_that_earlier_releases_read(tmp_path):
    tqnn.save(q := tqnn.quantize(*two_layers(), 8), tmp_path / "q")
    assert json.loads(members(tmp_path / "q")["manifest.json"])["kind"] == "quantized_model"
    loaded = tqnn.load(tmp_path / "q")
    assert (loaded.coverage, loaded._calibrations[1].alive.tolist()) == (q.coverage, [True, False])
    tqnn.save(tqnn.load(FORMAT1 / "quantized_pipeline.tqnn").at_spin([3]), tmp_path / "old")
    assert tqnn.load(tmp_path / "old")._calibrations[0].alive is None
