"""The contract in `core.io.readers.series`, which every registered format must meet."""

import shutil
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import nd2
import numpy as np
import pytest
import tifffile
from PIL import Image

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, list_series, read_stack
from core.io.stack_formats import STACK_FORMATS
from core.utils.errors import InputError
from tests.core.io import stack_writers
from tests.core.io.readers import test_czi, test_lif, test_oif, test_oir

PIXELS_TCZYX = np.random.default_rng(0).integers(1, 4096, size=(2, 2, 6, 16, 18), dtype=np.uint16)
VOLUME = PIXELS_TCZYX[0, 0]
VOXEL_SIZE_UM = (2, 0.5, 0.5)
UNKNOWN_VOXEL_SIZE = (None, None, None)
SHARED_FIELDS = (
    "shape_zyx",
    "voxel_size_um",
    "channel_names",
    "immersion_index",
    "numerical_aperture",
    "is_z_descending",
    "suggested_z_step_um",
)


@dataclass(frozen=True)
class Case:
    path: Path
    pixels_tczyx: np.ndarray
    voxel_size_um: tuple = VOXEL_SIZE_UM
    channel_names: tuple = ()
    timestamps_s: tuple = ()
    data_path: Path | None = None
    """A file that holds pixels, if `path` does not."""


def create_tiff_case(directory, _):
    path = directory / "a.ome.tif"
    metadata = {f"PhysicalSize{axis}": size_um for axis, size_um in zip("ZYX", VOXEL_SIZE_UM, strict=True)}
    metadata |= {"axes": "TCZYX", "Channel": {"Name": ["CD31", "None"]}, "TimeIncrement": 10.6}
    tifffile.imwrite(path, PIXELS_TCZYX, metadata=metadata)
    return Case(path, PIXELS_TCZYX, channel_names=("CD31", ""), timestamps_s=(0, 10.6))


def create_czi_case(directory, _):
    path = test_czi.write_czi(directory / "a.czi", timestamps=(5, 15.6))
    return Case(path, test_czi.PIXELS_TCZYX, channel_names=("FITC", ""), timestamps_s=(0, 10.6))


def create_lif_case(directory, _):
    path = test_lif.write_lif(directory / "a.lif")
    return Case(path, test_lif.PIXELS_TZCYX.swapaxes(1, 2), channel_names=("FITC", ""))


def create_nd2_case(directory, request):
    path = Path(shutil.copy(request.getfixturevalue("data") / "formats" / "cluster.nd2", directory))
    with nd2.ND2File(path) as file:
        channel_names = tuple(channel.channel.name for channel in file.metadata.channels)
        times_s = np.array([event["Time [s]"] for event in file.events() if event.get("Z Index") == 0])
        pixels_tczyx = file.asarray().swapaxes(1, 2).copy()
    return Case(path, pixels_tczyx, (0.5, 0.1678, 0.1678), channel_names, tuple(times_s - times_s[0]))


def create_oif_case(directory, _):
    path = test_oif.write_oif(directory / "a.oif")
    data_path = max(directory.glob("*/*.tif"))
    return Case(path, test_oif.PIXELS_TZCYX.swapaxes(1, 2), VOXEL_SIZE_UM, ("FITC", "TD1"), (0, 10.6), data_path)


def create_oir_case(directory, _):
    path = test_oir.write_oir(directory)
    return Case(path, test_oir.PIXELS_TZCYX.swapaxes(1, 2), channel_names=("CH1", ""), timestamps_s=(0, 10.6))


def create_ims_case(directory, _):
    path = stack_writers.write_ims(directory / "a.ims", PIXELS_TCZYX, VOXEL_SIZE_UM)
    return Case(path, PIXELS_TCZYX, channel_names=("dye é0", "dye é1"))


def create_metaimage_case(directory, _):
    return Case(stack_writers.write_mha(directory / "a.mha", VOLUME), VOLUME[None, None], (1, 0.5, 0.5))


def create_hdf5_case(directory, _):
    return Case(stack_writers.write_hdf5(directory / "a.h5", PIXELS_TCZYX, VOXEL_SIZE_UM), PIXELS_TCZYX)


def create_png_case(directory, _):
    plane = VOLUME[0].astype(np.uint8)
    Image.fromarray(np.stack([0 * plane, plane, 0 * plane], -1)).save(directory / "a.png", dpi=(300, 300))
    return Case(directory / "a.png", plane[None, None, None], UNKNOWN_VOXEL_SIZE)


def create_ome_zarr_case(directory, _):
    path = stack_writers.write_zarr(directory / "a.zarr", PIXELS_TCZYX, VOXEL_SIZE_UM)
    return Case(path, PIXELS_TCZYX, data_path=path / "s0/c/1/0/0/0/0")


def create_slices_case(directory, _):
    path = stack_writers.write_png_slices(directory, VOLUME)
    return Case(path, VOLUME[None, None], UNKNOWN_VOXEL_SIZE, data_path=path / "z3.png")


CASE_FACTORY_BY_MODULE = {
    "tiff": create_tiff_case,
    "czi": create_czi_case,
    "lif": create_lif_case,
    "nd2": create_nd2_case,
    "oif": create_oif_case,
    "oir": create_oir_case,
    "ims": create_ims_case,
    "metaimage": create_metaimage_case,
    "hdf5": create_hdf5_case,
    "png": create_png_case,
    "ome_zarr": create_ome_zarr_case,
    "slices": create_slices_case,
}


def assert_reader_returns_valid_series(stack_format, path):
    with import_module(stack_format.module_path).open_file(path) as (load_series,):
        series = load_series()
        assert len(series.axes) == len(series.array.shape)
        assert set(series.axes) <= set("TCZYXSPMI?")
        assert all(size_um is None or size_um > 0 for size_um in series.voxel_size_um)


def assert_info_matches_case(info, case):
    assert (info.timepoint_count, info.channel_count, *info.shape_zyx) == case.pixels_tczyx.shape
    assert info.voxel_size_um == pytest.approx(case.voxel_size_um, abs=1e-4)
    assert info.channel_names == case.channel_names
    assert info.timestamps_s == pytest.approx(case.timestamps_s, abs=1e-3)


def assert_reading_matches_info(info, case):
    for time, pixels in enumerate(case.pixels_tczyx, 1):
        stack = read_stack(StackSource(case.path, time=time))
        assert np.array_equal(stack.image, pixels)
        assert stack.image.nbytes == info.byte_count
        assert [getattr(stack, name) for name in SHARED_FIELDS] == [getattr(info, name) for name in SHARED_FIELDS]
    assert [listed_info for listed_info, _ in list_series(StackSource(case.path))] == [info]


def assert_regions_are_slices(info, case):
    depth = info.shape_zyx[0]
    for region in [((0, 1), (0, 1), (0, 1)), ((depth // 2, depth), (3, 14), (5, 9))]:
        stack = read_stack(StackSource(case.path, time=info.timepoint_count, region=region))
        assert np.array_equal(stack.image, case.pixels_tczyx[-1, :, *(slice(*bounds) for bounds in region)])


def assert_truncation_is_rejected(info, case):
    # Each truncation shortens the result of the previous one.
    for kept_fraction in (0.6, 0.5, 0.1, 0):
        stack_writers.truncate_file(case.data_path or case.path, kept_fraction)
        with pytest.raises(InputError, match=r"truncated|incomplete"):
            read_stack(StackSource(case.path, time=info.timepoint_count))


@pytest.mark.parametrize("stack_format", STACK_FORMATS, ids=lambda stack_format: stack_format.module_name)
def test_reader_meets_contract(tmp_path, request, stack_format):
    assert stack_format.module_name in CASE_FACTORY_BY_MODULE, "Every registered format needs a case."
    directory = tmp_path / "[mouse 1] é"
    directory.mkdir()
    case = CASE_FACTORY_BY_MODULE[stack_format.module_name](directory, request)
    assert_reader_returns_valid_series(stack_format, case.path)
    info = describe_stack(StackSource(case.path))
    assert_info_matches_case(info, case)
    assert_reading_matches_info(info, case)
    assert_regions_are_slices(info, case)
    assert_truncation_is_rejected(info, case)
