import pickle
import sys
from itertools import product

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from onnx.helper import make_node as node
from onnxruntime import InferenceSession

import tqnn
from tests.models.modules import MODELS, export, make, outputs
from tqnn.models.importers import import_model

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
X, W = np.split(np.random.default_rng(0).normal(size=(23, 3)), [20])


def graph(nodes, shape=("n", 3), opset=19, element=onnx.TensorProto.DOUBLE, **weights):
    """From the input x to the output y."""
    ends = ([helper.make_tensor_value_info(n, element, s)] for n, s in (("x", shape), ("y", None)))
    tensors = [numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items()]
    body = helper.make_graph(nodes, "test", *ends, tensors)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def limit(model, rows=X):
    return tqnn.quantize(model, rows, 1e12).classical_limit()


EXPORTS = {
    "opset 11, any batch": {"opset_version": 11, "input_names": ["x"], "dynamic_axes": {"x": [0]}},
    "opset 20, unfolded": {"opset_version": 20, "do_constant_folding": False},
    "dynamo": {"dynamo": True, "verbose": False},
}


@pytest.mark.parametrize("exporter", EXPORTS)
@pytest.mark.parametrize("name", MODELS)
def test_an_export_has_the_spins_of_its_module(tmp_path, name, exporter):
    model, rows = make(name)
    path = export(model, rows[:1], tmp_path / "model.onnx", **EXPORTS[exporter])
    expected = outputs(model, rows)
    found = limit(str(path), rows.reshape(len(rows), -1))(rows)
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-5)
    direct, through = tqnn.quantize(model, rows), tqnn.quantize(path, rows)
    assert all(map(np.array_equal, direct.spins, through.spins))
    assert repr(direct) == repr(through)


@pytest.mark.parametrize("bias", [None, (), (1,), (3,), (1, 3)])
@pytest.mark.parametrize(("turn_a", "turn_b"), list(product([0, 1], [0, 1])))
def test_gemm_with_all_its_attributes(turn_a, turn_b, bias):
    C = np.random.default_rng(2).normal(size=bias or ())
    options = {"alpha": 0.5, "beta": -2.0, "transA": turn_a, "transB": turn_b}
    expected = 0.5 * X @ (W.T if turn_b else W) - 2 * C * (bias is not None)
    rest = ["W", "C"][: 1 + (bias is not None)]
    shape = (3, "n") if turn_a else ("n", 3)
    models = [graph([node("Gemm", ["x", *rest], ["y"], **options)], shape, W=W, C=C)]
    if turn_a:
        nodes = [node("Transpose", ["x"], ["t"]), node("Gemm", ["t", *rest], ["y"], **options)]
        models.append(graph(nodes, W=W, C=C))
    for model in models:
        assert isinstance(limit(model), tqnn.FeedForward)
        np.testing.assert_allclose(limit(model)(X), expected, atol=1e-9)


def test_the_data_may_be_the_second_factor():
    b = np.random.default_rng(3).normal(size=(3, 1))
    nodes = [
        node("Gemm", ["W", "x", "b"], ["z"], transB=1),
        node("Relu", ["z"], ["h"]),
        node("MatMul", ["V", "h"], ["y"]),
    ]
    expected = np.maximum(X @ W.T + b.T, 0) @ W[:2].T
    np.testing.assert_allclose(limit(graph(nodes, W=W, b=b, V=W[:2]))(X), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [("n", 3), (7, 3), ("n", "m"), (3,), None])
def test_matmul_and_add_are_one_layer(shape):
    nodes = [node("MatMul", ["x", "W"], ["z"]), node("Add", ["b", "z"], ["y"])]
    found = limit(graph(nodes, shape, W=W, b=W[0]))
    np.testing.assert_allclose([*found.weights[0], found.biases[0]], [*W.T, W[0]], atol=1e-9)


@pytest.mark.parametrize("kind", ["Conv", "MaxPool", "AveragePool"])
def test_random_windows_are_onnxruntimes(kind):
    random = np.random.default_rng(1)
    images = np.random.default_rng(4).normal(size=(4, 1, 7, 8)).astype("f4")
    for mode in ["NOTSET"] * 40 + ["SAME_UPPER", "SAME_LOWER", "VALID"] * 8:
        size, (ceil, count) = random.integers(1, 5, 2), random.integers(2, size=2).tolist()
        stride = random.integers(1, size + 1).tolist()
        options = {"kernel_shape": size.tolist(), "strides": stride, "auto_pad": mode}
        if mode == "NOTSET":
            options["pads"] = random.integers(size, size=(2, 2)).ravel().tolist()
            options |= {} if kind == "Conv" else {"ceil_mode": ceil}
        options |= {"count_include_pad": count} if kind == "AveragePool" else {}
        inputs = ["h", "K"][: 1 + (kind == "Conv")]
        nodes = [node("Conv", ["x", "one"], ["h"]), node(kind, inputs, ["y"], **options)]
        kernels = {"one": np.ones((1,) * 4, "f4"), "K": random.random((2, 1, *size), "f4")}
        model = graph(nodes, ("n", 1, 7, 8), element=onnx.TensorProto.FLOAT, **kernels)
        (expected,) = InferenceSession(model.SerializeToString()).run(None, {"x": images})
        found = limit(model, images)
        np.testing.assert_allclose(found(images), expected, atol=1e-5)
        np.testing.assert_allclose(outputs(found.to_torch(), images), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        (node("Elu", ["z"], ["h"], name="act"), r"Elu at node 1 \('act'\) of"),
        (node("Relu", ["z"], ["h"], domain="my.ops"), "my.ops.Relu at node 1"),
        (node("Softmax", ["z"], ["h"]), "Softmax at node 1.*not the last step"),
        (node("Erf", ["z"], ["h"]), "Erf at node 1.*neither linear"),
        (node("Gemm", ["z", "z"], ["h"], transB=1), "Gemm at node 1.*one factor"),
        (node("Gemm", ["z", "W"], ["h"], transA=1), "Gemm at node 1.*sums over the rows"),
        (node("Add", ["z", "W"], ["h"]), "Add at node 1.*differs between the rows"),
        (node("Cast", ["z"], ["h"], to=7), "Cast at node 1.*int64"),
        (node("Dropout", ["z", "", "yes"], ["h"]), "Dropout at node 1.*evaluation mode"),
        (node("Swish", ["z"], ["h"], alpha=2.0), "Swish at node 1.*alpha"),
        (node("Conv", ["z"], ["h"]), "Conv at node 1"),
        (node("Relu", ["nothing"], ["h"]), "Relu at node 1.*reads 'nothing'"),
    ],
)
def test_a_node_that_tqnn_cannot_run_is_left_to_onnxruntime(middle, message):
    nodes = [node("MatMul", ["x", "W"], ["z"]), middle, node("MatMul", ["h", "W"], ["y"])]
    model = graph(nodes, element=onnx.TensorProto.FLOAT, W=W.astype("f4"), yes=True)
    with pytest.raises(ValueError, match=f"unsupported layer {message}"):
        import_model(model, X)
    if middle.op_type in ("Elu", "Softmax", "Erf"):
        sessions = (InferenceSession(m.SerializeToString()) for m in (limit(model), model))
        found, expected = (session.run(None, {"x": X.astype("f4")}) for session in sessions)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    else:
        with pytest.raises(ValueError, match="this ONNX model"):
            limit(model)


def test_a_loss_of_precision_fails_the_check():
    nodes = [
        node("MatMul", ["x", "W"], ["z"]),
        node("Cast", ["z"], ["y"], to=onnx.TensorProto.FLOAT16),
    ]
    with pytest.raises(ValueError, match="fails the check of its forward pass"):
        import_model(graph(nodes, W=W), X)


def test_a_squeeze_may_take_the_axis_of_a_batch_of_one():
    nodes = [node("Squeeze", ["x"], ["s"]), node("MatMul", ["s", "W"], ["y"])]
    np.testing.assert_allclose(limit(graph(nodes, (1, 3, 1), W=W))(X), X @ W, atol=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_a_flipped_bit_gives_a_model_or_a_value_error(tmp_path):
    model, rows = make("by hand", rows=4)
    whole = export(model, rows[:1], path := tmp_path / "model.onnx").read_bytes()
    random, refused = np.random.default_rng(0), 0
    for place in random.integers(len(whole), size=200):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << random.integers(8)
        path.write_bytes(flipped)
        try:
            assert tqnn.quantize(path, rows).sample(rows, 1).shape[:2] == (1, 4)
        except ValueError:
            refused += 1
    assert 50 < refused < 200


def test_a_damaged_file_is_an_error_that_names_it(tmp_path):
    nodes = [node("Gemm", ["x", "W"], ["z"], transB=1), node("Relu", ["z"], ["y"])]
    whole, path = graph(nodes, W=W).SerializeToString(), tmp_path / "model.onnx"
    for data in [*(whole[:length] for length in range(len(whole))), b"<!DOCTYPE html>", b"1,2\n"]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"model\.onnx"):
            limit(path)


def test_missing_external_weights_are_named(tmp_path):
    model = graph([node("MatMul", ["x", "W"], ["y"])], W=W)
    onnx.save(
        model, tmp_path / "m", save_as_external_data=True, location="m.data", size_threshold=0
    )
    np.testing.assert_allclose(limit(tmp_path / "m")(X), X @ W, atol=1e-9)
    (tmp_path / "m.data").unlink()
    with pytest.raises(ValueError, match=r"m\.data"):
        limit(tmp_path / "m")


class Marker:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize(
    "write",
    [
        torch.save,
        lambda item, path: torch.save(item, path, _use_new_zipfile_serialization=False),
        *(lambda item, path, p=p: path.write_bytes(pickle.dumps(item, p)) for p in range(6)),
    ],
)
def test_a_pickle_is_refused_unopened_whatever_its_name(tmp_path, monkeypatch, write):
    write(Marker(tmp_path / "ran"), tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ValueError, match=r"is a pickle.*torch\.onnx\.export"):
        limit(tmp_path / "model.onnx")
    assert not (tmp_path / "ran").exists()


def test_a_missing_onnx_names_the_command(tmp_path, monkeypatch):
    onnx.save(graph([node("MatMul", ["x", "W"], ["y"])], W=W), tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        limit(tmp_path / "model.onnx")
