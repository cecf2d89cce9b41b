"""Where a stack is, in a form that holds no absolute path, since an output directory gets shared and moved."""

import hashlib
import os
import re
from pathlib import Path, PurePosixPath
from typing import TypedDict

from core.batch.output_directory import BatchOutputDirectory
from core.domain.stack import StackSource
from core.io.source_path import get_relative_source_path, get_source_name, resolve_source_path

_MAX_TRAILING_PART_COUNT = 3
_ABSOLUTE_PATH_START = r"(?<![^\s'\"(\[=])"
_ANY_ABSOLUTE_DIRECTORY = r"(?:[A-Za-z]:)?[\\/]+(?:[^\s\\/'\"]+[\\/]+)+"


class StackLocation(TypedDict):
    path: str
    """Relative to the output directory if `is_relative`, and otherwise only the last parts of the path."""
    is_relative: bool
    path_sha256: str
    """The hash of the absolute path, which still identifies the file after the output directory alone has moved."""
    series: int
    time: int


def create_location(source: StackSource, output_directory: BatchOutputDirectory) -> StackLocation:
    relative_path = get_relative_source_path(source.path, output_directory.state_directory)
    return StackLocation(
        path=relative_path or _get_trailing_parts(source.path),
        is_relative=relative_path is not None,
        path_sha256=hash_path(source.path),
        series=source.series or 1,
        time=source.time or 1,
    )


def hash_path(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve() if path.is_absolute() else path)).hexdigest()


def get_file_name(location: StackLocation) -> str:
    return PurePosixPath(location["path"]).name


def resolve_location(location: StackLocation, output_directory: BatchOutputDirectory) -> Path | None:
    """Return the absolute path of the file at `location`, or None if it cannot be reconstructed."""
    if not location["is_relative"]:
        return None
    return resolve_source_path(location["path"], output_directory.state_directory)


def is_same_file(first: StackLocation, second: StackLocation) -> bool:
    has_same_relative_path = first["is_relative"] and second["is_relative"] and first["path"] == second["path"]
    return has_same_relative_path or first["path_sha256"] == second["path_sha256"]


def is_same_location(first: StackLocation, second: StackLocation) -> bool:
    return is_same_file(first, second) and (first["series"], first["time"]) == (second["series"], second["time"])


def remove_directories(message: str, *known_paths: Path) -> str:
    """Return `message` without the leading directories of each absolute path in it.

    A directory name may contain spaces, so the parents of `known_paths` are matched literally.
    """
    directories = {str(parent) for path in known_paths for parent in (*path.parents[:-1], *path.resolve().parents[:-1])}
    # The `repr` of a Windows path has doubled separators.
    patterns = [
        r"[\\/]+".join(map(re.escape, [*re.split(r"[\\/]+", directory), ""]))
        for directory in sorted(directories, key=len, reverse=True)
    ]
    return re.sub(f"{_ABSOLUTE_PATH_START}(?:{'|'.join([*patterns, _ANY_ABSOLUTE_DIRECTORY])})", "", message)


def _get_trailing_parts(path: Path) -> str:
    """Return the last parts of `path`, which the user's columns may name it by, but never a home directory."""
    for parent in reversed(path.parents[:_MAX_TRAILING_PART_COUNT]):
        if trailing_parts := get_relative_source_path(path, parent / path.name):
            return trailing_parts
    return get_source_name(path)
