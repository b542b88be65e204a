"""The sum over magnetic indices of a closed trivalent network without holonomies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqnn._types import Floats
from tqnn.contraction._rounding import scattered
from tqnn.contraction._skeleton import Skeleton
from tqnn.networks._normalization import kauffman_over_standard
from tqnn.networks._ribbon import Ribbon, kauffman_sign
from tqnn.recoupling._clebsch_gordan import three_j_table
from tqnn.recoupling._racah import binomial_sum


@dataclass(frozen=True)
class MagneticSum:
    """Each link is an index. The ribbon has no colour 0 and no link from a node to itself."""

    ribbon: Ribbon

    @property
    def skeleton(self) -> Skeleton:
        around, colours = self.ribbon
        return Skeleton(colours + 1, np.arange(0, around.size + 1, 3), around.ravel() >> 1)

    def floats(self) -> tuple[Floats, int]:
        """The lanes of the tables, and the power of two that was taken out of them."""
        table = cache(node_table)
        pairs = [table(*row) for row in self._rows()]
        values, uncertainties = (
            np.concatenate(part, axis=None) for part in zip(*pairs, strict=True)
        )
        values[: pairs[0][0].size] *= kauffman_sign(*self.ribbon)
        return scattered(values, uncertainties), 0

    def integers(self) -> tuple[list[int], Fraction]:
        """Integer tables, and the factor that makes their sum the standard evaluation."""
        table = cache(_integer_table)
        entries = [entry for row in self._rows() for entry in table(*row)]
        divisor = math.prod(map(math.factorial, self.ribbon.colours.tolist()))
        return entries, kauffman_sign(*self.ribbon) / kauffman_over_standard(self.ribbon) / divisor

    def _rows(self) -> list[tuple[tuple[int, ...], tuple[bool, ...]]]:
        tails = (self.ribbon.around % 2 == 0).tolist()
        return list(zip(map(tuple, self.ribbon.triples.tolist()), map(tuple, tails), strict=True))


def node_table(colours: Sequence[int], tails: Sequence[bool]) -> tuple[Floats, Floats]:
    """A 3j symbol with the metric on the links that leave it, and its uncertainty."""
    values, uncertainties = three_j_table(*colours)
    return with_metric(values, tails), np.abs(with_metric(uncertainties, tails))


def with_metric(tensor: NDArray[Any], tails: Sequence[bool]) -> NDArray[Any]:
    """Apply (-1)^(j - m) delta(m, -m') to the axes of tails, which then run over m'."""
    for axis in np.flatnonzero(tails).tolist():
        signs = (-1) ** np.arange(tensor.shape[axis]).reshape(-1, *[1] * (tensor.ndim - axis - 1))
        tensor = np.flip(tensor * signs, axis)
    return tensor


def _integer_table(colours: Sequence[int], tails: Sequence[bool]) -> list[int]:
    """The roots in a link's two 3j symbols pair up into (j + m)! (j - m)! over (2j)!."""
    a, b, c = colours
    table = np.zeros((a + 1, b + 1, c + 1), object)
    for i, j in product(range(a + 1), range(b + 1)):
        if 0 <= (k := (a + b + c) // 2 - i - j) <= c:
            table[i, j, k] = binomial_sum(a, b, c, a - 2 * i, b - 2 * j)
            for colour, down, tail in zip(colours, (i, j, k), tails, strict=True):
                if tail:
                    table[i, j, k] *= math.factorial(down) * math.factorial(colour - down)
    return list(with_metric(table, tails).flat)
