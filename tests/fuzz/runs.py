"""Runs of many fuzz cases. A run fails if a case does, or if an excuse is common."""

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.fuzz import engines, neighbourhoods, pairs, recourse
from tests.support.excuses import Tally

AS_IF_LARGE = [
    [],
    [],
    ["branch_and_bound._FEW_FEATURES"],
    ["branch_and_bound._FEW_FEATURES", "corners._MOST_WEIGHTS"],
]
"""Limits to set to 0, so that small models also meet the searches that are for large ones."""


def question_case(data):
    others = [pairs.case, recourse.case, *[neighbourhoods.case] * 2]
    case = data.draw(st.sampled_from([*[engines.case] * 4, *others]))
    with pytest.MonkeyPatch.context() as patch:
        for name in data.draw(st.sampled_from(AS_IF_LARGE)):
            patch.setattr(f"threshproof.network.{name}", 0)
        return case(data)


def run(case, cases, first_seed, phases=tuple(Phase)):
    """Runs in rounds, so that memory stays flat however long it goes. Returns the cases run."""
    tally = Tally()
    while tally.cases < cases:

        @seed(first_seed * 10**9 + tally.cases)
        @settings(
            max_examples=min(1000, cases - tally.cases),
            deadline=None,
            phases=phases,
            report_multiple_bugs=False,
            database=None,
            derandomize=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.data())
        def one(data):
            tally.add(case(data))

        one()
        tally.check()
        print(tally, flush=True)
    return tally.cases


def run_importers(cases, first_seed):
    from tests.fuzz import additive, cards, graphs, scikit, texts  # they need optional libraries

    kinds = [scikit, graphs, cards, additive, texts]
    tallies = {kind: Tally() for kind in kinds}
    for done in range(cases):
        kind, own = kinds[done % len(kinds)], first_seed * 10**6 + done // len(kinds)
        try:
            tallies[kind].add(kind.case(own))
        except Exception as error:
            error.add_note(f"to run it again: {kind.__name__}.case({own})")
            raise
        if (done + 1) % 1000 == 0 or done + 1 == cases:
            for kind, tally in tallies.items():
                print(f"{kind.__name__}: {tally}", flush=True)
                tally.check()
