"""The model that `convert` starts from, by the kind of its file."""

from pathlib import Path
from typing import Any

import threshproof as tp
from threshproof.cli.call import Call
from threshproof.formats.models import READERS
from threshproof.model.errors import InputError, located
from threshproof.model.model import Model

_FOR_CARDS = ("intercept", "exact_edges")


def imported(call: Call) -> Model:
    options, kind = call.options, Path(call.options.source).suffix.lower()
    given: dict[str, Any] = {
        "domain": options.domain,
        "data": options.data,
        "cutoff": options.cutoff,
        "ranges": dict(options.range) or None,
        "special": _codes(options.special) or None,
    }
    given = {key: value for key, value in given.items() if value is not None}
    if len(dict(options.range)) < len(set(options.range)):
        raise InputError("--range gives one feature two ranges")
    if options.source.lower().endswith((".onnx", ".onnx.gz")):
        call.refuse("with an ONNX file", "range", "special", *_FOR_CARDS)
        return tp.from_onnx(options.source, **given)
    if kind == ".skops":
        from threshproof.formats.scikit.skops_file import read_skops

        call.refuse("with a scikit-learn model", *_FOR_CARDS)
        if "*" in given.get("special", ()):
            raise InputError("with a scikit-learn model, --special takes NAME=CODE")
        estimator = read_skops(options.source)
        with located(options.source):
            return tp.from_sklearn(estimator, **given)
    if kind in READERS:
        call.refuse("with a model file", "domain", "cutoff", "range", "special", *_FOR_CARDS)
        if not options.group:
            call.refuse("with a model file, except for --group", "data")
        return tp.load(options.source)
    if kind in (".pkl", ".pickle", ".joblib"):
        raise InputError(
            f"{options.source}: a pickle can run any code; save the estimator with skops"
        )
    if options.cutoff is None:
        raise InputError(
            f"{options.source}: a scorecard needs --cutoff, the points that class 1 must reach"
        )
    call.refuse("with a scorecard", "domain")
    given |= {name: getattr(options, name) for name in _FOR_CARDS}
    return tp.from_scorecard(options.source, **given)


def _codes(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    """The codes by feature. `--special NAME=` gives one feature none, `--special none` the rest."""
    codes: dict[str, list[str]] = {name: [] for name, _ in pairs}
    for name, code in pairs:
        if code and (name, code) != ("*", "none"):
            codes[name].append(code)
    return codes
