from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import tqnn
from tests.io.samples import FORMAT1, described, dressed
from tests.networks.graphs import su2
from tests.support import random_model

HOSTILE = ["<b>", "]]>&amp;\"'", "=1+1", "$x_", " a\tb\r\n ", "\0\x1b\ud800\uffff"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.GraphML"


@pytest.mark.parametrize("names", [HOSTILE, [1, "1", (0, 1), "(0, 1)", "", "n0"]])
@pytest.mark.parametrize("seed", range(5))
def test_a_random_multigraph_comes_back_whole(path, names, seed):
    random, graph = np.random.default_rng(seed), nx.MultiDiGraph()
    for tail, head in random.permutation(np.repeat(range(6), 3)).reshape(-1, 2):
        data = {"spin": 1, "holonomy": su2(random), "sign": random.choice([-1, 1])}
        graph.add_edge(names[tail], names[head], **data)
    net = tqnn.SpinNetwork.from_networkx(graph)
    tqnn.save(net, path)
    assert described(tqnn.load(path)) == described(net)
    other = nx.read_graphml(path)
    assert (len(other), other.size("spin")) == (6, 9)
    assert {"<b>", "=1+1", " a\tb\r\n "} < {*other} or {*other} == {f"n{k}" for k in range(6)}


def test_builders_and_models_keep_their_link_numbers_image_and_layers(path):
    q = tqnn.quantize(*random_model([3, 4, 2]))
    for net in (tqnn.honeycomb([[1, 2, 0], [3, 1, 2]]), tqnn.theta_network(1, 1, 1), q.network):
        tqnn.save(net, path)
        assert described(tqnn.load(path)) == described(net)
    tqnn.save(q, path)
    assert [layer for _, layer in nx.read_graphml(path).nodes("layer")] == [0] * 3 + [1] * 4 + [
        2
    ] * 2


def test_networkx_alone_gives_the_value(path):
    spins = 1, 1.5, 0.5, 1, 1.5, 1.5
    tqnn.save(tqnn.tetrahedron_network(*spins), path)
    net = tqnn.SpinNetwork.from_networkx(nx.read_graphml(path))
    assert float(tqnn.evaluate(net)) == pytest.approx(tqnn.wigner_6j(*spins))
    assert tqnn.wigner_6j(*spins) != 0


def test_another_tools_edits_count(path):
    tqnn.save(tqnn.honeycomb([[1, 1]]), path)
    graph = nx.read_graphml(path)
    nx.set_edge_attributes(graph, 1.0, "spin")
    nx.set_edge_attributes(graph, "", "holonomy")
    graph.add_node("new")
    nx.write_graphml(graph, path, encoding="utf-16")
    net = tqnn.load(path)
    assert (net.nodes, net._image, float(tqnn.evaluate(net))) == (
        ("0", "1", "new"),
        None,
        pytest.approx(-3),
    )


def test_a_keys_default_is_applied(path):
    graph = nx.MultiDiGraph([(0, 0), (1, 1, {"spin": 1.0})], edge_default={"spin": 2.0})
    nx.write_graphml(graph, path)
    assert tqnn.load(path).spins.tolist() == [2, 1]


@pytest.mark.filterwarnings("ignore:No key type")
def test_a_damaged_document_is_a_network_or_a_value_error(path):
    data, random = (FORMAT1 / "dressed.graphml").read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(data) - 1, size=150):
        path.write_bytes(data[:place])
        with pytest.raises(ValueError, match=path.name):
            tqnn.load(path)
        path.write_bytes(data[:place] + random.choice([b"", b"9", b"-", b"["]) + data[place + 1 :])
        try:
            found = repr(tqnn.load(path))
        except ValueError as error:
            found = str(error)
        assert found.startswith((str(path), "<SpinNetwork"))


def test_entities_neither_read_files_nor_multiply(path):
    (secret := path.with_name("secret")).write_text("kauffman")
    laughs = "".join('<!ENTITY e{} "{}">'.format(n, f"&e{n + 1};" * 10) for n in range(12))
    document = (FORMAT1 / "dressed.graphml").read_text().replace("wigner", "&e0;")
    for entities in (f'<!ENTITY e0 SYSTEM "{secret.as_uri()}">', laughs + '<!ENTITY e12 "ha">'):
        path.write_text(document.replace("<graphml", f"<!DOCTYPE graphml [{entities}]><graphml"))
        with pytest.raises(ValueError, match=r"entity|amplification"):
            tqnn.load(path)


def test_only_a_network_with_plain_names_is_exported(path):
    with pytest.raises(TypeError, match="not a GridEncoder"):
        tqnn.save(tqnn.GridEncoder(), path)
    with pytest.raises(TypeError, match="node's name"):
        tqnn.save(replace(dressed(), nodes=(print, *range(6))), path)
    assert not list(path.parent.iterdir())
