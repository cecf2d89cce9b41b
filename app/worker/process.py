"""The window's handle on the worker process. PyMaxflow holds the GIL, so a thread alone would freeze the window."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, override

import numpy as np

from app.system.child_process import ChildProcess
from app.worker.server import Cancel, ProgressReport, Request, Result, serve_requests
from app.worker.shared_image import SharedImage
from app.worker.tasks import Task
from core.domain.checkpoint import Checkpoint
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.utils.errors import CancelledError, VesselWallError
from core.utils.progress import Progress

_CANCEL_TIMEOUT_S = 0.6
"""A worker that has not answered a `Cancel` by then is killed."""
_POLL_INTERVAL_S = 0.05
"""How often the caller's `progress` can cancel a task that reports nothing."""


class Worker(ChildProcess):
    """Starts on first use and then stays running. Calls from several threads are serialized."""

    def __init__(self) -> None:
        super().__init__(serve_requests)
        self._lock = threading.Lock()
        self._sent_checkpoint: Checkpoint | None = None
        self._shared_image: SharedImage | None = None

    def warm_up(self) -> None:
        """Start the process, unless a thread is using it."""
        if self._lock.acquire(blocking=False):
            try:
                self._ensure_running()
            finally:
                self._lock.release()

    @override
    def stop(self) -> None:
        super().stop()
        self._sent_checkpoint = None
        self._delete_shared_image()

    def run[R](
        self,
        task: Task[R],
        stack: Stack,
        config: RunConfig,
        progress: Progress,
        on_sections: Callable[[VesselSegment], None] = lambda _: None,
    ) -> R:
        """Run `task` on `stack` with `config`, and block until it returns. Its exceptions are raised here."""
        with self._lock:
            self._ensure_running()
            if not (self._shared_image and self._shared_image.matches(stack, config.channels)):
                self._delete_shared_image()
                self._shared_image = SharedImage(stack, config.channels, progress)
            reuses_checkpoint = config.checkpoint is self._sent_checkpoint
            self._sent_checkpoint = config.checkpoint
            request = Request(
                task,
                replace(stack, image=np.empty((1, 0, 0, 0))),
                self._shared_image.path,
                config.settings,
                None if reuses_checkpoint else config.checkpoint,
                reuses_checkpoint,
            )
            try:
                self._pipe.send(request)
                return self._receive_result(progress, on_sections)
            except (EOFError, OSError) as error:
                self.stop()
                message = "The job stopped unexpectedly, perhaps for lack of memory. Your work is unchanged."
                raise VesselWallError(message) from error

    def _ensure_running(self) -> None:
        if not (self.process and self.process.is_alive()):
            self.stop()
            self.spawn()

    def _delete_shared_image(self) -> None:
        if self._shared_image:
            self._shared_image.delete()
            self._shared_image = None

    def _receive_result(self, progress: Progress, on_sections: Callable[[VesselSegment], None]) -> Any:
        report = ProgressReport(0, "Starting")
        while True:
            try:
                progress(report.fraction, report.stage)
            except CancelledError:
                self._cancel_task()
                raise
            if not self._pipe.poll(_POLL_INTERVAL_S):
                continue
            match message := self._pipe.recv():
                case Result():
                    return message.value
                case Exception():
                    raise message
                case VesselSegment():
                    on_sections(message)
                case ProgressReport():
                    report = message

    def _cancel_task(self) -> None:
        self._pipe.send(Cancel())
        deadline_s = time.monotonic() + _CANCEL_TIMEOUT_S
        while self._pipe.poll(max(0, deadline_s - time.monotonic())):
            if isinstance(self._pipe.recv(), Result | Exception):
                return
        self.stop()
