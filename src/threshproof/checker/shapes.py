"""The shapes of a model file and of a certificate. Nothing is used before it fits its shape.

A shape is a type, a constant, a pattern for text, `Either` of some shapes, or one of:

    [a]                   a list of a
    (a, b), (a, b, ...)   a list of just a and b; of a and then any number of b
    {str: a}              an object of a, with any keys
    {"x": a, "y?": b}     an object with the key x, perhaps y, and no other
"""

import re
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any


class Malformed(Exception):
    """The certificate or the model cannot be read."""


class Either:
    def __init__(self, *options: Any) -> None:
        self.options = options


def fit(value: Any, shape: Any, name: str) -> None:
    if fault := _fault(value, shape):
        raise Malformed(name + fault[1])


def _fault(value: Any, shape: Any) -> tuple[list[int], str] | None:
    """How far a value fits its shape, and what is wrong there. Types are exact: true is not 1."""
    parts: Iterable[tuple[Any, Any]]
    kind, wrong = type(shape), (list[int](), " has the wrong form")
    if kind is re.Pattern:
        return None if type(value) is str and shape.fullmatch(value) else wrong
    if kind is Either:
        faults = []
        for option in shape.options:
            if not (fault := _fault(value, option)):
                return None
            faults.append(fault)
        return max(faults)  # the option that fits furthest is the one that was meant
    if kind is type:
        return None if type(value) is shape else wrong
    if type(value) is not (list if kind is tuple else kind):
        return wrong
    if kind is list:
        parts = enumerate(shape * len(value))
    elif kind is tuple:
        is_open = shape[-1] is ...
        if len(value) < len(shape) - 2 if is_open else len(value) != len(shape):
            return wrong
        parts = zip(range(len(value)), chain(shape[:-1], repeat(shape[-1 - is_open])), strict=False)
    elif kind is not dict:
        return None if value == shape else wrong
    elif str in shape:
        parts = zip(value, repeat(shape[str]))
    else:
        fields = {key.rstrip("?"): part for key, part in shape.items()}
        parts = [(key, part) for key, part in fields.items() if key in shape or key in value]
        parts = [*parts, *((key, ...) for key in value if key not in fields)]
    for place, (key, part) in enumerate(parts):
        if part is ... or (kind is dict and key not in value):
            return [place], f"[{key!r:.60}] is {'no known field' if part is ... else 'missing'}"
        if fault := _fault(value[key], part):
            return [place, *fault[0]], f"[{key!r:.60}]{fault[1]}"
    return None


NUMBER = re.compile(r"-?[0-9]{1,4000}(\.[0-9]{1,4000}|/[1-9][0-9]{0,3999})?")
_COUNT = re.compile("0|[1-9][0-9]*")
_LABEL = Either(str, int, float, bool)
_VALUE = Either(*_LABEL.options, None)
_FLOAT = Either("float32", "float64")

_CONDITION = Either()
_CONDITION.options = (
    (Either("and", "or"), _CONDITION, ...),
    ("not", _CONDITION),
    ("in", str, [_VALUE]),
    (Either(">", ">="), [(Either(str, _CONDITION), NUMBER)], NUMBER),
)

_WIDENS = {"inferred?": bool, "wider?": _FLOAT}
_NAMES = {"unlisted?": [str], "aliases?": {str: _VALUE}}
_FEATURE = Either(
    {"type": "binary", "name": str, "values": (_VALUE, _VALUE), "bins?": [NUMBER]} | _WIDENS,
    {"type": "categorical", "name": str, "values": [_VALUE]}
    | {"special?": [_VALUE], "absent?": [_VALUE], "unseen?": _LABEL}
    | {"blanks?": {"None?": _VALUE, "NaN?": _VALUE, "NA?": _VALUE}}
    | _NAMES,
    {"type": Either("int", _FLOAT), "name": str, "low": NUMBER, "high": NUMBER, "bins": [NUMBER]}
    | {"missing": bool, "special?": [NUMBER], "absent?": [Either(NUMBER, None)]}
    | {"limits?": (Either(NUMBER, None),) * 2}
    | _NAMES
    | _WIDENS,
)
_WEIGHT = Either(NUMBER, {"scores": [NUMBER], "slope": NUMBER})
_PACKED = {"bits": int, "data": re.compile("[A-Za-z0-9+/]*={0,2}"), "values?": [NUMBER]}
_PACKED |= {"factor?": re.compile("[1-9][0-9]{0,3999}")}
_WEIGHTS = Either(
    [[_WEIGHT]],
    {"kind": "dense", "shape": (int, int)} | _PACKED,
    {"kind": "shared", "shape": (int, int), "steps": int} | _PACKED,
    {"kind": "sparse", "shape": (int, int), "counts": [int], "columns": [int]} | _PACKED,
    {"kind": "convolution", "shape": (int,) * 4, "image": (int,) * 3, "groups": int}
    | {"stride": (int, int), "padding": (int,) * 4, "dilation": (int, int)}
    | {"order": Either("CHW", "HWC", [int])}
    | _PACKED,
)
_UNSURE = (str, *[Either(NUMBER, "*", None)] * 2)
MODEL = {
    "format": "threshproof-model",
    "version": Either(1, 2, 3),
    "name": str,
    "classes": [_LABEL],
    "ties": Either("first", "last"),
    "features": [_FEATURE],
    "layers": [{"weights": _WEIGHTS, "biases": [NUMBER], "strict": [bool], "rounding": [NUMBER]}],
    "rules": [_CONDITION],
    "drift": NUMBER,
    "rounds_monotonically": bool,
    "cutoff?": NUMBER,
    "spreads?": {str: NUMBER},
    "dummies?": [(int, str, str, _VALUE, str)],
    "source?": {
        "dtype": _FLOAT,
        "reach": NUMBER,
        "columns?": [str],
        "unsure?": [_UNSURE],
        "digest?": str,
        "shape?": [int],
        "outputs?": str,
        "dense_only?": bool,
        "two_valued?": bool,
        "adds_tables?": bool,
        "scores_text?": bool,
        "whole?": (NUMBER, NUMBER),
        "sparse?": [(int, NUMBER)],
        "vectorizer?": {str: Either(str, bool, [str], (int, int))},
    },
}

_VALUES = {str: _VALUE}
_BOX = {str: [(_VALUE, _VALUE)]}
_SPANS = [(NUMBER, NUMBER)]
_STEPS = (
    ("bounds",),
    ("cancel",),
    ("narrow", [(str, bool)]),
    ("narrow", [(str, bool)], [NUMBER], int),
    ("gate", str, bool),
    ("feature", int, _SPANS, _SPANS),
    ("mix", [(str, re.compile("-?[0-9a-f]+"))]),
)
_LITERALS = re.compile("(-?[1-9][0-9]{0,8}( -?[1-9][0-9]{0,8})*)?")
_HINTS = re.compile("[0-9]{1,9}( [0-9]{1,9})*")
_CLAUSES = ("clauses", [str], [(int, [NUMBER])], [(_LITERALS, _HINTS)])
_TABLES = {"tables": [([int], [int])], "conflicts": [[(int, bool)]], "shifts": [(int, [[NUMBER]])]}
_PROPERTY = {"kind": "property", "condition": _CONDITION}
_OUTCOME = {"claim": Either("then", "never"), "class": _LABEL}
_EFFECT = {"claim": Either("ignores", "increasing", "decreasing"), "feature": str, "exact": bool}
_SEVERAL = {"claim": "ignores", "features": [str], "other": [_VALUE], "exact": bool}
_RECOURSE = {"kind": "recourse", "class": _LABEL, "row": _VALUES, "target": _VALUE}
_COUNTED = {"kind": "count", "class": _LABEL, "given": _VALUES, "lower": _COUNT, "upper": _COUNT}
_SCOPE: dict[str, Any] = {"ranges": {str: (NUMBER, NUMBER)}, "rounding": [NUMBER]}
_SCOPE |= {"types?": {str: _FLOAT}, "added?": {str: [_LABEL]}, "closed?": [str]}


def _claim(version: int) -> Either:
    """Clauses, reasons within a box and bounds on epsilon came with version 3."""
    is_new = version >= 3
    proof = [Either(*_STEPS, *[_CLAUSES] * is_new)]
    claims: list[dict[str, Any]] = [
        {"kind": "reasons", "class": _LABEL, "reasons": [_VALUES]}
        | {"minimal": bool, "shortest": bool, "complete": bool}
        | {"row?": _VALUES, "rather_than?": _LABEL, "flips?": int, "examples?": [_VALUES]}
        | {"proofs?": [proof], "witnesses?": [_VALUES], "selection?": proof}
        | {"widened?": [{"box": _BOX, "proof": proof}]}
        | ({"within?": _BOX} if is_new else {}),
        {"kind": "flips", "class": _LABEL, "row": _VALUES, "lower": Either(int, None)}
        | {"proof": proof, "witness": Either(_VALUES, None)},
        _RECOURSE | {"changes": _VALUES},
        _RECOURSE | {"allowed": _BOX, "proof": proof},
        _PROPERTY | _OUTCOME | {"counterexample": _VALUES},
        _PROPERTY | _OUTCOME | {"example": _VALUES, "proof": proof},
        _PROPERTY
        | {"claim": "then", "class": _LABEL, "example": _VALUES}
        | {"leads": [_TABLES], "untied": bool, "ball?": ([NUMBER], int)},
        _PROPERTY | _EFFECT | {"counterexample": _VALUES, "other": _VALUE},
        _PROPERTY | _EFFECT | {"example": _VALUES, "other?": _VALUE, "proof": proof},
        _PROPERTY | _SEVERAL | {"counterexample": _VALUES},
        _PROPERTY | _SEVERAL | {"example": _VALUES, "proof": proof},
        _COUNTED,
        _COUNTED | {"order": [str], "leaves": [re.compile("[01]*")]},
    ]
    if is_new:
        claims.append(
            {"kind": "epsilon", "class": _LABEL, "row": _VALUES, "lower": Either(NUMBER, None)}
            | {"proof": proof, "witness": Either(_VALUES, None)}
        )
    return Either(*(claim | {"scope?": _SCOPE} for claim in claims))


def _certificate(version: int) -> dict[str, Any]:
    return {
        "format": "threshproof-certificate",
        "version": version,
        "model": str,
        "claims": [_claim(version)],
        "uncertified": [{"result": int, "why": str, "partial?": bool}],
    }


VERSION = 3
CLAIM = _claim(VERSION)
CERTIFICATE = Either(*map(_certificate, range(VERSION, 0, -1)))
