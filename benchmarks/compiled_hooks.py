"""Users' compiled hooks, against the same rules indexed by hand in Numba, in NumPy and in Mesa."""

import os
import subprocess
import sys
import tempfile

import mesa
import numba
import numpy as np

from benchmarks import workloads as w
from benchmarks.harness import best_times, print_table
from benchmarks.plain_mesa import PlainLearner, PlainModel
from benchmarks.simulation import per_step
from swaynet.agents import Individual, Learner, OpinionRule, compiled
from swaynet.models import OpinionModel

CONFIDENCE, THRESHOLD, LIARS, MEANS = 0.3, 0.1, 0.1, np.array([-1.0, 0, 1])


class Picky(Individual):
    confidence: float = CONFIDENCE

    @compiled
    def next_opinion(self):
        total, count = self.opinion, 1
        for other in self.neighbors:
            if abs(other.opinion - self.opinion) < self.confidence:
                total, count = total + other.opinion, count + 1
        return total / count


class Assimilating(Individual):
    """Dandekar's biased assimilation with a bias of 2, on opinions from -1 to 1."""

    inertia: float = 1.0

    @compiled
    def next_opinion(self):
        return assimilated(self.opinion, self.expectation, self.inertia)


class Following(Individual):
    threshold: float = THRESHOLD

    @compiled
    def next_opinion(self):
        return 1.0 if self.expectation > self.threshold else -1.0


class Liar(Learner):
    @compiled
    def share(self, log_belief):
        return log_belief[::-1]


@compiled
def assimilated(opinion, expectation, inertia):
    x, support = (1 + opinion) / 2, (1 + expectation) / 2
    pro, con = x * x * support, (1 - x) * (1 - x) * (1 - support)
    return 2 * (inertia * x + pro) / (inertia + pro + con) - 1


@compiled
def following(opinion, expectation, threshold):
    return 2.0 * (expectation > threshold) - 1


def first_opinions(graph):
    return np.random.default_rng(1).uniform(-1, 1, len(graph))


def model_of(graph, *classes, order="together"):
    model, first = OpinionModel(graph, order=order, rng=1), first_opinions(graph)
    for k, cls in enumerate(classes):
        model.add(cls, graph.labels[k :: len(classes)], opinion=first[k :: len(classes)])
    return model


def unsigned(graph):
    matrix = graph.weights
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


@numba.njit(error_model="numpy")
def picky_by_hand(starts, speakers, weights, x, confidence, n_steps):
    new = np.empty_like(x)
    for _ in range(n_steps):
        for i in range(len(x)):
            total, count = x[i], 1
            for edge in range(starts[i], starts[i + 1]):
                if abs(x[speakers[edge]] - x[i]) < confidence[i]:
                    total, count = total + x[speakers[edge]], count + 1
            new[i] = total / count
        x, new = new, x


def by_hand(respond):
    @numba.njit(error_model="numpy")
    def loop(starts, speakers, weights, x, parameter, n_steps):
        new = np.empty_like(x)
        for _ in range(n_steps):
            for i in range(len(x)):
                heard = 0.0
                for edge in range(starts[i], starts[i + 1]):
                    heard += weights[edge] * x[speakers[edge]]
                new[i] = respond(x[i], heard, parameter[i])
            x, new = new, x

    return loop


@numba.njit(error_model="numpy")
def liars_by_hand(starts, speakers, weights, n_liars, rng, n_steps):
    n = len(starts) - 1
    ratios, own, told = np.zeros((n, 2)), np.zeros((n, 2)), np.zeros((n, 2))
    for _ in range(n_steps):
        for i in range(n):
            signal = rng.standard_normal() + 0.3
            a, b = ratios[i, 0] + signal + 0.5, ratios[i, 1] + 2 * signal
            own[i, 0], own[i, 1] = a, b
            told[i, 0], told[i, 1] = (a - b, -b) if i < n_liars else (a, b)
        for i in range(n):
            a = b = 0.0
            for edge in range(starts[i], starts[i + 1]):
                j = speakers[edge]
                a += weights[edge] * (own[j, 0] if j == i else told[j, 0])
                b += weights[edge] * (own[j, 1] if j == i else told[j, 1])
            ratios[i, 0], ratios[i, 1] = a, b


def picky_in_numpy(graph):
    matrix, n = graph.weights, len(graph)
    speakers, degrees = matrix.indices.astype(np.intp), np.diff(matrix.indptr)

    def step(x):
        heard = x.take(speakers)
        near = np.abs(heard - x.repeat(degrees)) < CONFIDENCE
        count = np.add.reduceat(near, matrix.indptr[:-1], dtype=np.int32)
        return (x + np.add.reduceat(heard * near, matrix.indptr[:-1]))[:n] / (1 + count)

    return step


def repeated(step, x):
    def run(n_steps):
        nonlocal x
        for _ in range(n_steps):
            x = step(x)

    return run


class PlainAgent(mesa.Agent):
    def __init__(self, model, opinion):
        super().__init__(model)
        self.opinion = opinion

    def advance(self):
        self.opinion = self.next


class PlainPicky(PlainAgent):
    def decide(self):
        near = [o.opinion for o, _ in self.heard if abs(o.opinion - self.opinion) < CONFIDENCE]
        self.next = (self.opinion + sum(near)) / (1 + len(near))


def plain_class(respond, parameter):
    class Responding(PlainAgent):
        def decide(self):
            heard = sum(weight * other.opinion for other, weight in self.heard)
            self.next = respond(self.opinion, heard, parameter)

    return Responding


class PlainLiar(PlainLearner):
    def decide(self):
        super().decide()
        self.shared = self.shared[::-1] if self.unique_id <= self.model.n_liars else self.shared


BY_HAND = {assimilated: by_hand(assimilated), following: by_hand(following)}


def versions(graph):
    """Yield each rule's name, and its runs: as a hook, by hand, in NumPy and in Mesa."""
    edges, x, n = unsigned(graph), first_opinions(graph), len(graph)

    def indexed(loop, parameter):
        own, values = x.copy(), np.full(n, parameter)
        return lambda n_steps: loop(*edges, own, values, n_steps)

    others = indexed(picky_by_hand, CONFIDENCE), repeated(picky_in_numpy(graph), x)
    plain = PlainModel(graph, PlainPicky, x.tolist())
    yield "Bounded confidence", model_of(graph, Picky).run, *others, plain.run
    for name, cls, respond, value in [
        ("Biased assimilation", Assimilating, assimilated, 1.0),
        ("Threshold", Following, following, THRESHOLD),
    ]:
        arrays = repeated(lambda x, f=respond, v=value: f(x, graph.weights @ x, v), x)
        plain = PlainModel(graph, plain_class(respond, value), x.tolist())
        yield name, model_of(graph, cls).run, indexed(BY_HAND[respond], value), arrays, plain.run

    n_liars, rng = int(LIARS * n), np.random.default_rng(1)
    own_weight = graph.weights.diagonal()[:n_liars, None]

    def pool(weights, shared):
        own = shared[:n_liars].copy()
        shared[:n_liars] = own @ [[1.0, 0], [-1, -1]]
        pooled = weights @ shared
        pooled[:n_liars] += own_weight * (own - shared[:n_liars])
        return pooled

    plain = PlainModel(graph, PlainLiar, [MEANS] * n)
    plain.n_liars = n_liars
    yield (
        "One liar in ten",
        w.learning_model(graph, 3, Liar, LIARS).run,
        lambda n_steps: liars_by_hand(*edges, n_liars, rng, n_steps),
        w.learning_loop(graph, 3, pool=pool),
        plain.run,
    )


def against_others(sizes):
    for n in sizes:
        n_steps = 2**22 // n
        for name, *runs in versions(w.network("uniform", n)):
            hook, *others = per_step(runs, [n_steps, n_steps, n_steps // 4, 1])
            ours, arrays = best_times(
                lambda r=runs, k=n_steps: r[0](k), lambda r=runs, k=n_steps: r[2](k)
            )
            indexed, numpy, plain = np.divide(others, hook)
            yield name, f"{n:,}", n / hook / 1e6, indexed, numpy, arrays / ours, round(plain)


def variant(factor):
    class Variant(Picky):
        @compiled
        def next_opinion(self):
            total, count = self.opinion, 1
            for other in self.neighbors:
                if abs(other.opinion - self.opinion) < factor * self.confidence:
                    total, count = total + other.opinion, count + 1
            return total / count

    return Variant


def mixed(graph, order):
    classes = [variant(factor) for factor in (1.0, 0.9, 1.1)]
    runs = model_of(graph, *classes, order=order).run, model_of(graph, classes[0], order=order).run
    return float(np.divide(*per_step(runs, [2**21 // len(graph)] * 2)))


def on_arrays(graph):
    def smooth(opinions, before, edges, rng, rate):
        opinions += rate * (graph.weights @ before - before)

    model = OpinionModel(graph, OpinionRule(smooth, rate=0.1))
    model.add(Individual, graph.labels, opinion=(x := first_opinions(graph)))
    before, rate = x.copy(), np.full(len(x), 0.1)
    alone = repeated(lambda _: smooth(x, before, None, None, rate), None)
    return float(np.divide(*per_step([model.run, alone], [2**22 // len(graph)] * 2)))


SCRIPT = """
import time
from benchmarks import compiled_hooks as hooks, workloads
graph = workloads.network("uniform", 100)
for cls in hooks.Picky, hooks.variant(0.5):
    model, start = hooks.model_of(graph, cls), time.process_time()
    model.run(10)
    print(time.process_time() - start)
"""


def compiling():
    with tempfile.TemporaryDirectory() as folder:
        for cache in ("Empty", "Filled"):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)
            yield cache, *map(float, printed.split())


def main(sizes=(1000, 10_000, 100_000)):
    columns = ["Million updates a second", "Numba by hand", "NumPy", "NumPy, all threads", "Mesa"]
    print_table("Times faster than", ["Hook", "Agents", *columns], against_others(sizes))
    graphs = [w.network("uniform", n) for n in sizes]
    rows = [
        ("Three classes, together, over one", lambda graph: mixed(graph, "together")),
        ("Three classes, in random order, over one", lambda graph: mixed(graph, "random")),
        ("A rule on whole arrays, over its function alone", on_arrays),
    ]
    costs = ((name, *map(cost, graphs)) for name, cost in rows)
    print_table("Time", ["Work", *(f"{n:,} agents" for n in sizes)], costs)
    print_table("Seconds of a first run", ["Cache", "First hook", "Another"], compiling())


if __name__ == "__main__":
    main()
