"""Networks with crossings: the moves of a diagram, and the limit of a high level."""

import networkx as nx
import numpy as np
import pytest

import tqnn

LEVELS = pytest.mark.parametrize("level", [3, 4, 7])


def diagram(stars, spins, normalization="wigner", **crossings):
    """A star lists a node's links by letter, anticlockwise. A link runs from its first mention."""
    graph, ends = nx.MultiDiGraph(), {}
    for node, star in stars.items():
        graph.add_node(node, crossing=crossings.get(node))
        for port, link in enumerate(star):
            ends.setdefault(link, []).append((node, port))
    for link, ((tail, leaving), (head, arriving)) in ends.items():
        spin = spins[link.lower()] if isinstance(spins, dict) else spins
        graph.add_edge(tail, head, spin=spin, tail_port=leaving, head_port=arriving)
    return tqnn.SpinNetwork.from_networkx(graph, normalization)


def value(*arguments, level, **options):
    return complex(tqnn.evaluate(diagram(*arguments, **options), level))


def k33(way, spins, star="eiEI", normalization="wigner"):
    """A hexagon with two long diagonals that cross inside, and the third outside."""
    stars = {0: "aef", 1: "bia", 2: "hcb", 3: "dEc", 4: "gId", 5: "hfg", "x": star}
    return diagram(stars, dict(zip("abcdefghi", spins, strict=True)), normalization, x=way)


@LEVELS
@pytest.mark.parametrize("spin", [0, 0.5, 1, 1.5])
def test_a_curl_is_a_twist(level, spin):
    loop, twist = (-1) ** (2 * spin) * tqnn.quantum_dimension(spin, level), tqnn.twist(spin, level)
    curls = [
        value({"x": "abba"}, spin, "kauffman", x=way, level=level) for way in ("over", "under")
    ]
    assert curls == pytest.approx([loop * twist, loop / twist])


@LEVELS
@pytest.mark.filterwarnings("ignore:terms cancel")
@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (0.5, 1), (1.5, 1), (1.5, 1.5), (0, 1)])
def test_two_rings_give_the_s_matrix_if_linked_and_else_come_apart(level, a, b):
    stars, spins = {"x": "abAB", "y": "aBAb"}, {"a": a, "b": b}
    linked, apart = (
        value(stars, spins, "kauffman", x="over", y=way, level=level) for way in ("under", "over")
    )
    sign, angle = (-1) ** (2 * a + 2 * b), np.pi / (level + 2)
    hopf = np.sin((2 * a + 1) * (2 * b + 1) * angle) / np.sin(angle)
    assert linked == pytest.approx(sign * hopf, abs=1e-12)
    assert apart == pytest.approx(sign * tqnn.quantum_dimension([a, b], level).prod())


@LEVELS
@pytest.mark.parametrize("spins", [(0.5, 0.5, 1), (1, 0.5, 0.5), (1, 1, 1), (1, 1, 0), (0, 1, 1)])
def test_crossing_two_links_of_a_node_gives_the_r_matrix(level, spins):
    stars, named = {0: "cba", "x": "abAB", 1: "cBA"}, dict(zip("abc", spins, strict=True))
    crossed = value(stars, named, "kauffman", x="over", level=level)
    phase = tqnn.r_symbol(*spins, level) * (-1) ** (4 * spins[0] * spins[1])
    assert crossed == pytest.approx(phase * tqnn.theta_symbol(*spins, level))


SPINS = [[1] * 9, [0.5, 1, 0.5, 0.5, 1, 0.5, 1, 0.5, 0.5], [1, 0.5, 0.5, 1, 0.5, 0.5, 0.5, 1, 0.5]]


@pytest.mark.filterwarnings("ignore:terms cancel")
@pytest.mark.parametrize("spins", [[2] * 9, *SPINS[1:]])
def test_k33_tends_to_its_9j_symbol_and_its_mirror_image_is_the_conjugate(spins):
    a, b, c, d, e, f, g, h, i = spins
    classical = float(tqnn.evaluate(k33("over", spins), exact=True))
    assert abs(classical) == pytest.approx(abs(tqnn.wigner_9j(a, e, f, b, c, h, i, d, g)))
    assert classical
    assert complex(tqnn.evaluate(k33("over", spins), 10**7)) == pytest.approx(classical, rel=1e-4)
    over, under = (complex(tqnn.evaluate(k33(way, spins), 9)) for way in ("over", "under"))
    assert over == pytest.approx(under.conjugate())
    assert abs(over.imag) > 1e-4


@pytest.mark.filterwarnings("ignore:terms cancel")
@pytest.mark.parametrize("spins", SPINS)
def test_a_crossing_may_start_its_order_anywhere(spins):
    starts = ("over", "eiEI"), ("under", "iEIe"), ("over", "EIei")
    values = [complex(tqnn.evaluate(k33(way, spins, star, "kauffman"), 5)) for way, star in starts]
    assert values == pytest.approx([values[0]] * 3)


def test_a_tetrahedron_with_crossed_diagonals_is_its_6j_symbol_times_phases():
    graph = nx.cycle_graph(4)
    graph.add_node("x", crossing="over", order=[0, 1, 2, 3])
    graph.add_edges_from(("x", corner) for corner in range(4))
    nx.set_edge_attributes(graph, 1, "spin")
    found = tqnn.evaluate(tqnn.SpinNetwork.from_networkx(graph), level=5)
    assert abs(found) == pytest.approx(abs(tqnn.wigner_6j(*[1] * 6, level=5)))
    assert 0 < found.rel_error < 1e-12


def test_many_crossings_cost_little():
    word = [1, -2, 3, 2, 1, -3, 2] * 6
    stars, strands = {}, [(0, i) for i in range(4)]
    for number, i in enumerate(map(abs, word), start=1):
        stars[f"x{number}"] = [*strands[i - 1 : i + 1], (number, i), (number, i - 1)]
        strands[i - 1 : i + 1] = (number, i - 1), (number, i)
    closed = {end: (0, i) for i, end in enumerate(strands)}
    stars = {node: [str(closed.get(link, link)) for link in star] for node, star in stars.items()}
    ways = {node: "over" if i > 0 else "under" for node, i in zip(stars, word, strict=True)}
    bracket, writhe = value(stars, 0.5, "kauffman", level=5, **ways), np.sign(word).sum()
    invariant = bracket / tqnn.twist(0.5, 5) ** writhe / -tqnn.quantum_dimension(0.5, 5)
    assert invariant.conjugate() == pytest.approx(tqnn.jones(word, 5))


@pytest.mark.parametrize("suffix", ["tqnn", "graphml"])
def test_files_and_graphs_keep_crossings(suffix, tmp_path):
    tqnn.save(net := k33("under", SPINS[1]), path := tmp_path / f"k33.{suffix}")
    for other in (tqnn.load(path), tqnn.SpinNetwork.from_networkx(net.to_networkx())):
        assert complex(tqnn.evaluate(other, 4)) == pytest.approx(complex(tqnn.evaluate(net, 4)))
    assert len(tqnn.draw(net).axes[0].collections[1].get_offsets()) == 6


def test_bad_crossings_are_named():
    with pytest.raises(ValueError, match="opposite ones have equal spins"):
        diagram({"x": "abba"}, {"a": 1, "b": 2}, x="over")
    with pytest.raises(ValueError, match="'over' or 'under'"):
        diagram({"x": "abba"}, 1, x="up")
    with pytest.raises(ValueError, match="genus 1"):
        value({"x": "abab"}, 1, x="over", level=3)
    with pytest.raises(ValueError, match="has crossings"):
        tqnn.kinematical_product(*[k33("over", SPINS[0])] * 2)
    nx.set_edge_attributes(graph := nx.complete_bipartite_graph(3, 3), 1, "spin")
    with pytest.raises(ValueError, match="put a node with crossing="):
        tqnn.evaluate(tqnn.SpinNetwork.from_networkx(graph), 4)
