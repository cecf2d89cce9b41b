"""Background work of which only the most recent request matters."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal

from app.jobs.queue import BACKGROUND, JobQueue
from core.utils.errors import CancelledError
from core.utils.progress import Progress


class DebouncedJob[T](QObject):
    """Runs a request once no newer one has come for `delay_ms`. The result of a superseded request is dropped."""

    changed = Signal()

    def __init__(self, parent: QObject, delay_ms: int = 0) -> None:
        super().__init__(parent)
        self.result: T | None = None
        self.error: Exception | None = None
        self._jobs = JobQueue(self)
        self._jobs.failed.connect(self._on_failed)
        self._requested_work: Callable[[Progress], T] | None = None
        self._running_work: Callable[[Progress], T] | None = None
        self._timer = QTimer(self, singleShot=True, interval=delay_ms)
        self._timer.timeout.connect(self._start_requested)

    @property
    def is_busy(self) -> bool:
        return self._requested_work is not None or self._jobs.is_busy

    def request(self, work: Callable[[Progress], T] | None) -> None:
        """Clear the result, and compute a new one with `work` unless that is None."""
        was_empty = self.result is None and self.error is None and self._requested_work is None
        self._requested_work = work
        self.result = None
        self.error = None
        self._jobs.cancel()
        if work:
            self._timer.start()
        if work or not was_empty:
            self.changed.emit()

    def close(self) -> None:
        self._requested_work = None
        self._jobs.cancel()
        self._jobs.wait()

    def _start_requested(self) -> None:
        if self._requested_work and not self._jobs.is_busy:
            self._running_work = self._requested_work
            self._jobs.submit(BACKGROUND, self._requested_work, self._on_finished)

    def _on_failed(self, error: Exception) -> None:
        self._on_finished(None, None if isinstance(error, CancelledError) else error)

    def _on_finished(self, result: T | None, error: Exception | None = None) -> None:
        if self._requested_work is self._running_work:
            self._requested_work = None
            self.result = result
            self.error = error
            self.changed.emit()
        elif not self._timer.isActive():
            self._start_requested()
