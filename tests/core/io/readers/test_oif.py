import numpy as np
import pytest
import tifffile

from core.domain.stack import StackSource
from core.io.stack_file import describe_stack, read_stack

PIXELS_TZCYX = np.random.default_rng(0).integers(4096, size=(2, 3, 2, 16, 18), dtype=np.uint16)


def write_settings(path, sections):
    lines = []
    for name, fields in sections.items():
        lines.append(f"[{name}]")
        lines.extend(f"{key}={value}" for key, value in fields.items())
    path.write_text("\n".join(lines))


def write_oif(path, z_step_nm=2000, has_plane_settings=True, objective_name="UPLSAPO 20X NA:0.75", aperture=0.75):
    sizes = dict(zip("TZCYX", PIXELS_TZCYX.shape, strict=True))
    lateral = {"HeightConvertValue": 0.5, "HeightUnit": "um", "WidthConvertValue": 0.5, "WidthUnit": "um"}
    sections = {
        "ProfileSaveInfo": {"Name": "a", "Version": 1},
        "Axis Parameter Common": {"AxisOrder": "XYCZT"},
        "Reference Image Parameter": {"ValidBitCounts": 12, **lateral},
        "Channel 1 Parameters": {"CH Name": "CH1", "DyeName": "FITC"},
        "Channel 2 Parameters": {"CH Name": "TD1", "DyeName": '"None"'},
    }
    for index, code in enumerate("XYCZTALP"):
        sections[f"Axis {index} Parameters Common"] = {"AxisCode": code, "MaxSize": sizes.get(code, 0)}
    sections["Axis 3 Parameters Common"].update(Interval=2000, PixUnit="nm", StartPosition=0, EndPosition=2 * z_step_nm)
    sections["Axis 4 Parameters Common"].update(Interval=1000, PixUnit="ms")
    plane_directory = path.with_suffix(".oif.files")
    plane_directory.mkdir(parents=True)
    write_settings(path, sections)
    objective = {"ObjectiveLens Name": objective_name, "ObjectiveLens NAValue": aperture}
    for t, z, channel in np.ndindex(PIXELS_TZCYX.shape[:3]):
        plane_path = plane_directory / f"s_C{channel + 1:03}Z{z + 1:03}T{t + 1:03}.tif"
        tifffile.imwrite(plane_path, PIXELS_TZCYX[t, z, channel])
        plane_sections = {
            "Acquisition Parameters Common": objective,
            "Axis 3 Parameters": {"AbsPositionValue": z * z_step_nm},
            "Axis 4 Parameters": {"AbsPositionValue": 10_600 * t + 100 * z, "AbsPositionUnitName": "ms"},
        }
        if has_plane_settings:
            write_settings(plane_path.with_suffix(".pty"), plane_sections)
    return path


@pytest.mark.parametrize("relative_path", ["a.oif", "[mouse 1]/a.oif", "a [2].oif"])
def test_read_stack_accepts_brackets_in_path(tmp_path, relative_path):
    stack = read_stack(StackSource(write_oif(tmp_path / relative_path), time=2))
    assert np.array_equal(stack.image, PIXELS_TZCYX[1].swapaxes(0, 1))
    assert stack.voxel_size_um == (2, 0.5, 0.5)


def test_describe_stack_names_channel_without_dye_by_its_detector(tmp_path):
    assert describe_stack(StackSource(write_oif(tmp_path / "a.oif"))).channel_names == ("FITC", "TD1")


@pytest.mark.parametrize(("has_plane_settings", "expected_s"), [(True, (0, 10.6)), (False, ())])
def test_describe_stack_reports_only_recorded_times(tmp_path, has_plane_settings, expected_s):
    path = write_oif(tmp_path / "a.oif", has_plane_settings=has_plane_settings)
    assert describe_stack(StackSource(path)).timestamps_s == expected_s


@pytest.mark.parametrize("has_plane_settings", [True, False])
@pytest.mark.parametrize("z_step_nm", [2000, -2000])
def test_describe_stack_reports_z_direction(tmp_path, z_step_nm, has_plane_settings):
    path = write_oif(tmp_path / "a.oif", z_step_nm, has_plane_settings)
    assert describe_stack(StackSource(path)).is_z_descending == (z_step_nm < 0)


@pytest.mark.parametrize(
    ("objective_name", "aperture", "expected"),
    [
        ("UPLFLN   40X  NA:0.75", 0.75, (1, 0.75)),
        ("UPLSAPO   60X O  NA:1.35", 1.35, (1.518, 1.35)),
        ("LUMPLFL 40X W/IR NA:0.80", 0.8, (1.333, 0.8)),
        ("UPLSAPO 30XS NA:1.05", 1.05, (1.406, 1.05)),
        ("XLUMPLFL 20X NA:0.95", 0.95, (None, 0.95)),
        ("custom", 9999, (None, None)),
    ],
)
def test_describe_stack_reports_objective(tmp_path, objective_name, aperture, expected):
    info = describe_stack(StackSource(write_oif(tmp_path / "a.oif", objective_name=objective_name, aperture=aperture)))
    assert (info.immersion_index, info.numerical_aperture) == expected
