"""`fit_peer_effects`: check the data, solve, test the assumptions, and label."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions import ConvergenceWarning
from swaynet.inference.peers.company import survey
from swaynet.inference.peers.design import Design, draw_strangers, read_covariates
from swaynet.inference.peers.effects import COLUMNS, between_groups, covariate_part, reporter
from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.hearing import tie_table
from swaynet.inference.peers.naive import regress
from swaynet.inference.peers.notes import caveats, describe
from swaynet.inference.peers.people import fit_population
from swaynet.inference.peers.results import PeerFit
from swaynet.inference.peers.starts import solve
from swaynet.inference.peers.study import Study, lay_out, numbers

STARTS = ("auto", "fresh", "free")
FEWEST = 10  # People who hear someone, answer again, and at some time budge.
_USED = ("agent", "time", "opinion", "group", "run", "heard", "source")


def fit_peer_effects(
    answers: pd.DataFrame,
    ties: Any = None,
    *,
    outcome: str = "continuous",
    covariates: Sequence[Hashable] = (),
    start: str = "auto",
    step: float | None = None,
    scale: tuple[float, float] | None = None,
    rng: np.random.Generator | int | None = 0,
) -> PeerFit:
    """Estimate how much people heed those they hear, from a few answers of each of many.

    The model is equation (1) of Mao, Hovakimyan and Abdelzaher, with each person's parameters drawn
    from a population. It allows for noise in the answers, for likeness among friends, and for
    shocks to a wave, to a group and to a circle of friends.

    Parameters
    ----------
    answers : DataFrame
        A row for each answer, with ``agent``, ``time`` and ``opinion`` in any units. Optional:
        ``group``; ``run``, for the same people on another question; ``heard``, what she was shown
        of her peers after that answer; ``source``, what a source told her then; and covariates.
    ties : network, list or dict of networks, or DataFrame, optional
        A list has a network for each move, and a dict is by time. A DataFrame has ``speaker`` and
        ``listener``, and optionally ``weight``, ``time`` and ``run``. With neither ``ties`` nor
        ``heard``, everyone hears the rest of her group.
    outcome : {"continuous", "count", "ordinal", "binary", "adoption"}
        Counts are taken on a log scale. Adoption is a yes that stays.
    covariates : list of column names
        What may change a listener's weight on her peers. ``"speaker:age"`` asks whether she heeds
        older speakers more, and ``"time"`` whether the weight changes from round to round.
    start : {"auto", "fresh", "free"}
        "fresh" takes friends to be alike at the first wave through their anchors alone. "free" also
        lets them have chosen each other by their opinions, or swayed each other before, and gives
        a wider interval. "auto" is "fresh" unless the data contradict it or have only two waves.
    step : float, optional
        The time to which weights refer, in days for dates. By default, the usual gap between
        answers.
    scale : (float, float), optional
        The ends of the scale, which the biases toward a ``source`` refer to. By default, the lowest
        and highest of the answers and of what the source said.
    rng : int or numpy.random.Generator
        For the placebo test's strangers. Nothing else is random.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> opinion, waves = rng.normal(50, 10, 400), []
    >>> for time in range(3):
    ...     heard, said = rng.normal(50, 10, 400), opinion + rng.normal(0, 3, 400)
    ...     wave = {"agent": range(400), "time": time, "opinion": said, "heard": heard}
    ...     waves.append(pd.DataFrame(wave))
    ...     opinion = opinion + 0.3 * (heard - opinion)
    >>> fit = fit_peer_effects(pd.concat(waves))
    >>> print(fit.effects.loc["peers", "estimate"].round(1))
    0.3
    """
    if start not in STARTS:
        raise ValueError(f"start must be one of {STARTS}; got {start!r}")
    if step is not None and not 0 < step < np.inf:
        raise ValueError(f"step must be a positive number; got {step!r}")
    edges = None if ties is None else tie_table(ties).copy()
    study = lay_out(answers, edges, outcome, step)
    _check_waves(study)
    asked, ends = read_covariates(study, covariates), _ends(study, scale)
    design = Design.of(study, asked, ends)
    _check_hearing(study, design)
    design = replace(design, strangers=draw_strangers(study, design, np.random.default_rng(rng)))
    between = between_groups(study, design)

    solution = solve(study, design, start)
    root, start = solution.root, solution.start
    values, converged = root.values, root.converged
    if not converged:
        warnings.warn(_UNSETTLED, ConvergenceWarning, stacklevel=2)

    terms = survey(study, design, values)
    row, table = reporter(study, design, terms, values, asked), root.intervals(between=between)
    rows = {name: row(table, name) for name in ("peers", "anchor", *terms.pulls) if name in values}
    rows["peers"] = row(table, "peers", (*root.peers_interval, *solution.reach))
    checks = {name: row(found, name) for name, found in root.checks().items()}
    compared = {"fit": rows["peers"]}
    if (free := solution.free) is not None:
        compared["free start"] = row(free.intervals(), "peers", free.peers_interval)
    slope, margin = regress(study, design)
    compared["regression"] = [slope, slope - margin, slope + margin]
    compared |= {"placebo": checks["placebo"]} if "placebo" in checks else {}
    effects, comparison = (pd.DataFrame(part, COLUMNS).T for part in (rows, compared))

    shares: tuple[float, ...] = ()
    if outcome == "adoption":  # She adopts once, which cannot show how she differs from others.
        same = {"peers": rows["peers"][0], "peers_sd": np.nan, "anchor": np.nan, "stayer": 0.0}
        by_agent = pd.DataFrame(same, study.agents.rename("agent"))
    else:
        effects.loc["distance"] = checks.get("distance", np.nan)
        population = fit_population(study, terms, values)
        effects, by_agent = pd.concat([effects, population.effects]), population.by_agent
        by_agent["peers"] += covariate_part(study, design, terms, values) * (1 - by_agent["stayer"])
        values, shares = population.values, tuple(population.shares.tolist())

    columns = dict.fromkeys([*_USED, *(covariate.column for covariate in asked)])
    kept = answers[[name for name in columns if name in answers]].reset_index(drop=True).copy()
    fitted = Fitted(kept, edges, outcome, study.clock.unit, tuple(asked), ends, values, shares)
    words = [_UNSETTLED] * (not converged) + caveats(
        study, design, effects, comparison, solution.doubt
    )
    notes = describe(study, design)
    return PeerFit(effects, by_agent, comparison, start, notes, words, converged, fitted)


_UNSETTLED = "The search for the estimate did not settle, so it and its interval may be off."


def _check_waves(study: Study) -> None:
    if not study.moves.any():
        raise ValueError(
            "the answers have one wave only: nobody answers at two times, so no change can be seen"
        )
    changes = pd.Series(study.values[study.rows]).groupby(study.readings.lane).nunique()
    if changes.max() < 2:
        raise ValueError("nobody's answer ever changes, so there is no influence to measure")


def _check_hearing(study: Study, design: Design) -> None:
    if design.shown is not None and not np.nansum(np.abs(design.shown - study.points("opinion"))):
        raise ValueError("'heard' is always her own answer, and not what she was shown of others")
    useful = (study.moves * design.hears).any(0) & np.isnan(study.standing)
    if (n := useful.sum()) < FEWEST:
        raise ValueError(
            f"peer effects need at least {FEWEST} agents who hear someone, answer again and do not "
            f"always say the same, and there are {n}. For a few agents at many times, fit who "
            "listens to whom with fit_opinions or `swaynet fit`"
        )


def _ends(study: Study, scale: tuple[float, float] | None) -> tuple[float, float] | None:
    """Return the ends of the scale, if there is a source."""
    if scale is not None and not (len(scale) == 2 and -np.inf < scale[0] < scale[1] < np.inf):
        raise ValueError(f"scale must be the low and the high end; got {scale!r}")
    if "source" not in study.table or study.table["source"].isna().all():
        return None
    if study.outcome == "adoption":
        raise ValueError("a 'source' has no place in adoption; give it as a covariate")
    said = np.append(study.values[study.rows], numbers(study.table, "source"))
    low, high = (np.nanmin(said), np.nanmax(said)) if scale is None else scale
    return float(low), float(high)
