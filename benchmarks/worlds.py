"""Panels with a known truth that the opinion model's own simulator would never produce.

Each world takes a generator and a number of rows, and returns opinions and the true weights.
"""

import runpy
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.harness import DATA

N = 10


def wander(rng, rows, memory, deviation, width=None):
    """Return autoregressive series with the given long-run deviation."""
    shocks = rng.normal(0, deviation * np.sqrt(1 - memory**2), (rows + 500, width or 1))
    return lfilter([1], [1, -memory], shocks, axis=0)[500:]


def group(rng, rows, pushes=0.0, heard=2, n=N, hub=False, noise=0.025, shocks=None):
    """Simulate linear opinions, each of which hears a few others and is moved by ``pushes``."""
    weights = np.diag(rng.uniform(0.2, 0.45, n))
    for i in range(n):
        others = rng.permutation([j for j in range(hub, n) if j != i])
        speakers = ([0] if hub and i else []) + list(others)
        weights[i, speakers[:heard]] = rng.uniform(0.13, 0.23, heard)
    rest = rng.uniform(-0.35, 0.35, n)
    path = pushes + (rng.normal(0, 0.05, (rows, n)) if shocks is None else shocks)
    for t in range(1, rows):
        path[t] += weights @ path[t - 1]
    return pd.DataFrame(rest + path + rng.normal(0, noise, path.shape)), weights


def mood(rng, rows, n=N):
    return wander(rng, rows, 0.93, 0.035) * rng.uniform(0.5, 1.5, n)


def two_camps(rng, rows, **options):
    """A slow mood that drives two camps apart, and quicker news that moves everyone."""
    apart = wander(rng, rows, 0.97, 0.03) * np.resize([1, -1], N)
    return group(rng, rows, apart + wander(rng, rows, 0.5, 0.03), **options)


def late_news(rng, rows, **options):
    """Half of the group hears the news a step after the others."""
    news = wander(rng, rows + 1, 0.3, 0.04)
    return group(rng, rows, np.where(np.arange(N) < N / 2, news[1:], news[:-1]), **options)


def poll_shocks(rng, rows, **options):
    """Each poll has an error of its own, which moves all answers but no opinion."""
    opinions, weights = group(rng, rows, **options)
    return opinions + rng.normal(0, 0.035, (rows, 1)) * rng.uniform(0.7, 1.3, N), weights


def scandals(rng, rows, **options):
    """Rare, large events fade over a few steps, and each agent's own noise has heavy tails."""
    events = rng.normal(0, 0.1, (rows, 1)) * (rng.random((rows, 1)) < 0.03)
    pushes = lfilter([1], [1, -0.7], events, axis=0) * rng.uniform(0.5, 1.5, N)
    return group(rng, rows, pushes, shocks=0.039 * rng.standard_t(5, (rows, N)), **options)


def weekly(rng, rows, **options):
    """Weekends lift everyone, on top of a trend that reaches only four."""
    t = np.arange(rows)[:, None]
    trend = 0.12 * (t / rows - 0.5) * (np.arange(N) < 4)
    return group(rng, rows, 0.05 * (t % 7 > 4) * rng.uniform(0.5, 1.5, N) + trend, **options)


def hub_and_mood(rng, rows, heard=2):
    """Everyone hears one leader, and shares a mood with her."""
    return group(rng, rows, mood(rng, rows), heard, hub=True)


def gaps(rng, rows, **options):
    """A mood, with a tenth of the answers missing."""
    opinions, weights = group(rng, rows, mood(rng, rows), **options)
    return opinions.mask(rng.random(opinions.shape) < 0.1), weights


def thirty(rng, rows, **options):
    """A mood and shocks among thirty agents, who get the local likelihood."""
    pushes = mood(rng, rows, 30) + rng.normal(0, 0.025, (rows, 1)) * rng.uniform(0, 1.5, 30)
    return group(rng, rows, pushes, n=30, **options)


def own_drifts(rng, rows, **options):
    """Nothing is shared, but each agent's anchor drifts by itself."""
    return group(rng, rows, wander(rng, rows, 0.99, 0.025, N), **options)


def drifts_and_mood(rng, rows, **options):
    """A shared mood, on top of anchors that drift by themselves."""
    return group(rng, rows, wander(rng, rows, 0.99, 0.025, N) + mood(rng, rows), **options)


def spreading_news(rng, rows, **options):
    """Each agent hears the news after a delay of her own, of up to three steps."""
    news = wander(rng, rows + 3, rng.uniform(0, 0.9), 0.04)[:, 0]
    return group(rng, rows, news[np.arange(rows)[:, None] + rng.integers(0, 4, N)], **options)


def old_news(rng, rows, **options):
    """Half of the group hears the news two to five steps after the others."""
    delay = rng.integers(2, 6)
    news = wander(rng, rows + delay, rng.uniform(0, 0.9), 0.04)
    pushes = np.where(np.arange(N) < N / 2, news[delay:], news[:-delay])
    return group(rng, rows, pushes, **options)


def parties(rng, rows, **options):
    """Each of three parties has a faint, slow mood of its own."""
    return group(rng, rows, wander(rng, rows, 0.95, 0.02, 3)[:, np.arange(N) % 3], **options)


def coarse(rng, rows, **options):
    """Answers are rounded to a scale on which each agent uses three or four points."""
    opinions, weights = group(rng, rows, **options)
    return (opinions * 10).round() / 10, weights


def uneven(rng, rows, **options):
    """Some agents answer with ten times the noise of others."""
    return group(rng, rows, noise=0.008 * 10 ** rng.random(N), **options)


OURS = (
    *(two_camps, late_news, poll_shocks, scandals, weekly, hub_and_mood, gaps, thirty),
    *(own_drifts, drifts_and_mood, spreading_news, old_news, parties, coarse, uneven),
)


def cases():
    """Return the names defined by the file of test cases that lies beside the public data."""
    return runpy.run_path(str(DATA.parent / "cases" / "worlds.py"))


def all_worlds():
    """Return the six worlds of the test cases and ours, by name."""
    given = cases()

    def adapted(cause, rng, rows, heard=2):
        return given["panel"](cause, rng, rows, edges=heard)

    return {cause: partial(adapted, cause) for cause in given["CAUSES"]} | {
        world.__name__: world for world in OURS
    }
