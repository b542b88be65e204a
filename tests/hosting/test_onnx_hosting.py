"""ONNX Runtime on the whole graph is the oracle, and torch's own hosting the second route."""

from itertools import product

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node as node
from onnxruntime import InferenceSession

import tqnn
from tests.hosting.architectures import build, exported, run


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def graph(nodes, inputs, outputs=("y",), rows="n", **weights):
    """``inputs`` are examples by name."""
    ends = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(a.dtype), rows and (rows, *a.shape[1:])
        )
        for name, a in inputs.items()
    ]
    tensors = [numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items()]
    results = list(map(helper.make_empty_tensor_value_info, outputs))
    body = helper.make_graph(nodes, "test", ends, results, tensors)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def answer(model, inputs):
    return InferenceSession(model.SerializeToString()).run(None, inputs)[0]


def check(model, inputs, spins, **options):
    """Shots and the limit are the graph at large spin, and each other's mean at a small one."""
    before, expected = model.SerializeToString(), answer(model, inputs)
    q, size = tqnn.quantize(model, inputs, 1e11, **options), np.abs(expected).max()
    assert set(q.coverage.spins) == set(spins)
    np.testing.assert_allclose(answer(q.classical_limit(), inputs), expected, atol=1e-5 * size)
    for method in ("exact", "semiclassical"):
        shot = q.sample(inputs, 1, method=method)[0]
        np.testing.assert_allclose(shot.reshape(expected.shape), expected, atol=1e-3 * size)
    assert model.SerializeToString() == before
    assert q.at_spin(4).topology().links == sum(map(np.count_nonzero, q.at_spin(4).spins))
    return q


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ["ConvNeXt", "U-Net", "LSTM", "TransformerEncoder", "GPT-2"])
def test_an_export_has_the_links_and_the_limit_of_its_module(tmp_path, name, dynamo):
    model, X = build(name)
    path, inputs = exported(model, X, tmp_path / "model.onnx", dynamo=dynamo)
    direct, q = tqnn.quantize(model, X, 8), tqnn.quantize(path, inputs, 8)
    assert sorted(s.size for s in q.spins) == sorted(s.size for s in direct.spins)
    assert q.topology().links == pytest.approx(direct.topology().links, rel=0.002)
    limit = answer(q.at_spin(2**24).classical_limit(), inputs)
    np.testing.assert_allclose(limit, run(model, X), atol=1e-4 * np.abs(limit).max())


@pytest.mark.parametrize(
    ("equation", "data", "weight"),
    [
        ("bsi,io->bso", (3, 4), (4, 5)),
        ("bshd,hdo->bso", (3, 2, 4), (2, 4, 5)),
        ("bgi,gio->bgo", (2, 4), (2, 4, 3)),
        ("...i,oi", (3, 4), (5, 4)),
        ("bis,oi->bos", (4, 3), (5, 4)),
    ],
)
def test_einsum(equation, data, weight):
    inputs = {"x": normal(6, *data)}
    nodes = [node("Einsum", ["x", "W"], ["y"], equation=equation)]
    check(graph(nodes, inputs, W=normal(*weight)), inputs, "W")


@pytest.mark.parametrize(
    ("data", "weight", "first", "bias"),
    [
        ((3, 4), (4, 5), False, (5,)),
        ((3, 4), (4,), False, (1,)),
        ((4, 3), (5, 4), True, (5, 1)),
        ((2, 3, 4), (2, 4, 5), False, (2, 1, 5)),
        ((3, 4), (4, 5), False, (3, 5)),
    ],
)
def test_matmul_and_what_is_added_to_it(data, weight, first, bias):
    inputs = {"x": 30 + normal(6, *data)}  # Far from zero, so that the limit moves the biases.
    nodes = [node("MatMul", ["x", "W"][:: 1 - 2 * first], ["z"]), node("Add", ["z", "b"], ["y"])]
    q = check(graph(nodes, inputs, W=normal(*weight), b=normal(*bias)), inputs, "W").at_spin(2)
    shots = q.sample(inputs, 2000, method="semiclassical")
    misses = shots.mean(axis=0) - answer(q.classical_limit(), inputs)
    assert (np.abs(misses) <= 5 * shots.std(axis=0) / 2000**0.5 + 1e-3).all()


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("padding", ["pads", "SAME_UPPER", "SAME_LOWER", "VALID"])
def test_convolutions(transposed, axes, padding):
    random, inputs = np.random.default_rng(axes), {"x": normal(3, 4, *[7, 6, 5][:axes])}
    options = {"strides": random.integers(1, 3, axes).tolist(), "group": 2}
    if padding == "pads":
        options |= {"pads": random.integers(2, size=2 * axes).tolist(), "dilations": [2] * axes}
    else:
        options["auto_pad"] = padding
    W = normal(*((4, 3) if transposed else (6, 2)), *[3, 2, 2][:axes])
    nodes = [node("Conv" + "Transpose" * transposed, ["x", "W", "b"], ["y"], **options)]
    check(graph(nodes, inputs, W=W, b=normal(6)), inputs, "W")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *product(["LSTM", "GRU", "RNN"], [{}, {"direction": "bidirectional", "clip": 1.0}]),
        ("GRU", {"linear_before_reset": 1, "direction": "reverse"}),
        ("LSTM", {"input_forget": 1, "activations": ["HardSigmoid", "Relu", "Softsign"]}),
    ],
)
def test_recurrences(kind, options):
    ways, rows = 1 + ("clip" in options), 3 * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
    inputs = {"x": normal(6, 5, 4), "lengths": np.int32([5, 1, 3, 4, 5, 2])}
    nodes = [
        node("Transpose", ["x"], ["t"], perm=[1, 0, 2]),
        node(kind, ["t", "W", "R", "B", "lengths"], ["all"], hidden_size=3, **options),
        node("Transpose", ["all"], ["y"], perm=[2, 0, 1, 3]),
    ]
    weights = {"W": normal(ways, rows, 4), "R": normal(ways, rows, 3), "B": normal(ways, 2 * rows)}
    check(graph(nodes, inputs, **weights), inputs, "WR")


NORMED = [
    node("MatMul", ["x", "W"], ["z"]),
    node("LayerNormalization", ["z", "gain"], ["h"]),
    node("MatMul", ["h", "V"], ["scores"]),
    node("Softmax", ["scores"], ["y"]),
]
WEIGHTS, X = {"W": normal(3, 4), "gain": normal(4), "V": normal(4, 2)}, normal(7, 3)


@pytest.mark.parametrize("rows", [1, 3, None])
def test_a_fixed_batch_size_changes_nothing(rows):
    free, fixed = (
        tqnn.quantize(graph(NORMED, {"x": X}, rows=n, **WEIGHTS), X) for n in ("n", rows)
    )
    assert all(map(np.array_equal, free.spins, fixed.spins))
    shots = (q.at_spin(1e11).sample(X, 2) for q in (free, fixed))
    np.testing.assert_allclose(*shots, atol=1e-4)


def test_outputs_are_selected_and_a_last_softmax_is_left_out():
    model = graph(NORMED, {"x": X}, ("y", "scores"), **WEIGHTS)
    with pytest.raises(ValueError, match=r"\['y', 'scores'\].*select='y'"):
        tqnn.quantize(model, X)
    scores = tqnn.quantize(model, X, select="y").logits().sample(X, 2)
    for select in ("scores", 1, lambda outputs: outputs.scores):
        np.testing.assert_array_equal(tqnn.quantize(model, X, select=select).sample(X, 2), scores)


def test_coverage_names_each_initializer_whether_the_graph_is_hosted_or_not():
    plain = [NORMED[0], node("Add", ["z", "gain"], ["h"]), *NORMED[2:]]
    for nodes, reason in (NORMED, "normalisation"), (plain, "a bias"):
        coverage = tqnn.quantize(graph(nodes, {"x": X}, **WEIGHTS), X).coverage
        assert (coverage.spins, coverage.share) == (("W", "V"), 20 / 24)
        assert reason in coverage.classical["gain"]


def test_a_weight_inside_control_flow_is_said_to_stay_classical():
    def branch(kind, *inputs):
        result = helper.make_tensor_value_info(kind, onnx.TensorProto.FLOAT, None)
        return helper.make_graph([node(kind, inputs, [kind])], kind, [], [result])

    branches = {"then_branch": branch("MatMul", "z", "V"), "else_branch": branch("Relu", "z")}
    nodes = [NORMED[0], node("If", ["flag"], ["y"], **branches)]
    model = graph(nodes, {"x": X}, W=WEIGHTS["W"], V=WEIGHTS["V"], flag=True)
    assert "control flow" in check(model, {"x": X}, "W").coverage.classical["V"]


def test_weights_may_lie_beside_the_file_and_be_in_half_precision(tmp_path):
    halves = {name: array.astype("f2") for name, array in WEIGHTS.items()}
    model = graph(NORMED, {"x": X.astype("f2")}, **halves)
    expected = answer(model, {"x": X.astype("f2")})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    q = tqnn.quantize(tmp_path / "m.onnx", X, 1e11)
    np.testing.assert_allclose(q.sample(X, 1)[0], expected, atol=0.01)
    np.testing.assert_allclose(answer(q.classical_limit(), {"x": X.astype("f2")}), expected, 0.02)
    with pytest.raises(ValueError, match="in another file"):
        tqnn.quantize(onnx.load(tmp_path / "m.onnx", load_external_data=False), X)


def test_neurons_are_sources_across_entrywise_steps_alone():
    gated = [NORMED[0], node("Softplus", ["z"], ["h"]), *NORMED[2:]]
    found = [tqnn.quantize(graph(nodes, {"x": X}, **WEIGHTS), X, 1e6) for nodes in (gated, NORMED)]
    assert [len(q.network.nodes) for q in found] == [3 + 4 + 2, 3 + 4 + 4 + 2]
    assert [q.topology().betti[0] for q in found] == [1, 2]


@pytest.mark.parametrize(
    ("nodes", "inputs", "message"),
    [
        (NORMED, X[:, :2], r"shape \(2,\).*takes the shape \(n, 3\)"),
        (NORMED, {"z": X}, "lacks 'x'"),
        (NORMED, ["a good film"], "tokenizer"),
        ([node("Mul", ["x", "gain"], ["y"])], X, "no dense or convolutional layer"),
        ([NORMED[0], node("Mystery", ["z"], ["y"])], X, "Mystery"),
        ([NORMED[0], node("Add", ["z", "lost"], ["y"])], X, "'lost'"),
    ],
)
def test_an_error_names_its_cause(nodes, inputs, message):
    with pytest.raises(ValueError, match=message):
        tqnn.quantize(graph(nodes, {"x": X}, **WEIGHTS), inputs)
