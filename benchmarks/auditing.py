"""An audit of a scorecard of 12 features, which optbinning fits to Adult."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd
from common import main, reference, row, timed
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

import threshproof as tp

CUTOFF = 620


@cache
def fitted():
    data = pd.read_csv(reference("tabular/adult.csv.gz"), skipinitialspace=True, na_values="?")
    labels = data.pop("income") == ">50K"
    data = data.drop(columns=["fnlwgt", "education"])
    bins = BinningProcess(
        list(data),
        categorical_variables=list(data.select_dtypes(exclude="number")),
        binning_fit_params={
            name: {"monotonic_trend": "ascending"} for name in data.select_dtypes("number")
        },
    )
    scaling = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}
    card = Scorecard(bins, LogisticRegression(), reverse_scorecard=True, **scaling)
    return card.fit(data, labels.astype(int)), data


def models():
    card, data = fitted()
    yield "the fitted card, with data", tp.from_scorecard(card, cutoff=CUTOFF, data=data)
    yield "its table alone", tp.from_scorecard(card.table(), cutoff=CUTOFF, special=[])


def rows():
    card, data = fitted()
    some = data[:1000]
    for name, model in models():
        assert (model.predict(some) == (card.score(some) >= CUTOFF)).all()
        ranking, _ = timed(lambda m=model: str(tp.explain(m, some, top=4)))
        count, distance = (
            timed(lambda m=model, by=by: str(tp.recourse(m, some, by=by)))[0]
            for by in ("count", "distance")
        )
        row(name, f"ranked reasons {ranking:.2f} s", f"recourse {count:.2f} s, {distance:.2f} s")


def command(*arguments):
    program = [sys.executable, "-m", "threshproof", *map(str, arguments)]
    return timed(lambda: subprocess.run(program, check=True, capture_output=True))[0]


def suite():
    """Whole processes. Each feature's property is the direction in which its points run."""
    for name, model in models():
        lines = []
        for feature in model.names:
            way = "increasing" if tp.verify(model, increasing=feature) else "decreasing"
            lines.append(f'[[property]]\nname = "{feature}"\n{way} = "{feature}"\n')
        with tempfile.TemporaryDirectory() as folder:
            card, rules, proof = (
                Path(folder, x) for x in ("card.json", "suite.toml", "proof.json")
            )
            tp.save(model, card)
            rules.write_text("".join(lines))
            proving = command("verify", card, "--suite", rules, "--certificate", proof)
            row(
                name,
                f"proved and certified {proving:.2f} s",
                f"{command('check', card, proof):.2f} s",
            )


if __name__ == "__main__":
    main(rows, suite)
