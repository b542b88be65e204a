"""A function of angles with a backward pass of its own, for torch. Importing this imports torch."""

from collections.abc import Callable
from typing import Any

import torch

from tqnn.runtime import real_array


class Adjoint(torch.autograd.Function):  # type: ignore[misc]
    """It keeps the angles alone. Values are in double precision, on the angles' device."""

    @staticmethod
    def forward(angles: Any, forward: Callable[..., Any], _: Callable[..., Any]) -> Any:
        return torch.as_tensor(forward(real_array(angles, "angles")), device=angles.device)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], _: Any) -> None:
        angles, _, context.pull_back = inputs
        context.save_for_backward(angles)

    @staticmethod
    def backward(context: Any, cotangents: Any) -> tuple[Any, None, None]:
        return _PullBack.apply(*context.saved_tensors, cotangents, context.pull_back), None, None


class _PullBack(torch.autograd.Function):  # type: ignore[misc]
    """A function of its own, or torch would take second derivatives for 0."""

    @staticmethod
    def forward(angles: Any, cotangents: Any, pull_back: Callable[..., Any]) -> Any:
        gradient = pull_back(real_array(angles, "angles"), cotangents.numpy(force=True))
        return torch.as_tensor(gradient).to(angles)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def backward(*_: Any) -> None:
        raise RuntimeError(
            "an ExchangeCircuit has first derivatives alone: for second ones, take differences of "
            "its gradients"
        )
