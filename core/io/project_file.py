"""Saving and loading project files."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from core.domain.project import Project
from core.io.atomic import FileSignature, get_file_signature
from core.io.hdf5 import FileKind, check_dataset, create_file, is_third_party_hdf5, open_file, read_array
from core.io.project_image import CompressedPlanes, write_image
from core.io.project_metadata import read_project_metadata, write_project_metadata
from core.utils.errors import FileConflictError, OutputError
from core.utils.progress import Progress, ignore_progress

PROJECT_SUFFIXES = (".h5", ".hdf5")


def is_project(path: Path) -> bool:
    """Return whether `path` is a project, possibly a damaged one, rather than a stack."""
    return path.suffix.lower() in PROJECT_SUFFIXES and not is_third_party_hdf5(path)


def save_project(
    project: Project,
    path: Path,
    progress: Progress = ignore_progress,
    *,
    previous_path: Path | None = None,
    expected_signature: FileSignature | None = None,
    compressed_planes: CompressedPlanes | None = None,
) -> FileSignature | None:
    """Write `project` to `path` atomically, and return the new file's signature.

    Parameters
    ----------
    previous_path
        An earlier save, whose compressed image is reused. The default is the file that is replaced.
    expected_signature
        If the file at `path` has another signature, it is kept and `FileConflictError` is raised.
    compressed_planes
        The result of `compress_in_background`.
    """

    def check_replaceable() -> None:
        if expected_signature and get_file_signature(path) not in (expected_signature, None):
            raise FileConflictError(f"{path.name} was changed elsewhere after it was opened here.")
        _check_unlocked(path)

    if project.stack.has_source_path(path) and is_third_party_hdf5(path):
        raise OutputError(f"{path.name} is the stack itself. Choose another name for the project.")
    check_replaceable()
    with create_file(path, FileKind.PROJECT, check_replaceable) as file:
        write_image(file, project.stack, previous_path or path, compressed_planes or {}, progress)
        write_project_metadata(project, file, path)
    return get_file_signature(path)


def load_project(path: Path, progress: Progress = ignore_progress) -> Project:
    """Read a project file of any format version."""
    with open_file(path, FileKind.PROJECT) as file:
        # Invalid metadata is refused before the image is allocated.
        project = _read_without_pixels(file)
        pixels = read_array(file["image"], progress)
    return replace(project, stack=replace(project.stack, image=pixels, has_pixels=True))


def load_without_pixels(path: Path) -> Project:
    """Read a project quickly. Its image has the right shape and dtype but is all zeros, so it cannot be saved."""
    with open_file(path, FileKind.PROJECT) as file:
        return _read_without_pixels(file)


def _read_without_pixels(file: h5py.File) -> Project:
    image = file["image"]
    check_dataset(image)
    project = read_project_metadata(file, np.broadcast_to(np.zeros((), image.dtype), image.shape))
    return replace(project, stack=replace(project.stack, has_pixels=False))


def _check_unlocked(path: Path) -> None:
    """A program that has `path` open for writing would continue on the replaced file, and lose its changes."""
    try:
        h5py.File(path, "r", locking="best-effort").close()
    except BlockingIOError as error:
        message = f"{path.name} is locked by another program. Close it there, or choose another name."
        raise OutputError(message) from error
    except OSError:
        return
