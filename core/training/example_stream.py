"""Training examples that worker processes generate while a network trains on them."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.pool import AsyncResult, Pool
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import torch
from torch import Tensor

type ExampleGenerator = Callable[[range], Sequence[Tensor]]
"""A picklable function from seeds to the fields of their examples, each of which has the example as its first axis."""

_POLL_INTERVAL_S = 0.05
_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True, kw_only=True)
class StreamParameters:
    """The workers and the buffer of an `ExampleStream`."""

    worker_count: int
    """The number of processes."""
    buffer_byte_count: int
    """The size of the ring buffer."""
    seeds_per_task: int = 8
    """The number of seeds whose examples a worker delivers at once."""
    tasks_per_worker: int = 4
    """The number of tasks that are queued or await collection, which lets the workers continue during a slow step."""
    worker_niceness: int = 10
    """The decrease of the workers' priority, so that they do not delay the training process."""
    start_timeout_s: float = 120
    """The longest wait for the first examples."""


class RingBuffer:
    """The latest examples, on `device`, in at most `byte_count` bytes."""

    def __init__(self, byte_count: int, device: str) -> None:
        self._byte_count = byte_count
        self._device = device
        self._fields: list[Tensor] = []
        self.added_count = 0

    def add_examples(self, fields: Sequence[Tensor]) -> None:
        """Copy the examples in `fields` over the oldest ones. The first call determines their shapes and types."""
        if not self._fields:
            capacity = max(1, self._byte_count // sum(tensor[0].nbytes for tensor in fields))
            self._fields = [tensor.new_empty((capacity, *tensor.shape[1:]), device=self._device) for tensor in fields]
        capacity = len(self._fields[0])
        count = min(len(fields[0]), capacity)
        indices = (self.added_count + torch.arange(count, device=self._device)) % capacity
        for stored, tensor in zip(self._fields, fields, strict=True):
            # A copy from pinned memory does not wait for the GPU.
            source = tensor.pin_memory() if stored.is_cuda and tensor.is_cpu else tensor
            stored[indices] = source[:count].to(self._device, non_blocking=True)
        self.added_count += count

    def sample_batch(self, batch_size: int) -> list[Tensor]:
        """Return the fields of `batch_size` examples, drawn with replacement."""
        stored_count = min(self.added_count, len(self._fields[0]))
        indices = torch.randint(stored_count, (batch_size,), device=self._device)
        return [stored.index_select(0, indices) for stored in self._fields]


class ExampleStream:
    """Batches from a `RingBuffer` that workers refill from consecutive seeds. `open_example_stream` creates one.

    Examples travel in temporary files, because shared memory may be small and a pipe is slow on a busy machine.
    """

    def __init__(
        self,
        pool: Pool,
        directory: Path,
        generate: ExampleGenerator,
        first_seed: int,
        device: str,
        parameters: StreamParameters,
    ) -> None:
        self._pool = pool
        self._directory = directory
        self._generate = generate
        self._parameters = parameters
        self.buffer = RingBuffer(parameters.buffer_byte_count, device)
        self.next_seed = first_seed
        """No worker has received this seed or a higher one."""
        self.sampled_count = 0
        self._failure_count = 0
        self._tasks = [self._submit_task() for _ in range(parameters.worker_count * parameters.tasks_per_worker)]

    def sample_batch(self, batch_size: int) -> list[Tensor]:
        """Return the fields of `batch_size` examples. Only the first call waits for the workers."""
        if not self.sampled_count:
            self._wait_for_examples(batch_size)
        self.sampled_count += batch_size
        # Workers that are faster than training idle, and leave the CPU to it.
        if self.buffer.added_count < self.sampled_count:
            self._collect_examples()
        return self.buffer.sample_batch(batch_size)

    def _wait_for_examples(self, example_count: int) -> None:
        timeout_s = self._parameters.start_timeout_s
        deadline_s = monotonic() + timeout_s
        while self.buffer.added_count < example_count:
            if monotonic() > deadline_s:
                raise TimeoutError(f"The workers generated fewer than {example_count} examples in {timeout_s:g} s.")
            if self._failure_count >= len(self._tasks) and not self.buffer.added_count:
                raise RuntimeError(f"The workers' first {self._failure_count} tasks failed.")
            sleep(_POLL_INTERVAL_S)
            self._collect_examples()

    def _collect_examples(self) -> None:
        """Move the examples of each finished task to the buffer, and replace the task. A failed task is logged."""
        for index, task in enumerate(self._tasks):
            if not task.ready():
                continue
            self._tasks[index] = self._submit_task()
            if task.successful():
                path = task.get()
                self.buffer.add_examples(torch.load(path, weights_only=True))
                path.unlink()
            else:
                self._failure_count += 1

    def _submit_task(self) -> AsyncResult[Path]:
        seeds = range(self.next_seed, self.next_seed + self._parameters.seeds_per_task)
        self.next_seed = seeds.stop

        def log_error(error: BaseException) -> None:
            traceback = None if self._failure_count else error
            logging.getLogger(__name__).warning("Skipped the seeds in %s: %r", seeds, error, exc_info=traceback)

        arguments = (self._generate, seeds, self._directory / f"{seeds.start}.pt")
        return self._pool.apply_async(_write_examples, arguments, error_callback=log_error)


@contextmanager
def open_example_stream(
    generate: ExampleGenerator, first_seed: int, device: str, parameters: StreamParameters
) -> Iterator[ExampleStream]:
    """Start the workers, yield a stream of their examples on `device`, and terminate them without waiting."""
    # The workers' libraries read these when they are imported, which is before any initializer runs.
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        pool = context.Pool(parameters.worker_count, _decrease_priority, (parameters.worker_niceness,))
        yield ExampleStream(stack.enter_context(pool), directory, generate, first_seed, device, parameters)


def _decrease_priority(niceness: int) -> None:
    # Windows has no niceness.
    if hasattr(os, "nice"):
        os.nice(niceness)


def _write_examples(generate: ExampleGenerator, seeds: range, path: Path) -> Path:
    torch.save([tensor.contiguous() for tensor in generate(seeds)], path)
    return path
