"""The borders of a vessel whose circumference is only partly inside the stack."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates

from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment
from core.geometry import contours
from core.geometry.circle_fit import fit_circles
from core.geometry.smoothing import smooth_with_fixed_ends
from core.measurement.sections import find_runs
from core.utils.arrays import Bools, Ints, Pixels, Points


@dataclass(frozen=True)
class PartialArcParameters:
    """Parameters of `extract_visible_arcs`."""

    min_split_section_fraction: float = 0.2
    """If at least this fraction of the sections has several visible arcs, all arcs are kept."""
    center_sigma_radii: float = 0.5
    """The sigma with which the centers of the fitted circles are smoothed along the vessel."""


_DEFAULT_PARAMETERS = PartialArcParameters()


def extract_visible_arcs(
    segment: VesselSegment, visible_mask: Bools, parameters: PartialArcParameters = _DEFAULT_PARAMETERS
) -> VesselSegment:
    """Return `segment` with open borders over the (section, point) `visible_mask`, and with origins fitted to them.

    A vessel that shows on two sides, as in a few planes along it, has one border over both. The points between them
    are `PointStatus.NOT_IMAGED`. Otherwise each section keeps its arc nearest to the mean visible direction.
    """
    arc_counts = (visible_mask & ~np.roll(visible_mask, 1, 1)).sum(1)
    if (arc_counts > 1).mean() >= parameters.min_split_section_fraction:
        # Resampling and the wall's normals read the points next to an arc, so those must continue it smoothly.
        segment = complete_as_circle(segment, visible_mask)
        point_order, arc_bounds = _find_common_arc(visible_mask)
    else:
        point_order, arc_bounds = _find_central_arcs(visible_mask)
    segment = _center_on_fitted_circles(segment, visible_mask, parameters)
    return _resample_arcs(segment, point_order, arc_bounds)


def _center_on_fitted_circles(
    segment: VesselSegment, visible_mask: Bools, parameters: PartialArcParameters
) -> VesselSegment:
    """Move each origin, which depends on the missing side, to the center of a circle through the visible wall."""
    borders_um = segment.get_contours()
    is_measured = visible_mask & PointStatus.get_measured_mask(segment.status).all(1)
    centers_um, _ = fit_circles(borders_um.mean(1), is_measured)
    fitted_indices = np.flatnonzero(np.isfinite(centers_um))
    if not fitted_indices.size:
        return segment
    centers_um = np.interp(np.arange(len(segment)), fitted_indices, centers_um[fitted_indices])
    if len(segment) > 1:
        sigma_sections = parameters.center_sigma_radii * segment.radius_um / segment.frames.pitch
        smoothed_um = smooth_with_fixed_ends(segment.to_stack_coordinates(centers_um), sigma_sections)
        centers_um, _ = segment.frames.project(smoothed_um)
    return _move_origins(segment, borders_um, centers_um)


def _find_common_arc(visible_mask: Bools) -> tuple[Ints, Ints]:
    """Return a point order and the equal (section, 2) bounds in it of the shortest arc that has all visible points.

    If every point is visible in some section, the arc is cut where that is rarest.
    """
    visible_counts = visible_mask.sum(0)
    is_rarest = visible_counts == visible_counts.min()
    point_count = len(is_rarest)
    # The repetition joins a run that wraps around.
    runs = find_runs(np.tile(is_rarest, 2))
    gap_start, gap_stop = runs[np.diff(runs).argmax()]
    point_order = (np.arange(point_count) + (gap_start + gap_stop) // 2) % point_count
    first_index, last_index = np.flatnonzero(visible_counts[point_order])[[0, -1]]
    return point_order, np.tile([first_index, last_index], (len(visible_mask), 1))


def _find_central_arcs(visible_mask: Bools) -> tuple[Ints, Ints]:
    """Return a point order and the (section, 2) bounds in it of the arcs nearest to the mean visible direction."""
    point_count = visible_mask.shape[1]
    mean_direction = (visible_mask.sum(0) * contours.make_unit_circle(point_count)).sum()
    center_index = round(np.angle(mean_direction) * point_count / (2 * np.pi))
    # The points are rotated to put `center_index` in the middle, so that no arc wraps around.
    point_order = (np.arange(point_count) + center_index - point_count // 2) % point_count
    return point_order, np.array([_find_central_run(mask) for mask in visible_mask[:, point_order]])


def _resample_arcs(segment: VesselSegment, point_order: Ints, arc_bounds: Ints) -> VesselSegment:
    """Return `segment` with as many points, evenly spaced between the (section, 2) `arc_bounds` in `point_order`."""
    point_count = len(point_order)
    point_indices = np.linspace(arc_bounds[:, 0], arc_bounds[:, 1], point_count, axis=1)

    def resample_arc(values: Pixels, order: int) -> Pixels:
        """Interpolate (section, border, point) `values` at `point_indices`, with a spline of `order`."""
        section_indices = np.arange(len(segment))[:, None, None]
        border_indices = np.arange(values.shape[1])[:, None]
        coordinates = np.broadcast_arrays(section_indices, border_indices, point_indices[:, None])
        return map_coordinates(values[:, :, point_order], coordinates, order=order, mode="nearest")

    return replace(
        segment,
        points_um=np.stack([resample_arc(segment.points_um[..., axis], order=1) for axis in range(2)], -1),
        confidence=resample_arc(segment.confidence, order=1),
        status=resample_arc(segment.status, order=0),
        is_closed=False,
    )


def _find_central_run(mask: Bools) -> tuple[int, int]:
    """Return the first and last index of the run of at least two true values that is nearest to the middle of `mask`.

    Without such a run, return the two indices adjacent to the middle.
    """
    middle_index = len(mask) // 2
    runs = find_runs(mask) - [0, 1]
    runs = runs[runs[:, 1] > runs[:, 0]]
    if not runs.size:
        return middle_index - 1, middle_index + 1
    distances = abs(middle_index - np.clip(middle_index, runs[:, 0], runs[:, 1]))
    first_index, last_index = runs[distances.argmin()]
    return first_index, last_index


def complete_as_circle(segment: VesselSegment, visible_mask: Bools) -> VesselSegment:
    """Replace the points of `segment` outside the (section, point) `visible_mask` by circular arcs.

    Those points become `NOT_IMAGED`, with a confidence of 0. Each origin moves to the centroid of the inner border.
    """
    sections = zip(segment.get_contours(), visible_mask, strict=True)
    borders = np.stack([contours.complete_with_circular_arcs(section, mask) for section, mask in sections])
    completed = _move_origins(segment, borders, contours.compute_centroid(borders[:, 0]))
    return replace(
        completed,
        confidence=np.where(visible_mask[:, None], segment.confidence, 0),
        status=np.where(visible_mask[:, None], segment.status, PointStatus.NOT_IMAGED).astype(np.uint8),
    )


def _move_origins(segment: VesselSegment, borders_um: Points, centers_um: Points) -> VesselSegment:
    """Return `segment` with the (section, border, point) `borders_um`, and origins at the (section,) `centers_um`."""
    centered_um = borders_um - centers_um[:, None, None]
    points_um = np.stack([centered_um.real, centered_um.imag], -1).astype(np.float32)
    return replace(segment, origin_um=segment.to_stack_coordinates(centers_um), points_um=points_um)
