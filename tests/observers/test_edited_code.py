"""A checkpoint resumes only the code that made it, and only in one process."""

import pytest

from swaynet.files import locked
from swaynet.observers import run_with_checkpoints

SCRIPT = """
from swaynet.agents import *
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork

PULL = {"strength": 0.11}

class Base(Individual):
    def next_opinion(self):
        return 0.22 * super().next_opinion() + PULL["strength"]

class Mine(Base):
    pass

def helper(step):
    return 0.33

def build():
    model = OpinionModel(InfluenceNetwork.from_matrix([[0.2, 0.2], [0.2, 0.2]]), rng=1)
    model.add(Mine, [0, 1], noise_bound=0.1, biases=[ConfirmationBias(0.05)])
    InformationSource(model, lambda step: helper(step))
    return model
"""


def build(script):
    exec(script, names := {"__name__": "a_script"})
    return names["build"]()


@pytest.mark.parametrize("number", ["0.11", "0.22", "0.33"])
def test_an_edit_is_refused_unless_it_is_allowed(tmp_path, number):
    path, edited = tmp_path / "run.nc", SCRIPT.replace(number, "0.05")
    run_with_checkpoints(build(SCRIPT), 3, path)
    run_with_checkpoints(build(SCRIPT), 4, path)
    with pytest.raises(ValueError, match="allow_changed_code"):
        run_with_checkpoints(build(edited), 5, path)
    run_with_checkpoints(model := build(edited), 5, path, allow_changed_code=True)
    assert model.steps == 5


def test_a_checkpoint_in_use_is_refused(tmp_path):
    with locked(tmp_path / "run.nc"), pytest.raises(BlockingIOError, match="in use"):
        run_with_checkpoints(build(SCRIPT), 3, tmp_path / "run.nc")
