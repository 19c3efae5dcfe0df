import pytest
from hypothesis import Phase

from tests.fuzz import engines, neighbourhoods, pairs, readers
from tests.fuzz.runs import run, run_importers
from tests.support import excuses
from threshproof.core.budget import Limit, Stopped
from threshproof.solvers.encoded import EncodedSolver

RUNS = [(engines.case, 150), (neighbourhoods.case, 200), (readers.case, 600)]


@pytest.mark.parametrize(("case", "cases"), RUNS)
def test_a_short_run_of_the_fuzzer_finds_nothing(case, cases):
    assert run(case, cases, 0) >= cases


@pytest.mark.parametrize("case", [engines.case, pairs.case, neighbourhoods.case])
def test_an_engine_that_always_gives_up_fails_the_fuzzer(case, monkeypatch):
    def give_up(*_):
        raise Stopped(Limit.METHOD)

    monkeypatch.setattr(EncodedSolver, "search", give_up)
    with pytest.raises(AssertionError, match="gave up for no reason"):
        run(case, 200, 0, [Phase.generate])


@pytest.mark.parametrize("excuse", excuses.MOST)
def test_a_common_excuse_fails_the_run(excuse):
    with pytest.raises(AssertionError, match="a common excuse"):
        run(lambda data: {excuse}, 20, 0)


def test_importers_that_refuse_everything_fail_their_run(monkeypatch):
    for kind in ("scikit", "graphs", "cards", "additive", "texts"):
        monkeypatch.setattr(f"tests.fuzz.{kind}.case", lambda seed: {"not imported"})
    with pytest.raises(AssertionError, match="a common excuse"):
        run_importers(40, 0)
