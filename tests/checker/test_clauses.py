"""Learnt clauses: true claims get them, and no forged or damaged ones show a false claim."""

import json
import os
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import threshproof as tp
from tests.checker.test_checker import SAVED, corrupted, is_accepted
from tests.support import brute
from tests.support.truth import is_true
from threshproof.checker.claims import digest
from threshproof.checker.clauses import System
from threshproof.checker.gates import Gates, Rejected, Sum
from threshproof.checker.proofs import check_empty, intervals
from threshproof.checker.regions import Region
from threshproof.core.budget import Budget
from threshproof.model.document import to_document
from threshproof.queries.certify import evidence, proofs
from threshproof.queries.certify.clauses import proof_by_clauses

pytest.importorskip("pysat")

CASES = int(os.environ.get("THRESHPROOF_EXAMPLES", "60"))
DOMAINS = [[(0, 1)], [(0, 1)], [(0, 1)], [(-1, 2)], [(-3, -3), (0, 1)], [(2, 2)]]


def tick():
    pass


@pytest.fixture
def clauses_first(monkeypatch):
    monkeypatch.setattr(proofs, "_BRIEF_SECONDS", 0)
    monkeypatch.setattr(evidence, "proof_by_tables", lambda *_: None)


class Question:
    """Random gates over a few whole numbers, with each gate's value at each input."""

    def __init__(self, chance):
        size = chance.randint(2, 6)
        self.domains = [chance.choice(DOMAINS) for _ in range(size)]
        self.gates, self.codes = Gates(["int"] * size, self.domains), []
        for domain in self.domains:
            self.codes.append([code for low, high in domain for code in range(low, high + 1)])
        self.values = {point: {} for point in product(*self.codes)}
        self.centre = chance.choice([None, [chance.choice(codes) for codes in self.codes]])
        self.names, large = [], chance.choice([1, 1, 50, 2**70])

        def weight():
            return chance.choice([-2, -1, 1, 1, 3]) * large + chance.randint(0, large > 1)

        for count in range(chance.randint(3, 10)):
            read = chance.sample(range(size), chance.randint(1, size) if count < 4 else 0)
            slopes = {f: weight() for f in read[1:] or read}
            tables = {f: ((1,), (0, weight())) for f in read[:1] if chance.random() < 0.5}
            links = {name: weight() for name in self.names if chance.random() < 0.7}
            sums = {
                point: sum(slope * point[f] for f, slope in slopes.items())
                + sum(scores[point[f] >= 1] for f, (_, scores) in tables.items())
                + sum(w * on[link] for link, w in links.items())
                for point, on in self.values.items()
            }
            least, strict = chance.choice(list(sums.values())), chance.random() < 0.3
            self.names.append(self.gates.gate(Sum(slopes, tables, links, -least), strict))
            for point, on in self.values.items():
                on[self.names[-1]] = sums[point] >= least + strict
        self.names = list(dict.fromkeys(self.names))
        wanted = {name: chance.random() < 0.5 for name in self.names[-3:]}
        facts = [name if value else self.gates.negation(name) for name, value in wanted.items()]
        self.output, self.wanted = self.gates.at_least(facts), wanted

    def solutions(self, region):
        return [
            point
            for point, on in self.values.items()
            if all(on[name] == value for name, value in self.wanted.items())
            and all(
                any(a <= x <= b for a, b in d) for x, d in zip(point, region.domains, strict=True)
            )
            and (not region.centre or brute.distance(point, region.centre) <= region.radius)
        ]

    def region(self, chance):
        pairs = zip(self.domains, self.codes, strict=True)
        domains = [d if chance.random() < 0.8 else [(chance.choice(c),) * 2] for d, c in pairs]
        return Region(domains, self.centre, chance.randint(0, 3) if self.centre else 0)

    def accepts(self, step, region):
        try:
            check_empty(self.gates, self.output, region, [step], tick)
        except Rejected:
            return False
        return True


def test_every_constraint_holds_at_every_solution_whatever_is_listed():
    met = 0
    for chance in map(random.Random, range(5 * CASES)):
        question = Question(chance)
        region, gates = question.region(chance), question.gates
        found = intervals(gates, question.names, region, question.wanted, {}, tick)
        solutions = question.solutions(region)
        assert found or not solutions
        if not solutions:
            continue
        names = chance.sample(question.names, chance.randint(0, len(question.names)))
        cuts = [
            [f, [str(code) for code in question.codes[f][1:] if chance.random() < 0.6]]
            for f, domain in enumerate(region.domains)
            if domain == question.domains[f]
        ]
        constraints = System(gates, region, found[0], names, cuts).constraints(tick)
        for point in solutions:
            bits = [question.values[point][name] for name in names]
            bits += [point[f] >= int(cut) for f, texts in cuts for cut in texts]
            true = {variable if bit else -variable for variable, bit in enumerate(bits, 1)}
            for literals, degree in constraints:
                met += 1
                assert sum(w * len(alike & true) for w, alike in literals.items()) >= degree
    assert met > 50 * CASES


def damaged(step, chance):
    """The step with some clauses or hints changed, forged, dropped or given every hint."""
    _, names, cuts, learnt = json.loads(json.dumps(step))
    size = len(names) + sum(len(texts) for _, texts in cuts)
    every = " ".join(map(str, [*range(2 * len(names))] * 3))
    for _ in range(chance.randint(0, 2)):
        place, how = chance.randrange(len(learnt)), chance.randrange(6)
        literals = [chance.choice([-1, 1]) * chance.randint(1, size + 1) for _ in range(3)]
        forged = " ".join(map(str, literals[: chance.randint(0, 3)]))
        if how == 0:
            learnt.insert(place, [forged, every])
        elif how == 1:
            learnt[place][0] = forged
        elif how == 2:  # perhaps itself, or a later one
            learnt[place][1] += f" {chance.randrange(2 * size + len(learnt) + 2)} {every}"
        elif how == 3:
            learnt = learnt[:place] + learnt[place + 1 :] or learnt
        elif how == 4:
            learnt = learnt[: place + 1]
        else:
            chance.choice([names, cuts]).reverse()
    return ["clauses", names, cuts, learnt]


def test_clauses_are_found_just_where_there_is_no_solution_and_forgeries_fail():
    seen = Counter()
    for chance in map(random.Random, range(5 * CASES)):
        question = Question(chance)
        region = question.region(chance)
        step = proof_by_clauses(question.gates, question.output, region, Budget())
        assert (step is None) == bool(question.solutions(region))
        assert step is None or question.accepts(step, region)
        if step is None or step[0] != "clauses":
            continue
        seen["learnt"] += len(step[3]) > 1
        for other in (question.region(chance) for _ in range(6)):
            is_false = bool(question.solutions(other))
            for _ in range(5):
                seen[is_false, question.accepts(damaged(step, chance), other)] += 1
    assert not seen[True, True]
    assert min(seen[True, False], seen[False, True], 20 * seen["learnt"]) > CASES


def test_a_clause_cannot_rest_on_itself_and_the_last_must_be_empty():
    gates = Gates(["int"], [[(0, 1)]])
    name, region = gates.gate(Sum({0: 1}, {}, {}, -1)), Region(gates.domains)
    for learnt, objection in [
        ([["", "2"]], "no earlier constraint"),
        ([["", "0 1 0 1"]], "does not follow"),
        ([["1", "0"]], "do not end in a contradiction"),
        ([], "do not end in a contradiction"),
    ]:
        with pytest.raises(Rejected, match=objection):
            check_empty(gates, name, region, [["clauses", [name], [], learnt]], tick)


def network(seed):
    generator = np.random.default_rng(seed)
    features = [tp.Numeric(f"n{i}", 0, 3, "int") for i in range(3)]
    features += [tp.Binary("b"), tp.Binary("c")]
    layers, inputs = [], generator.integers(0, [4, 4, 4, 2, 2], (50, 5))
    for units in (7, 6, 1):  # each is on about half of the time
        weights = generator.integers(-2, 3, (units, inputs.shape[1]))
        biases = -np.median(inputs @ weights.T, axis=0).astype(int)
        layers.append(tp.Layer(weights.tolist(), biases.tolist()))
        inputs = (inputs @ weights.T + biases >= 0).astype(int)
    model = tp.Model(features, layers)
    return model.with_rules("n0 + n1 <= 5") if seed % 3 == 0 else model


def answers(model, row):
    results = [tp.robustness(model, row), tp.robustness(model, row, norm="inf")]
    results += [tp.explain(model, row, k=None, epsilon=1), tp.explain(model, row, flips=2)]
    results += [tp.explain(model, row, epsilon=2, flips=2), tp.explain(model, row)]
    fixed = results[-1].reasons[0]
    return [*results, tp.verify(model, fixed or None, then=results[-1].label, count=False)]


@pytest.mark.usefixtures("clauses_first")
def test_each_claim_takes_clauses_and_no_damage_gets_a_false_one_accepted():
    with_clauses, outcomes = set(), Counter()
    for seed in range(9, 9 + max(CASES // 15, 3)):
        model, chance = network(seed), random.Random(seed)
        row = model.scope.values(chance.choice(brute.allowed(model)))
        certificate, saved = tp.certify(model, answers(model, row)), to_document(model)
        assert not certificate["uncertified"]
        for claim in certificate["claims"]:
            assert is_true(model, claim)
            if '"clauses"' in json.dumps(claim):
                with_clauses.add((claim["kind"], "within" in claim))
            stated = {key: part for key, part in claim.items() if not key.startswith("proof")}
            for attempt in range(8):
                forged = claim | corrupted(stated, chance) if attempt else corrupted(claim, chance)
                outcomes[accepted := is_accepted(saved, forged)] += 1
                assert not accepted or is_true(model, forged), forged
    kinds = {(kind, False) for kind in ("flips", "epsilon", "reasons", "property")}
    assert with_clauses == kinds | {("reasons", True)}
    assert outcomes[False] > outcomes[True] > 0


def test_an_epsilon_keeps_special_values_and_no_larger_one_is_accepted():
    features = [
        tp.Numeric("n", 0, 6, "int", missing=True, special=[-2]),
        tp.Binary("b", (10, 13)),
        tp.Categorical("c", [1, 2, 3]),
        tp.Numeric("m", -2, 2, "int"),
    ]
    refused = 0
    for chance in map(random.Random, range(CASES // 2)):
        n, b, m, bias, *scores = (chance.randint(-4, 4) for _ in range(7))
        model = tp.Model(
            features, [tp.Layer([[tp.Table([0, 0], n), b, tp.Table(scores), m]], [bias])]
        )
        row = model.scope.values(chance.choice(brute.allowed(model)))
        results = [tp.robustness(model, row, norm="inf"), tp.explain(model, row, epsilon=3)]
        certificate = tp.certify(model, results)
        assert not certificate["uncertified"]
        assert all(is_true(model, claim) for claim in certificate["claims"])
        claim = certificate["claims"][0]
        if claim["lower"]:  # it is the least epsilon that alters the class
            larger = str(Fraction(claim["lower"]) + Fraction(1, 100))
            assert not is_accepted(to_document(model), claim | {"lower": larger})
            refused += 1
    assert refused > CASES // 10


def test_the_printed_epsilon_is_exact_between_two_floats():
    model = tp.Model([tp.Numeric("x", 0, 1, "float32")], [tp.Layer([[4]], [-3])])
    certificate = tp.certify(model, tp.robustness(model, [0.5], norm="inf"))
    [claim], saved = certificate["claims"], to_document(model)
    assert is_accepted(saved, claim | {"lower": "0.25"})
    assert not is_accepted(saved, claim | {"lower": "0.25000000000000000001"})
    checked = tp.check(model, certificate | {"claims": [claim | {"lower": "1/4", "witness": None}]})
    assert checked.claims == [
        "moving each number by less than 0.25, with categories and special values kept, "
        "cannot alter class 0 of the row ('x' is 0.5)"
    ]


def test_a_witness_outside_the_limits_shows_no_reason_to_be_minimal():
    model = tp.Model([tp.Numeric("x", 0, 9, "int")], [tp.Layer([[1]], [-4])])
    [claim] = tp.certify(model, tp.explain(model, [5], epsilon=2))["claims"]
    assert claim["within"] == {"x": [["3", "7"]]}
    assert not is_accepted(to_document(model), claim | {"within": {"x": [["4", "7"]]}})


def test_the_saved_clauses_check_and_no_older_version_takes_what_is_new():
    model = tp.load(SAVED / "network-v3.json")
    certificate = json.loads((SAVED / "network-certificate-v3.json").read_text())
    checked = tp.check(model, certificate)
    assert checked.accepted
    assert len(checked.claims) == 7
    for version, claim in product((1, 2), certificate["claims"]):
        head = {"version": version, "model": digest(to_document(model), version)}
        assert "within" in claim or claim["kind"] == "epsilon" or '"clauses"' in json.dumps(claim)
        with pytest.raises(tp.InputError, match="not a certificate"):
            tp.check(model, certificate | head | {"claims": [claim]})
