"""An ONNX model whose weights are arrays, so that layers and segments can share their memory."""

import copy
import math
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Node: TypeAlias = Any
"""A ``NodeProto``."""
Values: TypeAlias = dict[str, Any]
"""Arrays by their names in a graph. A sequence is a list of them."""

_NAMES_A_TYPE = {"to", "dtype", "output_dtype", "output_datatype"}


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    """For messages."""
    frame: Any
    """A ``ModelProto`` with its nodes in order, whose initializers have shapes but no data."""
    weights: dict[str, NDArray[Any]]
    """Of the initializers, the sparse ones too, and of the ``Constant`` nodes."""

    @classmethod
    def of(cls, proto: Any, name: str) -> Self:
        """``proto`` is not changed, and no file is opened."""
        for part in parts_of(proto):
            if isinstance(part, TensorProto) and part.data_location == TensorProto.EXTERNAL:
                raise ValueError(
                    f"{name} keeps {part.name!r} in another file: give the path of the model, or "
                    "load it with its external data"
                )
        tensors, nodes = {tensor.name: tensor for tensor in proto.graph.initializer}, []
        for node in proto.graph.node:
            if (tensor := constant_tensor(node)) is not None:
                tensors[node.output[0]] = tensor
            else:
                nodes.append(node)
        try:
            weights = {key: numpy_helper.to_array(tensor) for key, tensor in tensors.items()}
            weights |= {each.values.name: _dense(each) for each in proto.graph.sparse_initializer}
            frame = _without(proto, "graph", "training_info")
            frame.graph.CopyFrom(_without(proto.graph, "node", "initializer", "sparse_initializer"))
            frame.graph.node.extend(needed(nodes, [key for node in nodes for key in node.output]))
            frame.graph.initializer.extend(_stub(*pair) for pair in weights.items())
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"{name} has damaged weights: {error}") from None
        frame.ir_version = max(frame.ir_version, 4)  # From which an initializer need be no input.
        _name_casts(frame)
        return cls(name, frame, weights)

    @property
    def inputs(self) -> list[Any]:
        return [entry for entry in self.frame.graph.input if entry.name not in self.weights]

    @property
    def outputs(self) -> list[str]:
        return [entry.name for entry in self.frame.graph.output]

    def proto(self) -> Any:
        """A new, whole ``ModelProto``."""
        whole = copy.deepcopy(self.frame)
        del whole.graph.initializer[:]
        for key, array in self.weights.items():
            whole.graph.initializer.add().CopyFrom(numpy_helper.from_array(array, key))
        return whole

    def in_single(self, *types: int) -> "Graph":
        """With single precision in place of these ``types``, and the same nodes."""

        def single(array: NDArray[Any]) -> NDArray[Any]:
            return array.astype(np.float32) if type_of(array) in types else array

        frame = copy.deepcopy(self.frame)
        del frame.graph.initializer[:]
        for part in list(parts_of(frame)):
            if isinstance(part, TensorProto) and part.data_type in types:
                array = single(numpy_helper.to_array(part))
                part.CopyFrom(numpy_helper.from_array(array, part.name))
            elif isinstance(part, onnx.TypeProto.Tensor) and part.elem_type in types:
                part.elem_type = TensorProto.FLOAT
            elif isinstance(part, onnx.AttributeProto) and part.name in _NAMES_A_TYPE:
                part.i = TensorProto.FLOAT if part.i in types else part.i
        weights = {key: single(array) for key, array in self.weights.items()}
        frame.graph.initializer.extend(_stub(*pair) for pair in weights.items())
        return Graph(self.name, frame, weights)


def kind_of(node: Node) -> str:
    """The operator, with its domain unless that is the standard one."""
    return str(node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}")


def attributes(node: Node) -> dict[str, Any]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}


def type_of(array: NDArray[Any]) -> int:
    return int(helper.np_dtype_to_tensor_dtype(array.dtype))


def operand(node: Node, slot: int) -> str:
    """The name of an input, which is empty if that is left out."""
    return str(node.input[slot]) if slot < len(node.input) else ""


def constant_tensor(node: Node) -> Any:
    """That of a ``Constant`` node, or None."""
    if kind_of(node) == "Constant" and node.output:
        return next((entry.t for entry in node.attribute if entry.name == "value"), None)
    return None


def bodies(node: Node) -> list[Any]:
    """The graphs inside a node, as an ``If`` or a ``Loop`` has them."""
    return [entry.g for entry in node.attribute if entry.HasField("g")]


def reads(node: Node) -> list[str]:
    """Its inputs, and what the graphs inside it take from around them."""
    found = list(node.input)
    for body in bodies(node):
        own = {entry.name for entry in (*body.input, *body.initializer)}
        own.update(key for inner in body.node for key in inner.output)
        wanted = [key for inner in body.node for key in reads(inner)]
        found += [key for key in (*wanted, *(end.name for end in body.output)) if key not in own]
    return list(filter(None, found))


def needed(nodes: Iterable[Node], targets: Iterable[str], known: Container[str] = ()) -> list[Node]:
    """The nodes that lead from what is ``known`` to the ``targets``, each after its sources."""
    return needed_of({key: node for node in nodes for key in node.output if key}, targets, known)


def needed_of(
    makers: Mapping[str, Node], targets: Iterable[str], known: Container[str]
) -> list[Node]:
    """The same, given the node that makes each value."""
    found, seen, stack = [], set(), [(key, False) for key in targets][::-1]
    while stack:
        key, ready = stack.pop()
        if ready:
            found.append(makers[key])
        elif key in makers and key not in seen and key not in known:
            seen.update(makers[key].output)
            stack += [(key, True), *((source, False) for source in reads(makers[key])[::-1])]
    return found


def parts_of(message: Any) -> Iterator[Any]:
    """Every message inside one of protobuf's, at any depth. It reads no tensor's data."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            held = getattr(message, field.name)
            repeated = isinstance(held, Iterable)
            for part in held if repeated else [held] * message.HasField(field.name):
                yield from parts_of(part)


def _without(message: Any, *names: str) -> Any:
    kept = {field.name: value for field, value in message.ListFields() if field.name not in names}
    return type(message)(**kept)


def _stub(name: str, array: NDArray[Any]) -> Any:
    return TensorProto(name=name, dims=array.shape, data_type=type_of(array))


def _dense(sparse: Any) -> NDArray[Any]:
    entries, places = map(numpy_helper.to_array, (sparse.values, sparse.indices))
    array = np.zeros(math.prod(sparse.dims), entries.dtype)
    array[places if places.ndim == 1 else np.ravel_multi_index(places.T, sparse.dims)] = entries
    return array.reshape(sparse.dims)


def _name_casts(frame: Any) -> None:
    """A ``CastLike`` becomes a ``Cast``, since a weight stays constant whatever lends it a type."""
    if casts := [node for node in frame.graph.node if kind_of(node) == "CastLike"]:
        typed = onnx.shape_inference.infer_shapes(frame).graph
        ends = (*typed.input, *typed.value_info, *typed.output)
        types = {entry.name: entry.type.tensor_type.elem_type for entry in ends}
        for node in casts:
            if code := types.get(operand(node, 1)):
                node.op_type = "Cast"
                node.attribute.append(helper.make_attribute("to", code))
                del node.input[1:]
