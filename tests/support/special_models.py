"""Small seeded models with special values, open lists and wider types, and rows that widen them."""

import threshproof as tp
from tests.support import brute

HUGE = 2**22  # float32 has only halves here, so a widened type can still be listed


def _features(chance):
    missing = chance.random() < 0.5
    codes = chance.sample([-9, 1, 7], chance.randint(0, 2))
    absent = [value for value in [*codes, *[None] * missing] if chance.random() < 0.5]
    marks = {"special": codes, "absent": absent, "inferred": True}
    return [
        tp.Numeric("n", 0, 2, "int", chance.choice([[], [2], [-3, 5]]), missing, **marks),
        tp.Numeric("h", HUGE, HUGE + 1, "int", [HUGE + 0.5], inferred=True, wider="float32"),
        tp.Binary("b", inferred=True, wider="float64", bins=chance.choice([[], [0.5], [-1, 1.5]])),
        tp.Categorical("c", ["p", "?!", "q"], unseen="?!", absent=["?!"][:missing]),
        tp.Categorical("k", [3, None, 1, 0], special=[3], unseen=0, absent=[0]),
    ]


def special_model(chance):
    def number():
        return chance.randint(-4, 4)

    def weight(feature):
        has_slope = feature.name in ("n", "b")
        table = tp.Table([number() for _ in range(len(feature.cuts) + 1)], number() * has_slope)
        return number() if has_slope and chance.random() < 0.3 else table

    features, width = chance.sample(_features(chance), 3), chance.choice([1, 1, 1, 3])
    error = chance.choice([0, 0, 0.25])
    rows = [list(map(weight, features)) for _ in range(width)]
    layers = [tp.Layer(rows, [number() for _ in rows], rounding=[error] * width)]
    if width > 1 and chance.random() < 0.5:
        layers.append(tp.Layer([[number() for _ in rows]], [number()]))
    model = tp.Model(features, layers, worst_error=error)
    ruled = model.with_rules(f"not ({condition(model, chance, False)})")
    return ruled if chance.random() < 0.3 and brute.allowed(ruled) else model


def condition(model, chance, widens):
    inside = {"n": "n >= 2", "h": f"h > {HUGE}", "b": "b", "c": "c == 'p'", "k": "k == 1"}
    outside = {"n": "n > 3", "h": f"h < {HUGE + 0.5}", "b": "b <= 2", "c": "c != 'z'", "k": "k > 0"}
    names = chance.sample(model.names, 2)
    return f"{(outside if widens else inside)[names[0]]} and {inside[names[1]]}"


def row(model, chance, widens):
    """An allowed row, with one value from beyond the scope if it `widens`."""
    beyond = {"n": 4, "h": HUGE + 1.5, "b": 2, "c": "z", "k": 8}
    name = chance.choice(model.names)
    return model.scope.values(chance.choice(brute.allowed(model))) | (
        {name: beyond[name]} if widens else {}
    )
