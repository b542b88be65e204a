"""A data set in memory, and the checks that arrays pass to become one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tqnn.runtime import real_array


@dataclass(frozen=True, eq=False)
class Dataset:
    """Flat, unscaled rows and their labels.

    Attributes
    ----------
    X : ndarray, shape (rows, features)
        Arrays and pictures keep their type, and tables are float64.
    y : ndarray of shape (rows,), or None
        The labels: integers, floats or text.
    image_shape : tuple of int, or None
        The stored shape of one row, with a picture's channels last. None for a table.
    feature_names : list of str, or None
        From a header or an array called ``feature_names``. A category is called ``column=value``.
    """

    X: NDArray[Any]
    y: NDArray[Any] | Any  # Typed loosely, so that labelled data needs no check for None.
    image_shape: tuple[int, ...] | None
    feature_names: list[str] | None = None
    _label_name: str | None = field(default=None, repr=False)

    def take(self, rows: slice | NDArray[Any]) -> "Dataset":
        """Some of the rows, with their labels.

        Parameters
        ----------
        rows : slice or ndarray
            A slice, the positions of the rows, or a mask of shape (rows,).

        Returns
        -------
        Dataset
            With the same ``image_shape`` and ``feature_names``.
        """
        return replace(self, X=self.X[rows], y=None if self.y is None else self.y[rows])


Parts: TypeAlias = dict[str | None, Dataset]
"""Under "train" and "test", or under None where the data has no split of its own."""
Notes: TypeAlias = list[str]
"""What a reader dropped or retyped. They become one warning."""
Label: TypeAlias = str | int | None
"""A name, a position, False for no labels, or None for the usual place."""


@dataclass(frozen=True)
class Options:
    """The keywords of :func:`tqnn.read_dataset`, and two that only jobs use."""

    label: Label = None
    header: bool | None = None
    index: bool | None = None
    decimal: str | None = None
    categorical: Sequence[str | int] = ()
    text: str | int | None = None
    """The column of texts, in a table that is read ``raw``."""
    raw: bool = False
    """For a model that prepares its own inputs: ``X`` has a picture's path, or a text, in a row."""


def label_name(data: Dataset) -> str | None:
    """What the header of a table called the column of labels."""
    return data._label_name


def digits() -> Dataset:
    """The 1797 images of 8 x 8 digits (Alpaydin and Kaynak) that come with scikit-learn."""
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return Dataset(X, y, (8, 8))


def from_arrays(X: Any, y: Any, names: tuple[str, str], notes: Notes) -> Dataset:
    """Rows or images, with their labels if ``y`` is not None. ``names`` are for messages."""
    columns = list(map(str, X.columns)) if hasattr(X, "columns") else None
    try:
        X = np.asarray(X)
    except ValueError:
        raise ValueError(f"the rows of {names[0]} differ in length") from None
    if X.dtype.kind not in "biuf":
        X = real_array(X, names[0])
    if X.ndim < 2 or not X.size:
        raise ValueError(f"{names[0]} holds no images or rows of features: its shape is {X.shape}")
    rows, unit = X.reshape(len(X), -1), "image" if X.ndim > 2 else "row"
    if X.dtype.kind == "f" and not (finite := np.isfinite(rows).all(axis=1)).all():
        raise ValueError(f"{unit} {finite.argmin()} of {names[0]} holds NaN or infinity")
    data = Dataset(rows, None, X.shape[1:] if X.ndim > 2 else None, columns)
    return with_labels(data, y, names, notes)


def with_labels(data: Dataset, y: Any, names: tuple[str, str], notes: Notes) -> Dataset:
    """``y`` is None, or has a label for each row."""
    if y is not None and len(y := _labels(np.asarray(y), names[1], notes)) != len(data.X):
        rows = f"{len(data.X)} {'image' if data.image_shape else 'row'}s"
        raise ValueError(f"{names[0]} has {rows}, but {names[1]} has {len(y)} labels")
    return replace(data, y=y)


def _labels(y: NDArray[Any], name: str, notes: Notes) -> NDArray[Any]:
    if y.ndim == 2 and 1 in y.shape:
        y = y.ravel()
    if y.ndim == 2 and y.dtype.kind in "biuf" and y.size and _is_one_hot(y):
        notes.append(f"read the one-hot rows of {name} as the classes 0 to {y.shape[1] - 1}")
        y = y.argmax(axis=1)
    if y.ndim != 1 or y.dtype.kind not in "biufUSO":
        raise ValueError(f"{name} must hold one label to a row, not {y.dtype} of shape {y.shape}")
    if y.dtype.kind == "O":
        kind = str if any(isinstance(item, str) for item in y) else int | float | np.number
        for row, item in enumerate(y):
            if not isinstance(item, kind):
                raise ValueError(f"label {row} of {name} is missing or unlike the rest: {item!r}")
        y = np.array(y.tolist())
    if y.dtype.kind == "S":
        y = np.char.decode(y, "utf-8", "backslashreplace")
    if y.dtype.kind in "fU" and (bad := y == "" if y.dtype.kind == "U" else ~np.isfinite(y)).any():
        raise ValueError(f"label {bad.argmax()} of {name} is missing: {y[bad][0].item()!r}")
    return y


def _is_one_hot(y: NDArray[Any]) -> bool:
    return bool(((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all())


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few, for a message.

    >>> listed("abc", 2)
    "'a', 'b' and 1 more"
    """
    found = list(items)
    shown = ", ".join(quoted(item) for item in found[:most])
    return shown + (f" and {len(found) - most:,} more" if len(found) > most else "")


def quoted(item: object) -> str:
    """A ``repr`` that is short enough for a message."""
    return repr(item[:57] + "..." if isinstance(item, str) and len(item) > 60 else item)
