"""The differential fuzzer: python tests/fuzz.py [--readers | --importers] [--cases N] [--seed S]

A case is a random model and one question. All the engines answer it, brute force judges them, and
the checker verifies the certificate. With --readers, damaged files go to every reader instead: each
must be read or refused with an InputError. A failure is shrunk and printed. With --importers,
random pipelines, graphs, cards and regressions take turns, and each source judges the answers.

A case returns its excuses, and a run fails if one is common: see excuses.py.
"""

import argparse
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import brute
import fuzz_neighbourhoods
import fuzz_pairs
import fuzz_recourse
import strategies
from excuses import Tally, gave_up
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from truth import is_true

import threshproof as tp
from threshproof.circuit.oracle import ENGINES
from threshproof.formats.files import parse_json
from threshproof.formats.tables import read_table
from threshproof.solvers.oracles import has_cp_sat

SAVED = Path(__file__).parent / "saved"
WORKED = Path(__file__).parents[1] / "encodings"


def reasons(model, point, data):
    flips, why_not = data.draw(st.sampled_from([None, None, 1, 2])), data.draw(st.booleans())
    if why_not and model.rounds:
        return flips_needed(model, point, data)
    truth = set((brute.why_nots if why_not else brute.reasons)(model, point, flips))

    def ask(engine):
        result = tp.explain(
            model, model.values(point), k=None, flips=flips, why_not=why_not, engine=engine
        )
        return result, set(brute.positions(model, result.reasons)), truth

    return ask


def flips_needed(model, point, data):
    own = brute.possible(model, point)
    escapes = [other for other in brute.allowed(model) if brute.possible(model, other) != own]

    def ask(engine):
        result = tp.robustness(model, model.values(point), engine=engine)
        return result, result.lower, min((brute.distance(point, p) for p in escapes), default=None)

    return ask


def verdict(model, point, data):
    condition = model.condition(
        data.draw(strategies.conditions(model)) if model.features else "True"
    )
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    inputs = (p for p in brute.allowed(model) if brute.holds(condition, model.values(p)))
    outcomes = [brute.possible(model, p) for p in inputs]
    truth = "proved" if outcomes else "vacuous"
    if any(classes != [winner] for classes in outcomes):
        truth = "refuted" if any(winner not in classes for classes in outcomes) else "unknown"

    def ask(engine):
        result = tp.verify(model, condition, then=winner, engine=engine, count=False)
        return result, result.verdict, truth

    return ask


def class_reasons(model, point, data):
    if not all(axis.size for axis in model.axes) or len(brute.points(model)) > 64:
        return verdict(model, point, data)
    winner = data.draw(st.integers(0, len(model.classes) - 1))
    truth = brute.class_reasons(model, winner)

    def ask(engine):
        result = tp.explain(model, k=None, engine=engine)[winner]
        return result, {frozenset(model.codes(each).items()) for each in result.reasons}, truth

    return ask


def engines_case(data):
    kinds, rounding = ("binary", "categorical", "int", "float", "special"), data.draw(st.booleans())
    model = data.draw(strategies.any_models(kinds=kinds, rounding=rounding), label="model")
    point = data.draw(strategies.points(model), label="point")
    is_clear = len(brute.possible(model, point)) == 1
    questions = [reasons, flips_needed] * (2 * is_clear) + [verdict, verdict, class_reasons]
    ask = data.draw(st.sampled_from(questions))(model, point, data)
    excuses = set()
    for engine in ["cp-sat"] * has_cp_sat() + list(reversed(ENGINES)):
        result, found, truth = ask(engine)
        if found != truth:
            conditions = [result.claim.condition] if hasattr(result, "claim") else []
            assert result.stopped == "method limit", engine
            excuses |= gave_up(engine, result, *conditions)
    certificate = tp.certify(model, result)
    assert all(is_true(model, claim) for claim in certificate["claims"])
    if certificate["claims"]:
        assert tp.check(model, certificate)
    elif not result.stopped and getattr(result, "verdict", None) != "vacuous":
        excuses.add("no certificate")
    if all(axis.size for axis in model.axes):
        outcomes = [brute.possible(model, other) for other in brute.counted(model)]
        counts = [
            (outcomes.count([c]), sum(c in o for o in outcomes)) for c in range(len(model.classes))
        ]
        assert not outcomes or [each.count for each in tp.bounds(model)] == counts
    return excuses


def question_case(data):
    others = [fuzz_pairs.case, fuzz_recourse.case, *[fuzz_neighbourhoods.case] * 2]
    return data.draw(st.sampled_from([*[engines_case] * 4, *others]))(data)


CARD = tp.load(SAVED / "card-v2.json")
LOANS = tp.load(SAVED / "model-v1.json")
CONDITION = "owns implies count(job in ['clerk', None], `age` > 40) + income / 2 >= 1.5e0"
SAMPLES = {
    "m.json": (
        (SAVED / "model-v1.json").read_text(),
        lambda path: tp.robustness(m := tp.load(path), m.values([a.domain[0][0] for a in m.axes])),
    ),
    "n.json": ((WORKED / "network.json").read_text(), tp.load),
    "m.neuron": ((WORKED / "neuron.neuron").read_text(), tp.load),
    "m.opb": ((WORKED / "neuron.opb").read_text(), tp.load),
    "m.xlc": ("2\n0.5\n0\n2\n2 1 -1\n3 0.25 0 -2e-1\n", tp.load),
    "card.csv": (
        "feature,bin,points\nage,young,0\nage,old,3\nbase,,1\n",
        lambda path: tp.from_scorecard(path, cutoff=1),
    ),
    "points.csv": (
        "Variable;Bin;Points\nx;(-inf, 0.20);7,5\nx;[0.20, inf);-1\nx;Special;2\nx;Missing;3\n"
        "job;\"['a' 'b']\";1\njob;c%,%missing;0\n",
        lambda path: str(tp.inspect(tp.from_scorecard(path, cutoff=1), time_limit=1)),
    ),
    "card.json": (
        (SAVED / "card-v2.json").read_text(),
        lambda path: str(tp.verify(m := tp.load(path), then=m.classes[0], time_limit=1)),
    ),
    "people.csv": (
        'ref;years;home\n007;2,5;rent\nB;-9;"own"\nC;[3.0,inf);\n',
        lambda path: str(tp.explain(CARD, read_table(path, CARD.names), top=2, id="ref")),
    ),
    "rows.csv": (
        'job,age,income,owns\ncook,30,1.5,0\n"clerk",,2,True\n',
        lambda path: str(tp.explain(LOANS, read_table(path, LOANS.names))),
    ),
    "suite.toml": (
        f'[[property]]\nname = "a"\nif = "{CONDITION}"\nthen = "no"\ntime-limit = 1\n',
        lambda path: tp.load_suite(LOANS, path),
    ),
    "condition": (
        CONDITION,
        lambda path: str(
            tp.verify(LOANS, path.read_text("utf-8"), then="no", count=False, time_limit=1)
        ),
    ),
    "proof.json": (
        (SAVED / "certificate-v1.json").read_text(),
        lambda path: tp.check(LOANS, parse_json(path.read_text("utf-8"), exactly=False)),
    ),
}
PIECES = [
    *[
        "0",
        "1",
        "-1",
        "9",
        ".",
        ",",
        ";",
        ":",
        "[",
        "]",
        "{",
        "}",
        "(",
        ")",
        '"',
        "'",
        "`",
        "~",
        "=",
        "<",
        "x",
        "e",
        "/",
        "\\",
        "²",
        "\x00",
    ],
    " ",
    "\n",
    "\r",
    "\t",
    "",
]
PIECES += [
    "nan",
    "1e400",
    "1e-1100",
    "1e99999",
    "9" * 5000,
    "None",
    "True",
    " not ",
    " in ",
    "\ufeff",
]
JSON_VALUES = [
    None,
    True,
    0,
    -1,
    2,
    1.5,
    10**400,
    "",
    "0",
    "-7",
    "1/3",
    "x0",
    "age",
    "int",
    [],
    {},
    [[]],
    ["0"],
    float("nan"),
]


def damaged_json(value, data):
    if isinstance(value, list | dict) and value and data.draw(st.integers(0, 9)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        value[key] = damaged_json(value[key], data)
        if not data.draw(st.integers(0, 19)):
            del value[key]
        return value
    return json.loads(json.dumps(data.draw(st.sampled_from(JSON_VALUES))))


def readers_case(data):
    name = data.draw(st.sampled_from(list(SAMPLES)), label="file")
    text, read = SAMPLES[name]
    if name.endswith(".json") and data.draw(st.integers(0, 3)):
        text = json.dumps(damaged_json(json.loads(text), data))
    else:
        for _ in range(data.draw(st.integers(1, 3))):
            start = data.draw(st.integers(0, len(text)))
            text = (
                text[:start]
                + data.draw(st.sampled_from(PIECES))
                + text[start + data.draw(st.integers(0, 4)) :]
            )
    with tempfile.TemporaryDirectory() as folder, suppress(tp.InputError):
        (Path(folder) / name).write_text(text, "utf-8")
        read(Path(folder) / name)


def run(case, cases, first_seed, phases=tuple(Phase)):
    """Runs in rounds, so that memory stays flat however long it goes. Returns the cases run."""
    tally = Tally()
    while tally.cases < cases:

        @seed(first_seed * 10**9 + tally.cases)
        @settings(
            max_examples=min(1000, cases - tally.cases),
            deadline=None,
            phases=phases,
            report_multiple_bugs=False,
            database=None,
            derandomize=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.data())
        def one(data):
            tally.add(case(data))

        one()
        tally.check()
        print(tally, flush=True)
    return tally.cases


def run_importers(cases, first_seed):
    import fuzz_additive
    import fuzz_cards
    import fuzz_onnx
    import fuzz_sklearn

    kinds = [fuzz_sklearn, fuzz_onnx, fuzz_cards, fuzz_additive]
    tallies = {kind: Tally() for kind in kinds}
    for done in range(cases):
        kind, own = kinds[done % len(kinds)], first_seed * 10**6 + done // len(kinds)
        try:
            tallies[kind].add(kind.case(own))
        except Exception as error:
            error.add_note(f"to run it again: {kind.__name__}.case({own})")
            raise
        if (done + 1) % 1000 == 0 or done + 1 == cases:
            for kind, tally in tallies.items():
                print(f"{kind.__name__}: {tally}", flush=True)
                tally.check()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", action="store_true")
    parser.add_argument("--importers", action="store_true")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.importers:
        run_importers(options.cases, options.seed)
    else:
        run(readers_case if options.readers else question_case, options.cases, options.seed)
