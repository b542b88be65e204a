"""Where a convolution's taps fall: in any number of dimensions, and transposed or not."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tqnn.models._stencil import Shape
from tqnn.runtime import Ints


@dataclass(frozen=True)
class Window:
    """Each field has an entry for each axis of an image.

    Tap t joins place p of the output to place ``p * stride + t * dilation - before`` of the input.
    If it is ``transposed``, input and output change roles, so that padding crops the output.
    """

    size: Shape
    stride: Shape
    dilation: Shape
    before: Shape
    after: Shape
    transposed: bool = False

    def places(self, image: Shape) -> Shape:
        """The size of the output."""
        n, size, stride, dilation, before, after = map(np.array, (image, *self._axes))
        excess = (size - 1) * dilation + 1 - before - after
        counts = (n - 1) * stride + excess if self.transposed else (n - excess) // stride + 1
        if counts.min() < 1:
            raise ValueError(f"a window of {self.size} does not fit in an image of {image}")
        return tuple(counts.tolist())

    def table(self, image: Shape) -> Ints:
        """(places, taps): the flat place of the input that each tap meets, or -1 if none."""
        return _table(self, image)

    @property
    def _axes(self) -> tuple[Shape, ...]:
        return self.size, self.stride, self.dilation, self.before, self.after


@lru_cache(maxsize=32)
def _table(window: Window, image: Shape) -> Ints:
    table = np.zeros((1, 1), np.int64)
    axes = zip(image, window.places(image), *window._axes, strict=True)
    for length, count, size, stride, dilation, before, _ in axes:
        place, offset = np.arange(count)[:, None], np.arange(size) * dilation - before
        met, between = place * stride + offset, False
        if window.transposed:
            met, between = np.divmod(place - offset, stride)
        met = np.where((met < 0) | (met >= length) | (between != 0), -1, met)
        old, new = table[:, None, :, None], met[None, :, None, :]
        table = np.where((old < 0) | (new < 0), -1, old * length + new)
        table = table.reshape(math.prod(table.shape[:2]), -1)
    table.setflags(write=False)
    return table
