"""One pass over the data, which gives each source its range and each neuron its scale."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tqnn.models import Activation, ClassicalModel, Model, Rows, Weighted, by_source
from tqnn.neural._calibration import Calibration
from tqnn.neural._ranges import Seen
from tqnn.runtime import Bools, DeviceArray, Floats, progress

# Weight decay leaves weights near 1e-320 on constant sources, whose half-range would overflow.
_WIDEST = 1e300
# By the bytes of a number: values that differ by less than this share are equal but for rounding.
_ROUNDING = {8: 1e-12, 4: 2e-6}
# A source is far if its centre lies more than so many half-ranges from the origin.
_FAR = 4
_WEIGHTS_AT_ONCE = 2**18


def calibrate(
    model: Model, batches: Iterable[Rows], clip: float = 0.0, headroom: float = 0.0
) -> tuple[Calibration, ...]:
    """Calibrate every layer on the values that the classical model gives it."""
    seen = _observe(model, batches, quantiles=clip > 0)
    calibrations = []
    for index, (layer, values, alive, fixed) in enumerate(
        zip(model.layers, seen, _alive(model, seen), model.fixed_ranges(), strict=True)
    ):
        with np.errstate(over="ignore", invalid="ignore"):
            finite = np.isfinite(values.greatest - values.least).all()
            low, high = values.range(layer.sources, clip) if fixed is None else fixed
            half_range, varies = (high - low) / 2, high / 2 > low / 2
            if fixed is None:
                varies &= alive
                low, half_range = low - headroom * half_range * varies, half_range * (1 + headroom)
        if not (finite and np.isfinite(half_range).all()):
            raise ValueError(f"the inputs of layer {index} overflow on X: rescale the data")
        half_range, scale = _units(layer, half_range, varies)
        if layer.grid:
            scale = scale / np.where(layer.grid.peaks > 0, layer.grid.peaks, 1)
        pivot = _pivot(layer.from_origin(low), half_range, varies)
        calibrations.append(Calibration(layer, low, half_range, scale, pivot, alive))
    return tuple(calibrations)


def _observe(model: Model, batches: Iterable[Rows], *, quantiles: bool) -> list[Seen]:
    options = {"by_place": isinstance(model, ClassicalModel), "quantiles": quantiles}

    @np.errstate(over="ignore", invalid="ignore")  # An overflow is reported later, by name.
    def measure(rows: Rows) -> tuple[int, dict[int, Seen]]:
        found: dict[int, Seen] = {}
        model.watch(
            rows, lambda i, x: add(found, i, Seen.of(x, model.layers[i].sources, **options))
        )
        return len(rows), found

    def add(table: dict[int, Seen], index: int, seen: Seen) -> None:
        if table.setdefault(index, seen) is not seen:
            table[index].add(seen)

    whole: dict[int, Seen] = {}
    with progress("calibrating rows", None) as advance:
        for rows in batches:
            for count, found in model.in_batches(measure, rows, "calibrating"):
                for index, seen in found.items():
                    add(whole, index, seen)
                advance(count)
    model.settle()
    if missed := [index for index in range(len(model.layers)) if index not in whole]:
        raise ValueError(f"no row of X reaches layer {missed[0]}, so it cannot be calibrated")
    return [whole[index] for index in sorted(whole)]


@np.errstate(invalid="ignore")  # An overflow is reported later, by name.
def _alive(model: Model, seen: list[Seen]) -> list[Bools]:
    """Which sources vary: from row to row, or in a convolution from place to place."""
    traced = _variation(model, seen) if isinstance(model, ClassicalModel) else [None] * len(seen)
    found = []
    for layer, values, entries in zip(model.layers, seen, traced, strict=True):
        low, high = values.range(layer.sources, 0.0)
        spread = high / 2 - low / 2 > _ROUNDING[values.least.itemsize] * np.maximum(high, -low)
        if entries is not None:
            spread = entries.reshape(layer.sources, -1).any(axis=1) | spread & (
                layer.weights.ndim > 2
            )
        found.append(spread)
    return found


def _variation(model: ClassicalModel, seen: list[Seen]) -> list[Bools]:
    """Which entries of each layer's input vary from row to row.

    A matrix product can round equal rows differently, which must not pass for variation. So an
    entry must also have a path of non-zero weights from one that varies.
    """
    found: list[Bools] = []

    def visit(index: int, reached: Floats) -> DeviceArray:
        layer = model.layers[index]
        found.append((reached[0] > 0) & (seen[index].greatest / 2 > seen[index].least / 2))
        paths = replace(
            layer.about_zero(),
            weights=(layer.weights != 0).astype(np.float64),
            biases=np.zeros(len(layer.weights)),
            activation="step",
        )
        return paths(found[-1][None].astype(np.float64))

    bare = model.with_steps(lambda step: Activation("identity") if step.entrywise else step)
    bare.run(np.ones((1, model.features)), visit)
    return found


def _pivot(start: Floats, half_range: Floats, varies: Bools) -> Floats:
    """The middle of a far source's values. Its distance would multiply the weights' errors."""
    far = np.abs(start + half_range) / _FAR > half_range
    return np.where(far, start + half_range * varies, 0.0)


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _units(layer: Weighted, half_range: Floats, varies: Bools) -> tuple[Floats, Floats]:
    """h_b and s_a. A constant source gets the widest range that changes no s_a."""
    links, ranges = by_source(layer.weights, layer.groups), np.where(varies, half_range, 0)
    scale, widest = np.empty(links.shape[:2]), np.full(links.shape[::2], _WIDEST)
    linked, step = np.zeros(widest.shape, np.bool_), max(1, _WEIGHTS_AT_ONCE // links[:, 0].size)
    for first in range(0, links.shape[1], step):
        sizes, own = np.abs(links[:, first : first + step]).max(axis=3), scale[:, first:][:, :step]
        own[:] = (sizes * ranges.reshape(layer.groups, 1, -1)).max(axis=2)
        own[own == 0] = 1.0
        if not varies.all():
            np.minimum(widest, (own[:, :, None] / sizes).min(axis=1), out=widest)
            linked |= sizes.any(axis=1)
    return np.where(varies, half_range, np.where(linked, widest, 1.0).ravel()), scale.ravel()
