"""`inspect` and `diagram` against brute force and against dd."""

import random
from fractions import Fraction
from itertools import permutations

import dd.autoref
import pytest
from hypothesis import given
from hypothesis import strategies as st

import threshproof as tp
from tests.support import brute, strategies
from threshproof.circuit.lowering import compiled
from threshproof.core.budget import Stopped
from threshproof.model.derived import rounded
from threshproof.queries import class_table
from threshproof.queries.inspect import influences

FINITE = ("binary", "categorical", "int")


@pytest.mark.parametrize("most_inputs", [0, 2**22], ids=["by search", "by enumeration"])
@given(strategies.often_ruled(kinds=(*FINITE, "special")))
def test_what_each_feature_does(most_inputs, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(class_table, "MAX_INPUTS", most_inputs)
        result = tp.inspect(model)
    classes = {point: brute.decide(model, point) for point in brute.allowed(model)}
    weighed = {point: own for point, own in classes.items() if has_weight(model, point)}
    assert result.reasons == [len(brute.class_reasons(model, c)) for c in range(len(model.classes))]
    for index, (feature, facts) in enumerate(zip(model.features, result.features, strict=True)):
        moves = list(moves_of(classes, index))
        if model.rules and not moves and index in compiled(model).used:
            assert (facts.direction, facts.matters) == ("vacuous", None)
            continue
        special = (None, "<unseen>", *feature.special)
        ordered = [m for m in moves if not any(feature.value(code) in special for code in m[:2])]
        rises = [step for old, new, step in ordered if old < new]
        up, down = any(step > 0 for step in rises), any(step < 0 for step in rises)
        assert facts.direction == [["none", "down"], ["up", "both"]][up][down]
        assert facts.matters == any(step for *_, step in moves)
        if weighed and (most_inputs or (model.is_one_test and not model.rules)):
            steps = [bool(step) for *_, step in moves_of(weighed, index)]
            assert facts.influence == (Fraction(sum(steps), len(steps) or 1),) * 2
            for value, share in facts.marginals:
                own = [c for point, c in weighed.items() if point[index] == feature.code(value)]
                assert share == (Fraction(own.count(len(model.classes) - 1), len(own)),) * 2


def has_weight(model, point):
    return not any(f.value(code) in f.absent for f, code in zip(model.features, point, strict=True))


def moves_of(classes, index):
    """For each two points that differ in one feature: its two codes, and how the class moves."""
    for old, new in permutations({point[index] for point in classes}, 2):
        for point, own in classes.items():
            other = (*point[:index], new, *point[index + 1 :])
            if point[index] == old and other in classes:
                yield old, new, classes[other] - own


def test_rounding_widens_the_scores_and_leaves_the_reasons_uncounted():
    tied = tp.Model(tp.Neuron([0, 0], 0).features, [tp.Layer([[2, 2]], [-2], rounding=[1])])
    assert (tp.inspect(tied).scores, tp.inspect(tied).reasons) == ([(-3, 3)], [None, None])
    clear = tp.Model(tied.features, [tp.Layer([[4, 4]], [-2], rounding=[1])])
    assert tp.inspect(clear).reasons == [1, 2]


def test_a_weight_that_is_not_zero_may_never_matter():
    result = tp.inspect(tp.Neuron([4, 4, 1], 6))
    assert (result.never_matter, result.scores) == (["x2"], [(-6, 3)])


@given(strategies.networks())
def test_hidden_units_are_models_of_their_own(model):
    constant = []
    for depth, layer in enumerate(model.layers[:-1]):
        for unit in range(len(layer)):
            probe = tp.Layer([[int(other == unit) for other in range(len(layer))]], [-1])
            twin, part = (
                tp.Model(model.features, [*model.layers[: depth + 1], probe]),
                tp.hidden_unit(model, depth, unit),
            )
            outputs = [brute.decide(twin, point) for point in brute.points(model)]
            assert outputs == [brute.decide(part, point) for point in brute.points(model)]
            constant += [(depth, unit, outputs[0])] * (len(set(outputs)) == 1)
    assert tp.inspect(model).constant_units == constant


@given(
    strategies.neurons() | strategies.models(kinds=FINITE[:2], scores=(1, 2)),
    st.sampled_from(["weight", "input"]),
)
def test_a_diagram_is_right_and_reduced(model, order):
    diagram = tp.diagram(model, order=order)
    for point in brute.points(model):
        node = diagram.root
        while node > 1:
            depth, children = diagram.nodes[node - 2]
            node = children[point[diagram.order[depth]]]
        assert node == brute.decide(model, point)
    assert len(set(diagram.nodes)) == len(diagram.nodes)
    assert all(len(set(children)) > 1 for _, children in diagram.nodes)
    assert diagram.count == sum(brute.decide(model, point) for point in brute.points(model))


@given(strategies.models(kinds=FINITE[:2], scores=(1, 2), rounding=True), st.data())
def test_a_diagram_counts_under_rules_and_rounding(model, data):
    ruled = model.with_rules(data.draw(strategies.conditions(model)))
    for each in (model, ruled) if brute.allowed(ruled) else (model,):
        outcomes = [brute.possible(each, point) for point in brute.allowed(each)]
        diagram = tp.diagram(each)
        assert diagram.counts == (outcomes.count([1]), sum(1 in x for x in outcomes))
        is_doubtful = any(len(brute.possible(model, point)) > 1 for point in brute.points(model))
        assert diagram.stopped == ("rounding" if is_doubtful else None)


@given(
    strategies.often_ruled(kinds=FINITE[:2], rounding=True)
    | strategies.networks(rounding=True)
    | strategies.models(kinds=FINITE[:2], scores=(3, 4), hidden=(0, 1), rounding=True),
    st.sampled_from(["weight", "input"]),
)
def test_a_diagram_of_any_model_is_right_reduced_and_counted(model, order):
    diagram, classes = tp.diagram(model, order=order), range(len(model.classes))
    outcomes = {point: brute.possible(model, point) for point in brute.points(model)}
    for point, possible in outcomes.items():
        node, last = diagram.root, -1
        while node >= len(diagram.leaves):
            depth, children = diagram.nodes[node - len(diagram.leaves)]
            assert depth > last
            node, last = children[point[diagram.order[depth]]], depth
        unsure = model.classes[0] if len(classes) == 2 else None
        assert diagram.leaves[node] == (unsure if possible[1:] else model.classes[possible[0]])
    assert len(set(diagram.nodes)) == len(diagram.nodes)
    assert all(len(set(children)) > 1 for _, children in diagram.nodes)
    counted = [outcomes[point] for point in brute.counted(model)]
    counts = [(counted.count([c]), sum(c in each for each in counted)) for c in classes]
    assert diagram.class_counts == counts
    assert diagram.stopped == ("rounding" if any(x[1:] for x in outcomes.values()) else None)
    assert diagram.to_dot().count("shape=box") == len(
        {
            each[0] if len(each) == 1 else 0 if len(classes) == 2 else None
            for each in outcomes.values()
        }
    )


def test_a_network_past_its_limits_is_refused():
    draw = random.Random(0)

    def network(size):
        hidden = tp.Layer([draw.choices([-1, 1], k=size) for _ in range(15)], [0] * 15)
        return tp.Model(map(tp.Binary, map(str, range(size))), [hidden, tp.Layer([[1] * 15], [-8])])

    for size in (12, 60):
        with pytest.raises(Stopped, match="more than 20 nodes"):
            tp.diagram(network(size), max_nodes=20)
    with pytest.raises(Stopped, match="time limit"):
        tp.diagram(network(60), time_limit=0.05)


@given(neuron=strategies.neurons())
def test_dd_loads_the_same_function(neuron, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dd")
    diagram, manager = tp.diagram(neuron), dd.autoref.BDD()
    (folder / "diagram.json").write_text(diagram.to_dd())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # dd keeps scratch files in the working folder
        [loaded] = manager.load("diagram.json")
    built = manager.false
    for point in brute.points(neuron):
        if brute.decide(neuron, point):
            built |= manager.cube(
                {name: bool(bit) for name, bit in neuron.scope.values(point).items()}
            )
    assert loaded == built


@given(strategies.neurons(), st.integers(-1, 1), st.booleans())
def test_rounding_for_a_diagram_bounds_what_it_changes(neuron, decimals, truncate):
    short = rounded(neuron, decimals, truncate=truncate)
    changed = sum(brute.decide(neuron, p) != brute.decide(short, p) for p in brute.points(neuron))
    assert tp.diagram(neuron, decimals=decimals, truncate=truncate).changed.count == (
        changed,
        changed,
    )


def test_a_diagram_past_its_limit_is_refused():
    with pytest.raises(Stopped, match="more than 20 nodes"):
        tp.diagram(tp.Neuron(range(1, 30), 200), max_nodes=20)


def test_the_influence_of_a_wide_range_is_bounded_by_slices(monkeypatch):
    features = [tp.Numeric("a", 0, 299, "int", [100], missing=True), tp.Numeric("b", 0, 199, "int")]
    model = tp.Model(features, [tp.Layer([[tp.Table([90, 0, -50], 1), 2]], [-300])])
    exact = tp.inspect(model).features
    monkeypatch.setattr(class_table, "MAX_INPUTS", 0)
    for facts, truth in zip(tp.inspect(model).features, exact, strict=True):
        assert facts.influence.lower <= truth.influence.lower <= facts.influence.upper
        assert facts.influence.gap < 0.01


def test_bins_that_undo_a_slope_do_not_hide_its_influence(monkeypatch):
    features = [tp.Numeric("a", 0, 319, "int", range(10, 320, 10)), tp.Binary("b")]
    model = tp.Model(features, [tp.Layer([[tp.Table(range(0, -320, -10), 1), 1]], [-5])])
    truth = tp.inspect(model).features[0].influence.lower
    monkeypatch.setattr(class_table, "MAX_INPUTS", 0)
    lower, upper = tp.inspect(model).features[0].influence
    assert lower <= truth <= upper and upper - lower < 0.02


@given(st.data())
def test_influences_by_bands_hold_the_exact_ones(data):
    bins = sorted(data.draw(st.sets(st.integers(1, 99), max_size=9)))
    missing, slope = data.draw(st.booleans()), data.draw(st.integers(-3, 3))
    scores = [data.draw(st.integers(-9, 9)) - slope * x for x in (*[0] * missing, 0, *bins)]
    features = [tp.Numeric("a", 0, 99, "int", bins, missing), tp.Numeric("b", -4, 4, "int")]
    weights = [tp.Table(scores, slope), data.draw(st.integers(0, 2))]
    model = tp.Model(features, [tp.Layer([weights], [-slope * data.draw(st.integers(0, 9))])])
    truth = tp.inspect(model).features[0].influence.lower
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(class_table, "MAX_INPUTS", 0)
        patch.setattr(influences, "_SLICES", data.draw(st.sampled_from([1, 4, 32])))
        lower, upper = tp.inspect(model).features[0].influence
    assert lower <= truth <= upper


def test_a_float_that_acts_through_bins_has_a_marginal_for_each(monkeypatch):
    model = tp.Model([tp.Numeric("a", 0, 1e15, bins=[5])], [tp.Layer([[tp.Table([-1, 1])]], [0])])
    monkeypatch.setattr(class_table, "MAX_INPUTS", 0)
    assert tp.inspect(model).features[0].marginals == [(0, (0, 0)), (5, (1, 1))]
