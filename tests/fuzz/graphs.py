"""Random ONNX graphs, with onnxruntime as the truth: python -m tests.fuzz.graphs FIRST_SEED CASES

A case imports one graph over a stated or an inferred domain. It asks for classes and reasons on
rows at the class boundaries, in and out of the domain, and for proofs over boxes. The runtime must
bear out each class, each reason and proof on its worst completions, and each counterexample.
It does so both with its default rewriting of the graph and with none.
A graph over images is too wide for that, and is held to the runtime on a few hundred rows.
"""

import sys
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import threshproof as tp
from tests.support.onnx_graphs import RandomFusedGraph, RandomGraph, RandomImageGraph
from tests.support.onnx_quantised import RandomQuantisedGraph
from tests.support.quantisers import spelled_out
from threshproof.circuit.lowering import compiled
from threshproof.circuit.replay import Replay

SECONDS = 2
MOST_EXCUSED = {"refused": 0.25, "out of time": 0.02, "all in doubt": 0.3}
"""The share of a run's cases that may end each way. Small graphs often have tied scores."""
COLUMNS = {
    "bits": [0, 1],
    "dark": [0],
    "whole": [-2, 0, 1, 3],
    "long": [0, 2**24 - 1, 2**24 + 1],
    "float": [-1.5, 0.1, 0.25, 2.0],
}
OUTSIDE = [0.1, 0.5, -0.3, 2, -1, 37.5, 1e-30, 2**24 + 1, -1e9]


class Runtime:
    """The class that onnxruntime gives each row, with or without its rewriting of the graph."""

    def __init__(self, graph, rewrites):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        if not rewrites:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.graph = graph
        self.session = onnxruntime.InferenceSession(
            spelled_out(graph.proto).SerializeToString(), options
        )

    def outputs(self, rows):
        graph = self.graph
        height = len(rows) if graph.batch == "rows" else graph.batch
        shape = (-(-len(rows) // height), height, *graph.shape[1:])
        batches = np.resize(np.array(rows, graph.input_type), shape)
        outputs = [self.session.run(None, {"x": batch})[0] for batch in batches]
        return np.reshape(outputs, (len(batches) * height, -1))[: len(rows)]

    def __call__(self, rows):
        graph, values = self.graph, self.outputs(rows)
        if graph.cutoff is not None:
            return [value >= graph.cutoff for value in values[:, 0].tolist()]
        return (values.argmax(axis=1) if values.shape[1] > 1 else values[:, 0]).tolist()


def runnable(random, kind):
    """A graph for whose element types onnxruntime has every kernel."""
    while True:
        graph = kind(random)
        try:
            first = not graph.chance(0.3)
            return graph, [Runtime(graph, first), Runtime(graph, not first)]
        except (errors.NotImplemented, errors.InvalidGraph):
            continue
        except errors.Fail as error:  # its own rewriting of int8 quantisers can break a graph
            if "does not match y_zero_point type" not in str(error):
                raise


def scope(graph):
    """Options for the import, and for each feature some of its values, with the ends among them."""
    kind = graph.pick("binary", "binary", "sign", "data", "data", "data", (-2, 3), (-1.5, 2.0))
    if kind != "data":
        values = {"binary": [0, 1], "sign": [-1, 1], (-2, 3): COLUMNS["whole"]}
        return {"domain": kind}, [values.get(kind, COLUMNS["float"])] * graph.size
    columns = [COLUMNS[graph.pick("bits", *COLUMNS)] for _ in range(graph.size)]
    data = {f"x{index}": np.resize(values, 4) for index, values in enumerate(columns)}
    return {"data": pd.DataFrame(data)}, columns


def boundary(runtime, first, second, is_whole):
    """Two rows that bisection cannot bring closer, with the classes of the first and another."""
    own = runtime([first])
    for _ in range(60):
        middle = [a / 2 + b / 2 for a, b in zip(first, second, strict=True)]
        middle = np.array(middle, runtime.graph.input_type).tolist()
        middle = [int(v // 1) if whole else v for v, whole in zip(middle, is_whole, strict=True)]
        if middle in (first, second):
            break
        first, second = (middle, second) if runtime([middle]) == own else (first, middle)
    return [first, second]


def rows_to_ask(graph, runtime, options, columns):
    domain = options.get("domain")
    rows = [[graph.pick(*values) for values in columns] for _ in range(12)]
    is_whole = [isinstance(values[0], int) for values in columns]
    if domain not in ("binary", "sign") and graph.can_widen and graph.chance(0.6):
        is_whole = is_whole if domain else [False] * graph.size
        for row, index in product(rows[::2], range(graph.size)):
            if graph.chance(0.5):
                row[index] = graph.pick(*(v for v in OUTSIDE if not is_whole[index] or v % 1 == 0))
    labels = runtime(rows)
    others = [row for row, label in zip(rows, labels, strict=True) if label != labels[0]]
    if not others or domain in ("binary", "sign"):
        return rows[:2] + others[:2] + rows[-2:]
    return boundary(runtime, rows[0], others[0], is_whole) + rows[:2] + others[:1]


def ends(feature):
    return [feature.low, feature.high] if isinstance(feature, tp.Numeric) else feature.values


def check_reasons(model, runtime, rows, columns):
    """Returns the rows' results."""
    results = []
    for row, theirs in zip(rows, runtime(rows), strict=True):
        try:
            result = tp.explain(model, row, time_limit=SECONDS)
        except tp.InputError as error:
            raise AssertionError(f"refused row: {row}: {error}") from None
        results.append(result)
        assert result.label in (None, theirs), f"wrong class: {row} is {theirs}, not {result.label}"
        for reason in result.reasons:
            choices = [
                [cell] if name in reason else {*map(float, ends(feature)), cell, values[-1]}
                for name, feature, cell, values in zip(
                    model.names, result.model.features, row, columns, strict=True
                )
            ]
            completions = list(product(*choices))
            for other, label in zip(completions, runtime(completions), strict=True):
                assert label == result.label, (
                    f"false reason: {reason} for {row}; {other} is {label}"
                )
    return results


def check_box(graph, model, runtime, box):
    """Returns the verdict on a box: the span of some values for each feature."""
    spans = [(min(values), max(values)) for values in box]
    condition = " and ".join(
        f"{Decimal(low):f} <= {name} <= {Decimal(high):f}"
        for name, (low, high) in zip(model.names, spans, strict=True)
    )
    rows = list(product(*box))
    labels = runtime(rows)
    kind = graph.pick("then", "then", "never")
    label = graph.pick(*model.classes) if kind == "never" else labels[0]
    if label not in model.classes:
        assert label == 0 and graph.nodes[-1].op_type == "Sign", f"lost class: {label}"
        label = model.classes[0]  # the Sign gave 0 by rounding
    claim = f"if {condition} {kind} {label}"
    verdict = tp.verify(model, condition, count=False, time_limit=SECONDS, **{kind: label})
    assert verdict.verdict != "vacuous", f"false vacuity: {claim}"
    if verdict.verdict == "proved":
        for row, theirs in zip(rows, labels, strict=True):
            assert (theirs == label) == (kind == "then"), f"false proof: {claim}; {row} is {theirs}"
    if verdict.verdict == "refuted":
        row = list(verdict.counterexample.values())
        is_inside = all(low <= v <= high for v, (low, high) in zip(row, spans, strict=True))
        is_broken = (runtime([row]) == [label]) == (kind == "never")
        assert is_inside and is_broken, f"false counterexample: {claim}; {row}"
    if verdict.verdict == "unknown" and verdict.stopped != "time limit":
        assert verdict.stopped == "rounding", f"needless stop: {claim}; {verdict.stopped}"
        assert compiled(model, verdict.scope).rounds, f"needless doubt: {claim}"
    return verdict


def check_scores(model, runtime, rows):
    """Each output lies within the rounding bound of its score, however the doubtful units fall."""
    last = model.layers[-1]
    for row, outputs in zip(rows, runtime.outputs(rows).tolist(), strict=True):
        point = [feature.code(cell) for feature, cell in zip(model.features, row, strict=True)]
        ends = (
            [point, point] if model.is_additive else Replay(compiled(model).sums, point).states[-1]
        )
        for unit, output in enumerate(outputs):
            terms = [[w * end[i] for end in ends] for i, w in last.entries(unit).items()]
            rest, error = Fraction(output) * last.scale - last.biases[unit], last.rounding[unit]
            is_near = sum(map(min, terms)) - error <= rest <= sum(map(max, terms)) + error
            assert is_near, f"wrong score: output {unit} of {row} is {output}"


def check_classes(graph, model, runtime, options, columns):
    """Whole numbers within a range of floats have a rounding bound of their own."""
    rows = np.array([graph.random.choice(values, 200) for values in columns]).T
    tables = [rows, np.rint(rows).clip(-1, 2)] if options.get("domain") == (-1.5, 2.0) else [rows]
    if model.source.outputs == "scores":
        check_scores(
            model, runtime, [[graph.pick(*values) for values in columns] for _ in range(20)]
        )
    for table in tables:
        labels = model.predict(table).tolist()
        for row, own, theirs in zip(table.tolist(), labels, runtime(table), strict=True):
            assert own in (None, theirs), f"wrong class: {row} is {theirs}, not {own}"
    if graph.is_exact and options.get("domain") in ("binary", "sign"):
        assert None not in labels, "needless doubt: no sum of this graph rounds"


def check(graph, runtimes, options, columns):
    """Returns the ways in which the case showed less than it might."""
    try:
        model = tp.from_onnx(graph.proto, cutoff=graph.cutoff, **options)
    except tp.InputError as error:
        assert "onnx package" not in str(error), f"failed self-check: {error}"
        graph.excuse(graph.can_cancel, "cancel, so it acts only by rounding")
        graph.excuse(not graph.is_exact, "rounding can decide one of its steps")
        graph.excuse(graph.has_tiny_doubles, "where it could overflow or vanish")
        assert any(cause in str(error) for cause in graph.excuses), f"refused graph: {error}"
        return {"refused"}
    return set().union(*(judge(graph, model, each, options, columns) for each in runtimes))


def judge(graph, model, runtime, options, columns):
    check_classes(graph, model, runtime, options, columns)
    rows = rows_to_ask(graph, runtime, options, columns)
    if graph.limits_widening:
        rows = [row for row in rows if max(map(abs, row)) <= 4] or [[c[0] for c in columns]]
        rows *= 3 if len(rows) < 3 else 1
    if isinstance(graph, RandomImageGraph):
        labels = [model.predict([row])[0] for row in rows]
        for row, own, theirs in zip(rows, labels, runtime(rows), strict=True):
            assert own in (None, theirs), f"wrong class: {row} is {theirs}"
        return {"all in doubt"} if set(labels) == {None} else set()
    results = check_reasons(model, runtime, rows, columns)
    labels = [result.label for result in results]
    inside = [[graph.pick(*values) for values in columns] for _ in range(2)]
    for corners in (rows[:2], rows[1:3]) if "data" in options else (inside,):
        floats = np.array(corners, graph.input_type).T.tolist()
        results.append(check_box(graph, model, runtime, [set(values) for values in floats]))
    if graph.chance(0.3):
        point = np.array(inside[:1], graph.input_type).T.tolist()
        results.append(check_box(graph, model, runtime, point))
    if graph.is_exact and options.get("domain") in ("binary", "sign"):
        assert None not in labels, "needless doubt: no sum of this graph rounds"
    late = {"out of time" for result in results if result.stopped == "time limit"}
    return late | ({"all in doubt"} if set(labels) == {None} else set())


def case(seed: int) -> set[str]:
    kind = RandomFusedGraph if seed % 5 == 3 else RandomGraph if seed % 3 else RandomImageGraph
    kind = RandomQuantisedGraph if seed % 7 == 6 else kind
    graph, runtimes = runnable(np.random.default_rng(seed), kind)
    options, columns = scope(graph)
    try:
        return check(graph, runtimes, options, columns)
    except AssertionError as error:
        text = onnx.printer.to_text(graph.proto)
        given = f"{options.get('domain', 'data')} {columns}, cut-off {graph.cutoff}"
        raise AssertionError(f"ONNX case {seed}: {error}\nimported over {given}\n{text}") from None


def run(seeds):
    """Returns how many cases had each excuse. A run of 100 or more fails if one is common."""
    excused = Counter(excuse for seed in seeds for excuse in case(seed))
    for excuse, count in excused.items():
        most = MOST_EXCUSED[excuse] * max(len(seeds), 100)
        assert count <= most, f"{count} of {len(seeds)} cases were {excuse}"
    return excused


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    print(f"{count:,} cases passed; excused: {dict(run(range(first, first + count)))}")
