"""The path of a project's source, in a form that can be shared without disclosing a user's name or directories."""

import os
from pathlib import Path, PureWindowsPath


def get_relative_source_path(source_path: Path, project_path: Path) -> str | None:
    """Return `source_path` relative to the directory of `project_path`, with forward slashes.

    Returns None if `source_path` is not absolute, if the two share no directory below the root of a drive, or if the
    result would name a home directory.
    """
    if not source_path.is_absolute():
        return None
    source_path = Path(os.path.normpath(source_path.parent.resolve() / source_path.name))
    project_directory = project_path.resolve().parent
    shared_directories = (project_directory, *project_directory.parents)[:-1]
    if not any(map(source_path.is_relative_to, shared_directories)):
        return None
    named_directories = (parent for parent in source_path.parents if not project_directory.is_relative_to(parent))
    if any(map(_is_user_directory, named_directories)):
        return None
    return source_path.relative_to(project_directory, walk_up=True).as_posix()


def resolve_source_path(stored_path: str, project_path: Path) -> Path:
    """Invert `get_relative_source_path` for the current location of the project. An absolute path is unchanged."""
    return Path(os.path.normpath(project_path.resolve().parent / stored_path))


def get_source_name(source_path: Path) -> str:
    """Return the file name of `source_path`. Formats 1 and 2 may hold a Windows path on any system."""
    return PureWindowsPath(source_path).name


def _is_user_directory(directory: Path) -> bool:
    """Return whether `directory` is a home directory, or has the name of this user's, as /media/NAME does."""
    home = Path.home()
    return directory.name == home.name or directory.parent == home.parent.resolve() or directory == home.resolve()
