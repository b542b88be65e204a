import math
import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tqnn
from tests.tqft.manifolds import KLEIN_BOTTLE, PROJECTIVE_PLANE, random_manifolds, total_dimension
from tqnn import Cobordism, Surface, Triangulation, turaev_viro

SPHERE, TORUS, GENUS_TWO = map(Surface.of_genus, range(3))
SOLID_TORUS = Cobordism(Triangulation.solid_torus())
PLANAR = [
    tqnn.theta_network(0.5, 1, 1.5, normalization="kauffman"),
    tqnn.tetrahedron_network(1, 0.5, 1.5, 1, 1.5, 0.5, normalization="kauffman"),
    tqnn.honeycomb([[1, 2], [0, 1]]),
    tqnn.honeycomb([[1, 2, 1], [2, 1, 0], [1, 1, 2]]),
]


def same(found, expected):
    assert_allclose(found, expected, rtol=1e-10, atol=1e-12)


def ball_factor(network, level):
    ends = np.array(network.links)
    stars = [np.repeat(network.spins, (ends == node).sum(axis=1)) for node in network.nodes]
    thetas = math.prod(abs(tqnn.theta_symbol(*star, level)) for star in stars)
    vertices = Surface.from_network(network).vertex_count
    dimensions = tqnn.quantum_dimension(network.spins, level).prod()
    return math.sqrt(dimensions / thetas / total_dimension(level) ** vertices)


@pytest.mark.parametrize(
    ("surface", "level", "rank"),
    [
        *((SPHERE, k, 1) for k in (1, 2, 3, 4)),
        *((TORUS, k, (k + 1) ** 2) for k in (1, 2, 3, 4, 5)),
        (Surface.from_network(PLANAR[1]), 2, 1),
        (GENUS_TWO, 2, 100),
        (Surface.of_genus(3), 1, 64),
        (KLEIN_BOTTLE, 4, 5),
    ],
)
def test_the_cylinder_is_an_orthogonal_projector_of_the_right_rank(surface, level, rank):
    projector = surface.projector(level)
    same(projector @ projector, projector)
    same(projector.T, projector)
    assert np.linalg.matrix_rank(projector, tol=1e-9) == rank


@pytest.mark.parametrize("level", [2, 3])
def test_gluing_is_composition(level):
    first = Cobordism.flip(TORUS, 0, 2)
    second = Cobordism.flip(first.target, 1).pachner_walk(5)
    cap = SOLID_TORUS.reversed() @ Cobordism.cylinder(TORUS, SOLID_TORUS.target, symmetry=3)
    for b, a in [
        (second, first),
        (first, cap.reversed()),
        (cap.reversed(), cap),
        (cap, cap.reversed()),
    ]:
        same((b @ a).matrix(level), b.matrix(level) @ a.matrix(level))


def test_a_random_manifold_glued_to_its_mirror_image_is_its_squared_norm():
    for manifold in random_manifolds(8, 3, seed=0, free=2):
        half = Cobordism(manifold)
        double = (half.reversed() @ half).triangulation
        same(float(turaev_viro(double, 3)), np.sum(half.matrix(3) ** 2))


def test_disjoint_union_is_the_tensor_product():
    a, b = Cobordism.flip(TORUS, 1), Cobordism.ball(SPHERE)
    for first, second in [(a, b), (b, a), (SOLID_TORUS, a), (a, Cobordism.cylinder(SPHERE))]:
        same((first | second).matrix(2), np.kron(first.matrix(2), second.matrix(2)))


@pytest.mark.parametrize("surface", [TORUS, KLEIN_BOTTLE, PROJECTIVE_PLANE])
def test_pachner_moves_keep_the_matrix(surface):
    layer = Cobordism.flip(surface, 2)
    for seed in range(3):
        same(layer.pachner_walk(10, seed).matrix(3), layer.matrix(3))


def test_closing_up_is_the_trace_and_reversing_the_transpose():
    flip, traces = Cobordism.flip(TORUS, 0), set()
    same(flip.reversed().matrix(4), flip.matrix(4).T)
    for symmetry in range(0, 12, 2):
        bundle = Cobordism.cylinder(flip.target, TORUS, symmetry) @ flip
        traces.add(round(trace := np.trace(bundle.matrix(4)), 6))
        same(float(turaev_viro(bundle.closed(), 4)), trace)
    assert len(traces) > 1


def test_a_flip_is_unitary_on_the_physical_states():
    flip = Cobordism.flip(GENUS_TWO, 4, 0).matrix(2)
    same(flip.T @ flip, GENUS_TWO.projector(2))


@pytest.mark.parametrize("level", [5, 6, 40])
@pytest.mark.parametrize("network", PLANAR)
def test_a_ball_evaluates_its_boundary_network(network, level):
    expected = float(tqnn.evaluate(network, level)) * ball_factor(network, level)
    assert expected != 0
    ball = Cobordism.ball(Surface.from_network(network))
    for cut in (ball, ball.pachner_walk(6)):
        assert cut.amplitudes(network, level=level)[0] == pytest.approx(expected, rel=1e-10, abs=0)


def test_any_triangulated_ball_evaluates_every_colouring_of_its_boundary():
    ball = Triangulation(
        [[(1, (0, 1, 2, 3)), None, None, None], [(0, (0, 1, 2, 3)), None, None, None]]
    )
    ball = ball.pachner(0, (1, 2, 3)).pachner(0)
    for spins in ball.boundary.basis(3)[::37]:
        network = ball.boundary.network(spins)
        expected = float(tqnn.evaluate(network, 3)) * ball_factor(network, 3)
        same(float(turaev_viro(ball, 3, boundary=network)), expected)
    assert float(turaev_viro(ball, 3, boundary=[0.5] * 9)) == 0
    assert float(turaev_viro(ball, 3, boundary=[2] * 9)) == 0


def test_on_a_sphere_the_physical_product_is_that_of_the_networks_values():
    a, b = tqnn.honeycomb([[1, 2], [0, 1]]), tqnn.honeycomb([[2, 2], [1, 1]])
    expected = float(tqnn.physical_product(a, b, level=5)) * ball_factor(a, 5) * ball_factor(b, 5)
    same(Surface.from_network(a).physical_product(a, b, 5), expected * total_dimension(5))


@pytest.mark.parametrize("strategy", ["dense", "sparse"])
def test_a_layer_gives_the_entries_of_its_matrix(strategy):
    layer, random = Cobordism.flip(TORUS, 0, 1), np.random.default_rng(0)
    matrix, inputs, outputs = layer.matrix(4), TORUS.basis(4), layer.target.basis(4)
    for count in [1, 2, 3] * 6:
        columns, rows = (random.choice(len(inputs), n, replace=False) for n in (count, 4))
        weights = random.normal(size=count) + 1j * random.normal(size=count)
        state = {tuple(inputs[c]): weight for c, weight in zip(columns, weights, strict=True)}
        classes = [layer.target.network(spins) for spins in outputs[rows]]
        found = layer.amplitudes(state, classes, 4, strategy=strategy)
        same(found, matrix[np.ix_(rows, columns)] @ weights)
    bra, ket = random.normal(size=(2, 35)) + 1j * random.normal(size=(2, 35))
    same(layer.amplitudes(ket, level=4, strategy=strategy), matrix @ ket)
    same(layer.amplitudes(ket, [bra], 4, strategy=strategy), [bra.conj() @ matrix @ ket])


def test_a_coloured_boundary_gives_one_entry_of_the_matrix():
    thick = Triangulation.thickened(TORUS)
    layer = Cobordism(thick, inputs=[1])
    matrix, basis = layer.matrix(3), (layer.target.basis(3), layer.source.basis(3))
    for row, column in np.random.default_rng(0).integers(20, size=(40, 2)):
        spins = [*basis[0][row], *basis[1][column]]
        same(float(turaev_viro(thick, 3, boundary=spins)), matrix[row, column])


def test_inadmissible_and_empty_states_are_zero():
    layer, good = Cobordism.cylinder(TORUS), TORUS.network([0, 0, 0])
    bad = [TORUS.network(spins) for spins in ([0.5, 0, 0], [9, 9, 0], [1e9, 0, 1])]
    same(layer.amplitudes(good, [*bad, {}, good]) > 0.1, [0, 0, 0, 0, 1])
    assert not layer.amplitudes(bad[1]).any()
    assert layer.amplitudes(good, []).shape == (0,)


def test_every_backend_gives_the_matrix(backend):
    layer = pickle.loads(pickle.dumps(Cobordism.flip(TORUS, 0)))
    same(layer.matrix(2, backend=backend), layer.matrix(2, strategy="sparse"))


@pytest.mark.parametrize(
    "surface", [SPHERE, TORUS, GENUS_TWO, KLEIN_BOTTLE, Surface([[0, 0, 1], [~1, 2, ~2]])]
)
def test_the_basis_lists_the_admissible_colourings_in_order(surface):
    pants, sides = tqnn.pair_of_pants(3), [[max(s, ~s) for s in t] for t in surface.triangles]
    every = np.indices([4] * surface.edge_count).reshape(surface.edge_count, -1)
    kept = np.all([pants[tuple(every[triple])] for triple in sides], axis=0)
    same(2 * surface.basis(3), every.T[kept])


def test_a_network_and_its_surface_give_each_other():
    network = GENUS_TWO.network(GENUS_TWO.basis(2)[-1])
    assert Surface.from_network(network) == GENUS_TWO
    assert [Surface.of_genus(g).euler_characteristic for g in range(4)] == [2, 0, -2, -4]


def test_a_sphere_listed_incoherently_still_has_planar_networks():
    triangles = list(Surface.from_network(PLANAR[1]).triangles)
    triangles[2] = [~side for side in reversed(triangles[2])]
    for sphere in (Surface([[0, 1, 2], [0, 1, 2]]), Surface(triangles)):
        network = sphere.network([1] * sphere.edge_count)
        assert Surface.from_network(network).euler_characteristic == 2
        expected = float(tqnn.evaluate(network, 5)) * ball_factor(network, 5)
        same(Cobordism.ball(sphere).amplitudes(network, level=5), [expected])


def test_a_cylinder_exchanges_components():
    a, b = Cobordism.flip(TORUS, 0), Cobordism.cylinder(SPHERE)
    before, after = a | b, b | a
    swapped = Cobordism.cylinder(before.target, after.target) @ before
    expected = np.einsum("ij,kl->kijl", a.matrix(2), b.matrix(2))
    same(swapped.matrix(2), expected.reshape(100, 100))
    pair = (a | a).source
    swap = Cobordism.cylinder(pair, symmetry=12**2)
    same(np.trace(swap.matrix(2)), 9)  # The rank on one torus
    with pytest.raises(ValueError, match="not the same"):
        Cobordism.cylinder(pair, before.source)


def test_amplitudes_below_the_range_of_floats_draw_a_warning():
    network = tqnn.honeycomb(np.ones((14, 14), int))
    ball = Cobordism.ball(Surface.from_network(network))
    with pytest.warns(RuntimeWarning, match="too small for a float"):
        ball.amplitudes(ball.source.network([0] * ball.source.edge_count), level=60)


def test_pants_sew_to_verlindes_formula():
    for level, genus, spins in [(1, 5, []), (3, 0, [1] * 7), (4, 2, [0.5, 1.5, 1]), (9, 3, [2])]:
        n = np.arange(1, level + 2)
        S = np.sqrt(2 / (level + 2)) * np.sin(np.pi * np.outer(n, n) / (level + 2))
        holes = math.prod(S[round(2 * j)] / S[0] for j in spins)
        expected = np.sum(S[0] ** (2 - 2 * genus) * holes)
        assert tqnn.verlinde_dimension(genus, level, spins) == round(expected)
    assert tqnn.verlinde_dimension(100, 2) == 2**99 * (2**100 + 1)
    assert tqnn.verlinde_dimension(4, 3) == len(GENUS_TWO.basis(3))
    assert tqnn.verlinde_dimension(1, 2, [2]) == 0


def loose_network():
    graph = nx.cycle_graph(3)
    nx.set_edge_attributes(graph, 1, "spin")
    return tqnn.SpinNetwork.from_networkx(graph)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: Surface([[0, 1, 2], [0, 1, 3]]), ValueError, "edge 2 must be the side"),
        (lambda: Surface([[0, 1]]), ValueError, "triangle 0 has 2 sides"),
        (lambda: Surface(2), TypeError, "of_genus"),
        (lambda: Surface.from_network(loose_network()), ValueError, "node 0 has fewer than three"),
        (lambda: Cobordism("baa", [1]), ValueError, "which has 1"),
        (lambda: Cobordism.ball(TORUS), ValueError, "only a sphere"),
        (lambda: Cobordism.flip(TORUS, 3), ValueError, "edge is 3"),
        (
            lambda: Cobordism.flip(Surface([[0, ~0, 1], [~1, 2, ~2]]), 0),
            ValueError,
            "both its sides",
        ),
        (lambda: Cobordism.cylinder(TORUS, SPHERE), ValueError, "not the same triangulation"),
        (lambda: Cobordism.cylinder(TORUS, symmetry=12), ValueError, "there are 12"),
        (lambda: Cobordism.ball(SPHERE) @ SOLID_TORUS, ValueError, "cannot glue"),
        (lambda: SOLID_TORUS.closed(), ValueError, "cannot glue"),
        (lambda: SOLID_TORUS.matrix(0), ValueError, "level must be at least 1"),
        (lambda: TORUS.physical_product(PLANAR[1], {}), ValueError, "^a is not drawn on"),
        (lambda: TORUS.projector(stratgy="dense"), TypeError, "'stratgy' is no option"),
        (lambda: TORUS.projector(executor=4), TypeError, "executor must be"),
        (lambda: turaev_viro("baa", boundary=PLANAR[:2]), TypeError, "one network"),
        (lambda: TORUS.physical_product([0, 0, 0], {}), ValueError, "basis at level 3 has 20"),
        (lambda: TORUS.physical_product({}, {(0, 0, 0): math.nan}), ValueError, "finite"),
        (lambda: SOLID_TORUS.amplitudes([1], PLANAR[0]), TypeError, "list of states"),
        (lambda: Surface.of_genus(9).basis(9), tqnn.TooExpensiveError, "the basis"),
        (lambda: GENUS_TWO.projector(7, max_memory=1e9), tqnn.TooExpensiveError, "matrix would"),
        (lambda: TORUS.projector(5, max_cost=1e3), tqnn.TooExpensiveError, "multiply-adds"),
        (lambda: tqnn.verlinde_dimension(10**9), tqnn.TooExpensiveError, "this surface"),
        (lambda: tqnn.pair_of_pants(0), ValueError, "level must be at least 1"),
    ],
)
def test_bad_input_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
