"""Single rows of delimited text, and the delimiter that a sample of them shows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from tqnn.datasets.tables._numbers import looks_numeric

Lines: TypeAlias = Iterator[tuple[int, str]]
"""With their numbers, which count from 1 as editors and spreadsheets do."""
_DELIMITERS = "\t;|,"


class Row(NamedTuple):
    line: int
    text: str
    """Its first line."""
    cells: list[str]
    """Without stray spaces, or empty cells at the end."""
    length: int
    """The number of cells as written."""


def split_row(path: Path, line: int, text: str, rest: Lines, delimiter: str) -> Row:
    """The row that begins with ``text``. Line breaks in quotes take more lines from ``rest``."""
    taken = [text]

    def feed() -> Iterator[str]:
        while True:
            yield taken[-1].replace("\t", " ").strip() + "\n" if delimiter == " " else taken[-1]
            taken.append(next(rest, (0, ""))[1])
            if not taken[-1]:
                raise csv.Error("the file ends")

    try:
        written = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True))
        if len(taken) > 1:
            # A stray quote would swallow the rows up to the next one, so these are read strictly,
            # but for spaces after a closing quote.
            row = "".join(taken)
            tight = row.replace("\t", " ") if delimiter == " " else re.sub('" +', '"', row)
            next(csv.reader([tight], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(
            f"{path}, row {line}: a quote is never closed, or a cell is too long ({error})"
        ) from None
    cells = list(map(str.strip, written))
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, text.rstrip("\r\n"), cells, len(written))


def split_rows(path: Path, lines: Lines, delimiter: str) -> Iterator[Row]:
    return (split_row(path, line, text, lines, delimiter) for line, text in lines)


def usual_width(lengths: Iterable[int]) -> int:
    """The length of row that accounts for the most cells; titles count for nothing."""
    counts = Counter(length for length in lengths if length > 1)
    return max(counts, key=lambda width: (counts[width] * min(width, 8), width), default=1)


def guess_delimiter(path: Path, lines: Lines, *, prose: bool) -> str:
    """The one that gives even rows of clean cells. A space stands for any run of blanks.

    In ``prose`` a space is none, and cells are not clean, so most rows must be even.
    """
    head = list(islice(((n, text) for n, text in lines if text.strip() and text[:2] != "# "), 60))
    scores: dict[str, float] = {}
    for delimiter in _DELIMITERS + " " * (not prose):
        rows: list[Row] = []
        with suppress(ValueError):  # The sample may end inside quotes; a real fault is met later.
            rows.extend(split_rows(path, iter(head), delimiter))
        if (width := usual_width(row.length for row in rows)) == 1:
            continue
        even = [list(filter(None, row.cells[:40])) for row in rows if row.length == width]
        if prose:
            scores |= {delimiter: len(even) / len(rows)} if 2 * len(even) > len(rows) else {}
            continue
        words = [[cell for cell in cells if not looks_numeric(cell)] for cells in even]
        uncut = sum(any(mark in "".join(cells) for mark in _DELIMITERS) for cells in words)
        numbers = sum(map(len, even)) - sum(map(len, words))
        scores[delimiter] = (len(even) + numbers / min(width, 40) - uncut) / len(head)
        if (
            delimiter == "\t"
            and len(even) > 1
            and all(r.length == width for r in rows[-len(even) :])
        ):
            scores[delimiter] += 0.5  # Or spaces would win, by cutting "class 1" in two.
    return max(scores, key=scores.__getitem__, default=",")
