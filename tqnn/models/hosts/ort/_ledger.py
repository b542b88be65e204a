"""Which values of a graph are constant, and which parameters each is made from."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from onnx import TensorProto

from tqnn.models._coverage import BIAS, Census, Coverage
from tqnn.models.hosts.ort._graph import Node, bodies, constant_tensor, kind_of, reads

Names: TypeAlias = frozenset[str]

# Tensors of these types hold shapes, places and masks. Narrower integers are quantized weights.
_UNTRAINED = {getattr(TensorProto, name) for name in ("INT32", "INT64", "BOOL", "STRING")}
# What these give is random, or is no array.
_NEVER_CONSTANT = ("Random", "Bernoulli", "Multinomial", "SequenceEmpty", "Optional")
_INTEGER = ("QLinear", "QGemm", "QAttention", "Integer", "NBits", "Quantize", "Dequantize")


class Ledger:
    """A *parameter* is an initializer or a ``Constant`` of real numbers, with at least one axis."""

    def __init__(self, graph: Any) -> None:
        own = dict(_tensors(graph))
        self.census = Census({key: size for key, size in own.items() if size})
        self.origins = {key: Names([key] if size else []) for key, size in own.items()}
        """For each constant, the parameters that it is made from."""
        self._held: dict[str, Names] = {}
        for node in graph.node:
            if held := {key: size for key, size in _held(node) if size}:
                self.census.sizes |= held
                self._held[node.output[0]] = Names(held)

    def origin(self, values: Iterable[str]) -> Names:
        return Names().union(*(self.origins.get(key, ()) for key in values))

    def held(self, node: Node) -> Names:
        """The parameters in a node's own attributes and graphs."""
        return self._held.get(node.output[0], Names())

    def is_constant(self, node: Node) -> bool:
        steady = not node.op_type.startswith(_NEVER_CONSTANT)
        return steady and all(key in self.origins for key in reads(node))

    def fold(self, node: Node) -> None:
        """Its results are constants."""
        sources = [] if kind_of(node) in ("Shape", "Size") else reads(node)
        for key in node.output:
            self.origins.setdefault(key, self.origin(sources) | self.held(node))

    def classical(self, node: Node) -> None:
        """It is no layer, so what it reads stays classical here."""
        self.census.used(self.origin(reads(node)) | self.held(node), _reason(node))


def coverage_of(graph: Any) -> Coverage | None:
    """Of a graph that tqnn runs itself, in which every product with a weight is a layer."""
    ledger, sums = Ledger(graph), set[str]()
    for node in graph.node:
        if ledger.is_constant(node):
            ledger.fold(node)
        elif node.op_type in ("Conv", "Gemm", "MatMul"):
            ledger.census.mapped(ledger.origin(node.input[:2]))
            ledger.census.used(ledger.origin(node.input[2:]), BIAS)
            sums.update(node.output)
        elif node.op_type == "Add" and sums.intersection(node.input):
            ledger.census.used(ledger.origin(node.input), BIAS)
        else:
            ledger.classical(node)
    return ledger.census.coverage() if ledger.census.sizes else None


def _reason(node: Node) -> str:
    kind = kind_of(node)
    if bodies(node):
        return f"a part of the control flow of {kind}, which ONNX Runtime runs as a whole"
    if any(word in kind for word in _INTEGER):
        return f"an argument of {kind}, which works on quantized integers"
    if kind != node.op_type and "Norm" not in kind:
        return f"an argument of {kind}, which is not one of ONNX's standard operators"
    return kind


def _tensors(graph: Any) -> Iterator[tuple[str, int]]:
    """Each with its count of trained numbers."""
    named = [(tensor.name, tensor) for tensor in graph.initializer]
    named += [(n.output[0], t) for n in graph.node if (t := constant_tensor(n)) is not None]
    for name, tensor in named:
        trained = bool(tensor.dims) and tensor.data_type not in _UNTRAINED
        yield name, math.prod(tensor.dims) * trained


def _held(node: Node) -> Iterator[tuple[str, int]]:
    for body in bodies(node):
        yield from _tensors(body)
        for inner in body.node:
            yield from _held(inner)
    if kind_of(node) != node.op_type:  # As scikit-learn's exports keep their weights.
        yield from (
            (f"{node.name or node.op_type}.{a.name}", len(a.floats)) for a in node.attribute
        )
    elif node.op_type == "Constant":
        yield from ((node.output[0], len(entry.floats)) for entry in node.attribute)
