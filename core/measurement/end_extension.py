"""How far a segment extends beyond its end sections, so that labels, meshes and totals have the same volume.

The extension is half a section, unless the vessel exits the stack at that end. Labels then fill the wedge up to the
stack's face. Meshes and totals keep a perpendicular end, positioned so that it omits as much of that wedge as it adds
outside the stack.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from core.domain.segment import VesselSegment, cache_on_segment
from core.domain.stack import Stack
from core.geometry.frames import normalize_vectors
from core.measurement.sections import compute_centerline
from core.utils.arrays import Floats, Triple

type EndExtension = tuple[float, float]
"""The distance beyond the first and beyond the last section, in section spacings. It may be negative."""

_HALF_SECTION = 0.5
HALF_SECTION_EXTENSION: EndExtension = (_HALF_SECTION, _HALF_SECTION)


class SegmentEnd(IntEnum):
    """An end of a segment. The value is the index of its section."""

    FIRST = 0
    LAST = -1

    @property
    def outward_sign(self) -> int:
        """The factor that turns the direction from first to last section into the direction out of this end."""
        return -1 if self is SegmentEnd.FIRST else 1


class EndExtensions(NamedTuple):
    """The two extensions of a segment that give equal volumes inside the stack."""

    labels: EndExtension
    """For label volumes, which the stack's faces clip."""
    solid: EndExtension
    """For meshes and totals, which are not clipped."""


@dataclass(frozen=True)
class EndExtensionParameters:
    """Parameters of `compute_end_extensions`. Cosines are between the vessel and the normal of a stack face."""

    min_clipping_cosine: float = 0.25
    """A face with a smaller cosine does not clip the extension."""
    min_exit_cosine: float = 0.5
    """A face with a smaller cosine is nearly tangent to the vessel, which does not exit through it."""
    max_exit_distance_sections: float = 1.4
    """The vessel exits through a face if its outer border is closer to it than this, in section spacings."""
    lumen_ring_count: int = 8
    """The number of concentric rings that sample the lumen."""
    candidate_count: int = 40
    """The number of label extensions that are evaluated."""
    max_length_mismatch: float = 0.008
    """How much the labeled lengths of lumen and wall may differ, as a fraction of the segment's length.

    In a corner of the stack, the lumen extends further than the wall.
    """
    max_shortening_fraction: float = 0.25
    """The fraction of the segment's length by which each end of the solid may be shortened."""


DEFAULT_END_EXTENSION_PARAMETERS = EndExtensionParameters()


def get_solid_extension(segment: VesselSegment, stack: Stack) -> EndExtension:
    """Return the end extension for the meshes and totals of `segment` in `stack`."""
    return compute_end_extensions(segment, stack.shape_zyx, stack.get_spacing_um()).solid


@cache_on_segment
def compute_end_extensions(
    segment: VesselSegment,
    shape_zyx: tuple[int, int, int],
    spacing_um: Triple,
    parameters: EndExtensionParameters = DEFAULT_END_EXTENSION_PARAMETERS,
) -> EndExtensions:
    """Return the end extensions of `segment` in a stack of `shape_zyx` voxels with the z, y, x size `spacing_um`."""
    if len(segment) == 1 or segment.is_loop:
        return EndExtensions(HALF_SECTION_EXTENSION, HALF_SECTION_EXTENSION)
    first_labels, first_solid = _compute_extension(segment, SegmentEnd.FIRST, shape_zyx, spacing_um, parameters)
    last_labels, last_solid = _compute_extension(segment, SegmentEnd.LAST, shape_zyx, spacing_um, parameters)
    return EndExtensions(labels=(first_labels, last_labels), solid=(first_solid, last_solid))


def _compute_extension(
    segment: VesselSegment,
    end: SegmentEnd,
    shape_zyx: tuple[int, int, int],
    spacing_um: Triple,
    parameters: EndExtensionParameters,
) -> tuple[float, float]:
    """Return the label extension and the solid extension at `end`, in section spacings."""
    centers, steps = compute_centerline(segment)
    outward_step = steps[end] * end.outward_sign
    borders = segment.get_surfaces()[:, end]
    rings = _sample_section_rings(borders, centers[end], parameters.lumen_ring_count)

    cosines = abs(normalize_vectors(outward_step))
    is_clipping_axis = cosines > parameters.min_clipping_cosine
    faces_um = np.where(outward_step > 0, np.array(shape_zyx) - 0.5, -0.5) * np.array(spacing_um)
    # (ring, line, clipping axis): the number of steps from each point to each face.
    face_distances = (faces_um - rings)[..., is_clipping_axis] / outward_step[is_clipping_axis]
    is_exit_axis = cosines[is_clipping_axis] > parameters.min_exit_cosine
    if face_distances[0][:, is_exit_axis].min() >= parameters.max_exit_distance_sections:
        return HALF_SECTION_EXTENSION

    exit_distances = face_distances.min(-1)
    diameter_sections = 2 * segment.radius_um / np.linalg.norm(outward_step)
    max_extension = np.clip(exit_distances.max(), _HALF_SECTION, diameter_sections + 1)
    candidates = np.linspace(_HALF_SECTION, max_extension, parameters.candidate_count)

    # (candidate, ring, line): how far the labels extend from each point before the candidate or a face ends them.
    labeled_lengths = np.minimum(exit_distances, candidates[:, None, None])
    lumen_lengths = labeled_lengths[:, 2:].mean((1, 2))
    if segment.border_count > 1:
        thickness_um = np.linalg.norm(borders[-1] - borders[0], axis=1) + 1e-9
        wall_lengths = np.average(labeled_lengths[:, 1], axis=1, weights=thickness_um)
    else:
        wall_lengths = lumen_lengths

    is_consistent = abs(lumen_lengths - wall_lengths) <= parameters.max_length_mismatch * len(segment)
    best_index = np.flatnonzero(is_consistent).max(initial=0)
    solid_extension = float(lumen_lengths[best_index] + wall_lengths[best_index]) / 2
    min_solid_extension = _HALF_SECTION - len(segment) * parameters.max_shortening_fraction
    if not (segment.is_closed or segment.uses_legacy_rules):
        # An open border has no volume to preserve, and lies to one side of the centerline. The solid ends where that
        # leaves the stack. A centerline that is outside already has ended with the last section that shows.
        center_distances = (faces_um - centers[end])[is_clipping_axis] / outward_step[is_clipping_axis]
        solid_extension = float(np.clip(center_distances.min(), _HALF_SECTION, max_extension))
    return float(candidates[best_index]), max(solid_extension, min_solid_extension)


def _sample_section_rings(borders: Floats, center: Floats, lumen_ring_count: int) -> Floats:
    """Return (ring, line, 3) points of the section with (border, line, 3) `borders`.

    Ring 0 is the outer border, and ring 1 the middle of the wall. Each other ring represents an equal area of lumen.
    """
    relative_radii = np.sqrt(np.arange(0.5, lumen_ring_count) / lumen_ring_count)
    lumen_rings = center + relative_radii[:, None, None] * (borders[0] - center)
    return np.concatenate([borders[-1:], borders.mean(0, keepdims=True), lumen_rings])
