"""The two sides of the cross-check share so little that a one-line fault in either is seen."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import threshproof as tp
from tests.support import brute, strategies
from tests.support.faults import plant
from threshproof.circuit import conditions, gates, lowering
from threshproof.circuit import layers as units
from threshproof.circuit import replay as evaluation
from threshproof.circuit.blocks import Block
from threshproof.circuit.circuit import _GateList
from threshproof.circuit.gates import Gate, Steps
from threshproof.circuit.layers import Margin, Sums
from threshproof.circuit.network import Network
from threshproof.circuit.stages import Stages
from threshproof.core.budget import Budget
from threshproof.crosschecker.reference.enumerator import Reasons
from threshproof.crosschecker.reference.gates import ModelGates
from threshproof.crosschecker.reference.verdicts import Breaches
from threshproof.greedy.bit_batches import RowScanner
from threshproof.greedy.gain_batches import shortest_reasons
from threshproof.greedy.threshold import Threshold
from threshproof.model import rounding as error_bounds
from threshproof.model import scope
from threshproof.model.source import Source
from threshproof.network.table_lookup import prime_cubes
from threshproof.properties import effects
from threshproof.properties.claims import stated_property
from threshproof.queries.kernels import scanned
from threshproof.search import hitting_sets
from threshproof.search.bisection import FewestFlips
from threshproof.search.sides import Sides

BITS = [tp.Binary(name) for name in "abc"]


def neuron():
    return tp.Neuron([5, 3, -2, 2], 3, strict=True)


def network(rounding=0):
    hidden = tp.Layer(
        [[1, 1, 0], [0, 1, -1], [1, 0, 1]],
        [-1, 0, -1],
        strict=[False, True, False],
        rounding=[0, 0, rounding],
    )
    return tp.Model(BITS, [hidden, tp.Layer([[1, 2, -1]], [-1])])


def deep():
    """With every input off, rounding decides the first unit, and through it the class."""
    first = tp.Layer([[2, 2, 2]], [0], rounding=[1])
    return tp.Model(BITS, [first, tp.Layer([[-1]], [0]), tp.Layer([[1]], [-1])])


def rounding(bound=1):
    return tp.Model(BITS, [tp.Layer([[4, 3, 2]], [-5], rounding=[bound])])


def three_classes():
    return tp.Model(BITS, [tp.Layer([[2, 0, 1], [0, 2, 1], [1, 1, 0]], [0, 0, 1])])


def ruled():
    return three_classes().with_rules("a or b")


def scorecard():
    age = tp.Numeric("age", 3, 6, "int", bins=[5], missing=True)
    job = tp.Categorical("job", ["cook", "clerk"])
    return tp.Model([age, job], [tp.Layer([[tp.Table([0, 0, 3], 1), tp.Table([2, 6])]], [-8])])


ARRAY = {"rows": np.array([[1, 1, 0, 1], [0, 1, 1, 0]])}
STRICTNESS = (_GateList._reduced, "(gate.strict and is_whole)", "0")
SHORT_IN_BULK = (
    RowScanner.reason,
    "self.helpful[:stop]) == side)",
    "self.helpful[:stop]) == side)[:-1]",
)
LOST_REASONS = (hitting_sets.minimal_hitting_sets, "_bits(open_, size)", "_bits(open_, 1)")

FAULTS = {
    "strictness in a block": (Block.offsets, "- is_strict)", "- 2 * is_strict)", network, {}),
    "strictness in the reduction": (
        *STRICTNESS,
        neuron,
        {"condition": "not x0 and x1 + x3 <= 1", "never": 1},
    ),
    "reasons lost from a table": (prime_cubes, "+ _CHUNK]", "+ 12]", network, {}),
    "a row's reasons lost by duality": (*LOST_REASONS, network, {"rows": [0, 0, 1]}),
    "a reason cut short in bulk": (*SHORT_IN_BULK, neuron, ARRAY),
    "a reason called the only one": (
        RowScanner.scan,
        "step, alone))",
        "step, clear))",
        neuron,
        ARRAY,
    ),
    "a reason in bulk that one rival gets past": (
        shortest_reasons,
        "(totals < slack).any(axis=0)",
        "(totals < slack).all(axis=0)",
        lambda: tp.Model(BITS, [tp.Layer([[0, 0, 0], [-2, 0, 0], [0, -2, 0]], [0, 1, 1])]),
        {"rows": [1, 1, 0]},
    ),
    "a slope on the missing code": (
        units.sum_over,
        "scores[0] -= slope",
        "scores[0] -= 0",
        scorecard,
        {},
    ),
    "a first category's score": (units.sum_over, "bias + scores[0]", "bias", scorecard, {}),
    "the side of a cut": (
        Steps.at,
        "bisect_right(self.cuts, code)",
        "sum(c < code for c in self.cuts)",
        scorecard,
        {},
    ),
    "a hidden unit's doubt": (
        Stages._add_layers,
        "(False, (maybe, sure))",
        "(False, (sure, maybe))",
        lambda: network(1),
        {},
    ),
    "ties": (Network.margin, "(winner > loser)", "(winner < loser)", three_classes, {}),
    "no rounding": (
        Margin.bias,
        "scores.layer.rounding[unit]",
        "0",
        rounding,
        {},
    ),
    "the sign of rounding": (
        Margin.bias,
        "if surely else",
        "if not surely else",
        rounding,
        {},
    ),
    "the same sign, for a property": (
        Margin.bias,
        "if surely else",
        "if not surely else",
        rounding,
        {"condition": "b and c", "then": 1},
    ),
    "a conjunction": (
        gates.all_of,
        "-len(links)",
        "min(0, 1 - len(links))",
        neuron,
        {"condition": "x0 and x1", "then": 1},
    ),
    "a condition's strictness": (
        conditions._comparison,
        "strict=compare.strict",
        "strict=True",
        neuron,
        {"condition": "x0 + x3 >= 1", "then": 1},
    ),
    "the order of a pair": (
        effects.Effect._pairs,
        '== "increasing"',
        '!= "increasing"',
        neuron,
        {"increasing": "x2"},
    ),
    "a tie taken for a change": (
        Threshold.changing,
        "gains.gate.strict",
        "False",
        neuron,
        {"rows": [0, 0, 1, 0]},
    ),
    "a claim that ignores rounding": (
        effects.Effect.is_immune,
        "not any(weights)",
        "True",
        lambda: rounding(2),
        {"increasing": "c"},
    ),
    "a deep unit's least sum": (
        evaluation._span,
        "(on if w > 0 else maybe)",
        "on",
        deep,
        {"rows": [0, 0, 0]},
    ),
    "too many flips": (
        FewestFlips.attempt,
        "lower = size + 1",
        "lower = size + 2",
        network,
        {"rows": [1, 1, 0]},
    ),
}


def imported():
    """Rounding grows with the size of `x`, and an unseen job scores as "other" does."""
    features = [
        tp.Numeric("x", 0, 4, "int", inferred=True, wider="float64"),
        tp.Categorical("job", ["cook", "other"], unseen="other"),
    ]
    layer = tp.Layer([[2, tp.Table([0, -30])]], [-5], rounding=[0.25])
    return tp.Model(features, [layer], worst_error=0.25, source=Source("float64", 100))


def graph(sparse=()):
    """The sums of whole numbers up to 8 are exact. Those of other floats may be 2 out."""
    features = [tp.Numeric(name, 0, 16, "float32") for name in "xy"]
    source = Source("float32", 100, shape=[2], whole=[8, 0], sparse=sparse)
    return tp.Model(
        features, [tp.Layer([[1, 1]], [-10], rounding=[2])], worst_error=2, source=source
    )


WIDE, UNSEEN = {"rows": {"x": 40, "job": "cook"}}, {"rows": {"x": 4, "job": "pilot"}}
FAULTS |= {
    # Where the two sides of rounding are compared
    "a proof from the sure side": (
        Sides._points,
        "self.solvers.possible.find",
        "self.solvers.sure.find",
        rounding,
        {"condition": "b and c", "then": 1},
    ),
    "a doubt taken for a proof": (
        Sides.decide,
        "possible is not None",
        "False",
        rounding,
        {"condition": "b and c", "then": 1},
    ),
    "a lower bound from the sure side": (
        Sides.nearest,
        "Nearest(lower, far.witness, stopped)",
        "far",
        rounding,
        {"rows": [1, 1, 1]},
    ),
    "reasons from the sure side": (Sides.reasons, "False", "True", rounding, {"rows": [1, 1, 1]}),
    "a class's reasons from the sure side": (Sides.implicants, "False", "True", rounding, {}),
    "a count with no doubt": (Sides.doubts.fget, "b.constant - a.constant", "0", rounding, {}),
    # Lowering
    "a goal that needs every rival": (
        lowering.Goal.gate,
        "any_of(",
        "all_of(",
        three_classes,
        {},
    ),
    "a problem with one side": (
        lowering.Compiled.problems,
        "surely=surely",
        "surely=True",
        rounding,
        {"rows": [1, 1, 1]},
    ),
    "a rule that is left out": (
        lowering.Compiled.problems,
        "not self.allowed.is_box",
        "False",
        ruled,
        {},
    ),
    "a rule's box that is left out": (
        lowering.Compiled.problems,
        ", self.allowed.box)",
        ")",
        lambda: neuron().with_rules("x0"),
        {},
    ),
    "a wider row put to the model's own scope": (
        lowering.compiled,
        "scope.base is None",
        "True",
        imported,
        WIDE,
    ),
    # Scopes
    "a range that grows for nothing": (
        scope.Scope.growths,
        "_size(self.features[index])",
        "_size(before[index])",
        imported,
        WIDE,
    ),
    "a widening that is not noted": (
        scope.Scope.with_features,
        "{*self.widened, *changed}",
        "self.widened",
        imported,
        WIDE,
    ),
    "a new category put first": (
        scope.admitting,
        "(*feature.values, *new)",
        "(*new, *feature.values)",
        imported,
        UNSEEN,
    ),
    # The bound on rounding
    "a bound that does not grow": (error_bounds._scaled_bounds, " * growth", "", imported, WIDE),
    "the same bound, for a property": (
        error_bounds._scaled_bounds,
        " * growth",
        "",
        imported,
        {"condition": "x == 40 and job == 'cook'", "then": 1},
    ),
    "the wrong stand-in": (
        error_bounds._with_new_categories,
        "old.code(old.unseen)",
        "0",
        imported,
        UNSEEN,
    ),
    "biases on the old scale": (error_bounds._finer, "bias * times", "bias", imported, WIDE),
    "the bound of whole numbers, for a fraction": (
        error_bounds.about_box,
        "low.denominator == 1",
        "True",
        graph,
        {"rows": [[5.5, 5], [6, 5]]},
    ),
    "the bound of sparse inputs, for a dense one": (
        error_bounds.about_inputs,
        "nonzero <= count",
        "True",
        lambda: graph(sparse=[(1, 0.25)]),
        {"rows": [[11.5, 0], [5.75, 5.5]]},
    ),
    "the bound of small numbers, for a large one": (
        error_bounds.about_inputs,
        "whole_up_to <= source.whole[0]",
        "True",
        graph,
        {"rows": [[11, 0], [6, 5]]},
    ),
}


def card():
    tenure = tp.Numeric("tenure", 0, 30, bins=[10, 20])
    model = tp.Model([tenure], [tp.Layer([[tp.Table([0, 0, 10])]], [-5])])
    return model.with_rules("tenure >= 5")


def years():
    """The class changes above the data's range, and at the code for "unknown"."""
    feature = tp.Numeric("years", 0, 9, "int", [0], special=[-9], inferred=True, wider="float64")
    return tp.Model([feature], [tp.Layer([[tp.Table([40, 0], 2)]], [-21])])


def hours():
    features = [tp.Numeric(name, 0, 9, "int") for name in ("day", "night")]
    return tp.Model(features, [tp.Layer([[3, 2]], [-20])])


def with_each(change):
    return lambda real, *given, **options: list(map(change, real(*given, **options)))


def no_doubt_in_counts(share):
    return replace(share, count=share.count._replace(upper=share.count.lower))


def of_all_inputs(share):
    ends = (Fraction(count, 8) for count in share.count)
    return replace(share, probability=type(share.probability)(*ends))


def no_rules(real, model, *given, **options):
    return real(model.replace(rules=()), *given, **options)


def with_option(name, change):
    def faulty(real, *given, **options):
        if name in options:
            options[name] = change(options[name])
        return real(*given, **options)

    return faulty


def stated(real, model, **options):
    features = [replace(feature, inferred=False) for feature in model.features]
    return real(model.replace(features=features), **options)


def open_below(real, *given, **options):
    [found] = real(*given, **options)
    wider = {name: extent._replace(low=None) for name, extent in found.widened[0].items()}
    return replace(found, widened=[wider])


def night_only(real, *given, **options):
    return real(*given, frozen=["day"], **options)


def unordered(real, first, second, **options):
    return real(first, second.replace(features=first.features), **options)


def one_more_violation(real, *given, **options):
    found = real(*given, **options)
    share = found.violations
    if share is None:
        return found
    count = type(share.count)(*(end + 1 for end in share.count))
    return replace(found, counting=replace(share, count=count))


YEARS, HOURS = {"rows": [{"years": 8}]}, {"rows": {"day": 1, "night": 1}}
WRONG_ANSWERS = {
    "an upper count": ("classes", "bounds", with_each(no_doubt_in_counts), rounding, {}, "count"),
    "an upper count, of three classes": (
        "classes",
        "bounds",
        with_each(no_doubt_in_counts),
        lambda: tp.Model(BITS, [tp.Layer(np.eye(3) * 4, [0, 1, 2], rounding=[1, 0, 0])]),
        {},
        "count",
    ),
    "a share of all inputs": ("classes", "bounds", with_each(of_all_inputs), ruled, {}, "count"),
    "a bin that a rule cuts": ("counts", "bounds", no_rules, card, {}, "probabilities"),
    "a flip too few": (
        "neighbourhoods",
        "verify",
        with_option("flips", lambda flips: flips - 1),
        neuron,
        {"rows": [1, 1, 0, 1]},
        "flip",
    ),
    "a flip too many": (
        "neighbourhoods",
        "verify",
        with_option("flips", lambda flips: flips + 1),
        lambda: tp.Neuron([1, 1, 1], 1),
        {"rows": [1, 1, 1]},
        "flip",
    ),
    "a short epsilon": (
        "neighbourhoods",
        "verify",
        with_option("epsilon", lambda size: size / 2),
        hours,
        HOURS,
        "epsilon",
    ),
    "a long epsilon": (
        "neighbourhoods",
        "verify",
        with_option("epsilon", lambda size: size + 1),
        hours,
        HOURS,
        "epsilon",
    ),
    "a range that does not grow": ("neighbourhoods", "verify", stated, years, YEARS, "epsilon"),
    "a sentence that takes in a code": ("reasons", "explain", open_below, years, YEARS, "widened"),
    "recourse past a rule": (
        "recourse",
        "recourse",
        no_rules,
        lambda: hours().with_rules("day <= 2"),
        HOURS,
        "changes",
    ),
    "a way that is missed": ("recourse", "recourse", night_only, hours, HOURS, "nearest"),
    "two models taken for one": (
        "verdicts",
        "diff",
        lambda real, first, _, **options: real(first, first),
        neuron,
        {},
        "difference",
    ),
    "features matched by position": ("verdicts", "diff", unordered, neuron, {}, "difference"),
    "a miscounted difference": (
        "verdicts",
        "diff",
        one_more_violation,
        neuron,
        {},
        "difference",
    ),
}


@pytest.mark.parametrize("fault", WRONG_ANSWERS)
def test_a_wrong_answer_of_each_kind_is_a_disagreement(fault, monkeypatch):
    """The fault wraps the public function, so the test needs no line of its source."""
    module, name, faulty, build, options, asked = WRONG_ANSWERS[fault]
    monkeypatch.setattr("threshproof.crosschecker.run._SHRINK_SECONDS", 0)
    assert tp.crosscheck(build(), **options).status == 0
    wrapped = partial(faulty, getattr(tp, name))
    monkeypatch.setattr(f"threshproof.crosschecker.{module}.{name}", wrapped)
    result = tp.crosscheck(build(), **options)
    assert any(check.agrees is False and asked in check.asked for check in result.checks)
    program = {}
    exec(result.case, program)
    assert not program["result"].agree


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_on_the_greedy_side_is_a_disagreement(fault, monkeypatch):
    function, old, new, build, options = FAULTS[fault]
    monkeypatch.setattr("threshproof.crosschecker.run._SHRINK_SECONDS", 0)
    assert tp.crosscheck(build(), **options).status == 0
    plant(monkeypatch, function, old, new)
    result = tp.crosscheck(build(), **options)
    assert not result.agree and result.status == 1
    program = {}
    exec(result.case, program)
    assert not program["result"].agree


@pytest.mark.parametrize(
    "container",
    [lambda x: x[0], sparse.coo_array, lambda x: pd.DataFrame(x, columns=neuron().names)],
)
def test_the_search_is_asked_with_the_users_own_container(container, monkeypatch):
    plant(monkeypatch, *SHORT_IN_BULK)
    result = tp.crosscheck(neuron(), container(ARRAY["rows"]))
    program = {}
    exec(result.case, program)
    assert not result.agree and not program["result"].agree and len(program["model"].features) < 4


def test_a_table_is_checked_as_a_table(monkeypatch):
    plant(monkeypatch, scanned, "divmod(place * width, 8)", "0, 0")
    monkeypatch.setattr("threshproof.crosschecker.run._SHRINK_SECONDS", 0)
    rows = ARRAY["rows"]
    assert tp.crosscheck(neuron(), rows[1:]).agree and not tp.crosscheck(neuron(), rows).agree


def test_a_wrong_default_reason_is_caught_where_the_reasons_cannot_be_listed(monkeypatch):
    plant(monkeypatch, *SHORT_IN_BULK)
    monkeypatch.setattr("threshproof.crosschecker.run._SHRINK_SECONDS", 0)
    monkeypatch.setattr("threshproof.crosschecker.rows.can_list", lambda model: False)
    result = tp.crosscheck(neuron(), **ARRAY)
    assert "the first reason forces the class" in {c.asked for c in result.checks if not c.agrees}


def forbid_the_greedy_side(patch):
    def used(*_, **__):
        raise AssertionError("the solver side used the greedy side's reading of the model")

    for kind in (Network, Sums):
        patch.setattr(kind, "__init__", used)
    for function in (lowering.compiled, conditions.gate_of):  # wherever they were imported
        patch.setattr(function, "__code__", used.__code__)
    patch.setattr(_GateList, "_add", used)
    patch.setattr(Gate, "term", used)


few = settings(max_examples=settings.default.max_examples // 2)
models = strategies.any_models(kinds=("binary", "categorical", "special"), rounding=True)
engines = st.sampled_from(["sat", "smt"])


@few
@given(models, engines, st.data())
def test_the_solver_side_alone_lists_the_true_reasons(model, engine, data):
    point = data.draw(strategies.points(model))
    own = brute.decide(model, point)
    with pytest.MonkeyPatch.context() as patch:
        forbid_the_greedy_side(patch)
        of_row, of_class = (
            Reasons(engine, ModelGates(model), own, place).listed(Budget())
            for place in (point, None)
        )
    assert sorted(map(sorted, of_row)) == sorted(map(sorted, brute.reasons(model, point)))
    assert {frozenset(each.items()) for each in of_class} == brute.class_reasons(model, own)


@few
@given(models.filter(lambda model: model.features), engines, st.data())
def test_the_solver_side_alone_gives_the_true_verdict(model, engine, data):
    claim = stated_property(model, data.draw(strategies.conditions(model)), {"never": 1})
    model = error_bounds.restated(model, claim.scope)
    cases = [
        p for p in brute.allowed(model) if brute.holds(claim.condition, brute.values(model, p))
    ]
    classes = [brute.possible(model, point) for point in cases]
    truth = "unknown" if any(1 in each for each in classes) else "proved" if cases else "vacuous"
    with pytest.MonkeyPatch.context() as patch:
        forbid_the_greedy_side(patch)
        assert Breaches(engine, claim).verdict(Budget()) == ("refuted" if [1] in classes else truth)


def special():
    features = [
        tp.Numeric("n", 1, 2, "int", [1.5], True, special=[-9], absent=[None], wider="float64"),
        tp.Binary("b", inferred=True, wider="float64", bins=[0.5, 3]),
        tp.Categorical("c", ["x", "?!", None], unseen="?!", absent=["?!"], blanks={"None": "?!"}),
    ]
    weights = [tp.Table([1, 12, 0], 1), tp.Table([2, 0, 9], 1), tp.Table([0, 3, -2])]
    return tp.Model(features, [tp.Layer([weights], [-4])])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rows": [[-9, 1, None], [1.25, 4, "new"], [None, 0, float("nan")]]},
        {"increasing": "n"},
        {"condition": "b >= 3 and n > 0", "then": 1},
        {"ignores": "c"},
    ],
)
def test_the_sides_agree_on_special_values_and_widened_models(options):
    result = tp.crosscheck(special(), **options)
    assert result.agree and result.complete and result.status == 0, str(result)
