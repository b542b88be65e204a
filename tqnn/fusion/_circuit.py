"""The circuit that users hold."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tqnn.fusion._evolution import Evolution
from tqnn.fusion._network import circuit_network
from tqnn.fusion._paths import Paths
from tqnn.fusion._program import Program, read_bonds, read_gates
from tqnn.networks import SpinNetwork
from tqnn.recoupling import Theory, one_doubled
from tqnn.runtime import (
    Complexes,
    Floats,
    check_free_memory,
    complex_array,
    integer,
    is_tensor,
    make_budget,
    real_array,
    shared_options,
)

_ADVICE = "Use fewer strands, a lower level, or fewer rows of angles."


@shared_options
class ExchangeCircuit:
    """Gates and braids on strands of spin 1/2, with nothing measured until the end.

    The strands start in singlets (0, 1), (2, 3), .... A gate is exp(-i angle) (1 - P) +
    exp(i angle) P, where P projects on the singlet of its pair. For SU(2) that is
    exp(-i angle SWAP). Each method takes one angle for each gate, or a batch with any leading axes.
    Given a torch tensor, it returns one that has first derivatives by the angles.

    Parameters
    ----------
    strands : int
        How many there are.
    pairs : sequence
        In order, ``(i, j)`` for a gate. If other strands lie between, the left one passes over them
        and back. ``("over", i)`` and ``("under", i)`` braid strand i past i + 1, with no angle.
    total_spin : float
        Of all the strands. The last 2 ``total_spin`` of them start aligned, and not in singlets.

    Examples
    --------
    >>> circuit = ExchangeCircuit(4, [(1, 2)])
    >>> circuit.paths.tolist()
    [[0.0, 0.5, 0.0, 0.5, 0.0], [0.0, 0.5, 1.0, 0.5, 0.0]]
    >>> circuit.charges([np.pi / 2], cut=2).round(12).tolist()
    [0.25, 0.0, 0.75]
    """

    def __init__(
        self,
        strands: int,
        pairs: Any,
        level: int | None = None,
        *,
        total_spin: float = 0,
        backend: str = "numpy",
        max_memory: float | None = None,
    ) -> None:
        strands, theory = integer(strands, "strands", least=2), Theory.at(level)
        budget = make_budget(max_memory=max_memory, backend=backend, advice=_ADVICE)
        two_total = one_doubled(total_spin, "total_spin")
        paths = Paths.of(strands, theory, two_total, budget)
        if not paths.dimension:
            least, most = strands % 2, min(strands, theory.most // 2)
            raise ValueError(
                f"{strands} strands cannot have the total spin {two_total / 2:g}: total_spin must "
                f"be from {least / 2:g} to {(most - (most - least) % 2) / 2:g}, in whole steps"
            )
        self._evolution = Evolution(paths, read_gates(pairs, strands), backend, budget)

    @property
    def dimension(self) -> int:
        """The number of fusion paths."""
        return self._evolution.paths.dimension

    @property
    def gates(self) -> int:
        """How many angles it takes."""
        return self._evolution.gates

    @property
    def paths(self) -> Floats:
        """For each path, the spins of the first 0, 1, 2, ... strands. The start is row 0."""
        paths = self._evolution.paths
        check_free_memory(8 * (paths.strands + 4) * self.dimension, "the list of paths", _ADVICE)
        spins = np.empty((self.dimension, paths.strands + 1))
        for cut in range(paths.strands + 1):
            spins[:, cut] = paths.colours(cut) / 2
        return spins

    def state(self, angles: ArrayLike, *, initial: ArrayLike | None = None) -> Complexes:
        """The amplitude of each fusion path after the last gate.

        Parameters
        ----------
        angles : array_like, shape (..., gates)
            In radians.
        initial : array_like of shape (..., dimension), or None
            Other states to start from. They broadcast against the angles, and have no gradients.

        Returns
        -------
        complex ndarray, shape (..., dimension)
            In the order of ``paths``.
        """
        if is_tensor(angles):
            if initial is not None:
                raise ValueError("gradients need the usual start: leave out initial, or the tensor")
            return _in_torch(angles, self.state, self._pull_back)  # type: ignore[no-any-return]
        given: list[Any] = [self._angles(angles)]
        if initial is not None:
            given.append(
                complex_array(initial, (*np.shape(initial)[:-1], self.dimension), "initial")
            )
            batch = np.broadcast_shapes(*(array.shape[:-1] for array in given))
            given = [np.broadcast_to(array, (*batch, array.shape[-1])) for array in given]
        return self._each(self._evolution.states, given, self.dimension, np.complex128)

    def energy(self, angles: ArrayLike, bonds: Any) -> Any:
        """The expectation of H, the sum of w sigma_i . sigma_j = w (1 - 4 P) over the bonds.

        Parameters
        ----------
        angles : array_like, shape (..., gates)
            In radians.
        bonds : sequence of (i, j, w)
            Distant strands meet as they do in a gate.

        Returns
        -------
        float or ndarray
            For each row of angles.
        """
        if is_tensor(angles):
            terms = read_bonds(bonds, self._evolution.paths.strands)

            def pull_back(angles: Floats, cotangents: Floats) -> Floats:
                return self._energies(angles, terms, True)[1] * cotangents[..., None]

            return _in_torch(angles, lambda a: self._energies(a, terms, False)[0], pull_back)
        return self._energies(angles, read_bonds(bonds, self._evolution.paths.strands), False)[0]

    def energy_and_gradient(self, angles: ArrayLike, bonds: Any) -> tuple[Any, Floats]:
        """The same with all its derivatives, from one run forwards and one backwards.

        Parameters
        ----------
        angles, bonds
            As for :meth:`energy`.

        Returns
        -------
        energy : float or ndarray
            For each row of angles.
        gradient : ndarray
            Shaped like the angles. Both are NumPy's, as ``scipy.optimize.minimize`` wants them.
        """
        return self._energies(angles, read_bonds(bonds, self._evolution.paths.strands), True)

    def charges(self, angles: ArrayLike, cut: int) -> Floats:
        """The distribution of the total spin, or topological charge, on the left of a cut.

        Parameters
        ----------
        angles : array_like, shape (..., gates)
            In radians.
        cut : int
            How many strands lie on the left.

        Returns
        -------
        ndarray, shape (..., cut + 1)
            Entry 2j is the probability of the spin j.
        """
        xp, sectors = self._sectors(angles, cut)
        found = {a: (block.conj() * block).real.sum((-2, -1)) for a, block in sectors.items()}
        nothing = 0 * next(iter(found.values()))
        return xp.stack([found.get(a, nothing) for a in range(cut + 1)], -1)  # type: ignore[no-any-return]

    def entropy(self, angles: ArrayLike, cut: int) -> Any:
        """The entanglement entropy of the strands on the left of a cut, in nats.

        A charge j adds ln [2j + 1], as the qubits' own entropy has it for SU(2). With a total spin
        above 0, that is for the even mixture of its projections.

        Parameters
        ----------
        angles, cut
            As for :meth:`charges`.

        Returns
        -------
        float or ndarray
            For each row of angles.
        """
        (xp, sectors), total = self._sectors(angles, cut), 0.0
        for colour, block in sectors.items():
            weights = xp.linalg.svdvals(block) ** 2
            size = math.log(self._evolution.paths.theory.bracket(colour + 1))
            total = total + (weights * (size - xp.log(weights + 1e-300))).sum(-1)
        return total

    def network(self, angles: ArrayLike) -> SpinNetwork:
        """The closed spin network of <start| circuit |start>.

        Parameters
        ----------
        angles : array_like, shape (gates,)
            In radians.

        Returns
        -------
        SpinNetwork
            A gate is a node with a superposition, and a braid a crossing. At the circuit's level,
            :func:`evaluate` of it is ``state(angles)[0]``.
        """
        if (rows := self._angles(angles)).ndim != 1:
            raise ValueError(f"a network takes one row of angles, not the shape {rows.shape}")
        return circuit_network(self._evolution.paths, self._evolution.program, rows)

    def __repr__(self) -> str:
        paths = self._evolution.paths
        level = "SU(2)" if paths.theory.level is None else f"level {paths.theory.level}"
        return f"<ExchangeCircuit: {paths.strands} strands, {self.gates} gates, {level}>"

    def _angles(self, angles: Any) -> Floats:
        if (rows := real_array(angles, "angles")).shape[-1:] != (self.gates,):
            raise ValueError(
                f"angles has shape {rows.shape}, but its last axis must have one for each of the "
                f"{self.gates} gates"
            )
        return rows

    def _each(
        self, run: Callable[..., Any], given: list[Any], width: int, dtype: Any
    ) -> NDArray[Any]:
        """``run`` on all rows of the ``given`` arrays. It makes so many numbers of each."""
        batch = given[0].shape[:-1]
        count = math.prod(batch)
        check_free_memory(16 * count * width, "the results", _ADVICE)
        flat = [array.reshape(count, array.shape[-1]) for array in given]
        found = np.empty((count, width), dtype)

        def fill(rows: slice) -> None:
            found[rows] = run(*(array[rows] for array in flat))

        list(self._evolution.in_batches(fill, count, "circuits"))
        return found.reshape(*batch, width)

    def _energies(
        self, angles: Any, terms: tuple[Program, Floats], gradients: bool
    ) -> tuple[Any, Floats]:
        def run(rows: Floats) -> Floats:
            return np.column_stack(self._evolution.energies(rows, *terms, gradients=gradients))

        found = self._each(run, [self._angles(angles)], 1 + self.gates * gradients, np.float64)
        return found[..., 0][()], found[..., 1:]

    def _pull_back(self, angles: Floats, cotangents: Complexes) -> Floats:
        return self._each(self._evolution.pull_back, [angles, cotangents], self.gates, np.float64)

    def _sectors(self, angles: Any, cut: int) -> tuple[Any, dict[int, Any]]:
        """The module of the arrays, and for each charge the amplitudes as matrices."""
        paths = self._evolution.paths
        if integer(cut, "cut", least=0) > paths.strands:
            raise ValueError(f"cut is {cut}, but there are only {paths.strands} strands")
        state, xp = self.state(angles), sys.modules["torch"] if is_tensor(angles) else np
        return xp, {colour: state[..., where] for colour, where in paths.matrices(cut).items()}


def evolution_of(circuit: ExchangeCircuit) -> Evolution:
    return circuit._evolution


def _in_torch(angles: Any, forward: Callable[..., Any], backward: Callable[..., Floats]) -> Any:
    from tqnn.fusion._torch import Adjoint

    return Adjoint.apply(angles, forward, backward)
