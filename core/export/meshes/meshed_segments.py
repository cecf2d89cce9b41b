"""Meshing a project's segments once for all mesh formats, and explaining the bodies that are omitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.export.description import add_segment_label
from core.export.file_names import MESH_BODY_NAMES, get_segment_suffix
from core.export.messages import format_diagnostics
from core.export.plan import ExportRequest
from core.measurement.end_extension import get_solid_extension
from core.measurement.specimen_coordinates import to_specimen_points, to_specimen_triangles
from core.meshing.solids import SegmentMeshes, mesh_segment
from core.utils.progress import scale_progress


@dataclass(frozen=True)
class MeshedSegment:
    segment: VesselSegment
    meshes: SegmentMeshes
    """In the specimen's coordinates."""


@dataclass(frozen=True)
class MeshedProject:
    segments: Sequence[MeshedSegment]
    """Those with at least two sections."""
    notes: Sequence[str]
    """The reason for each body that is omitted."""
    warnings: Sequence[str]
    """The mesher's diagnostics."""


def mesh_project(request: ExportRequest) -> MeshedProject:
    project = request.project
    options = request.mesh_options
    segment_count = len(project.segments)
    meshed_segments = []
    notes = []
    warnings = []
    for index, segment in enumerate(project.segments):
        if len(segment) == 1:
            notes.append(_format_omission("A single section has no surface", MESH_BODY_NAMES, segment))
            continue
        progress = scale_progress(request.progress, index / segment_count, (index + 1) / segment_count)
        end_extension = get_solid_extension(segment, project.stack)
        meshes = mesh_segment(segment, end_extension, options.edge_um, options.extension_diameters, progress)
        meshed_segments.append(MeshedSegment(segment, _to_specimen_meshes(meshes, project.stack)))
        if meshes.diagnostic:
            warnings += add_segment_label(project, segment, format_diagnostics([meshes.diagnostic]))
        notes += _describe_omitted_bodies(segment, meshes)
    return MeshedProject(meshed_segments, notes, warnings)


def _to_specimen_meshes(meshes: SegmentMeshes, stack: Stack) -> SegmentMeshes:
    convert_points = partial(to_specimen_points, is_z_descending=stack.is_z_descending)
    convert_triangles = partial(to_specimen_triangles, is_z_descending=stack.is_z_descending)
    bodies = {
        body_name: {patch_name: convert_triangles(triangles) for patch_name, triangles in patches.items()}
        for body_name, patches in meshes.bodies.items()
    }
    end_centers = {cap_name: convert_points(center) for cap_name, center in meshes.end_centers.items()}
    return replace(meshes, vertices=convert_points(meshes.vertices), bodies=bodies, end_centers=end_centers)


def _describe_omitted_bodies(segment: VesselSegment, meshes: SegmentMeshes) -> list[str]:
    """Return a sentence per reason. A body that `meshes` lacks is listed under the first reason that applies to it."""
    body_names_by_reason: dict[str, Sequence[str]] = {}
    if segment.border_count == 1:
        body_names_by_reason["There is only one border"] = ("outer", "wall")
    if not segment.is_closed:
        body_names_by_reason["Open borders enclose nothing"] = ("lumen", "wall")
    body_names_by_reason["A solid must not pass through itself"] = MESH_BODY_NAMES

    unexplained_names = [name for name in MESH_BODY_NAMES if name not in meshes.bodies]
    sentences = []
    for reason, affected_names in body_names_by_reason.items():
        omitted_names = [name for name in unexplained_names if name in affected_names]
        unexplained_names = [name for name in unexplained_names if name not in affected_names]
        if omitted_names:
            sentences.append(_format_omission(reason, omitted_names, segment))
    return sentences


def _format_omission(reason: str, body_names: Sequence[str], segment: VesselSegment) -> str:
    segment_suffix = get_segment_suffix(segment.id)
    stems = ", ".join(f"{name}{segment_suffix}" for name in body_names)
    return f"{reason}, so these are left out: {stems}."
