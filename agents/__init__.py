"""Agent classes, and the strategies they plug in."""

from swaynet.agents.attributes import Between
from swaynet.agents.base import NetworkAgent
from swaynet.agents.individual import Individual
from swaynet.agents.learner import Learner, ReceivingAgent, SendingAgent
from swaynet.agents.rules.base import OpinionRule
from swaynet.agents.rules.deffuant import Deffuant
from swaynet.agents.rules.edges import Edges
from swaynet.agents.rules.hegselmann_krause import HegselmannKrause
from swaynet.agents.rules.majority import MajorityRule
from swaynet.agents.rules.q_voter import QVoter
from swaynet.agents.rules.voter import Voter
from swaynet.agents.source import InformationSource
from swaynet.agents.strategies.biases import Bias, ConfirmationBias, NoveltyBias
from swaynet.agents.strategies.divergence import kl_divergence
from swaynet.agents.strategies.learning import AdaptiveLearning, Learning, PartialSharing, Sharing
from swaynet.agents.strategies.likelihoods import Beta, Categorical, Gaussian, Likelihood
from swaynet.agents.strategies.pooling import LinearPooling, LogLinearPooling, Pooling
from swaynet.agents.strategies.signals import Correlated, Recorded, Signal, Switching
from swaynet.equations import compiled

__all__ = [
    "AdaptiveLearning",
    "Beta",
    "Between",
    "Bias",
    "Categorical",
    "ConfirmationBias",
    "Correlated",
    "Deffuant",
    "Edges",
    "Gaussian",
    "HegselmannKrause",
    "Individual",
    "InformationSource",
    "Learner",
    "Learning",
    "Likelihood",
    "LinearPooling",
    "LogLinearPooling",
    "MajorityRule",
    "NetworkAgent",
    "NoveltyBias",
    "OpinionRule",
    "PartialSharing",
    "Pooling",
    "QVoter",
    "ReceivingAgent",
    "Recorded",
    "SendingAgent",
    "Sharing",
    "Signal",
    "Switching",
    "Voter",
    "compiled",
    "kl_divergence",
]
