"""The hashes by which a batch recognizes a stack's pixels, an uncorrected result and unchanged files."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np

from core.domain.project import Project
from core.domain.stack import StackSource
from core.utils.arrays import Pixels
from core.utils.version import get_program_version

_SUFFIXES_WITH_DATA_FILES = (".mha", ".mhd", ".oif", ".oir")
"""These formats may keep their pixels in other files, which their readers do not list."""


def hash_pixels(image: Pixels) -> str:
    """Return the SHA-256 of the shape, the dtype and all pixels of the (channel, z, y, x) `image`."""
    digest = hashlib.sha256(f"{image.shape} {image.dtype.name}".encode())
    for index in np.ndindex(image.shape[:2]):
        digest.update(np.ascontiguousarray(image[index], image.dtype.name).data)
    return digest.hexdigest()


def hash_result(project: Project) -> str:
    """Return a SHA-256 that every correction of `project` changes, and that saving it again does not.

    It is stored with a batch, so it depends only on values, and on no class or field name.
    """
    stack = project.stack
    values: list[object] = [stack.shape_zyx, stack.voxel_size_um, stack.applied_z_factor, len(project.annotations)]
    digest = hashlib.sha256()
    for segment in project.segments:
        values += [segment.id, segment.name, segment.run_id, astuple(segment.edits)]
        for name in segment.ARRAY_FIELDS:
            digest.update(getattr(segment, name).tobytes())
    digest.update(repr(values).encode())
    return digest.hexdigest()


def compute_source_signature(source: StackSource, file_paths: Sequence[Path]) -> str:
    """Return a hash that changes whenever reading `source` may give other pixels, or "" if none can be computed.

    `file_paths` is `StackInfo.file_paths`. The status change time reveals a write that restored the modification time.
    """
    if source.path.suffix.lower() in _SUFFIXES_WITH_DATA_FILES:
        return ""
    digest = hashlib.sha256(f"{get_program_version()} {source.axes}".encode())
    try:
        paths = sorted(source.path.rglob("*")) if source.path.is_dir() else file_paths or [source.path]
        for path in paths:
            status = path.stat()
            digest.update(ascii((path.name, status.st_mtime_ns, status.st_ctime_ns, status.st_size)).encode())
            digest.update(str(status.st_ino).encode())
    except OSError:
        return ""
    return digest.hexdigest()
