"""Holds the import of a random scikit-learn estimator to that estimator's own `predict`.

The truth is `predict` on a grid: every combination of each column's telling values, which are its
ends, those around its cuts, and the odd cells that the estimator turns out to take. A score is a
sum over columns, so the worst completion of any proof is on the grid. Each failure's message
starts with its kind.
"""

import math
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context

import threshproof as tp
from tests.support import refusals
from tests.support.pipelines import WORDS, draw

REJECTED = (ValueError, TypeError, IndexError, OverflowError)
MOST_ROWS = 3000


def case(seed: int) -> set[str]:
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.resetwarnings()  # a ColumnTransformer sets every filter again for each branch
        warnings.simplefilter("ignore")
        drawn = draw(seed)
        trial = Trial(drawn)
        failures = "\n".join(trial.failures())
    dtypes = [str(column.dtype) for column in drawn.columns]
    assert not failures, f"{failures}\nseed {seed}: {drawn.form} of {dtypes}\n{drawn.estimator}"
    return trial.excuses()


def dense(table):
    return table.toarray() if sparse.issparse(table) else table


def some(table, rows):
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def is_same(cell, value):
    return not pd.isna(cell) and not pd.isna(value) and cell == value


class Trial:
    def __init__(self, drawn):
        self.drawn, self.columns, self.names = drawn, drawn.columns, drawn.names
        self.pick, self.chance = drawn.pick, drawn.chance
        steps = [vars(part) for part in refusals.parts(drawn.estimator)]
        self.edges = [e for step in steps for own in step.get("bin_edges_", ()) for e in own]
        splits = [step.get("_splits_optimal") for step in steps]
        self.edges += [edge for own in splits if own is not None for edge in (*own, 2, 3, 99)]
        self.truncates = any("category_count_" in step for step in steps)
        self.centres = any(step.get("with_centering") for step in steps)
        types = [(step.get("dtype"), step.get("transformer_weights")) for step in steps]
        has_singles = "float32" in f"{[c.dtype for c in self.columns]} {types}".lower()
        # Claims are about the data's own dtypes where others would change the arithmetic.
        self.is_fixed = [
            (has_singles and str(c.dtype).lower() in ("int8", "uint8", "int16", "bool", "boolean"))
            or str(c.dtype).lower() == "float32"
            for c in self.columns
        ]

    def failures(self):
        """What each part of the trial finds, so that one fault does not hide another."""
        self.model = self.listed = None
        later = [*[self.odd_cell] * 3, self.make_grid, self.other_dtypes, self.boundary]
        for part in (self.imported, *later, self.reasons, self.recourse, self.proofs, self.pairs):
            try:
                part()
            except (AssertionError, tp.ThreshproofError) as error:
                yield str(error)
            if self.model is None:
                return

    def excuses(self):
        """The ways in which the trial showed less than it might."""
        if self.model is None:
            return {"not imported"}
        return {"all in doubt"} if all(result.label is None for result in self.results) else set()

    def imported(self):
        drawn, options = self.drawn, {"cutoff": self.drawn.cutoff}
        self.rows = np.arange(len(drawn.labels))[:: self.pick(1, 1, 1, 2, 5)]
        data = some(drawn.data, self.rows).copy()
        before, index = dense(data.copy()), self.pick(*range(len(self.columns)))
        excuses = list(refusals.of_estimator(drawn))
        if not self.columns[index].is_text and self.chance(0.25):
            ends = self.pick((0, 120), (0, 120), (-100.0, 20.0))
            if "bool" not in str(self.columns[index].dtype):
                options["ranges"] = {self.names[index]: ends}
                excuses += refusals.of_range(self, index, isinstance(ends[0], float))
        elif self.chance(0.15):
            options["features"], self.listed = [self.stated(index)], self.names[index]
            if isinstance(options["features"][0], tp.Numeric):
                excuses += refusals.of_range(self, index, is_float=True)
        try:  # `draw` tried all the rows, but a ColumnTransformer can fail on an index with gaps
            if len(self.rows) < len(drawn.labels):
                drawn.estimator.predict(data.copy())
        except REJECTED:
            return
        try:
            model = tp.from_sklearn(drawn.estimator, data=data, **options)
        except tp.InputError as error:
            model = None
            refusal = None if any(words in str(error) for words in excuses) else error
        assert pd.DataFrame(dense(data)).equals(pd.DataFrame(before)), "changed data: by the import"
        assert model or not refusal, f"refused: {refusal}"
        if model:
            assert sorted(model.names) == self.names, f"lost column: it has only {model.names}"
            self.model, self.features = model, dict(zip(model.names, model.features, strict=True))
            self.options = [self.telling(index) for index in range(len(self.columns))]

    def stated(self, index):
        """A feature as a user might state it, with no thought for what the estimator does."""
        column, name = self.columns[index], self.names[index]
        values = list({column.cells[row]: 0 for row in self.rows if not pd.isna(column.cells[row])})
        if not column.is_text and "bool" not in str(column.dtype):
            return tp.Numeric(name, -100, 120, self.pick("float32", "float64"))
        order = [cell for cell in column.cells if not pd.isna(cell)]
        return tp.Categorical(name, sorted(values, key=order.index) or order[:1])

    def telling(self, index):
        """Values of a column that are in the model's scope, in the column's own dtype."""
        column, feature = self.columns[index], self.features[self.names[index]]
        seen = [column.cells[row] for row in self.rows]
        if not isinstance(feature, tp.Numeric):
            seen += [v for v in feature.values if v is not None and self.is_own(index, v)][:6]
            if column.is_text and feature.name != self.listed:  # known, if not to the import's data
                seen += [cell for cell in column.cells if isinstance(cell, str)]
            if set(feature.values) <= {0, 1}:
                seen = [v for v in seen if not pd.isna(v) and v in (0, 1)]
            listed = [v for v in seen if not str(v).startswith("<") and v is not None]
            return self.distinct([*listed, *(column.cells[row] for row in self.rows)])
        dtype = np.dtype(str(column.dtype).lower().replace("boolean", "bool"))
        places = [*column.thresholds, *self.edges, *map(float, feature.bins), 0]
        places += [-99.9, 99] * (column.gap is not False)
        places = np.array([place for place in places if abs(place) < 1e9])
        if dtype.kind == "f" and feature.dtype != "int":
            own = places.astype(dtype)
            near = [*own, *np.nextafter(own, -np.inf), *np.nextafter(own, np.inf)]
        else:
            near = [math.ceil(place) + step for place in places for step in (-1, 0, 1)]
        ends = [feature.value(feature.low), feature.value(feature.high)]
        inside = [v for v in np.array(near).tolist() if ends[0] <= v <= ends[1]]
        inside += [v for v in seen if ends[0] <= v <= ends[1]][:2]
        self.drawn.random.shuffle(inside)
        gaps = [v for v in seen if v != v]
        values = [v for v in (*ends, *gaps[:1], *inside) if self.is_own(index, v)]
        return self.distinct(values)[: int(MOST_ROWS ** (1 / max(len(self.columns), 3)))]

    def is_own(self, index, value):
        if isinstance(value, float) and str(self.columns[index].dtype).lower() == "float64":
            return True
        return self.columns[index].series([value]).dtype == self.columns[index].dtype

    @staticmethod
    def distinct(values):
        return list({(str(v) if pd.isna(v) else v): v for v in values}.values())

    def table(self, rows):
        cells = zip(self.columns, zip(*rows, strict=True), strict=True)
        return self.drawn.table([column.series(list(own)) for column, own in cells])

    def compare(self, table, kind, truth, results=None):
        """Each row has an answer, and it is `predict`'s class unless rounding decides."""
        results = tp.explain(self.model, table) if results is None else results
        for number, (result, label) in enumerate(zip(results, truth, strict=True)):
            is_answered = hasattr(result, "label")
            if not is_answered or result.label not in (None, label):
                row = np.asarray(dense(some(table, [number])), object)[0].tolist()
                dtypes = list(map(str, getattr(table, "dtypes", [])))
                what = f"wrong class, {kind}" if is_answered else f"no answer, {kind}"
                raise AssertionError(f"{what}: {row} {dtypes} is {label}, but {result}")

    def odd_cell(self):
        """A missing, unseen, respelt or out-of-type cell gets an answer if `predict` takes it."""
        index = self.pick(*range(len(self.columns)))
        column = self.columns[index]
        odd = [("missing", math.nan)] * 2 + [("missing", None)] * (self.drawn.form != "sparse")
        if column.is_text:
            odd += [("missing", pd.NA), ("unseen", "Lima"), ("unseen", self.pick(*WORDS))]
            odd += [("respelt", "LOW"), ("respelt", "medium ")]
        else:
            odd += [("out of type", 0.5), ("out of type", 2), ("far", 130), ("far", -1000)]
        kind, cell = self.pick(*odd)
        rows = [[self.pick(*options) for options in self.options] for _ in range(4)]
        for row in rows:
            row[index] = cell
        table = self.table(rows)
        try:
            truth = self.drawn.predict(table)
        except REJECTED:
            return
        if kind in ("out of type", "far") and self.is_closed(index):
            return
        feature = self.features[self.names[index]]
        if kind == "unseen" and feature.name == self.listed and feature.unseen is None:
            return  # the user stated a closed list
        if cell is None and not column.is_text and type(feature) is not tp.Categorical:
            return  # a missing number is NaN, which a selector rejects where None slips past it
        is_usable = self.is_own(index, cell) or not self.is_fixed[index]
        is_special = kind == "missing" or column.is_text
        if is_special and is_usable and (column.is_text or cell is not None):
            self.options[index] = self.distinct([*self.options[index], cell])
        self.compare(table, kind, truth)

    def is_closed(self, index):
        """Whether the manual says that a column has only whole or listed values."""
        is_short = self.is_fixed[index] and "float" not in str(self.columns[index].dtype).lower()
        feature = self.features[self.names[index]]
        is_listed = feature.name == self.listed and type(feature) is tp.Categorical
        return self.truncates or is_listed or (is_short and not getattr(feature, "wider", None))

    def make_grid(self):
        counts = [len(options) for options in self.options]
        self.places = np.indices(counts).reshape(len(counts), -1)
        series = [c.series(own) for c, own in zip(self.columns, self.options, strict=True)]
        self.series = [own.take(places) for own, places in zip(series, self.places, strict=True)]
        self.grid = self.drawn.table(self.series)
        try:
            self.truth = self.drawn.predict(self.grid)
        except REJECTED:  # an imputer may take each cell alone, and not a row of them
            self.model = None

    def sampled(self, count):
        """Rows of the grid, half of them next to a row of another class."""
        random = self.drawn.random
        borders = np.flatnonzero(self.truth != np.roll(self.truth, 1))
        near = random.choice(borders, count // 2) if len(borders) else []
        return [*near, *random.choice(len(self.truth), count - len(near))]

    def row(self, number):
        return [own[place] for own, place in zip(self.options, self.places[:, number], strict=True)]

    def other_dtypes(self):
        rows, series = self.sampled(8), []
        shared = self.pick("float32", "float64", "int8")
        for column, own in zip(self.columns, self.series, strict=True):
            own = own.iloc[rows]
            dtype = (
                self.pick(shared, "float32", "float64") if self.drawn.form == "frame" else shared
            )
            if not column.is_text and (dtype != "int8" or own.isin(range(-128, 128)).all()):
                own = own.astype(float).astype(dtype)
                if dtype == "float64" and str(column.dtype) == "float32" and self.chance(0.5):
                    own = own.round(6)
            series.append(own)
        table = self.drawn.table(series)
        is_matrix = self.drawn.form in ("array", "sparse") and table.dtype != object
        if is_matrix and self.chance(0.4) and not self.centres:  # that refuses sparse rows
            table = dense(table) if sparse.issparse(table) else sparse.csr_array(table)
        try:
            truth = self.drawn.predict(table)
        except REJECTED:
            return
        if not self.truncates:
            self.compare(table, "other dtypes", truth)

    def where(self, name, test):
        index = self.names.index(name)
        return np.array([bool(test(cell)) for cell in self.options[index]])[self.places[index]]

    def boundary(self):
        self.asked = self.sampled(8)
        table = some(self.grid, self.asked)
        self.results = tp.explain(self.model, table)
        self.compare(table, "boundary", self.truth[self.asked], self.results)

    def reasons(self):
        for number, result in zip(self.asked, self.results, strict=True):
            if getattr(result, "label", None) is not None and result.reason is not None:
                kept = [self.names.index(name) for name in result.reason]
                alike = (self.places[kept] == self.places[kept][:, [number]]).all(axis=0)
                self.holds(alike, result.label, f"false reason: {result}")

    def recourse(self):
        change = tp.recourse(self.model, some(self.grid, self.asked[:1]))[0]
        if getattr(change, "outcome", None) == "found":
            for value in change.changes.values():
                is_special = pd.isna(value) or str(value).startswith("<")
                assert not is_special, f"recourse to a special value: {change}"
            moved = dict(zip(self.names, self.row(self.asked[0]), strict=True)) | change.changes
            label = self.replayed(moved, change, is_literal=True)
            assert label != change.label, f"false recourse: {moved} is still {label}: {change}"

    def holds(self, rows, label, message):
        for number in np.flatnonzero(rows & (self.truth != label))[:1]:
            raise AssertionError(f"{message}\nbut {self.row(number)} is {self.truth[number]}")

    def replayed(self, values, result, is_literal=False):
        """The class of a witness. Its None is the missing value, in a spelling that is taken."""
        row = [values[name] for name in self.names]
        for blank in (None,) if is_literal else (None, math.nan, pd.NA):
            cells = [
                (blank if column.is_text else math.nan)
                if cell is None and not getattr(self.features[name], "blanks", None)
                else cell
                for name, column, cell in zip(self.names, self.columns, row, strict=True)
            ]
            if any(self.is_fixed[i] and not self.is_own(i, c) for i, c in enumerate(cells)):
                return None
            with suppress(*REJECTED):
                return self.drawn.predict(self.table([cells]))[0]
        if any(cell is None for cell in row):  # two columns may need two spellings
            return None
        raise AssertionError(f"rejected witness: {row}: {result}")

    def proofs(self):
        for number in self.sampled(3):
            row, label = self.row(number), self.truth[number]
            tests, rows = [], np.ones(len(self.truth), bool)
            for name, cell in zip(self.names, row, strict=True):
                if pd.isna(cell) or self.chance(0.4):
                    continue
                feature = self.features[name]
                if isinstance(feature, tp.Numeric):
                    way = self.pick(1, -1)
                    tests.append(f"{name} {'>=' if way > 0 else '<='} {cell + 0!r}")
                    rows &= self.where(name, lambda v, c=cell, w=way: w * v >= w * c)
                elif cell in feature.values:
                    tests.append(f"{name} == {cell!r}")
                    rows &= self.where(name, lambda v, c=cell: is_same(v, c))
            verdict = tp.verify(self.model, " and ".join(tests) or None, then=label, count=False)
            if verdict.verdict == "proved":
                self.holds(rows, label, f"false proof: {verdict}")
            elif verdict.verdict == "refuted":
                found = self.replayed(verdict.counterexample, verdict)
                is_right = found != label and verdict.labels[0] in (None, found)
                assert found is None or is_right, f"false witness: it is {found}: {verdict}"

    def pairs(self):
        index = self.pick(*range(len(self.names)))
        column, name = self.columns[index], self.names[index]
        claim = self.pick("ignores", "increasing", "decreasing")
        is_ordered = getattr(column.dtype, "ordered", False)
        if name == self.listed or (column.is_text and not is_ordered):
            claim = "ignores"
        verdict = tp.verify(self.model, **{claim: name})
        if verdict.verdict != "proved":
            return
        options, order = self.options[index], range(len(self.options[index]))
        if claim != "ignores":
            feature = self.features[name]
            special = [*getattr(feature, "special", ()), getattr(feature, "unseen", None)]
            seen = column.cells if is_ordered else options
            order = [p for p in order if not pd.isna(options[p]) and options[p] not in special]
            order = [p for p in order if any(is_same(options[p], cell) for cell in seen)]
            order.sort(key=lambda p: WORDS.index(options[p]) if is_ordered else options[p])
        ranks = np.searchsorted(np.unique(self.drawn.labels), self.truth)
        ranks = ranks.reshape(list(map(len, self.options))).take(np.array(order, int), axis=index)
        allowed = {"ignores": [0], "increasing": [0, 1, 2], "decreasing": [0, -1, -2]}[claim]
        is_true = np.isin(np.diff(ranks, axis=index), allowed).all()
        assert is_true, f"false proof of a pair: {verdict}\nover {[options[p] for p in order]}"
