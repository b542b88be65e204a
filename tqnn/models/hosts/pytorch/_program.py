"""A forward pass as data: a list of torch's tensor operators, which a file can hold.

Values are numbered: first the module's tensors, then its inputs, then the result of each step.
"""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import torch
from torch import nn

WITH_MODEL = "Give the module itself, as in tqnn.load(path, model=module)"
_OPERATORS = "add sub mul truediv floordiv mod pow neg eq ne lt le gt ge and_ or_ getitem"
ON_SIZES: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in _OPERATORS.split()},
    **{name: getattr(torch, name) for name in ("sym_float", "sym_int", "sym_not", "sym_ite")},
    **{name: getattr(torch, name) for name in ("sym_max", "sym_min", "sym_sqrt", "sym_sum")},
    **{"ceil": math.ceil, "floor": math.floor, "trunc": math.trunc},
}
# Public operators check their arguments. These others touch files, or trust what they are told.
_PRIVATE = r"__\w+__|_(assert_\w+|to_copy|(log_)?softmax|weight_norm|native_batch_norm_legit\w*)"
_UNSAFE = "file|sparse|unsafe|backward|resize|^set_|unpool|native_(?!batch_norm_legit|dropout)"
_SETTINGS = torch.dtype, torch.layout, torch.memory_format


class Step(NamedTuple):
    operator: str
    args: list[Any]
    """Plain values, lists, and dicts of one key: ``value``, ``float``, ``complex`` or ``torch``."""
    kwargs: dict[str, Any]


class Argument(NamedTuple):
    """An input. An array has the least and the most size of each axis, and any other a value."""

    key: int | str
    sizes: list[tuple[int, int]] | None
    value: Any = None


class Program(NamedTuple):
    arguments: list[Argument]
    steps: list[Step]
    output: int
    batch: int | None
    """The rows that it takes, if it knows no other number."""


class Replay(nn.Module):  # type: ignore[misc]
    """A module from a file. It gives the selected output, if the file has a ``program``."""

    def __init__(
        self, tensors: Sequence[Any], program: Program | None, axes: tuple[int, int]
    ) -> None:
        """``axes`` are those along which the inputs and the output have their rows."""
        super().__init__()
        self.program, self._axes, self._count = program, axes, len(tensors)
        for number, tensor in enumerate(tensors):
            held = self.register_parameter if type(tensor) is nn.Parameter else self.register_buffer
            held(f"tensor_{number}", tensor)
        self._last_read: dict[int, int] = {}
        if program:
            known = len(tensors) + len(program.arguments)
            for number, step in enumerate(program.steps, known):
                find_operator(step.operator)
                for read in _reads([*step.args, *step.kwargs.values()]):
                    if not 0 <= read < number:
                        raise ValueError(f"the program's value {number} reads the value {read}")
                    self._last_read[read] = number
            if not 0 <= program.output < known + len(program.steps):
                raise ValueError("the program's output is none of its values")
            self._last_read.pop(program.output, None)

    @property
    def tensors(self) -> list[Any]:
        return [getattr(self, f"tensor_{number}") for number in range(self._count)]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.run(dict(enumerate(args)) | kwargs, lambda output: output)

    def run(self, given: dict[Any, Any], finish: Callable[[Any], Any]) -> Any:
        """``finish`` gets the output of each run of the program."""
        if not (program := self.program):
            raise ValueError(f"the file holds this model's spins, but not its steps. {WITH_MODEL}")
        axis, output_axis = self._axes
        arrays = [key for key, sizes, _ in program.arguments if sizes is not None]
        if len(given) == len(program.arguments) == len(arrays) == 1:
            given = dict(zip(arrays, given.values(), strict=True))
        plain = {key: value for key, value in given.items() if not torch.is_tensor(value)}
        wanted = {key: value for key, sizes, value in program.arguments if sizes is None}
        if plain != wanted or given.keys() != {*arrays, *wanted}:
            raise ValueError(f"the file's program takes the arrays {arrays}, and besides {wanted}")
        if not program.batch:
            return finish(self._run(program, given))
        rows = next(given[key].shape[axis] for key in arrays if given[key].ndim > axis)
        own = [key for key in arrays if given[key].shape[axis:][:1] == (rows,)]
        places = torch.arange(-(-rows // program.batch) * program.batch) % rows
        outputs = []
        for some in places.split(program.batch):
            part = {key: given[key].index_select(axis, some) for key in own}
            outputs.append(finish(self._run(program, given | part)))
        return torch.cat(outputs, output_axis).narrow(output_axis, 0, rows)

    def _run(self, program: Program, given: dict[Any, Any]) -> Any:
        values = self.tensors
        for key, sizes, _ in program.arguments:
            values.append(given[key])
            if sizes is not None and not _fits(given[key].shape, sizes):
                raise ValueError(
                    f"the file's program takes input {key!r} with the least and most sizes "
                    f"{sizes}, and X has the shape {tuple(given[key].shape)}. {WITH_MODEL}"
                )
        for step in program.steps:
            kwargs = {key: _decoded(value, values) for key, value in step.kwargs.items()}
            values.append(find_operator(step.operator)(*_decoded(step.args, values), **kwargs))
            for read in _reads([*step.args, *step.kwargs.values()]):
                if self._last_read.get(read) == len(values) - 1:
                    values[read] = None
        return values[program.output]


def find_operator(name: str) -> Any:
    """The only way from a name in a file to a function."""
    if name in ON_SIZES:
        return ON_SIZES[name]
    if parts := re.fullmatch(r"aten\.(\w+)\.(\w+)", name):
        public = not parts[1].startswith("_") or re.fullmatch(_PRIVATE, parts[1])
        found = getattr(getattr(torch.ops.aten, parts[1], None), parts[2], None)
        safe = public and not re.search(_UNSAFE, parts[1]) and hasattr(found, "_schema")
        # Those without a kernel belong to TorchScript's interpreter, and are not about tensors.
        if safe and torch._C._dispatch_has_kernel(cast(Any, found).name()):
            return found
    raise ValueError(f"{name!r} is not among the tensor operators that tqnn runs from a file")


def encoded(item: Any, number: Callable[[Any], int]) -> Any:
    """An argument of an operator. ``number`` gives that of a node of the traced graph."""
    if isinstance(item, list | tuple):
        return [encoded(each, number) for each in item]
    if isinstance(item, torch.fx.Node):
        return {"value": number(item)}
    if isinstance(item, _SETTINGS):
        return {"torch": str(item).removeprefix("torch.")}
    if isinstance(item, torch.device):
        return {"torch": "cpu"}
    if isinstance(item, complex) or (isinstance(item, float) and not math.isfinite(item)):
        return {type(item).__name__: str(item)}
    if item is None or isinstance(item, bool | int | float | str):
        return item
    raise ValueError(f"an operator has an argument of type {type(item).__name__}")


def _decoded(item: Any, values: list[Any]) -> Any:
    if isinstance(item, list):
        return [_decoded(each, values) for each in item]
    if not isinstance(item, dict):
        return item
    ((kind, text),) = item.items()
    if kind == "value":
        return values[text]
    if kind == "torch" and isinstance(setting := vars(torch).get(text), _SETTINGS):
        return setting
    return (
        torch.device("cpu") if kind == "torch" else {"float": float, "complex": complex}[kind](text)
    )


def _reads(items: list[Any]) -> Iterator[int]:
    for item in items:
        if isinstance(item, list):
            yield from _reads(item)
        elif isinstance(item, dict) and "value" in item:
            yield operator.index(item["value"])


def _fits(shape: Sequence[int], sizes: list[tuple[int, int]]) -> bool:
    pairs = zip(shape, sizes, strict=False)
    return len(shape) == len(sizes) and all(least <= n <= most for n, (least, most) in pairs)
