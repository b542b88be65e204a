"""Which tensors of a forward pass are constant, and which parameters each is made from.

So a weight is known however it was made: sliced, transposed, masked or normalised.
"""

import weakref
from collections.abc import Iterable
from typing import Any, TypeAlias

import torch

from tqnn.models._coverage import Census

Names: TypeAlias = frozenset[str]
Constants: TypeAlias = list[tuple[Any, Names]]

# These take no entries from their second tensor.
_ONLY_THE_FIRST = {"to", "type_as", "view_as", "expand_as", "reshape_as"}


def constants_of(module: Any) -> Constants:
    """The tensors that a module holds. Each parameter has its name, and the others none."""
    held = (value for part in module.modules() for value in vars(part).values())
    others = [(tensor, Names()) for tensor in (*module.buffers(), *tensors_in(held))]
    return [*others, *((tensor, Names([name])) for name, tensor in module.named_parameters())]


def function_name(func: Any) -> str:
    """One for a function, its method, its operator and its ATen overloads; or an attribute's."""
    name = getattr(func, "__name__", str(func)).partition(".")[0]
    return str(getattr(func.__self__, "__name__", name) if name == "__get__" else name.strip("_"))


def tensors_in(items: Iterable[Any]) -> list[Any]:
    found = []
    for item in items:
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, list | tuple):
            found += [entry for entry in item if isinstance(entry, torch.Tensor)]
    return found


def _version(tensor: Any) -> int:
    """It counts changes in place, through any view."""
    return 0 if tensor.is_inference() else int(tensor._version)


class Ledger:
    """For one run. It keeps no tensor alive."""

    def __init__(self, constants: Constants, census: Census | None) -> None:
        self._known: dict[int, tuple[Any, int, Names]] = {}
        self._census = census
        for tensor, names in constants:
            self._enter(tensor, names)

    def origin(self, tensor: Any) -> Names | None:
        """The parameters that a constant is made from. None if it may depend on the input."""
        if (entry := self._known.get(id(tensor))) is None:
            return None
        reference, version, names = entry
        return names if reference() is tensor and version == _version(tensor) else None

    def call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Make a classical call. Its results are constant if all that it reads is."""
        read = tensors_in(args[:1] if name in _ONLY_THE_FIRST else [*args, *kwargs.values()])
        blank = name.startswith("new") or name.endswith("_like")
        origins = [] if blank else list(map(self.origin, read))
        result = func(*args, **kwargs)
        made = read[:1] if name == "setitem" else tensors_in([result])
        names = Names().union(*filter(None, origins))
        if None not in origins and name != "embedding":
            for tensor in made:
                self._enter(tensor, names)
        elif made and self._census:
            self._census.used(names, name)
        return result

    def _enter(self, tensor: Any, names: Names) -> None:
        self._known[id(tensor)] = weakref.ref(tensor), _version(tensor), names
