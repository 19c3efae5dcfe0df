"""What depends on the releases of other libraries, or on which of them are installed."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from interpret.glassbox import ExplainableBoostingClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder

import threshproof as tp
from tests.fuzz.additive import QUICK

pytestmark = pytest.mark.filterwarnings("ignore")


def test_rows_of_a_sparse_array_are_read_one_by_one():
    data = np.array([[0, 2.5], [1, 0], [0, 4], [3, 0.5]])
    estimator = LogisticRegression().fit(data, [1, 0, 1, 0])
    rows = sparse.csr_array(data * 3)
    answers = tp.explain(tp.from_sklearn(estimator, data=data), rows)
    assert [answer.label for answer in answers] == estimator.predict(rows).tolist()


# polars


@pytest.fixture
def no_pyarrow(monkeypatch):
    monkeypatch.setattr(pl.DataFrame, "to_pandas", None)  # which is what needs it


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["pilot", "cook"])])
@pytest.mark.parametrize("third", ["cook", None])
def test_a_polars_frame_is_read_as_scikit_learn_reads_it(no_pyarrow, dtype, third):
    jobs = pl.Series(["cook", "pilot", third] * 4, dtype=dtype)
    rates = pl.Series(np.linspace(0, 1, 12, dtype="float32"))
    data = pl.DataFrame({"key": range(12), "job": jobs, "rate": rates, "owns": [True, False] * 6})
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [1]), (MaxAbsScaler(), [2, 3])
    )
    labels = [0, 1, int(third is None)] * 4
    estimator = make_pipeline(columns, LogisticRegression(C=100)).fit(data, labels)
    model = tp.from_sklearn(estimator, data=data)
    assert model.features[2].dtype == "float32"
    answers = tp.explain(model, data.reverse(), id="key")
    assert [answer.label for answer in answers] == estimator.predict(data).tolist()[::-1]
    assert [answer.id for answer in answers] == list(range(12))[::-1]


def test_a_polars_frame_can_be_grouped(no_pyarrow):
    raw = pl.DataFrame({"job": ["clerk", "cook", "pilot"] * 2})
    dummies = raw.to_dummies()
    estimator = LogisticRegression(C=100).fit(dummies, [0, 0, 1] * 2)
    model = tp.grouped(tp.from_sklearn(estimator, data=dummies), "job", data=raw)
    assert model.predict(raw).tolist() == estimator.predict(dummies).tolist()


def test_a_lazy_frame_is_refused():
    model = tp.from_sklearn(LogisticRegression().fit([[0], [1]], [0, 1]), domain="binary")
    with pytest.raises(tp.InputError, match="a LazyFrame is not a table of rows"):
        model.predict(pl.LazyFrame({"x0": [1]}))


# Boosting machines


def machine(cells):
    data = pd.DataFrame({"code": cells * 20})
    ebm = ExplainableBoostingClassifier(feature_types=["nominal"], **QUICK)
    return ebm.fit(data, data.code == cells[0]), data


@pytest.mark.parametrize(
    ("cells", "is_refused"),
    [([1, 2], True), (["1", "x"], True), (["True", "False"], True), (["yes", "no"], False)],
)
def test_a_machine_that_tells_one_from_true_is_refused(monkeypatch, cells, is_refused):
    """As those of interpret do before 0.7.7, which look up `str(cell)`."""
    ebm, data = machine(cells)
    own = ExplainableBoostingClassifier.eval_terms
    monkeypatch.setattr(type(ebm), "eval_terms", lambda self, rows: own(self, rows.astype(str)))
    if is_refused:
        with pytest.raises(tp.InputError, match="'code' depends on the column's dtype"):
            tp.from_sklearn(ebm, data=data)
    else:
        assert (tp.from_sklearn(ebm, data=data).predict(data) == ebm.predict(data)).all()


def test_a_machine_that_spells_a_long_number_in_two_ways_is_refused():
    ebm, data = machine([10**16, 5])
    ebm.term_scores_[0][-1] = -9
    assert ebm.predict(data[:1]) != ebm.predict(data[:1].astype(float))
    with pytest.raises(tp.InputError, match=r"1e\+16 in column 'code' depends on"):
        tp.from_sklearn(ebm, data=data)


# Two copies of HiGHS


@pytest.mark.parametrize(
    ("engine", "module"), [("greedy", "highspy"), ("cp-sat", "threshproof.solvers.cpsat")]
)
def test_a_solver_that_cannot_be_loaded_says_what_to_upgrade(monkeypatch, engine, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(tp.InputError, match=r"cannot be loaded.*pip install --upgrade highspy"):
        tp.verify(contradiction(), then=0, engine=engine, count=False)


@pytest.mark.parametrize("order", ["highspy, {}", "{}, highspy"])
def test_highspy_and_or_tools_share_a_process(order):
    code = "import " + order.format("ortools.sat.python.cp_model")
    subprocess.run([sys.executable, "-c", code], check=True)


def contradiction():
    """A network whose class 1 needs a sum both above 0.5 and below 0.4, which no interval shows."""
    first = np.array([[1.0, -1.0]] * 3)
    weights, biases = [first, np.ones((2, 1))], [[-0.5, 0.4], [-1.5]]
    return tp.from_arrays(weights, biases, activation="sign", domain=(0.0, 1.0))
