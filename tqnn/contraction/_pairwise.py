"""The arithmetic of one slice, the same on every backend.

Each tensor is a mantissa times a power of two. There is one exponent for each value of the open
indices, so the rows of a batch never flush each other to zero. Powers of two rescale without
rounding, zeros stay exact, and nothing is read back from the device.

Modulo a prime below 2^23, entries are residues of either sign, held in floats, and reducing them
takes the place of rescaling.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tqnn._types import DeviceArray
from tqnn.contraction._schedule import Indices, Schedule, Step

EXACT_TERMS = 256
"""This many products of residues add up exactly."""


class _Tensor(NamedTuple):
    mantissa: DeviceArray
    indices: Indices
    exponent: DeviceArray
    """Broadcasts against the slice's result."""


def contract_slice(
    xp: Any,
    schedule: Schedule,
    arrays: Sequence[DeviceArray],
    fixed: Mapping[int, int],
    modulus: float,
) -> tuple[DeviceArray, DeviceArray]:
    """Mantissa and exponent over the open indices, with the indices in ``fixed`` held."""
    made: dict[int, _Tensor] = {}

    def tidy(tensor: _Tensor) -> _Tensor:
        if modulus:
            return tensor._replace(mantissa=_reduced(xp, tensor.mantissa, modulus))
        return _rescale(xp, schedule, tensor)

    def take(number: int) -> _Tensor:
        if number >= len(arrays):
            return made.pop(number)
        return _load(schedule, number, arrays[number], fixed, tidy)

    for number, step in enumerate(schedule.steps, start=len(arrays)):
        made[number] = tidy(
            _multiply(xp, schedule, step, take(step.left), take(step.right), modulus)
        )
    result = take(len(arrays) + len(schedule.steps) - 1)
    return _ordered(result.mantissa, result.indices, schedule.open_indices), result.exponent


def _load(
    schedule: Schedule,
    number: int,
    array: DeviceArray,
    fixed: Mapping[int, int],
    tidy: Callable[[_Tensor], _Tensor],
) -> _Tensor:
    """A rescaled copy of an input, without its fixed, repeated and private indices."""
    labels = schedule.graph.inputs[number]
    array = array[(*(fixed.get(i, slice(None)) for i in labels), ...)]
    indices = [i for i in labels if i not in fixed]
    for index in tuple(indices):
        while indices.count(index) > 1:
            first = indices.index(index)
            second = indices.index(index, first + 1)
            array = array.diagonal(0, first, second)
            indices = [i for axis, i in enumerate(indices) if axis not in (first, second)] + [index]
    copy = array.astype(schedule.graph.dtype, order="C")
    tensor = tidy(_Tensor(copy, tuple(indices), 0))
    kept = schedule.leaves[number]
    private = tuple(axis for axis, i in enumerate(indices) if i not in kept)
    if not private:
        return tensor
    left = tuple(i for i in indices if i in kept)
    return tidy(_Tensor(tensor.mantissa.sum(axis=private), left, tensor.exponent))


def _multiply(
    xp: Any, schedule: Schedule, step: Step, a: _Tensor, b: _Tensor, modulus: float
) -> _Tensor:
    def matrices(tensor: _Tensor, *groups: Indices) -> DeviceArray:
        ordered = _ordered(tensor.mantissa, tensor.indices, sum(groups, ()))
        return ordered.reshape([schedule.graph.size(group) for group in groups])

    left = matrices(a, step.batch, step.rows, step.summed)
    right = matrices(b, step.batch, step.summed, step.columns)
    terms = EXACT_TERMS if modulus else left.shape[2]
    product = (xp.matmul if step.summed else xp.multiply)(left[:, :, :terms], right[:, :terms])
    for start in range(terms, left.shape[2], terms):
        block = slice(start, start + terms)
        product = _reduced(xp, product, modulus)
        product += xp.matmul(left[:, :, block], right[:, block])
    indices = step.batch + step.rows + step.columns
    shape = [schedule.graph.sizes[i] for i in indices]
    return _Tensor(product.reshape(shape), indices, a.exponent + b.exponent)


def _reduced(xp: Any, array: DeviceArray, modulus: float) -> DeviceArray:
    """The least residues, with one temporary."""
    multiples = xp.asarray(array / modulus)
    xp.rint(multiples, out=multiples)
    multiples *= -modulus
    multiples += array
    return multiples


def _rescale(xp: Any, schedule: Schedule, tensor: _Tensor) -> _Tensor:
    """Bring the largest modulus at each open position near 1, in place."""
    mantissa, indices, exponent = tensor
    opened = schedule.open_indices
    closed = tuple(axis for axis, i in enumerate(indices) if i not in opened)
    largest = xp.abs(mantissa).max(axis=closed, keepdims=True) if closed else xp.abs(mantissa)
    # The floor keeps the factor finite for subnormal entries.
    shift = xp.maximum(xp.frexp(largest)[1], -1000)
    mantissa *= xp.ldexp(xp.ones_like(largest), -shift)
    order = (*(i for i in opened if i in indices), *(indices[axis] for axis in closed))
    shape = [schedule.graph.sizes[i] if i in indices else 1 for i in opened]
    shift = _ordered(shift, indices, order).reshape(shape).astype("int64")
    return _Tensor(mantissa, indices, exponent + shift)


def _ordered(array: DeviceArray, indices: Indices, order: Indices) -> DeviceArray:
    return array if order == indices else array.transpose([indices.index(i) for i in order])
