"""A claim's scope: the saved model, widened in only the ways that the file vouches for."""

from fractions import Fraction
from typing import Any

from .features import Feature, scope_of
from .gates import LARGEST, Number, number, require
from .model import Model
from .wording import joined


def widened(model: Model, scope: dict[str, Any]) -> tuple[Model, list[str]]:
    """The wider model, and in words all that changed in its features."""
    saved, (first, *rest) = model.saved, model.saved["layers"]
    features, weights = list(saved["features"]), first["weights"]
    rows = [list(row) for row in weights] if isinstance(weights, list) else []
    types, growths = scope.get("types", {}), list[Number]()
    require(types.keys() <= scope["ranges"].keys(), "a wider type needs its range")
    for name, ends in scope["ranges"].items():
        old = model.features[place := model.index(name)]
        features[place] = _wider_number(old, ends, types.get(name))
        slopes = [number(w["slope"] if isinstance(w := row[place], dict) else w) for row in rows]
        if "source" in saved or number(saved["drift"]) or any(slopes) or not rows:
            growths.append(Fraction(_size(*map(number, ends)), _size(old.low, old.high)))
    for name, values in scope.get("added", {}).items():
        old = model.features[place := model.index(name)]
        require("unseen" in old.saved, f"{name!r} takes no unlisted value")
        for value in values:
            require(old.is_unseen(value), f"{value!r:.60} is no new category of {name!r}")
        marks = {key: [*old.saved.get(key, ()), *values] for key in ("values", "special", "absent")}
        features[place], stand_in = old.saved | marks, int(old.code(old.saved["unseen"]))
        for row in (row for row in rows if isinstance(row[place], dict)):
            scores = row[place]["scores"]
            row[place] = row[place] | {"scores": scores + [scores[stand_in]] * len(values)}
    for name in scope.get("closed", ()):  # the stand-in now stands only for itself
        place = model.index(name)
        features[place] = feature = dict(features[place])
        require("unseen" in feature, f"{name!r} has no open list")
        feature["special"] = [*feature.get("special", ()), feature.pop("unseen")]
    _check_rounding(model, list(map(number, scope["rounding"])), max(growths, default=None))
    layers = [first | {"weights": rows or weights, "rounding": scope["rounding"]}, *rest]
    wide = Model(saved | {"features": features, "layers": layers})
    pairs = zip(wide.features, model.features, strict=True)
    words = scope_of([new for new, old in pairs if new.saved != old.saved], in_full=True)
    for name, values in scope.get("added", {}).items():  # in a file, " a" would be read as "a"
        words.append(f"{name!r} takes {joined(map(repr, values))}, exactly so spelt, as unlisted")
    return wide, words


def _size(low: Number, high: Number) -> Number:
    return max(1, -low, high)


def _wider_number(old: Feature, ends: list[str], kind: str | None) -> dict[str, Any]:
    saved, (low, high) = dict(old.saved), map(number, ends)
    require(old.is_numeric or "wider" in saved, f"{old.name!r} has no range")
    require(low <= old.low and old.high <= high, f"the range of {old.name!r} is not wider")
    require(kind is None or kind == saved.pop("wider", None), f"{old.name!r} is never a {kind}")
    if not old.is_numeric:
        saved["bits"] = saved.pop("values")
    return saved | {"type": kind or old.kind, "low": ends[0], "high": ends[1]}


def _check_rounding(model: Model, bounds: list[Number], growth: Number | None) -> None:
    """The first layer's error, and all that the source computes, grow with the largest inputs."""
    saved, first = model.saved, model.layers[0]
    least = [number(first.field("rounding", unit)) for unit in range(len(first))]
    if growth is not None:
        least = [max(bound, number(saved["drift"])) * growth for bound in least]
        if source := saved.get("source"):
            fits = 2 * number(source["reach"]) * growth <= LARGEST[source["dtype"]]
            require(fits, f"the wider ranges may overflow {source['dtype']}")
    require(len(bounds) == len(least), "each unit needs a rounding bound")
    require(all(a >= b for a, b in zip(bounds, least, strict=True)), "too little rounding")
