"""Worlds in which friends are alike for other reasons than their anchors."""

import numpy as np
import pytest

from swaynet.inference import fit_peer_effects


def test_settled_influence_is_within_every_interval_and_stays_settled(worlds):
    answers, ties = worlds.classrooms(np.random.default_rng(1), 0.4, earlier=30)
    fit = fit_peer_effects(answers, ties)
    assert fit.start == "earlier"
    assert fit.comparison.at["fresh start", "upper"] < 0.4
    assert "If it began with the study" in fit.finding()[1]
    for name, truth in (("peers", 0.4), ("anchor", 0.2)):
        assert fit.effects.at[name, "lower"] < truth < fit.effects.at[name, "upper"] < 0.8
    future = fit.simulate(10, rng=1).query("time == 10")["opinion"].to_numpy()
    gaps = [
        np.std(said[ties["speaker"]] - said[ties["listener"]])
        for said in (future, answers.query("time == 3")["opinion"].to_numpy())
    ]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.1)


def test_earlier_influence_hides_a_part_of_a_covariates_effect_too(solved):
    solution = solved(0.2, homophily=0, earlier=30, keen=0.3)
    assert solution.interval[0] < 0.2 < solution.interval[1] < 0.6
    _, lower, upper = 2 * solution.intervals(()).loc["keen"]  # Its deviation is a half.
    assert lower < 0.3 < upper
    assert upper > 2 * solution.weighed["fresh"].intervals().at["keen", "upper"]


@pytest.mark.parametrize("seed", [3, 9])  # By luck, less than no past influence, or faint likeness.
def test_a_small_study_of_old_friends_cannot_rule_their_influence_out(solved, seed):
    solution = solved(0.2, seed=[5, seed], homophily=0, earlier=30, groups=16)
    assert solution.weighed["fresh"].peers_interval[1] < 0.2 < solution.interval[1]


def test_friends_who_start_unlike_rule_earlier_influence_out(solved):
    solution = solved(0.2, homophily=0)
    assert solution.interval == solution.weighed["fresh"].peers_interval
    assert np.ptp(solution.interval) < 0.15


def test_friends_chosen_by_their_first_opinions_are_not_influence(solved):
    solution = solved(0.0, choose_by="opinion", groups=20)
    assert solution.start == "chosen"
    assert solution.interval[0] < 0 < solution.interval[1]


def test_ties_that_keep_following_answers_leave_only_bounds(worlds):
    world = {"choose_by": "answer", "rewire": 0.5, "groups": 12, "keen": 0.1}
    fit = fit_peer_effects(
        *worlds.classrooms(np.random.default_rng(1), 0.0, **world), covariates=["keen"]
    )
    estimate, lower, upper = fit.effects.loc["peers"]
    assert abs(estimate) < 0.08
    assert lower < 0 < upper
    assert np.ptp(fit.effects.loc["keen"]) > upper - lower
    assert fit.effects.loc["anchor"].isna().all()
    assert "only bound the effect" in fit.summary()


@pytest.mark.parametrize(("peers", "homophily", "least"), [(0.0, 8, -0.5), (0.4, 2, 0.0)])
def test_ties_that_keep_following_opinions_bound_the_effect(solved, peers, homophily, least):
    lower, upper = solved(
        peers, homophily=homophily, choose_by="opinion", rewire=1.0, groups=20
    ).interval
    assert least < lower < peers < upper


def test_people_who_hear_nobody_do_not_bias_the_effect(solved):
    assert solved(0.0, "fresh", isolated=0.4, groups=160).root.peers == pytest.approx(0, abs=0.04)


def test_ties_chosen_after_the_last_answer_change_nothing(worlds):
    answers, ties = worlds.classrooms(
        np.random.default_rng(1), choose_by="answer", rewire=1.0, waves=3, groups=10
    )
    first, last = (ties[ties["time"] == time].drop(columns="time") for time in (0, 2))
    found = [
        fit_peer_effects(answers, t, start="fresh") for t in ([first] * 2, [first, first, last])
    ]
    np.testing.assert_allclose(*(fit.effects.loc["peers"] for fit in found), atol=0.005)
