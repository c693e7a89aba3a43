"""Bounds on the peer effect where people keep choosing ties by their present opinions.

New friends then foretell her next answer without any influence, for they betray a change in her
that has already come about. How much they betray shows in her answer at the time of the choice.
How much of that would have lasted to the next answer is what the bounds differ in:

- If she chose by the very answers, noise and all, no more lasts than of any surprise in an answer.
  The regression that holds her answer fixed is then right, and gives the upper bound.
- If she chose by her opinion, all of it may last. The regression of her change gives the lower one.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from swaynet.inference.peers.company import smooth
from swaynet.inference.peers.estimation import FEW_GROUPS
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.model import Terms, priors, stretch
from swaynet.inference.peers.study import Study

Floats = NDArray[np.float64]
_BLOCKS = 40  # The jackknife leaves out this many blocks in turn.
_FEWEST = 20  # Answers that have one before and one after them.


def bracket(study: Study, circle: Tied, hears: Floats) -> tuple[float, tuple[float, float]]:
    """Return the effect nearest to 0 between the bounds, and a 95% interval that holds both."""
    said = study.points("opinion")
    typical = {name: mean for name, (mean, _) in priors(study, Terms()).items()}
    opinion = smooth(study, Terms(), typical)[0]
    heard, answers = circle.mean(opinion), pd.DataFrame(said)
    before, after = answers.ffill().shift().to_numpy(), answers.bfill().shift(-1).to_numpy()
    step, lane = np.nonzero(~np.isnan(before + said + after) & (hears > 0))
    if len(step) < _FEWEST:
        return 0.0, (-1.0, 1.0)

    # What is new in what she hears, in her answer and in the next, given all that came before.
    columns = [
        grid[step, lane] for grid in (heard, said, after, before, circle.before.mean(opinion))
    ]
    columns += [grid[step - 1, lane] for grid in (opinion, heard, hears)]
    columns += [study.groups.mean(opinion)[at, lane] for at in (step, step - 1)] * study.grouped
    table = pd.DataFrame(np.column_stack(columns))
    table = (table - table.groupby([step, study.run[lane]]).transform("mean")).to_numpy()
    news = table[:, :3] - table[:, 3:] @ np.linalg.lstsq(table[:, 3:], table[:, :3])[0]

    by_group = len(np.unique(study.group[lane])) >= FEW_GROUPS
    block = np.unique((study.group if by_group else study.agent)[lane], return_inverse=True)[1]
    blocks = pd.Series(block).groupby(block % _BLOCKS).indices.values()
    moments = np.array([news[rows].T @ news[rows] for rows in blocks])
    bounds, n = _bounds(moments.sum(0)), len(moments)
    spread = np.std([_bounds(rest) for rest in moments.sum(0) - moments], axis=0) * np.sqrt(n - 1)
    # Without groups, the two ends of a tie lie in different blocks, and each seems a new witness.
    margin = stats.t.ppf(0.975, max(n - 1, 1)) * spread * (1 if by_group else np.sqrt(2))

    elapsed = np.broadcast_to(study.lengths.cumsum(0) - study.lengths, study.shape)
    gaps = pd.DataFrame(np.where(np.isnan(said), np.nan, elapsed)).bfill().diff(-1).to_numpy()
    # Categories keep only a part of the opinion behind them.
    kept = np.nanvar(said) if study.outcome in ("ordinal", "binary") else 1.0
    unit = stretch(typical, -gaps[step, lane]).mean() * kept
    ends = (bounds[0] - margin[0]) / unit, (bounds[1] + margin[1]) / unit
    return float(np.clip(np.clip(0, *bounds) / unit, -0.9, 0.9)), ends


def _bounds(moments: Floats) -> Floats:
    """Return both bounds, from the sums of products of what she heard, said, and said next."""
    by_answer = np.linalg.lstsq(moments[:2, :2], moments[:2, 2])[0][0]
    by_opinion = (moments[0, 2] - moments[0, 1]) / moments[0, 0]
    return np.sort([by_opinion, by_answer])
