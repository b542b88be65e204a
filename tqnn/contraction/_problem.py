"""What is to be contracted: the one value that all the mathematics hands to the engine."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tqnn.runtime import DeviceArray, integer, is_tensor


@dataclass(frozen=True)
class Diagram:
    """A contraction without its arrays, which is all that planning needs.

    Parameters
    ----------
    inputs : sequence of sequences of hashable
        The labels of each tensor's axes. A label may stand on any number of tensors.
    output : sequence of hashable
        The labels that stay open. All others are summed.
    sizes : mapping
        The number of values of each label.
    is_complex : bool
        Whether any array will be complex, which doubles the memory.
    """

    inputs: Sequence[Sequence[Hashable]]
    output: Sequence[Hashable]
    sizes: Mapping[Any, int]
    is_complex: bool = False

    def __post_init__(self) -> None:
        inputs, output = tuple(map(tuple, self.inputs)), tuple(self.output)
        sizes = {}
        for label in dict.fromkeys(label for labels in inputs for label in labels):
            if label not in self.sizes:
                raise ValueError(f"index {label!r} has no size")
            sizes[label] = integer(self.sizes[label], f"the size of index {label!r}", least=0)
        for label in output:
            if label not in sizes:
                raise ValueError(f"output index {label!r} is on no tensor")
            if output.count(label) > 1:
                raise ValueError(f"output index {label!r} is repeated")
        object.__setattr__(self, "inputs", inputs)
        object.__setattr__(self, "output", output)
        object.__setattr__(self, "sizes", sizes)


@dataclass(frozen=True, eq=False)
class Problem:
    """``exp(log_prefactor)`` times the product of ``arrays``, summed over all but ``output``.

    Parameters
    ----------
    arrays : sequence of arrays
        Real or complex, and finite. With none, the product is 1. Any may be torch tensors.
    inputs : sequence of sequences of hashable
        The labels of each array's axes. A label may stand on any number of arrays.
    output : sequence of hashable
        The labels that stay open, in the order of the result's axes.
    log_prefactor : float
        The natural logarithm of a factor.

    Attributes
    ----------
    diagram : Diagram
        The same without the arrays.

    Examples
    --------
    >>> Problem([np.eye(2), np.ones(2)], ["ab", "b"], output="a").diagram.sizes
    {'a': 2, 'b': 2}
    """

    arrays: Sequence[DeviceArray]
    inputs: Sequence[Sequence[Hashable]]
    output: Sequence[Hashable] = ()
    log_prefactor: float = 0.0
    diagram: Diagram = field(init=False, repr=False)

    def __post_init__(self) -> None:
        arrays = tuple(a if hasattr(a, "dtype") else np.asarray(a) for a in self.arrays)
        if len(arrays) != len(self.inputs):
            raise ValueError(f"there are {len(arrays)} arrays but {len(self.inputs)} label lists")
        if not math.isfinite(self.log_prefactor):
            raise ValueError(f"log_prefactor must be finite, not {self.log_prefactor}")
        sizes: dict[Hashable, int] = {}
        for number, (array, labels) in enumerate(zip(arrays, self.inputs, strict=True)):
            _check_array(array, len(labels), f"array {number}")
            for label, size in zip(labels, array.shape, strict=True):
                if sizes.setdefault(label, size) != size:
                    raise ValueError(
                        f"index {label!r} has size {size} on array {number}, "
                        f"but size {sizes[label]} elsewhere"
                    )
        is_complex = any(_kind(array) == "c" for array in arrays)
        diagram = Diagram(self.inputs, self.output, sizes, is_complex)
        object.__setattr__(self, "arrays", arrays)
        object.__setattr__(self, "inputs", diagram.inputs)
        object.__setattr__(self, "output", diagram.output)
        object.__setattr__(self, "diagram", diagram)

    def to_quimb(self) -> Any:
        """The same network as a quimb ``TensorNetwork``.

        Returns
        -------
        quimb.tensor.TensorNetwork
            With labels as strings. Pass ``output_inds`` when contracting it: quimb cannot infer
            them beside hyper-indices.
        """
        import quimb.tensor as qtn

        if len(set(map(str, self.diagram.sizes))) < len(self.diagram.sizes):
            raise ValueError("two index labels read the same as strings, so quimb would join them")
        tensors = [
            qtn.Tensor(array, inds=[str(label) for label in labels])
            for array, labels in zip(self.arrays, self.inputs, strict=True)
        ]
        # quimb cannot contract a network of no tensors.
        network = qtn.TensorNetwork(tensors or [qtn.Tensor(np.ones(()))])
        network.exponent = self.log_prefactor / math.log(10)
        return network


def _kind(array: DeviceArray) -> str:
    return ("c" if array.is_complex() else "f") if is_tensor(array) else str(array.dtype.kind)


def _check_array(array: DeviceArray, axes: int, name: str) -> None:
    if _kind(array) not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    if array.ndim != axes:
        raise ValueError(f"{name} has {array.ndim} axes but {axes} labels")
    # Device arrays are not inspected: each answer would be a read from the GPU.
    if is_tensor(array):
        finite = not array.is_cpu or array.isfinite().all()
    else:
        finite = not isinstance(array, np.ndarray | np.generic) or np.isfinite(array).all()
    if not finite:
        raise ValueError(f"{name} holds NaN or infinity")
