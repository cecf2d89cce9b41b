"""The flag that permits a command to replace its output."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from core.utils.errors import OutputError


def add_overwrite_argument(parser: ArgumentParser, help_text: str = "replace an existing output") -> None:
    parser.add_argument("--overwrite", action="store_true", help=help_text)


def check_overwrite(path: Path, arguments: Namespace) -> None:
    """Raise `OutputError` if `path` exists and `--overwrite` is not given."""
    if path.exists() and not arguments.overwrite:
        raise OutputError(f"{path} exists. Pass --overwrite to replace it.")
