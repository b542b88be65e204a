"""The IDX format of MNIST: two zero bytes, a type, a rank, the shape, then big-endian entries."""

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHUNK = 2**24


def read_idx(path: Path) -> NDArray[Any]:
    """The array in an IDX file. Compression is known by the content, not by the name."""
    with path.open("rb") as file:
        compressed = file.peek(2)[:2] == b"\x1f\x8b"
        try:
            return _parse(gzip.GzipFile(fileobj=file) if compressed else file)
        except EOFError:
            raise ValueError(f"{path} is truncated: its gzip stream ends early") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None


def _parse(stream: BufferedIOBase) -> NDArray[Any]:
    magic = _read(stream, 4, "header")
    if any(magic[:2]) or magic[2] not in _TYPES or not 1 <= magic[3] <= 32:
        raise ValueError(f"is not an IDX file: it begins with {bytes(magic) + stream.read(12)!r}")
    dtype, rank = np.dtype(_TYPES[magic[2]]), magic[3]
    shape = struct.unpack(f">{rank}I", _read(stream, 4 * rank, "shape"))
    data = _read(stream, math.prod(shape) * dtype.itemsize, f"array of shape {shape}")
    if stream.read(1):
        raise ValueError(f"has more data than the shape {shape} in its header allows")
    return np.frombuffer(data, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)


def _read(stream: BufferedIOBase, size: int, what: str) -> bytearray:
    """Read in chunks, so that memory follows the file's true length and not its claim."""
    data = bytearray()
    while len(data) < size:
        chunk = stream.read(min(size - len(data), _CHUNK))
        if not chunk:
            raise ValueError(f"is truncated: its {what} needs {size} bytes, but has {len(data)}")
        data += chunk
    return data
