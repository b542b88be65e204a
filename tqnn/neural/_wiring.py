"""The graph of a quantized model: a node for each neuron or channel, a link for each spin.

A channel's places share its node, as they share its spins, so the taps of a kernel are parallel
links. Steps without spins add no node and no link: a link starts at the node whose value reaches
it, and after an addition at the later of the two. Where no one neuron's value reaches it, as after
a layer norm, it starts at an open end, which counts as an input.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tqnn.models import Model
from tqnn.networks import Graph, Labels, Layout, SpinNetwork
from tqnn.runtime import Ints


def wire(model: Model, two_spins: Sequence[Ints]) -> SpinNetwork:
    """The network of these signed doubled spins, which are shaped like each layer's weights."""
    owners = model.owners()
    inputs = np.unique(np.concatenate([found[found < 0] for found in owners]))
    sizes = (len(inputs), *map(len, two_spins))
    ends = []
    for layer, found, spins, first in zip(
        model.layers, owners, two_spins, accumulate(sizes), strict=False
    ):
        tails = np.where(found < 0, np.searchsorted(inputs, found), found + len(inputs))
        tails = np.repeat(tails, spins[0, 0].size).reshape(layer.groups, 1, -1)
        heads = first + np.arange(len(spins)).reshape(len(tails), -1, 1)
        linked = (spins != 0).reshape(len(tails), -1, tails.shape[2])
        ends.append(np.column_stack([end[linked] for end in np.broadcast_arrays(tails, heads)]))
    signed = np.concatenate([spins[spins != 0] for spins in two_spins])
    nodes = tuple((depth, i) for depth, size in enumerate(sizes) for i in range(size))
    graph = Graph(len(nodes), np.concatenate(ends))
    return SpinNetwork(nodes, graph, Labels(np.abs(signed), signed < 0), Layout(sizes))
