"""The engine against cotengra's own executor, on the same path and both stripping exponents."""

import math
from functools import partial

import cotengra
from _common import lattice, race

from tqnn.contraction import contract, plan


def main() -> None:
    print("lattice  bond   planning       tqnn   cotengra  ratio  difference of logs")
    for side, bond in ((8, 2), (16, 2), (8, 6)):
        problem = lattice(side, bond)
        chosen = plan(problem)
        path = chosen._schedule.path
        tree = cotengra.ContractionTree.from_path(
            problem.inputs, (), problem.diagram.sizes, ssa_path=path
        )
        ours = partial(contract, problem, plan=chosen)
        peer = partial(tree.contract, problem.arrays, strip_exponent=True)
        mantissa, exponent = peer()
        difference = abs(ours().log_abs - math.log(mantissa) - exponent * math.log(10))
        planning, mine, theirs = race(partial(plan, problem), ours, peer, rounds=3)
        times = " ".join(f"{1e3 * t:7.1f} ms" for t in (planning, mine, theirs))
        print(f"{side:2} x {side:<2} {bond:5} {times} {theirs / mine:6.2f}  {difference:.0e}")


if __name__ == "__main__":
    main()
