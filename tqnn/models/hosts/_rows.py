"""A hosted model's inputs: several arrays of any type, cut into rows and stacked again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tqnn.models._model import LABELS, Rows
from tqnn.runtime import real_array

Inputs: TypeAlias = dict[int | str, Any]
"""The arguments of one call, by position or by keyword."""


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    own: Inputs
    """Its part of each array."""
    shared: Inputs
    """The arguments that are the same for all rows, such as a flag."""

    @property
    def size(self) -> int:
        return sum(int(part.size) for part in self.own.values())

    @property
    def real(self) -> list[int | str]:
        """The keys of its floats."""
        return [key for key, part in self.own.items() if part.dtype.kind == "f"]

    def with_real(self, numbers: NDArray[Any]) -> "Row":
        parts = np.split(numbers, np.cumsum([self.own[key].size for key in self.real]))
        new = {
            k: part.reshape(self.own[k].shape) for k, part in zip(self.real, parts, strict=False)
        }
        return Row(self.own | new, self.shared)

    @property
    def form(self) -> Any:
        """Rows of one form can be stacked."""
        shared = {k: id(v) if isinstance(v, np.ndarray) else v for k, v in self.shared.items()}
        return [(key, part.shape) for key, part in self.own.items()], shared


def inputs_of(X: Any, count: int | None) -> Inputs:
    """A user's batch. Of a list that may end in labels, the model takes the first ``count``."""
    if isinstance(X, Mapping):
        return {k: _argument(v, f"X[{k!r}]") for k, v in X.items() if k not in LABELS}
    if isinstance(X, list | tuple) and X and count is not None:
        return inputs_of(X[0] if isinstance(X[0], Mapping) else tuple(X[:count]), None)
    if isinstance(X, tuple) and all(hasattr(part, "shape") for part in X):
        return {place: _argument(part, f"X[{place}]") for place, part in enumerate(X)}
    return {0: _array(X, "X")}


def _argument(value: Any, name: str) -> Any:
    plain = value is None or isinstance(value, bool | int | float | str)
    return value if plain else _array(value, name)


def _array(value: Any, name: str) -> NDArray[Any]:
    """In its own type, since token numbers and masks are no floats."""
    if hasattr(value, "detach"):  # NumPy has no bfloat16.
        half = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if half else value).detach().cpu().numpy()
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        array = np.array(array.tolist()) if array.dtype == object else array
    except ValueError:
        raise ValueError(
            f"{name} has rows of different lengths: pad them, as a tokenizer does with padding=True"
        ) from None
    if array.dtype.kind in "US" or (array.size and isinstance(array.flat[0], str)):
        raise ValueError(
            f"{name} holds text, and a model takes numbers: give X as its tokenizer's output, "
            "tokenizer(texts, padding=True, return_tensors='np')"
        )
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and np.isfinite(array).all()):
        return array
    return real_array(array, name)


def cut(inputs: Inputs, axis: int) -> Rows:
    """The first array says how many rows lie along ``axis``. One of another length is shared."""
    arrays = {k: v for k, v in inputs.items() if isinstance(v, np.ndarray) and v.ndim > axis}
    if not arrays:
        raise ValueError("X must hold an array with a row for each input")
    count = next(iter(arrays.values())).shape[axis]
    own = {k: np.moveaxis(v, axis, 0) for k, v in arrays.items() if v.shape[axis] == count}
    shared = {key: value for key, value in inputs.items() if key not in own}
    rows = (Row({key: array[i] for key, array in own.items()}, shared) for i in range(count))
    return np.fromiter(rows, object, count)


def stack(rows: Rows, axis: int) -> Inputs:
    """Fresh arrays of rows of one form, which the model is free to overwrite."""
    first = rows[0]
    own = {key: np.stack([row.own[key] for row in rows], axis) for key in first.own}
    return own | {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in first.shared.items()}


def runs(rows: Rows, entries: float) -> Iterator[Rows]:
    """Neighbours of one form, with about so many ``entries`` at most, but at least two rows."""
    start = 0
    for _, alike in groupby(rows, lambda row: row.form):
        stop = start + len(list(alike))
        size = max(2, int(entries / max(rows[start].size, 1)))
        yield from (rows[first : min(first + size, stop)] for first in range(start, stop, size))
        start = stop


def in_words(inputs: Inputs, axis: int) -> str:
    """For a message: the shape and type of each array's rows."""
    return " and ".join(
        f"rows of shape {np.moveaxis(array, axis, 0).shape[1:]} ({array.dtype})"
        + f" as {key!r}" * (key != 0)
        for key, array in inputs.items()
        if np.ndim(array) > axis
    )
