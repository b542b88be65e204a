"""The order of channels in the weight of a transposed convolution, the same in every host."""

from typing import Any


def swap_channels(weight: Any, groups: int) -> Any:
    """Between a layer's weights and those of a transposed convolution: an array or a tensor."""
    grouped = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    return grouped.reshape(-1, *grouped.shape[2:])
