"""Opinions over time, ready to fit."""

from dataclasses import dataclass, field
from html import escape

import pandas as pd

from swaynet.datasets.scale import Scale
from swaynet.files import count, list_names


@dataclass(frozen=True, repr=False, eq=False)
class Panel:
    """Opinions by time and agent, and the sources that acted on them, on the model's scale.

    Attributes
    ----------
    opinions : DataFrame of time by agent
        NaN where an opinion is missing. Independent runs are indexed by run and step, as is
        their ``source``.
    source : Series by time, DataFrame of time by source, or None
        An entry acts on the move from its time to the next.
    scale : Scale
        The file's own scale; ``scale.from_model`` maps results back to it.
    planned : DataFrame of step by source, or None
        What the sources say from the last time of ``opinions`` on, as far as the files tell.
    notes : tuple of str
        What was assumed or left out in reading.
    """

    opinions: pd.DataFrame
    source: pd.Series | pd.DataFrame | None = None
    scale: Scale = field(default_factory=Scale)
    planned: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    def summary(self) -> str:
        """Return a sentence on what the panel holds."""
        times, (n_times, n_agents) = self.opinions.index, self.opinions.shape
        text = f"{count(n_agents, 'agent')} at {n_times:,} times"
        if times.nlevels > 1:
            text += f" in {count(len(times.unique(0)), 'run')}"
        else:
            text += ", {} to {}".format(*times[[0, -1]].astype(str))
        if missing := self.opinions.isna().to_numpy().mean():
            text += f", with {100 * missing:.2g}% of the opinions missing"
        if self.source is None:
            return f"{text}; no source."
        names = pd.DataFrame(self.source).columns
        return f"{text}; source{'s' * (len(names) > 1)} {list_names(names)}."

    def schedule(self, n_steps: int) -> pd.DataFrame:
        """Return the sources for a forecast, step by source: as planned, and then held."""
        if self.source is None:
            return pd.DataFrame(index=range(n_steps))
        latest = pd.DataFrame(self.source).ffill().iloc[-1]
        planned = latest.to_frame(0).T if self.planned is None else self.planned
        return planned.reindex(range(n_steps)).ffill().fillna(latest)

    def __repr__(self) -> str:
        return "\n".join([f"Panel of {self.summary()}", *self.notes, str(self.opinions)])

    def _repr_html_(self) -> str:
        text = escape(" ".join([self.summary(), *self.notes]))
        return f"<p>Panel of {text}</p>{self.opinions.to_html(max_rows=10, max_cols=12)}"
