"""Closed contours in a plane, as arrays of complex points along the last axis.

Contours run from the column axis towards the row axis, which makes their signed area positive.

Containment and distances do not use shapely: every command imports this module, and importing shapely takes longer than
these functions do.
"""

import numpy as np

from core.utils.arrays import Bools, Floats, Points

_MIN_CIRCLE_FIT_POINT_COUNT = 5
_MAX_BACKWARD_STEP_RAD = 0.3
"""Across a gap, a backward angular step up to this size is noise. A larger one is a nearly complete forward turn."""


def compute_cross_product(first: Points, second: Points) -> Floats:
    """Return the scalar cross product of the 2D vectors `first` and `second`, which broadcast."""
    return (first.conj() * second).imag


def make_unit_circle(point_count: int) -> Points:
    """Return `point_count` evenly spaced points on the unit circle, starting at angle 0."""
    return np.exp(2j * np.pi * np.arange(point_count) / point_count)


def compute_area(contour: Points) -> Floats:
    """Return the signed area of each (..., point) `contour`, by the shoelace formula."""
    offsets = contour - contour[..., :1]
    return compute_cross_product(offsets, np.roll(offsets, -1, -1)).sum(-1) / 2


def compute_equal_area_radius(contour: Points) -> Floats:
    """Return the radius of the circle with the area of each (..., point) `contour`, or 0 if that area is negative."""
    return np.sqrt(np.maximum(compute_area(contour), 0) / np.pi)


def compute_centroid(contour: Points) -> Points:
    """Return the area centroid of each (..., point) `contour`, or the mean of its points if it is degenerate."""
    mean_point = contour.mean(-1)
    offsets = contour - mean_point[..., None]
    next_offsets = np.roll(offsets, -1, -1)
    moment = ((offsets + next_offsets) * compute_cross_product(offsets, next_offsets)).sum(-1)
    shift = moment / np.maximum(6 * compute_area(contour), 1e-12)
    # An area near or below 0 puts the quotient outside the contour's bounding circle.
    return mean_point + np.where(abs(shift) < abs(offsets).max(-1), shift, 0)


def smooth_contour(contour: Points, sigma_rad: float) -> Points:
    """Apply a Gaussian filter of width `sigma_rad` along each (..., point) `contour`, whose length counts as 2π.

    The first harmonic, an ellipse, is not attenuated, so the contour does not shrink.
    """
    harmonics = np.fft.fftfreq(contour.shape[-1], 1 / contour.shape[-1])
    return np.fft.ifft(np.fft.fft(contour) * np.exp(-np.maximum(harmonics**2 - 1, 0) * sigma_rad**2 / 2))


def compute_normals(contour: Points) -> Points:
    """Return the outward unit normal at each point of the (..., point) `contour`."""
    tangents = np.roll(contour, -1, -1) - np.roll(contour, 1, -1)
    return np.exp(1j * np.angle(tangents)) * -1j


def resample_contour(contour: Points, point_count: int) -> Points:
    """Resample each (..., point) `contour` to `point_count` points that are evenly spaced in arc length.

    Point k lies at a polar angle of about 2πk / `point_count`. The result is therefore independent of the input's
    starting point, and the points of adjacent sections correspond without twist.
    """
    resampled = np.empty((*contour.shape[:-1], point_count), complex)
    fractions = np.arange(point_count) / point_count
    for index in np.ndindex(contour.shape[:-1]):
        polyline = np.append(contour[index], contour[index][0])
        arc_fractions = np.append(0, np.cumsum(abs(np.diff(polyline))))
        arc_fractions /= arc_fractions[-1]
        phase = np.angle(np.vdot(make_unit_circle(point_count), np.interp(fractions, arc_fractions, polyline)))
        resampled[index] = np.interp((fractions - phase / (2 * np.pi)) % 1, arc_fractions, polyline)
    return resampled


def compute_distance_to_contour(points: Points, contour: Points) -> Floats:
    """Return the unsigned distance from each of the (point,) `points` to the nearest edge of one `contour`."""
    return compute_distance_to_edges(points, contour, np.roll(contour, -1))


def compute_distance_to_edges(points: Points, starts: Points, ends: Points) -> Floats:
    """Return the distance from each of the (point,) `points` to the nearest line segment from `starts` to `ends`."""
    edges = ends - starts
    offsets = points[:, None] - starts
    edge_fractions = np.clip((offsets * edges.conj()).real / np.maximum(abs(edges) ** 2, 1e-24), 0, 1)
    return abs(offsets - edge_fractions * edges).min(1)


def contains_point(contour: Points, point: complex) -> bool:
    """Return whether the winding number of one `contour` around `point` is nonzero.

    Unlike the even-odd rule, this includes a region that a self-intersecting contour encloses twice.
    """
    offsets = contour - point
    winding_rad = np.angle(np.roll(offsets, -1) * offsets.conj()).sum()
    return bool(abs(winding_rad) > np.pi)


def interpolate_radii(contour: Points, center: complex, angles: Floats) -> Floats:
    """Return the distance from `center` to one `contour` at `angles`, in radians.

    `contour` must be star-shaped about `center`.
    """
    offsets = contour - center
    return np.interp(angles, np.angle(offsets), abs(offsets), period=2 * np.pi)


def interpolate_missing_points[T: (Floats, Points)](values: T, is_known: Bools) -> T:
    """Replace the (contour, point) `values` where the (point,) mask `is_known` is false, by periodic interpolation.

    If no point is known, `values` is returned unchanged.
    """
    if is_known.all() or not is_known.any():
        return values
    indices = np.arange(len(is_known))
    return np.stack([np.interp(indices, indices[is_known], row[is_known], period=len(is_known)) for row in values])


def complete_with_circular_arcs(borders: Points, is_known: Bools) -> Points:
    """Replace the (border, point) `borders` where the (point,) mask `is_known` is false, by concentric arcs.

    Angle and radius are interpolated across each gap, about the center of a circle fitted to the known points. If too
    few points are known for that fit, `borders` is returned unchanged.
    """
    if is_known.all() or is_known.sum() < _MIN_CIRCLE_FIT_POINT_COUNT:
        return borders
    center = _fit_circle_center(borders.mean(0)[is_known])
    first_known_index = int(is_known.argmax())
    offsets = np.roll(borders, -first_known_index, -1) - center
    is_known = np.roll(is_known, -first_known_index)
    angles = _interpolate_polar_angles(offsets.mean(0), is_known)
    arcs = interpolate_missing_points(abs(offsets), is_known) * np.exp(1j * angles)
    return center + np.roll(np.where(is_known, offsets, arcs), first_known_index, -1)


def _fit_circle_center(points: Points) -> complex:
    """Return the center of the least-squares circle through `points`, limited to their bounding circle."""
    mean_point = points.mean()
    offsets = points - mean_point
    design_matrix = np.stack([2 * offsets.real, 2 * offsets.imag, np.ones(len(points))], 1)
    x, y, _ = np.linalg.lstsq(design_matrix, abs(offsets) ** 2)[0]
    shift = complex(x, y)
    # Without the limit, nearly collinear points give a circle far larger than the vessel.
    return mean_point + shift * min(1, float(abs(offsets).max()) / (abs(shift) + 1e-9))


def _interpolate_polar_angles(offsets: Points, is_known: Bools) -> Floats:
    """Return the unwrapped angle of each of `offsets`, interpolated where `is_known` is false. Point 0 is known."""
    point_count = len(is_known)
    known_indices = np.append(np.flatnonzero(is_known), point_count)
    known_angles = np.angle(offsets[known_indices % point_count])
    steps = np.diff(known_angles)
    # A gap may span more than half a turn, so its step is taken forwards and not by the shortest rotation.
    forward_steps = (steps + _MAX_BACKWARD_STEP_RAD) % (2 * np.pi) - _MAX_BACKWARD_STEP_RAD
    shortest_steps = np.angle(np.exp(1j * steps))
    steps = np.where(np.diff(known_indices) > 1, forward_steps, shortest_steps)
    return np.interp(np.arange(point_count), known_indices, known_angles[0] + np.append(0, steps.cumsum()))
