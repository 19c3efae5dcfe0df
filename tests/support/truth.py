"""Whether a certificate's claim is true of a small model, by brute force."""

from dataclasses import replace
from fractions import Fraction

import threshproof as tp
from tests.support import brute
from threshproof.conditions import trees


def is_true(model, claim):
    checks = {"reasons": _reasons, "flips": _flips, "recourse": _recourse, "property": _property}
    checks["epsilon"] = _epsilon
    model = _widened(model, claim["scope"]) if "scope" in claim else model
    return checks.get(claim["kind"], _count)(model, claim)


def _widened(model, scope):
    """The model over a scope, with the rounding that this needs, whatever the claim says it is."""
    features, first, growths = list(model.features), model.layers[0], []
    rows = [list(map(first.unscaled, row)) for row in first.weights]
    for name, ends in scope["ranges"].items():
        old, (low, high) = features[model.scope.index(name)], map(Fraction, ends)
        old = old.numeric if isinstance(old, tp.Binary) else old
        types = {"dtype": old.wider, "wider": None} if name in scope.get("types", ()) else {}
        features[model.scope.index(name)] = replace(old, low=low, high=high, **types)
        growths.append(Fraction(max(1, -low, high)) / max(1, -old.low, old.high))
    for name, values in scope.get("added", {}).items():
        old = features[place := model.scope.index(name)]
        marks = {"special": [*old.special, *values], "absent": [*old.absent, *values]}
        features[place] = tp.Categorical(name, [*old.values, *values], **old.options | marks)
        for row in (row for row in rows if isinstance(row[place], tp.Table)):
            scores = row[place].scores
            row[place] = tp.Table([*scores, *[scores[old.code(old.unseen)]] * len(values)])
    bounds = list(map(first.unscaled, first.rounding))
    bounds = (
        [max(bound, model.worst_error) * max(growths) for bound in bounds] if growths else bounds
    )
    layer = tp.Layer(rows, map(first.unscaled, first.biases), strict=first.strict, rounding=bounds)
    return model.varied(features=tuple(features), layers=(layer, *model.layers[1:]))


def _special(feature):
    if isinstance(feature, tp.Numeric):
        return [None, *feature.special]
    return [None, feature.unseen, *feature.special, *feature.blanks.values()]


def _point(model, claim, changes=None):
    return brute.point_of(model, claim.get("row", {}) | (changes or {}))


def _within(model, box):
    """The allowed inputs in a box, as a certificate writes it."""
    limits = {
        model.scope.index(name): [
            [model.scope.codes({name: x})[model.scope.index(name)] for x in s] for s in spans
        ]
        for name, spans in box.items()
    }
    return [
        point
        for point in brute.allowed(model)
        if all(any(a <= point[f] <= b for a, b in spans) for f, spans in limits.items())
    ]


def _reasons(model, claim):
    own, inputs = model.class_index(claim["class"]), _within(model, claim.get("within", {}))
    if "row" in claim:
        row = _point(model, claim)
        inputs = [p for p in inputs if brute.distance(p, row) <= claim.get("flips", len(row))]
        literals = list(enumerate(row))
    else:
        literals = [
            (f, code) for f, axis in enumerate(model.scope.axes) for code in brute.codes(axis)
        ]
    outcomes = {point: brute.possible(model, point) for point in inputs}

    def matching(reason):
        return [classes for p, classes in outcomes.items() if all(p[f] == c for f, c in reason)]

    def forces(reason, possibly):
        return all(own in classes if possibly else classes == [own] for classes in matching(reason))

    reasons = [frozenset(model.scope.codes(reason).items()) for reason in claim["reasons"]]
    if not all(matching(r) and forces(r, False) and r <= set(literals) for r in reasons):
        return False
    boxes = (_within(model, each["box"]) for each in claim.get("widened", ()))
    if any(outcomes.get(point, [own]) != [own] for box in boxes for point in box):
        return False
    if claim["minimal"] and any(forces(r - {x}, True) for r in reasons for x in r):
        return False
    limit = len(literals) + 1 if claim["complete"] else max(map(len, reasons))
    sets = [frozenset()] if claim["complete"] or claim["shortest"] else []
    for feature in range(len(model.features)):
        sets += [each | {x} for each in sets for x in literals if x[0] == feature]
    unlisted = (s for s in sets if len(s) < limit and not any(reason <= s for reason in reasons))
    return not any(forces(each, True) for each in unlisted)


def _flips(model, claim):
    own, row = model.class_index(claim["class"]), _point(model, claim)
    lower = len(row) + 1 if claim["lower"] is None else claim["lower"]
    near = [p for p in brute.allowed(model) if brute.distance(p, row) < max(lower, 1)]
    witness = _point(model, claim, claim["witness"])
    return all(brute.possible(model, p) == [own] for p in near) and (
        claim["witness"] is None or own not in brute.possible(model, witness)
    )


def _epsilon(model, claim):
    own, row = model.class_index(claim["class"]), _point(model, claim)

    def is_near(feature, code, other):
        old, new = feature.value(code), feature.value(other)
        if isinstance(feature, tp.Categorical) or not {type(old), type(new)} <= {int, float}:
            return code == other
        if isinstance(feature, tp.Numeric) and old in feature.special:
            return code == other
        return claim["lower"] is None or abs(new - old) < Fraction(claim["lower"])

    near = [p for p in brute.allowed(model) if all(map(is_near, model.features, row, p))]
    witness = _point(model, claim, claim["witness"])
    return all(brute.possible(model, p) == [own] for p in [row, *near]) and (
        claim["witness"] is None or own not in brute.possible(model, witness)
    )


def _recourse(model, claim):
    own = model.class_index(claim["class"])
    goals = set(range(len(model.classes))) - {own}
    goals = goals if claim["target"] is None else {model.class_index(claim["target"])}
    if "changes" in claim:
        after = _point(model, claim, claim["changes"])
        return after in brute.allowed(model) and set(brute.possible(model, after)) <= goals
    inside = _within(model, claim["allowed"])
    return not any(goals.intersection(brute.possible(model, point)) for point in inside)


def _property(model, claim):
    condition, kind = trees.from_json(claim["condition"]), claim["claim"]
    condition = brute.bound(model, condition)
    model = brute.unrounded(model) if claim.get("exact") else model
    inputs = [p for p in brute.allowed(model) if brute.holds(condition, model.scope.values(p))]
    classes = {point: brute.possible(model, point) for point in inputs}
    if kind in ("then", "never"):
        own = model.class_index(claim["class"])
        breaks = {p: [(c == own) == (kind == "never") for c in each] for p, each in classes.items()}
    else:
        index, breaks = model.scope.index(claim["feature"]), {}
        feature = model.features[index]
        for p in inputs:
            for code in brute.codes(feature.axis):
                q = (*p[:index], code, *p[index + 1 :])
                is_ordered = all(
                    feature.value(c) not in _special(feature) for c in (p[index], code)
                )
                is_ordered &= (p[index] < code) == (kind == "increasing")
                if q != p and q in classes and (kind == "ignores" or is_ordered):
                    breaks[(*p, code)] = [a > b for a in classes[p] for b in classes[q]]
    if "counterexample" not in claim:
        return bool(breaks) and not any(map(any, breaks.values()))
    point = _point(model, claim, claim["counterexample"])
    point += () if kind in ("then", "never") else (feature.code(claim["other"]),)
    return all(breaks.get(point, [False]))


def _count(model, claim):
    own, fixed = model.class_index(claim["class"]), model.scope.codes(claim["given"])

    def is_counted(index, code):
        feature = model.features[index]
        return code == fixed[index] if index in fixed else feature.value(code) not in feature.absent

    inputs = (p for p in brute.allowed(model) if all(map(is_counted, range(len(p)), p)))
    outcomes = [brute.possible(model, point) for point in inputs]
    possible = sum(own in classes for classes in outcomes)
    return int(claim["lower"]) <= outcomes.count([own]) and possible <= int(claim["upper"])
