"""A calibrated model at one spin, as the library works on it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from tqnn.models import ClassicalModel, Model, Rows, Weighted
from tqnn.models.hosts import HostedModel
from tqnn.neural._calibration import Calibration
from tqnn.neural._layer import SpinLayer
from tqnn.neural.sampling import (
    Draw,
    GaussianLayer,
    draw_links,
    links_for,
    sample_hosted,
    sample_model,
)
from tqnn.runtime import Budget, Floats, Ints, generator, get_backend, position

Spin: TypeAlias = float | tuple[float, ...]
"""The largest spin J of all layers, or that of each."""


@dataclass(frozen=True, eq=False, repr=False)
class SpinModel:
    """The inside of a ``QuantizedModel``. Each sequence has an entry for each layer.

    A layer is rounded when it is first needed, since a large model's spins outweigh its weights.
    """

    model: Model
    calibrations: tuple[Calibration, ...]
    spin: Spin
    _blocks: dict[int, list[SpinLayer]] = field(default_factory=dict, init=False)
    _gaussians: dict[int, GaussianLayer] = field(default_factory=dict, init=False)

    @property
    def layer_spins(self) -> tuple[float, ...]:
        return self.spin if isinstance(self.spin, tuple) else (self.spin,) * len(self.calibrations)

    def rounded(self, layer: int) -> Ints:
        """A layer's signed doubled spins, shaped like its weights. They are not kept."""
        return self.calibrations[layer].two_spins(self.layer_spins[layer])

    @cached_property
    def two_spins(self) -> list[Ints]:
        return list(map(self.rounded, range(len(self.calibrations))))

    def blocks(self, layer: int) -> list[SpinLayer]:
        """A layer has a block of links for each of its groups."""
        if layer not in self._blocks:
            self._blocks[layer] = SpinLayer.blocks(*self._rounding(layer))
        return self._blocks[layer]

    def offsets(self, layer: int) -> Floats:
        return self.calibrations[layer].offsets(self.rounded(layer), self.layer_spins[layer])

    def limit(self) -> Model:
        """The model whose weights are read off the spins."""
        return self.model.with_layers(list(map(self.limit_of, range(len(self.calibrations)))))

    def limit_of(self, layer: int) -> Weighted:
        units, two_spins, spin = self._rounding(layer)
        old = units.layer
        weights, biases = (a.astype(old.weights.dtype) for a in units.read_off(two_spins, spin))
        return replace(old, weights=weights, biases=biases).about_zero()

    def sample(
        self,
        rows: Rows,
        shots: int,
        seed: int | None,
        *,
        method: str,
        backend: str,
        budget: Budget,
        only: int | None = None,
        by_content: bool = False,
    ) -> Floats:
        """Shaped (shots, rows, *output). If ``only`` one layer is spins, the rest are classical.

        ``by_content`` gives a row of an imported model the same shots wherever it stands.
        """
        device, model = get_backend(backend), self.model
        kind, random = links_for(method, device), generator(seed)
        spun = [only in (None, layer) for layer in range(len(self.calibrations))]
        if isinstance(model, ClassicalModel):
            blocks = [self.blocks(layer) if on else [] for layer, on in enumerate(spun)]
            return sample_model(
                model, blocks, rows, shots, random, kind, device, budget, by_content
            )
        assert isinstance(model, HostedModel)

        def draw(layer: int) -> Draw:
            if method == "exact" or not device.on_host:
                return draw_links(self.blocks(layer), kind, device, random, budget)
            if layer not in self._gaussians:
                self._gaussians[layer] = GaussianLayer.of(*self._rounding(layer))
            return partial(self._gaussians[layer].draw, model.host)

        draws = [draw(layer) if on else None for layer, on in enumerate(spun)]
        return sample_hosted(model, draws, rows, shots, random, budget)

    def whole(self, purpose: str) -> ClassicalModel:
        """The model, for a ``purpose`` that needs to know every step of it."""
        if not isinstance(self.model, ClassicalModel):
            raise ValueError(
                f"{purpose} needs a model that tqnn runs itself, and this one is hosted: its "
                "framework runs the steps between the layers"
            )
        return self.model

    def chain(self) -> ClassicalModel:
        """The model, for what needs a chain of dense layers."""
        if not (isinstance(self.model, ClassicalModel) and self.model.is_chain):
            scores = self.model.logits().is_chain
            raise ValueError(
                "distributions, histories and paths of least action need a chain of dense layers "
                "whose last is linear, and this model is none. Use "
                + (
                    "logits() for those of its scores"
                    if scores
                    else "sample(), or neuron(layer, index).distribution(inputs)"
                )
            )
        return self.model

    def dense_layers(self) -> list[SpinLayer]:
        return [self.blocks(layer)[0] for layer in range(len(self.chain().layers))]

    def feeding(self, output: int) -> tuple[list[SpinLayer], list[Ints]]:
        """The layers cut down to the neurons with a path to ``output``, and their numbers."""
        neurons = np.array([position(output, "output", self.chain().output_count)], dtype=np.int64)
        (first,), cut, numbers = self.blocks(0), [], []
        for (layer,) in map(self.blocks, range(len(self.calibrations) - 1, 0, -1)):
            sources = np.flatnonzero(layer.two_spins[neurons].any(axis=0))
            cut.append(layer.select(neurons, sources))
            numbers.append(neurons)
            neurons = sources
        cut.append(first if len(neurons) == len(first.two_spins) else first.select(neurons))
        return cut[::-1], [neurons, *numbers[::-1]]

    def _rounding(self, layer: int) -> tuple[Calibration, Ints, float]:
        return self.calibrations[layer], self.rounded(layer), self.layer_spins[layer]

    def __setstate__(self, state: dict[str, object]) -> None:
        """Earlier releases kept other things here for speed."""
        kept = {name: state[name] for name in ("model", "calibrations", "spin")}
        vars(self).update(kept, _blocks={}, _gaussians={})
