import h5py
import numpy as np
import pytest

from core.io.stack_file import read_stack

VOLUME = np.random.default_rng(0).integers(4096, size=(6, 16, 18), dtype=np.uint16)


@pytest.mark.parametrize("z_step_um", [2, -2])
def test_read_stack_reports_z_direction_and_keeps_plane_order(tmp_path, z_step_um):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = VOLUME
        file["data"].attrs["element_size_um"] = (z_step_um, 0.5, 0.5)
    stack = read_stack(tmp_path / "a.h5")
    assert stack.is_z_descending == (z_step_um < 0)
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image[0], VOLUME)
