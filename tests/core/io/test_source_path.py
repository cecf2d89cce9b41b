"""A project holds no absolute path, and a recovery file still finds its pixels."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from core.domain.project import Project
from core.domain.stack import Stack, StackSource
from core.io.hdf5 import read_attributes, write_attributes
from core.io.project_file import load_project, save_project
from core.io.recovery_file import RecoveryRecord, load_recovery, save_recovery
from core.io.stack_file import read_stack
from core.io.tiff_file import write_tiff

PIXELS = np.arange(120, dtype=np.uint8).reshape(1, 4, 5, 6)


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home" / "alice"))


def save_with_source(source_path, project_path):
    save_project(Project(Stack(PIXELS, (1, 1, 1), "v.tif", source=StackSource(source_path))), project_path)


def read_stored_path(project_path):
    with h5py.File(project_path) as file:
        return read_attributes(file["source"])["path"]


@pytest.mark.parametrize(
    ("source", "project", "expected"),
    [
        ("home/alice/study/v.tif", "home/alice/study/v.h5", "v.tif"),
        ("home/alice/study/raw/v.tif", "home/alice/study/results/v.h5", "../raw/v.tif"),
        ("share/raw/v.tif", "home/alice/v.h5", "../../share/raw/v.tif"),
    ],
)
def test_source_is_stored_relative_to_project(tmp_path, source, project, expected):
    save_with_source(tmp_path / source, tmp_path / project)
    assert read_stored_path(tmp_path / project) == expected
    assert load_project(tmp_path / project).stack.source.path == tmp_path / source


@pytest.mark.parametrize("source", ["home/alice/v.tif", "home/bob/raw/v.tif", "media/alice/usb/v.tif", "/other/v.tif"])
def test_only_name_is_stored_if_path_would_disclose_user_or_root(tmp_path, source):
    save_with_source(tmp_path / source, tmp_path / "share" / "v.h5")
    loaded = load_project(tmp_path / "share" / "v.h5")
    assert loaded.stack.source.path == Path("v.tif")
    save_project(loaded, tmp_path / "copy.h5")
    assert read_stored_path(tmp_path / "copy.h5") == "v.tif"


def test_source_follows_moved_directory_and_save_as(tmp_path):
    save_with_source(tmp_path / "study/raw/v.tif", tmp_path / "study/results/v.h5")
    (tmp_path / "study").rename(tmp_path / "archive")
    project = load_project(tmp_path / "archive/results/v.h5")
    assert project.stack.source.path == tmp_path / "archive/raw/v.tif"
    save_project(project, tmp_path / "copy.h5")
    assert read_stored_path(tmp_path / "copy.h5") == "archive/raw/v.tif"


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("stored_path", ["/Users/carol/raw/v.tif", r"C:\Users\carol\raw\v.tif"])
def test_released_format_loses_absolute_path_when_saved(tmp_path, version, stored_path):
    path = shutil.copyfile(Path(__file__).with_name("released") / f"format-{version}.h5", tmp_path / "v.h5")
    with h5py.File(path, "r+") as file:
        write_attributes(file.require_group("source"), {"path": stored_path})
    save_project(load_project(path), path)
    assert read_stored_path(path) == "v.tif"
    assert b"carol" not in path.read_bytes()


def test_recovery_reads_unsaved_stack_from_home_directory(tmp_path):
    stack_path = tmp_path / "home" / "alice" / "v.tif"
    stack_path.parent.mkdir(parents=True)
    write_tiff(stack_path, PIXELS[0], (1, 1, 1), "test")
    save_recovery(RecoveryRecord(Project(read_stack(stack_path)), None, None), tmp_path / "recovery.h5")
    with h5py.File(tmp_path / "recovery.h5") as file:
        assert isinstance(file["image"], h5py.Group)
    stack = load_recovery(tmp_path / "recovery.h5").project.stack
    assert stack.source.path == stack_path
    assert np.array_equal(stack.image, PIXELS)


def test_recovery_keeps_pixels_of_cropped_project_whose_source_is_unknown(tmp_path):
    save_with_source(tmp_path / "home" / "alice" / "v.tif", tmp_path / "v.h5")
    project = load_project(tmp_path / "v.h5")
    cropped = replace(project, stack=project.stack.crop(((1, 3), (0, 5), (0, 6))))
    save_recovery(RecoveryRecord(cropped, None, None), tmp_path / "recovery.h5")
    assert np.array_equal(load_recovery(tmp_path / "recovery.h5").project.stack.image, PIXELS[:, 1:3])
