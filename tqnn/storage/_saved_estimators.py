"""Saved estimators: two forms that follow ``declare_fields``, one to read and one to write."""

from functools import partialmethod
from typing import Any

from tqnn.classifiers import ENCODERS, declare_fields
from tqnn.neural import QuantizedModel, unwrap
from tqnn.storage._fields import Fields, Tree, write_labels
from tqnn.storage._parameters import encoder_kind, new_estimator, write_parameters
from tqnn.storage._saved_models import QUANTIZED, is_of_kind, read_quantized, write_quantized


def read_estimator(kind: type, fields: Fields) -> Any:
    estimator = new_estimator(kind, fields)
    declare_fields(_Reader(estimator, fields), estimator)
    return estimator


def write_estimator(fitted: Any) -> Tree:
    if not hasattr(fitted, "n_features_in_"):
        raise ValueError("it is not fitted: call its fit method first")
    tree, blank = {"parameters": write_parameters(fitted)}, type(fitted)()
    declare_fields(_Writer(blank, fitted, tree), blank)
    return tree


def _read_encoder(fields: Fields, name: str) -> Any:
    group = fields.group(name)
    return read_estimator(ENCODERS[group.text("kind", ENCODERS)], group)


def _write_encoder(encoder: Any) -> Tree:
    return {"kind": encoder_kind(encoder), **write_estimator(encoder)}


def _read_quantized(fields: Fields, name: str) -> QuantizedModel:
    (group := fields.group(name)).has("coverage")  # It is there, even if null.
    return read_quantized(group.text("kind", QUANTIZED), group)


def _write_quantized(q: QuantizedModel) -> Tree:
    unwrap(q).whole("a saved classifier")
    return {"kind": next(kind for kind in QUANTIZED if is_of_kind(kind, q)), **write_quantized(q)}


class _Reader:
    """Fills ``blank`` from the fields of a file."""

    def __init__(self, blank: Any, fields: Fields) -> None:
        self._blank, self._fields, self.require = blank, fields, fields.require

    def _field(
        self,
        read: Any,
        name: str,
        *rules: Any,
        at: Any = None,
        optional: bool = False,
        **bounds: Any,
    ) -> Any:
        absent = optional and not self._fields.has(name)
        value = None if absent else read(self._fields, name, *rules, **bounds)
        if not callable(at):
            vars(self._blank)[at or name] = value
        return value

    array = partialmethod(_field, Fields.array)
    encoder = partialmethod(_field, _read_encoder)
    has = partialmethod(_field, Fields.has)
    integer = partialmethod(_field, Fields.integer)
    integers = partialmethod(_field, Fields.integers)
    labels = partialmethod(_field, Fields.labels)
    number = partialmethod(_field, Fields.number)
    quantized = partialmethod(_field, _read_quantized)
    text = partialmethod(_field, Fields.text)

    def reserve(self, name: str) -> None:
        """Give a field its place in the file. It is null unless it is declared later."""

    def group(self, name: str) -> "_Reader":
        """The form of the fields inside the field ``name``."""
        return _Reader(self._blank, self._fields.group(name))

    def part(self, attribute: str, kind: type[Any]) -> "_Reader":
        """The form of the object in this attribute, whose fields stand among ours."""
        vars(self._blank)[attribute] = blank = object.__new__(kind)
        return _Reader(blank, self._fields)


class _Writer:
    """Fills ``blank`` from ``fitted``, and notes each field in ``tree``.

    It checks nothing, since every tree is read back before it is saved.
    """

    def __init__(self, blank: Any, fitted: Any, tree: Tree) -> None:
        self._blank, self._fitted, self._tree = blank, fitted, tree

    def _field(self, write: Any, name: str, *_: Any, at: Any = None, **__: Any) -> Any:
        if callable(at):
            value = at(self._fitted)
        else:
            vars(self._blank)[at or name] = value = getattr(self._fitted, at or name)
        self._tree[name] = None if value is None else write(value)
        return value

    array = integer = integers = text = partialmethod(_field, lambda value: value)
    encoder = partialmethod(_field, _write_encoder)
    has = partialmethod(_field, lambda _: None)
    labels = partialmethod(_field, write_labels)
    number = partialmethod(_field, float)
    quantized = partialmethod(_field, _write_quantized)

    def require(self, holds: Any, name: str, rule: str) -> None:
        pass

    def reserve(self, name: str) -> None:
        self._tree[name] = None

    def group(self, name: str) -> "_Writer":
        self._tree[name] = {}
        return _Writer(self._blank, self._fitted, self._tree[name])

    def part(self, attribute: str, kind: type[Any]) -> "_Writer":
        vars(self._blank)[attribute] = blank = object.__new__(kind)
        return _Writer(blank, getattr(self._fitted, attribute), self._tree)
