"""Links that can be differentiated: the one mechanism behind all training at finite spin.

A link holds an angle, whose sine is its share j / J of the largest spin, so no optimiser can push
it out of bounds. The forward pass rounds that to a spin, and adds Gaussian noise with the variance
of a shot. The backward pass takes rounding for the identity, and goes through the noise's deviation
too. So sources learn to sit at the ends of their ranges, where links are certain.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from tqnn.runtime import require

torch = require("torch", "training at finite spin")

Tensor: TypeAlias = Any
Product: TypeAlias = Callable[[Tensor, Tensor], Tensor]
"""From values and weights to a layer's sums, whose axis 1 is that of the neurons."""

# Added to the variance of M, since a root has no derivative at 0.
_LEAST_VARIANCE = 1e-3


def rounded(exact: Tensor) -> Tensor:
    """Whole numbers, with the gradient of what they were rounded from."""
    return exact.detach().round() + (exact - exact.detach())


def up_chances(values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return torch.nn.functional.hardtanh((values - low).div_(high - low), 0.0, 1.0)


def noisy_sums(
    product: Product, two_spins: Tensor, chances: Tensor, shift: Any = None, caution: float = 1.0
) -> Tensor:
    """A semi-classical shot of M, up to a constant, with ``caution`` times its true deviation.

    Its mean is the sum of 2j (chance + shift).
    """
    means = product(chances if shift is None else chances + shift, two_spins)
    variances = product(torch.addcmul(chances, chances, chances, value=-1), two_spins.abs())
    deviations = variances.add_(_LEAST_VARIANCE).sqrt_()
    return torch.addcmul(means, deviations, _normals_like(means), value=caution)


def by_channel(numbers: Tensor, like: Tensor) -> Tensor:
    """A number for each source or neuron, laid along axis 1 of a batch."""
    return numbers.reshape(-1, *[1] * (like.ndim - 2))


def by_link(numbers: Tensor, weights: Tensor) -> Tensor:
    """A number for each source, so that it broadcasts over the weights of all groups."""
    groups = numbers.reshape(-1, weights.shape[1], *[1] * (weights.ndim - 2))
    return groups if len(groups) == 1 else groups.repeat_interleave(len(weights) // len(groups), 0)


def sums_at(chances: Tensor, two_spins: Tensor) -> Tensor:
    """Each neuron's sum of 2j times its sources' ``chances``, which all taps share."""
    return (two_spins * by_link(chances, two_spins)).flatten(1).sum(dim=1)


def to_array(tensor: Tensor) -> Any:
    return tensor.detach().cpu().double().numpy().copy()


def _normals_like(sums: Tensor) -> Tensor:
    """torch draws several times faster into a plain array than into one with its channels last."""
    if sums.is_contiguous():
        return torch.randn_like(sums)
    last = sums.movedim(1, -1)
    return torch.randn_like(last, memory_format=torch.contiguous_format).movedim(-1, 1)
