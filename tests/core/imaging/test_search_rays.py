import numpy as np
import pytest

from core.geometry import contours
from core.geometry.frames import SectionFrames, normalize_vectors
from core.imaging.block_sampling import BlockParameters
from core.imaging.search_rays import STATE_COUNT, SearchRays, get_in_stack_mask, sample_rays
from core.imaging.volume import VolumeView


def create_oblique_rays(seed, radius_px, step_px):
    """Return rays in three randomly oriented sections, and the (section, ray, state, 3) positions of their states."""
    tangents = np.tile(normalize_vectors(np.random.default_rng(seed).normal(size=3)), (3, 1))
    frames = SectionFrames.from_tangents(60 + tangents.cumsum(0), tangents)
    rays = SearchRays.from_guide(frames, np.outer(radius_px + np.arange(3), contours.make_unit_circle(64)), step_px)
    return rays, frames.to_stack_coordinates(rays.get_points(np.arange(STATE_COUNT)[:, None]).swapaxes(1, 2))


@pytest.mark.parametrize("block_voxel_count", [5_000, 10**7])
@pytest.mark.parametrize(("bin_size_px", "step_px"), [(1, 0.5), (1, 1), (4, 0.7)])
def test_sample_rays_reproduces_linear_ramp(block_voxel_count, bin_size_px, step_px):
    spacing = np.array([2.0, 1, 1])
    gradient = np.array([3.0, -2, 0.5])
    image = np.tensordot(gradient * spacing, np.indices((60, 121, 123)), 1)
    block_parameters = BlockParameters(sparse_voxel_count=block_voxel_count)
    volume = VolumeView(image, 0, tuple(spacing), block_parameters=block_parameters).bin_voxels(bin_size_px)
    rays, points = create_oblique_rays(block_voxel_count + bin_size_px, 25, step_px)
    assert sample_rays(volume, rays).numpy() == pytest.approx(points @ gradient, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_get_in_stack_mask_matches_stack_bounds(seed):
    volume = VolumeView(np.zeros((60, 121, 123)), 0, (2, 1, 1))
    rays, points = create_oblique_rays(seed, 60, 1)
    expected = ((points >= [-1, -0.5, -0.5]) & (points <= [119, 120.5, 122.5])).all(-1)
    assert 0 < expected.mean() < 1
    assert np.array_equal(get_in_stack_mask(volume, rays), expected)


def test_get_state_range_excludes_states_beyond_center():
    unit_circle = contours.make_unit_circle(64)
    rays = SearchRays.from_guide(SectionFrames.from_image_planes(0, [0]), 10 * unit_circle[None], 1)
    first_states, last_states = rays.get_state_range()
    assert (last_states == STATE_COUNT - 1).all()
    assert (rays.get_points(first_states[:, None])[0, 0] / unit_circle).real == pytest.approx(1, abs=0.51)
