"""A function of angles with a backward pass of its own, for torch. Importing this imports torch."""

from collections.abc import Callable
from typing import Any

import torch

from tqnn.runtime import real_array


class Adjoint(torch.autograd.Function):  # type: ignore[misc]
    """It keeps the angles alone. Values are in double precision, on the angles' device."""

    @staticmethod
    def forward(context: Any, angles: Any, forward: Callable[..., Any], backward: Any) -> Any:
        context.save_for_backward(angles)
        context.pull_back = backward
        return torch.as_tensor(forward(real_array(angles, "angles")), device=angles.device)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, cotangents: Any) -> tuple[Any, None, None]:
        (angles,) = context.saved_tensors
        gradient = context.pull_back(real_array(angles, "angles"), cotangents.numpy(force=True))
        return torch.as_tensor(gradient).to(angles), None, None
