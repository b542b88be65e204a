"""The tables of ``_tensors``, from torch tensors that carry gradients. This imports torch."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch

from tqnn.networks.evaluation import _tensors
from tqnn.networks.evaluation._magnetic import with_metric
from tqnn.recoupling import invariant_part, log_moduli

Table = tuple[Any, None]
"""Uncertainties come from the tables without gradients."""


def wire(colour: int, element: Any) -> Table:
    """Spins 1/2 are coupled on one by one. Each step is an isometry, so no digits are lost."""
    matrix = element.new_ones((1, 1))
    for n in range(1, colour + 1):
        down = torch.arange(n + 1, dtype=torch.float64, device=element.device)
        shares = ((n - down) / n).sqrt(), (down / n).sqrt()
        matrix = sum(
            element[a, b]
            * torch.outer(shares[a], shares[b])
            * torch.nn.functional.pad(matrix, (b, 1 - b, a, 1 - a))
            for a in range(2)
            for b in range(2)
        )
    return matrix.T, None


def coherent(colours: list[int], normals: Any, star: list[int]) -> Table:
    x, y, z = normals.T
    if not (across := torch.hypot(x, y)).all():
        raise ValueError(
            "a normal along the z axis has no gradient, since the phase of its coherent state "
            "jumps there: turn all normals of its node a little"
        )
    states = map(_coherent_state, colours, torch.atan2(across, z) / 2, torch.atan2(y, x))
    product = reduce(lambda a, b: a[..., None] * b, states)
    values = invariant_part(product, colours, lambda a: torch.tensor(a).to(product), torch)
    return _with_metric(values, [half % 2 == 0 for half in star]), None


def superposed(colours: list[int], amplitudes: Any, star: list[int]) -> Table:
    return torch.tensor(_tensors.basis(colours, star)[0]).to(amplitudes) @ amplitudes, None


def end(state: Any, half: int) -> Table:
    return state.conj() if half % 2 else state, None


def _coherent_state(colour: int, half: Any, turn: Any) -> Any:
    down = torch.arange(colour + 1).to(half)
    logs = torch.tensor(log_moduli(colour, 1.0, 1.0)).to(half)
    logs = logs + (colour - down) * half.cos().log() + down * half.sin().log()
    return torch.exp(logs - 1j * (colour / 2 - down) * turn)


def _with_metric(values: Any, tails: Sequence[bool]) -> Any:
    signs = torch.tensor(with_metric(np.ones(values.shape), tails).copy()).to(values)
    return values.flip([axis for axis, tail in enumerate(tails) if tail]) * signs
