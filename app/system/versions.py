"""Version strings for the log and for bug reports."""

import platform
import sys
from importlib import import_module
from importlib.metadata import version


def describe_program() -> str:
    """Return one line with the versions of VesselWall, Python and the operating system."""
    frozen_suffix = " (app)" if hasattr(sys, "frozen") else ""
    program = f"VesselWall {version('vesselwall')}{frozen_suffix}"
    return f"{program}, Python {platform.python_version()}, {platform.platform()}"


def describe_libraries(*module_names: str) -> str:
    """Import each of `module_names`, and return their names and versions, separated by commas."""
    return ", ".join(f"{name} {import_module(name).__version__}" for name in module_names)
