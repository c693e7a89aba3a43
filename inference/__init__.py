"""Estimators: arrays and tables in, result objects out."""

from swaynet.inference import beliefs, evaluation, opinions, peers
from swaynet.inference.beliefs import *  # noqa: F403
from swaynet.inference.evaluation import *  # noqa: F403
from swaynet.inference.opinions import *  # noqa: F403
from swaynet.inference.peers import *  # noqa: F403

__all__ = []
__all__ += beliefs.__all__
__all__ += evaluation.__all__
__all__ += opinions.__all__
__all__ += peers.__all__
