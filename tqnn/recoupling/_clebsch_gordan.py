"""Clebsch-Gordan coefficients <j1 m1; j2 m2 | j m>, with Condon and Shortley's signs.

Single coefficients come from Racah's sum in exact integers. Whole columns come from a
three-term recurrence, as logarithms, because their tails leave the float range.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tqnn._compiled import compiled
from tqnn._types import Floats
from tqnn.recoupling._spins import admissible, doubled, is_projection


def clebsch_gordan(
    j1: ArrayLike, j2: ArrayLike, j: ArrayLike, m1: ArrayLike, m2: ArrayLike, m: ArrayLike
) -> Any:
    """<j1 m1; j2 m2 | j m>, rounded from its exact value; 0 where a selection rule forbids it.

    Arrays broadcast, and scalars give a float.

    >>> round(clebsch_gordan(0.5, 0.5, 0, 0.5, -0.5, 0) ** 2, 12)
    0.5
    """
    spins = [doubled(*pair) for pair in ((j1, "j1"), (j2, "j2"), (j, "j"))]
    projections = [doubled(*pair, signed=True) for pair in ((m1, "m1"), (m2, "m2"), (m, "m"))]
    cases = np.broadcast(*spins, *projections)
    values = np.array([_racah(*map(int, case)) for case in cases]).reshape(cases.shape)
    return values if values.ndim else float(values)


def _racah(two_j1: int, two_j2: int, two_j: int, two_m1: int, two_m2: int, two_m: int) -> float:
    pairs = ((two_m1, two_j1), (two_m2, two_j2), (two_m, two_j))
    allowed = admissible(two_j1, two_j2, two_j) and all(is_projection(*pair) for pair in pairs)
    if not allowed or two_m1 + two_m2 != two_m:
        return 0.0
    a = (two_j1 + two_j2 - two_j) // 2
    b, c = two_j1 - a, two_j2 - a
    down, up = (two_j1 - two_m1) // 2, (two_j2 + two_m2) // 2
    first, last = max(0, down - b, up - c), min(a, down, up)
    term = (-1) ** first * math.comb(a, first) * math.comb(b, down - first)
    term *= math.comb(c, up - first)
    total = 0
    for k in range(first, last + 1):
        total += term
        term *= -(a - k) * (down - k) * (up - k)
        term //= (k + 1) * (b - down + k + 1) * (c - up + k + 1)
    states = math.prod(math.comb(n, (n + two_z) // 2) for two_z, n in pairs)
    square = Fraction(
        total**2 * math.comb(two_j1, a) * math.comb(two_j2, a),
        math.comb(two_j + a + 1, a) * states,
    )
    # The square underflows long before the coefficient does.
    halvings = max(0, square.denominator.bit_length() - square.numerator.bit_length()) // 2
    return math.ldexp(math.sqrt(square * 4**halvings), -halvings) * (-1 if total < 0 else 1)


@compiled
def coupling_column(two_j1: int, two_j2: int, two_j: int, two_m: int) -> tuple[int, Floats, Floats]:
    """The state ``|j m>`` over ascending ``m2``: the first ``two_m2``, logarithms and signs.

    The spins must be admissible and ``m`` a projection of ``j``. The column is the eigenvector
    of the tridiagonal matrix of J^2. Its recurrence is stable only while the entries grow, so it
    runs inward from both ends and the halves meet at a peak.
    """
    first = max(-two_j2, two_m - two_j1)
    size = (min(two_j2, two_m + two_j1) - first) // 2 + 1
    # Four times J^2 - j (j + 1); ``hop[i]`` joins entries i - 1 and i.
    diagonal, hop = np.empty(size), np.zeros(size + 1)
    casimirs = two_j1 * (two_j1 + 2) + two_j2 * (two_j2 + 2) - two_j * (two_j + 2)
    for i in range(size):
        two_m2 = first + 2 * i
        two_m1 = two_m - two_m2
        diagonal[i] = casimirs + 2 * two_m1 * two_m2
        lowering = float((two_j1 + two_m1) * (two_j1 - two_m1 + 2))
        hop[i + 1] = math.sqrt(lowering * ((two_j2 - two_m2) * (two_j2 + two_m2 + 2)))

    logs, signs = np.zeros(size), np.ones(size)
    peak, inverse = 0, 0.0
    while peak < size - 1:
        ratio = -(diagonal[peak] + hop[peak] * inverse) / hop[peak + 1]
        if abs(ratio) <= 1:
            break
        logs[peak + 1] = logs[peak] + math.log(abs(ratio))
        signs[peak + 1] = signs[peak] * math.copysign(1.0, ratio)
        peak, inverse = peak + 1, 1 / ratio

    joint_log, joint_sign = logs[peak], signs[peak]
    above, here, scale = 0.0, 1.0, 0.0
    for i in range(size - 1, peak - 1, -1):
        logs[i] = scale + math.log(abs(here)) if here != 0 else -math.inf
        signs[i] = math.copysign(1.0, here)
        if i > peak:
            above, here = here, -(diagonal[i] * here + hop[i + 1] * above) / hop[i]
            if abs(here) > 1e100:
                above, here, scale = above / 1e100, here / 1e100, scale + math.log(1e100)
    # The lower half keeps its signs: the entry of largest m1 is positive.
    shift, flip = joint_log - logs[peak], joint_sign * signs[peak]
    norm, top = 0.0, joint_log
    for i in range(peak, size):
        logs[i] += shift
        signs[i] *= flip
        top = max(top, logs[i])
    for i in range(size):
        norm += math.exp(2 * (logs[i] - top))
    for i in range(size):
        logs[i] -= top + 0.5 * math.log(norm)
    return first, logs, signs
