"""The nodes that are one layer each: products of matrices, and convolutions."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tqnn.models._stencil import Shape
from tqnn.models.hosts._channels import swap_channels
from tqnn.models.hosts._host import HostedLayer, Visit
from tqnn.models.hosts._window import Window
from tqnn.models.hosts._wiring import Wiring
from tqnn.models.hosts.ort._editing import Editor
from tqnn.models.hosts.ort._graph import Node, Values, attributes, operand
from tqnn.models.hosts.ort._site import Register, Running, Site
from tqnn.runtime import Floats, Ints

_Axes: TypeAlias = list[Hashable]
"""Letters; and for the axes that broadcast, their places from the end."""


class _Bias(NamedTuple):
    """An input of a node, of which the result gets ``factor`` times."""

    node: Node
    slot: int
    factor: float = 1.0

    @property
    def key(self) -> str:
        return operand(self.node, self.slot)


class Map(Site):
    """The node gives ``finish(layer(prepare(data)))``, and may add something to that."""

    groups: int

    def __init__(self, node: Node, slot: int, weight: Floats) -> None:
        """The ``weight`` is the input at ``slot``, and the data are the other of the first two."""
        self.node, self._slot, self._options = node, slot, attributes(node)
        self.inputs, self.outputs = [node.input[1 - slot]], [node.output[0]]
        self._bias: _Bias | None = None
        self._rest: _Bias | None = None
        self._least_rank = 0

    def enter(self, register: Register, add: Node | None) -> None:
        """Become a layer. ``add`` alone reads the result, and its constant may be the bias."""
        key, own = self.node.input[self._slot], _Bias(self.node, 2, self._options.get("beta", 1.0))
        weights, biases = self._weights(register.constants[key]), None
        if own.key and own.factor:
            self._bias = own
        elif add:
            self._bias = _Bias(add, int(add.input[0] == self.outputs[0]))
        if self._bias and self._bias.key in register.constants:
            given = self._beside_result(self._bias, register.constants[self._bias.key])
            biases = self._for_each_neuron(given)
        if self._bias and biases is not None:
            register.note_bias(self._bias.key)
            self.outputs, self._least_rank = [self._bias.node.output[0]], given.ndim
        elif self._bias is own:  # It depends on the input, or differs from row to row.
            register.note_bias(own.key)
            self._bias, self._rest, self.inputs = None, own, [*self.inputs, own.key]
        else:
            self._bias = None
        self._use = register.use(
            key, weights, 0 if biases is None else biases, self.node, self.groups
        )

    def run(self, values: Values) -> Running:
        data = values[self.inputs[0]]
        sums = yield from self._use(self._prepare(data), self._window(data.shape))
        result = self._whole(sums, data.shape)
        if self._rest:
            result = result + self._beside_result(self._rest, values[self._rest.key])
        values[self.outputs[0]] = result

    def differentiable(self, values: Values, visit: Visit, torch: Any) -> Any:
        """The result of :meth:`run` as a tensor. Entries are moved by way of their numbers."""

        def tensor(value: Any) -> Any:
            return value if torch.is_tensor(value) else torch.tensor(value)

        def moved(entries: Any, move: Callable[[Ints], Ints]) -> Any:
            numbers = np.arange(entries.numel()).reshape(entries.shape)
            return entries.ravel()[torch.tensor(np.ascontiguousarray(move(numbers)))]

        data = tensor(values[self.inputs[0]])
        shape, use = tuple(data.shape), self._use
        sums = visit(use.index, moved(data, self._prepare), self._window(shape))
        if use.offset is not None:
            sums = sums + tensor(use.offset).reshape(-1, *[1] * (sums.ndim - 2))
        result = moved(sums, lambda numbers: self._whole(numbers, shape))
        if rest := self._rest:
            result = result + self._beside_result(rest, tensor(values[rest.key]))
        return result

    def follow(self, wiring: Wiring, labels: Ints, values: Mapping[str, Any]) -> list[NDArray[Any]]:
        if not len(rows := self._prepare(labels)):
            return []
        window, own = (
            self._window(labels.shape),
            wiring.through(self._use.index, rows, self.inputs[0]),
        )
        places = window.places(rows.shape[2:]) if window else ()
        spread = np.broadcast_to(
            own.reshape(-1, *[1] * len(places)), (len(rows), len(own), *places)
        )
        return [self._whole(spread, labels.shape)]

    def rewrite(self, editor: Editor, layers: Sequence[HostedLayer], rank: int) -> None:
        old, shift = editor.constant(self.node, self._slot), self._use.shift(layers)
        new = self._operand(layers[self._use.index].weights)
        editor.put(self.node, self._slot, np.broadcast_to(new, old.shape).astype(old.dtype))
        if layers[self._use.index].ranges is not None:
            ends = layers[self._use.index].ends(np.promote_types(old.dtype, np.float16))
            editor.clip_before(self.node, 1 - self._slot, *(self._over_data(e, rank) for e in ends))
        if shift.any() and (bias := self._bias):
            given = editor.constant(bias.node, bias.slot)
            laid = shift if self._is_flat(bias) else self._spread(shift, rank)
            editor.put(bias.node, bias.slot, (given + laid / bias.factor).astype(old.dtype))
        elif shift.any():
            editor.add_after(self.node, self._spread(shift, rank).astype(old.dtype))

    def _whole(self, sums: NDArray[Any], shape: Shape) -> NDArray[Any]:
        """The result, with the axes that adding its bias would have put in front."""
        result = self._finish(sums, shape)
        return result.reshape((1,) * (self._least_rank - result.ndim) + result.shape)

    def _beside_result(self, bias: _Bias, array: Floats) -> Floats:
        laid = self._spread(array, 0) if self._is_flat(bias) else array
        return laid * bias.factor

    def _is_flat(self, bias: _Bias) -> bool:
        return bool(bias.node.op_type.startswith("Conv"))

    def _weights(self, weight: Floats) -> Floats:
        """In a layer's form."""
        raise NotImplementedError

    def _operand(self, weights: Floats) -> Floats:
        """The way back."""
        raise NotImplementedError

    def _spread(self, biases: Floats, rank: int) -> Floats:
        """A number for each neuron, so that it broadcasts over the result."""
        raise NotImplementedError

    def _over_data(self, numbers: Floats, rank: int) -> Floats:
        """A number for each source, so that it broadcasts over the data."""
        return self._spread(numbers, rank)

    def _for_each_neuron(self, added: Floats) -> Floats | None:
        """The way back. None if what is ``added`` to the result is no bias."""
        raise NotImplementedError

    def _prepare(self, data: NDArray[Any]) -> NDArray[Any]:
        return data

    def _window(self, shape: Shape) -> Window | None:
        return None

    def _finish(self, sums: NDArray[Any], shape: Shape) -> NDArray[Any]:
        return sums


class Contraction(Map):
    """``MatMul``, ``Gemm`` or ``Einsum``. A stack of matrices is a layer with groups."""

    def __init__(self, node: Node, slot: int, weight: Floats) -> None:
        super().__init__(node, slot, weight)
        self._rank = weight.ndim
        ours, theirs, out = self._axes(None)
        self._sizes = dict(zip(theirs, weight.shape, strict=True))
        shared = [axis for axis in theirs if axis in ours and axis in out]
        # A weight that was copied along an axis, as for each row of a batch, is still one weight.
        self._copies = [axis for axis in shared if _is_copies(weight, theirs.index(axis))]
        self._groups = [axis for axis in shared if axis not in self._copies]
        self._neurons = [axis for axis in theirs if axis not in ours]
        self._summed = [axis for axis in theirs if axis in ours and axis not in out]
        self.groups, self._alpha = self._count(self._groups), self._options.get("alpha", 1.0)
        distinct = len(set(ours)) == len(ours) and len(self._sizes) == weight.ndim
        whole = {*ours, *theirs} == {*out, *self._summed}
        self.is_layer = bool(self._summed and self._alpha) and distinct and whole

    def _axes(self, rank: int | None) -> tuple[_Axes, _Axes, _Axes]:
        """Of data with ``rank`` axes, of the weight, and of the result. None is a usual rank."""
        terms, out = self._terms(rank)
        ours, theirs = terms[1 - self._slot], terms[self._slot]
        own = self._rank - len(theirs.replace(".", ""))
        most = max(own, 0 if rank is None else rank - len(ours.replace(".", "")))

        def named(term: str, count: int) -> _Axes:
            before, dots, after = term.partition("...")
            return [*before, *range(-count * bool(dots), 0), *after]

        return named(ours, most), named(theirs, own), named(out, most)

    def _terms(self, rank: int | None) -> tuple[list[str], str]:
        """The node as an ``Einsum``."""
        option = self._options.get
        if self.node.op_type == "Gemm":
            return ["km" if option("transA") else "mk", "nk" if option("transB") else "kn"], "mn"
        if self.node.op_type == "MatMul":
            left, right = (self._rank, rank) if self._slot == 0 else (rank, self._rank)
            m, n = "m" * (left != 1), "n" * (right != 1)
            return [f"...{m}k", f"...k{n}"], f"...{m}{n}"
        terms, arrow, out = option("equation", b"").decode().replace(" ", "").partition("->")
        once = sorted(letter for letter in terms if letter.isalpha() and terms.count(letter) == 1)
        return terms.split(","), out if arrow else "..." * ("..." in terms) + "".join(once)

    def _count(self, axes: _Axes) -> int:
        return math.prod(self._sizes[axis] for axis in axes)

    def _weights(self, weight: Floats) -> Floats:
        order = self._copies + self._groups + self._neurons + self._summed
        one = _turned(weight, list(self._sizes), order)[(0,) * len(self._copies)]
        matrix = one.reshape(-1, self._count(self._summed))
        return np.asarray(matrix if self._alpha == 1 else matrix * self._alpha)

    def _operand(self, weights: Floats) -> Floats:
        order = self._groups + self._neurons + self._summed
        shaped = weights.reshape([self._sizes[axis] for axis in order]) / self._alpha
        return _turned(shaped, order, list(self._sizes))

    def _spread(self, biases: Floats, rank: int) -> Floats:
        return self._laid(biases, self._groups + self._neurons, self._axes(rank)[2])

    def _over_data(self, numbers: Floats, rank: int) -> Floats:
        return self._laid(numbers, self._groups + self._summed, self._axes(rank)[0])

    def _laid(self, numbers: Floats, own: _Axes, axes: _Axes) -> Floats:
        first = min(map(axes.index, own), default=len(axes))
        return _turned(numbers.reshape([self._sizes[axis] for axis in own]), own, axes[first:])

    def _for_each_neuron(self, added: Floats) -> Floats | None:
        own, out = self._groups + self._neurons, self._axes(None)[2]
        # Where axes that broadcast come late, a neuron's place depends on the rank of the data.
        if "..." in self._terms(None)[1][1:]:
            return None
        axes = [*range(added.ndim - len(out)), *out][max(len(out) - added.ndim, 0) :]
        sizes = dict(zip(axes, added.shape, strict=True))
        if any(
            size != 1 and (axis not in own or size != self._sizes[axis])
            for axis, size in sizes.items()
        ):
            return None
        kept = [axis for axis in axes if axis in own]
        laid = _turned(added.reshape([sizes[axis] for axis in kept]), kept, own)
        return np.broadcast_to(laid, [self._sizes[axis] for axis in own]).ravel()

    def _layout(self, shape: Shape) -> tuple[dict[Hashable, int], _Axes, _Axes]:
        """The size of each axis of the data beside the weight; those of its rows; the result's."""
        ours, _, out = self._axes(len(shape))
        lacking = sorted(axis for axis in ours if isinstance(axis, int))[: len(ours) - len(shape)]
        given = dict(zip([axis for axis in ours if axis not in lacking], shape, strict=True))
        sizes = {axis: given.get(axis, 1) for axis in ours}
        return sizes, [axis for axis in ours if axis not in self._groups + self._summed], out

    def _stretched(self, sizes: dict[Hashable, int], axes: _Axes) -> list[int]:
        return [
            self._sizes.get(axis, 1) if sizes.get(axis, 1) == 1 else sizes[axis] for axis in axes
        ]

    def _prepare(self, data: NDArray[Any]) -> NDArray[Any]:
        (sizes, rows, _), sources = self._layout(data.shape), self._groups + self._summed
        turned = _turned(data.reshape(list(sizes.values())), list(sizes), rows + sources)
        if list(turned.shape) != (shape := self._stretched(sizes, rows + sources)):
            turned = np.broadcast_to(turned, shape).copy()
        return turned.reshape(math.prod(shape[: len(rows)]), math.prod(shape[len(rows) :]))

    def _finish(self, sums: NDArray[Any], shape: Shape) -> NDArray[Any]:
        sizes, rows, out = self._layout(shape)
        made = rows + self._groups + self._neurons
        return _turned(sums.reshape(self._stretched(sizes, made)), made, out)


class Convolution(Map):
    """``Conv`` or ``ConvTranspose``. Its padding is the one that ONNX Runtime works out."""

    def __init__(self, node: Node, slot: int, weight: Floats) -> None:
        super().__init__(node, slot, weight)
        self._size, self._transposed = weight.shape[2:], node.op_type == "ConvTranspose"
        self.groups, self.is_layer = self._options.get("group", 1), slot == 1 and weight.ndim > 2

    def _weights(self, weight: Floats) -> Floats:
        return swap_channels(weight, self.groups) if self._transposed else weight

    def _operand(self, weights: Floats) -> Floats:
        return self._weights(weights)

    def _spread(self, biases: Floats, rank: int) -> Floats:
        return biases.reshape(-1, *[1] * len(self._size))

    def _for_each_neuron(self, added: Floats) -> Floats | None:
        channels = added.shape[::-1][len(self._size) :][:1]
        return added.ravel() if added.size == math.prod(channels) else None

    def _window(self, shape: Shape) -> Window:
        axes, option = len(self._size), self._options.get
        stride, dilation = (np.array(option(k) or [1] * axes) for k in ("strides", "dilations"))
        mode, image = option("auto_pad", b"").decode() or "NOTSET", np.array(shape[2:])
        pads = option("pads") if mode == "NOTSET" else None
        before, after = np.reshape(pads or [0] * 2 * axes, (2, axes))
        reach, extra = (
            (np.array(self._size) - 1) * dilation + 1,
            np.array(option("output_padding", 0)),
        )
        if wanted := option("output_shape"):
            total = (image - 1) * stride + reach + extra - wanted[-axes:]
        elif mode.startswith("SAME") and self._transposed:
            total = np.maximum(reach + extra - stride, 0)
        elif mode.startswith("SAME"):
            total = np.maximum(reach - 1 - (image - 1) % stride, 0)
        if wanted or mode.startswith("SAME"):
            before = np.maximum((total + (mode != "SAME_UPPER")) // 2, 0)
            after = total - before
        sides: Any = (tuple(each.tolist()) for each in (stride, dilation, before, after - extra))
        return replace(Window(self._size, *sides), transposed=self._transposed)


def _turned(array: NDArray[Any], axes: _Axes, wanted: _Axes) -> NDArray[Any]:
    """With its axes in the order ``wanted``. Those that it lacks get the length 1."""
    axes = [*axes, *(axis for axis in wanted if axis not in axes)]
    padded = array.reshape(array.shape + (1,) * (len(axes) - array.ndim))
    return padded.transpose(list(map(axes.index, wanted)))


def _is_copies(weight: Floats, axis: int) -> bool:
    first, *others = np.moveaxis(weight, axis, 0)
    return all(np.array_equal(first, other) for other in others)


MAPS: dict[str, type[Contraction | Convolution]] = {
    **dict.fromkeys(("MatMul", "Gemm", "Einsum"), Contraction),
    **dict.fromkeys(("Conv", "ConvTranspose"), Convolution),
}
