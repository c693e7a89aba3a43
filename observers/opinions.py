"""Recording opinions, as a noisy poll would."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.observers.recorder import Recorder, Spell

_NOISE_PER_DRAW = 2**14


class OpinionObserver(Recorder):
    """Records an opinion model. Its `data` hold ``opinion`` over (step, agent).

    Parameters
    ----------
    nodes : list of nodes or agents, optional
        Everyone by default, later arrivals included.
    every : int
        Records the steps that are multiples of this.
    noise : frozen SciPy distribution, optional
        Added to each observation, whatever its mean; the sum is not clipped. The model's seed
        fixes the draws, and each noisy observer of a model has its own.
    """

    variables = ("opinion",)

    def __init__(
        self, nodes: Iterable[Hashable] | None = None, every: int = 1, noise: Any = None
    ) -> None:
        super().__init__(nodes, every)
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

    def note_broadcasts(self, start: int, names: list[str], rows: NDArray[np.float64]) -> None:
        """Keep what the sources said on the moves from step ``start`` on. The model calls this."""
        if (skipped := -start % self.every) < len(rows):
            self._broadcasts.append((start + skipped, names, rows[skipped :: self.every].copy()))

    def _settle(self, spell: Spell) -> None:
        """Add noise in spans of fixed length, so that it is the same whenever someone looks."""
        if self.noise is None or not len(spell.agents):
            return
        span = max(1, _NOISE_PER_DRAW // len(spell.agents))
        for first in range(spell.n_settled - spell.n_settled % span, spell.n_rows, span):
            rng = np.random.default_rng([*self._noise_seed, spell.first_step + first * self.every])
            noise = self.noise.rvs(size=(span, len(spell.agents)), random_state=rng)
            low, high = max(first, spell.n_settled), min(first + span, spell.n_rows)
            spell.values["opinion"][low:high] += noise[low - first : high - first]
