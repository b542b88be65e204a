"""An export of skl2onnx is the model that it was made from."""

import numpy as np
import pandas as pd
import pytest
from onnx import helper
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import tqnn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, y = load_iris(return_X_y=True)
SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 5, "random_state": 0}
CLASSIFIERS = [LogisticRegression(max_iter=20), Perceptron(), MLPClassifier(**SMALL)]
NAMES = np.array(["sétosa", "b", "c"])
LABELS = {"three": 3 * y - 1, "two": 5 + (y == 1), "three names": NAMES[y], "names": NAMES[y // 2]}
SCALERS = [
    [StandardScaler()],
    [StandardScaler(with_mean=False), StandardScaler(with_std=False)],
    [MinMaxScaler((-1, 2))],
    [make_pipeline(MaxAbsScaler(), RobustScaler())],
]


def assert_same(model, rows, target, **options):
    model = clone(model).fit(rows, target)
    export = to_onnx(model, rows[:1], options=options or None)
    before = export.SerializeToString()
    direct, through = tqnn.quantize(model, rows), tqnn.quantize(export, rows)
    assert export.SerializeToString() == before
    assert repr(direct.classical_limit()) == repr(through.classical_limit())
    assert all(map(np.array_equal, direct.spins, through.spins))
    found, expected = (q.classical_limit()(rows) for q in (through, direct))
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
    assert np.array_equal(direct._model.classes, through._model.classes)
    return through


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_a_classifier_keeps_its_spins_and_classes(model, labels, dtype, zipmap):
    assert_same(model, X.astype(dtype), LABELS[labels], zipmap=zipmap)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_a_regression_and_several_labels_have_no_classes(activation, dtype):
    rows, options = X.astype(dtype), SMALL | {"activation": activation}
    assert_same(MLPRegressor(**options), rows, y)
    assert_same(MLPRegressor(**options), rows, X[:, :3])
    assert_same(MLPClassifier(**options), rows, np.c_[y > 0, y > 1] * 1, zipmap=False)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("scalers", SCALERS)
def test_scalers_are_folded(scalers, dtype):
    for last in [*CLASSIFIERS, MLPRegressor(**SMALL)]:
        assert_same(make_pipeline(*scalers, last), (10 * X).astype(dtype), y // 2)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_table_keeps_the_order_of_its_columns(dtype):
    table = pd.DataFrame(X.astype(dtype), columns=["2 (cm)", "c", "b", "a b"]).astype({"c": "i8"})
    for last in [*CLASSIFIERS, MLPRegressor(**SMALL)]:
        q = assert_same(make_pipeline(StandardScaler(), last), table, y)
        with pytest.raises(ValueError, match="order"):
            q.sample(table[["a b", "c", "b", "2 (cm)"]])


def test_raw_scores_and_a_list_of_classes_change_nothing():
    options = {"raw_scores": True, "zipmap": False, "output_class_labels": True}
    assert_same(CLASSIFIERS[0], X.astype("f4"), y // 2, **options)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (DecisionTreeClassifier(), "TreeEnsembleClassifier"),
        (SVC(), "SVMClassifier"),
        (GaussianNB(), ""),
        (LinearRegression(), "LinearRegressor"),
    ],
)
def test_other_estimators_are_refused_by_name(model, name):
    with pytest.raises(ValueError, match=f"no dense or convolutional layer.*{name}"):
        tqnn.quantize(to_onnx(model.fit(X, y), X[:1].astype("f4")), X)


@pytest.mark.parametrize("scaler", [Normalizer(), MinMaxScaler(clip=True)])
def test_a_pipeline_that_is_not_linear_is_hosted(scaler):
    model = make_pipeline(scaler, Perceptron()).fit(X, y)
    export = to_onnx(model, X[:1].astype("f4"))
    with pytest.raises(ValueError, match="select='output_probability'"):
        tqnn.quantize(export, X)
    shot = tqnn.quantize(export, X, 1e12, select="output_probability").sample(X, 1)[0]
    np.testing.assert_allclose(shot, model.decision_function(X), atol=1e-3)


def test_an_output_that_is_not_made_from_the_scores_is_not_dropped():
    export = to_onnx(Perceptron().fit(X, y), X[:1])
    export.graph.node.append(helper.make_node("Relu", ["X"], ["other"]))
    export.graph.output.append(helper.make_empty_tensor_value_info("other"))
    with pytest.raises(ValueError, match=r"no one tensor.*other"):
        tqnn.quantize(export, X)
