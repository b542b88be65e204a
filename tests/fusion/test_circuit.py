"""``ExchangeCircuit`` against a full state vector, finite differences and its spin network."""

import pickle
import tracemalloc
from functools import reduce

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import entr

import tqnn
from tests.fusion import oracles
from tqnn import ExchangeCircuit

SECTORS = [(2, 0), (8, 0), (12, 0), (7, 0.5), (8, 1), (9, 1.5), (4, 2)]
each_sector = pytest.mark.parametrize(("strands", "total"), SECTORS)


def made(strands, level=None, total=0, gates=14, **options):
    pairs, angles, bonds = oracles.random_circuit(strands, gates)
    return ExchangeCircuit(strands, pairs, level, total_spin=total, **options), pairs, angles, bonds


@each_sector
def test_energies_and_amplitudes_are_those_of_a_state_vector(strands, total, backend):
    circuit, pairs, angles, bonds = made(strands, None, total, backend=backend)
    state = oracles.run(strands, pairs, angles, aligned := int(2 * total))
    assert circuit.energy(angles, bonds) == pytest.approx(oracles.energy(state, bonds), abs=1e-12)
    amplitude = np.vdot(oracles.start(strands, aligned), state)
    assert circuit.state(angles)[0] == pytest.approx(amplitude, abs=1e-13)


@pytest.mark.parametrize(("level", "total"), [(None, 0), (None, 1), *((k, 0) for k in range(1, 9))])
def test_gradients_are_finite_differences(level, total, backend):
    circuit, _, angles, bonds = made(8, level, total, backend=backend)
    energy, gradient = circuit.energy_and_gradient(angles, bonds)
    steps = 1e-5 * np.eye(len(angles))
    ahead, behind = circuit.energy([angles + steps, angles - steps], bonds)
    assert energy == pytest.approx(circuit.energy(angles, bonds), abs=1e-13)
    np.testing.assert_allclose(gradient, (ahead - behind) / 2e-5, atol=1e-8)


@pytest.mark.parametrize(("strands", "rows"), [(4, 700), (10, 37), (16, 5), (6, 0)])
def test_a_batch_is_its_rows(strands, rows, backend):
    circuit, pairs, _, bonds = made(strands, 5, backend=backend)
    angles, alone = (
        np.random.default_rng(0).normal(size=(1, rows, 14)),
        ExchangeCircuit(strands, pairs, 5),
    )
    states, (energies, gradients) = (
        circuit.state(angles),
        circuit.energy_and_gradient(angles, bonds),
    )
    assert (states.shape, gradients.shape) == ((1, rows, circuit.dimension), angles.shape)
    for row in range(0, rows, 1 + rows // 5):
        energy, gradient = alone.energy_and_gradient(angles[0, row], bonds)
        np.testing.assert_allclose(states[0, row], alone.state(angles[0, row]), atol=1e-13)
        np.testing.assert_allclose(
            [energies[0, row], *gradients[0, row]], [energy, *gradient], atol=1e-12
        )


@each_sector
def test_charges_and_entropies_are_those_of_the_qubits(strands, total):
    circuit, pairs, angles, _ = made(strands, None, total)
    states = [oracles.run(strands, pairs, angles, int(2 * total))]
    lower = np.array([[0, 0], [1, 0]])
    for _ in range(int(2 * total)):
        terms = (np.moveaxis(np.tensordot(lower, states[-1], (1, i)), 0, i) for i in range(strands))
        states.append((state := sum(terms)) / np.linalg.norm(state))
    for cut in range(min(strands, 6) + 1):
        matrices = [state.reshape(2**cut, -1) for state in states]
        density = sum(m @ m.conj().T for m in matrices) / len(states)
        entropy = entr(np.abs(np.linalg.eigvalsh(density))).sum()
        assert circuit.entropy(angles, cut) == pytest.approx(entropy, abs=1e-11)
        raising = sum(
            (
                reduce(np.kron, [np.eye(2**i), lower.T, np.eye(2 ** (cut - i - 1))])
                for i in range(cut)
            ),
            np.zeros_like(density),
        )
        z = (raising @ raising.T - raising.T @ raising) / 2
        squares, vectors = np.linalg.eigh(raising.T @ raising + z @ z + z)
        colours = np.rint(np.sqrt(4 * squares + 1) - 1).astype(int)
        shares = np.bincount(colours, np.diag(vectors.conj().T @ density @ vectors).real, cut + 1)
        np.testing.assert_allclose(circuit.charges(angles, cut), shares, atol=1e-12)


@pytest.mark.parametrize("level", [1, 2, 3, 8])
def test_a_cut_singlet_has_the_entropy_of_its_quantum_dimension(level):
    circuit, size = ExchangeCircuit(6, [], level), tqnn.quantum_dimension(0.5, level)
    assert [circuit.entropy([], cut) for cut in (2, 3)] == pytest.approx([0, np.log(size)])


@pytest.mark.parametrize("level", [None, 3])
@pytest.mark.parametrize("name", ["state", "energy", "charges", "entropy"])
def test_it_is_a_differentiable_torch_function(name, level):
    circuit, _, angles, bonds = made(6, level, gates=6)
    more = {"state": (), "energy": (bonds,)}.get(name, (3,))
    for given in (angles, np.array([angles, angles[::-1]])):
        tensor = torch.tensor(given, requires_grad=True)
        found = getattr(circuit, name)(tensor, *more)
        np.testing.assert_allclose(found.detach(), getattr(circuit, name)(given, *more), atol=1e-13)
        assert torch.autograd.gradcheck(lambda a: getattr(circuit, name)(a, *more), [tensor])


@pytest.mark.parametrize("level", [None, 1, 2, 3, 6])
@pytest.mark.parametrize(
    ("strands", "total"), [(2, 0), (4, 0), (6, 0), (5, 0.5), (4, 1), (5, 1.5), (6, 2), (5, 2.5)]
)
@pytest.mark.parametrize("gates", [0, 5])
def test_the_value_of_its_network_is_the_amplitude(strands, total, level, gates):
    if level and 2 * total > level:
        with pytest.raises(ValueError, match="cannot have the total spin"):
            ExchangeCircuit(strands, [], level, total_spin=total)
        return
    pairs, angles, _ = oracles.random_circuit(strands, 5)
    pairs, angles = (pairs, angles) if gates else ([("over", strands - 2)], [])
    circuit = ExchangeCircuit(strands, pairs, level, total_spin=total)
    value = tqnn.evaluate(circuit.network(angles), level)
    assert complex(value) == pytest.approx(circuit.state(angles)[0], abs=1e-12)


def test_descent_finds_the_ground_state_of_a_ring():
    bonds = [(i, (i + 1) % 8, 1) for i in range(8)]
    circuit = ExchangeCircuit(8, [(i, (i + 1) % 8) for i in (1, 3, 5, 7, 0, 2, 4, 6)] * 6)
    start = np.random.default_rng(0).normal(0, 0.1, circuit.gates)
    found = minimize(circuit.energy_and_gradient, start, (bonds,), "BFGS", jac=True)
    assert found.fun == pytest.approx(4 * -3.651093408937, rel=1e-6)  # Bethe's value for 8 spins.


def test_the_memory_of_a_gradient_does_not_grow_with_depth():
    peaks = []
    for depth in (1, 1, 20):
        circuit = ExchangeCircuit(20, [(i, i + 1) for i in range(19)] * depth)
        tracemalloc.start()
        circuit.energy_and_gradient(np.ones(circuit.gates), [(0, 5, 1)])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_it_pickles_and_draws():
    circuit, _, angles, _ = made(5, 3, 1.5, gates=4)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(circuit)).state(angles), circuit.state(angles)
    )
    for subject in (circuit, circuit.network(angles)):
        (ax,) = tqnn.draw(subject).axes
        assert ax.get_title().startswith("Strands")
        assert len(ax.collections[1].get_offsets()) == 4 + 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ExchangeCircuit(5, []), "total_spin must be from 0.5 to 2.5"),
        (lambda: ExchangeCircuit(4, [(0, 4)]), r"pairs\[0\] joins 0 and 4"),
        (lambda: ExchangeCircuit(4, [(1, 1)]), "needs two of the strands"),
        (lambda: ExchangeCircuit(4, [("over", 3)]), "joins 3 and 4"),
        (lambda: ExchangeCircuit(4, [("through", 0)]), "must be"),
        (lambda: ExchangeCircuit(4, [(0, 1)], level=0), "level must be at least 1"),
        (lambda: ExchangeCircuit(4, [(0, 1)]).state([1, 2]), "one for each of the 1 gates"),
        (lambda: ExchangeCircuit(4, [(0, 1)]).state([np.nan]), "NaN"),
        (lambda: ExchangeCircuit(4, []).energy([], [(0, 1)]), r"list of \(i, j, w\)"),
        (lambda: ExchangeCircuit(4, []).charges([], 5), "only 4 strands"),
        (lambda: ExchangeCircuit(60, []), "fewer strands"),
        (lambda: ExchangeCircuit(10**7, []), "fewer strands"),
        (lambda: ExchangeCircuit(20, [], max_memory=1e6), "fewer strands"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, tqnn.TooExpensiveError), match=message):
        call()


def test_second_derivatives_are_refused_and_functional_ones_work():
    circuit, bonds = tqnn.ExchangeCircuit(4, [(1, 2)]), [(0, 1, 1)]
    angles = torch.tensor([0.3], dtype=torch.float64)
    slope = torch.func.grad(circuit.energy)(angles, bonds)
    assert slope.tolist() == pytest.approx(circuit.energy_and_gradient([0.3], bonds)[1])
    for transform in (torch.autograd.functional.hessian, torch.autograd.functional.jvp):
        with pytest.raises(RuntimeError, match="first derivatives alone"):
            transform(lambda a: circuit.energy(a, bonds), angles)
    with pytest.raises(ValueError, match=r"bonds must be .* requires grad"):
        circuit.energy(angles, [(0, 1, torch.ones((), requires_grad=True))])
