"""One link has a critical spin in closed form, which tries both searches and their intervals."""

import math
import pickle

import numpy as np
import pytest
import torch
from scipy import optimize, stats
from sklearn.neural_network import MLPRegressor
from torch.utils.data import DataLoader, TensorDataset

import tqnn
from tests.hosting.architectures import build, run
from tests.support import random_model
from tqnn.semiclassical import _critical, _trials

pytestmark = pytest.mark.filterwarnings("ignore:the model gives", "ignore:outlying rows")
LINK, X = tqnn.FeedForward([[[1.0]]], [[0.0]]), np.linspace(-1, 1, 400)[:, None] ** 3


def truth(task, agreement):
    """A shot of the link is Gaussian about x, with the variance (1 - x^2) / 2J."""
    if task == "regression":
        return np.mean(1 - X**2) / X.var() / (1 - agreement) / 2
    inner = X[1:-1]

    def excess(spin):
        flips = stats.norm.sf(np.abs(inner) * np.sqrt(2 * spin / (1 - inner**2)))
        return flips.sum() / len(X) - (1 - agreement)

    return optimize.brentq(excess, 1, 1e9)


@pytest.fixture(params=["scanned", "steered"])
def search(request, monkeypatch):
    if request.param == "steered":
        monkeypatch.setattr(_trials, "SMALL", 0)
    return request.param


@pytest.mark.parametrize(("task", "agreement"), [("classification", 0.9), ("regression", 0.99)])
def test_intervals_hold_the_truth_and_narrow_with_effort(search, task, agreement):
    options = {"task": task, "agreement": agreement, "method": "semiclassical"}
    expected, widths = math.ceil(2 * truth(task, agreement)) / 2, []
    for effort in (1 / 32, 1 / 2):
        found = [tqnn.critical_spin(LINK, X, seed, effort=effort, **options) for seed in range(30)]
        low, high = np.array([each.interval for each in found]).T
        assert ((low <= found) & (found <= high)).all()
        assert np.sum((low <= expected) & (expected <= high)) >= 26
        widths.append(np.median(np.log(high / low)))
    assert widths[1] < widths[0] / 2
    assert np.median(found) == pytest.approx(expected, rel=0.1)


def test_steering_needs_few_shots_more_than_one_spin_does(monkeypatch):
    scanned = tqnn.critical_spin(LINK, X, method="semiclassical")
    monkeypatch.setattr(_trials, "SMALL", 0)
    steered = tqnn.critical_spin(LINK, X)
    assert (steered.method, steered.task) == ("semiclassical", "classification")
    assert steered.shots < 2.5 * 8192 < scanned.shots / 3


def test_the_same_seed_has_the_same_noise_at_every_spin():
    model, rows = build("TransformerEncoder")
    q, outputs = tqnn.quantize(model, rows), run(model, rows)
    near, far = (q.at_spin(j).sample(rows, 1, method="semiclassical")[0] for j in (4e6, 1e6))
    np.testing.assert_allclose(
        2 * (near - outputs), far - outputs, atol=0.02 * np.ptp(far - outputs)
    )


def test_what_no_spin_mends_has_no_critical_spin(search):
    tied = tqnn.FeedForward([np.ones((2, 1))], [[0, 0]])
    assert tqnn.critical_spin(tied, X, effort=0.02).interval[1] == math.inf
    options = {"task": "regression", "effort": 0.02, "method": "semiclassical"}
    assert tqnn.critical_spin(LINK, X, clip=0.3, **options) == math.inf


def test_clipping_stops_the_critical_spin_from_growing_with_the_data():
    rows = np.random.default_rng(0).standard_t(3, (20_000, 1))
    plain, clipped = (
        [tqnn.critical_spin(LINK, rows[:n], clip=clip, effort=0.2) for n in (500, 20_000)]
        for clip in (0, 0.02)
    )
    assert plain[1] > 3 * plain[0]
    assert clipped[1] == pytest.approx(clipped[0], rel=0.5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_regressor_has_a_tenth_of_its_variance_as_error():
    _, rows = random_model((4, 1), rows=200)
    model = MLPRegressor(hidden_layer_sizes=(8,), max_iter=20, random_state=0).fit(
        rows, rows[:, :2] + 100
    )
    found, outputs = tqnn.critical_spin(model, rows), model.predict(rows)
    shots = tqnn.quantize(model, rows, found).sample(rows, 200, seed=1)
    assert found.task == "regression"
    assert 0.07 < np.square(shots - outputs).mean() / outputs.var(axis=0).mean() < 0.105
    sweep = tqnn.spin_sweep(tqnn.quantize(model, rows), rows, outputs, spins=[found], shots=200)
    assert sweep.agreement[0] == sweep.accuracy[0] == pytest.approx(0.91, abs=0.02)
    assert sweep.limit_accuracy[0] > 0.95
    with pytest.raises(ValueError, match="use task='regression'"):
        tqnn.critical_spin(model, rows, task="classification")


def test_a_language_model_decides_at_every_position(search):
    model, rows = build("GPT-2")
    found = tqnn.critical_spin(model, rows, effort=0.03, method="semiclassical")
    shots = tqnn.quantize(model, rows, found).sample(rows, 100, seed=1, method="semiclassical")
    assert np.mean(shots.argmax(-1) == run(model, rows).argmax(-1)) == pytest.approx(0.9, abs=0.03)


def test_a_large_module_is_hosted_though_it_could_be_imported(monkeypatch):
    model, rows = random_model((8, 6, 4), rows=300)
    module, expected = model.to_torch(), tqnn.critical_spin(model, rows, method="semiclassical")
    assert tqnn.layer_critical_spins(module, rows, effort=0.1).names == ("layer 0", "layer 1")
    monkeypatch.setattr(_critical, "SMALL", 0)
    assert tqnn.layer_critical_spins(module, rows, effort=0.1).names == ("1.weight", "3.weight")
    found = tqnn.critical_spin(module, rows, method="semiclassical")
    assert found.interval[0] <= expected <= found.interval[1]


@pytest.mark.parametrize("select", [None, lambda outputs: outputs])
def test_a_loader_is_read_once_and_sampled(select):
    loader = DataLoader(TensorDataset(torch.tensor(X), torch.zeros(len(X))), batch_size=32)
    options = {"method": "semiclassical", "select": select, "effort": 0.04}
    found = tqnn.critical_spin(LINK.to_torch(), iter(loader), **options)
    assert found.interval[0] <= truth("classification", 0.9) <= found.interval[1]


def test_the_layers_spins_add_up_and_can_be_shared_out():
    model, rows = random_model((8, 24, 24, 3), "tanh", rows=100)
    options = {"task": "regression", "agreement": 0.999, "method": "semiclassical"}
    layers, whole = (
        f(model, rows, **options) for f in (tqnn.layer_critical_spins, tqnn.critical_spin)
    )
    assert layers.spins.sum() == pytest.approx(whole, rel=0.1)
    assert (layers.intervals[:, 0] <= layers.spins).all()
    q, shared = tqnn.quantize(model, rows), layers.share(3 * whole)
    assert sum(shared) == 3 * whole
    errors = [
        np.square(q.at_spin(j).sample(rows, 400, method="semiclassical") - model(rows)).mean()
        for j in (shared, whole)
    ]
    predicted = np.sum(layers.spins / shared) / np.sum(layers.spins / whole)
    assert errors[0] / errors[1] == pytest.approx(predicted, rel=0.05)
    assert errors[0] < errors[1]


def test_a_sturdy_layer_keeps_the_least_spin():
    layers = _critical.LayerSpins(tuple("abc"), np.array([0.5, 400, 1600]), np.zeros((3, 2)))
    assert layers.share(3.5) == (0.5, 1, 2)
    with pytest.raises(ValueError, match="1/2 to each of 3 layers"):
        layers.share(1)


def test_the_result_is_a_float_that_keeps_its_interval():
    found = tqnn.critical_spin(LINK, X, effort=0.02)
    copy = pickle.loads(pickle.dumps(found))
    assert isinstance(found, float)
    assert (copy, copy.interval, repr(copy)) == (found, found.interval, repr(float(found)))


@pytest.mark.parametrize(
    "option",
    [{"agreement": 1}, {"effort": 0}, {"task": "ranking"}, {"method": "fast"}, {"clip": 0.5}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tqnn.critical_spin(LINK, X, **option)


def test_a_constant_output_is_no_regression():
    with pytest.raises(ValueError, match="same on all rows"):
        tqnn.critical_spin(LINK, X[[5, 5]], task="regression")
