"""The cells of a table, whatever its format."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from tqnn.datasets._dataset import listed, quoted
from tqnn.datasets.tables._numbers import Spelling

SAMPLE = 200
"""The number of rows by which a table's layout and the kinds of its columns are judged."""


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: list[str] | None
    cells: pa.Table
    """Columns of numbers, or of text as it is written. They are called "0", "1", ..."""
    lines: Sequence[int]
    """The number by which messages call each row."""
    hints: set[str]
    """Cells that may show the decimal mark."""
    delimiter: str = ","
    guessed: bool = False
    """Whether the first row is data only because it does not look like a header."""
    parse: Callable[[list[bool], str], tuple[pa.Table, Sequence[int]]] | None = None
    """If ``cells`` is only a sample: all cells and lines, from which columns are text and from the
    decimal mark of the others."""

    def __getitem__(self, place: int) -> pa.ChunkedArray:
        return self.cells[str(place)]

    def __contains__(self, place: int) -> bool:
        return bool(self.cells.schema.get_field_index(str(place)) >= 0)

    @property
    def width(self) -> int:
        return int(self.cells.num_columns)

    def name(self, place: int) -> str:
        """A column as messages call it."""
        own = self.cells.schema.get_field_index(str(place))
        return quoted(self.names[own]) if self.names and self.names[own] else str(own)

    def find(self, column: str | int, keyword: str) -> int:
        """A column by its name or else by its position, which the command line gives as text."""
        names = self.names or []
        if isinstance(column, str):
            found = [j for j, name in enumerate(names) if name == column.strip()]
            found = found or [j for j, name in enumerate(names) if name.lower() == column.lower()]
            if len(found) == 1:
                return found[0]
            if found or not re.fullmatch(r"-?[0-9]+", column):
                known = f"its columns are {listed(names, 12)}" if names else "it has no header"
                raise ValueError(
                    f"{self.path} has {len(found) or 'no'} columns called {quoted(column)} for "
                    f"{keyword}=: {known}. A position, counted from 0, works too"
                )
        if not -self.width <= int(column) < self.width:
            raise ValueError(f"{keyword} is {column}, but {self.path} has {self.width} columns")
        return int(column) % self.width

    def error(self, row: int, place: int, cell: str, fault: str) -> ValueError:
        what = f"{quoted(cell)} {fault}"
        if not cell:
            what = "the cell is empty: fill it in, or delete the row"
        if self.guessed and not row:
            what += ". If this row is a header, pass header=True"
        return ValueError(f"{self.path}, row {self.lines[row]}, column {self.name(place)}: {what}")

    def has_text(self, place: int, spelling: Spelling) -> bool:
        """Whether a column begins with anything but numbers. If not, text in it is a mistake."""
        if (head := self[place][:SAMPLE]).type != pa.string():
            return False
        return not np.isfinite(spelling.read_all(head).to_numpy()).all()

    def typed(self, texts: Collection[int], spelling: Spelling) -> "Table":
        """All the rows, with finite floats in every column but ``texts``."""
        keys = self.cells.column_names
        if self.parse:
            cells, lines = self.parse([int(key) in texts for key in keys], spelling.decimal)
            self = replace(self, cells=cells.rename_columns(keys), lines=lines, parse=None)
        columns = [self[j] if j in texts else self._numbers(j, spelling) for j in map(int, keys)]
        return replace(self, cells=pa.table(columns, keys))

    def _numbers(self, place: int, spelling: Spelling) -> pa.ChunkedArray:
        numbers = spelling.read_all(self[place])
        if not (finite := np.isfinite(numbers.to_numpy())).all():
            cell = spelling.text(self[place][row := int(finite.argmin())].as_py())
            raise self.error(row, place, cell, spelling.fault(cell))
        return numbers

    def matched(self, first: "Table", label: int | None) -> "Table":
        """With each column called by its place in ``first``. Only the labels may be absent."""
        if self.width == first.width and self.names in (first.names, None):
            return self
        own, wanted = self.names or [], first.names or []
        places = {name: place for place, name in reversed(list(enumerate(wanted)))}
        found = {places.get(name) for name in own}
        if (
            None not in found
            and len(found) == self.width
            and found | {label} >= {*range(first.width)}
        ):
            return replace(self, cells=self.cells.rename_columns([str(places[n]) for n in own]))
        odd = sorted(set(own) ^ set(wanted))
        detail = listed(odd) if odd else f"{first.width} and {self.width} of them"
        raise ValueError(f"{first.path} and {self.path.name} have different columns: {detail}")
