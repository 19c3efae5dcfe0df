"""Dummy columns, made into the one categorical feature that they encode.

A value scores as the columns do when its own is 1 and the others are 0. So the new model is the old
one on fewer inputs, and its bounds on rounding still hold.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from threshproof.conditions.trees import Among, Compare, Condition, Junction, Not
from threshproof.core.labels import Value
from threshproof.model.derived import rebuilt, score_of
from threshproof.model.dummies import Dummy, source_columns
from threshproof.model.features import Categorical, Feature
from threshproof.model.layers import Table
from threshproof.model.model import Model
from threshproof.model.rounding import restated
from threshproof.model.source import Source


class Group(NamedTuple):
    """A feature, and the value of it that each of some columns marks. The rest are all zeros."""

    feature: Categorical
    columns: Mapping[str, Value]


def with_groups(model: Model, groups: Sequence[Group]) -> Model:
    """The model with each group's feature in the place of its first column."""
    owners = {column: group for group in groups for column in group.columns}
    model = restated(model, model.scope.admit_named(dict.fromkeys(owners, (0, 1)))[0])
    parts: dict[str, tuple[Feature, list[int]]] = {}
    for index, feature in enumerate(model.features):
        new = owners[feature.name].feature if feature.name in owners else feature
        parts.setdefault(new.name, (new, []))[1].append(index)

    def weight(row: Sequence[Any], places: list[int]) -> Any:
        if (group := owners.get(model.names[places[0]])) is None:
            return row[places[0]]
        if not any(row[place] for place in places):
            return 0
        zeros, rises = 0, {}
        for place in places:
            off, on = (score_of(model.features[place], row[place], bit) for bit in (0, 1))
            zeros, rises[group.columns[model.names[place]]] = zeros + off, on - off
        return Table([zeros + rises.get(value, 0) for value in group.feature.values])

    first = model.layers[0]
    rows = [[weight(row, places) for _, places in parts.values()] for row in first.weights]
    changes: dict[str, Any] = {
        "features": [feature for feature, _ in parts.values()],
        "layers": [rebuilt(first, rows, first.biases), *model.layers[1:]],
        "dummies": [*model.dummies, *_dummies(model, owners)],
        "rules": [_translated(rule, owners) for rule in model.rules],
        "source": model.source
        and _source(model, model.source, owners, [places[0] for _, places in parts.values()]),
    }
    if model.cutoff is not None:  # a card adds a group's points column by column, and not as one
        changes["rounds_monotonically"] = False
    return Model(**model.__getstate__() | changes)


def _dummies(model: Model, owners: Mapping[str, Group]) -> Iterator[Dummy]:
    kinds = dict(zip(model.names, model.source.columns if model.source else (), strict=False))
    for place, column in enumerate(source_columns(model.names, model.dummies)):
        if group := owners.get(column):
            name, value = group.feature.name, group.columns[column]
            yield Dummy(place, column, name, value, kinds.get(column, ""))


def _source(model: Model, source: Source, owners: Mapping[str, Group], kept: list[int]) -> Source:
    """A group's own column has no dtype that the source sees, and the rest is no image any more."""
    columns = [
        "" if model.names[index] in owners and kind != "any" else kind
        for index in (kept if source.columns else ())
        for kind in [source.columns[index]]
    ]
    unsure = [span for span in source.unsure if span[0] not in owners]
    for column, group in owners.items():
        if source.is_unsure(column, 0) or source.is_unsure(column, 1):
            unsure.append((group.feature.name, "*", "*"))
    spans = tuple(dict.fromkeys(unsure))
    source = replace(source, shape=(), whole=(), sparse=(), adds_tables=False)
    return replace(source, columns=tuple(columns), unsure=spans)


def _translated(condition: Condition, owners: Mapping[str, Group]) -> Condition:
    """A bound condition in terms of the groups.

    A column's 0 is "not its value", which also holds of the values that an open list gains.
    """

    def marked(column: str) -> Condition:
        feature, columns = owners[column]
        return Among(feature.name, (columns[column],))

    def operand(part: str | Condition) -> str | Condition:
        if isinstance(part, Condition):
            return _translated(part, owners)
        return marked(part) if part in owners else part

    match condition:
        case Junction(word, parts):
            return Junction(word, tuple(_translated(part, owners) for part in parts))
        case Not(part):
            return ~_translated(part, owners)
        case Compare(terms, limit, strict):
            return Compare(tuple((operand(part), size) for part, size in terms), limit, strict)
        case Among(name, values) if name in owners:
            cases = [marked(name)] * (1 in values) + [~marked(name)] * (0 in values)
            return Junction("or", tuple(cases))
    return condition
