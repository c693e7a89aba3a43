import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm

from swaynet.agents import (
    ConfirmationBias,
    Gaussian,
    Individual,
    InformationSource,
    Learner,
    NoveltyBias,
)
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import InfluenceNetwork


def _network(n, seed=0):
    rng = np.random.default_rng(seed)
    ends = rng.integers(n, size=(2, 4 * n))
    return InfluenceNetwork.from_matrix(sparse.coo_array((rng.random(4 * n), ends), shape=(n, n)))


@pytest.fixture
def random_network():
    return _network


@pytest.fixture
def learning():
    """Build a social learning model; `first` is the class of agent 0."""

    def build(n=8, first=Learner, model=SocialLearningModel, pooling=None, rng=1, **given):
        built = model(_network(n), pooling, rng=rng)
        given = {"likelihood": Gaussian([-1, 0, 1]), "truth": norm(0.2)} | given
        built.add(first, [0], **given)
        built.add(Learner, range(1, n), **given)
        return built

    return build


@pytest.fixture
def opinions():
    """Build an opinion model with one source; `first` is the class of agent 0."""

    def build(n=8, first=Individual, model=OpinionModel, source=0.5, rng=1, **given):
        built = model(_network(n).normalized(0.6), rng=rng)
        biases = [ConfirmationBias(0.04), NoveltyBias(0.03)]
        given = {"noise_bound": 0.1, "biases": biases} | given
        built.add(first, [0], opinion=0.5, **given)
        built.add(Individual, range(1, n), opinion=np.linspace(-1, 1, n - 1), **given)
        InformationSource(built, source)
        return built

    return build


@pytest.fixture(params=["learning", "opinions"])
def either(request):
    return request.getfixturevalue(request.param)
