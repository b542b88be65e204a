"""Operators whose meaning depends on the opset or on the runtime."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node as node
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException
from scipy.special import log_softmax, softmax

from tests.models.modules import outputs
from tests.models.test_onnx import graph, limit
from tqnn.models.importers import import_model

IMAGES, SHAPE = np.random.default_rng(0).normal(size=(6, 3, 3, 3)), ("n", 3, 3, 3)
SAME = np.eye(3).reshape(3, 3, 1, 1)
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def after_a_layer(*nodes, opset, **weights):
    """What the nodes make of z, which is IMAGES."""
    model = graph([node("Conv", ["x", "K"], ["z"]), *nodes], SHAPE, opset, K=SAME, **weights)
    return limit(model, IMAGES)(IMAGES)


def runtime(model, images):
    options = SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    return InferenceSession(model.SerializeToString(), options).run(None, {"x": images})[0]


@pytest.mark.parametrize("opset", [1, 6])
@pytest.mark.parametrize("kind", ARITHMETIC)
@pytest.mark.parametrize(
    ("axis", "shape"),
    [(1, (3, 1, 1)), (2, (3, 1)), (3, (3,)), (None, (3,)), (-1, (3, 3)), (1, (3, 3, 1)), (0, ())],
)
def test_old_arithmetic_broadcasts_from_its_axis(opset, kind, axis, shape):
    b = np.random.default_rng(1).uniform(1, 2, shape)
    step = node(kind, ["z", "b"], ["y"], broadcast=1, axis=axis)
    found = after_a_layer(step, opset=opset, b=b.squeeze())
    np.testing.assert_allclose(found, ARITHMETIC[kind](IMAGES, b), atol=1e-9)


@pytest.mark.parametrize("kind", [*ARITHMETIC, "Pow"])
def test_old_arithmetic_on_weights_broadcasts_from_its_axis(kind):
    a, b = np.abs(IMAGES[0]), np.array([1.0, 2.0, 3.0])
    nodes = node(kind, ["a", "b"], ["c"], broadcast=1, axis=0), node("Add", ["z", "c"], ["y"])
    expected = IMAGES + ARITHMETIC.get(kind, np.power)(a, b[:, None, None])
    np.testing.assert_allclose(after_a_layer(*nodes, opset=6, a=a, b=b), expected, atol=1e-9)


@pytest.mark.parametrize("opset", [1, 11, 12])
@pytest.mark.parametrize("axis", [None, 1, -3])
@pytest.mark.parametrize(("kind", "function"), [("Softmax", softmax), ("LogSoftmax", log_softmax)])
def test_an_old_softmax_runs_over_all_axes_from_its_own(opset, axis, kind, function):
    found = after_a_layer(node(kind, ["z"], ["y"], axis=axis), opset=opset)
    np.testing.assert_allclose(found, function(IMAGES, (1, 2, 3)), atol=1e-9)


def test_the_first_opset_is_read():
    old, (c, V) = {"consumed_inputs": [0]}, (np.array([1.0, 2, 3]), IMAGES.reshape(-1, 3)[:48])
    nodes = [
        node("BatchNormalization", ["z", *"cccc"], ["n"], is_test=1, epsilon=1.0, **old),
        node("LeakyRelu", ["n"], ["l"], alpha=0.5, **old),
        node("Sum", ["l", "z"], ["s"], **old),
        node("Pad", ["s"], ["p"], paddings=[0, 0, 1, 0, 0, 0, 0, 1]),
        node("Dropout", ["p"], ["d", "mask"], is_test=1, **old),
        node("Reshape", ["d"], ["r"], shape=[0, -1], **old),
        node("Gemm", ["r", "V", "c"], ["g"], broadcast=1, beta=2.0),
        node("Relu", ["g"], ["y"], **old),
    ]
    k = c[:, None, None]
    normal = (IMAGES - k) / np.sqrt(k + 1) * k + k
    padded = np.pad(np.maximum(normal, normal / 2) + IMAGES, [(0, 0), (0, 0), (1, 0), (0, 1)])
    expected = np.maximum(padded.reshape(6, -1) @ V + 2 * c, 0)
    np.testing.assert_allclose(after_a_layer(*nodes, opset=1, c=c, V=V), expected, atol=1e-8)


def test_a_batch_norm_may_have_statistics_for_each_place():
    c = np.abs(IMAGES[0])
    step = node("BatchNormalization", ["z", *"cccc"], ["y"], spatial=0, epsilon=1.0)
    expected = (IMAGES - c) / np.sqrt(c + 1) * c + c
    np.testing.assert_allclose(after_a_layer(step, opset=7, c=c), expected, atol=1e-9)


def test_a_reduction_may_have_no_axes():
    step = node("ReduceMean", ["z"], ["y"], noop_with_empty_axes=1)
    np.testing.assert_allclose(after_a_layer(step, opset=18), IMAGES, atol=1e-9)


@pytest.mark.parametrize(
    ("step", "opset", "message"),
    [
        (node("BatchNormalization", ["z", *"cccc"], ["y"], is_test=0), 6, "evaluation mode"),
        (node("BatchNormalization", ["z", *"cccc"], [*"ymvst"]), 9, "evaluation mode"),
        (node("Dropout", ["z"], ["y"], is_test=0), 6, "evaluation mode"),
        (node("Softmax", ["z"], ["y"], axis=2), 11, "one score for each class"),
        (node("Softmax", ["z"], ["y"], axis=0), 11, "one score for each class"),
        (node("Softmax", ["z"], ["y"], axis=1), 13, "one score for each class"),
        (node("Add", ["z", "c"], ["y"], broadcast=1, axis=0), 6, "differs between the rows"),
        (node("Relu", ["z"], ["y"], max_value=6.0), 13, "attribute 'max_value'"),
        (node("Conv", ["z", "K"], ["y"], auto_pad="SAME"), 13, "auto_pad is 'SAME'"),
        (node("Conv", ["z", "K"], ["y"], kernel_shape=[2, 2]), 13, "kernel_shape"),
    ],
)
def test_no_attribute_is_ignored(step, opset, message):
    model = graph([node("Conv", ["x", "K"], ["z"]), step], SHAPE, opset, K=SAME, c=[1.0, 2, 3])
    with pytest.raises(ValueError, match=f"unsupported layer {step.op_type} at node 1.*{message}"):
        import_model(model, IMAGES)


def random_pooling(random, kind, opset):
    size, image = random.integers(1, 4, 2), random.integers(3, 10, 2).tolist()
    mode = str(random.choice(["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    options = {"kernel_shape": size.tolist(), "strides": random.integers(1, 5, 2).tolist()}
    options |= {"auto_pad": mode, "ceil_mode": int(random.integers(2))}
    if mode == "NOTSET":
        options["pads"] = random.integers(size, size=(2, 2)).ravel().tolist()
    if kind == "AveragePool":
        options["count_include_pad"] = int(random.integers(2))
    if (kind == "MaxPool" or opset >= 19) and random.integers(2):
        options["dilations"] = random.integers(1, 3, 2).tolist()
    nodes = [node("Conv", ["x", "K"], ["z"]), node(kind, ["z"], ["y"], **options)]
    model = graph(nodes, ("n", 1, *image), opset, onnx.TensorProto.FLOAT, K=np.ones((1,) * 4, "f4"))
    return model, random.normal(size=(3, 1, *image)).astype("f4")


@pytest.mark.parametrize("opset", [11, 19, 22])
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_pooling_is_onnxruntimes_wherever_that_runs(kind, opset):
    random, compared = np.random.default_rng(opset), 0
    for _ in range(80):
        model, images = random_pooling(random, kind, opset)
        try:
            expected = runtime(model, images)
        except (Fail, InvalidArgument, RuntimeException):
            continue
        if not expected.size or expected.min() < -1e30:  # No window, or one that meets nothing.
            with pytest.raises(ValueError, match=f"unsupported layer {kind}"):
                import_model(model, images)
            continue
        found, compared = limit(model, images), compared + 1
        np.testing.assert_allclose(found(images), expected, atol=1e-5)
        np.testing.assert_allclose(outputs(found.to_torch(), images), expected, atol=1e-5)
    assert compared > 40


def test_a_stride_past_the_window_needs_no_padding():
    step = node("MaxPool", ["z"], ["y"], kernel_shape=[1, 1], strides=[3, 3], auto_pad="SAME_UPPER")
    np.testing.assert_allclose(after_a_layer(step, opset=12), IMAGES[..., :1, :1], atol=1e-9)
