"""Small random models and conditions, rich in ties, zeros, negative and huge weights."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

import threshproof as tp
from tests.support import brute
from threshproof.core.axes import Axis

small = st.integers(-3, 3)
numbers = st.one_of(
    small,
    small,
    st.integers(-20, 20).map(lambda n: n / 10),
    st.builds(Fraction, st.integers(-9, 9), st.integers(1, 7)),
    st.builds(lambda n, bits, e: n * 2**bits + e, small, st.sampled_from([31, 53, 62, 200]), small),
    st.sampled_from([1e-300, -1e-9, 1e18]),
)
_CONTAINERS = [
    list,
    lambda rows: np.array(rows, float),
    lambda rows: sparse.csr_array(rows, dtype=float),
]
number_kinds = st.sampled_from([small, numbers])


@st.composite
def neurons(draw, max_inputs=6):
    weights = draw(st.lists(draw(number_kinds), max_size=max_inputs))
    tie = sum(Fraction(weight) for weight in weights if draw(st.booleans()))
    threshold = tie + draw(st.sampled_from([0, 0, 0, 1, -1, Fraction(1, 2**70)]))
    return tp.Neuron(weights, threshold, strict=draw(st.booleans()))


@st.composite
def features(draw, name, kinds):
    kind = draw(st.sampled_from(kinds))
    if kind == "binary":
        return tp.Binary(name)
    if kind == "categorical":
        return tp.Categorical(name, "abcd"[: draw(st.integers(1, 4))])
    if kind == "special":
        return draw(special_features(name))
    # A float range of a few neighbouring values can be enumerated like any other.
    dtype = "int" if kind == "int" else draw(st.sampled_from(["float32", "float64"]))
    axis = Axis((), dtype)
    values = [axis.nearest(draw(small) + Fraction(kind != "int", 10))]
    for _ in range(draw(st.integers(0, 3))):
        values.append(axis.above(values[-1]))
    bins = [value for value in values[1:] if draw(st.booleans())] if draw(st.booleans()) else []
    return tp.Numeric(name, values[0], values[-1], dtype, bins, missing=draw(small) == 3)


@st.composite
def special_features(draw, name):
    """Features as an import makes them: with special values, and with a type that can widen."""

    def some(values):
        return [value for value in values if draw(st.booleans())]

    kind, bins = draw(st.sampled_from(["list", "bit", "number"])), some([-0.5, 0.25, 0.5, 1, 2.5])
    if kind == "bit":
        return tp.Binary(name, inferred=True, wider="float64", bins=bins)
    if kind == "list":
        special = some([None, "<unseen>"])
        unseen = "<unseen>" if "<unseen>" in special else None
        values = [*"ab"[: draw(st.integers(1, 2))], *special]
        return tp.Categorical(name, values, unseen=unseen, absent=some(special))
    codes, missing = some([-3, 1, 5]), draw(st.booleans())
    options = {"special": codes, "absent": some(codes + [None] * missing), "wider": "float64"}
    return tp.Numeric(name, 0, draw(st.integers(0, 2)), "int", bins, missing, **options)


def _weight(draw, feature, number):
    is_number = isinstance(feature, tp.Numeric) or feature.wider
    if isinstance(feature, tp.Binary) and not feature.bins:
        return draw(number)
    scores = [draw(number) for _ in range(len(feature.cuts) + 1)]
    return tp.Table(scores, draw(number) if is_number else 0)


@st.composite
def models(
    draw,
    kinds=("binary", "categorical", "int", "float"),
    max_features=4,
    scores=(1, 1, 2, 3),
    hidden=(0,),
    rounding=False,
):
    """A model with a number of scores and of hidden layers drawn from those given."""
    number = draw(number_kinds)
    inputs = [draw(features(f"x{i}", kinds)) for i in range(draw(st.integers(1, max_features)))]
    widths = [draw(st.integers(1, 3)) for _ in range(draw(st.sampled_from(hidden)))]
    layers = []
    for depth, width in enumerate([*widths, draw(st.sampled_from(scores))]):
        weights = [
            [draw(number) for _ in range(len(layers[-1]))]
            if layers
            else [_weight(draw, feature, number) for feature in inputs]
            for _ in range(width)
        ]
        if all(type(w) in (int, float) and float(w) == w for row in weights for w in row):
            weights = draw(st.sampled_from(_CONTAINERS))(weights)
        errors = st.sampled_from([0, Fraction(1, 2**40), 1] if rounding else [0])
        layers.append(
            tp.Layer(
                weights,
                [draw(number) for _ in range(width)],
                strict=[depth < len(widths) and draw(st.booleans()) for _ in range(width)],
                rounding=[draw(errors) for _ in range(width)],
            )
        )
    return tp.Model(inputs, layers, ties=draw(st.sampled_from(["first", "last"])))


def networks(**options):
    return models(**{"kinds": ("binary",), "max_features": 6, "hidden": (1, 1, 2)} | options)


@st.composite
def conditions(draw, model, depth=2):
    kind = draw(st.sampled_from(["atom", "atom", "sum", "and", "or", "not"][: 6 if depth else 2]))
    if kind == "atom":
        feature = draw(st.sampled_from(model.features))
        if isinstance(feature, tp.Numeric):
            limit = draw(st.sampled_from([feature.low, feature.high, *feature.bins]))
            name = tp.col(feature.name)
            return draw(st.sampled_from([name >= limit, name > limit, name < limit, name == limit]))
        return tp.col(feature.name).isin(
            draw(st.lists(st.sampled_from(feature.values), max_size=2))
        )
    left, right = draw(conditions(model, depth - 1)), draw(conditions(model, depth - 1))
    if kind == "sum":
        summed = [f for f in model.features if isinstance(f, tp.Numeric | tp.Binary)]
        total = tp.count(left, *(draw(small) * tp.col(f.name) for f in summed))
        return total >= draw(small) if draw(st.booleans()) else total < draw(small)
    return {"and": left & right, "or": left | right, "not": ~left}[kind]


@st.composite
def any_models(draw, rounding=False, rules=True, **options):
    """Neurons, additive models and networks, now and then with a rule that some input meets."""
    kinds = [
        neurons(5),
        models(rounding=rounding, **options),
        networks(rounding=rounding, max_features=5),
    ]
    model = draw(
        st.one_of(*kinds, models(hidden=(1,), max_features=3, rounding=rounding, **options))
    )
    if rules and model.features and draw(small) == 3:
        ruled = model.with_rules(draw(conditions(model, 1)))
        return ruled if brute.allowed(ruled) else model
    return model


@st.composite
def often_ruled(draw, **options):
    """Half of these have a rule that some input meets."""
    model = draw(any_models(rules=False, **options))
    if not model.features or draw(st.booleans()):
        return model
    ruled = model.with_rules(draw(conditions(model)))
    return ruled if brute.allowed(ruled) else model


def points(model):
    return st.sampled_from(brute.allowed(model))


@st.composite
def boxes(draw, model):
    box = {}
    for feature, axis in enumerate(model.scope.axes):
        if draw(st.integers(0, 2)) == 0:
            codes = draw(st.lists(st.sampled_from(brute.codes(axis)), min_size=1, unique=True))
            box[feature] = tuple((code, code) for code in sorted(codes))
    return box
