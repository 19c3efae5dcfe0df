"""The one model type: features, layers of step neurons, and a decision."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from threshproof.circuit.circuit import Circuit
from threshproof.circuit.contests import Contest, Lead
from threshproof.circuit.gates import Gate, all_of, any_of, combined
from threshproof.circuit.units import Unit, check_weight, first_unit
from threshproof.conditions.parser import parsed
from threshproof.conditions.trees import Condition, Junction
from threshproof.model.axes import BIT, Axis, Point
from threshproof.model.dummies import Dummy, checked_dummies
from threshproof.model.errors import InputError, listed, located, no_such, quoted
from threshproof.model.evaluation import Evaluation
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.labels import Labels, Value, plain
from threshproof.model.layers import Layer, Table
from threshproof.model.numbers import Number, exact
from threshproof.model.source import Source

if TYPE_CHECKING:
    from threshproof.model.network import Network

MAX_FEATURES = 5_000_000
MAX_LAYERS = 100

T = TypeVar("T")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """Named features, zero or more hidden layers, and a last layer of class scores.

    The class with the largest score wins, and `ties` says whether the first or the last of equals
    does. A single score competes against 0 for the first class, so it is a cut-off: `>= 0` under
    "last" and `> 0` under "first". Only inputs that meet the `rules` exist.

    Three fields describe an imported model's arithmetic beside `Layer.rounding`. `drift` is the
    first layer's rounding bound without credit for exact sums; it is scaled up when a range or type
    is widened. `rounds_monotonically` promises that the computed single score never moves against
    the exact one when a feature that has only a slope changes, and stays the same within a bin of
    one that has no slope. `source` has its types.

    A scorecard's total is its score plus `cutoff`. With `rounds_monotonically` and no `source`,
    it adds its points in a fixed order, so its total falls only if some feature's points do.
    A card with doubts has a hidden layer: see steps.py.
    `spreads` has the usual spread of some numbers in the data, as units of distance.
    Rows may hold the `dummies` in place of the features that those were grouped into.
    """

    features: tuple[Feature, ...]
    layers: tuple[Layer, ...]
    classes: tuple[Value, ...]
    ties: Literal["first", "last"]
    name: str
    rules: tuple[Condition, ...]
    drift: Number
    rounds_monotonically: bool
    source: Source | None
    cutoff: Number | None
    spreads: Mapping[str, Number]
    dummies: tuple[Dummy, ...]

    def __init__(
        self,
        features: Iterable[Feature],
        layers: Iterable[Layer],
        *,
        classes: Iterable[Any] | None = None,
        ties: Literal["first", "last"] | None = None,
        name: str = "",
        rules: Iterable[Condition | str] = (),
        drift: Any = 0,
        rounds_monotonically: bool = False,
        source: Source | None = None,
        cutoff: Any = None,
        spreads: Mapping[str, Any] | None = None,
        dummies: Iterable[Sequence[Any]] = (),
    ) -> None:
        vars(self).update(features=tuple(features), layers=tuple(layers), name=name)
        self._check_shape()
        scores = len(self.layers[-1])
        with located("classes"):
            labels = Labels(range(max(scores, 2)) if classes is None else classes).values
        if len(labels) != max(scores, 2):
            raise InputError(f"{scores} scores need {max(scores, 2)} classes, not {len(labels)}")
        if None in labels:
            raise InputError("a class label is missing")
        if ties not in (None, "first", "last"):
            raise InputError(f"ties go to the 'first' or the 'last' class, not {quoted(ties)}")
        vars(self).update(
            classes=labels,
            ties=ties or ("last" if scores == 1 else "first"),
            rules=(),
            drift=exact(drift),
            rounds_monotonically=bool(rounds_monotonically),
            source=source,
            cutoff=None if cutoff is None else exact(cutoff),
            spreads={n: exact(size) for n, size in (spreads or {}).items() if n in self._places},
            dummies=checked_dummies(dummies, self.features),
        )
        if min(self.spreads.values(), default=1) <= 0:
            raise InputError("a feature's spread must be above 0")
        if source and len(source.columns) not in (0, len(self.features)):
            raise InputError("the source must have a column type for each feature, or none")
        if stated := tuple(map(parsed, rules)):
            from threshproof.model.widening import closed_for

            vars(self)["features"] = closed_for(self, Junction("and", stated)).features
            vars(self)["rules"] = tuple(rule.bound(self) for rule in stated)

    def _check_shape(self) -> None:
        if not 1 <= len(self.layers) <= MAX_LAYERS or len(self.features) > MAX_FEATURES:
            raise InputError(
                f"a model has 1 to {MAX_LAYERS} layers and at most {MAX_FEATURES:,} features"
            )
        if not all(isinstance(name, str) and name for name in self.names):
            raise InputError("a feature's name must be text that is not empty")
        if len(self._places) < len(self.names):
            twice = [name for name, times in Counter(self.names).items() if times > 1]
            raise InputError(f"two features are named {listed(twice)}")
        width = len(self.features)
        for depth, layer in enumerate(self.layers):
            for row in [[0] * layer.width] if layer.matrix else layer.weights:
                if len(row) != width:
                    raise InputError(f"layer {depth} has {len(row)} weights for {width} inputs")
                if depth and Table in map(type, row):
                    raise InputError(f"layer {depth} has a table; only the first layer can")
            width = len(layer)
        if any(self.layers[-1].strict):
            raise InputError("the last layer holds scores, which are not strict; set ties instead")
        rows = self.layers[0].weights
        is_plain = self.layers[0].matrix and Categorical not in set(map(type, self.features))
        for row in () if is_plain else rows:
            for feature, weight in zip(self.features, row, strict=True):
                if type(feature) is not Binary or type(weight) is not int:
                    check_weight(feature, weight)

    # Features and classes

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(feature.axis for feature in self.features)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def index(self, name: str) -> int:
        """The position of the feature called `name`."""
        if name not in self._places:
            raise no_such("feature", name, self.names)
        return self._places[name]

    def class_index(self, label: Any) -> int:
        with located("class"):
            return Labels(self.classes).find(label)

    def codes(self, values: Mapping[str, Any]) -> dict[int, Number]:
        """Some features' values as codes, by feature index."""
        codes = {}
        for name, value in values.items():
            index = self.index(name)
            feature = self.features[index]
            is_blank = plain(value) is None and getattr(feature, "blanks", None)
            with located(f"feature {quoted(name)}"):
                codes[index] = feature.code(feature.read(value) if is_blank else value)
        return codes

    def values(
        self, point: Sequence[Number] | Mapping[int, Number], kept: Iterable[int] | None = None
    ) -> dict[str, Value]:
        """The user's names and values for the features `kept` of a point, or for all of them."""
        features = self.features
        places = range(len(features)) if kept is None else kept
        return {features[i].name: features[i].cell(point[i]) for i in places}

    @cached_property
    def is_binary(self) -> bool:
        """Whether every feature has just the codes 0 and 1, and both count."""
        return all(f.axis is BIT or (f.axis == BIT and not f.absent) for f in self.features)

    @cached_property
    def takes_bits(self) -> bool:
        """Whether every feature is binary, with values that equal its codes."""
        return all(isinstance(f, Binary) and f.values == (0, 1) for f in self.features)

    @property
    def is_additive(self) -> bool:
        """Whether each score is a sum of one term for each feature: there is no hidden layer."""
        return len(self.layers) == 1

    @property
    def is_one_test(self) -> bool:
        """Whether one threshold test decides: there are two classes and no hidden layer."""
        return self.is_additive and len(self.classes) == 2

    @property
    def is_neuron(self) -> bool:
        return self.is_one_test and self.is_binary

    @property
    def sides(self) -> tuple[bool, ...]:
        """The values of `surely` that give different gates, the cautious one first."""
        return (True, False) if self.rounds else (True,)

    @cached_property
    def rounds(self) -> bool:
        """Whether the deployed model's arithmetic can differ from the exact one."""
        return any(any(layer.rounding) for layer in self.layers)

    @property
    def is_two_valued(self) -> bool:
        """Whether each hidden unit is on or off in the source too, even where it is in doubt."""
        is_exact = not any(any(layer.rounding) for layer in self.layers[:-1])
        return is_exact or (self.source.two_valued if self.source else not self.drift)

    # Variations

    def replace(self, **changes: Any) -> Self:
        """A model like this one, with the given constructor arguments changed."""
        given = self.__getstate__() | changes
        model = object.__new__(type(self))
        Model.__init__(model, **given)
        return model

    def varied(self, **stored: Any) -> Self:
        """The same with some stored fields changed. Unlike `replace`, it checks nothing."""
        model = object.__new__(type(self))
        vars(model).update(self.__getstate__(), **stored)
        return model

    def condition(self, condition: Condition | str) -> Condition:
        """`condition`, parsed if it is text, and checked against the features."""
        return parsed(condition).bound(self)

    def with_rules(self, *rules: Condition | str) -> Self:
        """The model with more domain rules, such as "pregnant implies sex == 'female'"."""
        return self.replace(rules=(*self.rules, *rules))

    @cached_property
    def unrounded(self) -> Self:
        """The model under exact arithmetic."""
        if not self.rounds:
            return self
        layers = tuple(layer.varied(rounding=(0,) * len(layer)) for layer in self.layers)
        return self.varied(layers=layers, drift=0)

    # Evaluation

    @cached_property
    def has_missing(self) -> bool:
        """Whether a numeric feature can be missing, so that even a plain weight needs a table."""
        return any(isinstance(feature, Numeric) and feature.missing for feature in self.features)

    def first_sum(self, unit: int) -> Gate:
        """A unit of the first layer, as a gate over the features' codes."""

        def build() -> Gate:
            layer = self.layers[0]
            row, bias, strict = layer.entries(unit), layer.biases[unit], layer.strict[unit]
            if layer.matrix and not self.has_missing:
                return Gate(row, constant=bias, strict=strict)
            return first_unit(self.features, row, bias, strict)

        return self.memo(("sum", unit), build)

    @cached_property
    def sums(self) -> tuple[Gate, ...]:
        return tuple(map(self.first_sum, range(len(self.layers[0]))))

    def biases(self, depth: int) -> Sequence[int]:
        """A layer's constants. The first layer's take in the scores of features' first values."""
        layer = self.layers[depth]
        if depth or layer.matrix:
            return layer.biases
        return self.memo("biases", lambda: [gate.constant for gate in self.sums])

    @cached_property
    def network(self) -> "Network":
        """The layers on machine arithmetic."""
        from threshproof.model.network import Network

        return Network(self)

    @cached_property
    def used(self) -> list[int]:
        """The features that some unit or rule reads."""
        matrix = self.layers[0].matrix
        read, gates = (matrix.inputs(), ()) if matrix else ([], self.sums)
        return sorted(
            {*read, *(feature for gate in (*gates, *self.ruled.gates) for feature in gate.features)}
        )

    def predict(self, rows: Any) -> Any:
        """An array with each row's class, or None where the source's rounding decides it."""
        from threshproof.model.rows import Rows

        if self.source and self.source.whole:
            from threshproof.model.whole import for_rows

            return Rows(for_rows(self, rows), rows).classes()
        return Rows(self, rows).classes()

    def decide(self, point: Point) -> int:
        """The position of the point's class under exact arithmetic."""
        return self.unrounded.possible(point)[0]

    def possible(self, point: Point) -> list[int]:
        """The positions of the classes that the deployed model could give the point.

        There is one, unless rounding matters.
        """
        can_beat, places = Evaluation(self, point).can_beat, range(len(self.classes))
        return [c for c in places if all(can_beat(c, d) for d in places if d != c)]

    def contest(self, winner: int, loser: int) -> Lead:
        """The test that one class ranks above another."""
        is_cutoff = len(self.layers[-1]) == 1
        factors = ((0, winner - loser),) if is_cutoff else ((winner, 1), (loser, -1))
        return Lead(factors, (winner > loser) == (self.ties == "first"))

    # Gates for the engines. With `surely`, a gate passes only if it does under every rounding;
    # without, it passes if it may under some rounding. They are the same for an exact model.

    def leads(self, lead: Lead, *, surely: bool) -> Gate:
        """The gate for a test of the scores."""

        def build() -> Gate:
            if not self.is_additive:
                return Contest(self, lead, surely)
            total = combined((factor, self.sums[unit]) for unit, factor in lead.factors)
            return replace(total, constant=lead.bias(self, surely=surely), strict=lead.strict)

        return self.memo(("leads", lead, surely and self.rounds), build)

    def beats(self, winner: int, loser: int, *, surely: bool) -> Gate:
        """The gate that passes when one class ranks above another."""
        from threshproof.model.steps import added_up, has_steps

        if has_steps(self):
            return added_up(self, self.contest(winner, loser), surely=surely)
        return self.leads(self.contest(winner, loser), surely=surely)

    def rivals(self, own: int) -> list[int]:
        """The positions of the other classes."""
        return [place for place in range(len(self.classes)) if place != own]

    def gives(self, winner: int, *, surely: bool) -> Gate:
        """The gate that passes when the class is `winner`."""
        return all_of(self.beats(winner, rival, surely=surely) for rival in self.rivals(winner))

    def avoids(self, loser: int, *, surely: bool) -> Gate:
        """The gate that passes when the class is not `loser`."""
        return any_of(self.beats(rival, loser, surely=surely) for rival in self.rivals(loser))

    @cached_property
    def allowed(self) -> Gate:
        """The gate that passes when a point meets the domain rules."""
        return all_of(rule.gate(self) for rule in self.rules)

    @cached_property
    def ruled(self) -> Circuit:
        """The question whether any input meets the rules."""
        return Circuit(self.axes, self.allowed)

    def circuit(self, gate: Gate) -> Circuit:
        """The question whether any input that meets the rules passes `gate`."""
        return Circuit(self.axes, all_of([gate, self.allowed]) if self.rules else gate, self)

    def doubtful(self, depth: int) -> Sequence[int]:
        """The units of a hidden layer that rounding, there or before it, might switch."""
        if any(any(layer.rounding) for layer in self.layers[:depth]):
            return range(len(self.layers[depth]))
        return [unit for unit, error in enumerate(self.layers[depth].rounding) if error]

    def hidden(self, depth: int) -> list[tuple[Gate, Gate]]:
        """For each unit of a hidden layer, the gates "surely on" and "possibly on"."""

        def build() -> list[tuple[Gate, Gate]]:
            sure = [Unit(self, depth, unit, True) for unit in range(len(self.layers[depth]))]
            maybe = list(sure)
            for unit in self.doubtful(depth):
                maybe[unit] = Unit(self, depth, unit, False)
            return list(zip(sure, maybe, strict=True))

        return self.memo(("hidden", depth), build)

    def memo(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` makes from this model, kept for the next call with the same key."""
        kept: dict[Hashable, T] = vars(self).setdefault("_memo", {})
        if key not in kept:
            kept[key] = build()
        return kept[key]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Model)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash((len(self.features), self.classes, self.layers[-1].biases))

    def __repr__(self) -> str:
        shape = "-".join(map(str, (len(self.features), *map(len, self.layers))))
        name = f" {self.name!r}" if self.name else ""
        return f"<{type(self).__name__}{name}: {shape}, classes {listed(self.classes)}>"
