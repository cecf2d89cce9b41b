"""Triangulation of each border of a surface grid, and detection of the defects that make a solid invalid."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from core.geometry.frames import normalize_vectors
from core.geometry.self_intersection import find_self_intersections
from core.geometry.triangle_mesh import TriangleMesh, triangulate_band
from core.measurement.end_extension import SegmentEnd
from core.meshing.caps import create_cap_polygon, create_plane_basis
from core.meshing.chart_remesher import Chart, remesh_chart
from core.meshing.edge_lengths import compute_edge_lengths
from core.meshing.parameters import TriangulationParameters
from core.meshing.surface_grid import SurfaceGrid, interpolate_grid
from core.utils.arrays import Floats, Ints, Points

_MEAN_SAG_RATIO = 0.75
"""The mean distance of a flat triangle from a curved surface, divided by the distance at its centroid."""


@dataclass(frozen=True)
class BorderTriangulation(TriangleMesh):
    """The mesh of one border, without caps."""

    uv_coordinates: Points
    """(vertex,): the position of each vertex on the surface grid."""
    folded_uv_coordinates: Points
    """The centroids of the triangles whose normals disagree with the grid's."""

    @cached_property
    def rims(self) -> list[Ints]:
        """The vertex indices of the first and of the last row, each ordered by line."""
        rows = self.uv_coordinates.imag
        rims = [np.flatnonzero(rows == end_row) for end_row in (0, rows.max())]
        return [rim[self.uv_coordinates.real[rim].argsort()] for rim in rims]


def triangulate_border(
    grid: SurfaceGrid, border_index: int, edge_um: float, parameters: TriangulationParameters
) -> BorderTriangulation:
    """Triangulate border `border_index` of `grid` with a target edge length of at most `edge_um`."""
    points = grid.points[border_index]
    edge_lengths_um = compute_edge_lengths(grid, border_index, edge_um, parameters)
    evaluate_chart = partial(interpolate_grid, np.dstack([points, edge_lengths_um]), is_closed=grid.is_closed)
    chart = Chart(evaluate_chart, period=points.shape[1] if grid.is_closed else None)

    lattice_edge_um = float(np.quantile(edge_lengths_um, parameters.lattice_edge_quantile))
    uv_coordinates, triangles = _create_lattice(points, lattice_edge_um, parameters, is_closed=grid.is_closed)
    uv_coordinates, triangles = remesh_chart(chart, uv_coordinates, triangles)
    if chart.period:
        uv_coordinates = uv_coordinates - chart.period * np.floor(uv_coordinates.real / chart.period)
    mesh = TriangleMesh(evaluate_chart(uv_coordinates)[:, :3], triangles)

    uv_corners = uv_coordinates[triangles]
    uv_centroids = uv_corners[:, 0] + chart.compute_offset(uv_corners[:, :1], uv_corners).mean(1)
    triangle_normals = normalize_vectors(mesh.normals)
    interpolate_normals = partial(interpolate_grid, grid.compute_normals(border_index), is_closed=grid.is_closed)

    # Flat triangles lie on the concave side of a curved surface. Moving the vertices by the mean sag removes that bias.
    centroid_errors = evaluate_chart(uv_centroids)[:, :3] - mesh.vertices[triangles].mean(1)
    triangle_sag_um = _MEAN_SAG_RATIO * (centroid_errors * triangle_normals).sum(1)
    vertex_sag_um = np.bincount(triangles.ravel(), triangle_sag_um.repeat(3)) / np.bincount(triangles.ravel())
    directions = interpolate_normals(uv_coordinates)
    for row_index in (0, len(points) - 1):
        # Rim vertices move only within their plane, which the cap shares.
        is_on_rim = uv_coordinates.imag == row_index
        row_normal = grid.row_normals[row_index]
        directions[is_on_rim] -= np.outer(directions[is_on_rim] @ row_normal, row_normal)
    vertices = mesh.vertices + vertex_sag_um[:, None] * directions

    is_folded = (triangle_normals * interpolate_normals(uv_centroids)).sum(1) < parameters.min_normal_cosine
    return BorderTriangulation(vertices, triangles, uv_coordinates, uv_centroids[is_folded])


def _create_lattice(
    points: Floats, edge_um: float, parameters: TriangulationParameters, *, is_closed: bool
) -> tuple[Points, Ints]:
    """Return the uv coordinates and triangles of an initial mesh of rings on the (row, line, 3) `points`.

    In a bend the rings are further apart, so that their spacing on the inside does not become too small.
    """
    row_count, line_count, _ = points.shape
    circumferences_um = np.linalg.norm(np.diff(points, axis=1), axis=-1).sum(1)
    ring_vertex_count = max(parameters.min_ring_vertex_count, round(np.median(circumferences_um) / edge_um))

    steps_um = np.linalg.norm(np.diff(points, axis=0), axis=-1)
    mean_steps_um = steps_um.mean(1)
    row_steps_um = np.clip(
        parameters.bend_step_factor * steps_um.min(1), mean_steps_um / parameters.min_bend_step_divisor, mean_steps_um
    )
    ring_spacings_um = parameters.ring_spacing_edges * circumferences_um[1:] / ring_vertex_count
    ring_positions = np.append(0, (row_steps_um / ring_spacings_um).cumsum())
    ring_count = max(2, round(ring_positions[-1]) + 1)
    rows = np.interp(np.linspace(0, ring_positions[-1], ring_count), ring_positions, np.arange(row_count))

    if is_closed:
        lines = np.linspace(0, line_count, ring_vertex_count, endpoint=False)
        # Shifting each ring by half an edge makes the triangles equilateral.
        line_shifts = np.arange(ring_count) * lines[1] / 2
    else:
        lines = np.linspace(0, line_count - 1, ring_vertex_count)
        line_shifts = np.zeros(ring_count)
    uv_coordinates = lines + (1j * rows - line_shifts)[:, None]
    vertex_indices = np.arange(uv_coordinates.size).reshape(uv_coordinates.shape)
    return uv_coordinates.ravel(), triangulate_band(vertex_indices, is_closed=is_closed)


def merge_borders(borders: list[BorderTriangulation]) -> tuple[TriangleMesh, Points]:
    """Concatenate one or two `borders`, the inner first. Return the mesh and the uv coordinates of its vertices."""
    inner_vertex_count = len(borders[0].vertices)
    vertices = np.vstack([border.vertices for border in borders])
    triangles = np.vstack([border.triangles + index * inner_vertex_count for index, border in enumerate(borders)])
    return TriangleMesh(vertices, triangles), np.concatenate([border.uv_coordinates for border in borders])


def find_defects(borders: list[BorderTriangulation], grid: SurfaceGrid) -> Points:
    """Return the uv coordinates where `borders` fold, intersect themselves or each other, or have invalid rims."""
    # A fold has many overlapping triangles, which would make the pairwise intersection test slow.
    folded_uv_coordinates = np.concatenate([border.folded_uv_coordinates for border in borders])
    if folded_uv_coordinates.size:
        return folded_uv_coordinates

    mesh, uv_coordinates = merge_borders(borders)
    defects = [uv_coordinates[mesh.triangles[find_self_intersections(mesh), 0]]]
    if grid.is_closed:
        for end in SegmentEnd:
            plane_basis = create_plane_basis(grid.row_normals[end])
            planar_rims = [border.vertices[border.rims[end]] @ plane_basis for border in borders]
            if not create_cap_polygon(planar_rims).is_valid:
                defects.append(borders[0].uv_coordinates[borders[0].rims[end]])
    return np.concatenate(defects)
