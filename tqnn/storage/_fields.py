"""The fields of a saved object, each checked as it is read."""

import math
import reprlib
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tqnn.storage._literals import read_literal, write_literal

Tree: TypeAlias = dict[str, Any]
"""JSON values and NumPy arrays, in dicts and lists. No key is ``npy``, which marks an array."""

_LARGEST = 2**63 - 1


class Fields:
    """One object of a manifest. A fault is a ``ValueError`` that gives the field's path."""

    def __init__(self, tree: Any, fetch: Callable[[str], NDArray[Any]], path: str = "") -> None:
        self._tree, self._fetch, self._path = tree, fetch, path

    def require(self, holds: Any, name: str, rule: str) -> None:
        """Fail unless it ``holds``. The ``rule`` follows the word 'must'."""
        if not holds:
            raise ValueError(f"the field {self._path}{name} must {rule}")

    def __contains__(self, name: str) -> bool:
        return name in self._tree

    def raw(self, name: str) -> Any:
        """The JSON value, unchecked."""
        self.require(name in self._tree, name, "be present")
        return self._tree[name]

    def has(self, name: str) -> bool:
        """Whether an optional field is not null. It is never left out, so a loss is noticed."""
        return self.raw(name) is not None

    def flag(self, name: str) -> bool:
        return bool(self._typed(name, "true or false", bool))

    def text(self, name: str, choices: Collection[str] | None = None) -> str:
        value: str = self._typed(name, "text", str)
        rule = f"be one of {list(choices or ())}, not {reprlib.repr(value)}"
        self.require(choices is None or value in choices, name, rule)
        return value

    def integer(self, name: str, *, least: int = 0, most: int = _LARGEST) -> int:
        value: int = self._typed(name, "an integer", int)
        self._within(name, value, value, least, most)
        return value

    def number(self, name: str, *, least: float = -math.inf, most: float = math.inf) -> float:
        """A finite number."""
        value = self._typed(name, "a number", int, float)
        self.require(abs(value) <= sys.float_info.max, name, "be finite")
        self._within(name, value, value, least, most)
        return float(value)

    def integers(self, name: str, *, least: int = 0, most: int = _LARGEST) -> tuple[int, ...]:
        """A short list, such as a shape."""
        items = self._items(name)
        return tuple(items.integer(place, least=least, most=most) for place in items._tree)

    def numbers(self, name: str) -> tuple[float, ...]:
        items = self._items(name)
        return tuple(map(items.number, items._tree))

    def texts(self, name: str) -> tuple[str, ...]:
        items = self._items(name)
        return tuple(map(items.text, items._tree))

    def literals(self, name: str) -> tuple[Any, ...]:
        """A list of what :func:`write_literal` wrote."""
        values = self._typed(name, "a list", list)
        try:
            return tuple([read_literal(value) for value in values])
        except ValueError as error:
            raise ValueError(f"in the field {self._path}{name}, {error}") from None

    def group(self, name: str) -> "Fields":
        return Fields(self._typed(name, "an object", dict), self._fetch, f"{self._path}{name}/")

    def groups(self, name: str) -> list["Fields"]:
        items = self._items(name)
        return [items.group(place) for place in items._tree]

    def array(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sequence[int | None] | None,
        *,
        least: float = -math.inf,
        most: float = math.inf,
    ) -> NDArray[Any]:
        """Finite numbers, laid out in memory as they were. None stands for any size or shape."""
        array, wanted = self._array(name, shape), np.dtype(dtype)
        rule = f"hold {wanted}, not {array.dtype}"
        self.require(array.dtype.newbyteorder("=") == wanted, name, rule)
        if array.size and wanted.kind == "c":
            self.require(np.isfinite(array).all(), name, "be finite")
        elif array.size:
            low, high = array.min().item(), array.max().item()
            self.require(math.isfinite(low) and math.isfinite(high), name, "be finite")
            self._within(name, low, high, least, most)
        return array.astype(wanted, copy=False)

    def numeric(self, name: str) -> NDArray[Any]:
        """Numbers of any type and shape, which need not be finite."""
        array = self._array(name, None)
        self.require(array.dtype.kind in "biufc", name, f"hold numbers, not {array.dtype}")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def listed(self, name: str) -> list[Any]:
        """A list of JSON values, unchecked."""
        return list(self._typed(name, "a list", list))

    def whole(self) -> dict[str, Any]:
        """All its JSON values, unchecked."""
        return dict(self._tree)

    def labels(self, name: str, count: int | None = None) -> NDArray[Any]:
        """What :func:`write_labels` wrote, in the dtype that it had."""
        group = self.group(name)
        if "npy" in group._tree:
            return self._array(name, (count,))
        values, dtype = group.literals("values"), group.text("dtype", ("object", "string"))
        self.require(count in (None, len(values)), name, f"list {count} labels")
        labels = np.fromiter(values, object, len(values))
        return labels if dtype == "object" else labels.astype(np.dtypes.StringDType())

    def _typed(self, name: str, what: str, *types: type) -> Any:
        if type(value := self.raw(name)) not in types:
            self.require(False, name, f"be {what}, not {reprlib.repr(value)}")
        return value

    def _within(self, name: str, low: float, high: float, least: float, most: float) -> None:
        self.require(low >= least, name, f"be at least {least}, not {reprlib.repr(low)}")
        self.require(high <= most, name, f"be at most {most}, not {reprlib.repr(high)}")

    def _items(self, name: str) -> "Fields":
        items = {str(place): item for place, item in enumerate(self._typed(name, "a list", list))}
        return Fields(items, self._fetch, f"{self._path}{name}/")

    def _array(self, name: str, shape: Sequence[int | None] | None) -> NDArray[Any]:
        array = self._fetch(self.group(name).text("npy"))
        if shape is not None:
            fits = all(n in (None, found) for n, found in zip(shape, array.shape, strict=False))
            rule = f"have shape {tuple(shape)}, not {array.shape}".replace("None", "any")
            self.require(fits and len(shape) == array.ndim, name, rule)
        return array


def write_labels(labels: NDArray[Any]) -> Any:
    """One axis of labels of any dtype. NumPy would pickle objects and strings of any length."""
    if labels.dtype.kind not in "OT":
        return labels
    values = [write_literal(label) for label in labels.tolist()]
    return {"dtype": "object" if labels.dtype.kind == "O" else "string", "values": values}
