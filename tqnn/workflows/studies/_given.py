"""The cells of a study of the user's own trained models."""

import numbers
from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tqnn.datasets import Dataset
from tqnn.generalization.measures import MEASURES
from tqnn.models import ClassicalModel, check_order
from tqnn.models.importers import import_model
from tqnn.neural import classical_of, quantize
from tqnn.runtime import Floats, Ints, Row, real_array
from tqnn.workflows._records import plain
from tqnn.workflows.studies._cells import Cell, fingerprint
from tqnn.workflows.studies._topology import assess

Labelled: TypeAlias = Dataset | tuple[Any, Any]

_COLUMNS = ("model", "seed", "status", "rows", "data_hash", "train_error", "test_error", "gap")


def plan_given(models: Any, train: Any, test: Any, factors: Row, seed: int) -> list[Cell]:
    """A cell for each model. Models and data are read now."""
    if not isinstance(models, Mapping | list | tuple):
        raise TypeError(f"models must be a list or a dict of models, not a {type(models).__name__}")
    if not models:
        raise ValueError("models is empty")
    names: Sequence[Any] = range(len(models))
    if isinstance(models, Mapping):
        names, models = list(map(str, models)), list(models.values())
    levels = {name: _levels(name, values, len(models)) for name, values in factors.items()}
    sets = zip(_each(train, "train", len(models)), _each(test, "test", len(models)), strict=True)
    cells, faults = [], []
    for index, (name, model, parts) in enumerate(zip(names, models, sets, strict=True)):
        try:
            given = classical_of(model)
            source = import_model(given, parts[0][0])
            seen, unseen = (_checked(source, *part) for part in parts)
        except TypeError as error:
            raise TypeError(f"model {name!r}: {error}") from None
        except ValueError as error:
            faults.append(f"model {name!r}: {error}")
            context, job = fingerprint(str(error)), partial(_refuse, str(error))
        else:
            context = fingerprint(*_contents(source), *seen, *unseen)
            job = partial(_experiment, source, seen, unseen, seed)
        columns = {"model": name, **{key: values[index] for key, values in levels.items()}}
        cells.append(Cell({**columns, "seed": seed}, context, job))
    if len(faults) == len(cells):
        raise ValueError(f"no model can be measured on this data. First, {faults[0]}")
    return cells


def _levels(name: Any, values: Any, count: int) -> list[Any]:
    if not isinstance(name, str) or name in (*_COLUMNS, *MEASURES) or name.endswith("_version"):
        raise ValueError(f"a factor cannot be called {name!r}: choose another text for its column")
    if isinstance(values, Mapping | Set):
        raise TypeError(f"the factor {name} must be a list, in the order of the models")
    levels = [] if isinstance(values, str) or not np.iterable(values) else list(values)
    if len(levels) != count:
        raise ValueError(f"the factor {name} must have a value for each of the {count} models")
    return list(map(_level, levels))


def _level(value: Any) -> Any:
    """Itself if JSON can hold it in one cell of a table, and otherwise its text."""
    simple = isinstance(value, str | numbers.Real | np.bool_) and plain(value) is not None
    return plain(value) if simple or value is None else str(value)


def _each(data: Any, name: str, count: int) -> list[tuple[Floats, Any, Any]]:
    """Every model's inputs, labels and columns, from one set for all or a list of one for each."""
    many = isinstance(data, list | tuple) and all(map(_is_labelled, data))
    if many and len(data) != count:
        raise ValueError(f"{name} lists {len(data)} data sets, but there are {count} models")
    return [_part(part, name) for part in data] if many else [_part(data, name)] * count


def _is_labelled(data: Any) -> bool:
    pair = isinstance(data, list | tuple) and len(data) == 2 and np.iterable(data[0])
    return pair or isinstance(data, Dataset)


def _part(data: Any, name: str) -> tuple[Floats, Any, Any]:
    if isinstance(data, Dataset):
        return real_array(data.X, f"{name}'s X"), data.y, data.feature_names
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError(
            f"{name} must be (X, y), what read_dataset returns, or a list with one of those for "
            f"each model, not a {type(data).__name__}"
        )
    return real_array(data[0], f"{name}'s X"), data[1], getattr(data[0], "columns", None)


def _checked(source: ClassicalModel, X: Floats, y: Any, columns: Any) -> tuple[Floats, Ints]:
    check_order(source.columns, columns)
    if not len(rows := source.rows(X)):
        raise ValueError("X is empty")
    return rows, source.class_numbers(y, len(rows))


def _contents(source: ClassicalModel) -> list[Any]:
    """The fields of every step, and how the steps are joined."""
    found: list[Any] = [source.input_shape]
    for step, sources in source.nodes:
        values = (getattr(step, name) for name in step.settings())
        fields = (v if isinstance(v, np.ndarray) else repr(v) for v in values)
        found += [type(step).__name__, sources, *fields]
    return found


def _experiment(
    source: ClassicalModel, train: tuple[Floats, Ints], test: tuple[Floats, Ints], seed: int
) -> list[Row]:
    return [assess(quantize(source, train[0]).logits(), train, test, seed)]


def _refuse(reason: str) -> list[Row]:
    raise ValueError(reason)
