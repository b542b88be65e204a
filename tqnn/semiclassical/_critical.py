"""The critical spin: how classical a network has to be before its answers survive."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tqnn.models import Rows, is_stream, keep_some
from tqnn.models.hosts import Select
from tqnn.models.importers import read_model
from tqnn.neural import QuantizedModel, check_margins, classical_of, quantize_batches
from tqnn.neural.sampling import check_method
from tqnn.runtime import Floats, finite_positive, generator, progress, shared_options
from tqnn.semiclassical._misleading import warn_of_one_class, warn_of_outliers
from tqnn.semiclassical._search import Found, Scan, Steering
from tqnn.semiclassical._trials import AGREEMENT, PLENTY, SMALL, Criterion, Trials

_FIRST_SPIN, _FIRST_LAYER_SPIN = 256, 4
# A layer gets this share of the trials of the whole model.
_LAYER_SHARE = 1 / 8


class CriticalSpin(float):
    """J*, as a float that says how sure it is.

    Attributes
    ----------
    interval : (float, float)
        It holds the true value in at least about 19 of 20 searches.
    shots : int
        How many were drawn in all.
    method, task : str
        Those that were given or chosen.
    """

    interval: tuple[float, float]
    shots: int
    method: str
    task: str


@dataclass(frozen=True, eq=False)
class LayerSpins:
    """The critical spin of each layer while all others are classical. The largest is most fragile.

    Attributes
    ----------
    names : tuple of str
        Of the layers, in the order of ``QuantizedModel.spins``.
    spins : ndarray, shape (layers,)
        Their critical spins.
    intervals : ndarray, shape (layers, 2)
        The 95% interval of each.
    """

    names: tuple[str, ...]
    spins: Floats
    intervals: Floats

    def share(self, total: float) -> tuple[float, ...]:
        """Divide a total among the layers' spins, so that their noise together is least.

        A layer at spin J adds J* / J of the variance that can be borne. For a given sum of the
        spins, the sum of those shares is least if each spin is in proportion to the root of its J*.

        Parameters
        ----------
        total : float
            The sum of the spins: at least 1/2 for each layer.

        Returns
        -------
        tuple of float
            A half-integer for each layer, for ``at_spin``.
        """
        halves = math.floor(2 * finite_positive(total, "total"))
        if halves < len(self.spins):
            raise ValueError(
                f"total must give 1/2 to each of {len(self.spins)} layers, not {total}"
            )
        if not np.isfinite(self.spins).all():
            raise ValueError(f"no spin is enough for {self.names[self.spins.argmax()]}")
        roots = np.sqrt(self.spins)
        # The sturdiest layers may deserve less than the least spin, and the rest pay for that.
        ordered = np.sort(roots)
        rate = np.min((halves - np.arange(len(roots))) / ordered[::-1].cumsum()[::-1])
        ends = np.floor(np.cumsum([0, *np.maximum(rate * roots, 1)]) + 1e-3)
        return tuple((np.diff(ends) / 2).tolist())


@shared_options
def critical_spin(
    model: object,
    X: Any,
    seed: int | None = 0,
    *,
    method: str | None = None,
    backend: str = "numpy",
    agreement: float = AGREEMENT,
    task: str | None = None,
    effort: float = 1.0,
    clip: float = 0.0,
    headroom: float = 0.0,
    select: Select = None,
) -> CriticalSpin:
    """The least half-integer spin at which one shot gives the model's answers on ``X``.

    A warning says when the result misleads: if 90% of the rows have one class, or if a few outlying
    rows double it.

    Parameters
    ----------
    model : object
        Any that :func:`quantize` takes.
    X : array_like, dict, tuple or DataLoader
        The inputs on which it is calibrated and measured.
    method : {"exact", "semiclassical", "expansion"} or None
        How shots are drawn; see :meth:`QuantizedModel.sample`. None is exact for a small model. The
        third is quick, for a chain of dense layers: it uses the :func:`output_moments`.
    agreement : float
        The share of decisions in which a shot must have the model's class. In regression, a shot's
        mean squared distance from the output may be ``1 - agreement`` times the output's variance.
    task : {"classification", "regression"} or None
        None is classification, if the model has classes.
    effort : float
        Multiplies the shots for each spin: 8192 for a small model, and some hundreds for a large
        one. Four times the effort halves the interval.
    clip, headroom : float
        Of the calibration; see :func:`quantize`.
    select : callable, str, int or None
        Picks the output; see :func:`quantize`.

    Returns
    -------
    CriticalSpin
        A float with an ``interval``. It is infinite if no spin up to 2**30 succeeds, as when the
        model's outputs tie.

    Examples
    --------
    >>> from tqnn import FeedForward
    >>> found = critical_spin(FeedForward([[[1.0]]], [[0.0]]), [[-1], [1]])
    >>> found, found.interval
    (0.5, (0.5, 0.5))
    """
    criterion = Criterion(seed, method, backend, agreement, task, effort)
    q, rows = _calibrated(model, X, criterion, clip, headroom, select)
    found = search(trials := Trials(q, rows, criterion))
    warn_of_one_class(trials)
    if not (clip or headroom or is_stream(X)):
        warn_of_outliers(found, q, rows, trials)
    return found


@shared_options
def layer_critical_spins(
    model: object,
    X: Any,
    seed: int | None = 0,
    *,
    method: str | None = None,
    backend: str = "numpy",
    agreement: float = AGREEMENT,
    task: str | None = None,
    effort: float = 1.0,
    clip: float = 0.0,
    headroom: float = 0.0,
    select: Select = None,
) -> LayerSpins:
    """The critical spin of each layer, if it alone is spins and the others stay classical.

    Parameters
    ----------
    model : object
        Any that :func:`quantize` takes.
    X : array_like, dict, tuple or DataLoader
        The inputs on which it is calibrated and measured.
    method, agreement, task, effort, clip, headroom, select : optional
        See :func:`critical_spin`. A layer gets an eighth of the shots of the whole model.

    Returns
    -------
    LayerSpins
        The layers' names, critical spins and intervals. Its ``share`` divides a total spin.

    Examples
    --------
    >>> from tqnn import FeedForward
    >>> model = FeedForward([[[1.0]], [[1.0]]], [[0.0], [0.0]], "tanh")
    >>> layer_critical_spins(model, [[-1], [1]]).share(6)
    (3.0, 3.0)
    """
    criterion = Criterion(seed, method, backend, agreement, task, effort)
    trials = Trials(*_calibrated(model, X, criterion, clip, headroom, select), criterion)
    warn_of_one_class(trials)
    return search_layers(trials)


def _calibrated(
    model: object, X: Any, criterion: Criterion, clip: float, headroom: float, select: Select
) -> tuple[QuantizedModel, Rows]:
    """``X`` is read once. Of a stream, a random sample of the rows is kept."""
    margins, kept = check_margins(clip, headroom), list[Rows]()
    model = classical_of(model)
    source, batches = read_model(model, X, select, most_links=SMALL)

    def passing() -> Iterator[Rows]:
        if is_stream(X):
            most = math.ceil(criterion.effort * PLENTY)
            kept.append((yield from keep_some(batches, most, generator(criterion.seed))))
        else:
            kept.extend(batches)
            yield from kept

    return quantize_batches(source, passing(), *margins), kept[0]


def search(trials: Trials) -> CriticalSpin:
    with progress("critical spin", None) as advance:
        if trials.plentiful:
            spin, low, high = Scan(trials, advance).found()
        else:
            spin, low, high = Steering(trials, advance).found(trials.count, _FIRST_SPIN)
    found = CriticalSpin(spin)
    found.interval, found.shots = (low, high), trials.drawn
    found.method, found.task = str(trials.criterion.method), str(trials.criterion.task)
    return found


def search_spin(trials: Trials) -> float:
    """The spin alone. A small model's is quicker without its interval."""
    if not trials.plentiful:
        return float(search(trials))
    with progress("critical spin", None) as advance:
        return Scan(trials, advance).least()


def search_layers(trials: Trials) -> LayerSpins:
    check_method(str(trials.criterion.method))
    layers, found = trials.model.layers, list[Found]()
    count = max(math.ceil(_LAYER_SHARE * trials.count), trials.fewest)
    with progress("critical spin of each layer", len(layers)) as advance:
        for number in range(len(layers)):
            known = [each.spin for each in found if each.spin < math.inf]
            start = float(np.median(known[-5:] or [_FIRST_LAYER_SPIN]))
            found.append(Steering(trials, only=number).found(count, start))
            advance()
    names = tuple(getattr(layer, "name", f"layer {n}") for n, layer in enumerate(layers))
    return LayerSpins(names, np.array(found)[:, 0], np.array(found)[:, 1:])
