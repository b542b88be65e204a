"""Reading a data set, whatever its format."""

import operator
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tqnn.datasets._dataset import Dataset, Notes, Options, Parts
from tqnn.datasets._folder import read_file, read_folder
from tqnn.datasets._streams import check_fits


def read_dataset(
    path: str | os.PathLike[str],
    split: Literal["train", "test"] | None = None,
    *,
    label: str | int | Literal[False] | None = None,
    header: bool | None = None,
    index: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    categorical: Iterable[str | int] = (),
) -> Dataset:
    """Read IDX, .npy or .npz files, a table, or a folder of pictures for each class.

    A table is delimited text such as CSV, .xlsx, Parquet, ARFF, libsvm or JSON Lines.

    Whatever is dropped or retyped is reported in one ``UserWarning``. A missing or mistyped cell
    is a ``ValueError`` that names its row. No file can run code. See docs/data.md.

    Parameters
    ----------
    path : str or path-like
        A file, whose format is known by its content, or a folder.
    split : {"train", "test"} or None
        The data's own training or test set. None gives both, training first.
    label : str, int, False or None
        The name of the labels' column or array, or the column's position from 0. False says that
        there are none. None takes a table's last column, unless another is called "label".
    header : bool or None
        Whether a table has a row of names. None judges by its first rows.
    index : bool or None
        Whether to drop a table's first column. None drops one that is named or counts as an index.
    decimal : {".", ","} or None
        A table's decimal mark. None judges by its cells.
    categorical : iterable of str or int
        Names or positions of the columns that are categories although they hold numbers.

    Returns
    -------
    Dataset
        ``X`` of shape (rows, features), flat and unscaled, with a one-hot feature for each
        category; ``y`` of shape (rows,), or None; ``image_shape``; and ``feature_names``.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "beetles.csv")
    ...     _ = path.write_text("length;mass;kind\\n1,5;20;stag\\n2,25;31;rove\\n")
    ...     data = read_dataset(path)
    >>> data.X.tolist(), data.y.tolist(), data.feature_names
    ([[1.5, 20.0], [2.25, 31.0]], ['stag', 'rove'], ['length', 'mass'])
    """
    for name, value, allowed in (
        ("split", split, ("train", "test", None)),
        ("header", header, (True, False, None)),
        ("index", index, (True, False, None)),
        ("decimal", decimal, (".", ",", None)),
    ):
        # By type too: header=0 means the first row to pandas, and would mean False here.
        if not any(isinstance(value, type(item)) and value == item for item in allowed):
            raise ValueError(f"{name} must be {allowed[0]!r}, {allowed[1]!r} or None: {value!r}")
    columns = [categorical] if isinstance(categorical, str | int) else categorical
    declared = tuple(_column(column, "categorical") for column in columns)
    notes: Notes = []
    options = Options(label, header, index, decimal, declared)
    first, *rest = read_parts(Path(path), split, options, notes).values()
    data = _joined(Path(path), first, rest[0]) if rest else first
    warn(path, notes)
    return data


def read_parts(path: Path, split: str | None, options: Options, notes: Notes) -> Parts:
    """The data's own training and test sets, which agree in shape, or else the whole of it."""
    if options.label is not None and options.label is not False:
        options = replace(options, label=_column(options.label, "label"))
    if options.text is not None:
        options = replace(options, text=_column(options.text, "text"))
    if not path.exists():
        kind = "file" if path.suffix else "folder"
        raise FileNotFoundError(f"the data {kind} {path} does not exist")
    if not path.is_dir() and not path.is_file():
        raise ValueError(f"{path} is a pipe or a device: save the data in a file")
    parts = (read_folder if path.is_dir() else read_file)(path, split, options, notes)
    if options.label is False:
        parts = {key: replace(part, y=None) for key, part in parts.items()}
    if len(parts) == 2:
        shapes = [part.image_shape or part.X.shape[1:] for part in parts.values()]
        if shapes[0] != shapes[1]:
            raise ValueError(
                f"the training inputs in {path} have shape {shapes[0]}, the test inputs {shapes[1]}"
            )
        if len({part.y.dtype.kind == "U" for part in parts.values() if part.y is not None}) > 1:
            raise ValueError(f"{path} has text for labels in one split, and numbers in the other")
    return parts


def warn(source: object, notes: Notes) -> None:
    """One warning, which points at the caller's caller."""
    if notes:
        warnings.warn(f"{source}: {'; '.join(dict.fromkeys(notes))}", UserWarning, stacklevel=3)


def _column(value: Any, keyword: str) -> str | int:
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{keyword} takes a column's name or position, not {value!r}")
    return operator.index(value)


def _joined(path: Path, train: Dataset, test: Dataset) -> Dataset:
    if (train.y is None) != (test.y is None):
        raise ValueError(
            f"only one split of {path} has labels: pass split='train' or split='test' to read one"
        )
    check_fits(train.X.nbytes + test.X.nbytes, f"joining the splits of {path}")
    y = None if train.y is None else np.concatenate([train.y, test.y])
    return replace(train, X=np.concatenate([train.X, test.X]), y=y)
