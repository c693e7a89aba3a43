"""Hooks, and changing agents and edges as a model runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from swaynet.agents import (
    ConfirmationBias,
    Gaussian,
    Individual,
    InformationSource,
    Learner,
    NoveltyBias,
    OpinionRule,
    Pooling,
    ReceivingAgent,
    Recorded,
    SendingAgent,
)
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import BeliefObserver, OpinionObserver

CHAIN = InfluenceNetwork.from_edges([("a", "b"), ("b", "c")])


def test_hooks_see_the_old_state_and_the_batched_result():
    class Halfway(Individual):
        def next_opinion(self):
            assert [other.opinion for other in self.neighbors] == [old[self.node]]
            return super().next_opinion() / 2

    model, old = OpinionModel(CHAIN), {"b": 1, "c": 0.5}
    model.add(Individual, ["a"], opinion=1)
    model.add(Halfway, ["b", "c"], opinion=[0.5, 0])
    assert model.agent("c").next_opinion() == 0.25
    model.step()
    assert model.opinions.tolist() == [1, 0.5, 0.25]


def test_step_hooks_run_before_the_update_and_after_the_first_record():
    class Shouter(InformationSource):
        def step(self):
            self.opinion, self.audience = 1, [model.agent("a")]
            model.agent("b").opinion = -1.0

    model = OpinionModel(CHAIN.normalized(0.5))
    polls = model.observe(OpinionObserver())
    model.add(Individual, CHAIN.labels, biases=[ConfirmationBias(0.1)])
    Shouter(model, -1)
    model.run(1)
    np.testing.assert_allclose(polls.data.opinion, [[0, 0, 0], [0.1, 0, -0.5]])
    assert (len(model.agents), len(model.individuals)) == (4, 3)


def test_next_log_belief_replaces_her_belief_only(learning):
    class Doubter(Learner):
        def next_log_belief(self):
            return super().next_log_belief() / 2

    model, plain = learning(first=Doubter), learning()
    model.step(), plain.step()
    halved = np.sqrt(plain.agent(0).belief)
    np.testing.assert_allclose(model.agent(0).belief, halved / halved.sum())
    np.testing.assert_array_equal(model.log_beliefs[1:], plain.log_beliefs[1:])


@pytest.mark.parametrize("answer", [None, np.nan, 1.5])
def test_a_bad_answer_from_a_hook_changes_nothing(opinions, answer):
    class Odd(Individual):
        def next_opinion(self):
            return answer

    model = opinions(first=Odd)
    before = model.opinions
    with pytest.raises(ValueError, match=r"next_opinion\(\) of agent 0"):
        model.run(2)
    assert model.steps == 0
    pd.testing.assert_series_equal(model.opinions, before)


@pytest.mark.parametrize("hook", ["share", "next_log_belief"])
@pytest.mark.parametrize("answer", [None, [0, -np.inf, 0], [0, 0]])
def test_a_failed_step_can_be_taken_again(learning, hook, answer):
    def flaky(self, *given):
        return answers.pop() if answers else getattr(Learner, hook)(self, *given)

    answers, cls = [answer], type("Flaky", (Learner,), {hook: flaky})
    model, plain = learning(first=cls), learning()
    with pytest.raises((ValueError, TypeError), match=f"{hook}.* agent 0"):
        model.step()
    model.run(3), plain.run(3)
    np.testing.assert_allclose(model.log_beliefs, plain.log_beliefs, atol=1e-12)


def test_a_subclass_gets_its_own_parameters_and_may_change_the_others():
    class Surveyed(Individual):
        def __init__(self, model, node, *, age, opinion, **parameters):
            super().__init__(model, node, opinion=(opinion - 4) / 3, **parameters)
            self.age = age

    model = OpinionModel(CHAIN)
    ages, biases = pd.Series({"c": 3, "a": 1, "b": 2}), [ConfirmationBias([0.1, 0.2, 0.3])]
    agents = model.add(Surveyed, ["b", "a", "c"], age=ages, opinion=[1, 4, 7], biases=biases)
    assert agents.get("age") == [2, 1, 3]
    assert agents.get("opinion") == agents.get("subconscious_bias") == [-1, 0, 1]
    assert agents.get("confirmation") == [0.1, 0.2, 0.3]


def test_a_subclass_keeps_its_column_of_recorded_signals_and_its_row_of_the_prior():
    class Named(Learner):
        def __init__(self, model, node, *, name, **parameters):
            super().__init__(model, node, likelihood=Gaussian([0, 1]), **parameters)
            self.name = name

    model = SocialLearningModel(InfluenceNetwork.from_matrix(np.eye(2)))
    prior = [[0.5, 0.5], [0.2, 0.8]]
    model.add(Named, [1, 0], name="x", truth=Recorded([[1.5, 0.5]]), prior=prior)
    model.step()
    np.testing.assert_allclose(model.beliefs[1] / model.beliefs[0], [4, np.e])


def test_a_failed_add_leaves_no_agents():
    class Picky(Individual):
        def __init__(self, model, node, **parameters):
            super().__init__(model, node, **parameters)
            if node == "c":
                raise RuntimeError

    model = OpinionModel(CHAIN)
    with pytest.raises(RuntimeError):
        model.add(Picky, CHAIN.labels, opinion=1)
    assert len(model.agents) == 0
    model.add(Individual, CHAIN.labels)
    model.step()
    assert not model.opinions.any()


@pytest.mark.parametrize(
    ("cls", "nodes", "given", "message"),
    [
        (Individual, ["a", "z"], {}, "no node 'z'"),
        (Individual, ["a", "a"], {}, "'a' is listed twice"),
        (Individual, "ab", {}, "list of nodes"),
        (Individual, ["a", "b"], {"opinion": [0, 2]}, "opinion of agent 'b'"),
        (Individual, ["a", "b"], {"opinion": [0, np.nan]}, "opinion of agent 'b'"),
        (Individual, ["a", "b"], {"opinion": [0]}, "1 values for 2 agents"),
        (Individual, ["a", "b"], {"opinion": {"a": 0}}, "no value for agent 'b'"),
        (Individual, ["a"], {"opnion": 0}, "unknown parameter 'opnion'"),
        (Individual, ["a"], {"biases": [ConfirmationBias(-1)]}, "confirmation bias of agent 'a'"),
        (SendingAgent, ["a", "b"], {}, "cannot sit on 'b', which is a receiving node"),
        (ReceivingAgent, ["a"], {}, "cannot sit on 'a', which is a sending node"),
        (Learner, ["a", "b"], {"prior": [[0.5, 0.5], [1, 0]]}, "prior of agent 'b'.*zero"),
        (Learner, ["a"], {"prior": [0.2, 0.2, 0.6]}, "3 hypotheses"),
        (Learner, ["a"], {"truth": 1.0}, "truth must be"),
        (Learner, ["a"], {"truth": norm(0, -1)}, "invalid parameters"),
        (Learner, ["a"], {"truth": Recorded(np.zeros((3, 2)))}, "2 columns for 1 agents"),
        (Learner, ["a"], {"likelihood": None}, "agent 'a' has no likelihood"),
    ],
)
def test_bad_parameters_are_named_and_change_nothing(cls, nodes, given, message):
    model = (OpinionModel if cls is Individual else SocialLearningModel)(CHAIN)
    if cls is not Individual:
        given = {"likelihood": Gaussian([0, 1]), "truth": norm()} | given
    with pytest.raises((ValueError, TypeError), match=message):
        model.add(cls, nodes, **given)
    assert len(model.agents) == 0


def test_rewiring_acts_on_the_next_step():
    model = OpinionModel.degroot(CHAIN, [1, 0, -1])
    c = model.agent("c")
    assert [agent.node for agent in c.neighbors] == ["b"]
    c.unfollow("b")
    c.follow(model.agent("a"), 0.25)
    c.follow("c", 0.75)
    assert c.weights == {"a": 0.25, "c": 0.75}
    assert [agent.node for agent in c.neighbors] == ["a", "c"]
    model.step()
    assert c.opinion == -0.5
    model.network = InfluenceNetwork.from_edges([("c", "a"), ("c", "c"), ("c", "b")])
    model.step()
    assert model.opinions.tolist() == [-0.5] * 3


def test_agents_join_and_leave():
    model = SocialLearningModel(CHAIN, rng=1)
    given = {"likelihood": Gaussian([0, 1])}
    model.add(Learner, CHAIN.labels, truth=norm(0), **given)
    beliefs, only_b = model.observe(BeliefObserver()), model.observe(BeliefObserver(["b"]))
    model.run(2)
    model.add_nodes([("bot", 1)])
    model.add(SendingAgent, [("bot", 1)], truth=norm(1), **given)
    model.agent("c").follow(("bot", 1))
    model.run(2)
    model.agent("b").remove()
    model.run(100)
    assert model.limit().hypothesis.to_dict() == {"a": 0, "c": 1, ("bot", 1): 1}
    assert model.beliefs.idxmax(axis=1).tolist() == [0, 1, 1]
    present = beliefs.data.log_belief.notnull().all("hypothesis").sum("step").to_series()
    assert present.to_dict() == {"a": 105, "b": 5, "c": 105, ("bot", 1): 102}
    assert only_b.data.log_belief.count() == 10
    model.add_nodes(["b"])
    model.add(Learner, ["b"], truth=norm(0), **given)
    assert model.agent("b").belief.tolist() == [0.5, 0.5]
    assert model.network.n_edges == 1


def test_someone_leaving_changes_nobody_elses_random_numbers(either):
    whole, thinned = either(), either()
    for model in (whole, thinned):
        model.network = InfluenceNetwork.from_matrix(np.eye(8) / 2)
    thinned.agent(2).remove()
    whole.run(5), thinned.run(5)
    name = "opinions" if isinstance(whole, OpinionModel) else "log_beliefs"
    np.testing.assert_array_equal(getattr(whole, name).drop(2), getattr(thinned, name))


def test_a_new_truth_or_belief_acts_on_the_next_step():
    model = SocialLearningModel(InfluenceNetwork.from_matrix([[1]]), rng=1)
    (agent,) = model.add(Learner, [0], likelihood=Gaussian([0, 1]), truth=norm(0))
    for _ in range(20):
        model.step()
    agent.truth, agent.belief = norm(2.5, 1e-12), [0.5, 0.5]
    model.step()
    assert np.diff(agent.log_belief) == pytest.approx(2)
    with pytest.raises(ValueError, match="read-only"):
        agent.belief[0] = 1


def test_parameters_can_be_read_and_set_one_by_one(opinions):
    model = opinions()
    agent = model.agent(3)
    agent.subconscious_bias, agent.noise_bound, agent.confirmation, agent.novelty = -1, 0, 0.1, 0.02
    assert model.parameters.loc[3].tolist() == [-1, 0, 0.1, 0.02]
    assert (agent.subconscious_bias, agent.confirmation, agent.novelty) == (-1, 0.1, 0.02)
    with pytest.raises(ValueError, match="subconscious_bias of agent 3"):
        agent.subconscious_bias = 2
    with pytest.raises(AttributeError):
        agent.biases[0].strength = 0


def test_a_subclass_may_withhold_or_extend_parameters():
    class Sober(Individual):
        def __init__(self, model, node, *, biases, subconscious_bias=None, **parameters):
            del parameters["noise_bound"]
            biases = [*biases, NoveltyBias(0.01)] if node == "a" else []
            parameters["subconscious_bias"] = subconscious_bias
            super().__init__(model, node, biases=biases, **parameters)

    model, biases = OpinionModel(CHAIN.normalized(0.5)), [ConfirmationBias([0.1, 0.2])]
    model.add(Sober, ["a", "b"], opinion=0.5, noise_bound=0.1, biases=biases)
    assert model.parameters[:2].values.tolist() == [[0.5, 0, 0.1, 0.01], [0.5, 0, 0, 0]]


def test_a_class_attribute_may_not_hide_a_parameter():
    with pytest.raises(TypeError, match="Firm.confirmation would hide"):
        type("Firm", (Individual,), {"confirmation": 0.1})


def test_an_agent_removed_within_a_step_is_not_called():
    class Rival(Individual):
        def step(self):
            called.append(self.node)
            if self.node == "a":
                others[0].remove()

    model, called = OpinionModel(CHAIN), []
    _, *others = model.add(Rival, CHAIN.labels)
    model.step()
    assert called == ["a", "c"]


def test_users_strategies_do_not_see_those_who_left(learning):
    def herd(opinions, before, edges, rng):
        opinions[:] = before.mean()

    model = OpinionModel(CHAIN, OpinionRule(herd))
    model.add(Individual, CHAIN.labels, opinion=[1, 0, 0.5])
    model.agent("a").remove()
    model.step()
    assert model.opinions.tolist() == [0.25, 0.25]
    model = learning(pooling=Pooling(lambda weights, shared: 0 * shared + shared.mean(axis=0)))
    model.agent(0).log_belief = [0, -1000, 0]
    model.agent(0).remove()
    model.step()
    assert model.log_beliefs.min(axis=None) > -10


def test_an_agent_has_her_own_part_of_a_strategy():
    model = SocialLearningModel(CHAIN)
    likelihood = Gaussian([[0, 1], [0, 2], [0, 3]])
    a, _, c = model.add(Learner, CHAIN.labels, likelihood=likelihood, truth=norm([1, 2, 3]))
    a.truth, a.likelihood = c.truth, c.likelihood
    assert a.truth.mean() == 3
    assert model.divergences()[0].tolist() == pytest.approx([4.5, 0])


def test_looking_at_a_source_does_not_change_what_it_says(opinions):
    model = opinions(source=lambda step: model.agent(0).opinion)
    polls = model.observe(OpinionObserver(model.agents))
    assert model.sources.get("opinion") == [0.5]
    model.update(model.individuals, opinion=-1)
    model.step()
    assert polls.sources.values.tolist() == [[-1]]
