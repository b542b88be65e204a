"""What a step of a model is. A new one is one subclass, and a line in each importer's table."""

from dataclasses import fields
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from tqnn.models._stencil import Shape
from tqnn.runtime import DeviceArray, Ints

# The types that a step's fields may have, besides bool, float, Shape, Stencil and Floats.
ActivationName: TypeAlias = Annotated[str, "one of the activations"]
PadMode: TypeAlias = Annotated[str, "one of PAD_MODES"]
Sides: TypeAlias = Annotated[Shape, "down and across, at least 1"]
Margins: TypeAlias = Annotated[Shape, "down and across, at least 0"]
Axes: TypeAlias = Annotated[Shape, "a number for each axis of a row"]

Pieces: TypeAlias = list[Any]
"""Run in turn: each is a torch module, or a function with its arguments after the first."""

PAD_MODES = "constant", "reflect", "edge", "wrap"
STEPS: dict[str, type["Step"]] = {}
"""By kind. Each class enters as it is defined."""


class Step:
    """A frozen dataclass that maps batches of values to one.

    **Stored form.** A ``.tqnn`` file holds its ``kind`` and its fields by name. The code of a model
    holds its ``number`` and its fields in order, each as its type says; arrays come last, and have
    one shape. Kind, number and fields are therefore kept for good.
    """

    kind: ClassVar[str]
    number: ClassVar[int]
    reads: ClassVar[int] = 1
    """How many values it takes."""
    entrywise: ClassVar[bool] = False
    """Whether each entry stays in its place, so that paths through the model go straight on."""

    def __init_subclass__(cls, *, kind: str = "", number: int = -1) -> None:
        if kind:
            cls.kind, cls.number, STEPS[kind] = kind, number, cls

    @classmethod
    def settings(cls) -> dict[str, Any]:
        """The name and the type of each field."""
        every = fields(cls)  # type: ignore[arg-type]
        return {field.name: field.type for field in every if field.metadata.get("stored", True)}

    def shape(self, *sources: Any, **_: Any) -> Shape:
        """From the shape of one row of each source to that of its result, or a ``ValueError``."""
        return tuple(sources[0])

    def __call__(self, *values: Any, **xp: Any) -> DeviceArray:
        """The forward pass on batches, with NumPy or CuPy as the keyword ``xp``."""
        raise NotImplementedError

    def to_torch(self, torch: Any, source: Shape) -> Pieces:
        """The same in torch's own classes, for rows of this shape."""
        raise NotImplementedError

    def describe(self) -> str:
        """A word or two for a drawing. Empty if it only rearranges."""
        return ""

    def follow(self, *labels: Ints) -> Ints:
        """Given a label for each entry of one row, that of the entry which each result takes after.

        By default it is a nearby one, as in pooling or padding.
        """
        (old,) = labels
        sizes = zip(self.shape(old.shape), old.shape, strict=True)
        return np.asarray(old[np.ix_(*(np.arange(new) * size // new for new, size in sizes))])
