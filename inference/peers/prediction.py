"""Foretelling each answer from the earlier ones."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.model import forces
from swaynet.inference.peers.naive import gaps
from swaynet.inference.peers.people import each_kind, evidence
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import XX, Track, X, follow

Floats = NDArray[np.float64]
_FEW_VALUES = 11  # Answers with no more values than this are categories, whatever the outcome.
# The part of her uncertainty over which an answer is averaged. Leaving out a little of it costs
# next to nothing in squared error, and gains a part of what the median does in absolute error.
_BLUR = {"mean": 1.0, "median": 0.0, None: 0.75}
_DISTANCES = [0.2, 0.4, 0.6, 0.8]  # Quantiles of how far people are from what they hear.


def predict(fitted: Fitted, study: Study, point: str | None) -> Floats:
    """Return a prediction for each row: `PeerFit.predict` explains ``point``."""
    terms, shocks = fitted.foresee(study)
    values, step, lane = fitted.plain_values, study.clock.step, study.lane
    acting, last = forces(study, terms, values), _last_answers(study)
    n_values = pd.Series(fitted.study.values).nunique()
    few = n_values <= _FEW_VALUES or fitted.outcome == "ordinal"
    point = point or ("mean" if n_values == 2 else None if few else "median")

    def foretold(track: Track) -> Floats:
        mean = (track.before[:, X] - track.shocks[:, 0])[step, lane]
        variance = track.before[step, XX, lane] + acting.noise[step, lane]
        mean[study.rows], variance[study.rows] = track.foreseen
        return study.in_units(study.run[lane], mean, np.sqrt(variance) * _BLUR[point])

    usual = foretold(follow(study.readings, acting, record=True, shocks=shocks)[1])
    if fitted.outcome == "adoption":
        answers = np.where(last == 1, 1.0, usual)
    else:  # Weigh the kinds' predictions by how likely each kind is, given the earlier steps.
        prior = np.log(np.array(fitted.shares) + 1e-300) + _kinds_in_other_runs(fitted, study)
        cells, by_step = np.ravel_multi_index(study.cells, study.shape), np.zeros(study.shape)
        top, total, answers = np.full(len(lane), -1e300), np.zeros(len(lane)), np.zeros(len(lane))
        for k, (fits, track) in enumerate(each_kind(study, terms, values, shocks, record=True)):
            by_step[1:] = np.bincount(cells, fits, by_step.size).reshape(study.shape)[:-1]
            log_weight = prior[study.agent[lane], k] + by_step.cumsum(0)[step, lane]
            own = np.where(np.isnan(last), usual, last) if track is None else foretold(track)
            top, old = np.maximum(top, log_weight), top
            kept, weight = np.exp(old - top), np.exp(log_weight - top)
            total, answers = kept * total + weight, kept * answers + weight * own
        answers /= total
    if point == "median" and not few:
        # She repeats her answer, or else moves by an amount that is uniform about its mean.
        repeat = _chance_of_repeat(fitted, study, last)
        median = last + (answers - last) * np.maximum(1 - 2 * repeat, 0) / (1 - repeat) ** 2
        answers = np.where(np.isnan(last), answers, median)
    return np.where((step == 0) & study.clock.regular, np.nan, answers)


def _last_answers(study: Study) -> Floats:
    order = np.lexsort((study.time, study.lane))
    said, lane = pd.Series(study.values[order], order), study.lane[order]
    return said.groupby(lane).ffill().groupby(lane).shift().sort_index().to_numpy()


def _other_runs(known: Study, study: Study) -> NDArray[np.bool_]:
    """Return which lanes of the fit are of runs that are not being foretold."""
    return ~known.runs.isin(study.runs)[known.run]


def _kinds_in_other_runs(fitted: Fitted, study: Study) -> NDArray[np.float32]:
    """Return what the fit's other runs say of each person's kind."""
    known, found = fitted.study, np.zeros((len(study.agents), len(fitted.shares)), np.float32)
    if (others := _other_runs(known, study)).any():
        position = known.agents.get_indexer(study.agents)
        said = evidence(known, fitted.terms, fitted.values, others)
        found[position >= 0] = said[position[position >= 0]]
    return found


def _occasions(fitted: Fitted, study: Study) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return a code for each row of the fit and of the study, for what came before the answer.

    It tells the first move from later ones, and how far she was from what she heard.
    """
    both = fitted.study, study
    grids = (gaps(s, fitted.design(s), s.points("opinion"))[1] for s in both)
    far = [
        pd.DataFrame(grid).abs().shift().to_numpy()[s.clock.step, s.lane]
        for grid, s in zip(grids, both, strict=True)
    ]
    cuts = [*pd.Series(far[0]).quantile(_DISTANCES).fillna(0), np.inf]  # NaN lies beyond them all.
    past, now = (
        2 * np.digitize(d, cuts) + (s.clock.step > 1) for d, s in zip(far, both, strict=True)
    )
    return past, now


def _chance_of_repeat(fitted: Fitted, study: Study, last: Floats) -> Floats:
    """Return the chance that each row repeats the last answer, by her habit and the occasion."""
    known = fitted.study

    def tally(study: Study, last: Floats) -> pd.DataFrame:
        chances = ~np.isnan(study.values + last)
        return pd.DataFrame({"repeats": 1.0 * (study.values == last), "chances": 1.0 * chances})

    past, now = tally(known, _last_answers(known)), tally(study, last)
    rate = np.clip(past["repeats"].sum() / past["chances"].sum(), 1e-6, 1 - 1e-6)
    repeats, chances = past.groupby(known.agent[known.lane]).sum().to_numpy().T
    excess = ((repeats - rate * chances) ** 2).sum() / (rate * (1 - rate)) - chances.sum()
    habit = np.clip(excess / max((chances * (chances - 1)).sum(), 1), 0.01, 0.9)  # By moments.

    def shrunk(counts: Floats, weight: float) -> Floats:
        return logit((counts[:, 0] + weight * rate) / (counts[:, 1] + weight))

    elsewhere = past.mul(_other_runs(known, study)[known.lane], axis=0)
    elsewhere = elsewhere.groupby(known.agent[known.lane]).sum()
    position = known.agents.get_indexer(study.agents)[study.agent[study.lane]]
    order = np.argsort(study.time, kind="stable")
    so_far = now.iloc[order].groupby(study.lane[order]).cumsum().sort_index() - now
    hers = so_far.to_numpy() + elsewhere.reindex(position, fill_value=0).to_numpy()
    then, occasion = _occasions(fitted, study)
    others = past.groupby(then).sum().reindex(occasion, fill_value=0).to_numpy()
    return np.minimum(expit(shrunk(hers, 1 / habit - 1) + shrunk(others, 50) - logit(rate)), 0.5)
