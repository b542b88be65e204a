"""The words of the classification report, around its figures."""

from typing import Any

import numpy as np

from tqnn.classifiers import SemiclassicalPerceptron
from tqnn.runtime import Floats
from tqnn.workflows._comparison import MOST_CORRELATED, TITLES
from tqnn.workflows._records import Record
from tqnn.workflows.reports import _class_plots as plots
from tqnn.workflows.reports._class_names import printable, short_names
from tqnn.workflows.reports._page import Page

_DETAILED = ("paper", "tqnn")


def class_report(found: Record, paper: SemiclassicalPerceptron, weights: dict[str, Floats]) -> Page:
    """The page of a found. It draws the ``paper``'s states, and the linear ``weights``."""
    name = found.data.name
    page = Page(f"Classifiers on {name}")
    _opening(page, found)
    _classes(page, found)
    _states(page, paper)
    _weights(page, found, weights, paper.image_shape)
    _curves(page, found)
    return page


def _opening(page: Page, found: Record) -> None:
    page.text(
        f"Each classifier saw {found.data.train:,} examples and was tested on "
        f"{found.data.test:,} others (seed {found.seed}). The paper's perceptron is that "
        "of Marcianò and others (arXiv:2210.13741): one coherent state for each class, with its "
        "own mean and variance on each link. Sharing the variances between the classes, or a whole "
        "covariance, makes it linear; classically that is linear discriminant analysis. "
        "TQNNClassifier is tqnn's own: a superposition of coherent states for each class, with "
        "coefficients from one linear solve, which classically is a radial-basis-function network. "
        "None of those uses gradient descent, as the trained perceptron, a softmax layer, does."
    )
    theory = "for SU(2)" if found.level is None else f"at level {found.level}"
    page.text(
        f"FusionClassifier is trained by gradients too. Its features turn gates on {found.strands} "
        f"strands {theory}, and its class is the likeliest outcome of measuring their charges."
        if found.strands
        else "FusionClassifier is left out, since there are too many classes or features for it."
    )
    rows = []
    for key, scores in found.models.items():
        numbers = scores.accuracy, scores.f1.mean(), scores.accuracy_by_noise[3]
        rows.append([TITLES[key], *(f"{number:.4f}" for number in numbers)])
    page.table(["", "accuracy", "mean F1", f"at noise {found.noise[3]}"], rows, summary=True)
    if "shared_covariance" not in found.models:
        page.text(f"With over {MOST_CORRELATED} features, the shared covariance is left out.")


def _classes(page: Page, found: Record) -> None:
    page.heading("Class by class")
    page.text(
        "Precision is the share of a class's predictions that are right, recall the share of its "
        "examples that are found, and F1 their harmonic mean. A share of nothing counts as 0."
    )
    names = [printable(str(name)) for name in found.classes]
    for key in _DETAILED:
        scores, rows = found.models[key], []
        for place, name in enumerate(names):
            numbers = (f"{s[place]:.4f}" for s in (scores.precision, scores.recall, scores.f1))
            rows.append([f"class {name}", *numbers, f"{scores.confusion[place].sum():,}"])
        page.table([TITLES[key], "precision", "recall", "F1", "examples"], rows, summary=True)
    pairs = zip(names, short_names(found.classes), strict=True)
    if changed := [[name, short] for name, short in pairs if name != short]:
        page.table(["class", "in the figures"], changed)
    page.figure(
        plots.confusions(found, _DETAILED),
        "Confusion matrices",
        "A row holds the test examples of one class. Whatever lies off the diagonal is an error.",
    )


def _states(page: Page, paper: SemiclassicalPerceptron) -> None:
    notes = "Each feature is one link."
    if paper.image_shape:
        notes = (
            "A pixel is a hexagon, and each row is half a step right of the one above, so the "
            "pictures lean. A link's colour is the mean of the two pixels beside it."
        )
    notes += _omissions(paper.image_shape, plots.MOST_STATES, len(paper.classes_))
    page.heading("Each class's state")
    page.text(
        f"The paper's perceptron keeps two numbers for each of {paper.means_.shape[1]:,} links "
        "and each class: where the coherent state peaks, and how wide it is."
    )
    page.figure(plots.states(paper, paper.means_, "mean colour"), "Mean colours", notes)
    page.figure(
        plots.states(paper, np.sqrt(paper.variances_), "standard deviation"),
        "Standard deviations of the colours",
        f"A darker link tolerates more. Every variance has {paper.smoothing} added, so that none "
        "is zero.",
    )


def _weights(page: Page, found: Record, weights: dict[str, Floats], shape: Any) -> None:
    cosines = (f"{c:.2f} with a {TITLES[key]}" for key, c in found.weight_cosines.items())
    page.heading("Weights without training")
    page.text(
        "When the classes share their variances, the logarithm of an amplitude is linear in the "
        "input, up to a term that all classes share. Its coefficients are a perceptron's weights. "
        "In units of each feature's spread, the cosine of their angle to the trained weights is "
        f"{' and '.join(cosines)}."
    )
    page.figure(
        plots.weights(weights, found.classes, shape),
        "Recovered and trained weights",
        "Blue speaks for the class and orange against it. The mean over the classes is taken out, "
        "and each row has its own scale. Training has no regulariser, so it can leave large "
        "weights on features that seldom vary."
        + _omissions(shape, plots.MOST_WEIGHTS, len(found.classes)),
    )


def _curves(page: Page, found: Record) -> None:
    scores = found.models
    noisiest = max(scores, key=lambda key: scores[key].accuracy_by_noise[-1])
    smallest = max(scores, key=lambda key: scores[key].accuracy_by_size[0])
    page.heading("Noise, and fewer examples")
    page.text(
        f"At the strongest noise the best is the {TITLES[noisiest]}, with "
        f"{scores[noisiest].accuracy_by_noise[-1]:.3f}. From {found.sizes[0]:,} examples the "
        f"best is the {TITLES[smallest]}, with {scores[smallest].accuracy_by_size[0]:.3f}."
    )
    page.figure(
        plots.curves(found),
        "Accuracy against noise and against the size of the training set",
        "Left: Gaussian noise is added to each test value, which is then clipped to the training "
        "range; the training set stays clean. Right: nested samples that keep the classes' "
        "proportions. Each point is one draw, which all classifiers share.",
    )


def _omissions(shape: Any, most: int, classes: int) -> str:
    """What a figure of images of that shape, with room for ``most`` classes, leaves out."""
    text = " The channels are averaged." * (len(shape or ()) == 3)
    return text + f" The first {most} of {classes} classes are drawn." * (classes > most)
