import copy

import numpy as np
import pytest
import torch
from torch import nn

import tqnn
from tests.hosting.architectures import ARCHITECTURES, build, run


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def hosted(request):
    model, X = build(request.param)
    return model, X, tqnn.quantize(model, X, 2**24)


def test_every_matrix_outside_the_tables_is_spins(hosted):
    model, _, q = hosted
    tables = {
        f"{path}.weight" for path, part in model.named_modules() if isinstance(part, nn.Embedding)
    }
    parameters = dict(model.named_parameters(remove_duplicate=False))
    matrices = {name for name, p in parameters.items() if p.ndim > 1} - tables
    assert set(q.coverage.spins) == matrices
    assert set(q.coverage.classical) == set(parameters) - matrices
    assert all("looked up" in q.coverage.classical[name] for name in tables)
    count = sum(parameters[name].numel() for name in matrices)
    assert sum(spins.size for spins in q.spins) == count
    assert q.coverage.share == pytest.approx(count / sum(p.numel() for p in model.parameters()))


def test_the_classical_limit_is_a_module_of_the_same_kind(hosted):
    model, X, q = hosted
    limit = q.classical_limit()
    assert type(limit) is type(model)
    assert "forward" not in vars(limit)
    assert distance(run(limit, X), run(model, X)) < 1e-3
    assert distance(run(q.at_spin(1).classical_limit(), X), run(model, X)) > 1e-2


@pytest.mark.parametrize("method", ["exact", "semiclassical"])
def test_shots_come_to_the_model_at_large_spin(hosted, method):
    model, X, q = hosted
    shots, expected = q.at_spin(1e12).sample(X, 1, method=method), run(model, X)
    assert shots.shape == (1, *expected.shape)
    assert distance(shots[0], expected) < 1e-2


def test_the_calibration_rows_are_not_clipped(hosted):
    _, X, q = hosted
    assert max(q.clipped(X)) == 0


@pytest.mark.parametrize("name", ["LSTM", "GPT-2", "U-Net"])
def test_the_two_kinds_of_shot_have_the_same_moments(name):
    model, X = build(name)
    q = tqnn.quantize(model, X, 512)
    row = {key: part[:1] for key, part in X.items()} if isinstance(X, dict) else X[:1]
    exact, gaussian = (q.sample(row, 600, method=method) for method in ("exact", "semiclassical"))
    errors = np.sqrt((exact.var(axis=0) + gaussian.var(axis=0)) / 600)
    assert np.abs((exact.mean(axis=0) - gaussian.mean(axis=0)) / errors).max() < 4.5
    assert np.mean(exact.std(axis=0) / gaussian.std(axis=0)) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("name", ["EfficientNet", "GPT-2"])
def test_the_module_is_neither_changed_nor_needed_again(name):
    model, X = build(name)
    expected, state = run(model, X), copy.deepcopy(model.train().state_dict())
    seed, q = torch.get_rng_state(), tqnn.quantize(model, X, 2**24)
    q.sample(X, 1, method="semiclassical"), q.at_spin(1).classical_limit()
    assert all(part.training for part in model.modules())
    assert model.state_dict().keys() == state.keys()
    assert all(torch.equal(state[key], value) for key, value in model.state_dict().items())
    assert torch.equal(seed, torch.get_rng_state())
    for parameter in model.parameters():
        nn.init.zeros_(parameter)
    assert distance(run(q.classical_limit(), X), expected) < 1e-3


def test_a_tied_head_is_spins_and_its_table_stays_classical():
    model, X = build("GPT-2")
    limit = tqnn.quantize(model, X, 1).classical_limit()
    assert torch.equal(limit.transformer.wte.weight, model.transformer.wte.weight)
    assert not torch.equal(limit.lm_head.weight, model.lm_head.weight)
    assert model.lm_head.weight is model.transformer.wte.weight
