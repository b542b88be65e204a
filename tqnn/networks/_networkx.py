"""The parts of a spin network as the attributes of a networkx graph, and back."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tqnn.networks._embedding import planar_stars
from tqnn.networks._parts import Graph, Labels, Layout
from tqnn.recoupling import doubled, one_doubled
from tqnn.runtime import Complexes, Floats, Ints, complex_array, is_tensor, real_array

PORTS = ("tail_port", "head_port")
_TOLERANCE = 1e-8
# A tensor with a gradient may be in single precision, or be moved for a finite difference.
_LIVE_TOLERANCE = 1e-4
_KINDS = ("intertwiner", "normals", "superposition", "state", "crossing")
_SENSES = {"over": 1, "under": -1}
_FIELDS = {"normals": "normals", "superposition": "superposed", "state": "open"}
"""From an attribute of a node that may carry a gradient, to its field in ``Labels``."""


def graph_attributes(
    graph: Graph, labels: Labels, layout: Layout, *, ports: bool
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Those of each node and of each link."""
    nodes: list[dict[str, Any]] = [{} for _ in range(graph.node_count)]
    rows = zip((labels.two_spins / 2).tolist(), labels.turned.tolist(), strict=True)
    links = [{"spin": spin, "sign": -1 if turned else 1} for spin, turned in rows]
    for node, depth in enumerate(layout.depths.tolist()):
        nodes[node]["layer"] = depth
    for link, pair in enumerate(graph.ports.tolist() if ports else ()):
        links[link].update(zip(PORTS, pair, strict=True))
    for link, holonomy in labels.holonomies.items():
        links[link]["holonomy"] = holonomy.copy()
    for node, couplings in labels.couplings.items():
        spins = (couplings / 2).tolist()
        nodes[node]["intertwiner"] = spins[0] if len(spins) == 1 else spins
    for node, normals in labels.normals.items():
        nodes[node]["normals"] = normals.tolist()
    for node, amplitudes in labels.superposed.items():
        nodes[node]["superposition"] = amplitudes.copy()
    for node, sense in (labels.crossings or {}).items():
        nodes[node]["crossing"] = "over" if sense > 0 else "under"
    for node, state in labels.open.items():
        nodes[node].update({"open": True} if state is None else {"state": state.copy()})
    for node, (x, y) in enumerate(() if layout.positions is None else layout.positions.tolist()):
        nodes[node].update(x=x, y=y)
    return nodes, links


def read_graph(graph: Any) -> tuple[Graph, Labels, Layout]:
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise TypeError(f"graph must be a networkx graph, not a {type(graph).__name__}")
    nodes = tuple(graph)
    place = {node: number for number, node in enumerate(nodes)}
    edges = list(
        graph.edges(data=True, keys=True) if graph.is_multigraph() else graph.edges(data=True)
    )
    ends = np.array([(place[e[0]], place[e[1]]) for e in edges], np.int64).reshape(-1, 2)
    labels = _read_links(edges)
    stars: list[list[int]] = [[] for _ in nodes]
    for half, node in enumerate(ends.ravel().tolist()):
        stars[node].append(half)

    given, couplings, normals, superposed, opened, crossings = {}, {}, {}, {}, {}, {}
    elements = (edge[-1].get("holonomy") for edge in edges)
    live = {("holonomies", link): g for link, g in enumerate(elements) if _is_live(g)}
    for number, (node, data) in enumerate(graph.nodes(data=True)):
        star, name = stars[number], f"node {node!r}"
        if data.get("order") is not None:
            neighbours = [nodes[ends.flat[half ^ 1]] for half in star]
            given[number] = _by_neighbour(star, neighbours, data["order"], name)
        elif graph.is_directed() and (ported := _by_port(star, edges, name)):
            given[number] = ported
        kinds = [key for key in _KINDS if data.get(key) is not None]
        if len(kinds) > 1:
            raise ValueError(f"{name} has both {kinds[0]!r} and {kinds[1]!r}: give it one")
        if kinds and kinds[0] in _FIELDS and _is_live(data[kinds[0]]):
            live[_FIELDS[kinds[0]], number] = data[kinds[0]]
        if kinds == ["state"] or data.get("open"):
            opened[number] = _read_end(data.get("state"), star, labels.two_spins, name)
        elif kinds and number not in given:
            raise ValueError(
                f"{name} has {kinds[0]!r} but no order for its links: give it an 'order', or "
                "give its links ports in a directed graph"
            )
        elif kinds == ["intertwiner"]:
            couplings[number] = read_couplings(data["intertwiner"], len(star), name)
        elif kinds == ["superposition"]:
            colours = labels.two_spins[np.array(given[number], np.int64) // 2]
            superposed[number] = _read_superposition(data["superposition"], colours, name)
        elif kinds == ["crossing"]:
            colours = labels.two_spins[np.array(given[number], np.int64) // 2]
            crossings[number] = _read_crossing(data["crossing"], colours, name)
        elif kinds:
            normals[number] = _read_normals(data["normals"], len(star), name)

    if any(len(star) > 2 and number not in given for number, star in enumerate(stars)):
        stars = planar_stars(ends, len(nodes), given) or stars
    order = []
    for number, star in enumerate(stars):
        star = given.get(number, star)
        # With the tail first, a node between two links is the identity.
        passing = len(star) == 2 and number not in normals
        order += sorted(star, key=lambda half: half % 2) if passing else star
    labels = replace(labels, couplings=couplings, normals=normals, superposed=superposed)
    return (
        Graph(len(nodes), ends, np.array(order, np.int64)),
        replace(labels, open=opened, crossings=crossings or None, live=live or None),
        Layout(positions=_read_positions([data for _, data in graph.nodes(data=True)])),
    )


def read_again(labels: Labels) -> dict[str, Any]:
    """The fields that have live tensors, as those stand now: an optimiser changes them in place."""
    fields = {name: dict(getattr(labels, name)) for name, _ in labels.live or ()}
    for (name, key), tensor in (labels.live or {}).items():
        old = fields[name][key]
        if name == "holonomies":
            fields[name][key] = _read_element(tensor, f"the holonomy of link {key}")
        elif name == "normals":
            fields[name][key] = _read_normals(tensor, len(old), f"node number {key}")
        else:
            fields[name][key] = complex_array(tensor, old.shape, f"the tensor of node number {key}")
    return fields


def _is_live(value: Any) -> bool:
    return is_tensor(value) and bool(value.requires_grad)


def _read_links(edges: Sequence[tuple[Any, ...]]) -> Labels:
    two_spins, turned, holonomies = [], [], {}
    for link, (*key, data) in enumerate(edges):
        name = f"link {tuple(key)!r}"
        if data.get("spin") is None:
            raise ValueError(f"{name} has no 'spin' attribute")
        two_spins.append(one_doubled(data["spin"], f"the spin of {name}"))
        if data.get("sign", 1) not in (1, -1):
            raise ValueError(f"the sign of {name} must be 1 or -1, not {data['sign']!r}")
        turned.append(data.get("sign") == -1)
        if data.get("holonomy") is not None:
            element = _read_element(data["holonomy"], f"the holonomy of {name}")
            if _is_live(data["holonomy"]) or not np.array_equal(element, np.eye(2)):
                holonomies[link] = element
    return Labels(np.array(two_spins, np.int64), np.array(turned, np.bool_), holonomies)


def _read_element(value: Any, name: str) -> Complexes:
    matrix = complex_array(value, (2, 2), name)
    tolerance = _LIVE_TOLERANCE if _is_live(value) else _TOLERANCE
    if np.abs(matrix).max() > 2 or np.abs(matrix @ matrix.conj().T - np.eye(2)).max() > tolerance:
        raise ValueError(f"{name} is not in SU(2): it is not unitary to within {tolerance}")
    if abs((determinant := np.linalg.det(matrix)) - 1) > tolerance:
        raise ValueError(f"{name} is not in SU(2): its determinant is {determinant:.6g}, not 1")
    return matrix


def _read_end(state: Any, star: Sequence[int], two_spins: Ints, name: str) -> Complexes | None:
    if len(star) != 1:
        raise ValueError(f"{name} ends an open leg, so it must have one link, not {len(star)}")
    if state is None:
        return None
    return complex_array(state, (int(two_spins[star[0] // 2]) + 1,), f"the state of {name}")


def read_couplings(value: Any, valence: int, name: str) -> Ints:
    couplings = np.atleast_1d(doubled(value, f"the intertwiner of {name}"))
    if couplings.shape != (needed := max(valence - 3, 0),):
        raise ValueError(
            f"{name} has {valence} links, so its intertwiner must list {needed} "
            f"spin{'s' * (needed != 1)}, not {value!r}"
        )
    return couplings


def _read_superposition(value: Any, colours: Ints, name: str) -> Complexes:
    if len(colours) != 4:
        raise ValueError(f"{name} has a superposition, so it must have 4 links, not {len(colours)}")
    return complex_array(value, (int(colours[:2].min()) + 1,), f"the superposition of {name}")


def _read_crossing(value: Any, colours: Ints, name: str) -> int:
    if not isinstance(value, str) or value not in _SENSES:
        raise ValueError(f"the crossing of {name} must be 'over' or 'under', not {value!r}")
    if len(colours) != 4 or (colours[:2] != colours[2:]).any():
        raise ValueError(
            f"{name} is a crossing, so it must have 4 links, of which the opposite ones have equal "
            f"spins. In its order they have {(colours / 2).tolist()}"
        )
    return _SENSES[value]


def _read_normals(value: Any, valence: int, name: str) -> Floats:
    # Adding 0 clears any -0, which would change a phase.
    normals = real_array(value, f"the normals of {name}") + 0.0
    if normals.shape != (valence, 3) or not normals.any(axis=1).all():
        raise ValueError(f"the normals of {name} must be {valence} non-zero vectors of 3 numbers")
    return normals


def _by_neighbour(star: list[int], neighbours: list[Hashable], order: Any, name: str) -> list[int]:
    """A loop's tail comes first. Parallel links cannot be told apart by their neighbour."""
    waiting = list(zip(neighbours, star, strict=True))
    if len(set(neighbours)) < len({half // 2 for half in star}):
        raise ValueError(
            f"{name} has parallel links, which an 'order' of neighbours cannot tell apart: "
            "use a directed graph, and give its links a 'tail_port' and a 'head_port'"
        )
    try:
        ordered = [waiting.pop([n for n, _ in waiting].index(wanted))[1] for wanted in order]
    except (TypeError, ValueError):
        ordered = []
    if len(ordered) != len(star):
        raise ValueError(f"the order of {name} must list {neighbours!r} once each, not {order!r}")
    return ordered


def _by_port(star: list[int], edges: Sequence[tuple[Any, ...]], name: str) -> list[int]:
    ports = [edges[half // 2][-1].get(PORTS[half % 2]) for half in star]
    if all(port is None for port in ports):
        return []
    whole = all(isinstance(port, int | float | np.integer) and port % 1 == 0 for port in ports)
    if not whole or len(set(ports)) < len(ports):
        raise ValueError(f"the ports at {name} must be distinct integers, one a link, not {ports}")
    return [half for _, half in sorted(zip(ports, star, strict=True))]


def _read_positions(nodes: Sequence[Mapping[str, Any]]) -> Floats | None:
    """Other programs use the same attributes in other ways, so what does not fit is ignored."""
    try:
        places = real_array([d["pos"] if "pos" in d else (d["x"], d["y"]) for d in nodes], "pos")
    except (KeyError, ValueError):
        return None
    return places if places.shape == (len(nodes), 2) else None
