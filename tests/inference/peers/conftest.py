import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def worlds():
    """The simulators of the benchmarks, which are not installed."""
    path = Path(__file__).parents[3] / "benchmarks" / "peer_worlds.py"
    return SimpleNamespace(**runpy.run_path(str(path)))
