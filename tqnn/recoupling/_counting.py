"""How many ways a list of spins can couple."""

import math
from collections.abc import Sequence

import numpy as np

from tqnn.runtime import Bools, Floats, Ints, compiled, interruptibly, make_budget

_NEGLIGIBLE = 1e-16
_FEW, _LARGE = 8, 2**14


def has_invariant(two_spins: Sequence[int]) -> bool:
    """Whether the spins can couple to 0."""
    total = sum(two_spins)
    return total % 2 == 0 and 2 * max(two_spins, default=0) <= total


def log_invariant_count(two_spins: Sequence[int]) -> float:
    """The logarithm of the number of intertwiners of the spins; -inf if they have none.

    >>> round(math.exp(log_invariant_count([1, 1, 1, 1])))
    2
    """
    if not has_invariant(two_spins):
        return -math.inf
    if len(two_spins) <= 3:
        return 0.0
    largest, *others = sorted(two_spins, reverse=True)
    make_budget(advice="Use smaller spins.").check_memory(
        200 * sum(others), "counting intertwiners"
    )
    # The others must couple to the largest spin j: their states of M = j, less those of j + 1.
    states = np.ones(1, object)
    for colour in others:
        sums = np.cumsum(np.append(states, [0] * colour))
        states = sums - np.append([0] * (colour + 1), sums[: len(states) - 1]).astype(object)
    down = (sum(others) - largest) // 2
    return math.log(states[down] - (states[down - 1] if down else 0))


def log_coupling_count(two_spins: Ints) -> float:
    """The logarithm of the number of irreducible parts in the tensor product of the spins.

    Each part has exactly one state of least ``|M|``, so this counts those states. Of a matrix, it
    is the sum over the rows.

    >>> round(math.exp(log_coupling_count(np.array([1, 1, 1, 1]))))  # 0, 0, 1, 1, 1, 2
    6
    """
    rows = np.sort(np.ascontiguousarray(np.atleast_2d(two_spins), np.int64), axis=1)
    # A few links may need as many angles as they have states, so large ones are counted apart.
    apart = (np.count_nonzero(rows, axis=1) <= _FEW) & (rows[:, -1:] > _LARGE).any(axis=1)
    counted, rows = sum(map(_log_count_of_few, rows[apart, -_FEW:].tolist())), rows[~apart]
    time = 100 * rows.size + 10 * len(rows) * int(rows[:, -1:].max(initial=0))
    return counted + float(interruptibly(time, _log_coupling_counts, rows).sum())


def _log_count_of_few(two_spins: list[int]) -> float:
    """The ways to lower the spins by half their sum, less those that lower some of them too far."""
    terms = [(1, sum(two_spins) // 2)]
    for colour in two_spins:
        terms += [(-sign, left - colour - 1) for sign, left in terms if left > colour]
    bars = len(two_spins) - 1
    return math.log(sum(sign * math.comb(left + bars, bars) for sign, left in terms))


@compiled
def _log_coupling_counts(rows: Ints, stop: Bools) -> Floats:
    """Each row ascends."""
    counts = np.zeros(len(rows))
    dimensions, repeats = np.empty(rows.shape[1]), np.empty(rows.shape[1], np.int64)
    for number in range(len(rows)):
        kinds, links, last = 0, 0, 0
        for colour in rows[number]:
            if colour > last:
                dimensions[kinds], repeats[kinds], last = colour + 1, 0, colour
                kinds += 1
            if colour:
                repeats[kinds - 1] += 1
                links += 1
        if links == 2:
            counts[number] = math.log(dimensions[0])
        elif links > 2:
            sizes, times = dimensions[:kinds], repeats[:kinds]
            share = _share_of_least(sizes, times, rows[number].sum(), stop)
            counts[number] = np.sum(times * np.log(sizes)) + math.log(share)
    return counts


@compiled
def _share_of_least(dimensions: Floats, repeats: Ints, total: int, stop: Bools) -> float:
    """Of all states, those of least ``|M|``: a mean over angles of the normalised characters."""
    # M is sub-Gaussian, so what wraps around a period of 10 standard deviations is below 1e-21.
    deviation = math.sqrt(np.sum(repeats * (dimensions**2 - 1)) / 12)
    period = min(total, math.ceil(10 * deviation) + 2) | 1
    # Turning each phase on by its step is far quicker than taking its sine at each angle.
    steps = np.exp(1j * np.pi / period * dimensions)
    phases, inverses, share = steps.copy(), 1 / dimensions, 1.0
    for angle in range(1, period // 2 + 1):
        half = np.pi / period * angle
        product, envelope, cosecant = 1.0, 1.0, 1 / math.sin(half)
        for kind in range(len(steps)):
            ceiling = inverses[kind] * cosecant
            character = phases[kind].imag * ceiling
            phases[kind] *= steps[kind]
            # A character falls steadily in its main lobe, and its side lobes stay below 1/3.
            bound, times = min(ceiling, max(character, 1 / 3)), repeats[kind]
            product *= character if times == 1 else character**times
            envelope *= bound if times == 1 else bound**times
        share += 2 * product * math.cos(total % 2 * half)
        if period * envelope < _NEGLIGIBLE or stop[0]:
            break
    return share / period
