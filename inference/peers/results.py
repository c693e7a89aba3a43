"""The result of `fit_peer_effects`."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.peers.fitted import Fitted
from swaynet.inference.peers.hearing import tie_table
from swaynet.inference.peers.prediction import predict
from swaynet.inference.peers.simulation import simulate
from swaynet.inference.peers.storage import load_fields, save_fields

_SIZEABLE = 0.15


@dataclass(frozen=True, repr=False, eq=False)
class PeerFit:
    """How much people heed their peers, with the checks on that finding.

    Attributes
    ----------
    effects : DataFrame
        ``estimate``, ``lower`` and ``upper`` (95%), by effect. ``peers`` is the mean weight that a
        person gives in one step to those she hears.
    by_agent : DataFrame
        Each person's weights on ``peers`` and on her ``anchor``, shrunk toward the population's,
        with the uncertainty ``peers_sd``, and the chance that she is a ``stayer``.
    comparison : DataFrame
        The peer effect by this ``fit``, under each account that was weighed, such as a ``fresh
        start``, and by the naive ``regression``; and the ``placebo``, the weight on people whom she
        does not hear.
    start : {"fresh", "earlier", "chosen"}
        What the estimate assumes of the first wave.
    notes, caveats : list of str
        How the data were taken, and what they cannot tell.
    converged : bool
    """

    effects: pd.DataFrame
    by_agent: pd.DataFrame
    comparison: pd.DataFrame
    start: str
    notes: list[str]
    caveats: list[str]
    converged: bool
    _fitted: Fitted

    @property
    def outcome(self) -> str:
        """The kind of answers."""
        return self._fitted.outcome

    @property
    def step(self) -> float:
        """The time to which the weights refer; in days, if times are dates."""
        return self._fitted.unit

    def finding(self) -> list[str]:
        """Return the result in plain sentences."""
        peers, lower, upper = self.effects.loc["peers"]
        interval = f"{peers:z.2f} (95% interval {lower:z.2f} to {upper:z.2f})"
        if self.outcome == "adoption":
            size = "If all whom she hears have adopted, and not none, her chance in a step rises by"
        else:
            size = "The weight that a person gives in one step to those she hears is"
        verdict = "The data show no clear peer effect."
        if lower > 0 or upper < 0:
            verdict = f"People move {'toward' if lower > 0 else 'away from'} those they hear."
        elif upper > _SIZEABLE:
            verdict = "The peer effect is undetermined: there may be none, or a sizeable one."
        lines = [verdict if np.isnan(peers) else f"{verdict} {size} {interval}."]
        fresh = self.comparison.reindex(["fresh start"]).iloc[0]
        if "earlier start" in self.comparison.index and upper > fresh["upper"] + 0.01:
            lines.append(
                "That allows for influence before the first wave. If it began with the study, as "
                "among strangers, the weight is {:z.2f} ({:z.2f} to {:z.2f}).".format(*fresh)
            )
        if not np.isnan(naive := self.comparison.loc["regression", "estimate"]):
            lines.append(
                f"The usual regression gives {naive:z.2f}. It allows neither for noise in the "
                "answers nor for likeness among friends."
            )
        return lines

    def summary(self) -> str:
        """Return the finding, the tables and the caveats as text."""
        tables = [
            table.to_string(float_format="{:z.3f}".format, na_rep="-")
            for table in (self.effects, self.comparison)
        ]
        parts = [" ".join(self.notes), "\n".join(self.finding()), *tables, "\n".join(self.caveats)]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return self.summary()

    def predict(
        self, answers: pd.DataFrame, ties: Any = None, *, point: str | None = None
    ) -> pd.Series:
        """Return each opinion as foretold by the earlier times alone.

        The result is aligned with ``answers``, and NaN at the first wave. Rows without an opinion
        are foretold too. In a new run, people bring the weights that they showed in the fitted
        ones. ``ties`` are by default those of the fit.

        ``point`` is "mean", for the least squared error, or "median", for the least absolute one.
        By default it is the median of continuous answers, the chance of the higher of two, and for
        other categories a point between mean and median that does well by both errors.
        """
        if point not in (None, "mean", "median"):
            raise ValueError(f"point must be 'mean' or 'median'; got {point!r}")
        edges = self._fitted.ties if ties is None else tie_table(ties)
        study = self._fitted.lay_out(answers, edges)
        foretold = predict(self._fitted.as_given, study, point)
        return pd.Series(foretold, answers.index, name="opinion")

    def simulate(
        self,
        steps: int,
        *,
        ties: Any = None,
        hold: Mapping[Hashable, float] | None = None,
        effect: str = "estimate",
        rng: np.random.Generator | int | None = None,
    ) -> pd.DataFrame:
        """Return one future: a table of answers at the times 1 to ``steps`` after the last wave.

        Parameters
        ----------
        steps : int
        ties : network, schedule, list of networks or DataFrame, optional
            Who hears whom from now on. By default the last ties, or else the rest of her group.
        hold : dict, optional
            By agent, an answer to which she keeps from now on.
        effect : {"estimate", "lower", "upper"}
            The peer effect to run with. The ends of its interval show how sure a what-if is.
        rng : int or numpy.random.Generator, optional
            With one seed, two what-ifs share their luck, and differ only by what was changed.
        """
        fitted = self._fitted
        peers = dict(zip(self.effects, [fitted.values["peers"], *fitted.interval], strict=True))
        if effect not in peers:
            raise ValueError(f"effect must be one of {tuple(peers)}; got {effect!r}")
        if np.isnan(self.effects.at["peers", effect]):
            raise ValueError("the peer effect is undetermined, so there is no estimate to run with")
        edges, held = None if ties is None else tie_table(ties), {} if hold is None else hold
        luck = np.random.default_rng(rng)
        return simulate(fitted, self.by_agent, steps, edges, held, peers[effect], luck)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Save the fit as netCDF, for `load_peer_fit`. The file holds the answers and the ties."""
        save_fields(vars(self), path, overwrite)


def load_peer_fit(path: str | os.PathLike[str]) -> PeerFit:
    """Read the file that `PeerFit.save` wrote."""
    return PeerFit(**load_fields(path))
