"""The arguments of `vesselwall self-test`. It also tests the window, so its function is in `app.self_test`."""

from argparse import ArgumentParser

from app.cli.command import Command


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--no-3d", action="store_true", help="leave out the 3D view, on a machine without OpenGL")


COMMAND = Command(
    name="self-test",
    summary="try every part of this installation, and print the text for a bug report",
    add_arguments=_add_arguments,
    run=None,
)
