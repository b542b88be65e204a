"""How many ways a list of spins can couple."""

import math

import numpy as np

from tqnn._types import Ints

_NEGLIGIBLE = 1e-16


def log_coupling_count(two_spins: Ints) -> float:
    """The logarithm of the number of irreducible parts in the tensor product of the spins.

    Each part has exactly one state of least ``|M|``, so this counts those states. Their share of
    all states is a mean over angles of the product of the normalised characters.

    >>> round(math.exp(log_coupling_count(np.array([1, 1, 1, 1]))))  # 0, 0, 1, 1, 1, 2
    6
    """
    dimensions, repeats = np.unique(two_spins[two_spins > 0] + 1.0, return_counts=True)
    if repeats.sum() < 2:
        return 0.0
    if repeats.sum() == 2:
        return math.log(dimensions[0])
    total = int(two_spins.sum())
    # M is sub-Gaussian, so what wraps around a period of 10 standard deviations is below 1e-21.
    deviation = math.sqrt(repeats @ (dimensions**2 - 1) / 12)
    period = min(total, math.ceil(10 * deviation) + 2) | 1
    share, start = 1.0, 1
    while start <= period // 2:
        stop = min(start + min(max(start, 16), 4096), period // 2 + 1)
        half = np.pi / period * np.arange(start, stop)
        ceilings = 1 / (dimensions * np.sin(half)[:, None])
        characters = np.sin(dimensions * half[:, None]) * ceilings
        share += 2 * np.prod(characters**repeats, axis=1) @ np.cos(total % 2 * half)
        # A character falls steadily in its main lobe, and its side lobes stay below 1/3.
        envelope = np.minimum(ceilings[-1], np.maximum(characters[-1], 1 / 3))
        if period * np.prod(envelope**repeats) < _NEGLIGIBLE:
            break
        start = stop
    return float(repeats @ np.log(dimensions)) + math.log(share / period)
