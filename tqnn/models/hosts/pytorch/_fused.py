"""Kernels of torch that hide several layers, spelt out so that each can be seen."""

from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, TypeAlias

import torch
from torch.nn import functional

_State: TypeAlias = tuple[Any, ...]
_Cell: TypeAlias = Callable[..., _State]
"""From the two sums of a step, of its input and of its hidden state, and the state, to the next."""


def _lstm(new: Any, old: Any, h: Any, c: Any) -> _State:
    enter, keep, candidate, leave = (new + old).chunk(4, -1)
    c = keep.sigmoid() * c + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * c.tanh(), c


def _gru(new: Any, old: Any, h: Any) -> _State:
    (reset, update, candidate), (r, u, recalled) = new.chunk(3, -1), old.chunk(3, -1)
    candidate = (candidate + (reset + r).sigmoid() * recalled).tanh()
    return (torch.lerp(candidate, h, (update + u).sigmoid()),)


def _one_step(
    cell: _Cell, input: Any, hx: Any, w_ih: Any, w_hh: Any, b_ih: Any = None, b_hh: Any = None
) -> Any:
    state = tuple(hx) if isinstance(hx, list | tuple) else (hx,)
    sums = functional.linear(input, w_ih, b_ih), functional.linear(state[0], w_hh, b_hh)
    state = cell(*sums, *state)
    return state if len(state) > 1 else state[0]


def _recurrence(cell: _Cell, data: Any, *arguments: Any) -> tuple[Any, ...]:
    """Both forms of the call: on a block of sequences, or on packed ones with their counts."""
    if packed := not isinstance(arguments[2], bool):
        counts, hx, weights, biased, depth, _, _, both = arguments
        counts = counts.tolist()
    else:
        hx, weights, biased, depth, _, _, both, batch_first = arguments
        steps, rows = (data := data.transpose(0, 1) if batch_first else data).shape[:2]
        data, counts = data.flatten(0, 1), [rows] * steps
    starts, ways, ends = hx if isinstance(hx, list | tuple) else [hx], 1 + both, []
    each = len(weights) // (depth * ways)
    for layer in range(depth):
        outputs = []
        for way, number in enumerate(range(layer * ways, (layer + 1) * ways)):
            own, state = list(weights[number * each :][:each]), tuple(s[number] for s in starts)
            own[2:2] = [] if biased else [None, None]
            output, state = _sweep(cell, data, counts, state, own, backward=way == 1)
            outputs.append(output)
            ends.append(state)
        data = torch.cat(outputs, -1)
    if not packed:
        data = data.unflatten(0, (steps, rows))
        data = data.transpose(0, 1) if batch_first else data
    return data, *map(torch.stack, zip(*ends, strict=True))


def _sweep(
    cell: _Cell, data: Any, counts: list[int], state: _State, own: Sequence[Any], *, backward: bool
) -> tuple[Any, _State]:
    """One layer in one direction. At each step only the first ``count`` sequences go on."""
    w_ih, w_hh, b_ih, b_hh, *projection = own
    steps, outputs, order = functional.linear(data, w_ih, b_ih), [], -1 if backward else 1
    for new in steps.split(counts)[::order]:
        active = [part[: new.shape[0]] for part in state]
        h, *rest = cell(new, functional.linear(active[0], w_hh, b_hh), *active)
        outputs.append(functional.linear(h, projection[0]) if projection else h)
        pairs = zip((outputs[-1], *rest), state, strict=True)
        state = tuple(torch.cat([now, before[new.shape[0] :]]) for now, before in pairs)
    return torch.cat(outputs[::order]), state


def _bilinear(input1: Any, input2: Any, weight: Any, bias: Any = None) -> Any:
    products = (input1.unsqueeze(-1) * input2.unsqueeze(-2)).flatten(-2)
    return functional.linear(products, weight.flatten(1), bias)


def _experts(
    rows: Any, weights: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> Any:
    """Each matrix of a stack takes the rows up to its offset."""
    if offs is None or bias is not None or (rows.ndim, weights.ndim) != (2, 3):
        raise ValueError(
            "tqnn follows grouped_mm only from rows with offsets to a stack of matrices"
        )
    *parts, rest = rows.tensor_split(offs.tolist())
    sums = [part @ weights[number] for number, part in enumerate(parts)]
    return torch.cat([*sums, rows.new_zeros(len(rest), weights.shape[-1])])


def _opened(function: Any) -> Any:
    """A function of torch in Python, less the first lines that hand the whole call to a mode."""
    names = function.__globals__ | {"has_torch_function": lambda _: False}
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)


_CELLS: dict[str, _Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda new, old, h: ((new + old).tanh(),),
    "rnn_relu": lambda new, old, h: ((new + old).relu(),),
}
FUSED: dict[str, Callable[..., Any]] = {
    **{name: partial(_recurrence, cell) for name, cell in _CELLS.items()},
    **{f"{name}_cell": partial(_one_step, cell) for name, cell in _CELLS.items()},
    **dict.fromkeys(("grouped_mm", "grouped_mm_fallback"), _experts),
    "bilinear": _bilinear,
    "multi_head_attention_forward": _opened(functional.multi_head_attention_forward),
}
