"""Behavior that the formats share, tested on generated files."""

import shutil

import h5py
import numpy as np
import pytest
import tifffile

from core.domain.project import Project
from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, list_series, read_stack
from core.segmentation.pipeline import segment_project
from core.utils.errors import AxesError, InputError
from tests.core.io.stack_writers import (
    write_hdf5,
    write_imagej_tiff,
    write_ims,
    write_mha,
    write_ome_tiff,
    write_png_slices,
    write_zarr,
)

PIXELS_TCZYX = np.random.default_rng(0).integers(4096, size=(2, 2, 12, 16, 18), dtype=np.uint16)
VOLUME = PIXELS_TCZYX[0, 0]


def write_float_tiff_with_nan(directory, volume):
    z, y, _ = np.indices(volume.shape)
    return write_imagej_tiff(directory, np.where(z + y < 3, np.nan, volume / 255).astype(np.float32))


def write_green_rgb_tiff(directory, volume):
    zeros = np.zeros_like(volume)
    return write_imagej_tiff(directory, np.stack([zeros, volume, zeros], -1), axes="ZYXS")


def write_two_channel_tiff(directory, volume):
    return write_imagej_tiff(directory, np.stack([volume, volume[::-1] // 2], 1), axes="ZCYX")


# Each function writes a volume with a voxel size of 1 × 0.5 × 0.5 µm into a directory, and returns the path to open.
WRITER_BY_ENCODING = {
    "nm": lambda directory, volume: write_imagej_tiff(directory, volume, "nm", 1000),
    "12 bits in 16": lambda directory, volume: write_imagej_tiff(directory, volume * np.uint16(16) + 100),
    "float with NaN": write_float_tiff_with_nan,
    "signed": lambda directory, volume: write_ome_tiff(directory, volume.astype(np.int16) - 128),
    "RGB": write_green_rgb_tiff,
    "channels": write_two_channel_tiff,
    "BigTIFF, zstd, tiles": lambda directory, volume: write_ome_tiff(
        directory, volume, bigtiff=True, compression="zstd", tile=(32, 32)
    ),
    "LZW": lambda directory, volume: write_ome_tiff(directory, volume, compression="lzw", predictor=True),
    "PNG slices": write_png_slices,
    "OME-Zarr": lambda directory, volume: write_zarr(
        directory / "a.zarr", volume[None, None], (1000, 500, 500), "nanometer"
    ),
    "Imaris": lambda directory, volume: write_ims(directory / "a.ims", volume[None, None], (1, 0.5, 0.5)),
    "HDF5": lambda directory, volume: write_hdf5(directory / "a.h5", volume.T, (1, 0.5, 0.5), "xyz"),
    "MetaImage": lambda directory, volume: write_mha(directory / "é 血.mha", volume),
}


@pytest.mark.parametrize(
    ("write_file", "file_name"), [(write_zarr, "é.zarr"), (write_ims, "é.ims"), (write_hdf5, "é.h5")]
)
def test_read_stack_reads_region_in_slabs_from_center(tmp_path, monkeypatch, write_file, file_name):
    monkeypatch.setattr("core.io.stack_blocks._TARGET_SLAB_BYTES", 1)
    path = write_file(tmp_path / file_name, PIXELS_TCZYX, (2, 0.5, 0.25))
    source = StackSource(path, time=2, region=((1, 12), (0, 16), (2, 99)))
    loaded_plane_masks = []

    def on_start(partial_stack):
        loaded_plane_masks.append(partial_stack.image.any((0, 2, 3)))

    stack = read_stack(source, on_start=on_start)

    assert np.array_equal(stack.image, PIXELS_TCZYX[1, :, 1:, :, 2:])
    assert stack.voxel_size_um == (2, 0.5, 0.25)
    is_plane_loaded = loaded_plane_masks[0]
    assert is_plane_loaded[5]
    assert not is_plane_loaded.all()


def test_read_stack_leaves_voxel_size_unknown_without_unit_or_spacing(tmp_path):
    zarr_path = write_zarr(tmp_path / "a.zarr", PIXELS_TCZYX[:1], (1, 1, 1), unit=None)
    mha_path = write_mha(tmp_path / "a.mha", VOLUME, spacing_line="")
    assert read_stack(zarr_path).voxel_size_um == (None, None, None)
    assert read_stack(mha_path).voxel_size_um == (None, None, None)


def test_read_stack_requires_axes_for_unnamed_dimensions(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", PIXELS_TCZYX[0].swapaxes(0, 1), (1, 1, 1), axes="")
    with pytest.raises(AxesError, match=r"12 × 2 × 16 × 18.*`axes`"):
        read_stack(path)
    assert np.array_equal(read_stack(StackSource(path, axes="zcyx")).image, PIXELS_TCZYX[0])


def test_describe_stack_rejects_header_that_declares_missing_data(tmp_path):
    hdf5_path = tmp_path / "a.h5"
    with h5py.File(hdf5_path, "w") as file:
        file.create_dataset("data", (2000, 2000, 2000), "u1", chunks=True)

    zarr_path = write_zarr(tmp_path / "a.zarr", PIXELS_TCZYX[:1], (1, 1, 1))
    shutil.rmtree(zarr_path / "s0" / "c")

    mha_path = write_mha(tmp_path / "a.mha", VOLUME)
    mha_path.write_bytes(mha_path.read_bytes().replace(b"18 16 12", b"1800 1600 1200"))

    tiff_path = tmp_path / "a.tif"
    tifffile.imwrite(tiff_path, VOLUME[0], metadata=None, rowsperstrip=16)
    with tifffile.TiffFile(tiff_path, mode="r+") as file:
        file.pages.first.tags["ImageWidth"].overwrite(50_000_000)

    for path in (hdf5_path, zarr_path, mha_path, tiff_path):
        with pytest.raises(InputError, match="truncated"):
            describe_stack(StackSource(path))


def test_read_stack_rejects_hdf5_external_link(tmp_path):
    target_path = write_hdf5(tmp_path / "b.h5", PIXELS_TCZYX, (1, 1, 1))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = h5py.ExternalLink(target_path.name, "volume/data")
    with pytest.raises(InputError, match="links"):
        read_stack(tmp_path / "a.h5")


@pytest.mark.parametrize("encoding", WRITER_BY_ENCODING)
@pytest.mark.slow
def test_segmentation_is_independent_of_file_encoding(tmp_path, stack, project, encoding):
    path = WRITER_BY_ENCODING[encoding](tmp_path, stack.image[0])
    loaded_stack = read_stack(path)
    if encoding == "PNG slices":
        loaded_stack = loaded_stack.with_calibration(stack.voxel_size_um)
    assert loaded_stack.voxel_size_um == stack.voxel_size_um
    segment = segment_project(Project(loaded_stack)).segments[0]
    difference_um = segment.get_surfaces() - project.segments[0].get_surfaces()
    assert np.linalg.norm(difference_um, axis=-1).mean() < 0.1 * stack.pixel_um


@pytest.mark.parametrize("callback_name", ["progress", "on_start"])
def test_read_stack_passes_on_error_of_callback(tmp_path, monkeypatch, callback_name):
    monkeypatch.setattr("core.io.stack_blocks._TARGET_SLAB_BYTES", 1)
    with pytest.raises(ZeroDivisionError):
        read_stack(write_imagej_tiff(tmp_path, VOLUME), **{callback_name: lambda *_: 1 / 0})


def test_list_series_reports_library_error_for_its_series_only(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VOLUME[0], compression="zlib")
    tifffile.imwrite(path, VOLUME, append=True)
    with tifffile.TiffFile(path) as file:
        data_offset = file.pages.first.dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(data_offset)
        file.write(bytes(50))
    error, (info, _) = list_series(StackSource(path))
    assert "damaged" in str(error)
    assert info.shape_zyx == VOLUME.shape


def test_read_stack_applies_size_limit_to_promoted_dtype(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path / "a.h5", VOLUME.astype(np.float16), (1, 1, 1), "zyx")
    assert describe_stack(StackSource(path)).byte_count == read_stack(path).image.nbytes
    monkeypatch.setattr("core.domain.stack.MAX_BYTES", VOLUME.nbytes)
    with pytest.raises(InputError, match="limit"):
        read_stack(path)


@pytest.mark.parametrize("time", [None, 2])
def test_read_stack_rejects_2d_movie_unless_axes_are_set(tmp_path, time):
    path = write_hdf5(tmp_path / "a.h5", PIXELS_TCZYX[0].swapaxes(0, 1), (1, 1, 1), "tcyx")
    assert describe_stack(StackSource(path)).timepoint_count == 12
    with pytest.raises(AxesError, match=r"2D movie of 12 frames.*needs a z stack.*`axes=ZCYX`"):
        read_stack(StackSource(path, time=time))
    assert isinstance(list_series(StackSource(path))[0], AxesError)
    assert np.array_equal(read_stack(StackSource(path, axes="ZCYX")).image, PIXELS_TCZYX[0])
    assert np.array_equal(read_stack(StackSource(path, time=2, axes="TCYX")).image, PIXELS_TCZYX[0, :, 1:2])
