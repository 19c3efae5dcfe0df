"""Fuzz cases of damaged files. Each must be read, or refused with an InputError."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import strategies as st

import threshproof as tp
from threshproof.formats.files import parse_json
from threshproof.formats.tables import read_table

SAVED = Path(__file__).parents[1] / "saved"
WORKED = Path(__file__).parents[2] / "encodings"
CARD = tp.load(SAVED / "card-v2.json")
LOANS = tp.load(SAVED / "model-v1.json")
CONDITION = "owns implies count(job in ['clerk', None], `age` > 40) + income / 2 >= 1.5e0"
SAMPLES = {
    "m.json": (
        (SAVED / "model-v1.json").read_text(),
        lambda path: tp.robustness(
            m := tp.load(path), m.scope.values([a.domain[0][0] for a in m.scope.axes])
        ),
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


def case(data):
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
