"""A model that its host runs, as the rest of the library sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from tqnn.models._columns import Columns, check_order, column_names
from tqnn.models._coverage import Coverage
from tqnn.models._model import Model, Result, Rows
from tqnn.models._stencil import Shape
from tqnn.models._weighted import Weighted
from tqnn.models.hosts._host import Host, HostedLayer, Visit
from tqnn.models.hosts._rows import Row, cut, inputs_of, runs, stack
from tqnn.models.hosts._window import Window
from tqnn.runtime import Floats, Ints, progress

# The numbers in the widest value of one batch. While calibrating, memory counts for more than time.
_BATCH, _FIRST_BATCH = 2**22, 2**20


@dataclass(frozen=True, eq=False, repr=False)
class HostedModel(Model):
    """Its rows are an array of ``Row`` objects, and its outputs keep their shape."""

    host: Host
    classes: NDArray[Any] | None = None
    columns: Columns = None
    scores: bool = False
    """Whether a last softmax or sigmoid is left out."""
    others: tuple[HostedLayer, ...] | None = None
    """Layers in place of the host's own."""
    findings: tuple[Coverage, list[Ints]] | None = None
    """The coverage and the owners, from a file. Its host has no example to find them on."""

    @property
    def layers(self) -> tuple[HostedLayer, ...]:
        return self.others or tuple(self.host.layers)

    @property
    def output_shape(self) -> Shape:
        """On the first rows. It may follow the size of the input."""
        return self.host.survey.output_shape

    @property
    def links(self) -> int:
        return self.host.survey.links

    @property
    def architecture(self) -> str:
        return f"{self.host.name} of {len(self.layers)} layer{'s' * (len(self.layers) > 1)}"

    @property
    def coverage(self) -> Coverage:
        return self.findings[0] if self.findings else self.host.coverage()

    def owners(self) -> list[Ints]:
        return self.findings[1] if self.findings else self.host.owners()

    def settle(self) -> None:
        self.host.learning = False

    def fixed_ranges(self) -> list[Floats | None]:
        return [layer.ranges for layer in self.layers]

    def with_ranges(self, ranges: Sequence[Floats]) -> Self:
        pairs = zip(self.layers, ranges, strict=True)
        return replace(self, others=tuple(replace(layer, ranges=ends) for layer, ends in pairs))

    def logits(self) -> Self:
        return replace(self, scores=True)

    def with_layers(self, layers: Sequence[Weighted]) -> Self:
        """Their numbers are rounded to the model's precision."""
        dtype = self.layers[0].weights.dtype
        rounded = (
            replace(new, weights=np.asarray(new.weights, dtype), biases=new.biases.astype(dtype))
            for new in cast(Sequence[HostedLayer], layers)
        )
        return replace(self, others=tuple(rounded))

    def batch(self, X: Any, *, labelled: bool = False) -> Rows:
        if isinstance(X, np.ndarray) and X.ndim == 1 and len(X) and isinstance(X[0], Row):
            return X
        check_order(self.columns, column_names(X))
        rows = cut(inputs_of(X, self.host.arity if labelled else None), self.host.axis)
        if not len(rows):
            raise ValueError("X is empty: it needs at least one row")
        return rows

    def flat(self, rows: Rows) -> Floats | None:
        if not rows[0].real or any(row.form != rows[0].form for row in rows):
            return None
        return np.array([np.hstack([row.own[key].ravel() for key in row.real]) for row in rows])

    def unflat(self, numbers: Floats, rows: Rows) -> Rows:
        return np.fromiter(map(Row.with_real, rows, numbers), object, len(rows))

    def run(self, rows: Rows, visit: Visit | None = None) -> Floats:
        """From rows of one form to their outputs."""
        visit = visit or self.host.classical(self.others or self.host.layers)
        return self._through(self.host.run, rows, visit)

    def differentiable(self, rows: Rows, visit: Visit) -> Any:
        """The same on torch's tensors; see ``Host.differentiable``."""
        return self._through(self.host.differentiable, rows, visit)

    def _through(self, run: Callable[..., Floats], rows: Rows, visit: Visit) -> Floats:
        # A lone row runs twice, since many models squeeze away an axis of length 1.
        inputs = stack(rows if len(rows) > 1 else rows[[0, 0]], self.host.axis)
        outputs = run(inputs, visit, scores=self.scores)
        return self.host.rows_first(outputs, max(len(rows), 2))[: len(rows)]

    def watch(self, rows: Rows, look: Callable[[int, Floats], Result]) -> list[Result]:
        seen, classical = [], self.host.classical(self.others or self.host.layers)

        def visit(index: int, values: Floats, window: Window | None) -> Floats:
            seen.append(look(index, values))
            return classical(index, values, window)

        self.run(rows, visit)
        return seen

    def split(self, rows: Rows, most: float = np.inf) -> list[Rows]:
        """Batches that can be run, whose widest value has at ``most`` so many numbers."""
        # Each batch reads all weights, which is worth it only if its values are not far fewer.
        usual = max(_BATCH, *(weights.size // 2 for weights in self.weights))
        most = min(most, _FIRST_BATCH if self.host.learning else usual)
        return list(runs(rows, most / self.host.survey.growth))

    def in_batches(
        self, function: Callable[[Rows], Result], rows: Rows, label: str
    ) -> Iterator[Result]:
        batches = self.split(rows)
        with progress(label, len(batches)) as advance:
            for batch in batches:
                yield function(batch)
                advance()
