"""The arguments that several commands share, each with one name and one meaning."""

from argparse import ArgumentParser, _ActionsContainer
from collections.abc import Callable


def model(parser: ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "model",
        nargs="?" if optional else None,
        metavar="MODEL",
        help="a .json, .neuron, .xlc or .opb file",
    )


def rows(parser: ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "rows",
        nargs="?" if optional else None,
        metavar="ROWS",
        help="a table with a header, matched by column name; or a .npy array",
    )


def identity(parser: ArgumentParser) -> None:
    parser.add_argument("--id", metavar="COLUMN", help="the column that names each row")


def top(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--top", type=int, metavar="K", help="rank the K features that cost a row the most points"
    )


def output(parser: ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument(
        "-o", "--output", required=required, metavar="FILE", help="write the result to this file"
    )


def folder(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the folder to write to")


def jobs(parser: ArgumentParser, *, cluster: bool = True) -> None:
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="work on this many cores; -1 for all"
    )
    if cluster:
        parser.add_argument(
            "--cluster", metavar="ADDRESS", help="work on the Dask cluster whose scheduler is here"
        )


def engine(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--engine", choices=("greedy", "sat", "smt", "cp-sat"), help="which engine answers")
    add("--solver", metavar="COMMAND", help="your own solver as the engine, such as 'clasp {}'")
    add("--reads", choices=("opb", "cnf"), help="the format that --solver reads; by default opb")
    add("--bits", type=int, metavar="N", help="the size of --solver's integers; by default 32")


def certificate(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--certificate", metavar="FILE", help="write evidence that `check` can verify"
    )


def batch(parser: ArgumentParser) -> None:
    """For a command that gives a table of answers."""
    identity(parser)
    certificate(parser)
    jobs(parser)
    output(parser)


def unit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--unit", metavar="LAYER:UNIT", help="ask about this hidden unit, counted from 0"
    )


def how_many(parser: _ActionsContainer, of: str = "reasons") -> None:
    parser.add_argument("-k", type=int, metavar="N", help=f"how many {of}")


def label(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--class",
        dest="label",
        metavar="CLASS",
        help="the class in question; by default the second of two",
    )


def flips(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--flips", type=int, metavar="R", help="consider changes to at most this many features"
    )


def epsilon(parser: ArgumentParser) -> None:
    about = "consider moves of each number by at most E: a number, NAME=E, or a .npy array"
    repeated(parser, "--epsilon", "E", about)


def neighbourhood(parser: ArgumentParser, about: str) -> None:
    parser.add_argument("--around", metavar="ROWS", help=about)
    epsilon(parser)
    flips(parser)


def distribution(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--distribution", metavar="FILE", help="independent features: a table to fit, or .json"
    )


def gap(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--gap", type=float, metavar="G", help="stop once the probability is known this closely"
    )


def repeated(
    parser: ArgumentParser,
    option: str,
    metavar: str,
    help: str,
    kind: Callable[[str], object] = str,
) -> None:
    help += "; may be repeated"
    parser.add_argument(option, action="append", default=[], type=kind, metavar=metavar, help=help)


def cost(parser: ArgumentParser) -> None:
    about = "a feature's cost, otherwise 1; the cheapest answer comes first"
    repeated(parser, "--cost", "NAME=COST", about)


def given(parser: ArgumentParser, *, conditions: bool = False) -> None:
    about = (
        "fix a feature's value" + ", or count only the inputs that meet a condition" * conditions
    )
    repeated(parser, "--given", "NAME=VALUE" + "|CONDITION" * conditions, about)


def frozen(parser: ArgumentParser) -> None:
    repeated(parser, "--frozen", "NAME", "a feature that cannot change")


def claim(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--if", dest="condition", metavar="CONDITION", help="only for inputs that meet this")
    add("--then", metavar="CLASS", help="the class is always this")
    add("--never", metavar="CLASS", help="the class is never this")
    about = "this feature never changes the class; repeat it for several together"
    add("--ignores", action="append", metavar="NAME", help=about)
    add("--increasing", metavar="NAME", help="more of this never lowers the class")
    add("--decreasing", metavar="NAME", help="more of this never raises the class")


def suite(parser: ArgumentParser) -> None:
    parser.add_argument("--suite", metavar="FILE", help="a TOML file of named properties")


def rounding(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--decimals", type=int, metavar="D", help="round the weights to this many decimals")
    add(
        "--truncate", action="store_true", help="cut the weights towards 0 instead of rounding them"
    )


def digits(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--digits", type=int, nargs=2, metavar=("A", "B"), help="a pair of MNIST digits"
    )


def common(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="stop after this long, with what is sound so far",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
