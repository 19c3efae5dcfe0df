"""The versioned JSON form of a model, which holds everything about it. See docs/formats.md.

Importers write these keys too. Each has the name and the meaning of a field of the class beside it.

Numeric       inferred, wider, limits, unlisted
Categorical   inferred, wider, unlisted; blanks; aliases, which gives the value that some text, such
              as a bin's label, stands for in a row
Layer         rounding: for each unit, a bound on the source's floating-point error
Model         rounds_monotonically, cutoff, spreads, dummies, source; and `worst_error`, as "drift"
Source        each of its fields, under "source"

Rules are text, or the trees that `save` writes. A card's cut-off is already subtracted from its
bias. Each version only adds keys: version 2 added special values, limits, inferred ranges, the
source and packed arrays, and version 3 added the source's `sparse` and `vectorizer`.
"""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from threshproof.conditions import trees
from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.numbers import exact
from threshproof.formats.files import parse_json
from threshproof.model.document import FORMAT, VERSION, to_document
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.layers import Layer, Table
from threshproof.model.model import MAX_LAYERS, Model
from threshproof.model.numeric import renamed
from threshproof.model.source import Source
from threshproof.model.vectorizer import Vectorizer

T = TypeVar("T")
_TYPES = ("binary", "categorical", "int", "float32", "float64")
_KINDS = {
    list: "a list",
    dict: "an object",
    str: "text",
    bool: "true or false",
    int: "a whole number",
}


def write_json(model: Model) -> str:
    """The document with a line for each feature, layer and rule."""
    lines = []
    for key, value in to_document(model).items():
        text = json.dumps(value)
        if key in ("features", "layers", "rules") and value:
            text = "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"
        lines.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_json(text: str) -> Model:
    document = parse_json(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'it is not a model: "format": "{FORMAT}" is missing')
    if document.get("version") not in range(1, VERSION + 1):  # each version only adds fields
        found = quoted(document.get("version"))
        raise InputError(f"it has format version {found}; this threshproof reads 1 to {VERSION}")
    fields = _fields(
        document,
        {"format": str, "version": int, "features": list, "layers": list},
        {"name": str, "classes": list, "ties": str, "rules": list, "drift": object}
        | {"rounds_monotonically": bool, "source": dict, "cutoff": object, "spreads": dict}
        | {"dummies": list},
    )
    del fields["format"], fields["version"]
    if len(fields["layers"]) > MAX_LAYERS:
        raise InputError(f"a model has at most {MAX_LAYERS} layers")
    readers: dict[str, Callable[[Any], Any]] = {
        "features": partial(_feature_like, {}),
        "layers": partial(_layer, []),
        "classes": _label,
        "rules": _rule,
        "dummies": _dummy,
    }
    for key, read in readers.items():
        if key in fields:
            fields[key] = _each(key, fields[key], read)
    if "source" in fields:
        with located("source"):
            fields["source"] = _source(fields["source"])
    worst_error = fields.pop("drift", 0)
    return Model(**fields, worst_error=worst_error)


def _source(item: Any) -> Source:
    fields = _fields(
        item,
        {"dtype": str, "reach": object},
        {"columns": list, "unsure": list, "digest": str, "shape": list, "outputs": str}
        | {"dense_only": bool, "whole": list, "two_valued": bool, "adds_tables": bool}
        | {"scores_text": bool, "sparse": list, "vectorizer": dict},
    )
    spans = fields.get("unsure", [])
    if not all(isinstance(span, list) and len(span) == 3 for span in spans):
        raise InputError("unsure must list a name and two ends for each span")
    if not all(
        isinstance(text, str) for text in [*fields.get("columns", []), *(s[0] for s in spans)]
    ):
        raise InputError("the types of columns and the names of features must be text")
    if "vectorizer" in fields:
        with located("vectorizer"):
            fields["vectorizer"] = _vectorizer(fields["vectorizer"])
    return Source(**fields)


def _vectorizer(item: Any) -> Vectorizer:
    kinds: dict[str, type] = {"analyzer": str, "token_pattern": str, "ngram_range": list}
    kinds |= {"lowercase": bool, "strip_accents": str, "stop_words": list, "binary": bool}
    kinds |= {"encoding": str, "decode_error": str, "column": str}
    return Vectorizer(**_fields(item, kinds, {}))


def _fields(item: Any, required: dict[str, type], optional: dict[str, type]) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise InputError(f"expected an object, not {quoted(item)}")
    kinds = required | optional
    for key, value in item.items():
        if key not in kinds:
            raise no_such("field", key, kinds)
        if not isinstance(value, kinds[key]):
            raise InputError(f"{key} must be {_KINDS[kinds[key]]}, not {quoted(value)}")
    if absent := [key for key in required if key not in item]:
        raise InputError(f"the field {quoted(absent[0])} is missing")
    return dict(item)


def _each(key: str, items: Any, read: Callable[[Any], T]) -> list[T]:
    if not isinstance(items, list):
        raise InputError(f"{key} must be a list, not {quoted(items)}")
    done: list[T] = []
    try:
        for item in items:
            done.append(read(item))
    except InputError as error:
        raise InputError(f"{key}[{len(done)}]: {error}") from None
    return done


def _label(value: Any) -> Any:
    """Categories and classes that were floats are written as Python prints them."""
    if isinstance(value, dict):
        return {key: _label(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_label, value))
    return float(value) if isinstance(value, Decimal) else value


def _feature_like(known: dict[str, Numeric], item: Any) -> Feature:
    """An image has thousands of features that differ only in name, and one of them is read."""
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        return _feature(item)
    if (key := repr(item | {"name": ""})) in known:
        return renamed(known[key], item["name"])
    if isinstance(feature := _feature(item), Numeric):
        known[key] = feature
    return feature


def _feature(item: Any) -> Feature:
    if isinstance(item, dict) and item.get("type", "int") not in _TYPES:
        raise no_such("type", item["type"], _TYPES)
    named: dict[str, type] = {"name": str, "type": str}
    special: dict[str, type] = {"special": list, "absent": list, "unlisted": list, "aliases": dict}
    number: dict[str, type] = {"bins": list, "inferred": bool, "wider": str}
    kind = item.get("type") if isinstance(item, dict) else None
    if kind == "categorical":
        fields = _fields(item, named, special | {"values": list, "unseen": object, "blanks": dict})
        del fields["type"]
        return Categorical(**{"values": []} | _label(fields))
    if kind == "binary":
        fields = _fields(item, named, number | {"values": list})
        values, _ = _label(fields.pop("values", [])), fields.pop("type")
        return Binary(values=None if repr(values) in ("[]", "[0, 1]") else values, **fields)
    ends: dict[str, type] = {"low": object, "high": object}
    fields = _fields(item, named | ends, special | number | {"missing": bool, "limits": list})
    fields["aliases"] = _label(fields.get("aliases"))
    return Numeric(dtype=fields.pop("type"), **fields)


def _weight(item: Any) -> Any:
    if not isinstance(item, dict):
        return exact(item)
    fields = _fields(item, {"scores": list}, {"slope": object})
    return Table(_each("scores", fields["scores"], exact), fields.get("slope", 0))


def _matrix(earlier: list[Any], item: dict[str, Any]) -> Any:
    """A few bytes can describe a vast convolution, so the limits hold for all of them together."""
    from threshproof.model.matrices import MOST_UNITS
    from threshproof.model.packing import FIELDS, MOST_NUMBERS, unpacked

    if not isinstance(kind := item.get("kind"), str) or kind not in FIELDS:
        raise no_such("kind", kind, FIELDS)
    earlier.append(unpacked(_fields(item, FIELDS[kind], {"values": list, "factor": object})))
    if sum(map(len, earlier)) > MOST_UNITS or sum(m.cells for m in earlier) > MOST_NUMBERS:
        raise InputError(f"a model has at most {MOST_UNITS:,} units and {MOST_NUMBERS:,} weights")
    return earlier[-1]


def _layer(matrices: list[Any], item: Any) -> Layer:
    fields = _fields(item, {"weights": object, "biases": list}, {"strict": list, "rounding": list})
    fields["biases"] = _each("biases", fields["biases"], exact)
    if isinstance(fields["weights"], dict):
        with located("weights"):
            size = len(matrix := _matrix(matrices, fields.pop("weights")))
        for key, entries in fields.items():  # one entry may stand for each run of units
            if entries and not size % len(entries):
                fields[key] = [entry for entry in entries for _ in range(size // len(entries))]
        fields["weights"] = matrix
    else:
        rows = fields["weights"]
        fields["weights"] = _each("weights", rows, lambda row: _each("weight", row, _weight))
    if not all(isinstance(flag, bool) for flag in fields.get("strict", [])):
        raise InputError("strict must list true or false for each unit")
    with located("weights"):
        return Layer(**fields)


def _dummy(item: Any) -> Any:
    match item:
        case [int(), str(), str(), value, str()] if not isinstance(value, list | dict):
            return _label(item)
    raise InputError(f"expected a place, a column, a feature, a value and a type: {quoted(item)}")


def _rule(item: Any) -> trees.Condition | str:
    return item if isinstance(item, str) else trees.from_json(item)
