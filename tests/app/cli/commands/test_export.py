import csv

import numpy as np
import openpyxl
import pytest
import tifffile
import trimesh

from core.io.project_file import load_project, save_project
from core.io.stack_file import read_stack
from core.io.tiff_file import write_tiff
from core.measurement.end_extension import get_solid_extension


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_export_writes_consistent_labels_table_and_meshes(run_expecting_success, stack_file, tmp_path, phantom):
    run_expecting_success("segment", stack_file, "-o", "v.h5")
    stack_file.unlink()
    # The second export replaces the files of the first.
    for _ in range(2):
        run_expecting_success("export", "v.h5", "--stl", "mesh", "--labels", "l.tif", "--csv", "t.csv", "--unit", "mm")

    labels = read_stack(tmp_path / "l.tif")
    assert labels.voxel_size_um == (1, 0.5, 0.5)
    voxel_volume_um3 = 0.25
    is_lumen = labels.image[0] == 1
    assert (is_lumen & phantom.interior_labels).sum() / (is_lumen | phantom.interior_labels).sum() > 0.97
    table_volume_um3 = 0.5 * sum(float(row["lumen_area_um2"]) for row in read_csv_rows(tmp_path / "t.csv"))
    assert table_volume_um3 == pytest.approx(is_lumen.sum() * voxel_volume_um3, rel=0.02)

    [segment] = load_project(tmp_path / "v.h5").segments
    for body_name, label in (("lumen", 1), ("wall", 2)):
        solid = trimesh.load(tmp_path / "mesh" / f"{body_name}.stl")
        assert solid.is_volume
        assert solid.volume * 1e9 == pytest.approx((labels.image == label).sum() * voxel_volume_um3, rel=0.03)
        # Labels extend to the faces of the stack, whereas a solid ends at the first and the last section.
        voxels_um = np.argwhere(labels.image[0] == label) * labels.voxel_size_um
        first_heights_um = (voxels_um - segment.origin_um[0]) @ np.cross(*segment.axes[0])
        last_heights_um = (voxels_um - segment.origin_um[-1]) @ np.cross(*segment.axes[-1])
        centroid_zyx_um = voxels_um[first_heights_um * last_heights_um < 0].mean(0)
        # Its extensions beyond them may differ.
        first_extension, last_extension = get_solid_extension(segment, labels)
        centroid_zyx_um += (last_extension - first_extension) / 2 * np.diff(segment.origin_um, axis=0).mean(0)
        assert solid.center_mass * 1e3 == pytest.approx(centroid_zyx_um[::-1], abs=0.15)
    assert trimesh.load(tmp_path / "mesh/inner.stl").area < trimesh.load(tmp_path / "mesh/outer.stl").area


def test_export_records_channels_and_settings_of_each_vessel(run_expecting_success, tmp_path):
    _, y, x = np.indices((6, 70, 130))
    # Channel 1 holds a vessel with a radius of 24 µm, and channel 2 holds one of 12 µm.
    walls = [abs(np.hypot(y - 35, x - center_x) - radius - 2.5) < 2.5 for center_x, radius in ((38, 24), (100, 12))]
    image = np.random.default_rng(0).poisson(3 + 40 * np.stack(walls, 1)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "two.tif", image, imagej=True, metadata={"axes": "ZCYX"})
    segment_argv = ("segment", "two.tif", "-o", "p.h5", "--voxel-size", "1,1,1")
    run_expecting_success(*segment_argv, "--channel", "1")
    run_expecting_success(*segment_argv, "--channel", "2", "--add", "--smoothness", "2")
    table_flags = ("--csv", "t.csv", "--summary", "s.csv", "--xlsx", "w.xlsx")
    run_expecting_success("export", "p.h5", *table_flags, "--stl", "m", "--maps", "maps", "--straightened", "s.tif")

    rows = read_csv_rows(tmp_path / "t.csv")
    radii_um = {(row["vessel"], row["channels"], round(float(row["inner_diameter_um"]) / 2)) for row in rows}
    assert radii_um == {("1", "1", 24), ("2", "2", 12)}
    assert {(row["vessel"], row["channels"]) for row in read_csv_rows(tmp_path / "s.csv")} == {("1", "1"), ("2", "2")}
    metadata = dict(openpyxl.load_workbook(tmp_path / "w.xlsx")["About"].values)
    assert metadata["Channels"] == "vessel 1: 1; vessel 2: 2"
    assert metadata["Smoothness"] == "vessel 1: 1.0; vessel 2: 2.0"
    for file_name, channel in (("m/lumen.stl", 1), ("m/lumen-2.stl", 2)):
        header = (tmp_path / file_name).read_bytes()[:80].decode()
        assert header.rstrip() == f"VesselWall, unit um, z_factor 1, channels {channel}"
    for file_name, channel in (("maps/radius.tif", 1), ("maps/vessel-2-radius.tif", 2), ("s.tif", 1), ("s-2.tif", 2)):
        with tifffile.TiffFile(tmp_path / file_name) as file:
            assert f"channels = {channel}" in file.imagej_metadata["Info"].splitlines()


def test_export_never_replaces_stack_or_writes_partially(run_expecting_error, project, stack_file, tmp_path):
    save_project(project, tmp_path / "v.h5")
    assert "not an earlier export" in run_expecting_error("export", "v.h5", "--labels", stack_file)
    assert "must end in .csv" in run_expecting_error("export", "v.h5", "--csv", "v.h5")
    assert "Could not write" in run_expecting_error("export", "v.h5", "--stl", "mesh", "--csv", "v.h5/t.csv")


def test_export_rejects_file_that_is_not_a_project(run_expecting_error, stack_file):
    assert "not a VesselWall project" in run_expecting_error("export", stack_file, "--csv", "t.csv")


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        ([], "one or more of --stl, --vtp, --labels"),
        (["--csv", "t.csv", "--ascii"], "Add --stl DIR or --vtp DIR."),
        (["--stl", "mesh", "--edge-length", "0"], "--edge-length is 0, but must be a positive"),
        (["--stl", "mesh", "--extensions", "51"], "--extensions is 51, but must be from 0 to 50"),
    ],
)
def test_export_rejects_invalid_flags(run_expecting_error, flags, expected_text):
    assert expected_text in run_expecting_error("export", "v.h5", *flags)


def test_export_omits_meshes_of_single_section(run_expecting_success, run_expecting_error, stack, tmp_path):
    write_tiff(tmp_path / "one.tif", stack.image[0, None, :, :, 50], (1, 1, 0.5), "test")
    run_expecting_success("segment", "one.tif", "-o", "v.h5")
    assert "no surface" in run_expecting_error("export", "v.h5", "--stl", "mesh")
    assert "left out" in run_expecting_success("export", "v.h5", "--stl", "mesh", "--csv", "t.csv")
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 2


def test_export_needs_overwrite_for_user_file(run_expecting_success, run_expecting_error, project, tmp_path):
    save_project(project, tmp_path / "v.h5")
    openpyxl.Workbook().save(tmp_path / "lab.xlsx")
    argv = ("export", "v.h5", "--csv", "t.csv", "--xlsx", "lab.xlsx")
    assert "--overwrite" in run_expecting_error(*argv)
    run_expecting_success(*argv, "--overwrite")
    assert "Sections" in openpyxl.load_workbook(tmp_path / "lab.xlsx")


def test_segment_prints_length_of_summary_table(run_expecting_success, two_vessels, tmp_path):
    output = run_expecting_success("segment", two_vessels, "-o", "v.h5")
    run_expecting_success("export", "v.h5", "--summary", "s.csv")
    assert f"over {float(read_csv_rows(tmp_path / 's.csv')[0]['length_um']):.4g} µm" in output
