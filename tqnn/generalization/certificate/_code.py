"""A prefix-free code for the classical limit of a spin network.

    version | J | input shape | steps | class labels
    a step:  kind | sources | settings
    a layer: its settings are  width | activation | window | spins | s_a | h_b | biases

The spins are stored exactly. The real numbers are rounded to ``precision`` bits after the leading
one, and with 52 the code gives back ``classical_limit()`` to the last bit. What a reader does with
version 0 never changes; how a writer rounds and which models of an array it tries may.

The names of a table's columns may follow the code. They cost no bits: they change no prediction,
and only refuse a table in another order.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tqnn.generalization.certificate import _code_numbers as numbers
from tqnn.generalization.certificate import _code_steps as steps
from tqnn.generalization.certificate._arithmetic import Model, Reader, Writer
from tqnn.models import (
    ClassicalModel,
    Convolution,
    Dense,
    FeedForward,
    GraphModel,
    Node,
    Shape,
    Step,
    Weighted,
    by_source,
    simplest,
)
from tqnn.neural import Calibration, QuantizedModel, check_spin, spin_weights, unwrap
from tqnn.runtime import Floats, Ints, integer, read_only

DEFAULT_PRECISION = 4
MAX_SIZE = 2**25
_VERSION = 0
_TRIED_SPINS = 2**14


@dataclass(frozen=True, eq=False, repr=False)
class DecodedModel:
    """All that a code says. Made by :func:`decode_model`.

    Attributes
    ----------
    model : FeedForward or GraphModel
        The classical limit of the stored spins, with the stored scales, ranges and biases.
    classes : ndarray or None
        The label of each class. None if the model decides on no one class.
    spin : float
        The largest spin J.
    spins : list of ndarray
        Each layer's signed half-integers, shaped like its weights.
    bits : int
        The length of the code, without whatever follows it.
    """

    model: FeedForward | GraphModel
    classes: NDArray[Any] | None
    spin: float
    spins: list[Floats]
    bits: int
    _source: ClassicalModel = field(kw_only=True)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Classify some inputs.

        Parameters
        ----------
        X : array_like, shape (rows, ...)
            The inputs.

        Returns
        -------
        ndarray, shape (rows,)
            The label of each row's largest score; the second label if a lone score is positive.
        """
        if self.classes is None:
            raise ValueError("this model decides on no one class: call its .model for the outputs")
        return self._source.logits().predict(self._source.rows(X))

    def __repr__(self) -> str:
        architecture = self._source.architecture
        return f"<DecodedModel: {architecture} at spin {self.spin:g}, {self.bits} bits>"


def code_length(q: QuantizedModel, *, precision: int = DEFAULT_PRECISION) -> int:
    """The bits in the code of ``q``.

    >>> from tqnn import quantize
    >>> q = quantize(FeedForward([[[2.0, -1.0]]], [[0.0]]), [[0, 0], [1, 1]], spin=1)
    >>> code_length(q), decode_model(encode(q)).model.weights[0].tolist()
    (44, [[2.0, -1.0]])
    """
    return _message(q, precision).length()


def encode(q: QuantizedModel, *, precision: int = DEFAULT_PRECISION) -> bytes:
    """The code of ``q``, filled up to whole bytes, and then the names of its columns, if any."""
    return _message(q, precision).code() + numbers.write_columns(unwrap(q).model.columns)


def decode_model(code: bytes, *, max_size: int = MAX_SIZE) -> DecodedModel:
    """The model in a code.

    A code that is cut short is a ``ValueError``. Other damage may give another model.

    Parameters
    ----------
    code : bytes
        The ``.code`` of what :func:`occam_bound` returned. Whatever follows the code and the names
        of its columns is ignored.
    max_size : int
        A code that describes more numbers than this is a ``ValueError``.

    Returns
    -------
    DecodedModel
        It has ``predict(X)`` and the callable ``model``.
    """
    if not isinstance(code, bytes | bytearray | memoryview):
        raise TypeError(f"code must be bytes, not a {type(code).__name__}")
    reader = Reader(bytes(code), integer(max_size, "max_size", least=1))
    try:
        with np.errstate(all="ignore"):  # A layer refuses weights that are not finite.
            return _read(reader, bytes(code))
    except ValueError as error:
        raise ValueError(f"code cannot be decoded: {error}") from None


def check_precision(precision: int) -> int:
    if (digits := integer(precision, "precision", least=0)) > numbers.LOSSLESS:
        raise ValueError(f"precision must be at most 52, which loses nothing, not {digits}")
    return digits


def _message(q: QuantizedModel, precision: int) -> Writer:
    inside, precision, writer = unwrap(q), check_precision(precision), Writer()
    model, two_spins = inside.whole("a model's code"), inside.two_spins
    if isinstance(q.spin, tuple):
        raise ValueError("a model's code holds one spin for all layers: use q.at_spin(J)")
    writer.number(_VERSION)
    if writer.flag(2 * q.spin % 1):
        numbers.write_positive(writer, np.array([q.spin]))
    else:
        writer.number(int(2 * q.spin) - 1)
    # A saved model may have been given scales by hand, under which its spins pass J.
    top = max(math.ceil(2 * q.spin), *(int(np.abs(array).max()) for array in two_spins))
    writer.number(top - math.ceil(2 * q.spin))
    steps.write_shape(writer, model.input_shape)
    writer.number(len(model.nodes) - 1)
    layers = zip(inside.limit().layers, two_spins, inside.calibrations, strict=True)
    for number, (step, sources) in enumerate(model.nodes):
        writer.number(step.number)
        for source in sources:
            writer.number(number - source)
        if isinstance(step, Weighted):
            _write_layer(writer, *next(layers), q.spin, top, precision)
        else:
            steps.write_step(writer, step, precision)
    numbers.write_classes(writer, model.classes)
    return writer


def _read(reader: Reader, code: bytes) -> DecodedModel:
    if (version := reader.number()) != _VERSION:
        raise ValueError(f"it is no code, or is of version {version} and needs a later tqnn")
    spin = numbers.read_positive(reader, 1)[0] if reader.flag() else (reader.number() + 1) / 2
    spin = check_spin(spin)
    if (top := math.ceil(2 * spin) + reader.number()) > 4 * spin + 1:
        raise ValueError(f"it has spins of {top / 2:g} at a largest spin of {spin:g}")
    shapes, nodes, spins = [steps.read_shape(reader)], [], []
    for number in range(reader.number() + 1):
        kind = steps.read_kind(reader)
        sources = tuple(number - reader.number() for _ in range(kind.reads))
        step: Step
        try:
            if min(sources) < 0:
                raise ValueError("it reads a value from before the input")
            if issubclass(kind, Weighted):
                step, two_spins = _read_layer(reader, kind, shapes[sources[0]], spin, top)
                spins.append(read_only(two_spins / 2))
            else:
                step = steps.read_step(reader, kind, shapes[sources[0]])
            shapes.append(steps.check_size(reader, step.shape(*(shapes[s] for s in sources))))
        except ValueError as error:
            raise ValueError(f"at step {number}, {error}") from None
        nodes.append(Node(step, sources))
    model = ClassicalModel(shapes[0], tuple(nodes))
    classes, bits = numbers.read_classes(reader, model.class_count), reader.finish()
    model = replace(model, classes=classes).named(numbers.read_columns(code[math.ceil(bits / 8) :]))
    return DecodedModel(simplest(model), classes, spin, spins, bits, _source=model)


def _write_layer(
    writer: Writer,
    layer: Weighted,
    two_spins: Ints,
    units: Calibration,
    spin: float,
    top: int,
    precision: int,
) -> None:
    """``layer`` is that of the classical limit."""
    groups = layer.groups
    writer.number(len(two_spins) // groups - 1)
    steps.write_activation(writer, layer.activation)
    if isinstance(layer, Convolution):
        writer.number(groups - 1)
        steps.write_stencil(writer, layer.stencil, tiles=False)
    choices = product((False, True), repeat=2)
    models = [Model(top, _lag(two_spins.shape), *choice) for choice in choices]
    first = two_spins.ravel()[:_TRIED_SPINS]
    best = min(models, key=lambda model: Writer([(first, model)]).length())
    writer.flag(best.sizes_follow)
    writer.flag(best.signs_follow)
    writer.array(two_spins, best)

    scale = numbers.rounded(units.scale, precision)
    half_range = numbers.rounded(units.half_range, precision)
    numbers.write_positive(writer, scale)
    numbers.write_positive(writer, half_range[_linked(two_spins, groups)])
    # The biases take up the change of the weights at a typical input, or a large mean would
    # multiply it. That input is the pivot; with no origin, the point of the ranges nearest to it.
    if isinstance(units.layer, Dense) and units.layer.origin is not None:
        typical = units.layer.origin + units.pivot
    else:
        typical = np.clip(units.pivot, units.low, units.low + 2 * units.half_range)
    change = layer.weights - spin_weights(two_spins, spin, scale, half_range)
    shift = by_source(change, groups).sum(axis=3) @ typical.reshape(groups, -1, 1)
    numbers.write_biases(writer, layer.biases + shift.ravel(), scale, precision)


def _read_layer(
    reader: Reader, kind: type, source: Shape, spin: float, top: int
) -> tuple[Weighted, Ints]:
    width, activation = reader.number() + 1, steps.read_activation(reader)
    shape: Shape = (width, math.prod(source))
    groups, settings = 1, {}
    if kind is Convolution:
        groups, stencil = reader.number() + 1, steps.read_stencil(reader, source, tiles=False)
        if source[0] % groups:
            raise ValueError(f"it divides {source[0]} channels into {groups} groups")
        shape = (groups * width, source[0] // groups, *stencil.size)
        settings = {"stencil": stencil, "groups": groups}
    model = Model(top, _lag(shape), reader.flag(), reader.flag())
    two_spins = reader.array(math.prod(shape), model).reshape(shape)
    scale, linked = numbers.read_positive(reader, shape[0]), _linked(two_spins, groups)
    half_range = np.ones(len(linked))
    half_range[linked] = numbers.read_positive(reader, int(linked.sum()))
    weights = spin_weights(two_spins, spin, scale, half_range)
    return kind(weights, numbers.read_biases(reader, scale), activation, **settings), two_spins


def _lag(shape: Shape) -> int:
    """How far back the tap above lies in a kernel, or else the same link of the neuron before."""
    return shape[3] if len(shape) == 4 and min(shape[2:]) > 1 else math.prod(shape[1:])


def _linked(two_spins: Ints, groups: int) -> NDArray[np.bool_]:
    """Which features or channels have a link. The ranges of the others change nothing."""
    return np.ravel(by_source(two_spins, groups).any(axis=(1, 3)))
