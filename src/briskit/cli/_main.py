"""Arguments in, text and an exit status out. Heavy imports wait until a command needs them."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from briskit import __version__
from briskit.cli._output import show

BUNDLED_SETS = ("digits", "iris", "wine", "breast_cancer", "diabetes", "boston")
_INTERRUPTED = 130
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    own, passed_on = _split(sys.argv[1:] if arguments is None else arguments)
    options = _parser().parse_args(own)
    if options.command == "run":
        from briskit.cli._run import run

        return run(options.program, passed_on, is_module=options.m, report=options.report)
    try:
        if options.command == "warmup":
            _warm_up()
        else:
            getattr(import_module("briskit.cli._commands"), options.command)(options)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, OSError, MemoryError) as error:
        show([f"briskit: {' '.join(str(error).split())}"], sys.stderr)
        return 1
    return 0


def _split(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Set aside what follows the program of ``run``, where argparse would drop a ``--``."""
    words = [at for at, argument in enumerate(arguments) if not argument.startswith("-")]
    end = words[1] + 1 if len(words) > 1 and arguments[0] == "run" else len(arguments)
    return arguments[:end], arguments[end:]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="briskit", description="Classical machine learning, many times sooner."
    )
    parser.add_argument("--version", action="version", version=f"briskit {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        subparser = commands.add_parser(name, help=summary, description=description)
        subparser.set_defaults(command=name)
        return subparser

    run = command("run", "run an unchanged scikit-learn program on briskit")
    run.usage = "%(prog)s [-h] [--report] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    add = run.add_argument
    add("program", metavar="SCRIPT", help="as for python; what follows it is the program's own")
    add("-m", action="store_true", help="run a module instead")
    add("--report", action="store_true", help="list at exit which estimators ran on briskit")

    compare = command("compare", "tune each model family on a table, and test the best")
    _add_table(compare, nargs="?", default=BUNDLED_SETS[0])
    add = compare.add_argument
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--out", type=Path, metavar="DIR", help="where to write model.skops and report.html")
    add("--models", metavar="NAME", help="only these families, however slow", **_LIST)
    add("--metric", metavar="NAME", help="a scikit-learn scorer (default: accuracy or r2)")
    add("--task", choices=("classification", "regression"), help="default: told from the target")
    add("--json", action="store_true", help="print one JSON object instead")
    _add_learning(compare)

    predict = command("predict", "write a saved model's predictions for a table, as CSV")
    predict.add_argument("model", metavar="MODEL", help="a model.skops from briskit compare")
    _add_table(predict)
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")

    cluster = command("cluster", "find clusters in a table, and label its rows")
    _add_table(cluster)
    add = cluster.add_argument
    add("--out", type=Path, metavar="DIR", help="where to write labels.csv and report.html")
    add("--max-clusters", type=int, default=10, metavar="K", help="default: %(default)s")
    _add_learning(cluster)

    command("warmup", "compile ahead of the first use, for images and CI")
    return parser


def _add_table(parser: argparse.ArgumentParser, **data: Any) -> None:
    add, kinds = parser.add_argument, "a CSV, TSV, Parquet or Excel file"
    add("data", metavar="DATA", help=f"{kinds}, or one of {', '.join(BUNDLED_SETS)}", **data)
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16, GBK or cp1252")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where numbers leave doubt")


def _add_learning(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--drop", default=[], metavar="COLUMN", help="columns to ignore", **_LIST)
    add(
        "--keep", default=[], metavar="COLUMN", help="columns to use that would be ignored", **_LIST
    )
    add("--seed", type=_seed, default=0, metavar="N", help="default: %(default)s")


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**32 - 1}")
    return int(text)


def _warm_up() -> None:
    from briskit.cli._warmup import warm_up

    show([f"Compiled kernels are in {folder}" for folder in warm_up()], sys.stdout)
