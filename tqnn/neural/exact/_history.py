"""One measurement of a whole network, as a spin network with a value.

Measuring cuts the network into a star for each neuron:

    coherent state --j1--+
    coherent state --j2--+-- intertwiner --S-- <S, M|
    coherent state --j3--+

The couplings of a neuron commute with each other and with its M, so they are measured in turn.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tqnn.contraction import Amplitude, product
from tqnn.networks import Graph, Labels, Layout, SpinNetwork
from tqnn.neural._layer import SpinLayer
from tqnn.neural.exact._neuron import Neuron
from tqnn.recoupling import coupling_column, log_moduli
from tqnn.runtime import Budget, Floats, Ints, compiled, progress, silence

# In multiply-adds: one Clebsch-Gordan coefficient, with its logarithm and back.
_COEFFICIENT = 100
_APART = 1.8
"""The layers of a drawing, in heights of it."""


@dataclass(frozen=True, eq=False)
class History:
    """The outcome of every measurement in one shot.

    Attributes
    ----------
    network : SpinNetwork
        Node ``(l + 1, a)`` is ``neuron(l, a)``. Its links come from the nodes ``("in", l, a, b)``,
        which hold its sources' coherent states, and its total spin goes to ``("out", l, a)``.
    amplitude : Amplitude
        The product of the neurons' amplitudes, which is real.
    outputs : ndarray, shape (outputs,)
        What the last layer reads.
    couplings : list of list of ndarray
        For each layer and neuron, the spins through which its links coupled, ending in the total.
    projections : list of ndarray
        For each layer, the M of its neurons.
    """

    network: SpinNetwork
    amplitude: Amplitude
    outputs: Floats
    couplings: list[list[Floats]] = field(repr=False)
    projections: list[Floats] = field(repr=False)


@dataclass
class _Stars:
    """A network while it is being built."""

    nodes: list[Hashable] = field(default_factory=list)
    places: list[tuple[float, float]] = field(default_factory=list)
    ends: list[tuple[int, int]] = field(default_factory=list)
    two_spins: list[int] = field(default_factory=list)
    couplings: dict[int, Ints] = field(default_factory=dict)
    states: dict[int, np.ndarray] = field(default_factory=dict)

    def add(
        self,
        where: tuple[int, int, int],
        links: dict[int, tuple[int, float]],
        totals: list[int],
        two_m: int,
    ) -> None:
        """``where`` is the layer, the neuron and the width. A link has a spin and a chance."""
        (layer, neuron, width), centre = where, len(self.nodes) + len(links)
        for place, (source, (two_j, chance)) in enumerate(links.items()):
            self.ends.append((len(self.nodes), centre))
            self.states[len(self.nodes)] = _coherent(abs(two_j), chance).astype(np.complex128)
            self.nodes.append(("in", layer, neuron, source))
            height = (neuron + 0.1 + 0.8 * (place + 0.5) / len(links)) / width
            self.places.append((_APART * layer, -height))
        signed = [two_j for two_j, _ in links.values()]
        self.ends.append((centre, centre + 1))
        self.two_spins += [*signed, totals[-1]]
        if len(signed) == 1:  # Such a node is the identity if the link that leaves comes first.
            self.ends[-2:], self.two_spins[-2:] = self.ends[:-3:-1], self.two_spins[:-3:-1]
        self.nodes += [(layer + 1, neuron), ("out", layer, neuron)]
        self.places += [(_APART * layer + along, -(neuron + 0.5) / width) for along in (0.45, 0.75)]
        if len(signed) > 2:
            self.couplings[centre] = np.array(totals[1:-1])
        # The last state also turns 3j symbols into Clebsch-Gordan coefficients, and undoes the
        # phases of the links that turn. It enters conjugated.
        quarters = sum(-two_j for two_j in signed if two_j < 0)
        quarters += sum(
            a - abs(j) - b for (a, b), j in zip(pairwise(totals), signed[1:], strict=True)
        )
        self.states[centre + 1] = state = np.zeros(totals[-1] + 1, np.complex128)
        norm = math.sqrt(totals[-1] + 1) if len(signed) > 1 else 1.0
        state[(totals[-1] - two_m) // 2] = norm * (1, -1j, -1, 1j)[quarters % 4]

    def network(self) -> SpinNetwork:
        signed = np.array(self.two_spins, np.int64)
        labels = Labels(np.abs(signed), signed < 0, couplings=self.couplings, open=self.states)
        graph = Graph(len(self.nodes), np.array(self.ends, np.int64).reshape(-1, 2))
        layout = Layout(positions=np.reshape(self.places, (-1, 2)))
        return SpinNetwork(tuple(self.nodes), graph, labels, layout)


def draw_history(
    layers: Sequence[SpinLayer], x: Floats, random: np.random.Generator, budget: Budget
) -> History:
    sizes = [np.abs(layer.two_spins).astype(np.float64) for layer in layers]
    cost = sum(((size + 1) ** 2 * size.cumsum(axis=1))[size > 0].sum() for size in sizes)
    budget.check_cost(_COEFFICIENT * cost / 2, qualifier="up to")
    stars, amplitudes, values = _Stars(), [], x
    couplings, projections = list[list[Floats]](), list[Floats]()
    with progress("measuring neurons", sum(map(len, sizes))) as advance, silence():
        for number, layer in enumerate(layers):
            chances, two_ms = layer.up_chances(values), np.zeros(len(layer.two_spins), np.int64)
            couplings.append([])
            for index, spins in enumerate(layer.two_spins):
                links = {b: (int(spins[b]), chances[b]) for b in np.flatnonzero(spins).tolist()}
                totals, two_ms[index] = _measure(list(links.values()), random)
                couplings[-1].append(np.array(totals[1:]) / 2)
                neuron = Neuron(layer.select(slice(index, index + 1)))
                amplitudes.append(neuron.amplitude(values, couplings[-1][-1], two_ms[index] / 2))
                if links:
                    stars.add((number, index, len(two_ms)), links, totals, int(two_ms[index]))
                advance()
            projections.append(two_ms / 2)
            values = layer.read((two_ms + layer.most) // 2)
    return History(stars.network(), product(amplitudes), values, couplings, projections)


def _coherent(two_j: int, chance: float) -> Floats:
    """Over m = j ... -j."""
    return np.exp(log_moduli(two_j, math.sqrt(chance), math.sqrt(1 - chance)))


def _measure(links: list[tuple[int, float]], random: np.random.Generator) -> tuple[list[int], int]:
    """The doubled total after each link, and the doubled M. States ascend in m."""
    state, totals = np.ones(1), []
    for two_j, chance in links:
        link = _coherent(abs(two_j), 1 - chance if two_j > 0 else chance)
        state = _project(state, link, random.random())
        totals.append(len(state) - 1)
    weights = np.square(state)
    return totals, 2 * int(random.choice(len(state), p=weights / weights.sum())) - len(state) + 1


@compiled
def _project(state: Floats, link: Floats, lot: float) -> Floats:
    """Their product, on the total spin that the ``lot`` falls on by Born's rule, and normalised."""
    before, two_j, chosen = len(state) - 1, len(link) - 1, state
    for after in range(before + two_j, abs(before - two_j) - 1, -2):
        part = np.zeros(after + 1)
        for place in range(after + 1):
            two_m = 2 * place - after
            first, logs, signs = coupling_column(before, two_j, after, two_m)
            old, new = (two_m - first + before) // 2, (first + two_j) // 2
            for k in range(len(logs)):
                part[place] += signs[k] * math.exp(logs[k]) * state[old - k] * link[new + k]
        weight = np.sum(part * part)
        lot -= weight
        if weight > 1e-20:  # Rounding can leave a sliver of the lot, and of an impossible spin.
            chosen = part / math.sqrt(weight)
            if lot < 0:
                break
    return chosen
