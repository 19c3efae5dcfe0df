"""Text pipelines, regressors and unions, held to their own `predict`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from sklearn import linear_model as lm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction import text as fx
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Binarizer, FunctionTransformer, StandardScaler

import threshproof as tp
from tests.fuzz import texts as fuzz_texts
from tests.support.excuses import Tally
from threshproof.cli import main
from threshproof.model.derived import rounded

pytestmark = pytest.mark.filterwarnings("ignore")
TEXTS = ["Free prize, claim now", "lunch and class", "claim a free FREE prize", "class now"]
LABELS = ["spam", "ham", "spam", "ham"]
MESSAGE = "Claim free lunch and a prize, FREE!"


def by_hand(**options):
    """Spam is 2 free + 3 prize + claim - lunch > 5."""
    pipeline = make_pipeline(fx.CountVectorizer(**options), lm.Perceptron()).fit(TEXTS, LABELS)
    weights = {"free": 2.0, "prize": 3.0, "claim": 1.0, "lunch": -1.0}
    terms = pipeline[0].get_feature_names_out()
    pipeline[1].coef_ = np.array([[weights.get(term, 0.0) for term in terms]])
    pipeline[1].intercept_ = np.array([-5.0])
    return pipeline


@pytest.fixture(scope="module")
def model():
    return tp.from_sklearn(by_hand(), data=TEXTS)


def test_random_text_pipelines_decide_as_their_sources_do():
    tally = Tally()
    for seed in range(12):
        tally.add(fuzz_texts.case(seed))
    tally.check()


def test_the_words_that_make_a_message_spam(model):
    answer = tp.explain(model, MESSAGE, active=True, k=None)
    assert answer.reasons == [{"free": 2, "prize": 1}] and answer.complete
    assert str(answer) == (
        "Class spam is kept by these alone, when the other words are removed:\n"
        "  'free' (2 times), 'prize'\n"
        "  (2 of its 5 known words; proved minimal, shortest and the only one)"
    )
    assert "an empty text has it too" in str(tp.explain(model, "lunch", active=True))


def test_a_claim_about_ngrams_is_about_their_counts():
    model = tp.from_sklearn(by_hand(ngram_range=(1, 2)), data=TEXTS)
    sentence = str(tp.explain(model, MESSAGE, active=True))
    assert "not counted" in sentence and "new n-grams" in sentence and "removed" not in sentence
    verdict = tp.verify(model, "`free prize` == 1 and `and` == 0 and class == 0", then="spam")
    assert verdict.verdict == "refuted" and verdict.counterexample["free prize"] == 1


@pytest.mark.parametrize(
    "holder",
    [
        *(list, tuple, iter, np.array, pd.Series, pl.Series),
        lambda texts: [text.encode() for text in texts],
        lambda texts: [{"text": text, "n": 1} for text in texts],
        lambda texts: pd.DataFrame({"n": [5, 6], "Text": texts}),
        lambda texts: pl.DataFrame({"body": texts}),
        lambda texts: by_hand()[0].transform(texts),
        lambda texts: by_hand()[0].transform(texts).toarray(),
    ],
)
def test_every_holder_of_texts_or_counts_is_a_batch(model, holder):
    assert model.predict(holder([MESSAGE, "free"])).tolist() == ["spam", "ham"]


def test_every_question_takes_a_string(model):
    assert tp.explain(model, MESSAGE).label == tp.relevance(model, MESSAGE).label == "spam"
    assert tp.robustness(model, pd.Series({"text": MESSAGE, "n": "x"})).lower == 1
    assert tp.recourse(model, "free prize").outcome == "found"
    assert tp.verify(model, around=MESSAGE, flips=1).verdict == "refuted"
    assert tp.crosscheck(model, MESSAGE).agree
    assert rounded(model, 0).predict(MESSAGE) == ["spam"]
    assert tp.check(model, tp.certify(model, tp.explain(model, MESSAGE)))


def test_texts_keep_their_ids_and_a_bad_one_stops_no_other(model):
    frame = pd.DataFrame({"key": list("abc"), "text": [MESSAGE, None, "lunch"]})
    first, bad, last = tp.explain(model, frame, active=True, id="key")
    assert (first.id, last.label, str(bad)) == ("a", "ham", "row b: the text is missing")
    assert tp.explain(model, frame.set_index("key").text)[2].id == "c"
    with pytest.raises(tp.InputError, match="looks for texts in the column 'text'"):
        model.predict(frame.rename(columns={"text": "body"}))


def test_models_are_compared_only_if_they_count_alike(model):
    fewer = tp.from_sklearn(by_hand(vocabulary=["free", "prize"]), data=TEXTS)
    rows = tp.diff(model, fewer, ["free prize claim", "lunch"]).rows
    assert [row.outcome == "changed" for row in rows] == [True, False]
    with pytest.raises(tp.InputError, match="different ways, by 'lowercase'"):
        tp.diff(model, tp.from_sklearn(by_hand(lowercase=False), data=TEXTS))


def test_the_command_reads_a_column_or_lines_of_texts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(by_hand(), "spam.skops")
    pd.DataFrame({"n": 1, "body": [MESSAGE, 'a "body";\nlunch']}).to_csv("rows.csv", index=False)
    (tmp_path / "rows.txt").write_text(f"{MESSAGE}\nlunch\n")
    convert = ["convert", "spam.skops", "--data", "rows.csv", "-o", "spam.json"]
    assert main(convert) == 2 and "names the column 'text'" in capsys.readouterr().err
    assert main([*convert, "--text", "body"]) == 0
    (tmp_path / "sheet.csv").write_text(f"Inbox\n\nn;Body\n1;{MESSAGE}\n;\n  \n2;lunch\n;\n")
    for name in ("rows.csv", "rows.txt", "sheet.csv"):
        capsys.readouterr()
        assert main(["explain", "spam.json", name, "--active", "-k", "2", "--json"]) == 0
        found = [row["reasons"] for row in json.loads(capsys.readouterr().out)["results"]]
        assert found == [[{"free": 2, "prize": 1}], [{}]]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("token_pattern", "(", "not a regular expression"),
        ("token_pattern", "a{99999999999999999999}", "not a regular expression"),
        ("token_pattern", "(a)(b)", "2 capturing groups"),
        ("ngram_range", [2, 1], "two rising sizes"),
        ("analyzer", "words", "no analyzer"),
        ("stop_words", [1], "must list text"),
        ("encoding", "none", "no encoding"),
        ("input", "filename", "no field 'input'"),
    ],
)
def test_damaged_settings_are_named(model, tmp_path, key, value, message):
    tp.save(model, path := tmp_path / "model.json")
    assert tp.load(path) == model
    document = json.loads(path.read_text())
    document["source"]["vectorizer"][key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(tp.InputError, match=f"model.json: source: vectorizer: .*{message}"):
        tp.load(path)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([fx.TfidfVectorizer()], "TfidfVectorizer with norm='l2'.*norm=None"),
        ([fx.CountVectorizer(), fx.TfidfTransformer()], "TfidfTransformer with norm='l2'"),
        ([fx.TfidfVectorizer(norm=None, sublinear_tf=True)], "Vectorizer with sublinear_tf=True"),
        ([fx.CountVectorizer(), fx.TfidfTransformer(norm=None, sublinear_tf=True)], "sublinear"),
        ([fx.CountVectorizer(tokenizer=str.split)], "tokenizer=split"),
        ([fx.CountVectorizer(analyzer=str.split)], "analyzer=split"),
        ([fx.CountVectorizer(preprocessor=str.upper)], "preprocessor=upper"),
        ([fx.CountVectorizer(dtype=np.uint8)], "dtype=uint8 cannot hold every count"),
        ([fx.HashingVectorizer(alternate_sign=False)], "HashingVectorizer is not .*; use Count"),
        ([fx.CountVectorizer(), FunctionTransformer(np.log1p)], "func=log1p"),
        ([make_union(fx.CountVectorizer(), fx.CountVectorizer())], "its only vectorizer"),
    ],
)
def test_what_is_not_a_sum_over_words_is_refused_by_name(steps, message):
    with pytest.raises(tp.InputError, match=message):
        tp.from_sklearn(make_pipeline(*steps, MultinomialNB()).fit(TEXTS, LABELS), data=TEXTS)


def test_a_vectorizer_beside_other_columns_is_refused():
    frame = pd.DataFrame({"text": TEXTS, "n": range(4)})
    columns = make_column_transformer((fx.CountVectorizer(), "text"), remainder="passthrough")
    with pytest.raises(tp.InputError, match=r"CountVectorizer is not .* the first step"):
        tp.from_sklearn(make_pipeline(columns, MultinomialNB()).fit(frame, LABELS), data=frame)


# Regressors and unions

X = np.array([[0, 1], [1, 0], [2, 3], [3, 1], [4, 4]])
Y = np.array([1.0, 2, 5, 4, 9])


@pytest.mark.parametrize("kind", [lm.Ridge, lm.PoissonRegressor])
def test_a_regressor_over_a_union_has_class_1_from_its_cutoff(kind):
    union = make_union(StandardScaler(), Binarizer(threshold=2), "passthrough")
    estimator, grid = make_pipeline(union, kind()).fit(X, Y), np.indices((6, 6)).reshape(2, -1).T
    truth = estimator.predict(grid) >= 4.5
    assert 0 < truth.mean() < 1
    assert (tp.from_sklearn(estimator, data=X, cutoff=4.5).predict(grid) == truth).all()


@pytest.mark.parametrize(
    ("estimator", "targets", "cutoff", "message"),
    [
        (lm.Ridge(), Y, None, "Ridge predicts an amount; pass cutoff="),
        (lm.Ridge(), np.c_[Y, Y], 1, "several targets"),
        (lm.GammaRegressor(), Y, 0, "predicts amounts above 0"),
        (RandomForestRegressor(2), Y, 1, "RandomForestRegressor is not a supported regressor"),
        (OneVsRestClassifier(lm.Ridge()), Y > 3, 0.5, "wraps a regressor"),
    ],
)
def test_a_regressor_that_is_no_threshold_is_refused(estimator, targets, cutoff, message):
    with pytest.raises(tp.InputError, match=message):
        tp.from_sklearn(estimator.fit(X, targets), data=X, cutoff=cutoff)
