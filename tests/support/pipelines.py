"""Random fitted scikit-learn estimators, over every option and column dtype, with their data."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from imblearn import FunctionSampler, over_sampling, under_sampling
from imblearn import pipeline as imbalanced
from scipy import sparse
from scipy.sparse.linalg import ArpackError
from sklearn import feature_selection as fs
from sklearn import linear_model as lm
from sklearn import model_selection as ms
from sklearn import naive_bayes as nb
from sklearn import preprocessing as pp
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

ROWS = 24
FLOATS = ["float64", "float64", "float32", "float32", "Float64", "Float32"]
WHOLE = ["int64", "int64", "int32", "int8", "uint8", "int16", "Int64", "Int8"]
TRUTHS = ["bool", "boolean"]
TEXTS = ["object", "object", "str", "string", "category", "ordered"]
WORDS = ["low", "medium", "high", "Paris", "other"]
THEMES = {
    "binning": [*FLOATS, *WHOLE, *TRUTHS, *TEXTS],
    "weights": ["int8", "uint8", "int64"],
    "singles": ["float32", "float32", "int8", "bool"],
    "fills": ["object", "str"],
}
"""Meetings of options and dtypes that chance alone makes too rarely, each with its dtypes.

A BinningProcess is slow to fit, so it has only its own theme.
"""
VARIANTS = {14: "union", 15: "union", 16: "union", 17: "regressor", 18: "regressor"}
"""Other shapes of estimator, by the seed's remainder."""


@dataclass
class Column:
    """`gap` is what stands for an unknown value in it, if anything does.

    `is_listed` says that the source looks its values up as categories.
    """

    cells: list
    dtype: object
    is_text: bool
    gap: object = False
    is_listed: bool = False
    thresholds: list = field(default_factory=list)

    def series(self, cells):
        """The cells in this column's dtype if it holds them all, else as pandas would type them."""
        with suppress(ValueError, TypeError, OverflowError):
            own = pd.Series(cells, dtype=self.dtype)
            if all(map(self._is_kept, cells, own.astype(object))):
                return own
        is_numbers = not self.is_text and all(isinstance(cell, int | float) for cell in cells)
        zero = 0.0 if str(self.dtype) in ("Int64", "Int8", "boolean") else 0
        return pd.Series(np.array(cells) + zero) if is_numbers else pd.Series(cells, dtype=object)

    def _is_kept(self, cell, kept):
        if pd.isna(cell) and pd.isna(kept):
            return type(cell) is type(kept) or (isinstance(cell, float) and not self.is_text)
        return not (pd.isna(cell) or pd.isna(kept)) and cell == kept


class Drawn:
    """An estimator that has been fitted, and its data.

    `overwrites` says that a step works in place on a column that another branch reads.
    """

    def __init__(self, random, theme, variant=None):
        self.random, self.theme, self.variant, self.cutoff = random, theme, variant, None
        self.form = self.pick("frame", "frame", "frame", "frame", "array", "sparse", "objects")
        self.form = (
            "frame" if theme and (theme != "binning" or self.form == "sparse") else self.form
        )
        self.is_mixed = self.is_calibrated = self.overwrites = False
        shared = self.pick("float64", "float32", "int64", "uint8", "bool")
        count = self.pick(1, 2, 2, 3, 3, 4)
        self.columns = [self._column(shared) for _ in range(count)]
        self.names = [f"x{index}" for index in range(count)]
        self.data = self.table([column.series(column.cells) for column in self.columns])
        self.labels = self._labels()
        if variant == "regressor":
            self._fit_regressor()
            return
        self.estimator = self._estimator().fit(self.data.copy(), self.labels)
        self.predict(self.data)
        if self.chance(0.3 if self.is_calibrated else 0.05) and self._takes_cutoff():
            self.cutoff = self.pick(0.25, 0.5, 0.5, 2 / 3, 0.9)

    def _fit_regressor(self):
        """Its cut-off is often just what it predicts for some row."""
        amounts = np.unique(self.labels, return_inverse=True)[1] + self.pick(0, 1, 1)
        self.labels, final = np.arange(ROWS) % 2, self._regressor()
        steps = self._chain(self.columns) if self.chance(0.5) else [self._side_by_side()]
        self.estimator = make_pipeline(*steps, final) if steps else final
        is_searched = self.chance(0.1)
        if is_searched:
            self.estimator = ms.GridSearchCV(self.estimator, {}, cv=2, error_score="raise")
        self.estimator.fit(self.data.copy(), amounts[:, None] if self.chance(0.1) else amounts)
        if not is_searched and not isinstance(final, SVR) and self.chance(0.3):  # ties
            final.coef_, final.intercept_ = final.coef_.round(), np.round(final.intercept_)
        own = float(np.ravel(self.estimator.predict(self.data.copy()))[0])
        self.cutoff = self.pick(1, 0.3, 1.5, own if 1e-9 < own < 1e9 else 2)

    def _regressor(self):
        kinds = [lm.LinearRegression, lm.Ridge, lm.RidgeCV, lm.Lars, lm.HuberRegressor, LinearSVR]
        kinds += [lm.SGDRegressor, lm.BayesianRidge, lm.ARDRegression, lm.LassoLarsIC]
        kinds += [lm.OrthogonalMatchingPursuit, lm.PoissonRegressor, lm.GammaRegressor]
        options = {"fit_intercept": self.flag(0.8)}
        return self.pick(
            *(kind(**options) for kind in kinds),
            *(kind(alpha=0.02, **options) for kind in (lm.Lasso, lm.ElasticNet, lm.LassoLars)),
            *(kind(cv=2) for kind in (lm.LassoCV, lm.ElasticNetCV, lm.LarsCV, lm.LassoLarsCV)),
            lm.QuantileRegressor(alpha=0),
            lm.TheilSenRegressor(max_subpopulation=10, random_state=0),
            lm.TweedieRegressor(power=self.pick(0, 1.5), link=self.pick("auto", "identity", "log")),
            SVR(kernel="linear", max_iter=50),
        )

    def _union(self):
        branches = []
        for number in range(self.pick(1, 2, 2, 3)):
            steps = self._chain(self.columns) if self.chance(0.6) else [self._side_by_side()]
            step = make_pipeline(*steps) if len(steps) > 1 else [*steps, "passthrough"][0]
            branches.append((f"u{number}", "drop" if self.chance(0.1) else step))
        self.overwrites |= len(branches) > 1
        weights = {"u0": self.pick(2, -0.3, np.float32(0.7))} if self.chance(0.3) else None
        return FeatureUnion(branches, transformer_weights=weights)

    def _takes_cutoff(self):
        return len(set(self.labels)) == 2 and hasattr(self.estimator, "predict_proba")

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def chance(self, share):
        return self.random.random() < share

    def flag(self, share=0.5):
        """A truth value, as it is typed or as a search over an array gives it."""
        return self.pick(bool, np.bool_)(self.chance(share))

    def table(self, columns):
        frame = pd.concat([c.reset_index(drop=True) for c in columns], axis=1, keys=self.names)
        if self.form == "frame":
            return frame
        if self.form == "objects" or any(dtype.kind == "O" for dtype in frame.dtypes):
            return frame.to_numpy(object, copy=True)
        matrix = np.array(frame, np.result_type(*frame.dtypes))
        return sparse.csr_array(matrix) if self.form == "sparse" else matrix

    def predict(self, table):
        if self.cutoff is None:
            return self.estimator.predict(table.copy())
        if self.variant == "regressor":
            return 1 * (np.ravel(self.estimator.predict(table.copy())) >= self.cutoff)
        chances = self.estimator.predict_proba(table.copy())[:, 1]
        return self.estimator.classes_[(chances >= self.cutoff).astype(int)]

    def _column(self, shared):
        dtype = {
            "frame": self.pick(*FLOATS, *FLOATS, *WHOLE, *TRUTHS, *TEXTS),
            "objects": self.pick("float64", "int64", "object"),
        }.get(self.form, shared)
        dtype = self.pick(*THEMES[self.theme]) if self.theme and self.form == "frame" else dtype
        if dtype in TEXTS:
            pool = WORDS if self.theme else WORDS[: self.pick(2, 3, 5)]
            gaps = {"object": [math.nan, None, "?"], "string": [pd.NA]}.get(dtype, [math.nan])
            if dtype in ("category", "ordered"):
                dtype = pd.CategoricalDtype(pool, ordered=dtype == "ordered")
        elif dtype in TRUTHS:
            pool, gaps = [False, True], [math.nan] * (dtype == "boolean")
        else:
            pools = [[0, 1], [0, 1, 2, 3, 5], [2, 3, 4, 6, 10, 60], [0, 0, 7, 21], [0], [1, 2]]
            pools += [[-3, -1, 0, 2, 4]] * (dtype != "uint8")
            gaps = [math.nan] * (dtype[0] in "fFI") + [99]
            if dtype in FLOATS:
                pools += [
                    [0, 0.05, 0.1, 0.2, 0.3, 0.7],
                    [-1.5, 0, 0.25, 0.5, 1],
                    [0, 2.5, 10.5],
                ] * 2
                pools.append([1e6 + 0.1 * step for step in range(6)])
                gaps += [math.nan, -99.9]
            pool = np.array(self.pick(*pools), dtype.lower()).tolist()
        cells = [self.pick(*pool) for _ in range(ROWS)]
        column = Column(cells, dtype, isinstance(pool[0], str))
        if gaps and self.chance(0.35):
            column.gap = gap = self.pick(*gaps)
            kept = np.array(gap, dtype.lower()).item() if gap is not pd.NA and gap == -99.9 else gap
            for row in self.random.choice(ROWS, 4):
                cells[row] = kept
            if dtype == "object" and self.chance(0.2):
                cells[-1] = self.pick(None, math.nan)
        return column

    def _labels(self):
        merit = self.random.normal(size=ROWS) / 4
        for column in self.columns:
            codes = pd.factorize(np.array(list(map(str, column.cells))), sort=True)[0]
            effects = self.random.normal(size=ROWS)
            merit += (np.sort(effects)[::3] if self.chance(0.5) else effects)[codes % 8]
        classes = np.array(self.pick([0, 1], [0, 1], ["no", "yes"], [-1, 1], [0, 1, 2]))
        return classes[merit.argsort().argsort() * len(classes) // ROWS]

    def _estimator(self):
        if self.theme == "singles":
            steps = [*[self._scaler()] * self.chance(0.3), self._cutter(self.columns)]
        elif self.variant == "union":
            steps = [self._union()]
        elif self.theme == "binning":
            steps = self._binned()
        elif self.form == "sparse" or self.chance(0.25):
            steps = self._chain(self.columns)
        else:
            steps = [self._side_by_side()]
        if self.chance(0.1):
            steps.append(self._mixer())
        if self.chance(0.15):
            steps.append(self._selector())
        if self.chance(0.15):
            steps.append(self._scaler())
        if steps and self.chance(0.06):
            fitted = make_pipeline(*steps).fit(self.data.copy(), self.labels)
            steps = [FrozenEstimator(fitted if len(steps) > 1 else fitted[0])]
        final = self._rewrapped(self._classifier())
        if self.chance(0.05):
            steps.insert(self.pick(0, len(steps)), self._sampler())
            estimator = imbalanced.make_pipeline(*steps, final)
        else:
            estimator = make_pipeline(*steps, final) if steps else final
        if steps and self.chance(0.05):
            estimator.set_output(transform="pandas")
        if self.chance(0.4):  # each wrapper runs all the steps several times
            estimator = self._rewrapped(estimator)
        return self._wrapped(estimator) if self.chance(0.15) else estimator

    def _rewrapped(self, estimator):
        """A classifier or a whole pipeline, perhaps one against the rest, perhaps calibrated."""
        is_binary = len(set(self.labels)) == 2
        if self.chance(0.03 if is_binary else 0.12):
            return OneVsRestClassifier(estimator)
        if not self.chance(0.09):
            return estimator
        self.is_calibrated = True
        method = self.pick("sigmoid", "isotonic", "isotonic", "temperature")
        options = {"method": method if is_binary else "temperature", "cv": 2}
        if self.chance(0.5):
            # Labels that it was not fitted on make the calibrator rough, and may reverse it.
            labels = self.pick(self.labels, self.labels, self.labels[::-1])
            frozen = FrozenEstimator(estimator.fit(self.data.copy(), labels))
            return CalibratedClassifierCV(frozen, **options)
        if self.chance(0.3):
            options["cv"] = ms.StratifiedShuffleSplit(1, test_size=0.5, random_state=0)
            return CalibratedClassifierCV(estimator, ensemble=True, **options)
        return CalibratedClassifierCV(estimator, ensemble=False, **options)

    def _sampler(self):
        return self.pick(
            over_sampling.RandomOverSampler(random_state=0),
            over_sampling.SMOTE(k_neighbors=2, random_state=0),
            under_sampling.RandomUnderSampler(random_state=0),
            FunctionSampler(func=lambda rows, labels: (rows[2:], labels[2:]), validate=False),
        )

    def _mixer(self):
        self.is_mixed = True
        options = {"n_components": self.pick(1, 1, 2, 3), "random_state": 0}
        if self.chance(0.3):
            return TruncatedSVD(algorithm=self.pick("randomized", "arpack"), **options)
        options |= self.pick({}, {}, {"n_components": None}, {"n_components": 0.9})
        solver = self.pick("auto", "auto", "full", "covariance_eigh", "randomized")
        return PCA(whiten=self.flag(), copy=self.flag(0.8), svd_solver=solver, **options)

    def _binned(self):
        """A BinningProcess of all the columns or some, with its variables in any order."""
        from optbinning import BinningProcess  # slow to import

        columns = dict(zip(self.names, self.columns, strict=True))
        names = self.random.permutation(self.names).tolist()
        names = names if self.form == "frame" else self.names
        names = names[: self.pick(1, 2, 4, 4, 4, 4)]
        is_binary, is_text = len(set(self.labels)) == 2, self.chance(0.1)
        self.labels = np.unique(self.labels, return_inverse=True)[1]
        lists = [name for name in names if columns[name].is_text or self.chance(0.15 * is_binary)]
        metrics = ["woe", "event_rate"] if is_binary else ["mean_woe", "weighted_mean_woe"]
        fitting, transforming = {}, {}
        for name in names:
            fitting[name] = {"monotonic_trend": None, "split_digits": self.pick(None, None, 1)}
            if is_binary and not is_text:
                fitting[name] |= self.pick({}, {}, {"cat_unknown": 2}, {"cat_cutoff": 0.2})
            if name not in lists and self.chance(0.3):
                fitting[name]["user_splits"] = self.pick([0.1, 3], [1, 2], [0.3, 0.5, 7])
            transforming[name] = {
                "metric": "bins" if is_text else self.pick(*metrics, "indices"),
                "metric_special": self.pick(0, "empirical", -1.5),
                "metric_missing": self.pick(0, "empirical", 0.7),
            }
        codes = self.pick(None, [99], [99, -99.9, "?"], [0, 3], {"a": 99, "b": [2, "low"]})
        process = BinningProcess(
            names,
            max_n_prebins=4,
            categorical_variables=lists,
            special_codes=codes,
            selection_criteria=self.pick(None, None, {"js": {"strategy": "highest", "top": 2}}),
            binning_fit_params=fitting,
            binning_transform_params=transforming if is_text or self.chance(0.7) else None,
        )
        for name in lists:
            columns[name].is_listed = True
        steps = [process, *[pp.OneHotEncoder(handle_unknown="ignore")] * is_text]
        if not lists and self.chance(0.25):
            steps.insert(0, self.pick(self._scaler(), self._imputer(math.nan, False)))
        if len(names) == len(columns) and self.chance(0.7):
            return steps
        picked = sorted(names) if self.form == "frame" else list(range(len(names)))
        if len(steps) > 1 and not is_text:  # a pipeline that ends in one does not count as fitted
            steps.append(pp.MaxAbsScaler())
        inner = make_pipeline(*steps) if len(steps) > 1 else process
        return [ColumnTransformer([("b", inner, picked)], remainder="passthrough")]

    def _side_by_side(self):
        branches, places = [], self.random.permutation(len(self.columns)).tolist()
        while places:
            group = [places.pop()]
            first = self.columns[group[0]]
            while places and self.columns[places[-1]].is_text == first.is_text and self.chance(0.5):
                group.append(places.pop())
            for _ in range(readers := self.pick(0, *[1] * 8, 2)):
                steps = self._chain([self.columns[place] for place in group])
                if readers > 1 and not all(getattr(step, "copy", True) for step in steps):
                    self.overwrites = True
                named = [self.names[place] for place in group] if self.form == "frame" else group
                step = make_pipeline(*steps) if len(steps) > 1 else [*steps, "passthrough"][0]
                branches.append((f"b{len(branches)}", step, named))
        weights = {"b0": self.pick(2, -3, 0.3, 2.0, np.float32(0.7))} if self.chance(0.15) else None
        weights = {"b0": self.pick(2, 3, 40)} if self.theme == "weights" else weights
        return ColumnTransformer(
            branches,
            remainder=self.pick("drop", "drop", "passthrough", pp.MaxAbsScaler()),
            sparse_threshold=self.pick(0, 0, 0.3, 1),
            transformer_weights=weights,
            verbose_feature_names_out=True,
        )

    def _chain(self, columns):
        is_text = any(column.is_text for column in columns)
        gaps = [column.gap for column in columns if column.gap is not False]
        is_encoded = is_text or self.chance(0.15)
        steps = []
        if self.theme == "weights" and self.chance(0.6):
            return steps
        if self.theme == "fills":
            steps.append(SimpleImputer(strategy="constant", fill_value=self.pick(*WORDS)))
        elif self.chance(0.25 if not gaps else 0.5 if is_encoded else 1):
            steps.append(self._imputer(gaps[0] if gaps else math.nan, is_text))
        if is_encoded:
            for column in columns:
                column.is_listed = True
            steps.append(self._encoder(columns if not steps else None))
            return [*steps, self._mixer()] if self.chance(0.04) else steps
        if self.chance(0.05):
            steps.append(pp.FunctionTransformer(validate=self.flag(), accept_sparse=True))
        if self.chance(0.45):
            steps.append(self._scaler())
        if self.chance(0.5):
            steps.append(self._cutter(columns))
        return [*steps, self._mixer()] if self.chance(0.06) else steps

    def _imputer(self, marker, is_text):
        strategies = ["most_frequent", "constant"] + ["mean", "median", np.nanmax] * (not is_text)
        return SimpleImputer(
            missing_values=marker,
            strategy=self.pick(*strategies),
            fill_value=self.pick(None, "other", "zzz") if is_text else self.pick(None, 1, 50),
            add_indicator=self.flag(0.3),
            keep_empty_features=self.flag(),
            copy=self.flag(0.8),
        )

    def _encoder(self, columns):
        options = {"dtype": self.pick(np.float64, np.float64, np.float32, np.int8)}
        options |= self.pick({}, {}, {}, {"min_frequency": 6}, {"max_categories": 3})
        if columns and all(c.is_text and c.gap is False for c in columns) and self.chance(0.2):
            options["categories"] = [WORDS[::-1]] * len(columns)
        if self.chance(0.15):
            return pp.TargetEncoder(
                categories=options.get("categories", "auto"),
                target_type=self.pick("auto", "auto", "continuous"),
                smooth=self.pick("auto", 0.0, 5.0),
                cv=ms.KFold(2),
            )
        if self.chance(0.3):
            unknown = {"handle_unknown": "use_encoded_value"}
            unknown["unknown_value"] = self.pick(-1, 9, math.nan)
            missing = self.pick(-2, 7, math.nan)
            return pp.OrdinalEncoder(
                encoded_missing_value=missing, **options, **self.pick({}, unknown, unknown)
            )
        return pp.OneHotEncoder(
            drop=self.pick(None, None, "first", "if_binary"),
            sparse_output=self.flag(0.3),
            handle_unknown=self.pick("error", "ignore", "ignore", "infrequent_if_exist", "warn"),
            **options,
        )

    def _scaler(self):
        copy, centres = self.flag(0.8), self.flag(0 if self.form == "sparse" else 0.7)
        clip = self.flag(0.05)
        ends = self.pick((0, 1), (0, 1), (-1, 1), (0.1, 0.7))
        return self.pick(
            pp.StandardScaler(with_mean=centres, with_std=self.flag(0.8), copy=copy),
            pp.MinMaxScaler(ends, clip=clip, copy=copy),
            pp.MaxAbsScaler(clip=clip, copy=copy),
            pp.RobustScaler(
                with_centering=centres,
                with_scaling=self.flag(0.8),
                quantile_range=self.pick((25, 75), (10, 80)),
                unit_variance=self.flag(),
                copy=copy,
            ),
        )

    def _threshold(self, columns):
        threshold = self.pick(0.0, 0.0, 0.1, 0.1, 0.3, 0.5, 1, 3)
        for column in columns:
            column.thresholds.append(threshold)
        return self.pick(threshold, threshold, np.float64(threshold), np.float32(threshold))

    def _cutter(self, columns):
        if self.form == "sparse" or self.chance(0.5):
            return pp.Binarizer(threshold=self._threshold(columns), copy=self.flag(0.8))
        return pp.KBinsDiscretizer(
            self.pick(2, 3, np.int64(4)),
            encode=self.pick("onehot", "onehot-dense", "ordinal"),
            strategy=self.pick("uniform", "uniform", "quantile", "quantile", "kmeans"),
            quantile_method=self.pick("averaged_inverted_cdf", "linear"),
            dtype=self.pick(None, None, np.float32, np.float64),
        )

    def _selector(self):
        ridge = lm.RidgeClassifier()
        return self.pick(
            fs.VarianceThreshold(self.pick(0, 0.2)),
            fs.SelectKBest(k=2),
            fs.SelectPercentile(percentile=60),
            self.pick(fs.SelectFpr, fs.SelectFdr, fs.SelectFwe)(alpha=0.9),
            fs.GenericUnivariateSelect(mode="k_best", param=2),
            self.pick(fs.SelectFromModel, fs.RFE)(ridge),
            self.pick(fs.RFECV, fs.SequentialFeatureSelector)(ridge, cv=2),
        )

    def _classifier(self):
        linear = {"fit_intercept": self.flag(0.8), "class_weight": self.pick(None, "balanced")}
        descent = linear | {"max_iter": 8, "random_state": 0}
        priors = {"alpha": self.pick(1, 0.1), "fit_prior": self.flag()}
        only_linear = self.is_mixed and not self.chance(0.1)
        match self.random.integers(11 if only_linear else 14):
            case 0 if self.chance(0.2):
                return lm.LogisticRegressionCV(Cs=[10], cv=2, max_iter=10, **linear)
            case 0 | 1 | 2:
                return lm.LogisticRegression(C=self.pick(1, 30), max_iter=15, **linear)
            case 3:
                return lm.LogisticRegression(C=3, l1_ratio=1, solver="liblinear", **descent)
            case 4:
                return self.pick(lm.RidgeClassifier, lm.RidgeClassifierCV)(**linear)
            case 5:
                return lm.Perceptron(**descent)
            case 6:
                loss = self.pick("hinge", "log_loss", "modified_huber")
                return lm.SGDClassifier(loss, average=self.flag(), **descent)
            case 7:
                return LinearSVC(multi_class="ovr", intercept_scaling=self.pick(1, 3), **descent)
            case 8 if len(set(self.labels)) == 2:
                return SVC(kernel="linear", max_iter=50)
            case 9:
                return LinearDiscriminantAnalysis(solver=self.pick("svd", "lsqr"))
            case 8 | 10 if self.chance(0.4):
                return nb.ComplementNB(norm=self.flag(), **priors)
            case 8 | 10:
                return nb.MultinomialNB(**priors)
            case 11 if all(c.is_text or np.nanmax(c.cells) < 1000 for c in self.columns):
                return nb.CategoricalNB(min_categories=10, **priors)
        binarize = self._threshold(self.columns) if self.chance(0.9) else None
        return nb.BernoulliNB(binarize=binarize, **priors)

    def _wrapped(self, estimator):
        if self.chance(0.15):
            return FrozenEstimator(estimator.fit(self.data.copy(), self.labels))
        if self.chance(0.15):
            search = self.pick(ms.GridSearchCV, ms.RandomizedSearchCV)
            return search(estimator, {}, cv=2, error_score="raise")
        method = self.pick("auto", "predict_proba", "decision_function")
        if self.chance(0.15):
            return ms.TunedThresholdClassifierCV(
                estimator, response_method=method, thresholds=5, cv=0.4, random_state=0
            )
        return ms.FixedThresholdClassifier(
            estimator,
            threshold=self.pick("auto", 0.3, np.float64(0.8)),
            pos_label=self.pick(None, *self.labels[:2]),
            response_method=method,
        )


def draw(seed):
    """The first estimator from a seed that scikit-learn itself can fit and use."""
    random = np.random.default_rng(seed)
    theme = dict(enumerate(THEMES, 26)).get(seed % 30)
    while True:
        with suppress(
            ValueError, TypeError, IndexError, AttributeError, ArithmeticError, ArpackError
        ):
            return Drawn(random, theme, VARIANTS.get(seed % 30))
