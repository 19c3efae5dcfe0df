"""Properties and differences, from every engine, against brute force."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.fuzz import pairs as fuzz_pairs
from tests.support import brute, strategies
from threshproof.core.errors import UnknownVerdictError
from threshproof.model.derived import rounded
from threshproof.network import splitting
from threshproof.properties.effects import Effect
from threshproof.solvers.engines import ENGINES

KINDS = ("binary", "categorical", "int", "float", "special")
engines = pytest.mark.parametrize("engine", ENGINES)


def draw_condition(data, model):
    return brute.bound(model, data.draw(strategies.conditions(model)) if model.features else "True")


def weighing(model, points):
    return [
        p
        for p in points
        if not any(f.value(c) in f.absent for f, c in zip(model.features, p, strict=True))
    ]


def meeting(model, condition):
    return [p for p in brute.allowed(model) if brute.holds(condition, model.scope.values(p))]


@engines
@given(
    strategies.any_models(kinds=KINDS, rounding=True), st.sampled_from(["then", "never"]), st.data()
)
def test_a_claim_about_the_class(engine, model, kind, data):
    condition = draw_condition(data, model)
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_FEW_POINTS", data.draw(st.sampled_from([0, 2**14])))
        result = tp.verify(model, condition, engine=engine, **{kind: winner})
    if (engine, result.stopped) == ("sat", "method limit"):
        return
    broken = {
        p: [(c == winner) == (kind == "never") for c in brute.possible(model, p)]
        for p in meeting(model, condition)
    }
    surely, maybe = ([p for p, flags in broken.items() if test(flags)] for test in (all, any))
    assert result.verdict == (
        "refuted" if surely else "unknown" if maybe else "proved" if broken else "vacuous"
    )
    if surely:
        assert brute.point_of(model, result.counterexample) in surely
    if surely and result.violations and all(axis.size for axis in model.scope.axes):
        counts = [len(weighing(model, points)) for points in (surely, maybe)]
        assert result.violations.count == tuple(counts)
        total = len(weighing(model, brute.allowed(model)))
        assert not total or result.violations.probability == tuple(
            Fraction(n, total) for n in counts
        )


@engines
@given(st.data())
def test_a_claim_about_pairs(engine, data):
    fuzz_pairs.effect_case(data, [engine])


@engines
@given(strategies.any_models(kinds=("binary", "categorical", "int")), st.integers(-1, 1))
def test_diff(engine, model, decimals):
    other = rounded(model, decimals)
    differing = [
        p for p in brute.allowed(model) if brute.decide(model, p) != brute.decide(other, p)
    ]
    result = tp.diff(model, other, engine=engine)
    assert bool(result) == (not differing)
    if differing:
        assert brute.point_of(model, result.counterexample) in differing
        assert result.violations.count == (len(differing),) * 2


def test_diff_matches_features_and_classes_by_name():
    def model(features, weights, bias, classes):
        return tp.Model(features, [tp.Layer([weights], [bias])], classes=classes)

    job, age = tp.Categorical("job", "ab"), tp.Numeric("age", 0, 9, "int", [5], missing=True)
    first = model([job, age], [tp.Table([0, 1]), tp.Table([0, 0, 1])], -2, ["no", "yes"])
    features = [tp.Numeric("age", -3, 20, "int", [2, 5], missing=True), tp.Categorical("job", "ba")]
    second = model(features, [tp.Table([1, 1, 1, 0]), tp.Table([0, 1])], -1, ["yes", "no"])
    assert tp.diff(first, second).verdict == "proved"
    third = model(features, [tp.Table([1, 1, 0, 0]), tp.Table([0, 1])], -1, ["yes", "no"])
    assert tp.diff(first, third).violations.count == (3, 3)


def test_rounding_a_dense_neuron_is_refuted_and_bounded():
    weights = np.random.default_rng(0).normal(size=300)
    neuron = tp.Neuron(weights, weights.sum() / 2)
    result = tp.diff(neuron, rounded(neuron, 3))
    assert result.verdict == "refuted" and 0 < result.violations.probability.upper < 0.01


def test_only_proved_and_refuted_have_a_truth_value():
    neuron = tp.Neuron([3, 2, -4], 1)
    assert tp.verify(neuron, "x0 and not x2", then=1)
    assert not tp.verify(neuron, tp.col("x0") == 1, then=1)
    for undecided in (
        tp.verify(neuron, "x0 and not x0", then=1),
        tp.verify(neuron, then=1, time_limit=0),
    ):
        with pytest.raises(UnknownVerdictError):
            bool(undecided)
        assert undecided.status != 0


@pytest.mark.parametrize("engine", ["greedy", "smt"])
def test_sums_of_floats_are_decided_at_the_boundary(engine):
    features = [tp.Numeric("a", 0, 10), tp.Numeric("b", 0, 10)]
    model = tp.Model(features, [tp.Layer([[0.3, 0.3]], [-5 * Fraction(0.3)])])
    assert tp.verify(model, "a + b >= 5", then=1, engine=engine)
    assert tp.verify(model, "a + b < 5", then=0, engine=engine)
    assert not tp.verify(model, "a + b <= 5 and a > 1 and b > 1", then=0, engine=engine)
    assert tp.verify(model, increasing="a", engine=engine)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("1 <= `the age` < 3", 12),
        ("`the age` not in (0, 1) & job != 'b'", 8),
        ("count(on, job == 'A', `the age` > 2) >= 2", 7),
        ("2 * `the age` - on / 2 > 5.5 or not True", 3),
        ("on implies 'c' == job", 16),
        ("job in ['a', \"b\"] and (on == False)", 8),
    ],
)
def test_the_language(text, count):
    features = [tp.Binary("on"), tp.Categorical("job", "abc"), tp.Numeric("the age", 0, 3, "int")]
    model = tp.Model(features, [tp.Layer([[0, 0, 0]], [0])])
    assert len(meeting(model, brute.bound(model, text))) == count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0 >", "column 5: expected a feature"),
        ("x9 == 1", "no feature 'x9'"),
        ("x0 == 2", "2 is not one of 0, 1"),
        ("x0 * x1 > 0", "not linear"),
        ("__import__('os').getcwd()", "no function '__import__'"),
        ("x0 > 1e99999", "exponent"),
        ("(" * 5000 + "x0" + ")" * 5000, "nested"),
        ("not " * 5000 + "x0", "nested"),
        ("x0 or " * 50000, "longer than"),
        ("", "expected"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_conditions_are_refused(text, message):
    with pytest.raises(tp.InputError, match=message):
        tp.verify(tp.Neuron([1, 1], 1), text, then=1)


def test_only_two_sides_of_one_sum_print_as_an_equality():
    a, b = tp.col("a"), tp.col("b")
    assert str((a + b >= 3) & (a + b <= 3)) == "a + b == 3"
    apart = (tp.count(a >= 3, b) < 2) & (tp.count(a <= 3, b) < 2)
    assert str(apart) == "(a >= 3) + b < 2 and (a <= 3) + b < 2"


def test_two_values_with_one_score_do_not_hide_a_third_that_matters(monkeypatch):
    """Asking first whether the two might round apart is a subset-sum problem."""
    weights = [2**40 + 7**power for power in range(1, 15)]
    features = [tp.Categorical("sex", ["m", None, "f"]), *map(tp.Binary, "abcdefghijklmn")]
    layer = tp.Layer([[tp.Table([0, 0, 2**39]), *weights]], [-(7 * 2**40) - 2**38], rounding=[1])
    asked, breach = [], Effect.breach

    def recorded(claim, *, surely):
        asked.append(surely)
        return breach(claim, surely=surely)

    monkeypatch.setattr(Effect, "breach", recorded)
    assert tp.verify(tp.Model(features, [layer]), ignores="sex").verdict == "refuted"
    assert set(asked) == {True}


def test_a_name_with_a_hyphen_is_pointed_to_backticks():
    with pytest.raises(tp.InputError, match=r"'hours-worked'.*backticks"):
        tp.verify(tp.Neuron([1], 1, names=["hours-worked"]), "hours-worked > 0", then=1)
