"""The steps of a model whose weights become spins."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tqnn.models._activations import activate, activation
from tqnn.models._stencil import Shape, Stencil, check_image
from tqnn.models._step import ActivationName, Pieces, Step
from tqnn.models._steps import Pad, Reshape
from tqnn.runtime import Floats


class Grid(NamedTuple):
    """Says that a layer's weights stand for spins already. Rescaling a neuron leaves it true."""

    spin: float
    peaks: Floats
    """Each neuron's largest |j| / J."""


@dataclass(frozen=True, eq=False)
class Weighted(Step):
    """A neuron, or a channel of them, for each row of ``weights``.

    It runs on the host only: on a device the spins take its place.
    """

    weights: Floats
    biases: Floats
    activation: ActivationName = "identity"
    grid: Grid | None = field(default=None, kw_only=True, metadata={"stored": False})
    """Only from reading a layer of ``tqnn.nn`` until calibration."""
    groups = 1

    def __post_init__(self) -> None:
        activation(self.activation)
        if not self.weights.size or self.biases.shape != self.weights.shape[:1]:
            raise ValueError(
                f"its weights have shape {self.weights.shape}, and its biases {self.biases.shape}"
            )
        for array in (self.weights, self.biases):
            if not np.isfinite(array).all():
                raise ValueError("its weights or biases hold NaN or infinity")
            array.setflags(write=False)

    @property
    def sources(self) -> int:
        """How many features or channels it reads."""
        return int(self.weights.shape[1]) * self.groups

    def from_origin(self, values: Floats) -> Floats:
        """Values of the sources, less those at which the neurons give their biases."""
        return values

    def about_zero(self) -> "Weighted":
        """The same function, with any origin taken into the biases."""
        return self

    def _into(self, module: Any, torch: Any) -> Pieces:
        """``module`` with these weights, and then the activation.

        It is made on the meta device, or drawing its weights would move the user's random state.
        """
        arrays = self.weights, self.about_zero().biases
        module.weight, module.bias = (torch.nn.Parameter(torch.tensor(array)) for array in arrays)
        return [module, *activation(self.activation).in_torch(torch)]


@dataclass(frozen=True, eq=False)
class Dense(Weighted, kind="dense", number=1):
    """``biases + weights @ (x - origin)``, on a value of any shape, flattened."""

    origin: Floats | None = None
    """Where a scaler or a batch norm that was folded in had its zero. Weights are rounded about
    this point, as they would be unfolded: about 0, a large mean would multiply their error."""

    def from_origin(self, values: Floats) -> Floats:
        return values if self.origin is None else values - self.origin

    def about_zero(self) -> "Dense":
        if self.origin is None:
            return self
        return replace(self, biases=self.biases - self.weights @ self.origin, origin=None)

    def shape(self, source: Shape) -> Shape:
        wanted = (math.prod(source),)
        if self.weights.shape[1:] != wanted or getattr(self.origin, "shape", wanted) != wanted:
            raise ValueError(f"its weights have shape {self.weights.shape}, and its input {source}")
        return self.weights.shape[:1]

    def __call__(self, values: Floats, *, xp: Any = np) -> Floats:
        rows = self.from_origin(values.reshape(len(values), self.sources))
        return np.asarray(activate(self.activation, rows @ self.weights.T + self.biases))

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        flatten = [] if len(source) == 1 else Reshape((self.sources,)).to_torch(torch, source)
        module = torch.nn.Linear(self.sources, len(self.biases), device="meta")
        return [*flatten, *self._into(module, torch)]

    def describe(self) -> str:
        return "dense"


@dataclass(frozen=True, eq=False)
class Convolution(Weighted, kind="convolution", number=0):
    """Weights are (channels out, channels in / groups, height, width), and are not flipped."""

    stencil: Stencil = field(kw_only=True)
    groups: int = field(default=1, kw_only=True)
    """So many convolutions side by side, each with its share of the channels."""

    def shape(self, source: Shape) -> Shape:
        places, (neurons, *kernel) = self.stencil.places(check_image(source)), self.weights.shape
        if kernel != [source[0] / self.groups, *self.stencil.size] or neurons % self.groups:
            raise ValueError(
                f"its weights have shape {self.weights.shape} in {self.groups} group(s), and its "
                f"input {source}"
            )
        return neurons, *places

    def __call__(self, values: Floats, *, xp: Any = np) -> Floats:
        kernels = self.weights.reshape(self.groups, -1, self.weights[0].size)
        z = self.stencil.correlate(kernels, values, np)
        z += self.biases[:, None, None]
        return np.asarray(activate(self.activation, z))

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        s, even = self.stencil, self.stencil.before == self.stencil.after
        pad = [] if even else Pad(s.before, s.after, "constant").to_torch(torch, source)
        sizes = source[0], len(self.biases), s.size, s.stride, s.before if even else 0
        module = torch.nn.Conv2d(*sizes, s.dilation, self.groups, device="meta")
        return [*pad, *self._into(module, torch)]

    def describe(self) -> str:
        return "conv {}\u00d7{}".format(*self.stencil.size)


def by_source(links: NDArray[Any], groups: int) -> NDArray[Any]:
    """From the shape of a layer's weights to (groups, neurons, sources, taps)."""
    return links.reshape(groups, len(links) // groups, links.shape[1], -1)
