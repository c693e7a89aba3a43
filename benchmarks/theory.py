"""Time and memory of the rest of the simulation side: limits, measures, rules and checkpoints."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import norm

from benchmarks import workloads as w
from benchmarks.harness import print_table, time_and_peak
from swaynet import agents, observers
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import weak_graph


def cases(n, folder):
    graph, first = w.network("uniform", n), np.linspace(-1, 1, n)
    weak = weak_graph([n // 10] * 2, [n - n // 5], 10 / n, density=100 / n, rng=1)
    for pooling in (agents.LogLinearPooling(), agents.LinearPooling()):
        model = SocialLearningModel(weak, pooling)
        model.add(
            agents.Learner, weak.labels, likelihood=agents.Gaussian([-1, 0, 1]), truth=norm(first)
        )
        yield f"`limit()`, {type(pooling).__name__}", model.limit
    yield "`steady_state()`", OpinionModel.friedkin_johnsen(graph, first, 0.9).steady_state
    for given in [
        {"learning": agents.AdaptiveLearning(0.1)},
        {"sharing": agents.PartialSharing(1)},
    ]:
        name = type(*given.values()).__name__
        yield f"100 steps, {name}", partial(w.learning_model(graph, 3, **given).run, 100)
    for rule in (agents.HegselmannKrause(0.4), agents.Deffuant(0.4), agents.Voter()):
        model = OpinionModel(graph, rule)
        model.add(agents.Individual, graph.labels, opinion=first)
        yield f"100 steps, {type(rule).__name__}", partial(model.run, 100)
    model = w.opinion_model(graph)
    polls, agent = model.observe(observers.OpinionObserver()), model.agent(0)
    model.run(100)
    record, _ = polls.data.opinion, model.observers.clear()
    yield "`follow`, and the step after it", lambda: (agent.follow(1, 1e-3), model.step())
    for measure in (observers.polarization, observers.count_clusters, observers.consensus_time):
        yield f"`{measure.__name__}` of 100 steps", partial(measure, record)
    yield "`disagreement` of 100 steps", partial(observers.disagreement, record, graph)

    def checkpoint():
        observers.run_with_checkpoints(model, 1, Path(tempfile.mkdtemp(dir=folder), "run.nc"))

    yield "`run_with_checkpoints`, one save", checkpoint


def main():
    with tempfile.TemporaryDirectory() as folder:
        pairs = zip(cases(10_000, folder), cases(100_000, folder), strict=True)
        rows = ((name, *time_and_peak(job), *time_and_peak(big)) for (name, job), (_, big) in pairs)
        columns = ["Work", "10,000 agents: seconds", "MB", "100,000: seconds", "MB"]
        print_table("Limits, rules, measures and checkpoints", columns, rows)


if __name__ == "__main__":
    main()
