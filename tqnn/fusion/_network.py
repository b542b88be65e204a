"""A circuit between two copies of its start, as a closed spin network.

Strand i runs from left to right at the height -i, and every cyclic order is anticlockwise.
"""

import math
from collections.abc import Hashable

import numpy as np

from tqnn.fusion._paths import Paths
from tqnn.fusion._program import Program
from tqnn.networks import Graph, Labels, Layout, SpinNetwork
from tqnn.runtime import Floats


def circuit_network(paths: Paths, program: Program, angles: Floats) -> SpinNetwork:
    count, aligned = paths.strands, paths.two_total
    steps = list(zip(program.sites.tolist(), program.senses.tolist(), strict=True))
    gate = "gate"
    if not len(angles):  # A gate that does nothing carries the singlets' normalisation.
        steps, angles, gate = [*steps, (0, 0)], np.zeros(1), "identity"
    names: list[Hashable] = []
    places, stars, ends = list[tuple[float, float]](), list[list[int]](), list[list[int]]()
    colours, links, times = list[int](), [0] * count, [0] * count
    couplings, superposed, crossings = {}, {}, {}

    def leave(colour: int = 1) -> int:
        """A new link from the next node, and its half-edge there."""
        ends.append([len(names), -1])
        colours.append(colour)
        return 2 * len(ends) - 2

    def arrive(tail: int) -> int:
        ends[tail // 2][1] = len(names)
        return tail + 1

    def add(name: Hashable, time: int, strands: range, star: list[int]) -> int:
        names.append(name)
        places.append((time, -(strands[0] + strands[-1]) / 2))
        stars.append(star)
        return len(names) - 1

    groups = [range(i, i + 2) for i in range(0, count - aligned, 2)]
    groups += [range(count - aligned, count)] * bool(aligned)
    total = []
    for number, strands in enumerate(groups):
        links[strands.start : strands.stop] = [leave() for _ in strands]
        total = [leave(aligned)] if strands.start == count - aligned else []
        add(("start", number), 0, strands, [*(links[i] for i in strands[::-1]), *total])
    remaining, triplet = iter(angles.tolist()), math.sqrt(paths.theory.bracket(3))
    for number, (site, sense) in enumerate(steps):
        pair, time = range(site, site + 2), 1 + max(times[site : site + 2])
        star = [arrive(links[site]), arrive(links[site + 1]), leave(), leave()]
        links[site + 1], links[site], times[site], times[site + 1] = *star[2:], time, time
        node = add(("braid" if sense else gate, number), time, pair, star)
        if sense:
            crossings[node] = sense
        else:
            phase = np.exp(1j * next(remaining))
            superposed[node] = np.array([-phase, triplet / phase])
    for number, strands in enumerate(groups):
        star = [arrive(links[i]) for i in strands]
        star += map(arrive, total if strands.start == count - aligned else [])
        add(("end", number), 1 + max(times), strands, star)
    if aligned > 2:
        couplings = dict.fromkeys((len(groups) - 1, len(names) - 1), np.arange(2, aligned))
    singlets = (count - aligned) // 2
    superposed[min(superposed)] *= _closing(paths, singlets)
    graph = Graph(len(names), np.array(ends), np.array([half for star in stars for half in star]))
    spins = np.array(colours), np.zeros(len(colours), np.bool_)
    labels = Labels(*spins, couplings=couplings, superposed=superposed, crossings=crossings or None)
    return SpinNetwork(tuple(names), graph, labels, Layout(positions=np.array(places)))


def _closing(paths: Paths, singlets: int) -> float:
    """One over the value of the network without steps."""
    loop = float(paths.theory.bracket(2))
    return float((-loop) ** -singlets / (loop if paths.two_total == 1 else 1))
