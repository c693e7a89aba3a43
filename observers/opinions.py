"""Recording opinions, as a noisy poll would."""

import os
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from swaynet.observers.recorder import Recorder
from swaynet.observers.spells import Spell
from swaynet.observers.storage import unpack_table

_NOISE_PER_DRAW = 2**14


class OpinionObserver(Recorder):
    """Records an opinion model. Its `data` hold ``opinion`` over (step, agent), and any topic.

    Parameters
    ----------
    nodes : list of nodes or agents, optional
        Everyone by default, later arrivals included.
    every : int
        Records the steps that are multiples of this.
    noise : frozen SciPy distribution, optional
        Added to each observation, whatever its mean; the sum is not clipped. The model's seed
        fixes the draws, and each noisy observer of a model has its own.
    path : path, optional
        Streams the record to this netCDF file, so that it may be larger than memory. The file is
        finished by `close`, by leaving a ``with`` block, or else when Python exits.
    overwrite : bool
        Whether that file may be replaced.
    """

    variables = ("opinion",)

    def __init__(
        self,
        nodes: Iterable[Hashable] | None = None,
        every: int = 1,
        noise: Any = None,
        *,
        path: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__(nodes, every, path=path, overwrite=overwrite)
        if noise is not None and not hasattr(noise, "rvs"):
            raise TypeError(
                f"noise must be a frozen SciPy distribution, such as norm(0, 0.05); got {noise!r}"
            )
        if noise is not None and not np.isfinite(noise.median()).all():
            raise ValueError("the noise has invalid parameters; for no noise, leave it out")
        self.noise = noise
        self._broadcasts: list[tuple[int, list[str], NDArray[np.float64]]] = []

    @property
    def sources(self) -> pd.DataFrame:
        """What each source said on the move from each recorded step: step by source."""
        spells: dict[tuple[str, ...], list] = {}
        for step, names, rows in self._broadcasts:
            steps = step + self.every * np.arange(len(rows))
            spells.setdefault(tuple(names), []).append((steps, rows))
        tables = [
            pd.DataFrame(
                np.concatenate([rows for _, rows in parts]),
                pd.Index(np.concatenate([steps for steps, _ in parts]), name="step"),
                pd.Index(names, name="source"),
            )
            for names, parts in spells.items()
        ]
        return pd.concat(tables).sort_index() if tables else pd.DataFrame()

    def attach(self, model: Any) -> None:
        """Begin to observe a model. ``model.observe`` calls this."""
        super().attach(model)
        n_noisy = sum(getattr(other, "noise", None) is not None for other in model.observers)
        self._noise_seed = [int(model.key), 2**32 + n_noisy]

    def reseed(self, model: Any) -> None:
        """Draw later noise from the model's new seed. ``model.reset_rng`` calls this."""
        self._settle_all()
        self._noise_seed = [int(model.key), self._noise_seed[1]]

    def note_broadcasts(self, start: int, names: list[str], rows: NDArray[np.float64]) -> None:
        """Keep what the sources said on the moves from step ``start`` on. The model calls this."""
        if (skipped := -start % self.every) < len(rows) and not self._closed:
            self._broadcasts.append((start + skipped, names, rows[skipped :: self.every].copy()))

    def get_state(self) -> xr.Dataset:
        """Return what `set_state` needs to go on from here. Checkpoints call this."""
        return super().get_state().assign_attrs(noise_seed=self._noise_seed)

    def set_state(self, state: xr.Dataset, model: Any) -> None:
        """Go on from where `get_state` was called, in a model that has been set back to there."""
        super().set_state(state, model)
        self._noise_seed, said = list(state.attrs["noise_seed"]), unpack_table(state["sources"])
        breaks = np.flatnonzero(np.diff(said.index) != self.every) + 1
        self._broadcasts = [
            (int(said.index[rows[0]]), said.columns.tolist(), said.to_numpy()[rows])
            for rows in np.split(np.arange(len(said)), breaks)
            if len(rows)
        ]

    def _further_axes(self, model: Any) -> dict[str, pd.Index]:
        return {} if model.topics is None else {"topic": model.topics}

    def _settings(self, model: Any) -> dict[str, Any]:
        noise = self.noise
        if hasattr(noise, "dist"):
            given = [
                *map(str, noise.args),
                *(f"{key}={value}" for key, value in noise.kwds.items()),
            ]
            noise = f"{noise.dist.name}({', '.join(given)})"
        rule = None if model.rule is None else repr(model.rule)
        return super()._settings(model) | {"rule": rule, "noise": noise and str(noise)}

    def _settle(self, spell: Spell) -> None:
        """Add noise in spans of fixed length, so that it is the same whenever someone looks."""
        if self.noise is None or not len(spell.agents):
            return
        span = max(1, _NOISE_PER_DRAW // len(spell.agents))
        for first in range(spell.n_settled - spell.n_settled % span, spell.n_rows, span):
            rng = np.random.default_rng([*self._noise_seed, spell.first_step + first * self.every])
            noise = self.noise.rvs(size=(span, *spell.row_shape[1:]), random_state=rng)
            low, high = max(first, spell.n_settled), min(first + span, spell.n_rows)
            spell.rows(low, high)[0] += noise[low - first : high - first]
