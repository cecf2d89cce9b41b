import subprocess
import sys

import h5py
import imagecodecs
import numpy as np
import pytest

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import InputError

VOLUME = np.random.default_rng(0).integers(4, size=(6, 16, 18), dtype=np.uint16)
DATA_NAME = "DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data"
LZ4_FILTER_ID = 32_004


def write_attributes(group, **values):
    for name, value in values.items():
        group.attrs[name] = np.frombuffer(str(value).encode(), "S1")


def write_ims(path, timepoint_count=1, **attributes_by_group):
    with h5py.File(path, "w") as file:
        for time_index in range(timepoint_count):
            file[f"DataSet/ResolutionLevel 0/TimePoint {time_index}/Channel 0/Data"] = VOLUME
        image = file.create_group("DataSetInfo/Image")
        write_attributes(image, X=18, Y=16, Z=6, ExtMax0=9, ExtMax1=8, ExtMax2=12)
        for name, attributes in attributes_by_group.items():
            write_attributes(file.require_group(f"DataSetInfo/{name}"), **attributes)
    return path


@pytest.mark.parametrize("suffix", [".ims", ".h5"])
def test_read_stack_decodes_lz4(tmp_path, suffix):
    path = write_ims(tmp_path / f"a{suffix}")
    with h5py.File(path, "r+") as file:
        del file[DATA_NAME]
        dataset = file.create_dataset(
            DATA_NAME,
            VOLUME.shape,
            VOLUME.dtype,
            chunks=VOLUME.shape,
            compression=LZ4_FILTER_ID,
            allow_unknown_filter=True,
        )
        dataset.id.write_direct_chunk((0, 0, 0), imagecodecs.lz4h5_encode(VOLUME.tobytes()))
    # Filters are registered per process, so another test must not have registered this one.
    script = (
        "import pathlib, sys; from core.io.stack_file import read_stack; "
        "sys.stdout.buffer.write(read_stack(pathlib.Path(sys.argv[1])).image.tobytes())"
    )
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    assert result.stdout == VOLUME.tobytes()


@pytest.mark.parametrize("reference_type", ["link", "virtual dataset", "external storage"])
def test_describe_stack_rejects_reference_to_another_file(tmp_path, reference_type):
    target_path = write_ims(tmp_path / "b.ims")
    path = write_ims(tmp_path / "a.ims")
    with h5py.File(path, "r+") as file:
        del file[DATA_NAME]
        if reference_type == "link":
            file[DATA_NAME] = h5py.ExternalLink(target_path, DATA_NAME)
        elif reference_type == "virtual dataset":
            layout = h5py.VirtualLayout(VOLUME.shape, VOLUME.dtype)
            layout[:] = h5py.VirtualSource(target_path, DATA_NAME, VOLUME.shape)
            file.create_virtual_dataset(DATA_NAME, layout)
        else:
            file.create_dataset(DATA_NAME, VOLUME.shape, VOLUME.dtype, external=[(target_path, 0, VOLUME.nbytes)])
    with pytest.raises(InputError, match="links to other files"):
        describe_stack(StackSource(path))


@pytest.mark.parametrize(("second_time", "expected_s"), [("2020-01-01 00:00:05.600", (0, 10.6)), ("unknown", ())])
def test_describe_stack_reports_only_recorded_times(tmp_path, second_time, expected_s):
    times = {"TimePoint1": "2019-12-31 23:59:55.000", "TimePoint2": second_time}
    path = write_ims(tmp_path / "a.ims", timepoint_count=2, TimeInfo=times)
    assert describe_stack(StackSource(path)).timestamps_s == expected_s


@pytest.mark.parametrize(
    ("extents", "is_descending"),
    [({"ExtMin2": 0}, False), ({"ExtMin2": 24}, True), ({"ExtMin2": 24, "ExtMin0": 18}, False)],
)
def test_read_stack_reports_z_direction_and_keeps_plane_order(tmp_path, extents, is_descending):
    stack = read_stack(write_ims(tmp_path / "a.ims", Image=extents))
    assert stack.is_z_descending == is_descending
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image[0], VOLUME)


def test_describe_stack_reports_objective_and_no_placeholder_name(tmp_path):
    channel = {"Name": "(name not specified)", "RefractionIndexImmersion": 1.518, "NumericalAperture": 1.4}
    path = write_ims(tmp_path / "a.ims", Image={"NumericalAperture": 0}, **{"Channel 0": channel})
    info = describe_stack(StackSource(path))
    assert (info.immersion_index, info.numerical_aperture) == (1.518, 1.4)
    assert not any(info.channel_names)
