"""The rendering process: its main loop, and the client that sends it commands. The client imports no Qt or VTK."""

import os
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from app.rendering.commands import SceneCommand, sort_commands
from app.rendering.frame import RenderedFrame
from app.system.child_process import ChildProcess
from core.utils.errors import VesselWallError

if TYPE_CHECKING:
    from app.rendering.scene import Scene

_FRAME_TIMEOUT_S = 60
_STDERR_DESCRIPTOR = 2


class Renderer(ChildProcess):
    """Renders the 3D scene in a child process, which starts on first use.

    VTK's Qt widget crashes offscreen and on Wayland, VTK itself crashes without OpenGL, and software OpenGL is slow.
    A separate process isolates the window from all three.
    """

    def __init__(self) -> None:
        super().__init__(_serve_frames)

    def render_frame(self, commands: Iterable[SceneCommand]) -> RenderedFrame:
        """Apply `commands` to the scene in the order of their phases, and block until it is rendered.

        Raises `VesselWallError` with the cause if a command raises. If the process exits or times out instead, the
        error names a lack of OpenGL, which appears that way.
        """
        if not self.process:
            self.spawn()
        with suppress(EOFError, OSError):
            self._pipe.send(sort_commands(commands))
            if self._pipe.poll(_FRAME_TIMEOUT_S):
                return _check_response(self._pipe.recv())
        raise VesselWallError("The 3D view needs OpenGL, which this computer does not offer. Everything else works.")


@dataclass(frozen=True)
class _Failure:
    """An exception in the rendering process, as text, because not every exception can be pickled."""

    cause: str
    traceback: str


def _check_response(response: RenderedFrame | _Failure) -> RenderedFrame:
    if isinstance(response, _Failure):
        error = VesselWallError(f"The 3D view failed ({response.cause}). Everything else works.")
        error.add_note(response.traceback)
        raise error
    return response


def _serve_frames(pipe: Connection) -> None:
    """Answer each list of commands from `pipe` with a frame, until the pipe closes or rendering fails."""
    # The client reports a failure, so VTK's diagnostics must not be printed to the terminal.
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR_DESCRIPTOR)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            commands: list[SceneCommand] = pipe.recv()
            try:
                frame = _render_commands(commands)
            except Exception as error:
                pipe.send(_Failure(repr(error), traceback.format_exc()))
                continue
            # The background is not black, so an all-black frame means that OpenGL drew nothing.
            if not frame.pixels.any():
                return
            pipe.send(frame)


def _render_commands(commands: Iterable[SceneCommand]) -> RenderedFrame:
    scene = _get_scene()
    for command in commands:
        command.apply(scene)
    return scene.render_frame()


@cache
def _get_scene() -> Scene:
    from app.rendering.scene import Scene

    return Scene()
