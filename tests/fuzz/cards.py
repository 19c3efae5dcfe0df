"""Holds the import of a random scorecard to a scorer of its own, or to optbinning's `score`.

The truth is the total on a grid of each feature's telling cells. A total is a sum over features,
so the worst completion of any proof is on the grid.
"""

import math
import random
import tempfile
import warnings
from decimal import Decimal
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import threshproof as tp
from tests.support.cards import Amount, Choice, Drawn, Extra, Joined, Skorecard, Toad
from threshproof.formats.tables import read_table

FITTED_EVERY = 25


def case(seed: int) -> None:
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        (printed if seed % FITTED_EVERY else fitted)(seed, Path(folder))


def printed(seed, folder):
    drawn = (Drawn, Toad, Drawn, Skorecard, Drawn, Drawn, Drawn)[seed % 7](seed)
    features, names = drawn.features, list(drawn.features)
    cells = {n: [c for c in f.cells if f.points(c) is not None] for n, f in features.items()}
    rows = [{name: drawn.pick(own) for name, own in cells.items()} for _ in range(30)]
    rows += [rows[0] | {name: cell} for name, own in cells.items() for cell in own]
    cutoff, frame = drawn.total(drawn.pick(rows)), pd.DataFrame(rows)
    data = frame.iloc[:5] if drawn.chance(0.3) and drawn.takes_data else None
    data = frame if drawn.needs_data else data
    table, options = drawn.table(folder), {"cutoff": cutoff, "special": drawn.special, "data": data}
    options |= {"intercept": 0} if drawn.layout == "optbinning" else {}
    model = tp.from_scorecard(table, **options, exact_edges=drawn.layout != "hand")
    about = f"seed {seed}: {drawn.lines}"
    assert (model.cutoff, set(model.names)) == (cutoff, set(names)), about

    def truth(row):
        return int(drawn.total(row) >= cutoff)

    classes = list(map(truth, rows))
    tp.save(model, folder / "card.json")
    assert tp.load(folder / "card.json") == model, about
    frame.assign(id=1).to_csv(folder / "rows.csv", index=False, **drawn.dialect())
    for form in (rows, frame, read_table(folder / "rows.csv", names)):
        assert model.predict(form).tolist() == classes, about
    assert model.predict(pd.concat([frame] * 40)).tolist() == classes * 40, about
    for name, feature in features.items():
        for cell in (cell for cell in feature.cells if feature.points(cell) is None):
            for times in (1, 1001):
                assert is_refused(model, [rows[0] | {name: cell}] * times), f"{cell}; {about}"
    for name, label, points in (line for line in drawn.lines if line[0] in features):
        is_taken = isinstance(label, Extra) and label in cells[name]  # by a category of that name
        if not is_taken and (str(label) != "Special" or drawn.special[name]):
            total = drawn.total(rows[0]) - features[name].points(rows[0][name]) + points
            assert model.predict(rows[0] | {name: str(label)})[0] == (total >= cutoff), about
    if data is None:
        check_proofs(model, drawn, cells, rows[:4], truth, about)
    if drawn.layout != "hand":
        check_doubts(tp.from_scorecard(table, **options), drawn, rows, about)


def possible_points(drawn, name, cell):
    """What the card's tool may give a cell, for all that its table shows."""
    feature = drawn.features[name]
    own = feature.points(cell)
    if isinstance(drawn, Joined):
        is_unseen = isinstance(feature, Choice) and cell not in feature.values | feature.codes
        is_unsure = (
            feature.is_blank_in_doubt if pd.isna(cell) else is_unseen and feature.is_unseen_in_doubt
        )
        every = [line[2] for line in drawn.lines if line[0] == name]
        return [0, *every] if own is None else every if is_unsure else [own]
    if pd.isna(cell):
        return [own]
    if drawn.layout == "scorecardpy":
        is_code = isinstance(feature, Amount) and cell in feature.codes
        return [own, 0, Amount(feature.bins).points(cell)] if is_code else [own]
    if cell in feature.codes:
        return [own]
    if isinstance(feature, Choice):
        is_listed = cell in feature.values
        return [own] if is_listed else [line[2] for line in drawn.lines if line[0] == name]
    half = Decimal("0.005")
    return [p for low, _, high, _, p in feature.bins if low - half <= Decimal(cell) < high + half]


def check_doubts(model, drawn, rows, about):
    """A row has a class just if all its possible totals give the same one."""
    points = [line[2] for line in drawn.lines]
    is_rounded = drawn.layout in ("optbinning", "skorecard") and any(size % 1 for size in points)
    is_rounded |= drawn.layout == "toad"
    # Each of three features may be off by half a unit of a first digit, or of a first decimal.
    is_long = any(size % 1 and abs(size) > 1 for size in points)
    margin = Decimal("0.16" if is_long else "1.6") * is_rounded
    if drawn.layout == "skorecard":  # the tool takes the cells whose buckets are left out
        rows = rows + [rows[0] | {n: c} for n, own in drawn.features.items() for c in own.cells]
    decimals = max(0, *(-size.normalize().as_tuple().exponent for size in points))
    dropped = Decimal("0.499") / 10**decimals * len(drawn.features) * (drawn.layout == "toad")
    for row, label in zip(rows, model.predict(rows), strict=True):
        parts = [possible_points(drawn, name, cell) for name, cell in row.items()]
        least, most = (drawn.base + sum(map(end, parts)) for end in (min, max))
        if label is not None:
            ends = {least - dropped >= model.cutoff, most + dropped >= model.cutoff}
            assert ends == {label}, f"{row}; {about}"
        elif not (is_rounded and max(points) > 1000):  # their digits may be significant ones
            assert least - margin < model.cutoff <= most + margin, f"{row}; {about}"


def is_refused(model, rows):
    try:
        model.predict(rows)
    except tp.InputError:
        return True
    return False


def is_certified(model, result):
    certificate = tp.certify(model, result)
    return certificate["claims"] and tp.check(model, certificate)


def check_proofs(model, drawn, cells, rows, truth, about):
    features = drawn.features
    few = {n: list({features[n].points(c): c for c in own}.values()) for n, own in cells.items()}
    grid = [dict(zip(few, row, strict=True)) for row in product(*few.values())]
    for row in rows:
        kept = list((result := tp.explain(model, row)).reason)
        assert is_certified(model, result), about
        for less in [None, *kept]:
            fixed = {name: row[name] for name in kept if name != less}
            is_forced = all(truth(other | fixed) == truth(row) for other in grid)
            assert is_forced == (less is None), f"{row} {kept}; {about}"
        for name, value in (changes := tp.recourse(model, row).changes or {}).items():
            assert not pd.isna(value), about
            assert value not in features[name].codes or isinstance(value, str), about
        if changes and not any(isinstance(value, str) for value in changes.values()):
            assert truth(row | changes) == 1, about
    for name in (name for name in features if isinstance(features[name], Amount)):
        order = [c for c in cells[name] if not math.isnan(c) and c not in features[name].codes]
        runs = ([truth(row | {name: cell}) for cell in order] for row in grid)
        is_rising = all(run == sorted(run) for run in runs)
        verdict = (result := tp.verify(model, increasing=name)).verdict
        assert len(order) < 2 if verdict == "vacuous" else is_certified(model, result), about
        assert (verdict != "refuted") == is_rising, f"{name} {verdict}; {about}"


def fit(seed):
    """A Scorecard with drawn options, and rows that reach all of its bins."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LinearRegression, LogisticRegression

    pick, numbers = random.Random(seed).choice, np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "rate": numbers.random(300).round(pick([1, 6])).astype(pick(["float32", "float64"])),
            "years": numbers.integers(0, 30, 300),
            "job": numbers.choice(list("abcdef"), 300, p=[0.3, 0.25, 0.2, 0.19, 0.03, 0.03]),
            "grade": numbers.integers(1, 6, 300),
        }
    )
    risk = 2 * frame.rate - frame.years / 15 + frame.job.isin(["a", "c"]) - frame.grade % 3 / 2
    risk += numbers.normal(0, 0.7, 300)
    frame.loc[::11, ["rate", "job"]] = np.nan
    frame.loc[::13, "years"], frame.loc[1::17, "years"], frame.loc[::19, "rate"] = -9, -8, -9
    splits = np.array([["a", "c"], ["b"], ["d"]], object)
    job = pick([{}, {"cat_cutoff": 0.1}, {"cat_unknown": 0}, {"user_splits": splits}])
    dtypes = [object] if "user_splits" in job else [object, "str", "category"]
    frame["job"] = frame.job.astype(pick(dtypes))
    process = BinningProcess(
        list(frame),
        categorical_variables=["job", "grade"],
        max_n_prebins=5,
        special_codes=pick([None, [-9, -8], {"no record": -9, "other": [-8, 0.1, "f"]}]),
        binning_fit_params={"job": job},
        binning_transform_params=pick([None, {"years": {"metric_special": 0}}]),
    )
    scaling = pick([None, "min_max", "pdo_odds"])
    is_binary = scaling == "pdo_odds" or pick([True, True, False])
    scorecard = Scorecard(
        process,
        LogisticRegression() if is_binary else LinearRegression(),
        scaling,
        {
            "min_max": {"min": 300, "max": 850},
            "pdo_odds": {"pdo": 20, "odds": 50, "scorecard_points": 600},
        }.get(scaling),
        intercept_based=pick([False, True]),
        reverse_scorecard=pick([False, True]),
        rounding=bool(scaling) and pick([False, True]),
    )
    metrics = {key: pick([0, 0.5, "empirical"]) for key in ("metric_special", "metric_missing")}
    return scorecard.fit(frame, risk > risk.median() if is_binary else risk, **metrics), frame


def fitted(seed, folder):
    scorecard, frame = fit(seed)
    process, numbers = scorecard.binning_process_, np.random.default_rng(seed)
    cells = {"job": [*"abcdef", "new", None], "grade": [*range(8), -9, math.nan]}
    for name in ("rate", "years"):
        splits = process.get_binned_variable(name).splits
        near = [*splits, *np.nextafter(splits, -np.inf)]
        near += [split.round(2) + shift for split in splits for shift in (-0.006, 0, 0.006)]
        cells[name] = [*near, -9, -8, 0.1, -1e9, 1e9, math.nan]
    edges = pd.DataFrame({n: numbers.choice(np.array(c, object), 150) for n, c in cells.items()})
    edges = edges.astype({"rate": float, "years": float, "grade": float})
    cutoff = float(numbers.choice(scorecard.score(frame)))
    model = tp.from_scorecard(scorecard, cutoff=cutoff, data=frame if seed % 2 else None)
    tp.save(model, folder / "card.json")
    assert tp.load(folder / "card.json") == model
    for rows in (frame, edges, edges.astype({"rate": "float32", "years": "float32"})):
        for score, label in zip(scorecard.score(rows), model.predict(rows), strict=True):
            may_doubt = abs(score - cutoff) < 1e-9 and not scorecard.rounding
            assert label == (score >= cutoff) or (label is None and may_doubt), f"seed {seed}"
    for number, result in enumerate(tp.explain(model, edges[:10]) if seed % 2 == 0 else ()):
        if result.label is not None and result.reason is not None:
            others = edges.assign(**{name: edges[name][number] for name in result.reason})
            assert set(scorecard.score(others) >= cutoff) == {result.label}, f"seed {seed}"
    tabled(scorecard, pd.concat([frame.astype(edges.dtypes), edges]), cutoff, folder, seed)


def tabled(scorecard, rows, cutoff, folder, seed):
    """The printed table is held to the score of the Scorecard that printed it."""
    process, about = scorecard.binning_process_, f"seed {seed}"
    if process.binning_transform_params:  # no table shows them, and the import says so
        rows = rows[~rows.years.isin([-9, -8, 0.1])]
    table = scorecard.table(["summary", "detailed"][seed % 2])
    if seed % 3 == 0:
        table = table.round({"Points": 2})
    if seed % 4 < 2:
        table.to_csv(folder / "card.csv")
        table = folder / "card.csv"
    special = process.special_codes or []
    if isinstance(special, dict):
        special = {"job": special, "*": special | {"other": [-8, 0.1]}}
    model = tp.from_scorecard(table, cutoff=cutoff, special=special, intercept=scorecard.intercept_)
    labels, passes = model.predict(rows), scorecard.score(rows) >= cutoff
    assert all(label in (None, own) for label, own in zip(labels, passes, strict=True)), about
    assert (labels == passes).mean() > 0.5, about
    some = rows[-6:]
    for row, result in zip(some.to_dict("records"), tp.explain(model, some), strict=True):
        if result.reason is not None:
            others = rows.assign(**{name: row[name] for name in result.reason})
            assert set(scorecard.score(others) >= cutoff) == {result.label}, about
            assert is_certified(model, result), about
        changes = result.label == 0 and tp.recourse(model, row).changes
        assert not changes or scorecard.score(pd.DataFrame([row | changes]))[0] >= cutoff, about
    for name, way in product(("rate", "years"), ("increasing", "decreasing")):
        result = tp.verify(model, **{way: name})
        if result.verdict == "proved":
            values = np.setdiff1d(rows[name].dropna(), [-9, -8, 0.1])
            lines = pd.concat([rows[-40:].assign(**{name: value}) for value in values[::-1]])
            runs = (scorecard.score(lines) >= cutoff).reshape(len(values), -1).astype(int)
            assert (np.diff(runs, axis=0) != (1 if way == "increasing" else -1)).all(), about
            assert is_certified(model, result), about
