"""The analysis of a user's own model."""

import json
import re
import sys

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import tqnn
from tests.models.modules import Custom, export, outputs
from tests.support import random_model
from tqnn.cli._main import main
from tqnn.datasets._dataset import Dataset
from tqnn.workflows import _analyze
from tqnn.workflows._given import Form, settle

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NAMES = np.array(["$x_$", "<b>", "=1+1"])
Y = np.arange(90) % 3
IMAGES = np.random.default_rng(0).integers(0, 100, (90, 5, 6, 3), dtype=np.uint8)
IMAGES[np.arange(90), :, :, Y] += 100
SCALED = (IMAGES.transpose(0, 3, 1, 2) / 255).astype("f4")
DATA = Dataset(IMAGES.reshape(90, -1), NAMES[Y], (5, 6, 3))


def brightest_channel():
    model = Custom(
        lambda m, x: m.fc((m.conv(x).relu() + x).mean((2, 3))).softmax(1),
        conv=nn.Conv2d(3, 3, 3, padding=1),
        fc=nn.Linear(3, 3, bias=False),
    )
    model.conv.weight.data = torch.arange(81.0).cos().view(3, 3, 3, 3) / 20
    model.conv.bias.data, model.fc.weight.data = torch.full((3,), 0.1), 4 * torch.eye(3) - 1
    return model


def test_the_command_analyses_an_onnx_file(tmp_path, capsys):
    model = export(brightest_channel(), SCALED[:1], tmp_path / "<b>$x_$.onnx")
    np.savez(tmp_path / "=1+1<i>.npz", X=IMAGES, y=NAMES[Y])
    arguments = ["--model", model, "--data", tmp_path / "=1+1<i>.npz", "--out", tmp_path]
    assert main(["analyze", *map(str, arguments)]) == 0
    assert "inputs divided by 255, with their channels first" in capsys.readouterr().out
    results = json.loads((tmp_path / "results.json").read_text())
    given = results["models"]["given"]
    assert (results["method"], results["classes"]) == ("exact", NAMES.tolist())
    assert (
        given["test_accuracy"] == given["limit_agreement"] == given["sweep"]["agreement"][-1] == 1
    )
    assert given["spread_exponent"] == pytest.approx(-0.5, abs=0.05)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x_$.onnx on =1+1&lt;i&gt;.npz" in page
    assert not re.search("<[bi]>", page)
    assert "kernels" in page


def test_a_saved_pipeline_is_analysed_with_its_own_labels(tmp_path, monkeypatch):
    X = IMAGES[:, 0, 0] + 1000.0
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, NAMES[Y])
    tqnn.save(tqnn.quantize(model, X), tmp_path / "model")
    monkeypatch.setattr(_analyze, "_MOST_EXACT_LINKS", 8)
    monkeypatch.setattr(_analyze, "_MOST_ROWS", (50, 20))
    results = tqnn.analyze((X, NAMES[Y]), model=tmp_path / "model", out=tmp_path, progress=False)
    assert (results["method"], results["inputs"]) == ("semiclassical", "unscaled")
    assert results["models"]["given"]["train_accuracy"] == model.score(X, NAMES[Y]) == 1
    assert results["models"]["given"]["rows"] == {"critical_spin": 50, "sweep": 20}
    assert all(curve["exact"] for curve in results["distribution"]["densities"])
    assert "semi-classical" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_images_are_scaled_channel_by_channel():
    mean, std = np.array([0.1, 0.11, 0.12]), np.array([0.5, 0.51, 0.52])
    trial, train, _ = settle(brightest_channel(), DATA, DATA, Form.of(None, mean, std))
    expected = (SCALED - mean[:, None, None]) / std[:, None, None]
    np.testing.assert_allclose(train.X, expected.reshape(90, -1), atol=1e-6)
    scores = trial.source(train.X)
    assert np.array_equal(scores.argmax(1), outputs(brightest_channel(), expected).argmax(1))


def test_another_form_of_the_data_is_taken_only_with_a_warning():
    on_bytes = tqnn.FeedForward([np.eye(90)[:3] * [[0], [1], [1]]], [[99.5, 0, 0]])
    with pytest.warns(UserWarning, match="are taken unscaled: the training accuracy is then 1.000"):
        assert settle(on_bytes, DATA, DATA, Form.of(None, 0, 1))[0].form.scale == 1
    with pytest.warns(UserWarning, match="accuracy is only 0.333: check scale"):
        assert settle(on_bytes, DATA, DATA, Form.of(255, 0, 1))[0].form.scale == 255


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": nn.Sequential(nn.Flatten(), nn.Linear(90, 5))}, "has 3 classes.*model has 5"),
        ({"model": nn.Sequential(nn.Conv2d(3, 3, 1), nn.ELU())}, "labels are texts.*no targets"),
        ({"model": nn.Sequential(nn.Conv2d(2, 3, 1), nn.ELU())}, "fails on rows of shape"),
        ({"model": nn.Sequential(nn.Flatten(), nn.ELU())}, "no dense or convolutional layer"),
        ({"model": tqnn.FeedForward([np.eye(3)], [np.zeros(3)])}, "3 features are expected"),
        (
            {"model": MLPRegressor(hidden_layer_sizes=2).partial_fit(DATA.X, Y)},
            "labels are texts",
        ),
        ({"model": brightest_channel(), "mean": [1, 2]}, "mean has 2 numbers, for 3 channels"),
        ({"model": brightest_channel(), "std": 0}, "std must be positive"),
        ({"model": brightest_channel(), "hidden": [3]}, "cannot go with a model"),
        ({"scale": 255}, "there is none"),
        ({"method": "fast"}, "'fast'"),
    ],
)
def test_the_cause_is_named(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        tqnn.analyze(DATA, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: torch.save(nn.Linear(2, 2).state_dict(), path), "torch.onnx.export"),
        (lambda path: tqnn.save(tqnn.theta_network(1, 1, 1), path), "no weights to quantize"),
        (lambda path: path.write_text("<html>"), "an HTML page"),
        (lambda path: path.write_text("\b\n"), "pip install onnx"),
        (lambda path: None, "No such file"),
    ],
)
def test_a_bad_model_file_is_one_line(tmp_path, monkeypatch, capsys, write, message):
    write(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(["analyze", "--model", str(tmp_path / "model"), "--out", str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.filterwarnings("ignore:the model gives", "ignore:outlying rows")
def test_a_deep_model_is_sliced_and_its_flips_fall_along_the_action(tmp_path):
    model, X = random_model((6, 12, 12, 12, 3))
    results = tqnn.analyze((X, model(X).argmax(axis=1)), model=model, out=tmp_path, progress=False)
    assert {curve["slices"] for curve in results["distribution"]["densities"]} == {2000}
    logs, actions = results["flips"]["log_values"], results["flips"]["actions"]
    assert np.polyfit(actions, logs, 1)[0] == pytest.approx(-1, abs=0.15)
    assert "exponentially rare" in (tmp_path / "index.html").read_text(encoding="utf-8")
