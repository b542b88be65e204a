"""Circuits on fusion paths: their speed beside PennyLane's, their memory, and two ground states."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
from _common import apart, peak_memory, race
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.linalg import eigsh

import tqnn


def ring(strands, second=0.0):
    reaches = [(1, 1.0), *[(2, second)] * bool(second)]
    return [(i, (i + reach) % strands, w) for reach, w in reaches for i in range(strands)]


def bricks(strands, layers, closed=True):
    firsts = [*range(1, strands - (not closed), 2), *range(0, strands, 2)]
    return [(i, (i + 1) % strands) for i in firsts] * layers


def speed(python, closed):
    """The gates that close the ring cost us 37 steps each, and the peer no more than others."""
    pairs, bonds = bricks(20, 6, closed)[:110], ring(20)[: 19 + closed]
    angles, circuit = np.random.default_rng(0).normal(size=110), tqnn.ExchangeCircuit(20, pairs)
    runs = circuit.energy, circuit.energy_and_gradient
    ours = race(*(lambda run=run: run(angles, bonds) for run in runs), rounds=20)
    times = " and ".join(f"{1e3 * seconds:.2f}" for seconds in ours)
    print(f"{'ring' if closed else 'chain'} of 20, 110 gates: energy and gradients in {times} ms")
    if not python:
        print("  PennyLane skipped: give --pennylane the Python of an environment that has it")
        return
    given, script = (
        json.dumps([20, pairs, angles.tolist(), bonds]),
        Path(__file__).with_name("_lightning.py"),
    )
    done = subprocess.run(
        [python, "-I", script], input=given, capture_output=True, text=True, check=True
    )
    version, *theirs = json.loads(done.stdout)
    for name, value, seconds, (other, peer) in zip(
        ("energy", "gradients"), runs[1](angles, bonds), ours, theirs, strict=True
    ):
        print(
            f"  lightning.qubit of PennyLane {version}, {name}: {peer:.2f} s, {peer / seconds:.0f} "
            f"times ours; they differ by {np.abs(value - np.array(other)).max():.0e}"
        )


def large(strands=28):
    start, circuit = time.perf_counter(), tqnn.ExchangeCircuit(strands, bricks(strands, 4))
    circuit.energy_and_gradient(np.ones(circuit.gates), ring(strands))
    return (
        f"{strands} strands, {circuit.dimension:,} paths, {circuit.gates} gates: all gradients in "
        f"{time.perf_counter() - start:.1f} s, and {peak_memory() / 2**30:.2f} GiB for the process"
    )


def exact_energy(strands, bonds):
    """By Lanczos, on the qubits' states with as many up as down."""
    states = np.flatnonzero(np.bitwise_count(np.arange(2**strands)) == strands // 2)
    rows, H = np.arange(len(states)), 0
    for i, j, w in bonds:
        swapped = states ^ ((states >> i ^ states >> j) & 1) * (1 << i | 1 << j)
        H += coo_array(
            (np.full(len(rows), 2 * w), (rows, np.searchsorted(states, swapped)))
        ).tocsr()
    return eigsh(H, 1, which="SA", rng=0)[0][0] - sum(w for *_, w in bonds)


def ground_state(second, layers=12, steps=2000):
    bonds, circuit = ring(20, second), tqnn.ExchangeCircuit(20, bricks(20, layers))
    angles, start = np.random.default_rng(0).normal(0, 0.1, circuit.gates), time.perf_counter()
    options = {"maxiter": steps}
    found = minimize(circuit.energy_and_gradient, angles, (bonds,), "BFGS", True, options=options)
    seconds, exact = time.perf_counter() - start, exact_energy(20, bonds)
    print(
        f"ring of 20, second neighbours {second}, {circuit.gates} gates: {found.fun:.6f} for "
        f"{exact:.10f}, a relative {1 - found.fun / exact:.1e}, in {seconds:.0f} s",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pennylane", metavar="PYTHON", help="of an environment with PennyLane")
    for closed in (False, True):
        speed(parser.parse_args().pennylane, closed)
    print(apart(large), flush=True)
    ground_state(0.0)
    ground_state(0.44)
