"""Every command and option. Nothing heavy is imported here, so `--help` is instant."""

import argparse
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from threshproof.cli import options

_STATUSES = """exit status: 0 answered or proved; 1 refuted, different, in disagreement or rejected;
2 bad input; 3 stopped by a limit, with the sound part printed; 70 internal error"""


class _Version(argparse.Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"threshproof {version('threshproof')}")
        parser.exit()


def _domain(text: str) -> str | tuple[float, float]:
    """A range is of whole numbers unless an end is written as a float."""
    if text in ("binary", "sign"):
        return text
    try:
        low, high = (int(x) if x.lstrip("+-").isdigit() else float(x) for x in text.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not binary, sign or LOW:HIGH") from None
    return low, high


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r} has no NAME= before its value")
    return name.strip(), value.strip()


def _named_code(text: str) -> tuple[str, str]:
    """A code with no name is for all the other special bins of a scorecard."""
    return _named(text) if "=" in text else ("*", text.strip())


def _named_range(text: str) -> tuple[str, tuple[str, ...]]:
    name, value = _named(text)
    if value.count(":") != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=LOW:HIGH")
    return name, tuple(value.split(":"))


def _study(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    options.digits(which)
    add = which.add_argument
    add(
        "--all-pairs",
        action="store_true",
        help="compare the search orders on all 45 pairs of digits",
    )
    add("--network", action="store_true", help="study a 784-16-10 step network on all ten digits")
    options.folder(parser)
    options.jobs(parser, cluster=False)


def _explain(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    options.rows(parser, optional=True)
    how_many = parser.add_mutually_exclusive_group()
    options.how_many(how_many)
    how_many.add_argument("--all", action="store_true", help="list every reason")
    options.top(parser)
    add(
        "--why-not",
        action="store_true",
        help="list the sets of features whose change can alter the class",
    )
    add("--rather-than", metavar="CLASS", help="explain only why the class outranks this one")
    options.cost(parser)
    add(
        "--widen",
        action="store_true",
        help="give the ranges and categories that still force the class",
    )
    options.flips(parser)
    options.epsilon(parser)
    add(
        "--precision", metavar="P", help="a short reason that gives the class with this probability"
    )
    add("--confidence", metavar="C", help="of a precision that is estimated (default 0.999999)")
    options.distribution(parser)
    add(
        "--active",
        action="store_true",
        help="the fewest inputs, or words of a text, that keep the class without the rest",
    )
    add(
        "--relevance",
        action="store_true",
        help="which features are in every reason, in some, or in none",
    )
    add(
        "--image", metavar="WIDTHxHEIGHT", help="with -o FILE.png, draw rows as images of this size"
    )
    options.unit(parser)
    options.engine(parser)
    options.batch(parser)


def _bounds(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    options.gap(parser)
    add(
        "--ratio",
        type=float,
        metavar="Q",
        help="and the rarer class's bounds are within this ratio",
    )
    options.given(parser, conditions=True)
    options.distribution(parser)
    options.neighbourhood(parser, "count the inputs within --epsilon or --flips of each row")
    add(
        "--samples",
        type=int,
        metavar="N",
        help="samples for an estimate; 0 for none (default: some, if the bounds stay wide)",
    )
    add(
        "--tree",
        choices=("best-first", "depth-first", "input"),
        help="use the search tree alone, in this order",
    )
    add("--steps", type=int, default=10_000, metavar="N", help="the most leaves for --tree")
    options.unit(parser)
    options.batch(parser)


def _robustness(parser: ArgumentParser) -> None:
    options.model(parser)
    options.rows(parser, optional=True)
    parser.add_argument(
        "--norm",
        choices=("flips", "inf"),
        help="count the features that change, or measure the largest move",
    )
    options.engine(parser)
    options.batch(parser)


def _recourse(parser: ArgumentParser) -> None:
    options.model(parser)
    options.rows(parser)
    options.label(parser)
    options.frozen(parser)
    options.repeated(parser, "--increase-only", "NAME", "a feature that can only rise")
    options.repeated(parser, "--decrease-only", "NAME", "a feature that can only fall")
    options.repeated(parser, "--step", "NAME=MOST", "the largest move of a number")
    parser.add_argument(
        "--by", choices=("count", "distance"), help="change the fewest features, or move the least"
    )
    options.repeated(parser, "--scale", "NAME=UNIT", "a unit of distance; otherwise the spread")
    options.cost(parser)
    options.how_many(parser, "alternatives")
    options.engine(parser)
    options.batch(parser)


def _verify(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser, optional=True)
    options.claim(parser)
    options.suite(parser)
    add("--junit", metavar="FILE", help="write the suite's verdicts as JUnit XML")
    add("--vnnlib", metavar="SPEC", help="no input of an ONNX network meets this VNN-LIB file")
    add(
        "--instances",
        metavar="FILE",
        help="VNN-COMP's list of networks, specs and seconds; -o resumes",
    )
    about = "each of these rows keeps its class within --epsilon or --flips, or as --ignores change"
    options.neighbourhood(parser, about)
    add("--labels", metavar="COLUMN", help="the rows' true classes: a column, or a .npy file")
    options.engine(parser)
    options.batch(parser)


def _diff(parser: ArgumentParser) -> None:
    options.model(parser)
    parser.add_argument("other", metavar="MODEL", help="the model to compare it with")
    options.rows(parser, optional=True)
    options.distribution(parser)
    options.engine(parser)
    options.identity(parser)
    options.certificate(parser)
    options.output(parser)


def _inspect(parser: ArgumentParser) -> None:
    options.model(parser)
    options.distribution(parser)
    options.unit(parser)
    options.output(parser)


def _coverage(parser: ArgumentParser) -> None:
    options.model(parser)
    options.rows(parser)
    options.how_many(parser)
    options.given(parser)
    options.output(parser)


def _diagram(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    add("--to", choices=("dot", "dd"), help="the format to write")
    options.output(parser)
    add("--order", choices=("weight", "input"), default="weight", help="the order of the features")
    options.rounding(parser)
    add("--max-nodes", type=int, default=1_000_000, metavar="N", help="refuse a larger diagram")


def _crosscheck(parser: ArgumentParser) -> None:
    options.model(parser)
    options.rows(parser, optional=True)
    options.claim(parser)
    parser.add_argument(
        "--against", metavar="FILE", help="judge each class's reasons, given as explain's JSON"
    )


def _check(parser: ArgumentParser) -> None:
    options.model(parser)
    parser.add_argument("proof", metavar="CERTIFICATE", help="a file that --certificate wrote")


def _encode(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    add("--to", required=True, choices=("opb", "cnf", "smt2"), help="the format to write")
    add("--encoding", choices=("adder", "bdd", "totalizer"), help="how cnf states each sum")
    options.label(parser)
    options.claim(parser)
    options.neighbourhood(
        parser, "only the inputs near this row; by default those of another class"
    )
    options.output(parser)


def _convert(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a scorecard table, an .onnx or .skops file, or a model")
    options.output(parser, required=True)
    add("--cutoff", metavar="C", help="the points, score or probability that class 1 must reach")
    add(
        "--domain",
        type=_domain,
        help="what every input can be: binary, sign, or a range such as 0:255 or 0.0:1.0",
    )
    add("--data", metavar="ROWS", help="rows that show the features' categories and ranges")
    add("--text", metavar="COLUMN", help="where tables hold a text model's texts (default text)")
    for option, kind, metavar, about in (
        ("--range", _named_range, "NAME=LOW:HIGH", "what one number can be"),
        (
            "--special",
            _named_code,
            "[NAME=]CODE",
            "a code that is no amount, such as -999; or none",
        ),
        ("--group", str, "NAME", "make one feature of the dummy columns NAME_..."),
    ):
        options.repeated(parser, option, metavar, about, kind)
    add("--intercept", metavar="POINTS", help="base points that a scorecard's table leaves out")
    add("--exact-edges", action="store_true", help="a scorecard's table is itself what is deployed")
    add("--classes", nargs="+", metavar="LABEL", help="name the classes, in order")
    options.repeated(parser, "--rule", "CONDITION", "a condition that every real input meets")
    options.rounding(parser)


def _report(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.model(parser)
    options.rows(parser, optional=True)
    options.output(parser, required=True)
    options.identity(parser)
    options.top(parser)
    options.suite(parser)
    options.frozen(parser)
    options.epsilon(parser)
    options.flips(parser)
    add("--image", metavar="WIDTHxHEIGHT", help="draw rows as pictures of this size")


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="neurons to count, or one model for --around")
    add("--task", choices=("counts", "verdicts", "reasons", "encodings"), help="what to race on")
    add("--instances", metavar="FILE", help="race verifiers on VNN-COMP's list")
    options.neighbourhood(parser, "race verifiers on these rows, within --epsilon or --flips")
    options.digits(parser)
    options.repeated(
        parser, "--family", "NAME", "seeded hard neurons: ties, geometric, heavy-tails, centred"
    )
    add("--sizes", type=int, nargs="+", metavar="N", help="the numbers of inputs in each family")
    add("--seed", type=int, default=0, metavar="N", help="the seed of the families")
    options.repeated(
        parser, "--method", "NAME", "a method to run; by default all that are installed"
    )
    options.gap(parser)
    add("--run-seconds", type=float, metavar="SECONDS", help="the time limit of each run")
    add(
        "--run-megabytes", type=int, default=2000, metavar="MB", help="the memory limit of each run"
    )
    options.folder(parser)
    options.jobs(parser)


def parsers() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """The program's parser, and each command's."""
    about = "Proofs about threshold neurons, linear classifiers and step networks."
    top = ArgumentParser("threshproof", description=about, epilog=_STATUSES)
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(
            name, help=summary, description=description, epilog=_STATUSES, allow_abbrev=False
        )

    _study(command("study", "run the MNIST case study, offline"))
    _explain(command("explain", "find the reasons that force a class"))
    _bounds(command("bounds", "bound how many inputs have each class"))
    _robustness(command("robustness", "find the fewest changes that alter a class"))
    _recourse(command("recourse", "find the smallest allowed change that gives a class"))
    _verify(command("verify", "prove or refute a property"))
    _diff(command("diff", "prove two models equal, or show where they differ"))
    _inspect(command("inspect", "show what each feature does"))
    _coverage(command("coverage", "find a few reasons that cover most rows, or measure one"))
    _diagram(command("diagram", "build the reduced decision diagram"))
    _crosscheck(command("crosscheck", "have the three engines check each other"))
    _check(command("check", "verify a certificate"))
    _encode(command("encode", "write a question as a file for other solvers"))
    _convert(command("convert", "make a model file from a scorecard, ONNX or skops"))
    _report(command("report", "write one HTML page about a model"))
    _compare(command("compare", "race counters, enumerators, encodings or verifiers"))
    for parser in commands.choices.values():
        options.common(parser)
    return top, commands.choices


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    top, commands = parsers()
    if arguments and arguments[0] in commands:  # so that ROWS may come after an option
        known = argparse.Namespace(command=arguments[0])
        return commands[arguments[0]].parse_intermixed_args(arguments[1:], known)
    return top.parse_args(arguments)
