"""How many times faster `run(n)` is than a hand-written loop, and than a plain Mesa model."""

import time
from functools import partial

import numpy as np

from benchmarks import workloads
from benchmarks.harness import DATA, best_times, print_table
from benchmarks.plain_mesa import plain_learning, plain_opinions
from swaynet.models import thread_limit

HYPOTHESES = (2, 3, 10)


def steps_for(graph, n_blocks=4):
    """Return whole blocks of the signals that a model draws ahead, so that no run gets any free."""
    return n_blocks * max(2, 2**20 // len(graph))


def speedup(run, baseline, n_steps, n_baseline=None):
    """Return the ratio of the times of one step, after a first run that compiles."""
    run(2)
    n_baseline = n_baseline or n_steps
    ours, theirs = best_times(lambda: run(n_steps), lambda: baseline(n_baseline))
    return (theirs / n_baseline) / (ours / n_steps)


def per_step(runs, lengths):
    """Return the processor's time for one step of each run, on one thread."""
    with thread_limit(1):
        for run in runs:
            run(2)
        jobs = [lambda r=r, n=n: r(n) for r, n in zip(runs, lengths, strict=True)]
        return np.divide(best_times(*jobs, repeats=5, clock=time.process_time), lengths)


def graphs(sizes):
    for n in sizes:
        for kind in ("uniform", "heavy-tailed"):
            yield kind, workloads.network(kind, n)
        if n == 20 and DATA.exists():
            yield "Congress", workloads.network("Congress")


def pairs(graph):
    for size in HYPOTHESES:
        yield workloads.learning_model(graph, size), workloads.learning_loop(graph, size)
    yield workloads.opinion_model(graph), workloads.opinion_loop(graph)


def on_one_thread(model, n_steps):
    with thread_limit(1):
        model.run(n_steps)


def against_loops(sizes):
    for kind, graph in graphs(sizes):
        cells, n_steps = [], steps_for(graph)
        n_loop = min(n_steps, 10_000)
        for model, loop in pairs(graph):
            model.run(2)
            ours = (partial(job, n_steps) for job in (model.run, partial(on_one_thread, model)))
            shared, alone, theirs = best_times(*ours, partial(loop, n_loop))
            theirs *= n_steps / n_loop
            cells.append(f"{theirs / shared:.1f} ({theirs / alone:.1f})")
        yield kind, f"{len(graph):,}", *cells


def against_mesa():
    for n in (1000, 30_000):
        graph = workloads.network("uniform", n)
        plain = [*(plain_learning(graph, size) for size in HYPOTHESES), plain_opinions(graph)]
        ratios = (
            speedup(model.run, other.run, steps_for(graph), max(1, 10_000 // n))
            for (model, _), other in zip(pairs(graph), plain, strict=True)
        )
        yield f"{n:,}", *map(round, ratios)


def main(sizes=(20, 1000, 10_000, 100_000, 1_000_000)):
    columns = [*(f"{size} hypotheses" for size in HYPOTHESES), "Opinions"]
    title = "`run(n)` against the hand-written loop (on one thread in brackets)"
    print_table(title, ["Graph", "Agents", *columns], against_loops(sizes))
    print_table("`run(n)` against a plain Mesa model", ["Agents", *columns], against_mesa())


if __name__ == "__main__":
    main()
