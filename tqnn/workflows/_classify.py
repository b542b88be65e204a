"""Fit tqnn's classifiers and a trained perceptron, compare them, and write a report."""

import os
from typing import Any

from tqnn.runtime import generator, integer, shared_options, silence
from tqnn.workflows._comparison import compare
from tqnn.workflows._data import Data, load_scaled
from tqnn.workflows._output import check_job, write_report
from tqnn.workflows.reports import class_report

# An entry of each of five confusion matrices, as an array, a list and text.
_CONFUSION_BYTES = 250


@shared_options
def classify(
    data: Data = None,
    *,
    label: str | int | None = None,
    out: str | os.PathLike[str] = "tqnn-classes",
    seed: int = 0,
    backend: str = "numpy",
    progress: bool = True,
    level: int | None = None,
) -> dict[str, Any]:
    """Compare tqnn's classifiers with a trained perceptron, as ``tqnn classify`` does.

    Parameters
    ----------
    data : path, Dataset, (X, y) or None
        A path that :func:`read_dataset` takes, what it returned, or a pair of arrays. None is
        scikit-learn's digits. Without a test set of its own, a quarter is held out.
    label : str, int or None
        A table's column of labels, by name or by position. None is the last.
    out : path
        The folder that gets ``results.json`` and ``index.html`` at the end. Only tqnn's own files
        are replaced.
    seed : int
        All randomness comes from it.
    level : int or None
        That of the :class:`FusionClassifier`, at least 2. None is SU(2).

    Returns
    -------
    dict
        What ``results.json`` holds. Under "models" are each classifier's accuracy, its scores by
        class, its confusion matrix, and its accuracy against noise and the size of the sample.

    Examples
    --------
    >>> list(classify(out="report")["models"])  # doctest: +SKIP
    ['paper', 'shared_variance', 'shared_covariance', 'tqnn', 'trained', 'fusion']
    """
    out, seed = check_job(out, seed, backend)
    level = None if level is None else integer(level, "level", least=2)
    with silence(not progress):
        split = load_scaled(data, generator(seed), label=label, pair_bytes=_CONFUSION_BYTES)
        found, paper, weights = compare(split, seed, backend, level)
        return write_report(out, found, class_report(found, paper, weights))
