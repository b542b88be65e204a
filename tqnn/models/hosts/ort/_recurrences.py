"""``LSTM``, ``GRU`` and ``RNN``, spelt out step by step so that their matrices can be layers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tqnn.models.hosts._host import HostedLayer
from tqnn.models.hosts._wiring import NOBODY, Wiring
from tqnn.models.hosts.ort._editing import Editor
from tqnn.models.hosts.ort._graph import Node, Values, attributes, operand
from tqnn.models.hosts.ort._site import Register, Running, Site, Use
from tqnn.runtime import Floats, Ints

RECURRENCES = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}
"""With their usual activations."""

# Each with its defaults for as many of alpha and beta as it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Floats], tuple[float, ...]]] = {
    "sigmoid": (expit, ()),
    "tanh": (np.tanh, ()),
    "relu": (lambda z: np.maximum(z, 0), ()),
    "softsign": (lambda z: z / (1 + np.abs(z)), ()),
    "softplus": (lambda z: np.logaddexp(z, 0), ()),
    "leakyrelu": (lambda z, a: np.where(z < 0, a * z, z), (0.01,)),
    "thresholdedrelu": (lambda z, a: np.where(z > a, z, 0), (1.0,)),
    "elu": (lambda z, a: np.maximum(z, 0) + a * np.expm1(np.minimum(z, 0)), (1.0,)),
    "affine": (lambda z, a, b: a * z + b, (1.0, 0.0)),
    "scaledtanh": (lambda z, a, b: a * np.tanh(b * z), (1.0, 1.0)),
    "hardsigmoid": (lambda z, a, b: np.clip(a * z + b, 0, 1), (0.2, 0.5)),
}
_W, _R, _B, _LENGTHS, _H, _C, _PEEPHOLES = range(1, 8)


class Recurrence(Site):
    """Each direction has a layer for W and one for R.

    R is two layers in a GRU that resets its state first, since its last third has another input.
    """

    def __init__(self, node: Node, register: Register) -> None:
        self.node, self._options = node, attributes(node)
        keys = [operand(node, slot) for slot in range(_PEEPHOLES + 1)]
        self.inputs = [key for key in (keys[0], *keys[_LENGTHS:]) if key]
        self.outputs = list(filter(None, node.output))
        W, R = register.constants[keys[_W]], register.constants[keys[_R]]
        ways, rows, self._width = R.shape
        B = register.constants[keys[_B]] if keys[_B] else np.zeros((ways, 2 * rows))
        apart = node.op_type == "GRU" and not self._options.get("linear_before_reset")
        cuts = [(0, rows - self._width), (rows - self._width, rows)] if apart else [(0, rows)]
        self._uses: list[list[Use]] = []
        for way, (first, second) in enumerate(B.reshape(ways, 2, rows)):
            uses = [register.use(keys[_W], W[way], first, node, part=f"[{way}]")]
            for start, stop in cuts:
                part = f"[{way}, {start}:{stop}]" if apart else f"[{way}]"
                uses.append(
                    register.use(keys[_R], R[way, start:stop], second[start:stop], node, part=part)
                )
            self._uses.append(uses)
        register.note_bias(keys[_B])
        register.ledger.census.used(register.ledger.origin(self.inputs), node.op_type)

    @staticmethod
    def is_layer(node: Node, register: Register) -> bool:
        fixed = not operand(node, _B) or operand(node, _B) in register.constants
        return fixed and all(register.is_weight(operand(node, slot)) for slot in (_W, _R))

    def run(self, values: Values) -> Running:
        data, lengths, h, c, peepholes = (
            values.get(operand(self.node, slot)) for slot in (0, _LENGTHS, _H, _C, _PEEPHOLES)
        )
        assert data is not None
        (steps, rows, _), ways = data.shape, len(self._uses)
        lengths = np.full(rows, steps) if lengths is None else lengths
        on = np.arange(steps)[:, None] < lengths
        outputs, states = (np.zeros((n, ways, rows, self._width), data.dtype) for n in (steps, 2))
        states[0], states[1] = 0 if h is None else h, 0 if c is None else c
        activations = self._activations()
        for way, (entry, *uses) in enumerate(self._uses):
            own = [next(activations) for _ in RECURRENCES[self.node.op_type]]
            # Steps past the end of a sequence are not run, and so are not calibrated on.
            sums = np.split((yield from entry(data[on])), np.cumsum(on.sum(axis=1)))
            backward = way == 1 or self._options.get("direction") == b"reverse"
            for step in range(steps)[:: -1 if backward else 1]:
                state = states[:, way, on[step]]
                peeks = None if peepholes is None else peepholes[way]
                state[0], state[1] = yield from self._cell(sums[step], *state, uses, own, peeks)
                states[:, way, on[step]], outputs[step, way, on[step]] = state, state[0]
        states[:, :, lengths == 0] = 0
        values.update(zip(self.node.output, (outputs, *states), strict=False))
        values.pop("", None)

    def _cell(self, new: Floats, h: Floats, c: Floats, *parts: Any) -> Running:
        """From the sums of a step's input and the state, to the next state."""
        (recall, *rest), (f, *others), peepholes = parts
        limit, width = self._options.get("clip"), self._width

        def cut(sums: Floats) -> Floats:
            return sums if limit is None else np.clip(sums, -limit, limit)

        old = yield from recall(h)
        if self.node.op_type == "RNN":
            return f(cut(new + old)), c
        if self.node.op_type == "GRU":
            update, reset = np.hsplit(f(cut(new[:, : 2 * width] + old[:, : 2 * width])), 2)
            recalled = (yield from rest[0](reset * h)) if rest else reset * old[:, 2 * width :]
            return (1 - update) * others[0](cut(new[:, 2 * width :] + recalled)) + update * h, c
        enter, leave, keep, candidate = (new + old).reshape(len(new), 4, width).swapaxes(0, 1)
        if peepholes is not None:
            enter, keep = enter + peepholes[:width] * c, keep + peepholes[2 * width :] * c
        enter = f(cut(enter))
        keep = 1 - enter if self._options.get("input_forget") else f(cut(keep))
        c = keep * c + enter * others[0](cut(candidate))
        if peepholes is not None:
            leave = leave + peepholes[width : 2 * width] * c
        return f(cut(leave)) * others[1](c), c

    def _activations(self) -> Iterator[Callable[[Floats], Floats]]:
        """Each takes the next alpha and beta, if it has a use for them."""
        names = [name.decode().lower() for name in self._options.get("activations", ())]
        given = [iter(self._options.get(f"activation_{key}", ())) for key in ("alpha", "beta")]
        for name in names or RECURRENCES[self.node.op_type] * 2:
            function, defaults = _ACTIVATIONS[name]
            settings = tuple(map(next, given, defaults))
            yield lambda z, f=function, s=settings: f(z, *s)  # type: ignore[misc]

    def follow(self, wiring: Wiring, labels: Ints, values: Mapping[str, Any]) -> list[NDArray[Any]]:
        """A unit's state goes on as the last of the neurons that meet in it."""
        rows, last = labels.reshape(-1, labels.shape[-1]), []
        for way, (entry, *uses) in enumerate(self._uses):
            wiring.through(entry.index, rows, self.inputs[0])
            for use in uses:
                state = self.outputs[0], way, use.index
                own = wiring.through(use.index, np.full((1, self._width), NOBODY), state)
            last.append(own[None, -self._width :])
        return [np.array(last)] * len(self.outputs)

    def rewrite(self, editor: Editor, layers: Sequence[HostedLayer], rank: int) -> None:
        dtype = editor.constant(self.node, _W).dtype
        for slot, part in (_W, slice(1)), (_R, slice(1, None)):
            ways = [np.vstack([layers[u.index].weights for u in uses[part]]) for uses in self._uses]
            editor.put(self.node, slot, np.array(ways, dtype))
        shift = np.array([np.hstack([use.shift(layers) for use in uses]) for uses in self._uses])
        if shift.any():
            old = editor.constant(self.node, _B) if operand(self.node, _B) else 0
            editor.put(self.node, _B, (old + shift).astype(dtype))
