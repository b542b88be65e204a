"""Spin coherent states, in the basis m = j, j - 1, ..., -j."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

from tqnn._checks import real_array
from tqnn._types import Complexes, Floats
from tqnn.recoupling._spins import one_doubled


def coherent_state(j: float, theta: ArrayLike, phi: ArrayLike) -> Complexes:
    """``exp(-i phi Jz) exp(-i theta Jy) |j, j>``: spin ``j`` pointing along ``(theta, phi)``.

    The angles broadcast, and the last axis runs over m = j ... -j.

    >>> (abs(coherent_state(1, np.pi / 2, 0)) ** 2).round(2).tolist()
    [0.25, 0.5, 0.25]
    """
    two_j = one_doubled(j, "j")
    half = real_array(theta, "theta")[..., None] / 2
    down = np.arange(two_j + 1)
    cos, sin = np.cos(half), np.sin(half)
    moduli = np.exp(log_moduli(two_j, np.abs(cos), np.abs(sin)))
    signs = np.sign(cos) ** (two_j - down) * np.sign(sin) ** down
    phases = np.exp(-1j * (two_j / 2 - down) * real_array(phi, "phi")[..., None])
    return np.asarray(moduli * signs * phases)


def log_moduli(two_j: int, cos: Floats | float, sin: Floats | float) -> Floats:
    """Logarithms of a coherent state's moduli, from the cosine and sine of half its angle."""
    down = np.arange(two_j + 1)
    up = two_j - down
    log_choices = gammaln(two_j + 1) - gammaln(down + 1) - gammaln(up + 1)
    return np.asarray(0.5 * log_choices + xlogy(up, cos) + xlogy(down, sin))
