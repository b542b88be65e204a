"""Users' gates and bonds, as steps on neighbouring strands."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tqnn.runtime import Floats, Ints, integer, real_array

SENSES = {"over": 1, "under": -1}


class Program(NamedTuple):
    """Step s acts on the strands ``sites[s]`` and ``sites[s] + 1``."""

    sites: Ints
    senses: Ints
    """1 where the left strand passes over the right, -1 under it, and 0 for a gate or a bond."""

    @classmethod
    def of(cls, steps: Iterable[tuple[int, int]]) -> "Program":
        """A braid that its inverse follows is left out, and so is that."""
        kept: list[tuple[int, int]] = []
        for site, sense in steps:
            if sense and kept[-1:] == [(site, -sense)]:
                kept.pop()
            else:
                kept.append((site, sense))
        return cls(*np.array(kept, np.int64).reshape(-1, 2).T.copy())


def together(first: int, second: int) -> list[tuple[int, int]]:
    """The left strand passes over those between, meets the other, and goes back."""
    left, right = sorted((first, second))
    way = range(left, right - 1)
    return [*((site, 1) for site in way), (right - 1, 0), *((site, -1) for site in way[::-1])]


def read_gates(pairs: Any, strands: int) -> Program:
    if not np.iterable(pairs):
        raise TypeError(f"pairs must be a list of pairs (i, j), not {pairs!r}")
    steps = []
    for number, pair in enumerate(pairs):
        name, given = f"pairs[{number}]", list(pair) if np.iterable(pair) else []
        if len(given) != 2 or (isinstance(given[0], str) and given[0] not in SENSES):
            raise ValueError(f"{name} must be (i, j), ('over', i) or ('under', i), not {pair!r}")
        if isinstance(given[0], str):
            site = integer(given[1], f"the strand in {name}", least=0)
            steps.append((_pair([site, site + 1], strands, name)[0], SENSES[given[0]]))
        else:
            steps += together(*_pair(given, strands, name))
    return Program.of(steps)


def read_bonds(bonds: Any, strands: int) -> tuple[Program, Floats]:
    """With the weight of each bond. Those of one strand share its way, and a ring closes last."""
    table = real_array(list(bonds) if np.iterable(bonds) else bonds, "bonds")
    if (table.size and table.shape[1:] != (3,)) or not table.ndim:
        raise ValueError(f"bonds must be a list of (i, j, w), and has the shape {table.shape}")
    found = []
    for number, (*ends, weight) in enumerate(table.reshape(-1, 3).tolist()):
        whole = [int(end) if end.is_integer() else end for end in ends]
        left, right = sorted(_pair(whole, strands, f"bonds[{number}]"))
        found.append((left, right, weight))
    found.sort(key=lambda bond: (-bond[0], bond[1]))
    steps = (step for left, right, _ in found for step in together(left, right))
    return Program.of(steps), np.array([weight for *_, weight in found])


def _pair(given: list[Any], strands: int, name: str) -> tuple[int, int]:
    first, second = (integer(strand, f"each strand in {name}", least=0) for strand in given)
    if first == second or max(first, second) >= strands:
        raise ValueError(
            f"{name} joins {first} and {second}, but needs two of the strands 0 to {strands - 1}"
        )
    return first, second
