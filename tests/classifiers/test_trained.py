"""``SpinClassifier``: one shot at spin 1/2 classifies, and the fitted network is all it needs."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

import tqnn
from tests.storage.samples import described
from tests.support import plain_shot
from tqnn import SpinClassifier

X, Y = load_digits(return_X_y=True)
WITHOUT_TORCH = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import numpy, tqnn
model, rows = tqnn.load(sys.argv[1]), numpy.load(sys.argv[2])
print(model.predict(rows).tolist())
try:
    model.fit(rows, numpy.arange(20) % 2)
except ImportError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def fitted():
    return SpinClassifier((128, 64), 0.5, (8, 8), 0, epochs=60).fit(X[::2], Y[::2])


@parametrize_with_checks([SpinClassifier((48,), epochs=30)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_one_shot_classifies_and_an_independent_sampler_agrees(fitted):
    q, random = fitted.quantized_, np.random.default_rng(0)
    assert {j for spins in q.spins for j in spins.ravel().tolist()} == {-0.5, 0, 0.5}
    four = q.spins, q.ranges, q.scales, q.offsets
    ours = np.mean((shots := q.sample(X[1::2], 3)).argmax(axis=2) == Y[1::2])
    theirs = [plain_shot(*four, 0.5, X[1::2], random).argmax(axis=1) == Y[1::2] for _ in range(3)]
    assert ours > 0.91
    assert np.mean(theirs) == pytest.approx(ours, abs=0.015)
    np.testing.assert_array_equal(tqnn.QuantizedModel.from_spins(*four).sample(X[1::2], 3), shots)
    assert np.mean(q.classical_limit()(X[1::2]).argmax(axis=1) == Y[1::2]) > ours


def test_votes_are_those_of_exact_shots_and_help(fitted):
    many = SpinClassifier().set_params(**fitted.get_params())
    vars(many).update(vars(fitted), shots=3000)
    doubtful = X[1::2][np.argsort(fitted.predict_proba(X[1::2]).max(axis=1))[:4]]
    shots = fitted.quantized_.sample(doubtful, 3000).argmax(axis=2)
    shares = (shots[..., None] == np.arange(10)).mean(axis=0)
    np.testing.assert_allclose(many.predict_proba(doubtful), shares, atol=0.05)
    one, more = (many.set_params(shots=n).score(X[1::2], Y[1::2]) for n in (1, 15))
    assert more > one


def test_a_saved_one_predicts_without_torch(fitted, tmp_path):
    tqnn.save(fitted, path := tmp_path / "digits.tqnn")
    loaded = tqnn.load(path)
    assert described((loaded.history_, loaded.get_params())) == described(
        (fitted.history_, fitted.get_params())
    )
    np.save(rows := tmp_path / "rows.npy", X[:20])
    lines = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, path, rows], text=True)
    assert lines.splitlines()[0] == str(fitted.predict(X[:20]).tolist())
    assert "training at finite spin needs torch" in lines


@pytest.mark.parametrize("colours", [1, 3])
def test_convolutions_take_the_rows_that_fit_took(colours):
    images = X.reshape(-1, 8, 8, 1) * np.arange(1, colours + 1) - 5
    images = images.squeeze()
    model = SpinClassifier((32,), 2, None, 0, channels=(8, 8), epochs=12, batch_size=32)
    q = model.fit(images[::2], Y[::2]).quantized_
    assert [spins.shape for spins in q.spins] == [
        (8, colours, 3, 3),
        (8, 8, 3, 3),
        (32, 128),
        (10, 32),
    ]
    for rows in (images[1::2], images[1::2].reshape(898, -1)):
        found = np.mean(q.sample(rows, 1)[0].argmax(axis=1) == Y[1::2])
        assert found > model.history_[-1]["accuracy"] - 0.06 > 0.8
        assert model.score(rows, Y[1::2]) > found


def test_shifts_teach_it_moved_images():
    moved = np.roll(X[1::2].reshape(-1, 8, 8), 1, axis=2)
    models = (SpinClassifier((64,), 2, (8, 8), 0, epochs=40, shift=shift) for shift in (0, 1))
    plain, shifted = (model.fit(X[::2], Y[::2]).score(moved, Y[1::2]) for model in models)
    assert shifted > plain + 0.1


def test_a_table_keeps_its_names_labels_and_units():
    table, y = load_wine(return_X_y=True, as_frame=True)
    table, y = table.assign(year=1e9 + y.index % 3, blank=7), y.map({0: "x", 1: "y", 2: "z"})
    model = SpinClassifier(64, random_state=0, epochs=100).fit(table[::2], y[::2])
    assert model.score(table[1::2], y[1::2]) > 0.88
    assert model.quantized_.ranges[0][0].tolist() == table[::2].min().tolist()
    assert tqnn.finetune(model.quantized_, table, y, epochs=1).spin == 0.5
    with pytest.raises(ValueError, match="fitted on the order"):
        model.quantized_.sample(table[table.columns[::-1]])


def test_a_penalty_learns_a_sparse_graph_and_the_history_follows_it(fitted):
    model = SpinClassifier((128, 64), 0.5, (8, 8), 0, epochs=60, penalty=5e-4).fit(X[::2], Y[::2])
    last, topology = model.history_[-1], model.quantized_.topology()
    assert last["epoch"] == 60
    assert (last["links"], last["components"], last["cycles"]) == (topology.links, *topology.betti)
    assert 2 * last["total_spin"] == last["links"] < 0.3 * fitted.history_[-1]["links"]
    assert model.score(X[1::2], Y[1::2]) > 0.88
    for before, after in zip(model.history_, model.history_[1:], strict=False):
        assert after["links"] - before["links"] == after["switched_on"] - after["switched_off"]
    assert model.history_[20]["switched_on"] > 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hidden": (4, 0)}, "each size in hidden must be at least 1"),
        ({"channels": (4,)}, "channels needs images"),
        ({"shift": 1}, "shift needs images"),
        ({"spin": 0.1}, "at least 1/2"),
        ({"shots": 0}, "shots must be at least 1"),
        ({"hidden": (10**6, 10**6)}, "fewer neurons"),
    ],
)
def test_bad_parameters_are_named_and_leave_it_unfitted(parameters, message):
    model = SpinClassifier(**parameters)
    with pytest.raises((ValueError, tqnn.TooExpensiveError), match=message):
        model.fit(X[:20], Y[:20])
    assert not hasattr(model, "n_features_in_")


def test_a_network_that_was_moved_to_other_spins_is_saved_so(tmp_path):
    X = np.random.default_rng(0).random((12, 3))
    model = tqnn.SpinClassifier((4,), epochs=2).fit(X, np.arange(12) % 3)
    model.quantized_ = model.quantized_.at_spin([1, 3])
    tqnn.save(model, tmp_path / "model.tqnn")
    assert np.array_equal(
        tqnn.load(tmp_path / "model.tqnn").predict_proba(X), model.predict_proba(X)
    )


@pytest.mark.parametrize("image_shape", [None, (2, 3)])
def test_constant_features_have_no_links(image_shape):
    X = np.c_[np.random.default_rng(0).random((200, 2)), np.tile([0, 0.3, 1, 1], (200, 1))]
    y = X[:, 0] > X[:, 1]
    model = tqnn.SpinClassifier((16,), 4, image_shape, 0, epochs=60).fit(X, y)
    assert not model.quantized_.spins[0][:, 2:].any()
    assert np.mean(model.quantized_.classical_limit()(X).argmax(axis=1) == y) > 0.9
    with pytest.raises(TypeError, match="pass its quantized_"):
        tqnn.finetune(model, X, y)
