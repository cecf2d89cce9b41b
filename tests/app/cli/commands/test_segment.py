import csv

import h5py
import numpy as np
import pytest
import tifffile

from core.io.project_file import load_project
from core.io.tiff_file import write_tiff


def write_channels(path, *channel_images):
    """Write (z, y, x) images as the channels of a stack without a voxel size."""
    tifffile.imwrite(path, np.stack(channel_images, 1), imagej=True, metadata={"axes": "ZCYX"})


def get_first_run_config(project):
    return project.get_run_config(project.get_segment(1).run_id)


def test_segment_replaces_project_only_with_overwrite(run_expecting_success, run_expecting_error, stack_file, tmp_path):
    (tmp_path / "v.h5").write_text("earlier work")
    assert "--overwrite" in run_expecting_error("segment", stack_file, "-o", "v.h5")
    assert ".h5" in run_expecting_error("segment", stack_file, "-o", stack_file, "--overwrite")
    run_expecting_success("segment", stack_file, "-o", "v.h5", "--overwrite", "--smoothness", "2")
    assert get_first_run_config(load_project(tmp_path / "v.h5")).settings.smoothness == 2


def test_segment_never_replaces_hdf5_stack_by_its_project(run_expecting_error, stack, tmp_path):
    with h5py.File(tmp_path / "stack.h5", "w") as file:
        file["data"] = stack.image[0]
    argv = ("segment", "stack.h5", "-o", "stack.h5", "--voxel-size", "1,1,1", "--overwrite")
    assert "itself" in run_expecting_error(*argv)


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["--seed", "0,0,100"], "--seed is 0,0,100, but that is outside the stack"),
        (["--seed", "1,2"], "Z,Y,X"),
        (["--seed", "nan,1,1"], "finite"),
        (["--voxel-size", "0,1,1"], "--voxel-size is 0, but must be a positive"),
        (["--voxel-size", "1000,1,1"], "times longer"),
        (["--z-factor", "3"], "--z-factor is 3"),
        (["--channel", "2"], "no channel 2"),
        (["--axis", "z"], "No vessel"),
        (["--min-thickness", "3", "--max-thickness", "2"], "--min-thickness is 3, but must not exceed --max-thickness"),
        (["--decoder", "viterbi"], "--decoder is not a setting"),
        (["--method", "oss-hmm"], "--model"),
        (["--model", "absent.h5"], "no file"),
    ],
)
def test_segment_rejects_invalid_flags(run_expecting_error, stack_file, flags, expected_text):
    assert expected_text in run_expecting_error("segment", stack_file, "-o", "v.h5", *flags)


def test_segment_rejects_invalid_files(run_expecting_error, tmp_path, stack):
    (tmp_path / "text.tif").write_text("not an image")
    tifffile.imwrite(tmp_path / "uncalibrated.tif", stack.image[0])
    write_tiff(tmp_path / "blank.tif", np.zeros_like(stack.image[0]), (1, 1, 1), "test")
    expected_texts = {"absent": "no file", "text": "not a TIFF", "uncalibrated": "--voxel-size", "blank": "No vessel"}
    for stem, expected_text in expected_texts.items():
        assert expected_text in run_expecting_error("segment", f"{stem}.tif", "-o", "v.h5")


def test_segment_requires_channel_and_stores_all_channels(run_expecting_success, run_expecting_error, tmp_path, stack):
    channel_images = [np.zeros_like(stack.image[0]), stack.image[0]]
    write_channels(tmp_path / "two.tif", *channel_images)
    argv = ("segment", "two.tif", "-o", "v.h5", "--voxel-size", "1,.5,.5")
    assert "--channel: 1, 2" in run_expecting_error(*argv)
    run_expecting_success(*argv, "--channel", "2")
    assert np.array_equal(load_project(tmp_path / "v.h5").stack.image, channel_images)


def test_segment_combines_crop_channel_sum_and_z_factor(run_expecting_success, stack, tmp_path):
    half_image = stack.image[0] // 2
    write_channels(tmp_path / "two.tif", half_image, stack.image[0] - half_image)
    flags = ("--voxel-size", "0.8,0.5,0.5", "--z-factor", "1.25", "--channel", "1+2", "--crop", ":,:,20:80")
    run_expecting_success("segment", "two.tif", "-o", "a.h5", *flags)

    project = load_project(tmp_path / "a.h5")
    [summed_image] = get_first_run_config(project).channels.sum_images(project.stack)
    assert np.array_equal(summed_image, stack.image[0, ..., 20:80])
    assert project.stack.get_spacing_um() == (1, 0.5, 0.5)
    assert len(project.get_segment(1)) == pytest.approx(60, abs=2)


def test_segment_adds_second_vessel(run_expecting_success, run_expecting_error, two_vessels, stack_file, tmp_path):
    assert "another vessel" in run_expecting_success("segment", two_vessels, "-o", "p.h5")
    assert "already" in run_expecting_error("segment", two_vessels, "-o", "p.h5", "--add")
    assert "differs" in run_expecting_error("segment", stack_file, "-o", "p.h5", "--add")
    run_expecting_success("segment", two_vessels, "-o", "p.h5", "--add", "--seed", "3,35,100")
    run_expecting_success("export", "p.h5", "--stl", "m", "--csv", "t.csv")

    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    radii_um = [(row["vessel"], round(float(row["inner_diameter_um"]) / 2)) for row in rows]
    assert radii_um == [("1", 24)] * 6 + [("2", 12)] * 6
    assert {"lumen.stl", "lumen-2.stl"} < {path.name for path in (tmp_path / "m").iterdir()}
