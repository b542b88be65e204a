"""Working out what kind of data set a folder holds."""

import os
import re
from dataclasses import replace
from pathlib import Path

from tqnn.datasets._arrays import array_format, arrays_in, file_arrays, read_arrays
from tqnn.datasets._dataset import Dataset, Notes, Options, Parts, listed
from tqnn.datasets._idx import find_idx_files, read_idx_split
from tqnn.datasets._names import SPLITS, is_clutter, role_of, split_of, stem_of, wanted
from tqnn.datasets._pictures import holds_pictures, is_picture, read_pictures

_ARRAY = re.compile(r".*(\.np[yz]|[-_.]idx\d?|ubyte|images|labels)(\.gz)?", re.IGNORECASE)
_TABLE = re.compile(r".*\.(csv|tsv|tab|data?|txt|train|test)(\.gz)?", re.IGNORECASE)
_OTHER_TABLE = re.compile(r".*\.(xls[xm]|parquet|pq|arff|libsvm|svm|jsonl|ndjson)(\.gz)?", re.I)
_PROSE = re.compile(r"(readme|licen[cs]e|notes?)\b.*", re.IGNORECASE)


def read_file(path: Path, split: str | None, options: Options, notes: Notes) -> Parts:
    """A table, an archive, or an array with the file of labels that is named after it."""
    if not array_format(path):
        return _read_tables(dict.fromkeys(wanted(path, [None], split), path), options, notes)
    _refuse_table_options(path, replace(options, label=None))
    arrays = arrays_in(path)
    if len(arrays) == 1 and role_of(path.name) == "X" and options.label is None:
        beside = [other for other in _files(path.parent, _ARRAY) if role_of(other.name) == "y"]
        if partners := [other for other in beside if stem_of(other.name) == stem_of(path.name)]:
            arrays = file_arrays([path, *partners])
    return read_arrays(path, arrays, split, options.label, notes)


def read_folder(folder: Path, split: str | None, options: Options, notes: Notes) -> Parts:
    """The layouts are tried from the most telling to the least."""
    if files := find_idx_files(folder):
        _refuse_table_options(folder, options)
        keys = wanted(folder, {key for key, _ in files}, split)
        return {key: read_idx_split(folder, files, str(key)) for key in keys}
    entries = [entry for entry in sorted(folder.iterdir()) if not is_clutter(entry)]
    inner = [entry for entry in entries if entry.is_dir()]
    pictured = [entry for entry in inner if holds_pictures(entry)]
    arrays, tables = _files(folder, _ARRAY), _files(folder, _TABLE)
    if not (tables or arrays or pictured or _has_own_pictures(folder)):
        tables = _files(folder, _OTHER_TABLE)  # Beside other data, they are taken for its notes.
    if splits := _split_folders(pictured):
        _note_skipped(folder, list(splits.values()), notes)
        _refuse_table_options(folder, options)
        return read_pictures(folder, splits, split, notes, raw=options.raw)
    if len(arrays) > 1 and any(role_of(path.name) == "y" for path in arrays):
        _note_skipped(folder, arrays, notes)
        _refuse_table_options(folder, replace(options, label=None))
        return read_arrays(folder, file_arrays(arrays), split, options.label, notes)
    if splits := _split_files(folder, tables) or _split_files(folder, arrays):
        _note_skipped(folder, list(splits.values()), notes)
        keys = wanted(folder, splits, split)
        if not set(splits.values()) <= set(tables):
            return {key: _whole(splits[key], options, notes) for key in keys}
        parts = _read_tables(splits, options, notes)
        return {key: parts[key] for key in keys}
    if len(pictured) < 2 and len(arrays + tables) == 1 and not _has_own_pictures(folder):
        _note_skipped(folder, arrays + tables, notes)
        return read_file((arrays + tables)[0], split, options, notes)
    if wrapped := _wrapped(folder, inner):
        return read_folder(wrapped, split, options, notes)
    if len(pictured) > 1 or (not arrays + tables[1:] and (pictured or _has_own_pictures(folder))):
        _refuse_table_options(folder, options)
        return read_pictures(folder, {None: folder}, split, notes, raw=options.raw)
    if arrays + tables:
        raise ValueError(f"{folder} holds {listed(p.name for p in arrays + tables)}: give one file")
    raise ValueError(
        f"{folder} has no IDX file of train images, such as train-images-idx3-ubyte, and no "
        "tables, NumPy arrays or folders of pictures"
    )


def _read_tables(paths: dict[str | None, Path], options: Options, notes: Notes) -> Parts:
    from tqnn.datasets.tables import read_tables, read_texts  # They import pandas and pyarrow.

    return (read_texts if options.raw else read_tables)(paths, options, notes)


def _whole(path: Path, options: Options, notes: Notes) -> Dataset:
    return next(iter(read_file(path, None, options, notes).values()))


def _files(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """Without a gzipped file that lies beside its content."""
    found = [path for path in sorted(folder.iterdir()) if pattern.fullmatch(path.name)]
    found = [p for p in found if p.is_file() and not is_clutter(p) and not _PROSE.fullmatch(p.name)]
    names = {path.name for path in found}
    return [path for path in found if path.suffix != ".gz" or path.stem not in names]


def _has_own_pictures(folder: Path) -> bool:
    """One or two may only illustrate a table."""
    count = sum(is_picture(path.name) for path in folder.iterdir())
    return count > 2 * bool(_files(folder, _TABLE) + _files(folder, _ARRAY))


def _split_folders(folders: list[Path]) -> dict[str | None, Path]:
    """A folder called "train" may also be a class, beside "bus"."""
    named = {split_of(folder.name): folder for folder in folders}
    only = all(folder.name.lower() in SPLITS for folder in folders)
    splits: dict[str | None, Path] = {key: named[key] for key in ("train", "test") if key in named}
    nested = any(
        entry.is_dir() and not is_clutter(entry)
        for folder in splits.values()
        for entry in folder.iterdir()
    )
    return splits if only or nested else {}


def _split_files(folder: Path, files: list[Path]) -> dict[str | None, Path]:
    splits: dict[str | None, Path] = {}
    for key in ("train", "test"):
        found = [path for path in files if split_of(path.name) == key]
        if key == "train" and not found and len(files) == 2:
            # UCI's adult.data lies beside adult.test.
            found = [path for path in files if path.suffix == ".data"]
            found = [path for path in found if path.with_suffix(".test") in files]
        if len(found) > 1:
            raise ValueError(
                f"{folder} has several {key} files, {listed(path.name for path in found)}: keep "
                "features and labels in one table, and one data set in a folder"
            )
        splits |= dict.fromkeys([key], found[0]) if found else {}
    return splits if "train" in splits or len(splits) == len(files) else {}


def _wrapped(folder: Path, inner: list[Path]) -> Path | None:
    """torchvision keeps its files in MNIST/raw, and an archive often unpacks into one folder."""
    if (folder / "raw").is_dir() and find_idx_files(folder / "raw"):
        return folder / "raw"
    if len(inner) != 1 or inner[0].is_symlink() or _has_own_pictures(folder):
        return None
    _, folders, names = next(os.walk(inner[0]), (None, [], []))
    return inner[0] if folders and not any(map(is_picture, names)) else None


def _note_skipped(folder: Path, used: list[Path], notes: Notes) -> None:
    if others := [path.name for path in sorted(folder.iterdir()) if path not in used]:
        notes.append(f"skipped {listed(others)}")


def _refuse_table_options(path: Path, options: Options) -> None:
    for keyword, value in vars(replace(options, raw=False)).items():
        if value not in (None, ()) and not (keyword in ("label", "raw") and value is False):
            raise ValueError(f"{keyword}= is for tables, and {path} is not one")
