import gzip
import subprocess
import sys
import time
from pathlib import Path

import mesa
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from swaynet.agents import (
    ConfirmationBias,
    Correlated,
    Gaussian,
    HegselmannKrause,
    Individual,
    InformationSource,
    Learner,
    Signal,
    Voter,
)
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import BeliefObserver, OpinionObserver, load_record, run_with_checkpoints

NETWORK = InfluenceNetwork.from_matrix(np.full((3, 3), 0.2), ["a", ("b", 1), 7])


class Moody(Individual):
    def __init__(self, model, node, **parameters):
        super().__init__(model, node, **parameters)
        self.moods = []

    def step(self):
        self.moods.append(self.random.random() + self.rng.random())
        self.follow("a", self.moods[-1] / 10)
        self.subconscious_bias = np.sin(sum(self.moods))


class Fickle(InformationSource):
    def step(self):
        if self.model.steps % 7 == 0:
            self.opinion, self.audience = self.random.uniform(-1, 1), [7]


def opinions(rng=1, bound=0.1):
    model = OpinionModel(NETWORK, rng=rng)
    model.add(Moody, NETWORK.labels, noise_bound=bound, biases=[ConfirmationBias(0.05)])
    Fickle(model, 0.5)
    InformationSource(model, np.sin)
    model.observe(OpinionObserver(every=2, noise=stats.norm(0, 0.1)))
    return model


def voters(rng=1):
    model = OpinionModel(NETWORK, Voter(zealot=[1, 0, 1]), rng=rng)
    model.add(Individual, NETWORK.labels, opinion=[1, 0, -1])
    model.observe(OpinionObserver())
    return model


def learning(rng=1):
    model = SocialLearningModel(NETWORK, rng=rng)
    truths = [stats.norm(), stats.laplace(), stats.norm(1)]
    model.add(Learner, NETWORK.labels, likelihood=Gaussian([0, 1, 2]), truth=truths)
    model.observe(BeliefObserver())
    model.observe(BeliefObserver([7], every=3))
    return model


@pytest.mark.parametrize("build", [opinions, voters, learning])
@pytest.mark.parametrize("rng", [1, None])
def test_a_resumed_run_is_identical_to_an_unbroken_one(tmp_path, build, rng):
    first = build(rng)
    run_with_checkpoints(first, 17, tmp_path / "run.nc")
    resumed, whole = build(rng), build(first.seed)
    run_with_checkpoints(resumed, 40, tmp_path / "run.nc")
    whole.run(40)
    assert resumed.steps == 40
    for found, expected in zip(resumed.observers, whole.observers, strict=True):
        xr.testing.assert_identical(found.data, expected.data)
        assert found.sources.equals(expected.sources)
        assert found.audiences == expected.audiences
        assert (found.network.weights != expected.network.weights).nnz == 0


class Ann(Individual):
    grit: float = 0.5
    n: int = 0

    def __init__(self, model, node, *, grit, **parameters):
        super().__init__(model, node, **parameters)
        self.grit = grit

    def step(self):
        self.n += 1

    def next_opinion(self):
        return self.grit * super().next_opinion() + 0.01 * self.n


def annotated(rule=None, cls=Ann):
    model = OpinionModel(NETWORK, rule, rng=1)
    model.add(cls, NETWORK.labels, opinion=[1, -1, 1], **({} if rule else {"grit": 1}))
    model.observe(OpinionObserver())
    return model


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("1", learning),
        ("2", learning),
        ("1_opinions", opinions),
        ("1_annotated", annotated),
        ("1_rule", lambda: annotated(HegselmannKrause(2), Individual)),
    ],
)
def test_a_stored_checkpoint_resumes(tmp_path, name, build):
    path, stored = tmp_path / "run.nc", Path(__file__).with_name(f"checkpoint_v{name}.nc.gz")
    path.write_bytes(gzip.decompress(stored.read_bytes()))
    resumed, whole = build(), build()
    run_with_checkpoints(resumed, 9, path)
    whole.run(9)
    xr.testing.assert_allclose(resumed.observers[0].data, whole.observers[0].data)


@pytest.mark.parametrize("change", [{"grit": 0.9}, {"n": 1}, {"opinion": 0.5}])
def test_format_1_tells_other_settings_from_its_annotated_attributes(tmp_path, change):
    path, stored = tmp_path / "run.nc", Path(__file__).with_name("checkpoint_v1_annotated.nc.gz")
    path.write_bytes(gzip.decompress(stored.read_bytes()))
    model = annotated()
    model.update(NETWORK.labels[:1], **change)
    with pytest.raises(ValueError, match="other settings"):
        run_with_checkpoints(model, 9, path)


SCRIPT = """
import sys
from scipy.stats import norm
from swaynet.agents import Individual
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver, run_with_checkpoints

class Stalling(Individual):
    def step(self):
        if self.model.steps == 9 and stall:
            open(f"{folder}/stalled", "w").close()
            sys.stdin.read()

model = OpinionModel(InfluenceNetwork.from_matrix([[0.5]]), rng=1)
model.add(Stalling, [0], noise_bound=0.2)
with model.observe(OpinionObserver(noise=norm(), path=f"{folder}/record.nc")):
    settings = {"every_seconds": 0} if stall else {"allow_changed_code": True}
    run_with_checkpoints(model, 1000, f"{folder}/run.nc", **settings)
"""


def test_a_killed_run_resumes_to_the_identical_streamed_record(tmp_path):
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    killed.mkdir(), whole.mkdir()
    script = f"folder, stall = {str(killed)!r}, True\n" + SCRIPT
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
        while not (killed / "stalled").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    assert (killed / "run.nc").exists() and not (killed / "record.nc").exists()
    for folder in (killed, whole):
        exec(SCRIPT, {"folder": folder, "stall": False})
    records = [load_record(folder / "record.nc").data for folder in (killed, whole)]
    xr.testing.assert_identical(*records)
    assert records[0].sizes["step"] == 1001


def test_another_run_is_not_resumed_or_replaced(tmp_path):
    run_with_checkpoints(opinions(), 5, path := tmp_path / "run.nc")
    saved = path.read_bytes()
    for model, n_steps, message in [
        (opinions(rng=2), 9, "another seed"),
        (opinions(bound=0.05), 9, "other settings"),
        (opinions(), 3, "already at step 5"),
    ]:
        with pytest.raises(ValueError, match=message):
            run_with_checkpoints(model, n_steps, path)
        assert model.steps == 0
    assert path.read_bytes() == saved


def test_what_cannot_be_kept_is_refused_at_once(tmp_path):
    model = opinions()
    model.collector = mesa.DataCollector()
    with pytest.raises(ValueError, match="attribute collector, a DataCollector"):
        run_with_checkpoints(model, 5, tmp_path / "run.nc")

    class Leaver(Individual):
        def step(self):
            self.remove()

    model = OpinionModel(NETWORK)
    model.add(Leaver, ["a"]), model.add(Individual, NETWORK.labels[1:])
    with pytest.raises(ValueError, match="change to the agents"):
        run_with_checkpoints(model, 5, tmp_path / "run.nc")
    assert not (tmp_path / "run.nc").exists()


@pytest.mark.parametrize(
    "truth",
    [
        stats.laplace,
        lambda centre: stats.Normal(mu=centre),
        lambda centre: Correlated(
            stats.multivariate_normal(cov=np.eye(3) + centre * (1 - np.eye(3)))
        ),
        lambda centre: Signal(lambda rng, steps, n: rng.normal(centre, 1, (len(steps), n))),
    ],
)
def test_a_run_with_another_truth_is_not_resumed(tmp_path, truth):
    def run(centre):
        model = SocialLearningModel(NETWORK, rng=1)
        model.add(Learner, NETWORK.labels, likelihood=Gaussian([0, 1]), truth=truth(centre))
        run_with_checkpoints(model, 2, tmp_path / "run.nc")

    run(0), run(0)
    with pytest.raises(ValueError, match="other settings"):
        run(0.5)
