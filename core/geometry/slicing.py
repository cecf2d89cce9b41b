"""The intersection of a border surface with an image plane, and its silhouette in a projection.

VTK's plane cutter is not used: it is several times slower on these grids, and importing VTK would delay start-up.
"""

import numpy as np

from core.utils.arrays import Floats, Ints

_COPLANAR_TOLERANCE = 1e-6
"""The distance within which a section counts as coplanar, relative to the first section's coordinate range."""
_MIN_SIDE_VIEW_SINE = 0.5
"""A surface is viewed end on if the mean sine of the angle between its centerline and the view axis is below this."""


def slice_surface(surface: Floats, axis: int, position: float, *, is_closed: bool = True) -> Floats:
    """Return the (segment, 2, 3) line segments in which the (section, line, 3) `surface` intersects a plane.

    The plane is perpendicular to `axis` at `position`, in the unit of `surface`. If `is_closed`, the last line is
    adjacent to the first. If a section lies in the plane, the result is that section's edges.
    """
    heights = surface[..., axis] - position
    is_coplanar = abs(heights).max(1) <= _COPLANAR_TOLERANCE * np.ptp(surface[0])
    if is_coplanar.any():
        contour = surface[is_coplanar.argmax()]
        edges = np.stack([contour, np.roll(contour, -1, 0)], 1)
        return edges if is_closed else edges[:-1]
    starts, ends = _find_crossing_edges(heights, is_closed=is_closed)
    vertices = surface.reshape(-1, 3)
    heights = heights.reshape(-1, 1)
    fractions = heights[starts] / (heights[starts] - heights[ends])
    return (vertices[starts] + fractions * (vertices[ends] - vertices[starts])).reshape(-1, 2, 3)


def _find_crossing_edges(heights: Floats, *, is_closed: bool) -> tuple[Ints, Ints]:
    """Return the flat start and end indices of the triangle edges on which the (section, line) `heights` change sign.

    The two edges of each triangle are consecutive.
    """
    line_count = heights.shape[1]
    is_above = heights > 0
    # Only the few quadrilaterals with 1 to 3 corners above the plane are triangulated.
    above_per_edge = is_above.astype(np.uint8) + np.roll(is_above, -1, 1)
    above_per_quad = above_per_edge[:-1] + above_per_edge[1:]
    if not is_closed:
        above_per_quad = above_per_quad[:, :-1]
    sections, lines = np.nonzero(above_per_quad % 4)
    left = sections * line_count + lines
    right = sections * line_count + (lines + 1) % line_count
    next_left, next_right = left + line_count, right + line_count
    triangles = np.stack([left, right, next_right, left, next_right, next_left], -1).reshape(-1, 3)
    is_corner_above = is_above.ravel()[triangles]
    triangle_indices, corners = np.nonzero(is_corner_above != np.roll(is_corner_above, -1, 1))
    return triangles[triangle_indices, corners], triangles[triangle_indices, (corners + 1) % 3]


def compute_silhouette(surface: Floats, axis: int) -> Floats:
    """Return the (polyline, point, 3) outline of the (section, line, 3) `surface`, viewed along `axis`.

    That is the two lateral extremes of each section or, for a surface viewed end on, the middle section.
    """
    view_direction = np.eye(3)[axis]
    tangents = np.gradient(surface.mean(1), axis=0) if len(surface) > 1 else view_direction[None]
    lateral_directions = np.cross(tangents, view_direction)
    projected_length = np.linalg.norm(lateral_directions, axis=1).sum()
    if projected_length < _MIN_SIDE_VIEW_SINE * np.linalg.norm(tangents, axis=1).sum():
        return surface[[len(surface) // 2]]
    lateral_positions = (surface @ lateral_directions[..., None])[..., 0]
    return surface[np.arange(len(surface)), np.stack([lateral_positions.argmin(1), lateral_positions.argmax(1)])]
