"""Printed numbers are short, and mean what they stand for when they are read back."""

import json
import re

import numpy as np
import pytest

import threshproof as tp
from threshproof.conditions.parser import parsed
from threshproof.core.decimals import between, decimal, spoken, typed
from threshproof.model.binding import bind

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64"])


def after(number, way):
    return np.nextafter(number, type(number)(way * np.inf))


def samples(dtype):
    """Round numbers with their neighbours, and any bits at all."""
    kind, chance = np.dtype(dtype).type, np.random.default_rng(0)
    rounds = [0, 0.1, 3, 6.5, -19.5, 1e-5, 2**24, 2**-20, 1e16, 1e22, 7.038531e-26, 3e38]
    numbers = [x for r in map(kind, rounds) for x in (after(r, -1), r, after(r, 1))]
    numbers += [
        x for x in np.frombuffer(chance.bytes(800), kind) if abs(x) < np.finfo(kind).max / 2
    ]
    return [(number, typed(float(number), dtype)) for number in numbers]


def read(text, dtype):
    """One number, or the first or last of a range."""
    *words, digits = text.split()
    number = np.dtype(dtype).type(digits)
    return after(number, 1 if "above" in words else -1) if words else number


def read_range(text, dtype):
    if match := re.fullmatch(r"from (.+) to (.+)", text):
        return read(match[1], dtype), read(match[2], dtype)
    end = read(re.sub(" or (more|less)", "", text), dtype)
    return (end, None) if text.startswith("above") or text.endswith("more") else (None, end)


@DTYPES
def test_a_number_reads_back_and_is_as_short_as_numpy_makes_it(dtype):
    for number, value in samples(dtype):
        assert read(decimal(value), dtype) == read(spoken(value), dtype) == number
        assert json.loads(json.dumps(value)) == float(number)
        digits = len(re.sub(r"e.*|\D", "", decimal(value)).strip("0"))
        assert digits <= len(re.sub(r"e.*|\D", "", np.format_float_scientific(number))) + (
            abs(number) < 1e-25 or abs(number) > 2**24  # where two readers may differ
        )


@DTYPES
def test_a_range_reads_back(dtype):
    pairs = sorted(samples(dtype))
    for (low, first), (high, last) in zip(pairs, pairs[2:], strict=False):
        assert read_range(between(first, last), dtype) == (low, high)
        assert read_range(between(first, None), dtype) == (low, None)
        assert read_range(between(None, last), dtype) == (None, high)


@DTYPES
def test_the_sentences_of_a_card(dtype):
    kind, largest = np.dtype(dtype).type, float(np.finfo(dtype).max)
    bins = [0.1, float(after(kind(3), 1)), 10.5, 19.5]
    features = [tp.Numeric("x", -largest, largest, dtype, bins), tp.Numeric("y", 0, largest, dtype)]
    model = tp.Model(features, [tp.Layer([[tp.Table([-1, -1, 1, -1, 1]), 0]], [0])])
    texts = [tp.explain(model, [x, 0], widen=True).sentence() for x in (0, 5, 11, 20)]
    assert texts == [
        "x is 3 or less",
        "x is from above 3 to below 10.5",
        "x is from 10.5 to below 19.5",
        "x is 19.5 or more",
    ]
    found = tp.robustness(model, [0, 0])
    assert str(found.scope) == "This assumes x to be any number and y to be 0 or more."
    assert found.witness == {"x": 4}
    assert tp.explain(model, [5, 0], why_not=True).witnesses == [{"x": 0}]
    assert tp.explain(model)[0].reason == {"x": 0}
    reasons = [each["x"] for each in tp.explain(model, k=6)[0].reasons]
    assert len(set(reasons)) == 6 and not model.predict([[x, 0] for x in reasons]).any()
    assert "below 0.1: 0, from 0.1 to 3: 0, from above 3 to below 10.5: 1" in str(tp.inspect(model))
    ruled = model.with_rules("x < -2.25 or x > 3")
    assert tp.robustness(ruled, [5, 0]).witness == {"x": -3}


def test_a_float_next_to_a_round_number():
    found = tp.explain(tp.Model([tp.Numeric("x", 0, 9)], [tp.Layer([[1]], [-7])]), [6.5 - 2**-50])
    assert found.sentence() == "x is just below 6.5"


def test_a_float32_is_short_in_every_sentence_and_exact_in_json():
    model = tp.Model([tp.Numeric("x", 0.1, 0.9, "float32")], [tp.Layer([[-1]], [0.5])])
    found, claim = tp.explain(model, [0.1], top=1), tp.verify(model, "x <= 0.1", then=0)
    for result in (found, claim, tp.robustness(model, [0.8]), tp.recourse(model, [0.8])):
        assert not re.search(r"\d{8}", str(result))
    assert json.loads(json.dumps(found.to_json()))["reasons"] == [{"x": float(np.float32(0.1))}]
    assert str(claim).startswith("Refuted: if x <= 0.1,")


@DTYPES
def test_a_condition_reads_back(dtype):
    model = tp.Model([tp.Numeric("x", 0, 1, dtype)], [tp.Layer([[1]], [0])])
    for number, _ in samples(dtype):
        condition = bind(tp.col("x") < float(number), model.scope)
        assert bind(parsed(str(condition)), model.scope) == condition and len(str(condition)) < 30


def test_the_checker_names_the_round_end_of_a_bin():
    feature = tp.Numeric("x", 0, 9, bins=[float(after(np.float64(3), 1)), 6.5])
    model = tp.Model([feature], [tp.Layer([[tp.Table([-1, 1, -1])]], [0])])
    checked = tp.check(model, tp.certify(model, tp.explain(model, [4], widen=True)))
    assert "'x' is from above 3 to below 6.5" in checked.claims[0]
