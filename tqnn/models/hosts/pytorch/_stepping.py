"""The mode that sees each call of a forward pass, and steps in at the layers."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from tqnn.models._coverage import BIAS
from tqnn.models.hosts._host import HostedLayer, Visit
from tqnn.models.hosts._window import Window
from tqnn.models.hosts.pytorch._copying import Copy
from tqnn.models.hosts.pytorch._fused import FUSED
from tqnn.models.hosts.pytorch._ledger import Ledger, Names, function_name
from tqnn.models.hosts.pytorch._maps import MAPS, Use

_SQUASHES = {"softmax", "log_softmax", "sigmoid"}


class View(NamedTuple):
    """Where in a parameter some numbers lie."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


class Register:
    """The layers of a module. A weight that is used at several places is one layer."""

    def __init__(self, own: Copy) -> None:
        self.layers: list[HostedLayer] = []
        self.homes: list[tuple[View | None, View | None]] = []
        """Of each layer's weights and biases, if they are not computed."""
        self.origins: list[Names] = []
        self._census = own.census
        self.parameters = {min(names): tensor for tensor, names in own.constants if names}
        self.parameters |= {name: own.module.get_parameter(name) for name in own.spares}
        self._by_origin: dict[tuple[Names, int], list[int]] = {}

    def find(self, use: Use, *, learning: bool) -> int | None:
        """The number of the layer. None if the call stays classical."""
        weights, alike = use.weights, self._by_origin.get((use.names, use.groups), [])
        view = self._view(weights, use.names)
        for index in alike:
            home, known = self.homes[index][0], torch.from_numpy(self.layers[index].weights)
            if view == home if view and home else torch.equal(weights, known):
                return index
        # More numbers than it is made from are copies, such as one for each row of the batch.
        made_from = sum(self._census.sizes[name] for name in use.names)
        repeated = use.groups > 1 and weights.numel() > made_from
        if repeated or not (weights.numel() and weights.is_floating_point()):
            return None
        if not learning:
            message = f"{min(use.names)} was not used in this way on X, so it stays classical"
            warnings.warn(message, stacklevel=2)
            return None
        self._census.mapped(use.names, weights.numel() if view else None)
        biases = np.zeros(len(weights)) if use.bias is None else use.bias.detach().numpy()
        array = weights.detach().numpy()
        layer = HostedLayer(
            array, biases.astype(array.dtype), name=self._name(use, view), groups=use.groups
        )
        if use.given:
            layer = replace(layer, grid=use.given.grid(), ranges=use.given.ends())
        self.add(layer, use.names, view, self.bias_view(use))
        return len(self.layers) - 1

    def add(self, layer: HostedLayer, origin: Names, home: View | None, bias: View | None) -> None:
        self._by_origin.setdefault((origin, layer.groups), []).append(len(self.layers))
        self.layers.append(layer)
        self.origins.append(origin)
        self.homes.append((home, bias))

    def numbers(self, view: View) -> Any:
        try:
            return self.parameters[view.name].data.as_strided(*view[1:])
        except (KeyError, RuntimeError):
            raise ValueError(f"a layer lies outside the parameter {view.name!r}") from None

    def bias_view(self, use: Use) -> View | None:
        return None if use.bias is None else self._view(use.bias, self.parameters)

    def _view(self, tensor: Any, among: Any) -> View | None:
        memory = tensor.untyped_storage().data_ptr()
        for name in among:
            if self.parameters[name].untyped_storage().data_ptr() == memory:
                offset = tensor.storage_offset() - self.parameters[name].storage_offset()
                return View(name, tuple(tensor.shape), tensor.stride(), offset)
        return None

    def _name(self, use: Use, view: View | None) -> str:
        name = max(sorted(use.names), key=self._census.sizes.__getitem__)
        if view and use.weights.numel() < self._census.sizes[name]:
            first = view.offset // max(view.strides[0], 1)
            return f"{name}[{first}:{first + view.shape[0]}]"
        return name


def _in_place(func: Any) -> bool:
    name = func.__name__.partition(".")[0]
    return bool(name.endswith("_") and not name.endswith("__"))


class Passing(TorchFunctionMode):  # type: ignore[misc]
    """Does nothing. But under any mode torch leaves its fast paths, which treat padding apart."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **kwargs or {})


class Stepping(Passing):
    """For one run."""

    def __init__(self, own: Copy, register: Register, visit: Visit, *, learning: bool) -> None:
        super().__init__()
        self._register, self._visit, self._learning = register, visit, learning
        self._census = own.census
        self._ledger = Ledger(own.constants, own.census if learning else None)
        self._squashed: tuple[Any, int, Any] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = function_name(func), kwargs or {}
        if name in FUSED:
            with self:
                return FUSED[name](*args, **kwargs)
        if name in MAPS and "out" in kwargs:
            out = kwargs.pop("out")
            result = self.__torch_function__(func, types, args, kwargs)
            return result if out is None else out.resize_(result.shape).copy_(result)
        use = MAPS[name](self._ledger, *args, **kwargs) if name in MAPS else None
        if use and not use.data.numel():  # An expert that no row was sent to.
            return func(*args, **kwargs)
        if use and (index := self._register.find(use, learning=self._learning)) is not None:
            result = self.layer(index, use)
            if use.then:
                with self:
                    result = use.then(result)
            return args[0].copy_(result) if _in_place(func) else result
        return self.classical(name, func, args, kwargs)

    def classical(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        scores = args[0].clone() if name in _SQUASHES and _in_place(func) else None
        result = self._ledger.call(name, func, args, kwargs)
        if name in _SQUASHES and args:
            self._squashed = result, result._version, args[0] if scores is None else scores
        return result

    def layer(self, index: int, use: Use) -> Any:
        own = torch.from_numpy(self._register.layers[index].biases)
        sums = self.sums(index, use.prepare(use.data).to(use.weights.dtype), use.window)
        if self._learning:
            self._note_bias(index, use)
        given = torch.zeros_like(own) if use.bias is None else use.bias
        if not torch.equal(given, own):  # The layer has the biases of its first use.
            sums += (given - own).reshape(-1, *[1] * (sums.ndim - 2))
        return use.finish(sums)

    def sums(self, index: int, values: Any, window: Window | None) -> Any:
        return torch.from_numpy(self._visit(index, values.detach().numpy(), window))

    def _note_bias(self, index: int, use: Use) -> None:
        self._census.used(self._ledger.origin(use.bias) or (), BIAS)
        weights, biases = self._register.homes[index]
        if biases != self._register.bias_view(use):
            self._register.homes[index] = weights, None

    def scores(self, output: Any) -> Any:
        """What a softmax or sigmoid made ``output`` from, if that was the last thing done to it."""
        if self._squashed:
            result, version, scores = self._squashed
            same = result.data_ptr() == output.data_ptr() and result.numel() == output.numel()
            if same and result._version == version:
                laid_out = torch.empty_like(result).copy_(scores)
                return laid_out.as_strided(output.shape, output.stride())
        return output


class Differentiating(Stepping):
    """Its visit takes and gives tensors, so that gradients pass through the layers."""

    def sums(self, index: int, values: Any, window: Window | None) -> Any:
        return self._visit(index, values, window)
