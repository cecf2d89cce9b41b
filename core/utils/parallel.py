"""A parallel map on a shared thread pool.

The networks are too small for torch's intra-op parallelism to be efficient. A thread per item also keeps the cores busy
while the caller runs graph cuts.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

_THREAD_NAME_PREFIX = "map_parallel"
"""The prefix of the names of the pool's threads."""
_MAX_THREAD_COUNT = 6
"""Each thread needs memory for its item, and further threads would only contend for the GIL."""


@cache
def _get_executor() -> tuple[ThreadPoolExecutor | None, int]:
    """Return the shared executor and its thread count. The executor is None if torch is limited to one thread."""
    thread_count = min(torch.get_num_threads(), _MAX_THREAD_COUNT)
    if thread_count == 1:
        return None, 1
    return ThreadPoolExecutor(
        thread_count, _THREAD_NAME_PREFIX, initializer=_disable_intra_op_parallelism
    ), thread_count


def _disable_intra_op_parallelism() -> None:
    # A thread's first call to torch initializes its thread count from the process's, so that call must come first.
    torch.get_num_threads()
    torch.set_num_threads(1)


def map_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Apply `function` to `items` on the thread pool, and yield the results in order. Only a few are computed ahead."""
    executor, thread_count = _get_executor()
    # A nested call runs serially, because waiting for the pool from one of its own threads could deadlock.
    if executor is None or threading.current_thread().name.startswith(_THREAD_NAME_PREFIX):
        return map(function, items)
    return executor.map(function, items, buffersize=thread_count + 1)
