"""A vessel's coarse borders in sparse sections, from which the fine pass's frames and search rays are built."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from torch import Tensor

from core.geometry import contours
from core.geometry.frames import SectionFrames, normalize_vectors
from core.geometry.polylines import (
    MIN_SMOOTHED_POINT_COUNT,
    compute_arc_lengths,
    compute_curvature,
    interpolate_rows,
    smooth_without_shrinking,
)
from core.geometry.smoothing import smooth_with_fixed_ends
from core.imaging.search_rays import SearchRays
from core.imaging.volume import VolumeView
from core.segmentation.detection.route_ends import measure_exit_distance
from core.utils.arrays import Floats, Ints, Points


@dataclass(frozen=True)
class TrackParameters:
    """The tuning parameters of `Track.build_frames` and `Track.build_rays`. A unit of radii is `Track.radius_px`."""

    centerline_sigma_radii: float = 0.6
    """The width of the Gaussian that smooths the centerline, relative to the local greatest radius."""
    min_sigma_px: float = 3
    """The minimum width of the Gaussians along the vessel, for both the centerline and the guide."""
    samples_per_sigma: float = 3
    """The centerline is resampled at this density before it is smoothed."""
    weight_exponent: float = 6
    """A section's weight in smoothing is this power of its imaged fraction, relative to the median one."""
    min_weighted_fraction: float = 0.6
    """The lower limit of that fraction."""
    face_snap_radii: float = 0.3
    """An end that is this near to a face of the stack, or within `min_sigma_px`, is moved onto it."""
    max_relative_curvature: float = 0.9
    """The limit of the lumen's radius over the centerline's radius of curvature. At 1, sections intersect in it."""
    max_smoothing_iteration_count: int = 8
    """A bend beyond that limit is smoothed again, at most this many times."""

    small_ray_count: int = 64
    """The number of rays per section below `large_radius_px`."""
    large_ray_count: int = 128
    """The number of rays per section from `large_radius_px` upwards."""
    large_radius_px: float = 36
    """The value of `Track.radius_px` at which the ray count changes."""

    guide_sigma_rad: float = 0.12
    """The width of the Gaussian that smooths the guide around the vessel."""
    radius_per_guide_sigma: float = 10
    """The vessel's radius over the width of the Gaussian that smooths the guide along the vessel."""
    projection_iteration_count: int = 5
    """The number of iterations of `SectionFrames.locate`."""

    max_median_thickness_states: float = 11
    """The ray step is large enough that the median wall thickness spans at most this many states."""
    max_peak_thickness_states: float = 28
    """The same for the thickness at `peak_thickness_percentile`."""
    peak_thickness_percentile: float = 98
    """The percentile of the wall thickness that counts as its peak, which excludes outliers."""


DEFAULT_TRACK_PARAMETERS = TrackParameters()


@dataclass(frozen=True)
class Track:
    """The coarse inner and outer border of one vessel. All lengths are in px."""

    frames: SectionFrames
    """Rotation-minimizing frames, in order along the vessel."""
    borders: Points
    """(section, border, line), in the coordinates of `frames`."""
    axis: int | None
    """The image axis whose planes are the sections, or None if the sections are perpendicular to the vessel."""
    has_bright_lumen: bool
    is_ring: bool = False
    """Whether the last section coincides with the first."""
    parameters: TrackParameters = DEFAULT_TRACK_PARAMETERS

    @cached_property
    def _midwall_contours(self) -> Points:
        """(section, line): halfway between the borders."""
        return self.borders.mean(1)

    @cached_property
    def centers(self) -> Floats:
        """(section, 3): the centroids of the mid-wall contours, in stack coordinates."""
        return self.frames.to_stack_coordinates(contours.compute_centroid(self._midwall_contours))

    @property
    def nearest_axis(self) -> int:
        """The image axis that is nearest to the normal of the middle section."""
        return int(abs(self.frames.normal[len(self.frames) // 2]).argmax())

    @cached_property
    def radii_px(self) -> Floats:
        """(section,): the equal-area radii of the mid-wall contours."""
        return contours.compute_equal_area_radius(self._midwall_contours)

    @property
    def radius_px(self) -> float:
        """The median of `radii_px`."""
        return float(np.median(self.radii_px))

    @cached_property
    def distance_px(self) -> Floats:
        """(section,): the arc length along `centers`, from the first section."""
        return compute_arc_lengths(self.centers)

    def select_sections(self, sections: slice | list[int]) -> Self:
        return replace(self, frames=self.frames[sections], borders=self.borders[sections])

    def sample_radial_profiles(self, volume: VolumeView, fractions: Floats) -> Tensor:
        """Return the (section, line, fraction) intensities of `volume` on rays from each section's center.

        In `fractions`, 0 is the center and 1 is the outer border.
        """
        ends = self.frames.to_stack_coordinates(self.borders[:, 1])
        starts = np.broadcast_to(self.centers[:, None], ends.shape)
        return volume.sample_along_rays(starts, ends - starts, fractions)

    def get_plane_indices(self, volume: VolumeView) -> Ints:
        """Return the ascending indices of the planes of `volume` between the first and the last section, inclusive."""
        first, last = sorted(map(volume.find_nearest_plane, self.centers[[0, -1], volume.axis]))
        return np.arange(first, last + 1)

    def build_frames(self, volume: VolumeView) -> SectionFrames:
        """Return frames along the vessel, one voxel of `volume` apart.

        They are image planes if `axis` is set, and otherwise perpendicular to the smoothed centerline.
        """
        if self.axis is not None:
            return volume.frames[self.get_plane_indices(volume)]
        if len(self.frames) == 1:
            return self.frames
        centerline = self._smooth_centerline(volume)
        arc_lengths_px = compute_arc_lengths(centerline)
        length_px = arc_lengths_px[-1]
        tangents = normalize_vectors(np.gradient(centerline, axis=0))
        pitch_px = float(np.median(volume.get_voxel_step(tangents)))
        start_px = -self._measure_face_gap(volume, centerline[0], -tangents[0])
        stop_px = length_px + self._measure_face_gap(volume, centerline[-1], tangents[-1])
        positions_px = np.linspace(start_px, stop_px, max(2, round((stop_px - start_px) / pitch_px) + 1))
        spline = make_interp_spline(arc_lengths_px, centerline)
        return SectionFrames.from_tangents(spline(positions_px), normalize_vectors(spline(positions_px, 1)))

    def _measure_face_gap(self, volume: VolumeView, end_px: Floats, direction: Floats) -> float:
        """Return how far the end at `end_px` must advance in `direction` to lie on a face that is near, or else 0."""
        distance_px = measure_exit_distance(replace(volume, axis=0), end_px, direction)
        max_gap_px = max(self.parameters.min_sigma_px, self.parameters.face_snap_radii * self.radius_px)
        return distance_px if abs(distance_px) < min(max_gap_px, self.distance_px[-1] / 4) and not self.is_ring else 0

    def _smooth_centerline(self, volume: VolumeView) -> Floats:
        """Return `centers`, resampled and smoothed. Only a bend in which sections would intersect is cut short."""
        parameters = self.parameters
        midwall = self._midwall_contours
        half_widths_px = abs(midwall - contours.compute_centroid(midwall)[:, None]).max(1)
        sigmas_px = np.maximum(parameters.min_sigma_px, parameters.centerline_sigma_radii * half_widths_px)
        positions = np.append(0, (2 * np.diff(self.distance_px) / (sigmas_px[1:] + sigmas_px[:-1])).cumsum())
        sample_count = max(MIN_SMOOTHED_POINT_COUNT, 1 + round(positions[-1] * parameters.samples_per_sigma))
        inner_radii_px = contours.compute_equal_area_radius(self.borders[:, 0])
        # The centroid of a section that the stack cuts says little about the vessel's direction.
        imaged_fractions = volume.contains(self.frames.to_stack_coordinates(midwall)).mean(1) + 1e-6
        weights = (imaged_fractions / np.median(imaged_fractions)).clip(
            parameters.min_weighted_fraction, 1
        ) ** parameters.weight_exponent
        columns = np.column_stack([self.centers, inner_radii_px, weights])
        samples = interpolate_rows(np.linspace(0, positions[-1], sample_count), positions, columns)
        centerline = smooth_without_shrinking(
            samples[:, :3], parameters.samples_per_sigma, samples[:, 4], is_ring=self.is_ring
        )
        for _ in range(parameters.max_smoothing_iteration_count):
            is_tight = compute_curvature(centerline) * samples[:, 3] > parameters.max_relative_curvature
            if not is_tight.any():
                break
            weights = gaussian_filter1d(is_tight.astype(float), 2 * parameters.samples_per_sigma)
            smoothed = smooth_with_fixed_ends(centerline, parameters.samples_per_sigma)
            centerline = centerline + (weights / weights.max())[:, None] * (smoothed - centerline)
        return centerline

    def build_rays(self, frames: SectionFrames, min_step_px: float) -> SearchRays:
        """Return search rays across the mid-wall contour in each of `frames`.

        Their step is the smallest at which the wall fits into the states, and at least `min_step_px`.
        """
        parameters = self.parameters
        thickness_px: Floats = abs(self.borders[:, 1] - self.borders[:, 0])
        peak_thickness_px = np.percentile(thickness_px, parameters.peak_thickness_percentile)
        step_px = np.max(
            [
                min_step_px,
                np.median(thickness_px) / parameters.max_median_thickness_states,
                peak_thickness_px / parameters.max_peak_thickness_states,
            ]
        )
        return SearchRays.from_guide(frames, self._build_guide(frames), float(step_px))

    def _build_guide(self, frames: SectionFrames) -> Points:
        """Return the smoothed (section, ray) mid-wall contours in `frames`."""
        parameters = self.parameters
        section_count = len(frames)
        if section_count == 1 or len(self.frames) == 1:
            points = self.frames[:1].to_stack_coordinates(self._midwall_contours[:1]).repeat(section_count, 0)
            return self._resample_guide(frames.project(points)[0])
        knot_count = min(section_count, 1 + len(self.frames))
        knots, knot_step = np.linspace(0, section_count - 1, knot_count, retstep=True)
        guide = self._resample_guide(self._interpolate_midwall_contours(frames, knots))
        # The network pools adjacent sections, so the guide must vary smoothly between them.
        sigma_px = max(parameters.min_sigma_px, self.radius_px / parameters.radius_per_guide_sigma)
        guide = smooth_with_fixed_ends(guide, sigma_px / frames.pitch / knot_step)
        return make_interp_spline(knots, guide, k=min(3, knot_count - 1))(np.arange(section_count))

    def _interpolate_midwall_contours(self, frames: SectionFrames, fractional_indices: Floats) -> Points:
        """Return the (index, line) intersections of the mid-wall surface with `frames` at `fractional_indices`."""
        points = self.frames.to_stack_coordinates(self._midwall_contours)
        shape = points.shape[:2]
        nearest_indices = KDTree(frames.origin).query(self.centers)[1].repeat(shape[1])
        point_indices, plane_points = frames.locate(
            points.reshape(-1, 3), nearest_indices, iteration_count=self.parameters.projection_iteration_count
        )
        lines = []
        for indices, line_points in zip(point_indices.reshape(shape).T, plane_points.reshape(shape).T, strict=True):
            order = indices.argsort()
            lines.append(np.interp(fractional_indices, indices[order], line_points[order]))
        return np.stack(lines, 1)

    def _resample_guide(self, guide: Points) -> Points:
        """Return the (section, line) `guide` with positive orientation, smoothed, and with one point per ray."""
        parameters = self.parameters
        # A contour is reversed in a frame whose normal is opposite to the track's.
        guide = guide if contours.compute_area(guide).mean() > 0 else guide[:, ::-1]
        is_small = self.radius_px < parameters.large_radius_px
        ray_count = parameters.small_ray_count if is_small else parameters.large_ray_count
        return contours.resample_contour(contours.smooth_contour(guide, parameters.guide_sigma_rad), ray_count)
