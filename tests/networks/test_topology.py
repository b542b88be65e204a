import math

import networkx as nx
import numpy as np
import pytest

import tqnn
from tests.support import random_model
from tqnn.networks import Graph, Labels, Layout
from tqnn.networks._topology import invariants
from tqnn.recoupling import _counting
from tqnn.recoupling._counting import log_invariant_count


@pytest.fixture
def q():
    return tqnn.quantize(*random_model((12, 5, 4, 2)), spin=16)


def test_networkx_export_has_every_signed_spin(q):
    graph = q.network.to_networkx()
    rebuilt = [np.zeros_like(spins) for spins in q.spins]
    for (depth, source), (following, target), link in graph.edges(data=True):
        assert following == depth + 1 == graph.nodes[following, target]["layer"]
        rebuilt[depth][target, source] = link["sign"] * link["spin"]
    assert len(graph) == 23
    assert all(map(np.array_equal, rebuilt, q.spins))


@pytest.mark.parametrize("spin", [0.1, 0.3, 0.5, 1, 3, 16])
def test_invariants_equal_networkx_and_the_persistence_diagram(q, spin):
    graph, found = nx.Graph(q.at_spin(spin).network.to_networkx()), q.at_spin(spin).topology()
    assert found.links == graph.number_of_edges()
    assert found.betti == (nx.number_connected_components(graph), len(nx.cycle_basis(graph)))
    assert found.total_valence == sum(degree for _, degree in graph.degree)
    alive = [
        np.sum((bars[:, 0] < spin) & (spin <= bars[:, 1])) for bars in q.topology().persistence
    ]
    assert tuple(alive) == found.betti


def test_hilbert_space_of_one_neuron():
    model = tqnn.FeedForward([[[2, 1, -1]]], [[0]])
    found = tqnn.quantize(model, [[0, 0, 0], [1, 1, 1]], spin=1).topology()
    # 1 x 1/2 x 1/2 = 0 + 1 + 1 + 2
    assert found.log_link_dimension == pytest.approx(math.log(12))
    assert found.log_dimension == pytest.approx(math.log(12 * 4))


def test_loops_and_parallel_links_are_cycles():
    ends = np.array([[0, 1], [1, 0], [1, 1]])
    labels = Labels.of_spins(np.ones(3, int))
    found = invariants(Graph(3, ends), labels, Layout((3,)), np.array([2.0, 1.0, 0.5]))
    assert found.betti == (2, 2)
    assert found.persistence[0][:, 1].tolist() == [1, np.inf, np.inf]
    assert found.persistence[1][:, 0].tolist() == [0.5, 2]


@pytest.mark.parametrize("seed", range(20))
def test_the_number_of_intertwiners_is_that_of_the_couplings_to_zero(seed):
    colours = np.random.default_rng(seed).integers(0, 5, 1 + seed % 7).tolist()
    totals = [0]
    for colour in colours:
        totals = [k for n in totals for k in range(abs(n - colour), n + colour + 1, 2)]
    assert round(np.exp(log_invariant_count(colours))) == totals.count(0)


def test_any_network_has_a_topology():
    found = tqnn.prism_network([1, 1, 1], [0, 0, 0], [2, 2, 2]).topology()
    assert (found.links, found.betti, found.total_valence) == (6, (2, 2), 12)
    assert found.log_dimension == pytest.approx(3 * np.log(15))
    assert found.persistence[1][:, 0].tolist() == [0.25, 0.5]
    assert tqnn.theta_network(1, 1, 3).topology().log_dimension == -np.inf
    assert tqnn.theta_network(0, 0, 0).topology().betti == (2, 0)


def test_a_neural_networks_graph_has_the_topology_of_its_model():
    q = tqnn.quantize(*random_model((5, 4, 2)), spin=2)
    ours, its = q.network.topology(), q.topology()
    assert (ours.betti, ours.log_dimension) == (its.betti, its.log_dimension)


@pytest.mark.parametrize("links", [1, 2, 3, 5, 8])
def test_a_few_large_spins_are_counted_as_small_ones_are(links, monkeypatch):
    two_spins = np.random.default_rng(links).integers(40, size=(20, links))
    by_angles = _counting.log_coupling_count(two_spins)
    monkeypatch.setattr(_counting, "_LARGE", 0)
    assert _counting.log_coupling_count(two_spins) == pytest.approx(by_angles, rel=1e-12)
    # Three equal spins j have 3j^2 + 3j + 1 states of M = 0.
    assert _counting.log_coupling_count(np.full(3, 2 * 10**12)) == pytest.approx(math.log(3e24))
