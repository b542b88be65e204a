"""The Turaev-Viro sum over a triangulation's inner colours, at given colours of its boundary.

An inner edge of colour n weighs (-1)^n [n + 1], and one on the boundary the root of [n + 1]. An
inner triangle has the sign (-1)^((a + b + c) / 2), and a tetrahedron its 6j symbol. A vertex weighs
1 / w, or its root on the boundary, where w is the sum of all [n + 1]^2.
"""

import math
import operator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import reduce as fold
from typing import Any, TypedDict

import numpy as np

from tqnn._budget import DEFAULT_MAX_COST
from tqnn._checks import integer
from tqnn._types import Floats, Ints
from tqnn.contraction._closed import Resources
from tqnn.contraction._rounding import estimate
from tqnn.contraction._search_plan import Grid
from tqnn.contraction._strategy import Terms, check_strategy, contract_grid, contract_terms
from tqnn.contraction._trees import greedy_tree
from tqnn.contraction._values import EPSILON, ZERO, Amplitude
from tqnn.networks._evaluate import make_resources
from tqnn.recoupling._theory import Theory
from tqnn.tqft import _tables
from tqnn.tqft._cells import Cells
from tqnn.tqft._reduction import Parities, Reduced, narrow, reduce, solve_parities, unpack

_ADVICE = "Use a lower level or a smaller triangulation, or raise the limit."
_LARGEST_COLOUR = 2**40
# Up to this many free parities, a sum for each class always beats one sum over all.
_FEW_CLASSES = 3


class Options(TypedDict, total=False):
    """The keywords of :func:`tqnn.turaev_viro` that say how a sum is run."""

    strategy: str
    backend: str
    executor: Executor | None
    max_memory: float | None
    max_cost: float


@dataclass(frozen=True)
class Method:
    level: int
    resources: Resources
    strategy: str

    @classmethod
    def of(
        cls,
        level: Any,
        *,
        strategy: str = "auto",
        backend: str = "numpy",
        executor: Executor | None = None,
        max_memory: float | None = None,
        max_cost: float = DEFAULT_MAX_COST,
    ) -> "Method":
        level = integer(level, "level", least=1)
        resources = make_resources(backend, executor, max_memory, max_cost, _ADVICE)
        return cls(level, resources, check_strategy(strategy, backend))


def log_total_dimension(level: int) -> float:
    """The logarithm of w."""
    return math.log((level + 2) / 2) - 2 * math.log(math.sin(math.pi / (level + 2)))


def amplitude(cells: Cells, edges: list[int], colours: Ints, method: Method) -> Amplitude:
    """The sum with these colours on the boundary's ``edges``."""
    reduced = reduce(cells)
    if (found := _ranges(reduced, edges, colours[None], colours[None, :0], method)) is None:
        return ZERO
    lows, highs, parities = found
    factor = 1.0
    if method.level % 2 and not edges and parities.basis and method.level > 1:
        # Each colouring is one by integer spins, times one by the colours 0 and k alone.
        lanes, exponent = _sum(
            cells, reduced, lows, highs.clip(max=1), parities, _level_one(method)
        )
        factor, parities = lanes[0], Parities(0, [])
        if len(found[2].basis) < 32:  # Each of its terms is 1 or -1.
            factor, exponent = round(math.ldexp(factor, exponent)), 0
        if factor == 0:
            return ZERO
        factor = lanes if exponent else factor
    else:
        exponent = 0
    lanes, shift = _sum(cells, reduced, lows, highs, parities, method)
    value = estimate(lanes * factor, exponent + shift, len(cells.numbers))
    log_factor = _log_vertices(cells, reduced, method.level)
    error = value.rel_error + EPSILON * 4 * abs(log_factor) * abs(value.phase)
    return Amplitude(value.log_abs + log_factor, value.phase, error)


def matrix(cells: Cells, edges: list[int], rows: Ints, columns: Ints, method: Method) -> Floats:
    """The sum for each row's colours on the first of ``edges`` and each column's on the rest."""
    reduced, shape = reduce(cells), (len(rows), len(columns))
    found = None if 0 in shape else _ranges(reduced, edges, rows, columns, method)
    if found is None:
        return np.zeros(shape)
    lows, highs, parities = found
    # The search needs every point's colours in range, also where narrowing has ruled them out.
    labels, split = reduced.labels[edges], rows.shape[1]
    lows[labels], highs[labels] = _extremes(rows, columns)
    firsts, steps, sizes = _colours(lows, highs, parities, whole=True)
    if sizes.min() < 1:
        return np.zeros(shape)
    network = _tables.lay_out(cells, reduced, sizes)
    indices = network.indices[labels]

    def values(colours: Ints, part: slice) -> Ints:
        steps_taken = (colours - firsts[labels[part]]) // steps[labels[part]]
        return np.ascontiguousarray(steps_taken[:, indices[part] >= 0])

    grid = Grid(
        tuple(indices[indices >= 0].tolist()),
        values(rows, slice(split)),
        values(columns, slice(split, None)),
    )
    terms = _terms(network, reduced, lows, highs, steps, Parities(parities.base, []), method)
    result = contract_grid(terms, grid, method.resources, method.strategy)
    result *= math.exp(_log_vertices(cells, reduced, method.level))
    return result


def _level_one(method: Method) -> Method:
    return replace(method, level=1)


def _log_vertices(cells: Cells, reduced: Reduced, level: int) -> float:
    count = reduced.closed_components + np.count_nonzero(cells.outer_vertices) / 2
    return -count * log_total_dimension(level)


def _extremes(rows: Ints, columns: Ints) -> tuple[Ints, Ints]:
    lows = np.concatenate([rows.min(axis=0), columns.min(axis=0)])
    return lows, np.concatenate([rows.max(axis=0), columns.max(axis=0)])


def _ranges(
    reduced: Reduced, edges: list[int], rows: Ints, columns: Ints, method: Method
) -> tuple[Ints, Ints, Parities] | None:
    """Each label's least and greatest colour, and the parities; None if no colouring fits."""
    top, known = min(method.level, _LARGEST_COLOUR), {}
    lows, highs = np.zeros(reduced.count, np.int64), np.full(reduced.count, top)
    highs[0] = 0
    if edges:
        labels = reduced.labels[edges]
        lows[labels], highs[labels] = _extremes(rows, columns)
        least, most = _extremes(rows % 2, columns % 2)
        known = dict(
            zip(labels[least == most].tolist(), least[least == most].tolist(), strict=True)
        )
        if not narrow(reduced.triples, lows, highs, 2 * top):
            return None
    parities = solve_parities(reduced, known)
    return None if parities is None else (lows, highs, parities)


def _colours(lows: Ints, highs: Ints, parities: Parities, whole: bool) -> tuple[Ints, Ints, Ints]:
    """First colours, steps and sizes: for all parities at once, or with room for any one class."""
    varies = unpack(fold(operator.or_, parities.basis, 0), len(lows))
    firsts = lows + ((unpack(parities.base, len(lows)) + lows) & 1 - varies)
    steps = 2 - varies * whole
    return firsts, steps, (highs - firsts) // steps + 1


def _terms(
    network: _tables.Network,
    reduced: Reduced,
    lows: Ints,
    highs: Ints,
    steps: Ints,
    parities: Parities,
    method: Method,
) -> Terms:
    """A network for each parity class."""
    theory = Theory(method.level)

    def firsts(n: int) -> Ints:
        chosen = (vector for k, vector in enumerate(parities.basis) if n >> k & 1)
        bits = unpack(fold(operator.xor, chosen, parities.base), len(lows))
        return lows + ((bits + lows) & steps - 1)

    return Terms(
        network.skeleton,
        greedy_tree(network.skeleton),
        2 ** len(parities.basis),
        lambda n: _tables.tabulate(network, firsts(n), steps, theory, int(highs.max()) + 1),
        lambda n: _tables.supports(network, reduced.triples, firsts(n), steps, theory.most),
    )


def _sum(
    cells: Cells, reduced: Reduced, lows: Ints, highs: Ints, parities: Parities, method: Method
) -> tuple[Floats, int]:
    """The sum without the vertices' weights, as lanes and a power of two."""
    choices = []
    for whole in (False, True)[: 1 + (len(parities.basis) > _FEW_CLASSES)]:
        _, steps, sizes = _colours(lows, highs, parities, whole)
        if sizes.min() < 1:
            return np.zeros(4), 0
        classes = Parities(parities.base, []) if whole else parities
        network = _tables.lay_out(cells, reduced, sizes)
        choices.append(_terms(network, reduced, lows, highs, steps, classes, method))
    terms = min(choices, key=lambda terms: terms.time) if len(choices) > 1 else choices[0]
    return contract_terms(terms, method.resources, method.strategy)
