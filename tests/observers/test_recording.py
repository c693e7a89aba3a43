import numpy as np
import pytest
from scipy import stats

from swaynet.agents import Individual, InformationSource
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import BeliefObserver, OpinionObserver


@pytest.fixture
def model():
    """Opinions that halve at each step."""
    model = OpinionModel(InfluenceNetwork.from_matrix(np.eye(3) / 2, ["a", ("b", 1), 7]), rng=1)
    model.add(Individual, model.network.labels, opinion=[1, -1, 0.5], subconscious_bias=0)
    return model


def test_chosen_agents_are_recorded_at_chosen_steps_from_step_0(model):
    polls = model.observe(OpinionObserver([7, "a"], every=3))
    model.run(7)
    table = polls.data.opinion.to_pandas()
    assert (table.index.tolist(), table.columns.tolist()) == ([0, 3, 6], [7, "a"])
    np.testing.assert_array_equal(table, np.outer([1, 1 / 8, 1 / 64], [0.5, 1]))


def test_an_observer_may_come_late(model):
    model.run(4)
    each, sparse = model.observe(OpinionObserver()), model.observe(OpinionObserver(every=3))
    model.run(3)
    assert each.data.step.values.tolist() == [4, 5, 6, 7]
    assert sparse.data.step.values.tolist() == [6]
    assert each.data.opinion.sel(agent="a")[0] == 1 / 16


def test_the_first_row_holds_the_state_that_the_run_starts_from(model):
    polls = model.observe(OpinionObserver())
    assert polls.data.opinion[0, 0] == 1
    model.agent("a").opinion = 0.25
    model.run(1)
    assert polls.data.opinion[:, 0].values.tolist() == [0.25, 0.125]


def test_noise_has_its_mean_and_is_each_observers_own(model):
    noise = stats.norm(0.3, 0.1)
    first, second, exact = (model.observe(OpinionObserver(noise=n)) for n in (noise, noise, None))
    model.run(10_000)
    errors = [(o.data.opinion - exact.data.opinion).values.ravel() for o in (first, second)]
    assert stats.kstest(errors[0], noise.cdf).pvalue > 0.01
    assert len(np.unique(errors)) == 60_006
    assert abs(np.corrcoef(errors)[0, 1]) < 0.02


def test_sources_are_recorded_with_the_step_that_they_act_from(model):
    InformationSource(model, [0.1, 0.2, 0.3, 0.4, 0.5], name="paper")
    polls = model.observe(OpinionObserver(every=2))
    model.run(3)
    InformationSource(model, -1)
    model.run(2)
    assert polls.sources["paper"].to_dict() == {0: 0.1, 2: 0.3, 4: 0.5}
    assert polls.sources["source 1"].dropna().to_dict() == {4: -1}


def test_misuse_is_named(model):
    with pytest.raises(ValueError, match="no node 'z'"):
        model.observe(OpinionObserver(["z"]))
    with pytest.raises(TypeError, match="cannot observe"):
        model.observe(BeliefObserver())
    with pytest.raises(ValueError, match="already has a model"):
        model.observe(model.observe(OpinionObserver()))
    with pytest.raises(ValueError, match="every must be at least 1"):
        OpinionObserver(every=0)
    with pytest.raises(ValueError, match="nothing is recorded"):
        _ = OpinionObserver().data
