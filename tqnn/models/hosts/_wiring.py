"""Which sources of a hosted model are neurons: from labels that follow the values of one run."""

from collections.abc import Hashable, Sequence
from itertools import accumulate

import numpy as np

from tqnn.models.hosts._host import HostedLayer
from tqnn.runtime import Ints

NOBODY = -1
"""The label of a value that is no one neuron's. Any other is the number of its neuron."""


class Wiring:
    def __init__(self, layers: Sequence[HostedLayer]) -> None:
        self._layers = layers
        self._firsts = [0, *accumulate(len(layer.weights) for layer in layers)]
        self._owners: dict[int, Ints] = {}
        self._reads: dict[int, Hashable] = {}

    def through(self, index: int, labels: Ints, value: Hashable) -> Ints:
        """Layer ``index`` reads a ``value`` with ``labels`` (any, sources, ...). These are its own.

        A source is a neuron if it is the same one, of an earlier layer, at every place and use.
        """
        labels = np.moveaxis(labels, 1, 0).reshape(labels.shape[1], -1)
        owners = self._owners.get(index, labels[:, 0])
        kept = (labels == owners[:, None]).all(axis=1) & (owners < self._firsts[index])
        self._owners[index] = np.where(kept, owners, NOBODY)
        self._reads.setdefault(index, (value, len(labels)))
        return np.arange(*self._firsts[index : index + 2])

    def owners(self) -> list[Ints]:
        """Other sources are open ends. Layers that read one value share them."""
        starts: dict[Hashable, int] = {}
        found, next_end = [], -sum(layer.sources for layer in self._layers)
        for index, layer in enumerate(self._layers):
            start = starts.setdefault(self._reads.get(index, index), next_end)
            owners = self._owners.get(index, np.array(NOBODY))
            found.append(np.where(owners == NOBODY, start + np.arange(layer.sources), owners))
            next_end += layer.sources
        return found
