"""How good a fit is, and how long to observe for a good one."""

from swaynet.inference.evaluation.backtest import Backtest, backtest
from swaynet.inference.evaluation.dwell_time import DwellTimeBound
from swaynet.inference.evaluation.planning import ObservationPlan, plan_observations

__all__ = ["Backtest", "DwellTimeBound", "ObservationPlan", "backtest", "plan_observations"]
