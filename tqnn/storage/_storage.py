"""Saving and loading."""

import io
import os
from pathlib import Path
from typing import Any

from tqnn.networks import SpinNetwork, check_network
from tqnn.runtime import replacing
from tqnn.storage._graphml import graphml_document, is_graphml
from tqnn.storage._kinds import packed, read_saved
from tqnn.storage._networks import read_network


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a spin network, a model, or a fitted classifier or encoder to a file.

    Nothing is pickled, and a save that fails or is interrupted leaves the earlier file whole.

    Parameters
    ----------
    obj : SpinNetwork, QuantizedModel, FeedForward, GraphModel, or an estimator of tqnn
        What to save. A subclass is refused.
    path : str or os.PathLike
        The file, exactly as named. The usual suffix is ``.tqnn``. With ``.graphml``, a spin network
        or that of a quantized model is exported for other graph tools.

    Examples
    --------
    >>> import tempfile, tqnn
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(tqnn.honeycomb([[1, 2], [2, 1]]), f"{folder}/square.tqnn")
    ...     load(f"{folder}/square.tqnn")
    <SpinNetwork: 6 nodes, 9 links>
    """
    path, obj = _path(path), check_network(obj, "obj") if isinstance(obj, SpinNetwork) else obj
    if path.suffix.lower() == ".graphml":
        document = graphml_document(_exported(obj))
        with replacing(path) as file:
            file.write(document)
    else:
        content = packed(obj)
        with replacing(path) as file:
            content.write(file)


def saved_bytes(obj: Any) -> bytes:
    """What :func:`save` would write to a ``.tqnn`` file."""
    packed(obj).write(file := io.BytesIO())
    return file.getvalue()


def load(path: str | os.PathLike[str], *, model: Any = None, select: Any = None) -> Any:
    """Read a file that :func:`save` wrote, or any GraphML file.

    The content decides, not the name, and no file can run code.

    Parameters
    ----------
    path : str or os.PathLike
        The file.
    model : torch.nn.Module or None
        For a hosted torch module: one that is built like it, with any weights. A copy of it then
        runs in place of the traced steps in the file, and is the kind of the classical limit.
    select : callable or None
        The function that picked a hosted model's output, unless the traced steps run.

    Returns
    -------
    object
        What was saved, or the spin network of the GraphML.

    Raises
    ------
    ValueError
        If the file is damaged, pickled or from a newer format. The message names it.
    """
    path = _path(path)
    saved = read_network(path) if is_graphml(path) else read_saved(path)
    if model is None and select is None:
        return saved
    from tqnn.storage._saved_hosts import completed

    return completed(saved, model, select)


def _path(path: Any) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path must be a file's name, not a {type(path).__name__}")
    return Path(os.fsdecode(path))


def _exported(obj: Any) -> SpinNetwork:
    if isinstance(obj, SpinNetwork):
        return obj
    from tqnn.neural import QuantizedModel

    if not isinstance(obj, QuantizedModel):
        raise TypeError(f"GraphML holds a spin network, not a {type(obj).__name__}: use .tqnn")
    return obj.network
