"""The fields of a saved spin network."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tqnn.networks import (
    Graph,
    Labels,
    Layout,
    SpinNetwork,
    graph_of,
    honeycomb_link_count,
    labels_of,
    layout_of,
    relabel,
)
from tqnn.runtime import Complexes, Ints
from tqnn.storage._fields import Fields, Tree
from tqnn.storage._literals import write_literal

_LARGEST_COLOUR = 2**52
# Twice that of from_networkx, so that another machine's rounding cannot refuse a file.
_TOLERANCE = 2e-8


def write_names(network: SpinNetwork) -> list[Any]:
    try:
        return [write_literal(name) for name in network.nodes]
    except TypeError as error:
        raise TypeError(f"in a node's name, {error}") from None


def write_spin_network(network: SpinNetwork) -> Tree:
    graph, labels, layout = graph_of(network), labels_of(network), layout_of(network)
    states = [state for state in labels.open.values() if state is not None]
    return {
        "normalization": network.normalization,
        "ends": _ints(graph.ends),
        "two_spins": _ints(labels.two_spins),
        "turned": labels.turned,
        "order": _ints(graph.order),
        "holonomies": _listed(labels.holonomies, "links", "matrices", np.complex128, 2, 2),
        "intertwiners": _listed(labels.couplings, "nodes", "two_spins", np.int64),
        "normals": _listed(labels.normals, "nodes", "vectors", np.float64, 3),
        "open_legs": {
            "nodes": _ints([*labels.open]),
            "has_state": np.array([state is not None for state in labels.open.values()], bool),
            "states": _joined(states, np.complex128),
        },
        "layers": [int(size) for size in layout.layers],
        "positions": layout.positions,
        "image": _ints(layout.image),
        "nodes": write_names(network),
    }


def read_spin_network(fields: Fields) -> SpinNetwork:
    nodes = fields.literals("nodes")
    count = len(nodes)
    fields.require(len(set(nodes)) == count, "nodes", "be distinct")
    ends = fields.array("ends", np.int64, (None, 2), least=0, most=count - 1)
    links, valences = len(ends), np.bincount(ends.ravel(), minlength=count)
    colours = fields.array("two_spins", np.int64, (links,), least=0, most=_LARGEST_COLOUR)
    layers = fields.integers("layers", least=1)
    fields.require(not layers or sum(layers) == count, "layers", f"add up to {count} nodes")

    couplings = _read_intertwiners(fields.group("intertwiners"), valences)
    normals = _read_normals(fields.group("normals"), valences)
    opened = _read_open_legs(fields.group("open_legs"), valences, ends, colours)
    apart = len({*couplings, *normals, *opened}) == len(couplings) + len(normals) + len(opened)
    fields.require(apart, "nodes", "each be in at most one of intertwiners, normals and open_legs")
    positions = image = None
    if fields.has("positions"):
        positions = fields.array("positions", np.float64, (count, 2))
    if fields.has("image"):
        image = fields.array("image", np.int64, (None, None), least=0, most=_LARGEST_COLOUR)
        fits = image.size and links == honeycomb_link_count(image.size)
        fields.require(fits, "image", f"have a honeycomb of {links} links")
    turned = fields.array("turned", np.bool_, (links,))
    normalization = fields.text("normalization", ("wigner", "kauffman"))
    graph = Graph(count, ends, _read_order(fields, ends) if fields.has("order") else None)
    holonomies = _read_holonomies(fields.group("holonomies"), links)
    labels = Labels(colours, turned, holonomies, couplings, normals, open=opened)
    return SpinNetwork(nodes, graph, labels, Layout(layers, positions, image), normalization)


def write_superposed(network: SpinNetwork) -> Tree:
    group = _listed(labels_of(network).superposed, "nodes", "amplitudes", np.complex128)
    return write_spin_network(network) | {"superpositions": group}


def read_superposed(fields: Fields) -> SpinNetwork:
    network, group = read_spin_network(fields), fields.group("superpositions")
    nodes, valences = _places(group, "nodes", len(network.nodes)), graph_of(network).valences
    bare = {*labels_of(network).couplings, *labels_of(network).normals}.isdisjoint(nodes.tolist())
    rule = "have four links each, and no other intertwiner"
    group.require(bare and (valences[nodes] == 4).all(), "nodes", rule)
    firsts = (np.cumsum(valences) - valences)[nodes, None] + [0, 1]
    sizes = labels_of(network).two_spins[graph_of(network).cyclic[firsts] // 2].min(axis=1) + 1
    amplitudes = group.array("amplitudes", np.complex128, (sum(sizes.tolist()),))
    return relabel(network, superposed=_by_node(nodes, sizes, amplitudes))


def write_crossed(network: SpinNetwork) -> Tree:
    senses = labels_of(network).crossings or {}
    group = {"nodes": _ints([*senses]), "over": np.array([*senses.values()]) > 0}
    return write_superposed(network) | {"crossings": group}


def read_crossed(fields: Fields) -> SpinNetwork:
    network, group = read_superposed(fields), fields.group("crossings")
    nodes, labels = _places(group, "nodes", len(network.nodes)).tolist(), labels_of(network)
    stars = graph_of(network).stars
    colours = [labels.two_spins[stars[node] // 2].tolist() for node in nodes]
    bare = {*labels.couplings, *labels.normals, *labels.superposed}.isdisjoint(nodes)
    fits = all(len(four) == 4 and four[:2] == four[2:] for four in colours)
    group.require(nodes and bare and fits, "nodes", "each have two strands, and no intertwiner")
    senses = np.where(group.array("over", np.bool_, (len(nodes),)), 1, -1).tolist()
    return relabel(network, crossings=dict(zip(nodes, senses, strict=True)))


def _read_order(fields: Fields, ends: Ints) -> Ints:
    order = fields.array("order", np.int64, (ends.size,), least=0, most=ends.size - 1)
    whole = np.bincount(order, minlength=ends.size).all()
    by_node = (np.diff(ends.ravel()[order]) >= 0).all()
    fields.require(whole and by_node, "order", "list each half-edge once, node by node")
    return order


def _read_holonomies(fields: Fields, count: int) -> dict[int, Complexes]:
    links = _places(fields, "links", count)
    matrices = fields.array("matrices", np.complex128, (len(links), 2, 2))
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    with np.errstate(all="ignore"):
        errors = np.abs(matrices @ matrices.conj().transpose(0, 2, 1) - np.eye(2))
        special = (np.abs(a * d - b * c - 1) <= _TOLERANCE).all()
    fields.require(special and (errors <= _TOLERANCE).all(), "matrices", "be in SU(2)")
    return dict(zip(links.tolist(), matrices, strict=True))


def _read_intertwiners(fields: Fields, valences: Ints) -> dict[int, Ints]:
    nodes = _places(fields, "nodes", len(valences))
    sizes = np.maximum(valences[nodes] - 3, 0)
    shape = (int(sizes.sum()),)
    colours = fields.array("two_spins", np.int64, shape, least=0, most=_LARGEST_COLOUR)
    return _by_node(nodes, sizes, colours)


def _read_normals(fields: Fields, valences: Ints) -> dict[int, NDArray[Any]]:
    nodes = _places(fields, "nodes", len(valences))
    vectors = fields.array("vectors", np.float64, (int(valences[nodes].sum()), 3))
    fields.require(vectors.any(axis=1).all(), "vectors", "not be zero")
    return _by_node(nodes, valences[nodes], vectors)


def _read_open_legs(
    fields: Fields, valences: Ints, ends: Ints, colours: Ints
) -> Mapping[int, Complexes | None]:
    nodes = _places(fields, "nodes", len(valences))
    fields.require((valences[nodes] == 1).all(), "nodes", "have one link each")
    closed = nodes[fields.array("has_state", np.bool_, (len(nodes),))]
    dimensions = np.zeros(len(valences), np.int64)
    dimensions[ends] = colours[:, None] + 1
    sizes = dimensions[closed]
    # Python's integers, because this sum could overflow.
    states = fields.array("states", np.complex128, (sum(sizes.tolist()),))
    return dict.fromkeys(nodes.tolist()) | _by_node(closed, sizes, states)


def _places(fields: Fields, name: str, count: int) -> Ints:
    places = fields.array(name, np.int64, (None,), least=0, most=count - 1)
    fields.require(np.bincount(places).max(initial=0) <= 1, name, "be distinct")
    return places


def _by_node(nodes: Ints, sizes: Ints, values: NDArray[Any]) -> dict[int, NDArray[Any]]:
    runs = zip(nodes.tolist(), sizes.tolist(), np.cumsum(sizes).tolist(), strict=True)
    return {node: values[stop - size : stop] for node, size, stop in runs}


def _listed(arrays: Mapping[int, Any], keys: str, values: str, dtype: Any, *row: int) -> Tree:
    """The field ``keys`` says where the arrays are, and ``values`` holds all their rows."""
    return {keys: _ints([*arrays]), values: _joined(arrays.values(), dtype).reshape(-1, *row)}


def _ints(values: Any) -> Ints | None:
    return None if values is None else np.asarray(values, np.int64)


def _joined(arrays: Iterable[NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, dtype), *arrays], axis=None)
