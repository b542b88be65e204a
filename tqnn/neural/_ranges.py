"""The values that a layer's sources take, summed up in memory that barely grows with the data.

Quantiles come from a stack of compactors (Cormode, Karnin, Liberty, Thaler and Veselý, "Relative
error streaming quantiles", 2021). A value at level k stands for 2^k. A full level keeps its outer
values, and passes every second one of the middle on. So the nearer a quantile is to an end, the
more exact it is. All sources have equally many values, and are compacted together.
"""

from dataclasses import dataclass, field

import numpy as np

from tqnn.runtime import Floats

# A level holds this many numbers for all sources together, but never so few of each.
_LEVEL, _FEWEST = 2**18, 128


@dataclass
class Seen:
    least: Floats
    greatest: Floats
    """Of each source, or of each of its places if the batch was summed up ``by_place``."""
    levels: list[Floats] = field(default_factory=list)
    """Each (sources, values). There are none unless quantiles were asked for."""
    compactions: int = 0

    @classmethod
    def of(cls, values: Floats, sources: int, *, by_place: bool, quantiles: bool) -> "Seen":
        """From one batch of a layer's inputs."""
        shaped = values.reshape(len(values), sources, -1)
        whole, axes = (values, (0,)) if by_place else (shaped, (0, 2))
        seen = cls(whole.min(axis=axes), whole.max(axis=axes))
        if quantiles:
            seen._take([np.moveaxis(shaped, 1, 0).reshape(sources, -1)])
        return seen

    def add(self, other: "Seen") -> None:
        np.minimum(self.least, other.least, out=self.least)
        np.maximum(self.greatest, other.greatest, out=self.greatest)
        self._take(other.levels)

    def range(self, sources: int, clip: float) -> tuple[Floats, Floats]:
        """The narrowest that leaves at most a share ``clip`` of the values beyond either end."""
        if not clip:
            low, high = self.least.reshape(sources, -1), self.greatest.reshape(sources, -1)
            return low.min(axis=1).astype(np.float64), high.max(axis=1).astype(np.float64)
        values = np.hstack(self.levels)
        counts = np.repeat(2.0 ** np.arange(len(self.levels)), [a.shape[1] for a in self.levels])
        order, allowed = values.argsort(axis=1), clip * counts.sum()

        def end(order: np.ndarray) -> Floats:
            skipped = (counts[order].cumsum(axis=1) <= allowed).sum(axis=1)
            return np.asarray(values[(every := range(sources)), order[every, skipped]], np.float64)

        return end(order), end(order[:, ::-1])

    def _take(self, levels: list[Floats]) -> None:
        arriving: list[Floats] = []
        for depth in range(64):
            parts = [*self.levels[depth : depth + 1], *levels[depth : depth + 1], *arriving]
            if not parts:
                break
            level, arriving = np.hstack(parts), []
            if (count := level.shape[1]) > (room := max(_LEVEL // len(level), _FEWEST)):
                level.sort(axis=1)
                first, stop = room // 4, count - room // 4 - count % 2
                # Odd and even places take turns, so that the errors cancel.
                arriving = [level[:, first + (self.compactions + depth) % 2 : stop : 2]]
                level = np.hstack([level[:, :first], level[:, stop:]])
            self.levels[depth : depth + 1] = [level]
        self.compactions += 1
