"""Assembling a model from the operations that another library runs, one at a time.

GELU and SiLU often arrive in pieces, such as Div, Erf, Add and two Mul. No pattern of nodes is
looked for. Each value carries its *curves*: what it would be if an earlier value, on which it
depends entry by entry, were ``_PROBE``. A product that no step computes stays pending until a curve
of something made from it is that of a known activation.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from tqnn.models._activations import activate
from tqnn.models._classical import ClassicalModel, Node
from tqnn.models._stencil import Shape, Stencil
from tqnn.models._step import Step
from tqnn.models._steps import Activation, AdaptivePool, Affine, Pool, Reshape, Softmax, Sum
from tqnn.models._weighted import Convolution, Dense, Grid, Weighted
from tqnn.models.importers._folding import fold
from tqnn.runtime import Floats

_PROBE = np.concatenate([np.linspace(-8, 8, 130), [-1e3, -30, 30, 1e3]])
_COMPOSITES = {name: activate(name, _PROBE) for name in ("gelu", "gelu_tanh", "silu")}


class UnsupportedLayerError(ValueError):
    """tqnn cannot run a layer itself, so the model has to be hosted."""


@dataclass(frozen=True, eq=False)
class Value:
    """Something that depends on the input. Its ``shape`` is that of one row."""

    number: int | None
    """None while it is pending."""
    shape: Shape
    curves: dict[int, Floats] = field(default_factory=dict)
    refusal: str = ""
    """Why no step may read it."""


class Builder:
    def __init__(self, input_shape: Shape) -> None:
        self.input = Value(0, input_shape, {0: _PROBE})
        self._nodes: list[Node] = []
        self._shapes, self._place = [input_shape], ""

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Whatever goes wrong inside is a refusal of the layer at ``place``."""
        self._place = place
        try:
            with np.errstate(all="ignore"):  # Steps check that their numbers are finite.
                yield
        except UnsupportedLayerError:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
            raise UnsupportedLayerError(f"unsupported layer {place}: {error}") from None

    def unknown(self, reason: str) -> UnsupportedLayerError:
        return UnsupportedLayerError(f"unsupported layer {self._place}: {reason}")

    def finish(self, output: Value) -> ClassicalModel:
        if output.number is None:
            raise UnsupportedLayerError(output.refusal)
        number = output.number
        # One number for each row is one output, and needs no step that drops its axis.
        while number and self._nodes[number - 1].step in (Reshape(()), Reshape((1,))):
            (source,) = self._nodes[number - 1].sources
            if len(self._shapes[source]) > 1:
                break
            number = source
        return fold(self._nodes, self._shapes, number)

    def add(self, step: Step, *values: Value) -> Value:
        for value in values:
            if not isinstance(value, Value):
                raise ValueError("a constant stands where the data should")
            if value.refusal:
                raise UnsupportedLayerError(value.refusal)
        shape = step.shape(*(value.shape for value in values))
        self._nodes.append(Node(step, tuple(value.number or 0 for value in values)))
        self._shapes.append(shape)
        return Value(len(self._nodes), shape, {len(self._nodes): _PROBE})

    def dense(self, x: Value, weight: Any, bias: Any = None) -> Value:
        """With the arguments of torch's ``linear``."""
        if math.prod(x.shape[:-1]) != 1:
            raise ValueError(f"it acts on the last axis of rows of shape {x.shape}: flatten them")
        matrix = constant(weight)
        layer = Dense(np.atleast_2d(matrix), _biases(bias, len(np.atleast_2d(matrix))))
        return self.reshape(self.add(layer, x), (*x.shape[:-1], *matrix.shape[:-1]))

    def convolve(self, x: Value, weights: Any, biases: Any, stencil: Stencil, groups: int) -> Value:
        kernels = constant(weights)
        biases = _biases(biases, len(kernels))
        return self.add(Convolution(kernels, biases, stencil=stencil, groups=groups), x)

    def mark(self, grid: Grid) -> None:
        """The latest layer's weights stand for spins."""
        steps = [node.step for node in self._nodes]
        place = max(n for n, step in enumerate(steps) if isinstance(step, Weighted))
        marked = replace(cast(Weighted, steps[place]), grid=grid)
        self._nodes[place] = Node(marked, self._nodes[place].sources)

    def batch_norm(self, x: Value, mean: Any, var: Any, gain: Any, shift: Any, eps: float) -> Value:
        scale = (1.0 if gain is None else constant(gain)) / np.sqrt(constant(var) + eps)
        arrays = constant(mean), scale, _biases(shift, len(scale))
        shape = *scale.shape, *[1] * (len(x.shape) - scale.ndim)
        return self.add(Affine.of(*(a.reshape(shape) for a in arrays)), x)

    def crop(self, x: Value, before: Shape, after: Shape) -> Value:
        """Images less so many rows and columns: windows of two taps, of which one is outside."""
        for cuts, first in ((before, True), (after, False)):
            if any(cuts):
                sizes = tuple(2 if cut else 1 for cut in cuts)
                pads = tuple(n if cut else 0 for n, cut in zip(x.shape[1:], cuts, strict=True))
                gaps = tuple(n + cut for n, cut in zip(x.shape[1:], cuts, strict=True))
                ends = (pads, (0, 0)) if first else ((0, 0), pads)
                x = self.add(Pool(True, Stencil(sizes, (1, 1), gaps, *ends)), x)
        return x

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        if tuple(shape) == x.shape:
            return x
        if x.number is None:
            raise UnsupportedLayerError(x.refusal)
        return replace(self.add(Reshape(tuple(shape)), replace(x, refusal="")), refusal=x.refusal)

    def reduce(self, x: Value, axes: Sequence[int], keep: bool, *, largest: bool) -> Value:
        """The mean or the maximum over ``axes``, of which 0 is the batch."""
        inner = sorted(axis % (len(x.shape) + 1) - 1 for axis in axes)
        if not inner or inner[0] < 0 or inner[-1] - inner[0] >= len(inner):
            raise ValueError("it reduces over the batch, or over axes that are not neighbours")
        first, last = x.shape[: inner[0]], x.shape[inner[-1] + 1 :]
        if (len(first), len(inner), len(last)) != (1, 2, 0):
            middle = math.prod(x.shape[axis] for axis in inner)
            x = self.reshape(x, (math.prod(first), middle, math.prod(last)))
        pooled = self.add(AdaptivePool(largest, (1, math.prod(last))), x)
        return self.reshape(pooled, (*first, *[1] * (len(inner) * keep), *last))

    def softmax(self, x: Value, axis: int, *, log: bool) -> Value:
        size, axis = math.prod(x.shape), axis % (len(x.shape) + 1)
        if not axis or x.shape[axis - 1] != size:
            raise ValueError(f"it needs one score for each class, and gets rows of shape {x.shape}")
        made = self.add(Softmax(log), self.reshape(x, (size,)))
        refusal = str(self.unknown("a softmax is not the last step"))
        return self.reshape(replace(made, curves={}, refusal=refusal), x.shape)

    def activate(self, name: str, x: Value) -> Value:
        return self.entrywise(lambda z: activate(name, z), x, step=Activation(name))

    def arithmetic(self, operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Value:
        """``operator.add``, ``sub``, ``mul``, ``truediv`` or ``pow``, on values or constants."""
        if isinstance(a, Value) and isinstance(b, Value):
            if operation is operator.sub:
                operation, b = operator.add, self.arithmetic(operator.mul, b, -1.0)
            return self.entrywise(
                operation, a, b, step=Sum() if operation is operator.add else None
            )
        first = isinstance(a, Value)
        x: Value = a if first else b
        c = _for_one_row(constant(b if first else a), x.shape)
        affine: dict[Any, Callable[[], Affine | None]] = {
            operator.add: lambda: Affine.of(centre=-c),
            operator.sub: lambda: Affine.of(centre=c, scale=1.0 if first else -1.0),
            operator.mul: lambda: Affine.of(scale=c),
            operator.truediv: lambda: Affine.of(scale=1 / c) if first else None,
            operator.pow: lambda: None,
        }
        step = affine[operation]()
        if step and not step.centre.any() and (step.scale == 1).all():
            return x
        if c.ndim:  # It treats entries differently, so it is no piece of an activation.
            return self.entrywise(operation, replace(x, curves={}), step=step)
        return self.entrywise(lambda z: operation(*((z, c) if first else (c, z))), x, step=step)

    def entrywise(self, f: Callable[..., Any], *values: Value, step: Step | None = None) -> Value:
        """``f`` of the values: by ``step`` if there is one, and else as part of an activation."""
        shared = [base for base in values[0].curves if all(base in v.curves for v in values)]
        curves = {base: f(*(value.curves[base] for value in values)) for base in shared}
        refusal = next((value.refusal for value in values if value.refusal), "")
        if refusal or step is None:
            for base, curve in curves.items():
                for name, known in _COMPOSITES.items():
                    if np.allclose(curve, known, rtol=1e-6, atol=1e-6):
                        made = self.add(Activation(name), Value(base, values[0].shape))
                        return replace(made, curves=made.curves | curves)
            reason = "it is neither linear nor part of a known activation"
            return Value(None, values[0].shape, curves, refusal or str(self.unknown(reason)))
        made = self.add(step, *values)
        return replace(made, curves=made.curves | curves)


def constant(array: Any) -> Floats:
    """A copy, which later training of the source does not change."""
    if isinstance(array, Value):
        raise ValueError("its weights depend on the input")
    if array is None:
        raise ValueError("one of its inputs is missing")
    return np.array(array, np.float64, order="C")


def _biases(biases: Any, count: int) -> Floats:
    return np.zeros(count) if biases is None else constant(biases)


def _for_one_row(c: Floats, shape: Shape) -> Floats:
    """A constant that meets a batch, without its batch axis; one number if it is uniform."""
    if c.ndim == len(shape) + 1:
        if not np.array_equal(c, np.broadcast_to(c[0], c.shape), equal_nan=True):
            raise ValueError("its constant differs between the rows of a batch")
        c = np.asarray(c[0])
    Affine.of(np.zeros(c.shape)).shape(shape)
    return np.asarray(c.flat[0]) if (c == c.flat[0]).all() else c
