import csv
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import tifffile

from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.project import Project
from core.domain.run import RunConfig
from core.export.exporter import export_project
from tests.factories import make_project


def test_exports_record_channels_and_z_factor(tmp_path, project):
    [segment] = project.segments
    stack = replace(project.stack, image=project.stack.image.repeat(2, 0), channel_names=("=CD31", "αSMA"))
    two_channel_project = make_project(stack, segment, config=RunConfig(channels=ChannelSelection((0, 1))))
    corrected = two_channel_project.with_calibration(stack.voxel_size_um, 1.25)
    assert corrected.segments[0].get_surfaces() == pytest.approx(segment.get_surfaces() * [1.25, 1, 1], abs=1e-4)

    export_project(corrected, {"stl": tmp_path, "labels": tmp_path / "a.tif", "csv": tmp_path / "a.csv"})
    row = next(csv.DictReader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    assert row["channels"] == "1 (=CD31) + 2 (αSMA)"
    assert row["z_factor"] == "1.25"
    assert b"z_factor 1.25, channels 1 (=CD31) + 2" in (tmp_path / "wall.stl").read_bytes()[:80]
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.imagej_metadata["spacing"] == 1.25
        assert "αSMA" in file.imagej_metadata["Info"]


def test_workbook_records_model_of_each_vessel(two_tube_project, tmp_path):
    project = Project(two_tube_project.stack)
    for segment, name in zip(two_tube_project.segments, ("first", "second"), strict=True):
        checkpoint = Checkpoint(method="tuned", name=name, description="Trained", arrays={name: np.zeros(1)})
        project = project.with_search_result(segment.id, segment, RunConfig(checkpoint=checkpoint))

    export_project(project, {"xlsx": tmp_path / "a.xlsx"})
    metadata = dict(openpyxl.load_workbook(tmp_path / "a.xlsx")["About"].values)
    assert metadata["Model"] == "vessel 1: first: Trained; vessel 2: second: Trained"
