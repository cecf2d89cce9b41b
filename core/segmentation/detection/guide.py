"""The first guide of the border solver: the outline of the detected lumen in each section of a course."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter, median_filter
from scipy.spatial import KDTree

from core.geometry import contours
from core.geometry.polylines import compute_arc_lengths, interpolate_rows
from core.imaging.pyramid import select_cell_sizes
from core.segmentation.detection.axis_points import AxisPoints
from core.segmentation.detection.course import Course
from core.segmentation.detection.detection_maps import DetectionMaps
from core.segmentation.detection.track import Track
from core.utils.arrays import Bools, Floats, Points


@dataclass(frozen=True, kw_only=True)
class GuideParameters:
    """A radius is the detector's estimate for the section."""

    ray_count: int = 64
    """The number of rays from the center along which the lumen's edge is found, and of points in a border."""
    ray_length_radii: float = 3.2
    """A ray that is still in the lumen at this length has run into a branch or a neighbor."""
    sample_count: int = 48
    """The number of samples on a ray."""
    max_radius_cells: tuple[float, float] = (18, 9)
    """The outline is read from the finest computed level on which the radius is at most the first of these. If that
    level does not show the lumen, the second applies."""
    min_shown_probability: float = 0.8
    """A level shows the lumen if this is the lower quartile of its probability along the centerline."""
    edge_probabilities: tuple[float, float] = (0.25, 0.75)
    """Relative to the probability at the center, the range within which a ray passes from outside to inside."""
    min_center_probability: float = 0.3
    """A section whose center is less probably in a lumen gets its outline from its neighbors."""
    min_relative_center_probability: float = 0.85
    """The same limit, relative to the median over the sections."""
    arm_radii: float = 1.25
    """A point within this many of an arm's radii from the axis of that arm lies in its opening."""
    arm_length_radii: float = 6
    """That is checked along this length of the arm, in radii of the junction."""
    arm_margin_px: float = 1
    """And this much further."""
    min_opening_fraction: float = 0.04
    """A section lies in a junction if this fraction of its outline lies in openings."""
    protrusion_window: int = 21
    """The number of sections that a ray's length is compared with."""
    min_protrusion_ratio: float = 1.25
    """A ray that exceeds their median by this factor more than the other rays of its section has left the vessel."""
    median_window: tuple[int, int] = (3, 3)
    """The numbers of sections and of rays over which the outline's median is taken."""
    normal_sigma_rad: float = 0.3
    """The outer border is parallel to the inner one after smoothing by this much."""
    min_thickness_px: float = 0.5


DEFAULT_GUIDE_PARAMETERS = GuideParameters()


def build_track(
    course: Course,
    maps: DetectionMaps,
    side_arms: Sequence[AxisPoints] = (),
    parameters: GuideParameters = DEFAULT_GUIDE_PARAMETERS,
) -> tuple[Track, Bools]:
    """Outline the lumen along `course`. Across the openings of `side_arms`, the outline is interpolated.

    Also return which sections lie in a junction.
    """
    directions = contours.make_unit_circle(parameters.ray_count)
    relative_radii, is_known = _cast_rays(course, maps, directions, parameters)
    points_px = course.frames.to_stack_coordinates(relative_radii * course.radii_px[:, None] * directions)
    is_opening = _find_openings(points_px, side_arms, parameters)
    is_known &= ~is_opening
    if course.axis is None:
        is_known &= ~_find_protrusions(relative_radii, parameters)

    radii_px = np.empty(relative_radii.shape)
    sections = np.arange(len(relative_radii))
    for ray, known_sections in enumerate(is_known.T):
        radii_px[:, ray] = course.radii_px
        if known_sections.any():
            radii_px[:, ray] *= np.interp(sections, sections[known_sections], relative_radii[known_sections, ray])
    # Sections that are image planes may be far apart, and then differ.
    section_window, ray_window = parameters.median_window
    radii_px = median_filter(radii_px, (1, ray_window), mode="wrap")
    radii_px = median_filter(radii_px, (section_window if course.axis is None else 1, 1), mode="nearest")

    inner = contours.resample_contour(radii_px * directions, parameters.ray_count)
    normals = contours.compute_normals(contours.smooth_contour(inner, parameters.normal_sigma_rad))
    outer = inner + normals * course.thickness_px[:, None].clip(parameters.min_thickness_px)
    is_junction = is_opening.mean(1) >= parameters.min_opening_fraction
    track = Track(course.frames, np.stack([inner, outer], 1), course.axis, course.has_bright_lumen, course.is_ring)
    return track, is_junction


def _cast_rays(
    course: Course, maps: DetectionMaps, directions: Points, parameters: GuideParameters
) -> tuple[Floats, Bools]:
    """Return the (section, ray) distance to the lumen's edge in radii, and where that edge is seen."""
    step_radii = parameters.ray_length_radii / parameters.sample_count
    distances_radii = step_radii * (np.arange(parameters.sample_count) + 0.5)
    points_px = course.frames.to_stack_coordinates(
        course.radii_px[:, None, None] * directions[:, None] * distances_radii
    )
    for max_radius_cells in parameters.max_radius_cells:
        cell_sizes_px = select_cell_sizes(course.radii_px, max_radius_cells)
        if np.quantile(maps.sample_lumen(course.frames.origin, cell_sizes_px), 0.25) > parameters.min_shown_probability:
            break
    probability = maps.sample_lumen(points_px, cell_sizes_px)
    center_probability = probability[..., :1].mean(1, keepdims=True)
    relative_probability = probability / center_probability.clip(parameters.min_center_probability)
    is_inside = np.minimum.accumulate(np.interp(relative_probability, parameters.edge_probabilities, (0, 1)), -1)
    relative_radii = (is_inside.sum(-1) * step_radii).clip(step_radii)

    edges_px = course.frames.to_stack_coordinates(relative_radii * course.radii_px[:, None] * directions)
    min_probability = parameters.min_relative_center_probability * float(np.median(center_probability))
    is_known = is_inside[..., -1] < 0.5
    is_known &= center_probability[..., 0] > max(min_probability, parameters.min_center_probability)
    return relative_radii, is_known & maps.pyramid.volume.contains(edges_px)


def _find_protrusions(relative_radii: Floats, parameters: GuideParameters) -> Bools:
    """Return where the (section, ray) `relative_radii` bulge on one side only, as into a branch that has no nodes."""
    ratios = relative_radii / median_filter(relative_radii, (parameters.protrusion_window, 1), mode="reflect")
    ratios /= np.median(ratios, axis=1, keepdims=True)
    return maximum_filter(ratios > parameters.min_protrusion_ratio, 3, mode=("nearest", "wrap"))


def _find_openings(points_px: Floats, side_arms: Sequence[AxisPoints], parameters: GuideParameters) -> Bools:
    """Return which of the (section, ray, 3) `points_px` lie in one of `side_arms`, which start at a junction."""
    is_opening = np.zeros(points_px.shape[:-1], bool)
    for arm in side_arms:
        arc_lengths_px = compute_arc_lengths(arm.position_px)
        positions_px = np.linspace(
            0, min(arc_lengths_px[-1], parameters.arm_length_radii * arm.radius_px[0]), parameters.sample_count
        )
        # The junction's own radius is that of the route.
        radii_px = np.interp(positions_px, arc_lengths_px[1:], arm.radius_px[1:])
        reaches_px = parameters.arm_radii * radii_px + parameters.arm_margin_px
        # Near the junction, the arm's axis still lies within the route's lumen.
        is_outside = positions_px > min(arm.radius_px[0], positions_px[-1] / 2)
        tree = KDTree(interpolate_rows(positions_px[is_outside], arc_lengths_px, arm.position_px))
        distances_px, indices = tree.query(points_px, distance_upper_bound=reaches_px.max())
        is_opening |= distances_px < np.append(reaches_px[is_outside], 0)[indices]
    return is_opening
