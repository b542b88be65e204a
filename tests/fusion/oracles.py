"""Qubits in a full state vector, which share no code with the fusion paths."""

from functools import reduce

import numpy as np


def start(strands, aligned=0):
    singlet, up = np.array([[0, 1], [-1, 0]]) / 2**0.5, np.array([1.0, 0])
    parts = [singlet] * ((strands - aligned) // 2) + [up] * aligned
    return reduce(np.multiply.outer, parts).astype(complex)


def run(strands, pairs, angles, aligned=0):
    state, angles = start(strands, aligned), iter(angles)
    for i, j in pairs:
        if isinstance(i, str):
            state = state.swapaxes(j, j + 1)
        else:
            angle = next(angles)
            state = np.cos(angle) * state - 1j * np.sin(angle) * state.swapaxes(i, j)
    return state


def energy(state, bonds):
    return sum(w * (2 * np.vdot(state, state.swapaxes(i, j)).real - 1) for i, j, w in bonds)


def random_circuit(strands, gates, seed=0, braids=2):
    """Pairs, an angle for each gate, and bonds."""
    random = np.random.default_rng(seed)
    pairs = [tuple(random.choice(strands, 2, replace=False).tolist()) for _ in range(2 * gates)]
    bonds = [(*pair, random.normal()) for pair in pairs[gates:]]
    pairs = pairs[:gates]
    for _ in range(braids):
        braid = ("over", "under")[random.integers(2)], int(random.integers(strands - 1))
        pairs.insert(random.integers(gates), braid)
    return pairs, random.normal(size=gates), bonds
