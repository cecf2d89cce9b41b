import zlib

import numpy as np
import pytest

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import InputError

VOLUME = np.random.default_rng(0).integers(100, size=(6, 16, 18), dtype=np.uint16)
RAW = VOLUME.tobytes()
COMPRESSED = zlib.compress(RAW)


def write_metaimage(directory, content=RAW, data_file="LOCAL", **fields):
    defaults = {"NDims": 3, "DimSize": "18 16 6", "ElementSpacing": "0.0005 0.0005 0.002", "ElementType": "MET_USHORT"}
    header = "".join(f"{key} = {value}\r\n" for key, value in (defaults | fields).items())
    path = directory / "a.mha"
    path.write_bytes(f"{header}ElementDataFile = {data_file}\r\n".encode() + content)
    return path


def write_slices(directory, names, blocks=VOLUME):
    for name, block in zip(names, blocks, strict=True):
        (directory / name).write_bytes(block.tobytes())


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (VOLUME.astype("<i4").tobytes(), {"ElementType": "MET_LONG"}),
        (VOLUME.astype(">u4").tobytes(), {"ElementType": "MET_ULONG", "ElementByteOrderMSB": True}),
        (VOLUME.astype("<i8").tobytes(), {"ElementType": "MET_LONG_LONG"}),
        (COMPRESSED, {"CompressedData": True, "CompressedDataSize": len(COMPRESSED)}),
        (COMPRESSED, {"CompressedData": True}),
        (" ".join(map(str, VOLUME.flat)).encode(), {"BinaryData": False}),
        (b"prefix" + RAW, {"HeaderSize": -1}),
    ],
    ids=["long", "big-endian", "64 bits", "compressed", "compressed without size", "text", "aligned with end"],
)
def test_read_stack_decodes_pixels(tmp_path, content, fields):
    assert np.array_equal(read_stack(write_metaimage(tmp_path, content, **fields)).image[0], VOLUME)


def test_read_stack_separates_interleaved_channels(tmp_path):
    path = write_metaimage(tmp_path, DimSize="18 16 2", ElementNumberOfChannels=3)
    assert np.array_equal(read_stack(path).image, np.moveaxis(VOLUME.reshape(2, 16, 18, 3), -1, 0))


@pytest.mark.parametrize(("data_file", "file_count"), [("LIST", 6), ("LIST 2D", 6), ("LIST 3D", 1)])
def test_read_stack_reads_listed_files(tmp_path, data_file, file_count):
    names = [f"é {9 - index}.raw" for index in range(file_count)]
    write_slices(tmp_path, names, np.split(VOLUME, file_count))
    path = write_metaimage(tmp_path, "\r\n".join(names).encode(), data_file)
    assert np.array_equal(read_stack(path).image[0], VOLUME)


@pytest.mark.parametrize(
    ("arguments", "numbers"),
    [
        ("", range(1, 7)),
        ("3", range(3, 9)),
        ("0 5", range(6)),
        ("0 10 2", range(0, 11, 2)),
        ("5 0 -1", range(5, -1, -1)),
    ],
)
def test_read_stack_reads_files_by_pattern(tmp_path, arguments, numbers):
    write_slices(tmp_path, [f"slice {number:03}.raw" for number in numbers])
    path = write_metaimage(tmp_path, b"", f"slice %03d.raw {arguments}")
    assert np.array_equal(read_stack(path).image[0], VOLUME)


@pytest.mark.parametrize(("data_file", "message"), [("%d.raw 0 4 1", "truncated"), ("%d.raw 1 6 1", r"6\.raw")])
def test_describe_stack_rejects_missing_slice(tmp_path, data_file, message):
    write_slices(tmp_path, [f"{index}.raw" for index in range(6)])
    with pytest.raises(InputError, match=message):
        describe_stack(StackSource(write_metaimage(tmp_path, b"", data_file)))


@pytest.mark.parametrize(
    "content",
    [
        COMPRESSED[:900],
        COMPRESSED[:-2],
        COMPRESSED[:900] + bytes(8) + COMPRESSED[908:],
        COMPRESSED[:-4] + bytes(4),
        zlib.compress(RAW[:-2]),
        zlib.compress(RAW * 2),
    ],
    ids=["truncated", "no checksum", "overwritten", "wrong checksum", "too few values", "too many values"],
)
def test_read_stack_rejects_damaged_compressed_pixels(tmp_path, content):
    with pytest.raises(InputError, match="damaged"):
        read_stack(write_metaimage(tmp_path, content, CompressedData=True))


@pytest.mark.parametrize(
    ("fields", "expected_um"),
    [
        ({"ElementSpacing": "0.5 0.5 2", "DistanceUnits": "um"}, (2, 0.5, 0.5)),
        ({"ElementSpacing": "1 1 1", "DistanceUnits": "um"}, (1, 1, 1)),
        ({"ElementSpacing": "1 1 1"}, (None, None, None)),
        ({"ElementSpacing": "0.0005 0.0005 1"}, (None, 0.5, 0.5)),
        ({"DistanceUnits": "?"}, (2, 0.5, 0.5)),
        ({"DistanceUnits": "pixel"}, (None, None, None)),
        ({"NDims": 2, "DimSize": "18 96", "ElementSpacing": "0.0005 0.001"}, (None, 1, 0.5)),
    ],
)
def test_describe_stack_converts_spacing(tmp_path, fields, expected_um):
    assert describe_stack(StackSource(write_metaimage(tmp_path, **fields))).voxel_size_um == expected_um


@pytest.mark.parametrize(
    ("fields", "is_descending"),
    [
        ({}, False),
        ({"TransformMatrix": "1 0 0 0 1 0 0 0 -1"}, True),
        ({"TransformMatrix": "-1 0 0 0 1 0 0 0 1"}, True),
        ({"Orientation": "0 1 0 1 0 0 0 0 1"}, True),
        ({"TransformMatrix": "1 0 0 0 -1 0 0 0 -1"}, False),
        ({"ElementSpacing": "0.0005 0.0005 -0.002"}, True),
        ({"ElementSpacing": "0.0005 0.0005 -0.002", "Rotation": "1 0 0 0 1 0 0 0 -1"}, False),
    ],
)
def test_read_stack_reports_handedness_and_keeps_plane_order(tmp_path, fields, is_descending):
    stack = read_stack(write_metaimage(tmp_path, **fields))
    assert stack.is_z_descending == is_descending
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image[0], VOLUME)
