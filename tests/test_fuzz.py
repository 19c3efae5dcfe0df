import excuses
import fuzz
import fuzz_neighbourhoods
import fuzz_pairs
import pytest
from hypothesis import Phase

from threshproof.model.budget import Limit, Stopped
from threshproof.solvers.encoded import EncodedOracle

RUNS = [(fuzz.engines_case, 150), (fuzz_neighbourhoods.case, 200), (fuzz.readers_case, 600)]


@pytest.mark.parametrize(("case", "cases"), RUNS)
def test_a_short_run_of_the_fuzzer_finds_nothing(case, cases):
    assert fuzz.run(case, cases, 0) >= cases


@pytest.mark.parametrize("case", [fuzz.engines_case, fuzz_pairs.case, fuzz_neighbourhoods.case])
def test_an_engine_that_always_gives_up_fails_the_fuzzer(case, monkeypatch):
    def give_up(*_):
        raise Stopped(Limit.METHOD)

    monkeypatch.setattr(EncodedOracle, "find", give_up)
    with pytest.raises(AssertionError, match="gave up for no reason"):
        fuzz.run(case, 200, 0, [Phase.generate])


@pytest.mark.parametrize("excuse", excuses.MOST)
def test_a_common_excuse_fails_the_run(excuse):
    with pytest.raises(AssertionError, match="a common excuse"):
        fuzz.run(lambda data: {excuse}, 20, 0)


def test_importers_that_refuse_everything_fail_their_run(monkeypatch):
    for kind in ("sklearn", "onnx", "cards", "additive"):
        monkeypatch.setattr(f"fuzz_{kind}.case", lambda seed: {"not imported"})
    with pytest.raises(AssertionError, match="a common excuse"):
        fuzz.run_importers(40, 0)
