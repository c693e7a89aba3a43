"""Timing and printing, shared by the benchmarks."""

import time
import tracemalloc
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_times(*jobs, repeats=3):
    """Return the least wall time of each job in seconds, running the jobs in turn."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for k, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[k] = min(best[k], time.perf_counter() - start)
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
