"""Shots of the whole network, layer by layer: exact, or with Gaussian neurons."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tqnn._backend import get_backend
from tqnn._budget import Budget
from tqnn._checks import generator
from tqnn._compiled import thread_count, thread_map
from tqnn._progress import progress
from tqnn._types import DeviceArray, Floats
from tqnn.neural._binomial import draw_rises
from tqnn.neural._layer import SpinLayer

_Draw: TypeAlias = Callable[[DeviceArray, int], DeviceArray]
"""From rows of chances, and the number of the first row, to each count's rise over its floor."""

_TASK_LINKS = 2**25
_WORTH_THREADS = 2**19


def sample_layers(
    layers: Sequence[SpinLayer],
    X: Floats,
    shots: int,
    seed: int | None,
    *,
    method: str,
    backend: str,
    budget: Budget,
) -> Floats:
    """The last layer's values, shaped (shots, rows, neurons)."""
    if method not in ("exact", "semiclassical"):
        raise ValueError(f"method must be 'exact' or 'semiclassical', not {method!r}")
    device, total, outputs = get_backend(backend), shots * len(X), len(layers[-1].two_spins)
    xp, is_compiled = device.xp, method == "exact" and device.on_host
    links = sum(layer.two_spins.size for layer in layers)
    row_bytes = 48 * max(sum(layer.two_spins.shape) for layer in layers)
    if method == "exact" and not device.on_host:
        row_bytes += 32 * max(layer.two_spins.size for layer in layers)
    threads = thread_count() if is_compiled and total * links > _WORTH_THREADS else 1
    held = 8 * total * outputs
    budget.check_memory(held + threads * row_bytes, f"{shots} shots of {len(X)} inputs")

    keys = generator(seed).integers(2**63, size=len(layers)).tolist()
    moved = [layer.to_device(xp) for layer in layers]
    make = _compiled if is_compiled else _broadcast if method == "exact" else _gaussian
    draws = [make(layer, key, xp) for layer, key in zip(moved, keys, strict=True)]
    result = np.empty((total, outputs))

    def run(task: range) -> int:
        values = xp.asarray(X[np.arange(task.start, task.stop) % len(X)])
        for layer, draw in zip(moved, draws, strict=True):
            rises = draw(layer.up_chances(values, xp), task.start)
            values = layer.read(layer.floor_count + rises, xp)
        result[task.start : task.stop] = device.to_host(values)
        return len(task)

    room = min(budget.max_memory - held, 2**25 if device.on_host else 2**32) // row_bytes
    worth = _TASK_LINKS // links if is_compiled else total
    size = max(1, int(min(room // threads, worth, math.ceil(total / threads))))
    tasks = [range(first, min(first + size, total)) for first in range(0, total, size)]
    with progress("sampling", total) as advance:
        for done in thread_map(run, tasks, threads):
            advance(done)
    return result.reshape(shots, len(X), outputs)


def _compiled(layer: SpinLayer, key: int, xp: Any) -> _Draw:
    by_source = xp.ascontiguousarray(layer.two_spins.T)
    return lambda chances, first: draw_rises(by_source, chances, key, first)


def _broadcast(layer: SpinLayer, key: int, xp: Any) -> _Draw:
    random = xp.random.default_rng(key)
    sizes, signs = xp.abs(layer.two_spins), xp.sign(layer.two_spins)

    def draw(chances: DeviceArray, first: int) -> DeviceArray:
        ups = random.binomial(sizes, chances[:, None, :], size=(len(chances), *sizes.shape))
        return (ups * signs).sum(axis=2)

    return draw


def _gaussian(layer: SpinLayer, key: int, xp: Any) -> _Draw:
    random = xp.random.default_rng(key)
    signed = layer.two_spins.T.astype("float64")
    sizes = xp.abs(signed)

    def draw(chances: DeviceArray, first: int) -> DeviceArray:
        deviations = xp.sqrt((chances * (1 - chances)) @ sizes)
        return chances @ signed + deviations * random.standard_normal(deviations.shape)

    return draw
