"""Limits hold, and extreme numbers get an answer. A clock that is wound on stands in for time."""

import itertools
import json
import time
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest

import threshproof as tp
from threshproof.circuit import conditions
from threshproof.circuit import layers as units
from threshproof.circuit.blocks import Block
from threshproof.cli import main, printing
from threshproof.core import budget
from threshproof.core.axes import Axis
from threshproof.core.budget import Limit
from threshproof.core.errors import UnknownVerdictError
from threshproof.display.tables import as_csv
from threshproof.formats import neuron_file
from threshproof.model import alignment
from threshproof.model.derived import score_of
from threshproof.queries.recourse.by_knapsack import SumKnapsack
from threshproof.results.base import OnDemand, Results, Unanswered
from threshproof.results.robustness import Unreached

WEIGHTS = np.random.default_rng(0).normal(size=3000)
WIDE = tp.Neuron(WEIGHTS, WEIGHTS.sum() / 2)


@pytest.fixture
def readings(monkeypatch):
    """Each look at the clock takes a millisecond. Yields a function that counts them."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
    return ticks.__next__


def test_a_ball_too_large_to_index_is_refused_before_it_fills_memory(monkeypatch):
    monkeypatch.setattr("threshproof.network.sum_tables._SIZE_BITS", 2**20)
    results = tp.bounds(WIDE, around=[0] * 3000, flips=1200)
    assert [(r.stopped, r.probability) for r in results] == [("size limit", (0, 1))] * 2


def test_the_distribution_of_flips_stops_at_its_limit(readings):
    result = tp.robustness(WIDE, time_limit=0.05)
    assert result.stopped == "time limit" and readings() < 200


def test_a_partial_distribution_of_flips_holds_the_true_one(readings):
    neuron = tp.Neuron(range(1, 13), 40)
    truth = tp.robustness(neuron, time_limit=1e6)
    for seconds in (0.001, 0.02, 0.05):
        part = tp.robustness(neuron, time_limit=seconds)
        assert part.stopped and part.mean.lower <= truth.mean.lower <= part.mean.upper
        for ours, true in zip(part.shares, truth.shares, strict=True):
            assert ours.count.lower <= true.count.lower <= ours.count.upper


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, **limit: tp.explain(model, [0] * 3000, **limit),
        lambda model, **limit: tp.recourse(model, [0] * 3000, **limit),
        lambda model, **limit: tp.verify(model, then=1, **limit),
        tp.inspect,
        tp.crosscheck,
    ],
)
def test_preparing_a_large_model_is_cut_off(ask, monkeypatch):
    monkeypatch.setattr(budget, "_STRIDE", 100)
    monkeypatch.setattr(budget, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(units, "Gate", None)  # it must stop before the first unit is whole
    result = ask(WIDE.replace(), time_limit=0)
    assert (result.stopped, result.status) == ("time limit", 3)


def test_no_answer_is_not_a_true_one():
    with pytest.raises(UnknownVerdictError):
        bool(Unanswered(stopped="time limit"))


@pytest.mark.parametrize("form", [[], ["--json"], ["-o", "out.csv"]])
def test_the_limit_covers_printing_a_batch(form, tmp_path, monkeypatch, capsys, readings):
    monkeypatch.chdir(tmp_path)
    tp.save(tp.Neuron([3, 2, -4], 1), "m.json")
    (tmp_path / "rows.csv").write_text("x0,x1,x2\n" + "1,1,0\n" * 20_000)
    assert main(["explain", "m.json", "rows.csv", "--time-limit", "0.3", *form]) == 3
    text = (tmp_path / "out.csv").read_text() if "-o" in form else capsys.readouterr().out
    assert 9_000 < text.count("time limit") < 12_000
    assert "--json" not in form or len(json.loads(text)["results"]) == 20_000


@pytest.mark.parametrize("ids", [None, ["=A", "b,\r\nc", "", *range(297)]])
@pytest.mark.parametrize("blank", [Unanswered, Unreached])
@pytest.mark.parametrize("looks", [1, 3, 99])
def test_a_batch_that_is_cut_short_reads_as_one_with_unanswered_rows(
    ids, blank, looks, readings, monkeypatch
):
    """Rows after the cut are not even built. A late bad row brings a new column."""
    monkeypatch.setattr(printing, "_LINE_SECONDS", 0)
    monkeypatch.setattr(printing, "_LEAST_SECONDS", 0)
    model = tp.Model([tp.Numeric("x", 0, 9, "int", inferred=True)], [tp.Layer([[1]], [-5])])
    rows = pd.DataFrame({"x": [3] * 20 + [99] * 20 + ["bad"] + [7] * 259}, index=ids)
    answers = list(tp.explain(model, rows, time_limit=1e6))
    shown = 20 * looks
    left = [blank(row=n, id=ids and ids[n], stopped=Limit.TIME) for n in range(shown, 300)]
    whole = Results(answers[:shown] + left)
    some = OnDemand(answers[:shown].__getitem__, 300)

    def cut():
        batch = Results(some, is_by_row=True, ids=ids)
        deadline = time.monotonic() + (looks + 1.5) / 1000
        return printing.BatchText(batch, blank(stopped=Limit.TIME), deadline)

    assert cut().as_csv() == as_csv(whole.records())
    assert cut().as_json({"certificate": None}) == (
        json.dumps(whole.to_json() | {"certificate": None}) + "\n"
    )
    text = cut()
    assert (text.as_sentences(), text.status) == (f"{whole}\n", whole.status)
    assert len(text.errors) == (looks > 2)


def card(bins, shift):
    features = [tp.Numeric(x, 0, 1e6, bins=[7.0 * i + shift for i in range(bins)]) for x in "uvw"]
    return tp.Model(features, [tp.Layer([[tp.Table(range(bins + 1))] * 3], [-2 * bins])])


def counted(monkeypatch, owner, name):
    """Each call of a function now takes a millisecond, and nothing else takes any time."""
    calls, function = [], getattr(owner, name)

    def slow(*arguments, **options):
        calls.append(None)
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, slow)
    monkeypatch.setattr(time, "monotonic", lambda: len(calls) / 1000)
    return calls


def test_aligning_thousands_of_bins_is_cut_off(monkeypatch):
    first, second = card(2000, 1), card(2000, 2)
    calls = counted(monkeypatch, alignment, "score_of")
    assert tp.diff(first, second, time_limit=0.2).stopped == "time limit" and len(calls) < 1500


def test_a_score_is_found_without_reading_every_bin(monkeypatch):
    model = card(2000, 1.5)
    calls = counted(monkeypatch, Fraction, "_richcmp")
    assert score_of(model.features[0], model.layers[0].weights[0][0], 700) == 100
    assert len(calls) < 30


@pytest.mark.parametrize(
    "ask", [tp.explain, tp.inspect, partial(tp.verify, ignores="u"), tp.bounds, tp.crosscheck]
)
def test_splitting_thousands_of_bins_is_cut_off(ask, monkeypatch):
    model = card(4000, 1)
    calls = counted(monkeypatch, Axis, "below")
    ask(model, time_limit=0.2)
    assert len(calls) < 3000


@pytest.mark.parametrize("label", [None, 999])
def test_recourse_stops_between_a_thousand_classes(label, monkeypatch):
    scores = tp.Layer([[2 * c] for c in range(1000)], [-c * c for c in range(1000)])
    model = tp.Model([tp.Numeric("x", 0, 999, "int")], [scores])  # the class is x
    calls = counted(monkeypatch, SumKnapsack, "best")
    result = tp.recourse(model, [0], label=label, time_limit=0.02)
    assert (result.stopped, result.smallest) == ("time limit", False) and len(calls) <= 21


@pytest.mark.parametrize("ask", [tp.explain, tp.recourse, tp.reason_matrix])
def test_preparing_thousands_of_rules_is_cut_off(ask, monkeypatch):
    pairs = itertools.islice(itertools.combinations(range(100), 2), 4000)
    rules = [(tp.col(f"x{a}") == 0) | (tp.col(f"x{b}") == 0) for a, b in pairs]
    model = tp.Neuron(range(1, 101), 150).with_rules(*rules)
    calls = counted(monkeypatch, conditions, "codes_among")
    ask(model, [0] * 100, time_limit=0.2)
    assert len(calls) < 2000


def test_ordering_the_features_of_a_large_network_is_cut_off(monkeypatch):
    chance = np.random.default_rng(0)
    weights = [chance.choice([-1, 1], shape) for shape in ((3000, 2000), (2000, 1))]
    model = tp.from_arrays(weights, [np.zeros(2000), [0]], activation="step", domain="binary")
    calls = counted(monkeypatch, Block, "changes")
    result = tp.explain(model, [0] * 3000, time_limit=0.002)
    assert (result.stopped, len(result.reason)) == ("time limit", 3000) and len(calls) <= 2


def test_too_many_weights_are_refused_before_any_is_read(monkeypatch, tmp_path):
    monkeypatch.setattr(neuron_file, "MAX_FEATURES", 2)
    (tmp_path / "m.neuron").write_text("size: 3\nweights: 1 nonsense 1\nthreshold: 1\n")
    with pytest.raises(tp.InputError, match="line 2: weights: there are 3; the limit is 2"):
        tp.load(tmp_path / "m.neuron")


def test_a_range_past_any_float_is_counted():
    model = tp.Model([tp.Numeric("x", 0, 10**400, "int")], [tp.Layer([[1]], [-(10**399)])])
    found = tp.bounds(model)[1]
    assert found.count.lower <= 9 * 10**399 + 1 <= found.count.upper and not found.stopped


def test_the_smallest_range_has_a_recourse():
    model = tp.Model([tp.Numeric("x", 0, 5e-324)], [tp.Layer([[1]], [-5e-324])])
    assert tp.recourse(model, [0.0]).changes == {"x": 5e-324}


def test_more_inputs_than_a_float_can_count():
    wide = [tp.Numeric(f"a{i}", 0, 10**6, "int") for i in range(52)]
    model = tp.Model([*wide, tp.Numeric("y", 0, 10)], [tp.Layer([[1] * 53], [-26 * 10**6])])
    assert tp.inspect(model, time_limit=0.2).scores[0].lower == Fraction(-26 * 10**6)
    with pytest.raises(tp.InputError, match="give rows"):
        tp.robustness(model)
