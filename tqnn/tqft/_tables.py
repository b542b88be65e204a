"""The state sum as a skeleton: an index for each label, and a table for each tetrahedron.

A table holds the 6j symbol, times the weights of the edges and the signs of the triangles that its
tetrahedron is the first to show. Label i takes the colours ``firsts[i] + steps[i] * v``.
"""

import math
from typing import NamedTuple

import numpy as np

from tqnn._compiled import compiled, thread_count, thread_map
from tqnn._progress import progress
from tqnn._types import Bools, Floats, Ints
from tqnn.contraction._rounding import scatter
from tqnn.contraction._search import Supports
from tqnn.contraction._skeleton import LANES, Skeleton
from tqnn.recoupling._recurrence import scaled, uncertainty
from tqnn.recoupling._six_j import channel_span, six_j_column
from tqnn.recoupling._theory import Theory
from tqnn.tqft._cells import Cells
from tqnn.tqft._reduction import Reduced

# In {a b x; c d y}, as vertices: the edges a, b, c, d, y and x; the faces abx, cdx, ady and bcy.
_EDGES = np.array([[0, 1], [0, 2], [2, 3], [1, 3], [0, 3], [1, 2]])
_FACES = np.array([3, 0, 2, 1])
# Renamings of the vertices that bring each edge in turn to x.
_TURNS = np.array(
    [[2, 0, 1, 3], [1, 0, 2, 3], [0, 2, 3, 1], [0, 1, 3, 2], [1, 0, 3, 2], [0, 1, 2, 3]]
)
_UNWEIGHTED, _OUTER, _INNER = range(3)
_TASK_ENTRIES = 2**15


class Network(NamedTuple):
    skeleton: Skeleton
    indices: Ints
    """The index of each label, or -1 if it has one colour."""
    slots: Ints
    """(tetrahedra, 3, 6): the labels a, b, c, d, y, x; their weights; whether a face has a sign."""


def lay_out(cells: Cells, reduced: Reduced, sizes: Ints) -> Network:
    *layout, indices, slots = _lay_out(
        cells.numbers, cells.faces, cells.outer_edges, cells.outer_faces, reduced.labels, sizes
    )
    return Network(Skeleton(*layout), indices, slots)


def tabulate(network: Network, firsts: Ints, steps: Ints, theory: Theory, largest: int) -> Floats:
    """All tables in all lanes. No colour is above ``largest``."""
    (sizes, starts, legs), brackets = network.skeleton.layout, theory.numbers(4 * largest + 2)[0]
    offsets = _offsets(sizes, starts, legs)
    tables = np.empty((offsets[-1], LANES))
    shared = sizes, starts, legs, network.indices, network.slots, firsts, steps, brackets

    def fill(start: int) -> None:
        stop = min(start + _TASK_ENTRIES, len(tables))
        _fill(*shared, theory.most, offsets, start, tables[start:stop])

    if len(tables) <= _TASK_ENTRIES:
        fill(0)
        return tables
    tasks = range(0, len(tables), _TASK_ENTRIES)
    with progress("6j symbols", len(tasks)) as advance:
        for _ in thread_map(fill, tasks, thread_count()):
            advance()
    return tables


def supports(network: Network, triples: Ints, firsts: Ints, steps: Ints, most: int) -> Supports:
    """The admissible values of each triangle."""
    size = network.skeleton.sizes.max(initial=1)
    colours = (firsts[:, None] + steps[:, None] * np.arange(size))[triples]
    return Supports(network.indices[triples], _allowed(colours, most))


@compiled
def _meet(a: int, b: int, c: int, most: int) -> bool:
    return abs(a - b) <= c <= min(a + b, most - a - b) and (a + b + c) & 1 == 0


@compiled
def _allowed(colours: Ints, most: int) -> Bools:
    count, _, size = colours.shape
    allowed = np.empty((count, size, size, size), np.bool_)
    for n, i, j, k in np.ndindex(allowed.shape):
        allowed[n, i, j, k] = _meet(colours[n, 0, i], colours[n, 1, j], colours[n, 2, k], most)
    return allowed


@compiled
def _lay_out(
    numbers: Ints, faces: Ints, outer_edges: Bools, outer_faces: Bools, labels: Ints, sizes: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    count, indices, kept = len(numbers), np.full(len(sizes), -1), np.empty(len(sizes), np.int64)
    live = 0
    for label in range(len(sizes)):
        if sizes[label] > 1:
            indices[label], kept[live], live = live, sizes[label], live + 1
    signed = np.zeros((count, 4), np.bool_)
    for n in range(len(faces)):
        signed[faces[n, 3], faces[n, 4]] = not outer_faces[n]
    slots, weighted = np.zeros((count, 3, 6), np.int64), np.zeros(len(labels), np.bool_)
    starts, legs = np.zeros(count + live + 1, np.int64), np.empty(6 * count + live, np.int64)
    uses, last, filled = np.zeros(live, np.int64), np.full(live, -1), 0
    for t in range(count):
        # One run of the recurrence gives every x, so x should vary, and alone.
        best, merit = 0, -1
        for k in range(6):
            label, repeats = labels[numbers[t, _EDGES[k, 0], _EDGES[k, 1]]], 0
            for other in range(6):
                repeats += labels[numbers[t, _EDGES[other, 0], _EDGES[other, 1]]] == label
            if repeats == 1 and sizes[label] > merit:
                best, merit = k, sizes[label]
        for k in range(6):
            edge = numbers[t, _TURNS[best, _EDGES[k, 0]], _TURNS[best, _EDGES[k, 1]]]
            slots[t, 0, k], index = labels[edge], indices[labels[edge]]
            if not weighted[edge]:
                slots[t, 1, k], weighted[edge] = _OUTER if outer_edges[edge] else _INNER, True
            if k < 4:
                slots[t, 2, k] = signed[t, _TURNS[best, _FACES[k]]]
            if index >= 0 and last[index] < t:
                legs[filled], last[index], filled = index, t, filled + 1
                uses[index] += 1
        starts[t + 1] = filled
    for index in range(live):
        if uses[index] == 1:  # A skeleton's index needs a second tensor: a table of ones.
            legs[filled], filled, count = index, filled + 1, count + 1
            starts[count] = filled
    return kept[:live], starts[: count + 1], legs[:filled], indices, slots


@compiled
def _offsets(sizes: Ints, starts: Ints, legs: Ints) -> Ints:
    offsets = np.zeros(len(starts), np.int64)
    for t in range(len(starts) - 1):
        volume = 1
        for place in range(starts[t], starts[t + 1]):
            volume *= sizes[legs[place]]
        offsets[t + 1] = offsets[t] + volume
    return offsets


@compiled
def _fill(
    sizes: Ints,
    starts: Ints,
    legs: Ints,
    indices: Ints,
    slots: Ints,
    firsts: Ints,
    steps: Ints,
    brackets: Floats,
    most: int,
    offsets: Ints,
    start: int,
    entries: Floats,
) -> None:
    """Write the entries of all tables from number ``start`` on."""
    room = len(brackets) // 4 + 2
    diagonal, hop, column = np.empty(room), np.empty(room), np.empty(room)
    exponents, values = np.empty(room, np.int64), np.zeros(len(sizes) + 1, np.int64)
    colours, known, sign, first, size = np.empty(6, np.int64), (-1, 0, 0, 0, 0), 1, 0, 0
    for t in range(len(offsets) - 1):
        begin, end = max(offsets[t], start), min(offsets[t + 1], start + len(entries))
        rest = begin - offsets[t]
        for place in range(starts[t + 1] - 1, starts[t] - 1, -1):
            rest, values[legs[place]] = divmod(rest, sizes[legs[place]])
        for n in range(begin - start, end - start):
            entries[n, 0], entries[n, 1] = t >= len(slots), 0.0
            if t >= len(slots):
                continue
            for k in range(6):
                label = slots[t, 0, k]
                colours[k] = firsts[label] + steps[label] * values[indices[label]]
            for place in range(starts[t + 1] - 1, starts[t] - 1, -1):
                values[legs[place]] += 1
                if values[legs[place]] < sizes[legs[place]]:
                    break
                values[legs[place]] = 0
            a, b, c, d, y, x = (
                colours[0],
                colours[1],
                colours[2],
                colours[3],
                colours[4],
                colours[5],
            )
            if not (_meet(a, d, y, most) and _meet(b, c, y, most)):
                continue
            if not (_meet(a, b, x, most) and _meet(c, d, x, most)):
                continue
            if known != (a, b, c, d, y):
                known, (first, size) = (a, b, c, d, y), channel_span(a, b, c, d, most)
                sign = six_j_column(
                    a, b, c, d, y, first, size, brackets, diagonal, hop, column, exponents
                )
            square, turns = 1 / (brackets[x + 1] * brackets[y + 1]), 0
            for k in range(6):
                if slots[t, 1, k] != _UNWEIGHTED:
                    square *= brackets[colours[k] + 1]
                if slots[t, 1, k] == _INNER:
                    square, turns = square * brackets[colours[k] + 1], turns + 2 * colours[k]
            turns += slots[t, 2, 0] * (a + b + x) + slots[t, 2, 1] * (c + d + x)
            turns += slots[t, 2, 2] * (a + d + y) + slots[t, 2, 3] * (b + c + y)
            i = (x - first) >> 1
            factor = scaled(math.sqrt(square), exponents[i])
            entries[n, 0] = sign * (1 - (turns & 2)) * factor * column[i]
            entries[n, 1] = factor * size * uncertainty(column, exponents, size, i)
    scatter(entries)
