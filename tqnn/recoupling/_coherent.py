"""Spin coherent states, in the basis m = j, j - 1, ..., -j."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, roots_legendre, xlogy

from tqnn.recoupling._rotations import wigner_d
from tqnn.recoupling._spins import one_doubled
from tqnn.runtime import Complexes, Floats, check_free_memory, real_array


def coherent_state(j: float, theta: ArrayLike, phi: ArrayLike) -> Complexes:
    """``exp(-i phi Jz) exp(-i theta Jy) |j, j>``: spin ``j`` pointing along ``(theta, phi)``.

    Parameters
    ----------
    j : float
        One spin, a non-negative multiple of 1/2.
    theta, phi : array_like
        The polar and the azimuthal angle, in radians. They broadcast.

    Returns
    -------
    complex ndarray, shape (..., 2j + 1)
        A unit vector over m = j ... -j for each pair of angles.

    Examples
    --------
    >>> (abs(coherent_state(1, np.pi / 2, 0)) ** 2).round(2).tolist()
    [0.25, 0.5, 0.25]
    """
    two_j = one_doubled(j, "j")
    half, turn = real_array(theta, "theta")[..., None] / 2, real_array(phi, "phi")[..., None]
    size = 64 * np.broadcast(half, turn).size * (two_j + 1) + 16 * two_j
    check_free_memory(size, "the states", "Use a smaller spin or fewer angles.")
    down = np.arange(two_j + 1)
    cos, sin = np.cos(half), np.sin(half)
    moduli = np.exp(log_moduli(two_j, np.abs(cos), np.abs(sin)))
    signs = np.sign(cos) ** (two_j - down) * np.sign(sin) ** down
    phases = np.exp(-1j * (two_j / 2 - down) * turn)
    return np.asarray(moduli * signs * phases)


def log_moduli(two_j: int, cos: Floats | float, sin: Floats | float) -> Floats:
    """Logarithms of a coherent state's moduli, from the cosine and sine of half its angle."""
    down = np.arange(two_j + 1)
    up = two_j - down
    log_choices = gammaln(two_j + 1) - gammaln(down + 1) - gammaln(up + 1)
    return np.asarray(0.5 * log_choices + xlogy(up, cos) + xlogy(down, sin))


def polar_angles(vectors: Floats) -> tuple[Floats, Floats]:
    """Theta and phi of the vectors along the last axis, with -pi <= phi <= pi."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)


def coherent_intertwiner(colours: Sequence[int], normals: Floats) -> tuple[Complexes, Floats]:
    """The invariant part of a product of coherent states along ``normals``, and its uncertainty."""
    angles = zip(colours, *polar_angles(normals), strict=True)
    states = [coherent_state(colour / 2, theta, phi) for colour, theta, phi in angles]
    product, balanced = reduce(np.multiply.outer, states), _balanced(colours)
    largest = np.abs(product * balanced).max()
    return invariant_part(product, colours), (sum(colours) + 2) * largest * balanced


def invariant_part(
    tensor: Any, colours: Sequence[int], move: Callable[[Any], Any] = np.asarray, xp: Any = np
) -> Any:
    """The average over SU(2) of a tensor of ``xp``, to which ``move`` brings NumPy's arrays.

    It is taken in Euler angles. The two turns about z keep the entries of total m = 0. What is left
    is a polynomial in cos(beta), which Gauss's rule integrates exactly.
    """
    balanced = move(_balanced(colours))
    start = tensor * balanced
    total = xp.zeros_like(start)
    for cosine, weight in zip(*roots_legendre(sum(colours) // 4 + 1), strict=True):
        turned = start
        for colour in colours:  # Each axis moves to the end as it is turned.
            turn = move(wigner_d(colour / 2, 0, np.arccos(cosine), 0))
            turned = xp.tensordot(turned, turn, ([0], [1]))
        total += float(weight) / 2 * turned
    return total * balanced


def _balanced(colours: Sequence[int]) -> Any:
    return sum(np.ix_(*(np.arange(-n, n + 1, 2) for n in colours))) == 0
