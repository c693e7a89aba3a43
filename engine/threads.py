"""Sharing the steps of a run among threads.

Each step is cut into chunks of rows. A thread claims chunks from its own share and then from the
others', so a thread that the system leaves waiting delays nobody. Numba's own thread pools are not
used: depending on the platform they abort after a fork, or when two models run at once.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from swaynet.equations import compiled

Board = NDArray[np.int64]  # Per step: the chunks claimed from each share, then those finished.

_limit: ContextVar[int] = ContextVar("thread_limit", default=numba.config.NUMBA_NUM_THREADS)
_give_way = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.intc()
)

_WORK_PER_THREAD = 100_000  # Multiplications below which waking a thread costs more than it saves.


@contextmanager
def thread_limit(n_threads: int) -> Iterator[None]:
    """Let models use at most ``n_threads`` threads within the block. Results do not depend on it.

    The default is the variable ``NUMBA_NUM_THREADS``, or else every core.
    """
    if n_threads < 1:
        raise ValueError(f"n_threads must be at least 1; got {n_threads}")
    token = _limit.set(int(n_threads))
    try:
        yield
    finally:
        _limit.reset(token)


def count_threads(work: int) -> int:
    """Return how many threads pay off for so many multiplications."""
    return max(1, min(_limit.get(), work // _WORK_PER_THREAD))


def run_in_lockstep(
    loop: Callable[..., None], n_threads: int, n_steps: int, *arguments: Any
) -> None:
    """Run ``loop(thread, board, *arguments)``, a kernel that uses `claim` and `finish`."""
    board = np.zeros((n_threads + 1, n_steps + 8), dtype=np.int64)  # A cache line between rows.
    for thread in range(1, n_threads):
        _pool().submit(loop, thread, board, *arguments)
    loop(0, board, *arguments)  # When it returns all is done: a late thread finds nothing to claim.


def run_each(job: Callable[[Any], Any], items: list, n_threads: int) -> list:
    """Return ``job(item)`` for each item, in no particular order."""
    waiting = iter(items)

    def work() -> list:
        return [job(item) for item in waiting]

    others = [_pool().submit(work) for _ in range(1, min(n_threads, len(items)))]
    try:
        results = work()
    finally:
        finished = [other.result() for other in others if not other.cancel()]
    return results + [result for part in finished for result in part]


@compiled
def claim(board: Board, thread: int, step: int, n_chunks: int) -> int:
    """Return a chunk of this step that no thread has taken, or -1."""
    n_threads = len(board) - 1
    if n_threads == 1:
        board[0, step] += 1
        return board[0, step] - 1 if board[0, step] <= n_chunks else -1
    for turn in range(n_threads):
        share = (thread + turn) % n_threads
        chunk = share * n_chunks // n_threads + _atomic_add(board[share], step, 1)
        if chunk < (share + 1) * n_chunks // n_threads:
            return chunk
    return -1


@compiled
def finish(board: Board, step: int, n_finished: int, n_chunks: int) -> None:
    """Report this thread's chunks, and wait until all chunks of the step are finished."""
    if len(board) > 2 and _atomic_add(board[-1], step, n_finished) + n_finished < n_chunks:
        looks = 0
        while _atomic_read(board[-1], step) < n_chunks:
            looks += 1
            if looks > 10_000:
                _give_way()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="swaynet")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, [arguments[1]])


@intrinsic
def _atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "acq_rel")

    return types.int64(array, types.intp, types.int64), generate


@intrinsic
def _atomic_read(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, types.intp), generate
