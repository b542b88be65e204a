"""The amplitudes of one neuron.

    link 1 --+-- couplings[0] --+-- couplings[1] -- ... -- total spin, m
             |                  |
           link 2             link 3

The state is carried along this chain over the projections that can still reach ``m``. Each has
a logarithm of its own, since one state can span far more than the float range.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tqnn.contraction import EPSILON, ZERO, Amplitude
from tqnn.models import Columns, check_order, column_names
from tqnn.neural._layer import SpinLayer
from tqnn.neural.exact._distribution import Distribution, check_tolerance, output_distribution
from tqnn.recoupling import admissible, coupling_column, doubled, is_projection, log_moduli
from tqnn.runtime import Floats, Ints, compiled, feature_array, make_budget, progress, read_only

# The chain is run this many times more with rounding-sized noise, to see what survives.
_REPLICAS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Neuron:
    """One neuron of a quantized model. Its links are those of non-zero spin, in source order."""

    _layer: SpinLayer
    _columns: Columns = None

    @property
    def sources(self) -> Ints:
        """The position of each link's source among the layer's inputs."""
        return np.flatnonzero(self._layer.two_spins[0])

    @property
    def spins(self) -> Floats:
        """The signed spin of each link."""
        return read_only(self._layer.two_spins[0, self.sources] / 2)

    def amplitude(self, inputs: ArrayLike, couplings: ArrayLike, m: float) -> Amplitude:
        """The overlap of the links' coherent states with one coupled state.

        Parameters
        ----------
        inputs : array_like, shape (sources,)
            The value of every source of the layer.
        couplings : array_like, shape (links - 1,)
            The spins through which the links couple, one after another. The last is the total spin.
        m : float
            The projection of the total spin.

        Returns
        -------
        Amplitude
            An exact zero if the choice is inadmissible.
        """
        values = feature_array(inputs, "inputs", len(self._layer.low), ndim=(1,))
        check_order(self._columns, column_names(inputs))
        two_couplings, two_m = doubled(couplings, "couplings"), doubled(m, "m", signed=True)
        signed = self._layer.two_spins[0, self.sources].tolist()
        needed = max(len(signed) - 1, 0)
        if two_couplings.shape != (needed,):
            raise ValueError(
                f"couplings has shape {two_couplings.shape}, but this neuron has {len(signed)} "
                f"links of non-zero spin, so it needs {needed} couplings"
            )
        if two_m.ndim:
            raise ValueError(f"m must be one number, not an array of shape {two_m.shape}")
        two_spins = [abs(two_j) for two_j in signed]
        totals = [0, *two_spins[:1], *two_couplings.tolist()]
        triples = zip(totals, two_spins, totals[1:], strict=False)
        if not (is_projection(int(two_m), totals[-1]) and all(admissible(*t) for t in triples)):
            return ZERO
        chances = self._layer.up_chances(values)[self.sources]
        return _overlap(signed, chances, totals, int(two_m))

    def distribution(self, inputs: ArrayLike, *, tolerance: float = 1e-12) -> Distribution:
        """The exact distribution of what the neuron reads, before any activation.

        Parameters
        ----------
        inputs : array_like, shape (sources,) or (rows, sources)
            The value of every source of the layer. In a convolution they are one patch of the
            neuron's group, in the order of its kernel's entries.
        tolerance : float
            Truncation moves at most this much probability in all. 0 turns it off.

        Returns
        -------
        Distribution
            The values of z, and their probabilities for each row.
        """
        rows = feature_array(inputs, "inputs", len(self._layer.low), ndim=(1, 2))
        check_order(self._columns, column_names(inputs))
        check_tolerance(tolerance)
        chain = [replace(self._layer, activation="identity")], [np.zeros(1, np.int64)]
        budget = make_budget(advice="Use a smaller spin.")
        return output_distribution(
            *chain, rows, tolerance=tolerance, backend="numpy", executor=None, budget=budget
        )

    def __repr__(self) -> str:
        return f"<Neuron: {len(self.sources)} links>"


def _overlap(signed: list[int], chances: Floats, totals: list[int], two_m: int) -> Amplitude:
    budget = make_budget(advice="Use a smaller spin.")
    budget.check_cost(sum((abs(j) + 1) * (t + 1) for j, t in zip(signed, totals[1:], strict=True)))
    random = np.random.default_rng(0)
    lowest, logs, digits = 0, np.zeros(1), np.ones((1, 1 + _REPLICAS))
    ahead = sum(map(abs, signed))
    with progress("coupling", len(signed)) as advance:
        for link, chance in enumerate(chances):
            two_j, up, down = abs(signed[link]), math.sqrt(chance), math.sqrt(1 - chance)
            state = log_moduli(two_j, *((up, down) if signed[link] > 0 else (down, up)))
            ahead -= two_j
            before, after = totals[link : link + 2]
            span = max(-after, two_m - ahead), min(after, two_m + ahead)
            noise = EPSILON * random.standard_normal((257, _REPLICAS))
            logs, digits = _couple(before, two_j, after, lowest, *span, logs, digits, state, noise)
            lowest = span[0]
            advance()
    value, *replicas = digits[0].tolist()
    if value == 0:
        return ZERO
    spread = max(abs(replica / value - 1) for replica in replicas)
    error = 4 * spread + EPSILON * (abs(logs[0]) + len(signed))
    return Amplitude(float(logs[0]) + math.log(abs(value)), math.copysign(1, value), float(error))


@compiled
def _couple(
    before: int,
    two_j: int,
    after: int,
    old_lowest: int,
    lowest: int,
    highest: int,
    logs: Floats,
    digits: Floats,
    state: Floats,
    noise: Floats,
) -> tuple[Floats, Floats]:
    """Add one link. Entry i of a state is ``digits[i] * exp(logs[i])``, for ascending m."""
    size = (highest - lowest) // 2 + 1
    new_logs, new_digits = np.full(size, -math.inf), np.zeros((size, digits.shape[1]))
    for i in range(size):
        two_m = lowest + 2 * i
        first, terms, signs = coupling_column(before, two_j, after, two_m)
        top_old, top_state = (two_m - first - old_lowest) // 2, (two_j - first) // 2
        for k in range(len(terms)):
            terms[k] += logs[top_old - k] + state[top_state - k]
            new_logs[i] = max(new_logs[i], terms[k])
        largest = 0.0
        for k in range(len(terms)):
            if terms[k] > -math.inf:
                factor = signs[k] * math.exp(terms[k] - new_logs[i])
                # A logarithm is rounded in proportion to its size, and so is the state's.
                size_of_logs = 2 + abs(terms[k]) + two_j * math.log(two_j + 1)
                wobble = noise[(i * len(terms) + k) % len(noise)]
                new_digits[i, 0] += factor * digits[top_old - k, 0]
                for r in range(1, digits.shape[1]):
                    shaken = factor * (1 + size_of_logs * wobble[r - 1])
                    new_digits[i, r] += shaken * digits[top_old - k, r]
        for r in range(digits.shape[1]):
            largest = max(largest, abs(new_digits[i, r]))
        if largest:
            new_logs[i] += math.log(largest)
            for r in range(digits.shape[1]):
                new_digits[i, r] /= largest
    return new_logs, new_digits
