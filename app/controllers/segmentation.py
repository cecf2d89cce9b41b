"""Finding, replacing and removing segments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer

from app.controllers.common import precompute_measurements, validate_draft
from app.dialogs.notifier import Notifier
from app.jobs.queue import JobKind, JobQueue
from app.state.display_state import DisplayState
from app.state.project_state import ProjectState
from app.state.snapshot import Snapshot
from app.worker.process import Worker
from app.worker.tasks import FindSegment, PreviewDiffusion
from core.domain.edits import Edits
from core.io.checkpoint_file import resolve_checkpoint
from core.utils.arrays import Pixels
from core.utils.progress import Progress

_SEARCH = JobKind("Finding the walls")
_PREVIEW_DIFFUSION = JobKind("Starting")
_WARM_UP_DELAY_MS = 200


class SegmentationController(QObject):
    def __init__(
        self, state: ProjectState, display: DisplayState, jobs: JobQueue, worker: Worker, notifier: Notifier
    ) -> None:
        super().__init__(state)
        self._state = state
        self._display = display
        self._jobs = jobs
        self._worker = worker
        self._notifier = notifier
        self._warm_up_timer = QTimer(self, singleShot=True, interval=_WARM_UP_DELAY_MS)
        self._warm_up_timer.timeout.connect(lambda: worker.warm_up())
        state.opened.connect(self._schedule_warm_up)
        jobs.failed.connect(display.discard_preview)

    @property
    def is_searching(self) -> bool:
        return self._jobs.running_kind is _SEARCH

    @property
    def _selected_edits(self) -> Edits:
        segment = self._state.selected_segment
        return segment.edits if segment else Edits()

    def find_segment(self) -> None:
        """Search with the draft, and replace the selected segment if there is one. Its edits are applied again."""
        edits = self._selected_edits
        # A seed in another vessel overrides the centerline that the user has set in this one.
        if self._state.snapshot.has_seed_outside_segment:
            edits = replace(edits, centerline_um=())
        self._search(self._state.snapshot.segment_id, edits)

    def find_without_constraints(self) -> None:
        self._search(self._state.snapshot.segment_id, replace(self._selected_edits, point_constraints=()))

    def find_without_centerline(self) -> None:
        self._search(self._state.snapshot.segment_id, replace(self._selected_edits, centerline_um=(), trims=()))

    def add_segment(self) -> None:
        """Search with the draft, and keep all present segments."""
        self._search(None, Edits())

    def remove_selected_segment(self) -> None:
        """Remove one of several segments, and select the first that remains."""
        segment_id = self._state.snapshot.segment_id
        assert segment_id is not None
        project = self._state.snapshot.project.without_segment(segment_id)
        self._state.commit("removing a vessel", Snapshot.from_selection(project, project.segments[0].id))

    def preview_diffusion(self, axis: int, index: int, on_plane: Callable[[Pixels], None]) -> None:
        """Diffuse the image plane `index` along `axis`, and pass it to `on_plane`."""
        if validate_draft(self._state, self._notifier):
            work = partial(self._worker.run, PreviewDiffusion(axis, index), self._state.stack, self._state.draft)
            self._jobs.submit(_PREVIEW_DIFFUSION, work, on_plane)

    def close(self) -> None:
        self._warm_up_timer.stop()

    def _search(self, replaced_id: int | None, edits: Edits) -> None:
        if not validate_draft(self._state, self._notifier):
            return
        project = self._state.snapshot.project
        draft = self._state.draft
        segment_id = project.network.next_segment_id if replaced_id is None else replaced_id

        def run_search(progress: Progress) -> Snapshot:
            task = FindSegment(edits, project.annotations)
            segment = self._worker.run(task, project.stack, draft, progress, self._display.sections_solved.emit)
            result = project.with_search_result(segment_id, segment, resolve_checkpoint(draft))
            return Snapshot(precompute_measurements(result), draft, segment_id)

        self._jobs.submit(_SEARCH, run_search, partial(self._state.commit, "finding the walls"))

    def _schedule_warm_up(self) -> None:
        """The worker imports torch while the user looks at the stack."""
        if self._state.is_open and not self._state.is_loading:
            self._warm_up_timer.start()
