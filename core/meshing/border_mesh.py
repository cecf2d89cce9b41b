"""A border as a triangle mesh of its original points, without remeshing."""

import numpy as np

from core.domain.segment import VesselSegment
from core.geometry.triangle_mesh import TriangleMesh, triangulate_band


def mesh_border(segment: VesselSegment, border_index: int) -> TriangleMesh:
    """Return border `border_index` (0 is inner, 1 is outer) with outward normals and x, y, z vertices in µm.

    A closed border gives a tube without caps, and an open border gives a sheet for each imaged arc.
    """
    points_zyx = segment.get_surfaces()[border_index]
    section_count, line_count, _ = points_zyx.shape
    vertex_indices = np.arange(section_count * line_count).reshape(section_count, line_count)
    if segment.is_loop:
        vertex_indices = np.vstack([vertex_indices, vertex_indices[:1]])
    triangles = triangulate_band(vertex_indices[:, :: get_handedness(segment)], is_closed=segment.is_closed)
    if not segment.is_closed:
        triangles = triangles[segment.imaged_mask.ravel()[triangles].all(1)]
    return TriangleMesh(points_zyx.reshape(-1, 3)[:, ::-1], triangles)


def get_handedness(segment: VesselSegment) -> int:
    """Return 1 if the borders run counterclockwise about the direction from first to last section, or else -1.

    The orientation refers to x, y, z coordinates. As a slice step, the result orders the lines counterclockwise.
    """
    alignment = (segment.frames.normal[1:] * np.diff(segment.origin_um, axis=0)).sum()
    # The normals are cross products in z, y, x order. Reversing that order inverts a cross product.
    return -1 if alignment > 0 else 1
