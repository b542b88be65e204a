"""Objects to save, a comparison of all that they hold, and ways to edit their files."""

import io
import json
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse

import tqnn
from tqnn.models.hosts import Host

FORMAT1 = Path(__file__).parent / "format1"
ANGLE = 0.7
NAMES = (
    "<b>$x_$</b>",
    (1, ("a", None)),
    2**70,
    b"\xff",
    frozenset({1.5, "=1+1"}),
    np.int32(7),
    True,
)
# Twelve images of 2 x 3 pixels: four each with the left, the middle and the right column bright.
LABELS = np.repeat([0, 1, 2], 4)
PIXELS = np.arange(72).reshape(12, 6) ** 2 % 7 // 2 + 6 * (np.arange(6) % 3 == LABELS[:, None])


def dressed():
    """A loop with a holonomy, two nodes of four links, a link between states, a coherent pair."""
    loop, left, right, ket, bra, first, second = NAMES
    graph = nx.MultiDiGraph()
    graph.add_nodes_from((name, {"pos": (k, k % 2)}) for k, name in enumerate(NAMES))
    graph.add_edge(loop, loop, spin=1, holonomy=np.diag(np.exp([-0.5j * ANGLE, 0.5j * ANGLE])))
    for port in range(4):
        graph.add_edge(left, right, spin=0.5, tail_port=port, head_port=port)
    graph.add_edge(ket, bra, spin=0.5, sign=-1)
    for port in range(2):
        graph.add_edge(first, second, spin=0.5, tail_port=port, head_port=port)
    nx.set_node_attributes(graph, {left: 1, right: 1}, "intertwiner")
    nx.set_node_attributes(graph, {ket: [1, 2j], bra: [3, 1 - 1j]}, "state")
    nx.set_node_attributes(graph, dict.fromkeys((first, second), np.eye(3)[[2, 0]]), "normals")
    return tqnn.SpinNetwork.from_networkx(graph)


def described(value):
    """Plain values that are equal only if the types, the bits and the layouts are."""
    if sparse.issparse(value):
        return described(value.toarray())
    if isinstance(value, np.ndarray):
        content = described(value.tolist()) if value.dtype.kind in "OT" else value.tobytes()
        transposed = value.dtype.kind == "f" and value.flags.fnc
        return str(value.dtype), value.shape, transposed, content
    if isinstance(value, np.random.RandomState):
        return described(value.get_state())
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return "frozenset", sorted(repr(described(item)) for item in value)
    if isinstance(value, tuple | list):
        return type(value), [described(item) for item in value]
    if type(value).__name__ == "Range":  # Its precision is 0 or 0.0.
        return described((value.low, value.high, float(value.precision)))
    if isinstance(value, tqnn.ExchangeCircuit):  # Its budget follows the free memory.
        return repr(value), described(value.state(np.arange(value.gates)))
    if isinstance(value, Host):  # The rest of it is torch's or ONNX's.
        program = getattr(value, "stored", None) or (
            value.source.proto(),
            value.ranks,
            value.single,
        )
        plain = {key: item for key, item in vars(value).items() if type(item) in (str, int, bool)}
        return described([program, plain, value.survey, value.select])
    if hasattr(value, "__dict__"):
        return type(value), described(vars(value))
    return type(value), hex(value) if type(value) is int else repr(value)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def edited(source, target, changes):
    """A copy with sound checksums. A key of ``changes`` is a member, or a path in the manifest."""
    contents = members(source)
    manifest = json.loads(contents["manifest.json"])
    for name, value in changes.items():
        if name.endswith(".npy"):
            contents[name] = value if isinstance(value, bytes) else npy(value)
            continue
        *parents, last = name.split("/")
        holder = manifest
        for parent in parents:
            holder = holder[parent]
        if value is ...:
            del holder[last]
        else:
            holder[last] = value
    return write_members(target, contents | {"manifest.json": json.dumps(manifest)})
