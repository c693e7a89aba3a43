"""What Mesa's own tools see of a model, on each version of Mesa."""

import mesa
import pytest

from swaynet.agents import Individual
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork

needs_events = pytest.mark.skipif(not hasattr(mesa.Model, "schedule_event"), reason="Mesa 3.5")


@pytest.fixture
def model():
    model = OpinionModel(InfluenceNetwork.from_matrix([[0.5, 0.5], [0, 1]]), rng=1)
    model.add(Individual, [0, 1], opinion=[0.0, 1.0])
    return model


def test_a_collector_keeps_a_row_for_each_run_and_step(model):
    collector = mesa.DataCollector(agent_reporters={"opinion": "opinion"})
    for advance in [lambda: model.run(3), model.step, lambda: model.run(2)]:
        advance()
        collector.collect(model)
    first = collector.get_agent_vars_dataframe()["opinion"].iloc[::2]
    assert first.droplevel(1).to_dict() == pytest.approx({t: 1 - 0.5**t for t in (3, 4, 6)})


@needs_events
def test_many_runs_leave_no_events_behind(model):
    for _ in range(50):
        model.run(2)
    assert (model.time, len(model._event_list._events)) == (100, 1)


@needs_events
def test_an_event_falls_between_the_steps_of_a_run(model):
    seen = []

    def look():
        seen.append(model.agent(0).opinion)

    model.run(2)
    model.schedule_event(look, at=4.5)
    model.run(5)
    assert (seen, model.steps) == (pytest.approx([1 - 0.5**4]), 7)
