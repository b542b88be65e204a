"""Some nodes of a graph, which ONNX Runtime runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from tqnn.models.hosts.ort._graph import Graph, Node, Values, kind_of, needed, reads, type_of
from tqnn.runtime import require, thread_count

# A session copies its initializers. Larger constants are inputs, which it reads where they lie.
_COPIED = 2**12
# Each session has threads of its own, and a model has many segments.
_THREADS = 4
_IR_VERSION = 10


class NoKernelError(ValueError):
    """ONNX Runtime knows an operator, but not for the types that it gets."""


class Segment:
    def __init__(
        self,
        frame: Any,
        nodes: Sequence[Node],
        outputs: Iterable[str],
        constants: Mapping[str, Any],
        threads: int = _THREADS,
    ) -> None:
        """``frame`` is the ``ModelProto`` whose opsets hold."""
        self._frame, self.nodes, self._threads = frame, nodes, threads
        made = {key for node in nodes for key in node.output}
        read = dict.fromkeys(key for node in nodes for key in reads(node) if key not in made)
        self.inputs, self.outputs = [key for key in read if key not in constants], list(outputs)
        fixed = {key: constants[key] for key in read if key in constants}
        self._copied = {key: value for key, value in fixed.items() if _is_copied(value)}
        self._lent = {
            key: value if isinstance(value, list) else np.ascontiguousarray(value)
            for key, value in fixed.items()
            if key not in self._copied
        }
        self._sessions: dict[Any, Any] = {}

    def __call__(self, values: Mapping[str, Any]) -> Values:
        feeds = {key: values[key] for key in self.inputs}
        forms, feeds = tuple(map(_form, feeds.values())), feeds | self._lent
        runtime = require("onnxruntime", "hosting an ONNX graph", extra="onnx")
        try:
            if forms not in self._sessions:
                self._sessions[forms] = self._session(runtime, feeds)
            results = self._sessions[forms].run(self.outputs, feeds)
        except Exception as error:  # Its errors share no other base.
            lacking = "NOT_IMPLEMENTED" in str(error) or "support double" in str(error)
            raise (NoKernelError if lacking else ValueError)(str(error).strip()) from None
        return dict(zip(self.outputs, results, strict=True))

    def _session(self, runtime: Any, feeds: Values) -> Any:
        graph = helper.make_graph(
            self.nodes,
            "segment",
            [_declared(key, value, sized=key in self._lent) for key, value in feeds.items()],
            list(map(helper.make_empty_tensor_value_info, self.outputs)),
            [numpy_helper.from_array(array, key) for key, array in self._copied.items()],
        )
        model = helper.make_model(graph, opset_imports=self._frame.opset_import)
        model.ir_version = _IR_VERSION
        model.functions.extend(self._frame.functions)
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = min(self._threads, thread_count())
        # Sessions take turns, so none may keep the cores or its working memory after its own.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        # Integer kernels round in their own way, so values would depend on where segments end.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        return runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sessions": {}}


def fold(graph: Graph, names: Iterable[str]) -> Values:
    """The values of some constants. A weight that is only transposed keeps its memory."""
    names, known, rest = list(dict.fromkeys(names)), dict(graph.weights), []
    for node in needed(graph.frame.graph.node, names):
        if kind_of(node) == "Identity" and node.input[0] in known:
            known[node.output[0]] = known[node.input[0]]
        elif kind_of(node) == "Transpose" and node.input[0] in known:
            order = next((entry.ints for entry in node.attribute if entry.name == "perm"), None)
            known[node.output[0]] = known[node.input[0]].transpose(order)
        else:
            rest.append(node)
    if missing := [key for key in names if key not in known]:
        known |= Segment(graph.frame, rest, missing, known)({})
    return {key: known[key] for key in names}


def _is_copied(value: Any) -> bool:
    """A type that NumPy lacks, such as int4, cannot be an input."""
    return not isinstance(value, list) and (value.size <= _COPIED or value.dtype.isbuiltin != 1)


def _form(value: Any) -> Any:
    return None if isinstance(value, list) else (value.dtype, value.ndim)


def _declared(name: str, value: Any, *, sized: bool) -> Any:
    if isinstance(value, list):
        element = type_of(value[0] if value else np.zeros(0, np.float32))
        return helper.make_tensor_sequence_value_info(name, element, None)
    shape = value.shape if sized else [None] * value.ndim
    return helper.make_tensor_value_info(name, type_of(value), shape)
