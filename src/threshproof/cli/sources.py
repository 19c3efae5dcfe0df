"""The model that `convert` starts from, by the kind of its file."""

from pathlib import Path
from typing import Any

import threshproof as tp
from threshproof.cli.call import Call
from threshproof.formats.models import READERS
from threshproof.model.errors import InputError, located
from threshproof.model.model import Model


def imported(call: Call) -> Model:
    options, kind = call.options, Path(call.options.source).suffix.lower()
    given: dict[str, Any] = {
        "domain": options.domain,
        "data": options.data,
        "cutoff": options.cutoff,
        "ranges": dict(options.range) or None,
        "special": {n: [c for m, c in options.special if m == n] for n, _ in options.special}
        or None,
    }
    given = {key: value for key, value in given.items() if value is not None}
    if len(dict(options.range)) < len(set(options.range)):
        raise InputError("--range gives one feature two ranges")
    if options.source.lower().endswith((".onnx", ".onnx.gz")):
        call.refuse("with an ONNX file", "range", "special")
        return tp.from_onnx(options.source, **given)
    if kind == ".skops":
        from threshproof.formats.scikit.skops_file import read_skops

        estimator = read_skops(options.source)
        with located(options.source):
            return tp.from_sklearn(estimator, **given)
    if kind in READERS:
        call.refuse("with a model file", "domain", "cutoff", "range", "special")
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
    return tp.from_scorecard(options.source, **given)
