import numpy as np
import pytest
from scipy.optimize import least_squares

from core.geometry.circle_fit import fit_circles

ANGLES_DEG = np.arange(0, 360, 2)
UNIT_CIRCLE = np.exp(1j * np.radians(ANGLES_DEG))


@pytest.mark.parametrize("is_known", [ANGLES_DEG < 360, ANGLES_DEG < 110, ANGLES_DEG % 180 < 36])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_fit_circles_minimizes_distances_to_known_points(is_known, scale):
    points = 5 - 3j + (20 + np.random.default_rng(0).normal(0, 0.5, 180)) * UNIT_CIRCLE
    x, y, radius = least_squares(lambda circle: abs(points[is_known] - complex(*circle[:2])) - circle[2], [5, -3, 20]).x
    [center], [fitted_radius] = fit_circles(scale * np.where(is_known, points, 99)[None], is_known[None])
    assert (center / scale, fitted_radius / scale) == pytest.approx((complex(x, y), radius), abs=0.01)


def test_fit_circles_gives_nan_without_enough_curvature():
    points = np.stack([UNIT_CIRCLE, UNIT_CIRCLE, ANGLES_DEG * (1 + 1j), 0 * UNIT_CIRCLE])
    is_known = np.stack([ANGLES_DEG < 60, ANGLES_DEG < 0, ANGLES_DEG < 360, ANGLES_DEG < 360])
    assert np.isnan(fit_circles(points, is_known)).all()
