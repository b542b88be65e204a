"""The calls of torch that multiply by a trained weight, each brought into a layer's form.

The arguments after the ledger have torch's own names and defaults.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from opt_einsum.parser import parse_einsum_input

from tqnn.models._stencil import Shape
from tqnn.models.hosts._channels import swap_channels
from tqnn.models.hosts._window import Window
from tqnn.models.hosts.pytorch._given import Given
from tqnn.models.hosts.pytorch._ledger import Ledger, Names

_Axes = Sequence[Hashable]


class Use(NamedTuple):
    """The call gives ``finish(layer(prepare(data)))``."""

    data: Any
    weights: Any
    """(neurons, sources / groups, *taps): a view of the call's weight, where one can be had."""
    names: Names
    groups: int
    prepare: Callable[[Any], Any]
    finish: Callable[[Any], Any]
    window: Window | None = None
    bias: Any = None
    """One constant for each neuron, if the call has that."""
    then: Callable[[Any], Any] | None = None
    """What remains to be done, classically."""
    given: Given | None = None


def _contraction(
    ledger: Ledger, a: Any, a_axes: _Axes, b: Any, b_axes: _Axes, out: _Axes, *, right: bool = False
) -> Use | None:
    """Of two tensors with named axes, one is trained; or the ``right`` one is known as a weight."""
    left_names, names = ledger.origin(a), ledger.origin(b)
    if left_names and not names:
        a, a_axes, b, b_axes, names = b, b_axes, a, a_axes, left_names
    elif not names or (left_names and not right):
        return None
    if len(set(a_axes)) < a.ndim or len(set(b_axes)) < b.ndim:
        return None
    ours, theirs = dict(zip(a_axes, a.shape, strict=True)), dict(zip(b_axes, b.shape, strict=True))
    for axis in [axis for axis in theirs if axis in ours and axis in out]:
        place = list(theirs).index(axis)
        if theirs[axis] == 1 or (b.stride(place) == 0 and theirs[axis] == ours[axis]):
            b, _ = b.select(place, 0), theirs.pop(axis)  # The weight is only broadcast.
        elif ours[axis] == 1:
            del ours[axis]
    rows = [axis for axis in ours if axis not in theirs]
    neurons = [axis for axis in theirs if axis not in ours]
    groups = [axis for axis in theirs if axis in ours and axis in out]
    summed = [axis for axis in theirs if axis in ours and axis not in out]
    made, sizes = rows + groups + neurons, ours | theirs
    if not summed or set(made) != set(out) or any(ours[k] != theirs[k] for k in groups + summed):
        return None

    def count(axes: _Axes) -> int:
        return math.prod(sizes[axis] for axis in axes)

    def prepare(data: Any) -> Any:
        order = [list(ours).index(axis) for axis in rows + groups + summed]
        turned = data.reshape(tuple(ours.values())).permute(order)
        return turned.reshape(count(rows), count(groups + summed))

    def finish(sums: Any) -> Any:
        shaped = sums.reshape([sizes[axis] for axis in made])
        return shaped.permute([made.index(axis) for axis in out]).contiguous()

    weights = b.permute([list(theirs).index(axis) for axis in groups + neurons + summed])
    weights = weights.reshape(count(groups + neurons), count(summed))
    return Use(a, weights, names, count(groups), prepare, finish)


def _matmul(ledger: Ledger, input: Any, other: Any, *, right: bool = False) -> Use | None:
    """Axes of the batch are numbered from the end, since that is how they broadcast."""
    left, beside = ["row"] * (input.ndim > 1), ["column"] * (other.ndim > 1)
    a_axes = [*range(2 - input.ndim, 0), *left, "sum"]
    b_axes = [*range(2 - other.ndim, 0), "sum", *beside]
    out = [*range(2 - max(input.ndim, other.ndim), 0), *left, *beside]
    return _contraction(ledger, input, a_axes, other, b_axes, out, right=right)


def _linear(ledger: Ledger, input: Any, weight: Any, bias: Any = None) -> Use | None:
    rows, neurons = range(input.ndim - 1), range(1 - weight.ndim, 0)
    axes = [*rows, "sum"], weight, [*neurons, "sum"], [*rows, *neurons]
    if not (use := _contraction(ledger, input, *axes, right=True)):
        return None
    use = use._replace(given=getattr(weight, "given", None))
    return _with_bias(ledger, use, bias, fits=use.data is input)


def _addmm(
    ledger: Ledger, input: Any, mat1: Any, mat2: Any, *, beta: float = 1, alpha: float = 1
) -> Use | None:
    if not (use := _matmul(ledger, mat1, mat2, right=mat2.ndim == 2)):
        return None
    if beta == alpha == 1:
        return _with_bias(ledger, use, input, fits=use.data is mat1 and use.groups == 1)
    return use._replace(then=lambda sums: alpha * sums + (beta * input if beta else 0))


def _with_bias(ledger: Ledger, use: Use, bias: Any, *, fits: bool) -> Use:
    """``fits`` says that the neurons lie along the last axis of the result."""
    if bias is None:
        return use
    if fits and ledger.origin(bias) is not None and bias.shape == use.weights.shape[:1]:
        return use._replace(bias=bias)
    return use._replace(then=lambda sums: sums + bias)


def _einsum(ledger: Ledger, equation: Any, *operands: Any, path: Any = None) -> Use | None:
    operands = tuple(operands[0]) if isinstance(operands[0], list | tuple) else operands
    if not isinstance(equation, str) or len(operands) != 2:
        return None
    terms, out, _ = parse_einsum_input([equation, *(each.shape for each in operands)], shapes=True)
    (a, b), (a_axes, b_axes) = operands, terms.split(",")
    return _contraction(ledger, a, a_axes, b, b_axes, out)


def _tensordot(ledger: Ledger, a: Any, b: Any, *given: Any, dims: Any = 2, out: Any = None) -> Any:
    dims = given if len(given) == 2 else given[0] if given else dims
    ours, theirs = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    a_axes, b_axes = list(range(a.ndim)), list(range(-b.ndim, 0))
    for mine, other in zip(ours, theirs, strict=True):
        b_axes[other] = a_axes[mine]
    free = [axis for axis in a_axes + b_axes if (axis in a_axes) != (axis in b_axes)]
    return _contraction(ledger, a, a_axes, b, b_axes, free)


def _convolution(
    ledger: Ledger,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    extra: Any = None,
) -> Use | None:
    """It is transposed if it has ``extra`` places at the end of its output."""
    if not (names := ledger.origin(weight)):
        return None
    size, alone = tuple(weight.shape[2:]), input.ndim < weight.ndim
    window = window_of(size, stride, padding, dilation, extra)
    weights = swap_channels(weight, groups) if window.transposed else weight
    prepare, finish = (lambda x: x[None], lambda z: z[0]) if alone else (lambda x: x,) * 2
    given = getattr(weight, "given", None)
    use = Use(input, weights, names, groups, prepare, finish, window, given=given)
    if bias is None or ledger.origin(bias) is not None:
        return use._replace(bias=bias)
    return use._replace(then=lambda sums: sums + bias.reshape(-1, *[1] * len(size)))


def window_of(size: Shape, stride: Any, padding: Any, dilation: Any, extra: Any = None) -> Window:
    """From torch's arguments."""

    def each(sizes: Any) -> Shape:
        return tuple(np.broadcast_to(sizes, len(size)).tolist())

    if isinstance(padding, str):
        both = (np.array(size) - 1) * dilation * (padding == "same")
        before, after = both // 2, both - both // 2
    else:
        before, after = padding, np.subtract(padding, extra or 0)
    return Window(size, each(stride), each(dilation), each(before), each(after), extra is not None)


def _transposed(
    ledger: Ledger,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Use | None:
    given = input, weight, bias, stride, padding, dilation, groups
    return _convolution(ledger, *given, extra=output_padding)


def _either(function: Callable[..., Use | None], ledger: Ledger, *args: Any, **kwargs: Any) -> Any:
    """For the functions that are ``function`` but for the names of their arguments."""
    return function(ledger, *args, *kwargs.values())


MAPS: dict[str, Callable[..., Use | None]] = {
    "linear": _linear,
    "inner": partial(_either, _linear),
    "matmul": _matmul,
    "rmatmul": lambda ledger, second, first: _matmul(ledger, first, second),
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "linalg_matmul"), partial(_either, _matmul)),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), _addmm),
    "einsum": _einsum,
    "tensordot": _tensordot,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), _convolution),
    **dict.fromkeys(("conv_transpose1d", "conv_transpose2d", "conv_transpose3d"), _transposed),
}
