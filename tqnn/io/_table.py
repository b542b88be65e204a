"""Delimited text as a data set: which column is the label, the index, a number or a category."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqnn._types import Floats
from tqnn.io._cells import cell_error, column_name, new_codes, read_blocks
from tqnn.io._columns import Column, as_labels, as_numbers, check_categories, tidy
from tqnn.io._dataset import Dataset, Label, Notes, Parts, listed, quoted
from tqnn.io._numbers import Spelling, guess_spelling
from tqnn.io._sheet import LABEL_NAMES, Sheet, open_sheet
from tqnn.io._streams import check_fits

_MOST_CATEGORIES = 1000
_FEWEST_IDENTIFIERS, _FEWEST_COUNTED = 20, 5
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?")
_INDEX = re.compile(r"#|index|idx|no\.?|nr\.?|row[ _.]?(names?|number)?|(.*[ _.])?id", re.I)


@dataclass(frozen=True)
class Options:
    """The keywords of :func:`tqnn.read_dataset`."""

    label: Label = None
    header: bool | None = None
    index: bool | None = None
    decimal: str | None = None
    categorical: Sequence[str | int] = ()


def read_tables(paths: Mapping[str | None, Path], options: Options, notes: Notes) -> Parts:
    """The files are typed together, so that all get the same features."""
    sheets = [open_sheet(path, options.header, notes) for path in paths.values()]
    first = sheets[0]
    label = _label_column(first, options.label, notes)
    declared = {_find(first, column, "categorical") for column in options.categorical}
    spelling = _spelling(sheets, options.decimal, notes)
    table = _Table(sheets, label, declared, spelling, notes)
    y = None
    if label is not None:
        y = as_labels(table.column(label, table.labelled), spelling, label in declared, notes)
        _note_odd_labels(first, y[: table.sizes[0]], options.label, notes)
    X, names = table.assemble(_features(table, label, declared, options.index, notes))
    parts: Parts = {}
    for key, stop, size in zip(paths, np.cumsum(table.sizes), table.sizes, strict=True):
        rows = slice(stop - size, stop)
        parts[key] = Dataset(
            X[rows], y[rows] if y is not None and stop <= len(y) else None, None, names
        )
    return parts


class _Table:
    """The rows of all sheets, in the columns of the first."""

    def __init__(
        self,
        sheets: list[Sheet],
        label: int | None,
        declared: set[int],
        spelling: Spelling,
        notes: Notes,
    ) -> None:
        self.sheets, self.first, self.spelling = sheets, sheets[0], spelling
        self.places = [_matching(self.first, sheet, label) for sheet in sheets]
        texts = declared | ({label} if label is not None else set())
        for sheet, places in zip(sheets, self.places, strict=True):
            found = _text_columns(sheet, spelling)
            texts |= {column for column, place in enumerate(places) if place in found}
        self.codes = {column: new_codes() for column in texts}
        self.blocks: list[Floats] = []
        self.lines = []
        for sheet, places in zip(sheets, self.places, strict=True):
            codes = {places[j]: known for j, known in self.codes.items() if places[j] >= 0}
            lines = []
            for block, numbers in read_blocks(sheet, codes, spelling, notes):
                self.blocks.append(block if sheet is self.first else block[:, places])
                lines.append(numbers)
            self.lines.append(np.concatenate(lines))
            sheet.lines.clear()
        self.sizes = [len(lines) for lines in self.lines]
        self.labelled = sum(n for n, p in zip(self.sizes, self.places, strict=True) if -1 not in p)

    def values(self, column: int) -> Floats:
        return np.concatenate([block[:, column] for block in self.blocks])

    def column(self, column: int, rows: int | None = None) -> Column:
        texts, codes = tidy(self.codes[column], self.values(column)[:rows])
        return Column(column_name(self.first, column), texts, codes, partial(self._error, column))

    def _error(self, column: int, row: int, cell: str, fault: str) -> ValueError:
        part = int(row >= self.sizes[0])
        line = int(self.lines[part][row - part * self.sizes[0]])
        return cell_error(self.sheets[part], line, self.places[part][column], cell, fault)

    def assemble(self, features: dict[int, Column | Floats | None]) -> tuple[Floats, Any]:
        """The matrix and its names. None stands for a column that the blocks already hold."""
        names: list[str] = []
        starts = {}
        for column, feature in features.items():
            name = self.first.names[column] if self.first.names else str(column)
            starts[column] = len(names)
            names += [f"{name}={t}" for t in feature.texts] if type(feature) is Column else [name]
        shape = sum(self.sizes), len(names)
        if len(names) > self.first.width:
            check_fits(8 * shape[0] * shape[1], f"{self.first.path}, with one-hot categories,")
        X, row = np.zeros(shape), 0
        plain = [column for column, feature in features.items() if feature is None]
        targets = [starts[column] for column in plain]
        self.blocks.reverse()
        while self.blocks:  # Each is freed once it is copied, so that the numbers are held once.
            block = self.blocks.pop()
            X[row : row + len(block), _run(targets)] = block[:, _run(plain)]
            row += len(block)
        for column, feature in features.items():
            if isinstance(feature, Column):
                X[np.arange(len(X)), starts[column] + feature.codes] = 1
            elif feature is not None:
                X[:, starts[column]] = feature
        encoded = any(isinstance(feature, Column) for feature in features.values())
        return X, names if self.first.names or encoded else None


def _run(columns: list[int]) -> slice | list[int]:
    """A slice where one will do, since it copies several times faster."""
    whole = columns and columns[-1] - columns[0] == len(columns) - 1
    return slice(columns[0], columns[-1] + 1) if whole else columns


def _features(
    table: _Table, label: int | None, declared: set[int], index: bool | None, notes: Notes
) -> dict[int, Column | Floats | None]:
    sheet, encoded = table.first, []
    features: dict[int, Column | Floats | None] = {}
    for place in range(sheet.width):
        if place == label:
            continue
        name = sheet.names[place] if sheet.names else None
        column = table.column(place) if place in table.codes else None
        if column and column.texts == [""] and not name:
            notes.append(f"dropped the empty column {place}")
            continue
        leading = not features and place not in declared and (label is None or place < label)
        if leading and (index or (index is None and _is_index(table, place, name, column))):
            notes.append(f"dropped column {column_name(sheet, place)} as an index (see index=)")
            index = None if name and name.startswith("Unnamed") and not index else False
            index = None if name == "" and place == 0 else index
            continue
        features[place] = column and _feature(column, place in declared, table.spelling, notes)
        if column and features[place] is None:
            del features[place]
        elif isinstance(features[place], Column) and column:
            encoded.append(f"{column.name} ({len(column.texts)})")
    if encoded:
        notes.append(f"made one-hot features of the categories in columns {', '.join(encoded)}")
    if not features:
        raise ValueError(
            f"{sheet.path} has no column of features: separate the cells with commas, semicolons, "
            "tabs or spaces, and see label= and index="
        )
    return features


def _feature(
    column: Column, declared: bool, spelling: Spelling, notes: Notes
) -> Column | Floats | None:
    """Categories, numbers, or None for a column that is dropped."""
    if not declared and (numbers := as_numbers(column, spelling)) is not None:
        return numbers
    check_categories(column, declared, notes)
    if declared:
        return column
    if {text.lower() for text in column.texts} <= {"true", "false"}:
        notes.append(f"read true and false in column {column.name} as 1 and 0")
        return np.array([text.lower() == "true" for text in column.texts], float)[column.codes]
    if len(column.texts) == len(column.codes) >= _FEWEST_IDENTIFIERS:
        notes.append(f"dropped column {column.name}, whose texts all differ (see categorical=)")
        return None
    if len(column.texts) > _MOST_CATEGORIES:
        fault = (
            f"is one of {len(column.texts):,} different texts, and {_MOST_CATEGORIES:,} categories "
            "are the most: delete the column, or name it in categorical="
        )
        raise column.error(0, column.texts[column.codes[0]], fault)
    return column


def _is_index(table: _Table, place: int, name: str | None, column: Column | None) -> bool:
    values = (column.codes if column else table.values(place))[: table.sizes[0]]
    if name is None:
        counted = not column and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
        return counted and len(values) >= _FEWEST_COUNTED and table.first.width > 2
    # The index of frames that pandas has joined repeats itself.
    unnamed = _UNNAMED.fullmatch(name)
    if not (unnamed or _INDEX.fullmatch(name) or name.endswith(("Id", "ID"))):
        return False
    distinct = len(np.unique(values)) == len(values)
    return bool((distinct or (unnamed and not column)) and (values % 1 == 0).all())


def _find(sheet: Sheet, column: str | int, keyword: str) -> int:
    """A column by its name or else by its position, which the command line gives as text."""
    names = sheet.names or []
    if isinstance(column, str):
        found = [j for j, name in enumerate(names) if name == column.strip()]
        found = found or [j for j, name in enumerate(names) if name.lower() == column.lower()]
        if len(found) == 1:
            return found[0]
        if found or not re.fullmatch(r"-?[0-9]+", column):
            known = f"its columns are {listed(names, 12)}" if names else "it has no header"
            raise ValueError(
                f"{sheet.path} has {len(found) or 'no'} columns called {quoted(column)} for "
                f"{keyword}=: {known}. A position, counted from 0, works too"
            )
    if not -sheet.width <= int(column) < sheet.width:
        raise ValueError(f"{keyword} is {column}, but {sheet.path} has {sheet.width} columns")
    return int(column) % sheet.width


def _label_column(sheet: Sheet, label: Label, notes: Notes) -> int | None:
    if label is not None:
        return None if label is False else _find(sheet, label, "label")
    names, last = sheet.names or [""], sheet.width - 1
    if LABEL_NAMES.fullmatch(names[-1]):
        return last
    if len(called := [j for j, name in enumerate(names) if name.lower() == "label"]) == 1:
        notes.append(f"took the label from column {names[called[0]]!r}, not the last (see label=)")
        return called[0]
    if others := [name for name in names if LABEL_NAMES.fullmatch(name) and name.lower() != "y"]:
        notes.append(f"took the label from the last column, not from {others[0]!r} (see label=)")
    return last


def _note_odd_labels(sheet: Sheet, y: NDArray[Any], label: Label, notes: Notes) -> None:
    classes, counts = np.unique(y, return_counts=True)
    if label is None and len(classes) == 1 and len(y) >= _FEWEST_IDENTIFIERS:
        notes.append(f"every label is {quoted(y[0].item())} (see label=)")
    if y.dtype.kind != "U" or len(classes) < 3 or np.sum(counts == 1) != 1:
        return
    lone = str(classes[counts == 1][0])
    if sheet.guessed and y[0] == lone:
        notes.append(f"read the first row as data, though only it has {quoted(lone)} (see header=)")
    if y[-1] == lone and np.char.startswith(classes, lone).sum() > 1:
        notes.append(f"only the last row has the label {quoted(lone)}: the file may be truncated")


def _matching(first: Sheet, sheet: Sheet, label: int | None) -> list[int]:
    """Where ``sheet`` has each column of ``first``; -1 for labels that a test set lacks."""
    if sheet.width == first.width and (sheet.names == first.names or not sheet.names):
        return list(range(first.width))
    if first.names and sheet.names and len(set(sheet.names)) == sheet.width:
        places = {name: place for place, name in enumerate(sheet.names)}
        found = [places.pop(name, -1) for name in first.names]
        if not places and all(place >= 0 or j == label for j, place in enumerate(found)):
            return found
    odd = sorted(set(first.names or ()) ^ set(sheet.names or ()))
    detail = listed(odd) if odd else f"{first.width} and {sheet.width} of them"
    raise ValueError(f"{first.path} and {sheet.path.name} have different columns: {detail}")


def _text_columns(sheet: Sheet, spelling: Spelling) -> set[int]:
    """Those that begin with anything but numbers. In the others, text is a mistake."""
    rows = [row.cells for row in sheet.sample if len(row.cells) == sheet.width]
    columns = enumerate(zip(*rows, strict=True))
    return {j for j, cells in columns if any(spelling.read(cell) is None for cell in set(cells))}


def _spelling(sheets: list[Sheet], decimal: str | None, notes: Notes) -> Spelling:
    if decimal:
        return Spelling(decimal, True)
    cells = {cell for sheet in sheets for row in sheet.sample for cell in row.cells}
    for sheet in sheets:
        if sheet.delimiter != ",":  # The first fraction may come late.
            lines = (line for line in sheet.lines[sheet.sample[0].line :] if "," in line)
            cells |= {c.strip(' "') for x in islice(lines, 200) for c in x.split(sheet.delimiter)}
    spelling, comma = guess_spelling(cells), Spelling(",", False)
    numbers = [cell for cell in cells if Spelling(".", True).read(cell) is not None]
    unsure = [cell for cell in numbers if "," in cell and comma.read(cell) is not None]
    pointless = spelling.decimal == "." and not any("." in cell for cell in numbers)
    if unsure and pointless and sheets[0].delimiter == ";":
        notes.append(f"took the comma in {min(unsure)!r} for a decimal mark (see decimal=)")
        return comma
    return spelling
