"""The kinds of object that a file can hold, and the way from each to its file and back."""

import json
import reprlib
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tqnn.networks import SpinNetwork, labels_of
from tqnn.runtime import EXPORT_MODEL, refuse_impostor
from tqnn.storage._archive import UPGRADE, ZIP, Archive, Packed, pack
from tqnn.storage._fields import Fields, Tree
from tqnn.storage._saved_networks import (
    read_crossed,
    read_spin_network,
    read_superposed,
    write_crossed,
    write_spin_network,
    write_superposed,
)

# What zipfile and json raise for bad bytes. An encrypted member is a RuntimeError.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    json.JSONDecodeError,
    UnicodeError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
)


class Kind(NamedTuple):
    name: str
    """As the manifest has it, for good."""
    type: type
    write: Callable[[Any], Tree]
    read: Callable[[Fields], Any]
    fits: Callable[[Any], bool] = lambda _: True
    """Which objects of the type it can hold."""


def kinds() -> Iterator[Kind]:
    """The only way from a name in a file to a class. A search stops before the slow imports."""
    # Each addition has a kind of its own, so that a reader that does not know it refuses the file.
    yield Kind(
        "crossed_network",
        SpinNetwork,
        write_crossed,
        read_crossed,
        lambda network: bool(labels_of(network).crossings),
    )
    yield Kind(
        "spin_network",
        SpinNetwork,
        write_spin_network,
        read_spin_network,
        lambda network: not labels_of(network).superposed,
    )
    yield Kind("superposed_network", SpinNetwork, write_superposed, read_superposed)

    from tqnn.models import FeedForward, GraphModel
    from tqnn.neural import QuantizedModel
    from tqnn.storage import _saved_hosts as hosts
    from tqnn.storage import _saved_models as models

    # Likewise for pivots, and for a spin for each layer.
    for name in models.QUANTIZED:
        opened, fits = partial(models.read_quantized, name), partial(models.is_of_kind, name)
        yield Kind(name, QuantizedModel, models.write_quantized, opened, fits)
    for prefix in ("", "tuned_"):
        for name, package, write, read in (
            ("torch_model", "pytorch", hosts.write_torch, hosts.read_torch),
            ("onnx_model", "ort", hosts.write_onnx, hosts.read_onnx),
        ):
            fits = partial(hosts.is_of_kind, package, bool(prefix))
            yield Kind(prefix + name, QuantizedModel, write, partial(read, bool(prefix)), fits)
    yield Kind("feed_forward", FeedForward, models.write_graph_model, models.read_feed_forward)
    yield Kind("graph_model", GraphModel, models.write_graph_model, models.read_graph_model)

    from tqnn.classifiers import ESTIMATORS
    from tqnn.storage._saved_estimators import read_estimator, write_estimator

    for name, estimator in ESTIMATORS.items():
        yield Kind(name, estimator, write_estimator, partial(read_estimator, estimator))


def packed(obj: Any) -> Packed:
    """The content of the object's file. It is read back, so that no file is made in vain."""
    name = type(obj).__name__
    kind = next((kind for kind in kinds() if type(obj) is kind.type and kind.fits(obj)), None)
    if kind is None:
        for base in (kind.type.__name__ for kind in kinds() if isinstance(obj, kind.type)):
            raise TypeError(f"cannot save a {name}: a file cannot hold a subclass of {base}")
        known = ", ".join(dict.fromkeys(kind.type.__name__ for kind in kinds()))
        known += ". Another library's model can be saved once it is quantized"
        raise TypeError(f"cannot save a {name}: save(obj, path) takes one of {known}")
    try:
        result = pack(kind.name, kind.write(obj))
        kind.read(result.content())
    except (TypeError, ValueError) as error:
        failure = TypeError if isinstance(error, TypeError) else ValueError
        raise failure(f"cannot save this {name}: {error}") from None
    return result


def read_saved(path: Path, pickle_advice: str = EXPORT_MODEL) -> Any:
    """The object in an archive. Any fault in it is a ``ValueError`` that begins with the path."""
    with path.open("rb") as file:
        try:
            refuse_impostor(path, pickle_advice)
            if not ZIP.startswith(file.read(len(ZIP))):
                raise ValueError("it is neither a file that tqnn.save wrote nor GraphML")
            with zipfile.ZipFile(file) as members:
                archive = Archive(members, path.stat().st_size)
                for kind in kinds():
                    if kind.name == archive.kind:
                        return kind.read(archive.content)
                raise ValueError(
                    f"it holds the kind {reprlib.repr(archive.kind)}, which only a newer tqnn "
                    f"knows: {UPGRADE}"
                )
        except _DAMAGE as error:
            reason = str(error) or "it ends early"
            raise ValueError(f"{path} is truncated or damaged: {reason}") from None
        except MemoryError:
            raise ValueError(f"{path} is too large for the free memory") from None
        except (ValueError, TypeError) as error:
            named = str(error).startswith(f"{path} is ")
            raise ValueError(str(error) if named else f"{path}: {error}") from None
