"""A classical model at a finite spin: the object that ties this package together."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tqnn.contraction.planning import Hypergraph
from tqnn.models import ClassicalModel, Coverage, Model, Rows, simplest
from tqnn.models.hosts import HostedModel
from tqnn.networks import SpinNetwork, Topology
from tqnn.neural._calibration import Calibration, joined
from tqnn.neural._given import chain_of_spins
from tqnn.neural._layer import check_spins
from tqnn.neural._spin_model import SpinModel
from tqnn.neural._topology import topology_of
from tqnn.neural._wiring import Wiring
from tqnn.neural.exact import (
    Distribution,
    FourierNetwork,
    History,
    Neuron,
    check_tolerance,
    draw_history,
    output_distribution,
    sliced_distribution,
)
from tqnn.runtime import (
    DEFAULT_MAX_COST,
    Floats,
    generator,
    integer,
    make_budget,
    position,
    read_only,
    shared_options,
)

_TRY_SAMPLING = "Pass slices=1000 for an estimate at any depth, or use sample() or a smaller spin."


@dataclass(frozen=True, eq=False, repr=False)
class QuantizedModel:
    """A model as a spin network. Made by :func:`quantize`, :meth:`from_spins` or training.

    Attributes
    ----------
    spin : float or tuple of float
        The largest spin J, which stands for each neuron's strongest link; or that of each layer.
    """

    _model: Model
    _calibrations: tuple[Calibration, ...]
    spin: Any

    @classmethod
    def from_spins(
        cls,
        spins: Sequence[ArrayLike],
        ranges: Sequence[Any],
        scales: Sequence[ArrayLike],
        offsets: Sequence[ArrayLike],
        spin: float | Sequence[float] | None = None,
        activation: str | Sequence[str] = "relu",
    ) -> "QuantizedModel":
        """A chain of dense layers, in which neuron a reads ``offset[a] + scale[a] * M / J``.

        It needs no data. Its classical limit clips values to the ranges, as its shots do.

        Parameters
        ----------
        spins : sequence of array_like
            For each layer, a matrix (neurons, sources) of signed multiples of 1/2.
        ranges : sequence of pairs
            For each layer, the values (low, high) at which a source points down and up. Each is
            one number, or one for each source.
        scales, offsets : sequence of array_like
            For each layer, one number or one for each neuron. Scales are positive.
        spin : float, sequence of float or None
            J, or that of each layer. None is the largest of all the ``spins``.
        activation : str or sequence of str
            As in :class:`FeedForward`.

        Returns
        -------
        QuantizedModel
            Whose properties of these names give them back.

        Examples
        --------
        >>> q = QuantizedModel.from_spins([[[0.5, -0.5]]], [(0, 1)], [1], [10], spin=0.5)
        >>> q.sample([[1, 0], [1, 1]], shots=1).ravel().tolist()
        [12.0, 10.0]
        """
        return wrap(chain_of_spins(spins, ranges, scales, offsets, spin, activation))

    @cached_property
    def _inside(self) -> SpinModel:
        return SpinModel(self._model, self._calibrations, self.spin)

    @property
    def spins(self) -> list[Floats]:
        """Each layer's signed half-integers, shaped like its weights. Zero means no link.

        They are read-only, since they follow from the weights: change those, and quantize again.
        """
        return [read_only(two_spins / 2) for two_spins in self._inside.two_spins]

    @property
    def ranges(self) -> list[tuple[Floats, Floats]]:
        """For each layer, the values (low, high) at which its sources point down and up."""
        ends = (read_only(units.ranges) for units in self._calibrations)
        return [(low, high) for low, high in ends]

    @property
    def scales(self) -> list[Floats]:
        """For each layer, its neurons' s. One that measures M reads ``offset + s * M / J``."""
        return [read_only(units.scale.copy()) for units in self._calibrations]

    @property
    def offsets(self) -> list[Floats]:
        """For each layer, what its neurons read at M = 0; in a convolution, away from padding."""
        return [read_only(self._inside.offsets(layer)) for layer in range(len(self._calibrations))]

    @property
    def coverage(self) -> Coverage:
        """The ``share`` of the parameters that are spins, and why others stay ``classical``."""
        return self._model.coverage

    @cached_property
    def network(self) -> SpinNetwork:
        """Graph and spins. Node ``(0, i)`` is input i, and ``(l + 1, i)`` is ``neuron(l, i)``.

        In a convolution a node is a channel, and the taps of a kernel are parallel links. The
        open ends of a hosted model count as inputs.
        """
        return Wiring.of(self._inside).network(self._inside.layer_spins)

    def at_spin(self, spin: float | Sequence[float]) -> "QuantizedModel":
        """The same model and calibration at another largest spin.

        Parameters
        ----------
        spin : float or sequence of float
            The largest spin J, or one for each layer.

        Returns
        -------
        QuantizedModel
            A new model, whose weights are rounded afresh.
        """
        return replace(self, spin=check_spins(spin, len(self._calibrations)))

    def logits(self) -> "QuantizedModel":
        """The same model without a final softmax, log-softmax or sigmoid.

        Returns
        -------
        QuantizedModel
            It has the same spins, and its outputs are the scores.
        """
        return replace(self, _model=self._model.logits())

    def classical_limit(self) -> Any:
        """The classical model whose weights are read off the spins.

        Returns
        -------
        FeedForward, GraphModel, torch.nn.Module or onnx.ModelProto
            A hosted model gives a new one of its own kind. Any other can be called, and has
            ``to_torch()``; it is a :class:`FeedForward` if the source is a chain of dense layers.
            Where the spins were trained or given, it clips values to the ranges.
        """
        if isinstance(limit := self._inside.limit(), HostedModel):
            return limit.host.rebuilt(limit.layers)
        assert isinstance(limit, ClassicalModel)
        return simplest(limit)

    def neuron(self, layer: int, index: int) -> Neuron:
        """The neuron whose links are ``spins[layer][index]``; in a convolution, at one place.

        Parameters
        ----------
        layer, index : int
            Its layer, and its place or channel in that. Negative ones count from the end.

        Returns
        -------
        Neuron
            It gives the amplitudes of its coupled states, and the distribution of what it reads.
        """
        layer = position(layer, "layer", len(self._calibrations))
        blocks = self._inside.blocks(layer)
        size = len(blocks[0].two_spins)
        group, row = divmod(position(index, "index", size * len(blocks)), size)
        columns = self._model.columns if layer == group == 0 else None
        return Neuron(blocks[group].select(slice(row, row + 1)), columns)

    @shared_options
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
        slices: int | None = None,
        seed: int | None = 0,
    ) -> Distribution:
        """The distribution of one output of a chain of dense layers.

        The cost of the exact one is polynomial with up to one hidden layer, and exponential in the
        width of further ones. That of ``slices`` is polynomial at any depth.

        Parameters
        ----------
        x : array_like
            One input, or a row for each of many.
        output : int
            Which output.
        tolerance : float
            Truncation moves at most this much probability in all. 0 turns it off.
        max_cost : float
            The most multiply-adds for each input. Work past a limit raises TooExpensiveError.
        slices : int or None
            How many outcomes of the hidden layers to draw, for each of which the output is
            contracted exactly. None sums over them all.

        Returns
        -------
        Distribution
            The output's values, their probabilities for each input, and any standard errors.

        Examples
        --------
        >>> from tqnn import FeedForward, quantize
        >>> q = quantize(FeedForward([[[1.0]]], [[0.0]]), [[-1], [1]], spin=1)
        >>> exact = q.distribution([0.0])
        >>> exact.values.tolist(), exact.probabilities.round(12).tolist()
        ([-1.0, 0.0, 1.0], [0.25, 0.5, 0.25])
        """
        chain = self._inside.feeding(output)
        rows = self._inside.chain().features_of(x, "x", ndim=(1, 2))
        check_tolerance(tolerance)
        budget = make_budget(
            max_memory=max_memory,
            max_cost=max_cost,
            backend=backend,
            executor=executor,
            advice=_TRY_SAMPLING if slices is None else "Take fewer slices, or a smaller spin.",
        )
        how: Any = {
            "tolerance": tolerance,
            "backend": backend,
            "executor": executor,
            "budget": budget,
        }
        if slices is None:
            return output_distribution(*chain, rows, **how)
        *hidden, last = self._inside.dense_layers()
        layers = [*hidden, last.select(chain[1][-1])]
        return sliced_distribution(layers, rows, integer(slices, "slices", least=2), seed, **how)

    @shared_options
    def history(
        self, x: ArrayLike, seed: int | None = 0, *, max_cost: float = DEFAULT_MAX_COST
    ) -> History:
        """One simulated measurement of every coupling and every M of a chain of dense layers.

        Parameters
        ----------
        x : array_like
            One input.

        Returns
        -------
        History
            Its ``network``, which :func:`evaluate` takes, has the value of its ``amplitude``. The
            square of that is the probability with which it is drawn.

        Examples
        --------
        >>> from tqnn import FeedForward, evaluate, quantize
        >>> q = quantize(FeedForward([[[1.0, -2.0]]], [[0.0]]), [[-1, -1], [1, 1]], spin=2)
        >>> history = q.history([0.3, 0.5])
        >>> abs(complex(evaluate(history.network)) - float(history.amplitude)) < 1e-12
        True
        """
        row = self._inside.chain().features_of(x, "x", (1,))
        budget = make_budget(max_cost=max_cost, advice="Use a smaller spin, or sample().")
        return draw_history(self._inside.dense_layers(), row, generator(seed), budget)

    @shared_options
    def tensor_network(
        self, x: ArrayLike, output: int = 0, *, max_memory: float | None = None
    ) -> Any:
        """The untruncated tensor network of one output of a chain of dense layers.

        Parameters
        ----------
        x : array_like
            One input.
        output : int
            Which output.

        Returns
        -------
        quimb.tensor.TensorNetwork
            Its one open index is that output's M, ascending as ``distribution(x).values`` does. It
            has hyper-indices, so contract it with ``output_inds=network.outer_inds()``.
        """
        row = self._inside.chain().features_of(x, "x", (1,))
        network = FourierNetwork(*self._inside.feeding(output), row, tolerance=0.0)
        advice = "Use distribution(), which does not build them, or sample()."
        size = Hypergraph.of(network.diagram()).resident_bytes
        make_budget(max_memory=max_memory, advice=advice).check_memory(size, "the dense tensors")
        return network.build(np).to_quimb()

    @shared_options
    def sample(
        self,
        X: Any,
        shots: int = 100,
        seed: int | None = 0,
        *,
        method: str = "exact",
        backend: str = "numpy",
        max_memory: float | None = None,
    ) -> Floats:
        """Independent measurements of all outputs.

        Parameters
        ----------
        X : array_like, dict, tuple or DataLoader
            The inputs, in any form that :func:`quantize` takes.
        shots : int
            The measurements of each row.
        method : {"exact", "semiclassical"}
            The first draws every link. The second draws each neuron's M from the Gaussian with the
            same mean and variance, which it tends to at large spin.

        Returns
        -------
        ndarray, shape (shots, rows, outputs)
            What each shot reads. The outputs of a hosted model keep their shape.

        Examples
        --------
        >>> from tqnn import FeedForward, quantize
        >>> q = quantize(FeedForward([[[1.0]]], [[0.0]]), [[-1], [1]], spin=1)
        >>> np.unique(q.sample([[0.0]], shots=100)).tolist()
        [-1.0, 0.0, 1.0]
        """
        rows, shots = self._model.rows(X), integer(shots, "shots", least=1)
        advice = "Take fewer shots or inputs at a time."
        budget = make_budget(max_memory=max_memory, backend=backend, advice=advice)
        return self._inside.sample(rows, shots, seed, method=method, backend=backend, budget=budget)

    def clipped(self, X: Any) -> list[float]:
        """How much of some data lies outside the calibrated ranges.

        Parameters
        ----------
        X : array_like, dict, tuple or DataLoader
            The inputs, in any form that :func:`quantize` takes.

        Returns
        -------
        list of float
            For each layer, the share of its classical inputs on ``X`` that lie out of range.
        """
        model, totals = self._model, np.zeros((len(self._calibrations), 2))

        def count(rows: Rows) -> list[tuple[int, int, int]]:
            return model.watch(
                rows, lambda i, x: (i, self._calibrations[i].count_clipped(x), x.size)
            )

        for batch in model.batches(X):
            for found in model.in_batches(count, batch, "clipping"):
                for index, *counts in found:
                    totals[index] += counts
        return [outside / max(count, 1) for outside, count in totals.tolist()]

    def topology(self, *, dead: bool = True) -> Topology:
        """The topology of ``network``, found layer by layer without building that.

        Parameters
        ----------
        dead : bool
            False leaves out the dead units: the sources that are constant on the calibration data,
            their links, and the neurons that feed nothing else.

        Returns
        -------
        Topology
            Links, Betti numbers, valence, Hilbert-space dimension and persistence at this spin.
        """
        return topology_of(self._inside, dead=dead)

    def __repr__(self) -> str:
        least, most = min(spins := self._inside.layer_spins), max(spins)
        spin = f"spin {most:g}" if least == most else f"spins {least:g} to {most:g}"
        return f"<QuantizedModel: {self._model.architecture} at {spin}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if model := state.get("_source"):  # As the first release had it.
            calibrations = tuple(joined(model, iter(state["_calibrations"])))
            state = {"_model": model, "_calibrations": calibrations, "spin": state["spin"]}
        vars(self).update(state)


def unwrap(q: object) -> SpinModel:
    """The inside of ``q``, or an error for someone who passed the classical model."""
    if not isinstance(q, QuantizedModel):
        hint = ": pass its quantized_" * hasattr(q, "quantized_")
        raise TypeError(f"q must be the result of tqnn.quantize, not a {type(q).__name__}{hint}")
    return q._inside


def wrap(inside: SpinModel) -> QuantizedModel:
    return QuantizedModel(inside.model, inside.calibrations, inside.spin)


def classical_of(model: object) -> object:
    """What a quantized model was made from. Any other model is itself."""
    return model._model if isinstance(model, QuantizedModel) else model
