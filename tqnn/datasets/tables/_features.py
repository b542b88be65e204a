"""A table as a data set: which column is the label, the index, a number or a category."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tqnn.datasets._dataset import Dataset, Label, Notes, Options, Parts, quoted
from tqnn.datasets._names import LABEL_NAMES
from tqnn.datasets._streams import check_fits, memory_limit
from tqnn.datasets.tables._columns import (
    FEWEST_IDENTIFIERS,
    Column,
    are_categories,
    as_labels,
    as_numbers,
)
from tqnn.datasets.tables._formats import read_formats
from tqnn.datasets.tables._numbers import Spelling, guess_spelling
from tqnn.datasets.tables._table import Table
from tqnn.runtime import Floats, thread_map

_BLOCK = 2**18
"""The cells that a thread copies at once."""
_LARGE = 2**28
"""The bytes from which it is worth the time to make pyarrow hand its memory back."""
_FEWEST_COUNTED = 5
UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?")
INDEX_NAMES = re.compile(
    r"#|index|idx|n[or]\.?|obs|sample|row[ _.]?(names?|number)?|(.*[ _.])?id", re.I
)


def read_tables(paths: Mapping[str | None, Path], options: Options, notes: Notes) -> Parts:
    """The files are typed together, so that all get the same features."""
    blocks, names, y, label_name, size = _interpret(list(paths.values()), options, notes)
    cuts = [size] * (len(paths) - 1)
    parts = zip(paths, np.split(_matrix(blocks), cuts), np.split(y, cuts), strict=True)
    return {key: Dataset(X, y if len(y) else None, None, names, label_name) for key, X, y in parts}


def _interpret(
    paths: list[Path], options: Options, notes: Notes
) -> tuple[list[pa.RecordBatch], list[str] | None, NDArray[Any], str | None, int]:
    """The features with their names, the labels with theirs, and the first table's length."""
    tables = read_formats(paths, options, notes)
    label = _label_column(tables[0], options.label, notes)
    declared = {tables[0].find(column, "categorical") for column in options.categorical}
    spelling = spelling_of(tables, options.decimal, notes)
    tables = [table.matched(tables[0], label) for table in tables]
    texts = declared | {
        place
        for place in range(tables[0].width)
        if place == label or any(table.has_text(place, spelling) for table in tables)
    }
    first, *_ = tables = [table.typed(texts, spelling) for table in tables]
    y, label_name, size = np.empty(0), None, len(first.lines)
    if label is not None:
        y = as_labels(column := Column(tables, spelling, label), label in declared, notes)
        _note_odd_labels(first, column, y[:size], options.label, notes)
        label_name = first.names[label] if first.names else None
    columns = {j: Column(tables, spelling, j) for j in texts if j != label}
    return *_features(tables, columns, label, declared, options.index, notes), y, label_name, size


def _features(
    tables: list[Table],
    texts: dict[int, Column],
    label: int | None,
    declared: set[int],
    index: bool | None,
    notes: Notes,
) -> tuple[list[pa.RecordBatch], list[str] | None]:
    """The features of all tables in blocks of rows, and their names."""
    first, features, names, encoded = tables[0], list[Any](), list[str](), []
    limit = memory_limit()
    for place in (place for place in range(first.width) if place != label):
        name, text = first.names[place] if first.names else str(place), texts.get(place)
        if text and text.texts == [""] and not (first.names and name):
            notes.append(f"dropped the empty column {place}")
            continue
        leading = not features and place not in declared and (label is None or place < label)
        if leading and (index or (index is None and _is_index(first, place, text, notes))):
            notes.append(f"dropped column {first.name(place)} as an index (see index=)")
            # A table that was saved twice has a second index behind the unnamed one.
            index = None if UNNAMED.fullmatch(name) else False
        elif not text:
            features.append(pa.chunked_array([part for t in tables for part in t[place].chunks]))
            names.append(name)
        elif (values := as_numbers(text, place in declared, notes)) is not None:
            features.append(values)
            names.append(name)
        elif place in declared or are_categories(text, notes):
            names += [f"{name}={category}" for category in text.texts]
            size = 8 * len(text.codes) * (len(names) + first.width - place - 1)
            check_fits(size, f"{first.path}, with one-hot categories,", limit)
            features += [(text.codes == code).view(np.uint8) for code in range(len(text.texts))]
            encoded.append(f"{text.name} ({len(text.texts)})")
    if not features and any(" " in cell for text in texts.values() for cell in text.texts):
        raise ValueError(
            f"{first.path} has texts, and no column of features. Texts need a tokenizer: analyze "
            "takes them with a Hugging Face name or folder as the model, which has one"
        )
    if not features:
        raise ValueError(
            f"{first.path} has no column of features: separate the cells with commas, semicolons, "
            "tabs or spaces, and see label= and index="
        )
    if encoded:
        notes.append(f"made one-hot features of the categories in columns {', '.join(encoded)}")
    blocks = pa.table(features, names).to_batches(max(2**11, _BLOCK // len(names)))
    return blocks, names if first.names or encoded else None


def _matrix(blocks: list[pa.RecordBatch]) -> Floats:
    """It uses the blocks up, so that a large table is not held twice."""
    stops = np.cumsum(list(map(len, blocks)))
    X = np.empty((stops[-1], blocks[0].num_columns))

    def move(n: int) -> None:
        block, blocks[n] = blocks[n], None
        X[stops[n] - len(block) : stops[n]] = block.to_tensor(row_major=False)
        if X.nbytes > _LARGE:
            pa.default_memory_pool().release_unused()

    list(thread_map(move, range(len(blocks)), pa.cpu_count()))
    return X


def _is_index(table: Table, place: int, text: Column | None, notes: Notes) -> bool:
    values = text.codes[: len(table.lines)] if text else table[place].to_numpy()
    counting = not text and values[0] in (0, 1) and (np.diff(values) == 1).all()
    if not table.names:
        found = counting and len(values) >= _FEWEST_COUNTED and table.width > 2
    elif UNNAMED.fullmatch(name := table.names[place]) and not text:
        # The index of frames that pandas has joined repeats itself.
        found = (values % 1 == 0).all()
    else:
        called = (
            UNNAMED.fullmatch(name) or INDEX_NAMES.fullmatch(name) or name.endswith(("Id", "ID"))
        )
        found = called and (values % 1 == 0).all() and len(np.unique(values)) == len(values)
    if not found and counting and len(values) >= FEWEST_IDENTIFIERS:
        notes.append(f"kept column {table.name(place)}, a row count (see index=)")
    return bool(found)


def _label_column(table: Table, label: Label, notes: Notes) -> int | None:
    if label is not None:
        return None if label is False else table.find(label, "label")
    names, last = table.names or [""], table.width - 1
    if LABEL_NAMES.fullmatch(names[-1]):
        return last
    if len(called := [j for j, name in enumerate(names) if name.lower() == "label"]) == 1:
        notes.append(f"took the label from column {names[called[0]]!r}, not the last (see label=)")
        return called[0]
    if others := [name for name in names if LABEL_NAMES.fullmatch(name) and name.lower() != "y"]:
        notes.append(f"took the label from the last column, not from {others[0]!r} (see label=)")
    return last


def _note_odd_labels(
    table: Table, column: Column, y: NDArray[Any], label: Label, notes: Notes
) -> None:
    counts = np.bincount(column.codes[: len(y)], minlength=len(column.texts))
    same = counts.max() == len(y) if y.dtype.kind == "U" else (y == y[0]).all()
    if label is None and len(y) >= FEWEST_IDENTIFIERS and same:
        notes.append(f"every label is {quoted(y[0].item())} (see label=)")
    if y.dtype.kind != "U" or np.count_nonzero(counts) < 3 or np.sum(counts == 1) != 1:
        return
    classes, lone = np.array(column.texts)[counts > 0], column.texts[np.argmax(counts == 1)]
    if table.guessed and y[0] == lone:
        notes.append(f"read the first row as data, though only it has {quoted(lone)} (see header=)")
    if y[-1] == lone and np.char.startswith(classes, lone).sum() > 1:
        notes.append(f"only the last row has the label {quoted(lone)}: the file may be truncated")


def spelling_of(tables: list[Table], decimal: str | None, notes: Notes) -> Spelling:
    if decimal:
        return Spelling(decimal, True)
    cells = {cell for table in tables for cell in table.hints}
    spelling, comma = guess_spelling(cells), Spelling(",", False)
    if spelling.decimal == "," or tables[0].delimiter != ";":
        return spelling
    numbers = [cell for cell in cells if Spelling(".", True).read(cell) is not None]
    unsure = [cell for cell in numbers if "," in cell and comma.read(cell) is not None]
    # Where semicolons part the cells, a comma mostly marks decimals and a point thousands.
    pointed = [cell for cell in numbers if "." in cell]
    if unsure and not pointed:
        notes.append(f"took the comma in {min(unsure)!r} for a decimal mark (see decimal=)")
        return comma
    if pointed and all(Spelling(",", True).read(cell) is not None for cell in pointed):
        notes.append(f"took the point in {min(pointed)!r} for a decimal mark (see decimal=)")
    return spelling
