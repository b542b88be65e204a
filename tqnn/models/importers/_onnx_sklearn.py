"""The graphs of skl2onnx, cut down to what tqnn reads of a scikit-learn model: rows to scores.

A table comes in as an input for each column, and a classifier goes on from its scores to a label
and probabilities. The scores are found by going back from the label.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from tqnn.models._classical import ClassicalModel
from tqnn.models._weighted import Dense
from tqnn.models.hosts.ort import attributes


@dataclass(frozen=True, eq=False)
class Estimator:
    """A graph from one input to the scores, and what was cut from its two ends."""

    proto: Any
    classes: NDArray[Any] | None
    columns: NDArray[Any] | None

    def imported(self, model: ClassicalModel) -> ClassicalModel:
        if self.classes is not None:
            if model.shapes[-1] not in ((len(self.classes),), (1,) * (len(self.classes) == 2)):
                shape, count = model.shapes[-1], len(self.classes)
                raise ValueError(f"the model has {count} classes, and scores of shape {shape}")
            model = _one_score(model)
        return replace(model, classes=self.classes).named(self.columns)


def find_estimator(proto: Any) -> Estimator | None:
    """None for any other graph. ``proto`` is not changed."""
    if not (found := _Graph(proto).scores()):
        return None
    scores, classes = found
    plain = deepcopy(proto)
    graph = plain.graph
    last = next((n for n, node in enumerate(graph.node) if scores in node.output), -1)
    del graph.node[last + 1 :], graph.output[:]
    graph.output.append(helper.make_empty_tensor_value_info(scores))
    if graph.node and graph.node[last].op_type == "LinearClassifier":
        for attribute in graph.node[last].attribute:
            if attribute.name == "post_transform":
                attribute.s = b"NONE"
    return Estimator(plain, classes, _join_columns(graph))


class _Graph:
    def __init__(self, proto: Any) -> None:
        self._proto, self._graph = proto, proto.graph
        self._weights = {tensor.name: tensor for tensor in proto.graph.initializer}

    def scores(self) -> tuple[str, NDArray[Any] | None] | None:
        """The name of the scores, from which alone every output follows; and the classes."""
        for output in self._graph.output:
            if (found := self._behind(output.name)) and not self._bypassed(found[0]):
                return found
        return None

    def _behind(self, output: str) -> tuple[str, NDArray[Any] | None] | None:
        label = self._skip(output, "Identity", "Cast", "Reshape")
        if (node := self._made(label, "LinearClassifier")) and label == node.output[0]:
            options = attributes(node)
            names = [name.decode() for name in options.get("classlabels_strings", ())]
            return node.output[1], np.array(names or options["classlabels_ints"])
        if (node := self._made(label, "ArrayFeatureExtractor")) and node.input[0] in self._weights:
            best = self._made(node.input[1], "ArgMax")
            if best and attributes(best).get("axis") in (1, -1):
                return self._unsquashed(best.input[0]), np.array(self._constant(node.input[0]))
        # Labels that do not exclude each other, and a regression, have no classes.
        if (node := self._made(label, "Binarizer")) and attributes(node) == {"threshold": 0.5}:
            squashing = self._made(node.input[0], "Sigmoid")
            return (squashing.input[0], None) if squashing else None
        column = self._made(self._skip(output, "Identity"), "Reshape")
        if self._proto.producer_name == "skl2onnx" and column and len(self._graph.output) == 1:
            return (column.input[0], None) if self._made(column.input[0], "Add") else None
        return None

    def _unsquashed(self, name: str) -> str:
        """What was made into softmax(s), [1 - sigmoid(s), sigmoid(s)] or [-s, s]."""
        name = self._skip(name, "Identity")
        if (node := self._made(name, "Softmax")) and attributes(node).get("axis", 1) in (1, -1):
            return str(node.input[0])
        if (node := self._made(name, "Concat")) and attributes(node).get("axis") in (1, -1):
            against, favour = node.input[0], node.input[-1]
            if len(node.input) == 2 and (step := self._made(against, "Sub", "Mul")):
                formula = [step.op_type, *map(self._constant, step.input)]
                if formula == ["Mul", favour, -1]:
                    return str(favour)
                if formula == ["Sub", 1, favour] and (squashing := self._made(favour, "Sigmoid")):
                    return str(squashing.input[0])
        return name

    def _bypassed(self, scores: str) -> bool:
        reached = {entry.name for entry in self._graph.input} - set(self._weights)
        for node in self._graph.node:
            if scores not in node.output and reached.intersection(node.input):
                reached.update(node.output)
        return any(output.name in reached for output in self._graph.output)

    def _made(self, name: str, *kinds: str) -> Any:
        """The node that gives ``name``, if it is of one of these kinds."""
        return next((n for n in self._graph.node if name in n.output and n.op_type in kinds), None)

    def _skip(self, name: str, *kinds: str) -> str:
        for node in reversed(self._graph.node):
            if name in node.output and node.op_type in kinds:
                name = node.input[0]
        return name

    def _constant(self, name: str) -> Any:
        """A number or a list; the name itself if it is no constant."""
        if name not in self._weights:
            return name
        return numpy_helper.to_array(self._weights[name]).tolist()


def _join_columns(graph: Any) -> NDArray[Any] | None:
    """Make one input of a table's columns, if the graph begins by joining them; their names."""
    names = [entry.name for entry in graph.input]
    casts = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "Cast"}
    joins = (node for node in graph.node if node.op_type == "FeatureVectorizer")
    join = next((n for n in joins if [casts.get(key, key) for key in n.input] == names), None)
    if not join or attributes(join).get("inputdimensions") != [1] * len(names):
        return None
    # The joined table gets a name of its own, so that nothing else can read it for one column.
    table = " ".join(["table of", *names])
    double = any(entry.type.tensor_type.elem_type == TensorProto.DOUBLE for entry in graph.input)
    element = TensorProto.DOUBLE if double else TensorProto.FLOAT
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info(table, element, [None, len(names)]))
    joined = {*join.input, *join.output}
    for node in graph.node:
        if node.op_type == "CastLike" and node.input[1] in names:
            node.input[1] = table
        elif node.output[0] in joined:
            node.CopyFrom(helper.make_node("Identity", [table], list(node.output)))
    return np.array(names)


def _one_score(model: ClassicalModel) -> ClassicalModel:
    """A linear model of two classes is exported with the scores [-s, s], and has only s."""
    layer = model.layers[-1]
    if not (isinstance(layer, Dense) and model.is_chain and len(layer.weights) == 2):
        return model
    if layer.weights.sum(axis=0).any() or layer.biases.sum():
        return model
    halved = replace(layer, weights=layer.weights[1:], biases=layer.biases[1:])
    return model.with_layers([*model.layers[:-1], halved])
