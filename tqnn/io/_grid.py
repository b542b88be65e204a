"""The cells of a table, or of a training and a test table, in one set of columns."""

import math
from functools import partial

import numpy as np

from tqnn._types import Floats
from tqnn.io._cells import cell_error, column_name, new_codes, read_blocks
from tqnn.io._columns import Column, tidy
from tqnn.io._dataset import Notes, listed
from tqnn.io._numbers import Spelling
from tqnn.io._sheet import Sheet
from tqnn.io._streams import check_fits

_BLOCK = 2**16


class Grid:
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
        # Each row has its delimiters, so a wide header over short lines reserves little.
        most = sum(min(len(s.lines), sum(map(len, s.lines)) // max(1, s.width - 1)) for s in sheets)
        cells, row = np.empty((most, self.first.width)), 0
        self.lines = []
        for sheet, places in zip(sheets, self.places, strict=True):
            codes = {places[j]: known for j, known in self.codes.items() if places[j] >= 0}
            lines = []
            for block, numbers in read_blocks(sheet, codes, spelling, notes):
                cells[row : row + len(block)] = block if sheet is self.first else block[:, places]
                row += len(block)
                lines.append(numbers)
            self.lines.append(np.concatenate(lines))
            sheet.lines.clear()
        self.cells = cells[:row]
        self.sizes = [len(lines) for lines in self.lines]
        self.labelled = sum(n for n, p in zip(self.sizes, self.places, strict=True) if -1 not in p)

    def values(self, column: int) -> Floats:
        return self.cells[:, column]

    def column(self, column: int, rows: int | None = None) -> Column:
        texts, codes = tidy(self.codes[column], self.values(column)[:rows])
        return Column(column_name(self.first, column), texts, codes, partial(self._error, column))

    def _error(self, column: int, row: int, cell: str, fault: str) -> ValueError:
        part = int(row >= self.sizes[0])
        line = int(self.lines[part][row - part * self.sizes[0]])
        return cell_error(self.sheets[part], line, self.places[part][column], cell, fault)

    def assemble(
        self, features: dict[int, Column | Floats | None]
    ) -> tuple[Floats, list[str] | None]:
        """The matrix and its names, which use up the cells. None is a column of plain numbers."""
        names: list[str] = []
        starts = {}
        for column, feature in features.items():
            name = self.first.names[column] if self.first.names else str(column)
            starts[column] = len(names)
            names += [f"{name}={t}" for t in feature.texts] if type(feature) is Column else [name]
        shape = sum(self.sizes), len(names)
        if len(names) > self.first.width:
            check_fits(8 * math.prod(shape), f"{self.first.path}, with one-hot categories,")
            X = np.empty(shape)
        else:  # Rows only move towards the front, so the numbers need to be held only once.
            X = self.cells.ravel()[: math.prod(shape)].reshape(shape)
        plain = [column for column, feature in features.items() if feature is None]
        sources, targets = _run(plain), _run([starts[column] for column in plain])
        for row in range(0, len(X), step := max(1, _BLOCK // len(names))):
            block = np.zeros_like(X[row : row + step])
            block[:, targets] = self.cells[row : row + step, sources]
            X[row : row + step] = block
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
