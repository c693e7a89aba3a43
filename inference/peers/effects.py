"""From the model's parameters to the effects that are reported."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from swaynet.inference.peers.accounts import Solution
from swaynet.inference.peers.design import Covariate, Design
from swaynet.inference.peers.estimation import Root, Z
from swaynet.inference.peers.model import Terms, add_up, forces
from swaynet.inference.peers.naive import regress
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import follow

Floats = NDArray[np.float64]
COLUMNS = ["estimate", "lower", "upper"]
_UNDETERMINED = [np.nan] * 3


def tabulate(
    solution: Solution, covariates: Sequence[Covariate]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of effects, and that which compares the peer effect with its checks."""
    root, study, design = solution.root, solution.root.equation.study, solution.root.equation.design
    row, table = _reporter(root, covariates), root.intervals(between=_between_groups(study, design))

    def peers(estimate: float, *ends: float) -> list[float]:
        known = estimate if np.isfinite(estimate) else ends[0]
        found = row(pd.DataFrame({"peers": [known, np.nan]}).T, "peers", ends)
        return [found[0] if np.isfinite(estimate) else np.nan, *found[1:]]

    names = [name for name in ("anchor", *root.terms.pulls) if name in root.values]
    rows = {"peers": peers(root.peers, *solution.interval)}
    rows |= {name: row(table, name) for name in names if name != "peers"}
    checks = {name: row(found, name) for name, found in root.checks().items()}
    if "whole group" in solution.doubts:
        rows, checks = dict.fromkeys(rows, _UNDETERMINED) | {"peers": [np.nan, -1.0, 1.0]}, {}
    elif study.outcome != "adoption":
        known = "distance" in checks and "selection" not in solution.doubts
        rows["distance"] = checks["distance"] if known else _UNDETERMINED

    compared = {"fit": rows["peers"]}
    compared |= {f"{name} start": peers(*found) for name, found in solution.others.items()}
    slope, margin = regress(study, design)
    compared["regression"] = [slope, slope - margin, slope + margin]
    compared |= {"placebo": checks["placebo"]} if "placebo" in checks else {}
    return pd.DataFrame(rows, COLUMNS).T, pd.DataFrame(compared, COLUMNS).T


def _between_groups(study: Study, design: Design) -> list[str]:
    """Return the effects of covariates that are the same throughout each group."""
    groups, grids = np.broadcast_to(study.group, study.shape)[study.moves], design.listeners
    return [
        name
        for name, grid in {**grids, **design.speakers}.items()
        if (pd.Series(grid[study.moves]).groupby(groups).nunique() == 1).all()
    ]


def _reporter(root: Root, covariates: Sequence[Covariate]) -> Callable[..., list[float]]:
    """Return a function that gives the row of one effect, from a table of estimates and margins.

    If it is given a ``reach``, the interval is the least that holds those values.
    """
    study, design, terms, values = (
        root.equation.study,
        root.equation.design,
        root.terms,
        root.values,
    )
    listening = (study.moves * design.hears).sum(0)
    moving = np.average(np.isnan(study.standing), weights=listening > 0)
    doubt = Z * np.sqrt(moving * (1 - moving) / np.count_nonzero(listening))
    spreads = {covariate.name: covariate.spread for covariate in covariates}

    def weight(table: pd.DataFrame, name: str, reach: Sequence[float] = ()) -> list[float]:
        estimate, margin = table.loc[name] / spreads.get(name, 1.0)
        if name == "anchor":
            return list(moving * expit([estimate, estimate - margin, estimate + margin]))
        sides = np.abs([min(reach) - estimate, max(reach) - estimate]) if reach else [margin] * 2
        below, above = np.hypot(moving * np.array(sides), doubt * estimate)
        ends = [moving * estimate - below, moving * estimate + above]
        whole_way = name == "peers" and study.outcome != "adoption" and abs(estimate) < 1
        return [moving * estimate, *(np.clip(ends, -1, 1) if whole_way else ends)]

    if study.outcome != "adoption":
        return weight
    step, lane = study.cells
    track = follow(study.readings, forces(study, terms, values), record=True)[1]
    mean, variance = track.foreseen
    at_risk = (step > 0) & (design.hears[step - 1, lane] > 0)
    share = terms.pulls["peers"].weighted_target[step - 1, lane][at_risk]
    mean, sd = (mean + track.shocks[step, 0, lane] - 1)[at_risk], np.sqrt(variance[at_risk])

    def rise(pull: float) -> float:
        """Return the mean rise in her chance from no friend to all, keeping the chance as seen."""
        return float(
            (ndtr((mean + pull * (1 - share)) / sd) - ndtr((mean - pull * share) / sd)).mean()
        )

    def chance(table: pd.DataFrame, name: str, reach: Sequence[float] = ()) -> list[float]:
        if name == "peers":
            return [rise(pull) for pull in weight(table, name, reach)]
        slope = (rise(values["peers"] + 1e-3) - rise(values["peers"])) / 1e-3
        return [slope * pull for pull in weight(table, name)]

    return chance


def covariate_part(root: Root) -> Floats:
    """Return what covariates add to each person's weight on peers, on average."""
    study, design, terms, values = (
        root.equation.study,
        root.equation.design,
        root.terms,
        root.values,
    )
    pulls = {name: terms.pulls[name] for name in [*design.listeners, *design.speakers]}
    added, used = add_up(Terms(pulls), values).get("weight", 0.0), study.moves * design.hears
    n = len(study.agents)
    total, moves = (np.bincount(study.agent, grid.sum(0), n) for grid in (added * used, used))
    return total / np.maximum(moves, 1)
