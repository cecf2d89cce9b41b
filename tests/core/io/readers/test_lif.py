import struct

import numpy as np
import pytest

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack

PIXELS_TZCYX = np.random.default_rng(0).integers(256, size=(3, 4, 2, 16, 18), dtype=np.uint8)
FILETIME_2020 = 132_223_104_000_000_000
FILETIME_TICKS_PER_SECOND = 10**7


def write_lif(path, steps_zyx=(2e-6, 5e-7, 5e-7), units_zyx=("m", "m", "m"), timestamps_s=()):
    """Write an image whose time dimension has a step of 1 s, with `timestamps_s` as the times of its frames."""
    dimensions = ""
    for dimension_id, axis, step, unit in zip(
        (4, 3, 2, 1), (0, 1, 3, 4), (1, *steps_zyx), ("s", *units_zyx), strict=True
    ):
        size = PIXELS_TZCYX.shape[axis]
        dimensions += (
            f'<DimensionDescription DimID="{dimension_id}" NumberOfElements="{size}" Origin="0" '
            f'Length="{step * (size - 1)}" Unit="{unit}" BytesInc="{PIXELS_TZCYX.strides[axis]}" BitInc="0"/>'
        )
    channels = "".join(
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" Min="0" Max="255" '
        f'Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{index * PIXELS_TZCYX.strides[2]}" BitInc="0">'
        f"<ChannelProperty><Key>DyeName</Key><Value>{dye}</Value></ChannelProperty></ChannelDescription>"
        for index, dye in enumerate(("Leica/FITC", ""))
    )
    ticks = " ".join(f"{FILETIME_2020 + round(time_s * FILETIME_TICKS_PER_SECOND):x}" for time_s in timestamps_s)
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="image"><Data><Image>'
        f"<ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>"
        '<Attachment Name="HardwareSetting"><ATLConfocalSettingDefinition Immersion="DRY" NumericalAperture="0.8"/>'
        f"</Attachment><TimeStampList>{ticks}</TimeStampList></Image></Data>"
        f'<Memory Size="{PIXELS_TZCYX.nbytes}" MemoryBlockID="M1"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le")
    block_header = struct.pack("<IIBQBI", 0x70, 18, 0x2A, PIXELS_TZCYX.nbytes, 0x2A, 2) + "M1".encode("utf-16-le")
    path.write_bytes(header + block_header + PIXELS_TZCYX.tobytes())
    return path


def test_describe_stack_reports_time_of_first_frame_of_each_time_point(tmp_path):
    timestamps_s = [start_s + 0.1 * index for start_s in (5, 15.6, 30) for index in range(8)]
    path = write_lif(tmp_path / "a.lif", timestamps_s=timestamps_s)
    assert describe_stack(StackSource(path)).timestamps_s == (0, 10.6, 25)


@pytest.mark.parametrize("timestamps_s", [(), range(7)])
def test_describe_stack_reports_no_times_without_complete_timestamps(tmp_path, timestamps_s):
    assert describe_stack(StackSource(write_lif(tmp_path / "a.lif", timestamps_s=timestamps_s))).timestamps_s == ()


def test_describe_stack_uses_unit_of_each_dimension(tmp_path):
    path = write_lif(tmp_path / "a.lif", steps_zyx=(1, 0.5, 5e-7), units_zyx=("", "um", "m"))
    assert describe_stack(StackSource(path)).voxel_size_um == (None, 0.5, 0.5)


@pytest.mark.parametrize("z_step_m", [2e-6, -2e-6])
def test_read_stack_reports_z_direction_and_keeps_plane_order(tmp_path, z_step_m):
    stack = read_stack(StackSource(write_lif(tmp_path / "a.lif", steps_zyx=(z_step_m, 5e-7, 5e-7)), time=2))
    assert stack.is_z_descending == (z_step_m < 0)
    assert stack.voxel_size_um == (2, 0.5, 0.5)
    assert np.array_equal(stack.image, PIXELS_TZCYX[1].swapaxes(0, 1))


def test_describe_stack_reports_objective_and_only_recorded_channel_names(tmp_path):
    info = describe_stack(StackSource(write_lif(tmp_path / "a.lif")))
    assert (info.immersion_index, info.numerical_aperture) == (1, 0.8)
    assert info.channel_names == ("FITC", "")
