"""An ONNX model, read node by node, and checked against ONNX's own reference evaluator.

Whatever does not depend on the input, such as the arithmetic of shapes, is computed at once, for
a batch of one fixed size.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tqnn._checks import feature_array
from tqnn._extras import require
from tqnn._files import refuse_impostor
from tqnn._types import Floats
from tqnn.neural._builder import Builder
from tqnn.neural._onnx_nodes import NODES, RESHAPES, Call, Live
from tqnn.neural._onnx_reference import evaluate, evaluate_node
from tqnn.neural._source import Imported, check_outputs, spread_rows
from tqnn.neural._stencil import Shape

# The evaluator is slow on large images, so it gets few rows.
_BATCH = 3
_ON_CONSTANTS = {
    *("Add", "Cast", "CastLike", "Concat", "Constant", "ConstantOfShape", "Div", "Equal", "Expand"),
    *("Gather", "Mod", "Mul", "Neg", "Pow", "Reciprocal", "ReduceL2", "Shape", "Size", "Slice"),
    *("Gemm", "MatMul", "Split", "Sqrt", "Sub", "Transpose", "Where", *RESHAPES),
}


def from_onnx(source: Any, X: Floats) -> Imported:
    """``source`` is a path or a ``ModelProto``."""
    proto, name = read_onnx(source)
    entry, (batch, sizes, transposed) = _entry(proto.graph), _layout(proto.graph)
    shape, batch = _settle(sizes, X, name), batch or _BATCH
    dtype = _element_type(entry, name)
    count, builder = batch * math.ceil(_BATCH / batch), Builder(shape)
    rows = spread_rows(feature_array(X, "X", shape), count).astype(dtype)
    known = {entry.name: Live(builder.input, batch, transposed)}
    output = _walk(proto, builder, known, dtype, name)
    model, theirs = builder.finish(output.value), []
    with np.errstate(all="ignore"):
        for part in rows.reshape(-1, batch, *shape):
            (found,) = evaluate(proto, {entry.name: part.T if transposed else part}, name)
            theirs.append(found.T if output.transposed else found)
        ours = model._outputs(rows.astype(np.float64))
    epsilon = float(np.finfo(dtype if dtype.kind == "f" else np.float32).eps)
    check_outputs(ours, theirs, epsilon, name)
    return Imported.numbered(model)


def read_onnx(source: Any) -> tuple[Any, str]:
    """A model with one input and one output and no functions, and what to call it."""
    name = str(source) if isinstance(source, Path) else "this ONNX model"
    if isinstance(source, Path):
        refuse_impostor(source)
        with source.open("rb") as file:
            if file.read(2) == b"PK":
                raise ValueError(
                    f"{name} is a zip archive, not ONNX: open tqnn's own with tqnn.load"
                )
    onnx = _onnx()
    try:
        proto = onnx.load(source, format="protobuf") if isinstance(source, Path) else source
        if proto.functions:
            proto = require("onnx.inliner", "reading ONNX").inline_local_functions(proto)
    except Exception as error:  # Protobuf's errors and ONNX's share no other base.
        raise ValueError(f"{name} is truncated, damaged or not an ONNX file: {error}") from None
    graph = proto.graph
    if not (graph.node and proto.opset_import):
        raise ValueError(f"{name} is truncated, damaged or not an ONNX file: it has no whole graph")
    weights = {tensor.name for tensor in graph.initializer}
    for kind, ends in (("input", graph.input), ("output", graph.output)):
        if len(names := [end.name for end in ends if end.name not in weights]) != 1:
            raise ValueError(f"{name} must have one {kind}, and has {names}")
    return proto, name


def _onnx() -> Any:
    return require("onnx", "reading ONNX")


def _entry(graph: Any) -> Any:
    weights = {tensor.name for tensor in graph.initializer}
    return next(entry for entry in graph.input if entry.name not in weights)


def _element_type(entry: Any, name: str) -> Any:
    code, helper = entry.type.tensor_type.elem_type, _onnx().helper
    if code in helper.get_all_tensor_dtypes():
        dtype = helper.tensor_dtype_to_np_dtype(code)
        if dtype.kind in "iuf":
            return dtype
    raise ValueError(f"the input of {name} must be a tensor of integers or of ordinary floats")


def _layout(graph: Any) -> tuple[int | None, tuple[int | None, ...], bool]:
    """The size of a batch, those of a row, and whether the input has a column for each row."""
    entry, transposed = _entry(graph), False
    sizes = [
        dim.dim_value if dim.dim_value > 0 else None for dim in entry.type.tensor_type.shape.dim
    ]
    first = next((node for node in graph.node if entry.name in node.input), None)
    if first and first.op_type in ("Gemm", "MatMul") and len(sizes) == 2:
        side = list(first.input).index(entry.name)
        turned = any(a.name == ("transB" if side else "transA") and a.i for a in first.attribute)
        transposed = bool(side) != turned
    batch, *row = sizes[::-1] if transposed else [None, *sizes] if len(sizes) < 2 else sizes
    return batch, tuple(row), transposed


def _settle(sizes: tuple[int | None, ...], X: Floats, name: str) -> Shape:
    """The shape of a row, with the free sizes taken from ``X``."""
    if sizes and None not in sizes:
        return tuple(size or 0 for size in sizes)
    if sizes and len(sizes) != X.ndim - 1:
        raise ValueError(f"{name} takes rows of shape {sizes}, and X has shape {X.shape}")
    return tuple(
        size or given for size, given in zip(sizes or X.shape[1:], X.shape[1:], strict=True)
    )


def _walk(proto: Any, builder: Builder, known: dict[str, Any], dtype: Any, name: str) -> Live:
    onnx, opsets = _onnx(), {entry.domain: entry.version for entry in proto.opset_import}
    try:
        known |= {t.name: onnx.numpy_helper.to_array(t) for t in proto.graph.initializer}
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"{name} has damaged weights: {error}") from None
    for number, node in enumerate(proto.graph.node):
        kind = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        called = f" ({node.name!r})" if node.name else ""
        with builder.at(f"{kind} at node {number}{called} of {name}"):
            if missing := [key for key in node.input if key and key not in known]:
                raise ValueError(f"it reads {missing[0]!r}, which no supported layer gives")
            inputs = [known.get(key) for key in node.input]
            live = [
                item for item in inputs[: 1 if kind == "CastLike" else None] if type(item) is Live
            ]
            computed = kind in ("Shape", "Size") or (kind in _ON_CONSTANTS and not live)
            if not (computed or (live and (kind in NODES or kind in RESHAPES))):
                raise builder.unknown("tqnn has no such layer")
            if computed or kind in RESHAPES:
                blanks = [np.zeros(i.shape, dtype) if type(i) is Live else i for i in inputs]
                results = evaluate_node(node, blanks, proto.opset_import)
            if not computed:
                options = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
                call = Call(builder, inputs, options, opsets.get("", opsets.get("ai.onnx", 0)))
                results = [call.reshaped(results[0]) if kind in RESHAPES else NODES[kind](call)]
            known |= zip(node.output, results, strict=False)
    if not isinstance(output := known.get(proto.graph.output[0].name), Live):
        raise ValueError(f"the output of {name} does not depend on its input")
    return output
