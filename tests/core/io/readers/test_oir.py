"""No public OIR file is available, so these tests write the blocks that oirfile parses."""

import struct

import numpy as np
import pytest
from oirfile.oirfile import BLOCK

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack
from core.utils.errors import InputError

PIXELS_TZCYX = np.random.default_rng(0).integers(4096, size=(2, 6, 2, 16, 18), dtype=np.uint16)
PLANE_COUNT = 24
HEADER_BYTE_COUNT = 96


def format_axis(name, size, start=0, step=2, attributes=""):
    return (
        f"<axis {attributes}><axis>{name}</axis><startPosition>{start}</startPosition>"
        f"<endPosition>{start + step * (size - 1)}</endPosition><step>{step}</step><maxSize>{size}</maxSize></axis>"
    )


def write_blocks(path, blocks):
    body = b""
    offsets = []
    for block_type, payload in blocks:
        offsets.append(HEADER_BYTE_COUNT + len(body))
        body += struct.pack("<II", len(payload), block_type) + payload
    index = struct.pack(f"<I{len(offsets)}Q", 0xFFFFFFFF, *offsets)
    index_offset = HEADER_BYTE_COUNT + len(body)
    header = struct.pack("<32sQQ48x", b"OLYMPUSRAWFORMAT", index_offset + len(index), index_offset)
    path.write_bytes(header + body + index)


def write_oir(directory, main_plane_count=PLANE_COUNT, z_step_um=2, has_positions=True, extra_xml=""):
    """Write a.oir with the first `main_plane_count` planes, and its companion a_00001 with the others."""
    axes = format_axis("TIMELAPSE", 2, step=3, attributes='enable="true"')
    axes += format_axis("ZSTACK", 6, start=50, step=z_step_um, attributes='enable="true"')
    axes += format_axis("LAMBDA", 9, attributes='enable="true" paramEnable="false"')
    properties = (
        '<?xml version="1.0"?><lsmimage:imageProperties xmlns:lsmimage="urn:a">'
        f'<channel id="a0" order="1"><name>CH1</name></channel>{axes}<length><x>0.5</x><y>0.5</y></length>'
        f"{extra_xml}</lsmimage:imageProperties>"
    )
    main_blocks = [(BLOCK.METADATA, properties.encode())]
    companion_blocks = []
    for plane_index, (t, z, channel) in enumerate(np.ndindex(PIXELS_TZCYX.shape[:3])):
        blocks = main_blocks if plane_index < main_plane_count else companion_blocks
        if channel == 0:
            positions = {"TIMELAPSE": 10_600 * t + 100 * z, "ZSTACK": 50 + z_step_um * z} if has_positions else {}
            frame = '<?xml version="1.0"?><frame><width>18</width><height>16</height><depth>2</depth>'
            for name, position in positions.items():
                frame += f"<axisValue><axisType>{name}</axisType><position>{position}</position></axisValue>"
            blocks.append((BLOCK.FRAMEPROPERTIES, f"{frame}</frame>".encode()))
        uid = f"t{t + 1:03}z{z + 1:03}_0_1_a{channel}_0".encode()
        blocks.append((BLOCK.UID, struct.pack("<III", 0, 0, len(uid)) + uid))
        blocks.append((BLOCK.PIXEL, PIXELS_TZCYX[t, z, channel].tobytes()))
    write_blocks(directory / "a.oir", main_blocks)
    if companion_blocks:
        write_blocks(directory / "a_00001", companion_blocks)
    return directory / "a.oir"


def test_read_stack_continues_in_companion_file(tmp_path):
    stack = read_stack(StackSource(write_oir(tmp_path, main_plane_count=15), time=2))
    assert np.array_equal(stack.image, PIXELS_TZCYX[1].swapaxes(0, 1))
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert stack.channel_names == ("CH1", "")


@pytest.mark.parametrize("main_plane_count", [8, 12, 22, 23])
def test_describe_stack_rejects_file_without_its_companion(tmp_path, main_plane_count):
    path = write_oir(tmp_path, main_plane_count)
    (tmp_path / "a_00001").unlink()
    with pytest.raises(InputError, match=r"truncated.*a_00001"):
        describe_stack(StackSource(path))


def test_describe_stack_prefers_image_axes_to_acquisition_settings(tmp_path):
    image_axes = format_axis("TIMELAPSE", 1) + format_axis("ZSTACK", 6)
    path = write_oir(tmp_path, main_plane_count=12, extra_xml=f"<imageInfo>{image_axes}</imageInfo>")
    (tmp_path / "a_00001").unlink()
    assert describe_stack(StackSource(path)).timepoint_count == 1


@pytest.mark.parametrize(("has_positions", "expected_s"), [(True, (0, 10.6)), (False, ())])
def test_describe_stack_reports_only_recorded_times(tmp_path, has_positions, expected_s):
    assert describe_stack(StackSource(write_oir(tmp_path, has_positions=has_positions))).timestamps_s == expected_s


@pytest.mark.parametrize("has_positions", [True, False])
@pytest.mark.parametrize("z_step_um", [2, -2])
def test_read_stack_reports_z_direction_and_keeps_plane_order(tmp_path, z_step_um, has_positions):
    stack = read_stack(StackSource(write_oir(tmp_path, z_step_um=z_step_um, has_positions=has_positions), time=1))
    assert stack.is_z_descending == (z_step_um < 0)
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image, PIXELS_TZCYX[0].swapaxes(0, 1))


def test_describe_stack_reports_objective(tmp_path):
    fields = "<lsmimage:naValue>0.8</lsmimage:naValue><immersion>DRY</immersion>"
    path = write_oir(tmp_path, extra_xml=f"<lsmimage:objectiveLens>{fields}</lsmimage:objectiveLens>")
    info = describe_stack(StackSource(path))
    assert (info.immersion_index, info.numerical_aperture) == (1, 0.8)
