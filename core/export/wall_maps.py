"""The export of each segment's wall maps as a directory of TIFF images."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import tifffile

from core.export.earlier_exports import find_earlier_exports
from core.export.file_names import SEGMENT_SUFFIX_PATTERN, get_segment_suffix
from core.export.plan import ExportPlan, ExportRequest
from core.export.provenance import get_segment_provenance
from core.export.registry import ExportFormat
from core.export.tiff_files import is_earlier_tiff, plan_tiff_file
from core.io.tiff_file import build_imagej_metadata
from core.measurement.wall_map import ANGLE_STEP_DEG, WallMap, sample_even_sections

_FILE_NAME_PATTERN = rf"(vessel{SEGMENT_SUFFIX_PATTERN}-)?(thickness|radius|confidence|channel-\d+)\.tif"


def plan_wall_maps(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    project = request.project
    directory = request.targets[export_format]
    files = []
    for segment in project.segments:
        wall_map = WallMap(segment, project.stack)
        provenance = get_segment_provenance(project, segment)
        # The segment's id is a prefix, because a map's name may end in a channel number.
        segment_suffix = get_segment_suffix(segment.id)
        prefix = f"vessel{segment_suffix}-" if segment_suffix else ""
        for map_name in wall_map.titles:
            write = partial(_write_map, wall_map, map_name, provenance)
            files.append(plan_tiff_file(directory / f"{prefix}{map_name}.tif", export_format, write))
    stale_paths = find_earlier_exports(directory, _FILE_NAME_PATTERN, partial(is_earlier_tiff, export_format))
    return ExportPlan(files, stale_paths=stale_paths)


def _write_map(wall_map: WallMap, map_name: str, provenance: Mapping[str, str], software_tag: str, path: Path) -> None:
    """Write an (angle, distance) image, whose columns are evenly spaced along the centerline."""
    sections, step_um = sample_even_sections(wall_map.segment)
    # A single section has no step.
    column_width_um = step_um or wall_map.stack.pixel_um
    tifffile.imwrite(
        path,
        wall_map.compute_map(map_name)[:, sections],
        imagej=True,
        resolution=(1 / column_width_um, 1 / ANGLE_STEP_DEG),
        metadata=build_imagej_metadata({"values": wall_map.titles[map_name], **provenance}, axes="YX", yunit="deg"),
        software=software_tag,
    )
