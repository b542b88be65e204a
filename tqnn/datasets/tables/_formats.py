"""The formats of a table, each known by its content and parsed by a library."""

import io
import os
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tqnn.datasets._dataset import Notes, Options, listed, quoted
from tqnn.datasets._streams import check_fits, open_stream
from tqnn.datasets.tables._delimited import read_delimited
from tqnn.datasets.tables._table import SAMPLE, Table
from tqnn.datasets.tables._utf8 import read_utf8

_PAIR = r"[ \t]+(qid|0|[1-9][0-9]*):[-+.0-9eE]+"
_ARFF = re.compile(r"^[ \t]*@(relation|attribute)[ \t]", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)[ \t]*(.*)""")
_JSON_LINES = re.compile(r'\A\s*\{\s*"[^"\n]*"\s*:|^\{ *"[^"\n]*" *:.*\}$', re.M)
# By its first row with a feature, or by any row that has several, should the first be damaged.
_LIBSVM = re.compile(
    rf"\A(\s*(#.*|[-+.0-9eE]+[ \t]*)\n)*+\s*[-+.0-9eE]+({_PAIR})+[ \t]*(#.*)?$"
    rf"|^[ \t]*[^\s#]+({_PAIR}){{3}}\s",
    re.MULTILINE,
)
_BYTES_PER_COLUMN, _BYTES_PER_OBJECT = 1000, 80


def read_formats(paths: list[Path], options: Options, notes: Notes) -> list[Table]:
    """The table in each file."""
    tables, sparse = {}, {}
    for path in paths:
        with open_stream(path) as stream:
            magic = stream.read(5)
        if magic.startswith(b"PK\3\4"):
            tables[path] = _workbook(path, options, notes)
        elif magic == b"PAR1\x15":
            tables[path] = _from_frame(path, _parquet(path))
        else:
            data = read_utf8(path)
            head = _text(data[: 2**20])
            if "@" in head and _ARFF.search(head):
                tables[path] = _from_frame(path, _arff(path, _text(data)))
            elif "{" in head and _JSON_LINES.search(head):
                tables[path] = _from_frame(path, _json_lines(path, _text(data)))
            elif ":" in head and _LIBSVM.search(head):
                sparse[path] = io.BytesIO(_text(data).encode())
            else:
                tables[path] = read_delimited(path, data, options, notes)
    tables |= _libsvm(sparse) if sparse else {}
    return [tables[path] for path in paths]


def _text(data: pa.Buffer) -> str:
    """With one kind of line end. A file's beginning may stop inside a character."""
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8", "ignore").read()


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    """For bad bytes the libraries raise nearly any type. What they warn of is styles."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        cause = str(error)[:300] or type(error).__name__
        raise ValueError(f"{path} cannot be read as {kind}: {cause}") from None


def _workbook(path: Path, options: Options, notes: Notes) -> Table:
    """The fullest sheet, by way of a CSV, since it has titles and a header as a CSV does."""
    with _reading(path, "an .xlsx workbook"), path.open("rb") as file:
        check_fits(4 * sum(m.file_size for m in zipfile.ZipFile(file).infolist()), "its content")
        book = pd.read_excel(
            file, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
        filled = {name: int((frame != "").sum().sum()) for name, frame in book.items()}
        name = max(filled, key=filled.__getitem__)
    if others := [other for other in book if other != name and filled[other]]:
        notes.append(f"read the fullest sheet of {path.name}, {name!r}, and not {listed(others)}")
    sheet, mark = book[name], options.decimal or "."
    fractions = sheet.map(lambda cell: isinstance(cell, float) and cell % 1 > 0)
    cells = sheet.mask(fractions, sheet.map(lambda cell: str(cell).replace(".", mark)))
    text = cells.to_csv(header=False, index=False, na_rep="#N/A", lineterminator="\r\n")
    table = read_delimited(path, pa.py_buffer(text.encode()), options, notes, "\r\n")
    # A cell of text such as "1.234,5" must not turn the point of a true number into thousands.
    return replace(table, hints=set()) if fractions.any(axis=None) else table


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    with _reading(path, "Parquet"), pa.OSFile(os.fsencode(path)) as file:
        stored = read_metadata(file)
        _check_shape(stored.num_rows, stored.num_columns)
        frame = pd.read_parquet(file, engine="pyarrow")
        if frame.index.names == [None] and isinstance(frame.index, pd.RangeIndex):
            return frame
        names = [name or "" for name in frame.index.names]  # As pandas writes them in a CSV.
        return frame.reset_index(names=names, allow_duplicates=True)


def _arff(path: Path, text: str) -> pd.DataFrame:
    # The parser of fetch_openml has no public name. The public scipy.io.arff takes no strings,
    # sparse rows or accents, and drops the extra cells of a long row without a word.
    from sklearn.externals import _arff as arff

    names: list[str] = []

    def declare(found: re.Match[str]) -> str:
        """It misreads some quoted names, and would truncate a fraction among integers."""
        names.append(found[1].strip("'\""))
        plain = re.match(r"numeric|real|integer|date", found[2], re.IGNORECASE)
        return f"@attribute a{len(names)} {'string' if plain else found[2]}"

    text = _ATTRIBUTE.sub(declare, text)
    with _reading(path, "ARFF"):
        _check_shape(text.count("\n"), len(names), _BYTES_PER_OBJECT)
        return pd.DataFrame(arff.loads(text)["data"], columns=names).fillna("?")


def _json_lines(path: Path, text: str) -> pd.DataFrame:
    with _reading(path, "JSON Lines"):
        rows = text.count("\n")
        _check_shape(rows, text.count(":") // rows + 1, 2 * _BYTES_PER_OBJECT)
        for number, line in enumerate(map(str.strip, io.StringIO(text)), 1):
            if line and line[0] + line[-1] != "{}":
                raise ValueError(f"line {number}, {quoted(line)}, is not one whole object")
        return pd.read_json(
            io.StringIO(text),
            lines=True,
            dtype=False,
            convert_axes=False,
            convert_dates=False,
            precise_float=True,
        )


def _libsvm(files: dict[Path, io.BytesIO]) -> dict[Path, Table]:
    """Together, since a file says neither how many features there are nor how they are counted."""
    from sklearn.datasets import load_svmlight_files

    with _reading(Path(" or ".join(map(str, files))), "libsvm, with one number for a label"):
        read = load_svmlight_files(list(files.values()))
        _check_shape(sum(map(len, read[1::2])), read[0].shape[1] + 1)
    return {
        path: _table(path, None, [*X.toarray(order="F").T, y])
        for path, X, y in zip(files, read[::2], read[1::2], strict=True)
    }


def _check_shape(rows: int, columns: int, per_cell: int = 24) -> None:
    """The cells are held three times: as the library gives them, by rows, and as features."""
    size = (per_cell * rows + _BYTES_PER_COLUMN) * columns
    check_fits(size, f"it is too large: a dense table of {rows:,} by {columns:,}")


def _from_frame(path: Path, frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise ValueError(f"{path} has no rows of data")
    names = [unicodedata.normalize("NFC", str(name).strip()) for name in frame.columns]
    return _table(path, names, [_cells(path, name, values) for name, values in frame.items()])


def _table(path: Path, names: list[str] | None, columns: list[pa.Array]) -> Table:
    cells = pa.table(columns, list(map(str, range(len(columns)))))
    texts = (column[:SAMPLE].to_pylist() for column in cells.columns if column.type == pa.string())
    hints = {cell.strip() for head in texts for cell in head}
    return Table(path, names, cells, range(1, len(cells) + 1), hints)


def _cells(path: Path, name: str, values: pd.Series) -> pa.Array:
    """Numbers as they are, and all else as the text that a CSV would have."""
    if values.dtype.kind in "iuf":
        return pa.array(values.astype(np.float64) if values.dtype.kind == "f" else values)
    kind = str if values.dtype.kind == "M" else object
    cells = values.astype(kind).where(values.notna(), "").tolist()
    if set(map(type, cells)) & {list, dict, np.ndarray}:
        raise ValueError(
            f"{path} has lists or records in the cells of column {quoted(name)}: give each value "
            "a column of its own, and each row of JSON a line"
        )
    with _reading(path, f"a table, for its column {quoted(name)}"):
        return pa.array([c if isinstance(c, bytes) else str(c) for c in cells], pa.string())
