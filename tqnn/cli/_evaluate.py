"""The ``tqnn evaluate`` command."""

import argparse
import cmath
import json
import math
import sys
import warnings
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqnn.contraction._values import Amplitude
    from tqnn.networks._spin_network import SpinNetwork


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="an image (PNG and the like, .npy, IDX, or rows of numbers), a network from "
        "tqnn.save, or a graph whose edges have a spin (.graphml, .gml, node-link .json, or lines "
        "'tail head spin' in .edges)",
    )
    add("--level", type=int, metavar="K", help="evaluate in SU(2)_q at level K (default: SU(2))")
    add("--exact", action="store_true", help="sum in integers, and print the fraction")
    add(
        "--normalization",
        choices=("wigner", "kauffman"),
        help="(default: kauffman for an image; for a graph that of its file, or else wigner)",
    )
    add("--max-color", type=int, metavar="N", help="scale an image to the colours 0 to N")
    add("--index", type=int, metavar="I", help="which image of a stack")
    add("--max-bond", type=int, metavar="N", help="approximate, truncating every bond to N")
    add("--max-cost", type=float, metavar="N", help="in multiply-adds (default: 1e12)")
    add("--max-memory", type=float, metavar="BYTES", help="(default: half of what is free)")
    add("--backend", choices=("numpy", "cupy"), default="numpy", help="(default: %(default)s)")
    add("--draw", type=Path, metavar="PICTURE", help="also draw the network: .png, .svg or .pdf")
    add("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    # Imported here, so that --help answers at once.
    from tqnn._budget import DEFAULT_MAX_COST, TooExpensiveError
    from tqnn.io._networks import read_network
    from tqnn.networks._evaluate import evaluate
    from tqnn.networks._ribbon import inadmissible_nodes
    from tqnn.recoupling._theory import Theory

    network = read_network(
        options.file,
        normalization=options.normalization,
        max_color=options.max_color,
        index=options.index,
    )
    if options.draw:
        _draw(network, options.draw, options.file)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            value = evaluate(
                network,
                options.level,
                options.exact,
                max_bond=options.max_bond,
                backend=options.backend,
                max_memory=options.max_memory,
                max_cost=DEFAULT_MAX_COST if options.max_cost is None else options.max_cost,
            )
        except TooExpensiveError as error:
            flags = "--max-color, --level, --max-cost, --max-memory and --max-bond"
            raise TooExpensiveError(f"{error} See {flags}.") from None
    for warning in caught:
        message = str(warning.message).replace("exact=True", "--exact")
        print("tqnn: warning:", message, file=sys.stderr)
    if value.phase == 0 and (nodes := inadmissible_nodes(network, Theory(options.level).most)):
        where = ", ".join(map(repr, nodes[:5])) + " and more" * (len(nodes) > 5)
        print(
            f"tqnn: warning: the value is 0 since the spins cannot couple at {where}",
            file=sys.stderr,
        )
    _print(network, value, options.level, options.json)


def _draw(network: "SpinNetwork", picture: Path, source: Path) -> None:
    from tqnn.io._atomic import check_writable, write_together
    from tqnn.viz._draw import draw

    if picture.exists() and picture.samefile(source):
        raise ValueError(f"--draw would overwrite the input, {source}")
    check_writable(picture.parent, [picture.name])
    buffer = BytesIO()
    draw(network).savefig(buffer, format=picture.suffix[1:].lower() or "png", dpi=200)
    write_together(picture.parent, {picture.name: buffer.getvalue()})


def _print(network: "SpinNetwork", value: "Amplitude", level: int | None, as_json: bool) -> None:
    exact = None
    if value.exact is not None:  # Decimal prints integers of any length.
        exact = "/".join(str(Decimal(n)) for n in value.exact.as_integer_ratio()).removesuffix("/1")
    result = {
        "nodes": len(network.nodes),
        "links": len(network.spins),
        "normalization": network.normalization,
        "level": level,
        "value": _written(value),
        "log_abs": value.log_abs if value.phase else None,
        "phase": [value.phase.real, value.phase.imag],
        "rel_error": value.rel_error if math.isfinite(value.rel_error) else None,
        "exact": exact,
        "approximate": value.approximate,
    }
    if as_json:
        print(json.dumps(result, indent=2))
        return
    theory = "SU(2)" if level is None else f"level {level}"
    print("network    {nodes} nodes, {links} links, {normalization},".format(**result), theory)
    print(f"value      {result['value']}{' (approximate)' * value.approximate}")
    print(f"log_abs    {value.log_abs:.15g}")
    print(f"exact      {exact}" if exact else f"rel_error  {value.rel_error:.1e}")


def _written(value: "Amplitude") -> str:
    """The digits that are certain, also far outside the float range."""
    if value.phase == 0:
        return "0"
    digits = int(-math.log10(min(max(value.rel_error, 1e-15), 1e-2)))
    context = Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    if value.exact is None:
        modulus = context.exp(Decimal(value.log_abs))
    else:
        modulus = context.divide(*abs(value.exact).as_integer_ratio())
    text = (
        f"{modulus:g}" if modulus != modulus.to_integral() or modulus > 1e12 else str(int(modulus))
    )
    if abs(value.phase.imag) > max(value.rel_error, 1e-12):
        return f"{text} * exp({cmath.phase(value.phase):.{digits}g}i)"
    return "-" * (value.phase.real < 0) + text
