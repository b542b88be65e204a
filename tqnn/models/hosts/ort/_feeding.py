"""From a user's arrays to the inputs of a graph, and from its outputs back."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from tqnn.models.hosts._rows import Inputs
from tqnn.models.hosts.ort._graph import Graph, Values


class Feeds(NamedTuple):
    """The inputs of each run. A graph with a fixed batch size needs several for one batch."""

    runs: list[Values]
    rows: int
    size: int | None
    """The rows of a run, if the graph fixes that."""

    def join(self, outputs: Sequence[NDArray[Any]], axis: int) -> NDArray[Any]:
        """An output of each run, with the rows along ``axis``."""
        if self.size == 1 and outputs[0].shape[axis:][:1] != (1,):  # It has no axis for its row.
            return np.stack(outputs, min(axis, outputs[0].ndim))
        if not self.size or outputs[0].shape[axis:][:1] != (self.size,):
            return outputs[0]
        return np.concatenate(outputs, axis)[(slice(None),) * axis + (slice(self.rows),)]


class _Entry(NamedTuple):
    name: str
    dtype: Any
    shape: tuple[int | str, ...] | None
    """A free size has a name."""

    @classmethod
    def of(cls, entry: Any) -> "_Entry":
        tensor = entry.type.tensor_type
        if tensor.elem_type not in helper.get_all_tensor_dtypes():
            raise ValueError(f"its input {entry.name!r} is no tensor")
        sizes = (d.dim_value if d.dim_value > 0 else d.dim_param or "any" for d in tensor.shape.dim)
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        return cls(entry.name, dtype, tuple(sizes) if tensor.HasField("shape") else None)

    def typed(self, value: Any) -> NDArray[Any]:
        given = np.asarray(value)
        if self.dtype.kind not in "biuf" or given.dtype.kind not in "biuf":
            raise ValueError(f"its input {self.name!r} or what X has for it is not numbers")
        with np.errstate(invalid="ignore", over="ignore"):
            array = given.astype(self.dtype, copy=False)
        fits = np.isfinite(array) if self.dtype.kind == "f" else array == given
        if not fits.all():
            raise ValueError(
                f"its input {self.name!r} takes {self.dtype}, which cannot hold {given[~fits][0]}"
            )
        return array

    def shaped(self, array: NDArray[Any]) -> NDArray[Any]:
        """Rows may be flat, or lack axes of length 1."""
        if self.shape is None:
            return array
        if array.ndim == len(self.shape) and all(map(_fits, self.shape, array.shape)):
            return array
        row = [size for size in self.shape[1:] if isinstance(size, int)]
        known = len(row) == len(self.shape) - 1 and array.ndim and _fits(self.shape[0], len(array))
        if known and _squeezed(array.shape[1:]) in (_squeezed(row), [math.prod(row)]):
            return array.reshape(len(array), *row)
        if array.size == 1 and all(size == 1 for size in self.shape):
            return array.reshape([1] * len(self.shape))
        shape = ", ".join(map(str, self.shape))
        raise ValueError(f"its input {self.name!r} takes the shape ({shape})")


def feeds_for(graph: Graph, inputs: Inputs, axis: int) -> Feeds:
    """The last run of a fixed size is filled up with its rows again."""
    entries = {entry.name: _Entry.of(entry) for entry in graph.inputs}
    arrays = {key: entries[key].typed(v) for key, v in _by_name(graph, inputs).items()}
    first = next((key for key, array in arrays.items() if array.ndim > axis), None)
    if first is None:
        raise ValueError(f"none of its inputs {list(entries)} has a row for each input")
    rows, declared = arrays[first].shape[axis], entries[first].shape
    # A graph with no axis for a batch takes its rows one by one.
    bare = declared is not None and len(declared) == arrays[first].ndim - 1
    bare = bare and all(map(_fits, declared or (), np.delete(arrays[first].shape, axis)))
    size = 1 if bare else _fixed(declared, axis)
    if size is None:
        return Feeds(
            [{key: entries[key].shaped(array) for key, array in arrays.items()}], rows, None
        )
    starts, runs = range(0, rows, size), []
    for start in starts:
        places = start if bare else np.resize(np.arange(start, min(start + size, rows)), size)
        run = {}
        for key, array in arrays.items():
            shape = entries[key].shape
            own = len(shape or ()) < array.ndim if bare else _fixed(shape, axis) in (size, None)
            cut = own and array.shape[axis:][:1] == (rows,)
            run[key] = entries[key].shaped(np.asarray(array.take(places, axis)) if cut else array)
        runs.append(run)
    return Feeds(runs, rows, size)


def _by_name(graph: Graph, inputs: Inputs) -> Values:
    """A tokenizer may give more than the graph takes."""
    names = [entry.name for entry in graph.inputs]
    if (count := sum(isinstance(key, int) for key in inputs)) > len(names):
        raise ValueError(f"it takes the inputs {names}, and X has {count} arrays")
    given = {names[k] if isinstance(k, int) else k: v for k, v in inputs.items() if v is not None}
    if missing := [name for name in names if name not in given]:
        raise ValueError(
            f"it takes the inputs {names}, and X lacks {missing[0]!r}: give a dict by name, or a "
            "tuple in that order"
        )
    if fixed := [name for name in given if name in graph.weights]:
        raise ValueError(f"{fixed[0]!r} is an initializer, which X cannot replace")
    return {name: value for name, value in given.items() if name in names}


def _fixed(shape: tuple[int | str, ...] | None, axis: int) -> int | None:
    size = shape[axis] if shape and axis < len(shape) else None
    return size if isinstance(size, int) else None


def _fits(declared: int | str, size: int) -> bool:
    return isinstance(declared, str) or declared == size


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]
