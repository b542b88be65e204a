"""Planning and running a skeleton inside its bands.

Deep in a face sum each face has many colours, but neighbours may differ by only a few. Storing and
visiting those alone saves a factor that grows exponentially with the width.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise, product
from typing import NamedTuple, TypeAlias

import numpy as np

from tqnn._budget import Budget
from tqnn._progress import progress
from tqnn._types import Floats, Ints
from tqnn.contraction._blocks import addresses, multiply, narrow
from tqnn.contraction._pairwise import EXACT_TERMS
from tqnn.contraction._schedule import Hypergraph, Indices, Step, make_schedule
from tqnn.contraction._skeleton import ENTRY_BYTES, LANES, Skeleton
from tqnn.contraction._trees import Rates, Thinning, Tree, anneal, improve

BANDED = Rates(0.4, 25.0, 1.5e5)
_FREE = (-(2**60), 2**60, -(2**60), 2**60)
# The most rows, summed entries and columns of one matrix product.
_ROOM = (2**13, EXACT_TERMS, 2**9)

_Ranges: TypeAlias = tuple[Ints, Ints]


class _Band(NamedTuple):
    limits: tuple[int, int, int, int]
    log_share: float


_Bands: TypeAlias = Mapping[tuple[int, int], _Band]


class _Chain(NamedTuple):
    """A tensor's legs in the order of storage, and each one's band with the one before."""

    legs: Ints
    limits: Ints


class _Product(NamedTuple):
    operands: tuple[int, int]
    legs: Ints
    cuts: Ints
    limits: Ints
    room: Ints
    places: tuple[list[int], ...]
    """Where the legs of the operands and of the result stand in ``legs``."""


@dataclass(frozen=True)
class BandedPlan:
    sizes: Ints
    chains: list[_Chain]
    products: list[_Product]
    slices: list[_Ranges]

    def run(self, tables: Floats, primes: Floats, executor: Executor | None) -> tuple[Floats, int]:
        """Each lane's value and their common power of two, or each lane's residue."""
        with progress("contracting", len(self.slices) * len(self.products)) as advance:
            if executor and len(self.slices) > 1:
                parts = []
                for part in executor.map(partial(self._slice, tables, primes), self.slices):
                    parts.append(part)
                    advance(len(self.products))
            else:
                parts = [self._slice(tables, primes, ranges, advance) for ranges in self.slices]
        top = max((exponent for lanes, exponent in parts if lanes.any()), default=0)
        return sum(
            (np.ldexp(lanes, exponent - top) for lanes, exponent in parts), np.zeros(LANES)
        ), top

    def peak(self, ranges: _Ranges) -> tuple[float, Ints]:
        """The most entries that one slice holds at once, and the legs in use at that time."""
        count, live, best = len(self.products) + 1, 0.0, (-1.0, self.chains[0].legs)
        volumes = [0.0] * count + [self._stored(c, ranges)[1] for c in self.chains[count:]]
        for made, step in enumerate(self.products, start=count):
            live += volumes[made]
            best = max(best, (live, step.legs), key=lambda pair: pair[0])
            live -= sum(volumes[operand] for operand in step.operands)
        return best

    def _stored(self, chain: _Chain, ranges: _Ranges) -> tuple[Ints, float]:
        lows, highs = ranges
        return addresses(lows[chain.legs], highs[chain.legs], chain.limits, int(self.sizes.max()))

    def _slice(
        self,
        tables: Floats,
        primes: Floats,
        ranges: _Ranges,
        advance: Callable[[], None] = lambda: None,
    ) -> tuple[Floats, int]:
        tensors, start, exponent = {}, 0, 0
        whole, count = (0 * self.sizes, self.sizes - 1), len(self.products) + 1
        for number, chain in enumerate(self.chains[:count]):
            terms, volume = self._stored(chain, whole)
            tensors[number], start = (
                (tables[start : start + int(volume)], terms),
                start + int(volume),
            )
        for made, step in enumerate(self.products, start=count):
            terms, volume = self._stored(self.chains[made], ranges)
            tensors[made] = np.zeros((int(volume), LANES)), terms
            trio = tensors.pop(step.operands[0]), tensors.pop(step.operands[1]), tensors[made]
            terms = np.zeros((len(step.legs), terms.shape[1], 3), np.int64)
            for side, places in enumerate(step.places):
                terms[places, :, side] = trio[side][1]
            a, b, result = trio[0][0], trio[1][0], trio[2][0]
            lows, highs = ranges[0][step.legs], ranges[1][step.legs]
            largest = multiply(
                a, b, result, step.cuts, lows, highs, step.limits, terms, step.room, primes
            )
            del a, b, trio
            if largest and not len(primes) and not 2.0**-10 < largest < 2.0**50:
                shift = max(math.frexp(largest)[1] - 20, -1000)
                result *= 2.0**-shift
                exponent += shift
            advance()
        return result[0], exponent


def plan_banded(skeleton: Skeleton, tree: Tree, budget: Budget, passes: int) -> BandedPlan:
    """Improve ``tree`` for the bands, and fix indices until each slice fits; or refuse."""
    bands, thinning = _read_bands(skeleton)
    tables, runs = ENTRY_BYTES * tree.tables, LANES * passes
    room, sizes = (budget.max_memory - tables) / ENTRY_BYTES, skeleton.sizes
    sliced: list[int] = []

    def priced(indices: Sequence[int]) -> tuple[Skeleton, Tree]:
        piece = skeleton._replace(sizes=np.where(np.isin(range(len(sizes)), indices), 1, sizes))
        return piece, anneal(piece, tree.path, 0, BANDED, thinning)

    def toll(index: int) -> float:
        trial = priced([*sliced, index])[1]
        return float(sizes[index] * trial.time(BANDED) * max(trial.peak, room / 2))

    while True:
        count = math.prod(sizes[sliced].tolist())
        limit = budget.max_cost / (runs * count)
        tree = improve(*priced(sliced), limit, passes * count, BANDED, thinning)
        qualifier = "(when sliced toward max_memory) about" if sliced else "about"
        budget.check_cost(runs * count * tree.cost, qualifier=qualifier)
        budget.check_memory(tables, "the tables")
        plan = _lay_out(skeleton, tree, bands, sliced)
        peak, legs = max(map(plan.peak, plan.slices), key=lambda pair: pair[0], default=(0, sizes))
        if peak <= room:
            return plan
        candidates = set(legs.tolist()) - set(sliced)
        if not candidates:
            budget.check_memory(tables + ENTRY_BYTES * peak, "even the smallest slice")
        sliced.append(min(sorted(candidates), key=toll))


def _read_bands(skeleton: Skeleton) -> tuple[_Bands, Thinning]:
    """The bands that exclude something, from both ends."""
    bands, sizes = {}, skeleton.sizes
    for i, j, d0, d1, s0, s1 in skeleton.bands.tolist():
        values = np.arange(sizes[j])
        low = np.maximum(np.maximum(values + d0, s0 - values), 0)
        high = np.minimum(np.minimum(values + d1, s1 - values), sizes[i] - 1)
        share = max(np.maximum(high - low + 1, 0).sum(), 1) / sizes[i] / sizes[j]
        if share < 1:
            bands[i, j] = _Band((d0, d1, s0, s1), math.log(share))
            bands[j, i] = _Band((-d1, -d0, s0, s1), math.log(share))
    pairs = sorted(pair for pair in bands if pair[0] < pair[1])
    firsts, others = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    starts = np.searchsorted(firsts, np.arange(len(sizes) + 1))
    return bands, Thinning(starts, others, np.array([bands[pair].log_share for pair in pairs]))


def _lay_out(skeleton: Skeleton, tree: Tree, bands: _Bands, sliced: list[int]) -> BandedPlan:
    sizes, starts, indices = skeleton.layout
    inputs = tuple(tuple(indices[a:b].tolist()) for a, b in pairwise(starts))
    graph = Hypergraph(inputs, (), tuple(sizes.tolist()), np.dtype(np.float64))
    orders, products = list(inputs), []
    for step in make_schedule(graph, tuple(map(tuple, tree.path.tolist()))).steps:
        if graph.size(step.rows) < graph.size(step.columns):
            step = Step(step.right, step.left, step.batch, step.columns, step.summed, step.rows)
        kept = [i for i in orders[step.left] if i not in step.summed]
        orders.append(_chained([*kept, *step.columns], bands))
        trio = [orders[t] for t in (step.left, step.right, -1)]
        banded = [
            t
            for t, n in zip(trio, (step.left, step.right, len(inputs)), strict=True)
            if n >= len(inputs)
        ]
        products.append(_grouped(step, trio, banded, graph, bands))
    chains = [
        _Chain(
            np.array(legs, np.int64),
            _limits(zip(legs, (-1, *legs), strict=False), bands if n >= len(inputs) else {}),
        )
        for n, legs in enumerate(orders)
    ]
    slices = []
    for values in product(*map(range, sizes[sliced])):
        lows, highs = 0 * sizes, sizes - 1
        lows[sliced] = highs[sliced] = values
        if narrow(skeleton.bands, lows, highs):
            slices.append((lows, highs))
    return BandedPlan(sizes, chains, products, slices)


def _limits(pairs: Iterable[tuple[int, int]], bands: _Bands) -> Ints:
    rows = [bands[pair].limits if pair in bands else _FREE for pair in pairs]
    return np.array(rows, np.int64).reshape(-1, 4)


def _chained(legs: list[int], bands: _Bands) -> Indices:
    """An order that puts the narrowest bands between neighbours, and otherwise stays near ``legs``."""
    runs = {leg: [leg] for leg in legs}  # By their ends.
    pairs = [pair for pair in combinations(legs, 2) if pair in bands]
    for i, j in sorted(pairs, key=lambda pair: bands[pair].log_share):
        if i in runs and j in runs and runs[i] is not runs[j]:
            first, second = runs.pop(i), runs.pop(j)
            run = first[:: 1 if first[-1] == i else -1] + second[:: 1 if second[0] == j else -1]
            runs[run[0]] = runs[run[-1]] = run
    place = legs.index
    forward = [
        run[:: 1 if run[0] == end else -1]
        for end, run in runs.items()
        if place(end) == min(place(run[0]), place(run[-1]))
    ]
    return tuple(leg for run in sorted(forward, key=lambda run: place(run[0])) for leg in run)


def _grouped(
    step: Step, trio: list[Indices], banded: list[Indices], graph: Hypergraph, bands: _Bands
) -> _Product:
    """Part a step's legs so that no stored band joins two groups, and each group fits its room."""
    groups = [
        [i for i in order if i in group]
        for group, order in zip(
            (step.rows, step.summed, step.columns), (trio[0], trio[0], trio[2]), strict=True
        )
    ]
    outer = list(step.batch)
    for pair in (pair for order in banded for pair in pairwise(order) if pair in bands):
        homes = [group for group in groups if set(pair) & set(group)]
        if len(homes) == 2:
            outer.append(pair[pair[1] in homes[0]])
            homes[0].remove(outer[-1])
    for group, room in zip(groups, _ROOM, strict=True):
        while graph.size(group) > room:
            outer.append(group.pop(0))
    # Legs that vary slowly in memory go outermost.
    legs = [i for i in dict.fromkeys(trio[0] + trio[1]) if i in outer] + [
        i for g in groups for i in g
    ]
    return _Product(
        (step.left, step.right),
        np.array(legs, np.int64),
        np.cumsum([len(outer), *map(len, groups)]),
        _limits(product(legs, legs), bands).reshape(len(legs), len(legs), 4),
        np.array([graph.size(group) for group in groups]),
        tuple([legs.index(i) for i in order] for order in trio),
    )
