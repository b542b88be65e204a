"""Inner products of spin-network states."""

import math
from collections import Counter
from collections.abc import Hashable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from tqnn.contraction import ZERO, Amplitude, Resources, make_resources, product, rational
from tqnn.networks import (
    Graph,
    Labels,
    SpinNetwork,
    check_network,
    expand,
    graph_of,
    is_admissible,
    labels_of,
)
from tqnn.networks.evaluation import (
    ADVICE,
    Method,
    dressed_value,
    kauffman_over_wigner,
    log_dimensions,
    warn_of_rounding,
)
from tqnn.recoupling import Theory
from tqnn.runtime import DEFAULT_MAX_COST, Ints, shared_options

_SU2 = Theory()


@shared_options
def physical_product(
    bra: SpinNetwork,
    ket: SpinNetwork,
    level: int | None = None,
    exact: bool = False,
    *,
    normalized: bool = False,
    backend: str = "numpy",
    executor: Executor | None = None,
    max_memory: float | None = None,
    max_cost: float = DEFAULT_MAX_COST,
) -> Amplitude:
    """Noui and Perez's product on the sphere: conj(<bra>) <ket>, of the networks' values.

    It has rank one: it knows a network only by its value.

    Parameters
    ----------
    bra, ket : SpinNetwork
        Closed networks, on any graphs.
    exact : bool
        As for :func:`evaluate`.
    normalized : bool
        Whether to divide by the larger squared modulus, or give 0 if both vanish. The square of
        that is the transition probability of arXiv:2310.03632.

    Returns
    -------
    Amplitude
        The product, with its error.

    Examples
    --------
    >>> from tqnn import honeycomb
    >>> physical_product(honeycomb([[1]]), honeycomb([[2]]), exact=True, normalized=True).exact
    Fraction(-2, 3)
    """
    resources = make_resources(backend, executor, max_memory, max_cost, ADVICE)
    method = Method(Theory.at(level), resources, exact)
    first, second = method(check_network(bra, "bra")), method(check_network(ket, "ket"))
    if first.exact is not None and second.exact is not None:
        scale = max(first.exact**2, second.exact**2) if normalized else 1
        return rational(first.exact * second.exact / (scale or 1))
    value = product([replace(first, phase=first.phase.conjugate()), second])
    if normalized and value.phase != 0:
        value = replace(value, log_abs=-abs(first.log_abs - second.log_abs))
    warn_of_rounding([value])
    return value


@shared_options
def kinematical_product(
    bra: SpinNetwork,
    ket: SpinNetwork,
    *,
    normalized: bool = False,
    backend: str = "numpy",
    executor: Executor | None = None,
    max_memory: float | None = None,
    max_cost: float = DEFAULT_MAX_COST,
) -> Amplitude:
    """The Haar integral of conj(bra) ket over every holonomy, for closed networks on one graph.

    It is 0 unless the spins agree. Then it is the product of the nodes' overlaps, over 2j + 1 for
    each link.

    Parameters
    ----------
    bra, ket : SpinNetwork
        With the same directed links, and without holonomies.
    normalized : bool
        Whether to divide by both states' norms.

    Returns
    -------
    Amplitude
        The product, with its error.

    Examples
    --------
    >>> from tqnn import theta_network
    >>> round(1 / float(kinematical_product(theta_network(1, 1, 1), theta_network(1, 1, 1))), 9)
    27.0
    """
    resources = make_resources(backend, executor, max_memory, max_cost, "Use smaller spins.")
    bra, ket = check_network(bra, "bra"), check_network(ket, "ket")
    for name, network in (("bra", bra), ("ket", ket)):
        labels = labels_of(network)
        if labels.crossings:
            raise ValueError(
                f"{name} has crossings, but a state's graph has none: join its strands"
            )
        if labels.open or labels.has_holonomy.any():
            raise ValueError(
                f"{name} has open legs or holonomies, but a state is a closed network whose "
                "holonomies are left to vary"
            )
    value = _haar_product(bra, ket, resources)
    if normalized and value.phase != 0:
        norms = (_haar_product(network, network, resources) for network in (bra, ket))
        value = product([value, *(Amplitude(-n.log_abs / 2, 1.0, n.rel_error) for n in norms)])
    warn_of_rounding([value])
    return value


def _haar_product(bra: SpinNetwork, ket: SpinNetwork, resources: Resources) -> Amplitude:
    ribbons = expand(bra), expand(ket)
    left, right, links = labels_of(bra), labels_of(ket), _matching_links(bra, ket)
    admissible = all(is_admissible(ribbon.triples, _SU2.most) for ribbon in ribbons)
    if not admissible or np.any(left.two_spins[links] != right.two_spins):
        return ZERO
    factors = [Amplitude(-log_dimensions(right.two_spins, _SU2), 1.0)]
    for network, ribbon in zip((bra, ket), ribbons, strict=True):
        if network.normalization == "kauffman":
            factors.append(kauffman_over_wigner(network, ribbon))
    places, stars = {node: number for number, node in enumerate(bra.nodes)}, graph_of(bra).stars
    for second, star in enumerate(graph_of(ket).stars):
        if len(star):
            first = places[ket.nodes[second]]
            renamed = 2 * links[star // 2] + star % 2
            factors.append(_overlap(left, first, stars[first], right, second, renamed, resources))
    return product(factors)


def _matching_links(bra: SpinNetwork, ket: SpinNetwork) -> Ints:
    """The bra's number for each of the ket's links. Parallel links are matched in order."""

    def numbered(network: SpinNetwork) -> dict[Hashable, int]:
        seen: Counter[Hashable] = Counter()
        numbers: dict[Hashable, int] = {}
        for number, link in enumerate(network.links):
            numbers[*link, seen[link]] = number
            seen[link] += 1
        return numbers

    first, second = numbered(bra), numbered(ket)
    if strays := [link for link in first | second if link not in first or link not in second]:
        raise ValueError(
            f"link {strays[0]!r} is in only one of the networks. They must have the same directed "
            "links: give spin 0 to those that a state leaves out"
        )
    return np.array([first[link] for link in second], np.int64)


def _overlap(
    bra: Labels,
    first: int,
    star: Ints,
    ket: Labels,
    second: int,
    other: Ints,
    resources: Resources,
) -> Amplitude:
    """<first|second>, for two nodes whose half-edges have the bra's numbers."""
    colours, same_order = bra.two_spins[star // 2], np.array_equal(star, other)
    couplings = bra.couplings.get(first, colours[:0]), ket.couplings.get(second, colours[:0])
    coherent = first in bra.normals or second in ket.normals
    superposed = {0: bra.superposed[first].conj()} if first in bra.superposed else {}
    if second in ket.superposed:
        superposed[1] = ket.superposed[second]
    if same_order and not (coherent or superposed):
        norm = math.log(colours[0] + 1) if len(star) == 2 else 0.0
        return Amplitude(norm, 1.0) if np.array_equal(*couplings) else ZERO
    # Join the two nodes link to link. The metrics leave an invariant tensor as it is, and
    # reflecting its normals in y conjugates it.
    normals = {0: bra.normals[first] * [1, -1, 1]} if first in bra.normals else {}
    if second in ket.normals:
        normals[1] = ket.normals[second]
    ports = np.argsort(star)[np.searchsorted(np.sort(star), other)]
    order = np.concatenate([2 * np.arange(len(star)), 2 * ports + 1])
    labels = Labels(
        colours,
        np.zeros(len(star), np.bool_),
        couplings=dict(enumerate(couplings)),
        normals=normals,
        superposed=superposed,
    )
    pair = SpinNetwork(("bra", "ket"), Graph(2, np.tile([0, 1], (len(star), 1)), order), labels)
    return dressed_value(pair, resources)
