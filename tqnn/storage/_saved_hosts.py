"""The fields of a hosted model. No row of the user's data is among them.

The libraries of a host are imported only when a model of theirs is saved or loaded.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from tqnn.models.hosts import Host, HostedLayer, HostedModel, Select, Survey
from tqnn.neural import QuantizedModel, unwrap
from tqnn.runtime import require
from tqnn.storage._fields import Fields, Tree
from tqnn.storage._saved_models import (
    read_calibrated,
    read_coverage,
    write_calibrated,
    write_coverage,
)

_SETTINGS = "name", "arity", "axis", "output_axis", "casts", "gives_logits"


def is_hosted_by(package: str, q: QuantizedModel) -> bool:
    """Whether the host is from that folder of ``hosts``."""
    model = unwrap(q).model
    return isinstance(model, HostedModel) and package in type(model.host).__module__.split(".")


def is_of_kind(package: str, tuned: bool, q: QuantizedModel) -> bool:
    return is_hosted_by(package, q) and bool(cast(HostedModel, unwrap(q).model).others) == tuned


def write_torch(q: QuantizedModel) -> Tree:
    from tqnn.storage._saved_torch import write_module

    return _write(q, write_module)


def read_torch(tuned: bool, fields: Fields) -> QuantizedModel:
    require("torch", "opening a hosted torch module")
    from tqnn.storage._saved_torch import read_module

    return _read(fields, read_module(fields, _read_settings(fields, Host())), tuned)


def write_onnx(q: QuantizedModel) -> Tree:
    def own(host: Any) -> Tree:
        try:
            graph = np.frombuffer(host.source.proto().SerializeToString(), np.uint8)
        except Exception as error:  # Protobuf's errors share no other base.
            raise ValueError(f"its graph is over protobuf's limit of 2 GiB: {error}") from None
        return {"graph": graph, "single": host.single, "ranks": host.ranks}

    return _write(q, own)


def read_onnx(tuned: bool, fields: Fields) -> QuantizedModel:
    onnx = require("onnx", "opening a hosted ONNX graph")
    from tqnn.models.hosts.ort import Graph, OrtHost

    data = fields.array("graph", np.uint8, (None,)).tobytes()
    try:
        proto = onnx.load_model_from_string(data)
    except Exception as error:
        raise ValueError(f"the field graph must be an ONNX model: {error}") from None
    host = OrtHost(Graph.of(proto, fields.text("name")), single=fields.flag("single"))
    vars(host)["ranks"] = fields.integers("ranks", most=64)
    return _read(fields, _read_settings(fields, host), tuned)


def completed(saved: Any, model: Any, select: Select) -> QuantizedModel:
    """What a file gave, with a ``model`` or a ``select`` that it could not hold."""
    hosted = unwrap(saved).model if isinstance(saved, QuantizedModel) else None
    if not isinstance(hosted, HostedModel):
        raise ValueError("model and select are for a hosted model, and the file holds none")
    host: Any = copy.copy(hosted.host)
    host.select = host.select if select is None else select
    if is_hosted_by("pytorch", saved):
        from tqnn.models.hosts.pytorch import restore

        if not isinstance(model, require("torch", "a torch module").nn.Module):
            raise TypeError(f"model must be a torch module, not a {type(model).__name__}")
        host = restore(host.stored, host, model)
    elif model is not None:
        raise ValueError("model is for a torch module: the file holds its whole ONNX graph")
    hosted = replace(hosted, host=host)
    pairs = zip(unwrap(saved).calibrations, hosted.layers, strict=True)
    calibrations = tuple(replace(units, layer=layer) for units, layer in pairs)
    return QuantizedModel(hosted, calibrations, saved.spin)


def _write(q: QuantizedModel, own: Callable[[Any], Tree]) -> Tree:
    model = cast(HostedModel, unwrap(q).model)
    host = model.host
    return {
        **write_calibrated(q),
        **{name: getattr(host, name) for name in _SETTINGS},
        "select": [] if host.select is None else [callable(host.select) or host.select],
        "scores": model.scores,
        "survey": host.survey._asdict(),
        "coverage": write_coverage(model.coverage),
        "owners": np.concatenate(model.owners(), dtype=np.int64),
        **own(host),
        **({"tuned": list(map(_write_tuned, model.others))} if model.others else {}),
    }


def _write_tuned(layer: HostedLayer) -> Tree:
    return {"weights": layer.weights, "biases": layer.biases, "ranges": layer.ranges}


def _read_tuned(fields: Fields, old: HostedLayer) -> HostedLayer:
    weights = fields.array("weights", old.weights.dtype.type, old.weights.shape)
    biases = fields.array("biases", old.weights.dtype.type, old.biases.shape)
    ranges = fields.array("ranges", np.float64, (2, old.sources))
    return replace(old, weights=weights, biases=biases, ranges=ranges)


def _read_settings(fields: Fields, host: Host) -> Host:
    """``host`` gets all that it had learnt."""
    host.name, host.learning = fields.text("name"), False
    host.arity, host.axis = fields.integer("arity", least=1), fields.integer("axis", most=1)
    host.output_axis = fields.integer("output_axis", most=1)
    host.casts, host.gives_logits = fields.flag("casts"), fields.flag("gives_logits")
    select, *others = fields.listed("select") or [None]
    known = select is None or select is True or type(select) in (int, str)
    fields.require(known and not others, "select", "list one name or position, or true, or none")
    host.select = _lost_function if select is True else select
    survey = fields.group("survey")
    shape, growth = survey.integers("output_shape", least=1), survey.number("growth", least=1e-300)
    survey.require(shape, "output_shape", "have an axis")
    host.survey = Survey(shape, survey.integer("links"), growth)
    return host


def _lost_function(outputs: Any) -> Any:
    raise ValueError(
        "this model's output was picked by a function, which a file cannot hold: give it again, "
        "as in tqnn.load(path, select=function)"
    )


def _read(fields: Fields, host: Host, tuned: bool) -> QuantizedModel:
    fields.require(host.layers, "calibration", "have a layer")
    counts = np.cumsum([layer.sources for layer in host.layers])
    last = sum(len(layer.weights) for layer in host.layers) - 1
    owners = np.split(fields.array("owners", np.int64, (counts[-1],), most=last), counts[:-1])
    findings = read_coverage(fields.group("coverage")), owners
    columns = fields.labels("feature_names") if fields.has("feature_names") else None
    model = HostedModel(host, columns=columns, scores=fields.flag("scores"), findings=findings)
    if tuned:
        entries = fields.groups("tuned")
        fields.require(len(entries) == len(host.layers), "tuned", "have an entry for each layer")
        model = replace(model, others=tuple(map(_read_tuned, entries, host.layers)))
    return read_calibrated(fields, model)
