"""Merging the steps of an imported model into its layers, where that changes no value."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tqnn.models._classical import ClassicalModel, Node
from tqnn.models._stencil import Shape
from tqnn.models._step import Step
from tqnn.models._steps import Activation, Affine, Clip, Reshape
from tqnn.models._weighted import Dense, Weighted


def fold(nodes: list[Node], shapes: list[Shape], output: int) -> ClassicalModel:
    """The model of value ``output``, with batch norms, scalers and activations in its layers."""
    graph = _needed(dict(enumerate(nodes, start=1)), output)
    readers = Counter(source for node in graph.values() for source in node.sources)
    final = max((n for n, node in graph.items() if not isinstance(node.step, Reshape)), default=0)
    for number in graph:
        step, (source, *_) = graph[number]
        # A last activation stays apart, so that the scores before it can still be had.
        last = number == final and isinstance(step, Activation)
        if source and readers[source] == 1 and not last:
            earlier, its_sources = graph[source]
            if merged := _absorb_following(earlier, step, shapes[source]):
                graph[number] = Node(merged, its_sources)
    for number, (step, (source, *_)) in graph.items():
        if isinstance(step, Dense) and source and isinstance(graph[source].step, Clip):
            graph[source] = _ahead_of_reshaping(graph, source, shapes)
        while isinstance(step, Dense) and source:
            earlier, (its_source, *_) = graph[source]
            if not isinstance(earlier, Affine | Reshape):
                break
            if isinstance(earlier, Affine):
                step = _absorb_preceding(step, earlier, shapes[source])
            source = its_source
            graph[number] = Node(step, (source,))
    graph = _needed(graph, output)
    place = {number: i for i, number in enumerate([0, *graph])}
    kept = (Node(step, tuple(place[s] for s in sources)) for step, sources in graph.values())
    return ClassicalModel(shapes[0], tuple(kept))


def _needed(graph: dict[int, Node], output: int) -> dict[int, Node]:
    """Without the steps that ``output`` does not depend on."""
    needed = {output}
    for number in reversed(graph):
        needed.update(graph[number].sources if number in needed else ())
    return {number: node for number, node in graph.items() if number in needed}


def _ahead_of_reshaping(graph: dict[int, Node], number: int, shapes: list[Shape]) -> Node:
    """A dense layer takes any shape, so the clipping that it reads may too."""
    clip, (source,) = graph[number]
    assert isinstance(clip, Clip)
    while source and isinstance(graph[source].step, Reshape):
        ends, (source,) = clip.ends(shapes[source]), graph[source].sources
        clip = Clip.of(*ends.reshape(2, *shapes[source]))
    return Node(clip, (source,))


def _absorb_following(layer: Step, step: Step, shape: Shape) -> Weighted | None:
    if not isinstance(layer, Weighted) or layer.activation != "identity":
        return None
    if isinstance(step, Activation):
        return replace(layer, activation=step.name)
    if not isinstance(step, Affine):
        return None
    centre, scale, shift = _spread(step, shape).reshape(3, shape[0], -1)
    if any(np.ptp(array, axis=1).any() for array in (centre, scale, shift)):
        return None  # It differs between the places of a channel, which share their weights.
    weights = np.ascontiguousarray((layer.weights.T * scale[:, 0]).T)
    biases = (layer.biases - centre[:, 0]) * scale[:, 0] + shift[:, 0]
    return replace(layer, weights=weights, biases=biases)


def _absorb_preceding(layer: Dense, step: Affine, shape: Shape) -> Dense:
    centre, scale, shift = _spread(step, shape).reshape(3, -1)
    if layer.origin is not None:
        kept = scale != 0
        centre = centre + np.divide(layer.origin, scale, out=np.zeros_like(scale), where=kept)
        shift = shift - np.where(kept, 0, layer.origin)
    weights, biases = layer.weights * scale, layer.biases + layer.weights @ shift
    return replace(layer, weights=weights, biases=biases, origin=centre if centre.any() else None)


def _spread(step: Affine, shape: Shape) -> np.ndarray:
    return np.stack([np.broadcast_to(a, shape) for a in (step.centre, step.scale, step.shift)])
