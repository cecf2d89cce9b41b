"""Saving the project."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Button, Dialogs
from app.jobs.queue import WRITE_FILE, JobQueue
from app.state.project_state import ProjectFile, ProjectState
from core.io.atomic import FileSignature
from core.io.project_file import save_project
from core.utils.errors import FileConflictError
from core.utils.progress import Progress

type _Callback = Callable[[], object]


class SaveController(QObject):
    saved = Signal(Path)

    def __init__(self, state: ProjectState, jobs: JobQueue, dialogs: Dialogs, notifier: Notifier) -> None:
        super().__init__(state)
        self._state = state
        self._jobs = jobs
        self._dialogs = dialogs
        self._notifier = notifier

    def save(self, on_saved: _Callback | None = None) -> None:
        """Save to the project's file, or ask for a name if it has none."""
        if file := self._state.file:
            self._write_project(file.path, file.signature, on_saved)
        else:
            self.save_as(on_saved)

    def save_as(self, on_saved: _Callback | None = None) -> None:
        path = self._dialogs.choose_save_path("Save the project", "VesselWall project", self._state.stack, ".h5")
        if path:
            file = self._state.file
            self._write_project(path, file.signature if file and file.path == path else None, on_saved)

    def resolve_unsaved_changes(self, on_resolved: _Callback) -> None:
        """Offer to save unsaved changes. Call `on_resolved` once they are saved or discarded, but not on Cancel."""
        answer = self._dialogs.confirm_unsaved_changes() if self._state.is_modified else Button.Discard
        if answer == Button.Save:
            self.save(on_resolved)
        elif answer == Button.Discard:
            on_resolved()

    def _write_project(self, path: Path, expected_signature: FileSignature | None, on_saved: _Callback | None) -> None:
        project = self._state.get_project_to_save()
        previous_path = self._state.file.path if self._state.file else None

        def write_file(progress: Progress) -> ProjectFile | FileConflictError:
            try:
                signature = save_project(
                    project, path, progress, previous_path=previous_path, expected_signature=expected_signature
                )
            except FileConflictError as error:
                return error
            return ProjectFile(path, signature)

        def on_written(result: ProjectFile | FileConflictError) -> None:
            if isinstance(result, FileConflictError):
                self._resolve_conflict(result, path, on_saved)
                return
            self._state.mark_saved(result)
            self._notifier.show_status(f"Saved {path}")
            self.saved.emit(path)
            if on_saved:
                on_saved()

        self._jobs.submit(WRITE_FILE, write_file, on_written)

    def _resolve_conflict(self, error: FileConflictError, path: Path, on_saved: _Callback | None) -> None:
        answer = self._dialogs.confirm_file_conflict(error)
        if answer == Button.Yes:
            self.save_as(on_saved)
        elif answer == Button.No:
            self._write_project(path, None, on_saved)
