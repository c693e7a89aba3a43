"""Both models as one would write them in Mesa, with each agent holding her own state."""

import mesa
import numpy as np

from benchmarks.workloads import CHI, SOURCE, opinion_parameters


class PlainModel(mesa.Model):
    def __init__(self, graph, cls, *parameters):
        super().__init__(rng=1)
        agents = [cls(self, *own) for own in zip(*parameters, strict=True)]
        lists = graph.weights.tolil()
        for agent, speakers, weights in zip(agents, lists.rows, lists.data, strict=True):
            agent.heard = [(agents[j], w) for j, w in zip(speakers, weights, strict=True)]

    def step(self):
        self.agents.do("decide")
        self.agents.do("advance")

    def run(self, n_steps):
        for _ in range(n_steps):
            self.step()


class PlainIndividual(mesa.Agent):
    def __init__(self, model, s, eps, eta):
        super().__init__(model)
        self.opinion, self.s, self.eps, self.eta = s, s, eps, eta

    def decide(self):
        heard = sum(weight * other.opinion for other, weight in self.heard)
        attention = self.eps * (2 - abs(self.opinion - SOURCE))
        attention += self.eta * abs(heard / 0.6 - SOURCE)
        self.next = (0.4 - CHI - attention) * self.s + heard + attention * SOURCE
        self.next += self.random.uniform(-CHI, CHI)

    def advance(self):
        self.opinion = self.next


class PlainLearner(mesa.Agent):
    def __init__(self, model, means):
        super().__init__(model)
        self.means, self.log_belief = means, np.zeros(len(means))

    def decide(self):
        self.shared = self.log_belief - (self.random.gauss(0.3, 1) - self.means) ** 2 / 2

    def advance(self):
        pooled = sum(weight * other.shared for other, weight in self.heard)
        self.log_belief = pooled - pooled.max()


def plain_opinions(graph):
    parameters = opinion_parameters(len(graph)).tolist()
    return PlainModel(graph.normalized(0.6), PlainIndividual, *parameters)


def plain_learning(graph, n_hypotheses):
    return PlainModel(graph, PlainLearner, [np.linspace(-1, 1, n_hypotheses)] * len(graph))
