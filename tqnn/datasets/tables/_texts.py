"""A table as texts for a tokenizer, with their labels."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tqnn.datasets._dataset import Dataset, Notes, Options, Parts
from tqnn.datasets._names import LABEL_NAMES
from tqnn.datasets.tables._columns import Column, as_labels
from tqnn.datasets.tables._features import INDEX_NAMES, UNNAMED, spelling_of
from tqnn.datasets.tables._formats import read_formats
from tqnn.datasets.tables._numbers import Spelling, looks_numeric
from tqnn.datasets.tables._table import SAMPLE, Table

_TEXT_NAMES = re.compile(r"texts?|sentences?", re.IGNORECASE)


def read_texts(paths: Mapping[str | None, Path], options: Options, notes: Notes) -> Parts:
    """Each ``X`` is an array of strings. The other columns may hold anything."""
    tables = read_formats(list(paths.values()), options, notes)
    spelling = spelling_of(tables, options.decimal, [])
    text, label = _columns(tables[0], spelling, options)
    tables = [table.matched(tables[0], label) for table in tables]
    first, *_ = tables = [table.typed(range(tables[0].width), spelling) for table in tables]
    if first.width > 1 + (label is not None) and None in (options.text, options.label):
        labels = "no labels" if label is None else f"the labels from {first.name(label)}"
        notes.append(f"took the texts from column {first.name(text)}, and {labels} (see text=)")
    column = Column(tables, spelling, text)
    column.refuse((not cell for cell in column.texts), str)
    X = np.array(column.texts, object)[column.codes]
    y = np.empty(0) if label is None else as_labels(Column(tables, spelling, label), False, notes)
    cuts = [len(first.lines)] * (len(paths) - 1)
    name = first.names[label] if first.names and label is not None else None
    parts = zip(paths, np.split(X, cuts), np.split(y, cuts), strict=True)
    return {key: Dataset(X, y if len(y) else None, None, None, name) for key, X, y in parts}


def _columns(table: Table, spelling: Spelling, options: Options) -> tuple[int, int | None]:
    """The places of the texts and of the labels: as given, else by their names, else by content."""
    names = table.names or ["?"] * table.width
    label = options.label
    label = None if label is None or label is False else table.find(label, "label")

    def rank(place: int) -> tuple[bool, int]:
        cells = list(map(spelling.text, table[place][:SAMPLE].to_pylist()))
        words = sum(len(cell.split()) for cell in cells if not looks_numeric(cell))
        return bool(words and _TEXT_NAMES.fullmatch(names[place])), words

    if options.text is not None:
        text = table.find(options.text, "text")
    else:
        ranks = {place: rank(place) for place in range(table.width) if place != label}
        if not any(words for _, words in ranks.values()):
            raise ValueError(f"{table.path} has no column of texts, and the model takes no other")
        text = max(ranks, key=ranks.__getitem__)
    if text == label:
        raise ValueError(f"text and label both name column {table.name(text)} of {table.path}")
    if options.label is not None:
        return text, label
    others = [
        place
        for place, name in enumerate(names)
        if place != text and not (UNNAMED.fullmatch(name) or INDEX_NAMES.fullmatch(name))
    ]
    called = [place for place in others if LABEL_NAMES.fullmatch(names[place])]
    return text, max(called or others, default=None)
