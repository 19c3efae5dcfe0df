"""Reasons with a precision, on models whose true precision is known by listing every input."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.cli import main
from threshproof.core.axes import Axis
from threshproof.core.budget import Limit, Stopped
from threshproof.queries.explain import completions, sampled
from threshproof.rows.distributions import Marginal
from threshproof.rows.sampling import Sampler


class Small:
    """A network of step units over bits, with the class of every input worked out in numpy."""

    def __init__(self, seed, inputs=12):
        random = np.random.default_rng(seed)
        first, last = random.integers(-3, 4, (inputs, 7)), random.integers(-3, 4, (7, 3))
        biases = -(first.sum(axis=0) // 2)
        self.model = tp.from_arrays(
            [first, last], [biases, [0, 0, 0]], activation="step", domain="binary"
        )
        self.inputs = (np.arange(2**inputs)[:, None] >> np.arange(inputs) & 1).astype(np.int8)
        self.classes = ((self.inputs @ first + biases >= 0) @ last).argmax(axis=1)
        self.row = self.inputs[random.integers(2**inputs)]

    def precision(self, why, on=0.5):
        is_alike = (self.inputs == self.row)[:, why.mask].all(axis=1)
        masses = np.where(self.inputs[is_alike], on, 1 - on).prod(axis=1)
        return masses @ (self.classes[is_alike] == why.label) / masses.sum()


@pytest.fixture
def no_counting(monkeypatch):
    monkeypatch.setattr(completions, "_MOST_COUNTED", 1)


@given(
    strategies.models(kinds=("binary", "categorical", "int"), hidden=(0, 1, 2)),
    st.sampled_from([0.5, 0.9, 1]),
    st.data(),
)
def test_few_inputs_are_counted_whatever_the_layers_and_rules(model, precision, data):
    if data.draw(st.booleans()):
        model = model.with_rules(data.draw(strategies.conditions(model)))
    if not (allowed := brute.allowed(model)):
        return
    point = data.draw(st.sampled_from(allowed))
    why = tp.explain(model, model.scope.values(point), precision=precision)
    [kept] = brute.positions(model, why.reasons)
    classes = [brute.decide(model, p) for p in allowed if all(p[f] == point[f] for f in kept)]
    share = Fraction(classes.count(brute.decide(model, point)), len(classes))
    assert precision <= why.precision.lower <= share <= why.precision.upper
    assert why.confidence is None and "estimate" not in str(why)


@pytest.mark.parametrize("confidence", [0.7, 0.999999])
def test_estimates_are_wrong_no_more_often_than_they_say(no_counting, monkeypatch, confidence):
    monkeypatch.setattr(sampled, "_EXPECTED_MISSES", (50, 50))
    wrong = []
    for seed in range(30):
        monkeypatch.setattr(sampled, "SEED", seed)
        small = Small(seed)
        on = dict.fromkeys(small.model.names, 0.3)
        why = tp.explain(
            small.model, small.row, precision=0.8, confidence=confidence, distribution=on
        )
        if why.confidence:
            assert why.confidence == confidence and why.precision.lower >= 0.8
            wrong.append(small.precision(why, 0.3) < why.precision.lower)
    assert len(wrong) > 20 and np.mean(wrong) <= 1 - confidence


def test_many_tries_share_the_error(no_counting, monkeypatch):
    """The empty set has the precision 3/4, and is put forward for 0.751 again and again.

    If each test were allowed the whole error, nearly every seed would end in a false claim.
    """
    first = [[1, -1], [1, -1]]
    model = tp.from_arrays([first, [[1], [0]]], [[-1, 0], [-1]], activation="step", domain="binary")
    monkeypatch.setattr(sampled, "_EXPECTED_MISSES", (50, 50))
    monkeypatch.setattr(sampled.Search, "_propose", lambda *_: (list(range(40)), 0))
    monkeypatch.setattr(sampled.Search, "_features", lambda *_: [])
    claims = 0
    for seed in range(100):
        monkeypatch.setattr(sampled, "SEED", seed)
        claims += bool(tp.explain(model, [1, 1], precision=0.751, confidence=0.7).confidence)
    assert 5 <= claims <= 30


def test_a_reason_shrinks_as_time_allows_and_always_holds(no_counting, monkeypatch):
    small, misses, sizes = Small(2, inputs=16), completions.Completions.misses, []

    def until_time_is_up(*arguments):
        if next(left, None) is None:
            raise Stopped(Limit.TIME)
        return misses(*arguments)

    monkeypatch.setattr(completions.Completions, "misses", until_time_is_up)
    for batches in range(100):
        left = iter(range(batches))
        why = tp.explain(small.model, small.row, precision=0.7)
        assert small.precision(why) >= why.precision.lower >= 0.7
        sizes.append(len(why.reason))
        if not why.stopped:
            break
    assert sizes == sorted(sizes, reverse=True) and sizes[0] == 16 > sizes[-2] > sizes[-1]


def test_a_test_draws_after_its_reason_is_chosen(no_counting, monkeypatch):
    seen, misses = [], completions.Completions.misses

    def spy(self, kept, draws, budget):
        seen.append(draws.tobytes())
        return misses(self, kept, draws, budget)

    monkeypatch.setattr(completions.Completions, "misses", spy)
    small = Small(1)
    why = tp.explain(small.model, small.row, precision=0.9)
    fresh = [draws for draws in seen[::-1] if seen.count(draws) == 1]
    cases = sum(map(len, fresh)) // (8 * len(small.row))
    assert seen[-1] == fresh[0] and cases >= why.samples


def test_an_estimate_says_so_everywhere_and_has_no_certificate():
    small = Small(3, inputs=19)
    why = tp.explain(small.model, small.row, precision=0.6)
    assert why.confidence == 0.999999 and small.precision(why) >= why.precision.lower >= 0.6
    assert "estimated" in str(why) and "not a proof" in str(why) and "proved" not in str(why)
    assert why.to_json()["confidence"] == why.records()[0]["confidence"] == 0.999999
    assert not tp.certify(small.model, why)["claims"]
    assert str(tp.explain(small.model, small.row, precision=0.6)) == str(why)
    for options in ({"precision": 1}, {"precision": 0.6, "time_limit": 0}):
        sure = tp.explain(small.model, small.row, **options)
        assert sure.confidence is None and small.precision(sure) == pytest.approx(1)


def test_samples_keep_to_the_rules(no_counting):
    names = [tp.col(name) for name in ("x0", "x1")]
    first = [[1, 0], [-1, 0], [0, 1]]
    model = tp.from_arrays([first, [[1], [0]]], [[0, -1], [-1]], activation="step", domain="binary")
    assert tp.explain(model, [1, 1, 1], precision=0.9).reason
    assert tp.explain(model.with_rules(names[0] >= names[1]), [1, 1, 1], precision=0.9).reason == {}


@pytest.mark.parametrize("options", [{"precision": 0.9, "confidence": 1}, {"confidence": 0.9}])
def test_a_bad_confidence(options):
    with pytest.raises(tp.InputError, match="confidence"):
        tp.explain(tp.Neuron([1, 1], 1), [1, 1], **options)


@pytest.mark.parametrize(
    ("start", "dtype"), [(0, "int"), (-(2**70), "int"), (0, "float32"), (0, "float64")]
)
def test_draws_follow_their_marginal(start, dtype):
    pieces = (start, start, Fraction(1, 4)), (start + 2, start + 5, Fraction(3, 4))
    axis = Axis(((start, start + 5),), dtype)
    [codes] = Sampler([Marginal(pieces)], [axis]).draw(4000, np.random.default_rng(0))
    assert all(axis.has(Fraction(code)) for code in codes[:200])
    steps = np.array([float(code - start) for code in codes])
    assert (steps == 0).mean() == pytest.approx(0.25, abs=0.03) and steps[steps > 0].min() >= 2
    assert steps[steps > 0].mean() == pytest.approx(3.5, abs=0.07)


@pytest.mark.parametrize(("order", "shape"), [("CHW", (3, 6, 8)), ("HWC", (6, 8, 3))])
def test_a_reason_on_a_colour_image_is_a_picture_of_whole_pixels(order, shape):
    random = np.random.default_rng(0)
    first = tp.Convolution(random.integers(-3, 4, (2, 3, 3, 3)), (3, 6, 8), order=order)
    layers = [first, random.integers(-3, 4, (48, 3))]
    model = tp.from_arrays(layers, [[0, 0], [0, 0, 0]], activation="sign", domain=(-1.0, 1.0))
    image = random.uniform(-1, 1, shape)
    why = tp.explain(model, image, precision=0.9)
    by_channel = np.moveaxis(why.mask, shape.index(3), 0)
    assert why.mask.shape == shape and (by_channel == by_channel[0]).all()
    assert [f"x{place}" for place in np.flatnonzero(why.mask)] == sorted(
        why.reason, key=model.names.index
    )
    assert f"{by_channel[0].sum()} of the 48 pixels" in str(why) and len(str(why)) < 400
    others = np.where(why.mask, image, random.uniform(-1, 1, (2000, *shape)))
    assert (model.predict(others) == why.label).mean() > 0.89
    whole, kept = (axes.images[0].get_array() for axes in why.plot().axes)
    assert np.allclose(whole, (np.moveaxis(image, shape.index(3), 2) + 1) / 2)
    assert ((whole == kept).all(axis=2) == by_channel[0]).all()


def test_a_model_that_reads_no_image_needs_a_size():
    why = tp.explain(tp.Neuron([1, 5, 1, 1, 1, 1], 5), [1] * 6)
    assert why.mask.tolist() == [False, True, False, False, False, False]
    assert not why.plot().axes[0].images
    assert why.plot(image=(3, 2)).axes[1].images[0].get_array().shape == (2, 3, 3)


def test_the_command_draws_and_prints(tmp_path, capsys):
    tp.save(tp.Neuron(np.cos(np.arange(784)), 0), model := tmp_path / "model.json")
    np.save(rows := tmp_path / "rows.npy", np.eye(2, 784, dtype=int))
    picture, options = tmp_path / "why.png", ["--precision", "0.9", "--confidence", "0.99"]
    assert main(["explain", str(model), str(rows), *options, "-o", str(picture)]) == 0
    assert picture.read_bytes().startswith(b"\x89PNG") and "784 pixels" in capsys.readouterr().out


def test_a_rule_on_two_features_leaves_the_weightiest_first():
    model = tp.Neuron([1] * 29 + [100], 50).with_rules(tp.col("x0") >= tp.col("x1"))
    assert tp.explain(model, [1] * 30, precision=0.8).reason == {"x29": 1}


def test_long_weights_are_still_ranked():
    first = [[1, 0]] * 29 + [[0, 1]]
    layers, biases = [first, [[1], [2**60]]], [[-14, -1], [-(2**59)]]
    model = tp.from_arrays(layers, biases, activation="step", domain="binary")
    assert tp.explain(model, [1] * 30, precision=0.8).reason == {"x29": 1}
