"""Where the nodes of a spin network go, and the curves that keep its links apart."""

from collections import defaultdict
from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from tqnn.networks import SpinNetwork, graph_of, labels_of, layout_of
from tqnn.runtime import Complexes

# Beyond this many nodes, the layout by shortest paths is slow.
_MANY_NODES = 400
_REWEIGHTINGS = 12
_STEPS = np.linspace(0, 1, 21)


def node_places(network: SpinNetwork) -> Complexes:
    """Points of the complex plane: the network's own, or components side by side."""
    if (positions := layout_of(network).positions) is not None:
        return np.asarray(positions @ np.array([1, 1j]))
    graph = nx.empty_graph(len(network.nodes))
    graph.add_edges_from((u, v) for u, v in graph_of(network).ends.tolist() if u != v)
    components = sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True)
    places, row_width = np.zeros(len(graph), np.complex128), 3 * np.sqrt(len(graph))
    corner, row_height = 0j, 0.0
    for nodes in components:
        points = _component(graph.subgraph(nodes).copy(), nodes)
        radius = 0.55 * np.sqrt(len(nodes) - 1)
        if corner.real + 2 * radius > row_width:
            corner, row_height = 1j * (corner.imag - row_height), 0.0
        row_height = max(row_height, 2 * radius + 1)
        places[nodes] = corner + radius - 0.5j * row_height + radius * points
        corner += 2 * radius + 1
    return places


def link_curves(network: SpinNetwork, places: Complexes) -> Complexes:
    """(links, points), from tail to head. Parallel links fan out, and loops are petals."""
    ends, bundles = graph_of(network).ends, defaultdict(list)
    for link, pair in enumerate(np.sort(ends).tolist()):
        bundles[*pair].append(link)
    tails, heads = places[ends].T
    lengths = np.abs(heads - tails)
    unit = np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    curves = tails[:, None] + (heads - tails)[:, None] * _STEPS
    arch = 4 * _STEPS * (1 - _STEPS)
    for (u, v), links in bundles.items():
        slots = np.arange(len(links)) - (len(links) - 1) / 2
        if u != v:
            bulges = slots * min(0.3, 1.2 / len(links)) * 1j * (places[v] - places[u])
            curves[links] += bulges[:, None] * arch
            continue
        others = places[ends[(ends == u).any(axis=1)]].ravel() - places[u]
        middle, gap = widest_gap(np.angle(others[others != 0]))
        share = gap / len(links)
        turns = middle + share * slots[:, None] + min(0.7 * share, 1.7) * (_STEPS - 0.5)
        curves[links] += 0.45 * unit * np.sqrt(arch) * np.exp(1j * turns)
    return np.asarray(curves)


def with_gaps(network: SpinNetwork, curves: Any, points: int) -> Any:
    """A copy in which a strand that passes under another lacks so many points on each side."""
    broken, stars = curves.copy(), graph_of(network).stars
    for node, sense in (labels_of(network).crossings or {}).items():
        for link, head in (divmod(half, 2) for half in stars[node][int(sense > 0) :: 2].tolist()):
            broken[link, slice(-points, None) if head else slice(points)] = np.nan
    return broken


def widest_gap(angles: Any) -> tuple[float, float]:
    """The middle and the width of the widest sector that has no link."""
    if len(angles) == 0:
        return np.pi / 2, 2 * np.pi
    angles = np.sort(angles)
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    return angles[gaps.argmax()] + gaps.max() / 2, gaps.max()


def _component(graph: Any, nodes: list[int]) -> Complexes:
    """Points within the unit square: without crossings where that leaves the nodes room."""
    if len(nodes) <= 2:
        return np.array([-1, 1], np.complex128)[: len(nodes)]
    planar, embedding = nx.check_planarity(graph)
    if planar and nx.is_biconnected(graph):
        points = _tutte(graph, nodes, embedding)
        flat = np.column_stack([points.real, points.imag])
        if KDTree(flat).query(flat, 2)[0][:, 1].min() > 0.3 / np.sqrt(len(nodes)):
            return points
    few = len(nodes) <= _MANY_NODES
    layout = nx.kamada_kawai_layout(graph) if few else nx.spectral_layout(graph)
    return np.array([complex(*layout[node]) for node in nodes])


def _tutte(graph: Any, nodes: list[int], embedding: Any) -> Complexes:
    """The longest face on a circle, and every other node at a weighted mean of its neighbours.

    No choice of weights makes links cross. Short links are slackened, to open up the middle.
    """
    seen: set[tuple[int, int]] = set()
    faces = [embedding.traverse_face(*edge, seen) for edge in embedding.edges if edge not in seen]
    outer = np.searchsorted(nodes, max(faces, key=len))
    points = np.zeros(len(nodes), np.complex128)
    points[outer] = 1j * np.exp(2j * np.pi * np.arange(len(outer)) / len(outer))
    inner = np.setdiff1d(np.arange(len(nodes)), outer)
    incidence = nx.incidence_matrix(graph, nodes, oriented=True).astype(np.complex128).tocsr()
    weights = np.ones(incidence.shape[1])
    for _ in range(_REWEIGHTINGS if len(inner) else 0):
        rows = (incidence[inner] * weights) @ incidence.T
        points[inner] = spsolve(rows[:, inner].tocsc(), -(rows[:, outer] @ points[outer]))
        weights = np.sqrt(weights) * (np.abs(incidence.T @ points) + 1e-3)
    return points
