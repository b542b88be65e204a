"""Choosing the reader for whatever a user calls a model."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any, cast

from tqnn.models._classical import ClassicalModel, lone_input
from tqnn.models._columns import check_order, column_names
from tqnn.models._graph_model import PublicModel, model_of
from tqnn.models._model import Model, Rows, is_stream
from tqnn.models.hosts import Host, HostedModel, Select, open_hosted
from tqnn.runtime import Floats, real_array, refuse_impostor, require


def read_model(
    model: object, X: Any, select: Select = None, *, most_links: float = math.inf
) -> tuple[Model, Iterator[Rows]]:
    """The model, taken apart if it can be and else hosted, and ``X`` as its batches, read once.

    Past ``most_links`` hosting comes first, since a framework is faster in single precision.
    """
    batches = iter(X) if (labelled := is_stream(X)) else iter([X])
    if (first := next(batches, None)) is None and labelled:
        raise ValueError("X is empty: calibration needs at least one row")
    source = _source(model, first, labelled, select)
    if isinstance(source, ClassicalModel) and source.links > most_links and (host := _host(model)):
        with suppress(ValueError, ImportError):
            source = open_hosted(host(model, select), first, labelled=labelled)
    return source, (source.batch(each, labelled=labelled) for each in chain([first], batches))


def _source(model: object, X: Any, labelled: bool, select: Select) -> Model:
    host = _host(model)
    if select is not None and not host:
        raise ValueError(
            f"select is for a torch module or an ONNX graph, not for a {type(model).__name__}"
        )
    if isinstance(model, HostedModel):
        return model
    if not host or (select is None and not isinstance(X, Mapping)):
        # Whatever is wrong with a model that could be hosted, hosting will say it better.
        with suppress(ValueError) if host else nullcontext():
            inputs = lone_input(X, labelled=labelled)
            source = import_model(model, real_array(inputs, "X"))
            check_order(source.columns, names := column_names(inputs))
            return source.named(names)
    return open_hosted(cast(Callable[..., Host], host)(model, select), X, labelled=labelled)


def _host(model: object) -> Callable[[Any, Select], Host] | None:
    # Whoever holds a library's model has imported that library; nobody else should wait for it.
    if (torch := sys.modules.get("torch")) and isinstance(model, torch.nn.Module):
        from tqnn.models.hosts.pytorch import TorchHost

        return TorchHost
    return _onnx_host if _is_onnx(model) else None


def _is_onnx(model: object) -> bool:
    onnx = sys.modules.get("onnx")
    return isinstance(model, str | os.PathLike) or bool(onnx and isinstance(model, onnx.ModelProto))


def _onnx_host(model: object, select: Select) -> Host:
    graph = read_onnx(model)
    from tqnn.models.hosts.ort import Graph, OrtHost

    return OrtHost(Graph.of(*graph), select)


def import_model(model: object, rows: Floats) -> ClassicalModel:
    """Take ``model`` apart, and check it against the source on some of ``rows``."""
    if rows.ndim > 1 and not len(rows):
        raise ValueError("X is empty: calibration needs at least one row")
    if isinstance(model, ClassicalModel):
        return model
    if isinstance(model, PublicModel):
        return model_of(model).numbered()
    if _is_onnx(model):
        graph = read_onnx(model)
        from tqnn.models.importers._from_onnx import OnnxModel

        return OnnxModel(*graph).imported(rows)
    loaded = {name: sys.modules.get(name) for name in ("sklearn", "torch")}
    if loaded["torch"] and isinstance(model, loaded["torch"].nn.Module):
        from tqnn.models.importers._from_torch import from_torch

        return from_torch(model, rows)
    if loaded["sklearn"]:
        from tqnn.models.importers._from_sklearn import READABLE, from_sklearn

        if isinstance(model, READABLE):
            return from_sklearn(model, rows)
    hint = "A state_dict has no layers: load it into its module. " * isinstance(model, dict)
    hint += "Its network is its attribute quantized_: pass that. " * hasattr(model, "quantized_")
    raise TypeError(
        f"unsupported model of type {type(model).__name__}. {hint}Give a torch module, the path of "
        "an ONNX file, a tqnn.FeedForward(weights, biases), a tqnn.SemiclassicalPerceptron, or "
        "scikit-learn's Perceptron, LogisticRegression, MLPClassifier or MLPRegressor, which may "
        "follow a scaler in a Pipeline"
    )


def read_onnx(source: Any) -> tuple[Any, str]:
    """A ``ModelProto`` and its name. Another kind of file is named as such, even without onnx."""
    if isinstance(source, str | os.PathLike):
        refuse_impostor(source := Path(source))
        with source.open("rb") as file:
            if file.read(2) == b"PK":
                raise ValueError(
                    f"{source} is a zip archive, not ONNX: open tqnn's own with tqnn.load"
                )
    require("onnx", "reading ONNX")
    from tqnn.models.importers._from_onnx import load_onnx

    return load_onnx(source)
