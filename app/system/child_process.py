"""The base class of the clients that control a child process through a pipe."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess


class ChildProcess:
    """Owns a daemon process. After `spawn`, subclasses communicate with it through `self._pipe`."""

    def __init__(self, entry_point: Callable[[Connection], None]) -> None:
        """`entry_point` must be a module-level function. The child calls it with its end of the pipe."""
        self._entry_point = entry_point
        self.process: BaseProcess | None = None

    def spawn(self) -> None:
        """Start the process in a new interpreter."""
        spawn_context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = spawn_context.Pipe()
        process = spawn_context.Process(target=self._entry_point, args=(child_pipe,), daemon=True)
        process.start()
        # With this copy closed, `self._pipe` raises EOFError when the child exits.
        child_pipe.close()
        self.process = process

    def stop(self) -> None:
        """Kill the process, if there is one, and wait for it to exit."""
        if self.process:
            self.process.kill()
            self.process.join()
            self._pipe.close()
            self.process = None
