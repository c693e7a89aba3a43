"""Worlds in which some fail to answer."""

import numpy as np
import pandas as pd
import pytest

from swaynet.inference import fit_peer_effects, load_peer_fit
from swaynet.inference.peers.absence import has_gaps
from swaynet.inference.peers.study import lay_out

WITHHELD = {"dropout": 0.6, "unsaid": True}


@pytest.mark.parametrize(
    "world",
    [
        {"leaving": "extreme"},
        {"leaving": "dissent", "homophily": 0},
        {"leaving": "extreme", "absence": "join"},
    ],
    ids=["the extreme leave", "dissenters leave", "the extreme join late"],
)
def test_withheld_answers_are_not_influence(solved, monkeypatch, world):
    study = {"groups": 160, **WITHHELD, **world}
    solution = solved(0.0, "fresh", **study)
    assert solution.interval[0] < 0 < solution.interval[1]
    # The world does fool a fit that takes no notice.
    monkeypatch.setattr("swaynet.inference.peers.accounts.has_gaps", lambda _: False)
    blind = solved(0.0, "fresh", **study)
    assert np.prod(blind.interval) > 0
    assert abs(solution.root.peers) < 0.9 * abs(blind.root.peers)


@pytest.mark.parametrize("world", [{"leaving": "any", "dropout": 0.25}, {"dropout": 0.6}])
def test_absence_at_random_or_after_an_answer_hides_no_effect(solved, world):
    solution = solved(0.2, "fresh", homophily=0, groups=120, **world)
    assert solution.root.peers == pytest.approx(0.2, abs=0.04)
    assert 0.1 < solution.interval[0] < 0.2 < solution.interval[1] < 0.3


def test_a_corrected_fit_says_so_and_can_be_used_like_any_other(worlds, tmp_path):
    answers, ties = worlds.classrooms(np.random.default_rng(1), 0.2, leaving="extreme", **WITHHELD)
    fit = fit_peer_effects(answers, ties)
    assert fit.effects.at["peers", "lower"] < 0.2 < fit.effects.at["peers", "upper"]
    assert any("would have said" in caveat for caveat in fit.caveats)
    fresh = fit_peer_effects(answers, ties, start="fresh").effects.loc["peers"]
    np.testing.assert_allclose(fit.comparison.loc["fresh start"], fresh, atol=0.01)
    fit.save(tmp_path / "fit.nc")
    loaded = load_peer_fit(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(loaded.predict(answers), fit.predict(answers))
    assert np.isfinite(loaded.simulate(2, rng=1)["opinion"]).all()


def test_dropout_by_a_stable_trait_is_not_earlier_influence(solved):
    solution = solved(0.0, groups=160, dropout=0.6, leaving="trait")
    assert solution.start == "fresh"
    assert solution.interval[0] < 0 < solution.interval[1]


def test_those_who_were_not_asked_are_not_absent(worlds):
    answers, ties = worlds.classrooms(np.random.default_rng(1), 0.2)
    roster = answers[answers["agent"] % 5 == 0].assign(opinion=np.nan)
    roster["agent"] += 1000
    unvisited = (answers["group"] < 10) & (answers["time"] == 2)
    assert not has_gaps(lay_out(pd.concat([answers[~unvisited], roster]), ties, "continuous"))
    assert has_gaps(lay_out(answers.sample(frac=0.9, random_state=1), ties, "continuous"))


def test_predictions_are_of_the_answers_that_are_given(worlds, monkeypatch):
    rng = np.random.default_rng(1)
    world = worlds.classrooms(rng, 0.2, groups=100, leaving="extreme", **WITHHELD)
    corrected = fit_peer_effects(*world, start="fresh")
    monkeypatch.setattr("swaynet.inference.peers.accounts.has_gaps", lambda _: False)
    blind = fit_peer_effects(*world, start="fresh")
    assert corrected.effects.at["peers", "estimate"] < blind.effects.at["peers", "estimate"] - 0.04
    assert (corrected.predict(*world) - blind.predict(*world)).abs().mean() < 0.002
