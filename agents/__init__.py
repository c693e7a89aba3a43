"""Agent classes, and the strategies they plug in."""

from swaynet.agents.attributes import Between, per_edge
from swaynet.agents.base import NetworkAgent
from swaynet.agents.individual import Individual
from swaynet.agents.learner import Learner, ReceivingAgent, SendingAgent
from swaynet.agents.rules.activity import ActivityDriven
from swaynet.agents.rules.adaptive_voter import AdaptiveVoter
from swaynet.agents.rules.altafini import Altafini
from swaynet.agents.rules.assimilation import BiasedAssimilation
from swaynet.agents.rules.axelrod import Axelrod
from swaynet.agents.rules.base import OpinionRule
from swaynet.agents.rules.consensus_learning import ConsensusLearner
from swaynet.agents.rules.deffuant import Deffuant
from swaynet.agents.rules.echo_chamber import EchoChamber
from swaynet.agents.rules.edges import Edges
from swaynet.agents.rules.hegselmann_krause import HegselmannKrause
from swaynet.agents.rules.majority import MajorityRule
from swaynet.agents.rules.q_voter import QVoter
from swaynet.agents.rules.repulsion import AttractionRepulsion
from swaynet.agents.rules.sznajd import Sznajd
from swaynet.agents.rules.threshold import Threshold
from swaynet.agents.rules.voter import Voter
from swaynet.agents.source import InformationSource
from swaynet.agents.strategies.biases import Bias, ConfirmationBias, NoveltyBias
from swaynet.agents.strategies.divergence import kl_divergence
from swaynet.agents.strategies.learning import AdaptiveLearning, Learning, PartialSharing, Sharing
from swaynet.agents.strategies.likelihoods import Beta, Categorical, Gaussian, Likelihood
from swaynet.agents.strategies.links import FailingLinks, Gossip
from swaynet.agents.strategies.pooling import LinearPooling, LogLinearPooling, Pooling
from swaynet.agents.strategies.signals import Correlated, Recorded, Signal, Switching
from swaynet.equations import compiled

__all__ = [
    "ActivityDriven",
    "AdaptiveLearning",
    "AdaptiveVoter",
    "Altafini",
    "AttractionRepulsion",
    "Axelrod",
    "Beta",
    "Between",
    "Bias",
    "BiasedAssimilation",
    "Categorical",
    "ConfirmationBias",
    "ConsensusLearner",
    "Correlated",
    "Deffuant",
    "EchoChamber",
    "Edges",
    "FailingLinks",
    "Gaussian",
    "Gossip",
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
    "Sznajd",
    "Threshold",
    "Voter",
    "compiled",
    "kl_divergence",
    "per_edge",
]
