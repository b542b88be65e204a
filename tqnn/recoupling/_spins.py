"""Spins at the boundary: ``j`` outside, the integer ``two_j`` inside."""

from typing import Any

import numpy as np

from tqnn._checks import real_array
from tqnn._types import Ints


def doubled(value: Any, name: str, *, signed: bool = False) -> Ints:
    """Twice ``value``, whose entries must be half-integers, and negative only if ``signed``.

    >>> doubled([0.5, 2], "j").tolist()
    [1, 4]
    """
    twice = 2 * real_array(value, name)
    wrong = (twice != np.rint(twice)) | (np.abs(twice) > 2**52)
    if not signed:
        wrong |= twice < 0
    if wrong.any():
        kind = "multiple" if signed else "non-negative multiple"
        raise ValueError(f"{name} must be a {kind} of 1/2, not {np.extract(wrong, twice)[0] / 2}")
    return np.asarray(twice, dtype=np.int64)


def admissible(two_a: int, two_b: int, two_c: int) -> bool:
    """Whether the three spins can meet at a node."""
    return abs(two_a - two_b) <= two_c <= two_a + two_b and (two_a + two_b + two_c) % 2 == 0


def is_projection(two_m: int, two_j: int) -> bool:
    """Whether ``m`` is one of ``j, j - 1, ..., -j``."""
    return abs(two_m) <= two_j and (two_j + two_m) % 2 == 0
