import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermeval
from scipy.ndimage import convolve

from core.imaging.steerable import compute_steered_derivative


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("angle", [0, 0.4, 1.9, 4.0])
def test_compute_steered_derivative_matches_rotated_kernel(order, angle):
    image = np.random.default_rng(0).normal(size=(50, 50))
    sigma = 2.5
    row, column = np.mgrid[-10:11, -10:11] / sigma
    projection = column * np.cos(angle) + row * np.sin(angle)
    gaussian = np.exp(-(row**2 + column**2) / 2) / (2 * np.pi * sigma**2)
    expected = convolve(image, gaussian * hermeval(projection, [0] * order + [1]) / (-sigma) ** order)
    actual = compute_steered_derivative(image, order, np.array([angle]), sigma)[0]
    assert actual[12:-12, 12:-12] == pytest.approx(expected[12:-12, 12:-12], abs=1e-3 * expected.std())
