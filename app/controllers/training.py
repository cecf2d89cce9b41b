"""Training a checkpoint in the background."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from app.controllers.common import validate_draft
from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Dialogs
from app.jobs.queue import JobKind, JobQueue
from app.state.project_state import ProjectState
from app.worker.process import Worker
from app.worker.tasks import Task, TrainOnAnnotations, TrainOnLabels
from core.domain.checkpoint import Checkpoint
from core.utils.errors import CancelledError
from core.utils.progress import Progress

_TRAIN = JobKind("Starting")


class TrainingController(QObject):
    """It has its own job queue and worker, so that the user can go on editing."""

    changed = Signal()

    def __init__(
        self,
        state: ProjectState,
        dialogs: Dialogs,
        notifier: Notifier,
        store_checkpoint: Callable[[Checkpoint, Callable[[], None]], None],
    ) -> None:
        """`store_checkpoint` saves a checkpoint, and calls its second argument if that succeeds."""
        super().__init__(state)
        self._state = state
        self._dialogs = dialogs
        self._notifier = notifier
        self._store_checkpoint = store_checkpoint
        self.pending_checkpoint: Checkpoint | None = None
        """The result of training, until the user keeps or discards it."""
        self.jobs = JobQueue(self)
        self.jobs.failed.connect(self._on_failed)
        self.jobs.busy_changed.connect(self.changed)

    @property
    def annotation_count(self) -> int:
        """The number of annotations that can be trained on."""
        return sum(annotation.is_trainable for annotation in self._state.annotations)

    @property
    def is_active(self) -> bool:
        """Whether training is running, or its result is pending."""
        return self.jobs.is_busy or self.pending_checkpoint is not None

    def train_on_annotations(self) -> None:
        self._start_training(TrainOnAnnotations(self._state.annotations))

    def train_on_labels(self) -> None:
        name_filter = "Labels or Fiji ROIs (*.tif *.tiff *.png *.zip *.roi)"
        path = self._dialogs.choose_file("Open this stack's labels", name_filter)
        if path:
            self._start_training(TrainOnLabels(path))

    def keep_checkpoint(self) -> None:
        assert self.pending_checkpoint
        self._store_checkpoint(self.pending_checkpoint, self.discard_checkpoint)

    def discard_checkpoint(self) -> None:
        self._set_pending_checkpoint(None)

    def close(self) -> None:
        self.jobs.cancel()
        self.jobs.wait()

    def _start_training(self, task: Task[Checkpoint]) -> None:
        if not validate_draft(self._state, self._notifier):
            return
        stack = self._state.stack
        draft = self._state.draft

        def run_training(progress: Progress) -> Checkpoint:
            worker = Worker()
            try:
                return worker.run(task, stack, draft, progress)
            finally:
                worker.stop()

        self.jobs.submit(_TRAIN, run_training, self._set_pending_checkpoint)

    def _set_pending_checkpoint(self, checkpoint: Checkpoint | None) -> None:
        self.pending_checkpoint = checkpoint
        self.changed.emit()

    def _on_failed(self, error: Exception) -> None:
        if isinstance(error, CancelledError):
            self._notifier.show_status("Training was cancelled")
        else:
            self._notifier.show_error(error)
