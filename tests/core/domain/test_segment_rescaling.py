import numpy as np
import pytest


@pytest.mark.parametrize("seed", range(5))
def test_rescale_coordinates_scales_surfaces_and_preserves_axes(tube, seed):
    factors = np.random.default_rng(seed).uniform(0.3, 3, 3)
    segment = tube(8, 11, axis=seed % 3, slope=0.2)
    rescaled = segment.rescale_coordinates(factors)
    assert rescaled.get_surfaces() == pytest.approx(segment.get_surfaces() * factors)
    assert rescaled.axes == pytest.approx(segment.axes)
