"""The value of a plain network: closed, in the recoupling basis, and without holonomies.

Links of colour 0 are dropped first. What is left is a trivalent core, which a state sum
evaluates, and loops without nodes.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from tqnn.contraction import (
    EPSILON,
    PLANNING_BYTES,
    Amplitude,
    Resources,
    choose_exact,
    contract_amplitudes,
    contract_integers,
    product,
    rational,
)
from tqnn.networks._ribbon import Ribbon, expand, is_admissible, kauffman_sign, smooth
from tqnn.networks._spin_network import SpinNetwork, labels_of
from tqnn.networks.evaluation import _normalization as norms
from tqnn.networks.evaluation._magnetic import MagneticSum
from tqnn.networks.evaluation._routes import Part, check_planar, choose, priced
from tqnn.recoupling import Theory
from tqnn.runtime import Ints

# In multiply-adds: one term of Racah's sum in Python's integers.
_TERM_COST = 300
# For each link, while those of colour 0 are dropped.
_LINK_BYTES = 100


class Reduced(NamedTuple):
    """A network's value is ``sign`` times the parts, the loops' dimensions and the norms."""

    parts: list[Part]
    core: Ribbon
    loops: Ints
    sign: int
    wigner: tuple[Ints, Ints] | None
    """Colours whose dimensions' roots multiply and divide; None for Kauffman's nodes."""


def reduce(
    network: SpinNetwork, theory: Theory, route: str, resources: Resources
) -> Reduced | None:
    """None if the network vanishes for its colours or its shape alone."""
    labels = labels_of(network)
    resources.check_planning(len(labels.two_spins), _LINK_BYTES)
    ribbon = expand(network)
    if theory.level is not None:
        check_planar(ribbon, "a value at a level")
    if not is_admissible(ribbon.triples, theory.most):
        return None
    around, colours, loops = smooth(*ribbon)
    core = Ribbon(around, colours)
    resources.check_planning(len(around), PLANNING_BYTES)
    parts = choose(core, theory, route, resources.budget)
    return None if parts is None else reduced_to(network, ribbon, parts, core, loops)


def reduced_to(
    network: SpinNetwork, ribbon: Ribbon, parts: list[Part], core: Ribbon, loops: Ints
) -> Reduced:
    """With the sign and the norms of the network, whose expanded ``ribbon`` this is."""
    labels, triples = labels_of(network), ribbon.triples
    sign, wigner = math.prod(part.sign for part in parts) * (-1) ** int(loops.sum() % 2), None
    if network.normalization == "wigner":
        sign *= kauffman_sign(*ribbon)
        bent = (ribbon.around[:, 2] >= 0) & (triples.min(axis=1, initial=1) == 0)
        wigner = ribbon.colours[len(labels.two_spins) :], triples[bent].max(axis=1, initial=0)
    return Reduced(parts, core, loops, sign, wigner)


def rounded_value(reduced: Reduced, theory: Theory, route: str, resources: Resources) -> Amplitude:
    parts, bond = reduced.parts, resources.max_bond
    if bond and route == "auto" and theory.level is None:
        parts = [_for_truncation(part, bond) for part in parts]
    values = contract_amplitudes([part.task for part in parts], resources)
    return product([prefactor(reduced, theory, bool(bond)), *values])


def exact_value(reduced: Reduced, resources: Resources) -> Amplitude:
    """Every square of a value is rational, and Kauffman's values are so themselves."""
    runners, budget = [], resources.budget
    for states, task, _ in reduced.parts:
        runners.append(choose_exact(task, norms.standard_bits(states.ribbon), resources))
        entries, largest = task.tree.tables, int(states.ribbon.colours.max())
        cost = entries * (_TERM_COST * (largest + 10) + largest**2 + task.runs * largest)
        budget.check_cost(cost, what="the exact tables")
        budget.check_memory(entries * (100 + 16 * largest), "the exact tables")
    value = reduced.sign * math.prod((reduced.loops + 1).tolist())
    for part, runner in zip(reduced.parts, runners, strict=True):
        value *= contract_integers(runner, *part.states.integers())
    if reduced.wigner is None:
        return rational(value * norms.kauffman_over_standard(reduced.core))
    above, below = (math.prod((colours + 1).tolist()) for colours in reduced.wigner)
    below *= norms.squared_standard_over_unit(reduced.core)
    return _signed_root(Fraction(value * abs(value) * above, below))


def _for_truncation(part: Part, max_bond: int) -> Part:
    """The magnetic sum truncates far better, so only a face sum that is cheap anyway is kept."""
    tree = part.task.tree
    dear = tree.cost > len(tree.path) * max_bond**3
    return priced(MagneticSum(part.states.ribbon)) if dear else part


def _signed_root(square: Fraction) -> Amplitude:
    """The root of the modulus with the sign kept: exact if it is rational, otherwise rounded."""
    top, bottom = math.isqrt(abs(square.numerator)), math.isqrt(square.denominator)
    if Fraction(top, bottom) ** 2 == abs(square):
        return rational(Fraction(top if square > 0 else -top, bottom))
    value = rational(square)
    return Amplitude(value.log_abs / 2, value.phase, EPSILON * (1 + abs(value.log_abs)))


def prefactor(reduced: Reduced, theory: Theory, approximate: bool) -> Amplitude:
    log_abs = norms.log_dimensions(reduced.loops, theory)
    if reduced.wigner is None:
        log_abs += norms.log_node_norms(reduced.core.triples, theory)
    else:
        above, below = (norms.log_dimensions(colours, theory) for colours in reduced.wigner)
        log_abs += (above - below) / 2
    return Amplitude(log_abs, float(reduced.sign), EPSILON * len(reduced.loops), None, approximate)
