"""A run, node by node, in which each value carries the number of the neuron that it comes from."""

from functools import reduce
from typing import Any

import numpy as np

from tqnn.models.hosts._host import Visit
from tqnn.models.hosts._wiring import NOBODY, Wiring
from tqnn.models.hosts.ort._graph import Node, Values, attributes, kind_of, operand, reads
from tqnn.models.hosts.ort._program import Program, serve
from tqnn.models.hosts.ort._segment import Segment
from tqnn.models.hosts.ort._site import Site
from tqnn.runtime import Ints

_ENTRYWISE = {
    *("Abs", "Add", "BatchNormalization", "Cast", "CastLike", "Ceil", "Celu", "Clip", "Cos"),
    *("DequantizeLinear", "Div", "Dropout", "Elu", "Erf", "Exp", "Floor", "Gelu", "Greater"),
    *("GreaterOrEqual", "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Less", "LessOrEqual"),
    *("Log", "Max", "Mean", "Min", "Mish", "Mul", "Neg", "PRelu", "Pow", "QuantizeLinear"),
    *("Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Softplus"),
    *("Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tanh", "ThresholdedRelu", "Where"),
}
_REARRANGING = {
    *("Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Reshape", "Slice", "SpaceToDepth"),
    *("Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
_REDUCING = {"ReduceMax", "ReduceMean", "ReduceSum"}


def follow(program: Program, feeds: Values, visit: Visit) -> list[Ints]:
    """Pooling keeps a channel's neuron, and where two values meet the later neuron goes on."""
    wiring, values, labels = Wiring(program.layers), program.constants | feeds, dict[str, Any]()
    steady = set(program.constants)  # With what is made from shapes, which no entry changes.
    parts = [(p, p.inputs if isinstance(p, Site) else reads(p)) for p in program.parts]
    last_read = {key: part for part, read in parts for key in read}
    for part, read in parts:
        found: list[Any] = []
        if isinstance(part, Site):
            outputs, data = part.outputs, _labelled(read[0], labels, values)
            serve([part.run(values)], visit)
            found = part.follow(wiring, data, values)
        else:
            outputs = list(filter(None, part.output))
            segment = Segment(program.graph.frame, [part], outputs, {}, threads=1)
            values |= segment(values)
            if part.op_type in ("Shape", "Size") or steady.issuperset(read):
                steady.update(outputs)
            elif any(key in labels for key in read):
                live = [key for key in read if key not in steady]
                found = _through(part, segment, live, labels, values)
        for key, own in zip(outputs, found, strict=False):
            if np.any(own != NOBODY):
                labels[key] = np.broadcast_to(own, values[key].shape)
        for key in read:
            if last_read[key] is part:
                values.pop(key, None)
                labels.pop(key, None)
    return wiring.owners()


def _through(node: Node, segment: Segment, live: list[str], labels: Values, values: Values) -> Any:
    """The labels of a node's results. There are none if it mixes values."""
    kind, made = kind_of(node), values[segment.outputs[0]]
    first = _labelled(node.input[0], labels, values) if node.input else None
    if kind in _ENTRYWISE and not attributes(node).get("training_mode"):
        # A value that is spread over others, as the mean in a normalisation is, mixes them.
        if all(key in labels or values[key].shape == made.shape for key in live):
            return [reduce(np.maximum, (_labelled(key, labels, values) for key in live))]
    elif kind in _REARRANGING:
        moved = node.input if kind == "Concat" else node.input[:1]
        given = {key: _labelled(key, labels, values).astype(np.float64) for key in moved}
        return [each.astype(np.int64) for each in segment(values | given).values()]
    elif kind in _REDUCING:
        axes = values.get(operand(node, 1), attributes(node).get("axes", ()))
        one = _one_of(first, tuple(map(int, axes)) or None)
        return [one.reshape(made.shape)] if one.size == made.size else []
    elif (kind.endswith("Pool") or kind in ("Pad", "Resize", "Upsample")) and made.ndim > 2:
        one = _one_of(first, tuple(range(2, made.ndim)))
        return [one] if one.shape[:2] == made.shape[:2] else []
    return []


def _one_of(labels: Any, axes: tuple[int, ...] | None) -> Any:
    """The label that all entries along these axes have."""
    most = labels.max(axes, keepdims=True, initial=NOBODY)
    return np.where((labels == most).all(axes, keepdims=True), most, NOBODY)


def _labelled(key: str, labels: Values, values: Values) -> Any:
    return labels[key] if key in labels else np.broadcast_to(NOBODY, values[key].shape)
