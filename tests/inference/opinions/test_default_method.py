import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy.signal import lfilter

from swaynet.agents import InformationSource
from swaynet.datasets import Scale, read_voteview
from swaynet.inference import ConvergenceWarning, fit_opinions
from swaynet.inference.state_space import scoring
from swaynet.models import OpinionModel

FIELDS = ("weights", "subconscious_bias", "confirmation", "novelty")
SOURCE = np.repeat([-1.0, 1.0], 1500)

pytestmark = pytest.mark.filterwarnings("error")


def covered(group, fit):
    return np.concatenate(
        [
            ((getattr(fit.lower, name) <= value) & (value <= getattr(fit.upper, name)))
            .to_numpy()
            .ravel()
            for name, value in vars(group).items()
            if name in FIELDS
        ]
    )


def assert_valid(fit):
    for name in FIELDS:
        lower, value, upper = (
            getattr(part, name).to_numpy() for part in (fit.lower, fit, fit.upper)
        )
        assert np.isfinite([lower, upper]).all()
        assert ((lower <= value) & (value <= upper)).all()
    model = OpinionModel.from_fit(fit, rng=0)
    for _, audience in fit.audiences.iterrows():
        InformationSource(model, 1.0, audience=list(audience.index[audience]))
    model.run(20)
    assert model.opinions.abs().max() <= 1


def test_errors_shrink_where_the_papers_do_not(draw_group):
    group, source = draw_group(5, seed=0), np.repeat([-1.0, 1.0], 15_000)
    opinions = group.simulate(source)
    fit = fit_opinions(opinions, source, 0.1)
    assert_array_less(group.errors(fit), [0.015, 0.08, 0.015, 0.015])
    assert group.errors(fit_opinions(opinions, source, 0.1, "paper"))[0] > 4 * group.errors(fit)[0]
    assert_allclose([fit.process_noise, fit.observation_noise], 0.058, rtol=0.08)
    assert (fit.diagnostics.likelihood, fit.diagnostics.converged) == ("exact", True)
    real = group.weights[fit.edges["listener"], fit.edges["speaker"]] > 0
    assert real.sum() == 10
    assert (~real).sum() <= 1
    assert_valid(fit)


def test_intervals_cover_about_95_percent(draw_group):
    groups = [draw_group(4, seed, heard=1) for seed in range(16)]
    source = SOURCE[500:-500]
    hits = [
        covered(g, fit_opinions(g.simulate(source, k), source, 0.1)) for k, g in enumerate(groups)
    ]
    assert 0.92 < np.mean(hits) < 0.985


def test_noiseless_runs_are_recovered_exactly(draw_group):
    group = draw_group(4, seed=1)
    sources = list(np.random.default_rng(0).choice([-1.0, 1.0], (6, 12)))
    runs = [group.simulate(h, seed, noise=0, shaken=False) for seed, h in enumerate(sources)]
    assert group.errors(fit_opinions(runs, sources, 0.1)).max() < 1e-3


def test_moving_sources_with_audiences_gaps_and_an_offset(draw_group):
    rng, group = np.random.default_rng(2), draw_group(4, seed=2)
    group.confirmation, group.novelty = group.confirmation / 2, group.novelty / 2
    sources = pd.DataFrame(
        rng.uniform(-0.9, 0.9, (300, 2)).repeat(30, axis=0), columns=["tv", "radio"]
    )
    reach = np.array([[1, 1, 0, 0], [0, 1, 1, 0]])
    opinions = group.simulate(sources.to_numpy(), reach=reach) + 0.2
    opinions = opinions.mask(rng.random(opinions.shape) < 0.15)
    opinions.loc[:1000, 0] = opinions.loc[8000:, 2] = np.nan
    opinions = opinions.drop(index=[*range(3000, 3300), *range(5, 9000, 20)], errors="ignore")
    fit = fit_opinions(
        opinions, sources, 0.1, audiences={"tv": [0, 1], "radio": [1, 2]}, observation_mean=0.2
    )
    assert fit.diagnostics.likelihood == "assumed-density"
    assert fit.undetermined.confirmation.tolist() == [False, False, False, True]
    group.confirmation[3] = group.novelty[3] = 0
    assert_array_less(group.errors(fit), [0.03, 0.12, 0.006, 0.006])
    assert_valid(fit)


def test_local_likelihood_is_unbiased_around_a_hub(draw_group):
    group, source = draw_group(8, seed=3), np.repeat([-1.0, 1.0], 5000)
    group.weights = 0.4 * np.eye(8)
    group.weights[:, 0] = [0.8, *[0.4] * 7]
    group.confirmation, group.novelty = group.confirmation / 3, group.novelty / 3
    fit = fit_opinions(group.simulate(source), source, 0.1, joint=False)
    assert fit.diagnostics.likelihood == "local"
    assert abs(np.mean(np.diag(fit.weights - group.weights))) < 0.02
    assert_allclose(fit.observation_noise, 0.058, rtol=0.04)


def test_many_agents_on_a_known_network(draw_group):
    group = draw_group(60, seed=4)
    graph = nx.from_numpy_array(group.weights.T, create_using=nx.DiGraph)
    listener, speaker = np.argwhere(group.weights * (1 - np.eye(60)))[0]
    opinions = group.simulate(SOURCE)
    fit = fit_opinions(opinions, SOURCE, 0.1, network=graph)
    assert (fit.upper.weights.to_numpy()[group.weights == 0] == 0).all()
    assert_array_less(group.errors(fit), [0.01, 0.12, 0.02, 0.02])
    forbidden = nx.DiGraph([(int(speaker), int(listener))])
    fewer = fit_opinions(opinions[:300], SOURCE[:300], 0.1, network=graph, forbidden=forbidden)
    assert fewer.upper.weights.loc[listener, speaker] == 0


def test_agents_may_differ_in_noise(draw_group):
    group, noise = draw_group(4, seed=5), np.array([0.01, 0.03, 0.08, 0.15])
    source = SOURCE.repeat(5)
    fit = fit_opinions(group.simulate(source, noise=noise), source, 0.1)
    assert_allclose(fit.observation_noise, noise, atol=0.025)
    assert covered(group, fit).mean() > 0.85


def test_biases_are_undetermined_at_zero_subconscious_bias(draw_group):
    group = draw_group(3, seed=6)
    group.subconscious_bias[:] = 0.8, 0, -0.8
    fit = fit_opinions(group.simulate(SOURCE), SOURCE, 0.1)
    for name in ("confirmation", "novelty"):
        assert getattr(fit.undetermined, name).tolist() == [False, True, False]
        assert (getattr(fit.lower, name)[1], getattr(fit.upper, name)[1]) == (0, 0.45)
    assert_allclose(fit.confirmation + fit.novelty, group.confirmation + group.novelty, atol=0.03)


def test_without_a_source_or_bound(draw_group):
    group = draw_group(3, seed=7)
    group.confirmation[:] = group.novelty[:] = 0
    fit = fit_opinions(group.simulate(SOURCE, noise=0.02))
    assert fit.undetermined.traits[["confirmation", "novelty"]].all(axis=None)
    assert_allclose(fit.noise_bound, 0.1, atol=0.015)
    assert_array_less(group.errors(fit), [0.04, 0.15, 1e-12, 1e-12])
    assert_valid(fit)


@pytest.mark.parametrize("joint", [True, False])
def test_independent_noise_has_no_edges(joint):
    opinions = pd.DataFrame(np.random.default_rng(1).uniform(-0.5, 0.5, (600, 6)))
    assert fit_opinions(opinions, joint=joint).edges.empty


def test_order_of_rows_and_agents_changes_nothing(draw_group):
    opinions = (
        draw_group(4, seed=8).simulate(SOURCE[1200:1800]).set_axis(["a", 2, ("c", 1), 4.5], axis=1)
    )
    source = pd.Series(SOURCE[1200:1800])
    fit = fit_opinions(opinions, source, joint=False)
    shuffled = fit_opinions(
        opinions.sample(frac=1, random_state=0).iloc[:, ::-1], source, joint=False
    )
    assert fit.weights.index.tolist() == ["a", 2, ("c", 1), 4.5]
    for one, other in ((fit, shuffled), (fit.upper, shuffled.upper)):
        assert_allclose(one.weights, other.weights.iloc[::-1, ::-1], atol=1e-12)
        assert_allclose(one.traits, other.traits.iloc[::-1], atol=1e-12)


def test_fewer_rows_than_unknowns_give_a_valid_fit_that_says_so(draw_group):
    fit = fit_opinions(draw_group(12, seed=9).simulate(SOURCE[1496:1504]), SOURCE[1496:1504])
    assert fit.undetermined.weights.to_numpy().mean() > 0.9
    assert fit.edges.empty
    assert_valid(fit)


def test_a_constant_column_is_forecast_and_leaves_the_others_alone(draw_group):
    group = draw_group(3, seed=10)
    opinions = group.simulate(SOURCE).assign(rock=0.4)
    fit = fit_opinions(opinions, SOURCE, 0.1)
    assert fit.undetermined.weights.loc["rock", "rock"]
    assert_allclose(fit.forecast(opinions, [1, -1, 1])["rock"], 0.4, atol=0.01)
    assert_allclose(fit.weights.iloc[:3, :3], group.weights, atol=0.1)
    assert_valid(fit)


def test_long_ties_on_a_coarse_scale_converge(draw_group):
    opinions = (draw_group(5, seed=11, chi=0.02).simulate(np.ones(200), noise=0.01) * 3).round() / 3
    assert_valid(fit_opinions(opinions))


def test_random_walks_are_forecast_near_their_last_opinions():
    walks = pd.DataFrame(np.random.default_rng(0).normal(0, 0.03, (50, 12)).cumsum(axis=0))
    fit = fit_opinions(walks)
    assert fit.diagnostics.n_wandering == 12
    assert_allclose(fit.forecast(walks, 9).iloc[-1], walks.iloc[-1], atol=0.045)
    assert_valid(fit)


def test_inertia_leaves_the_weight_of_a_slow_leader_alone():
    star, found = np.eye(10) + np.eye(10)[0], []
    for rng in np.random.default_rng(0).spawn(6):
        x = [rng.uniform(-0.1, 0.1, 10)]
        for shock in rng.normal(0, 0.03, (29, 10)):
            x.append(x[-1] + 0.15 * (x[-1][0] - x[-1]) + shock)
        fit = fit_opinions(x + rng.normal(0, 0.02, (30, 10)), network=star)
        found.append((fit.weights.iloc[1:, 0].mean(), fit.diagnostics.inertia))
    weights, inertias = np.transpose(found)
    assert inertias.max() > 0.5
    assert_allclose(weights, 0.15, atol=0.1)


@pytest.mark.parametrize(("rows", "own"), [(40, 0.9), (600, 0.5)])
def test_subconscious_biases_stay_put_when_the_ends_of_the_scale_move(rows, own):
    rng = np.random.default_rng(1)
    wander = lfilter([1], [1, -own], rng.normal(0, 0.15, (rows, 8)), axis=0)
    answers, biases = pd.DataFrame(np.linspace(3, 5, 8) + wander), []
    for scale in (Scale(1, 7), Scale(0, 20)):
        biases.append(scale.from_model(fit_opinions(scale.to_model(answers)).subconscious_bias))
    assert_allclose(*biases, atol=0.1)
    assert_allclose(biases[0], np.linspace(3, 5, 8), atol=0.9 if rows < 100 else 0.05)


def test_short_runs_of_quick_opinions_get_no_inertia(draw_group):
    group = draw_group(2, seed=13, heard=1)
    runs = [group.simulate(np.ones(12), seed, noise=0.01) for seed in range(12)]
    assert fit_opinions(runs).diagnostics.inertia == 0


def test_senate_forecasts_keep_up_with_persistence(shared):
    senate = read_voteview(shared("data/Sall_members.csv"))
    states = senate.opinions.loc[41:].dropna(axis=1).iloc[:, ::3]
    errors = np.zeros(2)
    for origin in (82, 90, 98, 106):
        history, actual = states.loc[:origin], states.loc[origin + 1 : origin + 9]
        ahead = fit_opinions(history, senate.source).forecast(
            history, senate.source.loc[origin : origin + 8]
        )
        errors += [(guess - actual).abs().mean(axis=None) for guess in (ahead, history.iloc[-1])]
    assert errors[0] < 1.05 * errors[1]


def test_stopping_early_warns(draw_group, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning, match="below the maximum"):
        fit = fit_opinions(draw_group(3, seed=12).simulate(SOURCE), SOURCE)
    assert fit.summary().startswith("THE MODEL DOES NOT FIT: the fit did not converge")
