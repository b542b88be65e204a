"""The steps of a model that have no spins. They act on the values that neurons read."""

import math
import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from tqnn.models._activations import activate, activation
from tqnn.models._stencil import Shape, Stencil, check_image
from tqnn.models._step import PAD_MODES, ActivationName, Axes, Margins, PadMode, Pieces, Sides, Step
from tqnn.runtime import DeviceArray, Floats, Ints


@dataclass(frozen=True)
class Activation(Step, kind="activation", number=3):
    name: ActivationName
    entrywise = True

    def shape(self, source: Shape) -> Shape:
        activation(self.name)
        return source

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        return activate(self.name, values, xp)

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        return activation(self.name).in_torch(torch)

    def describe(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Affine(Step, kind="affine", number=8):
    """``(x - centre) * scale + shift``, with arrays of one shape that broadcasts to a row."""

    centre: Floats
    scale: Floats
    shift: Floats
    entrywise = True

    @classmethod
    def of(cls, centre: Any = 0.0, scale: Any = 1.0, shift: Any = 0.0) -> "Affine":
        return cls(*(np.array(a, np.float64) for a in np.broadcast_arrays(centre, scale, shift)))

    def shape(self, source: Shape) -> Shape:
        arrays = self.centre, self.scale, self.shift
        shape, *others = {array.shape for array in arrays}
        sizes = zip(shape[::-1], source[::-1], strict=False)
        if others or len(shape) > len(source) or any(mine not in (1, its) for mine, its in sizes):
            raise ValueError(f"its constants have shape {shape}, and its input {source}")
        if not np.isfinite(arrays).all():
            raise ValueError("its constants hold NaN or infinity, or it divides by zero")
        return source

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        return (values - xp.asarray(self.centre)) * xp.asarray(self.scale) + xp.asarray(self.shift)

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        return [(operator.sub, self.centre), (operator.mul, self.scale), (operator.add, self.shift)]

    def describe(self) -> str:
        return "rescale"


@dataclass(frozen=True, eq=False)
class Clip(Step, kind="clip", number=11):
    """Keeps values within the fixed ranges of the layer that reads them.

    Spins that were trained rely on that, so it belongs to their classical model too.
    """

    low: Floats
    high: Floats
    entrywise = True

    @classmethod
    def of(cls, low: Floats, high: Floats) -> "Clip":
        """Ranges that are all alike are kept once."""
        ends = np.array(np.broadcast_arrays(low, high), np.float64)
        flat = ends.reshape(2, -1)
        return cls(*map(np.array, ends if np.ptp(flat, axis=1).any() else flat[:, 0]))

    def shape(self, source: Shape) -> Shape:
        if not np.all(self.low <= self.high):
            raise ValueError("one of its ranges ends below its start")
        return Affine(self.low, self.high, self.high).shape(source)

    def ends(self, source: Shape) -> Floats:
        """Shaped (2, *source)."""
        return np.array([np.broadcast_to(end, source) for end in (self.low, self.high)])

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        return xp.minimum(xp.maximum(values, xp.asarray(self.low)), xp.asarray(self.high))

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        if self.low.ndim or self.low == self.high:
            return [(torch.clamp, self.low, self.high)]
        return [torch.nn.Hardtanh(float(self.low), float(self.high))]


@dataclass(frozen=True)
class Sum(Step, kind="sum", number=4):
    """A residual addition."""

    reads = 2

    def shape(self, first: Shape, second: Shape) -> Shape:
        if first != second:
            raise ValueError(f"it adds values of different shapes, {first} and {second}")
        return first

    def __call__(self, first: DeviceArray, second: DeviceArray, *, xp: Any = np) -> DeviceArray:
        return first + second

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        return [(operator.add,)]

    def describe(self) -> str:
        return "add"

    def follow(self, *labels: Ints) -> Ints:
        return np.asarray(np.maximum(*labels))


@dataclass(frozen=True)
class Pool(Step, kind="pool", number=2):
    """The largest value in each window, or the mean."""

    largest: bool
    stencil: Stencil
    count_padding: bool = False
    """Whether a mean takes the padding for zeros, or leaves it out."""

    def shape(self, source: Shape) -> Shape:
        image = check_image(source)
        places = self.stencil.places(image)
        if not all(self._present(axis, image).all() for axis in (0, 1)):
            raise ValueError("one of its windows lies wholly in the padding")
        return source[0], *places

    def counts(self, image: Shape) -> Floats:
        """How many values each window takes."""
        return np.outer(self._present(0, image), self._present(1, image))

    def _present(self, axis: int, image: Shape) -> Floats:
        """The same along one axis."""
        s, first, stop = self.stencil, 0, image[axis]
        if self.count_padding:
            first, stop = -s.before[axis], stop + s.after[axis]
        starts = np.arange(s.places(image)[axis]) * s.stride[axis] - s.before[axis]
        taps = np.ceil((np.array([[first], [stop]]) - starts) / s.dilation[axis])
        return np.asarray(np.diff(np.clip(taps, 0, s.size[axis]), axis=0)[0])

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        if self.largest:
            return reduce(xp.maximum, self.stencil.taps(values, -math.inf, xp))
        sums = reduce(operator.add, self.stencil.taps(values, 0.0, xp))
        return sums / xp.asarray(self.counts(values.shape[2:]))

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        nn, s, channels, image = torch.nn, self.stencil, source[0], source[1:]
        if s.before == s.after and all(2 * n <= k for n, k in zip(s.before, s.size, strict=True)):
            if self.largest:
                return [nn.MaxPool2d(s.size, s.stride, s.before, s.dilation, ceil_mode=s.ceil)]
            if max(s.dilation) == 1:
                return [nn.AvgPool2d(s.size, s.stride, s.before, s.ceil, self.count_padding)]
        # ONNX allows paddings that torch's pooling does not.
        after = tuple((np.array(s.extent(image)) - image - s.before).tolist())
        pad = nn.ConstantPad2d(_torch_sides(s.before, after), -math.inf if self.largest else 0.0)
        if self.largest:
            return [pad, nn.MaxPool2d(s.size, s.stride, 0, s.dilation)]
        if max(s.dilation) > 1:  # torch has no such mean, so a convolution adds the taps up.
            ones = np.ones((channels, 1, *s.size))
            sums = torch.conv2d, ones, None, s.stride, 0, s.dilation, channels
            return [pad, sums, (operator.truediv, self.counts(image))]
        factors = math.prod(s.size) / self.counts(image)
        return [pad, nn.AvgPool2d(s.size, s.stride), (operator.mul, factors)]

    def describe(self) -> str:
        return "max pool" if self.largest else "mean pool"


@dataclass(frozen=True)
class AdaptivePool(Step, kind="adaptive_pool", number=5):
    """Pooling down to ``size``, over bins that overlap where it does not divide the image."""

    largest: bool
    size: Sides

    def shape(self, source: Shape) -> Shape:
        if len(self.size) != len(check_image(source)) or min(self.size) < 1:
            raise ValueError(f"it pools to the size {self.size}")
        return source[0], *self.size

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        for count in self.size:  # Each round pools axis 2, and puts the result last.
            n = values.shape[2]
            bins = [values[:, :, i * n // count : -(-(i + 1) * n // count)] for i in range(count)]
            pooled = [part.max(axis=2) if self.largest else part.mean(axis=2) for part in bins]
            values = xp.stack(pooled, axis=3)
        return values

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        module = torch.nn.AdaptiveMaxPool2d if self.largest else torch.nn.AdaptiveAvgPool2d
        return [module(self.size)]

    def describe(self) -> str:
        return "max pool" if self.largest else "mean pool"


@dataclass(frozen=True)
class Pad(Step, kind="pad", number=9):
    """A border of zeros, or of copies, in the ``mode`` of ``numpy.pad``."""

    before: Margins
    after: Margins
    mode: PadMode

    def shape(self, source: Shape) -> Shape:
        if self.mode not in PAD_MODES:
            raise ValueError(f"it pads in the mode {self.mode!r}")
        return source[0], *self._stencil.extent(check_image(source))

    @property
    def _stencil(self) -> Stencil:
        return Stencil((1, 1), before=self.before, after=self.after)

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        if self.mode == "constant":
            return self._stencil.padded(values, 0.0, xp)
        mode: Any = self.mode
        for axis, ends in enumerate(zip(self.before, self.after, strict=True), start=2):
            places = np.pad(np.arange(values.shape[axis]), ends, mode)
            values = xp.take(values, xp.asarray(places), axis=axis)
        return values

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        nn = torch.nn
        modules = nn.ZeroPad2d, nn.ReflectionPad2d, nn.ReplicationPad2d, nn.CircularPad2d
        return [modules[PAD_MODES.index(self.mode)](_torch_sides(self.before, self.after))]

    def describe(self) -> str:
        return "pad"


@dataclass(frozen=True)
class Reshape(Step, kind="reshape", number=6):
    size: Shape

    def shape(self, source: Shape) -> Shape:
        if math.prod(source) != math.prod(self.size) or min(self.size, default=1) < 1:
            raise ValueError(f"it reshapes a row of shape {source} to {self.size}")
        return self.size

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        return values.reshape(len(values), *self.size)

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        if not (source and self.size):
            return [(torch.reshape, (-1, *self.size))]
        return [torch.nn.Flatten(), *[torch.nn.Unflatten(1, self.size)] * (len(self.size) > 1)]

    def follow(self, *labels: Ints) -> Ints:
        return np.asarray(self(labels[0][None])[0])


@dataclass(frozen=True)
class Transpose(Step, kind="transpose", number=10):
    axes: Axes

    def shape(self, source: Shape) -> Shape:
        if sorted(self.axes) != list(range(len(source))):
            raise ValueError("it moves the batch axis, or does not name each axis once")
        return tuple(source[axis] for axis in self.axes)

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        return values.transpose(0, *(axis + 1 for axis in self.axes))

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        return [(torch.permute, (0, *(axis + 1 for axis in self.axes)))]

    def follow(self, *labels: Ints) -> Ints:
        return np.asarray(self(labels[0][None])[0])


@dataclass(frozen=True)
class Softmax(Step, kind="softmax", number=7):
    log: bool
    entrywise = True  # Its denominator is no path.

    def shape(self, source: Shape) -> Shape:
        if len(source) != 1:
            raise ValueError(f"a softmax needs one score for each class, not the shape {source}")
        return source

    def __call__(self, values: DeviceArray, *, xp: Any = np) -> DeviceArray:
        logs = values - values.max(axis=1, keepdims=True)
        logs = logs - xp.log(xp.exp(logs).sum(axis=1, keepdims=True))
        return logs if self.log else xp.exp(logs)

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        return [(torch.nn.LogSoftmax if self.log else torch.nn.Softmax)(dim=1)]

    def describe(self) -> str:
        return "log softmax" if self.log else "softmax"


def _torch_sides(before: Shape, after: Shape) -> Shape:
    return before[1], after[1], before[0], after[0]
