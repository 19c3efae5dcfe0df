"""Fuzz cases about pairs: two rows of one model, or one row of two models.

Every engine answers, brute force judges, and the checker verifies the certificate.
"""

from bisect import bisect_right

import brute
import strategies
from hypothesis import strategies as st

import threshproof as tp
from threshproof.circuit.oracle import ENGINES
from threshproof.solvers.oracles import has_cp_sat

KINDS = ("binary", "categorical", "int", "float", "special")
ALL_ENGINES = ("auto", *["cp-sat"] * has_cp_sat(), *ENGINES)


def is_excused(engine, result):
    """Clauses cannot hold a sum of floats."""
    return engine in ("sat", "cp-sat") and result.stopped == "method limit"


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
        scores, slope = weights[0] if isinstance(weights[0], tp.Table) else ((0,), weights[0])
        here, there = (bisect_right(feature.cuts, x[f]) for x in (p, q))
        is_level = len(scores) == 1 or scores[here] == scores[there]
        is_helped = kind != "ignores" and is_level and slope * (q[f] - p[f]) > 0
        if not (is_helped or (not slope and here == there)):
            return False
    return True


def effect_case(data, engines=ALL_ENGINES):
    rounding = data.draw(st.booleans())
    model = data.draw(strategies.often_ruled(kinds=KINDS, rounding=rounding), label="model")
    if not model.features:
        return
    if list(map(len, model.layers)) == [1]:
        model = model.replace(rounds_monotonically=data.draw(st.booleans()))
    kind = data.draw(st.sampled_from(["ignores", "ignores", "increasing", "decreasing"]))
    places = st.integers(0, len(model.features) - 1)
    moved = data.draw(st.lists(places, min_size=1, max_size=3 if kind == "ignores" else 1))
    names = [model.names[f] for f in moved]
    claim = {kind: names if kind == "ignores" else names[0]}
    condition = data.draw(st.one_of(st.just("True"), strategies.conditions(model)))
    model = tp.verify(model, condition, time_limit=0, **claim).model  # as the condition widens it
    pairs = compared_pairs(model, model.condition(condition), kind, moved)
    classes = {point: brute.possible(model, point) for point in brute.allowed(model)}
    surely = [(p, q) for p, q in pairs if min(classes[p]) > max(classes[q])]
    maybe = [(p, q) for p, q in pairs if max(classes[p]) > min(classes[q])]
    truth = {"refuted"} if surely else {"proved"} if pairs else {"vacuous"}
    if maybe and not surely:
        truth = {"unknown", *["proved"] * all(is_promised(model, kind, *pair) for pair in maybe)}
    elif surely and all(len(classes[p] + classes[q]) > 2 for p, q in surely):
        truth.add("unknown")  # the search looks for rows whose classes are each certain
    for engine in engines:
        result = tp.verify(model, condition, engine=engine, **claim)
        assert result.verdict in truth or is_excused(engine, result), engine
        if result.verdict == "refuted":
            rows = (result.counterexample, result.other)
            assert tuple(brute.point_of(model, row) for row in rows) in surely
        if engine == engines[0] and result.verdict in ("proved", "refuted"):
            assert tp.check(model, tp.certify(model, result))
    if len(engines) > 1:
        assert tp.crosscheck(model, condition=condition, **claim).agree


def case(data):
    effect_case(data)
