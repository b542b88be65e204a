"""Compiled planning for skeletons: greedy elimination, then annealing of the tree.

A tree's leaves are the tensors, and row k of its path holds the children of node n + k. Each node
lists its legs in ascending order, and how many of the leaves below it have each. A leg is summed
when that count is complete.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from tqnn._compiled import compiled
from tqnn._types import Floats, Ints
from tqnn.contraction._skeleton import WIDEST, Skeleton

# What writing one entry, and trying one rotation, take in the time of multiply-adds.
_ENTRY_EFFORT = 3.0
_MOVE_EFFORT = 60.0
PLANNING_BYTES = 40 * WIDEST
"""For each tensor."""
_FEWEST_SWEEPS = 8
_MOST_MOVES = 2 * 10**7
# Annealing is not tried on a tree that is this many times too dear.
_HOPELESS = 1e7


class Tree(NamedTuple):
    """An order of contraction and its price for one lane. An empty path of cost > 0 gave up."""

    path: Ints
    cost: float
    tables: float
    """Entries of the inputs."""
    written: float
    """Entries of all the intermediates."""
    peak: float
    """Entries of the intermediates that are held at once."""

    @property
    def effort(self) -> float:
        return self.cost + _ENTRY_EFFORT * self.written


def greedy_tree(skeleton: Skeleton) -> Tree:
    """Sum the cheapest index next."""
    return Tree(*_eliminate(*skeleton))


def annealed_tree(skeleton: Skeleton, tree: Tree, max_cost: float, passes: int = 1) -> Tree:
    """Improve a tree that will run ``passes`` times, for about a third of its running time."""
    count, spent, sweeps = len(tree.path), 0, _FEWEST_SWEEPS
    if count < 2 or tree.cost > _HOPELESS * max_cost:
        return tree
    while (spent := spent + sweeps * count) < _MOST_MOVES:
        if 3 * _MOVE_EFFORT * spent > passes * tree.effort:
            break
        trial = Tree(*_anneal(*skeleton, tree.path, sweeps))
        tree, sweeps = min(tree, trial, key=lambda tree: tree.effort), 2 * sweeps
    return tree


@compiled
def _leaves(sizes: Ints, starts: Ints, indices: Ints) -> tuple[Ints, Ints, Ints, Floats]:
    """Room for a tree and a spare node: (leg, count) pairs, widths, full counts and volumes."""
    nodes = 2 * len(starts)
    legs, widths = np.empty((nodes, 2 * WIDEST, 2), np.int32), np.zeros(nodes, np.int64)
    totals, volumes = np.zeros(len(sizes), np.int64), np.ones(nodes)
    for t in range(len(starts) - 1):
        for index in indices[starts[t] : starts[t + 1]]:
            place = widths[t]
            while place and legs[t, place - 1, 0] > index:
                legs[t, place, 0] = legs[t, place - 1, 0]
                place -= 1
            legs[t, place, 0], legs[t, widths[t], 1] = index, 1
            widths[t] += 1
            totals[index] += 1
            volumes[t] *= sizes[index]
    return legs, widths, totals, volumes  # type: ignore[return-value]


@compiled
def _join(
    legs: Ints, widths: Ints, totals: Ints, volumes: Floats, sizes: Ints, a: int, b: int, to: int
) -> float:
    """Make node ``to`` the product of ``a`` and ``b``, and return the multiply-adds."""
    i, j, width, kept, summed = 0, 0, 0, 1.0, 1.0
    while i < widths[a] or j < widths[b]:
        left = legs[a, i, 0] if i < widths[a] else len(sizes)
        right = legs[b, j, 0] if j < widths[b] else len(sizes)
        index, count = min(left, right), 0
        if left == index:
            count, i = count + legs[a, i, 1], i + 1
        if right == index:
            count, j = count + legs[b, j, 1], j + 1
        if count == totals[index]:
            summed *= sizes[index]
        else:
            legs[to, width, 0], legs[to, width, 1] = index, count
            width, kept = width + 1, kept * sizes[index]
    widths[to], volumes[to] = width, kept
    return kept * summed


@compiled
def _eliminate(sizes: Ints, starts: Ints, indices: Ints) -> tuple[Ints, float, float, float, float]:
    legs, widths, totals, volumes = _leaves(sizes, starts, indices)
    count = len(starts) - 1
    # Each index keeps the list of the live tensors that have it.
    first, held = np.cumsum(totals) - totals, np.zeros(len(sizes), np.int64)
    holders = np.empty(len(indices), np.int64)
    for t in range(count):
        for index in indices[starts[t] : starts[t + 1]]:
            holders[first[index] + held[index]] = t
            held[index] += 1
    path, made = np.empty((max(count - 1, 0), 2), np.int64), count
    used, seen = np.zeros(2 * count, np.bool_), np.full(len(sizes), -1)
    weights, visits = np.zeros(len(sizes)), 0
    changed: Any = np.arange(len(sizes))
    heap = [(np.inf, -1)]
    while made < 2 * count - 1:
        for index in changed:
            weights[index], visits = 1.0, visits + 1
            for t in holders[first[index] : first[index] + held[index]]:
                for other in legs[t, : widths[t], 0]:
                    if seen[other] != visits:
                        seen[other] = visits
                        weights[index] *= sizes[other]
            weights[index] = min(weights[index], 1e300)
            heapq.heappush(heap, (weights[index], index))
        weight, index = heapq.heappop(heap)
        while index >= 0 and (held[index] == 0 or weights[index] != weight):
            weight, index = heapq.heappop(heap)
        if index < 0:  # Only scalars are left.
            group = np.flatnonzero(~used[:made])
        else:
            group = holders[first[index] : first[index] + held[index]].copy()
        waiting = [(volumes[t], int(t)) for t in group]
        heapq.heapify(waiting)
        while len(waiting) > 1:
            a, b = heapq.heappop(waiting)[1], heapq.heappop(waiting)[1]
            cost = _join(legs, widths, totals, volumes, sizes, a, b, made)
            if widths[made] > WIDEST:
                return path[:0], min(cost, 1e300), volumes[:count].sum(), 0.0, 0.0
            path[made - count, 0], path[made - count, 1], used[a], used[b] = a, b, True, True
            for t in (a, b):
                for other in legs[t, : widths[t], 0]:
                    place = first[other]
                    while holders[place] != t:
                        place += 1
                    held[other] -= 1
                    holders[place] = holders[first[other] + held[other]]
            for other in legs[made, : widths[made], 0]:
                holders[first[other] + held[other]] = made
                held[other] += 1
            heapq.heappush(waiting, (volumes[made], made))
            made += 1
        changed = legs[made - 1, : widths[made - 1], 0].astype(np.int64)
    return _priced(legs, widths, totals, volumes, sizes, path, count)


@compiled
def _anneal(
    sizes: Ints, starts: Ints, indices: Ints, start: Ints, sweeps: int
) -> tuple[Ints, float, float, float, float]:
    """Rotate ((a b) c) into ((a c) b), by the Metropolis rule on the two steps' own effort."""
    legs, widths, totals, volumes = _leaves(sizes, starts, indices)
    count, path = len(starts) - 1, start.copy()
    spare, costs = 2 * count, np.empty(count - 1)
    for k in range(count - 1):
        costs[k] = _join(legs, widths, totals, volumes, sizes, path[k, 0], path[k, 1], count + k)
    state = sweeps
    for sweep in range(sweeps):
        coldness = 3.0 + 17.0 * (sweep / sweeps) ** 2
        for k in range(count - 1):
            state = (state * 25214903917 + 11) & (2**48 - 1)
            side, inner = state >> 47, (state >> 46) & 1
            if path[k, side] < count:
                side = 1 - side
            child, c = path[k, side], path[k, 1 - side]
            if child < count:
                continue
            a, b = path[child - count, inner], path[child - count, 1 - inner]
            lower = _join(legs, widths, totals, volumes, sizes, a, c, spare)
            if widths[spare] > WIDEST:
                continue
            upper = _join(legs, widths, totals, volumes, sizes, spare, b, spare + 1)
            old = costs[k] + costs[child - count] + _ENTRY_EFFORT * volumes[child]
            new = lower + upper + _ENTRY_EFFORT * volumes[spare]
            chance = ((state >> 16) & (2**30 - 1)) / 2**30
            if new <= old or chance < math.exp(coldness * math.log(old / new)):
                _join(legs, widths, totals, volumes, sizes, a, c, child)
                path[child - count, 1 - inner], path[k, 1 - side] = c, b
                costs[k], costs[child - count] = upper, lower
    return _priced(legs, widths, totals, volumes, sizes, path, count)


@compiled
def _priced(
    legs: Ints, widths: Ints, totals: Ints, volumes: Floats, sizes: Ints, path: Ints, count: int
) -> tuple[Ints, float, float, float, float]:
    """Renumber a tree depth first, so that few tensors are held at once, and price it."""
    ordered, names = np.empty_like(path), np.arange(2 * count)
    stack, step = [2 * count - 2], len(path)
    while step:
        node = stack.pop()
        if node >= count:
            step -= 1
            a, b = path[node - count, 0], path[node - count, 1]
            names[node], ordered[step, 0], ordered[step, 1] = count + step, a, b
            stack.append(a if volumes[a] > volumes[b] else b)
            stack.append(b if volumes[a] > volumes[b] else a)
    cost, written, live, peak = 0.0, 0.0, 0.0, 0.0
    for k in range(len(path)):
        a, b = names[ordered[k, 0]], names[ordered[k, 1]]
        ordered[k, 0], ordered[k, 1] = a, b
        cost += _join(legs, widths, totals, volumes, sizes, a, b, count + k)
        written, live = written + volumes[count + k], live + volumes[count + k]
        peak = max(peak, live)
        live -= volumes[a] * (a >= count) + volumes[b] * (b >= count)
    return ordered, min(cost, 1e300), volumes[:count].sum(), written, peak
