"""Running slow work off the GUI thread."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, override

from PySide6.QtCore import QObject, QThread, Signal

from core.utils.errors import CancelledError
from core.utils.progress import Progress, Stage

_MIN_REPORT_INTERVAL_S = 0.02


@dataclass(frozen=True, eq=False)
class JobKind:
    """How the window treats a job. A controller declares the kinds that it submits."""

    label: str = ""
    """The stage that is shown until the job reports one."""
    shows_progress: bool = True
    finishes_before_close: bool = False
    """Whether closing the window waits for the job instead of cancelling it."""


OPEN_FILE = JobKind("Opening")
WRITE_FILE = JobKind("Saving", finishes_before_close=True)
BACKGROUND = JobKind(shows_progress=False)


class _Job(QThread):
    progressed = Signal(float, object)

    def __init__(
        self, kind: JobKind, work: Callable[[Progress], Any], on_success: Callable[[Any], object] | None
    ) -> None:
        super().__init__()
        self.kind = kind
        self.on_success = on_success
        self.result: Any = None
        self.error: Exception | None = None
        self.is_cancelled = False
        self._work = work
        self._last_report_s = 0.0

    @override
    def run(self) -> None:
        try:
            self.result = self._work(self._report_progress)
        except Exception as error:
            self.error = error

    def _report_progress(self, fraction: float, stage: Stage) -> None:
        if self.is_cancelled:
            raise CancelledError
        if time.monotonic() - self._last_report_s > _MIN_REPORT_INTERVAL_S:
            self._last_report_s = time.monotonic()
            self.progressed.emit(fraction, stage)


class JobQueue(QObject):
    """Runs jobs in order, one at a time, on a QThread, and delivers each result on the GUI thread."""

    busy_changed = Signal(bool)
    """True when any job starts, and False when the last one ends."""
    progressed = Signal(float, object)
    """The fraction and the `Stage`."""
    failed = Signal(Exception)
    """Also emitted, with `CancelledError`, for a cancelled job."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._running: _Job | None = None
        self._pending: deque[_Job] = deque()
        self._start_time_s = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._pending)

    @property
    def running_kind(self) -> JobKind | None:
        return self._running.kind if self._running else None

    @property
    def elapsed_s(self) -> float:
        """The time since the running job started."""
        return time.monotonic() - self._start_time_s

    def submit[T](
        self, kind: JobKind, work: Callable[[Progress], T], on_success: Callable[[T], object] | None = None
    ) -> None:
        """Queue `work`. It starts after the `on_success` of every earlier job has been called."""
        was_idle = not self.is_busy
        self._pending.append(_Job(kind, work, on_success))
        if was_idle:
            self._start_next()

    def cancel(self) -> None:
        """Stop the running job at its next progress report."""
        if self._running:
            self._running.is_cancelled = True

    def discard_pending(self, kind: JobKind) -> None:
        """Drop the jobs of `kind` that have not started. Call it only from a handler of `failed` or a success."""
        self._pending = deque(job for job in self._pending if job.kind is not kind)

    def wait(self) -> None:
        """Block until the running job's work has returned."""
        if self._running:
            self._running.wait()

    def _start_next(self) -> None:
        job = self._pending.popleft()
        self._running = job
        self._start_time_s = time.monotonic()
        job.progressed.connect(self.progressed)
        job.finished.connect(self._on_finished)
        self.busy_changed.emit(True)
        self.progressed.emit(0, job.kind.label)
        job.start()

    def _on_finished(self) -> None:
        self.wait()
        job = self._running
        assert job
        self._running = None
        had_pending = bool(self._pending)
        if not had_pending:
            self.busy_changed.emit(False)
        try:
            if job.error:
                self.failed.emit(job.error)
            elif job.on_success:
                job.on_success(job.result)
        finally:
            if had_pending and not self._running:
                self._resume()

    def _resume(self) -> None:
        if self._pending:
            self._start_next()
        else:
            self.busy_changed.emit(False)
