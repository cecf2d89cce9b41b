"""The worker process's side of the pipe, and the messages that cross it.

The window sends a `Request`, and later at most a `Cancel`. The worker answers with any number of `ProgressReport`s and
preview segments, and then a `Result` or an exception.
"""

import shutil
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from app.worker.tasks import Task, TaskContext, preload_pipeline
from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.utils.arrays import Pixels
from core.utils.errors import CancelledError, VesselWallError
from core.utils.imports import suspend_garbage_collection
from core.utils.progress import Stage
from core.utils.stage_cache import StageCache


@dataclass(frozen=True)
class Request:
    task: Task[Any]
    stack: Stack
    """Without pixels."""
    image_path: Path
    """A NumPy file with the summed channels: one volume, or one per border."""
    settings: Settings
    checkpoint: Checkpoint | None
    reuses_checkpoint: bool
    """If true, the previous request's checkpoint applies. It is not sent again, and its networks stay built."""


class Cancel:
    pass


@dataclass(frozen=True)
class ProgressReport:
    fraction: float
    stage: Stage


@dataclass(frozen=True)
class Result:
    value: Any


def serve_requests(pipe: Connection) -> None:
    """Run the worker process until the window closes its end of `pipe`."""
    with suspend_garbage_collection():
        preload_pipeline()
    server = _Server(pipe)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            message = pipe.recv()
            if isinstance(message, Request):
                pipe.send(server.handle_request(message))
    # The window has crashed, and its copy of the stack must not stay on the disk.
    server.delete_image()


class _Server:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._cache = StageCache()
        self._checkpoint: Checkpoint | None = None
        self._image_path: Path | None = None
        self._image: Pixels | None = None

    def handle_request(self, request: Request) -> Result | Exception:
        if not request.reuses_checkpoint:
            self._checkpoint = request.checkpoint
        try:
            image = self._map_image(request.image_path)
            channels = ChannelSelection((0,), (len(image) - 1,))
            config = RunConfig(request.settings, channels, self._checkpoint)
            stack = replace(request.stack, image=image)
            context = TaskContext(stack, config, self._report_progress, self._pipe.send, self._cache)
            return Result(request.task.run(context))
        except VesselWallError as error:
            return error
        except Exception:
            return RuntimeError(traceback.format_exc())

    def delete_image(self) -> None:
        """Unmap and delete the image file. On Windows, the window cannot delete it while it is mapped."""
        self._image = None
        if self._image_path:
            shutil.rmtree(self._image_path.parent, ignore_errors=True)

    def _map_image(self, path: Path) -> Pixels:
        """The mapping is kept between tasks, because a new one would fault in again every page that a task reads."""
        if path != self._image_path:
            self.delete_image()
            self._image_path = path
        if self._image is None:
            self._image = np.load(path, mmap_mode="r")
        return self._image

    def _report_progress(self, fraction: float, stage: Stage) -> None:
        # During a task the window sends nothing but `Cancel`.
        if self._pipe.poll():
            raise CancelledError
        self._pipe.send(ProgressReport(fraction, stage))
