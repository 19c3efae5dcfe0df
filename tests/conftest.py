import json
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("THRESHPROOF_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """Some tests send Ctrl-C. A background job ignores it, and after optbinning's fit it kills."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference():
    """The folder of real models with known answers, which is not part of the project."""
    folder = os.environ.get("THRESHPROOF_REFERENCE")
    if not folder:
        pytest.skip("THRESHPROOF_REFERENCE does not name the folder of reference models")
    return Path(folder)


@pytest.fixture(scope="session")
def expected(reference):
    return json.loads((reference / "expected.json").read_text())
