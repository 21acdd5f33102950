"""Arguments in, text and an exit status out. Heavy imports wait until a command needs them."""

import argparse
import io
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from briskit import __version__

BUNDLED_SETS = ("digits", "iris", "wine", "breast_cancer", "diabetes", "boston")
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        _show(options.run(options), sys.stdout)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, OSError, MemoryError) as error:
        _show([f"briskit: {' '.join(str(error).split())}"], sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="briskit", description="Classical machine learning, many times sooner."
    )
    parser.add_argument("--version", action="version", version=f"briskit {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    summary = "tune each model family on a table, and score the best on held-out rows"
    compare = commands.add_parser("compare", help=summary, description=f"{summary.capitalize()}.")
    compare.set_defaults(run=_compare)
    compare.add_argument(
        "data",
        nargs="?",
        default=BUNDLED_SETS[0],
        metavar="DATA",
        help=f"a CSV file, or one of {', '.join(BUNDLED_SETS)} (default: %(default)s)",
    )
    compare.add_argument("--target", metavar="COLUMN", help="the column to predict")
    compare.add_argument(
        "--drop", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to ignore"
    )
    compare.add_argument(
        "--task", choices=("classification", "regression"), help="default: told from the target"
    )
    compare.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="fixes the splits (default: %(default)s)"
    )

    summary = "compile ahead of the first use, for images and CI"
    warmup = commands.add_parser("warmup", help=summary, description=f"C{summary[1:]}.")
    warmup.set_defaults(run=_warm_up)
    return parser


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**32 - 1}")
    return int(text)


def _compare(options: argparse.Namespace) -> list[str]:
    from briskit.cli._compare import compare
    from briskit.cli._reading import read_bundled, read_csv
    from briskit.cli._summary import summarise

    if options.data in BUNDLED_SETS:
        frame, usual_target = read_bundled(options.data)
    else:
        frame, usual_target = read_csv(options.data), None
    comparison = compare(
        frame,
        usual_target if options.target is None else options.target,
        drop=options.drop,
        task=options.task,
        seed=options.seed,
        verbose=sys.stderr.isatty(),
    )
    return summarise(comparison)


def _warm_up(options: argparse.Namespace) -> list[str]:
    from briskit.cli._warmup import warm_up

    return [f"Compiled kernels are in {folder}" for folder in warm_up()]


def _show(lines: Iterable[str], stream: TextIO) -> None:
    """Print text that may come from a table, with its control characters spelled out."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    for line in lines:
        print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=stream)
