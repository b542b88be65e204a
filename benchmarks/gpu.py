"""Each device path, checked against the CPU and timed beside it. Skips where there is no GPU."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from _common import lattice, race, random_model

import tqnn
from tqnn._backend import get_backend
from tqnn._types import Floats
from tqnn.contraction import contract, plan
from tqnn.neural._builder import Builder
from tqnn.neural._graph_model import GraphModel
from tqnn.neural._stencil import Stencil
from tqnn.neural._steps import Sum


def residual_block(side: int, channels: int) -> GraphModel:
    """Two convolutions, an addition, pooling and a dense layer, made without torch."""
    random, builder = np.random.default_rng(0), Builder((1, side, side))
    stencil, values = Stencil((3, 3), before=(1, 1), after=(1, 1)), [builder.input]
    for inputs in (1, channels):
        kernels = random.normal(size=(channels, inputs, 3, 3))
        values.append(
            builder.activate("gelu", builder.convolve(values[-1], kernels, None, stencil, 1))
        )
    pooled = builder.reduce(builder.add(Sum(), *values[1:]), (2, 3), False, largest=False)
    return builder.finish(builder.dense(pooled, random.normal(size=(10, channels))))


def mean_outputs(
    q: tqnn.QuantizedModel, rows: Floats, spread: Floats, method: str, shots: int, backend: str
) -> Floats:
    """In units of the standard error of the difference between two such means."""
    found = q.sample(rows, shots, method=method, backend=backend).mean(axis=0)
    return found / (spread * (2 / shots) ** 0.5)


def cases(size: int) -> Iterator[tuple[str, Callable[..., Floats | float], float]]:
    """A name, a function of the backend, and how far two backends may differ. Full size is 8."""
    problem = lattice(size, size)
    chosen = plan(problem, max_memory=2**33)
    yield (
        "square lattice",
        lambda backend: contract(problem, plan=chosen, backend=backend).log_abs,
        1e-10,
    )

    net = tqnn.honeycomb(np.full((size, size), 2))
    yield "honeycomb", lambda backend: tqnn.evaluate(net, backend=backend).log_abs, 1e-10

    weeks = partial(tqnn.turaev_viro, "jLvAMPQadfgghhiiijaqgjqxims", 2 * size - 1)
    yield "Turaev-Viro, Weeks", lambda backend: float(weeks(backend=backend)), 1e-10

    model, inputs = random_model((8, 6, size // 2, 1), "tanh")
    deep = tqnn.quantize(model, inputs, spin=size)
    yield (
        "two hidden layers",
        lambda backend: deep.distribution(inputs[0], backend=backend).probabilities,
        1e-10,
    )

    model, X = random_model([*(n * size**2 // 64 for n in (784, 256, 128)), 10], "relu")
    images = np.random.default_rng(0).random((100, 1, 3 * size, 3 * size))
    for name, q, rows in (
        ("sampling", tqnn.quantize(model, X), X[:10]),
        ("convolutions", tqnn.quantize(residual_block(3 * size, 2 * size), images), images[:2]),
    ):
        means = partial(mean_outputs, q, rows, q.sample(rows, 200, seed=1).std(axis=0))
        yield f"exact {name}", partial(means, "exact", 125 * size), 5.0
        yield f"semiclassical {name}", partial(means, "semiclassical", 1250 * size), 5.0

    random, count, side = np.random.default_rng(0), 100 * size**3, 4 + 3 * size
    labels = np.arange(count) % 10
    images = random.random((10, side, side))[labels] + random.random((count, side, side))

    def probabilities(make: Callable[..., Any], backend: str) -> Floats:
        return make(backend=backend).fit(images, labels).predict_proba(images[: count // 5])

    yield "TQNNClassifier", partial(probabilities, partial(tqnn.TQNNClassifier, None, 0)), 1e-6
    yield "SemiclassicalPerceptron", partial(probabilities, tqnn.SemiclassicalPerceptron), 1e-9


def compare(size: int) -> bool:
    """Print a row for each case, and say whether all of them agree."""
    agree = True
    for name, run, allowed in cases(size):
        difference = float(np.max(abs(run("numpy") - run("cupy"))))
        # Every result comes back to the host, so the device has finished when the clock stops.
        cpu, gpu = race(partial(run, "numpy"), partial(run, "cupy"), rounds=3)
        verdict = "ok" if difference <= allowed else "WRONG"
        agree &= difference <= allowed
        times = f"CPU {cpu:7.3f} s  GPU {gpu:7.3f} s  {cpu / gpu:6.1f} times"
        print(f"{name:28} {times}  difference {difference:.1e} {verdict}")
    return agree


def main() -> int:
    try:
        cupy = get_backend("cupy").xp
    except RuntimeError as error:
        print(f"skipped: {error}")
        return 0
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "with CuPy", cupy.__version__)
    return 0 if compare(8) else 1


if __name__ == "__main__":
    sys.exit(main())
