"""Brute-force twins. They read a model's stored numbers and use none of its evaluation code."""

from bisect import bisect_right
from fractions import Fraction
from itertools import combinations, pairwise, product
from operator import add, contains, mul

import threshproof as tp
from threshproof.conditions.parser import parsed
from threshproof.conditions.trees import Among, Junction, Not
from threshproof.model.binding import bind


def codes(axis):
    found = []
    for code, high in axis.domain:
        while code <= high:
            found.append(code)
            code = axis.above(code)
    return found


def points(model):
    """Every input as codes, whether or not it meets the rules."""
    return list(product(*map(codes, model.scope.axes)))


def allowed(model):
    return [p for p in points(model) if all(holds(r, values(model, p)) for r in model.rules)]


def values(model, point):
    """A point's values by name, with None for the missing one however its source spells that."""
    return {f.name: f.value(code) for f, code in zip(model.features, point, strict=True)}


def counted(model):
    """The inputs that have weight in counts: those that are allowed, and have no absent value."""
    absent = [set(map(feature.code, feature.absent)) for feature in model.features]
    return [point for point in allowed(model) if not any(map(contains, absent, point))]


def _term(feature, weight, code):
    scores, slope = weight if isinstance(weight, tp.Table) else (None, weight)
    if isinstance(feature, tp.Numeric):
        if feature.value(code) is None:
            return scores[0] if scores else 0
        cell = feature.missing + bisect_right(feature.bins, code)
    elif feature.wider:  # a 0/1 feature with the weights of a number
        cell = bisect_right(feature.bins, code)
    else:
        cell = code
    return slope * code + (scores[cell] if scores else 0)


def _sums(model, point):
    first = model.layers[0]
    units = zip(first.weights, first.biases, strict=True)
    return [sum(map(_term, model.features, row, point), bias) for row, bias in units]


def _is_on(total, strict):
    return total > 0 or (total == 0 and not strict)


def _winner(model, scores):
    best = [place for place, score in enumerate(scores) if score == max(scores)]
    return best[0] if model.ties == "first" else best[-1]


def decide(model, point, errors=None):
    """The position of the class under exact arithmetic, or with `errors[layer][unit]` added."""
    sums = _sums(model, point)
    for depth, layer in enumerate(model.layers):
        if depth:
            on = list(map(_is_on, sums, model.layers[depth - 1].strict))
            units = zip(layer.weights, layer.biases, strict=True)
            sums = [sum(map(mul, row, on), bias) for row, bias in units]
        if errors:
            sums = list(map(add, sums, errors[depth]))
    return _winner(model, [0, *sums] if len(sums) == 1 else sums)


def possible(model, point):
    """The positions of the classes that the rounding bounds allow.

    A hidden unit has each output that some error, and some outputs of the layer before, give it. A
    class is allowed if, against each rival in turn, some outputs and errors put it ahead.
    """
    if not any(any(layer.rounding) for layer in model.layers):
        return [decide(model, point)]
    # For each unit, a sum and an error bound. For each way that the layer before can go, those.
    ways = [list(zip(_sums(model, point), model.layers[0].rounding, strict=True))]
    for before, layer in pairwise(model.layers):
        outputs = [
            {_is_on(way[unit][0] + sign * way[unit][1], strict) for way in ways for sign in (-1, 1)}
            for unit, strict in enumerate(before.strict)
        ]
        units = list(zip(layer.weights, layer.biases, layer.rounding, strict=True))
        ways = [
            [(sum(map(mul, row, on), bias), error) for row, bias, error in units]
            for on in product(*outputs)
        ]
    ways = [[(0, 0), *way] if len(way) == 1 else way for way in ways]

    def can_beat(own, rival, way):
        scores = {own: way[own][0] + way[own][1], rival: way[rival][0] - way[rival][1]}
        pair = sorted(scores)
        return pair[_winner(model, [scores[place] for place in pair])] == own

    places = range(len(model.classes))
    return [
        own
        for own in places
        if all(any(can_beat(own, rival, way) for way in ways) for rival in places if rival != own)
    ]


def bound(model, condition):
    """A condition or its text, in the features' own values, as `holds` takes it."""
    return bind(parsed(condition), model.scope)


def unrounded(model):
    """The model under exact arithmetic."""
    layers = tuple(layer.varied(rounding=(0,) * len(layer)) for layer in model.layers)
    return model.varied(layers=layers, worst_error=0)


def holds(condition, values):
    """Whether a bound condition is true of a row's values."""
    if isinstance(condition, Junction):
        return (all if condition.word == "and" else any)(holds(p, values) for p in condition.parts)
    if isinstance(condition, Not):
        return not holds(condition.part, values)
    if isinstance(condition, Among):
        return values[condition.name] in condition.values
    amounts = [values[o] if isinstance(o, str) else holds(o, values) for o, _ in condition.terms]
    if None in amounts:
        return False
    total = sum(Fraction(a) * f for a, (_, f) in zip(amounts, condition.terms, strict=True))
    return total > condition.limit if condition.strict else total >= condition.limit


def distance(first, second):
    return sum(a != b for a, b in zip(first, second, strict=True))


def minimal_sets(size, is_enough):
    """The minimal subsets of range(size) that a monotone test accepts, shortest first."""
    found = []
    for length in range(size + 1):
        for subset in map(frozenset, combinations(range(size), length)):
            if not any(other <= subset for other in found) and is_enough(subset):
                found.append(subset)
    return found


def _departures(model, point, flips):
    """For each input that may have another class, the features in which it differs."""
    own = [decide(model, point)]
    others = (p for p in allowed(model) if possible(model, p) != own)
    changes = {frozenset(i for i, code in enumerate(p) if code != point[i]) for p in others}
    return [change for change in changes if flips is None or len(change) <= flips]


def reasons(model, point, flips=None):
    """The row's reasons, as sets of feature positions."""
    changes = _departures(model, point, flips)
    return minimal_sets(len(point), lambda kept: all(kept & change for change in changes))


def why_nots(model, point, flips=None):
    changes = _departures(model, point, flips)
    return minimal_sets(len(point), lambda freed: any(change <= freed for change in changes))


def class_reasons(model, winner):
    """The minimal partial inputs that force a class, as sets of (feature, code)."""
    inputs = allowed(model)
    forcing = set()
    for kept in product((False, True), repeat=len(model.features)):
        groups = {}
        for point in inputs:
            literals = frozenset((f, code) for f, code in enumerate(point) if kept[f])
            groups[literals] = groups.get(literals, True) and possible(model, point) == [winner]
        forcing |= {literals for literals, is_forced in groups.items() if is_forced}
    return {each for each in forcing if not any(each - {literal} in forcing for literal in each)}


def positions(model, reasons):
    return [frozenset(map(model.scope.index, reason)) for reason in reasons]


def point_of(model, values, base=None):
    found = dict(enumerate(base or ())) | model.scope.codes(values)
    return tuple(found[feature] for feature in range(len(model.features)))
