"""A source's scores in terms of the features, with a bound on how it rounds them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from threshproof.core.errors import InputError, quoted
from threshproof.core.numbers import Number, exact, float_above
from threshproof.importers.additive.columns import Column, Route
from threshproof.importers.additive.probing import Inputs
from threshproof.importers.rounding import error_bound, grain, grains, is_exact, unit_roundoff
from threshproof.model.features import Feature, Numeric
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model
from threshproof.model.source import Source


@dataclass(frozen=True)
class Head:
    """`weights @ columns + biases`, where `route` leads to the columns.

    `sizes` bounds the magnitudes that its arithmetic adds up for each weight, and `reaches` those
    that have cancelled in each bias. It takes `additions` more operations than there are columns.
    """

    columns: list[Column]
    weights: Any
    biases: Any
    sizes: Any
    ties: Literal["first", "last"] = "first"
    additions: int = 0
    reaches: Any = 0.0
    route: Route = lambda table: table


class Level(NamedTuple):
    """A cut-off on the score. The class at the position `side` is given from `score` on."""

    side: int
    score: Number
    sensitivity: Number
    """How far that score moves for each unit of error in the probability."""


def level_of(cutoff: Any, link: str) -> Level:
    """The score at which a "logit" or "probit" probability reaches `cutoff`.

    The bound that `decision` makes of the sensitivity also covers the few roundings here.
    """
    share = exact(cutoff)
    if not 2**-40 < share < 1 - 2**-40:
        raise InputError(
            f"a probability cut-off must be well between 0 and 1, not {quoted(cutoff)}"
        )
    p = float(share)
    if link == "logit":
        return Level(1, exact(math.log(p / (1 - p))), exact(1 / (p * (1 - p))))
    score = NormalDist().inv_cdf(p)
    return Level(1, exact(score), exact(4 / NormalDist().pdf(score)))


@dataclass
class Score:
    """One score's weights and bias, and what is needed to bound its rounding.

    `size` bounds the magnitudes added, and `parts` are numbers of which every term is a whole
    multiple; a None among them means that there are no such numbers.
    """

    weights: list[Any]
    bias: Number
    size: Number
    parts: list[Number | None]
    is_monotone: bool = True


def is_number(feature: Feature) -> bool:
    """Whether a feature's weights are a slope and a table over bins."""
    return feature.wider is not None or isinstance(feature, Numeric)


def magnitude(feature: Feature) -> Number:
    """A bound on the size of a feature's numbers, which is at least 1."""
    if isinstance(feature, Numeric):
        return max((feature.size, *(max(code, -code) for code in feature.special)))
    numbers = () if feature.wider else (v for v in feature.values if isinstance(v, int | float))
    return max([1, *(exact(abs(number)) for number in numbers)])


def scores_of(
    head: Head,
    features: Mapping[int, Feature],
    inputs: Inputs,
    points: Mapping[int, Sequence[Any]],
) -> list[Score]:
    """The head's scores as weights over the features. An imputer may replace `points`."""
    owned = defaultdict(list)
    for place, column in enumerate(head.columns):
        owned[column.source].append(place)
    # A number that reaches the classifier untouched needs no table, and there may be millions.
    # One whose terms cancel to no weight does, to say that it still sways the rounding.
    cancels = ((head.weights == 0) & (head.sizes != 0)).any(axis=0).tolist()
    direct = {
        index: places[0]
        for index, places in owned.items()
        if len(places) == 1 and head.columns[places[0]].is_untouched and is_number(features[index])
        if not cancels[places[0]]
    }
    places = np.fromiter(direct.values(), int)
    numbers = {i: f for i in direct if isinstance(f := features[i], Numeric)}
    largest = np.array([float(magnitude(numbers[i])) if i in numbers else 1.0 for i in direct])
    is_float = np.array([i in numbers and numbers[i].dtype != "int" for i in direct], bool)
    values = {index: features[index].examples for index in owned if index not in direct}
    probed = inputs.read(
        {
            index: inputs.cells(index, examples, features[index])
            for index, examples in values.items()
            if not is_number(features[index])
            or any(head.columns[p].is_step or head.columns[p].holes for p in owned[index])
        }
    )
    scores = []
    constants = abs(np.asarray(head.biases, float)) + head.reaches
    for row, sizes, bias, constant in zip(
        head.weights, head.sizes, head.biases, constants, strict=True
    ):
        size = (constant + float(sizes[places] @ largest)) * (1 + (len(direct) + 2) * 2**-52)
        step = None if row[places][is_float].any() else _grain(row[places])
        score, weights = Score([], exact(bias), exact(size), [exact(bias), step]), row.tolist()
        for index, feature in features.items():
            if index in values:
                terms = [
                    (head.columns[p], exact(weights[p]), exact(sizes[p])) for p in owned[index]
                ]
                holes = {None, *points.get(index, ())}
                _add_feature(score, feature, terms, values[index], probed.get(index), holes)
            else:
                score.weights.append(weights[direct[index]] if index in direct else 0)
        scores.append(score)
    return scores


def _grain(weights: Any) -> Number:
    """The largest power of two that divides all of an array's floats, or 0 if they are all 0."""
    return exact(grains(weights.astype(float)).min()) if weights.any() else 0


def _add_feature(
    score: Score,
    feature: Feature,
    terms: Sequence[tuple[Column, Number, Number]],
    values: Sequence[Any],
    probed: Any,
    holes: set[Any],
) -> None:
    """Add a feature's table and slope, from its columns with their weights and sizes.

    `probed` has those columns for each of `values`, one for each entry of the table.
    """
    if probed is not None and not np.isfinite(probed).all():
        raise InputError(
            f"a value of {quoted(feature.name)} reaches the classifier as NaN; "
            "have its encoder give a number, or impute after it"
        )
    table: list[Number] = [0] * len(values)
    sizes: list[Number] = [0] * len(values)
    slopes: list[Number] = []
    stepwise = []
    for number, (column, weight, size) in enumerate(terms):
        if column.is_step or not is_number(feature):
            stepwise += [number] * bool(size)
            for place in range(len(values)) if column.reach else np.flatnonzero(probed[:, number]):
                cell = exact(probed[place, number])
                table[place] += weight * cell
                sizes[place] += size * (max(cell, -cell) + 2 * column.reach)
                score.parts.append(weight * cell if not column.roundings else None)
            continue
        slopes.append(weight * column.slope)
        score.size += size * (
            max(column.slope, -column.slope) * magnitude(feature) + 2 * column.reach
        )
        score.parts.append(weight if column.is_raw and feature.axis.dtype == "int" else None)
        for place, value in enumerate(values):
            if column.holes and value in holes:
                cell = exact(probed[place, number])
                table[place] += weight * (cell - column.slope * exact(value or 0))
                sizes[place] += size * max(cell, -cell)
                score.parts.append(weight * cell)
            else:
                table[place] += weight * column.offset
    score.size += max(sizes)
    score.is_monotone &= min(slopes, default=0) * max(slopes, default=0) >= 0
    if stepwise and sum(slopes):
        # Equal entries count as no step at all, but columns that cancel still round differently.
        special = {None, *feature.special}
        usual = [place for place, value in enumerate(values) if value not in special]
        ways = {(table[place], *probed[place, stepwise]) for place in usual}
        score.is_monotone &= len(ways) == len({table[place] for place in usual})
    # A plain weight of 0 promises that the feature cannot even change how the score rounds.
    if len(set(table)) == 1 and (sum(slopes) != 0 or not any(size for _, _, size in terms)):
        score.bias += table[0]
        score.weights.append(sum(slopes))
    else:
        score.weights.append(Table(table, sum(slopes)))


def decision(
    features: Sequence[Feature],
    scores: list[Score],
    head: Head,
    classes: Sequence[Any],
    level: Level | None,
    source: Source,
    doubt: Number = 0,
) -> Model:
    """The model that decides as the estimator does. Two scores become their difference.

    Within `doubt` of the `level` of a cut-off, either class may be given.
    """
    dtype = source.dtype
    roundings = len(head.columns) + head.additions + 4 + max(c.roundings for c in head.columns)
    bounds = [error_bound(score.size, roundings, dtype) for score in scores]
    steps = [None if None in s.parts else grain(filter(None, s.parts)) for s in scores]
    exactly = not head.additions and all(
        is_exact(s.size, step, dtype) for s, step in zip(scores, steps, strict=True)
    )
    rows, biases, ties = [s.weights for s in scores], [s.bias for s in scores], head.ties
    if len(scores) == 2:
        rows = [list(map(_minus, rows[1], rows[0], features))]
        biases, bounds = [biases[1] - biases[0]], [sum(bounds)]
    if level:
        side, score, sensitivity = level
        biases[0] -= score if side else -score
        ties = "last" if side else "first"
        size = sum(s.size for s in scores) if len(scores) > 1 else 0
        more = error_bound((sensitivity + max(score, -score)) * (1 + size), 16, dtype)
        bounds = [bound + more + exact(float_above(doubt)) for bound in bounds]
        least = 16 * max(4, sensitivity) * unit_roundoff(dtype)
        is_even = not score and len(scores) == 1 and (steps[0] or 0) > least
        is_sharp = not sensitivity and is_exact(max(score, -score), grain([score]), dtype)
        exactly &= (is_even or is_sharp) and not doubt
    layer = Layer(rows, biases, rounding=[0] * len(rows) if exactly else bounds)
    monotone = len(scores) == 1 and scores[0].is_monotone and not head.additions
    return Model(
        features,
        [layer],
        classes=classes,
        ties=ties,
        worst_error=max(bounds),
        rounds_monotonically=monotone and not (level and level.sensitivity) and not doubt,
        source=source,
    )


def _minus(first: Any, second: Any, feature: Feature) -> Any:
    if not isinstance(first, Table) and not isinstance(second, Table):
        is_cancelled = first and first == second
        return (
            Table([0] * (len(feature.cuts) + 1)) if is_cancelled else exact(first) - exact(second)
        )
    size = len(feature.cuts) + 1
    a, b = (w if isinstance(w, Table) else Table([0] * size, w) for w in (first, second))
    return Table([x - y for x, y in zip(a.scores, b.scores, strict=True)], a.slope - b.slope)
