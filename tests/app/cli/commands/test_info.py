import json

import numpy as np
import pytest
import tifffile

from tests.objectives import write_air_objective_stack


def test_info_prints_dimensions_as_json(run_expecting_success, stack_file, stack):
    assert json.loads(run_expecting_success("info", stack_file, "--json")) == {
        "shape_zyx": list(stack.shape_zyx),
        "channels": 1,
        "timepoints": 1,
        "series": 1,
        "voxel_size_um": [1, 0.5, 0.5],
        "suggested_z_step_um": None,
        "is_z_descending": False,
        "channel_names": [],
        "timestamps_s": [],
        "immersion_index": None,
        "numerical_aperture": None,
        "files": [],
    }


@pytest.mark.parametrize(
    ("metadata", "expected_line"),
    [
        ({}, "Probable z step in um: 1, which the format omits (--voxel-size 1,0.5,0.5)"),
        ({"spacing": -2}, "Direction of z: descending"),
        ({"finterval": 1.5}, "Time stamps in s: 0, 1.5, 3, 4.5, 6, 7.5, ..., 13.5"),
    ],
)
def test_info_prints_optional_metadata(run_expecting_success, tmp_path, metadata, expected_line):
    path = tmp_path / "a.tif"
    metadata = {"axes": "TZYX", "unit": "um", **metadata}
    tifffile.imwrite(path, np.zeros((10, 5, 8, 8), np.uint8), imagej=True, resolution=(2, 2), metadata=metadata)
    assert expected_line in run_expecting_success("info", path).splitlines()


def test_info_prints_numerical_aperture(run_expecting_success, tmp_path):
    path = write_air_objective_stack(tmp_path / "a.ome.tif", np.zeros((5, 8, 8), np.uint8), (1, 1, 1))
    assert "Numerical aperture: 0.8" in run_expecting_success("info", path)
