"""Planning and running a batch from the window, and keeping a batch's tables up to date with its projects."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.dialogs.notifier import Notifier
from app.jobs.queue import JobKind, JobQueue
from core.batch.aggregation import AggregatedResults, aggregate_results
from core.batch.execution import run_batch
from core.batch.item import BatchItem, BatchOutcome, OutcomeState
from core.batch.metadata_file import load_metadata_table, save_metadata_table
from core.batch.metadata_table import MetadataTable
from core.batch.output_directory import BatchOutputDirectory, DirectoryLockedError
from core.batch.planning import BatchInputs, plan_batch
from core.batch.preset import Preset
from core.batch.project_matching import ProjectMatch, match_projects
from core.utils.errors import CancelledError
from core.utils.progress import Progress

_PLAN_BATCH = JobKind("Listing the stacks")
_RUN_BATCH = JobKind("Starting")
_AGGREGATE = JobKind("Making the table")

type _CellEdits = dict[str, dict[str, str]]
"""Texts by project name, and then by column name."""


class BatchController(QObject):
    """Its jobs do not use the foreground queue, so the user can edit a project while a batch runs."""

    changed = Signal()
    _outcome_received = Signal(BatchOutcome)
    """Emitted on the job's thread."""

    def __init__(self, parent: QObject, notifier: Notifier) -> None:
        super().__init__(parent)
        self._notifier = notifier
        self.jobs = JobQueue(self)
        """Plans and runs the batch."""
        self.aggregation_jobs = JobQueue(self)
        """Rewrites the tables, also during a run and for output directories other than the current one."""
        self.inputs = BatchInputs(())
        self.output_directory: BatchOutputDirectory | None = None
        self.items: list[BatchItem] = []
        self.outcomes: dict[str, BatchOutcome] = {}
        self.results = AggregatedResults()
        self.metadata_table = MetadataTable()
        """The saved table, with the columns that the user has added since."""
        self._unsaved_edits: _CellEdits = {}
        """Replaced and never mutated, so that a job can hold it."""
        self._aggregation_request_counts: Counter[BatchOutputDirectory] = Counter()
        self.jobs.failed.connect(self._on_job_failed)
        self.aggregation_jobs.failed.connect(self._on_aggregation_failed)
        self._outcome_received.connect(self._on_outcome_received)

    @property
    def is_running(self) -> bool:
        return self.jobs.running_kind is _RUN_BATCH

    def plan_items(self, inputs: BatchInputs, output_directory: BatchOutputDirectory | None) -> None:
        """Replace the batch by that of `inputs` and `output_directory`. `items` is empty until a job has listed it."""
        if output_directory != self.output_directory:
            self.metadata_table = MetadataTable()
            self._unsaved_edits = {}
        self.inputs = inputs
        self.output_directory = output_directory
        self.items = []
        self.outcomes = {}
        self.results = AggregatedResults()
        if output_directory:
            self.jobs.submit(_PLAN_BATCH, partial(_load_plan, inputs, output_directory), self._on_planned)
        self.changed.emit()

    def start_run(self, preset: Preset) -> None:
        """Segment each stack that is not done. Requires `output_directory`."""
        inputs = self.inputs
        output_directory = self.output_directory
        assert output_directory

        def run_items(progress: Progress) -> None:
            # Planning again detects the stacks that have been added or changed since.
            items = plan_batch(inputs, output_directory, progress)
            for outcome in run_batch(items, preset, output_directory, progress):
                self._outcome_received.emit(outcome)

        self.jobs.submit(_RUN_BATCH, run_items, lambda _: self._request_aggregation(output_directory))

    def get_metadata_cells(self, name: str) -> dict[str, str]:
        """Return the texts of the project `name` by column name, including edits that are not saved yet."""
        keys = self.results.metadata_keys.get(name) or [name]
        return self.metadata_table.get_text_cells(keys) | self._unsaved_edits.get(name, {})

    def set_metadata_cell(self, name: str, column_name: str, text: str) -> None:
        """Edit a cell of the project `name`, and queue the job that saves it. Requires `output_directory`."""
        assert self.output_directory
        row = self._unsaved_edits.get(name, {}) | {column_name: text.strip()}
        self._unsaved_edits = self._unsaved_edits | {name: row}
        self._request_aggregation(self.output_directory)
        self.changed.emit()

    def add_metadata_column(self, column_name: str) -> None:
        self._set_metadata_table(self.metadata_table, *self.metadata_table.column_names, column_name)
        self.changed.emit()

    def on_project_saved(self, project_path: Path) -> None:
        """Rewrite the tables of the batch that `project_path` belongs to, if there is one."""
        self._aggregate_if_batch(BatchOutputDirectory(project_path.absolute().parent))

    def close(self) -> None:
        """Cancel a run, and block until the running jobs have returned."""
        self.jobs.failed.disconnect()
        self.jobs.cancel()
        self.jobs.wait()
        self.aggregation_jobs.wait()

    def _set_metadata_table(self, table: MetadataTable, *column_names: str) -> None:
        """Store the rows of `table` with the distinct `column_names`."""
        self.metadata_table = replace(table, column_names=tuple(dict.fromkeys(column_names)))

    def _aggregate_if_batch(self, output_directory: BatchOutputDirectory | None) -> None:
        if output_directory and output_directory.is_batch:
            self._request_aggregation(output_directory)

    def _request_aggregation(self, output_directory: BatchOutputDirectory) -> None:
        """Queue a job that saves the unsaved edits and rewrites the tables of `output_directory`."""
        self._aggregation_request_counts[output_directory] += 1
        request_number = self._aggregation_request_counts[output_directory]
        edits = self._unsaved_edits if output_directory == self.output_directory else {}
        edited_table = MetadataTable(self.metadata_table.column_names, edits)

        def aggregate_unless_superseded(progress: Progress) -> tuple[AggregatedResults, MetadataTable] | None:
            # A later request includes these edits, so a series of quick edits rewrites the files only once more.
            if request_number < self._aggregation_request_counts[output_directory]:
                return None
            if edits:
                save_metadata_table(output_directory, load_metadata_table(output_directory).merge(edited_table))
            return aggregate_results(output_directory, progress), load_metadata_table(output_directory)

        on_success = partial(self._on_aggregated, output_directory, edits)
        self.aggregation_jobs.submit(_AGGREGATE, aggregate_unless_superseded, on_success)

    def _on_planned(self, plan: tuple[list[ProjectMatch], MetadataTable]) -> None:
        matches, saved_table = plan
        self.items = [match.item for match in matches]
        self._set_metadata_table(saved_table, *saved_table.column_names, *self.metadata_table.used_column_names)
        self.outcomes = {
            match.item.name: BatchOutcome(match.item.name, OutcomeState.SKIPPED)
            for match in matches
            if match.has_current_pixels and match.entry and not match.entry.problem
        }
        self.changed.emit()
        self._aggregate_if_batch(self.output_directory)

    def _on_outcome_received(self, outcome: BatchOutcome) -> None:
        if outcome.traceback:
            logging.getLogger(__name__).error("%s: %s", outcome.name, outcome.traceback)
        self.outcomes[outcome.name] = outcome
        self.changed.emit()

    def _on_aggregated(
        self,
        output_directory: BatchOutputDirectory,
        saved_edits: _CellEdits,
        job_result: tuple[AggregatedResults, MetadataTable] | None,
    ) -> None:
        if job_result is None:
            return
        results, saved_table = job_result
        if output_directory == self.output_directory:
            self.results = results
            self._set_metadata_table(saved_table, *self.metadata_table.column_names, *saved_table.column_names)
            if self._unsaved_edits is saved_edits:
                self._unsaved_edits = {}
            self.changed.emit()
        self._notifier.show_status(" ".join([f"Renewed the table in {output_directory.path}.", *results.warnings]))

    def _on_job_failed(self, error: Exception) -> None:
        if not isinstance(error, CancelledError):
            self._notifier.show_error(error)
        if self.items:
            # The stacks that were finished before the run ended belong in the tables.
            self._aggregate_if_batch(self.output_directory)

    def _on_aggregation_failed(self, error: Exception) -> None:
        if isinstance(error, DirectoryLockedError):
            self._notifier.show_status(str(error))
        else:
            self._notifier.show_error(error)


def _load_plan(
    inputs: BatchInputs, output_directory: BatchOutputDirectory, progress: Progress
) -> tuple[list[ProjectMatch], MetadataTable]:
    items = plan_batch(inputs, output_directory, progress)
    return match_projects(items, output_directory, progress).matches, load_metadata_table(output_directory)
