"""The interface between the parser and a command."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Command:
    name: str
    summary: str
    """A lowercase imperative phrase without a period."""
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], None] | None
    """Prints with `print_message`, and raises `VesselWallError` to fail. It is None for a command whose function is in
    a higher layer, which `main` calls."""
