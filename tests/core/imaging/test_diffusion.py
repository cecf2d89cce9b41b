import numpy as np
import pytest

from core.imaging.diffusion import diffuse_tile, diffuse_volume
from core.imaging.diffusion_parameters import DiffusionParameters
from core.imaging.volume import VolumeView


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 1)])
@pytest.mark.parametrize("tube_direction", [(0, 0, 1), (1, 1, 1)])
def test_diffuse_tile_reduces_noise_and_preserves_mass_and_tube_contrast(spacing, tube_direction):
    positions = np.moveaxis(np.indices((40 // spacing[0], 40, 40)), 0, -1) * spacing - 20
    radii = np.linalg.norm(np.cross(positions, tube_direction), axis=-1) / np.linalg.norm(tube_direction)
    clean = np.exp(-(radii**2) / 8).astype(np.float32)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape).astype(np.float32)
    diffused = diffuse_tile(noisy, spacing)
    axis_mask = (radii < 1.5) & (abs(positions) < 14).all(-1)
    assert diffused.sum(dtype=float) == pytest.approx(noisy.sum(dtype=float), rel=1e-5)
    assert (diffused - clean)[axis_mask].std() < 0.6 * (noisy - clean)[axis_mask].std()
    # Isotropic diffusion for the same time would leave 80% of the intensity on the axis.
    assert diffused[axis_mask].mean() > 0.92 * clean[axis_mask].mean()


def test_diffuse_tile_is_isotropic_for_anisotropic_voxels():
    spacing = (2.5, 1, 1.5)
    impulse = np.zeros((21, 21, 21), np.float32)
    impulse[10, 10, 10] = -1
    response = -diffuse_tile(impulse, spacing)
    offsets = (np.indices(impulse.shape).T - 10) * spacing
    assert np.tensordot(response.T, offsets**2, 3) == pytest.approx([1, 1, 1], rel=0.15)


def test_diffuse_volume_is_independent_of_tile_shape(stack):
    volume = VolumeView.from_stack(stack, stack.image[0], axis=2)
    expected = diffuse_volume(volume).image
    actual = diffuse_volume(volume, parameters=DiffusionParameters(max_tile_shape=(30, 18, 25))).image
    assert abs(actual - expected).max() < 0.005 * expected.max()
