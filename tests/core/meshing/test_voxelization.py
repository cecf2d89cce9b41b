import numpy as np
import pytest

from core.domain.labels import LUMEN, WALL
from core.meshing.voxelization import voxelize_segments


@pytest.mark.parametrize("seed", range(18))
def test_voxelize_segments_matches_analytic_tube(tube, seed):
    rng = np.random.default_rng(seed)
    axis = seed % 3
    spacing_um = rng.uniform(0.6, 2, 3)
    section_count = rng.choice([1, 2, 12])
    slope = rng.uniform(-0.4, 0.4)
    center_um = rng.uniform(5, 20, 2)
    segment = tube(
        6, 9, section_count=section_count, axis=axis, pitch=spacing_um[axis], slope=slope, center_um=center_um
    )

    labels = voxelize_segments([segment], (25, 26, 27), tuple(spacing_um))

    voxel_indices = np.indices(labels.shape)
    coordinates_um = voxel_indices * spacing_um[:, None, None, None]
    row_um, column_um = np.delete(coordinates_um, axis, 0)
    column_offset_um = (column_um - center_um[1] - slope * coordinates_um[axis]) / np.hypot(1, slope)
    radius_um = np.hypot(row_um - center_um[0], column_offset_um)
    expected = np.select([voxel_indices[axis] >= section_count, radius_um < 6, radius_um < 9], [0, LUMEN, WALL])
    is_unambiguous = (abs(radius_um - 6) > 0.01) & (abs(radius_um - 9) > 0.01)
    assert set(np.unique(expected)) == {0, 1, 2}
    assert np.array_equal(labels[is_unambiguous], expected[is_unambiguous])


@pytest.mark.parametrize("order", [1, -1])
def test_voxelize_segments_gives_lumen_priority_over_wall(tube, order):
    segments = [tube(6, 10, section_count=3, center_um=(15, center_um)) for center_um in (12, 24)][::order]
    labels = voxelize_segments(segments, (3, 30, 40), (1, 1, 1))
    separate_labels = np.array([voxelize_segments([segment], (3, 30, 40), (1, 1, 1)) for segment in segments])
    expected = np.select([(separate_labels == LUMEN).any(0), (separate_labels == WALL).any(0)], [LUMEN, WALL])
    assert np.array_equal(labels, expected)
