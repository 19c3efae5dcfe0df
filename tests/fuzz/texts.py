"""Holds the import of a random text pipeline, saved and loaded, to that pipeline's own `predict`.

The truth for active sets is `predict` on every subset of a text's terms: on the text that is left
if the terms are words, and otherwise on the counts that are left.
"""

import warnings
from contextlib import suppress
from itertools import compress, product

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import feature_selection as fs
from sklearn import linear_model as lm
from sklearn import model_selection as ms
from sklearn import naive_bayes as nb
from sklearn import preprocessing as pp
from sklearn.base import is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import threshproof as tp
from threshproof.formats.document import read_json, write_json

WORDS = ["and", "class", "Free", "free", "café", "cafe", "the", "a", "42", "it's", "text", "ß`x"]
GAPS = [" ", " ", " ", ", ", "\n", "  ", "-"]
MOST_TERMS = 8


class Drawn:
    def __init__(self, random):
        self.random, self.cutoff = random, None
        self.texts = [self.text(7) for _ in range(24)]
        classes = self.pick(["ham", "spam"], [0, 1], [0, 1, 2])
        self.labels = np.array(classes * 12)[:24]
        self.pipeline = make_pipeline(*self._steps(), self._final())
        self.estimator = self._wrapped(self.pipeline).fit(self.texts, self.labels)
        final = self.pipeline[-1]
        if isinstance(final, lm.Perceptron | lm.Ridge) and self.chance(0.5):  # ties
            final.coef_, final.intercept_ = final.coef_.round(), np.round(final.intercept_)
        self.predict(self.texts)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def chance(self, share):
        return self.random.random() < share

    def text(self, most):
        size = self.random.integers(most + 1)
        return "".join(self.pick(*WORDS) + self.pick(*GAPS) for _ in range(size))

    def _steps(self):
        options = {
            "analyzer": self.pick(*["word"] * 5, "char", "char_wb"),
            "ngram_range": self.pick(*[(1, 1)] * 4, (1, 2), (2, 2)),
            "lowercase": self.chance(0.7),
            "strip_accents": self.pick(None, None, "ascii", "unicode"),
            "stop_words": self.pick(None, None, "english", ["the", "Free"]),
            "token_pattern": self.pick(*[r"(?u)\b\w\w+\b"] * 3, r"\S+", r"\b(\w+)\b"),
            "binary": self.chance(0.3),
            "min_df": self.pick(1, 1, 3),
            "max_features": self.pick(6, 30),
            "vocabulary": self.pick(*[None] * 6, ["free", "and", "never", "free and"]),
        }
        weights = {"norm": None, "use_idf": self.chance(0.8), "smooth_idf": True}
        weights["sublinear_tf"] = options["binary"] and self.chance(0.5)
        if self.chance(0.3):
            dtype = self.pick(np.float64, np.float32)
            steps = [TfidfVectorizer(dtype=dtype, **options, **weights)]
        else:
            dtype = self.pick(np.int64, np.int64, np.int32, np.float32, np.float64)
            steps = [CountVectorizer(dtype=dtype, **options)]
            steps += [TfidfTransformer(**weights)] * self.chance(0.3)
        later = [pp.MaxAbsScaler(), fs.SelectKBest(fs.chi2, k=3), pp.Binarizer(threshold=1)]
        later += [TruncatedSVD(2, random_state=0), make_union("passthrough", pp.Binarizer())]
        steps += [self.pick(*later)] * self.chance(0.35)
        self.is_mixed = isinstance(steps[-1], TruncatedSVD)
        return [make_pipeline(*steps)] if self.chance(0.15) else steps

    def _final(self):
        if self.labels.dtype.kind == "i" and self.chance(0.2):
            self.cutoff = self.pick(0, 0.5, 1)
            return lm.Ridge()
        linear = [lm.LogisticRegression(C=20), lm.Perceptron(random_state=0), LinearSVC()]
        linear.append(lm.SGDClassifier(random_state=0, max_iter=5, tol=None))
        bayes = [nb.MultinomialNB(), nb.BernoulliNB(), nb.ComplementNB()]
        return self.pick(*linear, *bayes * (not self.is_mixed))

    def _wrapped(self, pipeline):
        if self.cutoff is not None or self.chance(0.8):
            return pipeline
        return self.pick(
            ms.GridSearchCV(pipeline, {}, cv=2, error_score="raise"),
            ms.FixedThresholdClassifier(pipeline, threshold=0.3),
            CalibratedClassifierCV(pipeline, method="temperature", cv=2, ensemble=False),
        )

    def predict(self, texts):
        return self.decided(self.estimator.predict(texts))

    def decided(self, outputs):
        return 1 * (outputs >= self.cutoff) if is_regressor(self.estimator) else outputs


def case(seed: int) -> set[str]:
    random, drawn = np.random.default_rng(seed), None
    with warnings.catch_warnings(action="ignore"):
        while drawn is None:
            with suppress(ValueError, AttributeError):
                drawn = Drawn(random)
        try:
            return _trial(drawn)
        except (AssertionError, tp.ThreshproofError) as error:
            error.add_note(f"seed {seed}: {drawn.estimator}")
            raise


def _trial(drawn):
    data = drawn.texts[:: drawn.pick(1, 1, 6)]
    model = tp.from_sklearn(drawn.estimator, data=data, cutoff=drawn.cutoff)
    model = read_json(write_json(model))
    texts = [*drawn.texts[:4], *(drawn.text(6) for _ in range(4)), drawn.text(3) * 9]
    truth = drawn.predict(texts)
    # A long batch goes the short way, and one row of a small model the long way.
    batch = texts * (1000 // (len(texts) * len(model.features)) + 1)
    rows = drawn.pick(list, pd.Series, np.array, lambda x: pd.DataFrame({"n": 1, "text": x}))(batch)
    classes = model.predict(rows)[: len(texts)]
    assert all(own in (None, label) for own, label in zip(classes, truth, strict=True))
    answers = tp.explain(model, rows, active=True, k=3)
    for text, label, answer in zip(texts, truth, answers, strict=False):
        assert answer.label in (None, label), f"wrong class: {text!r}: {answer}"
        if answer.label is not None and drawn.estimator is drawn.pipeline:
            alone = tp.explain(model, text, active=True, k=None, time_limit=2)
            _judge(drawn, text, label, [answer, alone])
    return {"all in doubt"} if all(own is None for own in classes) else set()


def _judge(drawn, text, label, answers):
    steps = [step for part in drawn.pipeline for step in getattr(part, "steps", [("", part)])]
    first, *later = (step for _, step in steps)
    row = CountVectorizer.transform(first, [text]).toarray()[0]
    places, terms = np.flatnonzero(row), first.get_feature_names_out()
    if len(places) > MOST_TERMS:
        return
    masks = np.array(list(product((0, 1), repeat=len(places))), int)
    subsets = [frozenset(compress(terms[places], mask)) for mask in masks]
    if first.analyzer == "word" and first.ngram_range == (1, 1):
        words = first.build_analyzer()(text)
        classes = drawn.predict([" ".join(w for w in words if w in kept) for kept in subsets])
    else:
        counts = np.zeros((len(masks), len(row)), row.dtype)
        counts[:, places] = masks * row[places]
        rest = make_pipeline(*[first._tfidf] if hasattr(first, "_tfidf") else [], *later)
        classes = drawn.decided(rest.predict(sparse.csr_array(counts)))
    enough = set(compress(subsets, classes == label))
    minimal = {kept for kept in enough if not any(other < kept for other in enough)}
    for answer in answers:
        found, about = list(map(frozenset, answer.reasons)), f"{text!r}: {answer}"
        assert found and enough.issuperset(found), f"false set: {about}"
        assert all(row[first.vocabulary_[t]] == n for t, n in answer.reason.items()), about
        assert answer.stopped or (answer.minimal and answer.shortest), f"gave up: {about}"
        assert not answer.minimal or minimal.issuperset(found), f"not minimal: {about}"
        sizes = sorted(map(len, minimal))[: len(found)]
        assert not answer.shortest or list(map(len, found)) == sizes, f"not shortest: {about}"
        is_all = minimal == set(found)
        assert is_all or not answer.complete, f"not complete: {about}"
        assert is_all or answer.stopped or len(found) == 3, f"too few: {about}"
