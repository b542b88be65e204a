"""Topological quantum neural networks: neural networks as spin networks.

The names in ``__all__`` here, in :mod:`tqnn.nn`, :mod:`tqnn.contraction` and
:mod:`tqnn.generalization` are the public interface. Those here are listed in ``__init__.pyi``. Each
is imported on first use, so ``import tqnn`` itself is instant.
"""

import sys
from importlib import import_module

import lazy_loader

from tqnn._moved import MovedModules

_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> object:
    # It is not in __all__, or ``from tqnn import *`` would hide torch's ``nn``.
    return import_module("tqnn.nn") if name == "nn" else _listed(name)
