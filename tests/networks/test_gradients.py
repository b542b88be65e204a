"""Spin networks whose holonomies and intertwiners carry gradients."""

import math

import networkx as nx
import numpy as np
import pytest
import torch

import tqnn

PAULI = torch.tensor(
    [[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]], dtype=torch.cdouble
)


def live(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def rotation(vector):
    return torch.linalg.matrix_exp(-0.5j * torch.einsum("i,ijk->jk", vector.cdouble(), PAULI))


def theta(holonomy, spins=(0.5, 0.5, 1), normalization="wigner", **first):
    graph = nx.MultiDiGraph([(0, 1, {"spin": spin}) for spin in spins])
    graph.edges[0, 1, 0].update(holonomy=holonomy, **first)
    return tqnn.SpinNetwork.from_networkx(graph, normalization)


def pair(**left):
    """Two nodes of four links."""
    graph = nx.MultiDiGraph()
    for port, spin in enumerate((1, 1, 0.5, 1.5)):
        ends = (0, 1) if port % 2 else (1, 0)
        graph.add_edge(*ends, spin=spin, tail_port=port, head_port=port)
    nx.set_node_attributes(graph, {0: left, 1: {"superposition": [0.2, 1j, 3]}})
    return tqnn.SpinNetwork.from_networkx(graph)


def leg(state):
    graph = nx.DiGraph([("a", "node"), ("node", "b"), ("node", "c")])
    nx.set_edge_attributes(graph, 1, "spin")
    nx.set_node_attributes(graph, {"a": {"state": [1, 2, 3j]}, "b": {"state": state}})
    graph.nodes["c"]["open"] = True
    return tqnn.SpinNetwork.from_networkx(graph)


RANDOM = np.random.default_rng(0)
CASES = {
    "holonomy": (lambda v: theta(rotation(v), (1.5, 1, 1.5)), RANDOM.normal(size=3)),
    "turned": (lambda v: theta(rotation(v), (1, 1, 2), "kauffman", sign=-1), RANDOM.normal(size=3)),
    "identity": (lambda v: theta(rotation(v)), np.zeros(3)),
    "superposition": (lambda v: pair(superposition=v * (9 + 2j)), RANDOM.normal(size=3)),
    "normals": (lambda v: pair(normals=v), RANDOM.normal(size=(4, 3))),
    "state": (lambda v: leg(v * (1 + 3j)), RANDOM.normal(size=3)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_value_is_that_without_gradients_and_gradcheck_passes(name):
    build, start = CASES[name]
    run = tqnn.open_tensor if name == "state" else tqnn.evaluate
    plain = run(build(torch.tensor(start)))
    expected = plain.to_array() if name == "state" else complex(plain)
    found = run(build(live(start)))
    np.testing.assert_allclose(found.detach().numpy(), expected, rtol=1e-12, atol=1e-15)
    assert torch.autograd.gradcheck(lambda v: run(build(v)), [live(start)], fast_mode=True)


def test_gradcheck_passes_on_the_entries_of_a_holonomy():
    element = rotation(torch.tensor([0.3, -1.0, 0.5])).requires_grad_()
    assert torch.autograd.gradcheck(lambda g: tqnn.evaluate(theta(g, (1, 1, 1))), [element])


@pytest.mark.parametrize("spin", [0.5, 30])
def test_the_gradient_of_a_loop_is_that_of_its_character(spin):
    t = live(0.7)
    graph = nx.DiGraph([(0, 0, {"spin": spin, "holonomy": rotation(t * torch.eye(3).double()[0])})])
    value = tqnn.evaluate(tqnn.SpinNetwork.from_networkx(graph))
    value.real.backward()
    m = np.arange(-spin, spin + 1)
    assert value.item() == pytest.approx(np.cos(0.7 * m).sum(), rel=1e-12)
    assert t.grad.item() == pytest.approx(-(m * np.sin(0.7 * m)).sum(), rel=1e-12)
    assert 0 < value.rel_error < 1e-10
    assert value.log_abs.item() == pytest.approx(math.log(abs(value.item())))


def test_a_network_follows_a_tensor_that_changes_in_place():
    amplitudes = live([1, 1, 1])
    net, before = pair(superposition=amplitudes), tqnn.evaluate(pair(superposition=[1, 1, 1]))
    with torch.no_grad():
        amplitudes *= 1e10
    assert tqnn.evaluate(net).item() == pytest.approx(1e10 * complex(before))


def test_an_inadmissible_network_has_the_gradient_zero():
    vector = live([1, 2, 3])
    (value := tqnn.evaluate(theta(rotation(vector), (0.5, 0.5, 2)))).real.backward()
    assert (value.item(), vector.grad.tolist()) == (0, [0, 0, 0])


def test_a_file_holds_the_numbers(tmp_path):
    tqnn.save(net := theta(rotation(live([1, 2, 3]))), tmp_path / "net.tqnn")
    value = tqnn.evaluate(tqnn.load(tmp_path / "net.tqnn"))
    assert complex(value) == pytest.approx(tqnn.evaluate(net).item())


def test_what_has_no_gradient_is_refused():
    with pytest.raises(ValueError, match="along the z axis"):
        tqnn.evaluate(pair(normals=live([[0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 1, 1]])))
    with pytest.raises(ValueError, match="max_bond"):
        tqnn.evaluate(theta(rotation(live([1, 2, 3]))), max_bond=4)
    with pytest.raises(ValueError, match=r"holonomy .* is not in SU"):
        theta(2 * rotation(live([1, 2, 3])))
    with pytest.raises(ValueError, match=r"holonomy .* torch\.stack"):
        theta([[live(1), 0], [0, live(1)]])


def test_every_use_sees_what_an_optimiser_has_made_of_a_tensor(tmp_path):
    state = torch.tensor([1.0, 0], dtype=torch.complex128, requires_grad=True)
    graph = nx.DiGraph([(0, 1, {"spin": 0.5})])
    nx.set_node_attributes(graph, {0: state, 1: [1, 1]}, "state")
    net = tqnn.SpinNetwork.from_networkx(graph)
    with torch.no_grad():
        state += 1
    copies = [net, tqnn.SpinNetwork.from_networkx(net.to_networkx())]
    for name in "net.tqnn", "net.graphml":
        tqnn.save(net, tmp_path / name)
        copies.append(tqnn.load(tmp_path / name))
    values = [*map(complex, tqnn.evaluate_many(copies)), net.to_quimb().contract()]
    assert values == pytest.approx([3] * 5)
