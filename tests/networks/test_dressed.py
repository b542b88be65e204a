"""Holonomies, intertwiners and open legs."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import null_space

import tqnn
from tests.networks.graphs import network, random_planar, su2, with_spins
from tqnn.recoupling._rotations import representation

pytestmark = pytest.mark.filterwarnings("ignore:terms cancel")


def star(spins, **attributes):
    """Open legs that all arrive at one node."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(spins)), open=True)
    graph.add_node("node", order=list(range(len(spins))), **attributes)
    graph.add_edges_from((leg, "node", {"spin": spin}) for leg, spin in enumerate(spins))
    return graph


def tensor(graph, **options):
    return tqnn.open_tensor(network(graph), **options).to_array()


def invariants(spins):
    """An orthonormal basis of the tensors that two generic rotations fix."""
    random, conditions = np.random.default_rng(0), []
    for element in (su2(random), su2(random)):
        turn = np.ones((1, 1))
        for spin in spins:
            turn = np.kron(turn, representation(int(2 * spin), element))
        conditions.append(turn - np.eye(len(turn)))
    return null_space(np.vstack(conditions), rcond=1e-10)


def test_three_open_legs_are_the_3j_symbol(backend):
    m = np.ix_(*(np.arange(j, -j - 1, -1) for j in (1, 1.5, 0.5)))
    found = tensor(star([1, 1.5, 0.5]), backend=backend)
    assert found == pytest.approx(tqnn.wigner_3j(1, 1.5, 0.5, *m))
    assert not tensor(star([1, 1, 3])).any()


def test_links_carry_kets_through_their_holonomies():
    random = np.random.default_rng(0)
    first, second, ket = su2(random), su2(random), random.normal(size=4) + 1j
    graph = with_spins(nx.DiGraph([(0, 1, {"holonomy": first}), (1, 2, {"holonomy": second})]), 1.5)
    nx.set_node_attributes(graph, {0: {"state": ket}, 2: {"open": True}})
    carried = representation(3, second @ first) @ ket
    assert tensor(graph) == pytest.approx(carried)
    graph.nodes[2]["state"] = 1j * ket
    assert complex(tqnn.evaluate(network(graph))) == pytest.approx(np.vdot(1j * ket, carried))


@pytest.mark.parametrize("spin", [0, 0.5, 1, 3.5])
def test_a_loop_is_a_character(spin):
    graph = nx.DiGraph([(0, 0, {"spin": spin, "holonomy": tqnn.wigner_d(0.5, 0, 0.8, 0)})])
    character = math.sin((2 * spin + 1) * 0.4) / math.sin(0.4)
    assert float(tqnn.evaluate(network(graph))) == pytest.approx(character)
    assert float(tqnn.evaluate(network(graph, "kauffman"))) == pytest.approx(
        (-1) ** (2 * spin) * character
    )


@pytest.mark.parametrize("normalization", ["wigner", "kauffman"])
@pytest.mark.parametrize("seed", range(10))
def test_gauge_invariance(seed, normalization):
    random, graph = np.random.default_rng(seed), random_planar(seed, nodes=6)
    tail, head, key = edge = next(iter(graph.edges))
    graph.add_edges_from([("bend", tail), ("bend", head)][:: 1 - seed % 2 * 2], **graph.edges[edge])
    graph.remove_edge(tail, head, key)
    gauge = {node: su2(random) for node in graph}
    for flat in (True, False):
        values = []
        holonomies = {edge: np.eye(2) if flat else su2(random) for edge in graph.edges}
        moved = {e: gauge[e[1]] @ h @ gauge[e[0]].conj().T for e, h in holonomies.items()}
        for each in (holonomies, moved):
            nx.set_edge_attributes(graph, each, "holonomy")
            values.append(complex(tqnn.evaluate(network(graph, normalization))))
        assert values[1] == pytest.approx(values[0], rel=1e-9, abs=1e-13)


def test_the_recoupling_basis_is_orthonormal_and_complete():
    spins = [0.5, 1, 1, 1.5, 1]
    choices = itertools.product(np.arange(0, 3, 0.5), repeat=2)
    basis = np.array(
        [t.ravel() for k in choices if (t := tensor(star(spins, intertwiner=k))).any()]
    )
    true = invariants(spins)
    assert basis.T @ basis == pytest.approx(true @ true.conj().T, abs=1e-12)
    assert len(basis) == true.shape[1]


@pytest.mark.parametrize("normalization", ["wigner", "kauffman"])
@pytest.mark.parametrize("seed", range(4))
def test_high_valence_has_one_value_on_both_routes(seed, normalization):
    random = np.random.default_rng(seed)
    graph = network(with_spins(nx.octahedral_graph(), 0.5 + seed % 2)).to_networkx()
    nx.set_node_attributes(graph, {n: random.choice([0, 1, 1, 1]) for n in graph}, "intertwiner")
    net = network(graph, normalization)
    true = float(tqnn.evaluate(net, route="faces", exact=True))
    assert float(tqnn.evaluate(net, 10**6)) == pytest.approx(true, rel=1e-8)
    element = su2(random)
    for tail, head, data in graph.edges(data=True):
        data["holonomy"] = np.linalg.matrix_power(element, (head == 0) - (tail == 0))
    assert float(tqnn.evaluate(network(graph, normalization))) == pytest.approx(true, rel=1e-10)


def test_a_coherent_intertwiner_is_the_projected_product_of_coherent_states():
    spins, random = [1, 0.5, 1.5, 2], np.random.default_rng(0)
    theta, phi = random.uniform(0, 3, (2, 4))
    normals = np.column_stack(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    )
    state, basis = np.ones(1), invariants(spins)
    for arguments in zip(spins, theta, phi, strict=True):
        state = np.kron(state, tqnn.coherent_state(*arguments))
    found = tensor(star(spins, normals=3 * normals))
    assert found.ravel() == pytest.approx(basis @ basis.conj().T @ state, abs=1e-13)


def test_a_neuron_built_as_an_open_network_has_its_amplitudes():
    random = np.random.default_rng(3)
    X = random.uniform(-1, 1, (50, 4))
    q = tqnn.quantize(
        tqnn.FeedForward([np.array([[1.0, -0.7, 0.35, -1.0]])], [np.zeros(1)]), X, spin=1.5
    )
    neuron, x = q.neuron(0, 0), X[0]
    spins, total = np.abs(neuron.spins), 0.0
    polar = np.arccos(2 * (x - X.min(axis=0)) / np.ptp(X, axis=0) - 1)
    for couplings in itertools.product([0.5, 1.5, 2.5], range(4), np.arange(0.5, 5)):
        graph = star(spins, intertwiner=couplings[:-1])
        for leg, signed in enumerate(neuron.spins):
            graph.nodes[leg]["state"] = tqnn.coherent_state(spins[leg], polar[leg], 0)
            graph.edges[leg, "node"]["sign"] = np.sign(signed)
        graph.add_edge("node", "out", spin=couplings[-1])
        graph.nodes["out"]["open"] = True
        graph.nodes["node"]["order"].append("out")
        # The neuron couples by Clebsch-Gordan coefficients, and leaves out a turn's phase.
        turns = sum(spins[1:]) - spins[0] - 2 * sum(couplings[:-1]) - couplings[-1]
        factor = np.sqrt(2 * couplings[-1] + 1) * 1j ** (
            2 * turns + 2 * spins[neuron.spins < 0].sum()
        )
        projections = np.arange(couplings[-1], -couplings[-1] - 1, -1)
        true = np.array([float(neuron.amplitude(x, couplings, m)) for m in projections])
        assert factor * tensor(graph) == pytest.approx(true, abs=1e-13)
        total += true @ true
    assert total == pytest.approx(1)


def test_networkx_keeps_everything():
    random = np.random.default_rng(0)
    graph = star([1, 1, 0.5, 0.5], intertwiner=1)
    graph.nodes[0]["state"] = [1, 2j, 3]
    graph.edges[1, "node"].update(holonomy=su2(random), sign=-1)
    graph = nx.disjoint_union(
        network(graph).to_networkx(), network(star([1, 1, 1], normals=np.eye(3))).to_networkx()
    )
    net = network(graph)
    assert np.abs(tensor(graph)).max() > 0.01
    assert tensor(net.to_networkx()) == pytest.approx(tensor(graph))
