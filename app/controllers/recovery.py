"""Autosaving unsaved work, and offering it after a crash."""

import secrets
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Button, Dialogs
from app.jobs.queue import BACKGROUND, JobKind, JobQueue
from app.state.project_state import ProjectFile, ProjectState
from app.system.directories import get_data_directory
from core.domain.project import Project
from core.io.recovery_file import RecoveryRecord, load_recovery, save_recovery

_RECOVER = JobKind("Recovering")
_AUTOSAVE_DELAY_MS = 1000


class RecoveryController(QObject):
    """Each window has one recovery file, and holds its lock for as long as the window exists."""

    def __init__(self, state: ProjectState, jobs: JobQueue, dialogs: Dialogs, notifier: Notifier) -> None:
        super().__init__(state)
        self._state = state
        self._foreground_jobs = jobs
        self._dialogs = dialogs
        self._directory = get_data_directory() / "recovery"
        self.path = self._directory / f"{secrets.token_hex(8)}.h5"
        self._lock = _create_lock(self.path)
        self._autosaved_project: Project | None = None
        # Autosaving has its own queue, so that it does not wait for a long search.
        self._jobs = JobQueue(self)
        self._jobs.failed.connect(lambda error: notifier.show_status(f"Autosave failed. {error}"))
        self._timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MS)
        self._timer.timeout.connect(self._autosave)
        state.state_changed.connect(self._schedule_autosave)

    def prompt_recovery(self) -> bool:
        """Ask about the file of each window that crashed. Return whether one is being opened."""
        for path in sorted(self._directory.glob("*.h5")):
            lock = _create_lock(path)
            if lock.tryLock(0) and path.exists():
                answer = self._dialogs.confirm_recovery(path.stat().st_mtime)
                if answer == Button.Open:
                    self._recover_file(path, lock)
                    return True
                if answer == Button.Discard:
                    path.unlink()
            lock.unlock()
        return False

    def close(self) -> None:
        """Delete the recovery file, once the user has saved or discarded the work."""
        self._timer.stop()
        self._jobs.wait()
        self._delete_file()
        self._lock.unlock()

    def _recover_file(self, path: Path, lock: QLockFile) -> None:
        def on_loaded(record: RecoveryRecord) -> None:
            # The recovered file becomes this window's, so that a second crash does not lose it.
            self.close()
            self.path = path
            self._lock = lock
            file = ProjectFile(record.project_path, record.file_signature) if record.project_path else None
            self._state.open(record.project, file, is_modified=True)

        self._foreground_jobs.submit(_RECOVER, lambda _: load_recovery(path), on_loaded)

    def _schedule_autosave(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _autosave(self) -> None:
        state = self._state
        if self._jobs.is_busy or state.is_loading:
            self._schedule_autosave()
        elif not state.is_modified:
            self._delete_file()
        elif state.project is not self._autosaved_project:
            self._write_file()

    def _write_file(self) -> None:
        with suppress(OSError):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._lock.isLocked():
            self._lock.tryLock(0)
        self._autosaved_project = self._state.project
        project = self._state.get_project_to_save()
        file = self._state.file
        record = RecoveryRecord(project, file.path, file.signature) if file else RecoveryRecord(project, None, None)
        self._jobs.submit(BACKGROUND, lambda _: save_recovery(record, self.path))

    def _delete_file(self) -> None:
        self._autosaved_project = None
        with suppress(OSError):
            self.path.unlink()


def _create_lock(path: Path) -> QLockFile:
    lock = QLockFile(str(path.with_suffix(".lock")))
    # With no stale time, a lock expires only when its process has ended.
    lock.setStaleLockTime(0)
    return lock
