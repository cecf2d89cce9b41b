"""The sizing field of the triangulation: the target edge length at each point of a surface grid."""

import numpy as np

from core.meshing.parameters import TriangulationParameters
from core.meshing.surface_grid import SurfaceGrid
from core.utils.arrays import Floats


def compute_edge_lengths(
    grid: SurfaceGrid, border_index: int, edge_um: float, parameters: TriangulationParameters
) -> Floats:
    """Return the (row, line) target edge lengths of border `border_index`, in µm.

    They are `edge_um`, or less where the surface is curved or the wall is thin at an end.
    """
    points = grid.points[border_index]
    normals = grid.compute_normals(border_index)
    row_steps_um = np.linalg.norm(np.gradient(points, axis=0), axis=-1).clip(1e-12)
    line_steps_um = np.linalg.norm(grid.compute_line_gradient(points), axis=-1).clip(1e-12)

    # On the inside of a tight bend, the rows are too close together for a reliable curvature estimate.
    min_row_step_um = parameters.min_row_spacing_fraction * np.median(row_steps_um)
    normal_derivatives = (
        np.gradient(normals, axis=0) / row_steps_um.clip(min_row_step_um)[..., None],
        grid.compute_line_gradient(normals) / line_steps_um[..., None],
    )
    curvature_per_um = np.linalg.norm(normal_derivatives, axis=-1).max(0).clip(1e-12)
    lengths_um = np.minimum(edge_um, parameters.max_edge_angle_rad / curvature_per_um)

    if len(grid.points) > 1:
        thickness_um = abs(((grid.points[1] - grid.points[0]) * normals).sum(-1))
        # An edge is a chord of the surface, and must not intersect the other border.
        lengths_um = np.minimum(lengths_um, np.sqrt(parameters.sag_limit_factor * thickness_um / curvature_per_um))
        if grid.is_closed:
            max_rim_lengths_um = parameters.max_rim_edge_thicknesses * thickness_um[[0, -1]]
            lengths_um[[0, -1]] = np.minimum(lengths_um[[0, -1]], max_rim_lengths_um)

    lengths_um = lengths_um.clip(min(edge_um, grid.spacing_um[1]) / parameters.min_edge_divisor)
    max_gradient = parameters.max_edge_gradient
    lengths_um = _limit_gradient(lengths_um.T, row_steps_um.T, max_gradient).T
    if not grid.is_closed:
        return _limit_gradient(lengths_um, line_steps_um, max_gradient)
    # The middle one of three periods is limited across the seam in both directions.
    tiled_lengths_um = _limit_gradient(np.tile(lengths_um, 3), np.tile(line_steps_um, 3), max_gradient)
    return np.split(tiled_lengths_um, 3, 1)[1]


def _limit_gradient(lengths_um: Floats, steps_um: Floats, max_gradient: float) -> Floats:
    """Reduce the 2D `lengths_um` so that neighbors on the last axis differ by at most `max_gradient * steps_um`."""
    ramp = max_gradient * steps_um.cumsum(-1)
    forward_limited = np.minimum.accumulate(lengths_um - ramp, -1) + ramp
    return np.minimum.accumulate((forward_limited + ramp)[:, ::-1], -1)[:, ::-1] - ramp
