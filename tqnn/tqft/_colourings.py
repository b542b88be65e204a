"""Listing the admissible colourings of a surface's edges."""

import math

import numpy as np

from tqnn._budget import Budget
from tqnn._types import Bools, Ints
from tqnn.tqft._triangles import Triangles, components, edge_of

# Copies of the list that are held while it is sorted.
_COPIES = 3
_LARGEST_LEVEL = 10**6


def admissible_colourings(triangles: Triangles, level: int, budget: Budget) -> Ints:
    """(colourings, edges), in lexicographic order. They grow by a triangle at a time."""
    walks, edges = components(triangles), 3 * len(triangles) // 2
    count = math.prod(_count(len(walk) // 2 + 1, level) for walk in walks)
    budget.check_memory(_COPIES * 8 * edges * count, "the basis of this surface")
    colours, placed = np.zeros((1, edges), np.int64), set()
    for number in (number for walk in walks for number in walk):
        triple = [edge_of(side) for side in triangles[number]]
        fresh = [edge for edge in dict.fromkeys(triple) if edge not in placed]
        if not fresh:
            a, b, c = colours[:, triple].T
            colours = colours[_admissible(a, b, c, level)]
        for edge in fresh:
            placed.add(edge)
            allowed = np.ones((len(colours), level + 1), np.bool_)
            if edge == fresh[-1]:
                a, b, c = (np.arange(level + 1) if e == edge else colours[:, [e]] for e in triple)
                allowed &= _admissible(a, b, c, level)
            rows, values = np.nonzero(allowed)
            budget.check_memory(2 * 8 * edges * len(rows), "listing the basis of this surface")
            colours = colours[rows]
            colours[:, edge] = values
    return colours[np.lexsort(colours.T[::-1])] if edges else colours


def _admissible(a: Ints, b: Ints, c: Ints, level: int) -> Bools:
    fits = (abs(a - b) <= c) & (c <= np.minimum(a + b, 2 * level - a - b))
    return np.asarray(fits & ((a + b) % 2 == c % 2))


def _count(loops: int, level: int) -> int:
    """The colourings of a trivalent graph with this many loops, roughly, by Verlinde's formula."""
    r = min(level, _LARGEST_LEVEL) + 2
    logs = (loops - 1) * np.log2(r / 2 / np.sin(np.pi / r * np.arange(1, r)) ** 2)
    bits = float(np.logaddexp2.reduce(logs))
    return round(2**bits) if bits < 1000 else 1 << round(bits)
