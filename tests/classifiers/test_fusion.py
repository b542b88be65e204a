"""``FusionClassifier``: its probabilities are those of a measured circuit, and nothing else."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine, make_circles
from sklearn.utils.estimator_checks import parametrize_with_checks

import tqnn
from tqnn import FusionClassifier

X, Y = load_wine(return_X_y=True)


@parametrize_with_checks([FusionClassifier(8, gates=30, epochs=40)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_learns_the_digits():
    X, y = load_digits(return_X_y=True)
    assert (
        FusionClassifier(random_state=0, epochs=30).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        > 0.93
    )


@pytest.mark.parametrize("level", [None, 2, 3])
def test_a_class_is_an_outcome_of_the_first_charges(level, tmp_path):
    model = FusionClassifier(8, level, 0, epochs=60).fit(X[::2], Y[::2])
    assert model.score(X[1::2], Y[1::2]) > 0.88
    outcomes = model.circuit_.paths[:, : model.cut_ + 1]
    labelled = np.unique(np.column_stack([outcomes, model.path_classes_]), axis=0)
    assert len(labelled) == len(np.unique(outcomes, axis=0)) < len(outcomes)
    born = abs(model.circuit_.state(model.angles(X))) ** 2
    np.testing.assert_allclose(
        born @ np.eye(3)[model.path_classes_], model.predict_proba(X), atol=1e-13
    )
    moved = model.angles(X[:1] + np.diag(X.std(axis=0))) != model.angles(X[:1])
    assert (moved.sum(axis=0) == 1).all()
    tqnn.save(model.set_params(strands=4), tmp_path / "wine.tqnn")
    assert np.array_equal(
        tqnn.load(tmp_path / "wine.tqnn").predict_proba(X), model.predict_proba(X)
    )


def test_the_units_of_a_column_and_the_backend_do_not_matter(backend):
    given = (X, "numpy"), (X * np.logspace(-6, 6, 13) + np.logspace(-3, 9, 13), backend)
    first, second = (
        FusionClassifier(6, None, 0, gates=20, epochs=3, backend=name)
        .fit(rows, Y)
        .predict_proba(rows)
        for rows, name in given
    )
    np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"strands": 7}, "must be even"),
        ({"strands": 4}, "too few for 3 classes"),
        ({"level": 1}, "or a higher level"),
        ({"gates": 0}, "gates must be at least 1"),
        ({"strands": 80}, "fewer strands"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises((ValueError, tqnn.TooExpensiveError), match=message):
        FusionClassifier(**parameters).fit(X, Y)


def test_predictions_follow_a_backend_that_is_set_after_the_fit(backend):
    X = np.random.default_rng(0).random((12, 3))
    model = tqnn.FusionClassifier(6, gates=9, epochs=1).fit(X, np.arange(12) % 3)
    before = model.predict_proba(X)
    assert model.set_params(backend=backend).predict_proba(X) == pytest.approx(before)
    with pytest.raises(ValueError, match="backend"):
        model.set_params(backend="other").predict(X)


def test_few_features_are_read_finely_and_too_many_strands_are_refused():
    X, y = make_circles(400, noise=0.03, random_state=1)
    assert (
        tqnn.FusionClassifier(6, random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    )
    for strands in (10**4, 10**12):
        with pytest.raises(tqnn.TooExpensiveError, match="fewer strands"):
            tqnn.FusionClassifier(strands, 3).fit(X, y)
