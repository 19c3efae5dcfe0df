"""Fuzz cases about pairs: two rows of one model, or one row of two models.

Every engine answers, brute force judges, and the checker verifies the certificate.
"""

import math
from bisect import bisect_right
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from tests.support.excuses import gave_up, slopes
from threshproof.model.rounding import restated
from threshproof.solvers.engines import ENGINES, has_cp_sat

KINDS = ("binary", "categorical", "int", "float", "special")
ALL_ENGINES = ("auto", *["cp-sat"] * has_cp_sat(), *ENGINES)


def compared_pairs(model, condition, kind, moved):
    groups, own = {}, model.features[moved[0]]
    for point in brute.allowed(model):
        if brute.holds(condition, brute.values(model, point)):
            rest = tuple(code for f, code in enumerate(point) if f not in moved)
            groups.setdefault(rest, []).append(point)
    pairs = [(p, q) for group in groups.values() for p in group for q in group if p != q]
    if kind == "ignores":
        return pairs
    special, f = (None, "<unseen>", *own.special), moved[0]
    ordered = (pair for pair in pairs if not any(own.value(x[f]) in special for x in pair))
    return [(p, q) for p, q in ordered if (p[f] < q[f]) == (kind == "increasing")]


def is_promised(model, kind, p, q):
    """Whether the source cannot score q below p, by what a model says of its rounding."""
    for f in (f for f in range(len(p)) if p[f] != q[f]):
        feature, weights = model.features[f], [row[f] for row in model.layers[0].weights]
        if not any(weights):
            continue
        if not model.rounds_monotonically:
            return False
        before, after = (brute._term(feature, weights[0], x[f]) for x in (p, q))
        if model.cutoff is not None and before <= after:
            continue
        scores, slope = weights[0] if isinstance(weights[0], tp.Table) else ((0,), weights[0])
        here, there = (bisect_right(feature.cuts, x[f]) for x in (p, q))
        is_level = len(scores) == 1 or scores[here] == scores[there]
        is_helped = kind != "ignores" and is_level and slope * (q[f] - p[f]) > 0
        if not (is_helped or (not slope and here == there)):
            return False
    return True


def effect_case(data, engines=ALL_ENGINES):
    rounding = data.draw(st.booleans())
    models = strategies.often_ruled(kinds=KINDS, rounding=rounding)
    model = data.draw(models.filter(lambda model: model.features), label="model")
    if list(map(len, model.layers)) == [1]:
        model = model.replace(rounds_monotonically=data.draw(st.booleans()))
        model = model.replace(cutoff=data.draw(st.sampled_from([None, 5])))
    kind = data.draw(st.sampled_from(["ignores", "ignores", "increasing", "decreasing"]))
    places = st.integers(0, len(model.features) - 1)
    moved = data.draw(st.lists(places, min_size=1, max_size=3 if kind == "ignores" else 1))
    names = [model.names[f] for f in moved]
    claim = {kind: names if kind == "ignores" else names[0]}
    condition = data.draw(st.one_of(st.just("True"), strategies.conditions(model)))
    widened = tp.verify(model, condition, time_limit=0, **claim).scope  # by the condition
    model = restated(model, widened)
    pairs = compared_pairs(model, brute.bound(model, condition), kind, moved)
    classes = {point: brute.possible(model, point) for point in brute.allowed(model)}
    surely = [(p, q) for p, q in pairs if min(classes[p]) > max(classes[q])]
    maybe = [(p, q) for p, q in pairs if max(classes[p]) > min(classes[q])]
    truth = {"refuted"} if surely else {"proved"} if pairs else {"vacuous"}
    if maybe and not surely:
        truth = {"unknown", *["proved"] * all(is_promised(model, kind, *pair) for pair in maybe)}
    elif surely and all(len(classes[p] + classes[q]) > 2 for p, q in surely):
        truth.add("unknown")  # the search looks for rows whose classes are each certain
    excuses = {"either verdict"} if len(truth) > 1 else set()
    sums = slopes(model) + slopes(model) + Counter(names * 2)  # two rows, which are compared
    for engine in engines:
        result = tp.verify(model, condition, engine=engine, **claim)
        excuses |= gave_up(engine, result, *[result.claim.condition] * 2, sums=sums)
        assert result.verdict in truth or result.stopped == "method limit", engine
        if result.verdict == "refuted":
            rows = (result.counterexample, result.other)
            assert tuple(brute.point_of(model, row) for row in rows) in surely
        if engine == engines[0] and result.verdict in ("proved", "refuted"):
            assert tp.check(model, tp.certify(model, result))
    if len(engines) > 1:
        assert tp.crosscheck(model, condition=condition, **claim).agree
    return excuses


BLANKS = {"None": None, "NaN": math.nan}


@st.composite
def rival_features(draw, name, is_number):
    """Features that are likely to share some values with another of the same sort."""

    def some(values):
        return [value for value in values if draw(st.booleans())]

    kind = draw(
        st.sampled_from(["whole", "whole", "float", "bit", "list"] if is_number else ["list"])
    )
    bins, is_inferred = some([-1, 0.5, 1, 2, 2 + 2**-22, 2 + 2**-30 * 3]), draw(st.booleans())
    if kind == "list":
        words = draw(st.permutations([0, 1, 2, 0.5] if is_number else ["a", "b", "c", "rest"]))
        unseen = draw(st.sampled_from([None, words[-1]]))
        values = [
            *words[: draw(st.integers(1, 3))],
            *some([None]),
            *[unseen] * (unseen is not None),
        ]
        odd = draw(st.sampled_from([None, None, "<None>", unseen]))
        blanks = {} if odd is None else {"None": odd}
        return tp.Categorical(
            name, dict.fromkeys([*values, *blanks.values()]), unseen=unseen, blanks=blanks
        )
    if kind == "bit":
        return tp.Binary(
            name,
            **draw(
                st.sampled_from(
                    [{}, {"wider": "float64", "bins": sorted(bins), "inferred": is_inferred}]
                )
            ),
        )
    options = {"missing": draw(st.booleans()), "special": some([-3, 1])}
    if kind == "float":  # 2 and a neighbour or two, which are few enough to list
        dtype, step = draw(st.sampled_from([("float32", 2**-22), ("float64", 2**-51)]))
        return tp.Numeric(name, 2, 2 + 2 * step, dtype, some([1, 2, 2 + step]), **options)
    wider, low = draw(st.sampled_from([None, "float64"])), draw(st.integers(0, 2))
    bins = sorted(b for b in bins if wider or b % 1 == 0)
    high = low + draw(st.integers(0, 2))
    return tp.Numeric(name, low, high, "int", bins, inferred=is_inferred, wider=wider, **options)


@st.composite
def rivals(draw):
    """Two models with some names in common. Few of their weights count, so that many are equal."""
    sorts = {name: draw(st.booleans()) for name in "xyz"[: draw(st.integers(1, 3))]}
    width, error = (
        draw(st.sampled_from([1, 1, 3])),
        draw(st.sampled_from([0, 0, Fraction(1, 2**20)])),
    )
    number, models = st.sampled_from([0, 0, 1, -1, 2]), []
    for _ in range(2):
        names = draw(st.permutations(list(sorts)))[draw(st.booleans()) and len(sorts) > 1 :]
        features = [draw(rival_features(name, sorts[name])) for name in names]
        rows = [[strategies._weight(draw, f, number) for f in features] for _ in range(width)]
        layer = tp.Layer(rows, [draw(strategies.small) for _ in rows], rounding=[error] * width)
        model = tp.Model(features, [layer], classes=draw(st.permutations("ABC"[: max(width, 2)])))
        if draw(st.integers(0, 2)) == 2:
            model = model.with_rules(draw(strategies.conditions(model, 1)))
        models.append(model)
    return models


def code_of(feature, cell, *, widens):
    """A cell as one model takes it, or None. It `widens` a whole number and an inferred range."""
    if is_blank := cell is None or cell != cell:
        cell = getattr(feature, "blanks", {}).get("None" if cell is None else "NaN")
    if isinstance(feature, tp.Categorical) and not feature.wider:
        known = (
            cell if cell in feature.values or is_blank or feature.unseen is None else feature.unseen
        )
        return feature.values.index(known) if known in feature.values else None
    number = feature.numeric if isinstance(feature, tp.Binary) else feature
    if is_blank or isinstance(cell, str):
        return number.missing_code if is_blank and number.missing else None
    dtype = (widens and number.wider) or number.dtype
    is_typed = float({"int": round, "float32": np.float32}.get(dtype, float)(cell)) == cell
    is_held = number.low <= cell <= number.high or cell in number.special
    return Fraction(cell) if is_typed and (is_held or (widens and number.inferred)) else None


def classes_of(model, row):
    """The labels that a model may give some cells, or None if they break its rules."""
    features = [roomy(feature) for feature in model.features]
    point = [code_of(f, row[f.name], widens=True) for f in model.features]
    values = {}
    for place, (feature, code) in enumerate(zip(features, point, strict=True)):
        cell = row[feature.name]
        if isinstance(feature, tp.Numeric) and (cell is None or cell != cell):
            point[place], values[feature.name] = feature.missing_code, None
        else:
            values[feature.name] = code if isinstance(feature, tp.Numeric) else feature.value(code)
    if not all(brute.holds(rule, values) for rule in model.rules):
        return None
    return {model.classes[c] for c in brute.possible(model.varied(features=features), point)}


def roomy(feature):
    """The same bins, with the code of a missing value out of any number's way."""
    if isinstance(feature, tp.Categorical) and not feature.wider:
        return feature
    return tp.Numeric(
        feature.name, -9, 9, bins=feature.bins, missing=getattr(feature, "missing", False)
    )


def cells_in_scope(shared, pair):
    """Those of all the cells that matter which the shared feature holds."""
    cells = [f.value(code) for f in (*pair, shared) for code in brute.codes(f.axis)]
    cells = [*dict.fromkeys([*(c for c in cells if c != "<None>"), "new", 7, None]), math.nan]
    inside = [cell for cell in cells if code_of(shared, cell, widens=False) is not None]
    for cell in cells:
        if cell in inside:
            assert all(code_of(f, cell, widens=True) is not None for f in pair), cell
        elif len({type(f) is tp.Categorical for f in pair}) == 1:
            assert any(code_of(f, cell, widens=False) is None for f in pair), cell
    return inside


def diff_case(data, engines=ALL_ENGINES):
    models = data.draw(rivals(), label="models")
    owners = {}
    for feature in (feature for model in models for feature in model.features):
        owners.setdefault(feature.name, []).append(feature)
    try:
        scope = tp.diff(*models, time_limit=0).scope
    except tp.InputError as error:
        assert "no value suits both" in str(error)
        return {"nothing to compare"}
    floats = (f for f in scope.features if f.axis.dtype != "int")
    if any(f.high - f.low > 4 * f.axis.spacing(f.high) for f in floats):
        return {"nothing to compare"}  # they are too many to list
    columns = [cells_in_scope(feature, owners[feature.name]) for feature in scope.features]
    rows = [dict(zip(owners, cells, strict=True)) for cells in product(*columns)]
    both = [[classes_of(model, row) for model in models] for row in rows]
    compared = [pair for pair in both if None not in pair]
    is_sure = any(not first & second for first, second in compared)
    is_equal = all(len(first | second) == 1 for first, second in compared)
    truth = "refuted" if is_sure else "vacuous" if not compared else "proved" if is_equal else None
    # Two models that differ in their scopes alone are taken for one source, which rounds as itself.
    is_one_source = models[0].names == models[1].names and truth is None
    is_one_source &= all(first == second for first, second in compared)
    excuses = set()
    for engine in engines:
        result = tp.diff(*models, engine=engine)
        if result.stopped == "method limit":
            excuses |= gave_up(engine, result, sums=slopes(models[0]) + slopes(models[1]))
        elif is_one_source and result.verdict == "proved":
            excuses.add("either verdict")
        else:
            assert result.verdict == (truth or "unknown"), engine
        if result.verdict == "refuted":
            first, second = (classes_of(model, result.counterexample) for model in models)
            assert not first & second
    return excuses


def case(data):
    return data.draw(st.sampled_from([effect_case, diff_case]))(data)
