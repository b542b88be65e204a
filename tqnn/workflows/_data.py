"""The data that a job learns from and is tested on."""

import os
import warnings
from collections.abc import Mapping, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tqnn import datasets
from tqnn.datasets import Dataset, Label, Notes, Options, listed, quoted, read_parts
from tqnn.runtime import make_budget, real_array
from tqnn.workflows._records import Record

Data: TypeAlias = str | os.PathLike[str] | Dataset | tuple[Any, Any] | None
"""A path, what ``read_dataset`` returned, a pair (X, y), or None for scikit-learn's digits."""
_HELD_OUT = 0.25
# Up to this many, any whole numbers or texts are taken for classes.
_MANY_CLASSES = 1000
# From this many, uneven ones with arbitrary numbers get a warning.
_DOUBTFUL_CLASSES = 100
_ROWS_TO_A_CLASS = 4
# A model scores every row for every class.
_SCORE_BYTES = 12
_WHICH_LABEL = "In a table, name the label's column with label= or --label"
QUANTITY = "To analyse a model of a quantity, pass task='regression' or --task regression"


class Split(NamedTuple):
    """Data under its name, with its training set and its test set."""

    name: str
    train: Dataset
    test: Dataset

    def record(self) -> Record:
        return Record(name=self.name, train=len(self.train.X), test=len(self.test.X))


def load_split(data: Data, random: np.random.Generator, *, label: Label = None) -> Split:
    """Data with classes to learn: its own training and test sets, or else a random split."""
    split = read_split(data, random, Options(label))
    check_classes(data, label, split)
    return split


def read_split(data: Data, random: np.random.Generator, options: Options) -> Split:
    """The same with any labels, or with none."""
    notes: Notes = []
    name, (train, *rest) = _load(data, options, notes)
    if rest and rest[0].y is None and train.y is not None:
        notes.append("the test set has no labels, so a quarter of the training set is held out")
        rest = []
    datasets.warn(name, notes)
    if rest:
        return Split(name, train, rest[0] if train.y is not None else replace(rest[0], y=None))
    if len(train.X) < 3:
        raise ValueError(f"{name} has too few rows to hold some out: {len(train.X)}")
    return Split(name, *_hold_out(train, random))


def check_classes(data: Data, label: Label, split: Split, *, any_count: bool = False) -> None:
    """``any_count`` is for a trained model, which knows its classes however many they are."""
    name, train, test = split
    if train.y is None:
        raise _no_labels(name)
    if not are_classes(train.y):
        fault = f"have shape {train.y.shape[1:]} in each row"
        fault = fault if train.y.ndim > 1 else f"one is {train.y[train.y % 1 != 0][0]:g}"
        raise _bad_labels(data, label, name, train, f"are not classes: {fault}")
    if not any_count:
        check_count(data, label, name, train, test)
    unseen = np.setdiff1d(test.y, train.y).tolist()
    if 2 * len(unseen) > len(test.y):
        y = np.concatenate([train.y, test.y])
        counts = f"{len(np.unique(y)):,} classes in {len(y):,} rows"
        fault = f"have too few rows of each class to hold some out: {counts}"
        raise _bad_labels(data, label, name, train, fault)
    if len(np.unique(train.y)) < 2:
        raise ValueError(f"the training labels of {name} have fewer than two classes")
    if unseen:
        raise ValueError(f"{name} has test labels that no training input has: [{listed(unseen)}]")
    check_varied(split)


def check_varied(split: Split) -> None:
    if (X := split.train.X).ndim > 1 and np.array_equal(X.min(axis=0), X.max(axis=0)):
        raise ValueError(f"the training inputs of {split.name} are all the same")


def are_classes(y: NDArray[Any]) -> bool:
    """Whether labels could be: they are texts or whole numbers, one to a row."""
    return y.ndim == 1 and not (y.dtype.kind == "f" and (y % 1).any())


def load_targets(data: Data, random: np.random.Generator, *, label: Label = None) -> Split:
    """As :func:`load_scaled`, with numbers to learn. They are (rows, targets), and unscaled."""
    name, train, _ = split = read_split(data, random, Options(label))
    if train.y is None:
        raise _no_labels(name)
    if train.y.dtype.kind == "U":
        fault = f"are no numbers, which a regression needs: one is {quoted(train.y[0].item())}"
        raise ValueError(f"{_name_labels(data, label, name, train)} {fault}. {_WHICH_LABEL}")
    if (train.y == train.y[0]).all():
        raise ValueError(f"the training labels of {name} are all the same")
    check_varied(split)
    parts = (replace(part, y=part.y.reshape(len(part.y), -1).astype(float)) for part in split[1:])
    return scaled(data, Split(name, *parts))


def load_scaled(
    data: Data, random: np.random.Generator, *, label: Label = None, pair_bytes: int = 0
) -> Split:
    return scaled(data, load_learnable(data, random, label=label, pair_bytes=pair_bytes))


def load_learnable(
    data: Data, random: np.random.Generator, *, label: Label = None, pair_bytes: int = 0
) -> Split:
    """:func:`load_split`, if there is room for it. The job needs ``pair_bytes`` for two classes."""
    name, train, test = load_split(data, random, label=label)
    count = len(np.unique(train.y))
    needed = count * (_SCORE_BYTES * len(train.y) + pair_bytes * count)
    budget = make_budget(advice=f"{_WHICH_LABEL}, or take a part of the data.")
    if count > _MANY_CLASSES and needed > budget.max_memory:
        labels = _name_labels(data, label, name, train)
        budget.check_memory(needed, f"learning {labels}, which have {count:,} classes,")
    return Split(name, train, test)


def scaled(data: Data, split: Split) -> Split:
    """By the training set, with any channels last.

    Images and IDX folders are divided so that their values reach 1. The columns of other tables
    have unlike units, so each is standardised.
    """
    name, train, test = split
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    idx = path and path.is_dir() and datasets.find_idx_files(path)
    if not idx and train.image_shape is None:
        # Rounding can leave a constant column with a tiny spread.
        varies = train.X.min(axis=0) != train.X.max(axis=0)
        mean = np.where(varies, train.X.mean(axis=0, dtype=np.float64), train.X[0])
        spread = np.where(varies, train.X.std(axis=0, dtype=np.float64), 1)
        return Split(name, *(replace(part, X=(part.X - mean) / spread) for part in (train, test)))
    if not idx:
        train, test = channels_last(train), channels_last(test)
    largest = np.float64(max(float(train.X.max()), -float(train.X.min())))
    return Split(name, *(replace(part, X=part.X / largest) for part in (train, test)))


def check_count(data: Data, label: Label, name: str, *parts: Dataset) -> None:
    """Refuse a quantity, such as a price, as the label.

    Many classes are believed if they were collected evenly, or are named and recur.

    >>> y = np.arange(8000)
    >>> check_count(None, None, "the sales", Dataset(y[:, None], y // 2 * 7, None))
    >>> check_count(None, None, "the sales", Dataset(y[:, None], y * 7, None))
    Traceback (most recent call last):
    ValueError: the labels of the sales are not classes: they take 8,000 values in 8,000 rows, ...
    """
    y = np.concatenate([part.y for part in parts])
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) <= _DOUBTFUL_CLASSES or 2 * counts.min() >= max(counts.max(), 3):
        return
    # Numbers that count the classes are names. A few may be unused.
    named = y.dtype.kind not in "iuf" or np.abs(classes).max() <= 1.1 * len(classes)
    if len(classes) <= _MANY_CLASSES:
        if not named:
            labels = _name_labels(data, label, name, parts[0])
            doubt = f"take {len(classes):,} values, as a price would, and each is learnt as a class"
            warnings.warn(f"{labels} {doubt}, which is slow. {_WHICH_LABEL}", stacklevel=2)
    elif not named or len(y) < _ROWS_TO_A_CLASS * len(classes):
        fault = (
            f"are not classes: they take {len(classes):,} values in {len(y):,} rows, such as "
            f"{listed(classes.tolist(), 3)}. Over {_MANY_CLASSES:,} classes must be even in size, "
            f"or else be texts or numbered from 0, with {_ROWS_TO_A_CLASS} rows each on average"
        )
        raise _bad_labels(data, label, name, parts[0], fault)


def _bad_labels(data: Data, label: Label, name: str, read: Dataset, fault: str) -> ValueError:
    return ValueError(
        f"{_name_labels(data, label, name, read)} {fault}. {_WHICH_LABEL}. {QUANTITY}"
    )


def _no_labels(name: str) -> ValueError:
    return ValueError(
        f"{name} has no labels: give the folder that holds inputs and labels, a folder of "
        "pictures for each class, a table, or arrays X and y"
    )


def _name_labels(data: Data, label: Label, name: str, read: Dataset) -> str:
    """For a refusal."""
    given = getattr(data[1], "name", None) if isinstance(data, tuple | list) else label
    column = datasets.label_name(read) or given
    return f"the labels of {name}" + ("" if column is None else f" (column {quoted(column)})")


def _load(data: Data, options: Options, notes: Notes) -> tuple[str, list[Dataset]]:
    if isinstance(data, str | os.PathLike):
        parts = read_parts(Path(data), None, options, notes)
        return datasets.plain_name(Path(data).resolve()), list(parts.values())
    for keyword in ("label", "text"):
        if getattr(options, keyword) is not None:
            raise ValueError(
                f"{keyword}= and --{keyword} name a column of a file, but the data is not a path"
            )
    if data is None:
        return "scikit-learn's digits", [datasets.digits()]
    if isinstance(data, Dataset):
        return "the data set", [data]
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError(
            f"data must be a path, what read_dataset returns or (X, y), not a {type(data).__name__}"
        )
    return "the data set", [_from_pair(data[0], data[1], options, notes)]


def _from_pair(X: Any, y: Any, options: Options, notes: Notes) -> Dataset:
    """Inputs that are no one array of numbers have one object in each row."""
    if options.raw and isinstance(X, Mapping):
        X = [dict(zip(X, row, strict=True)) for row in zip(*_arguments(X), strict=True)]
    if options.raw:
        read = Dataset(np.fromiter(X, object), None, None)
    else:
        read = datasets.from_arrays(X, None, ("X", "y"), notes)
    if not _are_vectors(labels := np.asarray(y)):
        return datasets.with_labels(read, y, ("X", "y"), notes)
    if len(labels) != len(read.X):
        raise ValueError(f"X has {len(read.X)} rows, but y has {len(labels)}")
    return replace(read, y=real_array(labels, "y"))


def _arguments(X: Mapping[str, Any]) -> list[list[Any]]:
    """Each keyword argument, as batches of one row."""
    lengths = {key: len(value) if isinstance(value, Sized) else None for key, value in X.items()}
    if len(set(lengths.values())) != 1 or None in lengths.values():
        raise ValueError(f"each array of X needs a row for each input, and they have {lengths}")
    return [[X[key][row : row + 1] for row in range(rows or 0)] for key, rows in lengths.items()]


def _are_vectors(y: NDArray[Any]) -> bool:
    """Whether each row has several targets, and not one class in one-hot form."""
    if y.ndim < 2 or y.size == max(y.shape) or y.dtype.kind not in "iuf":
        return False
    return not np.isin(y, (0, 1)).all()


def _hold_out(data: Dataset, random: np.random.Generator) -> tuple[Dataset, Dataset]:
    """A class that falls wholly in the test set gives one row back, unless most rows would go."""
    order = random.permutation(len(data.X))
    test, train = np.split(order, [max(1, round(_HELD_OUT * len(order)))])
    if data.y is not None and are_classes(data.y):
        classes, firsts = np.unique(data.y[test], return_index=True)
        if 2 * len(back := firsts[~np.isin(classes, data.y[train])]) <= len(test):
            train, test = np.append(train, test[back]), np.delete(test, back)
    return data.take(train), data.take(test)


def channels_last(data: Dataset) -> Dataset:
    """Channels are first if only that axis is short, or if the other two make a square."""
    if data.image_shape is None or len(data.image_shape) != 3:
        return data
    first, middle, last = data.image_shape
    images = data.X.reshape(-1, first, middle, last)
    if first <= 4 and last > 1 and (last > 4 or first == 1 or first != middle == last):
        images = np.moveaxis(images, 1, 3)
    shape = images.shape[1:3] if images.shape[3] == 1 else images.shape[1:]
    return replace(data, X=images.reshape(len(images), -1), image_shape=shape, feature_names=None)
