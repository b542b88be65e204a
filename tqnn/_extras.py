"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(package: str, purpose: str) -> Any:
    """The module ``package``, which is also the name of its extra."""
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {package}, which could not be imported ({error}): "
            f"run 'pip install {package}', which is the extra tqnn[{package}]",
            name=package,
        ) from error
