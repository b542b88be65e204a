"""The magnetic sum of a dressed network.

That is one with holonomies, open legs, or intertwiners outside the recoupling basis.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from tqnn.contraction import (
    ENTRY_BYTES,
    ZERO,
    Amplitude,
    Diagram,
    FlatNetwork,
    Problem,
    Resources,
    ScaledArray,
    StateSum,
    Table,
    Tables,
    contract,
    contract_amplitudes,
    contract_open,
    make_resources,
    plan_within,
    product,
    replicate,
    simplified_problem,
)
from tqnn.networks._parts import Labels
from tqnn.networks._ribbon import Ribbon, expand, is_admissible
from tqnn.networks._spin_network import SpinNetwork, graph_of, labels_of, node_label
from tqnn.networks.evaluation import _tensors
from tqnn.networks.evaluation._normalization import kauffman_over_wigner, log_dimensions
from tqnn.recoupling import Theory, has_invariant
from tqnn.runtime import DEFAULT_MAX_COST, is_tensor

_HALF_TURN = np.array([[0, -1j], [-1j, 0]])
_SU2 = Theory()
_LOG_TINY = -700.0


class _Blueprint(NamedTuple):
    """A contraction that can be priced before its tables are made."""

    diagram: Diagram
    makers: list[Callable[[], Table]]
    factor: Amplitude
    scratch: int
    """The most bytes that one maker needs."""
    halves: list[int]
    """For each table, a half-edge at its node; or, if it is a link's, -1 less that link."""

    def simplified(self) -> Problem:
        arrays = (make()[0] for make in self.makers)
        return simplified_problem(self.diagram, arrays, self.factor.log_abs)

    def arrays(self, resources: Resources) -> list[Any]:
        shapes = [[self.diagram.sizes[i] for i in labels] for labels in self.diagram.inputs]
        size = 16 * sum(map(math.prod, shapes)) + self.scratch
        resources.budget.check_memory(size, "making the tables")
        if self.factor.phase == 0:  # An inadmissible node has no table.
            return list(map(np.zeros, shapes))
        return [make()[0] for make in self.makers]

    def contracted(self, resources: Resources, arrays: Sequence[Any] = ()) -> ScaledArray:
        """Without the factor's phase. The tables are made once the plan is known to fit."""
        diagram, log_abs = self.diagram, self.factor.log_abs if self.factor.phase else 0.0
        plan = plan_within(diagram, resources.budget)
        problem = Problem(arrays or self.arrays(resources), diagram.inputs, diagram.output, log_abs)
        where: Any = {"backend": resources.backend, "executor": resources.executor}
        return contract(problem, plan=plan, max_memory=resources.budget.max_memory, **where)


def is_dressed(network: SpinNetwork) -> bool:
    """Whether it has holonomies, open legs, or coherent or superposed intertwiners."""
    labels = labels_of(network)
    nodes = labels.normals or labels.superposed or labels.open
    return bool(nodes or labels.holonomies or labels.turned.any())


def is_circuit(network: SpinNetwork) -> bool:
    """Whether it is made as a circuit is: of qubits, with open legs and only superposed nodes."""
    labels = labels_of(network)
    nodes = len(labels.open) + len(labels.superposed)
    return bool(labels.open and nodes == len(network.nodes) and labels.two_spins.max() == 1)


def dressed_value(
    network: SpinNetwork, resources: Resources, matrices: Sequence[Callable[[], Table]] = ()
) -> Amplitude:
    """The value of a network whose open legs all have a state.

    ``matrices`` replace the holonomies: one for each link, with rows at its tail.
    """
    diagram, makers, factor, scratch, _ = _blueprint(network, resources, matrices)
    if diagram.output:
        node = next(node for node, state in labels_of(network).open.items() if state is None)
        raise ValueError(
            f"the leg at node {network.nodes[node]!r} is open, so the network is a tensor and not "
            "a number: give that node a 'state', or call open_tensor"
        )
    if factor.phase == 0 or not makers:
        return factor
    flat, is_complex = FlatNetwork.of(diagram.inputs, diagram.sizes), diagram.is_complex

    def tabulate() -> Iterator[Tables]:
        size = ENTRY_BYTES * (1 + is_complex) * flat.entries + scratch
        resources.budget.check_memory(size, "making the tables")
        yield replicate(flat, (make() for make in makers), is_complex=is_complex)

    task = StateSum(flat, tabulate, is_complex=is_complex)
    whole_circuit = is_circuit(network) and not resources.max_bond
    tasks = [task.simplified() if whole_circuit else task]
    value = product([factor, *contract_amplitudes(tasks, resources, len(makers))])
    # What rounding leaves of an impossible outcome can even lie below the float range.
    impossible = whole_circuit and math.isinf(value.rel_error)
    return replace(ZERO, rel_error=math.inf) if impossible else value


def dressed_tensor(network: SpinNetwork, resources: Resources) -> ScaledArray:
    """The tensor over the open legs that have no state, in the order of their nodes."""
    diagram, _, factor, *_ = blueprint = _blueprint(network, resources)
    shape = [diagram.sizes[label] for label in diagram.output]
    resources.budget.check_memory(16 * math.prod(shape), "the result")
    if factor.phase == 0:
        return ScaledArray(np.zeros(shape), np.zeros(shape, np.int64))
    if is_circuit(network):
        result = contract_open(blueprint.simplified(), resources)
        logs = result.log_abs  # Where the tensor has zeros, these are products of rounding errors.
        result.mantissa[logs < min(_LOG_TINY, logs.max() + _LOG_TINY / 2)] = 0
    else:
        result = blueprint.contracted(resources)
    return ScaledArray(np.asarray(factor.phase * result.mantissa), result.exponent)


def differentiable_tensor(network: SpinNetwork, resources: Resources) -> Any:
    """The same with gradients, as ``contract`` gives it, for a network with live tensors."""
    blueprint, live = _blueprint(network, resources, gradients=True), labels_of(network).live or {}
    # Each coupling step of a holonomy's matrix is kept.
    colours = [int(labels_of(network).two_spins[k]) for field, k in live if field == "holonomies"]
    resources.budget.check_memory(sum(64 * n**3 for n in colours), "the holonomies' gradients")
    first, *rest = blueprint.arrays(resources)
    # Adding 0 times each tensor makes a value that does not depend on it have the gradient 0.
    phase: Any = blueprint.factor.phase + sum(
        0 * tensor.cdouble().sum() for tensor in live.values()
    )
    first = phase * (first if is_tensor(first) else phase.new_tensor(first.copy()))
    return blueprint.contracted(resources, [first, *rest])


def circuit_problem(network: SpinNetwork, resources: Resources) -> Problem:
    """The simplified tensors of a circuit, open on the legs that have no state."""
    return _blueprint(network, resources).simplified()


def quimb_network(network: SpinNetwork) -> Any:
    """See ``SpinNetwork.to_quimb``."""
    import quimb.tensor as qtn

    resources = make_resources("numpy", None, None, DEFAULT_MAX_COST, "Use smaller spins.")
    diagram, _, factor, _, halves = blueprint = _blueprint(network, resources)
    ends, tensors = graph_of(network).ends.ravel(), []
    for labels, array, half in zip(
        diagram.inputs, blueprint.arrays(resources), halves, strict=True
    ):
        tags = [f"L{-1 - half}"]
        if half >= 0:
            tags = [f"N{ends[half]}", f"node {node_label(network.nodes[ends[half]])}"]
        tensors.append(qtn.Tensor(np.array(array), [f"m{label}" for label in labels], tags))
    whole = qtn.TensorNetwork(tensors or [qtn.Tensor(np.ones(()))])
    whole.tensors[0].modify(data=whole.tensors[0].data * factor.phase)
    whole.exponent = factor.log_abs / math.log(10) if factor.phase else 0.0
    return whole.reindex_({f"m{label}": f"k{axis}" for axis, label in enumerate(diagram.output)})


def _blueprint(
    network: SpinNetwork,
    resources: Resources,
    matrices: Sequence[Callable[[], Table]] = (),
    *,
    gradients: bool = False,
) -> _Blueprint:
    graph, carried = graph_of(network), labels_of(network)
    live = _live_tensors(carried) if gradients else {}

    def source(field: str, key: int, array: Any) -> tuple[Any, Any]:
        """The module that makes this entry's table, and what from."""
        if (field, key) not in live:
            return _tensors, array
        return import_module("tqnn.networks.evaluation._live"), live[field, key]

    links, scratch, budget = len(carried.two_spins), 0, resources.budget
    wires = links if matrices else len(carried.holonomies) + int(carried.turned.sum())
    resources.check_planning(len(network.nodes) + wires)
    ribbon, stars = expand(network), graph.stars
    colours = ribbon.colours.tolist()
    elements = dict(carried.holonomies)
    for link in np.flatnonzero(carried.turned).tolist():
        elements[link] = elements.get(link, np.eye(2)) @ _HALF_TURN
    bare = {node for node, state in carried.open.items() if state is None}
    labels = [half & ~1 for half in range(2 * len(colours))]
    inputs: list[list[Hashable]] = []
    makers: list[Callable[[], Table]] = []
    homes: list[int] = []

    def add(halves: list[int], make: Callable[..., Table], *arguments: Any) -> None:
        inputs.append([labels[half] for half in halves if half >= 0])
        makers.append(partial(make, *arguments))
        homes.append(min({*halves} - {-1}))  # The least is not one inside an intertwiner.

    for link, (tail, head) in enumerate(graph.ends.tolist()):
        # A loop, or a link without a node, needs a matrix even if that is the identity.
        if matrices or link in elements or tail == head or {tail, head} <= bare:
            labels[2 * link + 1] += 1
            tables, element = source("holonomies", link, elements.get(link))
            wire = partial(tables.wire, colours[link], element)
            add([2 * link, 2 * link + 1], matrices[link] if matrices else wire)
            homes[-1] = -1 - link
    for star, triple in zip(ribbon.around.tolist(), ribbon.triples.tolist(), strict=True):
        add(star, _tensors.trivalent, triple, star)
    admissible = is_admissible(ribbon.triples, _SU2.most)
    log_abs = log_dimensions(ribbon.colours[links:], _SU2) / 2
    for node, amplitudes in carried.superposed.items():
        star = stars[node].tolist()
        spins = [colours[half // 2] for half in star]
        admissible &= has_invariant(spins)
        entries = len(amplitudes) * math.prod([n + 1 for n in spins])
        scratch = max(scratch, _tensors.BASIS_BYTES * entries)
        budget.check_memory(scratch, "a superposition's intertwiners")
        # A partial swap is left as it is, or its logarithms would round a circuit's amplitude.
        largest = max(map(abs, amplitudes.tolist()))
        largest = 1.0 if largest == 0 or 0.25 < largest < 4 else largest
        log_abs += math.log(largest)
        tables, given = source("superposed", node, amplitudes)
        add(star, tables.superposed, spins, given / largest, star)
    for node, normals in carried.normals.items():
        star = stars[node].tolist()
        spins = [colours[half // 2] for half in star]
        admissible &= has_invariant(spins)
        entries = math.prod(n + 1 for n in spins)
        scratch = max(scratch, _tensors.COHERENT_BYTES * entries)
        cost = entries * (sum(spins) + len(spins)) ** 2
        budget.check_cost(cost, what=f"the intertwiner of node {network.nodes[node]!r}")
        tables, given = source("normals", node, normals)
        add(star, tables.coherent, spins, given, star)
    for node, state in carried.open.items():
        if state is not None:
            largest = float(np.abs(state).max()) or 1.0
            log_abs += math.log(largest)
            tables, given = source("open", node, state)
            add(stars[node].tolist(), tables.end, given / largest, int(stars[node][0]))

    if is_circuit(network):  # In the order of time, which is that of the gates' nodes.
        times = graph.ends.max(axis=1).repeat(2).tolist()
        starts = [min(map(times.__getitem__, labels)) for labels in inputs]
        order = sorted(range(len(inputs)), key=starts.__getitem__)
        inputs, makers = [inputs[t] for t in order], [makers[t] for t in order]
        homes = [homes[t] for t in order]
    output = [labels[stars[node][0]] for node in sorted(bare)]
    sizes = {label: colours[label // 2] + 1 for label in labels}
    states = carried.normals or carried.superposed or len(bare) < len(carried.open)
    is_complex = bool(elements or matrices or states)
    factor = _normalized(network, ribbon, log_abs) if admissible else ZERO
    return _Blueprint(Diagram(inputs, output, sizes, is_complex), makers, factor, scratch, homes)


def _live_tensors(labels: Labels) -> dict[tuple[str, int], Any]:
    """In double precision, and with any turn by pi."""
    found = {}
    for (field, key), tensor in (labels.live or {}).items():
        found[field, key] = given = tensor.double() if field == "normals" else tensor.cdouble()
        if field == "holonomies" and labels.turned[key]:
            found[field, key] = given @ given.new_tensor(_HALF_TURN)
    return found


def _normalized(network: SpinNetwork, ribbon: Ribbon, log_abs: float) -> Amplitude:
    if network.normalization == "wigner":
        return Amplitude(log_abs, 1.0)
    ratio = kauffman_over_wigner(network, ribbon)
    return Amplitude(log_abs + ratio.log_abs, ratio.phase)
