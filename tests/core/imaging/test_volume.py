import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from core.imaging.block_sampling import BlockParameters
from core.imaging.volume import VolumeView


@pytest.mark.parametrize("seed", range(12))
def test_sample_along_rays_matches_map_coordinates(seed):
    rng = np.random.default_rng(seed)
    block_parameters = BlockParameters(sparse_voxel_count=rng.choice([50, 10**6]))
    image = rng.integers(0, 255, rng.choice([1, 2, 9, 20], 3)).astype(np.uint8)
    spacing = rng.uniform(1, 3, 3)
    starts = rng.uniform(-3, 30, (5, 7, 3))
    directions = rng.normal(size=(5, 7, 3))
    offsets = np.linspace(-4, 3, 6)
    voxel_coordinates = (starts[:, :, None] + offsets[:, None] * directions[:, :, None]) / spacing
    expected = map_coordinates(image, np.moveaxis(voxel_coordinates, -1, 0), float, order=1, mode="nearest")
    volume = VolumeView(image, 0, tuple(spacing), block_parameters=block_parameters)
    assert volume.sample_along_rays(starts, directions, offsets).numpy() == pytest.approx(expected, abs=0.02)
