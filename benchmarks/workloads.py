"""The simulations that the speed benchmarks time: in swaynet, and written by hand.

Each hand-written loop is the fastest that we could write with NumPy and SciPy. It works in log
ratios, takes one CSR product a step, draws its random numbers for many steps at once, and neither
normalises nor records unless given ``record``.
"""

import numpy as np
from scipy import sparse
from scipy.stats import norm

from benchmarks.harness import DATA
from swaynet.agents import (
    ConfirmationBias,
    Gaussian,
    Individual,
    InformationSource,
    Learner,
    NoveltyBias,
)
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import InfluenceNetwork, read_network

CHI, SOURCE = 0.1, 0.4


def network(kind, n=0, degree=10):
    """Return a graph whose degrees are uniform or heavy-tailed, or the real one of Congress."""
    if kind == "Congress":
        return read_network(DATA / "congress.edgelist").normalized()
    rng = np.random.default_rng(n)
    ends = rng.integers(n, size=(2, n * degree), dtype=np.int32)
    if kind == "heavy-tailed":
        for side in ends:
            side[:] = rng.permutation(n)[(n * rng.random(len(side)) ** 3).astype(int)]
    weights = sparse.coo_array((rng.uniform(0.5, 1, n * degree), ends), shape=(n, n))
    return InfluenceNetwork.from_matrix(weights).normalized()


def blocks(n_steps, size):
    """Yield step counts whose random numbers stay in the processor's cache."""
    length = max(1, 2**14 // size)
    for start in range(0, n_steps, length):
        yield min(length, n_steps - start)


def learning_model(graph, n_hypotheses, special=Learner, share=0.0, pooling=None, **given):
    model = SocialLearningModel(graph, pooling, rng=1)
    given = {"likelihood": Gaussian(np.linspace(-1, 1, n_hypotheses)), "truth": norm(0.3)} | given
    cut = int(share * len(graph))
    model.add(special, graph.labels[:cut], **given)
    model.add(Learner, graph.labels[cut:], **given)
    return model


def learning_loop(graph, n_hypotheses, evidence=None, pool=None, record=False):
    weights, n, rng = graph.weights, len(graph), np.random.default_rng(1)
    means = np.linspace(-1, 1, n_hypotheses)
    slope = means[1:] - means[0]
    terms = np.stack([slope, slope * 0.3 - (means[1:] ** 2 - means[0] ** 2) / 2])
    design = np.ones((2, max(n, 2**14)))

    def gaussian(rng, size):
        draws = rng.standard_normal(out=design[0, :size])
        return draws * terms[0] + terms[1] if n_hypotheses == 2 else design[:, :size].T @ terms

    def run(n_steps):
        shape = (n,) if n_hypotheses == 2 else (n, n_hypotheses - 1)
        ratios, step = np.zeros(shape), 0
        kept = np.empty((n_steps, 2, *shape)) if record else None
        for length in blocks(n_steps, n):
            for shared in (evidence or gaussian)(rng, length * n).reshape(length, *shape):
                shared += ratios
                ratios = weights @ shared if pool is None else pool(weights, shared)
                if record:
                    kept[step, 0], kept[step, 1] = shared, ratios
                    step += 1
        return normalised(kept.reshape(-1, n_hypotheses - 1)) if record else ratios

    return run


def normalised(ratios):
    """Return log beliefs with hypotheses first, which NumPy handles fastest."""
    beliefs = np.zeros((ratios.shape[1] + 1, len(ratios)))
    beliefs[1:] = ratios.T
    beliefs -= beliefs.max(axis=0)
    beliefs -= np.log(np.exp(np.maximum(beliefs, -700)).sum(axis=0))
    return beliefs


def opinion_parameters(n):
    """Return s, eps and eta."""
    return np.random.default_rng(2).uniform([-1, 0, 0], [1, 0.05, 0.05], (n, 3)).T.copy()


def opinion_model(graph, special=Individual, share=0.0, bias=None):
    model = OpinionModel(graph.normalized(0.6), rng=1)
    cut, (s, eps, eta) = int(share * len(graph)), opinion_parameters(len(graph))
    for cls, part in [(special, slice(cut)), (Individual, slice(cut, None))]:
        biases = [ConfirmationBias(eps[part]), (bias or NoveltyBias)(eta[part])]
        model.add(cls, graph.labels[part], opinion=s[part], noise_bound=CHI, biases=biases)
    InformationSource(model, SOURCE)
    return model


def opinion_loop(graph, bias=None, record=False):
    weights, n, rng = graph.normalized(0.6).weights, len(graph), np.random.default_rng(1)
    s, eps, eta = opinion_parameters(n)
    inverse_total, gap = 1 / weights.sum(axis=1), SOURCE - s
    constant = (0.4 - CHI) * s + 2 * eps * gap - CHI
    confirming, novel, work = eps * gap, eta * gap, np.empty(n)

    def run(n_steps):
        x, step = s.copy(), 0
        kept = np.empty((n_steps, n)) if record else None
        for length in blocks(n_steps, n):
            noises = rng.random((length, n))
            noises *= 2 * CHI
            noises += constant
            for noise in noises:
                heard = weights @ x
                np.multiply(heard, inverse_total, out=work)
                if bias is None:
                    np.abs(np.subtract(work, SOURCE, out=work), out=work)
                heard += np.multiply(work if bias is None else bias(x, work, SOURCE), novel, work)
                np.abs(np.subtract(x, SOURCE, out=work), out=work)
                heard -= np.multiply(work, confirming, out=work)
                x = np.add(heard, noise, out=heard)
                if record:
                    kept[step] = x
                    step += 1
        return x

    return run
