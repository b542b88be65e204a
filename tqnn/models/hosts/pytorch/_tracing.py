"""From a module to a ``Program``, through ``torch.export``."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from tqnn.models.hosts.pytorch._program import (
    ON_SIZES,
    Argument,
    Program,
    Step,
    encoded,
    find_operator,
)

_ANY = 2**62
# These run a graph within the graph, under a setting that does not matter here.
_WRAPPERS = {"wrap_with_set_grad_enabled", "wrap_with_autocast"}


class _Call(nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any, call: Callable[[Any], Any]) -> None:
        super().__init__()
        self.module, self._call = module, call

    def forward(self, arrays: list[Any]) -> Any:
        return self._call(arrays)


def trace(
    module: Any,
    inputs: dict[Any, Any],
    select: Callable[[Any], Any],
    axis: int,
    tensors: list[Any],
    *,
    any_image: bool,
) -> Program:
    """The module's ``tensors`` get any that they lack.

    Sizes are left free where they can be. Those of images take minutes, and need ``any_image``.
    """
    keys = [key for key, value in inputs.items() if torch.is_tensor(value)]

    def call(arrays: list[Any]) -> Any:
        given = inputs | dict(zip(keys, arrays, strict=True))
        args = [given.pop(key) for key in sorted(key for key in inputs if isinstance(key, int))]
        return select(module(*args, **given))

    arrays = [inputs[key] for key in keys]
    free = [range(x.ndim) if x.ndim < 4 or any_image else [axis] for x in arrays]
    exported = torch.export.export(
        _Call(module, call),
        (arrays,),
        dynamic_shapes=([dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in free],),
        strict=False,
        prefer_deferred_runtime_asserts_over_guards=True,
    )
    holders = exported.graph.find_nodes(op="placeholder")
    held, numbers = exported.state_dict | exported.constants, {}
    for node, spec in zip(holders, exported.graph_signature.input_specs, strict=True):
        if spec.target:
            numbers[node] = _place(held[spec.target], tensors)
    given = [node for node in holders if node not in numbers]
    numbers |= {node: len(tensors) + place for place, node in enumerate(given)}
    sizes = [[_range(n, exported.range_constraints) for n in x.meta["val"].shape] for x in given]
    arguments = [*map(Argument, keys, sizes)]
    arguments += [Argument(key, None, value) for key, value in inputs.items() if key not in keys]
    steps: list[Step] = []
    (output,) = _walk(exported.graph_module, numbers, steps, len(tensors) + len(arguments))
    least, most = next(shape[axis] for shape in sizes if len(shape) > axis)
    rows = next(array.shape[axis] for array in arrays if array.ndim > axis)
    return Program(arguments, steps, output, None if (least, most) == (0, _ANY) else rows)


def _place(tensor: Any, tensors: list[Any]) -> int:
    for same in (operator.is_, torch.Tensor.is_set_to):
        for number, known in enumerate(tensors):
            if known.dtype == tensor.dtype and same(known, tensor):
                return number
    tensors.append(tensor.detach())
    return len(tensors) - 1


def _range(size: Any, ranges: dict[Any, Any]) -> tuple[int, int]:
    """torch traces for sizes from 2 up, and lets the result stand for 0 and 1."""
    if isinstance(size, int) or size.node.expr.is_number:
        return int(size), int(size)
    if not (known := ranges.get(size.node.expr)):
        return 0, _ANY
    return int(known.lower) if known.lower > 2 else 0, int(min(known.upper, _ANY))


def _walk(module: Any, numbers: dict[Any, Any], steps: list[Step], first: int) -> list[int]:
    """Add the steps of a graph, whose placeholders have ``numbers``, and give its outputs."""
    for node in module.graph.nodes:
        name = getattr(node.target, "__name__", "")
        if node.op != "call_function" or name.startswith("_assert_tensor_metadata"):
            continue
        if name in _WRAPPERS:
            body, *operands = node.all_input_nodes
            inner = getattr(module, body.target)
            holders = inner.graph.find_nodes(op="placeholder")
            own = {holder: numbers[each] for holder, each in zip(holders, operands, strict=True)}
            numbers[node] = _walk(inner, own, steps, first)
        elif name == "getitem" and isinstance(numbers[node.args[0]], list):
            numbers[node] = numbers[node.args[0]][node.args[1]]
        else:
            find_operator(name := name if name in ON_SIZES else str(node.target))
            kwargs = {
                key: encoded(value, numbers.__getitem__) for key, value in node.kwargs.items()
            }
            steps.append(Step(name, encoded(node.args, numbers.__getitem__), kwargs))
            numbers[node] = first + len(steps) - 1
    (results,) = module.graph.find_nodes(op="output")[0].args
    return [numbers[node] for node in results or ()]
