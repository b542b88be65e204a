"""A classical model at a finite spin: the object that ties this package together."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tqnn._budget import DEFAULT_MAX_COST, make_budget
from tqnn._checks import feature_array, integer, position, real_array
from tqnn._types import Floats
from tqnn.contraction._schedule import Hypergraph
from tqnn.networks._spin_network import SpinNetwork
from tqnn.networks._topology import Topology, measure_topology
from tqnn.neural._calibration import Calibration, calibrate
from tqnn.neural._distribution import Distribution, output_distribution
from tqnn.neural._feedforward import FeedForward, layer_values
from tqnn.neural._fourier_network import FourierNetwork
from tqnn.neural._importers import Imported, import_model
from tqnn.neural._layer import SpinLayer, check_spin, feeding
from tqnn.neural._neuron import Neuron
from tqnn.neural._sampling import sample_layers

_TRY_SAMPLING = "Use sample(), which is exact at any depth, or a smaller spin."


def quantize(model: object, X: ArrayLike, spin: float = 32) -> "QuantizedModel":
    """The spin network of ``model``, calibrated on the rows of ``X``, with largest spin ``spin``.

    ``model`` is a :class:`FeedForward`, or a fitted ``Perceptron``, ``LogisticRegression``,
    ``MLPClassifier`` or ``MLPRegressor`` of scikit-learn.

    >>> q = quantize(FeedForward([[[2.0, -1.0]]], [[0.0]]), [[0, 0], [1, 1]], spin=1)
    >>> q.spins[0].tolist()
    [[1.0, -0.5]]
    """
    source, spin = import_model(model), check_spin(spin)
    rows = feature_array(X, "X", source.model.sizes[0])
    if not len(rows):
        raise ValueError("X is empty: calibration needs at least one row")
    return QuantizedModel(source, calibrate(source.model, rows), spin)


@dataclass(frozen=True, eq=False, repr=False)
class QuantizedModel:
    """A model as a spin network with largest spin ``spin``. Made by :func:`quantize`."""

    _source: Imported
    _calibrations: tuple[Calibration, ...]
    spin: float

    @cached_property
    def _layers(self) -> tuple[SpinLayer, ...]:
        return tuple(SpinLayer.of(calibration, self.spin) for calibration in self._calibrations)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self._source.model.sizes

    @property
    def spins(self) -> list[Floats]:
        """Each layer's signed half-integers, shaped like its weights. Zero means no link."""
        return [layer.two_spins / 2 for layer in self._layers]

    @cached_property
    def network(self) -> SpinNetwork:
        """Graph and spins. Node ``(0, i)`` is input i, and ``(l + 1, i)`` is ``neuron(l, i)``."""
        firsts = np.cumsum((0, *self._sizes))
        ends = [
            np.argwhere(layer.two_spins)[:, ::-1] + firsts[depth : depth + 2]
            for depth, layer in enumerate(self._layers)
        ]
        signed = np.concatenate([layer.two_spins[layer.two_spins != 0] for layer in self._layers])
        nodes = tuple((depth, i) for depth, size in enumerate(self._sizes) for i in range(size))
        return SpinNetwork(nodes, np.concatenate(ends), np.abs(signed), signed < 0, self._sizes)

    def at_spin(self, spin: float) -> "QuantizedModel":
        """The same model and calibration at another largest spin."""
        return QuantizedModel(self._source, self._calibrations, check_spin(spin))

    def classical_limit(self) -> FeedForward:
        """The classical model whose weights are read off the spins."""
        model = self._source.model
        weights = [layer.weights for layer in self._layers]
        return FeedForward(weights, model.biases, model.activation)

    def neuron(self, layer: int, index: int) -> Neuron:
        """The neuron whose links are ``spins[layer][index]``."""
        chosen = self._layers[position(layer, "layer", len(self._layers))]
        row = position(index, "index", len(chosen.two_spins))
        return Neuron(chosen.select(slice(row, row + 1)))

    def distribution(
        self,
        x: ArrayLike,
        output: int = 0,
        *,
        tolerance: float = 1e-12,
        backend: str = "numpy",
        executor: Executor | None = None,
        max_memory: float | None = None,
        max_cost: float = DEFAULT_MAX_COST,
    ) -> Distribution:
        """The exact distribution of one output, for one input or for each row of ``x``.

        Truncation moves at most ``tolerance`` of probability in all; 0 turns it off. The cost is
        polynomial with up to one hidden layer, and exponential in the width of further ones.
        ``max_cost`` applies to each input.

        >>> q = quantize(FeedForward([[[1.0]]], [[0.0]]), [[-1], [1]], spin=1)
        >>> exact = q.distribution([0.0])
        >>> exact.values.tolist(), exact.probabilities.round(12).tolist()
        ([-1.0, 0.0, 1.0], [0.25, 0.5, 0.25])
        """
        rows = feature_array(x, "x", self._sizes[0], ndim=(1, 2))
        if real_array(tolerance, "tolerance").ndim or not 0 <= tolerance < 1:
            raise ValueError(f"tolerance must be at least 0 and below 1, not {tolerance}")
        budget = make_budget(
            max_memory=max_memory, max_cost=max_cost, backend=backend, advice=_TRY_SAMPLING
        )
        return output_distribution(
            *feeding(self._layers, position(output, "output", self._sizes[-1])),
            rows,
            tolerance=tolerance,
            backend=backend,
            executor=executor,
            budget=budget,
        )

    def tensor_network(
        self, x: ArrayLike, output: int = 0, *, max_memory: float | None = None
    ) -> Any:
        """The untruncated network of one output, as a quimb ``TensorNetwork``.

        Its one open index is that output's M, ascending as ``distribution(x).values`` does. It
        has hyper-indices, so contract it with ``output_inds=network.outer_inds()``.
        """
        row = feature_array(x, "x", self._sizes[0], ndim=(1,))
        chain = feeding(self._layers, position(output, "output", self._sizes[-1]))
        network = FourierNetwork(*chain, row, tolerance=0.0)
        advice = "Use distribution(), which does not build them, or sample()."
        size = Hypergraph.of(network.diagram()).resident_bytes
        make_budget(max_memory=max_memory, advice=advice).check_memory(size, "the dense tensors")
        return network.build(np).to_quimb()

    def sample(
        self,
        X: ArrayLike,
        shots: int = 100,
        seed: int | None = 0,
        *,
        method: str = "exact",
        backend: str = "numpy",
        max_memory: float | None = None,
    ) -> Floats:
        """Independent measurements of all outputs, shaped (shots, len(X), outputs).

        ``method="exact"`` draws every link. ``"semiclassical"`` draws each neuron's M from the
        Gaussian with the same mean and variance, which it tends to at large spin.
        """
        rows, shots = feature_array(X, "X", self._sizes[0]), integer(shots, "shots", least=1)
        advice = "Take fewer shots or inputs at a time."
        budget = make_budget(max_memory=max_memory, backend=backend, advice=advice)
        return sample_layers(
            self._layers, rows, shots, seed, method=method, backend=backend, budget=budget
        )

    def clipped(self, X: ArrayLike) -> list[float]:
        """For each layer, the share of its classical inputs on ``X`` that lie out of range."""
        shares = []
        values = layer_values(self._source.model, feature_array(X, "X", self._sizes[0]))
        for layer, inputs in zip(self._calibrations, values, strict=False):
            # The margin is for rounding: the calibration data themselves are never clipped.
            outside = np.abs(inputs - layer.low - layer.half_range) > (1 + 1e-9) * layer.half_range
            shares.append(float(outside.sum() / max(outside.size, 1)))
        return shares

    def topology(self) -> Topology:
        """Links, Betti numbers, valence, Hilbert-space dimension and persistence at this spin."""
        pairs = zip(self._calibrations, self._layers, strict=True)
        ratios = np.concatenate([c.ratios[layer.two_spins != 0] for c, layer in pairs])
        # A link appears when J |w| / s passes 1/4, and so rounds to 1/2.
        return measure_topology(self.network, 0.25 / np.abs(ratios))

    def __repr__(self) -> str:
        return f"<QuantizedModel: {'-'.join(map(str, self._sizes))} at spin {self.spin:g}>"


def check_quantized(q: object) -> QuantizedModel:
    """``q`` itself, or an error for someone who passed the classical model."""
    if not isinstance(q, QuantizedModel):
        raise TypeError(f"q must be the result of tqnn.quantize, not a {type(q).__name__}")
    return q
