"""Opens the VesselWall window, or runs one of its commands."""

import io
import multiprocessing
import os
import sys
from argparse import Namespace
from pathlib import Path

from app.cli.arguments import WINDOW_COMMAND, parse_arguments
from app.cli.commands import demo
from app.cli.registry import COMMANDS
from app.cli.terminal import print_error
from core.utils.errors import InputError, VesselWallError
from core.utils.imports import suspend_garbage_collection

_EXIT_FAILURE = 1
_EXIT_INTERRUPTED = 130


def main() -> int:
    """Run the command line in `sys.argv`, and return the exit status."""
    multiprocessing.freeze_support()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A stack's name may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse_arguments(sys.argv[1:])
    try:
        return _dispatch_command(arguments)
    except VesselWallError as error:
        print_error(error, prefix="vesselwall: ")
        return _EXIT_FAILURE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED


def _dispatch_command(arguments: Namespace) -> int:
    """Run a command and return its exit status. Those that need Qt start here, because `app.cli` cannot import it."""
    if arguments.command == WINDOW_COMMAND:
        return _open_window(arguments.file)
    command = COMMANDS[arguments.command]
    if command is demo.COMMAND and not arguments.output and _has_display():
        return _open_window(None, is_demo=True)
    if command.run:
        command.run(arguments)
    else:
        from app.self_test import run_self_test

        run_self_test(includes_3d=not arguments.no_3d)
    return 0


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _open_window(path: Path | None, *, is_demo: bool = False) -> int:
    if not (_has_display() or os.environ.get("QT_QPA_PLATFORM")):
        raise InputError("There is no display for the window. `vesselwall --help` lists the commands that need none.")
    with suspend_garbage_collection():
        from app.application import run_application

    return run_application(path, demo=is_demo)


if __name__ == "__main__":
    sys.exit(main())
