"""Foretelling each answer from the earlier ones."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.model import forces
from swaynet.inference.peers.people import each_kind, evidence
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import XX, Track, X, follow

Floats = NDArray[np.float64]
_FEW_VALUES = 11  # Answers with no more values than this are categories, whatever the outcome.


def predict(fitted: Fitted, study: Study, point: str | None) -> Floats:
    """Return a prediction for each row: by default the mean for categories, else the median."""
    terms, shocks = fitted.foresee(study)
    values, step, lane = fitted.plain_values, study.clock.step, study.lane
    acting, last = forces(study, terms, values), _last_answers(study)
    few = pd.Series(fitted.study.values).nunique() <= _FEW_VALUES or fitted.outcome == "ordinal"
    as_mean = few if point is None else point == "mean"

    def foretold(track: Track) -> Floats:
        mean = (track.before[:, X] - track.shocks[:, 0])[step, lane]
        variance = track.before[step, XX, lane] + acting.noise[step, lane]
        mean[study.rows], variance[study.rows] = track.foreseen
        return study.in_units(study.run[lane], mean, np.sqrt(variance) * as_mean)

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
    if not (few or as_mean):
        # She repeats her answer, or else moves by an amount that is uniform about its mean.
        repeat = _chance_of_repeat(fitted.study, study, last)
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


def _chance_of_repeat(known: Study, study: Study, last: Floats) -> Floats:
    """Return the chance that each row repeats the last answer, by her habit and the step's."""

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
    steps = past.groupby(known.clock.step).sum().reindex(study.clock.step, fill_value=0).to_numpy()
    return np.minimum(expit(shrunk(hers, 1 / habit - 1) + shrunk(steps, 50) - logit(rate)), 0.5)
