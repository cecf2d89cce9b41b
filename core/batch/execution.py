"""Running a batch. A stack that fails is reported, and does not stop the others."""

import os
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from core.batch.item import BatchItem, BatchOutcome, OutcomeState
from core.batch.location import remove_directories
from core.batch.output_directory import SEQUENCE_POSITIONS_KEY, BatchOutputDirectory, SequencePosition
from core.batch.preset import Preset
from core.batch.project_matching import match_projects
from core.batch.resumption import Decision, decide_items, save_decisions
from core.batch.stack_record import save_record
from core.batch.state_migration import migrate_state
from core.batch.workers import ClusterPool, LocalPool, WorkerPool
from core.io.atomic import FileSignature
from core.utils.errors import ParameterError, VesselWallError
from core.utils.imports import suspend_garbage_collection
from core.utils.progress import Progress, ignore_progress

_PROGRESS_INTERVAL_S = 0.2
"""Also the longest delay of a cancellation, which the progress callback raises."""


def run_batch(
    items: Sequence[BatchItem],
    preset: Preset,
    output_directory: BatchOutputDirectory,
    progress: Progress = ignore_progress,
    *,
    overwrite: bool = False,
    worker_count: int | None = None,
    scheduler_address: str | None = None,
) -> Iterator[BatchOutcome]:
    """Segment `items` with `preset`, and yield the outcome of each as soon as it is known.

    An item whose project is current is skipped unless `overwrite` is true. `worker_count` limits the local processes,
    and defaults to the number of cores. With a `scheduler_address`, that Dask cluster does the work instead. Raises
    `DirectoryLockedError` if another process is writing to `output_directory`.
    """
    if worker_count is not None and worker_count < 1:
        raise ParameterError("worker_count", worker_count, "must be at least 1")
    with ExitStack() as exit_stack:
        # An unreachable cluster is reported before the directory is created.
        cluster_pool = exit_stack.enter_context(closing(ClusterPool(scheduler_address))) if scheduler_address else None
        exit_stack.enter_context(output_directory.lock())
        migrate_state(output_directory)
        batch_matches = match_projects(items, output_directory, progress)
        decisions = decide_items(batch_matches.matches, preset, output_directory, overwrite=overwrite)
        save_decisions(decisions, batch_matches, output_directory)
        _record_sequence_positions(output_directory, [decision.item for decision in decisions])
        yield from (decision.outcome for decision in decisions if decision.outcome)
        pool = cluster_pool or exit_stack.enter_context(closing(_create_local_pool(decisions, worker_count)))
        yield from _execute_items(decisions, preset, output_directory, pool, progress)


def _create_local_pool(decisions: Sequence[Decision], worker_count: int | None) -> LocalPool:
    items = [decision.item for decision in decisions if not decision.outcome]
    # The steps of a sequence run one after another, so together they occupy one worker.
    max_concurrency = len({item.sequence_name or item.name for item in items})
    return LocalPool(min(max_concurrency, worker_count or os.process_cpu_count() or 1))


def _record_sequence_positions(output_directory: BatchOutputDirectory, items: Sequence[BatchItem]) -> None:
    positions = output_directory.read_state(SEQUENCE_POSITIONS_KEY)
    for item in items:
        positions[item.name] = SequencePosition(sequence=item.sequence_name, step=item.step, time_s=item.time_s)
    output_directory.write_state(SEQUENCE_POSITIONS_KEY, positions)


def _execute_items(
    decisions: Sequence[Decision],
    preset: Preset,
    output_directory: BatchOutputDirectory,
    pool: WorkerPool,
    progress: Progress,
) -> Iterator[BatchOutcome]:
    """Run each of `decisions` that has no outcome on `pool`, each step of a sequence after its predecessor."""
    pending_decisions = [decision for decision in decisions if not decision.outcome]
    task_count = len(pending_decisions)
    # Sequences take longest, so they start first.
    pending_decisions.sort(key=lambda decision: not decision.item.sequence_name)
    current_items = [decision.item for decision in decisions if decision.outcome and not decision.outcome.error_message]
    running_decisions: dict[Future[BatchOutcome], Decision] = {}
    while pending_decisions or running_decisions:
        running_sequences = {decision.item.sequence_name for decision in running_decisions.values()}
        for decision in list(pending_decisions):
            item = decision.item
            if item.sequence_name and item.sequence_name in running_sequences:
                continue
            previous_project_path = _find_previous_project(item, current_items, output_directory)
            task = partial(_run_task, item, preset, output_directory, previous_project_path, decision.project_signature)
            future = pool.try_submit(task, item.info.byte_count if item.info else 0)
            if future is None:
                break
            pending_decisions.remove(decision)
            running_decisions[future] = decision
            running_sequences.add(item.sequence_name)

        done_count = task_count - len(pending_decisions) - len(running_decisions)
        progress(done_count / task_count, f"Finding the walls: {done_count} of {task_count} done")
        for future in wait(running_decisions, _PROGRESS_INTERVAL_S, FIRST_COMPLETED).done:
            decision = running_decisions.pop(future)
            outcome = _get_task_outcome(decision.item, future)
            if outcome.error_message:
                problem = remove_directories(
                    outcome.error_message, decision.item.source.path, output_directory.state_directory
                )
                save_record(output_directory, outcome.name, decision.record | {"problem": problem})
            else:
                current_items.append(decision.item)
            yield outcome


def _find_previous_project(
    item: BatchItem, current_items: Sequence[BatchItem], output_directory: BatchOutputDirectory
) -> Path | None:
    """Return the project of the nearest earlier step of the sequence of `item` that is among `current_items`."""
    earlier_items = [
        other for other in current_items if other.sequence_name == item.sequence_name and other.step < item.step
    ]
    if not earlier_items:
        return None
    return output_directory.get_project_path(max(earlier_items, key=lambda other: other.step).name)


def _get_task_outcome(item: BatchItem, future: Future[BatchOutcome]) -> BatchOutcome:
    # `_run_task` catches the errors of its stack, so a `future` without a result means that the worker has died.
    if cause := future.cancelled() or future.exception():
        message = f"Its worker stopped, perhaps for lack of memory ({cause!r})."
        return BatchOutcome(item.name, OutcomeState.FAILED, message)
    return future.result()


def _run_task(
    item: BatchItem,
    preset: Preset,
    output_directory: BatchOutputDirectory,
    previous_project_path: Path | None,
    replaced_signature: FileSignature | None,
) -> BatchOutcome:
    """Call `process_stack` in a worker. A worker has no log, so the outcome carries the traceback of a fault."""
    try:
        with suspend_garbage_collection():
            from core.batch.stack_task import process_stack

        summary = process_stack(item, preset, output_directory, previous_project_path, replaced_signature)
    except VesselWallError as error:
        return BatchOutcome(item.name, OutcomeState.FAILED, str(error))
    except Exception as error:
        message = f"That failed because of a fault in VesselWall ({error!r})."
        return BatchOutcome(item.name, OutcomeState.FAILED, message, traceback=traceback.format_exc())
    return BatchOutcome(item.name, OutcomeState.DONE, warnings=tuple(summary["warnings"]))
