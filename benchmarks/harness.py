"""Timing and printing, shared by the benchmarks."""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_times(*jobs, repeats=3, clock=time.perf_counter):
    """Return the least time of each job in seconds, running the jobs in turn."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for k, job in enumerate(jobs):
            start = clock()
            job()
            best[k] = min(best[k], clock() - start)
    return best


def time_and_peak(job):
    """Return a job's seconds on its second run, and the peak megabytes that its first allocates."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return best_times(job, repeats=1)[0], peak / 1e6


def print_table(title, columns, rows):
    """Print a Markdown table, each row as soon as ``rows`` yields it."""
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def run_studies(description, *studies):
    """Run the studies named on the command line, or all, each from the seed given or a new one."""
    by_name = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("studies", nargs="*", help=", ".join(by_name))
    parser.add_argument("--seed", type=int, default=time.time_ns() % 10**6)
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}")
    for name in arguments.studies or by_name:
        by_name[name](np.random.default_rng(arguments.seed))
