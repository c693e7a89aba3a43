"""Recording beliefs."""

from typing import Any

import pandas as pd

from swaynet.observers.recorder import Recorder


class BeliefObserver(Recorder):
    """Records a social learning model.

    Its `data` hold ``log_belief`` and ``log_shared`` over (step, agent, hypothesis). At step k,
    ``log_shared`` is what others heard after the k-th signal, and ``log_belief`` is the result of
    pooling it. At step 0 both are the prior.

    Parameters
    ----------
    nodes : list of nodes or agents, optional
        Everyone by default, later arrivals included.
    every : int
        Records the steps that are multiples of this.
    path : path, optional
        Streams the record to this netCDF file, so that it may be larger than memory. The file is
        finished by `close`, by leaving a ``with`` block, or else when Python exits.
    overwrite : bool
        Whether that file may be replaced.
    """

    variables: tuple[str, ...] = ("log_belief", "log_shared")

    def _further_axes(self, model: Any) -> dict[str, pd.Index]:
        return {"hypothesis": model.hypotheses}

    def _settings(self, model: Any) -> dict[str, Any]:
        return super()._settings(model) | {"pooling": type(model.pooling).__name__}


class DecisionObserver(BeliefObserver):
    """Records what each learner favours, as ``decision`` over (step, agent, hypothesis).

    That one has 1 and the others 0; several that tie share the 1. The mean over the replicates of
    an ensemble is thus the probability of each decision. Its parameters are `BeliefObserver`'s.
    """

    variables = ("decision",)
