"""VNN-LIB specs and lists of instances, against onnxruntime."""

import csv
import gzip
import json
import random
import re
import sys
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import threshproof as tp
from threshproof.cli import main
from threshproof.core.budget import Budget
from threshproof.experiments.comparison import verifiers
from threshproof.queries.verdicts import decide
from threshproof.queries.verify import instances

GRID = np.array(list(product(np.arange(-8, 9) / 4, repeat=2)), np.float32)


def network(last, bias, ending=None, first=((1, 0, 1), (0, 1, -1))):
    """Two inputs, three units that give -1 or 1, and the scores, or a function of them."""
    arrays = {"w": first, "b": [-0.375] * 3, "v": last, "c": bias, "lift": 0.1}
    steps = [("MatMul", "w"), ("Add", "b"), ("Sign",), ("Add", "lift"), ("Sign",)]
    steps += [("MatMul", "v"), ("Add", "c"), *([(ending,)] if ending else [])]
    nodes = [
        helper.make_node(operator, [f"t{place}", *rest], [f"t{place + 1}"])
        for place, (operator, *rest) in enumerate(steps)
    ]
    ends = (("t0", 2), (f"t{len(steps)}", len(bias)))
    given, made = (helper.make_tensor_value_info(x, TensorProto.FLOAT, ["n", n]) for x, n in ends)
    constants = [numpy_helper.from_array(np.float32(x), name) for name, x in arrays.items()]
    graph = helper.make_graph(nodes, "net", [given], [made], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def outputs(net, inputs):
    session = onnxruntime.InferenceSession(net.SerializeToString())
    return session.run(None, {"t0": np.float32(inputs)})[0]


def spec(unsafe, box=(("-2", "2"),) * 2, count=3, name="spec.vnnlib"):
    names = [f"X_{i}" for i in range(len(box))] + [f"Y_{i}" for i in range(count)]
    lines = ["; a (comment", *(f"(declare-const {each} Real)" for each in names)]
    for place, (low, high) in enumerate(box):
        lines += [f"(assert (<= X_{place} {high}))", f"(assert (>= X_{place} {low}))"]
    text = "\n".join([*lines, f"(assert {unsafe})"]).encode()
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return name


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def comparison(draw, is_plain):
    """A comparison's text, and a function that says whether some outputs meet it."""
    (i, j), way = draw.sample(range(3), 2), draw.choice([">=", "<=", ">", "<"])
    test = {">=": np.greater_equal, "<=": np.less_equal, ">": np.greater, "<": np.less}[way]
    if not is_plain or draw.random() < 0.4:
        return f"({way} Y_{i} Y_{j})", lambda y: test(y[:, i], y[:, j])
    factor, limit = draw.choice([0, 0.5, -2]), draw.randint(-6, 6) / 2
    text = f"({way} (- Y_{i} (* {factor} Y_{j})) {limit})"
    return text, lambda y: test(y[:, i] - factor * y[:, j], limit)


@pytest.mark.parametrize("ending", [None, "Softmax", "LogSoftmax"])
def test_verdicts_are_true_of_the_real_outputs(ending):
    verdicts = []
    for seed in range(30):
        draw = random.Random(seed)
        size = draw.choice([1, 1, 60]) if ending else 1
        last = [[draw.randint(-1, 1) * size for _ in range(3)] for _ in range(3)]
        net = network(last, [draw.randint(-2, 2) * size for _ in range(3)], ending)
        sizes = [draw.randint(1, 2) for _ in range(draw.randint(1, 2))]
        cases = [[comparison(draw, not ending) for _ in range(n)] for n in sizes]
        text = " ".join(f"(and {' '.join(words for words, _ in case)})" for case in cases)
        box = [sorted(draw.sample(range(-2, 3), 2)) for _ in range(2)]
        found = tp.verify(net, vnnlib=spec(f"(or {text})", box))
        points = GRID if found.point is None else np.array([list(found.counterexample.values())])
        is_inside = ((points >= np.min(box, axis=1)) & (points <= np.max(box, axis=1))).all(axis=1)
        real = outputs(net, points[is_inside])
        unsafe = np.any([np.all([test(real) for _, test in case], axis=0) for case in cases], 0)
        if found.verdict == "unknown":
            assert found.stopped == "rounding"
        else:
            assert unsafe.any() == (found.verdict == "refuted"), seed
        if found.verdict == "refuted":
            assert (np.float32(points) == points).all()
            written = re.findall(r"\(Y_\d (\S+?)\)", found.to_vnncomp())
            assert np.allclose(np.float64(written), real[0], atol=1e-4)
        verdicts.append(found.verdict)
    assert min(verdicts.count("proved"), verdicts.count("refuted")) >= 5
    assert verdicts.count("unknown") <= (6 if ending else 1)


@pytest.mark.parametrize(
    ("ending", "bias", "unsafe", "is_met"),
    [
        (None, [0, 0, 0], "(>= Y_0 Y_1)", True),
        (None, [0, 0, 0], "(> Y_0 Y_1)", False),
        (None, [0, 1, 0], "(not (< Y_0 Y_2 Y_1))", True),
        (None, [3], "(= (/ Y_0 2) 1.5)", True),
        (None, [3], "(<= Y_0 (- 3))", False),
        ("Softmax", [0, 1, 9], "(>= Y_0 Y_1)", False),
        ("Softmax", [0, 1, 200], "(>= Y_0 Y_1)", True),
        ("Softmax", [0, 1, 200], "(< Y_0 Y_1)", False),
        ("Softmax", [0, 1e-9, 0], "(>= Y_0 Y_1)", True),
        ("LogSoftmax", [0, 1, 1e9], "(>= Y_0 Y_1)", True),
    ],
)
def test_ties_that_floats_make_and_hide(ending, bias, unsafe, is_met):
    net = network(np.zeros((3, len(bias))), bias, ending)
    verdict = tp.verify(net, vnnlib=spec(unsafe, count=len(bias))).verdict
    if ending:
        [real] = outputs(net, GRID[:1])
        assert (real[0] >= real[1]) == (is_met == (">=" in unsafe))
    is_merged = ending and bias != [0, 1, 9]
    assert verdict == ("unknown" if is_merged else "refuted" if is_met else "proved")


def test_the_scope_has_the_floats_nearest_to_the_bounds():
    net = network(np.eye(3), [0, 0, 0])
    found = tp.verify(net, vnnlib=spec("(>= Y_0 -9)", [("0.1", "0.10000001"), ("-1e-1", "-0.09")]))
    x, y = map(Fraction, found.counterexample.values())
    assert np.float32(0.1) <= float(x) <= np.float32(0.10000001) and np.float32(-0.1) <= float(y)
    assert found.scope.ranges["x1"] == (np.float32(-0.1), np.float32(-0.09))


def edge_network(operator, limit, dtype):
    """Y_1 leads just where X_0 passes a comparison with the float nearest to `limit`."""
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    arrays = {"limit": float(limit), "w": [[0, 1], [0, 0]], "b": [0.5, 0]}
    nodes = [
        helper.make_node(operator, ["t0", "limit"], ["passes"]),
        helper.make_node("Cast", ["passes"], ["bits"], to=number),
        helper.make_node("Gemm", ["bits", "w", "b"], ["y"]),
    ]
    given, made = (helper.make_tensor_value_info(x, number, [1, 2]) for x in ("t0", "y"))
    constants = [numpy_helper.from_array(np.array(x, dtype), name) for name, x in arrays.items()]
    graph = helper.make_graph(nodes, "net", [given], [made], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("end", ["0.3", "0.7", "-0.1", "0.5", "1e-46", "16777217"])
@pytest.mark.parametrize("way", ["<=", "<", ">=", ">", "="])
def test_a_box_holds_its_ends_as_a_runtime_rounds_them(way, end, dtype):
    """The only unsafe float is the one that the end, or a decimal just inside it, becomes."""
    is_low = way[0] == ">"
    net = edge_network("LessOrEqual" if is_low else "GreaterOrEqual", end, dtype)
    path = spec(f"(and ({way} X_0 {end}) (>= Y_1 Y_0))", [("-2e7", "2e7"), ("0.1", "0.1")], 2)
    found = tp.verify(net, vnnlib=path)
    assert found.verdict == "refuted"
    x, y = map(Fraction, re.findall(r"X_\d (-?\d+\.\d+)\)", found.to_vnncomp()))
    sign = (x > Fraction(end)) - (x < Fraction(end))
    assert "=><"[sign] in way and y == Fraction("0.1")
    row = np.array([[float(x), float(y)]], dtype)
    assert row[0].tolist() == list(found.counterexample.values())
    session = onnxruntime.InferenceSession(net.SerializeToString())
    assert session.run(None, {"t0": row})[0].argmax() == 1


@pytest.mark.parametrize("end", ["0.3", "0.7", "1e-46"])
def test_a_box_holds_no_float_beyond_its_rounded_ends(end):
    for operator in ("Greater", "Less"):
        path = spec("(>= Y_1 Y_0)", [(end, end)] * 2, 2)
        assert tp.verify(edge_network(operator, end, "float32"), vnnlib=path).verdict == "proved"


@pytest.mark.parametrize(
    ("ending", "unsafe", "message"),
    [
        ("Softmax", "(>= Y_0 0.5)", "'Y_0 >= 0.5' depends on the values of a Softmax"),
        ("Sigmoid", "(>= Y_0 Y_1)", "Sigmoid"),
        (None, "(>= X_0 X_1)", "line 11: the inputs must lie in boxes"),
        (None, "(or (>= X_0 Y_1) (>= X_0 1))", "ties an input to another variable"),
        (None, f"(and {'(or (> X_0 0) (> X_1 0))' * 14})", "more than 10,000 boxes"),
        (None, "(or (> X_0 2) (> X_1 3))", "no decimal lies between"),
        (None, "(>= (* Y_0 Y_1) 1)", "not linear"),
        (None, "(>= Y_3 1)", "'Y_3' is not declared"),
        (None, "(>= Y_0 1", "line 11: a bracket is never closed"),
        (None, "(xor Y_0 1)", "not a comparison"),
        (None, "(= X_0 (/ 1 3))", "no decimal lies between the bounds of X_0"),
        (None, "(> X_0 2)", "no decimal lies between"),
        (None, "(and) ) (declare-const X_2 Real", "X_2 has no lower bound"),
        (None, "(and) ) (declare-const Y_3 Real", "and the network has 2 and 3"),
        (None, "(not " * 60, "nested"),
    ],
)
def test_what_cannot_be_modelled_is_refused(ending, unsafe, message):
    with pytest.raises(tp.InputError, match=re.escape(message)):
        tp.verify(network(np.eye(3), [0, 0, 0], ending), vnnlib=spec(unsafe))


def test_a_softmax_in_float16_is_refused():
    net = network(np.eye(3), [0, 1, 30], "Softmax")
    [made] = net.graph.output
    net.graph.node.append(helper.make_node("Cast", [made.name], ["half"], to=TensorProto.FLOAT16))
    made.name, made.type.tensor_type.elem_type = "half", TensorProto.FLOAT16
    with pytest.raises(tp.InputError, match="Softmax in float32"):
        tp.verify(net, vnnlib=spec("(>= Y_0 Y_1)"))


@pytest.fixture
def files():
    """Class 0 leads where X_0 is above 0.375."""
    net = network([[2, 0, 0], [0, 0, 0], [0, 0, 0]], [0, 0, -1], "Softmax")
    Path("net.onnx.gz").write_bytes(gzip.compress(net.SerializeToString()))
    onnx.save(net, "plain.onnx")
    for name, low in (("safe.vnnlib.gz", 1), ("unsafe.vnnlib", 0)):
        spec("(or (and (>= Y_1 Y_0)) (and (>= Y_2 Y_0)))", [(low, 2), (0, 1)], name=name)


def test_the_result_file_and_the_certificate(files, capsys):
    for name, status, word in (("safe.vnnlib.gz", 0, "unsat"), ("unsafe.vnnlib", 1, "sat")):
        line = f"verify net.onnx.gz --vnnlib {name} -o out.txt --certificate c.json --json"
        assert main(line.split()) == status
        found, lines = json.loads(capsys.readouterr().out), Path("out.txt").read_text().split("\n")
        assert lines[0] == word and list(found["counterexample"] or ()) == ["X_0", "X_1"] * status
        assert main(["check", "c.model.json", "c.json"]) == 0
        assert main(["verify", "c.model.json", "--vnnlib", name]) == status
        assert "the class is always 0" in capsys.readouterr().out
    assert re.fullmatch(r"\((\([XY]_\d -?\d+\.\d+\) ?){5}\)", "".join(lines[1:]))
    assert main(["verify", "plain.onnx", "--vnnlib", "none.vnnlib", "-o", "out.txt"]) == 2
    assert Path("out.txt").read_text() == "error\n"


@pytest.mark.parametrize("table", ["table.csv", "table.json"])
def test_a_list_of_instances_resumes(files, table, capsys, monkeypatch):
    names = ["safe.vnnlib", "unsafe.vnnlib", "late.vnnlib"]
    Path("list.csv").write_text("".join(f"net.onnx,{name},60.0\n" for name in names))
    assert main(["verify", "--instances", "list.csv", "-o", table, "--json"]) == 2
    out, err = capsys.readouterr()
    first = json.loads(out)["results"]
    assert [x["verdict"] for x in first] == ["proved", "refuted", "error"] and "[2/3]" in err
    spec("(>= Y_1 Y_0)", name="late.vnnlib")
    spec("(>= Y_1 Y_0)", name="safe.vnnlib.gz")
    asked, real = [], instances.verify_spec
    monkeypatch.setattr(instances, "verify_spec", lambda *x: asked.append(x[1].name) or real(*x))
    second = tp.verify(instances="list.csv", output=table)
    assert asked == ["safe.vnnlib.gz", "late.vnnlib"] and second[1].to_json() == first[1]
    text = Path(table).read_text()
    records = json.loads(text)["results"] if "json" in table else csv.DictReader(text.split("\n"))
    assert [x["verdict"] for x in records] == ["refuted"] * 3
    assert Path(f"{table}.results/3.txt").read_text().startswith("sat\n((X_0 ")
    with pytest.raises(tp.InputError, match="not a table of instances"):
        tp.verify(instances="list.csv", output="list.csv")


def test_an_instance_that_was_cut_short_runs_again(files):
    Path("list.csv").write_text("plain.onnx,safe.vnnlib,60\nplain.onnx,unsafe.vnnlib,60\n")
    first = tp.verify(instances="list.csv", output="t.csv", time_limit=0)
    assert [(x.verdict, x.stopped) for x in first] == [("unknown", "time limit")] * 2
    second = tp.verify(instances="list.csv", output="t.csv")
    assert [x.verdict for x in second] == ["proved", "refuted"]


def second(*assertions, given="X float32 [1, 2]", made="Y float32 [1,3]", name="two.vnnlib"):
    """A spec in VNN-LIB 2."""
    head = f"(vnnlib-version <2.0>)\n(declare-network f ; [a (comment\n(declare-input {given})"
    lines = [f"{head}\n(declare-output {made}))", *(f"(assert {x})" for x in assertions)]
    Path(name).write_text("\n".join(lines))
    return name


WHOLE = "(and (>= X[0,0] -2) (<= X[0, 0] 2) (>= X [0,1] -2.0) (<= (* -1.0 X[0,1]) 2) (<= X[0,1] 2))"


def region(draw, depth):
    """A formula over inputs and outputs, and a function that says where it holds."""
    if depth:
        word = draw.choice(["and", "or", "and", "or", "not"])
        parts = [region(draw, depth - 1) for _ in range(1 if word == "not" else draw.randint(2, 3))]
        join = {"and": np.all, "or": np.any, "not": lambda x, axis: ~x[0]}[word]
        text = f"({word} {' '.join(words for words, _ in parts)})"
        return text, lambda x, y: join([test(x, y) for _, test in parts], axis=0)
    if draw.random() < 0.45:
        text, test = comparison(draw, False)
        return text, lambda x, y: test(y)
    ways = {">=": np.greater_equal, "<": np.less, "==": np.equal, "!=": np.not_equal}
    way, place, limit = draw.choice(list(ways)), draw.randrange(2), draw.randint(-3, 3)
    return f"({way} X_{place} {limit})", lambda x, y: ways[way](x[:, place], limit)


@pytest.mark.parametrize("version", [1, 2])
def test_unions_of_boxes_are_true_of_the_real_outputs(version):
    verdicts = []
    for seed in range(50):
        draw = random.Random(seed)
        last = [[draw.randint(-1, 1) for _ in range(3)] for _ in range(3)]
        net = network(last, [draw.randint(-2, 2) for _ in range(3)])
        (one, first), (two, other), (three, third) = (
            region(draw, 2),
            region(draw, 1),
            region(draw, 1),
        )
        text = f"(and {one} {two} {three})"
        path = spec(text) if version == 1 else second(WHOLE, re.sub(r"_(\d)", r"[0,\1]", text))
        try:
            found = tp.verify(net, vnnlib=path)
        except tp.InputError as error:
            assert "no decimal lies between" in str(error)
            found = None
        points = GRID
        if found is not None and found.verdict == "refuted":
            written = re.findall(r"X_\d (\S+?)\)", found.to_vnncomp())
            points = np.array([list(map(Fraction, written or found.to_vnncomp().split("\n")[2:4]))])
            assert abs(points).max() <= 2
        real = outputs(net, points)
        unsafe = first(points, real) & other(points, real) & third(points, real)
        if found is None:
            assert not unsafe.any(), seed
        elif found.verdict != "unknown":
            assert unsafe.any() == (found.verdict == "refuted"), seed
            verdicts.append((found.verdict, len(found.boxes) > 1))
    assert verdicts.count(("proved", True)) >= 3 and verdicts.count(("refuted", False)) >= 10


def union(*spans, unsafe="(or (>= Y_1 Y_0) (>= Y_2 Y_0))"):
    boxes = " ".join(f"(and (>= X_0 {low}) (<= X_0 {high}))" for low, high in spans)
    return spec(f"(and (or {boxes}) {unsafe})", [(-9, 9), (0, 1)], name="union.vnnlib")


def test_each_box_of_a_union_has_its_claim_in_the_certificate(files, capsys):
    line = "verify plain.onnx --vnnlib union.vnnlib -o out.txt --certificate c.json"
    union((1, 2), (5, 3), (3, 4), (1, 2))
    assert main(line.split()) == 0 and "any of the 2 boxes" in capsys.readouterr().out
    assert Path("out.txt").read_text() == "unsat\n"
    assert main(["check", "c.model.json", "c.json"]) == 0
    assert capsys.readouterr().out.count("the class is always 0") == 2
    union((1, 2), (-4, -3))
    assert main(line.split()) == 1 and "box 2 of" in capsys.readouterr().out
    assert -4 <= float(re.search(r"X_0 (\S+)\)", Path("out.txt").read_text())[1]) <= -3
    assert main(["check", "c.model.json", "c.json"]) == 0


def test_a_union_is_not_proved_while_one_box_is_open(files, monkeypatch):
    def late_in_the_first(claim, engine, budget):
        return decide(claim, engine, Budget(0) if "box 1 " in str(claim) else budget)

    monkeypatch.setattr("threshproof.queries.verify.vnnlib.decide", late_in_the_first)
    found = tp.verify("plain.onnx", vnnlib=union((-1, 2), (3, 4)))
    assert found.to_vnncomp() == "timeout\n"
    assert [box.verdict for box in found.boxes] == ["unknown", "proved"]
    [gap, *_] = tp.certify(found.model, found)["uncertified"]
    assert gap == {"result": 0, "why": "box 1: the verdict is unknown"}


@pytest.mark.parametrize(("low", "verdict"), [(1, "proved"), (-1, "refuted")])
def test_a_race_gets_the_whole_union(low, verdict):
    """Y_0 leads where X_0 is above 0.375, so the gap between the boxes would be unsafe."""
    onnx.save(network([[2, 0, 0], [0, 0, 0], [0, 0, 0]], [0, 0, -1]), "net.onnx")
    boxes = f"(or (and (<= X_0 -1) (> Y_0 Y_1)) (and (>= X_0 {low}) (< Y_0 Y_1)))"
    claim = verifiers.claim_of("", json.dumps({"files": ["net.onnx", spec(boxes)]}))
    assert decide(claim, "auto", Budget()).verdict == verdict


def test_version_2_has_its_own_result_file_and_resumes(files):
    second(WHOLE, "(>= Y[0,1] Y[0,0])", given='X float32 [1, 2] "t0"', made='Y float32 [1,3] "t8"')
    lines = tp.verify("plain.onnx", vnnlib="two.vnnlib").to_vnncomp().splitlines()
    assert [lines[0], lines[1], lines[4]] == ["sat", "X float32 [1,2]", "Y float32 [1,3]"]
    row = list(map(float, lines[2:4]))
    [real] = outputs(onnx.load("plain.onnx"), [row])
    assert real[1] >= real[0] and np.allclose(real, np.float64(lines[5:]))
    Path("list.csv").write_text("plain.onnx,two.vnnlib,60\n")
    for _ in range(2):
        [found] = tp.verify(instances="list.csv", output="t.csv")
        assert list(found.counterexample.values()) == row


@pytest.mark.parametrize(
    ("kind", "way", "verdict"),
    [("float32", ">=", "refuted"), ("float32", ">", "proved"), ("real", ">=", "proved")],
)
def test_a_declared_float_is_compared_with_the_nearest_float(kind, way, verdict):
    """The output is always 3, which is also the float32 nearest to 3.00000001."""
    path = second(WHOLE, f"({way} Y 3.00000001)", given=f"X {kind} [1,2]", made=f"Y {kind} []")
    assert tp.verify(network(np.zeros((3, 1)), [3]), vnnlib=path).verdict == verdict


@pytest.mark.parametrize(("way", "verdict"), [(">=", "refuted"), (">", "proved")])
def test_a_strict_bound_on_a_declared_float_leaves_out_its_end(way, verdict):
    path = second(WHOLE, f"({way} X[0,0] 0.3)", "(>= Y[1] Y[0])", made="Y float32 [2]")
    assert tp.verify(edge_network("LessOrEqual", 0.3, "float32"), vnnlib=path).verdict == verdict


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<2.0>", "<3.0>", "only <2.x> is known"),
        ("X float32", "X int8", "'X' has the type int8"),
        ("X float32", "X float64", "its input is float64, and the network's is float32"),
        ("[1, 2]", "[1, -2]", "does not give a name, a type and a shape"),
        ("[1,3]", "[99999,99999]", "'Y' must have 1 to"),
        ("[1,3]", '[1,3] "t6 (;"', "Y is the node 't6 (;', and only 't7' is read"),
        ("Y float32", "X float32", "'X' is declared twice"),
        ("(declare-out", '(declare-hidden H real [3] "t2") (declare-out', "declare-hidden is not"),
        ("(declare-out", "(declare-input Z real [1]) (declare-out", "one declare-input"),
        ("(assert (and", "(declare-network g (equal-to f)) (assert (and", "a second network"),
        ("(assert (and", "(declare-const X_0 Real) (assert (and", "cannot be mixed"),
        ("Y[0,1]", "Y[1]", "line 6: 'Y[1]' is not declared"),
        ("Y[0,1]", "(+ Y[0,1] 1.0)", "is arithmetic in float32"),
        ("(<= X[0,1] 2)", "", "X[0,1] has no upper bound"),
    ],
)
def test_what_version_2_adds_beyond_our_form_is_refused(old, new, message):
    path = Path(second(WHOLE, "(>= Y[0,1] Y[0,0])"))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(tp.InputError, match=re.escape(message)):
        tp.verify(network(np.eye(3), [0, 0, 0]), vnnlib=path)


def test_a_proof_by_the_users_solver_says_so_in_the_table(files):
    Path("no.py").write_text("print('s UNSATISFIABLE')")
    engine = tp.External(f"{sys.executable} no.py {{}}")
    Path("list.csv").write_text("plain.onnx,safe.vnnlib,60\nplain.onnx,none.vnnlib,60\n")
    for _ in range(2):  # the second run resumes
        proved, failed = tp.verify(instances="list.csv", output="t.csv", engine=engine)
        assert "rests on the solver" in str(proved) and "rests_on" not in failed.to_json()
        records = csv.DictReader(Path("t.csv").read_text().splitlines())
        assert [x["rests_on"] for x in records] == [proved.to_json()["rests_on"], ""]
    tp.verify(instances="list.csv", output="t.csv")
    assert "rests_on" not in Path("t.csv").read_text()
