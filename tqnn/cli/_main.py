"""The ``tqnn`` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tqnn._version import __version__
from tqnn.cli import _evaluate


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tqnn: error: {message} (see '{self.prog} --help')\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        print("tqnn: error:", *(str(error) or type(error).__name__).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tqnn: interrupted", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    # No abbreviations: a flag added later would make a working one ambiguous.
    parser = _Parser(
        prog="tqnn", description="Neural networks as spin networks.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"tqnn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    job = "train an MLP and a twin on shuffled labels, and report on their spin networks"
    analyze = commands.add_parser("analyze", help=job, description=job, allow_abbrev=False)
    _add_job_arguments(analyze, "tqnn-report")
    analyze.add_argument(
        "--hidden",
        type=_widths,
        default=(64,),
        metavar="WIDTHS",
        help="hidden layers, such as 64,32; 'none' for a perceptron (default: 64)",
    )
    analyze.set_defaults(run=_analyze)
    job = "classify without gradient descent, and report beside a trained perceptron"
    classify = commands.add_parser("classify", help=job, description=job, allow_abbrev=False)
    _add_job_arguments(classify, "tqnn-classes")
    classify.set_defaults(run=_classify)
    job = "evaluate the honeycomb of an image, or the spin network in a graph file"
    _evaluate.add_arguments(
        commands.add_parser("evaluate", help=job, description=job, allow_abbrev=False)
    )
    return parser


def _add_job_arguments(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help="a CSV or TSV table, an .npz or .npy file, a folder of IDX files, or a folder of "
        "pictures for each class (default: scikit-learn's digits)",
    )
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        help="a table's column of labels, by name or by position from 0 (default: the last)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(out),
        metavar="DIR",
        help="where results.json and index.html go (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: %(default)s)")
    parser.add_argument(
        "--backend",
        choices=("numpy", "cupy"),
        default="numpy",
        help="cupy does the heavy work on a GPU (default: %(default)s)",
    )


def _widths(text: str) -> tuple[int, ...]:
    try:
        return () if text.strip().lower() in ("none", "") else tuple(map(int, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected widths such as 64,32, not {text!r}") from None


def _analyze(options: argparse.Namespace) -> None:
    # Imported here, so that --help answers at once.
    from tqnn.viz._report import summary
    from tqnn.workflows._analyze import run_analysis

    analysis = run_analysis(
        options.data, options.hidden, options.out, options.seed, options.backend
    )
    _print_report(f"{analysis.architecture} on {analysis.data}", [summary(analysis)], options.out)


def _classify(options: argparse.Namespace) -> None:
    from tqnn.viz._class_report import details, summary
    from tqnn.workflows._classify import run_comparison

    comparison = run_comparison(
        options.data, options.out, options.seed, options.backend, options.label
    )
    tables = [summary(comparison), *details(comparison)]
    _print_report(f"Classifiers on {comparison.data}", tables, options.out)


def _print_report(title: str, tables: list[list[list[str]]], out: Path) -> None:
    print(f"\n{title}")
    for rows in tables:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *cells in rows:
            print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")
        print()
    print(f"Wrote {out / 'index.html'} and {out / 'results.json'}")
