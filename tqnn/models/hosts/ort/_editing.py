"""A copy of a graph in which layers get other numbers."""

import copy
from itertools import count
from typing import Any

import numpy as np
from onnx import helper

from tqnn.models.hosts.ort._graph import Graph, Node, Values, needed, operand, reads
from tqnn.models.hosts.ort._segment import fold
from tqnn.runtime import Floats


class Editor:
    """New numbers are new initializers, since something classical may read the old ones too."""

    def __init__(self, source: Graph) -> None:
        self._source, self._frame = source, copy.deepcopy(source.frame)
        graph = self._frame.graph
        self._nodes = {key: node for node in graph.node for key in node.output}
        self._taken = {*self._nodes, *source.weights, *(entry.name for entry in graph.input)}
        self._new: dict[str, Values] = {}
        """By the name of the constant that they replace."""

    def constant(self, node: Node, slot: int) -> Any:
        """An input of a node, in the source's own type."""
        key = operand(self._own(node), slot)
        return fold(self._source, [key])[key]

    def put(self, node: Node, slot: int, array: Floats) -> None:
        own = self._own(node)
        old = operand(own, slot) or f"{next(filter(None, own.output))}.bias"
        versions = self._new.setdefault(old, {})
        key = next((key for key in versions if np.array_equal(versions[key], array)), None)
        versions[key := key or self._fresh(old)] = array
        own.input.extend([""] * (slot + 1 - len(own.input)))
        own.input[slot] = key

    def add_after(self, node: Node, array: Floats) -> None:
        own = self._own(node)
        result, own.output[0] = own.output[0], self._fresh(own.output[0])
        bias = self._fresh(f"{result}.bias")
        self._new[f"{result}.bias"] = {bias: array}
        self._frame.graph.node.append(helper.make_node("Add", [own.output[0], bias], [result]))

    def clip_before(self, node: Node, slot: int, low: Floats, high: Floats) -> None:
        own = self._own(node)
        for kind, end in ("Max", low), ("Min", high):
            old = own.input[slot]
            own.input[slot], bound = self._fresh(old), self._fresh(f"{old}.bound")
            self._new[bound] = {bound: end}
            self._frame.graph.node.append(helper.make_node(kind, [old, bound], [own.input[slot]]))

    def finish(self) -> Any:
        """The ``ModelProto``. An initializer that nothing reads any more passes its name on."""
        graph, outputs = self._frame.graph, self._source.outputs
        nodes = copy.deepcopy(needed(graph.node, outputs))
        read = {*outputs, *(key for node in nodes for key in reads(node))}
        made = {key for node in nodes for key in node.output}
        heirs = {min(new): old for old, new in self._new.items() if old not in read | made}
        for node in nodes:
            node.input[:] = [heirs.get(key, key) for key in node.input]
        weights = {key: array for key, array in self._source.weights.items() if key in read}
        weights |= {heirs.get(k, k): a for new in self._new.values() for k, a in new.items()}
        kept = [entry for entry in graph.input if entry.name in weights]
        inputs = copy.deepcopy([*self._source.inputs, *kept])
        known = copy.deepcopy([entry for entry in graph.value_info if entry.name in made])
        for field, entries in (graph.node, nodes), (graph.input, inputs), (graph.value_info, known):
            del field[:]
            field.extend(entries)
        return Graph(self._source.name, self._frame, weights).proto()

    def _own(self, node: Node) -> Node:
        return self._nodes[next(filter(None, node.output))]

    def _fresh(self, name: str) -> str:
        fresh = next(key for number in count(1) if (key := f"{name}.{number}") not in self._taken)
        self._taken.add(fresh)
        return fresh
