"""The course of one vessel: a smooth centerline with the detector's estimate of the radius and the wall."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from core.domain.enums import EndReason
from core.geometry.frames import SectionFrames, normalize_vectors
from core.geometry.polylines import (
    MIN_SMOOTHED_POINT_COUNT,
    compute_arc_lengths,
    interpolate_rows,
    smooth_without_shrinking,
)
from core.imaging.volume import VolumeView
from core.segmentation.detection.axis_points import AxisPoints
from core.segmentation.detection.route_ends import locate_ends
from core.segmentation.detection.routes import Route
from core.utils.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class CourseParameters:
    sections_per_radius: float = 5
    """The number of sections per local radius of length."""
    min_scale_px: float = 5
    """A smaller radius counts as this for the spacing of the sections and for smoothing."""
    sigma_radii: float = 0.7
    """The standard deviation with which the centerline is smoothed."""
    min_steering_plane_count: int = 20
    """With fewer planes along the vessel, an oblique section would be mostly interpolation."""
    min_steering_length_radii: tuple[float, float] = (1.3, 3)
    """The same holds if the planes span less than this, since the centers of so short a piece give no direction."""
    aligned_cosines: tuple[float, float] = (0.9, 0.98)
    """That length rises from the first value to the second as the vessel's direction approaches their normal."""
    min_planar_cosine: float = 0.6
    """That concerns a vessel whose mean direction has at least this component across those planes."""


DEFAULT_COURSE_PARAMETERS = CourseParameters()


@dataclass(frozen=True, kw_only=True)
class Course:
    """Lengths are in px."""

    frames: SectionFrames
    axis: int | None
    """The image axis whose planes are the sections, or None if the sections are perpendicular to the vessel."""
    radii_px: Floats
    """(section,): those of the lumen."""
    thickness_px: Floats
    """(section,)"""
    has_bright_lumen: bool
    end_reasons: tuple[EndReason, EndReason]
    is_ring: bool = False
    """Whether the last section coincides with the first."""

    @classmethod
    def from_route(
        cls,
        route: Route,
        volume: VolumeView,
        axis: int | None,
        parameters: CourseParameters = DEFAULT_COURSE_PARAMETERS,
    ) -> Self:
        """Follow `route` in the z-axis `volume`. Its sections are the planes along `axis` if that is given."""
        nodes = route.nodes
        first, last = locate_ends(route, volume)
        if route.is_ring:
            points_px = np.vstack([nodes.position_px, nodes.position_px[:1]])
        else:
            # A negative extension moves an end node back into the stack.
            tips_px = [end.position_px + end.extension_px * end.direction for end in (first, last)]
            is_before_tips = [
                (nodes.position_px - tip_px) @ end.direction < 0
                for tip_px, end in zip(tips_px, (first, last), strict=True)
            ]
            is_kept = (
                np.logical_or.accumulate(is_before_tips[0]) & np.logical_or.accumulate(is_before_tips[1][::-1])[::-1]
            )
            points_px = np.vstack([tips_px[0], nodes.position_px[is_kept], tips_px[1]])
        if axis is None:
            axis = _choose_axis(route, volume, parameters)
        course = cls._from_polyline(points_px, nodes, volume, axis, parameters, is_ring=route.is_ring)
        return replace(course, end_reasons=(first.reason, last.reason))

    @classmethod
    def from_path(
        cls,
        path_px: Floats,
        route: Route,
        nodes: AxisPoints,
        volume: VolumeView,
        axis: int | None,
        parameters: CourseParameters = DEFAULT_COURSE_PARAMETERS,
    ) -> Self:
        """Follow a spline through the user's (point, 3) `path_px`, which `nodes` and a part of `route` lie along."""
        arc_lengths_px = compute_arc_lengths(path_px) + 1e-6 * np.arange(len(path_px))
        positions_px = np.linspace(0, arc_lengths_px[-1], 2 + int(arc_lengths_px[-1]))
        points_px = CubicSpline(arc_lengths_px, path_px, bc_type="natural")(positions_px)
        if axis is None:
            axis = _choose_axis(route, volume, parameters)
        return cls._from_polyline(
            points_px.clip(volume.origin, volume.far_corner), nodes, volume, axis, parameters, is_ring=False
        )

    @classmethod
    def _from_polyline(
        cls,
        points_px: Floats,
        nodes: AxisPoints,
        volume: VolumeView,
        axis: int | None,
        parameters: CourseParameters,
        *,
        is_ring: bool,
    ) -> Self:
        node_tree = KDTree(nodes.position_px)
        if axis is None:
            scales_px = nodes.radius_px[node_tree.query(points_px)[1]].clip(parameters.min_scale_px)
            centers_px = _smooth_polyline(points_px, scales_px, parameters, is_ring=is_ring)
            tangents = nodes[node_tree.query(centers_px)[1]].align_directions(np.gradient(centers_px, axis=0))
            tangents = gaussian_filter1d(
                tangents, parameters.sections_per_radius / 2, axis=0, mode="wrap" if is_ring else "nearest"
            )
            frames = SectionFrames.from_tangents(centers_px, normalize_vectors(tangents))
        else:
            frames = _build_plane_frames(
                points_px, replace(volume, axis=axis), float(np.median(nodes.radius_px)), parameters
            )
        nearest = nodes[node_tree.query(frames.origin)[1]]
        radii_px, thickness_px = gaussian_filter1d(
            [nearest.radius_px, nearest.thickness_px], parameters.sections_per_radius / 3
        )
        return cls(
            frames=frames,
            axis=axis,
            radii_px=radii_px,
            thickness_px=thickness_px,
            has_bright_lumen=bool(np.average(nodes.bright_probability, weights=nodes.radius_px**2) > 0.5),
            end_reasons=(EndReason.PATH, EndReason.PATH),
            is_ring=is_ring,
        )


def compute_axis_cosines(route: Route) -> Floats:
    """Return the (3,) mean absolute components of the tangent of `route`."""
    return np.array([route.compute_mean(components) for components in abs(route.nodes.tangent).T])


def _choose_axis(route: Route, volume: VolumeView, parameters: CourseParameters) -> int | None:
    """Return the axis along which the stack has too few planes for perpendicular sections of `route`, if any."""
    cosines = compute_axis_cosines(route)
    is_short = np.less(volume.shape, parameters.min_steering_plane_count)
    min_lengths_radii = np.interp(cosines, parameters.aligned_cosines, parameters.min_steering_length_radii)
    is_short |= volume.far_corner - volume.origin < min_lengths_radii * route.radius_px
    is_crossed = (cosines > parameters.min_planar_cosine) | np.equal(volume.shape, 1)
    candidates = np.flatnonzero(is_short & is_crossed)
    return int(candidates[cosines[candidates].argmax()]) if candidates.size else None


def _smooth_polyline(points_px: Floats, scales_px: Floats, parameters: CourseParameters, *, is_ring: bool) -> Floats:
    """Resample and smooth the (point, 3) `points_px` evenly in units of the local (point,) `scales_px`."""
    step_lengths_px = np.diff(compute_arc_lengths(points_px))
    positions = np.append(0, (2 * step_lengths_px / (scales_px[1:] + scales_px[:-1])).cumsum())
    section_count = max(MIN_SMOOTHED_POINT_COUNT, 1 + round(positions[-1] * parameters.sections_per_radius))
    centers_px = interpolate_rows(np.linspace(0, positions[-1], section_count), positions, points_px)
    return smooth_without_shrinking(
        centers_px, parameters.sigma_radii * parameters.sections_per_radius, is_ring=is_ring
    )


def _build_plane_frames(
    points_px: Floats, volume: VolumeView, radius_px: float, parameters: CourseParameters
) -> SectionFrames:
    """Return some of the planes of `volume` that the (point, 3) `points_px` span, each with its origin on them."""
    points_px = points_px[points_px[:, volume.axis].argsort()]
    first_plane, last_plane = map(volume.find_nearest_plane, points_px[[0, -1], volume.axis])
    stride = max(1, radius_px / parameters.sections_per_radius / volume.spacing[0])
    section_count = 1 + int(np.ceil((last_plane - first_plane) / stride))
    frames = volume.frames[np.linspace(first_plane, last_plane, section_count).round().astype(int)]
    positions_px = frames.origin[:, volume.axis]
    origin = interpolate_rows(positions_px, points_px[:, volume.axis], points_px)
    origin[:, volume.axis] = positions_px
    return replace(frames, origin=origin)
