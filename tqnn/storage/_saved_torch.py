"""The fields of a hosted torch module: its tensors, its layers and its program."""

from typing import Any

import numpy as np

from tqnn.models.hosts import Host
from tqnn.models.hosts.pytorch import (
    Argument,
    Layer,
    Program,
    Step,
    Stored,
    Tensor,
    TorchHost,
    View,
    restore,
    store,
)
from tqnn.storage._fields import Fields, Tree


def write_module(host: TorchHost) -> Tree:
    tree = dict(_named(store(host)))
    for entry in tree["tensors"]:
        entry["form"] = _form(entry["array"])
    return tree


def _form(array: Any) -> str | None:
    """What the array has to be, since only the program would notice another."""
    if isinstance(array, int):
        return None
    return f"{array.dtype} {list(array.shape)}" + " with NaN" * bool(np.isnan(array).any())


def _named(item: Any) -> Any:
    """A named tuple becomes an object with those names."""
    if hasattr(item, "_asdict"):
        return {name: _named(part) for name, part in item._asdict().items()}
    return list(map(_named, item)) if isinstance(item, list) else item


def read_module(fields: Fields, like: Host) -> Host:
    tensors = [_tensor(entry, number) for number, entry in enumerate(fields.groups("tensors"))]
    program = _program(fields.group("program")) if fields.has("program") else None
    host = restore(Stored(tensors, list(map(_layer, fields.groups("layers"))), program), like)
    for layer in host.layers:
        weights, biases = layer.weights, layer.biases
        shaped = weights.ndim > 1 and weights.size and not len(weights) % layer.groups
        alike = biases.shape == weights.shape[:1] and biases.dtype == weights.dtype
        rule = "each have real weights and a bias for each neuron"
        fields.require(shaped and alike and weights.dtype.char in "fd", "layers", rule)
    return host


def _tensor(fields: Fields, number: int) -> Tensor:
    shares = type(fields.raw("array")) is int
    array = fields.integer("array", most=number - 1) if shares else fields.numeric("array")
    fields.require(fields.raw("form") == _form(array), "array", "have the form that is stated")
    uses = fields.texts("uses") if fields.has("uses") else None
    return Tensor(fields.text("name") if fields.has("name") else None, array, uses)


def _layer(fields: Fields) -> Layer:
    computed = "npy" in fields.group("weights")
    return Layer(
        fields.text("name"),
        fields.integer("groups", least=1),
        fields.texts("origin"),
        fields.numeric("weights") if computed else _view(fields.group("weights")),
        np.asarray(fields.numeric("biases")),
        _view(fields.group("bias_home")) if fields.has("bias_home") else None,
    )


def _view(fields: Fields) -> View:
    shape, strides = (fields.integers(name, most=2**40) for name in ("shape", "strides"))
    return View(fields.text("name"), shape, strides, fields.integer("offset", most=2**40))


def _program(fields: Fields) -> Program:
    steps = [
        Step(entry.text("operator"), entry.listed("args"), entry.group("kwargs").whole())
        for entry in fields.groups("steps")
    ]
    arguments = list(map(_argument, fields.groups("arguments")))
    batch = fields.integer("batch", least=1) if fields.has("batch") else None
    return Program(arguments, steps, fields.integer("output"), batch)


def _argument(fields: Fields) -> Argument:
    key = fields.integer("key") if type(fields.raw("key")) is int else fields.text("key")
    if not fields.has("sizes"):
        return Argument(key, None, fields.raw("value"))
    sizes = fields.listed("sizes")
    pairs = all(type(each) is list and list(map(type, each)) == [int, int] for each in sizes)
    fields.require(pairs and not fields.has("value"), "sizes", "be pairs of integers")
    return Argument(key, list(map(tuple, sizes)))
