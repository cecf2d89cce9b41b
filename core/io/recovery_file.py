"""Recovery files: a project whose pixels are read again from the saved project or the source, if there is one.

They are private, and hold absolute paths.
"""

import hashlib
from pathlib import Path
from typing import NamedTuple

import h5py

from core.domain.project import Project
from core.domain.stack import StackSource
from core.io.atomic import FileSignature
from core.io.hdf5 import FileKind, create_file, open_file, read_array, read_attributes, write_attributes
from core.io.project_file import load_project
from core.io.project_image import write_image
from core.io.project_metadata import read_project_metadata, read_source, write_project_metadata
from core.io.stack_file import read_stack
from core.utils.arrays import Pixels
from core.utils.errors import InputError
from core.utils.progress import ignore_progress


class RecoveryRecord(NamedTuple):
    project: Project
    project_path: Path | None
    """Where the project was last saved."""
    file_signature: FileSignature | None
    """That of the file at `project_path` at that time."""


def save_recovery(record: RecoveryRecord, path: Path) -> None:
    stack = record.project.stack
    attributes = {"digest": _hash_sample(stack.image)}
    if record.project_path:
        attributes["project"] = str(record.project_path.absolute())
    if record.file_signature:
        attributes["seen"] = " ".join(map(str, record.file_signature))
    with create_file(path, FileKind.RECOVERY) as file:
        if record.project_path or _is_source_available(stack.source):
            file.create_group("image")
        else:
            write_image(file, stack, path, {}, ignore_progress)
        write_attributes(file["image"], attributes)
        write_project_metadata(record.project, file, shared_path=None)


def load_recovery(path: Path) -> RecoveryRecord:
    """Invert `save_recovery`. Raise `InputError` if the image has changed since."""
    with open_file(path, FileKind.RECOVERY) as file:
        image = file["image"]
        attributes = read_attributes(image)
        project_path = Path(attributes["project"]) if "project" in attributes else None
        pixels = read_array(image) if isinstance(image, h5py.Dataset) else _load_pixels(project_path, read_source(file))
        if _hash_sample(pixels) != attributes["digest"]:
            raise InputError(f"The image of {attributes['name']} has changed, so the unsaved work no longer fits it.")
        signature = tuple(map(int, attributes["seen"].split())) if "seen" in attributes else None
        return RecoveryRecord(read_project_metadata(file, pixels), project_path, signature)


def _is_source_available(source: StackSource | None) -> bool:
    return bool(source and source.path.is_absolute() and source.path.exists())


def _load_pixels(project_path: Path | None, source: StackSource | None) -> Pixels:
    if project_path and (project_path.exists() or not source):
        return load_project(project_path).stack.image
    if source:
        return read_stack(source).image
    # In formats 1 and 2 the demo has neither. Its generator imports SciPy, which would slow the program's start.
    from core.synthetic.demo import make_demo_stack

    return make_demo_stack().image


def _hash_sample(pixels: Pixels) -> str:
    """Hash at most 64 voxels per axis, which is enough to detect another stack under the same name."""
    strides = (slice(None, None, size // 64 + 1) for size in pixels.shape[1:])
    sample = pixels[:, *strides]
    return hashlib.sha256(repr(pixels.shape).encode() + sample.tobytes()).hexdigest()
