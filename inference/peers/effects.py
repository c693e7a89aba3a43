"""From the model's parameters to the effects that are reported."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from swaynet.inference.peers.accounts import Solution
from swaynet.inference.peers.design import Covariate, Design
from swaynet.inference.peers.estimation import COLUMNS, Root, Z
from swaynet.inference.peers.model import Terms, add_up, forces
from swaynet.inference.peers.naive import regress
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import follow

Floats = NDArray[np.float64]
_UNDETERMINED = [np.nan] * 3


def tabulate(
    solution: Solution, covariates: Sequence[Covariate]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of effects, and that which compares the peer effect with its checks."""
    root, study, design = solution.root, solution.root.equation.study, solution.root.equation.design
    row, table = _reporter(root, covariates), solution.intervals(_between_groups(study, design))
    names = dict.fromkeys(["peers", "anchor", *root.terms.pulls])
    rows = {name: row(name, *table.loc[name]) for name in names if name in table.index}
    tested = {} if solution.undetermined else root.checks()
    checks = {name: row(name, *found.loc[name]) for name, found in tested.items()}
    if solution.undetermined:
        rows |= dict.fromkeys(rows.keys() - {"confirmation", "novelty"}, _UNDETERMINED)
        rows["peers"] = [np.nan, -1.0, 1.0]
    if study.outcome != "adoption":
        rows["distance"] = checks.get("distance", _UNDETERMINED)
        if solution.slack:
            rows["anchor"] = rows["distance"] = _UNDETERMINED

    compared = {"fit": rows["peers"]}
    for name, other in solution.weighed.items():
        ends = np.add(other.peers_interval, solution.unsaid)
        compared[f"{name} start"] = row("peers", other.peers, *ends)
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
    """Return a function from a parameter's name, estimate and two ends to the row of its effect."""
    study, design = root.equation.study, root.equation.design
    listening = (study.moves * design.hears).sum(0)
    moving = np.average(np.isnan(study.standing), weights=listening > 0)
    doubt = Z * np.sqrt(moving * (1 - moving) / np.count_nonzero(listening))
    spreads = {covariate.name: covariate.spread for covariate in covariates}

    def weight(name: str, *found: float) -> list[float]:
        estimate, *ends = scaled = np.array(found) / spreads.get(name, 1.0)
        if name == "anchor":
            return list(moving * expit(scaled))
        below, above = np.hypot(moving * (ends - estimate), doubt * estimate)
        ends = [moving * estimate - below, moving * estimate + above]
        whole_way = name == "peers" and study.outcome != "adoption" and abs(estimate) < 1
        return [moving * estimate, *(np.clip(ends, -1, 1) if whole_way else ends)]

    if study.outcome != "adoption":
        return weight
    step, lane = study.cells
    track = follow(study.readings, forces(study, root.terms, root.values), record=True)[1]
    mean, variance = track.foreseen
    at_risk = (step > 0) & (design.hears[step - 1, lane] > 0)
    share = root.terms.pulls["peers"].weighted_target[step - 1, lane][at_risk]
    mean, sd = (mean + track.shocks[step, 0, lane] - 1)[at_risk], np.sqrt(variance[at_risk])

    def rise(pull: float) -> float:
        """Return the mean rise in her chance from no friend to all, keeping the chance as seen."""
        return float(
            (ndtr((mean + pull * (1 - share)) / sd) - ndtr((mean - pull * share) / sd)).mean()
        )

    def chance(name: str, *found: float) -> list[float]:
        if name == "peers":
            return [rise(pull) for pull in weight(name, *found)]
        slope = (rise(root.peers + 1e-3) - rise(root.peers)) / 1e-3
        return [slope * pull for pull in weight(name, *found)]

    return chance


def covariate_part(root: Root) -> Floats:
    """Return what covariates add to each person's weight on peers, on average."""
    study, design = root.equation.study, root.equation.design
    pulls = {name: root.terms.pulls[name] for name in [*design.listeners, *design.speakers]}
    added, used = add_up(Terms(pulls), root.values).get("weight", 0.0), study.moves * design.hears
    n = len(study.agents)
    total, moves = (np.bincount(study.agent, grid.sum(0), n) for grid in (added * used, used))
    return total / np.maximum(moves, 1)
