"""Editing a segment's centerline: moving its control points and trimming its ends."""

from dataclasses import replace

import numpy as np

from core.domain.edits import Trim
from core.domain.enums import EndReason
from core.domain.segment import VesselSegment
from core.domain.segment_ends import replace_end_reason
from core.utils.arrays import Floats, as_triple

_CONTROL_POINT_SPACING_RADII = 1.5
"""The approximate distance between control points, in outer radii."""


def get_control_points(segment: VesselSegment) -> Floats:
    """Return the centerline's (point, 3) control points in µm. The first and the last are its endpoints."""
    if _has_pending_centerline(segment):
        return np.array(segment.edits.centerline_um)
    length_um = segment.frames.pitch * (len(segment) - 1)
    interior_point_count = round(length_um / (_CONTROL_POINT_SPACING_RADII * segment.radius_um))
    point_count = min(len(segment), 2 + interior_point_count)
    section_indices = np.linspace(0, len(segment) - 1, point_count).round().astype(int)
    return segment.origin_um[section_indices]


def move_control_point(segment: VesselSegment, point_index: int, target_um: Floats, view_axis: int) -> VesselSegment:
    """Move control point `point_index` to `target_um`, whose coordinate along image axis `view_axis` is ignored.

    Moving an endpoint inward along the centerline trims the segment. Any other move records the new centerline,
    discards the trims and marks the segment as stale.
    """
    control_points_um = get_control_points(segment).copy()
    is_endpoint = point_index in (0, len(control_points_um) - 1)
    if is_endpoint and not _has_pending_centerline(segment):
        trim = _create_trim(segment, control_points_um[point_index], target_um, view_axis)
        if trim is not None:
            edits = replace(segment.edits, trims=(*segment.edits.trims, trim))
            return apply_trim(replace(segment, edits=edits), trim)
    is_view_axis = np.arange(3) == view_axis
    control_points_um[point_index] = np.where(is_view_axis, control_points_um[point_index], target_um)
    edits = replace(segment.edits, trims=(), centerline_um=tuple(map(as_triple, control_points_um)))
    return replace(segment, edits=edits, is_stale=True)


def apply_trim(segment: VesselSegment, trim: Trim) -> VesselSegment:
    """Remove the sections beyond `trim`, unless it lies outside `segment`. That opens a loop."""
    section_index = segment.find_containing_section(np.array(trim.position_um))
    if section_index is None or len(segment) == 1:
        return segment
    tangent = np.gradient(segment.origin_um, axis=0)[section_index]
    kept_direction = np.subtract(trim.kept_side_um, trim.position_um)
    if tangent @ kept_direction > 0:
        return replace_end_reason(segment, "start", EndReason.TRIM).select_sections(slice(section_index, None))
    return replace_end_reason(segment, "end", EndReason.TRIM).select_sections(slice(section_index + 1))


def _has_pending_centerline(segment: VesselSegment) -> bool:
    """Return whether `segment` has an edited centerline and must be segmented again."""
    return segment.is_stale and bool(segment.edits.centerline_um)


def _create_trim(segment: VesselSegment, endpoint_um: Floats, target_um: Floats, view_axis: int) -> Trim | None:
    """Return the trim that moves `endpoint_um` to `target_um`, or None if that is not within an interior section."""
    distances_um = np.linalg.norm(np.delete(segment.origin_um - target_um, view_axis, 1), axis=1)
    section_index = int(distances_um.argmin())
    is_interior = 0 < section_index < len(segment) - 1
    if not (is_interior and distances_um[section_index] < segment.radius_um):
        return None
    is_first_end = segment.find_nearest_section(endpoint_um) < len(segment) / 2
    kept_index = section_index + 1 if is_first_end else section_index - 1
    return Trim(as_triple(segment.origin_um[section_index]), as_triple(segment.origin_um[kept_index]))
