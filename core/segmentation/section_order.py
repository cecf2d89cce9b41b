"""The order of a segment's sections, which must not depend on the seed or the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.domain.diagnostics import Diagnostic
from core.domain.segment import VesselSegment
from core.domain.segment_ends import mark_pipette_ends, open_loop
from core.segmentation.loop_seam import join_seam
from core.utils.arrays import Floats, Triple

_AXIS_WEIGHTS_ZYX = (1, 1.25, 1.55)
"""Every rule has directions at which the order flips. Unequal weights move them off the diagonals, by at least 6°."""
_OPPOSITE_ENDS = {"start": "end", "end": "start"}


def order_sections(segment: VesselSegment, centerline_um: Sequence[Triple] = ()) -> VesselSegment:
    """Return `segment`, reversed if necessary, so that it runs from the first point of `centerline_um` to the last.

    Without `centerline_um`, the coordinate in which the two ends differ most, times its weight, ascends, and a loop
    is ordered by `_order_loop`. A loop of which the solver has removed a part is opened.
    """
    segment = mark_pipette_ends(segment)
    segment = join_seam(segment) if segment.is_loop else open_loop(segment)
    if segment.is_loop:
        return segment if centerline_um else _order_loop(segment)
    if centerline_um:
        first = segment.find_nearest_section(np.array(centerline_um[0]))
        last = segment.find_nearest_section(np.array(centerline_um[-1]))
        is_reversed = first > last
    else:
        is_reversed = is_descending(_compute_displacement_um(segment))
    return _reverse_sections(segment) if is_reversed else segment


def is_descending(displacement_zyx: Floats) -> bool:
    """Return whether a vessel whose ends differ by the (3,) `displacement_zyx` runs against the default order."""
    weighted = displacement_zyx * _AXIS_WEIGHTS_ZYX
    return bool(weighted[abs(weighted).argmax()] < 0)


def align_sections(segment: VesselSegment, reference: VesselSegment) -> VesselSegment:
    """Return `segment`, reversed if its sections run against those of `reference`."""
    if segment.is_loop or reference.is_loop:
        # The order of two sections says nothing on a loop, so the directions at one position are compared.
        middle = len(segment) // 2
        nearest = reference.find_nearest_section(segment.origin_um[middle])
        is_reversed = _compute_direction(segment, middle) @ _compute_direction(reference, nearest) < 0
        return _reverse_sections(segment) if is_reversed else segment
    first = reference.find_nearest_section(segment.origin_um[0])
    last = reference.find_nearest_section(segment.origin_um[-1])
    return _reverse_sections(segment) if first > last else segment


def _order_loop(loop: VesselSegment) -> VesselSegment:
    """Give `loop` a direction and a first section that depend only on its centerline.

    The largest weighted component of its area vector is positive. Of the two other axes, it starts where it is level
    with its center in the first, and lowest in the second. Noise moves such a crossing less than an extremum.
    """
    offsets_um = loop.origin_um - loop.origin_um.mean(0)
    area_vector = np.cross(offsets_um, np.roll(offsets_um, -1, 0)).sum(0)
    normal_axis = int(abs(area_vector * _AXIS_WEIGHTS_ZYX).argmax())
    if area_vector[normal_axis] < 0:
        loop = _reverse_sections(loop)
        offsets_um = offsets_um[::-1]
    crossed_axis, start_axis = np.delete(range(3), normal_axis)
    is_above = offsets_um[:, crossed_axis] > 0
    crossings = np.flatnonzero(is_above != np.roll(is_above, 1))
    start = crossings[offsets_um[crossings, start_axis].argmin()]
    return loop.select_sections(np.roll(np.arange(len(loop)), -start))


def _compute_direction(segment: VesselSegment, section: int) -> Floats:
    """Return the (3,) vector from the origin before `section` to the one after it, as far as `segment` has them."""
    origins_um = segment.origin_um[max(section - 1, 0) : section + 2]
    return origins_um[-1] - origins_um[0]


def _compute_displacement_um(segment: VesselSegment) -> Floats:
    """Return the (3,) vector from the first origin to the last, without an in-plane drift of less than a radius.

    In a stack of few planes, such a drift may be noise and still exceed the distance between the planes.
    """
    steps_um = np.diff(segment.origin_um, axis=0)
    normals = segment.frames.normal[:-1]
    displacement_um = steps_um.sum(0)
    advance_um = np.vecdot(steps_um, normals) @ normals
    return advance_um if np.linalg.norm(displacement_um - advance_um) < segment.radius_um else displacement_um


def _reverse_sections(segment: VesselSegment) -> VesselSegment:
    """Edits are in stack coordinates, so only the diagnostics that name an end change with the order."""
    diagnostics = tuple(map(_swap_end, segment.diagnostics))
    return replace(segment.select_sections(np.arange(len(segment))[::-1]), diagnostics=diagnostics)


def _swap_end(diagnostic: Diagnostic) -> Diagnostic:
    if "end" not in diagnostic.values:
        return diagnostic
    return replace(diagnostic, values={**diagnostic.values, "end": _OPPOSITE_ENDS[str(diagnostic.values["end"])]})
