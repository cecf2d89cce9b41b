"""The parser of the whole command line."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from app.cli.flags import format_for_terminal
from app.cli.registry import COMMANDS

WINDOW_COMMAND = "window"
"""The value of `Namespace.command` if the command line names no command."""


class _OneLineErrorParser(ArgumentParser):
    """Reports a usage error in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {format_for_terminal(message)}. See `{self.prog} --help`.\n")


def build_parser() -> tuple[ArgumentParser, Mapping[str, ArgumentParser]]:
    """Return the top-level parser, and the parser of each command by its name."""
    parser = _OneLineErrorParser(
        prog="vesselwall",
        usage="vesselwall [FILE]\n       vesselwall COMMAND ...",
        description="Finds the inner and outer wall of a vessel in a stack. "
        "With no command it opens the window, on FILE if that names a stack or a project.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"VesselWall {version('vesselwall')}")
    parser.set_defaults(file=None)
    subparsers = parser.add_subparsers(dest="command", title="commands", prog="vesselwall")
    for command in COMMANDS.values():
        description = f"{command.summary[0].upper()}{command.summary[1:]}."
        command.add_arguments(subparsers.add_parser(command.name, help=command.summary, description=description))
    return parser, subparsers.choices


def parse_arguments(argv: list[str]) -> Namespace:
    """Parse `argv`, without the program's name. No command, or a lone path, selects `WINDOW_COMMAND` with `file`."""
    if len(argv) == 1 and argv[0] not in COMMANDS:
        path = Path(argv[0])
        if path.exists() or path.suffix:
            return Namespace(command=WINDOW_COMMAND, file=path)
    parser, _ = build_parser()
    arguments = parser.parse_args(argv)
    arguments.command = arguments.command or WINDOW_COMMAND
    return arguments
