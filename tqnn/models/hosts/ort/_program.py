"""A graph, cut at its layers into the segments that lie between them."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tqnn.models.hosts._host import Visit
from tqnn.models.hosts.ort._graph import Graph, Node, Values, kind_of, needed, needed_of, reads
from tqnn.models.hosts.ort._ledger import Ledger
from tqnn.models.hosts.ort._maps import MAPS
from tqnn.models.hosts.ort._recurrences import RECURRENCES, Recurrence
from tqnn.models.hosts.ort._segment import Segment, fold
from tqnn.models.hosts.ort._site import Register, Running, Site

_SQUASHES = {"Softmax", "LogSoftmax", "Sigmoid"}
_KEEP_ENTRIES = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}


class Program:
    """It knows its layers from the graph alone, before any run."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.ledger = graph, Ledger(graph.frame.graph)
        used = {node.output[0] for node in needed(graph.frame.graph.node, graph.outputs)}
        live = []
        for node in graph.frame.graph.node:
            if self.ledger.is_constant(node):
                self.ledger.fold(node)
            elif node.output[0] in used:
                live.append(node)
        wanted = [*graph.outputs, *(key for node in live for key in reads(node))]
        self.constants = fold(graph, (key for key in wanted if key in self.ledger.origins))
        register = Register(self.ledger, self.constants)
        self.parts: list[Site | Node] = list(self._parts(live, register))
        """All that depends on the input, in order."""
        self.layers = register.layers
        self.sites = [part for part in self.parts if isinstance(part, Site)]
        nodes = [part for part in self.parts if not isinstance(part, Site)]
        makers = {key: node for node in nodes for key in node.output if key}
        self.scores = {key: _unsquashed(key, makers) for key in graph.outputs}
        """For each output, the value that it would be without a last softmax or sigmoid."""
        self._results = [*graph.outputs, *self.scores.values()]
        self.steps = self._cut(makers)
        self._last_read = {key: step for step in self.steps for key in step.inputs}

    def _parts(self, live: list[Node], register: Register) -> Iterator[Site | Node]:
        counts = Counter([*self.graph.outputs, *(key for node in live for key in reads(node))])
        adds = {k: n for n in live if kind_of(n) == "Add" for k in n.input if counts[k] == 1}
        taken: set[str] = set()
        for node in live:
            if site := _site(node, register, adds.get(node.output[0])):
                taken.update(site.outputs)
                yield site
            elif node.output[0] not in taken:
                self.ledger.classical(node)
                yield node

    def _cut(self, makers: dict[str, Node]) -> list[Site | Segment]:
        """A node runs as late as it can, so that layers that read one value share a segment."""
        done: set[str] = set()
        groups = []
        for targets in (*(site.inputs for site in self.sites), self._results):
            groups.append(needed_of(makers, targets, done))
            done.update(key for node in groups[-1] for key in node.output)
        wanted, steps = set(self._results), list[Site | Segment]()
        for nodes, site in list(zip(groups, [*self.sites, None], strict=True))[::-1]:
            if site:
                steps.append(site)
                wanted.update(site.inputs)
            if nodes:
                outputs = [key for node in nodes for key in node.output if key in wanted]
                steps.append(Segment(self.graph.frame, nodes, outputs, self.constants))
                wanted.update(steps[-1].inputs)
        return steps[::-1]

    def running(self, feeds: Values, ranks: dict[Site, int] | None = None) -> Running:
        """It returns the outputs and their scores, and notes the ``ranks`` of the sites' data."""
        values = self.constants | feeds
        for step in self.steps:
            if isinstance(step, Segment):
                values |= step(values)
            else:
                if ranks is not None:
                    ranks[step] = values[step.inputs[0]].ndim
                yield from step.run(values)
            for key in step.inputs:
                if self._last_read[key] is step and key not in self._results:
                    values.pop(key, None)
        return {key: values[key] for key in self._results}


def serve(runs: Sequence[Running], visit: Visit) -> list[Any]:
    """What each run returns. They keep step, so that a layer gets all their rows in one visit."""
    results = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(runs)))
    while answers:
        asked = defaultdict(list)
        for number in list(answers):
            try:
                index, values, window = runs[number].send(answers.pop(number))
            except StopIteration as stop:
                results[number] = stop.value
            else:
                asked[index, window, values.shape[1:]].append((number, values))
        for (index, window, _), pairs in asked.items():
            numbers, parts = zip(*pairs, strict=True)
            sums = visit(index, np.concatenate(parts) if len(parts) > 1 else parts[0], window)
            ends = np.cumsum(list(map(len, parts))).tolist()
            answers |= {n: sums[a:b] for n, a, b in zip(numbers, [0, *ends], ends, strict=False)}
    return [results[number] for number in range(len(runs))]


def _site(node: Node, register: Register, add: Node | None) -> Site | None:
    kind = kind_of(node)
    if kind in RECURRENCES and Recurrence.is_layer(node, register):
        return Recurrence(node, register)
    if kind in MAPS and (kind != "Einsum" or len(node.input) == 2):
        for slot in filter(lambda slot: register.is_weight(node.input[slot]), (1, 0)):
            site = MAPS[kind](node, slot, register.constants[node.input[slot]])
            if site.is_layer:
                site.enter(register, add)
                return site
    return None


def _unsquashed(output: str, makers: dict[str, Node]) -> str:
    """The steps after the last squashing are added to ``makers`` again, to act on its input."""
    after, key = [], output
    while key in makers and kind_of(makers[key]) in _KEEP_ENTRIES:
        after.append(copy.deepcopy(makers[key]))
        key = makers[key].input[0]
    if key not in makers or kind_of(makers[key]) not in _SQUASHES:
        return output
    key = makers[key].input[0]
    for node in after[::-1]:
        node.name, node.input[0], node.output[0] = "", key, f"scores of {node.output[0]}"
        makers[key := node.output[0]] = node
    return str(key)
