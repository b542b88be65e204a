"""The host's own copy of a module, so that the user's is never run or changed."""

import copy
import sys
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import nn

from tqnn.models._coverage import Census
from tqnn.models.hosts.pytorch._ledger import Constants, Names, constants_of, tensors_in

_TABLES = nn.Embedding, nn.EmbeddingBag


class Copy(NamedTuple):
    module: Any
    constants: Constants
    census: Census
    spares: list[str]
    """The names of the biases that the source does not have."""


def eager() -> Any:
    """A compiled module runs as it was written. Without one, the compiler is not even imported."""
    compiling = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if compiling else nullcontext()


def clone(module: Any, memo: dict[int, Any] | None = None) -> Any:
    """A deep copy, also of a pruned module, which keeps a weight that autograd will not copy."""
    memo = {} if memo is None else memo
    for tensor in tensors_in(value for part in module.modules() for value in vars(part).values()):
        if not tensor.is_leaf:
            memo[id(tensor)] = tensor.detach().clone()
    with torch.inference_mode(False):
        return copy.deepcopy(module, memo)


def private_copy(source: Any, name: str) -> Copy:
    """On the CPU, in evaluation mode, and in single precision unless it is all in double."""
    if any(isinstance(part, torch.jit.ScriptModule) for part in source.modules()):
        raise ValueError(f"{name} holds TorchScript, which cannot be followed: export it to ONNX")
    memo: dict[int, Any] = {}
    try:
        module = clone(source, memo)
        double = all(p.dtype == torch.float64 for p in module.parameters() if p.is_floating_point())
        module.cpu().to(torch.float64 if double else torch.float32).eval()
    except (RuntimeError, TypeError, AttributeError) as error:
        raise ValueError(f"tqnn needs its own copy of {name}, and copying fails: {error}") from None
    for tensor in module.parameters():  # A file has them so, and layers are known by their places.
        tensor.data = tensor.data.contiguous()
    ties = _untie_tables(module)
    named = {id(tensor): (key, tensor) for key, tensor in module.named_parameters()}
    # Layers in a plain list are not registered, but they act all the same.
    for tensor in memo.values():
        if isinstance(tensor, nn.Parameter) and id(tensor) not in named:
            named[id(tensor)] = f"unregistered parameter {len(named)}", tensor
    census = Census({key: tensor.numel() for key, tensor in named.values()}, ties)
    spares = _add_biases(module)
    others = [(tensor, Names()) for tensor, _ in constants_of(module)]
    trained = [(tensor, Names([key])) for key, tensor in named.values()]
    return Copy(module, others + trained, census, spares)


def _untie_tables(module: Any) -> dict[str, str]:
    """A table that is also a layer's weight gets a parameter of its own, on the same memory."""
    elsewhere = {
        id(tensor): f"{path}.{key}".lstrip(".")
        for path, part in module.named_modules()
        for key, tensor in part.named_parameters(recurse=False)
        if not isinstance(part, _TABLES)
    }
    ties = {}
    for path, part in module.named_modules():
        if isinstance(part, _TABLES) and (other := elsewhere.get(id(part.weight))):
            part.weight = nn.Parameter(part.weight.data, part.weight.requires_grad)
            ties[f"{path}.weight"] = other
    return ties


def _add_biases(module: Any) -> list[str]:
    """Zeros where a layer has none, in which a classical limit can correct for rounding."""
    spares = []
    for path, part in module.named_modules():
        size = getattr(part, "out_features", getattr(part, "out_channels", 0))
        if isinstance(part, nn.Linear | nn.modules.conv._ConvNd) and part.bias is None:
            part.bias = nn.Parameter(part.weight.new_zeros(size))
            spares.append(f"{path}.bias".lstrip("."))
    return spares
