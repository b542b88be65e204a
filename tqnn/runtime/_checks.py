"""Validation of arguments at the public boundary. Each message names the argument."""

import math
import numbers
import operator
from typing import Any

import numpy as np

from tqnn.runtime._extras import is_tensor
from tqnn.runtime._types import Complexes, Floats


def real_array(value: Any, name: str) -> Floats:
    """``value`` as a finite float64 array, copied only if it has to be."""
    if hasattr(value, "toarray"):
        value = value.toarray()
    elif hasattr(value, "detach") and not value.is_complex():  # A torch tensor, on any device.
        value = value.detach().cpu().double()
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        floats = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, RuntimeError) as error:  # The last is torch's.
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    finite = np.isfinite(floats)
    if not finite.all():
        where = [int(i) for i in np.unravel_index(finite.argmin(), floats.shape)]
        kind = "NaN" if np.isnan(floats[tuple(where)]) else "infinite"
        raise ValueError(f"{name}{where or ''} is {kind}; it must be a finite number")
    return floats


def complex_array(value: Any, shape: tuple[int, ...], name: str) -> Complexes:
    """A finite complex128 copy of ``value``, which must have that shape."""
    try:
        array = np.array(value.numpy(force=True) if is_tensor(value) else value, np.complex128)
    except RuntimeError:
        if is_tensor(value):
            raise ValueError(f"{name} cannot be read within torch.func: use backward()") from None
        raise ValueError(f"{name} lists tensors with gradients: join them by torch.stack") from None
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be an array of numbers of shape {shape}") from None
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return array


def feature_array(
    value: Any, name: str, shape: int | tuple[int, ...], *, ndim: tuple[int, ...] = (2,)
) -> Floats:
    """One flat input (``ndim`` 1) or flat rows of inputs (``ndim`` 2).

    An input may also come in its ``shape``, give or take axes of length 1. If that shape is flat,
    rows of any shape will do.
    """
    array, shape = real_array(value, name), (shape,) if isinstance(shape, int) else shape
    features, given = math.prod(shape), array.shape

    def fits(sizes: tuple[int, ...]) -> bool:
        return [n for n in sizes if n != 1] == [n for n in shape if n != 1]

    if 1 in ndim and len(shape) > 1 and (given == shape or (2 not in ndim and fits(given))):
        return array.ravel()
    if 2 in ndim and array.ndim > 2 and math.prod(given[1:]) == features:
        array = array.reshape(-1, features) if len(shape) == 1 or fits(given[1:]) else array
    if array.ndim not in ndim or array.shape[-1] != features:
        forms = dict.fromkeys([shape, (features,)])
        shapes = [str(f if n == 1 else ("rows", *f)).replace("'", "") for n in ndim for f in forms]
        raise ValueError(
            f"{name} has shape {given}, but {features} features are expected: "
            f"give it shape {' or '.join(shapes)}"
        )
    return array


def read_only(array: Floats) -> Floats:
    """``array`` itself, locked: for a result that a change would not reach back from."""
    array.setflags(write=False)
    return array


def positive(value: Any, name: str) -> float:
    """A real number above zero; infinity passes."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a positive number, not {value!r}")
    if not float(value) > 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return float(value)


def finite_positive(value: Any, name: str) -> float:
    """A real number above zero and below infinity."""
    if math.isinf(number := positive(value, name)):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def not_negative(value: Any, name: str) -> float:
    """A finite real number of at least zero."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number of at least 0, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, not {value}")
    return float(value)


def fraction(value: Any, name: str) -> float:
    """A real number from 0 to 1."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number from 0 to 1, not {value!r}")
    if not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value}")
    return float(value)


def integer(value: Any, name: str, *, least: int) -> int:
    """A whole number of at least ``least``."""
    number = _whole(value, name)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def position(value: Any, name: str, count: int) -> int:
    """An index into ``count`` things; negative ones count from the end."""
    index = _whole(value, name)
    if not -count <= index < count:
        raise ValueError(f"{name} is {index}, but it must lie between 0 and {count - 1}")
    return index % count


def generator(seed: Any) -> np.random.Generator:
    """A random generator; ``None`` takes fresh entropy."""
    return np.random.default_rng(None if seed is None else integer(seed, "seed", least=0))


def check_executor(executor: Any) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")


def _whole(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
