"""What the classifiers share: the Born rule, and scikit-learn's conventions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tqnn.classifiers._inputs import Rows, Shape, further_rows
from tqnn.runtime import Floats


class BornClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A class's probability is proportional to the square of its amplitude."""

    classes_: NDArray[Any]
    _shape: Shape | None

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row.

        Parameters
        ----------
        X : array_like
            Rows or images like those of ``fit``.

        Returns
        -------
        ndarray, shape (rows,)
            Labels from ``classes_``.
        """
        best = self._scores(self._rows(X)).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_log_proba(self, X: Any) -> Floats:
        """Logarithms of the probabilities, which do not underflow.

        Parameters
        ----------
        X : array_like
            Rows or images like those of ``fit``.

        Returns
        -------
        ndarray, shape (rows, classes)
            In the order of ``classes_``.
        """
        return np.asarray(log_softmax(2 * self._scores(self._rows(X)), axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, by the Born rule.

        Parameters
        ----------
        X : array_like
            Rows or images like those of ``fit``.

        Returns
        -------
        ndarray, shape (rows, classes)
            In the order of ``classes_``.
        """
        return np.exp(self.predict_log_proba(X))

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return further_rows(self, X, self._shape)

    def _scores(self, rows: Rows) -> Floats:
        """Half the logarithm of each probability, up to one constant for each row."""
        raise NotImplementedError


def distinct_classes(y: Any) -> NDArray[Any]:
    classes: NDArray[Any] = np.unique(y)
    if len(classes) < 2:
        raise ValueError(f"a classifier needs at least two classes, and got {len(classes)} class")
    return classes
