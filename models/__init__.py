"""Mesa models that own the state and advance it, and the limits that theory predicts for them."""

from swaynet.engine.threads import thread_limit
from swaynet.models.base import NetworkModel
from swaynet.models.opinions import OpinionModel
from swaynet.models.social_learning import SocialLearningModel
from swaynet.models.theory.limits import Limit

__all__ = ["Limit", "NetworkModel", "OpinionModel", "SocialLearningModel", "thread_limit"]
