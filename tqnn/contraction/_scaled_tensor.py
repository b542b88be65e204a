"""A result that has gradients. Importing this imports torch."""

import math
from typing import Any

import torch

# Past this power of two, every double has become 0 or infinite.
_FARTHEST = 2040


class ScaledTensor(torch.Tensor):  # type: ignore[misc]
    """An ordinary tensor, which also has the parts of a ``ScaledArray`` or an ``Amplitude``.

    They keep a value that lies beyond the float range, and pass gradients too.
    """

    # As with a Parameter, whatever is computed from it is a plain tensor.
    __torch_function__ = torch.nn.Parameter.__torch_function__

    mantissa: Any
    exponent: Any
    rel_error: float
    """For a closed spin network, as its ``Amplitude`` has it."""

    @classmethod
    def of(cls, mantissa: Any, exponent: Any) -> "ScaledTensor":
        half = exponent.clamp(-_FARTHEST, _FARTHEST).double() / 2
        value = mantissa * torch.exp2(half.floor()) * torch.exp2(half.ceil())
        made: ScaledTensor = value.as_subclass(cls)
        made.mantissa, made.exponent = mantissa, exponent
        return made

    @property
    def log_abs(self) -> Any:
        return self.mantissa.abs().log() + self.exponent.double() * math.log(2)

    @property
    def phase(self) -> Any:
        return self.mantissa.sgn()

    def to_array(self) -> Any:
        return self.as_subclass(torch.Tensor)
