"""A second batch on an output directory, after its stacks, its projects or the preset have changed."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pypdfium2
import pytest
import tifffile

from core.batch import project_matching, stack_task
from core.domain.checkpoint import Checkpoint
from core.domain.methods import DEFAULT_METHOD
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.io.checkpoint_file import save_checkpoint
from core.io.project_file import load_project, save_project
from core.io.stack_file import read_stack
from tests.batch_files import read_inner_diameters, read_table_column, write_ome_tiff
from tests.fake_batch import (
    edit_project,
    exclude_first_section,
    install_bundled_checkpoint,
    install_fake_search,
    make_fake_image,
    read_table_rows,
    write_fake_stack,
)
from tests.objectives import write_air_objective_stack

BATCH = ("batch", "in", "-o", "out")
INPUT = Path("in")
OUTPUT = Path("out")
_RELEASED_PROJECT = Path(__file__).parents[2] / "core" / "io" / "released" / "format-2.h5"


@pytest.fixture
def draws_figures():
    return False


@pytest.fixture(autouse=True)
def searched_names(monkeypatch, tube, run_command, draws_figures):
    return install_fake_search(monkeypatch, tube, draws_figures=draws_figures)


@pytest.fixture
def two_stacks():
    write_fake_stack(INPUT / "a.tif", 20)
    write_fake_stack(INPUT / "b.tif", 30)


@pytest.fixture
def corrected_batch(two_stacks, run_expecting_success, searched_names):
    """A batch of two stacks, of which b is corrected."""
    run_expecting_success(*BATCH)
    edit_project(OUTPUT / "b.h5", exclude_first_section)
    searched_names.clear()


def test_name_and_columns_never_pass_to_another_stack(run_expecting_success):
    write_fake_stack(INPUT / "day1" / "v.tif", 20)
    write_fake_stack(INPUT / "day2" / "v.tif", 30)
    Path("animals.csv").write_text("stack,animal,group\nv,m1,control\nday2-v,m2,\n")
    run_expecting_success(*BATCH, "--columns", "animals.csv")
    shutil.rmtree(INPUT / "day1")
    (OUTPUT / "v.h5").unlink()
    run_expecting_success(*BATCH)
    assert [(row["animal"], row["group"]) for row in read_table_rows(OUTPUT).values()] == [("m2", "")]

    write_fake_stack(INPUT / "day3" / "v.tif", 40)
    run_expecting_success(*BATCH)
    assert read_inner_diameters(OUTPUT) == {"day2-v": 30, "day3-v": 40}
    assert read_table_column(OUTPUT, "animal") == ["m2", ""]


def test_conflicting_rows_of_columns_are_reported(two_stacks, run_expecting_success):
    Path("animals.csv").write_text("stack,animal\na,m1\nin/a.tif,m2\n")
    assert "conflict in animal" in run_expecting_success(*BATCH, "--columns", "animals.csv")


def test_copied_project_is_no_second_sample(corrected_batch, run_expecting_success):
    shutil.copy2(OUTPUT / "a.h5", OUTPUT / "0.h5")
    assert "0.h5 has no row. It holds the same stack as a.h5" in run_expecting_success("batch", "-o", "out")
    assert read_inner_diameters(OUTPUT) == {"a": 20, "b": 30}

    write_fake_stack(INPUT / "a.tif", 24)
    run_expecting_success(*BATCH)
    assert read_inner_diameters(OUTPUT) == {"a": 24, "b": 30}


def test_renamed_project_and_moved_stacks_are_not_searched_again(
    corrected_batch, run_expecting_success, searched_names
):
    (OUTPUT / "a.h5").rename(OUTPUT / "z.h5")
    (INPUT / "b.tif").rename(INPUT / "c.tif")
    INPUT.rename("moved")
    run_expecting_success("batch", "moved", "-o", "out")
    assert not searched_names
    assert {name: row["file"] for name, row in read_table_rows(OUTPUT).items()} == {"b": "c.tif", "z": "a.tif"}


def test_absent_stack_keeps_its_row(corrected_batch, run_command):
    shutil.rmtree(INPUT)
    assert run_command("batch", "in/a.tif", "-o", "out", "--overwrite").status == 1
    assert read_inner_diameters(OUTPUT) == {"a": 20, "b": 30}


@pytest.mark.parametrize(
    ("changes", "expected_diameter_um", "expected_sections"),
    [({"pixel_um": 2}, 40, "5"), ({"plane_count": 4}, 20, "4"), ({"diameter_px": 26}, 26, "5")],
)
def test_changed_stack_is_done_again_unless_corrected(
    corrected_batch, run_command, changes, expected_diameter_um, expected_sections
):
    corrected_bytes = (OUTPUT / "b.h5").read_bytes()
    for name, diameter_px in (("a.tif", 20), ("b.tif", 30)):
        status = (INPUT / name).stat()
        write_fake_stack(INPUT / name, **{"diameter_px": diameter_px} | changes)
        os.utime(INPUT / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    result = run_command(*BATCH)
    assert result.status == 1
    assert "b.h5 was made. That has corrections" in result.stderr
    assert (OUTPUT / "b.h5").read_bytes() == corrected_bytes

    shutil.rmtree(INPUT)
    run_command("batch", "-o", "out")
    assert read_inner_diameters(OUTPUT) == {"a": expected_diameter_um}
    assert read_table_column(OUTPUT, "sections") == [expected_sections]
    assert "corrections" in dict(openpyxl.load_workbook(OUTPUT / "table.xlsx")["Problems"].values)["b"]


def test_retrained_model_under_same_name_is_a_change(two_stacks, run_command, searched_names):
    def run_with_model(weight):
        arrays = {"weights": np.array([weight])}
        save_checkpoint(Checkpoint(method=DEFAULT_METHOD.name, arrays=arrays, name="model.h5"), Path("model.h5"))
        searched_names.clear()
        return run_command(*BATCH, "--model", "model.h5")

    run_with_model(1.0)
    edit_project(OUTPUT / "b.h5", exclude_first_section)
    assert "The model has changed" in run_with_model(2.0).stderr
    assert searched_names == ["a.tif"]
    assert list(read_table_rows(OUTPUT)) == ["a"]
    assert run_with_model(1.0).status == 0
    assert read_table_column(OUTPUT, "sections_counted") == ["5", "4"]


@pytest.mark.parametrize("is_released_directory", [False, True])
def test_new_bundled_model_repeats_only_uncorrected_stacks(
    corrected_batch, run_expecting_success, searched_names, monkeypatch, is_released_directory
):
    if is_released_directory:
        shutil.rmtree(OUTPUT / ".vesselwall-batch")
        # Version 0.2.0 did not store its bundled model.
        edit_project(
            OUTPUT / "a.h5",
            lambda project: Project(project.stack).with_search_result(1, project.segments[0], RunConfig()),
        )
    install_bundled_checkpoint(monkeypatch, 1.0)
    for _ in range(2):
        assert "another model than the rest: b" in run_expecting_success(*BATCH)
        assert searched_names == ["a.tif"]
        assert read_table_column(OUTPUT, "sections_counted") == ["5", "4"]


def test_changed_settings_spare_project_that_was_searched_with_them(corrected_batch, run_command, searched_names):
    assert "The settings or the channels have changed" in run_command(*BATCH, "--smoothness", 3).stderr
    assert searched_names == ["a.tif"]
    config = RunConfig(Settings(smoothness=3))
    edit_project(OUTPUT / "b.h5", lambda project: project.with_search_result(1, project.segments[0], config))
    assert run_command(*BATCH, "--smoothness", 3).status == 0
    assert read_table_column(OUTPUT, "sections_counted") == ["5", "4"]


def test_recalibrated_and_cropped_projects_are_corrections(corrected_batch, run_expecting_success, searched_names):
    edit_project(OUTPUT / "a.h5", lambda project: project.with_calibration((1, 2, 2)))
    edit_project(OUTPUT / "b.h5", lambda project: replace(project, stack=project.stack.crop(((0, 5), (1, 4), (0, 7)))))
    run_expecting_success(*BATCH)
    shutil.rmtree(OUTPUT / ".vesselwall-batch")
    run_expecting_success(*BATCH)
    assert not searched_names
    assert read_inner_diameters(OUTPUT) == {"a": 40, "b": 30}


def test_unchanged_stacks_are_not_read_again(corrected_batch, run_expecting_success, monkeypatch):
    monkeypatch.delattr(project_matching, "read_stack")
    assert run_expecting_success(*BATCH).count("done before") == 2


def test_removed_time_point_loses_its_row(run_expecting_success, searched_names):
    for diameters_px in ((20, 24, 28), (20, 28)):
        write_ome_tiff(INPUT / "s.tif", np.stack([make_fake_image(size) for size in diameters_px]), "TZYX")
        run_expecting_success(*BATCH)
    rows = read_table_rows(OUTPUT).values()
    assert [(row["step"], round(float(row["mean_inner_diameter_um"]))) for row in rows] == [("1", 20), ("2", 28)]


def test_multi_file_set_has_one_row(run_expecting_success, searched_names):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(4)
    )
    INPUT.mkdir()
    for z, plane in enumerate(make_fake_image(20, plane_count=4)):
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{z}"><Image ID="Image:0">'
            '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="7" SizeY="6" SizeZ="4" SizeC="1" '
            f'SizeT="1" PhysicalSizeX="1" PhysicalSizeY="1" PhysicalSizeZ="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(INPUT / f"z{z}.ome.tif", plane, description=xml, metadata=None)
    run_expecting_success(*BATCH)
    run_expecting_success("batch", "in/z2.ome.tif", "-o", "out")
    assert read_inner_diameters(OUTPUT) == {"z0": 20}
    assert len(searched_names) == 1


def test_locked_directory_is_refused_until_its_holder_is_killed(corrected_batch, run_expecting_error, run_command):
    script = "import filelock\nwith filelock.FileLock('out/.vesselwall-batch/lock'):\n print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert "Another batch is writing" in run_expecting_error(*BATCH, "--overwrite")
        holder.kill()
    assert run_command(*BATCH).status == 0


def test_failure_under_overwrite_leaves_no_row(corrected_batch, run_command):
    assert run_command(*BATCH, "--overwrite", "--seed", "0,0,99").status == 1
    assert not read_table_rows(OUTPUT)
    assert (OUTPUT / "b.h5").exists()


def test_damaged_stack_loses_its_row(corrected_batch, run_command):
    (INPUT / "a.tif").write_bytes(b"II*\0 no")
    assert run_command("batch", "in/a.tif", "-o", "out").status == 1
    assert list(read_table_rows(OUTPUT)) == ["b"]


def test_rerun_without_track_leaves_no_series(two_stacks, run_expecting_success):
    run_expecting_success(*BATCH, "--track")
    assert (OUTPUT / "series.pdf").exists()
    edit_project(OUTPUT / "b.h5", exclude_first_section)
    run_expecting_success(*BATCH)
    assert not (OUTPUT / "series.pdf").exists()
    assert "series" not in read_table_rows(OUTPUT)["b"]


def test_warnings_reach_output_and_table(corrected_batch, run_expecting_success):
    assert "b: done before. 1 warning: Excluded: section 1." in run_expecting_success(*BATCH)
    assert read_table_column(OUTPUT, "warnings") == ["", "Excluded: section 1."]


@pytest.mark.parametrize("draws_figures", [True])
@pytest.mark.parametrize("output_name", ["Jane Doe/out", "shared/out"])
def test_output_directory_holds_no_absolute_path(monkeypatch, run_command, tmp_path, output_name):
    home = tmp_path / "Jane Doe"
    monkeypatch.setattr(Path, "home", lambda: home)
    write_fake_stack(home / "day1" / "a.tif", 20)
    write_fake_stack(home / "day1" / "b.tif", 30)
    Path("animals.csv").write_text("file,animal\nday1/a.tif,m1\n")

    def read_first_stack(source):
        if source.path.name != "a.tif":
            raise RuntimeError(f"cannot map {source.path}")
        return read_stack(source)

    monkeypatch.setattr(stack_task, "read_stack", read_first_stack)
    result = run_command("batch", home / "day1", home / "gone.tif", "-o", output_name, "--columns", "animals.csv")
    assert "Traceback" in result.stderr

    output_directory = tmp_path / output_name
    assert read_table_column(output_directory, "animal") == ["m1"]
    workbook = openpyxl.load_workbook(output_directory / "table.xlsx")
    assert "cannot map b.tif" in dict(workbook["Problems"].values)["b"]
    texts = [path.read_bytes().decode("latin-1") for path in output_directory.rglob("*") if path.is_file()]
    texts += [str(list(sheet.values)) for sheet in workbook]
    texts.append(pypdfium2.PdfDocument(output_directory / "contact-sheet.pdf")[0].get_textpage().get_text_range())
    assert not any("Jane" in text or tmp_path.name in text for text in texts)


def test_sample_medium_gives_each_objective_its_factor(run_command):
    INPUT.mkdir()
    write_air_objective_stack(INPUT / "air.tif", make_fake_image(20), (1, 1, 1))
    assert "--sample-medium" in run_command(*BATCH).stderr
    assert run_command(*BATCH, "--sample-medium", "saline").status == 0
    assert float(*read_table_column(OUTPUT, "z_factor")) > 1.3


def test_released_preset_does_not_answer_for_z_factor(run_command):
    INPUT.mkdir()
    write_air_objective_stack(INPUT / "air.tif", make_fake_image(20), (1, 1, 1))
    shutil.copy(_RELEASED_PROJECT, "released.h5")
    with h5py.File("released.h5", "r+") as file:
        file["image"].attrs.update(immersion_index=1.0, z_factor=1.0)
    assert "--sample-medium" in run_command(*BATCH, "--preset", "released.h5", "--channel", 1).stderr

    save_project(Project(read_stack(INPUT / "air.tif").with_calibration((1, 1, 1), 1)), Path("answered.h5"))
    assert run_command(*BATCH, "--preset", "answered.h5").status == 0


def test_released_directory_resumes_with_rows_and_corrections(run_expecting_success, searched_names, tmp_path):
    """Version 0.2.0 had no records. It had a summary per project, and the failures, both with absolute paths."""
    for day, diameter_px in ((1, 20), (2, 30), (3, 40)):
        write_fake_stack(INPUT / f"day{day}" / "v.tif", diameter_px)
    run_expecting_success(*BATCH)
    edit_project(OUTPUT / "day2-v.h5", exclude_first_section)
    config = RunConfig(Settings(smoothness=3))
    project = load_project(OUTPUT / "day3-v.h5")
    save_project(Project(project.stack).with_search_result(1, project.segments[0], config), OUTPUT / "day3-v.h5")
    state_directory = OUTPUT / ".vesselwall-batch"
    for path in (*state_directory.glob("*.record.json"), *state_directory.glob("*.summary.json"), OUTPUT / "v.h5"):
        path.unlink()
    (state_directory / "v.digest.json").write_text(json.dumps({"path": str(tmp_path / "in" / "day1" / "v.tif")}))
    (state_directory / "problems.json").write_text(
        json.dumps({"w": [f"No file {tmp_path}/w.tif.", f"{tmp_path}/w.tif"]})
    )
    (INPUT / "day1").rename(INPUT / "day4")
    write_fake_stack(INPUT / "day4" / "v.tif", 50)
    searched_names.clear()

    run_expecting_success(*BATCH)

    assert len(searched_names) == 1
    assert read_inner_diameters(OUTPUT) == {"day2-v": 30, "day3-v": 40, "day4-v": 50}
    assert read_table_column(OUTPUT, "sections_counted") == ["4", "5", "5"]
    assert not any(tmp_path.name in path.read_text() for path in state_directory.glob("*.json"))
