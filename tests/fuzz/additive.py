"""Holds the imports of random boosting machines and regressions to their own `predict`.

The columns and the trial are those of the scikit-learn fuzzer. Even seeds draw an explainable
boosting machine, and odd ones a statsmodels regression.
"""

import warnings
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula
from interpret.glassbox import ExplainableBoostingClassifier

import threshproof as tp
from tests.fuzz.scikit import Trial, some
from tests.support import refusals
from tests.support.pipelines import ROWS, WORDS, Drawn

QUICK = {"interactions": 0, "outer_bags": 1, "n_jobs": 1, "validation_size": 0, "max_rounds": 6}
QUICK |= {"smoothing_rounds": 0, "learning_rate": 0.5, "min_samples_leaf": 1}
CONTRASTS = {
    "patsy": ["", ", Sum", ", Helmert", ", Poly", ", Diff", ", Treatment(-1)"],
    "formulaic": [
        "",
        ", contr.sum",
        ", contr.helmert",
        ", contr.poly",
        ", contr.diff",
        ", contr.SAS",
    ],
}


@contextmanager
def formulas_by(engine):
    options = statsmodels.formula.options
    before, options.formula_engine = options.formula_engine, engine
    try:
        yield
    finally:
        options.formula_engine = before


def case(seed: int) -> set[str]:
    random = np.random.default_rng(seed)
    engine = "formulaic" if seed % 4 == 3 else "patsy"
    with warnings.catch_warnings(action="ignore"), formulas_by(engine):
        drawn = None
        while drawn is None:
            with suppress(Unfitted):
                drawn = (Regression if seed % 2 else Machine)(random)
        trial = AdditiveTrial(drawn)
        failures = "\n".join(trial.failures())
    dtypes = [str(column.dtype) for column in drawn.columns]
    assert not failures, f"{failures}\nseed {seed}: {drawn.form} of {dtypes}\n{drawn.about}"
    return trial.excuses()


class Unfitted(Exception):
    """The library itself cannot fit or use what was drawn."""


class Source(Drawn):
    def __init__(self, random):
        self.random, self.theme, self.excuses, self.estimator = random, None, [], None
        self.form = self.pick(*self.forms)
        shared = self.pick("float64", "float32", "int64", "uint8", "bool")
        self.columns = [self._column(shared) for _ in range(self.pick(1, 2, 2, 3, 3, 4))]
        self.names = [f"x{index}" for index in range(len(self.columns))]
        self.data = self.table([column.series(column.cells) for column in self.columns])
        self.labels = self._labels()
        try:
            self.fit()
            self.predict(self.data)
        except Exception as error:
            raise Unfitted from error


class Machine(Source):
    forms = ("frame", "frame", "frame", "array", "objects")

    def fit(self):
        types = [self.kind(column) for column in self.columns]
        self.about = ebm = ExplainableBoostingClassifier(
            self.names,
            types,
            exclude=[self.pick(*self.names)] * self.chance(0.1),
            missing=self.pick("separate", "low", "high", "gain"),
            max_bins=self.pick(1024, 4),
            min_cat_samples=1,
            **QUICK,
        ).fit(self.data, self.labels)
        for column, kind in zip(self.columns, ebm.feature_types_in_, strict=True):
            column.is_listed = kind != "continuous"
        if ebm.term_features_ and self.chance(0.1):
            ebm.remove_terms([0])
        for term, (index,) in enumerate(ebm.term_features_):
            scores = ebm.term_scores_[term]
            if ebm.feature_types_in_[index] != "nominal" and scores.ndim == 1 and self.chance(0.3):
                ebm.monotonize(term, increasing=self.chance(0.5))
                scores[np.isnan(scores)] = 0  # which it gives to bins that held no rows
            if self.chance(0.5):  # a machine may be edited, and these are 0 until then
                scores[[0, -1]] = self.random.normal(size=scores[:2].shape)
        if self.chance(0.3):  # ties, in sums that are exact and in sums that are not
            decimals = self.pick(0, 1)
            ebm.intercept_ = ebm.intercept_.round(decimals)
            ebm.term_scores_ = [scores.round(decimals) for scores in ebm.term_scores_]
        self.cutoff = self.pick(None, None, None, 0.5, 0.3) if len(ebm.classes_) == 2 else None

    def kind(self, column):
        if column.is_text:
            words = [word for word in (*WORDS, "?") if word in set(map(str, column.cells))]
            return self.pick("nominal", "nominal", words)
        cuts = sorted({float(cell) + self.pick(0, 1e-9) for cell in column.cells if cell == cell})
        kind = self.pick("auto", "nominal", "continuous", "uniform", cuts, [0.1, 0.3, 2.0])
        column.thresholds += kind if isinstance(kind, list) else []
        return kind

    def predict(self, table):
        if self.cutoff is None:
            return self.about.predict(table)
        return self.about.classes_[1 * (self.about.predict_proba(table)[:, 1] >= self.cutoff)]

    def imported(self, data, **options):
        return tp.from_sklearn(self.about, data=data, cutoff=self.cutoff, **options)


class Regression(Source):
    forms = ("frame", "frame", "frame", "array")

    def fit(self):
        self.classes = np.unique(self.labels)[[0, -1]]
        self.labels = self.classes[1 * (self.labels == self.classes[1])]
        y = (self.labels == self.classes[1]) ^ (self.random.random(ROWS) < 0.2)
        self.cutoff, self.constant = self.pick(0.5, 0.5, 0.2, 0.9), self.pick(None, True, False)
        link = self.pick(sm.families.links.Logit, sm.families.links.Probit)
        kind = self.pick(sm.Logit, sm.Logit, sm.Probit, sm.GLM)
        options = {"family": sm.families.Binomial(link())} if kind is sm.GLM else {}
        self.formula = None
        if self.form == "frame" and self.chance(0.7):
            terms = " + ".join(map(self.term, self.names, self.columns))
            self.formula = f"y ~ {terms}{' - 1' * (self.constant is None)}"
            model = kind.from_formula(self.formula, self.data.assign(y=1 * y), **options)
            if model.exog_names == ["Intercept"]:
                self.excuses.append("only a constant")
        else:
            model = kind(1 * y, self.design(self.data), missing="drop", **options)
            if (model.exog == 1).all(axis=0).sum() != (self.constant is not None):
                raise ValueError("a column of ones would pass for the constant")
        quiet = {} if kind is sm.GLM else {"disp": 0}
        if self.chance(0.3):
            self.results = model.fit_regularized(alpha=0.05, maxiter=5, **quiet)
        else:
            self.results = model.fit(method="bfgs", maxiter=8, disp=0)
        if self.chance(0.3):  # ties
            params = getattr(self.results, "_results", self.results).params
            params[:] = params.round(self.pick(0, 1))
        if not np.isfinite(self.results.params).all():
            raise ValueError("the fit failed")
        self.about = f"{kind.__name__} {self.formula} {self.results.params} >= {self.cutoff}"
        # The rows that the fit left out have no class.
        whole = np.flatnonzero(pd.DataFrame(self.data).notna().all(axis=1))
        self.data, self.labels = some(self.data, whole), self.labels[whole]
        for column in self.columns:
            column.cells = [column.cells[row] for row in whole]

    def term(self, name, column):
        contrast = self.pick(*CONTRASTS[statsmodels.formula.options.formula_engine])
        name = self.pick(name, name, f"Q({name!r})")
        column.is_listed = self.chance(0.7 if column.is_text else 0.3)
        return f"C({name}{contrast})" if column.is_listed else name

    def design(self, table):
        table = table if self.form == "frame" else pd.DataFrame(table, columns=self.names)
        if self.constant is None:
            return table.astype(float)
        return sm.add_constant(table.astype(float), self.constant, has_constant="add")

    def predict(self, table):
        try:
            rows = table.reset_index(drop=True) if self.formula else self.design(table)
            shares = np.asarray(self.results.predict(rows))
        except Exception as error:
            raise ValueError(error) from None
        if np.isnan(shares).any() or pd.isna(np.asarray(table)).any():  # NaN * 0 may be skipped
            raise ValueError("a row has no prediction")
        return self.classes[1 * (shares >= self.cutoff)]

    def imported(self, data, **options):
        options |= {"data": data, "cutoff": self.cutoff, "classes": self.classes}
        return tp.from_statsmodels(self.results, **options)


class AdditiveTrial(Trial):
    def is_closed(self, index):
        """Truth values that a formula looks up are only those two."""
        feature = self.features[self.names[index]]
        return super().is_closed(index) or (type(feature) is tp.Binary and not feature.wider)

    def imported(self):
        drawn, options = self.drawn, {}
        self.rows = np.arange(len(drawn.labels))[:: self.pick(1, 1, 1, 2, 5)]
        index = self.pick(*range(len(self.columns)))
        if "bool" not in str(self.columns[index].dtype) and self.chance(0.25):
            options["ranges"] = {self.names[index]: self.pick((0, 120), (-100.0, 20.0))}
            drawn.excuses += refusals.of_range(self, index, is_float=False)
        elif self.chance(0.15):
            options["features"], self.listed = [self.stated(index)], self.names[index]
            if isinstance(options["features"][0], tp.Numeric):
                drawn.excuses += refusals.of_range(self, index, is_float=False)
        try:
            model = drawn.imported(some(drawn.data, self.rows), **options)
        except tp.InputError as error:
            assert any(words in str(error) for words in drawn.excuses), f"refused: {error}"
            return
        assert sorted(model.names) == self.names, f"lost column: it has only {model.names}"
        self.model, self.features = model, dict(zip(model.names, model.features, strict=True))
        self.options = [self.telling(index) for index in range(len(self.columns))]
