"""The classical model that users get when it is no chain of dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tqnn.models._classical import ClassicalModel
from tqnn.models._classical import Node as Node  # Pickles look for it here.
from tqnn.models._stencil import Shape
from tqnn.models._to_torch import to_torch
from tqnn.models._weighted import Dense
from tqnn.runtime import Floats


class PublicModel:
    """What users can do with any classical model."""

    _model: ClassicalModel

    def __call__(self, X: ArrayLike) -> Floats:
        """Run the model.

        Parameters
        ----------
        X : array_like
            One input, or a row for each of many. Images may be flat.

        Returns
        -------
        ndarray
            The outputs of one input, or those of each along a first axis.
        """
        return self._model(X)

    def to_torch(self, dtype: Any = None) -> Any:
        """The same function, made of torch's own modules.

        Parameters
        ----------
        dtype : torch.dtype or None
            Of its parameters. None is torch's default type.

        Returns
        -------
        torch.nn.Module
            In evaluation mode. It does not need tqnn.
        """
        return to_torch(self._model, dtype)


@dataclass(frozen=True, eq=False, repr=False)
class GraphModel(PublicModel):
    """A model with convolutions, pooling, residual additions or clipping. Call it on a batch.

    Its *layers* are the steps that have weights, in the order in which they run.
    """

    _model: ClassicalModel

    @classmethod
    def chain(cls, layers: Sequence[Dense]) -> "GraphModel":
        """Put dense layers one after another.

        Parameters
        ----------
        layers : sequence of Dense
            From the input to the output.

        Returns
        -------
        GraphModel
            The model that runs them in turn.
        """
        return cls(ClassicalModel.chain(layers))

    @property
    def input_shape(self) -> Shape:
        """The shape of one input."""
        return self._model.input_shape

    @property
    def weights(self) -> tuple[Floats, ...]:
        """Of each layer: (out, in), or (out, in, height, width) for a convolution."""
        return self._model.weights

    @property
    def biases(self) -> tuple[Floats, ...]:
        """Of each layer: one for each neuron, or for each channel of a convolution."""
        return tuple(layer.biases for layer in self._model.layers)

    def __repr__(self) -> str:
        return f"<GraphModel: {self._model.architecture}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The first release kept the steps here."""
        model = state.get("_model") or ClassicalModel(state["input_shape"], state["_nodes"])
        vars(self).update(_model=model)


def model_of(public: PublicModel) -> ClassicalModel:
    """The inside of a ``FeedForward`` or a ``GraphModel``."""
    return public._model
