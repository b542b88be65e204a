import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import tqnn
from tests.support import ACTIVATIONS, convolved, enumerated, plain_layers, random_model


def by_quimb(q, x, output=0):
    network = q.tensor_network(x, output)
    assert len(network.outer_inds()) == 1
    return network.contract(output_inds=network.outer_inds(), optimize="greedy").data


def edge_cases(X):
    """An ordinary input, then inputs at, near and beyond the edges of the range, and a mix."""
    low, high = X.min(axis=0), X.max(axis=0)
    mixed = np.choose(np.arange(X.shape[1]) % 3, [low, X[1], high + 1])
    return np.stack([X[0], low, high, low + 1e-9, high - 1e-3, low + 0.03, high + 5, mixed])


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("sizes", "spin"), [((9, 2), 40), ((6, 4, 2), 24), ((4, 3, 2, 2), 6)])
def test_distribution_equals_quimbs_contraction(sizes, spin, activation, backend):
    model, X = random_model(sizes, activation)
    q, inputs = tqnn.quantize(model, X, spin=spin), edge_cases(X)
    found = q.distribution(inputs, 1, backend=backend)
    assert (np.diff(found.values) > 0).all()
    for x, row in zip(inputs, found.probabilities, strict=True):
        assert abs(row - by_quimb(q, x, 1)).sum() < 1e-11


@pytest.mark.parametrize("activation", ["relu", "tanh", "step"])
@pytest.mark.parametrize("sizes", [(3, 1), (3, 3, 1), (2, 2, 2, 1), (2, 2, 1, 2, 1)])
def test_distribution_equals_the_sum_over_histories(sizes, activation):
    model, X = random_model(sizes, activation, seed=3)
    found = tqnn.quantize(model, X, spin=1.5).distribution(X[0])
    values, chances = zip(*sorted(enumerated(model, X, 1.5, X[0]).items()), strict=True)
    np.testing.assert_allclose(found.values, np.ravel(values), atol=1e-12)
    np.testing.assert_allclose(found.probabilities, chances, atol=1e-13)


@pytest.mark.parametrize("sizes", [(8, 1), (8, 1, 1), (8, 5, 1), (4, 2, 2, 1)])
@pytest.mark.parametrize("activation", ["relu", "tanh", "step", "silu", "leaky_relu(-0.5)"])
def test_truncation_stays_within_its_tolerance(sizes, activation):
    for seed in range(3):
        model, X = random_model(sizes, activation, seed)
        q, inputs = tqnn.quantize(model, X, spin=200 if len(sizes) < 4 else 30), edge_cases(X)
        full = q.distribution(inputs, tolerance=0).probabilities
        for tolerance in (1e-3, 1e-7):
            cut = q.distribution(inputs, tolerance=tolerance).probabilities
            assert abs(cut - full).sum(axis=1).max() <= tolerance


@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "silu", "leaky_relu(-0.5)"])
@pytest.mark.parametrize("depth", [2, 3])
def test_the_dip_of_an_activation_is_kept(activation, depth):
    # The hidden value spreads to both sides of the dip, where the least that it sends on lies.
    weights, biases = [[[3.0]], *[[[1.0]]] * (depth - 1)], [[-3.0], *[[0.0]] * (depth - 1)]
    model = tqnn.FeedForward(weights, biases, [activation, "identity"][: depth - 1])
    q = tqnn.quantize(model, np.linspace(0, 1.05, 50)[:, None], spin=150)
    inputs = [[0.58], [0.75], [1.0]]
    full = q.distribution(inputs, tolerance=0).probabilities
    assert abs(q.distribution(inputs).probabilities - full).sum() < 1e-11


def test_a_rare_far_mode_is_kept():
    # The step unit fires about once in 1e9 shots, and then moves the output by its whole range.
    model = tqnn.FeedForward([[[1.0]], [[1.0]]], [[-0.1895], [0]], "step")
    found = tqnn.quantize(model, [[-1], [1]], spin=500).distribution([0])
    assert found.probabilities[-1] == pytest.approx(stats.binom.sf(594, 1000, 0.5), rel=1e-5)


@pytest.mark.parametrize("x", [0.3, 1 - 1e-7, -1 + 1e-5])
def test_rounding_does_not_grow_with_the_spin(x):
    q = tqnn.quantize(tqnn.FeedForward([[[1, -1, 1]]], [[0]]), [[-1] * 3, [1] * 3], spin=2**18)
    expected = stats.binom.pmf(np.arange(3 * 2**19 + 1), 3 * 2**19, (1 + x) / 2)
    assert abs(q.distribution([x, -x, x]).probabilities - expected).sum() < 1e-9


def test_a_wide_perceptron_equals_a_convolution_of_binomials():
    model, X = random_model((300, 1))
    j, c, h, *_ = plain_layers(model, X, 32)[0]
    found = tqnn.quantize(model, X).distribution(X[0]).probabilities
    assert abs(found - convolved(j[0], np.clip((X[0] - c) / h, -1, 1))).sum() < 1e-12


@pytest.mark.parametrize("spin", [0.1, 0.5])
def test_sparse_networks_and_neurons_without_links(spin, backend):
    model, X = random_model((6, 5, 4, 3, 2), seed=1)
    first = model.weights[0] * (np.arange(5) != 2)[:, None]
    q = tqnn.quantize(tqnn.FeedForward([first, *model.weights[1:]], model.biases, "tanh"), X, spin)
    found = q.distribution(X[0], backend=backend).probabilities
    np.testing.assert_allclose(found, by_quimb(q, X[0]), atol=1e-13)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_spread_falls_as_the_root_of_the_spin_onto_the_classical_value(activation):
    model, X = random_model((10, 8, 1), activation)
    spins = 2.0 ** np.arange(6, 13)
    found = [tqnn.quantize(model, X, spin).distribution(X[0]) for spin in spins]
    exponent = np.polyfit(np.log(spins), np.log([d.std for d in found]), 1)[0]
    assert exponent == pytest.approx(-0.5, abs=0.05)
    assert found[-1].mean == pytest.approx(model(X[0])[0], abs=found[-1].std / 5)


@pytest.mark.parametrize(("sizes", "max_memory"), [((40, 30, 1), 2**19), ((4, 3, 3, 1), 2**21)])
def test_batches_budgets_and_executors_change_nothing(sizes, max_memory):
    model, X = random_model(sizes)
    q = tqnn.quantize(model, X, spin=12)
    singles = [q.distribution(x) for x in X[:3]]
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, spawn) as processes:
        for executor in (None, threads, processes):
            batch = q.distribution(X[:3], max_memory=max_memory, executor=executor)
            np.testing.assert_allclose(
                batch.probabilities, [d.probabilities for d in singles], atol=1e-14
            )
            np.testing.assert_allclose(batch.std, [d.std for d in singles])
    assert q.distribution(X[:0]).probabilities.shape == (0, len(batch.values))


def test_a_hopeless_contraction_is_refused_before_it_allocates():
    model, X = random_model((784, 128, 64, 10), "relu")
    q = tqnn.quantize(model, X)
    tracemalloc.start()
    with pytest.raises(tqnn.TooExpensiveError, match=r"\d\.\d\de\+\d+ multiply-adds.*sample\(\)"):
        q.distribution(X[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25
    with pytest.raises(tqnn.TooExpensiveError, match="dense tensors"):
        q.tensor_network(X[0], max_memory=2**33)


@pytest.mark.parametrize("limit", [{"max_cost": 1000}, {"max_memory": 10_000}])
def test_limits_hold_for_one_hidden_layer_too(limit):
    model, X = random_model((20, 10, 1))
    with pytest.raises(tqnn.TooExpensiveError, match=f"{next(iter(limit))}.*sample"):
        tqnn.quantize(model, X).distribution(X[0], **limit)
