"""Estimators: arrays and tables in, result objects out."""

from swaynet.inference.beliefs import *  # noqa: F403
from swaynet.inference.evaluation import *  # noqa: F403
from swaynet.inference.opinions import *  # noqa: F403
from swaynet.inference.peers import *  # noqa: F403
