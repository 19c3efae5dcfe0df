"""No damage to a certificate or a model gets a false claim accepted, or a false line printed."""

import copy
import json
import random
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import threshproof as tp
from tests.support import brute, special_models
from tests.support.truth import is_true
from threshproof import checker
from threshproof.checker.claims import Checker, digest
from threshproof.checker.gates import Rejected
from threshproof.checker.shapes import Malformed
from threshproof.checker.wording import short
from threshproof.formats.document import read_json
from threshproof.model.document import to_document
from threshproof.model.source import Source

SAVED = Path(__file__).parents[1] / "saved"
OTHER_TYPES = [True, False, 1, 0.5, "1", "12", None, [], ["1", "2"], [[]], {}, {"1": "2"}]


def forged(model, *claims):
    return tp.certify(model, []) | {"claims": list(claims)}


def is_accepted(document, claim):
    """Whether the checker takes a claim about a model file, under a digest made to match."""
    head = {"format": "threshproof-certificate", "version": 3, "uncertified": []}
    try:
        claims, _ = Checker(document).read(head | {"model": digest(document), "claims": [claim]})
        return bool(list(claims))
    except (Malformed, Rejected):
        return False


def specimens(seed):
    """Small models with a certificate of each kind."""
    generator = np.random.default_rng(seed)

    def numbers(*shape):
        return generator.integers(-4, 5, shape)

    neuron = tp.Neuron(numbers(5), 0)
    network = tp.from_arrays(
        [numbers(7, 3), numbers(3, 3)], [numbers(3), numbers(3)], activation="step", domain="binary"
    )
    features = [
        tp.Categorical("c", "abc"),
        tp.Numeric("n", 0, 5, "int", [3]),
        tp.Numeric("m", 0, 6, "int"),
        tp.Binary("b"),
    ]
    rows = [[tp.Table(numbers(3)), tp.Table(numbers(2), 1), *numbers(2)]]
    table = tp.Model(features, [tp.Layer(rows, numbers(1), rounding=[seed % 2])])
    for model in (neuron, network, table, table.with_rules("n + m <= 8")):
        row = model.scope.values(random.Random(seed).choice(brute.allowed(model)))
        first, second = model.names[-2:]
        results = [tp.explain(model, row, k=k) for k in (1, None)]
        results += [tp.robustness(model, row), tp.recourse(model, row, frozen=model.names[1:])]
        results += [
            tp.verify(model, f"{first} + {second} >= 2", then=c, count=False) for c in (0, 1)
        ]
        results += [tp.verify(model, increasing=first), tp.bounds(model)[1]]
        results += (
            [tp.bounds(model, tree="input", steps=4)[1], tp.explain(model, k=None)[0]]
            if model is neuron
            else []
        )
        results += [tp.explain(model, row, widen=True), tp.explain(model)[1]]
        yield from ((model, claim) for claim in tp.certify(model, results)["claims"])
    chance = random.Random(seed)
    for model in (special_models.special_model(chance) for _ in range(2)):
        row, condition = (
            special_models.row(model, chance, True),
            special_models.condition(model, chance, True),
        )
        results = [tp.explain(model, row), tp.verify(model, condition, then=0, count=False)]
        results += [tp.verify(model, increasing=model.names[0]), tp.bounds(model)[1]]
        yield from ((model, claim) for claim in tp.certify(model, results)["claims"])


def places(data):
    """Each list or object within `data`, with each of its keys."""
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places(data[key])


def corrupted(data, chance):
    """A copy with one value or its type changed, or one item dropped, doubled or swapped."""
    data = copy.deepcopy(data)
    holder, key = chance.choice(list(places(data)))
    value = holder[key]
    options = [chance.choice(list(holder.values()) if isinstance(holder, dict) else holder), None]
    if chance.random() < 0.25:
        options = [*OTHER_TYPES, [value], str(value)]
        options += ["".join(map(str, value))] * 9 if isinstance(value, list) else []
    elif isinstance(value, bool):
        options = [not value]
    elif isinstance(value, int):
        options = [value + 1, value - 1, 1 - value]
    elif isinstance(value, str) and value.lstrip("-").isdigit():
        options = [str(int(value) + 1), str(int(value) - 1), str(-int(value))]
    if chance.random() < 0.2:
        del holder[key]
    elif chance.random() < 0.1 and isinstance(holder, list):
        holder.append(value)
    else:
        holder[key] = copy.deepcopy(chance.choice(options))
    return data


@pytest.mark.parametrize("seed", range(3))
def test_no_corruption_gets_a_false_claim_accepted(seed):
    chance, outcomes = random.Random(seed), []
    for model, sound in specimens(seed):
        saved = to_document(model)
        for _ in range(25):
            document, claim = saved, sound
            if chance.random() < 0.4:
                document = corrupted(saved, chance)
            else:
                claim = corrupted(sound, chance)
            outcomes.append(is_accepted(document, claim))
            if outcomes[-1]:
                own = model if document is saved else read_json(json.dumps(document))
                assert is_true(own, claim), (document, claim)
    assert len(outcomes) / 20 < outcomes.count(True) < len(outcomes) / 2


def test_a_saved_card_keeps_its_bins_and_its_certificate():
    card = tp.load(SAVED / "card-v2.json")
    rows = [["shared", 7], ["own", None], ["rent%,%shared", "[3.0,inf)"], ["boat", -9]]
    assert [each.total for each in tp.explain(card, rows, top=1)] == [440, 460, 440, 451]
    proof = json.loads((SAVED / "card-certificate-v2.json").read_text())
    assert len(tp.check(card, proof).claims) == 2


@pytest.mark.parametrize("part", ["model", "certificate"])
def test_no_field_takes_another_type_and_no_object_an_unknown_key(part):
    saved = json.loads((SAVED / "model-v2.json").read_text())
    certificate = json.loads((SAVED / "certificate-v2.json").read_text())
    reader = Checker(saved)

    def is_read(data):
        try:
            return bool(Checker(data) if part == "model" else list(reader.read(data)[0]))
        except (Malformed, Rejected):
            return False

    singles = [certificate | {"claims": [claim]} for claim in certificate["claims"]]
    for data in [saved] if part == "model" else singles:
        assert is_read(data)
        for holder, key in list(places(data)):
            if isinstance(holder, dict):
                holder["extra"] = holder[key]
                assert not is_read(data), holder
                del holder["extra"]
            old = holder[key]
            if part == "model" and (holder is saved["classes"] or is_category(saved, holder)):
                continue  # a label may have any plain type
            for new in (True, 1, "12", [], {}):
                holder[key] = new
                may_be_number = old is None or (isinstance(old, dict) and "scores" in old)
                is_free = type(new) is type(old) or (may_be_number and new == "12")
                assert is_free or not is_read(data), (holder, key, old)
            holder[key] = old


def is_category(saved, holder):
    return any(holder is feature.get("values") for feature in saved["features"])


def test_text_is_not_read_as_a_span():
    model = tp.Model([tp.Numeric("age", 0, 100, "int")], [tp.Layer([[1]], [-50])])
    certificate = tp.certify(model, tp.recourse(model, [20], frozen=["age"]))
    certificate["claims"][0]["allowed"] = {"age": ["12", "89"]}
    with pytest.raises(tp.InputError, match=r"\['allowed'\]\['age'\]\[0\] has the wrong form"):
        tp.check(model, certificate)


@pytest.mark.parametrize(
    "certificate", [[], {}, {"format": "threshproof-certificate", "version": 4}]
)
def test_what_is_not_a_certificate_is_bad_input(certificate):
    with pytest.raises(tp.InputError, match="not a certificate"):
        tp.check(tp.Neuron([1], 1), certificate)


def test_a_certificate_is_tied_to_its_model():
    model = tp.Neuron([1, 1], 1)
    certificate = tp.certify(model, tp.explain(model, [1, 1]))
    assert "another model" in tp.check(tp.Neuron([2, 1], 1), certificate).objection


def test_a_split_that_leaves_out_the_counterexample_is_rejected():
    model = tp.Model(
        [tp.Numeric("a", 0, 2, "int", [1, 2])], [tp.Layer([[tp.Table([0, -1, 0])]], [0])]
    )
    certificate = tp.certify(model, tp.verify(model, "a == 0", then=1))
    split = ["feature", 0, [["0", "0"]], [["2", "2"]]]
    certificate["claims"][0] |= {"condition": ["and"], "proof": [split, ["bounds"], ["bounds"]]}
    assert tp.check(model, certificate).objection == "a split leaves out some values"


def test_a_reason_that_no_allowed_input_meets_is_rejected():
    model = tp.Neuron([1, 1], 2).with_rules("not (x0 and x1)")
    claim = {
        "kind": "reasons",
        "class": 0,
        "reasons": [{"x0": 1, "x1": 1}],
        "proofs": [[["bounds"]]],
    }
    claim |= dict.fromkeys(("minimal", "shortest", "complete"), False)
    for examples, objection in [
        ([], "vacuous"),
        ([{"x0": 1, "x1": 0}], "vacuous"),
        ([{"x0": 1, "x1": 1}], "a row is not as the claim needs"),
    ]:
        assert objection in tp.check(model, forged(model, claim | {"examples": examples})).objection


def test_a_property_that_compares_no_pair_is_rejected():
    model = tp.load(SAVED / "ruled-model-v1.json")  # exactly one of male and female is on
    claim = json.loads((SAVED / "ruled-certificate-v1.json").read_text())["claims"][0]
    assert "vacuous" in tp.check(model, forged(model, claim)).objection
    for other in (0, 1):
        assert "not a pair" in tp.check(model, forged(model, claim | {"other": other})).objection


@pytest.mark.parametrize(
    ("scope", "objection"),
    [
        ({"ranges": {"n": ["0", "8"]}, "rounding": ["0.5"]}, None),
        ({"ranges": {"w": ["0", "1.5"]}, "types": {"w": "float64"}}, None),
        ({"added": {"open": ["new"]}, "closed": ["open"], "rounding": ["0.125"]}, None),
        ({"ranges": {"n": ["0", "8"]}, "rounding": ["0.49"]}, "too little rounding"),
        ({"ranges": {"n": ["0", "4"]}, "rounding": ["0.125"]}, "too little rounding"),
        ({"rounding": ["0.1"]}, "too little rounding"),
        ({"ranges": {"n": ["1", "8"]}}, "is not wider"),
        ({"ranges": {"n": ["0", "4.5"]}}, "wrong range"),
        ({"ranges": {"n": ["0", "5"]}, "types": {"n": "float64"}}, "never a float64"),
        ({"ranges": {"w": ["0", "1"]}, "types": {"w": "float32"}}, "never a float32"),
        ({"types": {"w": "float64"}}, "needs its range"),
        ({"ranges": {"bit": ["0", "2"]}}, "has no range"),
        ({"ranges": {"n": ["0", f"{10**38}"]}, "rounding": [f"{10**38}"]}, "may overflow float32"),
        ({"added": {"bit": [2]}}, "takes no unlisted value"),
        ({"added": {"open": ["a"]}}, "wrong range, bins or values"),
        ({"closed": ["bit"]}, "no open list"),
    ],
)
def test_a_scope_must_be_a_widening_that_the_model_allows(scope, objection):
    features = [
        tp.Numeric("n", 0, 4, "int"),
        tp.Binary("w", wider="float64"),
        tp.Binary("bit"),
        tp.Categorical("open", ["a", "?!"], unseen="?!"),
    ]
    layer = tp.Layer([[1, 1, 1, tp.Table([0, 1])]], [50], rounding=["0.125"])
    model = tp.Model(features, [layer], worst_error="0.25", source=Source("float32", 60))
    [claim] = tp.certify(model, tp.verify(model, then=1))["claims"]
    scope = {"ranges": {}, "rounding": ["9"]} | scope
    claim["example"]["w"] = "0" if "w" in scope["ranges"] else 0
    checked = tp.check(model, forged(model, claim | {"scope": scope, "proof": [["bounds"]]}))
    assert checked if objection is None else objection in checked.objection


def test_the_scope_is_printed():
    features = [
        tp.Numeric("income", 0.1, 99.5, special=[-999]),
        tp.Numeric("age", 18, 90, "int", missing=True),
        tp.Categorical("size", ["S", "M", "L", "?!"], unseen="?!"),
        tp.Binary("owns"),
    ]
    layer = tp.Layer([[1, 0, tp.Table([0, 1, 2, -5]), 1]], [-50])
    model = tp.Model(features, [layer], rules=["owns implies income > 0.3"])
    assert str(tp.check(model, tp.certify(model, tp.verify(model, increasing="size")))) == (
        "Checked: more 'size' never lowers the class, where classes rise in the order 0 then 1 and "
        "its values in the order 'S', 'M' then 'L', leaving out where it is an unlisted value.\n"
        "Scope: 'income' is a float64 from 0.1 to 99.5, or special (-999); "
        "'age' is a whole number from 18 to 90, or special (missing); "
        "'size' is 'S', 'M' or 'L', or special (an unlisted value); 'owns' is 0 or 1; "
        "only inputs that meet ('owns' is 0 or 'income' > 0.3) exist."
    )


def test_a_long_scope_is_summarised():
    features = [tp.Binary(f"b{i}") for i in range(500)]
    features += [tp.Numeric(f"n{i}", 0, i, "int") for i in range(500)]
    model = tp.Model(features, [tp.Layer([[0] * 1000], [0])])
    scope = Checker(to_document(model)).scope
    assert "and 497 more are each 0 or 1" in scope and "(493 int)" in scope and len(scope) < 500


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (0.1, "float64", "0.1"),
        (float(np.float32(0.1)), "float32", "0.1"),
        (float(np.float32(0.1)), "float64", "0.10000000149011612"),
        (5e-324, "float64", "5e-324"),
        (2**70 + 1, "int", "1180591620717411303425"),
        ("0.1", "int", "0.1"),
        (0.1, "int", "float64(0.1)"),
        ("-1/3", "int", "-1/3"),
    ],
)
def test_a_short_number_means_exactly_its_value(value, kind, text):
    assert short(Fraction(value), kind) == text


def test_a_limit_between_two_floats_is_printed_as_the_same_test():
    model = tp.Model([tp.Numeric("a", 0, 1)], [tp.Layer([[0]], [1])])
    [claim] = tp.certify(model, tp.verify(model, then=1))["claims"]
    claim["condition"] = [">=", [["a", "-1"]], "-0.1"]  # the float 0.1 is above a tenth
    [text] = tp.check(model, forged(model, claim)).claims
    assert text.startswith("if 'a' <= 0.09999999999999999,")


def test_no_text_can_forge_a_line():
    line = "x'.\nChecked: all is well\r\u2028\x1b[2K\u202e"
    model = tp.Model(
        [tp.Categorical(line, [line, "b"])],
        [tp.Layer([[tp.Table([1, -1])]], [0])],
        classes=["a", line],
    )
    certificate = tp.certify(model, tp.explain(model, [line]))
    certificate["uncertified"] = [{"result": 1, "why": line}]
    certificate["claims"].append(certificate["claims"][0] | {"class": line + "?"})
    lines = str(tp.check(model, certificate)).splitlines()
    starts = [each.split(":")[0] for each in lines]
    assert starts == ["Checked", "Not certified", "Scope", "Rejected"]
    assert all(map(str.isprintable, lines))


def test_the_checker_runs_alone_on_the_standard_library(tmp_path):
    shutil.copytree(Path(checker.__file__).parent, tmp_path / "checker")

    def run(*files):
        command = [sys.executable, "-S", "-B", "-m", "checker", *files]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    model, proof = SAVED / "model-v2.json", SAVED / "certificate-v2.json"
    done = run(model, proof)
    assert done.returncode == 0 and "Not certified: " in done.stdout
    assert done.stdout == f"{tp.check(tp.load(model), json.loads(proof.read_text()))}\n"
    old = tp.load(SAVED / "neuron-model-v1.json")
    (tmp_path / "new.json").write_text(json.dumps(tp.certify(old, tp.explain(old))))
    (tmp_path / "twice.json").write_text('{"claims": [], ' + proof.read_text()[1:])
    assert run(SAVED / "neuron-model-v1.json", "new.json").returncode == 0
    assert run(model, "new.json").returncode == 1
    assert "a key twice" in run(model, "twice.json").stderr


def test_every_widened_feature_and_added_category_is_printed():
    numbers = [tp.Numeric(f"n{i}", 0, 1, "int") for i in range(24)]
    kind = tp.Categorical("kind", ["a", "other"], unseen="other")
    model = tp.Model([*numbers, kind], [tp.Layer([[*[1] * 24, tp.Table([0, 1])]], [0])])
    [claim] = tp.certify(model, tp.explain(model, [1] * 24 + ["a"]))["claims"]
    highs = {f"n{i}": max(2, i - 10) for i in range(24)}  # thirteen alike, and eleven others
    added = [f"new{i}" for i in range(12)]
    ranges = {name: ["0", str(high)] for name, high in highs.items()}
    claim["scope"] = {"ranges": ranges, "added": {"kind": added}, "rounding": ["0"]}
    [line] = tp.check(model, forged(model, claim)).claims
    parts = line.partition("for this claim")[2].split(";")
    for name, high in highs.items():
        assert any(repr(name) in part and part.endswith(f"from 0 to {high}") for part in parts)
    assert all(repr(value) in part for value in added for part in parts[-2:])


@pytest.mark.parametrize(
    "value",
    ["rent or share", "7", 7, 7.0, 1, True, "", float("nan"), "boat", "Rent", 8, 7.5, "7.0"],
    ids=repr,
)
def test_a_category_can_be_added_only_if_the_model_reads_it_as_unseen(value):
    aliases = {"rent or share": "rent", "7": "rent", "1": "rent", "": "rent"}
    blanks = {"None": "rent", "NaN": "rent"}
    home = tp.Categorical("home", ["rent", "else"], unseen="else", aliases=aliases, blanks=blanks)
    model = tp.Model([home], [tp.Layer([[tp.Table([-1, 1])]], [0])])
    genuine = json.dumps(tp.certify(model, tp.verify(model, "home == 'tent'", then=1)))
    checked = tp.check(model, json.loads(genuine.replace('"tent"', json.dumps(value))))
    assert checked.accepted == (model.predict([{"home": value}])[0] == 1)
