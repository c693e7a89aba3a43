"""What theory and inference say of a running model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from swaynet.inference import estimate_influence
from swaynet.visualization.plots.style import MAX_COLOURS
from swaynet.visualization.viewpoint import has_passing_links

_NOT_LINEAR = "theory needs each source to stay at an end of the scale"


@dataclass(frozen=True)
class Analysis:
    """What theory predicts, or why it cannot, and what the receivers' beliefs reveal."""

    prediction: Any = None
    obstacle: str = ""
    thresholds: tuple[float, ...] = ()
    estimate: Any = None


def analyze(model: Any, tracker: Any) -> Analysis:
    """Return the analysis of a model now, from the record of its `Tracker`."""
    if has_passing_links(model):
        return Analysis(obstacle="theory needs one fixed network")
    try:
        if not tracker.learns:
            return Analysis(tracker.view.of(model.steady_state()))
        limit, structure = model.limit(), model.network.structure
        if not tracker.collapses or structure.n_sending > MAX_COLOURS:
            return Analysis(limit)
        divergences, shared = model.divergences(), tracker.record("log_shared")
        estimate = estimate_influence(shared, divergences) if len(shared) > 10 else None
    except ValueError as error:
        if getattr(model, "rule", None) is not None:
            return Analysis(obstacle="theory has no steady state for this rule")
        return Analysis(obstacle=_NOT_LINEAR if "not linear" in str(error) else str(error))
    return Analysis(limit, thresholds=thresholds(divergences.to_numpy()), estimate=estimate)


def thresholds(divergences: np.ndarray) -> tuple[float, ...]:
    """Return the weights of the first of two components at which Theorem 1's winner changes.

    Examples
    --------
    >>> thresholds(np.array([[0, 2], [0.5, 0.5], [2, 0]]))
    (0.25, 0.75)
    """
    if divergences.shape[1] != 2 or not np.isfinite(divergences).all():
        return ()
    slope, level = divergences[:, 0] - divergences[:, 1], divergences[:, 1]
    a, b = np.nonzero(slope[:, None] > slope)
    x = (level[b] - level[a]) / (slope[a] - slope[b])
    least = np.isclose(level[a] + slope[a] * x, (level + np.outer(x, slope)).min(axis=1))
    return tuple(np.unique(x[least & (x > 0) & (x < 1)].round(9)).tolist())
