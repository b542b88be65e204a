"""ONNX's reference evaluator, with three operators stated afresh from the standard.

Its own pooling goes wrong with some paddings, and its batch norm before opset 14 mixes in the
batch's statistics, which would fail models that were read rightly. These replacements share no
code with tqnn's steps.
"""

import math
from typing import Any

import numpy as np

from tqnn._extras import require


def evaluate_node(node: Any, inputs: list[Any], opsets: Any) -> list[Any]:
    """As a model of its own, since the evaluator gives a lone node the newest opset's meaning."""
    helper = require("onnx.helper", "reading ONNX")
    feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    ends = (list(map(helper.make_empty_tensor_value_info, names)) for names in (feeds, node.output))
    alone = helper.make_model(helper.make_graph([node], "node", *ends), opset_imports=opsets)
    return evaluate(alone, feeds, "it")


def evaluate(proto: Any, feeds: dict[str, Any], name: str) -> list[Any]:
    evaluator = require("onnx.reference", "reading ONNX").ReferenceEvaluator
    base = require("onnx.reference.op_run", "reading ONNX").OpRun
    mended = [type(kind, (base,), {"_run": run}) for kind, run in _OPERATORS.items()]
    try:
        results = evaluator(proto, new_ops=mended).run(None, feeds)
    except Exception as error:  # It passes on whatever NumPy raises.
        raise ValueError(f"{name} fails in ONNX's reference evaluator: {error}") from None
    return [np.asarray(result) for result in results]


def _batch_norm(_: Any, x: Any, gain: Any, shift: Any, mean: Any, var: Any, **options: Any) -> Any:
    last = np.moveaxis(x, 1, -1)
    return (np.moveaxis((last - mean) / np.sqrt(var + options["epsilon"]) * gain + shift, -1, 1),)


def _pool(operator: Any, x: Any, **options: Any) -> Any:
    """One axis at a time, since a window's maximum and its mean both factorise."""
    for axis, size in enumerate(options["kernel_shape"]):
        length, stride = x.shape[axis + 2], (options.get("strides") or [1, 1])[axis]
        taps = np.arange(size) * (options.get("dilations") or [1, 1])[axis]
        before, after = (options.get("pads") or [0] * 4)[axis::2]
        if (mode := options["auto_pad"]) != "NOTSET":
            total = max((math.ceil(length / stride) - 1) * stride + taps[-1] + 1 - length, 0)
            before, after = total // 2, total - total // 2
            before, after = {"SAME_UPPER": (before, after), "SAME_LOWER": (after, before)}.get(
                mode, (0, 0)
            )
        ceil, room = (
            options["ceil_mode"] and mode == "NOTSET",
            before + length + after - taps[-1] - 1,
        )
        starts = [*range(-before, room - before + 1, stride)]
        starts += [starts[-1] + stride] * bool(
            ceil and room % stride and starts[-1] + stride < length
        )
        pooled = []
        for places in np.add.outer(starts, taps):
            met = x.take(places[(places >= 0) & (places < length)], axis + 2)
            if operator.onnx_node.op_type == "MaxPool":
                pooled.append(met.max(axis + 2))
            else:
                padded = int(np.sum(places < length + after))
                count = padded if options["count_include_pad"] else met.shape[axis + 2]
                pooled.append(met.sum(axis + 2) / count)
        x = np.stack(pooled, axis + 2)
    return (x,)


_OPERATORS = {"BatchNormalization": _batch_norm, "MaxPool": _pool, "AveragePool": _pool}
