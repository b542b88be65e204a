"""A hosted model comes back from its file with the same shots, and no file holds code or data."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import tqnn
from tests.hosting.architectures import build, run
from tests.hosting.test_onnx_hosting import NORMED, WEIGHTS, answer, graph
from tests.hosting.test_onnx_hosting import X as ROWS
from tests.models.modules import Custom
from tests.storage.samples import FORMAT1, members, write_members

pytestmark = pytest.mark.filterwarnings("error:the file gets")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tqnn"


def saved(q, path, **options):
    tqnn.save(q, path)
    return tqnn.load(path, **options)


def assert_same(loaded, q, X):
    assert (repr(loaded), loaded.coverage) == (repr(q), q.coverage)
    assert all(map(np.array_equal, loaded.spins, q.spins))
    assert loaded.topology(dead=False).betti == q.topology(dead=False).betti
    shots = [each.logits().sample(X, 2, method="semiclassical") for each in (loaded, q)]
    np.testing.assert_allclose(*shots, atol=1e-4 * np.abs(shots[1]).max())


@pytest.mark.parametrize(
    "name", ["ConvNeXt", "U-Net", "LSTM", "TransformerEncoder", "GPT-2", "Llama"]
)
def test_a_module_comes_back_without_its_class(name, path):
    model, X = build(name)
    q = tqnn.quantize(model, X, 64)
    assert_same(loaded := saved(q, path), q, X)
    np.testing.assert_allclose(
        run(loaded.classical_limit(), X), run(q.classical_limit(), X), atol=1e-4
    )
    if name == "U-Net":
        assert_same(loaded, q, torch.randn(5, 2, 12, 6))
    if name == "GPT-2":
        assert_same(loaded, q, {key: part[:5, :4] for key, part in X.items()})
        assert_same(saved(loaded.at_spin(3), path), q.at_spin(3), X)
    fresh = build(name)[0].apply(lambda part: [p.data.zero_() for p in part.parameters()])
    assert_same(whole := tqnn.load(path, model=fresh).at_spin(64), q, X)
    assert type(whole.classical_limit()) is type(model)


def normed(forward):
    torch.manual_seed(0)
    return Custom(forward, fc=nn.utils.parametrizations.weight_norm(nn.Linear(3, 4)))


def test_a_computed_weight_a_selection_and_a_fixed_batch_are_traced(path):
    model = normed(lambda m, x: {"a": m.fc(x.reshape(len(x), -1)).sigmoid_(), "b": x})
    q = tqnn.quantize(model, ROWS, 1e10, select=lambda outputs: outputs["a"])
    assert_same(loaded := saved(q, path), q, ROWS)
    with pytest.raises(ValueError, match=r"shape \(3, 1, 3\).*model=module"):
        loaded.sample(ROWS[:, None])
    with pytest.raises(ValueError, match="select=function"):
        tqnn.load(path, model=model).sample(ROWS)
    assert_same(tqnn.load(path, model=model, select="a"), q, ROWS)


def test_a_branch_on_the_data_needs_the_module_again(path):
    model = normed(lambda m, x: m.fc(x).softmax(1).log() if x.isfinite().all() else x)
    q = tqnn.quantize(model, {"x": ROWS}, 8)
    with pytest.warns(UserWarning, match="cannot be traced.*model=module"):
        loaded = saved(q, path)
    assert all(map(np.array_equal, loaded.spins, q.spins))
    with pytest.raises(ValueError, match="model=module"):
        loaded.sample(ROWS)
    assert_same(tqnn.load(path, model=model), q, ROWS)
    with pytest.raises(ValueError, match=r"not built like the Custom.*'bias'"):
        tqnn.load(path, model=nn.Linear(3, 4))


def test_an_onnx_graph_comes_back(path):
    q = tqnn.quantize(graph(NORMED, {"x": ROWS}, **WEIGHTS), ROWS, [2, 8])
    assert_same(loaded := saved(q, path), q, ROWS)
    assert loaded.classical_limit() == q.classical_limit()
    q = tqnn.quantize(graph(NORMED, {"x": ROWS}, **WEIGHTS), ROWS, select=lambda y: y[:, :1])
    with pytest.raises(ValueError, match="select=function"):
        saved(q, path).sample(ROWS)
    assert_same(tqnn.load(path, select=lambda y: y[:, :1]), q, ROWS)


def test_no_row_is_stored(path):
    rows = np.float32(np.random.default_rng(0).normal(size=(50, 3)))
    tqnn.save(tqnn.quantize(normed(lambda m, x: m.fc(x).cos()), rows), path)
    assert not any(row.tobytes() in path.read_bytes() for row in rows)


@pytest.mark.parametrize(
    "operator", ["aten.from_file.default", "aten.save.default", "eval", "aten._print.default"]
)
def test_a_file_can_name_tensor_operators_alone(operator, path):
    parts = members(FORMAT1 / "torch_model.tqnn")
    manifest = json.loads(parts["manifest.json"])
    manifest["content"]["program"]["steps"][0]["operator"] = operator
    write_members(path, parts | {"manifest.json": json.dumps(manifest)})
    with pytest.raises(ValueError, match="not among the tensor operators"):
        tqnn.load(path)


@pytest.mark.parametrize("kind", ["torch_model", "onnx_model"])
def test_the_files_of_format_1(kind):
    """A layer, a layer norm, another layer and a softmax."""
    q, x = tqnn.load(FORMAT1 / f"{kind}.tqnn"), np.float32([[0, 1, 0], [0.5, 0.5, 1]])
    z = x @ np.arange(-5.0, 7).reshape(3, 4) ** 2
    scores = (z - z.mean(1, keepdims=True)) / z.std(1, keepdims=True) @ np.eye(4, 2)
    assert (q.spin, q.coverage.share) == ((2, 4), 20 / 24)
    assert q.spins[1].tolist() == [[4, 0, 0, 0], [0, 4, 0, 0]]
    np.testing.assert_allclose(q.at_spin(1e11).logits().sample(x, 1)[0], scores, atol=1e-3)
    limit = q.at_spin(1e11).classical_limit()
    found = run(limit, torch.tensor(x)) if kind == "torch_model" else answer(limit, {"x": x})
    np.testing.assert_allclose(np.diff(np.log(found)), np.diff(scores), atol=1e-4)


@pytest.mark.parametrize("kind", ["tuned_torch_model", "tuned_onnx_model"])
def test_the_tuned_files_of_format_1(kind):
    """The same models after training, on rows that their ranges clip."""
    q, x = tqnn.load(FORMAT1 / f"{kind}.tqnn"), np.float32([[0, 9, 0], [-5, 0.5, 1]])

    def layer(number, values):
        with np.load(FORMAT1 / f"{kind}.tqnn") as file:
            weights, biases, ranges = (
                file[f"tuned/{number}/{name}"] for name in ("weights", "biases", "ranges")
            )
        return np.clip(values, *ranges) @ weights.T + biases

    z = layer(0, x)
    scores = layer(1, (z - z.mean(1, keepdims=True)) / z.std(1, keepdims=True))
    np.testing.assert_allclose(q.at_spin(1e11).logits().sample(x, 1)[0], scores, atol=1e-3)
    limit = q.classical_limit()
    found = run(limit, torch.tensor(x)) if "torch" in kind else answer(limit, {"x": x})
    np.testing.assert_allclose(np.diff(np.log(found)), np.diff(scores), atol=1e-4)
