"""Scaling, overhead and memory of sweeps: python -m benchmarks.sweeps."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil
from distributed import Client, LocalCluster

from benchmarks.harness import best_times, print_table
from swaynet.experiments import sweep
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.scenarios import sweep_winners

PAIR = InfluenceNetwork.from_matrix([[0.5, 0.5], [0.2, 0.8]])


def process_pool(stack, n_workers):
    return stack.enter_context(ProcessPoolExecutor(n_workers, get_context("spawn")))


def dask_cluster(stack, n_workers):
    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=n_workers,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    return stack.enter_context(Client(stack.enter_context(cluster))).get_executor()


def nothing(rng):
    return {"value": rng.random()}


def model_with_memory(rng):
    model = OpinionModel.degroot(PAIR, rng.uniform(-1, 1, 2))
    model.run(10)
    return {"MB": psutil.Process().memory_info().rss / 1e6}


def scaling(start):
    grid = {"n_left": 16, "left_links": 0.5, "steps": 400_000}
    job = partial(sweep, sweep_winners.trial, grid, 40, 1, progress=False)
    with ExitStack() as stack:
        executors = [start(stack, n_workers) for n_workers in (1, 2)]
        warm_up = partial(sweep, sweep_winners.trial, grid | {"steps": 10}, 16, 1, progress=False)
        pd.testing.assert_frame_equal(*map(warm_up, executors))
        one, two = best_times(*(partial(job, executor) for executor in executors), repeats=1)
        (idle,) = best_times(
            partial(sweep, nothing, {}, 20_000, 1, executors[1], progress=False), repeats=1
        )
    return one, two, one / two, 1e6 * idle / 20_000


def overhead():
    with tempfile.TemporaryDirectory() as folder:
        for n_trials in (10_000, 100_000):
            job = partial(sweep, nothing, {}, n_trials, 1, progress=False)
            saved = partial(job, checkpoint=Path(folder, str(n_trials)))
            times = best_times(job, saved, saved, repeats=1)
            yield f"{n_trials:,}", *(1e6 * seconds / n_trials for seconds in times)


def memory():
    used = sweep(model_with_memory, {}, 10_000, 1, progress=False)["MB"]
    return [[f"{n:,}", used[n - 500 : n].max()] for n in (1000, 2000, 5000, 10_000)]


def main():
    starts = {"Process pool": process_pool, "Dask": dask_cluster}
    print_table(
        f"Two workers against one, on {os.cpu_count()} cores (target: 1.8)",
        ["Executor", "One worker, s", "Two, s", "Ratio", "Microseconds per empty trial"],
        ([name, *scaling(start)] for name, start in starts.items()),
    )
    print_table(
        "Microseconds per empty trial, in one process",
        ["Trials", "Plain", "With a checkpoint", "Resuming"],
        overhead(),
    )
    print_table("Memory while each trial builds and runs a model", ["Trials", "MB"], memory())


if __name__ == "__main__":
    main()
