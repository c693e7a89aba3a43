"""`fit_peer_effects`: check the data, solve, test the assumptions, and label."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions import ConvergenceWarning
from swaynet.inference.peers.accounts import STARTS, solve
from swaynet.inference.peers.design import Design, draw_strangers, read_covariates
from swaynet.inference.peers.effects import covariate_part, tabulate
from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.hearing import tie_table
from swaynet.inference.peers.notes import caveats, describe
from swaynet.inference.peers.people import fit_population
from swaynet.inference.peers.results import PeerFit
from swaynet.inference.peers.study import Study, lay_out, numbers
from swaynet.inference.threads import one_thread

FEWEST = 10  # People who hear someone, answer again, and at some time budge.
_FEW_VALUES = 7
_USED = ("agent", "time", "opinion", "group", "run", "heard", "source")


@one_thread()
def fit_peer_effects(
    answers: pd.DataFrame,
    ties: Any = None,
    *,
    outcome: str = "continuous",
    covariates: Sequence[Hashable] = (),
    start: str = "auto",
    step: float | str | timedelta | None = None,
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
        Counts are taken on a log scale. Adoption is a yes that stays. "Continuous" answers that
        take at most seven values are fitted as ordinal, or as adoption if a 1 never goes back to 0.
    covariates : list of column names
        What may change a listener's weight on her peers. ``"speaker:age"`` asks whether she heeds
        older speakers more, and ``"time"`` whether the weight changes from round to round.
    start : {"auto", "fresh", "earlier", "chosen"}
        Why friends are alike at the first wave. "fresh": through their anchors alone, and influence
        starts with the study. "earlier": they have also swayed each other. "chosen": they chose
        each other by their opinions. "auto" allows for as much earlier influence as the data do
        not rule out, and for such a choice where they show signs of it.
    step : float, str or Timedelta, optional
        The time to which weights refer. For dates, a number of days or a duration, such as "week"
        or "6 months". By default, the usual gap between answers.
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
    edges = None if ties is None else tie_table(ties).copy()
    study = lay_out(answers, edges, outcome, step)
    if outcome == "continuous" and (outcome := _evident_outcome(study)) != "continuous":
        study = lay_out(answers, edges, outcome, step)
    _check_waves(study)
    asked, ends = read_covariates(study, covariates), _ends(study, scale)
    design = Design.of(study, asked, ends)
    _check_hearing(study, design)
    design = replace(design, strangers=draw_strangers(study, design, np.random.default_rng(rng)))

    solution = solve(study, design, start)
    root, values, converged = solution.root, solution.root.values, solution.root.converged
    if not converged:
        warnings.warn(_UNSETTLED, ConvergenceWarning, stacklevel=3)
    effects, comparison = tabulate(solution, asked)

    shares: tuple[float, ...] = ()
    if outcome == "adoption":  # She adopts once, which cannot show how she differs from others.
        same = {"peers": effects.at["peers", "estimate"], "peers_sd": np.nan, "anchor": np.nan}
        by_agent = pd.DataFrame(same | {"stayer": 0.0}, study.agents.rename("agent"))
    else:
        population = fit_population(study, root.terms, values)
        effects, by_agent = pd.concat([effects, population.effects]), population.by_agent
        by_agent["peers"] += covariate_part(root) * (1 - by_agent["stayer"])
        if solution.undetermined:
            effects.loc[["peers_spread", "anchor_spread"]] = np.nan
            by_agent[["peers", "peers_sd", "anchor"]] = np.nan
        values, shares = population.values, tuple(population.shares.tolist())

    columns = dict.fromkeys([*_USED, *(covariate.column for covariate in asked)])
    kept = answers[[name for name in columns if name in answers]].reset_index(drop=True).copy()
    low, high = solution.interval
    settings = outcome, study.clock.unit, tuple(asked), ends
    found = values, (float(low), float(high)), shares, solution.correction
    fitted = Fitted(kept, edges, *settings, *found)
    words = [_UNSETTLED] * (not converged)
    words += caveats(study, design, effects, comparison, solution.doubts)
    notes = describe(study, design)
    return PeerFit(effects, by_agent, comparison, solution.start, notes, words, converged, fitted)


_UNSETTLED = "The search for the estimate did not settle, so it and its interval may be off."


def _evident_outcome(study: Study) -> str:
    """Return the kind of answers that were given as continuous. As such, few values would bias."""
    said = pd.Series(study.values[study.rows])
    if not 1 < pd.Series(study.values).nunique() <= _FEW_VALUES:
        return "continuous"
    after_yes = said[said.groupby(study.readings.lane).shift() == 1]
    stays = (
        np.isin(np.nan_to_num(study.values), (0, 1)).all()
        and len(after_yes) > 2 * FEWEST
        and after_yes.all()
    )
    return "adoption" if stays and "source" not in study.table else "ordinal"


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
