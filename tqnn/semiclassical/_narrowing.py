"""One output's density at several spins, beside the classical value that it narrows on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tqnn.models import ClassicalModel, Dense, Rows
from tqnn.neural import QuantizedModel, unwrap
from tqnn.runtime import Floats, TooExpensiveError, progress

_MAX_COST = 1e11
_MAX_MEMORY = 2**30
SHOTS, _SLICES = 10_000, 2000


@dataclass(frozen=True, eq=False)
class Density:
    """An output's probability per unit of value, where it is large enough to see."""

    spin: float
    exact: bool
    """False where contraction is too dear or does not apply."""
    mean: float
    std: float
    values: Floats
    density: Floats
    slices: int | None = None
    """How many were drawn. None if it is exact, or a histogram of shots."""


@dataclass(frozen=True, eq=False)
class Narrowing:
    output: int
    classical: float
    densities: tuple[Density, ...]
    shots: int
    """Of each histogram."""


def narrowing(
    q: QuantizedModel,
    row: Rows,
    spins: Sequence[float],
    seed: int,
    method: str,
    backend: str,
    shots: int = SHOTS,
) -> Narrowing:
    """The densities of the output that is largest in the classical model, on a batch of one."""
    outputs = unwrap(q).model.outputs(row).ravel()
    output, densities = int(outputs.argmax()), []
    with progress("distributions", len(spins)) as advance:
        for spin in spins:
            if not (
                density := _contracted(
                    trial := q.at_spin(spin), row[0], output, seed, method, backend
                )
            ):
                drawn = trial.sample(row, shots, seed, method=method, backend=backend)
                density = _histogram(trial, drawn.reshape(shots, -1)[:, output], output, method)
            densities.append(density)
            advance()
    return Narrowing(output, float(outputs[output]), tuple(densities), shots)


def _contracted(
    q: QuantizedModel, x: Floats, output: int, seed: int, method: str, backend: str
) -> Density | None:
    """Slices are exact shots, so they are drawn only where those are."""
    if not unwrap(q).model.is_chain:
        return None
    how: Any = {"backend": backend, "max_cost": _MAX_COST, "max_memory": _MAX_MEMORY, "seed": seed}
    for slices in (None, _SLICES)[: 1 + (method == "exact")]:
        with suppress(TooExpensiveError):
            found = q.distribution(x, output, slices=slices, **how)
            visible = np.flatnonzero(found.probabilities > 1e-4 * found.probabilities.max())
            span = slice(visible[0], visible[-1] + 1)
            curve = found.values[span], found.probabilities[span] / _step(q, output)
            return Density(q.spin, not slices, float(found.mean), float(found.std), *curve, slices)
    return None


def _histogram(q: QuantizedModel, shots: Floats, output: int, method: str) -> Density:
    model, bins = unwrap(q).model, 4 if len(shots) >= 1000 else 1.5
    step = shots.std() / bins or 1.0
    if (
        method == "exact"
        and isinstance(model, ClassicalModel)
        and type(model.nodes[-1][0]) is Dense
    ):
        step = _step(q, output)  # Each bin must hold equally many of the values that can occur.
    width = step * max(1, round(shots.std() / bins / step))
    edges = np.arange(shots.min() - step / 2, shots.max() + width, width)
    density, _ = np.histogram(shots, edges, density=True)
    middles = edges[1:] - width / 2
    return Density(q.spin, False, float(shots.mean()), float(shots.std()), middles, density)


def _step(q: QuantizedModel, output: int) -> float:
    """Between neighbouring values of an output of a dense layer."""
    return float(unwrap(q).calibrations[-1].scale[output] / q.spin)
