"""Running trials in batches, here or on an executor."""

import copy
import time
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from swaynet.experiments.sweeps.grid import Grid
from swaynet.models import thread_limit

BATCH_SECONDS = 0.2  # Long enough to hide the cost of sending a batch, and little to lose.
LARGEST_BATCH = 500
FEWEST_IN_FLIGHT, MOST_IN_FLIGHT = 8, 4096  # Batches.


class Failure(NamedTuple):
    """What a trial raised, as text, since not every exception can leave its process."""

    error: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Describe an exception."""
        summary = f"{type(error).__name__}: {error}"
        return cls(summary, "".join(traceback.format_exception(error)))


class Plan(NamedTuple):
    """A sweep. Its trial number ``point * replicates + replicate`` decides a trial's seed."""

    trial: Callable[..., Any]
    grid: Grid
    replicates: int
    seed: int


class _Batch:
    """Some trials to send to a worker. It is opaque, so that Dask does not read it as a graph."""

    def __init__(self, plan: Plan, numbers: list[int]) -> None:
        self.trial, self.seed = plan.trial, plan.seed
        self.keys = [divmod(number, plan.replicates) for number in numbers]
        self.points = {point: plan.grid[point] for point, _ in self.keys}
        self.token = uuid.uuid4()  # Dask would otherwise reuse the outcome of an equal batch.


def run_trials(
    plan: Plan, numbers: Iterator[int], n_trials: int, executor: Executor | None
) -> Generator[tuple[int, Any], None, None]:
    """Yield each trial's number with its result or its `Failure`, as they finish."""
    # Workers that are threads of this process share its limit, so it is held here throughout.
    with threadpool_limits(1), thread_limit(1):
        if executor is not None:
            yield from _distribute(plan, numbers, n_trials, executor)
            return
        for number in numbers:
            key = divmod(number, plan.replicates)
            yield number, _attempt(plan.trial, plan.grid[key[0]], plan.seed, key)


def _distribute(
    plan: Plan, numbers: Iterator[int], n_trials: int, executor: Executor
) -> Iterator[tuple[int, Any]]:
    """Keep enough batches in flight, each sized by how long the last one took.

    An executor does not tell how many workers it has. So more batches are sent while none comes
    back, and after that a few for each worker that has been seen at work.
    """
    flying: dict[Future, list[int]] = {}
    landed: SimpleQueue[Future] = SimpleQueue()
    returned: deque[int] = deque()  # Trials that a batch had no time for.
    size, window, busy, start = 1, FEWEST_IN_FLIGHT, 0.0, time.perf_counter()
    try:
        while n_trials:
            while len(flying) < min(window, MOST_IN_FLIGHT):
                chosen = [returned.popleft() for _ in range(min(size, len(returned)))]
                if not (chosen := chosen or list(islice(numbers, size))):
                    break
                future = _submit(executor, _Batch(plan, chosen))
                flying[future] = chosen
                future.add_done_callback(landed.put)
            try:
                chosen = flying.pop(future := landed.get(timeout=1))
            except Empty:
                window = min(2 * window, MOST_IN_FLIGHT)
                continue
            try:
                outcomes, seconds = future.result()
                size = max(1, min(int(BATCH_SECONDS / 2 / seconds), LARGEST_BATCH, 4 * size))
                busy += seconds * len(outcomes)
                window = max(window, int(4 * busy / (time.perf_counter() - start)))
            except (Exception, CancelledError) as error:
                outcomes = [Failure.of(error)] * len(chosen)
            returned.extend(chosen[len(outcomes) :])
            n_trials -= len(outcomes)
            yield from zip(chosen, outcomes, strict=False)
    finally:
        for future in flying:
            future.cancel()


def _submit(executor: Executor, batch: _Batch) -> Future:
    try:
        return executor.submit(_run_batch, batch)
    except BrokenExecutor as error:  # Batches that have already landed must still be kept.
        future: Future = Future()
        future.set_exception(error)
        return future


def _run_batch(batch: _Batch) -> tuple[list[Any], float]:
    """Return the outcomes of as many trials as there is time for, and their mean seconds."""
    outcomes = []
    with threadpool_limits(1), thread_limit(1):
        start = time.perf_counter()
        for key in batch.keys:
            outcomes.append(_attempt(batch.trial, batch.points[key[0]], batch.seed, key))
            if (elapsed := time.perf_counter() - start) > BATCH_SECONDS:
                break
    return outcomes, max(elapsed / len(outcomes), 1e-6)


def _attempt(
    trial: Callable[..., Any], parameters: dict[str, Any], seed: int, key: tuple[int, int]
) -> Any:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
    try:  # A trial that changes its arguments must not reach the next one, wherever it runs.
        return trial(**copy.deepcopy(parameters), rng=rng)
    except Exception as error:
        return Failure.of(error)
