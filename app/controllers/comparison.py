"""Comparing the selected segment with labels or with another result."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.controllers.common import validate_draft
from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Dialogs
from app.jobs.debounced_job import DebouncedJob
from app.jobs.queue import OPEN_FILE, JobKind, JobQueue
from app.state.project_state import ProjectState
from app.widgets.messages import format_for_window
from core.domain.stack import Stack
from core.io.labels_file import read_ground_truth
from core.io.project_file import is_project, load_project
from core.metrics.reference import Reference
from core.utils.errors import InputError, VesselWallError
from core.utils.progress import Progress

_VOXELIZE = JobKind("Starting")


class ComparisonController(QObject):
    changed = Signal()

    def __init__(self, state: ProjectState, jobs: JobQueue, dialogs: Dialogs, notifier: Notifier) -> None:
        super().__init__(state)
        self._state = state
        self._jobs = jobs
        self._dialogs = dialogs
        self._notifier = notifier
        self.reference: Reference | None = None
        self.agreement: DebouncedJob[str] = DebouncedJob(self, delay_ms=200)
        self._reference_stack: Stack | None = None
        state.closing.connect(self.stop)
        state.snapshot_changed.connect(self._stop_if_stack_changed)
        state.segments_changed.connect(self._measure_agreement)

    @property
    def description(self) -> str:
        """The reference's name and its agreement with the selected segment."""
        if not self.reference:
            return ""
        error = self.agreement.error
        if self.agreement.is_busy:
            agreement = "Measuring the agreement…"
        elif isinstance(error, VesselWallError):
            agreement = format_for_window(error)
        elif error:
            agreement = "The agreement cannot be measured."
        else:
            agreement = self.agreement.result or ""
        return f"Green: {self.reference.name}.\n{agreement}".strip()

    def choose_file(self) -> None:
        if not validate_draft(self._state, self._notifier):
            return
        name_filter = "Labels, Fiji ROIs or a project (*.tif *.tiff *.png *.zip *.roi *.h5)"
        if path := self._dialogs.choose_file("Compare with", name_filter):
            work = partial(_load_reference, path, self._state.stack)
            self._jobs.submit(OPEN_FILE, work, self._set_reference)

    def use_selected_segment(self) -> None:
        """Keep the selected segment as the reference, to compare the result of another method or setting with it."""
        segment = self._state.selected_segment
        assert segment
        method = self._state.snapshot.project.runs[segment.run_id].settings.method
        work = partial(Reference.from_segments, f"the earlier walls of {method}", [segment], self._state.stack)
        self._jobs.submit(_VOXELIZE, work, self._set_reference)

    def stop(self) -> None:
        if self.reference:
            self._set_reference(None)

    def _stop_if_stack_changed(self) -> None:
        """A reference fits only the extent and the calibration that it was made for."""
        if self.reference and self._state.stack is not self._reference_stack:
            self.stop()

    def _set_reference(self, reference: Reference | None) -> None:
        self.reference = reference
        self._reference_stack = self._state.stack if reference else None
        self._measure_agreement()
        self.changed.emit()

    def _measure_agreement(self) -> None:
        segment = self._state.selected_segment
        if self.reference and segment:
            other_segments = [other for other in self._state.snapshot.project.segments if other.id != segment.id]
            work = partial(self.reference.describe_agreement, segment, self._state.stack, other_segments=other_segments)
            self.agreement.request(work)
        else:
            self.agreement.request(None)


def _load_reference(path: Path, stack: Stack, progress: Progress) -> Reference:
    """Read labels, or the segments of a project."""
    if not is_project(path):
        ground_truth = read_ground_truth(path, stack)
        return Reference(path.name, ground_truth.labels, ground_truth)
    project = load_project(path, progress)
    project.check_same_stack(stack)
    if not project.segments:
        raise InputError(f"{path.name} has no walls to compare with.")
    return Reference.from_segments(path.name, project.segments, stack, progress)
