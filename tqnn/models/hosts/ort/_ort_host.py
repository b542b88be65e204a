"""An ONNX graph as a host."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from tqnn.models._coverage import Coverage
from tqnn.models.hosts._host import Host, HostedLayer, Visit
from tqnn.models.hosts._rows import Inputs, in_words, stack
from tqnn.models.hosts._selecting import Select, selected
from tqnn.models.hosts._window import Window
from tqnn.models.hosts.ort._editing import Editor
from tqnn.models.hosts.ort._feeding import Feeds, feeds_for
from tqnn.models.hosts.ort._following import follow
from tqnn.models.hosts.ort._graph import Graph, Values, kind_of, needed
from tqnn.models.hosts.ort._products import Products
from tqnn.models.hosts.ort._program import Program, serve
from tqnn.models.hosts.ort._segment import NoKernelError, Segment
from tqnn.models.hosts.ort._site import Site
from tqnn.runtime import Floats, Ints

_HALVES = TensorProto.FLOAT16, TensorProto.BFLOAT16
# Below so many multiplications, calling a session takes longer than NumPy's product.
_SMALL = 2**18


class GraphOutputs(dict[Any, Any]):
    """Those of a graph, by name, by position or as attributes."""

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, str):
            raise KeyError(key)
        return list(self.values())[key]

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _is_array(part: Any) -> bool:
    return isinstance(part, np.ndarray) or hasattr(part, "requires_grad")


class OrtHost(Host):
    def __init__(self, source: Graph, select: Select = None, *, single: bool = False) -> None:
        """It keeps double precision unless ``single``, or ONNX Runtime lacks a kernel for that."""
        self.source, self.select, self.single = source, select, single
        self.name, self.arity = PurePath(source.name).name, len(source.inputs)
        self._products = Products()
        self._compile()

    def _compile(self) -> None:
        graph = self.source.in_single(*_HALVES, *[TensorProto.DOUBLE] * self.single)
        for node in graph.frame.graph.node:
            if kind_of(node) == "ai.onnx.ml.ZipMap":  # Its dicts stay an array.
                node.domain, node.op_type = "", "Identity"
                del node.attribute[:]
        try:
            self._program = program = Program(graph)
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
            raise ValueError(f"{graph.name} is no valid ONNX graph: {error}") from None
        self.layers = program.layers
        if not self.layers:
            sizes, reasons = program.ledger.census.sizes, program.ledger.census.reasons()
            largest = max(sizes, key=sizes.__getitem__, default=None)
            raise ValueError(
                f"{graph.name} has no dense or convolutional layer, so it has no spins"
                + (f". Its largest parameter is {largest!r}: {reasons[largest]}" if largest else "")
            )
        made = [key for key in dict.fromkeys(graph.outputs) if key not in program.constants]
        nodes = needed(graph.frame.graph.node, made, program.constants)
        self._whole = Segment(graph.frame, nodes, made, program.constants)
        known = {entry.name for entry in graph.inputs}
        if missing := [key for key in self._whole.inputs if key not in known]:
            raise ValueError(f"{graph.name} reads {missing[0]!r}, which nothing in it gives")

    def run(self, inputs: Inputs, visit: Visit, *, scores: bool) -> NDArray[Any]:
        feeds = self._feeds(inputs)
        runs = [self._blamed(inputs, self._program.running(each)) for each in feeds.runs]
        outputs = [self._selected(each, scores=scores) for each in serve(runs, visit)]
        return feeds.join(outputs, self.output_axis)

    def differentiable(self, inputs: Inputs, visit: Visit, *, scores: bool) -> Any:
        import torch

        feeds = self._feeds(inputs)
        with self._blaming(inputs):
            runs = [self._gradients(each, visit) for each in feeds.runs]
        outputs = [self._selected(each, scores=scores) for each in runs]
        pool = torch.cat([torch.as_tensor(output).ravel() for output in outputs])
        numbers = np.arange(len(pool)).reshape(len(outputs), *outputs[0].shape)
        return pool[torch.tensor(feeds.join(list(numbers), self.output_axis))]

    @cached_property
    def _gradients(self) -> Callable[[Values, Visit], Values]:
        from tqnn.models.hosts.ort._gradients import Gradients

        return Gradients(self._program)

    def original(self, inputs: Inputs) -> NDArray[Any]:
        feeds, constants = self._feeds(inputs), self._program.constants
        with self._blaming(inputs):
            try:
                results = [constants | each | self._whole(each) for each in feeds.runs]
            except NoKernelError:
                if self.single or not self.learning:
                    raise
                results = []
        if not results:
            self.single = True
            self._compile()
            return self.original(inputs)
        outputs = [self._selected(each, scores=False) for each in results]
        return feeds.join(outputs, self.output_axis)

    def product(self, layer: HostedLayer, values: Floats, window: Window | None) -> Floats:
        if window is None and layer.groups == 1 and len(values) * layer.weights.size > _SMALL:
            return self._products.dense(layer, values)
        if window and values.dtype == np.float32:
            return self._products.convolve(layer, values, window)
        return super().product(layer, values, window)

    def coverage(self) -> Coverage:
        return self._program.ledger.census.coverage()

    def owners(self) -> list[Ints]:
        return follow(self._program, self._example(), self.classical(self.layers))

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        """How many axes the data have at each site."""
        ranks: dict[Site, int] = {}
        serve([self._program.running(self._example(), ranks)], self.classical(self.layers))
        return tuple(ranks.values())

    def rebuilt(self, layers: Sequence[HostedLayer]) -> Any:
        editor = Editor(self.source)
        for site, rank in zip(self._program.sites, self.ranks, strict=True):
            site.rewrite(editor, layers, rank)
        return editor.finish()

    def _example(self) -> Values:
        return self._feeds(stack(self.example, self.axis)).runs[0]

    def _feeds(self, inputs: Inputs) -> Feeds:
        with self._blaming(inputs):
            return feeds_for(self._program.graph, inputs, self.axis)

    def _selected(self, values: Values, *, scores: bool) -> Any:
        """A function gets a lone output as it is."""
        outputs = GraphOutputs({key: values[key] for key in self.source.outputs})
        given = outputs[0] if callable(self.select) and len(outputs) == 1 else outputs
        output = selected(given, self.select, _is_array)
        name = next((key for key in outputs if outputs[key] is output), None)
        if isinstance(output, np.ndarray) and output.dtype.kind not in "biuf":
            raise ValueError(f"the output {name!r} of {self.name} is not numbers: select another")
        if self.learning:
            self.gives_logits = name == "logits"
        return values[self._program.scores[name]] if scores and name else output

    @contextmanager
    def _blaming(self, inputs: Inputs) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            given = in_words(inputs, self.axis)
            raise ValueError(f"{self.source.name} fails on {given}: {error}") from None

    def _blamed(self, inputs: Inputs, running: Any) -> Any:
        with self._blaming(inputs):
            return (yield from running)
