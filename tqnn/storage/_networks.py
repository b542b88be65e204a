"""Reading a spin network from an image, a graph file, a circuit or a saved network."""

import csv
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tqnn.circuits import circuit_amplitude
from tqnn.datasets import open_picture, over_black, parse_number, read_idx, read_rows, read_text
from tqnn.networks import PORTS, SpinNetwork, honeycomb
from tqnn.runtime import integer, position, real_array, refuse_impostor
from tqnn.storage._archive import ZIP
from tqnn.storage._graphml import is_graphml, restore
from tqnn.storage._graphml_reader import check_nodes, read_graphml
from tqnn.storage._kinds import read_saved
from tqnn.storage._literals import read_literal

_PICTURES = (".png", ".pgm", ".pbm", ".bmp", ".gif", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_PARSED = (
    *("spin", "sign", "holonomy", *PORTS),
    *("order", "intertwiner", "normals", "superposition", "state", "open"),
)
_PLAIN = ("normalization", "crossing", "layer", "pos", "x", "y")
_EXPORT = "If you trust it, open it with the library that wrote it, and pass a network to tqnn.save"
_COLUMNS = ("tail", "head", "spin")
_SYNONYMS = {"source": "tail", "from": "tail", "target": "head", "to": "head"}


def read_network(
    path: Path,
    *,
    normalization: str | None = None,
    max_color: int | None = None,
    index: int | None = None,
    outcome: str | None = None,
) -> SpinNetwork:
    """The network of an image, a graph or a circuit, or a saved one. A fault is a ``ValueError``.

    ``index`` picks one of a stack of images, and ``max_color`` scales it. A graph's normalisation
    is by default the one in its file, or else Wigner's. A circuit's ``outcome`` defaults to all 0.
    """
    try:
        content = _read(path)
        if isinstance(content, str):
            content = circuit_amplitude(content, outcome)
        elif outcome is not None:
            raise ValueError("an outcome is for a circuit in OpenQASM, and it holds none")
        if isinstance(content, np.ndarray):
            network = honeycomb(_colours(content, max_color, index))
            return replace(network, normalization=normalization or "kauffman")
        if max_color is not None or index is not None:
            raise ValueError("it holds a network, but a largest colour or an index is for images")
        if isinstance(content, SpinNetwork):
            return replace(content, normalization=normalization or content.normalization)
        _parse_attributes(content)
        normalization = normalization or content.graph.get("normalization") or "wigner"
        return restore(SpinNetwork.from_networkx(content, normalization), content)
    except (ValueError, TypeError, csv.Error, RecursionError, SyntaxError, TokenError) as error:
        named = str(error).startswith(str(path))
        raise ValueError(str(error) if named else f"{path}: {error}") from None


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        head, suffix = file.read(6), path.suffix.lower()
    if head.startswith(ZIP):
        if not isinstance(saved := read_saved(path, _EXPORT), SpinNetwork):
            raise ValueError(f"it holds a {type(saved).__name__}, and not a spin network")
        return saved
    refuse_impostor(path, _EXPORT)
    if is_graphml(path):
        return _read_graph(path, ".graphml")
    if head == b"\x93NUMPY":
        return np.load(path, mmap_mode="r", allow_pickle=False)
    if head.startswith((b"\0\0", b"\x1f\x8b")):
        return read_idx(path)
    if suffix == ".qasm" or head == b"OPENQA":
        return read_text(path).removesuffix("\x1a")
    if suffix in _PICTURES:
        return _read_picture(path)
    if suffix in (".graphml", ".xml", ".gml", ".json"):
        return _read_graph(path, suffix)
    rows = read_rows(path)
    header = [cell.lower() for cell in rows[0][1]] if rows else []
    if "spin" in header:
        return _from_links(rows[1:], [_SYNONYMS.get(name, name) for name in header])
    if suffix in (".edges", ".edgelist"):
        return _from_links(rows, _COLUMNS)
    width = len(rows[0][1]) if rows else 0
    return np.array([_numbers(*row, width, range(width)) for row in rows])


def _numbers(line: int, cells: list[str], width: int, columns: Iterable[int]) -> list[float]:
    try:
        if len(cells) != width:
            raise ValueError(f"it has {len(cells)} cells, and {width} are expected")
        return [parse_number(cells[column]) for column in columns]
    except ValueError as error:
        raise ValueError(
            f"line {line}: {error}. An image is rows of numbers alone, and a list of links begins "
            "with the line 'tail head spin'"
        ) from None


def _from_links(rows: list[tuple[int, list[str]]], header: Sequence[str]) -> Any:
    import networkx as nx

    if any(header.count(name) != 1 for name in _COLUMNS):
        raise ValueError(f"a list of links needs the columns tail, head and spin, not {header}")
    if unread := {"sign", "holonomy", *PORTS} & {*header}:
        raise ValueError(f"a list of links has no {min(unread)}: use GraphML, GML or JSON")
    if not rows:
        raise ValueError("it lists no link")
    graph, (tail, head, spin) = nx.MultiDiGraph(), map(header.index, _COLUMNS)
    for line, cells in rows:
        (value,) = _numbers(line, cells, len(header), [spin])
        if not (cells[tail] and cells[head]):
            raise ValueError(f"line {line}: a link needs a tail and a head")
        graph.add_edge(cells[tail], cells[head], spin=value)
    return graph


def _read_picture(path: Path) -> NDArray[Any]:
    """Brightness, with what is transparent taken as black."""
    with open_picture(path) as picture:
        grey = picture.mode in ("1", "L", "F") or picture.mode.startswith("I")
        return np.asarray(picture if grey else over_black(picture).convert("L"))


def _read_graph(path: Path, suffix: str) -> Any:
    import networkx as nx

    try:
        if suffix == ".gml":
            text = read_text(path)
            return nx.parse_gml(text, label="label" if "label" in text else "id")
        if suffix != ".json":
            return read_graphml(path, (*_PARSED, *_PLAIN))
        data = json.loads(read_text(path))
        if isinstance(data, list):
            return real_array(data, "the image")
        return _from_node_link(data)
    except KeyError as error:
        raise ValueError(f"it is not a graph that networkx can read: {error} is missing") from None
    except (nx.NetworkXError, SyntaxError, LookupError, AttributeError) as error:
        raise ValueError(f"it is not a graph that networkx can read: {error}") from None


def _from_node_link(data: dict[str, Any]) -> Any:
    import networkx as nx

    if "links" in data and data.get("edges"):
        raise ValueError("it has both 'links' and 'edges': list them all under one")
    name = "links" if "links" in data else "edges"
    # A node may be a list. Without an id, it is known by its place.
    ids = [node.get("id", place) for place, node in enumerate(data["nodes"])]
    ends = [link[end] for link in data[name] for end in ("source", "target")]
    check_nodes(*([read_literal(node) for node in part] for part in (ids, ends)))
    links = [{**link, "key": None} for link in data[name]]  # networkx merges equal keys.
    graph = nx.node_link_graph({**data, name: links}, edges=name)
    if graph.size() < len(links):
        raise ValueError('it lists a link twice: remove one, or set "multigraph" to true')
    return graph


def _parse_attributes(graph: Any) -> None:
    """GraphML has no lists, so they come as JSON text. A spin may be text such as 3/2."""
    names = {str(node): node for node in graph}
    for *where, data in (*graph.nodes(data=True), *graph.edges(data=True)):
        for key, value in data.items():
            try:
                if isinstance(value, str) and key in _PARSED:
                    structured = value.lstrip().startswith(("[", "true", "false"))
                    data[key] = json.loads(value) if structured else parse_number(value)
            except ValueError as error:
                raise ValueError(f"the {key} at {tuple(where)}: {error}") from None
        if isinstance(order := data.get("order"), list):
            data["order"] = [
                names.get(str(tuple(n) if isinstance(n, list) else n), n) for n in order
            ]


def _colours(pixels: NDArray[Any], max_color: int | None, index: int | None) -> NDArray[Any]:
    if pixels.ndim == 3 and (index is not None or len(pixels) == 1):
        pixels = pixels[position(index or 0, "the index", len(pixels))]
    elif pixels.ndim == 3:
        raise ValueError(f"it holds {len(pixels)} images: choose one with --index")
    elif index not in (None, 0):
        raise ValueError("it holds one image, so it takes no index")
    if max_color is None:
        return pixels
    values = real_array(pixels, "image")
    white = 255 if pixels.dtype == np.uint8 else values.max(initial=0) or 1
    scaled = np.rint(values / white * integer(max_color, "the largest colour", least=1))
    return np.where(values < 0, values, scaled)
