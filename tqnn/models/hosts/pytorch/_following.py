"""A run in which each value carries the number of the neuron that it comes from."""

from functools import cache, reduce
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from tqnn.models.hosts._host import Visit
from tqnn.models.hosts._wiring import NOBODY, Wiring
from tqnn.models.hosts.pytorch._copying import Copy
from tqnn.models.hosts.pytorch._ledger import tensors_in
from tqnn.models.hosts.pytorch._maps import Use
from tqnn.models.hosts.pytorch._stepping import Register, Stepping

# Besides those that torch itself marks as pointwise.
_ENTRYWISE = {
    *("batch_norm", "celu", "contiguous", "data", "detach", "double", "elu", "float", "gelu"),
    *("hardsigmoid", "hardswish", "hardtanh", "iadd", "imul", "isub", "itruediv", "leaky_relu"),
    *("mish", "prelu", "radd", "relu6", "rmul", "selu", "softplus", "to", "truediv", "type_as"),
    "within_ranges",
}
_REARRANGING = {
    *("T", "cat", "channel_shuffle", "chunk", "concat", "expand", "flatten", "flip", "getitem"),
    *("mT", "movedim", "narrow", "permute", "reshape", "roll", "select", "slice", "split"),
    *("split_with_sizes", "squeeze", "stack", "swapaxes", "t", "transpose", "unbind"),
    *("unflatten", "unsqueeze", "view"),
}
_REDUCING = {"amax", "mean", "sum"}


@cache
def _is_entrywise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, key) for key in getattr(packet, "overloads", list)()]
    marked = any(torch.Tag.pointwise in overload.tags for overload in overloads)
    return (marked and name not in ("max", "min")) or name in _ENTRYWISE or "dropout" in name


def _keeps_channels(name: str) -> bool:
    return "pool" in name or name.startswith(("upsample", "interpolate", "pad"))


class Following(Stepping):
    """Pooling keeps a channel's neuron, and where two values meet the later neuron goes on."""

    def __init__(self, own: Copy, register: Register, visit: Visit) -> None:
        super().__init__(own, register, visit, learning=False)
        self.wiring, self._labels = Wiring(register.layers), WeakIdKeyDictionary()
        self._read: list[Any] = []  # Kept, so that no two values have one id.

    def layer(self, index: int, use: Use) -> Any:
        self._read.append(use.data)
        labels, result = use.prepare(self._labelled(use.data)), super().layer(index, use)
        own = torch.from_numpy(self.wiring.through(index, labels.numpy(), id(use.data)))
        places = use.window.places(tuple(labels.shape[2:])) if use.window else ()
        own = own.reshape(-1, *[1] * len(places)).expand(len(labels), -1, *places)
        self._labels[result] = use.finish(own)
        return result

    def classical(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        read = tensors_in([*args, *kwargs.values()])
        live = [tensor for tensor in read if self._ledger.origin(tensor) is None]
        result = super().classical(name, func, args, kwargs)
        made = read[:1] if name == "setitem" else tensors_in([result])
        if made and any(tensor in self._labels for tensor in read):
            labels = tensors_in([self._follow(name, func, args, kwargs, live, made[0])])
            for tensor in made:
                self._labels.pop(tensor, None)
            self._labels.update(zip(made, labels, strict=False))
        return result

    def _follow(
        self, name: str, func: Any, args: Any, kwargs: dict[str, Any], live: list[Any], made: Any
    ) -> Any:
        """The labels of a call's results, or None if it mixes values."""
        if not live or not args or (name == "batch_norm" and kwargs.get("training")):
            return None
        if _is_entrywise(name):
            # A value that is spread over others, as the mean in a normalisation is, mixes them.
            if all(t in self._labels or t.shape == made.shape for t in live):
                return reduce(torch.maximum, map(self._labelled, live)).expand(made.shape)
        elif name in _REARRANGING and not any(isinstance(a, torch.dtype) for a in args):
            if isinstance(args[0], list | tuple):
                return func(list(map(self._labelled, args[0])), *args[1:], **kwargs)
            return func(self._labelled(args[0]).contiguous(), *args[1:], **kwargs)
        elif name in _REDUCING or (_keeps_channels(name) and made.ndim > 2):
            labels = self._labelled(args[0])
            axes = (args[1] if len(args) > 1 else kwargs.get("dim", kwargs.get("axis"))) or 0
            axes = np.atleast_1d(axes).tolist() if name in _REDUCING else list(range(2, made.ndim))
            least, most = labels.amin(axes, keepdim=True), labels.amax(axes, keepdim=True)
            one = torch.where(least == most, most, NOBODY)
            if name in _REDUCING:
                return one.reshape(made.shape) if one.numel() == made.numel() else None
            return one.expand(made.shape) if one.shape[:2] == made.shape[:2] else None
        return None

    def _labelled(self, tensor: Any) -> Any:
        return self._labels.get(tensor, torch.tensor(NOBODY)).expand(tensor.shape)
