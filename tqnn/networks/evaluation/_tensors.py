"""The tensors of links, nodes and open ends, each with its uncertainty.

A link is a wire: it takes a ket from its tail, applies its holonomy and hands it to its head. A
node is an invariant tensor, with the metric on each link that leaves it. A node's ``star`` lists
its half-edges, of which the even ones are tails.
"""

import math
from functools import lru_cache

import numpy as np

from tqnn.contraction import Table
from tqnn.networks.evaluation._magnetic import node_table, reversed_tails, with_metric
from tqnn.recoupling import Theory, can_meet, coherent_intertwiner, representation
from tqnn.runtime import Complexes, Floats

COHERENT_BYTES = 96
"""For each entry, while a coherent intertwiner is made."""
BASIS_BYTES = 32
"""The same for each intertwiner of a superposition."""


def wire(colour: int, element: Complexes | None) -> Table:
    """With rows at the tail."""
    if element is None:
        return np.eye(colour + 1), np.zeros((colour + 1, colour + 1))
    if colour == 1:
        return element.T, 3.0 * (element.T != 0)
    return representation(colour, element).T, np.full((colour + 1, colour + 1), colour + 2.0)


def trivalent(triple: list[int], star: list[int]) -> Table:
    """A missing link is -1 in the star."""
    values, uncertainties = node_table(triple, [half % 2 == 0 for half in star])
    shape = values.shape[: 3 - star.count(-1)]
    if len(shape) == 2:
        values *= math.sqrt(triple[0] + 1)
        uncertainties *= math.sqrt(triple[0] + 1)
    return values.reshape(shape), uncertainties.reshape(shape)


def coherent(colours: list[int], normals: Floats, star: list[int]) -> Table:
    values, uncertainties = coherent_intertwiner(colours, normals)
    tails = [half % 2 == 0 for half in star]
    return with_metric(values, tails), reversed_tails(uncertainties, tails)


def superposed(colours: list[int], amplitudes: Complexes, star: list[int]) -> Table:
    values, uncertainties = basis(colours, star)
    return values @ amplitudes, uncertainties @ np.abs(amplitudes)


def basis(colours: list[int], star: list[int]) -> Table:
    make = _basis if max(colours) <= 2 else _basis.__wrapped__
    return make(tuple(colours), tuple(half % 2 == 0 for half in star))


def end(state: Complexes, half: int) -> Table:
    """A ket at a tail, and a bra at a head."""
    return state.conj() if half % 2 else state, np.abs(state)


@lru_cache(maxsize=64)
def _basis(colours: tuple[int, ...], tails: tuple[bool, ...]) -> Table:
    """The intertwiners of four links along a last axis, by the spin of the first two."""
    a, b, c, d = colours
    channels = range(abs(a - b), a + b + 1, 2)
    values, uncertainties = np.zeros((2, a + 1, b + 1, c + 1, d + 1, len(channels)))
    for place, k in enumerate(channels):
        if can_meet(k, c, d, Theory().most):
            left, left_error = node_table((a, b, k), (*tails[:2], True))
            right, right_error = node_table((k, c, d), (False, *tails[2:]))
            errors = np.tensordot(left_error, abs(right), 1)
            errors += np.tensordot(abs(left), right_error, 1)
            values[..., place] = math.sqrt(k + 1) * np.tensordot(left, right, 1)
            uncertainties[..., place] = math.sqrt(k + 1) * errors
    return values, uncertainties
