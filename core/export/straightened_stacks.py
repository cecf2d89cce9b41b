"""The export of each segment's sections as a TIFF stack."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import count, takewhile
from pathlib import Path

import tifffile

from core.domain.segment import VesselSegment
from core.domain.stack import check_size
from core.export.earlier_exports import find_earlier_exports
from core.export.file_names import SEGMENT_SUFFIX_PATTERN, get_segment_suffix
from core.export.plan import ExportPlan, ExportRequest
from core.export.provenance import get_segment_provenance
from core.export.registry import ExportFormat
from core.export.tiff_files import is_earlier_tiff, plan_tiff_file
from core.io.tiff_file import build_imagej_metadata, read_imagej_info
from core.measurement.specimen_coordinates import to_specimen_z
from core.measurement.straightened_stack import StraightenedStack
from core.measurement.wall_map import sample_even_sections
from core.utils.arrays import Pixels
from core.utils.progress import Progress

_SEGMENT_ID_KEY = "vessel"
"""The key of the segment's id in a file's ImageJ info. Files of release 0.2.0 lack it."""


def plan_straightened_stacks(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    target = request.targets[export_format]
    files = [
        plan_tiff_file(_get_segment_path(target, segment.id), export_format, partial(_write_stack, request, segment))
        for segment in request.project.segments
    ]
    return ExportPlan(files, stale_paths=_find_earlier_files(target, export_format))


def _get_segment_path(target: Path, segment_id: int) -> Path:
    return target.with_stem(target.stem + get_segment_suffix(segment_id))


def _find_earlier_files(target: Path, export_format: ExportFormat) -> list[Path]:
    """Return the files of earlier exports to `target`.

    The name alone does not identify them: mouse-2.tif is either segment 2 of an export to mouse.tif, or segment 1 of
    an export to mouse-2.tif.
    """
    name_pattern = f"{re.escape(target.stem)}({SEGMENT_SUFFIX_PATTERN})?{re.escape(target.suffix)}"
    paths = find_earlier_exports(target.parent, name_pattern, partial(is_earlier_tiff, export_format))
    info_by_path = {path: read_imagej_info(path) for path in paths}
    earlier_paths = [
        path
        for path, info in info_by_path.items()
        if _SEGMENT_ID_KEY in info and path == _get_segment_path(target, int(info[_SEGMENT_ID_KEY]))
    ]
    if target in info_by_path and _SEGMENT_ID_KEY not in info_by_path[target]:
        # Release 0.2.0 numbered its files consecutively, and recorded the same info in all.
        numbered_paths = (_get_segment_path(target, segment_id) for segment_id in count(1))
        earlier_paths += takewhile(lambda path: info_by_path.get(path) == info_by_path[target], numbered_paths)
    return earlier_paths


def _write_stack(request: ExportRequest, segment: VesselSegment, software_tag: str, path: Path) -> None:
    """Write (section, channel, row, column) planes as they are computed, without holding them all in memory."""
    stack = request.project.stack
    straightened = StraightenedStack(segment, stack)
    check_size("The straightened stack", straightened.shape, straightened.dtype.itemsize)
    pixel_um = stack.pixel_um
    _, step_um = sample_even_sections(segment)
    # The sections are sampled in stack coordinates, so they have the handedness of the stack's planes.
    spacing_um = to_specimen_z(step_um or pixel_um, is_z_descending=stack.is_z_descending)
    info = {**get_segment_provenance(request.project, segment), _SEGMENT_ID_KEY: str(segment.id)}
    tifffile.imwrite(
        path,
        _iter_planes_with_progress(straightened, request.progress),
        shape=straightened.shape,
        dtype=straightened.dtype,
        imagej=True,
        resolution=(1 / pixel_um, 1 / pixel_um),
        metadata=build_imagej_metadata(info, axes="ZCYX", spacing=spacing_um),
        software=software_tag,
    )


def _iter_planes_with_progress(straightened: StraightenedStack, progress: Progress) -> Iterator[Pixels]:
    section_count, channel_count = straightened.shape[:2]
    for plane_index, plane in enumerate(straightened.iter_planes()):
        progress(plane_index / section_count / channel_count, "Straightening")
        yield plane
