"""How often ``rel_error`` covers the true error, against exact values."""

import argparse
import math
import warnings
from collections import defaultdict

import networkx as nx
import numpy as np

import tqnn


def sample(count, seed=0):
    """``count`` networks of each family, with the route to take."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        yield "honeycombs, 7 x 7 of 0-3", tqnn.honeycomb(random.integers(0, 4, (7, 7))), "auto"
        yield "honeycombs, 4 x 4 of 0-40", tqnn.honeycomb(random.integers(0, 41, (4, 4))), "auto"
        image = random.integers(0, 13, (3, 3))
        yield "honeycombs, magnetic", tqnn.honeycomb(image), "magnetic"
        yield "prisms, spins to 150", _prism(random, 150), "auto"
        yield "thin prisms", _prism(random, 150, thin=True), "auto"
        yield "prisms, magnetic", _prism(random, 10), "magnetic"
        yield "thin tetrahedra, magnetic", _thin_tetrahedron(random), "magnetic"
        yield "non-planar, 10 nodes", _non_planar(random), "auto"


def _prism(random, largest, thin=False):
    """A thin prism has its sides at their limits, and its face sum cancels."""
    sides = int(random.integers(3, 7))
    top, bottom = random.integers(largest // 2, largest + 1, (2, sides))
    spans = [(abs(ring - np.roll(ring, 1)), ring + np.roll(ring, 1)) for ring in (top, bottom)]
    low, high = np.max(spans, axis=0)[0], np.min(spans, axis=0)[1]
    spins = (
        np.where(random.random(sides) < 0.5, low, high) if thin else random.integers(low, high + 1)
    )
    return tqnn.prism_network(top, spins, bottom)


def _thin_tetrahedron(random):
    """Deep in the forbidden region, where the magnetic sum cancels almost wholly."""
    j = int(random.integers(3, 19))
    first, second = 2 * j - random.integers(0, 3, 2)
    return tqnn.tetrahedron_network(j, j, first, j, j, second)


def _non_planar(random):
    graph = nx.petersen_graph()
    for *_, data in graph.edges(data=True):
        data["spin"] = int(random.integers(2, 5))
    return tqnn.SpinNetwork.from_networkx(graph)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300, help="networks of each family")
    parser.add_argument("--seed", type=int, default=1)
    options, rows = parser.parse_args(), defaultdict(list)
    warnings.simplefilter("ignore", RuntimeWarning)
    for family, net, route in sample(options.count, options.seed):
        found, true = tqnn.evaluate(net, route=route), tqnn.evaluate(net, exact=True)
        error = math.inf if found.phase else 0.0
        if true.phase:
            error = abs(found.phase * true.phase * math.exp(found.log_abs - true.log_abs) - 1)
        for name in (family, "all"):
            rows[name].append((error, found.rel_error))
    print(f"{'':28}{'count':>6}{'covered':>9}{'error > 1e-8':>14}{'median slack':>14}")
    for name in sorted(rows, key="all".__eq__):
        error, claimed = np.array(rows[name]).T
        finite = (error > 0) & np.isfinite(claimed)
        slack = np.median(claimed[finite] / error[finite])
        covered, hard = np.mean(error <= claimed), np.sum(error > 1e-8)
        print(f"{name:28}{len(error):6}{covered:9.2%}{hard:14}{slack:13.0f}x")


if __name__ == "__main__":
    main()
