"""Which of a model's trained parameters become spins, and why the others do not."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

BIAS = "bias"
"""The use of a parameter that a layer adds to its sums."""

_LOOKUPS = {"embedding", "embedding_bag", "getitem", "index", "index_select", "gather"}


@dataclass(frozen=True)
class Coverage:
    """How much of a model is spins.

    Attributes
    ----------
    share : float
        Of the numbers in the trained parameters, those that are spins.
    spins : tuple of str
        The parameters that became spins.
    classical : dict of str to str
        For each parameter that stays classical, in all its uses or in one, the reason.
    """

    share: float
    spins: tuple[str, ...] = field(repr=False)
    classical: dict[str, str] = field(repr=False)


class Census:
    """What a model does with each parameter, noted while it runs."""

    def __init__(self, sizes: Mapping[str, int], ties: Mapping[str, str] | None = None) -> None:
        """``ties`` leads from a second name of a parameter to its first, so that it counts once."""
        self.sizes, self._ties = dict(sizes), dict(ties or {})
        self.uses: dict[str, set[str]] = defaultdict(set)
        """The classical operations that each one enters."""
        self._spins: dict[str, int] = defaultdict(int)

    def used(self, names: Iterable[str], operation: str) -> None:
        for name in names:
            self.uses[name].add(operation)

    def mapped(self, names: Iterable[str], count: int | None = None) -> None:
        """A new layer has ``count`` of their numbers as weights, or is computed from them all."""
        for name in names:
            self._spins[name] += count or self.sizes[name]

    def coverage(self) -> Coverage:
        spins: dict[str, int] = defaultdict(int)
        for name, count in self._spins.items():
            first = self._ties.get(name, name)
            spins[first] = min(spins[first] + count, self.sizes[name])
        total = sum(size for name, size in self.sizes.items() if name not in self._ties)
        mapped = tuple(name for name in self.sizes if name in self._spins)
        return Coverage(sum(spins.values()) / total, mapped, self.reasons())

    def reasons(self) -> dict[str, str]:
        return {name: reason for name in self.sizes if (reason := self._reason(name))}

    def _reason(self, name: str) -> str:
        uses = "; ".join(dict.fromkeys(map(_in_words, sorted(self.uses.get(name, ())))))
        if not (count := self._spins.get(name)):
            return uses or "the model does not use it on X"
        if uses:
            return f"it is spins as a matrix, and also {uses}"
        return "only a part of it is used as a matrix" * (count < self.sizes[name])


def _in_words(operation: str) -> str:
    """``operation`` is a name, or else a reason already."""
    if " " in operation:
        return operation
    if operation == BIAS:
        return "a bias, which is added to what a neuron reads"
    if operation.lower() in _LOOKUPS:
        return "a table, whose entries are looked up"
    if "norm" in operation.lower():
        return "a setting of a normalisation"
    return f"an argument of {operation}, which is not a dense layer or a convolution here"
