"""The composition of one window's state, services and controllers."""

from PySide6.QtWidgets import QWidget

from app.controllers.batch import BatchController
from app.controllers.checkpoints import CheckpointController
from app.controllers.comparison import ComparisonController
from app.controllers.contour_tool import ContourTool
from app.controllers.editing import EditController
from app.controllers.export import ExportController
from app.controllers.inspection import InspectionController
from app.controllers.intervals import IntervalController
from app.controllers.opening import OpenController
from app.controllers.recovery import RecoveryController
from app.controllers.saving import SaveController
from app.controllers.segmentation import SegmentationController
from app.controllers.stack import StackController
from app.controllers.training import TrainingController
from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Dialogs
from app.jobs.queue import JobQueue
from app.state.display_state import DisplayState
from app.state.preferences import Preferences
from app.state.project_state import ProjectState
from app.worker.process import Worker


class AppContext:
    """Only wiring. No controller receives the context or another controller: each gets the parts that it uses."""

    def __init__(self, window: QWidget, worker: Worker) -> None:
        self.state = state = ProjectState(window)
        self.display = display = DisplayState(state)
        self.preferences = Preferences(window)
        self.jobs = jobs = JobQueue(window)
        """The foreground queue. While it is busy, the project cannot be edited."""
        self.dialogs = dialogs = Dialogs(window)
        self.notifier = notifier = Notifier(window)
        self.worker = worker

        self.saving = SaveController(state, jobs, dialogs, notifier)
        self.opening = OpenController(state, jobs, dialogs, self.saving.resolve_unsaved_changes)
        self.recovery = RecoveryController(state, jobs, dialogs, notifier)
        self.stack = StackController(state)
        self.segmentation = SegmentationController(state, display, jobs, worker, notifier)
        self.editing = EditController(state, display, jobs, worker, notifier)
        self.contour_tool = ContourTool(state, jobs, notifier)
        self.intervals = IntervalController(state, display, jobs, dialogs, notifier)
        self.inspection = InspectionController(state, display, jobs, worker)
        self.comparison = ComparisonController(state, jobs, dialogs, notifier)
        self.checkpoints = CheckpointController(state, self.preferences, jobs, dialogs, notifier)
        self.training = TrainingController(state, dialogs, notifier, self.checkpoints.store_checkpoint)
        self.export = ExportController(state, jobs, dialogs, notifier)
        self.batch = BatchController(window, notifier)

        jobs.failed.connect(notifier.show_error)
        self.opening.demo_opened.connect(self.segmentation.find_segment)
        self.saving.saved.connect(self.batch.on_project_saved)
        state.state_changed.connect(self._record_recent_project)

    def close(self) -> None:
        """Stop all background work. The foreground queue must be idle."""
        # The undo stack emits signals while it is destroyed, when their receivers are gone.
        self.state.undo_stack.blockSignals(True)
        self.training.close()
        self.batch.close()
        self.segmentation.close()
        self.recovery.close()
        self.worker.stop()

    def _record_recent_project(self) -> None:
        if file := self.state.file:
            self.preferences.add_recent_project(file.path.absolute())
