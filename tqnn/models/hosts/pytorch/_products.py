"""A layer's product, on tensors."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tqnn.models.hosts._channels import swap_channels
from tqnn.models.hosts._window import Window


def multiply(x: Any, weights: Any, biases: Any, window: Window | None, groups: int) -> Any:
    """With the shapes of a ``Visit``. The ``biases`` may be None."""
    if window is None and groups == 1:
        return functional.linear(x, weights, biases)
    if window is None:
        return torch.conv1d(x[..., None], weights[..., None], biases, groups=groups)[..., 0]
    extra, axes = np.subtract(window.after, window.before), len(window.size)
    options = {"stride": window.stride, "padding": window.before, "dilation": window.dilation}
    if window.transposed:
        weights, options["output_padding"] = swap_channels(weights, groups), (*-extra,)
    elif extra.any():
        x = functional.pad(x, [int(n) for more in extra[::-1] for n in (0, more)])
    convolve = getattr(functional, f"conv{'_transpose' * window.transposed}{axes}d")
    return convolve(x, weights, biases, groups=groups, **options)
