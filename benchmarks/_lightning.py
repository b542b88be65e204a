"""The peer of fusion.py, run by a Python that has PennyLane. It reads and prints JSON."""

import json
import sys
import time

import pennylane as qml
from pennylane import numpy as np

strands, pairs, angles, bonds = json.load(sys.stdin)
terms = [(w, P(i) @ P(j)) for i, j, w in bonds for P in (qml.X, qml.Y, qml.Z)]
hamiltonian = qml.Hamiltonian(*zip(*terms, strict=True))


def circuit(angles):
    for i in range(0, strands, 2):
        qml.X(i), qml.X(i + 1), qml.Hadamard(i), qml.CNOT([i, i + 1])
    # Up to a phase, exp(-i a SWAP) is exp(-i a (XX + YY + ZZ) / 2). Two gates are the fewest.
    for angle, pair in zip(angles, pairs, strict=True):
        qml.IsingXY(-2 * angle, pair), qml.IsingZZ(angle, pair)
    return qml.expval(hamiltonian)


def best(function):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return np.array(result).tolist(), min(times)


node = qml.QNode(circuit, qml.device("lightning.qubit", wires=strands), diff_method="adjoint")
forward = best(lambda: node(np.array(angles, requires_grad=False)))
print(json.dumps([qml.__version__, forward, best(lambda: qml.grad(node)(np.array(angles)))]))
