"""Planning and running tensor contractions, with no spins.

A :class:`Problem` holds arrays and index labels. :func:`plan` prices it without touching the
arrays, and :func:`contract` runs it on the CPU or a GPU.
"""

from tqnn.contraction._plan import Plan, plan
from tqnn.contraction._problem import Diagram, Problem
from tqnn.contraction._run import contract
from tqnn.contraction._values import ScaledArray

__all__ = ["Diagram", "Plan", "Problem", "ScaledArray", "contract", "plan"]
