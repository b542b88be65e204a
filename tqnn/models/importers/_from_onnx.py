"""An ONNX model, read node by node, and checked against ONNX's own reference evaluator.

Whatever does not depend on the input, such as the arithmetic of shapes, is computed at once, for
a batch of one fixed size.
"""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.inliner import inline_local_functions

from tqnn.models._classical import ClassicalModel
from tqnn.models._source import check_outputs, spread_rows
from tqnn.models._stencil import Shape
from tqnn.models.hosts.ort import attributes, coverage_of, kind_of
from tqnn.models.importers._builder import Builder
from tqnn.models.importers._onnx_nodes import NODES, RESHAPES, Call, Live
from tqnn.models.importers._onnx_reference import evaluate, evaluate_node, opset
from tqnn.models.importers._onnx_sklearn import find_estimator
from tqnn.runtime import Floats, feature_array

# The evaluator is slow on large images, so it gets few rows.
_BATCH = 3
_ON_CONSTANTS = {
    *("Add", "Cast", "CastLike", "Concat", "Constant", "ConstantOfShape", "Div", "Equal", "Expand"),
    *("Gather", "Mod", "Mul", "Neg", "Pow", "Reciprocal", "ReduceL2", "Shape", "Size", "Slice"),
    *("Gemm", "MatMul", "Split", "Sqrt", "Sub", "Transpose", "Where", *RESHAPES),
}


def load_onnx(source: Any) -> tuple[Any, str]:
    """From a path or a ``ModelProto``: one without functions, and its name in messages."""
    name = str(source) if isinstance(source, Path) else "this ONNX model"
    damaged = f"{name} is truncated, damaged or not an ONNX file"
    try:
        proto = onnx.load(source, format="protobuf") if isinstance(source, Path) else source
        proto = inline_local_functions(proto) if proto.functions else proto
    except Exception as error:  # Protobuf's errors and ONNX's share no other base.
        raise ValueError(f"{damaged}: {error}") from None
    if not (proto.graph.node and proto.opset_import):
        raise ValueError(f"{damaged}: it has no whole graph")
    return proto, name


class OnnxModel:
    """A graph with one input and one output. Of skl2onnx's, the part up to the scores."""

    def __init__(self, proto: Any, name: str) -> None:
        try:
            self._name, self._estimator = name, find_estimator(proto)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{name} is damaged: {error}") from None
        self._proto = self._estimator.proto if self._estimator else proto
        self._entry, _ = self._only("input"), self._only("output")

    def imported(self, X: Floats) -> ClassicalModel:
        """The model, once it is checked on some rows of ``X``."""
        entry, name = self._entry, self._name
        batch, sizes, transposed = _layout(self._proto.graph, entry)
        shape, batch = _settle(sizes, X, name), batch or _BATCH
        dtype = _element_type(entry, name)
        count, builder = batch * math.ceil(_BATCH / batch), Builder(shape)
        rows = spread_rows(feature_array(X, "X", shape), count).astype(dtype)
        known = {entry.name: Live(builder.input, batch, transposed)}
        output = _walk(self._proto, builder, known, dtype, name)
        model, theirs = builder.finish(output.value), []
        with np.errstate(all="ignore"):
            for part in rows.reshape(-1, batch, *shape):
                (found,) = evaluate(self._proto, {entry.name: part.T if transposed else part}, name)
                theirs.append(found.T if output.transposed else found)
            ours = model.outputs(rows.astype(np.float64))
        epsilon = float(np.finfo(dtype if dtype.kind == "f" else np.float32).eps)
        check_outputs(ours, theirs, epsilon, name)
        if self._estimator:
            return self._estimator.imported(model)
        return replace(model, census=coverage_of(self._proto.graph)).numbered()

    def _only(self, kind: str) -> Any:
        """The graph's one input or output."""
        graph = self._proto.graph
        weights = {tensor.name for tensor in graph.initializer}
        if len(ends := [end for end in getattr(graph, kind) if end.name not in weights]) != 1:
            raise ValueError(f"{self._name} has the {kind}s {[end.name for end in ends]}")
        return ends[0]


def _place(number: int, node: Any, name: str) -> str:
    called = f" ({node.name!r})" if node.name else ""
    return f"{kind_of(node)} at node {number}{called} of {name}"


@cache
def _defined_attributes() -> set[tuple[str, str]]:
    """Each operator with each attribute that some version of it has."""
    schemas = onnx.defs.get_all_schemas_with_history()
    return {(schema.name, key) for schema in schemas for key in schema.attributes}


def _element_type(entry: Any, name: str) -> Any:
    if (code := entry.type.tensor_type.elem_type) in onnx.helper.get_all_tensor_dtypes():
        dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
        if dtype.kind in "iuf":
            return dtype
    raise ValueError(f"the input of {name} must be a tensor of integers or of ordinary floats")


def _layout(graph: Any, entry: Any) -> tuple[int | None, tuple[int | None, ...], bool]:
    """The size of a batch, those of a row, and whether the input has a column for each row."""
    dims, transposed = entry.type.tensor_type.shape.dim, False
    sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in dims]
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
    version = opset(proto)
    try:
        known |= {t.name: onnx.numpy_helper.to_array(t) for t in proto.graph.initializer}
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"{name} has damaged weights: {error}") from None
    for number, node in enumerate(proto.graph.node):
        kind = kind_of(node)
        with builder.at(_place(number, node, name)):
            if missing := [key for key in node.input if key and key not in known]:
                raise ValueError(f"it reads {missing[0]!r}, which no supported layer gives")
            inputs = [known.get(key) for key in node.input]
            live = [
                item for item in inputs[: 1 if kind == "CastLike" else None] if type(item) is Live
            ]
            computed = kind in ("Shape", "Size") or (kind in _ON_CONSTANTS and not live)
            if not (computed or (live and (kind in NODES or kind in RESHAPES))):
                raise builder.unknown("tqnn has no such layer")
            for key in (attribute.name for attribute in node.attribute):
                if (node.op_type, key) not in _defined_attributes() and not key.startswith("__"):
                    raise ValueError(f"it has the attribute {key!r}, which ONNX does not define")
            if computed or kind in RESHAPES:
                # Integers are read as real numbers, so only a cast back to them is refused.
                real = dtype if dtype.kind == "f" or kind == "CastLike" else np.float32
                blanks = [np.zeros(i.shape, real) if type(i) is Live else i for i in inputs]
                results = evaluate_node(node, blanks, proto.opset_import)
            if not computed:
                call = Call(builder, inputs, attributes(node), version, sum(map(bool, node.output)))
                made = call.reshaped(results[0]) if kind in RESHAPES else NODES[kind](call)
                results = list(map(call.laid_out, made if isinstance(made, list) else [made]))
            named = zip(node.output, results, strict=False)
            known |= {key: result for key, result in named if result is not None}
    if not isinstance(output := known.get(proto.graph.output[0].name), Live):
        raise ValueError(f"the output of {name} does not depend on its input")
    return output
