"""Each command: read its files, and call the function of the same name."""

import json
import re
import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import threshproof as tp
from threshproof.conditions.properties import CLAIMS
from threshproof.formats.files import parse_json, read_text, write
from threshproof.formats.models import READERS
from threshproof.formats.tables import read_array, read_table
from threshproof.model.budget import Budget, Limit, Stopped
from threshproof.model.derived import rounded
from threshproof.model.errors import InputError, located, no_such, quoted
from threshproof.model.marginals import population
from threshproof.model.model import Model
from threshproof.model.neighbourhood import is_amount
from threshproof.results.base import Unanswered, Written
from threshproof.results.wording import joined

TABULAR = ("explain", "bounds", "robustness", "recourse", "verify", "coverage")
"""The commands whose -o writes their answers as CSV or JSON."""
_NEAR = ("around", "epsilon", "flips")


@dataclass
class Call:
    options: Namespace
    budget: Budget

    @cached_property
    def model(self) -> Model:
        model: Model = tp.load(self.options.model)
        if unit := getattr(self.options, "unit", None):
            if self.options.command != "inspect" and self.options.certificate:
                raise InputError("--unit cannot be combined with --certificate")
            model = tp.hidden_unit(model, *_pair(unit, ":", "--unit takes LAYER:UNIT, such as 0:3"))
        return model

    def table(self, path: str | None) -> Any:
        if path is None:
            return None
        if path.lower().endswith(".npy"):
            return read_array(path, len(self.model.features))
        sheet = read_table(path, self.model.names)
        if not sheet.cells:
            raise InputError(f"{path}: it has a header and no rows")
        return sheet

    @property
    def distribution(self) -> Any:
        path = self.options.distribution
        if path is None or not path.lower().endswith(".json"):
            return self.table(path)
        with located(path):
            if not isinstance(stated := parse_json(read_text(path)), dict):
                raise InputError('expected {"feature": {"value": probability, ...}, ...}')
            population(self.model, stated)  # so that an error in it names the file
        return stated

    @property
    def epsilon(self) -> str | dict[str, str] | None:
        """A bare number is for every feature that has none of its own."""
        named = self.assignments([text for text in self.options.epsilon if "=" in text])
        usual = {text for text in self.options.epsilon if "=" not in text}
        if len(usual) > 1:
            raise InputError("--epsilon is given two values")
        if not named:
            return min(usual, default=None)
        numbers = (feature.name for feature in self.model.features if is_amount(feature))
        return {name: size for name in numbers for size in usual} | named

    @property
    def neighbourhood(self) -> dict[str, Any]:
        rows = self.table(self.options.around)
        return {"around": rows, "epsilon": self.epsilon, "flips": self.options.flips}

    def assignments(self, texts: list[str]) -> dict[str, str]:
        """NAME=VALUE pairs. Either side may hold "=" itself, so the model's names decide."""
        found: dict[str, str] = {}
        for text in texts:
            splits = [(text[: m.start()].strip(), text[m.end() :]) for m in re.finditer("=", text)]
            if not splits:
                raise InputError(f"expected NAME=VALUE, not {quoted(text)}")
            name, value = next((s for s in reversed(splits) if s[0] in self.model.names), splits[0])
            if name not in self.model.names:
                raise no_such("feature", name, self.model.names)
            if found.setdefault(name, value) != value:
                raise InputError(f"{quoted(name)} is given two values")
        return found

    def passing(self, *names: str) -> dict[str, Any]:
        """The named options that were given, and what is left of the time limit, as keywords."""
        given = {
            name: value for name in names if (value := getattr(self.options, name)) is not None
        }
        if self.options.time_limit is None:
            return given
        is_certified = getattr(self.options, "certificate", None) and names
        return given | {"time_limit": self.budget.remaining / (2 if is_certified else 1)}

    def refuse(self, cause: str, *names: str) -> None:
        if given := [
            name
            for name in names
            if (value := getattr(self.options, name)) not in (None, []) and value is not False
        ]:
            spelt = (f"--{'if' if n == 'condition' else n}".replace("_", "-") for n in given)
            raise InputError(f"{joined(spelt)} cannot be used {cause}")


def _pair(text: str, separator: str, advice: str) -> tuple[int, int]:
    if not (match := re.fullmatch(f"([0-9]{{1,9}}){separator}([0-9]{{1,9}})", text)):
        raise InputError(advice)
    return int(match[1]), int(match[2])


def _written(call: Call, text: str) -> Any:
    if call.options.output is None:
        return text
    write(call.options.output, text)
    return Written(files=[call.options.output])


def write_certificate(call: Call, result: Any) -> dict[str, Any]:
    """Write the certificate that was asked for, and say which results have none."""
    path = getattr(call.options, "certificate", None)
    if path is None:
        return {}
    certificate = tp.certify(call.model, result, **call.passing())
    gaps = certificate["uncertified"]
    for why in dict.fromkeys(gap["why"] for gap in gaps):
        alike = [gap for gap in gaps if gap["why"] == why]
        which = f"{'part of ' * bool(alike[0].get('partial'))}{len(alike)} of the results"
        print(f"threshproof: no certificate for {which}: {why}", file=sys.stderr)
    if certificate["claims"]:
        write(path, json.dumps(certificate) + "\n")
    return {"certificate": path if certificate["claims"] else None, "uncertified": gaps}


def explain(call: Call) -> Any:
    options, model = call.options, call.model
    rows = call.table(options.rows)
    kinds = ("why_not", "rather_than", "widen", "flips", "precision", "active")
    if options.relevance:
        call.refuse("with --relevance", *kinds, "all", "cost", "distribution", "epsilon")
        if rows is None:
            raise InputError("--relevance is a question about rows, and there are none")
        return tp.relevance(model, rows, **call.passing("engine", "jobs"))
    extra = {"costs": call.assignments(options.cost), "distribution": call.distribution}
    extra |= {"epsilon": call.epsilon}
    extra |= {"k": None} if options.all else {}
    return tp.explain(model, rows, **call.passing(*kinds, "k", "engine", "jobs"), **extra)


def bounds(call: Call) -> Any:
    return tp.bounds(
        call.model,
        given=call.assignments(call.options.given),
        distribution=call.distribution,
        **call.neighbourhood,
        **call.passing("gap", "ratio", "samples", "tree", "steps", "jobs"),
    )


def robustness(call: Call) -> Any:
    return tp.robustness(
        call.model, call.table(call.options.rows), **call.passing("norm", "engine", "jobs")
    )


def recourse(call: Call) -> Any:
    rows, costs = call.table(call.options.rows), call.assignments(call.options.cost)
    limits = ("label", "frozen", "increase_only", "decrease_only", "engine", "jobs")
    return tp.recourse(call.model, rows, costs=costs, **call.passing(*limits))


def verify(call: Call) -> Any:
    options = call.options
    if options.instances is not None:
        call.refuse(
            "with --instances", "condition", *CLAIMS, *_NEAR, "suite", "vnnlib", "certificate"
        )
        return _instances(call)
    if options.model is None:
        raise InputError("verify needs a MODEL, or --instances")
    if options.vnnlib is not None:
        call.refuse("with --vnnlib", "condition", *CLAIMS, *_NEAR, "suite")
        return _spec(call)
    if options.suite is None:
        near = call.neighbourhood
        return tp.verify(call.model, **near, **call.passing("condition", *CLAIMS, "engine", "jobs"))
    call.refuse("with --suite", "condition", *CLAIMS, *_NEAR)
    suite = tp.load_suite(call.model, call.options.suite)
    return tp.verify_all(suite, **call.passing("engine", "jobs"))


def _instances(call: Call) -> Any:
    given = call.passing("model", "instances", "output", "engine", "jobs")
    call.options.output = None  # the run keeps that table itself
    return tp.verify(**given)


def _spec(call: Call) -> Any:
    """The result file is the competition's, and says "timeout" until there is an answer."""
    options = call.options
    is_saved = Path(options.model).suffix.lower() in READERS
    path = None if (options.output or "").lower().endswith(".json") else options.output
    options.output = None if path else options.output

    def note(text: str) -> None:
        if path and (not Path(path).exists() or Path(path).is_file()):
            write(path, text)

    note("timeout\n")
    try:
        network = call.model if is_saved else options.model
        result = tp.verify(network, **call.passing("vnnlib", "engine"))
    except Exception:
        note("error\n")
        raise
    if isinstance(result, Unanswered):
        raise Stopped(result.stopped or Limit.TIME)
    if path:
        write(path, result.to_vnncomp())
    if options.certificate and not is_saved:  # `check` needs the model that the spec gave rise to
        call.model, beside = result.model, Path(options.certificate).with_suffix(".model.json")
        tp.save(call.model, beside)
        print(f"threshproof: the certificate is about the model in {beside}", file=sys.stderr)
    return result


def diff(call: Call) -> Any:
    return tp.diff(call.model, tp.load(call.options.other), **call.passing("engine"))


def inspect(call: Call) -> Any:
    return tp.inspect(call.model, **call.passing())


def coverage(call: Call) -> Any:
    rows, reason = call.table(call.options.rows), call.assignments(call.options.given)
    return tp.coverage(call.model, rows, reason=reason or None, **call.passing("k"))


def diagram(call: Call) -> Any:
    found = tp.diagram(call.model, **call.passing("order", "decimals", "truncate", "max_nodes"))
    if call.options.to is None and call.options.output is None:
        return found
    is_dd = call.options.to == "dd" or (
        not call.options.to and call.options.output.endswith(".json")
    )
    text = found.to_dd() if is_dd else found.to_dot()
    return found if _written(call, text) is not text else text


def crosscheck(call: Call) -> Any:
    return tp.crosscheck(
        call.model, call.table(call.options.rows), **call.passing("condition", *CLAIMS)
    )


def check(call: Call) -> Any:
    model = call.model
    with located(call.options.proof):
        certificate = parse_json(read_text(call.options.proof), exactly=False)
        return tp.check(model, certificate, **call.passing())


def encode(call: Call) -> Any:
    question = call.neighbourhood | call.passing("to", "label", "condition", *CLAIMS)
    return _written(call, tp.encode(call.model, **question))


def convert(call: Call) -> Any:
    options, kind = call.options, Path(call.options.source).suffix.lower()
    if options.source.lower().endswith((".onnx", ".onnx.gz")):
        model = tp.from_onnx(
            options.source, domain=options.domain, data=options.data, cutoff=options.cutoff
        )
    elif kind == ".skops":
        from threshproof.formats.scikit.skops_file import read_skops

        estimator = read_skops(options.source)
        with located(options.source):
            model = tp.from_sklearn(
                estimator, data=options.data, domain=options.domain, cutoff=options.cutoff
            )
    elif kind in READERS:
        call.refuse("with a model file", "domain", "data", "cutoff")
        model = tp.load(options.source)
    elif kind in (".pkl", ".pickle", ".joblib"):
        raise InputError(
            f"{options.source}: a pickle can run any code; save the estimator with skops"
        )
    elif options.cutoff is None:
        raise InputError(
            f"{options.source}: a scorecard needs --cutoff, the points that class 1 must reach"
        )
    else:
        call.refuse("with a scorecard", "domain", "data")
        model = tp.from_scorecard(options.source, cutoff=options.cutoff)
    if options.decimals is not None:
        model = rounded(model, options.decimals, truncate=options.truncate)
    model = model.replace(classes=options.classes) if options.classes else model
    tp.save(model.with_rules(*options.rule) if options.rule else model, options.output)
    return Written(files=[options.output], about=repr(model).strip("<>"))


def report(call: Call) -> Any:
    options = call.options
    image = options.image and _pair(options.image, "x", "--image takes WIDTHxHEIGHT, such as 28x28")
    suite = tp.load_suite(call.model, options.suite) if options.suite else ()
    rows = call.table(options.rows)
    return tp.report(
        call.model,
        rows,
        path=options.output,
        suite=suite,
        image=image,
        epsilon=call.epsilon,
        **call.passing("frozen", "flips"),
    )


def study(call: Call) -> Any:
    from threshproof.experiments import network_study, order_study, pair_study

    folder = call.options.out or "study"
    if call.options.all_pairs:
        return order_study.study(folder, **call.passing("jobs"))
    if call.options.network:
        return network_study.study(folder, **call.passing())
    return pair_study.study(folder, **call.passing("digits"))


def compare(call: Call) -> Any:
    options = call.options
    models, near = {path: tp.load(path) for path in options.models}, {}
    if options.around is None:
        call.refuse("without --around", "epsilon", "flips")
    elif len(models) == 1:
        [call.model] = models.values()
        near = call.neighbourhood
    else:
        raise InputError("--around needs one MODEL")
    if near or options.instances:
        call.refuse("in a race of verifiers", "digits", "family", "sizes", "gap")
    settings = near | call.passing(
        "instances", "digits", "sizes", "seed", "gap", "run_seconds", "run_megabytes", "jobs"
    )
    return tp.compare(
        options.out or "comparison",
        models,
        families=options.family,
        methods=options.method,
        **settings,
    )
