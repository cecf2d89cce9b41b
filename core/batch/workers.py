"""The pools that run a batch's tasks: local processes, or a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import psutil

from core.utils.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_TIMEOUT_S = 10
_CONNECT_TIMEOUT_MARGIN_S = 2


class WorkerPool(Protocol):
    def try_submit[T](self, task: Callable[[], T], image_byte_count: int) -> Future[T] | None:
        """Start the picklable `task`, whose stack has `image_byte_count` bytes. Return None if it must wait."""

    def close(self) -> None:
        """Release the workers without waiting for their tasks."""


@dataclass(frozen=True)
class MemoryParameters:
    """The estimate of a local worker's peak memory."""

    process_byte_count: float = 0.7e9
    """A process with its libraries, whether it is busy or idle."""
    image_size_factor: float = 3.5
    """What a running task needs in addition, as a multiple of the size of its stack."""


DEFAULT_MEMORY_PARAMETERS = MemoryParameters()


class _Submission(NamedTuple):
    future: Future[Any]
    image_byte_count: int


class LocalPool:
    """Starts processes on demand, up to `max_worker_count` and within the memory that is available at construction.

    Each process has a separate executor, because an executor fails all its tasks when one of its processes dies.
    """

    def __init__(self, max_worker_count: int, parameters: MemoryParameters = DEFAULT_MEMORY_PARAMETERS) -> None:
        self._parameters = parameters
        self._available_byte_count = get_available_byte_count()
        affordable_worker_count = int(self._available_byte_count / parameters.process_byte_count)
        self._max_worker_count = max(1, min(max_worker_count, affordable_worker_count))
        self._last_submissions: dict[ProcessPoolExecutor, _Submission] = {}

    def try_submit[T](self, task: Callable[[], T], image_byte_count: int) -> Future[T] | None:
        idle_executors = []
        running_byte_counts = []
        for executor, submission in self._last_submissions.items():
            if submission.future.done():
                idle_executors.append(executor)
            else:
                running_byte_counts.append(submission.image_byte_count)
        # A task always starts if no other is running, even if it exceeds the memory budget.
        if running_byte_counts and not self._has_capacity([*running_byte_counts, image_byte_count]):
            return None
        executor = idle_executors[0] if idle_executors else self._create_executor()
        try:
            future = executor.submit(task)
        except BrokenProcessPool:
            del self._last_submissions[executor]
            return self.try_submit(task, image_byte_count)
        self._last_submissions[executor] = _Submission(future, image_byte_count)
        return future

    def close(self) -> None:
        for executor in self._last_submissions:
            executor.terminate_workers()

    def _has_capacity(self, image_byte_counts: list[int]) -> bool:
        """Return whether a task for each of `image_byte_counts` can run at the same time."""
        task_count = len(image_byte_counts)
        process_count = max(task_count, len(self._last_submissions))
        required_byte_count = self._parameters.process_byte_count * process_count
        required_byte_count += self._parameters.image_size_factor * sum(image_byte_counts)
        return task_count <= self._max_worker_count and required_byte_count <= self._available_byte_count

    def _create_executor(self) -> ProcessPoolExecutor:
        thread_count = max(1, (os.process_cpu_count() or 1) // self._max_worker_count)
        return ProcessPoolExecutor(
            max_workers=1,
            mp_context=multiprocessing.get_context("spawn"),
            initializer=_initialize_worker,
            initargs=(thread_count,),
        )


def get_available_byte_count() -> float:
    """Return the available memory, or a lower cgroup limit, such as that of a container or a Slurm job."""
    limits = [float(psutil.virtual_memory().available)]
    with suppress(OSError):
        cgroup_name = Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip()
        cgroup_directory = Path("/sys/fs/cgroup", cgroup_name)
        for directory in (cgroup_directory, *cgroup_directory.parents):
            with suppress(OSError, ValueError):
                limits.append(float((directory / "memory.max").read_text()))
    return min(limits)


def _initialize_worker(thread_count: int) -> None:
    # torch reads this variable when it is imported, which the first task does.
    os.environ["OMP_NUM_THREADS"] = str(thread_count)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class ClusterPool:
    """Submits every task at once to the Dask scheduler at `address`, which reassigns those of a worker that dies."""

    def __init__(self, address: str) -> None:
        self._client = _connect_client(address)
        self._executor = self._client.get_executor(pure=False)

    def try_submit[T](self, task: Callable[[], T], image_byte_count: int) -> Future[T]:
        return self._executor.submit(task)

    def close(self) -> None:
        try:
            self._executor.shutdown(wait=False)
        finally:
            self._client.close()


def _connect_client(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A cluster needs Dask's distributed. Install VesselWall with the extra named cluster."
        ) from None
    client_future: Future[Client] = Future()

    def connect_in_thread() -> None:
        try:
            client_future.set_result(Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False))
        except Exception as error:
            client_future.set_exception(error)

    # Dask's timeout does not cover a port that accepts the connection and then never responds.
    threading.Thread(target=connect_in_thread, daemon=True).start()
    try:
        return client_future.result(_CONNECT_TIMEOUT_S + _CONNECT_TIMEOUT_MARGIN_S)
    except Exception as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
