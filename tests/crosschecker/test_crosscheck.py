"""The cross-check passes on sound engines, and catches each fault that is planted in one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threshproof as tp
from tests.support import strategies
from threshproof import testing
from threshproof.core.budget import Budget
from threshproof.encoding import smtlib
from threshproof.encoding.constraints import Constraint
from threshproof.greedy import prime_implicants as reasons
from threshproof.greedy import solver as threshold_solver
from threshproof.greedy import threshold
from threshproof.greedy.counting.narrowing import bound_share
from threshproof.greedy.counting.tally import tally_of
from threshproof.properties.claims import CLAIMS

TIED = tp.Neuron([5, 3, -2, 2, 1, 0, -4], 3)
DENSE = tp.Neuron(np.random.default_rng(0).integers(1, 9, 22), 50)


@settings(max_examples=settings.default.max_examples // 2)
@given(
    strategies.any_models(kinds=("binary", "categorical", "int", "special"), rounding=True),
    st.data(),
)
def test_sound_engines_agree(model, data):
    rows = (
        [model.scope.values(data.draw(strategies.points(model)))]
        if data.draw(st.booleans())
        else None
    )
    result = tp.crosscheck(model, rows)
    assert result.agree and result.complete and result.status == 0, str(result)


@settings(max_examples=settings.default.max_examples // 2)
@given(strategies.any_models(rounding=True).filter(lambda model: model.features), st.data())
def test_sound_engines_agree_on_a_property(model, data):
    kind = data.draw(st.sampled_from(CLAIMS))
    value = data.draw(st.sampled_from(model.classes if kind in ("then", "never") else model.names))
    condition = data.draw(st.none() | strategies.conditions(model))
    result = tp.crosscheck(model, condition=condition, **{kind: value})
    assert result.agree, str(result)
    assert all(check.agrees or check.engine == "sat" for check in result.checks)  # it has no floats


def strict_search(patch):
    real = threshold.Threshold.of
    patch.setattr(
        threshold.Threshold, "of", lambda gains, need, strict=False: real(gains, need, True)
    )


def lost_reason(patch):
    def lossy(test):
        return (found for place, found in enumerate(reasons.minimal_sets(test)) if place)

    patch.setattr(threshold_solver, "minimal_sets", lossy)


def spare_literal(patch):
    def padded(test):
        for found in reasons.minimal_sets(test):
            yield found + [item for item in test.items if item not in found][-1:]

    patch.setattr(threshold_solver, "minimal_sets", padded)


def dropped_literal(patch):
    patch.setattr(
        threshold_solver, "minimal_sets", lambda test: (s[:-1] for s in reasons.minimal_sets(test))
    )


def wrong_count(patch):
    def short(*arguments):
        tally = tally_of(*arguments)
        return replace(tally, sure=tally.sure - 1, maybe=tally.maybe - 1)

    patch.setattr("threshproof.greedy.counting.narrowing.tally_of", short)


def strict_sat(patch):
    real = Constraint.of
    patch.setattr(Constraint, "of", lambda terms, degree, strict=False: real(terms, degree, True))


def strict_smt(patch):
    real = smtlib.Script._tests
    patch.setattr(
        smtlib.Script, "_tests", lambda *a: tuple(t.replace("(>= ", "(> ") for t in real(*a))
    )


@pytest.mark.parametrize(
    "plant", [strict_search, lost_reason, spare_literal, wrong_count, strict_sat, strict_smt]
)
def test_a_planted_fault_is_caught_with_a_small_case(plant, monkeypatch):
    plant(monkeypatch)
    result = tp.crosscheck(TIED.replace())
    assert not result.agree and result.status == 1 and result.case in str(result)
    program = {}
    exec(result.case, program)
    assert not program["result"].agree and len(program["model"].features) <= 3


@pytest.mark.parametrize("plant", [strict_search, spare_literal, dropped_literal])
def test_a_planted_fault_is_caught_claim_by_claim(plant, monkeypatch):
    plant(monkeypatch)
    monkeypatch.setattr("threshproof.crosschecker.run._SHRINK_SECONDS", 0)
    tied = tp.Neuron(DENSE.weights, sum(sorted(DENSE.weights)[-7:]))
    result = tp.crosscheck(tied, [[1] * 22])
    assert not result.agree and not result.complete


def test_claims_are_confirmed_where_the_reasons_cannot_be_listed():
    result = tp.crosscheck(DENSE)
    assert result.agree and not result.complete and result.status == 0
    assert {check.asked for check in result.checks if check.engine == "smt"} == {
        "the difference",
        "each of the first 3 reasons forces the class",
        "each of the first 3 reasons needs all its features",
        "no reason is shorter",
    }
    assert "the counts, by a solver" in result.unchecked


def test_the_headline_says_what_was_covered():
    rows = np.eye(7, dtype=int)[:2]
    whole = tp.crosscheck(TIED, rows)
    assert whole.summary.startswith("The engines agree on 2 of 2 rows, about all reasons, ")
    assert {"neighbourhoods", "widened reasons", "recourse", "diff"} < set(whole.compared)
    assert "It leaves out" in tp.crosscheck(DENSE).summary
    late = tp.crosscheck(TIED, time_limit=0)
    assert late.summary.startswith("No disagreement on 0 of 2 classes.") and not late.compared


def test_rules_that_allow_only_weightless_values_leave_nothing_to_count():
    feature = tp.Numeric("x", 0, 1, "int", special=[-3], absent=[-3])
    model = tp.Model([feature], [tp.Layer([[1]], [0])], rules=["x < 0"])
    assert tp.crosscheck(model).agree and tp.crosscheck(model, {"x": -3}).agree


def test_a_time_out_is_not_agreement():
    assert tp.crosscheck(DENSE, time_limit=0).status == 3


@pytest.mark.parametrize(
    ("model", "name", "late", "asked"),
    [
        (TIED, "bounds", lambda model, **_: tp.bounds(model, time_limit=0), "the count"),
        (TIED, "relevance", lambda *row, **_: tp.relevance(*row, time_limit=0), "matter"),
        (
            DENSE,
            "bound_share",
            lambda t, e, _, only: bound_share(t, e, Budget(0), only),
            "probability",
        ),
    ],
)
def test_a_time_out_in_the_search_leaves_its_check_open(model, name, late, asked, monkeypatch):
    monkeypatch.setattr(f"threshproof.crosschecker.classes.{name}", late)
    result = tp.crosscheck(model)
    assert {check.agrees for check in result.checks if asked in check.asked} == {None}
    assert result.agree and not result.complete and result.status == 3


def test_each_engine_decides_a_property():
    result = tp.crosscheck(TIED, condition="x0 and not x6", then=1)
    assert [(check.engine, check.found) for check in result.checks] == [
        (e, "proved") for e in ("greedy", "sat", "smt")
    ]


def test_assertions_show_the_counterexample():
    testing.assert_proved(TIED, "x0 and not x6", then=1)
    testing.assert_engines_agree(TIED)
    testing.assert_equivalent(TIED, tp.Neuron([2 * weight for weight in TIED.weights], 5))
    assert testing.assert_refuted(TIED, "x0", then=1).counterexample["x6"] == 1
    with pytest.raises(AssertionError, match=r"Counterexample.*x6 is 1"):
        testing.assert_proved(TIED, "x0", then=1)
    with pytest.raises(AssertionError, match="Vacuous"):
        testing.assert_proved(TIED, "x0 and not x0", then=1)
