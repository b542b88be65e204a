"""Seeded spin networks, and comparisons of amplitudes."""

import cmath

import networkx as nx
import numpy as np
from scipy.stats import unitary_group

import tqnn


def network(graph, normalization="wigner"):
    return tqnn.SpinNetwork.from_networkx(graph, normalization)


def with_spins(graph, spin):
    nx.set_edge_attributes(graph, spin, "spin")
    return graph


def planar_cubic(random, nodes):
    """Chords drawn across random faces of a theta graph. Parallel links occur."""
    faces, links = [[0, 3], [2, 5], [4, 1]], [[0, 1], [0, 1], [0, 1]]
    for new in range(2, nodes, 2):
        face = faces[random.integers(len(faces))]
        for node in (new, new + 1):  # Split a link of the face, on both its sides.
            link = face[random.integers(len(face))] // 2
            links.append([node, links[link][1]])
            links[link][1] = node
            for other in faces:
                if 2 * link in other:
                    other.insert(other.index(2 * link) + 1, 2 * len(links) - 2)
                if 2 * link + 1 in other:
                    other.insert(other.index(2 * link + 1), 2 * len(links) - 1)
        i, j = (k for k, half in enumerate(face) if links[half // 2][half % 2] >= new)
        links.append([links[face[k] // 2][face[k] % 2] for k in (i, j)])
        faces.append([*face[i:j], 2 * len(links) - 1])
        face[i:j] = [2 * len(links) - 2]
    return links


def coloured(random, links, rounds=4):
    """Random directions, and admissible spins from laying strands along random cycles."""
    graph = nx.MultiDiGraph()
    for link in random.permutation(links).tolist():
        graph.add_edge(*random.permutation(link).tolist(), spin=0.0)
    edges = list(graph.edges)
    split = nx.Graph((end, edge) for edge in edges for end in edge[:2])
    cycles = [set(cycle) & set(edges) for cycle in nx.cycle_basis(split)]
    for _ in range(rounds):
        chosen = set()
        for cycle in cycles:
            chosen ^= cycle if random.random() < 0.5 else set()
        for edge in chosen:
            graph.edges[edge]["spin"] += 0.5
    return graph


def random_planar(seed, nodes=8, rounds=4):
    random = np.random.default_rng(seed)
    return coloured(random, planar_cubic(random, nodes), rounds)


def shuffled_ports(graph, seed):
    random = np.random.default_rng(seed)
    ports = iter(random.permutation(2 * graph.number_of_edges()).tolist())
    for *_, data in graph.edges(data=True):
        data.update(tail_port=next(ports), head_port=next(ports))
    return graph


def su2(random):
    matrix = unitary_group.rvs(2, random_state=random)
    return matrix / cmath.sqrt(np.linalg.det(matrix))


def error_of(found, true):
    """The relative error of one amplitude against another, at any magnitude."""
    if true.phase == 0:
        return 0.0 if found.phase == 0 else np.inf
    return abs(found.phase / true.phase * np.exp(found.log_abs - true.log_abs) - 1)
