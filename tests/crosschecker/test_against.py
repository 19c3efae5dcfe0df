"""`crosscheck(against=)`, on lists that brute force makes and that are then spoilt."""

import json
from itertools import count

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.cli import main

NEURON = tp.Neuron([3, 2, -4, 1, 0, 5], 2)
FINITE = ("binary", "categorical")


def truth(model, label):
    sets = sorted(map(sorted, brute.class_reasons(model, model.classes.index(label))))
    return [{model.names[f]: model.features[f].value(code) for f, code in each} for each in sets]


def lists(model):
    return {label: truth(model, label) for label in model.classes}


@given(strategies.any_models(kinds=FINITE), st.data())
def test_the_true_lists_agree_and_any_change_is_named(model, data):
    right = lists(model)
    result = tp.crosscheck(model, against=right)
    assert result.agree and result.complete and not result.status and result.fault is None
    label = data.draw(st.sampled_from(model.classes))
    reasons, allowed = right[label], [brute.values(model, p) for p in brute.allowed(model)]
    if reasons and data.draw(st.booleans()):
        odd = reasons.pop(data.draw(st.integers(0, len(reasons) - 1)))
        kind, place = "missing", None
    else:
        row = brute.values(model, data.draw(st.sampled_from(list(brute.points(model)))))
        odd = {name: value for name, value in row.items() if data.draw(st.booleans())}
        met = [brute.point_of(model, each) for each in allowed if odd.items() <= each.items()]
        kind = "repeated" if odd in reasons else "not minimal" if met else "vacuous"
        if any(model.classes[brute.decide(model, p)] != label for p in met):
            kind = "insufficient"
        place = len(reasons)
        reasons.append(odd)
    result = tp.crosscheck(model, against=right)
    fault = result.fault
    assert not result.agree and result.status == 1
    assert (fault.kind, fault.label, fault.place) == (kind, label, place)
    assert model.scope.codes(fault.reason) == model.scope.codes(odd)
    if kind == "insufficient":
        assert brute.point_of(model, fault.witness) in met
        assert model.classes[brute.decide(model, brute.point_of(model, fault.witness))] != label
    if kind == "not minimal":
        rest = odd.items() - {(fault.spare, odd[fault.spare])}
        assert any(reason.items() <= rest for reason in truth(model, label))


@given(strategies.models(kinds=FINITE, rounding=True, max_features=3))
def test_under_rounding_the_sure_reasons_are_never_at_fault(model):
    assume(model.rounds)
    result = tp.crosscheck(model, against=truth)
    assert result.fault is None and result.status != 1
    assert result.agree == (result.stopped is None)


def with_idle_inputs(model, label):
    idle = {name: 0 for name, w in zip(model.names, model.weights, strict=True) if not w}
    return [reason | idle for reason in truth(model, label)]


def with_strict_ties(model, label):
    return truth(tp.Neuron(model.weights, model.threshold, strict=True, names=model.names), label)


@pytest.mark.parametrize(
    ("method", "kind", "size"),
    [
        (with_idle_inputs, "not minimal", 1),
        (with_strict_ties, "insufficient", 1),
        (lambda model, label: truth(model, label)[:1], "missing", 2),
        (lambda model, label: truth(model, label) * 2, "repeated", 1),
    ],
)
def test_a_function_is_shrunk(method, kind, size):
    result = tp.crosscheck(NEURON, against=method)
    assert result.fault.kind == result.shrunk.kind == kind and result.fault.model is NEURON
    assert len(result.shrunk.model.features) <= size
    assert json.loads(json.dumps(result.to_json()))["fault"]["kind"] == kind
    exec(result.case, names := {})
    assert names["result"].fault.kind == kind


def test_a_function_that_takes_only_its_own_model_is_not_shrunk():
    def method(model, label):
        assert model is NEURON
        return truth(model, label)[1:]

    result = tp.crosscheck(NEURON, against=method)
    assert (result.fault.kind, result.shrunk, result.case) == ("missing", None, None)


def test_a_class_that_is_left_out_has_its_reasons_missing():
    fault = tp.crosscheck(NEURON, against={1: truth(NEURON, 1)}).fault
    assert (fault.kind, fault.label) == ("missing", 0)


def test_a_check_that_is_cut_short_does_not_agree():
    result = tp.crosscheck(NEURON, against=lambda *_: ({} for _ in count()), time_limit=0.05)
    assert (result.agree, result.fault, result.status) == (False, None, 3)


def test_the_command_reads_what_explain_writes(tmp_path, capsys):
    model, reasons = str(tmp_path / "a.neuron"), str(tmp_path / "reasons.json")
    tp.save(NEURON, model)
    for how_many, status in (["--all"], 0), (["-k", "2"], 1):
        main(["explain", model, *how_many, "-o", reasons])
        assert main(["crosscheck", model, "--against", reasons]) == status
    assert "is missing" in capsys.readouterr().out
    assert tp.crosscheck(NEURON, against=tp.explain(NEURON, k=None)).agree


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print('hello')", "line 1, column 1"),
        ("[]", "expected a function, a dict"),
        ('{"2": []}', "class"),
        ('{"1": {"x0": 1}}', "expected a list of dicts"),
        ('{"1": [["x0"]]}', "reason 1: expected a dict"),
        ('{"1": [{}, {"y": 1}]}', "reason 2: no feature 'y'"),
        ('{"1": [{"x0": 2}]}', "feature 'x0'"),
        ('{"1": [{"x0": [1]}]}', "feature 'x0'"),
        ('{"results": 3}', "must be a list"),
        ('{"results": [{"class": 1}]}', "result 1 needs"),
        ('{"results": [{"class": [], "reasons": []}]}', "class"),
        ('{"results": [{"row": 0, "class": 1, "reasons": []}]}', "about a row"),
        (json.dumps({"results": [{"class": 1, "reasons": []}] * 2}), "two lists"),
    ],
)
def test_a_bad_file(tmp_path, text, message):
    (path := tmp_path / "mine.json").write_text(text)
    with pytest.raises(tp.InputError, match=f"mine.json.*{message}"):
        tp.crosscheck(NEURON, against=path)


def test_it_takes_no_rows_or_claim():
    for more in {"rows": [[0] * 6]}, {"then": 0}:
        with pytest.raises(tp.InputError, match="against cannot be combined"):
            tp.crosscheck(NEURON, against=truth, **more)
