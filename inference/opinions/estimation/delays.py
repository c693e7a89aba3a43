"""Finding the lags at which a common cause acts, since some agents hear of it later."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import chdtri

from swaynet.inference.opinions.estimation.search import Search, is_degenerate
from swaynet.inference.opinions.estimation.starts import with_causes
from swaynet.inference.state_space.cause_filter import Evidence
from swaynet.inference.state_space.causes import Causes, state_index
from swaynet.inference.state_space.inputs import Array
from swaynet.inference.state_space.local_filter import ERROR, PRECISION, run_filter
from swaynet.inference.state_space.local_likelihood import follow_causes
from swaynet.inference.state_space.scoring import Optimum

LONGEST_DELAY = 12  # From the first who hear of a cause to the last, in steps.
MOST_STATES = 20  # Of all causes together, since the filters' time grows as the cube of that.
RISK = 1e-3
SETTLING = 60  # Steps from either end, after which a smoother's covariance no longer changes.


def longest_delay(search: Search, others: Causes) -> int:
    """Return how far back a cause may reach, beside these others."""
    runs, room = search.panel.runs, MOST_STATES - others.loadings.shape[1] - 1
    return min(LONGEST_DELAY, room, len(runs) // (10 * int(runs[-1] + 1)))


def with_needed_lags(search: Search, fit: Optimum) -> Optimum:
    """Let the newest cause act at further lags, while one gains its price.

    Late loadings can mimic a hub, so they come in only after the edges have had their say. Those
    one step late are tried unprompted, since false edges can hide them wholly.
    """

    def better(options: Iterable[Causes]) -> Optimum | None:
        trials = (search.tried(with_causes(fit, causes)) for causes in options)
        best = min((t for t in trials if not is_degenerate(t, fit)), key=search.cost, default=fit)
        return search.refreshed(best) if search.cost(best) < search.cost(fit) else None

    if len(fit.causes.last) == 1:
        fit = better([fit.causes.with_lags(1)]) or fit
    for _ in range(LONGEST_DELAY):
        if not (trial := better(_other_lags(search, fit))):
            break
        fit = trial
    return fit


def _other_lags(search: Search, fit: Optimum) -> Iterator[Causes]:
    """Yield the causes with lags that may suit the last one better."""
    longest = longest_delay(search, fit.causes.only(list(range(fit.unknowns.n_causes - 1))))
    yield from _spread_out(fit.causes, longest)
    if (lag := _missing_lag(search, fit, longest)) is not None:
        yield fit.causes.with_lags(lag)
    if len(by_lag := fit.causes.last) > 2:
        faintest = min(by_lag, key=lambda lag: by_lag[lag] @ by_lag[lag])
        yield fit.causes.with_last({lag: by_lag[lag] for lag in by_lag if lag != faintest})


def _spread_out(causes: Causes, longest: int) -> Iterator[Causes]:
    """Yield the last cause at two lags far apart, if its loadings may only imitate a long delay.

    For a slow cause, loadings of opposite signs at neighbouring lags do so quite well, and a fit
    cannot creep from there to the truth. Their centre of mass is near the delay that they imitate.
    """
    totals = np.sum(list(causes.last.values()), axis=0)
    moments = np.sum([lag * loadings for lag, loadings in causes.last.items()], axis=0)
    centres = moments * totals / (totals**2 + 1e-30)
    centres -= np.average(centres, weights=totals**2 + 1e-30)
    span = 2 * np.average(centres**2, weights=totals**2 + 1e-30) ** 0.5
    if span > max(causes.last) + 0.5:
        late = totals * np.clip(0.5 + centres / span, 0, 1)
        for lag in range(max(round(span) - 1, 2), min(round(span) + 1, longest) + 1):
            yield causes.with_last({0: totals - late, lag: late})


def _missing_lag(search: Search, fit: Optimum, longest: int) -> int | None:
    """Return the lag whose loadings on the last cause have the clearest slopes, if any are clear.

    A negative lag is a lead. The lags that the causes already have are regressed out.
    """
    panel, causes = search.panel, fit.causes
    _, track = run_filter(fit.system, panel)
    own, (_, lag, loaded) = causes.lags[-1], state_index(causes.lags)
    if (lead := longest - max(own)) <= 0:
        return None
    precisions, smoothed = track[:, PRECISION], follow_causes(panel, track, causes).smoothed
    misses = precisions * (track[:, ERROR] - smoothed @ causes.loadings.T)
    first, lags = np.flatnonzero(lag == 0)[-1], np.arange(-lead, longest + 1)
    shifted = np.column_stack([np.roll(smoothed[:, first], lag) for lag in lags])
    state = np.hstack([smoothed[:, :first], shifted])
    wide = causes.with_lags(longest, -lead)
    unsure = wide.loadings @ _smoothed_covariance(wide, precisions.mean(axis=0))
    slopes = misses.T @ state - precisions.sum(axis=0)[:, None] * unsure

    fitted, new = np.append(loaded[:first], np.isin(lags, own)), ~np.isin(lags, own)
    known = np.linalg.lstsq(state[:, fitted], shifted[:, new])[0]
    squares = (slopes[:, first:][:, new] - slopes[:, fitted] @ known) ** 2
    unknown = np.sum((shifted[:, new] - state[:, fitted] @ known) ** 2, axis=0)
    scores = (1 / (precisions.mean(axis=0) + 1e-9)) @ squares / (unknown + 1e-9)
    is_clear = scores.max() > search.restlessness * chdtri(len(slopes), RISK)
    return int(lags[new][np.argmax(scores)]) if is_clear else None


def _smoothed_covariance(causes: Causes, precisions: Array) -> Array:
    """Return how unsure the causes' state is, amid steps that all have these precisions."""
    rows = np.ones((2 * SETTLING, 1)) * precisions
    course = Evidence.of(0 * rows, rows, causes, np.ones(len(rows), bool)).follow()
    return course.smoothed_covariance[SETTLING]
