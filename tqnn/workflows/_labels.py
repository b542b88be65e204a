"""What a user's model predicts, and how the data's labels stand to its outputs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqnn.datasets import Dataset, listed
from tqnn.models import Model, are_targets
from tqnn.runtime import Floats
from tqnn.semiclassical import REGRESSION
from tqnn.workflows._data import QUANTITY


class UnmatchedError(ValueError):
    """The labels say nothing about this model's outputs."""


def matched(
    source: Model, train: Dataset, test: Dataset, task: str | None
) -> tuple[Model, Dataset, Dataset]:
    """A classifier that gives scores and has the data's classes, or a regressor with no classes.

    By default it is a regressor if it has no classes, or if the labels are fractions.
    """
    if task is None and (source.classes is None or are_targets(train.y, source)):
        task = REGRESSION
    if task == REGRESSION:
        source = replace(source, classes=None)  # type: ignore[type-var]
        if train.y is None:
            return source, train, test
        train, test = (replace(part, y=as_targets(source, part.y)) for part in (train, test))
        return source, train, test
    if source.classes is None and len(source.output_shape) == 1:
        raise ValueError(f"this model decides on no one class. {QUANTITY}")
    source = (source.numbered() if source.classes is None else source).logits()
    if train.y is None:
        return source, train, test
    if train.y.shape[1:] != source.output_shape[:-1]:
        raise UnmatchedError(
            f"the model's outputs have the shape {source.output_shape} for each input, which does "
            f"not fit the labels: use select= to pick one score for each class. {QUANTITY}"
        )
    if train.y.dtype.kind == "f" and (train.y % 1).any():
        raise ValueError(f"the labels are fractions, and no classes. {QUANTITY}")
    classes = in_order(source, np.unique(np.concatenate([train.y, test.y])))
    return replace(source, classes=classes), train, test  # type: ignore[type-var]


def as_targets(source: Model, y: NDArray[Any]) -> Floats:
    """Shaped like the model's outputs."""
    if y.dtype.kind == "U":
        raise UnmatchedError(
            f"the labels are texts, such as {listed(y[:1].tolist())}, and no targets"
        )
    if y[0].size != source.output_count:
        raise UnmatchedError(
            f"the model gives {source.output_count:,} numbers for each input, and the data has "
            f"{y[0].size:,} for a target"
        )
    return y.reshape(len(y), *source.output_shape).astype(np.float64)


def in_order(source: Model, labels: NDArray[Any]) -> NDArray[Any]:
    """The model's own classes; or, for outputs that are only numbered, the data's in order."""
    classes = np.asarray(source.classes)
    if set(labels.tolist()) <= set(classes.tolist()):
        return classes
    if classes.tolist() == list(range(len(labels))):
        return labels
    raise ValueError(
        f"the data has {len(labels)} classes, {listed(labels.tolist())}, but the model has "
        f"{len(classes)}, {listed(classes.tolist())}" + f". {QUANTITY}" * (source.output_count == 1)
    )


def by_name(labels: NDArray[Any], names: Sequence[str]) -> tuple[dict[Any, int], str]:
    """The number of each label among a model's named classes, and how that was found.

    A name may be one of several synonyms, as ImageNet's are. Case and punctuation do not count.

    >>> by_name(np.array(["Tabby_cat", "hen"]), ["hen", "tabby, tabby cat"])
    ({'Tabby_cat': 1, 'hen': 0}, 'by name')
    >>> by_name(np.array([1, 0]), ["NEGATIVE", "POSITIVE"])
    ({1: 1, 0: 0}, 'by number')
    """
    spellings: list[dict[str, set[int]]] = [{}, {}, {}]
    for number, name in enumerate(names):
        forms = [name], [_plain(name)], map(_plain, name.split(","))
        for known, keys in zip(spellings, forms, strict=True):
            for key in keys:
                known.setdefault(key, set()).add(number)
    exact, plain, synonyms = spellings
    found = {
        label: exact.get(str(label)) or plain.get(key := _plain(label)) or synonyms.get(key, set())
        for label in labels.tolist()
    }
    if all(len(numbers) == 1 for numbers in found.values()):
        return {label: min(numbers) for label, numbers in found.items()}, "by name"
    if all(re.fullmatch(r"[0-9]+", _plain(x)) and int(x) < len(names) for x in found):
        return {label: int(label) for label in found}, "by number"
    if unknown := [label for label, numbers in found.items() if not numbers]:
        raise UnmatchedError(
            f"the labels {listed(unknown)} are not among the model's {len(names):,} classes, "
            f"{listed(names)}, by name or by number from 0"
        )
    shared = [label for label, numbers in found.items() if len(numbers) > 1]
    raise UnmatchedError(
        f"each of the labels {listed(shared)} names several classes: use their numbers"
    )


def _plain(name: Any) -> str:
    """The sign of a number stays."""
    return re.sub(r"(?:(?<=\w)-|[\s_])+", " ", str(name).casefold()).strip()
