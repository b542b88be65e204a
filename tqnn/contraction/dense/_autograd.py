"""The runner for torch's tensors. All its arithmetic is torch's, so its result has gradients.

As elsewhere, a tensor is a mantissa times a power of two for each value of its open indices. The
powers are constants, which scale the value and its gradient alike.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from tqnn.contraction._runner import Price, Runner
from tqnn.contraction._tasks import Differentiated
from tqnn.contraction.planning import Indices, make_schedule
from tqnn.runtime import check_stop

# The backward pass keeps each tensor, a transposed copy, and for a while its gradient.
_COPIES = 3
_LEAST_SHIFT = -1000


class _Tensor(NamedTuple):
    mantissa: Any
    indices: Indices
    exponent: Any
    """With an axis for each open index, of length 1 where the tensor lacks that."""


class Autograd(Runner[Differentiated]):
    """It takes a plan's order and not its slices, which would save no memory."""

    takes = Differentiated

    def survey(self, rivals: Sequence[Runner[Differentiated]]) -> None:
        planned = self.task.plan._schedule
        self._schedule = make_schedule(planned.graph, planned.path)

    def price(self) -> Price:
        schedule, graph = self._schedule, self._schedule.graph
        made = (step.batch + step.rows + step.columns for step in schedule.steps)
        entries = sum(map(graph.size, (*graph.inputs, *made)))
        return Price(schedule.time, schedule.cost, _COPIES * entries * graph.dtype.itemsize)

    def prepare(self) -> None:
        if self.resources.executor:
            raise ValueError("gradients cannot come back from an executor: leave it out")
        self.budget.check_memory(self.price().memory, "keeping every step for the gradient")

    def run(self, tables: Sequence[Any]) -> tuple[Any, Any]:
        self._torch = torch = sys.modules["torch"]
        schedule, graph = self._schedule, self._schedule.graph
        devices = [table.device for table in tables if torch.is_tensor(table)]
        form = (
            next((d for d in devices if d.type != "cpu"), "cpu"),
            getattr(torch, graph.dtype.name),
        )
        given = (
            table if torch.is_tensor(table) else torch.tensor(table.copy()) for table in tables
        )
        made = [self._load(number, table.to(*form)) for number, table in enumerate(given)]
        for step in schedule.steps:
            check_stop()
            left, right = made[step.left], made[step.right]
            first = self._matrices(left, step.batch, step.rows, step.summed)
            second = self._matrices(right, step.batch, step.summed, step.columns)
            indices = step.batch + step.rows + step.columns
            product = (first @ second).reshape([graph.sizes[i] for i in indices])
            made.append(self._rescaled(product, indices, left.exponent + right.exponent))
        last, shape = made[-1], [graph.sizes[i] for i in graph.output]
        mantissa = self._matrices(last, schedule.open_indices).reshape(shape)
        spread = last.exponent.expand([graph.sizes[i] for i in schedule.open_indices])
        return mantissa, spread.reshape(shape)

    def _load(self, number: int, array: Any) -> _Tensor:
        """Without its repeated and private indices, and those of size 1."""
        labels, kept = self._schedule.graph.inputs[number], self._schedule.leaves[number]
        own = list(dict.fromkeys(labels))
        whole = self._torch.einsum(array, list(map(own.index, labels)), list(range(len(own))))
        mantissa, _, exponent = self._rescaled(whole, tuple(own), 0)
        summed = self._torch.einsum(mantissa, list(range(len(own))), list(map(own.index, kept)))
        return self._rescaled(summed, kept, exponent)

    def _matrices(self, tensor: _Tensor, *groups: Indices) -> Any:
        order = [tensor.indices.index(i) for group in groups for i in group]
        return tensor.mantissa.permute(order).reshape(list(map(self._schedule.graph.size, groups)))

    def _rescaled(self, mantissa: Any, indices: Indices, exponent: Any) -> _Tensor:
        torch, opened, graph = self._torch, self._schedule.open_indices, self._schedule.graph
        largest = mantissa.detach().abs()
        if closed := [axis for axis, i in enumerate(indices) if i not in opened]:
            empty = not math.prod(largest.shape)
            largest = (largest.sum if empty else largest.amax)(closed, keepdim=True)
        shift = torch.frexp(largest).exponent.long().clamp(min=_LEAST_SHIFT)
        order = [*(indices.index(i) for i in opened if i in indices), *closed]
        laid = shift.permute(order).reshape([graph.sizes[i] if i in indices else 1 for i in opened])
        return _Tensor(mantissa * torch.exp2(-shift.double()), indices, exponent + laid)
