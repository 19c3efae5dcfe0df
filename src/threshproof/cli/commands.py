"""Each command: read its files, and call the function of the same name."""

import json
import sys
from pathlib import Path
from typing import Any, TypeAlias

import threshproof as tp
from threshproof.cli.call import Call, pair
from threshproof.core.budget import Limit, Stopped
from threshproof.core.errors import InputError, located
from threshproof.formats.files import parse_json, read_text, write
from threshproof.formats.models import READERS, refuse_pmml
from threshproof.model.derived import rounded
from threshproof.model.model import Model
from threshproof.properties.claims import CLAIMS
from threshproof.results.base import Result, Results, Unanswered, Written

TABULAR = ("explain", "bounds", "robustness", "recourse", "verify", "diff", "coverage", "inspect")
"""The commands whose -o writes their answers as CSV or JSON."""
_NEAR = ("around", "epsilon", "flips")
_FOR_CARDS = ("intercept", "exact_edges")

Answer: TypeAlias = Result | Results[Any] | str
"""What a command returns. Text, such as an encoding, is printed as it is."""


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
    kinds = ("why_not", "rather_than", "widen", "flips", "precision", "confidence", "active", "top")
    if options.relevance:
        call.refuse("with --relevance", *kinds, "all", "cost", "distribution", "epsilon")
        if rows is None:
            raise InputError("--relevance is a question about rows, and there are none")
        return tp.relevance(model, rows, **call.passing("id", "engine", "jobs"))
    extra = {"costs": call.assignments(options.cost), "distribution": call.distribution}
    extra |= {"epsilon": call.epsilon}
    extra |= {"k": None} if options.all else {}
    return tp.explain(model, rows, **call.passing(*kinds, "k", "id", "engine", "jobs"), **extra)


def bounds(call: Call) -> Any:
    return tp.bounds(
        call.model,
        given=call.given,
        distribution=call.distribution,
        **call.neighbourhood,
        **call.passing("gap", "ratio", "samples", "tree", "steps", "id", "jobs"),
    )


def robustness(call: Call) -> Any:
    return tp.robustness(
        call.model, call.table(call.options.rows), **call.passing("norm", "id", "engine", "jobs")
    )


def recourse(call: Call) -> Any:
    options, limits = call.options, ("label", "frozen", "increase_only", "decrease_only")
    by_feature = {"costs": options.cost, "scales": options.scale, "steps": options.step}
    given: Any = {key: call.assignments(texts) for key, texts in by_feature.items() if texts}
    rows = call.table(options.rows)
    given |= call.passing(*limits, "by", "k", "id", "engine", "jobs")
    return tp.recourse(call.model, rows, **given)


def verify(call: Call) -> Any:
    options = call.options
    if options.suite is None:
        call.refuse("without --suite", "junit")
    if options.around is None:
        call.refuse("without --around", "id", "labels")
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
        given = call.neighbourhood | call.passing("condition", *CLAIMS, "id", "engine", "jobs")
        result = tp.verify(call.model, **given, labels=call.labels)
        getattr(result, "violations", None)  # counted now, while Ctrl-C still keeps the verdict
        return result
    call.refuse("with --suite", "condition", *CLAIMS, *_NEAR)
    suite = tp.load_suite(call.model, call.options.suite)
    return tp.verify_all(suite, **call.passing("junit", "engine", "jobs"))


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
    model, other = call.model, tp.load(call.options.other)
    data = {"rows": call.table(call.options.rows), "distribution": call.distribution}
    call.keep_time_to_list(data["rows"])
    given = {key: value for key, value in data.items() if value is not None}
    return tp.diff(model, other, **given, **call.passing("id", "engine"))


def inspect(call: Call) -> Any:
    return tp.inspect(call.model, distribution=call.distribution, **call.passing())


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
    if call.options.output is None:
        return text
    write(call.options.output, text)
    return found


def crosscheck(call: Call) -> Any:
    return tp.crosscheck(
        call.model, call.table(call.options.rows), **call.passing("against", "condition", *CLAIMS)
    )


def check(call: Call) -> Any:
    model = call.model
    with located(call.options.proof):
        certificate = parse_json(read_text(call.options.proof), exactly=False)
        return tp.check(model, certificate, **call.passing())


def encode(call: Call) -> Any:
    question = call.neighbourhood | call.passing("to", "encoding", "label", "condition", *CLAIMS)
    text = tp.encode(call.model, **question)
    if call.options.output is None:
        return text
    write(call.options.output, text)
    return Written(files=[call.options.output])


def convert(call: Call) -> Any:
    options, model = call.options, _imported(call)
    if options.group:
        model = tp.grouped(model, *options.group, data=options.data)
    if options.decimals is not None:
        model = rounded(model, options.decimals, truncate=options.truncate)
    model = model.replace(classes=options.classes) if options.classes else model
    tp.save(model.with_rules(*options.rule) if options.rule else model, options.output)
    return Written(files=[options.output], about=repr(model).strip("<>"))


def _imported(call: Call) -> Model:
    """The model that `convert` starts from, by the kind of its file."""
    options, kind = call.options, Path(call.options.source).suffix.lower()
    given: dict[str, Any] = {
        "domain": options.domain,
        "data": options.data,
        "cutoff": options.cutoff,
        "ranges": dict(options.range) or None,
        "special": _special_codes(options.special) or None,
    }
    given = {key: value for key, value in given.items() if value is not None}
    if len(dict(options.range)) < len(set(options.range)):
        raise InputError("--range gives one feature two ranges")
    if kind != ".skops":
        call.refuse("except with a scikit-learn model", "text")
    if options.source.lower().endswith((".onnx", ".onnx.gz")):
        call.refuse("with an ONNX file", "range", "special", *_FOR_CARDS)
        return tp.from_onnx(options.source, **given)
    if kind == ".skops":
        from threshproof.importers.scikit.skops_file import read_skops

        call.refuse("with a scikit-learn model", *_FOR_CARDS)
        if "*" in given.get("special", ()):
            raise InputError("with a scikit-learn model, --special takes NAME=CODE")
        estimator = read_skops(options.source)
        with located(options.source):
            return tp.from_sklearn(estimator, text=options.text, **given)
    if kind in READERS and not (kind == ".json" and options.cutoff):  # toad's card is JSON too
        call.refuse("with a model file", "domain", "cutoff", "range", "special", *_FOR_CARDS)
        if not options.group:
            call.refuse("with a model file, except for --group", "data")
        return tp.load(options.source)
    if kind in (".pkl", ".pickle", ".joblib"):
        raise InputError(
            f"{options.source}: a pickle can run any code; save the estimator with skops"
        )
    with located(options.source):
        refuse_pmml(options.source)
    if options.cutoff is None:
        raise InputError(
            f"{options.source}: a scorecard needs --cutoff, the points that class 1 must reach"
        )
    call.refuse("with a scorecard", "domain")
    given |= {name: getattr(options, name) for name in _FOR_CARDS}
    return tp.from_scorecard(options.source, **given)


def _special_codes(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    """The codes by feature. `--special NAME=` gives one feature none, `--special none` the rest."""
    codes: dict[str, list[str]] = {name: [] for name, _ in pairs}
    for name, code in pairs:
        if code and (name, code) != ("*", "none"):
            codes[name].append(code)
    return codes


def report(call: Call) -> Any:
    options = call.options
    image = options.image and pair(options.image, "x", "--image takes WIDTHxHEIGHT, such as 28x28")
    suite = tp.load_suite(call.model, options.suite) if options.suite else ()
    rows = call.table(options.rows)
    return tp.report(
        call.model,
        rows,
        path=options.output,
        suite=suite,
        image=image,
        epsilon=call.epsilon,
        **call.passing("frozen", "flips", "top", "id"),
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
    if options.task not in (None, "counts"):
        call.refuse(f"with --task {options.task}", "gap")
    limits = ("gap", "run_seconds", "run_megabytes", "jobs")
    settings = near | call.passing("task", "instances", "digits", "sizes", "seed", *limits)
    return tp.compare(
        options.out or "comparison",
        models,
        families=options.family,
        methods=options.method,
        **settings,
    )
