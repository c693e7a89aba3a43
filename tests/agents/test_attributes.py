from __future__ import annotations

from typing import Annotated

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import norm

from swaynet.agents import Between, Gaussian, HegselmannKrause, Individual, Learner
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import AttributeObserver, load_record, run_with_checkpoints

NETWORK = InfluenceNetwork.from_matrix(np.full((3, 3), 0.2), ["a", "b", "c"])


class Aging(Individual):
    patience: Annotated[float, Between(0, 2)] = 0.4
    age: int = 0
    is_bot: bool = False
    memory: np.ndarray = np.zeros(2)
    name: str = "nobody"

    def step(self):
        self.age += 1
        self.memory[self.age % 2] += self.rng.random()


class Older(Aging):
    age = 50


def build():
    model = OpinionModel(NETWORK, rng=1)
    model.add(Aging, ["b"], patience={"b": 1.5}, memory=[1, 2])
    model.add(Older, ["a"], is_bot=True)
    model.add(Individual, ["c"])
    return model


def test_a_declaration_gives_a_keyword_an_attribute_and_a_parameter():
    model = build()
    a, b = model.agent("a"), model.agent("b")
    assert (a.patience, a.age, a.is_bot, b.is_bot, Aging.patience) == (0.4, 50, True, False, 0.4)
    model.update(["a", "b"], age=[3, 4], memory=pd.DataFrame([[5, 6], [7, 8]], ["b", "a"]))
    model.add_nodes(["d"])
    assert (a.age, type(b.age), a.memory.tolist(), a.name) == (3, int, [7, 8], "nobody")
    np.testing.assert_array_equal(model.parameters.patience[:3], [0.4, 1.5, np.nan])
    assert not hasattr(model.agent("c"), "age")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"patience": [1, 3]}, "patience of agent 'b' must be a number from 0 to 2"),
        ({"patience": np.nan}, "patience of agent .* got nan"),
        ({"age": 1.5}, "age of agent .* must be whole"),
        ({"is_bot": 2}, "True or False"),
        ({"memory": [1, 2, 3]}, "takes 2 numbers"),
        ({"name": "x"}, "unknown parameter 'name'"),
    ],
)
def test_a_value_outside_its_declaration_changes_nothing(given, message):
    model = build()
    before = model.parameters
    with pytest.raises((TypeError, ValueError), match=message):
        model.update(["a", "b"], **{"age": 9} | given)
    pd.testing.assert_frame_equal(model.parameters, before)


def test_attributes_may_be_set_in_init_or_be_left_without_a_default():
    class Early(Learner):
        trust: float

        def __init__(self, model, node, *, percent, **parameters):
            self.trust = percent / 100
            super().__init__(model, node, **parameters)

    model, given = SocialLearningModel(NETWORK), {"likelihood": Gaussian([0, 1]), "truth": norm()}
    with pytest.raises(TypeError, match="trust has no default"):
        model.add(type("Bare", (Learner,), {"__annotations__": {"trust": float}}), ["a"], **given)
    model.add(Early, NETWORK.labels, percent=[10, 20, 30], **given)
    assert model.parameters.trust.tolist() == [0.1, 0.2, 0.3]


def test_a_class_may_give_a_rules_parameter_its_own_default():
    class Open(Individual):
        confidence: float = 2.0

    model = OpinionModel(NETWORK, HegselmannKrause(0.1))
    model.add(Open, ["a"], opinion=1), model.add(Individual, ["b", "c"], opinion=-0.5)
    model.step()
    assert model.opinions.tolist() == pytest.approx([0, -0.5, -0.5])


def test_attributes_are_recorded_saved_and_checkpointed(tmp_path):
    def observed():
        model = build()
        model.observe(AttributeObserver(["age", "opinion"], every=2))
        model.observe(AttributeObserver("memory"))
        return model

    whole, resumed = observed(), observed()
    whole.run(6)
    run_with_checkpoints(observed(), 3, tmp_path / "run.nc")
    run_with_checkpoints(resumed, 6, tmp_path / "run.nc")
    np.testing.assert_array_equal(whole.observers[0].data.age[-1], [56, 6, np.nan])
    resumed.observers[1].save(tmp_path / "record.nc")
    xr.testing.assert_identical(resumed.observers[0].data, whole.observers[0].data)
    xr.testing.assert_identical(load_record(tmp_path / "record.nc").data, whole.observers[1].data)
    with pytest.raises(ValueError, match="no agent has an attribute 'agee'"):
        whole.observe(AttributeObserver("agee"))
