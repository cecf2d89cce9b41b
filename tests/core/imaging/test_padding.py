import numpy as np
import pytest

from core.imaging.padding import Padding


@pytest.mark.parametrize("seed", range(6))
def test_dark_background_is_not_detected_as_padding(seed):
    z, y, x = np.indices((2, 200, 200))
    band_center_y = x if seed else 100
    band = abs(y - band_center_y + z) < 30
    speckles = np.random.default_rng(seed).random((2, 200, 200)) < 0.002 * seed**2
    assert Padding.detect((band | speckles).astype(np.uint8), np.ones(2)) is None
