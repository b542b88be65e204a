"""A program run on batches of angles, forwards for its states and backwards for its gradients.

A step is a phase times 1 + g P. The phases are multiplied apart, so that a step touches only the
paths that P does. Each step is unitary, so the way back recomputes the states and keeps none.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tqnn.fusion._paths import PATH_BYTES, Blocks, Paths
from tqnn.fusion._program import Program
from tqnn.fusion._register import ADD, BOTH, BRA, KET, STATE_BYTES, TURN, WEIGH, Register
from tqnn.runtime import (
    Budget,
    Complexes,
    Floats,
    get_backend,
    progress,
    thread_count,
    thread_map,
)

_Result = TypeVar("_Result")
# The amplitudes of one register: what stays in a core's cache, and what fills a GPU.
_ON_HOST, _ON_DEVICE = 2**14, 2**25
_MOST_LANES = 256
_WORTH_THREADS = 2**19
_STEP_BYTES = 64


@dataclass(frozen=True, eq=False)
class Evolution:
    """Angles are shaped (lanes, gates), and states (lanes, paths)."""

    paths: Paths
    program: Program
    backend: str
    budget: Budget

    def __post_init__(self) -> None:
        self.budget.check_memory(self._lane_bytes + self._table_bytes, "the fusion paths")

    @property
    def gates(self) -> int:
        return int((self.program.senses == 0).sum())

    def in_batches(
        self, function: Callable[[slice], _Result], count: int, label: str
    ) -> Iterator[_Result]:
        """``function`` of stretches of so many lanes, in order, on all cores."""
        on_host, size = self.backend == "numpy", self.paths.dimension
        fitting = int(min((self.budget.max_memory - self._table_bytes) / self._lane_bytes, 2**30))
        worth = on_host and count * size * len(self.program.sites) > _WORTH_THREADS
        threads = min(thread_count(), fitting) if worth else 1
        lanes = min(_ON_HOST // size, _MOST_LANES) if on_host else _ON_DEVICE // size
        lanes = max(1, min(lanes, fitting // threads, math.ceil(count / threads)))
        batches = [slice(first, first + lanes) for first in range(0, count, lanes)]
        _ = self._blocks  # Made once, before the threads ask for them.
        seconds = 1e-9 * count * size * len(self.program.sites)
        with progress(label, len(batches), seconds=seconds) as advance:
            for result in thread_map(function, batches, min(threads, len(batches))):
                yield result
                advance()

    def register(self, lanes: int) -> Register:
        return Register(self.paths, self._blocks, lanes, get_backend(self.backend))

    def forward(self, angles: Floats, register: Register | None = None) -> tuple[Register, Floats]:
        """The register, whose kets lack their ``phases``, and the factors that took it there."""
        if register is None:
            (register := self.register(len(angles))).start()
        cosines, sines = np.cos(angles.T), np.sin(angles.T)
        # exp(2 i angle) - 1, without cancellation.
        factors = self._factors(self.program, -2 * sines * sines, 2 * sines * cosines)
        register.sweep(np.full(len(factors), TURN), self.program.sites, factors)
        return register, factors

    def phases(self, angles: Floats) -> Complexes:
        braids = self.paths.theory.root ** int(self.program.senses.sum())
        return np.asarray(braids * np.exp(-1j * angles).prod(axis=1, keepdims=True))

    def states(self, angles: Floats, initial: Complexes | None = None) -> Complexes:
        register = None if initial is None else self.register(len(angles))
        if register and initial is not None:
            register.write(KET, initial)
        states = self.forward(angles, register)[0].read()
        states *= self.phases(angles)
        return states

    def backward(
        self, register: Register, factors: Floats, bras: Complexes | None = None
    ) -> Floats:
        """The gradient of Re <bra|ket> by the angles, with the bra fixed and without phases."""
        if bras is not None:
            register.write(BRA, bras)
        sites, undone = self.program.sites[::-1].copy(), factors[::-1] * [[1], [-1]]
        noted = register.sweep(np.full(len(sites), BOTH), sites, undone)[::-1]
        return np.asarray(-2 * noted[self.program.senses == 0].T)

    def pull_back(self, angles: Floats, cotangents: Complexes) -> Floats:
        """The gradient of Re <cotangent|state>."""
        register, factors = self.forward(angles)
        bras = cotangents * self.phases(angles).conj()
        of_phases = np.vecdot(bras, register.read()).imag[:, None]
        return np.asarray(self.backward(register, factors, bras) + of_phases)

    def energies(
        self, angles: Floats, bonds: Program, weights: Floats, *, gradients: bool
    ) -> tuple[Floats, Floats]:
        """H = sum w (1 - 4 P). The gradients have no columns unless they are asked for."""
        register, factors = self.forward(angles)
        terms = np.broadcast_to(-4 * weights[:, None], (len(weights), len(angles)))
        is_bond, steps = bonds.senses == 0, self._factors(bonds, terms, 0)
        kinds = np.where(is_bond, *((ADD, BOTH) if gradients else (WEIGH, TURN)))
        # Only a gradient needs the strands back in their places.
        count = len(kinds) if gradients else 1 + np.flatnonzero(is_bond).max(initial=-1)
        noted = register.sweep(kinds[:count], bonds.sites[:count], steps[:count])
        energies = (weights[:, None] * (1 - 4 * noted[is_bond[:count]])).sum(axis=0)
        return energies, 2 * self.backward(register, factors) if gradients else angles[:, :0]

    def _factors(self, program: Program, real: Floats, imaginary: Any) -> Floats:
        """Of all steps, given those of the steps that are no braids."""
        theory, braids = self.paths.theory, program.senses != 0
        factors = np.empty((len(braids), 2, real.shape[1]))
        factors[~braids, 0], factors[~braids, 1] = real, imaginary
        over = -(theory.root**-4) - 1  # The R-matrix is A on the triplet, and -1 / A^3 on P.
        factors[braids, 0], factors[braids, 1] = over.real, over.imag * program.senses[braids, None]
        return factors

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(*map(get_backend(self.backend).xp.asarray, self.paths.blocks))

    @property
    def _table_bytes(self) -> int:
        return PATH_BYTES * self.paths.dimension

    @property
    def _lane_bytes(self) -> int:
        return STATE_BYTES * self.paths.dimension + _STEP_BYTES * len(self.program.sites)
