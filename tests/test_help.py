"""``help()`` is enough to use each public callable, as numpydoc reads it."""

import dataclasses
import inspect
import re
import typing
from functools import cached_property

import pytest
from numpydoc.docscrape import NumpyDocString

import tqnn
import tqnn.contraction
import tqnn.generalization
import tqnn.nn
from tqnn.runtime import shared_options


def is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("tqnn.")


def members(cls):
    """Its public methods and properties that tqnn defines, and ``__call__``."""
    found = {}
    for base in filter(is_ours, cls.__mro__[::-1]):
        found |= {k: v for k, v in vars(base).items() if k == "__call__" or k[0] != "_"}
    kinds = classmethod | staticmethod | property | cached_property
    ours = {k: v for k, v in found.items() if inspect.isfunction(v) or isinstance(v, kinds)}
    # scikit-learn makes a set_..._request for each method that takes more than X and y.
    return {name: getattr(cls, name) for name in ours if not name.endswith("_request")}


def returned(function):
    """The classes of tqnn in the annotation of its result."""
    result = getattr(function, "__annotations__", {}).get("return")
    if isinstance(result, str):
        words = re.findall(r"\w+", result)
        return filter(is_ours, map(inspect.unwrap(function).__globals__.get, words))
    return filter(is_ours, (result, *typing.get_args(result)))


def reachable():
    """The public names, the classes of their results, and the members of all those classes."""
    modules = tqnn, tqnn.contraction, tqnn.generalization, tqnn.nn
    waiting = [(n, getattr(m, n)) for m in modules for n in m.__all__ if n != "__version__"]
    found = {}
    for name, value in waiting:
        if name not in found:
            found[name] = value
            if inspect.isclass(value):
                waiting += [(f"{name}.{k}", v) for k, v in members(value).items()]
            else:
                waiting += [(cls.__name__, cls) for cls in returned(value)]
    return found


EVERYTHING = reachable()
RESULTS = {name for name, value in EVERYTHING.items() if inspect.isclass(value)}
RESULTS -= {*tqnn.__all__, *tqnn.contraction.__all__}
RESULTS |= {"Plan", "QuantizedModel", "SpinNetwork", "TooExpensiveError", "TransitionMatrix"}


def described(entries):
    return {n.strip("*\\ ") for entry in entries if entry.desc for n in entry.name.split(",")}


@pytest.mark.parametrize("name", EVERYTHING, ids=str)
def test_help_describes_parameters_results_and_fields(name):
    value = EVERYTHING[name]
    doc = NumpyDocString(inspect.cleandoc(value.__doc__ or ""))
    assert "".join(doc["Summary"])
    if callable(value) and name not in RESULTS:
        signature = inspect.signature(value)
        assert described(doc["Parameters"]) == set(signature.parameters) - {"self"}
        if not inspect.isclass(value) and signature.return_annotation is not None:
            assert doc["Returns"]
            assert all(entry.desc for entry in doc["Returns"])
    if inspect.isclass(value):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        names = {*(field.name for field in fields), *getattr(value, "_fields", ())}
        public = {name for name in names if name[0] != "_"}
        assert public <= described(doc["Attributes"] + doc["Parameters"])


def test_a_shared_option_is_added_unless_it_is_described():
    @shared_options
    def function(x, *, seed, backend):
        """Summary.

        Parameters
        ----------
        x : int
            First.
        seed : int
            Its own.

        Returns
        -------
        int
            Last.
        """

    doc = NumpyDocString(function.__doc__)
    assert [entry.name for entry in doc["Parameters"]] == ["x", "seed", "backend"]
    assert (doc["Parameters"][1].desc, doc["Returns"][0].desc) == (["Its own."], ["Last."])
