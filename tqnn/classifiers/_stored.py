"""The fields of a saved estimator, each declared once for writing and for reading.

A declaration fills a blank estimator from a ``form``, field by field in the order of the file.
``form.array(name, dtype, shape)`` and its kin check a field, return it, and set the attribute that
``at`` names, by default ``name``. Where no attribute is the field as it stands, ``at`` is a
function that finds it in a fitted estimator, and the declaration sets what follows from it.

What a fit solved for is stored and not solved again, which could change its last bits.
"""

import math
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tqnn.classifiers import _encoders as encoders
from tqnn.classifiers._classifier import TQNNClassifier, class_slices
from tqnn.classifiers._fusion import FusionClassifier
from tqnn.classifiers._inputs import LARGEST, Range, Shape
from tqnn.classifiers._lattices import honeycomb_links
from tqnn.classifiers._moments import Moments
from tqnn.classifiers._perceptron import VARIANCES, SemiclassicalPerceptron
from tqnn.classifiers._trained import SpinClassifier
from tqnn.neural import check_spin, unwrap

Form: TypeAlias = Any
"""One of the two in ``tqnn.storage``, which read a file and write one."""

ENCODERS: dict[str, type[encoders.Encoder]] = {
    "feature_encoder": encoders.FeatureEncoder,
    "grid_encoder": encoders.GridEncoder,
    "honeycomb_encoder": encoders.HoneycombEncoder,
    "oriented_encoder": encoders.OrientedEncoder,
    "patch_amplitude_encoder": encoders.PatchAmplitudeEncoder,
}
ESTIMATORS: dict[str, type] = {
    "fusion_classifier": FusionClassifier,
    "semiclassical_perceptron": SemiclassicalPerceptron,
    "spin_classifier": SpinClassifier,
    "tqnn_classifier": TQNNClassifier,
    **ENCODERS,
}
"""By the names that files give them, for good."""
_SPIN_HISTORY: dict[str, type] = {
    "epoch": np.int64,
    "loss": np.float64,
    "accuracy": np.float64,
    "links": np.int64,
    "total_spin": np.float64,
    **dict.fromkeys(("components", "cycles", "switched_on", "switched_off"), np.int64),
}
_SETTINGS: dict[type, tuple[str, ...]] = {
    encoders.OrientedEncoder: ("blocks", "orientations"),
    encoders.PatchAmplitudeEncoder: ("size", "max_color"),
}


def declare_fields(form: Form, estimator: Any) -> None:
    """Go through all that a fit has left in the estimator."""
    features = form.integer("n_features", least=1, at="n_features_in_")
    names = form.labels("feature_names", features, optional=True, at=_feature_names)
    if names is not None:
        form.require(all(isinstance(name, str) for name in names), "feature_names", "be text")
        estimator.feature_names_in_ = names
    shape = form.integers("image_shape", least=1, optional=True, at="_shape")
    if shape is not None:
        rule = f"be a height, a width and channels that make {features} features"
        form.require(len(shape) == 3 and math.prod(shape) == features, "image_shape", rule)
    if isinstance(estimator, encoders.Encoder):
        _encoder(form, estimator, features, shape)
        return
    classes = form.labels("classes", at="classes_")
    ascending = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
    form.require(ascending, "classes", "be two or more labels, in ascending order")
    if isinstance(estimator, TQNNClassifier):
        _classifier(form, estimator, features, len(classes))
    elif isinstance(estimator, FusionClassifier):
        _fusion(form, estimator, features, len(classes))
    elif isinstance(estimator, SpinClassifier):
        _trained(form, estimator, features, len(classes))
    else:
        _perceptron(form, estimator, features, len(classes))


def _encoder(form: Form, encoder: encoders.Encoder, features: int, shape: Shape | None) -> None:
    for_images = isinstance(encoder, encoders.ImageEncoder)
    form.require(bool(shape) == for_images, "image_shape", "be given for images alone")
    _range(form.part("_range", Range), features, shape)
    group, names = form.group("settings"), _SETTINGS.get(type(encoder), ())
    settings = {
        name: group.integer(name, at=lambda fitted, place=place: fitted._settings[place])
        for place, name in enumerate(names)
    }
    encoder._settings = type(encoder)(**settings)._check_settings()
    links = encoder._link_count()
    form.integer("n_links", least=max(links, 1), most=links, at="_n_features_out")
    if output := form.text("output", ("default", "pandas", "polars"), optional=True, at=_output):
        encoder.set_output(transform=output)


def _classifier(form: Form, model: TQNNClassifier, features: int, classes: int) -> None:
    encoder = form.encoder("encoder", at="encoder_")
    form.require(encoder.n_features_in_ == features, "encoder/n_features", f"be {features}")
    links = encoder._n_features_out
    form.array("mean", np.float64, (links,), at="_mean")
    modes = form.array("projection", np.float64, (links, None), at="_projection").shape[1]
    form.require(modes, "projection", "have a mode")
    form.reserve("states")  # It comes ahead of the field that gives its shape.
    shares = form.integers("states_per_class", least=1, at=_states_per_class)
    form.require(len(shares) == classes, "states_per_class", f"list {classes} classes")
    form.array("states", np.float64, (states := sum(shares), modes), at="_states")
    model._state_groups = class_slices(np.array(shares))
    form.reserve("weights")
    if form.array("constants", np.float64, (classes,), optional=True, at="_constants") is None:
        form.array("weights", np.float64, (states,), least=0, at="_weights")
    else:
        form.array("weights", np.float64, (states, classes), at="_weights")


def _fusion(form: Form, model: FusionClassifier, features: int, classes: int) -> None:
    """The circuit is that of the fit, which ``set_params`` may have left behind."""
    _range(form.part("_range", Range), features, model._shape)
    strands = form.integer("strands", least=4, most=2**20, at=lambda fitted: fitted._paths.strands)
    level = form.integer("level", least=1, optional=True, at=lambda m: m._paths.theory.level)
    gates = len(
        form.array("features", np.int64, (None,), least=0, most=features - 1, at="_features")
    )
    form.array("line", np.float64, (2, gates), least=-LARGEST, most=LARGEST, at="_line")
    form.integer("cut", most=strands, at="cut_")
    model._build(strands, level, gates, "numpy")
    shape = (model.circuit_.dimension,)
    form.array("path_classes", np.int64, shape, least=0, most=classes - 1, at="path_classes_")


def _trained(form: Form, model: SpinClassifier, features: int, classes: int) -> None:
    network = unwrap(form.quantized("network", at="quantized_")).whole("a classifier")
    fits = (network.features, network.output_count) == (features, classes)
    form.require(fits, "network", f"take {features} features to {classes} classes")
    same = np.array_equal(np.asarray(network.classes), model.classes_)
    form.require(same, "network", "have the classifier's classes")
    form.integer("seed", at="_seed")
    _history(form, model, _SPIN_HISTORY)


def _history(form: Form, model: Any, columns: dict[str, type]) -> None:
    """The rows of ``history_``, column by column."""
    form, found, length = form.group("history"), list[Any](), None
    for name, kind in columns.items():
        column = partial(_column, name, kind)
        found.append(form.array(name, kind, (length,), at=column).tolist())
        length = len(found[0])
    model.history_ = [dict(zip(columns, row, strict=True)) for row in zip(*found, strict=True)]


def _column(name: str, kind: type, fitted: Any) -> Any:
    return np.array([row[name] for row in fitted.history_], kind)


def _perceptron(form: Form, model: SemiclassicalPerceptron, features: int, classes: int) -> None:
    shape, square = model._shape, (features, features)
    links = honeycomb_links(shape) if shape else features
    moments = form.part("_moments", Moments)
    _range(moments.part("range", Range), features, shape)
    counts = moments.array("counts", np.int64, (classes,), least=0, most=2**62 // classes)
    form.require(counts.any(), "counts", "not all be zero")
    moments.array("feature_means", np.float64, (classes, features), at="means")
    moments.array("link_squares", np.float64, (classes, links), least=0, at="squares")
    scatter = moments.array("scatter", np.float64, square, optional=True)
    variance = form.text("variance", VARIANCES, at=_variance)
    spin = form.number("spin", optional=True, at="_spin")
    form.array("link_means", np.float64, (classes, links), at="means_")
    variances = form.array("link_variances", np.float64, (classes, links), at="variances_")
    form.require(variances.min() > 0, "link_variances", "be positive")

    model.class_count_, model._spin = counts, None if spin is None else check_spin(spin)
    model._by_class, model._precision, model._linear = variance == "class", None, None
    form.reserve("precision")
    if variance == "covariance":
        form.require(spin is None, "spin", "be null with a covariance")
        form.require(scatter is not None, "scatter", "be given with a covariance")
        form.array("precision", np.float64, square, at="_precision")
    is_linear = not (model._by_class or spin)
    has_linear = form.has("linear", at=lambda fitted: fitted._linear is not None)
    form.require(has_linear == is_linear, "linear", "agree with variance and spin")
    if has_linear:
        linear = form.group("linear")
        coef = linear.array("coef", np.float64, (classes, features), at=lambda m: m._linear[0])
        intercept = linear.array("intercept", np.float64, (classes,), at=_finite_intercept)
        model._linear = coef, np.where(counts > 0, intercept, -np.inf)
    model._lay_links(features)


def _range(form: Form, features: int, shape: Shape | None) -> None:
    form, size = form.group("range"), 1 if shape else features
    low = form.array("low", np.float64, (size,), least=-LARGEST, most=LARGEST)
    high = form.array("high", np.float64, (size,), least=-LARGEST, most=LARGEST)
    form.require((low <= high).all(), "low", "not be above high")
    form.number("precision", least=0, most=1)


def _feature_names(estimator: Any) -> Any:
    return getattr(estimator, "feature_names_in_", None)


def _output(encoder: encoders.Encoder) -> Any:
    return getattr(encoder, "_sklearn_output_config", {}).get("transform")


def _states_per_class(model: TQNNClassifier) -> list[int]:
    return [group.stop - group.start for group in model._state_groups]


def _variance(model: SemiclassicalPerceptron) -> str:
    """That of the fit, which ``set_params`` may have left behind."""
    return "class" if model._by_class else "shared" if model._precision is None else "covariance"


def _finite_intercept(model: Any) -> Any:
    return np.where(model.class_count_ > 0, model._linear[1], 0.0)
