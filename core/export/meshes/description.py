"""The text file that records what mesh files cannot: their unit, provenance, patches and warnings."""

import re
from collections.abc import Sequence
from pathlib import Path

from core.domain.enums import PointStatus
from core.export.description import DESCENDING_Z_NOTE, collect_warnings
from core.export.earlier_exports import reject_unreadable
from core.export.file_names import get_segment_suffix
from core.export.mesh_options import MeshOptions
from core.export.meshes.meshed_segments import MeshedSegment, mesh_project
from core.export.plan import ExportRequest
from core.export.provenance import get_project_provenance
from core.measurement.sections import measure_sections
from core.utils.arrays import Floats

DESCRIPTION_FILE_NAME = "meshes.txt"
_OPENING_LINES = re.compile(r"Meshes of .*, by VesselWall\nFiles: (.*?)\. .*\n")


def write_description(request: ExportRequest, file_names: Sequence[str], path: Path) -> None:
    """Describe the files `file_names`, which are in the same directory."""
    path.write_text(_format_description(request, file_names), encoding="utf-8", errors="replace")


@reject_unreadable
def is_earlier_description(path: Path) -> bool:
    return bool(_read_file_names(path))


def list_files_of_same_meshes(request: ExportRequest, path: Path) -> list[str]:
    """Return the file names in the earlier description `path` if it describes the meshes of `request`, or else none."""
    if not is_earlier_description(path):
        return []
    file_names = _read_file_names(path)
    return file_names if path.read_text(encoding="utf-8") == _format_description(request, file_names) else []


def _read_file_names(path: Path) -> list[str]:
    match = _OPENING_LINES.match(path.read_text(encoding="utf-8"))
    return match[1].split(", ") if match else []


def _format_description(request: ExportRequest, file_names: Sequence[str]) -> str:
    project = request.project
    meshed_project = request.get_or_compute(mesh_project)
    stack_name = " ".join(project.stack.name.split())
    lines = [
        f"Meshes of {stack_name}, by VesselWall",
        f"Files: {', '.join(file_names)}. Any others here are not from this export.",
        f"Unit: {request.mesh_options.unit}. Coordinates are x, y, z from the centre of voxel 0.",
    ]
    if project.stack.is_z_descending:
        lines.append(DESCENDING_Z_NOTE)
    lines += [f"{key}: {value}" for key, value in get_project_provenance(project).items()]
    for meshed in meshed_project.segments:
        lines += ["", *_describe_segment(meshed, request.mesh_options)]
    lines += ["", *meshed_project.warnings, *meshed_project.notes, *collect_warnings(project), ""]
    return "\n".join(lines)


def _describe_segment(meshed: MeshedSegment, options: MeshOptions) -> list[str]:
    segment = meshed.segment
    meshes = meshed.meshes
    unit = options.unit
    min_corner = _format_point(meshes.vertices.min(0), options)
    max_corner = _format_point(meshes.vertices.max(0), options)
    lines = [
        f"Vessel {segment.id}",
        f"Bounding box: {min_corner} to {max_corner} {unit}",
        f"Edge length: {meshes.edge_um / options.um_per_unit:g} {unit}, less in curves and where a thin wall ends",
        f"Inferred, in gaps or outside the stack: {1 - measure_sections(segment)['measured_fraction'].mean():.1%}",
        f"Thickness inferred from the side walls: {(segment.status == PointStatus.FROM_SIDES).mean():.1%}",
    ]
    if options.extension_diameters and segment.is_closed and not segment.is_loop:
        lines.append(f"Flow extensions: {options.extension_diameters:g} × the inner diameter, added to each end")
    for end_name, center_um in meshes.end_centers.items():
        lines.append(f"Centre of {end_name}: {_format_point(center_um, options)} {unit}")
    for body_name, patches in meshes.bodies.items():
        triangle_count = len(meshes.get_body(body_name).triangles)
        patch_list = ", ".join(f"{number} {patch_name}" for number, patch_name in enumerate(patches, 1))
        lines.append(f"{body_name}{get_segment_suffix(segment.id)}: {triangle_count} triangles; patches {patch_list}")
    return lines


def _format_point(point_um: Floats, options: MeshOptions) -> str:
    return ", ".join(f"{coordinate:.6g}" for coordinate in point_um / options.um_per_unit)
