"""Editing the selected segment: point constraints, accepted and excluded sections, and the centerline."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject

from app.controllers.common import precompute_measurements
from app.dialogs.notifier import Notifier
from app.jobs.queue import JobKind, JobQueue
from app.state.display_state import DisplayState
from app.state.project_state import ProjectState
from app.worker.process import Worker
from app.worker.tasks import AddPointConstraint
from core.domain.edits import PointConstraint
from core.domain.enums import SectionFlag
from core.domain.project import Project
from core.editing.centerline import move_control_point
from core.editing.sections import set_sections_accepted, set_sections_excluded
from core.measurement.sections import find_low_confidence_sections
from core.utils.arrays import Floats
from core.utils.progress import Progress

_POINT_CONSTRAINT = JobKind("Correcting", shows_progress=False)


class EditController(QObject):
    def __init__(
        self, state: ProjectState, display: DisplayState, jobs: JobQueue, worker: Worker, notifier: Notifier
    ) -> None:
        super().__init__(state)
        self._state = state
        self._display = display
        self._jobs = jobs
        self._worker = worker
        self._notifier = notifier
        jobs.failed.connect(self._on_job_failed)

    def add_point_constraint(self, constraint: PointConstraint) -> None:
        """Solve the selected segment again around `constraint`, after any constraints that are still being solved."""
        segment = self._state.selected_segment
        if not segment or self._jobs.running_kind not in (None, _POINT_CONSTRAINT):
            self._erase_gesture()
            return
        work = partial(self._solve_constraint, segment.id, constraint)
        self._jobs.submit(_POINT_CONSTRAINT, work, partial(self._state.commit_project, "a pin"))

    def has_flag_in_selection(self, flag: SectionFlag) -> bool:
        """Return whether all selected sections have `flag`."""
        segment = self._display.displayed_segment
        return bool(segment and segment.has_flag(flag)[self._display.selection].all())

    def toggle_accepted(self) -> None:
        segment = self._state.selected_segment
        assert segment
        is_accepted = not self.has_flag_in_selection(SectionFlag.ACCEPTED)
        project = self._state.snapshot.project
        segment, annotations = set_sections_accepted(
            segment, project.annotations, self._display.selection, is_accepted=is_accepted
        )
        project = replace(project.with_segment(segment), annotations=annotations)
        self._state.commit_project("accepting" if is_accepted else "withdrawing", project)

    def toggle_excluded(self) -> None:
        segment = self._state.selected_segment
        assert segment
        is_excluded = not self.has_flag_in_selection(SectionFlag.EXCLUDED)
        segment = set_sections_excluded(segment, self._display.selection, is_excluded=is_excluded)
        project = self._state.snapshot.project.with_segment(segment)
        self._state.commit_project("excluding" if is_excluded else "including", project)

    def move_control_point(self, index: int, target_um: Floats, hidden_axis: int) -> None:
        """Move the centerline's control point `index` to `target_um`, in a view along `hidden_axis`."""
        segment = self._state.selected_segment
        if not segment or self._jobs.is_busy:
            self._erase_gesture()
            return
        segment = move_control_point(segment, index, target_um, hidden_axis)
        self._state.commit_project("moving the path", self._state.snapshot.project.with_segment(segment))

    def show_next_low_confidence_section(self) -> None:
        """Go to the worst section of the next low-confidence interval, cyclically."""
        segment = self._display.displayed_segment
        sections = find_low_confidence_sections(segment) if segment else []
        if not sections:
            self._notifier.show_status("No section is doubtful")
            return
        later_sections = [section for section in sections if section > self._display.section]
        self._display.set_section((later_sections or sections)[0])

    def _solve_constraint(self, segment_id: int, constraint: PointConstraint, progress: Progress) -> Project:
        """Runs on the job's thread. It reads the project only now, so that it includes the earlier constraints."""
        project = self._state.snapshot.project
        segment = project.get_segment(segment_id)
        task = AddPointConstraint(segment, constraint, project.annotations)
        config = project.get_run_config(segment.run_id)
        on_section = self._display.constraint_solved.emit
        segment, annotations = self._worker.run(task, project.stack, config, progress, on_section)
        return precompute_measurements(replace(project.with_segment(segment), annotations=annotations))

    def _on_job_failed(self) -> None:
        self._jobs.discard_pending(_POINT_CONSTRAINT)

    def _erase_gesture(self) -> None:
        """Redraw the views, which have already drawn the edit that is being ignored."""
        self._display.redraw_scheduler.draw_all()
