"""Folders of pictures, one for each class."""

import math
import os
import re
import struct
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tqnn.datasets._dataset import Dataset, Notes, Parts, listed
from tqnn.datasets._names import is_clutter, plain_name, wanted
from tqnn.datasets._streams import PICKLE_ADVICE, check_fits
from tqnn.runtime import progress, refuse_impostor

# Pillow knows more formats, but hands some of them, such as EPS, to another program.
_FORMATS = "PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM", "WEBP"
_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|bmp|gif|tiff?|p[bgpn]m|webp)$", re.IGNORECASE)
_DEEP = {"I;16": np.uint16, "I;16B": np.uint16, "I": np.int32, "F": np.float32}
_GREY = {"1", "L", "LA", "grey palette"}
_UNREADABLE = OSError, SyntaxError, ValueError, EOFError, TypeError, IndexError, struct.error


def is_picture(name: str) -> bool:
    return bool(_SUFFIX.search(name)) and not name.startswith(".")


def holds_pictures(folder: Path) -> bool:
    return any(any(map(is_picture, names)) for _, _, names in os.walk(folder))


def read_pictures(
    root: Path, folders: Mapping[str | None, Path], split: str | None, notes: Notes, *, raw: bool
) -> Parts:
    """Each split's pictures, in the order of their classes' and their own names.

    If they are read ``raw``, only their paths come back, and none is opened.
    """
    skipped: list[Path] = []
    found = {key: _classes(folder, skipped) for key, folder in folders.items()}
    if skipped:
        notes.append(f"skipped {listed(os.path.relpath(path, root) for path in skipped)}")
    # The type of the labels is settled on all splits, so that it is the same for each.
    names = {name for classes in found.values() for name in classes if name is not None}
    numbered = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in names)
    found = {key: found[key] for key in wanted(root, folders, split)}
    paths = [path for classes in found.values() for files in classes.values() for path in files]
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        pixels = np.array(paths, object) if raw else _read_all(root, paths, notes)
    parts: Parts = {}
    for key, classes in found.items():
        counts = [len(files) for files in classes.values()]
        y = None if None in classes else np.repeat(np.array(list(classes)), counts)
        y = y.astype(np.int64) if y is not None and numbered else y
        images, pixels = np.split(pixels, [sum(counts)])
        flat = images if raw else images.reshape(len(images), -1)
        parts[key] = Dataset(flat, y, images.shape[1:] or None)
    return parts


def _classes(folder: Path, skipped: list[Path]) -> dict[str | None, list[Path]]:
    """The pictures of each subfolder, or else the folder's own under None."""
    classes: dict[str | None, list[Path]] = {}
    loose = []
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and not is_clutter(entry) and holds_pictures(entry):
            if files := _pictures(entry, skipped):
                classes.setdefault(plain_name(entry), []).extend(files)
        elif is_picture(entry.name):
            loose.append(entry)
        else:
            skipped.append(entry)
    if not classes and not loose:
        raise ValueError(f"{folder} holds no pictures")
    skipped += loose if classes else []
    return classes or {None: loose}


def _pictures(folder: Path, skipped: list[Path]) -> list[Path]:
    files: list[Path] = []
    for entry in sorted(folder.iterdir(), key=lambda path: path.name):
        if is_picture(entry.name) and not entry.is_dir():
            files.append(entry)
        elif entry.is_dir() and not is_clutter(entry) and not entry.is_symlink():
            files += _pictures(entry, skipped)
        else:
            skipped.append(entry)
    return files


def _read_all(root: Path, paths: list[Path], notes: Notes) -> NDArray[Any]:
    with progress("reading pictures", 2 * len(paths)) as advance:
        # Headers come first, so that a folder that cannot be read is refused before any decoding.
        modes: Counter[str] = Counter()
        for path in paths:
            with open_picture(path) as picture:
                size, mode, several = picture.size, _mode(picture), _has_frames(picture)
            if not modes:
                first_size, first_mode = size, mode
            if size != first_size:
                raise ValueError(
                    f"{path} is {size[0]} x {size[1]} pixels, but {paths[0]} is {first_size[0]} x "
                    f"{first_size[1]}: resize the pictures to one size"
                )
            if _DEEP.get(mode) != _DEEP.get(first_mode):
                raise ValueError(
                    f"{path} has mode {mode}, but {paths[0]} has mode {first_mode}, whose values "
                    "have another range: save the pictures at one depth"
                )
            if several:
                raise ValueError(f"{path} has several frames: save each as a picture of its own")
            modes[mode] += 1
            advance()
        target = "L" if set(modes) <= _GREY else "RGB"
        if first_mode in _DEEP or set(modes) in ({"LA"}, {"RGBA"}):
            target = first_mode
        bands = Image.getmodebands(target)
        shape = (len(paths), size[1], size[0], bands)[: 3 + (bands > 1)]
        dtype = np.dtype(_DEEP.get(target, np.uint8))
        check_fits(math.prod(shape) * dtype.itemsize, f"{root}, with pictures of shape {shape},")
        pixels = np.empty(shape, dtype)
        for place, path in enumerate(paths):
            with open_picture(path) as picture:
                pixels[place] = np.asarray(_converted(picture, target))
            advance()
    if target.endswith("A") and pixels[..., -1].min() == 255:
        target, pixels = target[:-1], np.array(pixels[..., :3] if bands == 4 else pixels[..., 0])
    if target in _DEEP:
        if dtype.kind == "f" and not (finite := np.isfinite(pixels).all(axis=(1, 2))).all():
            raise ValueError(f"{paths[finite.argmin()]} holds NaN or infinity")
    elif changed := [f"{count:,} from {mode}" for mode, count in modes.items() if mode != target]:
        notes.append(f"converted pictures to mode {target}, over black: {', '.join(changed)}")
    return pixels


def _mode(picture: Image.Image) -> str:
    if picture.mode not in _DEEP and ";16" in str(getattr(picture, "tile", "")):
        return f"16-bit {picture.mode}"  # Pillow keeps the upper 8 bits.
    if picture.mode != "P":
        return picture.mode
    palette = picture.getpalette() or []
    return "grey palette" if palette[::3] == palette[1::3] == palette[2::3] else "palette"


def _has_frames(picture: Image.Image) -> bool:
    # The further frames of a camera's JPEG are only previews.
    return picture.format != "MPO" and getattr(picture, "is_animated", False)


def _converted(picture: Image.Image, mode: str) -> Image.Image:
    if picture.mode == mode or mode in _DEEP:
        return picture
    if picture.mode.endswith("A") or "transparency" in picture.info:
        picture = over_black(picture)
    return picture.convert(mode)


def as_photograph(path: Path) -> Image.Image:
    """A picture of any mode as a viewer shows it: upright, in RGB, and its first frame."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        with open_picture(path) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode in _DEEP:  # Pillow would cut every value above 255 down to that.
                values = np.asarray_chkfinite(picture, np.float64)
                white = next((w for w in (1, 255) if picture.mode == "F" and values.max() <= w), 0)
                white = white or max(2**16 - 1, values.max())
                picture = Image.fromarray(np.rint(255 * values.clip(0) / white).astype(np.uint8))
            return _converted(picture, "RGB")


def over_black(picture: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            yield picture
    except (*_UNREADABLE, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        refuse_impostor(path, PICKLE_ADVICE)
        raise ValueError(f"{path} is not a readable picture: {error}") from None
