"""The one model type: features, layers of step neurons, and a decision."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from threshproof.conditions.parser import parsed
from threshproof.conditions.trees import Condition, Junction
from threshproof.core.errors import InputError, listed, located, quoted
from threshproof.core.labels import Labels, Value
from threshproof.core.numbers import Number, exact
from threshproof.model.binding import bind, closed_for
from threshproof.model.dummies import Dummy, checked_dummies
from threshproof.model.features import Binary, Categorical, Feature
from threshproof.model.layers import Layer, Table, check_weight
from threshproof.model.scope import Scope
from threshproof.model.source import Source

if TYPE_CHECKING:
    from threshproof.model.matrices import Array

MAX_FEATURES = 5_000_000
MAX_LAYERS = 100


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """Named features, zero or more hidden layers, and a last layer of class scores.

    The class with the largest score wins, and `ties` says whether the first or the last of equals
    does. A single score competes against 0 for the first class, so it is a cut-off: `>= 0` under
    "last" and `> 0` under "first". Only inputs that meet the `rules` exist.

    Three fields describe an imported model's arithmetic beside `Layer.rounding`:

    - `worst_error` is the first layer's rounding bound without credit for exact sums. It is scaled
      up when a range or type is widened.
    - `rounds_monotonically` promises that the computed single score never moves against the exact
      one when a feature that has only a slope changes. It also stays the same within a bin of a
      feature that has no slope.
    - `source` has its types.

    A scorecard's total is its score plus `cutoff`. With `rounds_monotonically` and no `source`,
    it adds its points in a fixed order, so its total falls only if some feature's points do.
    A card with doubts has a hidden layer: see circuit/steps.py.
    `spreads` has the usual spread of some numbers in the data, as units of distance.
    Rows may hold the `dummies` in place of the features that those were grouped into.
    """

    features: tuple[Feature, ...]
    layers: tuple[Layer, ...]
    classes: tuple[Value, ...]
    ties: Literal["first", "last"]
    name: str
    rules: tuple[Condition, ...]
    worst_error: Number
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
        worst_error: Any = 0,
        rounds_monotonically: bool = False,
        source: Source | None = None,
        cutoff: Any = None,
        spreads: Mapping[str, Any] | None = None,
        dummies: Iterable[Sequence[Any]] = (),
    ) -> None:
        vars(self).update(features=tuple(features), layers=tuple(layers), name=name)
        own = Scope(self.features)
        self._check_shape(own)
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
            worst_error=exact(worst_error),
            rounds_monotonically=bool(rounds_monotonically),
            source=source,
            cutoff=None if cutoff is None else exact(cutoff),
            spreads={n: exact(size) for n, size in (spreads or {}).items() if n in own.places},
            dummies=checked_dummies(dummies, self.features),
        )
        if min(self.spreads.values(), default=1) <= 0:
            raise InputError("a feature's spread must be above 0")
        if source and len(source.columns) not in (0, len(self.features)):
            raise InputError("the source must have a column type for each feature, or none")
        if stated := tuple(map(parsed, rules)):
            closed = closed_for(own, Junction("and", stated))
            bound = tuple(bind(rule, closed) for rule in stated)
            vars(self).update(features=closed.features, rules=bound)

    def _check_shape(self, scope: Scope) -> None:
        if not 1 <= len(self.layers) <= MAX_LAYERS or len(self.features) > MAX_FEATURES:
            raise InputError(
                f"a model has 1 to {MAX_LAYERS} layers and at most {MAX_FEATURES:,} features"
            )
        if not all(isinstance(name, str) and name for name in scope.names):
            raise InputError("a feature's name must be text that is not empty")
        if len(scope.places) < len(scope.names):
            twice = [name for name, times in Counter(scope.names).items() if times > 1]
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
    def scope(self) -> Scope:
        """The inputs that the model's own features and rules allow."""
        return Scope(self.features, self.rules, self.source)

    @property
    def names(self) -> tuple[str, ...]:
        return self.scope.names

    def class_index(self, label: Any) -> int:
        with located("class"):
            return Labels(self.classes).find(label)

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
        return self.is_one_test and self.scope.is_binary

    @cached_property
    def has_steps(self) -> bool:
        """Whether it is a scorecard in which each hidden unit is a step in one feature's points."""
        first, *later = self.layers
        if self.cutoff is None or list(map(len, later)) != [1]:
            return False
        rows = [list(first.entries(unit).values()) for unit in range(len(first))]
        is_step = (isinstance(w, Table) and not w.slope for row in rows for w in row)
        return all(len(row) <= 1 for row in rows) and all(is_step)

    @cached_property
    def rounds(self) -> bool:
        """Whether the deployed model's arithmetic can differ from the exact one."""
        return any(any(layer.rounding) for layer in self.layers)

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

    def with_rules(self, *rules: Condition | str) -> Self:
        """The model with more domain rules, such as "pregnant implies sex == 'female'"."""
        return self.replace(rules=(*self.rules, *rules))

    def predict(self, rows: object) -> "Array":
        """An array with each row's class, or None where the source's rounding decides it."""
        from threshproof.circuit.decisions import predict
        from threshproof.rows.reader import Rows

        return predict(Rows(self, rows))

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
