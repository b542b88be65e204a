"""Activation functions, written once for NumPy and CuPy."""

from collections.abc import Callable
from typing import Any

from tqnn._types import DeviceArray

ACTIVATIONS: dict[str, Callable[[Any, DeviceArray], DeviceArray]] = {
    "relu": lambda xp, z: xp.maximum(z, 0.0),
    "tanh": lambda xp, z: xp.tanh(z),
    "logistic": lambda xp, z: 1 / (1 + xp.exp(xp.minimum(-z, 709.0))),
    "step": lambda xp, z: (z > 0).astype("float64"),
    "identity": lambda xp, z: z,
}
