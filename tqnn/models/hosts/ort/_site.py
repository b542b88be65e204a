"""The places of a graph at which tqnn steps in, and the layers that they use."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tqnn.models._coverage import BIAS
from tqnn.models.hosts._host import HostedLayer
from tqnn.models.hosts._window import Window
from tqnn.models.hosts._wiring import Wiring
from tqnn.models.hosts.ort._editing import Editor
from tqnn.models.hosts.ort._graph import Node, Values
from tqnn.models.hosts.ort._ledger import Ledger, Names
from tqnn.runtime import Floats, Ints

Request: TypeAlias = tuple[int, Floats, Window | None]
"""The arguments of a ``Visit``."""
Running: TypeAlias = Generator[Request, Floats, Any]
"""It asks for each layer's output, so that one visit can serve several runs of the graph."""
_ANONYMOUS = "onnx::", "val_"
"""How torch's exporters begin the name of a weight that they have transposed."""


@dataclass(frozen=True, eq=False)
class Use:
    """A layer at one place."""

    index: int
    layer: HostedLayer
    offset: Floats | None
    """The layer has the biases of its first use. This is what the ones here have more."""

    def __call__(self, values: Floats, window: Window | None = None) -> Running:
        weights = self.layer.weights
        if values.shape[1] != self.layer.sources:
            count = self.layer.sources
            raise ValueError(f"{self.layer.name} takes {count} sources, not {values.shape[1]}")
        if not len(values):  # An expert that no row was sent to.
            places = window.places(values.shape[2:]) if window else ()
            return np.zeros((0, len(weights), *places), values.dtype)
        sums = yield self.index, values.astype(weights.dtype, copy=False), window
        if self.offset is not None:
            sums = sums + self.offset.reshape(-1, *[1] * (sums.ndim - 2))
        return sums.astype(values.dtype, copy=False)

    def shift(self, layers: Sequence[HostedLayer]) -> Floats:
        """What the biases gain if the model gets these ``layers``."""
        return layers[self.index].biases - self.layer.biases


class Register:
    """The layers of a graph. A weight that is used at several places is one layer."""

    def __init__(self, ledger: Ledger, constants: Values) -> None:
        self.ledger, self.constants = ledger, constants
        self.layers: list[HostedLayer] = []
        self._by_origin: dict[tuple[Names, int], list[int]] = {}
        kinds = {value.dtype for key, value in constants.items() if self.is_weight(key)}
        self._dtype = np.result_type(np.float32, *kinds)

    def is_weight(self, key: str) -> bool:
        """Whether a value is made of real numbers, and from parameters alone."""
        value = self.constants.get(key)
        real = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 0
        return real and bool(self.ledger.origins[key])

    def use(
        self, key: str, weights: Floats, biases: Any, node: Node, groups: int = 1, part: str = ""
    ) -> Use:
        """``weights`` are the constant ``key``, or a ``part`` of it, in a layer's form."""
        names, census = self.ledger.origins[key], self.ledger.census
        weights = weights.astype(self._dtype, copy=False)
        biases = np.broadcast_to(biases, len(weights)).astype(self._dtype)
        alike = self._by_origin.setdefault((names, groups), [])
        for index in alike:
            if np.array_equal((layer := self.layers[index]).weights, weights):
                offset = biases - layer.biases
                return Use(index, layer, offset if offset.any() else None)
        name = max(sorted(names), key=census.sizes.__getitem__)
        if node.name and name.startswith(_ANONYMOUS):
            name = node.name
        elif alike and not part:
            part = f" as {key}"
        census.mapped(names, weights.size if len(names) == 1 else None)
        alike.append(len(self.layers))
        self.layers.append(HostedLayer(weights, biases, name=name + part, groups=groups))
        return Use(alike[-1], self.layers[-1], None)

    def note_bias(self, key: str) -> None:
        self.ledger.census.used(self.ledger.origin([key]), BIAS)


class Site:
    """A node that multiplies by trained weights."""

    node: Node
    inputs: list[str]
    """The values that ``run`` reads. The first is the data."""
    outputs: list[str]

    def run(self, values: Values) -> Running:
        """Add its outputs to ``values``."""
        raise NotImplementedError

    def follow(self, wiring: Wiring, labels: Ints, values: Mapping[str, Any]) -> list[NDArray[Any]]:
        """From the labels of the data to those of the outputs, once it has run."""
        raise NotImplementedError

    def rewrite(self, editor: Editor, layers: Sequence[HostedLayer], rank: int) -> None:
        """Give the graph the numbers of other ``layers``. The data have ``rank`` axes."""
        raise NotImplementedError
