import numpy as np
import pytest
import shapely

from core.geometry import contours, rbf


def make_random_contour(seed, point_count):
    """Return a smooth, star-shaped contour of radius about 10. Its shape depends on `seed` alone."""
    rng = np.random.default_rng(seed)
    circle = contours.make_unit_circle(point_count)
    harmonics = sum(rng.uniform(0, 1.5) * (circle**order * np.exp(1j * rng.uniform(0, 7))).real for order in (2, 3, 4))
    return complex(*rng.uniform(-300, 300, 2)) + (10 + harmonics) * circle


@pytest.mark.parametrize("seed", range(10))
def test_resample_contour_is_uniform_and_independent_of_starting_point(seed):
    contour = make_random_contour(seed, 500)
    points = contours.resample_contour(contour, 64)
    spacings = abs(points - np.roll(points, 1))
    assert spacings.max() < 1.03 * spacings.min()
    assert contours.compute_distance_to_contour(points, contour).max() < 1e-9
    assert abs(contours.resample_contour(np.roll(contour, 37 * seed + 5), 64) - points).max() < 0.02


def test_area_centroid_and_containment_match_analytic_triangle():
    triangle = np.array([0, 3, 6, 3j]) + (100 + 50j)
    assert contours.compute_area(triangle) == pytest.approx(9)
    assert contours.compute_centroid(triangle) == pytest.approx(102 + 51j)
    assert contours.contains_point(triangle, 101 + 51j)
    assert not contours.contains_point(triangle, 105 + 52j)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_distance_and_containment_match_shapely(seed, direction):
    contour = make_random_contour(seed, 64)[::direction]
    points = contour.mean() + np.random.default_rng(seed).uniform(-15, 15, (100, 2)) @ [1, 1j]
    polygon = shapely.Polygon(np.column_stack([contour.real, contour.imag]))
    expected_distances = shapely.distance(polygon.exterior, shapely.points(points.real, points.imag))
    assert contours.compute_distance_to_contour(points, contour) == pytest.approx(expected_distances, abs=1e-9)
    is_inside = [contours.contains_point(contour, point) for point in points]
    assert is_inside == shapely.contains_xy(polygon, points.real, points.imag).tolist()


def test_contains_point_includes_region_enclosed_twice():
    circle = contours.make_unit_circle(180)
    assert contours.contains_point(8 * circle + 14 * circle**2, 0j)


@pytest.mark.parametrize("seed", range(10))
def test_rbf_interpolation_recovers_smooth_contour_from_42_centers(seed):
    interpolated = make_random_contour(seed, 42) @ rbf.build_interpolation_matrix(42, 180)
    assert abs(interpolated - make_random_contour(seed, 180)).max() < 1e-3


@pytest.mark.parametrize("seed", range(10))
def test_complete_with_circular_arcs_recovers_circles(seed):
    rng = np.random.default_rng(seed)
    center = complex(*rng.normal(0, 50, 2))
    is_known = np.roll(np.arange(90) < rng.integers(30, 80), rng.integers(90))
    circles = center + np.outer([20, 25], contours.make_unit_circle(90))
    corrupted = np.where(is_known, circles, rng.normal(size=(2, 90)))
    assert contours.complete_with_circular_arcs(corrupted, is_known) == pytest.approx(circles)


def test_compute_centroid_stays_near_contour_with_negative_area():
    circle = contours.make_unit_circle(64)
    contour = 50 + 20j + circle[::-1] * (1 + 0.5 * circle.real)
    assert abs(contours.compute_centroid(contour) - (50 + 20j)) < 1
