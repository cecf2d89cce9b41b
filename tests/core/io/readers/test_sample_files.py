"""The readers on public sample files, compared with each format's library."""

from collections.abc import Callable
from dataclasses import dataclass, field

import czifile
import liffile
import nd2
import numpy as np
import oiffile
import pytest
import tifffile
import zarr

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, list_series, read_stack
from core.utils.errors import InputError


@dataclass(frozen=True)
class SampleFile:
    shape_czyx: tuple
    voxel_size_um: tuple
    read_expected: Callable
    """Reads the selected pixels with the format's library."""
    selection: dict = field(default_factory=dict)
    """Keyword arguments for `StackSource`."""


SAMPLE_FILES = {
    "xyzc_16bit__dna_conf_wf.tif": SampleFile(
        (2, 45, 130, 133), (0.4994, 0.5119, 0.5119), lambda path: tifffile.imread(path).swapaxes(0, 1)
    ),
    "xyz_8bit__mitotic_plate_calibrated.tif": SampleFile((1, 6, 263, 263), (3.0, 0.0852, 0.0852), tifffile.imread),
    "xyz_nuclear_envelope_drosophila.tif": SampleFile((1, 14, 224, 305), (None, 0.2416, 0.2416), tifffile.imread),
    "multi-channel.ome.tif": SampleFile((3, 1, 167, 439), (None, None, None), tifffile.imread),
    "test.lsm": SampleFile((1, 1, 512, 512), (None, 0.6919, 0.6919), tifffile.imread),
    "CD_s_1_t_3_c_2_z_5.czi": SampleFile(
        (2, 5, 170, 240), (0.32, 0.0906, 0.0906), lambda path: czifile.imread(path)[1], {"time": 2}
    ),
    "tiles_z.czi": SampleFile((2, 2, 512, 510), (4, 0.8303, 0.8303), czifile.imread),
    "xz-example.lif": SampleFile(
        (2, 128, 23, 128),
        (0.1403, 0.2291, 0.1403),
        lambda path: liffile.imread(path, 1).transpose(1, 2, 0, 3),
        {"series": 2},
    ),
    "cluster.nd2": SampleFile(
        (2, 10, 31, 38), (0.5, 0.1678, 0.1678), lambda path: nd2.imread(path)[2].swapaxes(0, 1), {"time": 3}
    ),
    "test.oib": SampleFile((3, 1, 256, 256), (None, 0.177, 0.177), oiffile.imread),
    "image-03.zarr": SampleFile((1, 2, 100, 100), (1, 1, 1), lambda path: zarr.open_array(path / "0", mode="r")[:]),
    "mouse_femur2.mhd": SampleFile(
        (1, 103, 49, 63), (50, 50, 50), lambda path: np.fromfile(path.with_suffix(".raw"), np.uint8)
    ),
}


@pytest.fixture
def formats_directory(data):
    return data / "formats"


@pytest.mark.parametrize("file_name", SAMPLE_FILES)
def test_read_stack_matches_format_library(formats_directory, file_name):
    path = formats_directory / file_name
    sample = SAMPLE_FILES[file_name]
    stack = read_stack(StackSource(path, **sample.selection))
    assert stack.image.shape == sample.shape_czyx
    assert stack.voxel_size_um == pytest.approx(sample.voxel_size_um, abs=1e-4)
    assert np.array_equal(stack.image, sample.read_expected(path).reshape(sample.shape_czyx))
    cropped_stack = read_stack(StackSource(path, region=((0, 1), (3, 20), (5, 9)), **sample.selection))
    assert np.array_equal(cropped_stack.image, stack.image[:, :1, 3:20, 5:9])


def test_list_series_reports_lif_metadata(formats_directory):
    infos = [info for info, _ in list_series(StackSource(formats_directory / "xz-example.lif"))]
    assert [(info.name, info.timepoint_count) for info in infos] == [("xzt", 20), ("xzy", 1), ("xz", 1)]
    assert infos[1].channel_names == ("FITC", "TRITC")
    assert infos[1].immersion_index == pytest.approx(1.46, abs=0.01)


def test_describe_stack_reports_nd2_immersion_index(formats_directory):
    assert describe_stack(StackSource(formats_directory / "cluster.nd2")).immersion_index == 1


def test_describe_stack_reports_czi_channel_names(formats_directory):
    assert describe_stack(StackSource(formats_directory / "tiles_z.czi")).channel_names == ("Ch1", "T PMT")


@pytest.mark.parametrize("file_name", [name for name in SAMPLE_FILES if not name.endswith(".zarr")])
@pytest.mark.parametrize("kept_fraction", [0.001, 0.4])
def test_read_stack_rejects_truncated_sample_file(formats_directory, tmp_path, file_name, kept_fraction):
    path = tmp_path / file_name
    for original_path in formats_directory.glob(f"{path.stem}.*"):
        content = original_path.read_bytes()
        # A MetaImage header stays complete, and its .raw file is truncated.
        if original_path.suffix != ".mhd":
            content = content[: int(kept_fraction * len(content))]
        (tmp_path / original_path.name).write_bytes(content)
    with pytest.raises(InputError, match="truncated"):
        read_stack(StackSource(path, **SAMPLE_FILES[file_name].selection))


def test_list_series_rejects_only_the_series_with_unmerged_tiles(formats_directory, tmp_path):
    content = (formats_directory / "xz-example.lif").read_bytes()
    # Relabel the time axis of the first series as a mosaic axis.
    time_dimension = 'DimID="4" NumberOfElements="20"'.encode("utf-16-le")
    mosaic_dimension = 'DimID="10" NumberOfElements="2"'.encode("utf-16-le")
    path = tmp_path / "a.lif"
    path.write_bytes(content.replace(time_dimension, mosaic_dimension))
    error, (second_info, _), _ = list_series(StackSource(path))
    assert "not merged" in str(error)
    assert second_info.name == "xzy"
