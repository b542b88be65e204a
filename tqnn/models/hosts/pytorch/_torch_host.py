"""A torch module as a host."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tqnn.models._coverage import BIAS, Coverage
from tqnn.models.hosts._host import Host, HostedLayer, Visit
from tqnn.models.hosts._rows import Inputs, in_words, stack
from tqnn.models.hosts._selecting import Select, selected
from tqnn.models.hosts._window import Window
from tqnn.models.hosts.pytorch._copying import clone, eager, private_copy
from tqnn.models.hosts.pytorch._following import Following
from tqnn.models.hosts.pytorch._ledger import tensors_in
from tqnn.models.hosts.pytorch._products import multiply
from tqnn.models.hosts.pytorch._program import Replay
from tqnn.models.hosts.pytorch._stepping import Differentiating, Passing, Register, Stepping, View
from tqnn.runtime import Floats, Ints


def _same(output: Any) -> Any:
    return output


class TorchHost(Host):
    stored: object = None
    """What it was made from, if it came from a file."""

    def __init__(self, module: Any, select: Select = None) -> None:
        self.name, self.select = type(module).__name__, select
        self.own = private_copy(module, f"this {self.name}")
        self.register = Register(self.own)
        self.layers, self._users = self.register.layers, set(map(id, module.parameters()))
        arguments = inspect.signature(module.forward).parameters.values()
        needed = [
            a for a in arguments if a.default is a.empty and a.kind <= a.POSITIONAL_OR_KEYWORD
        ]
        self.arity = max(len(needed), 1)

    def run(self, inputs: Inputs, visit: Visit, *, scores: bool) -> NDArray[Any]:
        mode = Stepping(self.own, self.register, visit, learning=self.learning)
        output = self._output(inputs, mode, mode.scores if scores else _same)
        return np.asarray(output.detach().numpy())

    def differentiable(self, inputs: Inputs, visit: Visit, *, scores: bool) -> Any:
        self.own.module.requires_grad_(False)
        mode = Differentiating(self.own, self.register, visit, learning=False)
        return self._output(inputs, mode, mode.scores if scores else _same)

    def original(self, inputs: Inputs) -> NDArray[Any]:
        mode = _Guard(self._users, self.name) if self.learning else Passing()
        return np.array(self._output(inputs, mode).detach().numpy())

    def arguments(self, inputs: Inputs) -> tuple[list[Any], dict[str, Any]]:
        """As the module takes them."""
        real = next(iter(self.own.module.parameters()), torch.zeros(0)).real.dtype
        tensors = {}
        for key, value in inputs.items():
            if isinstance(value, np.ndarray):
                floats = value.dtype.kind == "f" or (self.casts and value.dtype.kind in "iu")
                value = torch.from_numpy(value).to(real if floats else None)
            tensors[key] = value
        places = sorted(key for key in tensors if isinstance(key, int))
        return list(map(tensors.pop, places)), tensors  # type: ignore[return-value]

    def _output(self, inputs: Inputs, mode: Passing, finish: Callable[[Any], Any] = _same) -> Any:
        gradients = isinstance(mode, Differentiating)
        with torch.inference_mode(False), torch.set_grad_enabled(gradients), eager():
            args, kwargs = self.arguments(inputs)
            try:
                with mode:
                    if isinstance(self.own.module, Replay):  # It has made the selection.
                        return self.own.module.run(dict(enumerate(args)) | kwargs, finish)
                    outputs = self.own.module(*args, **kwargs)
                    output = selected(outputs, self.select, torch.is_tensor)
            except (RuntimeError, TypeError, LookupError, AssertionError, AttributeError) as error:
                raise ValueError(
                    f"this {self.name} fails on {in_words(inputs, self.axis)}: {error}. Give X the "
                    "shape and type that the model takes: an array, or a dict of its keyword "
                    "arguments, such as a tokenizer's output"
                ) from error
        if self.learning:
            self.gives_logits = output is getattr(outputs, "logits", None)
        return finish(output)

    def product(self, layer: HostedLayer, values: Floats, window: Window | None) -> Floats:
        if window is None and layer.groups > 1:
            return super().product(layer, values, window)
        x, weights, biases = map(torch.from_numpy, (values, layer.weights, layer.biases))
        return np.asarray(multiply(x, weights, biases, window, layer.groups).numpy())

    def coverage(self) -> Coverage:
        return self.own.census.coverage()

    def owners(self) -> list[Ints]:
        mode = Following(self.own, self.register, self.classical(self.layers))
        self._output(stack(self.example, self.axis), mode)
        return mode.wiring.owners()

    def rebuilt(self, layers: Sequence[HostedLayer]) -> Any:
        """The new numbers go into the parameters. If some have no place there, tqnn steps in."""
        memo: dict[int, Any] = {}
        module = clone(self.own.module, memo)
        places: dict[str, Any] = {
            min(k): memo.get(id(tensor)) for tensor, k in self.own.constants if k
        }
        places |= {name: module.get_parameter(name) for name in self.own.spares}
        pairs = []
        for homes, old, new in zip(self.register.homes, self.layers, layers, strict=True):
            pairs.append((self._place(homes[0], places, set()), new.weights))
            if homes[1] or not np.array_equal(old.biases, new.biases):
                pairs.append((self._place(homes[1], places, {BIAS}), new.biases))
        written = [(place, torch.from_numpy(new)) for place, new in pairs if place is not None]
        for place, new in written:
            place.copy_(new)
        clips = any(layer.ranges is not None for layer in layers)
        # Layers that overlap in a parameter have overwritten each other.
        if clips or len(written) < len(pairs) or not all(torch.equal(*pair) for pair in written):
            module.forward = partial(self._forward_with, tuple(layers))
        for name in self.own.spares:
            if not places[name].any():
                module.get_submodule(name.rpartition(".")[0]).bias = None
        return module

    def _place(self, view: View | None, parameters: dict[str, Any], allowed: set[str]) -> Any:
        """The numbers of a ``view``, unless something classical reads their parameter too."""
        if view is None or self.own.census.uses.get(view.name, set()) - allowed:
            return None
        return parameters[view.name].data.as_strided(view.shape, view.strides, view.offset)

    def _forward_with(self, layers: Sequence[HostedLayer], *args: Any, **kwargs: Any) -> Any:
        mode = Stepping(self.own, self.register, self.classical(layers), learning=False)
        with torch.inference_mode(False), torch.no_grad(), eager(), mode:
            return self.own.module.forward(*args, **kwargs)


class _Guard(Passing):
    """A closure or a global may lead from the copy back to the user's parameters."""

    def __init__(self, users: set[int], name: str) -> None:
        super().__init__()
        self._users, self._name = users, name

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._users.intersection(map(id, tensors_in([*args, *(kwargs or {}).values()]))):
            raise ValueError(
                f"this {self._name} reaches its parameters through a closure or a global, so a "
                "copy of it would not use its own: let forward and its hooks go through self"
            )
        return func(*args, **kwargs or {})
