"""Finding the stacks in a directory tree."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from core.batch.output_directory import BatchOutputDirectory
from core.domain.stack import StackSource
from core.io.project_file import is_project
from core.io.stack_file import describe_stack, is_zarr
from core.io.stack_formats import STACK_FORMAT_BY_SUFFIX
from core.io.tiff_file import read_software_tag
from core.utils.errors import InputError

_SLICE_SUFFIXES = (".tif", ".tiff", ".png")
_EXPORT_SOFTWARE_TAGS = ("VesselWall labels", "VesselWall maps", "VesselWall straightened")
_MIN_SLICE_COUNT = 3
_MIN_SLICES_PER_NAME_PATTERN = 2
_MAX_INSPECTED_SLICE_COUNT = 8


def iter_stack_paths(path: Path, output_directory: BatchOutputDirectory) -> Iterator[Path]:
    """Yield `path` if it is a stack, and otherwise the stacks at any depth below it, in natural order.

    A path that is missing or cannot be listed is yielded too, so that reading it reports the error.
    """
    from natsort import natsorted, ns

    if not path.is_dir() or is_zarr(path) or _is_slice_directory(path):
        yield path
        return
    try:
        children = natsorted(path.iterdir(), key=lambda child: child.name, alg=ns.IGNORECASE)
    except OSError:
        yield path
        return
    for child in children:
        if child.name.startswith("."):
            continue
        if child.is_dir():
            if not _is_excluded_directory(child, output_directory):
                yield from iter_stack_paths(child, output_directory)
        elif child.suffix.lower() in STACK_FORMAT_BY_SUFFIX and not _is_result_file(child):
            yield child


def _is_excluded_directory(directory: Path, output_directory: BatchOutputDirectory) -> bool:
    # An OIF file keeps its planes in a directory beside it.
    if directory.name.lower().endswith(".oif.files") or directory.is_symlink():
        return True
    return directory.resolve() == output_directory.path.resolve() or BatchOutputDirectory(directory).is_batch


def _is_result_file(path: Path) -> bool:
    """Return whether `path` is a project, an export or a figure. Any PNG file among stacks counts as a figure."""
    compound_suffix = "".join(path.suffixes[-2:]).lower()
    if compound_suffix.endswith((".png", ".labels.tif")):
        return True
    return is_project(path) or read_software_tag(path) in _EXPORT_SOFTWARE_TAGS


def _is_slice_directory(directory: Path) -> bool:
    """Return whether the images in `directory` are the numbered planes of one stack.

    Gaps in the numbers are ignored here, so that the reader refuses such a directory as one incomplete stack.
    """
    image_paths = [
        path
        for path in directory.glob("[!.]*")
        if path.suffix.lower() in STACK_FORMAT_BY_SUFFIX and not is_project(path)
    ]
    name_patterns = {re.sub(r"\d+", "#", path.name) for path in image_paths}
    if len(image_paths) < max(_MIN_SLICE_COUNT, _MIN_SLICES_PER_NAME_PATTERN * len(name_patterns)):
        return False
    if any(path.suffix.lower() not in _SLICE_SUFFIXES for path in image_paths):
        return False
    shapes_tzyx = set()
    stride = len(image_paths) // _MAX_INSPECTED_SLICE_COUNT + 1
    for path in image_paths[::stride]:
        with suppress(InputError):
            info = describe_stack(StackSource(path))
            shapes_tzyx.add((info.timepoint_count, *info.shape_zyx))
    if len(shapes_tzyx) != 1:
        return False
    timepoint_count, plane_count, _, _ = shapes_tzyx.pop()
    return timepoint_count == 1 and plane_count == 1
