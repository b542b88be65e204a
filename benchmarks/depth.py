"""A deep network's class probabilities, distributions and flips, beside plain exact shots."""

import argparse
import math
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from _common import model_on, race

import tqnn
from tqnn.runtime import silence

SIZES, SHOTS = (784, 128, 64, 32, 10), 20_000


def frequencies(q: tqnn.QuantizedModel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the classes among exact shots, and the outputs' deviations."""
    shots = q.sample(rows, SHOTS)
    return (shots.argmax(axis=2)[..., None] == np.arange(10)).mean(axis=0), shots.std(axis=0)


def probabilities(q: tqnn.QuantizedModel, rows: np.ndarray, spins: list[float]) -> None:
    for spin in spins:
        trial, start = q.at_spin(spin), time.perf_counter()
        shares, deviations = frequencies(trial, rows)
        theirs = time.perf_counter() - start
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            errors = np.abs(tqnn.class_probabilities(trial, rows) - shares).max(axis=1)
            (ours,) = race(partial(tqnn.class_probabilities, trial, rows))
            spread = np.abs(tqnn.output_moments(trial, rows).std / deviations - 1).max()
        print(
            f"J = {spin:g}, {len(rows)} rows: probabilities within {errors.max():.4f} (median "
            f"{np.median(errors):.4f}), deviations within {spread:.1%}; "
            f"{1e3 * ours / len(rows):.2f} ms a row, {theirs / ours:.0f} times faster"
            f"{'; it warns' * bool(caught)}",
            flush=True,
        )


def slices(q: tqnn.QuantizedModel, x: np.ndarray, count: int = 1000) -> None:
    truth, errors = q.distribution(x, slices=50 * count, seed=99), []
    edges = np.append(truth.values, np.inf) - np.diff(truth.values)[0] / 2
    for seed in range(8):
        sliced = q.distribution(x, slices=count, seed=seed).probabilities
        counted = np.histogram(q.sample([x], count, seed)[:, 0, 0], edges)[0] / count
        errors.append([np.abs(each - truth.probabilities).sum() / 2 for each in (sliced, counted)])
    ours, theirs = np.mean(errors, axis=0)
    (seconds,) = race(partial(q.distribution, x, slices=count))
    print(
        f"{count} slices, in {seconds:.2f} s: total variation {ours:.4f}, and {theirs:.4f} for a "
        f"histogram, which is {theirs / ours:.1f} times more"
    )


def flips(q: tqnn.QuantizedModel, rows: np.ndarray, draws: int = 1500) -> None:
    """Each row at the spin that brings its probability near 1e-8."""
    (seconds,) = race(partial(tqnn.least_action, q, rows))
    print(f"least action: {1e3 * seconds / len(rows):.0f} ms a row")
    for x, action in zip(rows, tqnn.least_action(q, rows).action, strict=True):
        spin = q.spin * 16 / action
        for _ in range(2):
            spin *= math.log(1e-8) / tqnn.flip_probability(q.at_spin(spin), x, 300).log_value
        trial, start = q.at_spin(round(2 * spin) / 2), time.perf_counter()
        found = tqnn.flip_probability(trial, x, draws, seed=1)
        print(
            f"J = {trial.spin:g}: {found.value:.1e} to {found.rel_error:.1%} in "
            f"{time.perf_counter() - start:.2f} s; plain shots would need "
            f"{1 / found.value / found.rel_error**2:.0e}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder of MNIST's IDX files")
    parser.add_argument("--rows", type=int, default=20, help="each takes seconds at each spin")
    parser.add_argument("--spins", type=float, nargs="*", default=[0.5, 2, 8, 32])
    arguments = parser.parse_args()
    model, X = model_on(SIZES, arguments.data)
    test = tqnn.read_dataset(arguments.data, "test").X / 255 if arguments.data else X
    q = tqnn.quantize(model, X, 32)
    with silence():
        probabilities(q, test[: arguments.rows], arguments.spins)
        slices(q, test[0])
        flips(q, test[:5])


if __name__ == "__main__":
    main()
