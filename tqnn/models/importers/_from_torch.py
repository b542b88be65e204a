"""A live torch module, read by running it and following what happens to its input.

So a custom ``forward`` may use shapes, loops, hooks and parametrised weights: whatever does not
depend on the input is simply computed. A module that raises a ``ValueError`` here is hosted.
"""

import math
import warnings
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from tqnn.models._classical import ClassicalModel
from tqnn.models._coverage import BIAS, Census
from tqnn.models._source import check_outputs, spread_rows
from tqnn.models._stencil import Shape
from tqnn.models.hosts.pytorch import MAPS, Ledger, constants_of, eager, function_name, tensors_in
from tqnn.models.importers._builder import Builder, UnsupportedLayerError
from tqnn.models.importers._torch_functions import FUNCTIONS, RESHAPES, translate
from tqnn.models.importers._torch_mode import evaluating
from tqnn.runtime import Floats

_TRACED_ROWS = 3
# What may be asked of a tensor without seeing its entries.
_QUESTIONS = {
    *("__get__", "__len__", "__hash__", "__repr__", "__format__", "dim", "ndimension", "numel"),
    *("size", "stride", "is_contiguous", "is_floating_point", "is_complex", "type"),
}


def from_torch(module: Any, X: Floats) -> ClassicalModel:
    """The module as it runs after its ``eval()``. It is left as it was."""
    name = f"this {type(module).__name__}"
    if X.ndim < 2 or any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise ValueError(f"{name} cannot be followed on X")
    with evaluating(module), eager():
        tensors = chain(module.parameters(), module.buffers(), [torch.zeros(0)])
        like = next(tensor for tensor in tensors if tensor.is_floating_point())
        rows = torch.tensor(spread_rows(X), dtype=like.dtype, device=like.device)
        rows = rows.reshape(len(rows), *_input_shape(module, rows[:_TRACED_ROWS]))
        model = _Tracer(rows[:_TRACED_ROWS].clone(), module).trace()
        theirs = _array(module(rows.clone())).copy()
    ours = model.outputs(_array(rows).reshape(len(rows), -1))
    check_outputs(ours, theirs, torch.finfo(rows.dtype).eps, name)
    if rows.ndim > X.ndim == 2:
        warnings.warn(f"the flat rows of X are taken for images {model.input_shape}", stacklevel=6)
    return model.numbered()


def _array(tensor: Any) -> Any:
    return tensor.detach().cpu().double().numpy()


def _input_shape(module: Any, rows: Any) -> Shape:
    """That of the rows; or, if only that runs, the same numbers as grey images or as flat rows."""
    given, size = tuple(rows.shape[1:]), rows[0].numel()
    side = math.isqrt(size)
    others = {1: [(1, side, side)] * (side * side == size), 2: [(1, *given), (size,)]}
    for shape in [given, *others.get(len(given), [(size,)])]:
        try:
            _Scout(rows.reshape(len(rows), *shape).clone(), module).output()
        except UnsupportedLayerError:
            raise
        except (RuntimeError, ValueError, LookupError, TypeError, AssertionError, AttributeError):
            continue
        return shape
    raise ValueError(f"the module fails on rows of shape {given}")


class _Scout(TorchFunctionMode):  # type: ignore[misc]
    """Stops at the first call on the input that has no step, before any weight is copied."""

    def __init__(self, rows: Any, module: Any) -> None:
        super().__init__()
        self._rows, self._module = rows, module
        self._values = WeakIdKeyDictionary({rows: None})

    def output(self) -> Any:
        with self:
            output = self._module(self._rows)
        if not torch.is_tensor(output) or output not in self._values:
            raise UnsupportedLayerError("the output is not one tensor that depends on the input")
        return output

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = function_name(func), kwargs or {}
        if not any(tensor in self._values for tensor in tensors_in([*args, *kwargs.values()])):
            return self._constant(name, func, args, kwargs)
        asks = getattr(func, "__name__", name) in _QUESTIONS
        if asks and not torch.is_tensor(answer := func(*args, **kwargs)):
            return answer
        if name not in FUNCTIONS and name not in RESHAPES:
            raise UnsupportedLayerError(f"there is no step for {name}")
        return self._step(name, func, args, kwargs)

    def _constant(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return func(*args, **kwargs)

    def _step(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not torch.is_tensor(result := func(*args, **kwargs)) or not result.is_floating_point():
            raise UnsupportedLayerError(f"{name} gives something other than real numbers")
        self._values[result] = None
        return result


class _Tracer(_Scout):
    """Adds each call on the input to a model."""

    def __init__(self, rows: Any, module: Any) -> None:
        super().__init__(rows, module)
        self._builder = Builder(tuple(rows.shape[1:]))
        # Each value has its count of changes in place.
        self._values[rows] = rows._version, self._builder.input
        self._census = Census({name: p.numel() for name, p in module.named_parameters()})
        self._ledger = Ledger(constants_of(module), self._census)

    def trace(self) -> ClassicalModel:
        model = self._builder.finish(self._plain(self.output()))
        return replace(model, census=self._census.coverage() if self._census.sizes else None)

    def _constant(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return self._ledger.call(name, func, args, kwargs)

    def _step(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        inputs = list(map(self._plain, args))
        options = {key: self._plain(value) for key, value in kwargs.items()}
        if use := name in MAPS and MAPS[name](self._ledger, *args, **kwargs):
            self._census.mapped(use.names)
            self._census.used(self._ledger.origin(use.bias) or (), BIAS)
        else:
            func = partial(self._noted, name, func)
        result = super()._step(name, func, args, kwargs)
        with self._builder.at(name):
            if result.shape[:1] != self._rows.shape[:1]:
                raise ValueError(f"{name} mixes the rows of a batch, or moves its axis")
            value = translate(self._builder, name, inputs, options, tuple(result.shape[1:]))
        if use and use.given:
            self._builder.mark(use.given.grid())
        self._values[result] = result._version, value
        return result

    def _noted(self, name: str, func: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._ledger.call(name, func, args, kwargs)

    def _plain(self, item: Any) -> Any:
        if not torch.is_tensor(item) or item not in self._values:
            return _array(item) if torch.is_tensor(item) else item
        version, value = self._values[item]
        if item._version != version:
            raise ValueError("it reads a tensor that was changed in place through another view")
        return value
