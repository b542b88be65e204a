"""Where a table begins in its file: titles, comments and the header."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from tqnn.datasets._dataset import Notes, Options, listed, quoted
from tqnn.datasets._names import LABEL_NAMES
from tqnn.datasets.tables._numbers import is_missing, looks_numeric
from tqnn.datasets.tables._rows import Row, usual_width
from tqnn.datasets.tables._table import SAMPLE

_SAMPLE_CELLS = 50_000
_NAME_WORDS = 3
_CERTAIN_COUNT = 16
"""No row of data counts 0, 1, 2, ... further than this by chance."""


def find_layout(
    path: Path, source: Iterable[Row], delimiter: str, options: Options, notes: Notes
) -> tuple[list[str] | None, int, list[Row]]:
    """The names of the columns, their number, and the first rows of data."""
    rows = _sample(source)
    if not rows:
        raise ValueError(f"{path} has no rows of data")
    judge, header = _Judge(path, rows, delimiter, prose=options.raw), options.header
    start, top = judge.find_start(rows, header)
    if start == len(rows):
        raise ValueError(f"{path} has a header but no rows of data; see header=")
    names = judge.names(rows[top].cells) if top is not None else None
    if names and all(map(looks_numeric, filter(None, names))) and header is None:
        notes.append(f"took the numbers in row {rows[start - 1].line} as a header (see header=)")
    if titles := [row.text.rstrip(delimiter) for n, row in enumerate(rows[:start]) if n != top]:
        shown = listed(titles, 2)
        notes.append(f"skipped the title {shown} above row {rows[start].line} of {path.name}")
    if not names and delimiter != " " and rows[start].text.rstrip(" ").endswith(delimiter):
        notes.append(f"took the empty last cells of {path.name} for a stray delimiter, not labels")
    width = max(judge.width, len(names or ()))
    return names and names + [""] * (width - len(names)), width, rows[start:]


def _sample(rows: Iterable[Row]) -> list[Row]:
    """The first rows that are not empty: fewer if they are wide."""
    sample, cells = [], 0
    for row in (row for row in rows if row.cells):
        sample.append(row)
        cells += min(len(row.cells), _SAMPLE_CELLS // 10)
        if len(sample) == SAMPLE or cells >= _SAMPLE_CELLS:
            break
    return sample


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not (cells[0] != "#" and is_missing(cells[0]))


class _Judge:
    """Tells rows of data from what stands above them, by the columns further down."""

    def __init__(self, path: Path, rows: list[Row], delimiter: str, *, prose: bool) -> None:
        body = [row for row in rows if not _is_comment(row.cells)] or rows
        self.path, self.delimiter, self.prose = path, delimiter, prose
        self.width = usual_width(len(row.cells) for row in body)
        self.full = [row.cells for row in body if len(row.cells) == self.width]
        lower = zip(*self.full[len(self.full) // 2 :][-20:], strict=True)
        self.numeric = [
            2 * sum(map(looks_numeric, cells)) >= max(1, sum(not is_missing(c) for c in cells))
            for cells in lower
        ]

    def find_start(self, rows: list[Row], header: bool | None) -> tuple[int, int | None]:
        """The places of the first row of data and of the header."""
        top, commented = None, None
        for place, row in enumerate(rows):
            if _is_comment(row.cells) and not self._is_hashed_data(row.cells):
                commented = place if len(self.names(row.cells)) == self.width else commented
            elif self._is_title(row.cells):
                if top is not None:
                    return place, top
            elif header is False or (header and top is not None):
                return place, top
            elif header and commented is not None and not self._is_header(row, True):
                return place, commented
            elif header or self._is_header(row, top is None):
                top = place
            elif top is not None or not self._is_wide_title(row, rows[place + 1 :]):
                return place, commented if top is None else top
        return len(rows), top

    def names(self, cells: list[str]) -> list[str]:
        """Without NumPy's comment sign, and with a blank over R's row names."""
        cells = [unicodedata.normalize("NFC", cell) for cell in cells]
        if cells[0] == "#" and self.delimiter == " ":
            cells = cells[1:]
        elif cells[0] != "#":
            cells[0] = cells[0].removeprefix("#").strip()
        short = len(cells) == self.width - 1 and self._has_row_names()
        return [""] * short + cells

    def _has_row_names(self) -> bool:
        first = [cells[0] for cells in self.full]
        plain = not self.numeric[0] or all(map(str.isdigit, first))
        return plain and self.width > 2 and len(set(first)) == len(first)

    def _is_hashed_data(self, cells: list[str]) -> bool:
        """A first column may hold such text as "#1" or "#ff0000"."""
        numbers = any(map(looks_numeric, cells[1:])) and not cells[0].startswith("# ")
        return numbers and not self.numeric[0] and len(cells) == self.width and cells[0] != "#"

    def _is_title(self, cells: list[str]) -> bool:
        """Too short for a header, and not a row of data that lacks some cells."""
        if len(cells) >= self.width:
            return self.width > 2 and not any(cells[1:-1]) and not any(map(looks_numeric, cells))
        numbers = sum(map(looks_numeric, cells))
        if numbers > 1 or (looks_numeric(cells[0]) and len(cells) > 1):
            return False
        # A header that is one cell short stands over R's row names, or lacks its last name.
        unnamed = self._has_row_names() or (self.delimiter != " " and len(cells) > 2)
        return bool(numbers) or not (unnamed and len(cells) == self.width - 1)

    def _is_wide_title(self, row: Row, below: list[Row]) -> bool:
        """Commas can give a title the table's width. It is then bad data, above a plain header."""
        pairs = zip(row.cells, self.numeric, strict=False)
        worded = any(numeric and not looks_numeric(c) and not is_missing(c) for c, numeric in pairs)
        return worded and bool(below) and self._is_header(below[0], False)

    def _is_header(self, row: Row, first: bool) -> bool:
        cells = self.names(row.cells)
        if first and self._counts_columns(row, cells):
            return True
        pairs = list(zip(cells, self.numeric, strict=False))
        over_numbers = [cell for cell, numeric in pairs if numeric]
        words = [c for c in over_numbers if not looks_numeric(c) and not is_missing(c)]
        texts = [(place, cell) for place, (cell, numeric) in enumerate(pairs) if not numeric]
        others = [other for other in self.full if other is not row.cells]
        repeats = [c for j, c in texts if c and any(other[j] == c for other in others)]
        if not first:
            # Units, or data with mistakes in it, must not push the header up among the titles.
            distinct = all(cells[1:]) and len(set(cells)) == len(cells) >= self.width
            bracketed = any(cell.startswith(("(", "[")) for cell in cells)
            named = len(words) + (not cells[0]) >= len(over_numbers) > 0
            return distinct and named and not bracketed and not repeats
        if any(LABEL_NAMES.fullmatch(cell) and cell != "y" for cell in cells) and not repeats:
            return True
        if self.prose and not over_numbers:  # A label recurs, and a text is longer than a name.
            return not repeats and all(len(cell.split()) <= _NAME_WORDS for cell in cells)
        if over_numbers:
            named = 2 * len(words) > len(over_numbers) - (self.numeric[0] and not cells[0])
            if not (named and repeats and len(words) == 1):
                return named
        elif not repeats or 2 * len(repeats) > len(texts):
            return not repeats
        raise self._ambiguous(row, f"{quoted(repeats[0])} also occurs below it")

    def _counts_columns(self, row: Row, cells: list[str]) -> bool:
        """pandas calls columns 0, 1, 2, ... unless they have names."""
        indexed = not cells[0]
        cells = cells[indexed:]
        run = next((n for n, cell in enumerate(cells) if cell != str(n)), len(cells))
        rest = cells[run:]
        if run < 2 - indexed or len(rest) > 1:
            return False
        if rest and not looks_numeric(rest[0]):
            return sum(other[-1] == rest[0] for other in self.full) <= 1 and len(self.full) > 2
        if rest and (rest != ["0"] or run < 3):
            return False
        below = (cell for other in self.full for cell in other[indexed : indexed + run])
        whole = all(cell.lstrip("-").isdigit() for cell in below)
        if indexed or run > _CERTAIN_COUNT or (run > 2 and not whole):
            return True
        if run == 2 and whole:
            return False
        raise self._ambiguous(row, "it counts 0, 1, ... as pandas names columns")

    def _ambiguous(self, row: Row, reason: str) -> ValueError:
        return ValueError(
            f"{self.path}, row {row.line}: this could be a header or data, since {reason}: pass "
            "header=True or header=False"
        )
