"""Worlds in which friends are alike for other reasons than their anchors."""

import numpy as np
import pytest

from swaynet.inference import fit_peer_effects


@pytest.fixture
def fitted(worlds):
    def fit_world(peers, start="auto", **world):
        study = worlds.classrooms(np.random.default_rng(1), peers, **world)
        fit = fit_peer_effects(*study, start=start)
        return fit, *fit.effects.loc["peers"]

    return fit_world


@pytest.mark.parametrize("homophily", [0, 8])
def test_the_interval_allows_for_influence_before_the_study(fitted, homophily):
    fit, _, lower, upper = fitted(0.2, homophily=homophily, earlier=30)
    assert fit.comparison.at["fresh start", "estimate"] < 0.15
    assert lower < 0.2 < upper < 0.7
    assert fit.start == "earlier" or "before the first wave" in fit.summary()


def test_enough_people_show_the_size_of_earlier_influence(worlds):
    answers, ties = worlds.classrooms(np.random.default_rng(1), 0.4, earlier=30, groups=120)
    fit = fit_peer_effects(answers, ties)
    assert fit.start == "earlier"
    assert 0.15 < fit.effects.at["peers", "lower"] < 0.4 < fit.effects.at["peers", "upper"]
    # Opinions have settled, so friends draw no closer in the future either.
    future = fit.simulate(10, rng=1).query("time == 10")["opinion"].to_numpy()
    gaps = [
        np.std(said[ties["speaker"]] - said[ties["listener"]])
        for said in (future, answers.query("time == 3")["opinion"].to_numpy())
    ]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.07)


@pytest.mark.parametrize("homophily", [0, 8])
def test_answers_that_draw_closer_keep_the_interval_of_a_fresh_start(fitted, homophily):
    fit, *found = fitted(0.2, homophily=homophily)
    assert found == fit.comparison.loc["fresh start"].tolist()
    assert ("may be up to" in fit.summary()) == bool(homophily)


def test_friends_chosen_by_their_first_opinions_are_not_influence(fitted):
    fit, _, lower, upper = fitted(0.0, choose_by="opinion")
    assert fit.start == "chosen"
    assert lower < 0 < upper


@pytest.mark.parametrize("choose_by", ["opinion", "answer"])
def test_ties_that_keep_following_opinions_are_neither_influence_nor_repulsion(fitted, choose_by):
    fit, estimate, lower, upper = fitted(0.0, choose_by=choose_by, rewire=0.5, groups=20)
    assert abs(estimate) < 0.08
    assert lower < 0 < upper
    assert "only bound the effect" in fit.summary()


def test_strong_influence_shows_through_mild_selection(fitted):
    _, _, lower, upper = fitted(0.4, homophily=2, choose_by="opinion", rewire=1.0)
    assert 0.15 < lower < 0.4 < upper


def test_people_who_hear_nobody_do_not_bias_the_effect(fitted):
    assert fitted(0.0, "fresh", isolated=0.4, groups=160)[1] == pytest.approx(0, abs=0.04)


def test_ties_chosen_after_the_last_answer_change_nothing(worlds):
    answers, ties = worlds.classrooms(
        np.random.default_rng(1), choose_by="answer", rewire=1.0, waves=3, groups=10
    )
    first, last = (ties[ties["time"] == time].drop(columns="time") for time in (0, 2))
    found = [
        fit_peer_effects(answers, t, start="fresh") for t in ([first] * 2, [first, first, last])
    ]
    np.testing.assert_allclose(*(fit.effects.loc["peers"] for fit in found), atol=0.005)
