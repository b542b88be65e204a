"""What a layer of ``tqnn.nn`` tells whoever follows its forward pass."""

from typing import Any, NamedTuple

import torch
from torch.overrides import handle_torch_function, has_torch_function

from tqnn.models._weighted import Grid
from tqnn.runtime import Floats


class Given(NamedTuple):
    """The attribute ``given`` of weights that stand for spins. Its tensors are the layer's."""

    spin: float
    two_spins: Any
    ranges: Any

    def grid(self) -> Grid:
        peaks = self.two_spins.detach().abs().flatten(1).amax(1).cpu().double().numpy()
        return Grid(self.spin, peaks / (2 * self.spin))

    def ends(self) -> Floats:
        return self.ranges.cpu().double().numpy().copy()  # type: ignore[no-any-return]


def within_ranges(values: Any, low: Any, high: Any) -> Any:
    """``clamp`` under a name of its own: a clamp of the user's is no reason to fix a range."""
    if not torch.compiler.is_compiling() and has_torch_function((values,)):
        return handle_torch_function(within_ranges, (values,), values, low, high)
    return torch.clamp(values, low, high)
