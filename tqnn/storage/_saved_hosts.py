"""The fields that all hosted models share. A kind of host adds its program and its weights.

No row of the user's data is among them, so a host from a file has no ``example``.
"""

from typing import cast

import numpy as np

from tqnn.models.hosts import Host, HostedModel, Select, Survey
from tqnn.neural import QuantizedModel, unwrap
from tqnn.storage._fields import Fields, Tree
from tqnn.storage._saved_models import (
    read_calibrated,
    read_coverage,
    write_calibrated,
    write_coverage,
)


def is_hosted_by(package: str, q: QuantizedModel) -> bool:
    """Whether the host is from that folder of ``hosts``, which need not be imported to ask."""
    model = unwrap(q).model
    return isinstance(model, HostedModel) and package in type(model.host).__module__.split(".")


def host_of(q: QuantizedModel) -> Host:
    return cast(HostedModel, unwrap(q).model).host


def write_hosted(q: QuantizedModel, select: Select) -> Tree:
    model, host = cast(HostedModel, unwrap(q).model), host_of(q)
    return write_calibrated(q) | {
        "name": host.name,
        "select": {"function": True} if callable(select) else select,
        "scores": model.scores,
        "arity": host.arity,
        "axis": host.axis,
        "output_axis": host.output_axis,
        "casts": host.casts,
        "gives_logits": host.gives_logits,
        "survey": host.survey._asdict(),
        "coverage": write_coverage(model.coverage),
        "owners": np.concatenate(model.owners(), dtype=np.int64),
    }


def selects_by_function(fields: Fields) -> bool:
    """A file cannot hold one, so the kind of host must have another way to its result."""
    return type(fields.raw("select")) is dict and fields.group("select").flag("function")


def read_select(fields: Fields) -> str | int | None:
    """The name or position of the selected output."""
    if not fields.has("select") or selects_by_function(fields):
        return None
    if type(fields.raw("select")) is int:
        return fields.integer("select", least=-(2**31))
    return fields.text("select")


def read_hosted(fields: Fields, host: Host) -> QuantizedModel:
    """``host`` has its layers, and gets all else that it had learnt."""
    host.name, host.learning = fields.text("name"), False
    host.arity, host.axis = fields.integer("arity", least=1), fields.integer("axis", most=1)
    host.output_axis = fields.integer("output_axis", most=1)
    host.casts, host.gives_logits = fields.flag("casts"), fields.flag("gives_logits")
    survey = fields.group("survey")
    shape, growth = survey.integers("output_shape", least=1), survey.number("growth", least=1e-300)
    survey.require(shape, "output_shape", "have an axis")
    host.survey = Survey(shape, survey.integer("links"), growth)
    fields.require(host.layers, "calibration", "have a layer")
    counts = np.cumsum([layer.sources for layer in host.layers])
    last = sum(len(layer.weights) for layer in host.layers) - 1
    owners = np.split(fields.array("owners", np.int64, (counts[-1],), most=last), counts[:-1])
    findings = read_coverage(fields.group("coverage")), owners
    columns = fields.labels("feature_names") if fields.has("feature_names") else None
    model = HostedModel(host, columns=columns, scores=fields.flag("scores"), findings=findings)
    return read_calibrated(fields, model)
