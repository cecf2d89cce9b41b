import struct

import numpy as np
import pytest
import tifffile

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack

INFO_TAG = 34_412
INFO_MAGIC_NUMBER = 0x0400494C
TIME_SERIES_STACK_SCAN_TYPE = 6
RECORDING_ENTRY = 0x10000000
OBJECTIVE_ENTRY = 0x10000004
END_ENTRY = 0xFFFFFFFF


def write_lsm(path, objective_name="", timestamps_s=()):
    """Write 3 time points of 2 planes, each followed by its thumbnail, with the interval set to 1 s."""
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    fields = {"MagicNumber": INFO_MAGIC_NUMBER, "StructureSize": info.nbytes, "ScanType": TIME_SERIES_STACK_SCAN_TYPE}
    fields |= {"DimensionX": 18, "DimensionY": 16, "DimensionZ": 2, "DimensionChannels": 1, "DimensionTime": 3}
    fields |= {"VoxelSizeX": 5e-7, "VoxelSizeY": 5e-7, "VoxelSizeZ": 2e-6, "TimeIntervall": 1}
    for name, value in fields.items():
        info[name] = value
    placeholder = info.tobytes()
    with tifffile.TiffWriter(path) as file:
        for plane_index in range(6):
            tags = [] if plane_index else [(INFO_TAG, "B", len(placeholder), placeholder)]
            file.write(np.zeros((16, 18), np.uint8), metadata=None, extratags=tags)
            file.write(np.zeros((4, 4), np.uint8), metadata=None, subfiletype=1)
    content = path.read_bytes()
    info["OffsetTimeStamps"] = len(content)
    count = len(timestamps_s)
    content += struct.pack(f"<ii{count}d", 8 + 8 * count, count, *timestamps_s)
    info["OffsetScanInformation"] = len(content)
    content += struct.pack("<6I", RECORDING_ENTRY, 0, 0, OBJECTIVE_ENTRY, 2, len(objective_name))
    content += objective_name.encode() + struct.pack("<3I", END_ENTRY, 0, 0)
    path.write_bytes(content.replace(placeholder, info.tobytes()))
    return path


@pytest.mark.parametrize(
    ("timestamps_s", "expected_timestamps_s"), [((900, 910.6, 925), (0, 10.6, 25)), ((), ()), ((900, 901), ())]
)
def test_describe_stack_uses_only_recorded_times(tmp_path, timestamps_s, expected_timestamps_s):
    info = describe_stack(StackSource(write_lsm(tmp_path / "a.lsm", timestamps_s=timestamps_s)))
    assert info.timestamps_s == expected_timestamps_s
    assert info.voxel_size_um == (2, 0.5, 0.5)


@pytest.mark.parametrize(
    ("objective_name", "expected_index", "expected_aperture"),
    [
        ("EC Plan-Neofluar 40x/1.30 Oil DIC M27", 1.518, 1.3),
        ("C-Apochromat 40x/1.20 W Korr", 1.333, 1.2),
        ("W Plan-Apochromat 20x/1.0 DIC", 1.333, 1),
        ("Achroplan 40x/0,8W", 1.333, 0.8),
        ("Plan-Apochromat 20x/0.8 M27", 1, 0.8),
        ("LD LCI Plan-Apochromat 25x/0.8 Imm Korr", None, 0.8),
        ("", None, None),
    ],
)
def test_describe_stack_parses_objective_name(tmp_path, objective_name, expected_index, expected_aperture):
    info = describe_stack(StackSource(write_lsm(tmp_path / "a.lsm", objective_name)))
    assert info.immersion_index == expected_index
    assert info.numerical_aperture == expected_aperture
