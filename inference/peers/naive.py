"""The regression that is commonly used, for comparison."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.inference.peers.design import Design
from swaynet.inference.peers.study import Study

Floats = NDArray[np.float64]


def gaps(study: Study, design: Design, said: Floats) -> tuple[Floats, Floats]:
    """Return each lane's latest answer at each step, and how far from it the answers heard lie."""
    latest = pd.DataFrame(said).ffill().to_numpy()
    known = design.heard(1.0 * ~np.isnan(latest)) if design.shown is None else design.hears
    return latest, design.heard(np.nan_to_num(latest)) / np.where(known > 0, known, np.nan) - latest


def regress(study: Study, design: Design) -> tuple[float, float]:
    """Return the slope of each change of answer on the gap to the answers heard, and its margin."""
    adoption = study.outcome == "adoption"
    said = study.spread_out(study.values) if adoption else study.points("opinion")
    latest, gap = gaps(study, design, said)
    change = said[1:] - latest[:-1]
    used = ~np.isnan(change + gap[:-1]) & ~(adoption & (latest[:-1] == 1))
    if used.sum() < 3 or np.ptp(gap[:-1][used]) == 0:
        return np.nan, np.nan
    x, y = (values[used] - values[used].mean() for values in (gap[:-1], change))
    slope = x @ y / (x @ x)
    return slope, 1.96 * np.linalg.norm(x * (y - slope * x)) / (x @ x)
