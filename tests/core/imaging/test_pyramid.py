import numpy as np
import pytest

from core.imaging.pyramid import Pyramid, PyramidParameters
from core.imaging.volume import VolumeView


@pytest.mark.parametrize("seed", range(6))
def test_levels_of_linear_ramp_have_its_slopes(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(24, 40), *rng.integers(90, 130, 2))
    spacing = (rng.uniform(1, 6), 1, 1)
    slopes = rng.uniform(0.5, 2, 3)
    image = np.moveaxis(np.indices(shape), 0, -1) @ (slopes * spacing)
    pyramid = Pyramid(VolumeView(image, 0, spacing), PyramidParameters(max_binned_voxel_count=1e5))
    for level in pyramid.levels[:3]:
        assert level.shape * level.spacing_px == pytest.approx(np.multiply(shape, spacing))
        block, valid = pyramid.read_block(level, np.full(3, 2), level.shape - 2)
        assert valid.all()
        measured_slopes = [np.diff(block, axis=axis).mean() / level.spacing_px[axis] for axis in range(3)]
        assert measured_slopes == pytest.approx(slopes, rel=0.03)


def test_bright_voxel_is_at_same_position_on_every_level():
    image = np.zeros((40, 100, 90))
    image[17, 61, 33] = 1
    pyramid = Pyramid(VolumeView(image, 0, (2, 1, 1)))
    assert [level.cell_px for level in pyramid.levels] == [1, 2, 4]
    for level in pyramid.levels:
        block, _ = pyramid.read_block(level, np.zeros(3, int), level.shape)
        peak = np.array(np.unravel_index(int(block.argmax()), block.shape))
        assert level.to_stack_coordinates(peak) == pytest.approx((34, 61, 33), abs=0.6 * level.cell_px)
