"""Confidence, inference status and wall thickness at the vertices of a mesh."""

import numpy as np

from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment
from core.measurement.sections import compute_thickness_map
from core.meshing.border_mesh import get_handedness
from core.meshing.surface_grid import SurfaceGrid, interpolate_grid
from core.utils.arrays import Bools, Floats, Pixels, Points


def sample_vertex_values(
    segment: VesselSegment, grid: SurfaceGrid, uv_coordinates: Points, is_outer: Bools
) -> dict[str, Floats]:
    """Return the (vertex,) arrays "confidence", "inferred" (0 or 1) and, for two borders, "thickness" in µm.

    Vertices lie at `uv_coordinates` on `grid`, on the outer border where `is_outer`. A vertex in a flow extension is
    inferred, has a confidence of 0, and has the thickness of the adjacent end section.
    """
    vessel_rows = np.flatnonzero(np.isfinite(grid.section_positions))
    section_coordinates = _convert_to_section_coordinates(grid, uv_coordinates)
    is_in_extension = (uv_coordinates.imag < vessel_rows[0]) | (uv_coordinates.imag > vessel_rows[-1])

    def sample_borders(point_values: Pixels) -> Floats:
        """Interpolate (section, border, line) `point_values` at each vertex."""
        oriented_values = point_values[..., :: get_handedness(segment)].swapaxes(1, 2).astype(float)
        border_values = interpolate_grid(oriented_values, section_coordinates, is_closed=segment.is_closed)
        return np.where(is_outer, border_values[:, -1], border_values[:, 0])

    is_inferred = sample_borders(PointStatus.get_inferred_mask(segment.status)) >= 0.5
    values: dict[str, Pixels] = {
        "confidence": np.where(is_in_extension, 0.0, sample_borders(segment.confidence)),
        "inferred": (is_inferred | is_in_extension).astype(np.uint8),
    }
    if segment.border_count > 1:
        values["thickness"] = sample_borders(compute_thickness_map(segment)[:, None])
    return values


def find_imaged_vertices(segment: VesselSegment, grid: SurfaceGrid, uv_coordinates: Points) -> Bools:
    """Return which of the (vertex,) `uv_coordinates` on `grid` lie on the imaged part of `segment`."""
    is_imaged = segment.imaged_mask[:, :: get_handedness(segment), None].astype(float)
    section_coordinates = _convert_to_section_coordinates(grid, uv_coordinates)
    return interpolate_grid(is_imaged, section_coordinates, is_closed=segment.is_closed)[:, 0] >= 0.5


def _convert_to_section_coordinates(grid: SurfaceGrid, uv_coordinates: Points) -> Points:
    """Replace the row in each of `uv_coordinates` by its fractional section index."""
    vessel_rows = np.flatnonzero(np.isfinite(grid.section_positions))
    section_positions = np.interp(uv_coordinates.imag, vessel_rows, grid.section_positions[vessel_rows])
    return uv_coordinates.real + 1j * section_positions
