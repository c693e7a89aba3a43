"""Signs that a common cause reaches some agents later, or sooner, than a fit has it.

Each lag that the cause lacks gets a score test: the slopes of the likelihood in its loadings, which
a smoother gives for all lags at once, over their deviations.
"""

import numpy as np
from scipy.special import chdtri

from swaynet.inference.state_space.cause_filter import Evidence, loading_slopes
from swaynet.inference.state_space.causes import Causes, state_index
from swaynet.inference.state_space.inputs import Array, Mask, Observations
from swaynet.inference.state_space.local_filter import ERROR, PRECISION, run_filter
from swaynet.inference.state_space.scoring import Optimum

LONGEST_DELAY = 6  # From the first who hear of a cause to the last, in steps.
RISK = 1e-3
STRETCH = 4000  # Rows that are smoothed at a time, since the state is wide.


def missing_lag(panel: Observations, fit: Optimum, k: int) -> int | None:
    """Return the lag that cause k most clearly lacks, if any. A negative one is a lead."""
    own, (_, track) = fit.causes.lags[k], run_filter(fit.system, panel)
    lead = LONGEST_DELAY - max(own)
    wide = fit.causes.with_lag(k, LONGEST_DELAY).with_lag(k, -lead) if lead else fit.causes
    stretches = (slice(first, first + STRETCH) for first in range(0, len(track), STRETCH))
    sums = [_sums(track[rows], panel.linked[rows], wide) for rows in stretches]
    slopes, moments = (np.sum(parts, axis=0) for parts in zip(*sums, strict=True))

    cause, lag, loaded = state_index(wide.lags)
    fitted = np.where(cause == k, np.isin(lag - lead, own), loaded)
    new = (cause == k) & ~fitted
    if not new.any():
        return None
    known = np.linalg.lstsq(moments[np.ix_(fitted, fitted)], moments[np.ix_(fitted, new)])[0]
    unknown = np.diag(moments)[new] - np.sum(known * moments[np.ix_(fitted, new)], axis=0)
    squares = (slopes[:, new] - slopes[:, fitted] @ known) ** 2
    scores = (1 / (track[:, PRECISION].mean(axis=0) + 1e-9)) @ squares / (unknown + 1e-9)
    if scores.max() < chdtri(len(slopes), RISK):
        return None
    return int(lag[new][np.argmax(scores)] - lead)


def _sums(track: Array, linked: Mask, causes: Causes) -> tuple[Array, Array]:
    """Return the slopes in all loadings, and the summed products of the smoothed state."""
    errors, precisions = track[:, ERROR], track[:, PRECISION]
    course = Evidence.of(errors, precisions, causes, linked).follow()
    slopes = loading_slopes(course, errors, precisions, causes.loadings)
    return slopes, course.smoothed.T @ course.smoothed
