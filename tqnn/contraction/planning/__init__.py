"""Finding an order of contraction, what it costs, and how to slice it.

A diagram of any kind gets a :class:`Plan`, by elimination and cotengra. A flat network gets a
:class:`Tree`, by compiled elimination and annealing.
"""

from tqnn.contraction.planning._open import plan_open
from tqnn.contraction.planning._plan import Plan, plan, plan_along, plan_within, refuse_hopeless
from tqnn.contraction.planning._schedule import Hypergraph, Indices, Schedule, make_schedule
from tqnn.contraction.planning._simplify import simplified_problem, simplify
from tqnn.contraction.planning._slicing import FOR_MEMORY, Layout, Slicer, Slicing
from tqnn.contraction.planning._trees import (
    PLANNING_BYTES,
    Tree,
    anneal,
    dense_time,
    greedy_or_listed_tree,
    greedy_tree,
    improve,
    sweep_time,
)
