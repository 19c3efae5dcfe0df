"""Every command and option. Nothing heavy is imported here, so `--help` is instant."""

import argparse
from collections.abc import Sequence
from typing import Any

_STATUSES = """exit status: 0 answered or proved; 1 refuted, different, in disagreement or rejected;
2 bad input; 3 stopped by a limit, with the sound part printed; 70 internal error"""
_ENGINES = ("greedy", "sat", "smt")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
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


def _option(text: str, **settings: Any) -> dict[str, Any]:
    return {"help": text, **settings}


def _flag(text: str) -> dict[str, Any]:
    return _option(text, action="store_true")


def _repeated(text: str, metavar: str) -> dict[str, Any]:
    return _option(f"{text}; may be repeated", action="append", default=[], metavar=metavar)


# One entry for each idea, so that it has the same name and meaning in every command.
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "model": _option("a .json, .neuron, .xlc or .opb file", metavar="MODEL"),
    "other": _option("the model to compare it with", metavar="MODEL"),
    "models": _option("neurons to compare on", metavar="MODEL", nargs="*"),
    "rows": _option("a table with a header, matched by column name", metavar="ROWS"),
    "source": _option("a scorecard table, an .onnx or .skops file, or a model", metavar="SOURCE"),
    "proof": _option("a file that --certificate wrote", metavar="CERTIFICATE"),
    "--json": _flag("print one JSON object"),
    "--time-limit": _option(
        "stop after this long, with what is sound so far", type=float, metavar="SECONDS"
    ),
    "--jobs": _option("work on this many cores; -1 for all", type=int, default=1, metavar="N"),
    "--cluster": _option("work on the Dask cluster whose scheduler is here", metavar="ADDRESS"),
    "--certificate": _option("write evidence that `check` can verify", metavar="FILE"),
    "-o --output": _option("write the result to this file", metavar="FILE"),
    "--out": _option("the folder to write to", metavar="DIR"),
    "--engine": _option("which engine answers", choices=_ENGINES),
    "--unit": _option("ask about this hidden unit, counted from 0", metavar="LAYER:UNIT"),
    "-k": _option("how many reasons", type=int, metavar="N"),
    "--all": _flag("list every reason"),
    "--why-not": _flag("list the sets of features whose change can alter the class"),
    "--rather-than": _option("explain only why the class outranks this one", metavar="CLASS"),
    "--cost": _repeated(
        "a feature's cost, otherwise 1; the cheapest answer comes first", "NAME=COST"
    ),
    "--widen": _flag("give the ranges and categories that still force the class"),
    "--flips": _option("consider changes to at most this many features", type=int, metavar="R"),
    "--precision": _option(
        "a short reason that gives the class with this probability", metavar="P"
    ),
    "--active": _flag("the fewest inputs to leave on, with the rest switched off"),
    "--relevance": _flag("which features are in every reason, in some, or in none"),
    "--distribution": _option("independent features: a table to fit, or .json", metavar="FILE"),
    "--gap": _option("stop once the probability is known this closely", type=float, metavar="G"),
    "--ratio": _option(
        "and the rarer class's bounds are within this ratio", type=float, metavar="Q"
    ),
    "--given": _repeated("fix a feature's value", "NAME=VALUE"),
    "--around": _option("count the inputs within --flips of each of these rows", metavar="ROWS"),
    "--samples": _option(
        "if bounds stay wide, add a sampled estimate", type=int, default=0, metavar="N"
    ),
    "--tree": _option(
        "use the search tree alone, in this order", choices=("best-first", "depth-first", "input")
    ),
    "--steps": _option("the most leaves for --tree", type=int, default=10_000, metavar="N"),
    "--if": _option("only for inputs that meet this", dest="condition", metavar="CONDITION"),
    "--then": _option("the class is always this", metavar="CLASS"),
    "--never": _option("the class is never this", metavar="CLASS"),
    "--ignores": _option("this feature never changes the class", metavar="NAME"),
    "--increasing": _option("more of this never lowers the class", metavar="NAME"),
    "--decreasing": _option("more of this never raises the class", metavar="NAME"),
    "--suite": _option("a TOML file of named properties", metavar="FILE"),
    "--class": _option(
        "the class in question; by default the second of two", dest="label", metavar="CLASS"
    ),
    "--to": _option("the format to write"),
    "--frozen": _repeated("a feature that cannot change", "NAME"),
    "--increase-only": _repeated("a feature that can only rise", "NAME"),
    "--decrease-only": _repeated("a feature that can only fall", "NAME"),
    "--cutoff": _option("the points, score or probability that class 1 must reach", metavar="C"),
    "--domain": _option(
        "what every input can be: binary, sign, or a range such as 0:255 or 0.0:1.0",
        type=_domain,
        metavar="DOMAIN",
    ),
    "--data": _option("rows that show the features' categories and ranges", metavar="ROWS"),
    "--classes": _option("name the classes, in order", nargs="+", metavar="LABEL"),
    "--rule": _repeated("a condition that every real input meets", "CONDITION"),
    "--decimals": _option("round the weights to this many decimals", type=int, metavar="D"),
    "--truncate": _flag("cut the weights towards 0 instead of rounding them"),
    "--order": _option("the order of the features", choices=("weight", "input"), default="weight"),
    "--max-nodes": _option("refuse a larger diagram", type=int, default=1_000_000, metavar="N"),
    "--image": _option("draw rows as pictures of this size", metavar="WIDTHxHEIGHT"),
    "--digits": _option("a pair of MNIST digits", type=int, nargs=2, metavar=("A", "B")),
    "--all-pairs": _flag("compare the search orders on all 45 pairs of digits"),
    "--network": _flag("study a 784-16-10 step network on all ten digits"),
    "--method": _repeated("a method to run; by default all that are installed", "NAME"),
    "--family": _repeated("seeded hard neurons: ties, geometric, heavy-tails, centred", "NAME"),
    "--sizes": _option("the numbers of inputs in each family", type=int, nargs="+", metavar="N"),
    "--seed": _option("the seed of the families", type=int, default=0, metavar="N"),
    "--run-seconds": _option("the time limit of each run", type=float, metavar="SECONDS"),
    "--run-megabytes": _option(
        "the memory limit of each run", type=int, default=2000, metavar="MB"
    ),
}

_MARKS: dict[str, dict[str, Any]] = {"?": {"nargs": "?"}, "!": {"required": True}}
_BATCH = "--jobs --cluster -o"
_CLAIM = "--if --then --never --ignores --increasing --decreasing"
_COMMANDS = {
    "study": ("run the MNIST case study, offline", "--digits|--all-pairs|--network --out --jobs"),
    "explain": (
        "find the reasons that force a class",
        "model rows? -k|--all --why-not --rather-than --cost --widen --flips --precision "
        f"--distribution --active --relevance --unit --engine --certificate {_BATCH}",
    ),
    "bounds": (
        "bound how many inputs have each class",
        "model --gap --ratio --given --distribution --around --flips --samples --tree --steps "
        f"--unit --certificate {_BATCH}",
    ),
    "robustness": (
        "find the fewest changes that alter a class",
        f"model rows? --engine --certificate {_BATCH}",
    ),
    "recourse": (
        "find the smallest allowed change that gives a class",
        f"model rows --class --frozen --increase-only --decrease-only --cost --engine "
        f"--certificate {_BATCH}",
    ),
    "verify": (
        "prove or refute a property",
        f"model {_CLAIM} --suite --engine --certificate {_BATCH}",
    ),
    "diff": (
        "prove two models equal, or show where they differ",
        "model other --engine --certificate",
    ),
    "inspect": ("show what each feature does", "model --unit"),
    "coverage": (
        "find a few reasons that cover most rows, or measure one",
        "model rows -k --given -o",
    ),
    "diagram": (
        "build the reduced decision diagram",
        "model --to:dot,dd -o --order --decimals --truncate --max-nodes",
    ),
    "crosscheck": ("have the three engines check each other", f"model rows? {_CLAIM}"),
    "check": ("verify a certificate", "model proof"),
    "encode": ("write a class as a file for other solvers", "model --to!:opb,cnf,smt2 --class -o"),
    "convert": (
        "make a model file from a scorecard, ONNX or skops",
        "source -o! --cutoff --domain --data --classes --rule --decimals --truncate",
    ),
    "report": ("write one HTML page about a model", "model rows? -o! --suite --frozen --image"),
    "compare": (
        "race counting methods against each other",
        "models --digits --family --sizes --seed --method --gap --run-seconds --run-megabytes "
        "--out --jobs --cluster",
    ),
}


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """In a command's list, `?` is optional, `!` required, `|` exclusive, and `:` gives choices."""
    about = "Proofs about threshold neurons, linear classifiers and step networks."
    top = argparse.ArgumentParser("threshproof", description=about, epilog=_STATUSES)
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    entries = {
        spelling.split()[0]: (spelling.split(), entry) for spelling, entry in _ARGUMENTS.items()
    }
    for name, (summary, listing) in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            name, help=summary, description=description, epilog=_STATUSES, allow_abbrev=False
        )
        for group in [*listing.split(), "--time-limit", "--json"]:
            holder = command.add_mutually_exclusive_group() if "|" in group else command
            for word in group.split("|"):
                key, _, choices = word.partition(":")
                spellings, settings = entries[key.rstrip("?!")]
                settings = settings | _MARKS.get(key[-1], {})
                settings |= {"choices": choices.split(",")} if choices else {}
                holder.add_argument(*spellings, **settings)
    if arguments and arguments[0] in _COMMANDS:  # so that ROWS may come after an option
        known = argparse.Namespace(command=arguments[0])
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:], known)
    return top.parse_args(arguments)
