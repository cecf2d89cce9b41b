"""The coordinate system in which point constraints are solved, and the conversions to and from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.domain.edits import PointConstraint
from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment
from core.geometry import contours, rbf
from core.geometry.frames import SectionFrames
from core.imaging.search_rays import SearchRays
from core.segmentation.borders.constraint_parameters import ConstraintParameters
from core.utils.arrays import Floats, Ints, Points

_OPPOSITE_SIDE_PENALTY_PX = 1e3
"""Excludes the rays whose extension passes a point only beyond the center of the lumen."""


@dataclass(frozen=True)
class ProjectedConstraint:
    """A `PointConstraint` in the coordinates of a `ConstraintGrid`."""

    border: int
    section: int
    ray: float
    """A fractional ray index."""
    offset_px: float
    slack_px: float = 0
    """The border may miss `offset_px` by this much without cost."""


@dataclass(frozen=True)
class ConstraintGrid:
    """Rays across the wall of `segment`, the same number in each section. A border is one offset per ray.

    An offset is a distance in px outwards along a ray, from the middle of the wall of `segment`.
    """

    segment: VesselSegment
    pixel_um: float
    parameters: ConstraintParameters

    @property
    def ray_count(self) -> int:
        return self.parameters.ray_count

    @cached_property
    def rays(self) -> SearchRays:
        frames = SectionFrames(self.segment.origin_um / self.pixel_um, self.segment.axes)
        return SearchRays.from_guide(frames, self._resample_to_rays(self._contours_px.mean(1)), 1)

    @cached_property
    def input_offsets(self) -> Floats:
        """(section, border, ray): the borders of `segment`."""
        relative_points = self._resample_to_rays(self._contours_px) - self.rays.midpoints[:, None]
        return (relative_points * self.rays.direction[:, None].conj()).real

    @property
    def clamped_pitch_px(self) -> float:
        """The distance between sections, but at least 1 px. A single section has no pitch."""
        return max(self.rays.frames.pitch, 1)

    @cached_property
    def _contours_px(self) -> Points:
        """(section, border, point). Open borders are closed, and their added points come last."""
        return self.segment.get_closed_contours() / self.pixel_um

    def get_radius_px(self, section: int) -> float:
        """Return the mean distance from the origin of `section` to the middle of its wall."""
        return float(abs(self.rays.midpoints[section]).mean())

    def get_nearest_ray(self, constraint: ProjectedConstraint) -> int:
        return round(constraint.ray) % self.ray_count

    def project_constraint(self, constraint: PointConstraint) -> ProjectedConstraint | None:
        """Return `constraint` in grid coordinates, or None if it is off the segment or the segment lacks its border."""
        parameters = self.parameters
        rays = self.rays
        positions_px = np.tile(constraint.position_um, (len(rays.frames), 1)) / self.pixel_um
        in_plane, heights_px = rays.frames.project(positions_px)
        max_radii_px = abs(self._contours_px[:, -1]).max(1)
        is_candidate = abs(in_plane) < parameters.max_distance_radii * max_radii_px
        section_costs = abs(heights_px) + parameters.section_tiebreak_weight * abs(in_plane)
        section = int(np.where(is_candidate, section_costs, np.inf).argmin())
        is_off_segment = not is_candidate[section] or abs(heights_px[section]) > self.clamped_pitch_px
        if is_off_segment or constraint.border >= self.segment.border_count:
            return None

        subdivision = rbf.build_interpolation_matrix(self.ray_count, parameters.ray_subdivision_count * self.ray_count)
        midpoints = rays.midpoints[section] @ subdivision
        directions = rays.direction[section] @ subdivision
        # The real part runs along each ray, and the imaginary part across it.
        relative = (in_plane[section] - midpoints) / directions
        penalties = np.where(relative.real < -abs(midpoints), _OPPOSITE_SIDE_PENALTY_PX, 0.0)
        index = int((abs(relative.imag) + parameters.ray_tiebreak_weight * abs(relative.real) + penalties).argmin())
        ray = index / parameters.ray_subdivision_count
        return ProjectedConstraint(constraint.border, section, ray, float(relative[index].real))

    def compute_distances_px(self, constraint: ProjectedConstraint, sections: int | Ints) -> Floats:
        """Return the distance over the wall from `constraint` to each ray of one section, or of (section, 1) ones."""
        half_turn = self.ray_count / 2
        ray_differences = (np.arange(self.ray_count) - constraint.ray + half_turn) % self.ray_count - half_turn
        around_px = ray_differences * self.rays.ray_spacing_px
        along_px = (sections - constraint.section) * self.rays.frames.pitch
        return np.hypot(around_px, along_px)

    def is_within_distance(self, first: ProjectedConstraint, second: ProjectedConstraint, distance_rays: float) -> bool:
        """Return whether the two constraints are less than `distance_rays` ray spacings apart, over the wall."""
        distance_px = self.compute_distances_px(first, second.section)[self.get_nearest_ray(second)]
        return distance_px < distance_rays * self.rays.ray_spacing_px

    def compute_residual_px(self, constraint: ProjectedConstraint, offsets: Floats) -> float:
        """Return how far `constraint` lies outside the border with the (ray,) `offsets`."""
        ray_indices = np.arange(self.ray_count)
        return constraint.offset_px - np.interp(constraint.ray, ray_indices, offsets, period=self.ray_count)

    def smooth_input_border(self, section: int, border: int) -> Floats:
        """Return the (ray,) offsets of one border of `segment`, without its small bumps."""
        contour = self._resample_to_rays(self._contours_px[section, border])
        contour = contours.smooth_contour(contour, self.parameters.contour_smoothing)
        return ((contour - self.rays.midpoints[section]) * self.rays.direction[section].conj()).real

    def project_offsets(self, offsets: Floats, source: int, target: int) -> Floats:
        """Project the points at (..., ray) `offsets` in the section `source` onto the rays of the section `target`."""
        rays = self.rays
        source_points = rays.midpoints[source] + offsets * rays.direction[source]
        points_zyx = rays.frames[[source]].to_stack_coordinates(source_points[None])
        target_points, _ = rays.frames[[target]].project(points_zyx)
        return ((target_points[0] - rays.midpoints[target]) / rays.direction[target]).real

    def create_section_preview(self, section: int, shifts_px: Floats) -> VesselSegment:
        """Return `section` alone, with its borders moved by the (border, ray) `shifts_px`."""
        sections = np.array([section])
        shifts_um = self._convert_to_point_shifts(shifts_px[None], sections)
        return self.segment.select_sections(sections).shift_points(shifts_um)

    def create_shifted_segment(
        self, shifts_px: Floats, ray_confidence: Floats, constraints: list[ProjectedConstraint]
    ) -> VesselSegment:
        """Return `segment` with its borders moved, and the points nearest to `constraints` marked as set by the user.

        `shifts_px` and `ray_confidence` are (section, border, ray). A confidence of NaN keeps that of `segment`.
        """
        segment = self.segment
        point_count = segment.points_um.shape[2]
        closed_point_count = self._contours_px.shape[-1]
        sections = np.flatnonzero(shifts_px.any((1, 2)) | np.isfinite(ray_confidence).any((1, 2)))
        shifts_um = np.zeros(segment.status.shape, complex)
        shifts_um[sections] = self._convert_to_point_shifts(shifts_px[sections], sections)

        ray_positions = np.arange(point_count) * self.ray_count / closed_point_count
        nearest_rays = np.rint(ray_positions).astype(int) % self.ray_count
        point_confidence = ray_confidence[sections][..., nearest_rays]
        confidence = segment.confidence.copy()
        confidence[sections] = np.where(np.isnan(point_confidence), confidence[sections], point_confidence)

        status = segment.status.copy()
        for constraint in constraints:
            point = round(constraint.ray * closed_point_count / self.ray_count) % closed_point_count
            index = (constraint.section, constraint.border, min(point, point_count - 1))
            status[index] = PointStatus.SET_BY_USER
            confidence[index] = 1
        return replace(segment, confidence=confidence, status=status).shift_points(shifts_um)

    def _resample_to_rays(self, points: Points) -> Points:
        """Interpolate (..., point) closed contours linearly to (..., ray)."""
        indices, remainders = np.divmod(np.arange(self.ray_count) * points.shape[-1], self.ray_count)
        edges = np.roll(points, -1, -1) - points
        return points[..., indices] + remainders / self.ray_count * edges[..., indices]

    def _convert_to_point_shifts(self, shifts_px: Floats, sections: Ints) -> Points:
        """Convert (section, border, ray) shifts along the rays of `sections` to (section, border, point) ones in µm."""
        ray_shifts_um = shifts_px * self.rays.direction[sections, None] * self.pixel_um
        point_shifts_um = ray_shifts_um @ rbf.build_interpolation_matrix(self.ray_count, self._contours_px.shape[-1])
        return point_shifts_um[..., : self.segment.points_um.shape[2]]
