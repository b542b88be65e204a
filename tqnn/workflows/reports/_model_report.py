"""The parts of the analysis report that are about a user's own model, layer by layer."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tqnn import viz
from tqnn.datasets import listed
from tqnn.models import ClassicalModel, Coverage
from tqnn.neural import QuantizedModel, unwrap
from tqnn.viz import spin_label
from tqnn.workflows._records import Record
from tqnn.workflows.reports import _analysis_plots as plots
from tqnn.workflows.reports._page import Page


def between(interval: Sequence[float]) -> str:
    return "{:.10g} to {:.10g}".format(*interval)


def coverage(page: Page, found: Coverage) -> None:
    page.heading("What is spins, and what stays classical")
    page.text(
        f"{len(found.spins):,} matrices and kernels became spins. They hold {found.share:.1%} of "
        "the trained numbers. The other parameters act classically, on the values that the "
        "neurons read; results.json names every one."
    )
    names = defaultdict(list)
    for name, reason in found.classical.items():
        names[reason].append(name)
    rows = ([reason, f"{len(each):,}", listed(each, 2)] for reason, each in names.items())
    page.table(["why it stays classical", "parameters", "such as"], rows)


def layers(page: Page, models: list[QuantizedModel], links: list[list[int]]) -> None:
    """``links`` has the count of each layer, for each of the ``models``."""
    source = unwrap(models[0]).model
    if isinstance(source, ClassicalModel):
        columns, header = viz.describe(source)[0][1:], ["layer", "output", "then"]
        words = [
            [column.kind, viz.sizes(column.shape), ", ".join(column.then)] for column in columns
        ]
    else:
        header = ["layer", "neurons", "parameter"]
        words = [
            [x.describe(), f"{len(x.weights):,}", getattr(x, "name", "")] for x in source.layers
        ]
    rows = []
    for number, ((kind, *rest), weights, *counts) in enumerate(
        zip(words, source.weights, *links, strict=True)
    ):
        rows.append([f"{number}: {kind}", *rest, *(f"{n:,}" for n in (weights.size, *counts))])
    page.table([*header, "weights", *(f"links at J = {spin_label(q.spin)}" for q in models)], rows)


def fragility(page: Page, model: Record) -> None:
    found = model.layer_spins
    worst = np.argsort(-found.spins, kind="stable")[:5].tolist()
    page.heading("Which layers are fragile")
    page.text(
        "A layer's own critical spin is J* with that layer alone as spins, and the others "
        f"classical. The largest is that of {found.names[worst[0]]}. A layer gets few shots, so "
        "layers whose intervals overlap may change places with another seed or more effort."
    )
    rows = (
        [f"{n}: {found.names[n]}", f"{found.spins[n]:.10g}", between(found.intervals[n])]
        for n in worst
    )
    page.table(["layer", "critical spin", "95% interval"], rows)
    page.figure(
        plots.fragility(found, model.critical_spin),
        "The critical spin of each layer",
        "The layers are in the order in which they run, and each bar is a 95% interval.",
    )
