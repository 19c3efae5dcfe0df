"""Answers that describe a whole model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from threshproof.circuit.bins import bins_of
from threshproof.circuit.lowering import compiled
from threshproof.core.axes import contains
from threshproof.core.budget import Limit
from threshproof.core.decimals import between, typed
from threshproof.core.errors import InputError
from threshproof.core.labels import Value
from threshproof.core.numbers import exact, to_text
from threshproof.core.wording import cut, in_columns, joined, outward, plural, shown, span
from threshproof.model.features import Numeric
from threshproof.model.model import Model
from threshproof.results.base import Drawable, Scoped
from threshproof.results.fields import (
    Field,
    Fields,
    Lines,
    Record,
    Spread,
    each,
    or_none,
)
from threshproof.results.shares import Count, Share, interval_json
from threshproof.rows.distributions import Interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 25
_UNFINISHED_DRAWN = 10


class FeatureFacts(NamedTuple):
    """What one feature does. None means that it is not known, or has no meaning for the feature.

    `direction` is how the class moves as the feature rises: "up", "down", "both" or "none". It is
    "vacuous" if the rules never let the feature change alone.
    `marginals` gives, for each value, the probability of the last class; a float stands for
    its bin. `influence` is the probability that changing the feature to another of its values
    changes the class. `stopped` is the limit that left those unfinished: what bounds they have
    are true, but too wide to rank by.
    """

    name: str
    matters: bool | None
    direction: str | None
    marginals: Sequence[tuple[Value, Interval]] | None = None
    influence: Interval | None = None
    stopped: Limit | None = None

    def to_json(self) -> dict[str, Any]:
        marginals = [{"value": v, **interval_json(p)} for v, p in self.marginals or ()] or None
        influence = self.influence and interval_json(self.influence)
        return self._asdict() | {"marginals": marginals, "influence": influence}


def _unit_json(unit: tuple[int, int, int]) -> Record:
    return dict(zip(("layer", "unit", "output"), unit, strict=True))


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Drawable):
    """`scores` bounds each score, bias included. `reasons` counts the reasons of each class.

    `constant_units` lists (hidden layer, unit, output) for the units that no input can change.
    """

    scores: list[Interval]
    features: list[FeatureFacts]
    reasons: list[int | None]
    constant_units: list[tuple[int, int, int]]

    _json = Fields(
        Field("scores", form=each(interval_json)),
        "never_matter",
        Field("features", "_feature_lines"),
        Field("reasons", "_reason_counts"),
        Field("constant_units", form=each(_unit_json)),
        Field("ranges", "scope.ranges"),
        "stopped",
    )
    _columns = Fields(Lines("_feature_lines"))

    @property
    def never_matter(self) -> list[str]:
        return [facts.name for facts in self.features if facts.matters is False]

    @property
    def ranked(self) -> list[FeatureFacts]:
        """The features that may matter, the most influential first.

        Those whose influence is unfinished or unknown have no rank, and come last in model order.
        """
        live = [facts for facts in self.features if facts.matters is not False]
        known = [facts for facts in live if facts.influence and not facts.stopped]
        known.sort(key=lambda facts: -sum(facts.influence or ()))
        return known + [facts for facts in live if facts.stopped or not facts.influence]

    @property
    def unfinished(self) -> list[str]:
        """The features that may matter and whose influence a limit left unfinished."""
        return [facts.name for facts in self.ranked if facts.stopped]

    @property
    def about_unfinished(self) -> list[str]:
        if not (names := self.unfinished):
            return []
        which = joined(map(shown, names)) if len(names) <= _SHOWN else plural(len(names), "feature")
        return [f"Unfinished, so not ranked and perhaps the most influential: {which}."]

    @property
    def about_measure(self) -> str:
        has_figures = any(facts.influence or facts.marginals for facts in self.ranked)
        return super().about_measure if has_figures else ""

    @property
    def _feature_lines(self) -> list[Record]:
        return [facts.to_json() for facts in self.features]

    @property
    def _reason_counts(self) -> list[Record]:
        counts = zip(self.model.classes, self.reasons, strict=True)
        return [{"class": c, "count": None if n is None else to_text(n)} for c, n in counts]

    @classmethod
    def _draw(cls, answers: Sequence[Self]) -> tuple["Figure", list[str]]:
        from threshproof.pictures import Bar, BarChart, bar_charts

        [found] = answers
        if not any(facts.influence for facts in found.ranked):
            raise InputError("no feature is known to have an influence, so there is none to draw")
        bars = []
        for name, _, _, _, influence, stopped in found.ranked:
            if influence or stopped:
                low, high = map(float, influence or (0, 1))
                words = _rough(influence) if influence else "?"
                bars.append(Bar(shown(name), low, high, words, is_unfinished=bool(stopped)))
        drawn = [bar for bar in bars if not bar.is_unfinished][:_SHOWN]
        drawn += [bar for bar in bars if bar.is_unfinished][:_UNFINISHED_DRAWN]
        notes = found.about_unfinished
        if len(drawn) < len(found.features):
            notes.append(f"This shows {len(drawn)} of the {len(found.features):,} features.")
        meaning = "probability that changing the feature changes the class"
        return bar_charts([BarChart("The influence of each feature", meaning, drawn)]), notes

    def __str__(self) -> str:
        model, ranked = self.model, self.ranked
        owners = [""] if len(self.scores) == 1 else [f" of class {shown(c)}" for c in model.classes]
        lines = [
            f"{plural(len(model.features), 'feature')}, "
            f"{plural(len(model.layers) - 1, 'hidden layer')}."
        ]
        for owner, (low, high) in zip(owners, self.scores, strict=True):
            lines.append(f"Score{owner}: {outward(low, up=False)} to {outward(high, up=True)}.")
        for label, count in zip(model.classes, self.reasons, strict=True):
            lines += (
                []
                if count is None
                else [f"Reasons for class {shown(label)}: {span(count, count)}."]
            )
        if idle := self.never_matter:
            lines.append(f"Never matter: {', '.join(cut(map(shown, idle), _SHOWN))}.")
        if not model.is_additive:
            units = ", ".join(cut(f"{at}:{unit} is {on}" for at, unit, on in self.constant_units))
            lines.append(f"Constant hidden units: {units or 'none found'}.")
        table = [
            ("feature", "direction", "influence", f"P(class {shown(model.classes[-1])}) by value")
        ]
        for facts in ranked[:_SHOWN]:
            index = model.scope.index(facts.name)
            marginals = ", ".join(
                f"{_bin(model, index, v)}: {_rough(p)}" for v, p in (facts.marginals or ())[:4]
            )
            marginals += ", ..." * (len(facts.marginals or ()) > 4)
            influence = _rough(facts.influence) if facts.influence else "?"
            influence += " (unfinished)" * bool(facts.stopped)
            table.append((shown(facts.name), facts.direction or "?", influence, marginals or "?"))
        lines += in_columns(table)
        lines += [f"... and {len(ranked) - _SHOWN} more in the JSON."] * (len(ranked) > _SHOWN)
        return "\n".join(lines + self.about_unfinished + self._notes())


def _bin(model: Model, index: int, value: Value) -> str:
    """A float has a marginal only as one of its bin."""
    feature = model.features[index]
    if not isinstance(feature, Numeric) or not isinstance(value, float):
        return shown(value)
    spans = next(each for each in bins_of([compiled(model)], index) if contains(each, exact(value)))
    return between(*(typed(end, feature.dtype) for end in (spans[0][0], spans[-1][1])))


def _rough(interval: Interval) -> str:
    low, high = (
        outward(interval.lower, up=False, digits=3),
        outward(interval.upper, up=True, digits=3),
    )
    nearest = f"{float(interval.lower):.3g}"
    is_false_certainty = nearest in ("0", "1") and low != high
    return f"{low}..{high}" if interval.gap or is_false_certainty else nearest


@dataclass(frozen=True, kw_only=True, repr=False)
class Diagram(Scoped):
    """The reduced ordered decision diagram of a model.

    The first nodes are the `leaves`, and `nodes` has the rest, children first: a position in
    `order`, and a child for each of that feature's values. A path holds whether or not the rules
    allow it.
    """

    order: list[int]
    nodes: list[tuple[int, tuple[int, ...]]]
    root: int
    class_counts: list[Count]
    """For each class, bounds on the number of inputs that meet the rules and have it."""
    changed: Share | None = None
    """If the weights were rounded, the Share of the inputs whose class that changed."""

    _json = Fields(
        Field("nodes", form=len),
        Spread("_second_of_two"),
        Field("classes", "_counts_by_class"),
        Field("changed", form=or_none(Share.to_json)),
        "stopped",
    )

    @property
    def leaves(self) -> list[Value]:
        """The class of each leaf.

        If `stopped` is "rounding", the class of some inputs depends on rounding. With more than two
        classes, those inputs end at an extra leaf, whose class is None. With two classes, they end
        at the leaf of the first class.
        """
        classes = self.model.classes
        return [*classes, *[None] * (self.stopped == Limit.ROUNDING and len(classes) > 2)]

    @property
    def counts(self) -> Count:
        """The second class's bounds."""
        return self.class_counts[1]

    @property
    def count(self) -> int:
        """The number of inputs that meet the rules and surely have the second class."""
        return self.counts.lower

    def to_dot(self) -> str:
        def text(value: Any) -> str:
            return (
                '"'
                + shown(value).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
                + '"'
            )

        labels = ["rounding decides" if label is None else shown(label) for label in self.leaves]
        labels[0] += ", or rounding decides" * (self.stopped == Limit.ROUNDING and len(labels) == 2)
        reached = {self.root, *(child for _, children in self.nodes for child in children)}
        ends = [node for node in range(len(labels)) if node in reached]
        lines = [f"label={text(self.scope.sentence)};"] * bool(self.scope.sentence)
        lines += [f"{node} [shape=box, label={text(labels[node])}];" for node in ends]
        for node, (depth, children) in enumerate(self.nodes, len(labels)):
            feature = self.scope.features[self.order[depth]]
            lines.append(f"{node} [label={text(feature.name)}];")
            for child in dict.fromkeys(children):
                edges = zip(feature.axis.codes(), children, strict=True)
                values = (shown(feature.value(code)) for code, own in edges if own == child)
                lines.append(f"{node} -> {child} [label={text(', '.join(values))}];")
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def to_dd(self) -> str:
        """The JSON that `dd.autoref.BDD.load` reads: a node a line, and no negated high edge."""
        if not self.model.scope.is_binary or len(self.model.classes) > 2:
            raise InputError("dd holds diagrams of two classes over binary features only")
        signed = [-1, 1]

        def reference(number: int) -> str:
            return {1: '"T"', -1: '"F"'}.get(number, str(number))

        names = [self.model.names[feature] for feature in self.order]
        lines = []
        for node, (depth, (low, high)) in enumerate(self.nodes, 2):
            sign = 1 if signed[high] > 0 else -1
            signed.append(sign * node)
            lines.append(
                f'"{node}": [{depth}, {reference(sign * signed[low])}, '
                f"{reference(sign * signed[high])}]"
            )
        levels = json.dumps({name: depth for depth, name in enumerate(names)})
        head = [f'"level_of_var": {levels}', f'"roots": [{signed[self.root]}]']
        return "{\n" + ",\n".join(head + lines) + "\n}\n"

    @property
    def _second_of_two(self) -> Record | None:
        return _counts_json(self.counts) if len(self.class_counts) == 2 else None

    @property
    def _counts_by_class(self) -> list[Record]:
        pairs = zip(self.model.classes, self.class_counts, strict=True)
        return [{"class": label, **_counts_json(count)} for label, count in pairs]

    def __str__(self) -> str:
        pairs = zip(self.class_counts, self.model.classes, strict=True)
        counts = [f"{span(*count)} inputs have class {shown(label)}." for count, label in pairs]
        size = plural(len(self.nodes), "decision node")
        lines = [f"{size}; {counts[1]}"] if len(counts) == 2 else [f"{size}.", *counts]
        changed = [f"Rounding changed the class of {self.changed}."] * bool(self.changed)
        return "\n  ".join([*lines, *changed, *self._notes()])


def _counts_json(count: Count) -> Record:
    return {"count": to_text(count.lower), "count_upper": to_text(count.upper)}
