import numpy as np
import pytest

from core.geometry.self_intersection import find_self_intersections
from core.geometry.triangle_mesh import TriangleMesh


def find_intersections_by_brute_force(corners):
    """Return which of the (triangle, 3, 3) `corners` cross another, by testing every edge against every triangle."""
    triangle_count = len(corners)
    edge_starts = corners.reshape(-1, 1, 3)
    edge_vectors = (np.roll(corners, -1, 1) - corners).reshape(-1, 1, 3)
    # Solve start + t * edge = corner 0 + u * side 1 + v * side 2.
    columns = np.broadcast_arrays(-edge_vectors, corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    solutions = np.linalg.pinv(np.stack(columns, -1)) @ (edge_starts - corners[:, 0])[..., None]
    t, u, v = np.moveaxis(solutions[..., 0], -1, 0)
    is_edge_crossing = (t > 0) & (t < 1) & (u > 0) & (v > 0) & (u + v < 1)
    is_crossing = is_edge_crossing.reshape(triangle_count, 3, triangle_count).any(1)
    np.fill_diagonal(is_crossing, False)
    return (is_crossing | is_crossing.T).any(0)


@pytest.mark.parametrize("seed", range(5))
def test_find_self_intersections_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 10, (60, 1, 3)) + rng.normal(size=(60, 3, 3)) * rng.choice([0.4, 1, 2.5], (60, 1, 1))
    expected = find_intersections_by_brute_force(corners)
    assert expected.any()
    mesh = TriangleMesh(corners.reshape(-1, 3), np.arange(180).reshape(-1, 3))
    assert np.array_equal(find_self_intersections(mesh), expected)
