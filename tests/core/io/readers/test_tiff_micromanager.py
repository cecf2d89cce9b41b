import json
import struct

import numpy as np
import pytest

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import InputError

PIXELS_PCZYX = np.random.default_rng(0).integers(4096, size=(2, 2, 6, 16, 18), dtype=np.uint16)
HEADER_BYTE_COUNT = 40
IFD_BYTE_COUNT = 162
"""Micro-Manager writes 13 tags, which the pixels follow."""
INDEX_MAP_OFFSET_MARKER = 54_773_648
INDEX_MAP_MARKER = 3_453_623
SUMMARY_MARKER = 2_355_492
TEXT_TYPE = 2
LONG_TYPE = 4


def write_position_file(directory, position_index, position_count, z_step_um):
    summary = {"MicroManagerVersion": "2.0.3", "Prefix": "a", "Frames": 1, "Positions": position_count}
    summary |= {"Channels": 2, "Slices": 6, "z-step_um": z_step_um, "PixelSize_um": 0.5, "ChNames": ["CD31", "SMA"]}
    summary_json = json.dumps(summary).encode()
    description = b"ImageJ=1.53c\nchannels=2\nslices=6\n\0"
    content = bytearray(HEADER_BYTE_COUNT) + summary_json + description
    first_ifd_offset = len(content)
    index_map = b""
    for z, channel in np.ndindex(6, 2):
        plane = PIXELS_PCZYX[position_index, channel, z].tobytes()
        index_map += struct.pack("<5I", channel, z, 0, position_index, len(content))
        data_offset = len(content) + IFD_BYTE_COUNT
        numbers = {254: 0, 256: 18, 257: 16, 258: 16, 259: 1, 262: 1, 273: data_offset, 277: 1, 278: 16}
        numbers |= {279: len(plane), 296: 1}
        tags = [(code, LONG_TYPE, 1, value) for code, value in numbers.items()]
        tags.append((270, TEXT_TYPE, len(description), first_ifd_offset - len(description)))
        tags.append((51_123, TEXT_TYPE, len(summary_json), HEADER_BYTE_COUNT))
        next_ifd_offset = 0 if (z, channel) == (5, 1) else data_offset + len(plane)
        content += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in sorted(tags))
        content += struct.pack("<I", next_ifd_offset) + plane
    header_fields = (first_ifd_offset, INDEX_MAP_OFFSET_MARKER, len(content), SUMMARY_MARKER, len(summary_json))
    content[:HEADER_BYTE_COUNT] = struct.pack("<2sH3I16x2I", b"II", 42, *header_fields)
    path = directory / f"a_MMStack_Pos{position_index}.ome.tif"
    path.write_bytes(content + struct.pack("<II", INDEX_MAP_MARKER, 12) + index_map)
    return path


@pytest.mark.parametrize("z_step_um", [2, -2])
def test_read_stack_reads_micromanager_summary(tmp_path, z_step_um):
    stack = read_stack(write_position_file(tmp_path, 0, 1, z_step_um))
    assert np.array_equal(stack.image, PIXELS_PCZYX[0])
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert stack.channel_names == ("CD31", "SMA")
    assert stack.is_z_descending == (z_step_um < 0)


def test_read_stack_reads_positions_as_series_of_complete_set(tmp_path):
    paths = tuple(write_position_file(tmp_path, index, 2, z_step_um=2) for index in range(2))
    assert np.array_equal(read_stack(StackSource(paths[0], series=2)).image, PIXELS_PCZYX[1])
    assert describe_stack(StackSource(paths[1])).file_paths == paths

    paths[1].unlink()
    with pytest.raises(InputError, match="missing"):
        read_stack(paths[0])
