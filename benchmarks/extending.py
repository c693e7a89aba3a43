"""What stepping, recording, hooks and users' own strategies cost, beside a hand-written loop."""

from functools import partial

import numpy as np
from scipy import stats
from scipy.special import betaln

from benchmarks import workloads as w
from benchmarks.harness import print_table
from benchmarks.plain_mesa import plain_learning, plain_opinions
from benchmarks.simulation import per_step, speedup, steps_for
from swaynet.agents import (
    Beta,
    Bias,
    Categorical,
    Individual,
    Learner,
    Likelihood,
    LinearPooling,
    Pooling,
    Signal,
)
from swaynet.observers import BeliefObserver, OpinionObserver

CENTRES, SHAPES = np.array([-1.0, 0, 1]), np.array([2.0, 3, 4])
TABLE = np.array([[0.5, 0.3, 0.2], [0.3, 0.4, 0.3], [0.2, 0.3, 0.5]])


class Cautious(Individual):
    def next_opinion(self):
        return 0.5 * (self.opinion + super().next_opinion())


class Liar(Learner):
    def share(self, log_belief):
        return log_belief[::-1]


def extremity(opinion, expectation, source):
    return np.abs(opinion * source)


def cautious(weights, log_shared):
    return 0.5 * (log_shared + weights @ log_shared)


def ratios(densities):
    return (densities[1:] - densities[0]).T.copy()


def laplace_evidence(rng, size):
    return ratios(-np.abs(rng.normal(0.3, 1, size) - CENTRES[:, None]))


def uniform_evidence(rng, size):
    return ratios(-((rng.random(size) - CENTRES[:, None]) ** 2) / 2)


def beta_evidence(rng, size):
    terms = np.stack([SHAPES[1:] - SHAPES[0], betaln(2, SHAPES[0]) - betaln(2, SHAPES[1:])])
    return np.stack([np.log(1 - rng.beta(2, 3, size)), np.ones(size)]).T @ terms


def categorical_evidence(rng, size):
    level = rng.random(size)
    return ratios(np.log(TABLE)).take((level > 0.3).view(np.int8) + (level > 0.7), axis=0)


def linear(weights, shared):
    """Pool linearly without underflow, which takes an exponential per edge."""
    heard, starts = w.normalised(shared).take(weights.indices, axis=1), weights.indptr[:-1]
    top = np.maximum.reduceat(heard, starts, axis=1)
    heard -= np.repeat(top, np.diff(weights.indptr), axis=1)
    terms = np.exp(np.maximum(heard, -700)) * weights.data
    return ratios(top + np.log(np.add.reduceat(terms, starts, axis=1)))


def stepping(model):
    return lambda n_steps: [model.step() for _ in range(n_steps)]


def recording(model, observer):
    def run(n_steps):
        model.observers.clear()
        model.observe(observer())
        model.run(n_steps)

    return run


def cases(graph):
    learning, loop = partial(w.learning_model, graph), partial(w.learning_loop, graph)
    opinions, opinion_loop = partial(w.opinion_model, graph), partial(w.opinion_loop, graph)
    for size in (2, 10):
        yield f"`step()` in a loop, {size} hypotheses", stepping(learning(size)), loop(size)
    yield "`step()` in a loop, opinions", stepping(opinions()), opinion_loop()
    for size in (2, 10):
        ours = recording(learning(size), BeliefObserver)
        yield f"Recording every step, {size} hypotheses", ours, loop(size, record=True)
    ours = recording(opinions(), OpinionObserver)
    yield "Recording every step, opinions", ours, opinion_loop(record=True)
    yield "Own bias", opinions(bias=partial(Bias, extremity)).run, opinion_loop(extremity)
    laplace = Likelihood(lambda signal, centre: -np.abs(signal - centre), centre=CENTRES)
    yield "Own likelihood", learning(3, likelihood=laplace).run, loop(3, laplace_evidence)
    uniform = Signal(lambda rng, steps, n: rng.random((len(steps), n)))
    yield "Own signal", learning(3, truth=uniform).run, loop(3, uniform_evidence)
    yield "Own pooling", learning(3, pooling=Pooling(cautious)).run, loop(3, pool=cautious)
    ours = learning(3, likelihood=Beta(2, SHAPES), truth=stats.beta(2, 3)).run
    yield "`Beta`", ours, loop(3, beta_evidence)
    truth = stats.rv_discrete(values=(range(3), TABLE[1]))
    ours = learning(3, likelihood=Categorical(TABLE), truth=truth).run
    yield "`Categorical`", ours, loop(3, categorical_evidence)
    yield "`LinearPooling`", learning(3, pooling=LinearPooling()).run, loop(3, pool=linear)


def against_loops(sizes):
    graphs = [w.network("uniform", n) for n in sizes]
    for row in zip(*map(cases, graphs), strict=True):
        timed = zip(row, graphs, strict=True)
        yield row[0][0], *(speedup(ours, loop, steps_for(g, 2)) for (_, ours, loop), g in timed)


def hooks():
    graph = w.network("uniform", 30_000)
    few = w.opinion_model(graph, Cautious, 0.01), w.learning_model(graph, 3, Liar, 0.01)
    every = w.opinion_model(graph, Cautious, 1), w.learning_model(graph, 3, Liar, 1)
    loops = w.opinion_loop(graph), w.learning_loop(graph, 3)
    plain = plain_opinions(graph), plain_learning(graph, 3)
    for k, hook in enumerate(["`next_opinion`", "`share`"]):
        yield (
            hook,
            speedup(few[k].run, loops[k], steps_for(graph)),
            speedup(every[k].run, plain[k].run, 2),
        )


def on_one_thread(sizes):
    truth = stats.rv_discrete(values=(range(3), TABLE[1]))
    for n in sizes:
        graph = w.network("uniform", n)
        categorical = w.learning_model(graph, 3, likelihood=Categorical(TABLE), truth=truth)
        pairs = [
            (w.opinion_loop(graph), w.opinion_model(graph).run),
            (w.learning_loop(graph, 3, categorical_evidence), categorical.run),
        ]
        yield f"{n:,}", *(np.divide(*per_step(pair, [steps_for(graph, 2)] * 2)) for pair in pairs)


def main(sizes=(1000, 10_000, 100_000)):
    title = "Other work, against the hand-written loop doing the same"
    print_table(title, ["Work", *(f"{n:,} agents" for n in sizes)], against_loops(sizes))
    columns = ["Hook", "1% override it, against the loop", "All do, against plain Mesa"]
    alone = on_one_thread((*sizes, 400_000))
    print_table("On one thread", ["Agents", "Opinions", "`Categorical`"], alone)
    print_table("Plain hooks among 30,000 agents", columns, hooks())


if __name__ == "__main__":
    main()
