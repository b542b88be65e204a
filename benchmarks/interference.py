"""Does interference help? FusionClassifier, beside the same circuit measured after every gate."""

import argparse
import time
from itertools import product

import numpy as np
from _common import validation_split
from numba import njit
from scipy import stats
from sklearn.datasets import load_digits

import tqnn
from tqnn.datasets import Dataset


class MeasuredClassifier(tqnn.FusionClassifier):
    """A Markov chain on the paths. In a block, a gate moves 4 u^2 v^2 sin^2(angle) either way."""

    def _forward(self, angles):
        blocks, sites = self._paths.blocks, self.circuit_._evolution.program.sites
        members = np.eye(len(self.classes_))[self.path_classes_]
        chances, strengths = np.zeros((len(members), len(angles))), np.sin(angles.T) ** 2
        chances[0], gaps = 1, np.empty((len(sites), len(members) // 2, len(angles)))
        strengths = np.ascontiguousarray(strengths)
        walk(chances, sites, strengths, gaps, np.empty((0, 0)), *blocks)

        def pull_back(gradient):
            found, weights = np.zeros_like(strengths), np.einsum("pc,rc->pr", members, gradient)
            walk(np.ascontiguousarray(weights), sites, strengths, gaps, found, *blocks)
            return found.T * np.sin(2 * angles)

        return np.einsum("pr,pc->rc", chances, members), pull_back


class HelpedClassifier(MeasuredClassifier):
    """The chain tends to equal chances for all paths, so this divides by each class's paths."""

    def _forward(self, angles):
        (chances, pull_back), sizes = super()._forward(angles), np.bincount(self.path_classes_)
        weights = sizes.mean() / sizes
        return chances * weights, lambda gradient: pull_back(gradient * weights)


KINDS = {
    "interfering": tqnn.FusionClassifier,
    "measured": MeasuredClassifier,
    "measured, helped": HelpedClassifier,
}
GRID = {
    "learning_rate": (0.2, 0.6, 2.0),
    "spread": (0.1, 1.0),
    "sharpness": (3, 60),
    "gates": (200, None),
}


@njit(nogil=True, fastmath=True)
def walk(values, sites, strengths, gaps, found, firsts, groups, vectors, starts):
    """Forwards it notes each block's gap. Given room for gradients, it goes back, and uses them."""
    back = len(found) > 0
    for step in range(len(sites) - 1, -1, -1) if back else range(len(sites)):
        block, strength = 0, strengths[step]
        for group in range(firsts[sites[step]], firsts[sites[step] + 1]):
            first, stop, length, paired = groups[group]
            most = 4 * (vectors[group, 0] * vectors[group, 1]) ** 2
            for n in range((stop - first) * length * paired):
                path = starts[first + n // length] + n % length
                low, high, gap = values[path], values[path + length], gaps[step, block]
                if back:
                    for lane in range(len(low)):
                        found[step, lane] -= most * gap[lane] * (high[lane] - low[lane])
                else:
                    for lane in range(len(low)):
                        gap[lane] = high[lane] - low[lane]
                for lane in range(len(low)):
                    moved = most * strength[lane] * (high[lane] - low[lane])
                    low[lane], high[lane] = low[lane] + moved, high[lane] - moved
                block += 1


def data(folder):
    """The even and the odd digits, or a folder's images at half their size."""
    if folder is None:
        X, y = load_digits(return_X_y=True)
        return [Dataset(X[k::2], y[k::2], (8, 8)) for k in range(2)]
    parts = (tqnn.read_dataset(folder, split) for split in ("train", "test"))
    halved = ((part.X.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)), part.y) for part in parts)
    return [Dataset(X.reshape(len(X), -1), y, (14, 14)) for X, y in halved]


def scores(kind, train, test, seed, spread=1.0, sharpness=3, **options):
    """The accuracy of the likeliest class, and that of one shot."""
    model = kind(random_state=seed, image_shape=train.image_shape, progress=False, **options)
    model._spread, model._sharpness = spread, sharpness
    chances = model.fit(train.X, train.y).predict_proba(test.X)
    return np.mean(chances.argmax(axis=1) == test.y), chances[range(len(test.y)), test.y].mean()


def interval(values):
    if len(values) < 2:
        return f"{values[0]:.3f}"
    low, high = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    return f"{np.mean(values):.3f} [{low:.3f}, {high:.3f}]"


def report(name, kind, train, test, seeds, **options):
    start = time.perf_counter()
    found = np.array([scores(kind, train, test, seed, **options) for seed in range(seeds)])
    seconds = (time.perf_counter() - start) / seeds
    print(
        f"{name:22}{interval(found[:, 0])}, one shot {interval(found[:, 1])}, {seconds:.0f} s",
        flush=True,
    )
    return found[:, 0]


def best_setting(kind, train):
    """On held-out rows. Every kind gets the same grid, and the same steps."""
    few = validation_split(train.take(slice(6000)))
    settings = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    epochs = 60_000 // len(few[0].X)
    return max(settings, key=lambda setting: scores(kind, *few, 0, epochs=epochs, **setting)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIR", help="MNIST's IDX files (default: the digits)")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    sets, found = data(options.data), []
    for name, kind in KINDS.items():
        print(f"{name} takes", setting := best_setting(kind, sets[0]))
        found.append(report(name, kind, *sets, options.seeds, **setting))
        if len(found) > 1:
            print(f"{'  interference adds':22}{interval(found[0] - found[-1])}")
    for level in (None, 3, 4, 8):
        name, seeds = f"defaults, level {level}", 1 if options.data else options.seeds
        report(name, tqnn.FusionClassifier, *sets, seeds, level=level)


if __name__ == "__main__":
    main()
