from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from swaynet.agents import Bias, ConfirmationBias, Individual, InformationSource, NoveltyBias
from swaynet.experiments import best_source
from swaynet.experiments.interventions import equilibrium, sources
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork, read_network

VALUE = {
    "raise": lambda x: x.mean(-1),
    "lower": lambda x: -x.mean(-1),
    "depolarize": lambda x: -x.var(-1),
}


def society(n, seed, network=None, **parameters):
    rng = np.random.default_rng(seed)
    network = network or InfluenceNetwork(sparse.random_array((n, n), density=3 / n, rng=seed))
    model = OpinionModel(network.normalized(0.6))
    biases = [ConfirmationBias(rng.uniform(0, 0.06, n)), NoveltyBias(rng.uniform(0, 0.03, n))]
    model.add(
        Individual, network.labels, opinion=rng.uniform(-1, 0.8, n), biases=biases, **parameters
    )
    return model


def settled(model, audience, opinions):
    """Equations (1) to (5), iterated for many source opinions at once."""
    weights, given = model.network.weights, model.parameters
    s, eps, eta = given[["subconscious_bias", "confirmation", "novelty"]].to_numpy().T
    reached, h = np.isin(np.arange(len(s)), audience), np.reshape(opinions, (-1, 1))
    x = np.zeros((len(h), len(s)))
    for _ in range(70):
        heard = (weights @ x.T).T
        attention = reached * (eps * (2 - abs(x - h)) + eta * abs(heard / 0.6 - h))
        x = (0.4 - attention) * s + heard + attention * h
    return x


@pytest.mark.parametrize("goal", VALUE)
@pytest.mark.parametrize("seed", range(2))
def test_best_source_agrees_with_brute_force(monkeypatch, goal, seed):
    model, value, grid = society(7, seed), VALUE[goal], np.linspace(-1, 1, 401)
    best = max(value(settled(model, pair, grid)).max() for pair in combinations(range(7), 2))
    plan = best_source(model, 2, goal)
    assert plan.exact
    assert -1e-7 < value(plan.after.to_numpy()) - best < 1e-4
    assert np.allclose(plan.after, settled(model, plan.audience, plan.opinion), atol=1e-9)
    assert np.allclose(plan.before, model.steady_state())
    assert np.allclose(plan.simulate(200), plan.after, atol=1e-9)

    monkeypatch.setattr(sources, "MAX_WORK", 0)
    greedy, start = best_source(model, 2, goal), value(plan.before.to_numpy())
    assert not greedy.exact
    assert value(greedy.after.to_numpy()) - start >= 0.97 * (best - start)


def test_a_moderate_source_moves_an_extremist_furthest():
    model = OpinionModel(InfluenceNetwork([[0]]))
    model.add(Individual, [0], opinion=-1, biases=[ConfirmationBias(0.25)])
    # With u = h + 1, her shift is u (2 - u) / (4 - u), which peaks at u = 4 - 2 sqrt(2).
    assert best_source(model, 1).opinion == pytest.approx(3 - 8**0.5, abs=1e-4)


def test_move_takes_the_better_direction_and_options_are_kept():
    model = society(8, 0)
    shifts = [
        abs((p.after - p.before).mean())
        for p in (best_source(model, 2, g) for g in ("move", "raise", "lower"))
    ]
    assert shifts[0] == max(shifts[1:])
    plan = best_source(model, 2, "raise", opinion=0.3, among=[1, 4, 6])
    assert plan.opinion == 0.3
    assert set(plan.audience) < {1, 4, 6}
    assert len(model.sources) == 0


def test_large_model_with_a_rival_source_and_a_new_bias():
    model = society(equilibrium.DENSE + 100, 0)
    model.update(range(50), biases=[Bias(lambda x, mean, h: (x - h) ** 2, 0.02)])
    InformationSource(model, -0.4, audience=range(300))
    model.agent(7).remove()
    plan = best_source(model, 30, "depolarize")
    assert (len(plan.audience), plan.exact) == (30, False)
    assert plan.after.var() < plan.before.var()
    InformationSource(model, plan.opinion, plan.audience)
    model.run(300)
    assert np.allclose(model.opinions, plan.after, atol=1e-9)


def test_those_without_room_are_passed_over_and_closed_groups_stay():
    network = InfluenceNetwork([[0.5, 0.5, 0, 0], [1, 0, 0, 0], [0.9, 0, 0, 0], [0.5, 0, 0, 0]])
    model = OpinionModel(network)
    model.add(
        Individual, range(4), opinion=[0.3, 0, 0, 0], biases=[ConfirmationBias([0, 0, 0.1, 0.1])]
    )
    plan = best_source(model, 1, "raise")
    assert plan.audience == [3]
    assert np.allclose(plan.after[:2], 0.2)
    with pytest.raises(ValueError, match="1 to the 3 individuals"):
        best_source(model, 4)
    with pytest.raises(ValueError, match="no source has any effect"):
        best_source(model, 1, among=[0, 1])


def test_a_fit_reports_the_undetermined_members():
    model = society(6, 1)
    flags = pd.Series([True] + [False] * 5)
    fit = SimpleNamespace(
        weights=pd.DataFrame(model.network.weights.toarray()),
        undetermined=SimpleNamespace(confirmation=flags, novelty=flags),
        **model.parameters,
    )
    assert best_source(fit, 2).audience == best_source(model, 2).audience
    assert best_source(fit, 6).undetermined == [0]


def test_changing_source_is_refused():
    model = society(5, 0)
    InformationSource(model, [1, -1], name="radio")
    with pytest.raises(ValueError, match="radio changes its opinion"):
        best_source(model, 1)


@pytest.mark.parametrize("goal", ["raise", "depolarize"])
def test_congress_audience_beats_degree_and_chance(shared, goal):
    network = read_network(shared("data/congress.edgelist"))
    model, value = society(475, 0, network), VALUE[goal]
    plan = best_source(model, 10, goal)
    by_degree = np.argsort(-network.weights.sign().sum(axis=0))[:10]
    for audience in (by_degree, np.random.default_rng(0).choice(475, 10, replace=False)):
        rival = value(settled(model, audience, np.linspace(-1, 1, 41))).max()
        assert value(plan.after.to_numpy()) > rival


def test_noise_and_rival_sources_take_up_room():
    model = OpinionModel(InfluenceNetwork(0.6 * np.eye(3)))
    biases = [ConfirmationBias([0.15, 0.15, 0.01])]
    model.add(Individual, range(3), opinion=-0.5, noise_bound=[0.2, 0, 0.2], biases=biases)
    InformationSource(model, -1, audience=[1])
    plan = best_source(model, 1, "raise")
    assert plan.audience == [2]
    np.testing.assert_allclose(plan.before, model.steady_state())
