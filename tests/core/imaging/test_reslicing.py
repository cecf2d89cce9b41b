import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from core.imaging.reslicing import interpolate_volume


@pytest.mark.parametrize("seed", range(12))
def test_interpolate_volume_matches_map_coordinates(seed):
    rng = np.random.default_rng(seed)
    order = seed % 2
    image = rng.integers(0, 255, rng.choice([1, 2, 9], 3)).astype(np.uint8)
    shape = np.array(image.shape)
    voxel_coordinates = rng.uniform(-0.7, shape - 0.3, (30, 20, 3))
    inside_mask = (abs(voxel_coordinates - (shape - 1) / 2) <= shape / 2).all(-1)
    values = map_coordinates(image, np.moveaxis(voxel_coordinates, -1, 0), float, order=order, mode="nearest")
    expected = np.where(inside_mask, values, np.nan)
    assert interpolate_volume(image, voxel_coordinates, order) == pytest.approx(expected, abs=1e-3, nan_ok=True)
