"""Two batches of states, a ket and a bra, and the four things that a projector P does to them.

Every gate, braid and term of a Hamiltonian is one of them. A *lane* is one member of a batch.
A state is stored as its real part and its imaginary part, each shaped (paths, lanes), so that a run
of paths is one stretch of memory for any number of lanes.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from tqnn.fusion._paths import Blocks, Paths
from tqnn.runtime import Backend, Bools, Complexes, Floats, Ints, compiled, interruptibly

TURN, BOTH, ADD, WEIGH = range(4)
"""ket += g P ket. The same for both states, noting Im <bra|P|ket>. bra += Re(g) P ket, noting
<ket|P|ket>. And only to note that."""
KET, BRA = range(2)
Parts: TypeAlias = tuple[Floats, Floats]
Pair: TypeAlias = tuple[float, float, Any] | None
"""A block's unit vector, and how far apart its two entries lie. None is a block of one path, for
which numba compiles the loops apart."""
STATE_BYTES = 80
"""For each path and lane: the two states, and copies on their way in and out."""

# The numbers that one vectorised loop takes, and the most threads of a GPU.
_STRETCH, _THREADS, _BLOCK = 256, 2**17, 256
_SHORT = 8
_U = np.uint64


class Register:
    def __init__(self, paths: Paths, blocks: Blocks, lanes: int, device: Backend) -> None:
        """The ``blocks`` are on the ``device``. Both states start as zero."""
        self._blocks, self._device, self._shape = blocks, device, (paths.dimension, lanes)
        self._parts = device.xp.zeros((2, 2, math.prod(self._shape)))

    def start(self, first: Any = 0) -> None:
        """Give each lane's ket the amplitude 1 on the path ``first``, or on one for each lane."""
        lanes = self._shape[1]
        self._parts[KET, 0, self._device.xp.asarray(first * lanes + np.arange(lanes))] = 1

    def write(self, which: int, states: Complexes) -> None:
        """From (lanes, paths) on the host."""
        for part, numbers in enumerate((states.real, states.imag)):
            self._parts[which, part] = self._device.xp.asarray(numbers.T.ravel())

    def read(self, which: int = KET) -> Complexes:
        states = np.empty(self._shape[::-1], np.complex128)
        parts = self._device.to_host(self._parts[which]).reshape(2, *self._shape)
        states.real, states.imag = parts[0].T, parts[1].T
        return states

    def sweep(self, kinds: Ints, sites: Ints, factors: Floats) -> Floats:
        """Run steps in turn, and give what they note. Their g are shaped (steps, 2, lanes)."""
        lanes = self._shape[1]
        if not self._device.on_host:
            return self._sweep_on_device(kinds, sites, factors)
        noted, (ket, bra) = np.zeros((len(sites), lanes)), self._parts
        steps = kinds, sites, np.ascontiguousarray(factors), noted
        interruptibly(len(sites) * ket.size, _sweep, tuple(ket), tuple(bra), self._blocks, *steps)
        return noted

    def _sweep_on_device(self, kinds: Ints, sites: Ints, factors: Floats) -> Floats:
        xp, (paths, lanes) = self._device.xp, self._shape
        kernel = self._device.kernel("fusion/projector.cu", "project")
        threads = lanes * min(max(_THREADS // lanes, 1), paths)
        sent, sums = xp.asarray(np.ascontiguousarray(factors)), xp.zeros(threads)
        noted, sizes = xp.zeros((len(sites), lanes)), (self._parts.shape[2], lanes, threads)
        for step, (kind, site) in enumerate(zip(kinds, sites, strict=True)):
            numbers = map(np.int64, (kind, site, step, *sizes))
            arrays = self._parts, *self._blocks, sent, sums
            kernel((math.ceil(threads / _BLOCK),), (_BLOCK,), (*arrays, *numbers))
            if kind != TURN:
                noted[step] = sums.reshape(-1, lanes).sum(axis=0)
        return self._device.to_host(noted)


@compiled
def _sweep(
    x: Parts,
    y: Parts,
    blocks: Blocks,
    kinds: Ints,
    sites: Ints,
    factors: Floats,
    noted: Floats,
    stop: Bools,
) -> None:
    """x is the ket and y the bra. The factors are repeated along a stretch of several paths."""
    firsts, groups, vectors, starts = blocks
    lanes = factors.shape[2]
    stretch = lanes * max(_STRETCH // lanes, 1)
    g, sums = (np.empty(stretch), np.empty(stretch)), np.zeros(stretch)
    for step in range(len(sites)):
        if stop[0]:
            return
        kind = kinds[step]
        for at in range(0, stretch, lanes):
            for lane in range(lanes):
                g[0][at + lane], g[1][at + lane] = factors[step, 0, lane], factors[step, 1, lane]
        for group in range(firsts[sites[step]], firsts[sites[step] + 1]):
            runs, length = starts[groups[group, 0] : groups[group, 1]], groups[group, 2] * lanes
            if groups[group, 3]:
                pair = vectors[group, 0], vectors[group, 1], _U(length)
                _step(kind, x, y, g, sums, runs, lanes, length, pair)
            else:
                _step(kind, x, y, g, sums, runs, lanes, length, None)
        for at in range(0, 0 if kind == TURN else stretch, lanes):
            for lane in range(lanes):
                noted[step, lane] += sums[at + lane]
                sums[at + lane] = 0


@compiled
def _step(
    kind: int,
    x: Parts,
    y: Parts,
    g: Parts,
    sums: Floats,
    runs: Ints,
    lanes: int,
    length: int,
    pair: Pair,
) -> None:
    """On one group of blocks. Indices are unsigned, so that no loop tests for a negative one."""
    both, weighs = kind == BOTH, kind in (ADD, WEIGH)
    turns = kind == TURN or both
    # Vectors would not fill, so the loop over the runs goes inside.
    for t in range(length if length < _SHORT else 0):
        re, im, total = g[0][t], g[1][t], 0.0
        for run in range(len(runs) * weighs):
            total += _weight(x, _U(runs[run] * lanes + t), pair)
        for run in range(len(runs) * (kind == ADD)):
            _add(x, y, _U(runs[run] * lanes + t), pair, re, 0.0)
        for run in range(len(runs) * both):
            total += _overlap(x, y, _U(runs[run] * lanes + t), pair)
            _add(y, y, _U(runs[run] * lanes + t), pair, re, im)
        for run in range(len(runs) * turns):
            _add(x, x, _U(runs[run] * lanes + t), pair, re, im)
        sums[t] += total
    for done in range(0, 0 if length < _SHORT else length, len(sums)):
        count = _U(min(len(sums), length - done))
        for run in range(len(runs)):
            a = _U(runs[run] * lanes + done)
            for n in range(count * _U(weighs)):
                sums[n] += _weight(x, a + n, pair)
            for n in range(count * _U(kind == ADD)):
                _add(x, y, a + n, pair, g[0][n], 0.0)
            for n in range(count * _U(both)):
                sums[n] += _overlap(x, y, a + n, pair)
            for n in range(count * _U(both)):
                _add(y, y, a + n, pair, g[0][n], g[1][n])
            for n in range(count * _U(turns)):
                _add(x, x, a + n, pair, g[0][n], g[1][n])


@compiled
def _along(x: Parts, a: Any, pair: Pair) -> tuple[float, float]:
    """The component of x along the unit vector of the block at the entry ``a``."""
    if pair is None:
        return x[0][a], x[1][a]
    u, v, gap = pair
    return u * x[0][a] + v * x[0][a + gap], u * x[1][a] + v * x[1][a + gap]


@compiled
def _add(x: Parts, y: Parts, a: Any, pair: Pair, g: float, h: float) -> None:
    """y += (g + i h) P x, on that block."""
    p, q = _along(x, a, pair)
    re, im = g * p - h * q, g * q + h * p
    if pair is None:
        y[0][a], y[1][a] = y[0][a] + re, y[1][a] + im
    else:
        u, v, gap = pair
        low = y[0][a] + u * re, y[1][a] + u * im
        y[0][a + gap], y[1][a + gap] = y[0][a + gap] + v * re, y[1][a + gap] + v * im
        y[0][a], y[1][a] = low


@compiled
def _weight(x: Parts, a: Any, pair: Pair) -> float:
    p, q = _along(x, a, pair)
    return p * p + q * q


@compiled
def _overlap(x: Parts, y: Parts, a: Any, pair: Pair) -> float:
    (p, q), (r, s) = _along(y, a, pair), _along(x, a, pair)
    return p * s - q * r
