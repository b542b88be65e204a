"""Coherent spin networks, after Bianchi, Magliaro and Perini (arXiv:0912.4054).

Each link has the heat kernel of SU(2) at time t, continued to the complex holonomy

    H = g_head exp((eta - i xi) Jz) g_tail^-1,    eta = t (2 j0 + 1),

and the product is averaged over gauge transformations. For large eta only m = j survives in
exp(eta Jz), and exp(-t j (j + 1) + eta j) is a Gaussian about j0 of variance 1 / (2 t).
"""

import math
from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from tqnn.contraction import Amplitude, Table, make_resources, product
from tqnn.networks import SpinNetwork, check_network, graph_of, labels_of, read_couplings, relabel
from tqnn.networks.evaluation import (
    dressed_value,
    is_dressed,
    warn_of_rounding,
)
from tqnn.recoupling import doubled, polar_angles, wigner_d
from tqnn.runtime import DEFAULT_MAX_COST, Floats, make_budget, position, real_array, shared_options

# The spin distribution is listed out to this many of its standard deviations.
_REACH = 10


class HeatKernelState:
    """The coherent state peaked on the spins j0 of ``network``, with heat time ``t``.

    Parameters
    ----------
    network : SpinNetwork
        Closed, and without holonomies, superpositions or coherent intertwiners.
    t : float or array_like, shape (links,)
        The heat time, above 0.
    xi : float or array_like, shape (links,)
        The twist angle.
    normals : array_like, shape (links, 2, 3), optional
        Each link's outward direction at its tail and at its head. If every node has three links it
        may be left out, and each node's normals then close a triangle.

    Examples
    --------
    >>> from tqnn import theta_network
    >>> state = HeatKernelState(theta_network(10, 10, 10), t=0.3)
    >>> exact, gaussian = (state.amplitude([11, 10, 9], gaussian=g) for g in (False, True))
    >>> round(abs(exact) / abs(gaussian), 2)
    1.0
    """

    def __init__(
        self,
        network: SpinNetwork,
        t: ArrayLike,
        xi: ArrayLike = 0.0,
        normals: ArrayLike | None = None,
    ) -> None:
        if labels_of(check_network(network, "network")).crossings:
            raise ValueError("network has crossings, but a state's graph has none")
        if is_dressed(network):
            raise ValueError(
                "network must be closed, without holonomies, superpositions or coherent "
                "intertwiners: xi and normals take their place"
            )
        links = len(network.spins)
        self._network = replace(network, normalization="wigner")
        self._t, self._xi = _per_link(t, "t", links), _per_link(xi, "xi", links)
        if not (self._t > 0).all():
            raise ValueError(f"t must be positive, not {self._t.min()}")
        self._eta = self._t * (2 * network.spins + 1)
        outward = _triangles(network) if normals is None else real_array(normals, "normals")
        if outward.shape != (links, 2, 3) or not outward.any(axis=2).all():
            raise ValueError(f"normals must be non-zero vectors, of shape ({links}, 2, 3)")
        self._angles = np.stack(polar_angles(outward * [[1], [-1]] + 0.0), axis=-1)

    @shared_options
    def amplitude(
        self,
        spins: ArrayLike,
        intertwiners: Mapping[Hashable, ArrayLike] | None = None,
        *,
        gaussian: bool = False,
        backend: str = "numpy",
        executor: Executor | None = None,
        max_memory: float | None = None,
        max_cost: float = DEFAULT_MAX_COST,
    ) -> Amplitude:
        """The component on the orthonormal basis state with these spins.

        Parameters
        ----------
        spins : array_like, shape (links,)
            A spin for each link.
        intertwiners : mapping, optional
            From nodes to their inner spins, where these differ from the network's.
        gaussian : bool
            Whether to give the large-spin form: sqrt(2j + 1) exp(-t (j - j0)^2 - i xi j) for each
            link, and for each node its overlap with the coherent intertwiner of its normals.

        Returns
        -------
        Amplitude
            The state is not normalised, but exp(t j0^2) is divided out for each link.
        """
        resources = make_resources(backend, executor, max_memory, max_cost, "Use smaller spins.")
        network, colours = self._network, doubled(spins, "spins")
        if colours.shape != self._t.shape:
            raise ValueError(f"spins must list {len(self._t)} spins, not shape {colours.shape}")
        couplings, valences = dict(labels_of(network).couplings), graph_of(network).valences
        for node, inner in (intertwiners or {}).items():
            if node not in network.nodes:
                raise ValueError(f"intertwiners names {node!r}, which is not a node")
            number = network.nodes.index(node)
            couplings[number] = read_couplings(inner, valences[number], f"node {node!r}")
        basis = relabel(network, two_spins=colours, couplings=couplings)
        matrices = [partial(self._matrix, *link, gaussian) for link in enumerate(colours.tolist())]
        # A node between two links has norm sqrt(2j + 1), and each of its half-edges half of that.
        powers = 0.5 - 0.25 * (valences[graph_of(network).ends] == 2).sum(axis=1)
        weights = powers * np.log(colours + 1) - self._t * (colours / 2 - network.spins) ** 2
        value = dressed_value(basis, resources, matrices=matrices)
        value = product([Amplitude(float(weights.sum()), 1.0), value])
        warn_of_rounding([value])
        return value

    def spin_distribution(self, link: int, *, gaussian: bool = False) -> tuple[Floats, Floats]:
        """The distribution of one link's spin in its heat kernel, before gauge averaging.

        Parameters
        ----------
        link : int
            The link's number.
        gaussian : bool
            Whether to give the large-spin form.

        Returns
        -------
        spins : ndarray, shape (n,)
            Those within about ten standard deviations of the peak, ascending.
        probabilities : ndarray, shape (n,)
            They add up to 1.
        """
        link = position(link, "link", len(self._t))
        t, eta, peak = self._t[link], self._eta[link], self._network.spins[link]
        reach = 1 + _REACH / math.sqrt(4 * t)
        make_budget(advice="Use a larger t.").check_memory(200 * reach, "this distribution")
        spins = np.arange(max(math.floor(2 * (peak - reach)), 0), 2 * (peak + reach)) / 2
        weights = (2 * spins + 1) * np.exp(-2 * t * (spins - peak) ** 2)
        if not gaussian:
            weights *= -np.expm1(-2 * eta * (2 * spins + 1))
        return spins, weights / weights.sum()

    def _matrix(self, link: int, colour: int, gaussian: bool) -> Table:
        """D(H) over exp(eta j), with rows at the tail."""
        tail, head = (wigner_d(colour / 2, phi, theta, 0) for theta, phi in self._angles[link])
        down = np.arange(1 if gaussian else colour + 1)
        middle = np.exp(-self._eta[link] * down - 1j * self._xi[link] * (colour / 2 - down))
        tail, head = tail[:, down].conj() * middle, head[:, down].T
        return tail @ head, (colour + 2) * (np.abs(tail) @ np.abs(head))


def _per_link(value: ArrayLike, name: str, links: int) -> Floats:
    array = real_array(value, name)
    if array.shape not in ((), (links,)):
        raise ValueError(f"{name} must be one number or {links}, not of shape {array.shape}")
    return np.full(links, array)


def _triangles(network: SpinNetwork) -> Floats:
    """Normals in the xy plane for which each node's vectors (j + 1/2) n add up to zero."""
    graph = graph_of(network)
    if (graph.valences != 3).any():
        raise ValueError("normals can be left out only if every node has three links")
    halves = graph.cyclic.reshape(-1, 3)
    a, b, c = (network.spins[halves // 2] + 0.5).T
    x = np.clip((c**2 - a**2 - b**2) / (2 * a), -b, b)
    y, zero = np.sqrt(b**2 - x**2), np.zeros_like(a)
    normals = np.empty((halves.size, 3))
    normals[halves] = np.transpose([[a, zero, zero], [x, y, zero], [-a - x, -y, zero]], (2, 0, 1))
    return normals.reshape(-1, 2, 3)
