"""The loop that every training at finite spin shares."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tqnn.nn._links import Tensor, torch
from tqnn.runtime import Ints, progress

_WARM_UP, _SMOOTHING = 0.03, 0.02


@contextmanager
def seeded(random: np.random.Generator) -> Iterator[None]:
    """With gradients, and with torch's generator as the user left it afterwards."""
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(random.integers(2**62)))
        yield


def cross_entropy(scores: Tensor, classes: Tensor) -> Tensor:
    """Along the last axis, against slightly smoothed labels. A lone score is that of class 1."""
    if scores.shape[-1] == 1:
        scores = torch.cat([torch.zeros_like(scores), scores], dim=-1)
    flat = scores.flatten(0, -2), classes.ravel()
    return torch.nn.functional.cross_entropy(*flat, label_smoothing=_SMOOTHING)


def descend(
    groups: list[dict[str, Any]],
    loss_of: Callable[[Ints], Tensor],
    rows: int,
    batch_size: int,
    epochs: int,
    random: np.random.Generator,
) -> Iterator[int]:
    """Adam, whose rates rise briefly and then fall as a cosine. It yields the epochs done.

    The batches are nearly equal, since a tiny last one would upset a batch norm.
    """
    batches, rates = math.ceil(rows / batch_size), [group["lr"] for group in groups]
    optimizer, steps = torch.optim.AdamW(groups, weight_decay=0, fused=True), epochs * batches
    with progress("training", steps) as advance:
        for epoch in range(epochs):
            order: Sequence[Ints] = np.array_split(random.permutation(rows), batches)
            for step, batch in enumerate(order, start=epoch * batches):
                share = min((step + 1) / (_WARM_UP * steps), 1)
                share *= (1 + math.cos(math.pi * step / steps)) / 2
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = share * rate
                optimizer.zero_grad()
                if not (loss := loss_of(batch)).isfinite():
                    raise ValueError(f"the loss is {loss.item()} at step {step} of training")
                loss.backward()
                optimizer.step()
                advance()
            yield epoch + 1
