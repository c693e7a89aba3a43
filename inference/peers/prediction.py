"""Foretelling each answer from the earlier ones."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.model import forces, variance
from swaynet.inference.peers.people import each_kind, evidence
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import XX, Track, X, follow

Floats = NDArray[np.float64]


def predict(fitted: Fitted, study: Study) -> Floats:
    """Return a prediction for each row: the kinds' predictions, weighed by how likely each is."""
    terms, shocks = fitted.foresee(study)
    values, step, lane = fitted.plain_values, study.clock.step, study.lane
    noise = variance(values, "noise spread") if fitted.shares else 1.0
    order = np.lexsort((study.time, lane))
    said = pd.Series(study.values[order], order).groupby(lane[order])
    last = said.ffill().groupby(lane[order]).shift().sort_index().to_numpy()

    def foretold(track: Track) -> Floats:
        mean = (track.before[:, X] - track.shocks[:, 0])[step, lane]
        spread = track.before[step, XX, lane] + noise
        mean[study.rows], spread[study.rows] = track.foreseen
        return study.in_units(study.run[lane], mean, np.sqrt(spread))

    usual = foretold(
        follow(study.readings, forces(study, terms, values), record=True, shocks=shocks)[1]
    )
    if not fitted.shares:
        answers = np.where(last == 1, 1.0, usual)
    else:
        prior = np.log(np.array(fitted.shares) + 1e-300) + _from_other_runs(fitted, study)
        top, total, answers = np.full(len(lane), -1e300), *np.zeros((2, len(lane)))
        for k, (fits, track) in enumerate(each_kind(study, terms, values, shocks, record=True)):
            by_step = np.bincount(
                np.ravel_multi_index(study.cells, study.shape), fits, np.prod(study.shape)
            )
            by_step = by_step.reshape(study.shape)
            earlier = np.vstack([0 * by_step[:1], by_step[:-1].cumsum(0)])
            log_weight = prior[study.agent[lane], k] + earlier[step, lane]
            own = np.where(np.isnan(last), usual, last) if track is None else foretold(track)
            top, old = np.maximum(top, log_weight), top
            kept, weight = np.exp(old - top), np.exp(log_weight - top)
            total, answers = kept * total + weight, kept * answers + weight * own
        answers /= total
    return np.where((step == 0) & study.clock.regular, np.nan, answers)


def _from_other_runs(fitted: Fitted, study: Study) -> NDArray[np.float32]:
    """Return what the fit's other runs say of each person's kind."""
    known, found = fitted.study, np.zeros((len(study.agents), len(fitted.shares)), np.float32)
    others = ~known.runs.isin(study.runs)[known.run]
    if others.any():
        position = known.agents.get_indexer(study.agents)
        said = evidence(known, fitted.terms, fitted.values, others)
        found[position >= 0] = said[position[position >= 0]]
    return found
