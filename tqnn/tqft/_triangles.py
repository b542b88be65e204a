"""The combinatorics of closed surfaces.

A triangle lists its three sides; side k runs from corner k to corner k + 1. A side is ``e`` if it
runs along edge e, and ``~e`` if it runs against it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TypeAlias

Triangle: TypeAlias = tuple[int, ...]
Triangles: TypeAlias = tuple[Triangle, ...]
Order: TypeAlias = tuple[int, ...]
"""A triangle's corners, taken in another order."""

ORDERS: tuple[Order, ...] = ((0, 1, 2), (1, 2, 0), (2, 0, 1), (1, 0, 2), (2, 1, 0), (0, 2, 1))


def edge_of(side: int) -> int:
    return max(side, ~side)


def turned(triangle: Triangle, order: Order) -> Triangle:
    """The same triangle, with its corners in ``order``."""
    steps = zip(order, (*order[1:], order[0]), strict=True)
    return tuple(triangle[a] if b == (a + 1) % 3 else ~triangle[b] for a, b in steps)


def starting_with(side: int, k: int, triangle: Triangle) -> Order:
    """The order that puts side ``k`` first, and makes it read ``side``."""
    return ORDERS[k if triangle[k] == side else 3 + k]


def sides_of(triangles: Sequence[Triangle]) -> dict[int, list[tuple[int, int]]]:
    """For each edge, the (triangle, side) pairs that lie on it."""
    found: dict[int, list[tuple[int, int]]] = {}
    for number, triangle in enumerate(triangles):
        for k, side in enumerate(triangle):
            found.setdefault(edge_of(side), []).append((number, k))
    return found


def spread(
    triangles: Sequence[Triangle], sides: dict[int, list[tuple[int, int]]], start: int, order: Order
) -> dict[int, Order]:
    """Walk a component. Each triangle is turned to begin with the side through which it is met.

    The orders then give a coherent orientation, if there is one, and depend on no numbering.
    """
    orders, queue = {start: order}, [start]
    for number in queue:
        for side in turned(triangles[number], orders[number]):
            for other, k in sides[edge_of(side)]:
                if other not in orders:
                    orders[other] = starting_with(~side, k, triangles[other])
                    queue.append(other)
    return orders


def components(triangles: Sequence[Triangle]) -> list[dict[int, Order]]:
    """The walk of each component, from its first triangle."""
    sides, walks, seen = sides_of(triangles), [], set[int]()
    for start in range(len(triangles)):
        if start not in seen:
            walks.append(spread(triangles, sides, start, ORDERS[0]))
            seen.update(walks[-1])
    return walks


def oriented(triangles: Triangles) -> Triangles:
    """With those triangles reversed that disagree with the first of their component."""
    orders = {number: order for walk in components(triangles) for number, order in walk.items()}
    return tuple(
        triangle if orders[number] in ORDERS[:3] else turned(triangle, ORDERS[3])
        for number, triangle in enumerate(triangles)
    )


def renumbered(triangles: Sequence[Triangle]) -> Triangles:
    """With the edges numbered and directed as they first occur."""
    names: dict[int, int] = {}
    for side in (side for triangle in triangles for side in triangle):
        if side not in names:
            names[side], names[~side] = len(names) // 2, ~(len(names) // 2)
    return tuple(tuple(names[side] for side in triangle) for triangle in triangles)


def count_vertices(triangles: Sequence[Triangle]) -> int:
    """A corner joins the start of one side to the start of the reverse of the side before it."""
    joined: dict[int, list[int]] = {}
    for triangle in triangles:
        for k, side in enumerate(triangle):
            joined.setdefault(side, []).append(~triangle[k - 1])
            joined.setdefault(~triangle[k - 1], []).append(side)
    count = 0
    while joined:
        count, waiting = count + 1, [next(iter(joined))]
        while waiting:
            waiting += joined.pop(waiting.pop(), [])
    return count


def isomorphisms(source: Triangles, target: Triangles) -> Iterator[dict[int, tuple[int, Order]]]:
    """For each triangle of ``target``: the one of ``source`` on it, and the corners on its own.

    If the surfaces are equal, the identity comes first.
    """
    ours, theirs = components(source), components(target)
    options = [
        [(n, match) for n, a in enumerate(ours) for match in _matches(source, a, target, b)]
        for b in theirs
    ]

    def extend(used: tuple[int, ...]) -> Iterator[dict[int, tuple[int, Order]]]:
        if len(used) == len(options):
            yield {}
            return
        for n, match in options[len(used)]:
            if n not in used:
                yield from (match | rest for rest in extend((*used, n)))

    kinds = Counter(frozenset(n for n, _ in found) for found in options)
    if len(ours) == len(theirs) and all(len(kind) == count for kind, count in kinds.items()):
        yield from extend(())


def _matches(
    source: Triangles, starts: dict[int, Order], target: Triangles, walk: dict[int, Order]
) -> Iterator[dict[int, tuple[int, Order]]]:
    def shape(triangles: Triangles, orders: dict[int, Order]) -> Triangles:
        return renumbered([turned(triangles[n], order) for n, order in orders.items()])

    wanted, sides = shape(target, walk), sides_of(source)
    for start, first in product(sorted(starts), ORDERS):
        trial = spread(source, sides, start, first)
        if shape(source, trial) == wanted:
            yield {
                number: (other, tuple(order[own.index(k)] for k in range(3)))
                for (number, own), (other, order) in zip(walk.items(), trial.items(), strict=True)
            }
