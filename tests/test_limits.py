"""Limits hold, and extreme numbers get an answer. A clock that is wound on stands in for time."""

import itertools
import json
import time
from fractions import Fraction

import numpy as np
import pytest

import threshproof as tp
from threshproof.circuit import units
from threshproof.cli import main
from threshproof.formats import neuron_file
from threshproof.model import budget
from threshproof.model.errors import UnknownVerdictError
from threshproof.results.base import Unanswered

WEIGHTS = np.random.default_rng(0).normal(size=3000)
WIDE = tp.Neuron(WEIGHTS, WEIGHTS.sum() / 2)


@pytest.fixture
def readings(monkeypatch):
    """Each look at the clock takes a millisecond. Yields a function that counts them."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
    return ticks.__next__


def test_a_ball_too_large_to_index_is_refused_before_it_fills_memory(monkeypatch):
    monkeypatch.setattr("threshproof.search.network.sum_tables._SIZE_BITS", 2**20)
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
    assert main(["explain", "m.json", "rows.csv", "--time-limit", "9", *form]) == 3
    text = (tmp_path / "out.csv").read_text() if "-o" in form else capsys.readouterr().out
    assert 10_000 < text.count("time limit") < 12_000
    assert "--json" not in form or len(json.loads(text)["results"]) == 20_000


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
