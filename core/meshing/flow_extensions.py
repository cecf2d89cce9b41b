"""Flow extensions: straight tubes that give a solver a circular inlet and outlet, perpendicular to the vessel."""

from dataclasses import replace

import numpy as np

from core.geometry import contours
from core.geometry.frames import normalize_vectors
from core.measurement.end_extension import SegmentEnd
from core.meshing.surface_grid import SurfaceGrid
from core.utils.arrays import Floats


def add_flow_extensions(grid: SurfaceGrid, extension_diameters: float) -> SurfaceGrid:
    """Extend both ends of the closed `grid` by `extension_diameters` times the inner diameter at that end."""
    leading_rows = _build_extension_rows(grid, SegmentEnd.FIRST, extension_diameters)
    trailing_rows = _build_extension_rows(grid, SegmentEnd.LAST, extension_diameters)
    points = np.concatenate([leading_rows[:, ::-1], grid.points, trailing_rows], 1)
    added_row_counts = (leading_rows.shape[1], trailing_rows.shape[1])
    section_positions = np.pad(grid.section_positions, added_row_counts, constant_values=np.nan)
    return replace(grid, points=points, section_positions=section_positions)


def _build_extension_rows(grid: SurfaceGrid, end: SegmentEnd, extension_diameters: float) -> Floats:
    """Return the (border, row, line, 3) points beyond `end`, in order of distance from it."""
    rings = grid.points[:, end]
    centers = grid.points[0].mean(1)
    tangent = _estimate_end_tangent(grid, centers, end)

    # Each border becomes a circle of equal area, rotated to match the inner border so that the lines do not twist.
    first_axis = normalize_vectors(np.cross(tangent, rings[0, 0] - centers[end]))
    plane_basis = first_axis + 1j * np.cross(tangent, first_axis)
    projected_rings = (rings - centers[end]) @ plane_basis
    unit_circle = contours.make_unit_circle(rings.shape[1])
    rotation = np.exp(1j * np.angle(np.vdot(unit_circle, projected_rings[0])))
    circles = contours.compute_equal_area_radius(projected_rings)[:, None] * unit_circle * rotation
    circular_rings = centers[end] + (circles[..., None] * plane_basis.conj()).real

    blend_fraction = grid.parameters.extension_blend_fraction
    inner_radius_um = float(abs(circles[0, 0]))
    # To become perpendicular, an oblique end needs a blend at least as long as its extent along the tangent.
    min_length_um = float(np.ptp(rings @ tangent)) / blend_fraction
    length_um = max(2 * extension_diameters * inner_radius_um, min_length_um)
    fractions = np.linspace(0, 1, 2 + round(length_um / grid.spacing_um[0]))[1:, None, None]
    blend_weights = np.sin(np.pi / 2 * (fractions / blend_fraction).clip(0, 1)) ** 2
    blended_rings = rings[:, None] + blend_weights * (circular_rings - rings)[:, None]
    return blended_rings + fractions * length_um * tangent * end.outward_sign


def _estimate_end_tangent(grid: SurfaceGrid, centers: Floats, end: SegmentEnd) -> Floats:
    """Return the unit direction of the (row, 3) `centers` at `end`, pointing towards the last row."""
    radius_um = np.linalg.norm(grid.points[0, end, 0] - centers[end])
    baseline_um = radius_um * grid.parameters.extension_baseline_radii
    baseline_row_count = min(len(centers) - 1, 1 + int(baseline_um / grid.spacing_um[0]))
    if end is SegmentEnd.FIRST:
        return normalize_vectors(centers[baseline_row_count] - centers[0])
    return normalize_vectors(centers[-1] - centers[-1 - baseline_row_count])
