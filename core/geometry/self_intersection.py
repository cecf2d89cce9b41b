"""Detection of self-intersections in a triangle mesh."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from core.geometry.triangle_mesh import TriangleMesh
from core.utils.arrays import Bools, Floats, Ints

_BATCH_SIZE = 50_000
"""The number of triangles per neighbor query. It bounds the memory for candidate pairs."""
_COPLANAR_TOLERANCE = 1e-7
"""The distance within which a corner counts as lying in a triangle's plane, relative to that triangle's size."""


def find_self_intersections(mesh: TriangleMesh) -> Bools:
    """Return the (triangle,) mask of the triangles of `mesh` that intersect one with which they share no vertex."""
    corners = mesh.vertices[mesh.triangles]
    normals = mesh.normals
    is_intersecting = np.zeros(len(corners), bool)
    for first, second in _iter_candidate_pairs(corners):
        # Each triangle must straddle the other's plane. This test is cheap, and rejects most pairs.
        for _ in range(2):
            is_straddling = _has_corners_on_both_sides(corners[first], corners[second, :1], normals[second])
            first, second = second[is_straddling], first[is_straddling]
        has_no_common_vertex = (mesh.triangles[first, :, None] != mesh.triangles[second, None]).all((1, 2))
        first, second = first[has_no_common_vertex], second[has_no_common_vertex]
        has_intersection = _has_edge_through(corners[first], corners[second])
        has_intersection |= _has_edge_through(corners[second], corners[first])
        is_intersecting[first[has_intersection]] = True
        is_intersecting[second[has_intersection]] = True
    return is_intersecting


def _iter_candidate_pairs(corners: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of index pairs of the (triangle, corner, 3) `corners` whose bounding spheres overlap.

    Triangles are grouped by size in powers of 2, so that a few large ones do not set the search radius for all.
    """
    centers = corners.mean(1)
    radii = np.linalg.norm(corners - centers[:, None], axis=2).max(1)
    # The offset puts the median radius near the middle of its class, so a uniform mesh has one class.
    size_classes = np.floor(np.log2(radii / np.median(radii)) + 0.6)
    for size_class in np.unique(size_classes):
        class_indices = np.flatnonzero(size_classes == size_class)
        tree_indices = np.flatnonzero(size_classes <= size_class)
        tree = KDTree(centers[tree_indices], balanced_tree=False)
        search_radius = 2 * radii[tree_indices].max()
        for batch_indices in np.array_split(class_indices, len(class_indices) // _BATCH_SIZE + 1):
            batch_tree = KDTree(centers[batch_indices], balanced_tree=False)
            pairs = batch_tree.sparse_distance_matrix(tree, search_radius, output_type="ndarray")
            first, second = batch_indices[pairs["i"]], tree_indices[pairs["j"]]
            is_overlapping = pairs["v"] < radii[first] + radii[second]
            # A pair within one class is found in both orders.
            is_candidate = is_overlapping & ((first < second) | (size_classes[second] < size_class))
            yield first[is_candidate], second[is_candidate]


def _has_corners_on_both_sides(corners: Floats, plane_points: Floats, normals: Floats) -> Bools:
    """Return whether each of the (pair, corner, 3) triangles `corners` has corners on both sides of its plane.

    A plane is given by the (pair, 1, 3) `plane_points`, and by (pair, 3) `normals` as in `TriangleMesh.normals`.
    """
    heights = np.einsum("ikj,ij->ki", corners - plane_points, normals)
    # A normal's length is an area, so `heights` and the tolerance both scale with the cube of the triangle's size.
    tolerance = _COPLANAR_TOLERANCE * np.einsum("ij,ij->i", normals, normals) ** 0.75
    return (heights.min(0) < -tolerance) & (heights.max(0) > tolerance)


def _has_edge_through(corners: Floats, target_corners: Floats) -> Bools:
    """Return whether an edge of each of the (pair, corner, 3) triangles `corners` passes through its target."""
    normals = np.cross(target_corners[:, 1] - target_corners[:, 0], target_corners[:, 2] - target_corners[:, 0])
    heights = ((corners - target_corners[:, :1]) * normals[:, None]).sum(-1)
    is_crossing_plane = heights * np.roll(heights, -1, 1) < 0
    edges = np.roll(corners, -1, 1) - corners
    offsets = target_corners[:, None] - corners[:, :, None]
    # A line passes through a triangle if its signed volumes with the three sides all have the same sign.
    signed_volumes = (np.cross(offsets, np.roll(offsets, -1, 2)) * edges[:, :, None]).sum(-1)
    is_inside = (signed_volumes >= 0).all(-1) | (signed_volumes <= 0).all(-1)
    return (is_crossing_plane & is_inside).any(1)
