"""An analysis as plain JSON values. The keys are a public format: add to them, never rename."""

from dataclasses import asdict
from typing import Any

from tqnn.generalization._twins import Analysis, Profile
from tqnn.networks._topology import Topology
from tqnn.workflows._output import make_record


def results(analysis: Analysis) -> dict[str, Any]:
    """What ``results.json`` holds."""
    true, shuffled = analysis.twins
    recovery = analysis.recovery
    findings = {
        "layers": true.q.network._layers,
        "models": {"true_labels": _model(true), "shuffled_labels": _model(shuffled)},
        "distribution": asdict(recovery.narrowing),
        "probing": {
            "spins": true.sweep.spins,
            "weight_error": recovery.measured_error,
            "coverage_spin": recovery.probed.spin,
            "coverage": recovery.coverage,
        },
    }
    return make_record(analysis, findings)


def _model(model: Profile) -> dict[str, Any]:
    components, cycles = model.topologies[-1].persistence
    return {
        "epochs": model.epochs,
        "train_accuracy": model.train_accuracy,
        "test_accuracy": model.test_accuracy,
        "gap": model.gap,
        "critical_spin": model.critical_spin,
        "critical_topology": model.critical_topology and _topology(model.critical_topology),
        "clipped": model.clipped,
        "shots": model.shots,
        "spread_exponent": model.spread_exponent,
        "sweep": asdict(model.sweep),
        "topology": [_topology(topology) for topology in model.topologies],
        "persistence": {"component_deaths": components[:, 1], "cycle_births": cycles[:, 0]},
    }


def _topology(topology: Topology) -> dict[str, Any]:
    names = ("links", "betti", "total_valence", "log_dimension")
    return {name: getattr(topology, name) for name in names}
