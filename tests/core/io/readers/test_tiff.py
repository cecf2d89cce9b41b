import numpy as np
import pytest
import tifffile

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import AxesError, InputError

PIXELS_TZCYX = np.random.default_rng(0).integers(4096, size=(2, 5, 2, 16, 18), dtype=np.uint16)
VOLUME = PIXELS_TZCYX[0, :, 0]
SECOND_TIME_POINT_CZYX = PIXELS_TZCYX[1].swapaxes(0, 1)


@pytest.fixture
def write_stack(tmp_path):
    """A function that passes its arguments to `tifffile.imwrite`, always for the same path, and returns that path."""

    def write_file(pixels, **options):
        path = tmp_path / "stack.tif"
        tifffile.imwrite(path, pixels, **options)
        return path

    return write_file


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
@pytest.mark.parametrize(
    ("unit", "um_per_unit"),
    [
        ("um", 1),
        ("micron", 1),
        ("microns", 1),
        ("Micrometres", 1),
        ("cm", 1e4),
        ("\\u00B5m", 1),
        ("nm", 1e-3),
        ("mm", 1e3),
    ],
)
def test_read_stack_converts_imagej_units(write_stack, axes, unit, um_per_unit):
    metadata = {"axes": axes, "unit": unit, "spacing": 2 / um_per_unit}
    path = write_stack(VOLUME, imagej=True, resolution=(4 * um_per_unit, 2 * um_per_unit), metadata=metadata)
    stack = read_stack(path)
    assert stack.voxel_size_um == (2, 0.5, 0.25)
    assert np.array_equal(stack.image, VOLUME[None])


def test_read_stack_uses_separate_imagej_z_unit(write_stack):
    metadata = {"axes": "ZYX", "unit": "um", "zunit": "nm", "spacing": 300}
    path = write_stack(VOLUME, imagej=True, resolution=(4, 4), metadata=metadata)
    assert read_stack(path).voxel_size_um == (0.3, 0.25, 0.25)


@pytest.mark.parametrize(
    ("options", "expected_voxel_size_um"),
    [
        ({}, (None, None, None)),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, (None, None, None)),
        ({"resolution": (118.11, 118.11), "resolutionunit": "centimeter"}, (None, None, None)),
        ({"resolution": (1, 1), "resolutionunit": "centimeter"}, (None, None, None)),
        *(({"resolution": (dpi, dpi), "resolutionunit": "inch"}, (None, None, None)) for dpi in (75, 254, 413, 9600)),
        ({"imagej": True, "resolution": (90, 90), "metadata": {"axes": "ZYX", "unit": "inch"}}, (None, None, None)),
        ({"imagej": True, "resolution": (59, 59), "metadata": {"axes": "ZYX", "unit": "cm"}}, (None, None, None)),
        ({"resolution": (50_800, 50_800), "resolutionunit": "inch"}, (None, 0.5, 0.5)),
        ({"resolution": (4e4, 4e4), "resolutionunit": "centimeter"}, (None, 0.25, 0.25)),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"axes": "ZYX", "unit": "um"}}, (None, 0.25, 0.25)),
        ({"imagej": True, "metadata": {"axes": "ZYX", "unit": "pixel", "spacing": 2}}, (None, None, None)),
        ({"ome": True, "metadata": {"axes": "ZYX"}}, (None, None, None)),
    ],
)
def test_read_stack_leaves_missing_voxel_size_unknown(write_stack, options, expected_voxel_size_um):
    stack = read_stack(write_stack(VOLUME, **options))
    assert stack.voxel_size_um == expected_voxel_size_um
    with pytest.raises(InputError, match="`voxel_size_um`"):
        stack.get_spacing_um()


@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX", "ZCTYX"])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"byteorder": ">"}])
def test_read_stack_supports_any_ome_axis_order(write_stack, axes, options):
    metadata = {
        "axes": axes,
        "PhysicalSizeX": 250,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.25,
        "PhysicalSizeZ": 2,
    }
    pixels = PIXELS_TZCYX.transpose(["TZCYX".index(axis) for axis in axes])
    path = write_stack(pixels, ome=True, metadata=metadata, **options)
    info = describe_stack(StackSource(path))
    assert info.shape_zyx == (5, 16, 18)
    assert info.channel_count == 2
    assert info.timepoint_count == 2
    assert info.voxel_size_um == (2, 0.25, 0.25)
    assert np.array_equal(read_stack(StackSource(path, time=2)).image, SECOND_TIME_POINT_CZYX)
    with pytest.raises(InputError, match="`time`: 1, 2"):
        read_stack(path)


def test_read_stack_reads_all_planes_of_file_with_one_page_header(write_stack):
    path = write_stack(PIXELS_TZCYX, imagej=True, truncate=True, metadata={"axes": "TZCYX"})
    assert np.array_equal(read_stack(StackSource(path, time=2)).image, SECOND_TIME_POINT_CZYX)


def test_read_stack_merges_appended_planes(write_stack):
    for plane in VOLUME:
        path = write_stack(plane, append=True)
    assert np.array_equal(read_stack(path).image[0], VOLUME)


def test_read_stack_requires_series_if_file_has_several(write_stack):
    write_stack(VOLUME)
    path = write_stack(VOLUME[:, :8], append=True)
    assert read_stack(StackSource(path, series=2)).shape_zyx == (5, 8, 18)
    with pytest.raises(InputError, match="`series`: 1, 2"):
        read_stack(path)


@pytest.mark.parametrize("color", [(1, 1, 1), (0, 1, 0), (1, 0.5, 0)])
def test_read_stack_collapses_rgb_of_one_dye(write_stack, color):
    gray = (VOLUME // 16).astype(np.uint8)
    rgb = (gray[..., None] * color).astype(np.uint8)
    assert np.array_equal(read_stack(write_stack(rgb, photometric="rgb")).image, [gray])


def test_read_stack_keeps_rgb_channels_of_two_dyes(write_stack):
    rgb = np.stack([VOLUME, VOLUME[::-1], np.zeros_like(VOLUME)], -1)
    assert np.array_equal(read_stack(write_stack(rgb, photometric="rgb")).image, np.moveaxis(rgb, -1, 0))


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"ome": True, "metadata": {"axes": "ZYX"}},
        {"compression": "zlib"},
        {"metadata": None},
    ],
)
@pytest.mark.parametrize("kept_fraction", [0, 0.01, 0.3, 0.5, 0.7])
def test_read_stack_rejects_truncated_tiff(write_stack, options, kept_fraction):
    path = write_stack(VOLUME, **options)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept_fraction * len(content))])
    with pytest.raises(InputError, match="truncated"):
        read_stack(path)


def test_read_stack_rejects_stack_above_size_limit(write_stack, monkeypatch):
    monkeypatch.setattr("core.domain.stack.MAX_BYTES", VOLUME.nbytes - 1)
    with pytest.raises(InputError, match="limit"):
        read_stack(write_stack(VOLUME))


@pytest.mark.parametrize(
    ("metadata", "expected_step_um"),
    [({"unit": "um"}, 1), ({"unit": "um", "zunit": "mm"}, 1000), ({"unit": "um", "spacing": 2}, None), ({}, None)],
)
def test_read_stack_suggests_z_step_that_imagej_omits(write_stack, metadata, expected_step_um):
    stack = read_stack(write_stack(VOLUME, imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", **metadata}))
    assert stack.suggested_z_step_um == expected_step_um
    assert stack.voxel_size_um[0] == metadata.get("spacing")


@pytest.mark.parametrize("spacing", [2, -2])
def test_read_stack_takes_z_direction_from_imagej_spacing(write_stack, spacing):
    stack = read_stack(write_stack(VOLUME, imagej=True, metadata={"axes": "ZYX", "unit": "um", "spacing": spacing}))
    assert stack.is_z_descending == (spacing < 0)
    assert stack.voxel_size_um[0] == 2
    assert np.array_equal(stack.image, [VOLUME])


def test_read_stack_reads_imagej_frames_as_time_only_with_interval(write_stack):
    path = write_stack(VOLUME, imagej=True, metadata={"axes": "TYX", "fps": 7})
    assert read_stack(path).shape_zyx == VOLUME.shape

    path = write_stack(VOLUME, imagej=True, metadata={"axes": "TYX", "finterval": 0.1, "unit": "um", "spacing": 2})
    with pytest.raises(AxesError, match="2D movie"):
        read_stack(path)
    assert read_stack(StackSource(path, axes="ZYX")).get_spacing_um() == (2, 1, 1)


@pytest.mark.parametrize(
    ("metadata", "expected_timestamps_s"),
    [
        ({"fps": 7}, ()),
        ({"finterval": 10.6, "fps": 7}, (0, 10.6)),
        ({"finterval": 500, "tunit": "ms"}, (0, 0.5)),
        ({"finterval": 2, "tunit": "minutes"}, (0, 120)),
        ({"finterval": 2, "tunit": "frame"}, ()),
    ],
)
def test_describe_stack_reads_imagej_interval(write_stack, metadata, expected_timestamps_s):
    path = write_stack(PIXELS_TZCYX, imagej=True, metadata={"axes": "TZCYX", **metadata})
    assert describe_stack(StackSource(path)).timestamps_s == expected_timestamps_s


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("channel_count", "metadata"), [(1, {}), (1, {"axes": "ZYXC"}), (2, {"axes": "ZYXC"})])
def test_read_stack_reads_trailing_channel_axis(write_stack, channel_count, metadata, compression):
    pixels_czyx = SECOND_TIME_POINT_CZYX[:channel_count]
    path = write_stack(np.moveaxis(pixels_czyx, 0, -1), metadata=metadata, compression=compression)
    assert np.array_equal(read_stack(path).image, pixels_czyx)


@pytest.mark.parametrize("extra_sample", ["unspecified", "unassalpha"])
def test_read_stack_keeps_fourth_sample_that_holds_data(write_stack, extra_sample):
    pixels_czyx = np.stack([VOLUME, VOLUME, VOLUME, VOLUME[::-1]])
    path = write_stack(np.moveaxis(pixels_czyx, 0, -1), photometric="rgb", extrasamples=[extra_sample])
    assert np.array_equal(read_stack(path).image, pixels_czyx)


def test_read_stack_selects_same_rgb_channels_in_every_region(write_stack):
    rgb = np.stack([np.zeros_like(VOLUME), VOLUME, np.zeros_like(VOLUME)], -1)
    assert describe_stack(StackSource(write_stack(rgb, photometric="rgb"))).channel_count == 1

    rgb[-1, ..., 0] = VOLUME[0]
    source = StackSource(write_stack(rgb, photometric="rgb"), region=((0, 2), (0, 16), (0, 18)))
    assert np.array_equal(read_stack(source).image, np.moveaxis(rgb[:2], -1, 0))


def test_read_stack_applies_gray_palette(write_stack):
    indices = VOLUME.astype(np.uint8)
    levels = np.random.default_rng(0).permutation(256).astype(np.uint16)
    path = write_stack(indices, photometric="palette", colormap=np.tile(257 * levels, (3, 1)), metadata=None)
    assert np.array_equal(read_stack(path).image, [levels[indices]])
