"""The program's version."""

from functools import cache
from importlib.metadata import version


@cache
def get_program_version() -> str:
    return version("vesselwall")
