"""Arrays of data in the form that a user's own model takes."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tqnn.datasets import Dataset
from tqnn.models import Model, check_order, spread_rows
from tqnn.models.hosts import Select
from tqnn.models.importers import read_model
from tqnn.runtime import Floats, finite_positive, real_array
from tqnn.semiclassical import SMALL
from tqnn.workflows._data import channels_last
from tqnn.workflows._labels import matched
from tqnn.workflows._profile import accuracy

_TRIED_ROWS, _TRIED_LINKS = 1000, 2**38
# The accuracy that a less likely form of the data must gain before it is taken.
_CLEAR_GAIN = 0.03


@dataclass(frozen=True, eq=False)
class Form:
    """A model gets (x / scale - mean) / std, with one mean and std or one for each channel."""

    scale: float | None
    mean: Floats
    std: Floats
    channels_first: bool = False

    @classmethod
    def of(cls, scale: float | None, mean: Any, std: Any) -> "Form":
        mean, std = np.ravel(real_array(mean, "mean")), np.ravel(real_array(std, "std"))
        if not (std > 0).all():
            raise ValueError(f"std must be positive, not {std.tolist()}")
        return cls(None if scale is None else finite_positive(scale, "scale"), mean, std)

    def inputs(self, data: Dataset) -> Floats:
        """Rows or images, from data that has any channels last."""
        X = data.X.reshape(len(data.X), *data.image_shape or (-1,))
        if X.dtype.kind not in "iu" or self.scale not in (None, 1) or self.standardises:
            X = self._scaled(X)  # Otherwise they may be tokens.
        if self.channels_first:
            return np.moveaxis(X, -1, 1) if X.ndim > 3 else X[:, None]
        return X

    @property
    def standardises(self) -> bool:
        return bool(self.mean.any() or (self.std != 1).any())

    def _scaled(self, stored: NDArray[Any]) -> Floats:
        X = np.divide(stored, self.scale or 1, dtype=np.float64)
        count = 1 if X.ndim == 3 else X.shape[-1]
        for name, values, apply in (("mean", self.mean, np.subtract), ("std", self.std, np.divide)):
            if len(values) not in (1, count):
                raise ValueError(
                    f"{name} has {len(values)} numbers, for {count} channels or columns"
                )
            apply(X, values, out=X)
        return np.asarray(X)

    def applied(self, source: Model, data: Dataset) -> Dataset:
        """Its ``X`` holds the model's rows."""
        X = self.inputs(data)
        return Dataset(source.rows(X), data.y, X.shape[1:] if X.ndim > 2 else None)

    def __str__(self) -> str:
        words = f"divided by {self.scale:g}" if self.scale != 1 else "unscaled"
        if self.standardises:
            mean, std = (", ".join(f"{v:g}" for v in array) for array in (self.mean, self.std))
            words += f", less a mean of {mean} and over a deviation of {std}"
        return words + ", with their channels first" * self.channels_first


class Trial(NamedTuple):
    """A model, and its training accuracy on data in this form."""

    source: Model
    form: Form
    accuracy: float


def settle(
    model: Any,
    train: Dataset,
    test: Dataset,
    form: Form,
    task: str | None = None,
    select: Select = None,
) -> tuple[Trial, Dataset, Dataset]:
    """Read the model, and put the data in the form in which its training accuracy is best."""
    stored, train, test = train.image_shape, channels_last(train), channels_last(test)
    numbers = np.unique(spread_rows(np.arange(len(train.X)), _TRIED_ROWS))
    layouts = [False, True] if len(train.image_shape or ()) == 2 else [False]
    if colours := len(train.image_shape or ()) == 3:
        layouts = [stored != train.image_shape, stored == train.image_shape]
    scales = [form.scale] if form.scale else _likely_scales(train)
    trials, errors = list[Trial](), []
    for first in layouts:
        if trials and not colours:  # A grey image gets an axis for its channel only in need.
            break
        forms = [replace(form, scale=scale, channels_first=first) for scale in scales]
        try:
            inputs = forms[0].inputs(train.take(numbers))
            source, _ = read_model(model, inputs, select, most_links=SMALL)
            check_order(source.columns, train.feature_names)
            source, sample, _ = matched(source, train, test, task)
            sample = sample.take(numbers[:: 1 + len(numbers) * source.links // _TRIED_LINKS])
            source.outputs(source.rows(inputs[:2]))
            for each in forms:
                trials.append(Trial(source, each, accuracy(source, each.applied(source, sample))))
        except ValueError as error:
            errors.append(error)
    if not trials:
        raise next((e for e in errors if " shape " not in str(e)), errors[0])
    chosen = _choose(trials, sample)
    parts = matched(chosen.source, train, test, task)[1:]
    train, test = (chosen.form.applied(chosen.source, part) for part in parts)
    return chosen, train, test


def _likely_scales(data: Dataset) -> list[float]:
    """Bytes of images are mostly divided by 255, and other data is stored as the model saw it."""
    largest = 255.0 if data.X.dtype == np.uint8 else float(np.abs(data.X).max())
    if data.image_shape and data.X.dtype == np.uint8:
        return [largest, 1.0]
    return [1.0, largest] if data.image_shape or data.X.dtype.kind in "iu" else [1.0]


def _choose(trials: list[Trial], sample: Dataset) -> Trial:
    if sample.y is None:
        return trials[0]
    guessing, score = 0.0, "R²"
    if trials[0].source.classes is not None:
        guessing, score = (
            np.unique(sample.y, return_counts=True)[1].max() / sample.y.size,
            "accuracy",
        )
    chosen, best = trials[0], max(trials, key=lambda trial: trial.accuracy)
    if best.accuracy > chosen.accuracy + _CLEAR_GAIN:
        warnings.warn(
            f"the inputs are taken {best.form}: the training {score} is then {best.accuracy:.3f}, "
            f"and {chosen.accuracy:.3f} if they are {chosen.form}",
            stacklevel=5,
        )
        chosen = best
    if chosen.accuracy < guessing + (1 - guessing) / 4:
        warnings.warn(
            f"the model's training {score} is only {chosen.accuracy:.3f}: check scale, mean and "
            "std, and that its outputs are in the order of the sorted labels",
            stacklevel=5,
        )
    return chosen
