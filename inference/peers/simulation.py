"""Running a fitted model forward, as it is or with other ties and with people held still."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files import list_names
from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.hearing import Hearing, number_ties
from swaynet.inference.peers.model import ADOPTION, add_up, forces, moves, variance
from swaynet.inference.peers.study import tie_lanes
from swaynet.inference.peers.tracking import SS, XS, XX, S, X, follow
from swaynet.networks import label_index

Floats = NDArray[np.float64]
MOST_ROWS = 5 * 10**7


def simulate(
    fitted: Fitted,
    by_agent: pd.DataFrame,
    steps: int,
    ties: pd.DataFrame | None,
    hold: Mapping[Hashable, float],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the answers of the ``steps`` after the last, drawn from where each person now is."""
    study, values, adoption = fitted.study, fitted.plain_values, fitted.outcome == "adoption"
    n, run, one = len(study.agent), study.run, np.ones((1, 1))
    if not isinstance(steps, int | np.integer) or not 0 < steps <= MOST_ROWS // n:
        raise ValueError(
            f"steps must be a whole number from 1 to {MOST_ROWS // n:,}; got {steps!r}"
        )
    design = fitted.design(study).at(max(study.shape[0] - 1, 0))
    circle: Hearing
    if ties is not None:
        if "time" in ties or "move" in ties:
            raise ValueError("a simulation takes one network, not ties that change")
        edges = number_ties(ties, study.agents, strict=True)
        circle = tie_lanes(edges, study.agent, run, study.runs, study.clock).at(0)
    else:
        circle = design.circle or study.groups  # What they were shown is not known for the future.
    design = replace(design, circle=circle, shown=None, hears=circle.mean(np.ones((1, n))).round())
    held = _held(fitted, hold)
    fixed = ~np.isnan(held)
    points = held if adoption else study.on_scale(run, held)

    state = follow(study.readings, forces(study, fitted.terms, fitted.values), record=True)[
        1
    ].after[-1]
    x = rng.normal(state[X], np.sqrt(state[XX]))
    slope = state[XS] / state[XX]
    s = rng.normal(
        state[S] + slope * (x - state[X]), np.sqrt(np.abs(state[SS] - slope * state[XS]))
    )
    last = pd.DataFrame(study.spread_out(study.values)).ffill().to_numpy()[-1]
    own = by_agent.iloc[study.agent]
    stays = (own["stayer"].to_numpy() > rng.random(n)) & ~np.isnan(last)
    extra = (
        own["peers"] - own["peers"].mean() if adoption else own["peers"] - values["peers"]
    ).to_numpy()
    noise = np.sqrt(variance(ADOPTION if adoption else values, "noise spread"))
    held, points = (
        np.where(stays & ~fixed, last, held),
        np.where(stays & ~fixed, study.on_scale(run, last), points),
    )
    fixed, said, rows = fixed | stays, np.nan_to_num(last), []
    for _ in range(steps):
        x = np.where(fixed, points, said if adoption else x)
        terms = design.terms(x[None], x[None])
        sums = add_up(terms, values)
        # Her own weight holds what her covariates add to it.
        mine = extra - sum(values[name] * grid[0] for name, grid in design.listeners.items())
        for place, part in zip(("weight", "push"), terms.pulls["peers"], strict=True):
            sums[place] = sums.get(place, 0.0) + (0 if adoption else mine) * part
        keep, firm, push, drift = moves(sums, values, one, (1, n))
        x = rng.normal(keep * x + firm * s + push, np.sqrt(drift))[0]
        answer = study.in_units(run, rng.normal(x, noise))
        said = np.where(fixed, held, np.maximum(said, answer) if adoption else answer)
        rows.append(said.round() if fitted.outcome == "count" else said)

    first = np.unique(study.lane, return_index=True)[1]
    who = study.table.iloc[np.tile(first, steps)].filter(["agent", "group", "run"])
    return who.reset_index(drop=True).assign(
        time=np.arange(1, steps + 1).repeat(n), opinion=np.concatenate(rows)
    )


def _held(fitted: Fitted, hold: Mapping[Hashable, float]) -> Floats:
    """Return the answer at which each lane is held, or NaN."""
    agents, names = fitted.study.agents, label_index(list(hold.keys()))
    position, held = agents.get_indexer(names), np.full(len(agents), np.nan)
    if (position < 0).any():
        raise ValueError(f"hold names {list_names(names[position < 0])}, not among the agents")
    held[position] = [hold[name] for name in names]
    if not np.isfinite(held[position]).all():
        raise ValueError("hold must give each agent a finite answer")
    return held[fitted.study.agent]
