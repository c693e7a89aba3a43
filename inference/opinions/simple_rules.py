"""Forecasts that need no model, and that a fitted one has to beat.

Each rule takes opinions of shape (n_steps, n_agents), with a row for every step and NaN where
nothing was seen. It returns one forecast per agent, which holds for all later steps, and is NaN
for an agent who was never seen.
"""

import numpy as np
import pandas as pd

from swaynet.inference.state_space.inputs import Array

# From 1, which is the last answer, to nearly 0, which is the mean.
SMOOTHINGS = np.append(np.linspace(1, 0.15, 18), np.geomspace(0.1, 1e-4, 16))


def last_answer(opinions: Array) -> Array:
    """Return each agent's latest opinion, however long ago she gave it.

    Examples
    --------
    >>> last_answer(np.array([[0.1, 0.2], [0.3, np.nan]]))
    array([0.3, 0.2])
    """
    return pd.DataFrame(opinions).ffill().to_numpy()[-1]


def own_mean(opinions: Array) -> Array:
    """Return the mean of each agent's opinions.

    Examples
    --------
    >>> own_mean(np.array([[0.1, 0.5], [0.3, np.nan]]))
    array([0.2, 0.5])
    """
    return pd.DataFrame(opinions).mean().to_numpy()


def moving_average(opinions: Array, smoothing: float | None = None) -> Array:
    """Return each agent's mean with the weight ``(1 - smoothing) ** age`` on each opinion.

    Ages count steps, seen or not. By default ``smoothing`` is that of `choose_smoothing`.

    Examples
    --------
    >>> moving_average(np.array([[0.0], [np.nan], [1.0]]), smoothing=0.5)
    array([0.8])
    """
    constant = choose_smoothing(opinions) if smoothing is None else smoothing
    return moving_averages(opinions, constant)[-1]


def choose_smoothing(*runs: Array) -> float:
    """Return the constant, one for all agents, that best foretells each opinion from earlier ones.

    The measure is the absolute error.

    Examples
    --------
    >>> choose_smoothing(np.linspace(0, 1, 20)[:, None])  # On a trend, the latest is the best.
    1.0
    """
    errors = [
        sum(np.nansum(np.abs(run[1:] - moving_averages(run, s)[:-1])) for run in runs)
        for s in SMOOTHINGS
    ]
    return float(SMOOTHINGS[np.argmin(errors)])


def moving_averages(opinions: Array, smoothing: float) -> Array:
    """Return the moving average after each row."""
    return pd.DataFrame(opinions).ewm(alpha=smoothing).mean().to_numpy()
