"""A layer's weights, estimated from its measured outputs alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import hadamard

from tqnn.models import ClassicalModel, Dense
from tqnn.neural import QuantizedModel, SpinLayer, unwrap
from tqnn.neural.sampling import links_for, sample_model
from tqnn.runtime import (
    Floats,
    generator,
    get_backend,
    integer,
    make_budget,
    position,
    shared_options,
)

# Probes sit at u = +-1/2. At the ends of its range a link is certain, and there is no noise.
_LEAN = 0.5


@dataclass(frozen=True, eq=False)
class WeightEstimate:
    """One layer as least squares finds it.

    Attributes
    ----------
    weights, weight_errors : ndarray
        The weights and their standard errors, shaped like the layer's weights.
    biases, bias_errors : ndarray, shape (neurons,)
        The biases and their standard errors.
    """

    weights: Floats
    weight_errors: Floats
    biases: Floats
    bias_errors: Floats


@shared_options
def measure_weights(
    q: QuantizedModel,
    layer: int = 0,
    *,
    shots: int = 16,
    seed: int | None = 0,
    backend: str = "numpy",
) -> WeightEstimate:
    """Estimate a layer's weights from its measured outputs alone.

    The probes are the rows of a Hadamard matrix, so the fit is orthogonal. Every probe puts every
    source at the same distance from the middle of its range, so all have the same noise and the
    usual standard errors are right. A convolution is probed at one place, away from the padding.

    Parameters
    ----------
    q : QuantizedModel
        The result of :func:`quantize`.
    layer : int
        Which layer.
    shots : int
        The readings of its neurons at each probe input; at least 2.

    Returns
    -------
    WeightEstimate
        It is unbiased for that layer of ``q.classical_limit()``.
    """
    layer = position(layer, "layer", len(unwrap(q).calibrations))
    blocks, shots = unwrap(q).blocks(layer), integer(shots, "shots", least=2)
    seeds = [seed, *generator(seed).integers(2**62, size=len(blocks) - 1).tolist()]
    found = [_probe(block, shots, key, backend) for block, key in zip(blocks, seeds, strict=True)]
    weights, errors, biases, bias_errors = map(np.concatenate, zip(*found, strict=True))
    shape = unwrap(q).model.weights[layer].shape
    return WeightEstimate(weights.reshape(shape), errors.reshape(shape), biases, bias_errors)


def _probe(block: SpinLayer, shots: int, seed: int | None, backend: str) -> tuple[Floats, ...]:
    """The fields of an estimate, for one block."""
    probed, (neurons, sources) = replace(block, activation="identity"), block.two_spins.shape
    count = 1 << sources.bit_length()
    budget = make_budget(backend=backend, advice="Take fewer shots, or probe a narrower layer.")
    budget.check_memory(24 * count * (count + shots * neurons), "the probes and their readings")
    design = hadamard(count, dtype=np.float64)[:, : sources + 1]
    middle, step = probed.low + probed.half_range, _LEAN * probed.half_range
    probes = middle + step * design[:, 1:]
    alone = ClassicalModel.chain([Dense(probed.weights, np.zeros(neurons))])
    device = get_backend(backend)
    kind = links_for("exact", device)
    readings = sample_model(alone, [[probed]], probes, shots, generator(seed), kind, device, budget)

    fit = design.T @ readings.mean(axis=0) / count
    freedom = shots * count - (sources + 1)
    variance = np.sum(((readings - design @ fit) / probed.scale) ** 2, axis=(0, 1)) / freedom
    error = probed.scale * np.sqrt(variance / (shots * count))
    weights = fit[1:].T / step
    bias_error = error * np.sqrt(1 + np.sum((middle / step) ** 2))
    return weights, error[:, None] / step, fit[0] - weights @ middle, bias_error
