"""Shots of the whole network, layer by layer: exact, or with Gaussian neurons."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from tqnn._backend import get_backend
from tqnn._budget import Budget
from tqnn._checks import generator
from tqnn._compiled import thread_count, thread_map
from tqnn._progress import progress
from tqnn._types import DeviceArray, Floats
from tqnn.neural._activations import activate
from tqnn.neural._binomial import draw_rises
from tqnn.neural._calibration import by_layer
from tqnn.neural._graph_model import GraphModel
from tqnn.neural._layer import SpinLayer
from tqnn.neural._stencil import Shape
from tqnn.neural._weighted import Convolution, Weighted

_Draw: TypeAlias = Callable[[DeviceArray, int], DeviceArray]
"""From a batch, and the number of its first row among all that are drawn, to its outcome."""

_TASK_LINKS = 2**25
_WORTH_THREADS = 2**19


def check_method(method: str) -> str:
    if method not in ("exact", "semiclassical"):
        raise ValueError(f"method must be 'exact' or 'semiclassical', not {method!r}")
    return method


def sample_model(
    model: GraphModel,
    blocks: Sequence[SpinLayer],
    X: Floats,
    shots: int,
    seed: int | None,
    *,
    method: str,
    backend: str,
    budget: Budget,
) -> Floats:
    """The outputs of ``model`` with ``blocks`` for its layers, shaped (shots, rows, outputs)."""
    exact = check_method(method) == "exact"
    device, total, outputs = get_backend(backend), shots * len(X), model._output_count
    xp, is_compiled = device.xp, exact and device.on_host
    row_bytes = _row_bytes(model, holds_links=exact and not device.on_host)
    threads = thread_count() if is_compiled and total * model._links > _WORTH_THREADS else 1
    held = 8 * total * outputs
    budget.check_memory(held + threads * row_bytes, f"{shots} shots of {len(X)} inputs")

    keys = generator(seed).integers(2**63, size=len(blocks)).tolist()
    make = _compiled if is_compiled else _broadcast if exact else _gaussian
    layers = by_layer(model, list(zip(blocks, keys, strict=True)))
    draws = [
        _layer(layer, shape, parts, make, xp)
        for layer, shape, parts in zip(model._layers, model._layer_inputs, layers, strict=True)
    ]
    result = np.empty((total, outputs))

    def run(task: range) -> int:
        rows = xp.asarray(X[np.arange(task.start, task.stop) % len(X)])
        values = model._run(rows, lambda layer, inputs: draws[layer](inputs, task.start), xp)
        result[task.start : task.stop] = device.to_host(values)
        return len(task)

    room = min(budget.max_memory - held, 2**25 if device.on_host else 2**32) // row_bytes
    worth = _TASK_LINKS // model._links if is_compiled else total
    size = max(1, int(min(room // threads, worth, math.ceil(total / threads))))
    tasks = [range(first, min(first + size, total)) for first in range(0, total, size)]
    with progress("sampling", total) as advance:
        for done in thread_map(run, tasks, threads):
            advance(done)
    return result.reshape(shots, len(X), outputs)


def _row_bytes(model: GraphModel, *, holds_links: bool) -> int:
    """What one row needs at the widest step."""
    most = 48 * max(map(math.prod, model._shapes))
    for (step, _), shape in zip(model._nodes, model._shapes[1:], strict=True):
        if isinstance(step, Weighted):
            each = 48 * (len(step.weights) + step.weights[0].size)
            most = max(most, (each + 32 * step.weights.size * holds_links) * math.prod(shape[1:]))
    return most


def _layer(
    layer: Weighted, shape: Shape, parts: list[tuple[SpinLayer, int]], make: Any, xp: Any
) -> _Draw:
    """From the values that enter a layer to those that it sends on."""
    if isinstance(layer, Convolution):
        channels = shape[0] // layer.groups
        groups = [_group(layer, (channels, *shape[1:]), *part, make, xp) for part in parts]
        return lambda values, first: xp.concatenate(
            [
                draw(values[:, g * channels : (g + 1) * channels], first)
                for g, draw in enumerate(groups)
            ],
            axis=1,
        )
    ((block, key),) = parts
    moved = block.to_device(xp)
    rises = make(moved.two_spins, key, xp)

    def draw(values: DeviceArray, first: int) -> DeviceArray:
        chances = moved.up_chances(values.reshape(len(values), -1), xp)
        return moved.read(moved.floor_count + rises(chances, first), xp)

    return draw


def _group(
    layer: Convolution, shape: Shape, block: SpinLayer, key: int, make: Any, xp: Any
) -> _Draw:
    """One group of a convolution. Every place has links of its own, with the shared spins."""
    stencil, taps = layer.stencil, math.prod(layer.stencil.size)
    places = stencil.places(shape[1:])
    # The padding has no links. It gets the chance 0, and its part of the floor is taken back.
    absent = 1 - stencil.patches(np.ones((1, *shape)), np)[0]
    floor = xp.asarray(block.floor[:, None] - (block.weights * block.low) @ absent)
    unit = xp.asarray(block.scale[:, None] / block.spin)
    low, half_range = (xp.asarray(a[::taps, None, None]) for a in (block.low, block.half_range))
    channels = replace(block, low=low, half_range=half_range)
    rises = make(xp.asarray(block.two_spins), key, xp)

    def draw(values: DeviceArray, first: int) -> DeviceArray:
        patches = stencil.patches(channels.up_chances(values, xp), xp).transpose(0, 2, 1)
        found = rises(patches.reshape(-1, patches.shape[2]), first * math.prod(places))
        z = floor + unit * found.reshape(len(values), patches.shape[1], -1).transpose(0, 2, 1)
        return activate(block.activation, z, xp).reshape(len(values), -1, *places)

    return draw


def _compiled(two_spins: DeviceArray, key: int, xp: Any) -> _Draw:
    by_source = xp.ascontiguousarray(two_spins.T)
    return lambda chances, first: draw_rises(by_source, chances, key, first)


def _broadcast(two_spins: DeviceArray, key: int, xp: Any) -> _Draw:
    random = xp.random.default_rng(key)
    sizes, signs = xp.abs(two_spins), xp.sign(two_spins)

    def draw(chances: DeviceArray, first: int) -> DeviceArray:
        ups = random.binomial(sizes, chances[:, None, :], size=(len(chances), *sizes.shape))
        return (ups * signs).sum(axis=2)

    return draw


def _gaussian(two_spins: DeviceArray, key: int, xp: Any) -> _Draw:
    random = xp.random.default_rng(key)
    signed = two_spins.T.astype("float64")
    sizes = xp.abs(signed)

    def draw(chances: DeviceArray, first: int) -> DeviceArray:
        deviations = xp.sqrt((chances * (1 - chances)) @ sizes)
        return chances @ signed + deviations * random.standard_normal(deviations.shape)

    return draw
