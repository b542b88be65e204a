"""ONNX's reference evaluator, with some operators stated afresh from the standard.

Its own pooling goes wrong with some paddings, its batch norm before opset 14 mixes in the batch's
statistics, its scaler rounds integers, and it gives some old operators their newest meaning. These
replacements share no code with tqnn's steps.

ONNX Runtime cannot stand in. It refuses a dilated convolution with ``auto_pad``, some paddings of a
pool, and ONNX's newest opset. It runs nothing before opset 7, and the version converter has no way
up for the first ``Pad``. It convolves only in single precision, too coarse to check a double model.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from scipy.special import log_softmax, softmax

from tqnn.models.hosts.ort import attributes
from tqnn.models.importers._onnx_windows import window_ends


def opset(proto: Any) -> int:
    """The version of the standard operators."""
    versions = {entry.domain: entry.version for entry in proto.opset_import}
    return int(versions.get("", versions.get("ai.onnx", 0)))


def evaluate_node(node: Any, inputs: list[Any], opsets: Any) -> list[Any]:
    """As a model of its own, since the evaluator gives a lone node the newest opset's meaning."""
    feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    ends = (list(map(helper.make_empty_tensor_value_info, names)) for names in (feeds, node.output))
    alone = helper.make_model(helper.make_graph([node], "node", *ends), opset_imports=opsets)
    return evaluate(alone, feeds, "it")


def evaluate(proto: Any, feeds: dict[str, Any], name: str) -> list[Any]:
    mended = [_operator(kind, run) for kind, run in _restated(opset(proto)).items()]
    try:
        results = ReferenceEvaluator(proto, new_ops=mended).run(None, feeds)
    except Exception as error:  # It passes on whatever NumPy raises.
        raise ValueError(f"{name} fails in ONNX's reference evaluator: {error}") from None
    return [np.asarray(result) for result in results]


def _operator(kind: str, run: Callable[..., Any]) -> type:
    """``run`` gets the node's own attributes, without the defaults of the newest opset."""

    def method(self: Any, *inputs: Any, **_: Any) -> tuple[Any]:
        return (run(attributes(self.onnx_node), *inputs),)

    domain, _, name = kind.rpartition(".")
    return type(name, (OpRun,), {"_run": method, "op_domain": domain, "op_schema": None})


def _restated(version: int) -> dict[str, Callable[..., Any]]:
    operators: dict[str, Any] = {"BatchNormalization": _batch_norm, "ai.onnx.ml.Scaler": _scaler}
    operators |= {kind: partial(_pool, kind, version) for kind in ("MaxPool", "AveragePool")}
    if version < 13:
        operators["Softmax"] = partial(_over_trailing_axes, softmax)
        operators["LogSoftmax"] = partial(_over_trailing_axes, log_softmax)
    if version < 7:
        arithmetic = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
        operators |= {k: partial(_along, f) for k, f in (arithmetic | {"Pow": np.power}).items()}
        operators |= {"Dropout": lambda _, x: x, "Sum": lambda _, *xs: sum(xs), "Gemm": _gemm}
    if version < 5:
        operators["Reshape"] = _reshape
    return operators


def _over_trailing_axes(function: Any, options: dict[str, Any], x: Any) -> Any:
    return function(x, tuple(range(x.ndim)[options.get("axis", 1) :]))


def _along(function: Any, options: dict[str, Any], a: Any, b: Any) -> Any:
    while options.get("axis", -1) != -1 and b.ndim < len(a.shape[options["axis"] :]):
        b = b[..., None]
    return np.asarray(function(a, b)).astype(a.dtype)


def _scaler(options: dict[str, Any], x: Any) -> Any:
    offset, scale = np.float32(options.get("offset", 0)), np.float32(options.get("scale", 1))
    return ((x - offset) * scale).astype(x.dtype if x.dtype.kind == "f" else np.float32)


def _gemm(options: dict[str, Any], a: Any, b: Any, c: Any = 0.0) -> Any:
    a, b = a.T if options.get("transA") else a, b.T if options.get("transB") else b
    return options.get("alpha", 1.0) * a @ b + options.get("beta", 1.0) * c


def _reshape(options: dict[str, Any], x: Any) -> Any:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(options["shape"])])


def _batch_norm(options: dict[str, Any], x: Any, *statistics: Any) -> Any:
    gain, shift, mean, variance = (array.T for array in statistics)
    first = np.moveaxis(x, 0, -1).T  # The channels come last, where they broadcast.
    first = (first - mean) / np.sqrt(variance + options.get("epsilon", 1e-5)) * gain + shift
    return np.moveaxis(first.T, -1, 0)


def _pool(kind: str, version: int, options: dict[str, Any], x: Any) -> Any:
    """One axis at a time, since a window's maximum and its mean both factorise."""
    sizes = options["kernel_shape"]
    befores, afters, ceil = window_ends(kind, version, options, sizes, x.shape[2:])
    for axis, (size, before, after) in enumerate(zip(sizes, befores, afters, strict=True)):
        length, stride = x.shape[axis + 2], options.get("strides", [1, 1])[axis]
        taps = np.arange(size) * options.get("dilations", [1, 1])[axis]
        room = before + length + after - taps[-1] - 1
        starts = np.arange((math.ceil if ceil else math.floor)(room / stride) + 1) * stride - before
        overhangs_all = ceil and room % stride and starts[-1] >= length
        pooled = []
        for places in np.add.outer(starts[: -1 if overhangs_all else None], taps):
            padded = places[places < length + after]
            met = x.take(padded[(padded >= 0) & (padded < length)], axis + 2)
            if kind == "MaxPool":
                pooled.append(met.max(axis + 2))
            else:
                count = len(padded) if options.get("count_include_pad") else met.shape[axis + 2]
                pooled.append(met.sum(axis + 2) / count)
        x = np.stack(pooled, axis + 2)
    return x
