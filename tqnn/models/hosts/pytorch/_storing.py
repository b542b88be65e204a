"""A torch host as the plain things that a file holds, and the way back."""

import warnings
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from tqnn.models._coverage import Census
from tqnn.models.hosts._host import Host, HostedLayer
from tqnn.models.hosts._rows import stack
from tqnn.models.hosts._selecting import selected
from tqnn.models.hosts._window import Window
from tqnn.models.hosts.pytorch._copying import Copy, clone, eager, private_copy
from tqnn.models.hosts.pytorch._ledger import Names
from tqnn.models.hosts.pytorch._program import WITH_MODEL, Program, Replay
from tqnn.models.hosts.pytorch._stepping import Register, View
from tqnn.models.hosts.pytorch._torch_host import TorchHost
from tqnn.models.hosts.pytorch._tracing import trace
from tqnn.runtime import Floats


class Tensor(NamedTuple):
    name: str | None
    """In the module, if it is a parameter or a buffer."""
    array: NDArray[Any] | int
    """Or the number of an earlier tensor, whose memory it shares."""
    uses: tuple[str, ...] | None
    """Of a parameter: the classical operations that it enters."""


class Layer(NamedTuple):
    name: str
    groups: int
    origin: tuple[str, ...]
    """The parameters that the weights are made from."""
    weights: View | Floats
    """Where they lie in a parameter, unless they are computed."""
    biases: Floats
    bias_home: View | None


class Stored(NamedTuple):
    tensors: list[Tensor]
    layers: list[Layer]
    program: Program | None


def store(host: TorchHost) -> Stored:
    """If the forward pass cannot be traced, there is a warning and no program."""
    register, module = host.register, host.own.module
    if isinstance(host.stored, Stored):
        return host.stored
    named = register.parameters | dict(module.named_buffers())
    layers = [
        Layer(
            layer.name,
            layer.groups,
            tuple(sorted(origin)),
            home or layer.weights,
            layer.biases,
            own,
        )
        for layer, origin, (home, own) in zip(
            host.layers, register.origins, register.homes, strict=True
        )
    ]

    try:
        # Tracing may leave its stand-ins in a module's caches, so it gets a module of its own.
        tensors = list(named.values())
        shell = clone(module, {id(tensor): tensor for tensor in tensors})
        args, kwargs = host.arguments(stack(host.example[[0, 1, 0]], host.axis))
        with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad(), eager():
            warnings.simplefilter("ignore")
            program = trace(
                shell,
                dict(enumerate(args)) | kwargs,
                lambda outputs: selected(outputs, host.select, torch.is_tensor),
                host.axis,
                tensors,
                any_image=all(layer.weights.ndim > 2 for layer in host.layers),
            )
        stored = Stored(_described(host, list(named), tensors), layers, program)
        _check(host, restore(stored, host))
    except Exception as error:  # Tracing runs the user's code, and fails in many ways.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        warnings.warn(
            f"the file gets the spins and weights of this {host.name}, but not its steps, which "
            f"cannot be traced ({cause}). Its shots will need them. {WITH_MODEL}",
            stacklevel=6,
        )
        return Stored(_described(host, list(named), list(named.values())), layers, None)
    return stored


def _described(host: TorchHost, names: list[str], tensors: list[Any]) -> list[Tensor]:
    """The first tensors have ``names``."""
    found, places = [], dict[Any, int]()
    for number, (name, tensor) in enumerate(zip_longest(names, tensors)):
        first = places.setdefault(
            (tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()), number
        )
        uses = tuple(sorted(host.own.census.uses.get(name, ())))
        array = first if first < number else tensor.detach().numpy()
        found.append(Tensor(name, array, uses if name in host.register.parameters else None))
    return found


def restore(stored: Stored, like: Host, model: Any = None) -> TorchHost:
    """With all else that ``like`` has learnt. It runs the program, or a copy of a ``model``."""
    tensors: list[Any] = []
    for _, array, uses in stored.tensors:
        tensor = tensors[array].data if isinstance(array, int) else torch.from_numpy(array)
        tensors.append(tensor if uses is None else nn.Parameter(tensor, requires_grad=False))
    pairs = list(zip(stored.tensors, tensors, strict=True))
    if model is None:
        named = {str(each.name): tensor for each, tensor in pairs if each.uses is not None}
        constants = [(t, Names([] if each.uses is None else [str(each.name)])) for each, t in pairs]
        module = Replay(tensors, stored.program, (like.axis, like.output_axis))
        own = Copy(module, constants, Census({k: t.numel() for k, t in named.items()}), [])
    else:
        own = private_copy(model, f"this {type(model).__name__}")
        _fill(own, {each.name: tensor for each, tensor in pairs if each.name}, like.name)
    for name, _, uses in stored.tensors:
        own.census.uses[name or ""].update(uses or ())
    host = TorchHost.__new__(TorchHost)
    vars(host).update(vars(like), own=own, stored=stored, learning=False)
    host.register = register = Register(own)
    for name, groups, origin, weights, biases, bias_home in stored.layers:
        home = weights if isinstance(weights, View) else None
        for view in filter(None, (home, bias_home)):
            register.numbers(view)
        array = register.numbers(weights).numpy() if isinstance(weights, View) else weights
        layer = HostedLayer(array, biases, name=name, groups=groups)
        register.add(layer, Names(origin), home, bias_home)
    host.layers = register.layers
    return host


def _fill(own: Copy, saved: dict[str, Any], name: str) -> None:
    """The module gets the file's numbers, whatever its own are."""
    held = Register(own).parameters | dict(own.module.named_buffers())
    for key in sorted(held.keys() | saved.keys()):
        shapes = [tuple(each[key].shape) if key in each else "none" for each in (saved, held)]
        if shapes[0] != shapes[1] or saved[key].dtype != held[key].dtype:
            raise ValueError(
                f"model is not built like the {name} that was saved, or has another precision: "
                f"for {key!r} the file has the shape {shapes[0]}, and the module {shapes[1]}"
            )
        held[key].data.copy_(saved[key])


def _check(host: TorchHost, other: TorchHost) -> None:
    """On other rows than were traced, both meet the same layers and give the same output."""
    runs = []
    for each in (host, other):
        met: set[int] = set()

        def visit(index: int, values: Floats, window: Window | None, met: Any = met) -> Floats:
            met.add(index)
            return host.product(host.layers[index], values, window)

        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            runs.append((each.run(stack(host.example[::-1], host.axis), visit, scores=True), met))
    (theirs, all_met), (ours, met) = runs
    if met != all_met or not np.allclose(ours, theirs, 1e-4, 1e-4 * np.abs(theirs).max()):
        raise ValueError("the trace gives other outputs than the module")
