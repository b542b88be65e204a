"""The basis: the spins a_0 = 0, a_1, ..., a_n that the first 0, 1, ..., n strands fuse to, doubled.

    a_(i+1) = b + 1     /\\
    a_i = a_(i+2) = b  <  >      the projector on the singlet of strands i and i + 1 mixes these two
    a_(i+1) = b - 1     \\/

Paths stand in lexicographic order. So those that share a beginning form a *run*, and the two halves
of a block of the projector are neighbouring runs: no table has an entry for each path and gate.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tqnn.recoupling import Theory
from tqnn.runtime import Budget, Floats, Ints, TooExpensiveError

PATH_BYTES = 64
"""For each path, in the tables of runs."""
# For each count of ways, with the array of runs that it may have.
_COUNT_BYTES = 16


class Blocks(NamedTuple):
    """The projectors of all pairs of neighbours. A *group* has the blocks of one i and one b."""

    firsts: Ints
    """The first group of each i, and the end of the last."""
    groups: Ints
    """For each: where its entries of ``starts`` begin and end, the length of a run, and whether a
    second run follows it."""
    vectors: Floats
    """For each, the unit vector that it projects on."""
    starts: Ints


@dataclass(frozen=True, eq=False)
class Paths:
    strands: int
    theory: Theory
    two_total: int
    ways: Floats
    """Entry (i, a + 2) counts the ways from a_i = a to the end."""

    @classmethod
    def of(cls, strands: int, theory: Theory, two_total: int, budget: Budget) -> "Paths":
        """Only counted so far. The dimension is 0 if the strands cannot have that total."""
        top = min((strands + two_total) // 2, theory.most // 2)
        budget.check_memory(_COUNT_BYTES * (strands + 1) * (top + 4), "counting the fusion paths")
        ways = np.zeros((strands + 1, top + 4))
        ways[strands, 2 : top + 3] = np.arange(top + 1) == two_total
        for i in range(strands - 1, -1, -1):
            ways[i, 2:-1] = np.minimum(ways[i + 1, 1:-2] + ways[i + 1, 3:], 1e200)
            if ways[i, 2 + i % 2] > 1e18:
                raise TooExpensiveError(f"there are over 1e18 fusion paths. {budget.advice}")
        return cls(strands, theory, two_total, ways)

    @property
    def dimension(self) -> int:
        return self.count(0, 0)

    def count(self, cut: int, colour: int) -> int:
        """The length of a run whose paths share a beginning with a_cut = ``colour``."""
        return int(self.ways[cut, colour + 2])

    @cached_property
    def runs(self) -> list[dict[int, Ints]]:
        """For each cut and each colour there, the first path of each beginning, ascending."""
        found = [{0: np.zeros(1, np.int64)}]
        for cut in range(1, self.strands + 1):
            parts: dict[int, list[Ints]] = {}
            for colour, starts in found[-1].items():
                for step, skipped in (-1, 0), (1, self.count(cut, colour - 1)):
                    if self.count(cut, colour + step):
                        parts.setdefault(colour + step, []).append(starts + skipped)
            found.append(
                {a: np.sort(np.concatenate(parts[a]), kind="stable") for a in sorted(parts)}
            )
        return found

    def matrices(self, cut: int) -> dict[int, Ints]:
        """For each colour at a cut, its paths: a row for each beginning, a column for each end."""
        return {a: s[:, None] + np.arange(self.count(cut, a)) for a, s in self.runs[cut].items()}

    def colours(self, cut: int) -> Ints:
        """Of each path."""
        found = np.empty(self.dimension, np.int64)
        for colour, paths in self.matrices(cut).items():
            found[paths] = colour
        return found

    @cached_property
    def blocks(self) -> Blocks:
        firsts, groups, vectors, starts, filled = [0], [], [], [np.zeros(0, np.int64)], 0
        brackets = self.theory.bracket(np.arange(self.ways.shape[1] + 1))
        for site in range(self.strands - 1):
            for b, runs in self.runs[site].items():
                if length := self.count(site + 2, b):
                    paired = 0 < b < self.theory.most // 2
                    shares = brackets[[b, b + 2]] / (brackets[b + 1] * brackets[2])
                    vectors.append(list(map(math.sqrt, shares)) if paired else [1, 0])
                    groups.append([filled, filled := filled + len(runs), length, paired])
                    starts.append(runs + self.count(site + 2, b - 2))
            firsts.append(len(groups))
        tables = np.array(groups, np.int64).reshape(-1, 4), np.array(vectors, float).reshape(-1, 2)
        return Blocks(np.array(firsts), *tables, np.concatenate(starts))
