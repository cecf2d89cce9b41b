"""Planar caps that close the ends of a solid: a disk for the lumen, and an annulus for the wall."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from core.geometry import contours
from core.geometry.frames import normalize_vectors
from core.meshing.chart_remesher import Chart, remesh_chart
from core.meshing.parameters import TriangulationParameters
from core.utils.arrays import Floats, Ints, Points


def create_plane_basis(normal: Floats) -> Points:
    """Return a complex (3,) vector such that `point @ basis` projects onto the plane perpendicular to `normal`.

    The real and the imaginary axis are ordered counterclockwise about the unit vector `normal`.
    """
    first_axis = normalize_vectors(np.cross(normal, np.eye(3)[abs(normal).argmin()]))
    return first_axis + 1j * np.cross(normal, first_axis)


def create_cap_polygon(planar_rims: list[Points]) -> shapely.Polygon:
    """Return the polygon whose shell is the last of `planar_rims`, and whose holes are the others."""
    *holes, shell = [_to_xy_pairs(rim) for rim in planar_rims]
    return shapely.Polygon(shell, holes)


def triangulate_cap(
    vertices: Floats, rims: list[Ints], outward_normal: Floats, edge_um: float, parameters: TriangulationParameters
) -> tuple[Floats, Ints]:
    """Triangulate the inside of one planar rim, or the annulus between two, without splitting the rims' edges.

    `rims` are ordered indices into the (vertex, 3) `vertices`, the inner rim first. Return the added (vertex, 3)
    vertices, and (triangle, 3) indices into `vertices` followed by the added ones. Triangles face `outward_normal`.
    """
    plane_basis = create_plane_basis(outward_normal)
    rim_indices = np.concatenate(rims)
    planar_rims = [vertices[rim] @ plane_basis for rim in rims]
    rim_points = np.concatenate(planar_rims)
    rim_tree = KDTree(_to_xy_pairs(rim_points))

    # Shapely returns each triangle as a closed ring of four coordinates, in either orientation.
    polygons = shapely.constrained_delaunay_triangles(create_cap_polygon(planar_rims))
    _, triangles = rim_tree.query(shapely.get_coordinates(polygons).reshape(-1, 4, 2)[:, :3])
    is_counterclockwise = contours.compute_area(rim_points[triangles]) > 0
    triangles = np.where(is_counterclockwise[:, None], triangles, triangles[:, ::-1])

    rim_spacings_um = np.concatenate([_compute_vertex_spacings(rim) for rim in planar_rims])
    max_edge_um = max(edge_um, rim_spacings_um.max())

    def evaluate_chart(points: Points) -> Floats:
        distances_um, nearest_indices = rim_tree.query(_to_xy_pairs(points))
        edge_lengths_um = rim_spacings_um[nearest_indices] + parameters.max_edge_gradient * distances_um
        return np.c_[points.real, points.imag, np.zeros(len(points)), np.minimum(edge_lengths_um, max_edge_um)]

    points, triangles = remesh_chart(Chart(evaluate_chart, can_split_boundary=False), rim_points, triangles)
    plane_origin = (vertices[rim_indices] @ outward_normal).mean() * outward_normal
    added_vertices = (points[len(rim_indices) :, None] * plane_basis.conj()).real + plane_origin
    vertex_indices = np.append(rim_indices, len(vertices) + np.arange(len(added_vertices)))
    return added_vertices, vertex_indices[triangles]


def _compute_vertex_spacings(rim: Points) -> Floats:
    """Return the mean length of the two edges at each vertex of `rim`."""
    return (abs(rim - np.roll(rim, 1)) + abs(rim - np.roll(rim, -1))) / 2


def _to_xy_pairs(points: Points) -> Floats:
    return np.c_[points.real, points.imag]
