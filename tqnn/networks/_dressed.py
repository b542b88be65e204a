"""The magnetic sum of a network with holonomies, open legs or coherent intertwiners.

A link is a wire: it takes a ket from its tail, applies its holonomy and hands it to its head. A
node is an invariant tensor, with the metric on each link that leaves it.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tqnn._budget import Budget
from tqnn._types import Complexes, Floats
from tqnn.contraction._closed import Resources, make_job
from tqnn.contraction._plan import plan_within
from tqnn.contraction._problem import Diagram, Problem
from tqnn.contraction._rounding import estimate, scattered
from tqnn.contraction._run import run_plan
from tqnn.contraction._skeleton import Skeleton
from tqnn.contraction._trees import greedy_tree
from tqnn.contraction._values import ZERO, Amplitude, ScaledArray, product
from tqnn.networks._magnetic import node_table, with_metric
from tqnn.networks._normalization import kauffman_over_wigner, log_dimensions
from tqnn.networks._ribbon import Ribbon, expand, is_admissible
from tqnn.networks._spin_network import SpinNetwork
from tqnn.recoupling._coherent import coherent_intertwiner
from tqnn.recoupling._rotations import representation
from tqnn.recoupling._theory import Theory

_HALF_TURN = np.array([[0, -1j], [-1j, 0]])
_SU2 = Theory()

Table = tuple[NDArray[Any], Floats]
"""Values, and their uncertainty over the machine's epsilon."""


class _Blueprint(NamedTuple):
    """A contraction that can be priced before its tables are made."""

    diagram: Diagram
    makers: list[Callable[[], Table]]
    factor: Amplitude


def is_dressed(network: SpinNetwork) -> bool:
    return bool(network._holonomies or network._normals or network._open or network._turned.any())


def dressed_value(
    network: SpinNetwork,
    resources: Resources,
    max_bond: int | None = None,
    matrices: Sequence[Callable[[], Table]] = (),
) -> Amplitude:
    """The value of a network whose open legs all have a state.

    ``matrices`` replace the holonomies: one for each link, with rows at its tail.
    """
    diagram, makers, factor = _blueprint(network, resources.budget, matrices)
    if diagram.output:
        node = next(network.nodes[node] for node, state in network._open.items() if state is None)
        raise ValueError(
            f"the leg at node {node!r} is open, so the network is a tensor and not a number: give "
            "that node a 'state', or call open_tensor"
        )
    if factor.phase == 0 or not makers:
        return factor
    skeleton = Skeleton.of(diagram.inputs, diagram.sizes)

    def floats() -> tuple[NDArray[Any], int]:
        parts = zip(*(make() for make in makers), strict=True)
        return scattered(*(np.concatenate(part, axis=None) for part in parts)), 0

    if max_bond is not None:
        from tqnn.contraction._compressed import contract_compressed  # quimb is slow to import.

        return product([factor, contract_compressed(skeleton, floats, max_bond, resources.budget)])
    job = make_job(skeleton, greedy_tree(skeleton), resources, is_complex=diagram.is_complex)
    return product([factor, estimate(*job.run(floats()[0]), len(makers))])


def dressed_tensor(network: SpinNetwork, resources: Resources) -> ScaledArray:
    """The tensor over the open legs that have no state, in the order of their nodes."""
    diagram, makers, factor = _blueprint(network, resources.budget)
    if factor.phase == 0:
        shape = [diagram.sizes[label] for label in diagram.output]
        resources.budget.check_memory(16 * math.prod(shape), "the result")
        return ScaledArray(np.zeros(shape), np.zeros(shape, np.int64))
    plan = plan_within(diagram, resources.budget)
    problem = Problem(
        [make()[0] for make in makers], diagram.inputs, diagram.output, factor.log_abs
    )
    result = run_plan(problem, plan, resources.backend, resources.executor)
    return ScaledArray(np.asarray(factor.phase * result.mantissa), result.exponent)


def _blueprint(
    network: SpinNetwork, budget: Budget, matrices: Sequence[Callable[[], Table]] = ()
) -> _Blueprint:
    ribbon, stars = expand(network), network._stars
    colours, links = ribbon.colours.tolist(), len(network._two_spins)
    elements = dict(network._holonomies)
    for link in np.flatnonzero(network._turned).tolist():
        elements[link] = elements.get(link, np.eye(2)) @ _HALF_TURN
    bare = {node for node, state in network._open.items() if state is None}
    labels = [half & ~1 for half in range(2 * len(colours))]
    inputs: list[list[Hashable]] = []
    makers: list[Callable[[], Table]] = []

    def add(halves: list[int], make: Callable[..., Table], *arguments: Any) -> None:
        inputs.append([labels[half] for half in halves if half >= 0])
        makers.append(partial(make, *arguments))

    for link, (tail, head) in enumerate(network._ends.tolist()):
        # A loop, or a link without a node, needs a matrix even if that is the identity.
        if matrices or link in elements or tail == head or {tail, head} <= bare:
            labels[2 * link + 1] += 1
            wire = partial(_wire, colours[link], elements.get(link))
            add([2 * link, 2 * link + 1], matrices[link] if matrices else wire)
    for star, triple in zip(ribbon.around.tolist(), ribbon.triples.tolist(), strict=True):
        add(star, _node, triple, star)
    admissible = is_admissible(ribbon.triples, _SU2.most)
    for node, normals in network._normals.items():
        star = stars[node].tolist()
        spins = [colours[half // 2] for half in star]
        admissible &= sum(spins) % 2 == 0 and 2 * max(spins, default=0) <= sum(spins)
        cost = math.prod(n + 1 for n in spins) * (sum(spins) + len(spins)) ** 2
        budget.check_cost(cost, what=f"the intertwiner of node {network.nodes[node]!r}")
        add(star, _coherent, spins, normals, star)
    log_abs = log_dimensions(ribbon.colours[links:], _SU2) / 2
    for node, state in network._open.items():
        if state is not None:
            largest = float(np.abs(state).max()) or 1.0
            log_abs += math.log(largest)
            add(stars[node].tolist(), _end, state / largest, int(stars[node][0]))

    output = [labels[stars[node][0]] for node in sorted(bare)]
    sizes = {label: colours[label // 2] + 1 for label in labels}
    is_complex = bool(elements or matrices or network._normals or len(bare) < len(network._open))
    factor = _normalized(network, ribbon, log_abs) if admissible else ZERO
    return _Blueprint(Diagram(inputs, output, sizes, is_complex), makers, factor)


def _normalized(network: SpinNetwork, ribbon: Ribbon, log_abs: float) -> Amplitude:
    if network.normalization == "wigner":
        return Amplitude(log_abs, 1.0)
    ratio = kauffman_over_wigner(network, ribbon)
    return Amplitude(log_abs + ratio.log_abs, ratio.phase)


def _wire(colour: int, element: Complexes | None) -> Table:
    if element is None:
        return np.eye(colour + 1), np.zeros((colour + 1, colour + 1))
    return representation(colour, element).T, np.full((colour + 1, colour + 1), colour + 2.0)


def _node(triple: list[int], star: list[int]) -> Table:
    values, uncertainties = node_table(triple, [half % 2 == 0 for half in star])
    shape = values.shape[: 3 - star.count(-1)]
    norm = math.sqrt(triple[0] + 1) if len(shape) == 2 else 1.0
    return norm * values.reshape(shape), norm * uncertainties.reshape(shape)


def _coherent(colours: list[int], normals: Floats, star: list[int]) -> Table:
    values, uncertainties = coherent_intertwiner(colours, normals)
    tails = [half % 2 == 0 for half in star]
    return with_metric(values, tails), np.abs(with_metric(uncertainties, tails))


def _end(state: Complexes, half: int) -> Table:
    """A ket at a tail, and a bra at a head."""
    return state.conj() if half % 2 else state, np.abs(state)
