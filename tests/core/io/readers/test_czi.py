import struct

import numpy as np
import pytest

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack

PIXELS_TCZYX = np.random.default_rng(0).integers(256, size=(2, 2, 3, 16, 18), dtype=np.uint8)
FILE_HEADER_BYTE_COUNT = 544
OLE_DATE_2020 = 43_831


def pack_segment(name, payload):
    return struct.pack("<16sqq", name, len(payload), len(payload)) + payload


def format_metadata(z_xml, z_scale_m):
    distances = "".join(
        f'<Distance Id="{axis}"><Value>{scale_m}</Value></Distance>'
        for axis, scale_m in zip("ZYX", (z_scale_m, 5e-7, 5e-7), strict=True)
    )
    return (
        "<ImageDocument><Metadata><Experiment><Interval><TimeSpan><Value>1</Value>"
        "<DefaultUnitFormat>ms</DefaultUnitFormat></TimeSpan></Interval></Experiment><Information><Image>"
        f"<AcquisitionDateAndTime>2020-01-01T00:00:00</AcquisitionDateAndTime><Dimensions><Z>{z_xml}</Z><Channels>"
        '<Channel Id="17" Name="FITC"/><Channel Id="18"/></Channels></Dimensions></Image><Instrument><Objectives>'
        "<Objective><LensNA>0.8</LensNA><Immersion>Air</Immersion></Objective></Objectives></Instrument></Information>"
        f"<Scaling><Items>{distances}</Items></Scaling></Metadata></ImageDocument>"
    )


def write_czi(path, timestamps=(), has_acquisition_times=False, z_xml="", z_scale_m=2e-6, focus_step_um=0):
    """Write one subblock per plane. The interval is set to 1 s, and `timestamps` is the attachment TimeStamps."""
    content = bytearray(FILE_HEADER_BYTE_COUNT)

    def append_segment(name, payload):
        position = len(content)
        content.extend(pack_segment(name, payload))
        return position

    entries = []
    for t, channel, z in np.ndindex(PIXELS_TCZYX.shape[:3]):
        entry = struct.pack("<2siqii6xi", b"DV", 0, len(content), 0, 0, 5)
        for axis, start, size in zip("XYZCT", (0, 0, z, channel, t), (18, 16, 1, 1, 1), strict=True):
            entry += struct.pack("<4siifi", axis.encode(), start, size, 0, size)
        entries.append(entry)
        tags = f"<FocusPosition>{100 + z * focus_step_um}</FocusPosition>"
        if has_acquisition_times:
            tags += f"<AcquisitionTime>2020-01-01T00:00:{10.6 * t + z + channel:04.1f}Z</AcquisitionTime>"
        xml = f"<METADATA><Tags>{tags}</Tags></METADATA>".encode()
        plane = PIXELS_TCZYX[t, channel, z].tobytes()
        append_segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq240s", len(xml), 0, len(plane), entry) + xml + plane)
    directory_position = append_segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    xml = format_metadata(z_xml, z_scale_m).encode()
    metadata_position = append_segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    attachments_position = 0
    if timestamps:
        entry = struct.pack("<2s10xq20x8s80s", b"A1", len(content), b"CZTIMS", b"TimeStamps")
        payload = struct.pack(f"<ii{len(timestamps)}d", 0, len(timestamps), *timestamps)
        append_segment(b"ZISRAWATTACH", struct.pack("<i12x240s", len(payload), entry) + payload)
        attachments_position = append_segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + entry)
    header = struct.pack("<i48xqq4xq432x", 1, directory_position, metadata_position, attachments_position)
    content[:FILE_HEADER_BYTE_COUNT] = pack_segment(b"ZISRAWFILE", header)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("options", "expected_s"),
    [
        ({"timestamps": (360, 370.6)}, (0, 10.6)),
        ({"timestamps": (OLE_DATE_2020, OLE_DATE_2020 + 10.6 / 86_400)}, (0, 10.6)),
        ({"has_acquisition_times": True}, (0, 10.6)),
        ({}, ()),
    ],
)
def test_describe_stack_reports_only_recorded_times(tmp_path, options, expected_s):
    path = write_czi(tmp_path / "a.czi", **options)
    assert describe_stack(StackSource(path)).timestamps_s == pytest.approx(expected_s, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "is_descending"),
    [
        ({"focus_step_um": 2}, False),
        ({"focus_step_um": -0.01}, False),
        ({"focus_step_um": -2}, True),
        ({"z_scale_m": -2e-6}, True),
        ({"z_xml": "<Positions><Interval><Increment>-2</Increment></Interval></Positions>"}, True),
        ({"z_xml": "<Positions><List><Offsets>0 -2 -4</Offsets></List></Positions>"}, True),
        ({"z_xml": "<XYZHandedness>LeftHanded</XYZHandedness>", "focus_step_um": 2}, True),
        ({"z_xml": "<XYZHandedness>RightHanded</XYZHandedness>", "focus_step_um": -2}, False),
    ],
)
def test_read_stack_reports_z_direction_and_keeps_plane_order(tmp_path, options, is_descending):
    stack = read_stack(StackSource(write_czi(tmp_path / "a.czi", **options), time=2))
    assert stack.is_z_descending == is_descending
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image, PIXELS_TCZYX[1])


def test_describe_stack_reports_objective_and_no_channel_id(tmp_path):
    info = describe_stack(StackSource(write_czi(tmp_path / "a.czi")))
    assert (info.immersion_index, info.numerical_aperture) == (1, 0.8)
    assert info.channel_names == ("FITC", "")
