"""Sharing the steps of a run among threads.

Each round is cut into chunks of rows. A thread claims chunks from its own share and then from the
others', so a thread that the system leaves waiting delays nobody. Numba's own thread pools are not
used: depending on the platform they abort after a fork, or when two models run at once.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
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

# Per round: the chunks claimed from each share, then those finished. Its very last entry says that
# a thread has failed. A thread that works alone has an empty one.
Board = NDArray[np.int64]

_limit: ContextVar[int] = ContextVar("thread_limit", default=numba.config.NUMBA_NUM_THREADS)
_give_way = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.intc()
)

ALONE = np.zeros((0, 0), dtype=np.int64)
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
    loop: Callable[..., None], n_threads: int, n_rounds: int, *arguments: Any
) -> None:
    """Run ``loop(thread, board, *arguments)``, a kernel that uses `claim` and `finish`."""
    if n_threads == 1:
        return loop(0, ALONE, *arguments)
    board = np.zeros((n_threads + 1, n_rounds + 8), dtype=np.int64)  # A cache line between rows.
    errors = []

    def work(thread: int) -> None:
        try:
            loop(thread, board, *arguments)
        except BaseException as error:
            errors.append(error)
            board[-1, -1] = 1

    others = [_pool().submit(work, thread) for thread in range(1, n_threads)]
    work(0)  # Unless it fails, all is then done: a late thread finds nothing to claim.
    if errors:
        wait([other for other in others if not other.cancel()])
        raise errors[0]
    return None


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
def claim(board: Board, thread: int, turn: int, n_chunks: int) -> int:
    """Return a chunk of round ``turn`` that no thread has taken, or else ``n_chunks``."""
    n_threads = len(board) - 1
    for k in range(n_threads):
        share = (thread + k) % n_threads
        chunk = share * n_chunks // n_threads + _atomic_add(board[share], turn, 1)
        if chunk < (share + 1) * n_chunks // n_threads:
            return chunk
    return n_chunks


@compiled
def finish(board: Board, turn: int, n_finished: int, n_chunks: int) -> bool:
    """Report this thread's chunks, wait for all those of the round, and say if none has failed."""
    looks, n_finished = 0, n_finished + _atomic_add(board[-1], turn, n_finished)
    while n_finished < n_chunks:
        looks, n_finished = looks + 1, _atomic_read(board[-1], turn)
        if looks > 10_000:
            if _atomic_read(board[-1], board.shape[1] - 1):
                return False
            _give_way()
    return True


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
