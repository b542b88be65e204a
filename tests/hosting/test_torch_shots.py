"""A hosted model's shots, against the same model imported and against exact distributions."""

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

import tqnn
from tests.hosting.architectures import build
from tests.support import convolved, fit_p_value
from tqnn.neural.sampling._gaussians import add_noise


def both(model, X, spin):
    """Imported, and hosted."""
    return tqnn.quantize(model, X, spin), tqnn.quantize(model, X, spin, select=lambda out: out)


@pytest.fixture
def mlp():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2)).double()
    return model, np.random.default_rng(0).normal(size=(40, 4)) + np.array([0, 0, 0, 100])


def test_a_hosted_mlp_has_the_distribution_of_the_imported_one(mlp, backend):
    imported, hosted = both(*mlp, spin=3)
    assert isinstance(imported.classical_limit(), tqnn.FeedForward)
    assert isinstance(hosted.classical_limit(), nn.Sequential)
    assert all(map(np.array_equal, imported.spins, hosted.spins))
    X = np.vstack([mlp[1][0], 3 * mlp[1][1]])  # The second row is clipped.
    shots = hosted.sample(X, 20_000 if backend == "numpy" else 1000, backend=backend)
    for row, output in np.ndindex(2, 2):
        exact = imported.distribution(X[row], output)
        assert fit_p_value(shots[:, row, output], exact.values, exact.probabilities) > 1e-3
    assert imported.clipped(X) == hosted.clipped(X) != [0, 0]


@pytest.mark.parametrize("method", ["exact", "semiclassical"])
def test_a_hosted_cnn_has_the_shots_of_the_imported_one(method, backend):
    torch.manual_seed(0)
    first, second = nn.Conv2d(2, 4, 3, 2, 1), nn.Conv2d(4, 2, 2, padding=1, groups=2)
    model = nn.Sequential(first, nn.Tanh(), second, nn.Flatten()).double()
    X = np.random.default_rng(0).random((30, 2, 3, 3)) + 1
    imported, hosted = both(model, X, 4)
    ours = hosted.sample(X[:1], 5000 if backend == "numpy" else 300, method=method, backend=backend)
    theirs = imported.sample(X[:1], 5000, seed=1, method=method)
    for mix in (*np.eye(18), np.ones(18)):  # Their sum tests the correlations.
        assert stats.ks_2samp(*(np.round(s[:, 0] @ mix, 9) for s in (ours, theirs))).pvalue > 1e-4


@pytest.mark.parametrize("method", ["exact", "semiclassical"])
def test_steps_of_a_recurrence_are_measured_independently(method):
    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.shared = nn.Linear(3, 2)

        def forward(self, x):
            return torch.cat([self.shared(x), self.shared(x)], 1)

    torch.manual_seed(0)
    X = np.random.default_rng(0).normal(size=(20, 3))
    q = tqnn.quantize(Twice(), X, 8)
    shots = q.sample(X[[0, 0]], 4000, method=method).reshape(4000, 8)
    assert len(q.spins) == 1
    np.testing.assert_allclose(np.corrcoef(shots.T), np.eye(8), atol=0.06)
    assert np.array_equal(q.sample(X, 2, 5, method=method), q.sample(X, 2, 5, method=method))
    assert not np.array_equal(q.sample(X, 2, 5, method=method), q.sample(X, 2, 6, method=method))


def test_a_neuron_of_any_layer_has_its_exact_distribution():
    model, X = build("GPT-2")
    q, seen = tqnn.quantize(model, X, 2), []
    model.transformer.h[1].mlp.c_fc.register_forward_pre_hook(lambda _, x: seen.append(x[0]))
    with torch.no_grad():
        model(**X)
    inputs = seen[0].reshape(-1, 8).double().numpy()
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    found = q.neuron(6, 3).distribution(inputs[7], tolerance=0)
    expected = convolved(q.spins[6][3], (2 * inputs[7] - low - high) / (high - low))
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-5)
    limit = q.classical_limit().transformer.h[1].mlp.c_fc(seen[0]).reshape(-1, 32)
    assert found.mean == pytest.approx(limit[7, 3].item(), abs=1e-5)


def test_measured_weights_are_those_of_the_limit():
    q = tqnn.quantize(*build("U-Net"), 16)
    found, limit = tqnn.measure_weights(q, 2), q.classical_limit().up.weight.detach().numpy()
    scores = (found.weights - limit.swapaxes(0, 1)) / found.weight_errors
    assert stats.kstest(scores.ravel(), "norm").pvalue > 1e-3


def test_the_quick_normal_numbers_are_normal_and_independent():
    first, second = np.zeros((2, 2**20), np.float32)
    for key, numbers in enumerate((first, second)):
        add_noise(numbers, np.ones_like(numbers), np.uint64(key))
    assert stats.kstest(first, "norm").pvalue > 1e-3
    assert np.mean(np.abs(first) > 3.5) == pytest.approx(2 * stats.norm.sf(3.5), rel=0.2)
    for other in (second, np.roll(first, 1), np.roll(first, 512)):
        for power in (1, 2):
            assert abs(np.corrcoef(first**power, other**power)[0, 1]) < 4e-3
