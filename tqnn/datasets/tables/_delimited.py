"""Delimited text such as CSV. A sample gives its layout, and pyarrow parses its cells."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from tqnn.datasets._dataset import Notes, Options, listed, quoted
from tqnn.datasets.tables._layout import find_layout
from tqnn.datasets.tables._rows import Lines, guess_delimiter, split_row, split_rows
from tqnn.datasets.tables._table import SAMPLE, Table
from tqnn.runtime import progress

_BLOCK, _PIECE = 2**20, 2**25
"""The bytes that a thread parses at once, and those between two steps of the progress bar."""
_BREAK = re.compile(b"\n")
_CODED = pa.dictionary(pa.int32(), pa.string())
# What pyarrow leaves in a cell: of an empty row, a comment or a run of blanks; of a space before a
# quote; of a second file's byte-order mark; and of quotes that span lines or are never closed.
_UNTIDY = re.compile(r'\A\s*+(#?\s*\Z|["\ufeff])|[\t\r\n]')
_SEPARATOR = "\x1f"
"""ASCII's own delimiter, for tidied text."""


def read_delimited(
    path: Path, data: pa.Buffer, options: Options, notes: Notes, newline: str | None = None
) -> Table:
    """``data`` is UTF-8 that ends in a line break. With a ``newline`` it is our own, in commas."""

    def lines(skip: int) -> Lines:
        text = io.TextIOWrapper(pa.BufferReader(data), "utf-8", newline=newline)
        return islice(enumerate(text, 1), skip, None)

    def parse(is_text: list[bool], decimal: str) -> tuple[pa.Table, Sequence[int]]:
        """Most files need no tidying, and it takes longer than the parsing."""
        types = [_CODED if text else pa.float64() for text in is_text]
        with suppress(ValueError):
            if not newline and (cells := _as_written(data, first - 1, types, delimiter, decimal)):
                return cells, range(first, first + len(cells))
        tidy, numbers = _tidied(path, lines(first - 1), width, delimiter, notes)
        with suppress(ValueError):  # Digits are grouped, or a cell is a mistake.
            return _parse(tidy, types, _SEPARATOR, decimal), numbers
        return _parse(tidy, [pa.string()] * width, _SEPARATOR, decimal), numbers

    hint = re.fullmatch(r'"?sep=(.)"?[,;\t]*', next(lines(0))[1].strip(" \r\n"))
    stated = "," if newline else hint and hint[1]
    delimiter = stated or guess_delimiter(path, lines(0), prose=options.raw)
    rows = split_rows(path, lines(bool(hint)), delimiter)
    names, width, head = find_layout(path, rows, delimiter, options, notes)
    first, full = head[0].line, [row.cells for row in head if len(row.cells) == width]
    full = full or [head[0].cells + [""] * width]
    sample = pa.table({str(j): [cells[j] for cells in full] for j in range(width)})
    hints = {cell for row in head for cell in row.cells}
    if delimiter != "," and re.search(b",", data):  # The first fraction may come late.
        later = islice((text for _, text in lines(first) if "," in text), SAMPLE)
        hints |= {cell.strip(' "\n') for text in later for cell in text.split(delimiter)}
    guessed = not names and options.header is None
    return Table(path, names, sample, (), hints, delimiter, guessed, parse)


def _as_written(
    data: pa.Buffer, skip: int, types: list[pa.DataType], delimiter: str, decimal: str
) -> pa.Table | None:
    """One row for each line. If the text needs tidying, pyarrow refuses it or its cells show it."""
    tail = bytes(data[-_BLOCK:])
    end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
    breaks = (_BREAK.search(data, start, end) for start in range(_PIECE, end, _PIECE))
    pieces, cuts = [], [0, *(found.end() for found in breaks if found), end + 1]
    with progress("parsing", len(cuts) - 1) as advance:
        for start, stop in pairwise(cuts):
            pieces.append(_parse(data[start:stop], types, delimiter, decimal, 0 if start else skip))
            advance()
    cells = pa.concat_tables(pieces)
    coded = (chunk for column in cells.columns if column.type == _CODED for chunk in column.chunks)
    texts = (text for chunk in coded for text in chunk.dictionary.to_pylist())
    return None if any(map(_UNTIDY.search, texts)) else cells


def _parse(
    data: pa.Buffer, types: list[pa.DataType], delimiter: str, decimal: str, skip: int = 0
) -> pa.Table:
    columns, tidy = {str(place): kind for place, kind in enumerate(types)}, delimiter == _SEPARATOR
    # A thread pays for each column of its block, so a wide table has large ones. The last resort,
    # with all cells as text, has room for the longest line.
    block = min(max(_PIECE if pa.string() in types else _BLOCK, 2**12 * len(types)), 2**28)
    return csv.read_csv(
        data,
        csv.ReadOptions(column_names=list(columns), skip_rows=skip, block_size=block),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=tidy, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=columns, null_values=[], decimal_point=decimal),
    )


def _tidied(
    path: Path, lines: Lines, width: int, delimiter: str, notes: Notes
) -> tuple[pa.Buffer, list[int]]:
    """The rows of data as pyarrow takes them, and their lines.

    It knows no comments, runs of blanks, spare delimiters or spaces before quotes. pandas knows
    them, but pads a short row without a word. Neither says on which line a row began.
    """
    tidy, numbers, comments = bytearray(), [], []
    for line, text in lines:
        plain = " ".join(text.split()) if delimiter == " " else text.rstrip().rstrip(delimiter)
        plain = plain.replace(delimiter, _SEPARATOR)
        full = plain[-1:].strip() and plain.count(_SEPARATOR) == width - 1
        if not full or '"' in text or "#" in text or _SEPARATOR in text:
            row = split_row(path, line, text, lines, delimiter)
            if not (cells := row.cells):
                continue
            full = len(cells) == width and not (cells[0] == "#" and delimiter == " ")
            if not full and cells[0][:1] == "#" and (cells[0][1:2] in " " or len(cells) == 1):
                comments.append(line)
                continue
            if not len(cells) <= width <= row.length:
                cause = "a cell is missing, or the file is truncated"
                if len(cells) > width:
                    cause = f"a cell with {delimiter!r} in it needs quotes"
                raise ValueError(
                    f"{path}, row {line}: {quoted(row.text)} has the wrong number of cells, "
                    f"{len(cells)} and not {width}: {cause}"
                )
            cells += [""] * (width - len(cells))
            plain = _SEPARATOR.join('"' + cell.replace('"', '""') + '"' for cell in cells)
        tidy += f"{plain}\n".encode()
        numbers.append(line)
    if comments:
        notes.append(f"skipped the comments in rows {listed(comments)} of {path.name}")
    return pa.py_buffer(tidy), numbers
