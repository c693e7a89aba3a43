import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from swaynet.inference.peers.accounts import solve
from swaynet.inference.peers.design import Design, read_covariates
from swaynet.inference.peers.study import lay_out


@pytest.fixture(scope="session")
def worlds():
    """The simulators of the benchmarks, which are not installed."""
    path = Path(__file__).parents[3] / "benchmarks" / "peer_worlds.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture
def solved(worlds):
    """Solve without the checks and the differences between people, which take most of the time."""

    def solve_world(peers, start="auto", seed=1, **world):
        answers, ties = worlds.classrooms(np.random.default_rng(seed), peers, **world)
        study = lay_out(answers, ties, "continuous")
        asked = read_covariates(study, list(answers.filter(["keen"])))
        return solve(study, Design.of(study, asked, None), start)

    return solve_world
