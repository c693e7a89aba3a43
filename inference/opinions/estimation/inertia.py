"""Moving forecasts toward each agent's moving average, as far as the panel's own past advises.

A short panel makes slow opinions look more tied to their past means than they are, and real groups
drift in ways that the model leaves out. Both show in forecasts of unseen rows, not in the
likelihood. So the model is fitted again to the first half and the first three quarters of the
panel, and each fit forecasts the next quarter beside the moving average. No estimate changes.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from swaynet.inference.opinions.estimation.starts import resting_opinions
from swaynet.inference.opinions.simple_rules import choose_smoothing, moving_averages
from swaynet.inference.state_space.following import follow
from swaynet.inference.state_space.inputs import Array, Indices, Observations
from swaynet.inference.state_space.local_likelihood import expand_locally
from swaynet.inference.state_space.scoring import ROUGH, Optimum, maximize

SHARES = [tenths / 10 for tenths in range(11)]
FADING = 0.7  # From step to step, of the difference between the near and the far share.
LONGEST_HORIZON = 10
MOST_ORIGINS = 200


class Inertia(NamedTuple):
    """The moving average's share in a forecast, one step and far ahead, and its smoothing."""

    near: float = 0.0
    far: float = 0.0
    smoothing: float = 1.0

    def shares(self, n_steps: int) -> Array:
        """Return the share at each step ahead, as a column."""
        return self.far + (self.near - self.far) * FADING ** np.arange(n_steps)[:, None]


def choose_inertia(panel: Observations, fit: Optimum) -> Inertia:
    """Return the largest shares whose forecasts are within one standard error of the best."""
    runs = np.split(panel.opinions, np.flatnonzero(np.diff(panel.runs)) + 1)
    smoothing = choose_smoothing(*runs)
    averages = np.concatenate([moving_averages(run, smoothing) for run in runs])
    if not (trials := list(_trials(panel, fit))):
        return Inertia()
    origins, blocks, expected, actual = map(np.array, zip(*trials, strict=True))
    _, blocks = np.unique(blocks, return_inverse=True)
    misses, gaps = expected - actual, np.nan_to_num(averages[origins, None] - expected)

    def most_cautious(options: list[Inertia], n_steps: int) -> Inertia:
        # One agent's errors over one horizon's worth of origins count as one draw.
        errors = np.zeros((len(options), len(origins), len(panel.agents)))
        for summed, option in zip(errors, options, strict=True):
            blended = misses[:, :n_steps] + option.shares(n_steps) * gaps[:, :n_steps]
            np.add.at(summed, blocks, np.nansum(np.abs(blended), axis=1))
        errors = errors[:, errors.any(axis=0)]
        if errors.shape[1] < 2:
            return options[0]
        excess = errors - errors[np.argmin(errors.sum(axis=1))]
        close = excess.mean(axis=1) <= excess.std(axis=1) / errors.shape[1] ** 0.5
        return options[np.flatnonzero(close)[-1]]

    near = most_cautious([Inertia(share, share, smoothing) for share in SHARES], 1)
    return most_cautious([near._replace(far=share) for share in SHARES], misses.shape[1])


def _trials(panel: Observations, fit: Optimum) -> Iterator[tuple[int, int, Array, Array]]:
    """Yield origins, the first origin of their block, and the expected and the actual opinions."""
    behind, ahead = _place_in_run(panel)
    progress = (behind + 1) / (behind + 1 + ahead)
    horizon = int(np.clip(ahead.max() // 6, 1, LONGEST_HORIZON))
    for end in (0.5, 0.75):
        past = replace(panel, opinions=np.where(progress[:, None] <= end, panel.opinions, np.nan))
        if np.count_nonzero(~np.isnan(past.opinions[behind > 0])) < 5 * len(panel.agents):
            continue
        # The means that subconscious biases shrink toward must not know the later rows either.
        resting = resting_opinions(past) * np.any(fit.unknowns.resting)
        shrinkage = replace(fit.shrinkage, unknowns=replace(fit.unknowns, resting=resting))
        earlier = maximize(partial(expand_locally, past), replace(fit, shrinkage=shrinkage), ROUGH)
        system = earlier.system
        following = follow(system, panel, earlier.causes, on_errors=True)
        due = (progress[1:] > end) & (progress[1:] <= end + 0.25) & (ahead[:-1] > 0)
        for origin in np.flatnonzero(due)[:: due.sum() // MOST_ORIGINS + 1]:
            n_steps = min(ahead[origin], horizon)
            expected, actual = np.full((2, horizon, len(panel.agents)), np.nan)
            expected[:n_steps] = following.ahead(system, origin, panel.sources[origin:][:n_steps])
            actual[:n_steps] = panel.opinions[origin + 1 :][:n_steps]
            yield origin, origin - behind[origin] % horizon, expected, actual


def _place_in_run(panel: Observations) -> tuple[Indices, Indices]:
    """Return how many rows of its run lie before each row, and how many after."""
    lengths = np.bincount(panel.runs)
    behind = np.arange(len(panel.runs)) - (np.cumsum(lengths) - lengths)[panel.runs]
    return behind, lengths[panel.runs] - behind - 1
