"""The releases wrote the files in `released`: 0.1.0 those of format 1, and 0.2.0 those of format 2 and both tables."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import PointConstraint
from core.domain.enums import Appearance, PointStatus, SectionFlag
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import StackSource
from core.export.messages import format_diagnostics
from core.export.tables import build_sections_table
from core.io.checkpoint_file import load_checkpoint
from core.io.migrations import parse_note
from core.io.project_file import load_project, save_project
from core.io.table_file import write_csv
from core.measurement.sections import measure_sections
from core.measurement.sinuses import find_sinuses
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.pipeline import find_segment, segment_project
from core.utils.arrays import as_triple
from tests.core.io.assertions import assert_projects_equal
from tests.factories import constrain_project

RELEASED = Path(__file__).with_name("released")


def read_columns(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def measure_distance_to_border(segment, constraint):
    points_um = segment.get_surfaces()[constraint.border]
    return np.linalg.norm(points_um - constraint.position_um, axis=-1).min()


def test_format_1_project_keeps_stack_run_and_segment():
    project = load_project(RELEASED / "format-1.h5")
    [segment] = project.segments
    config = project.get_run_config(segment.run_id)
    assert project.stack.image.shape == (1, 4, 40, 40)
    assert project.stack.voxel_size_um == (1, 0.5, 0.5)
    assert (project.stack.channel_names, project.stack.source) == (("CD31",), StackSource(Path("vessel.lif"), 2, 1))
    assert config.settings == Settings(seed_zyx=(2, 20, 20), smoothness=1.5)
    assert config.checkpoint.arrays["transition"].shape == (2, 48, 48)
    assert all(len(getattr(segment, name)) == 4 for name in segment.ARRAY_FIELDS)
    assert measure_sections(segment)["inner_diameter_um"] == pytest.approx(10, abs=0.3)
    assert segment.flags.tolist() == [0, 1, 2, 0]
    assert format_diagnostics(segment.diagnostics) == ["A note."]


def test_format_2_project_keeps_ranges_sinuses_and_flow():
    [segment] = load_project(RELEASED / "format-2.h5").segments
    [interval] = segment.edits.ranges
    assert (interval.name, segment.find_sections_between(interval.first_um, interval.last_um)) == ("é =1", slice(1, 3))
    assert (find_sinuses(segment), segment.flow_direction) == ([slice(2, 4)], -1)
    assert (segment.status[0, :, :10] == PointStatus.FROM_SIDES).all()


@pytest.mark.parametrize(("version", "program_version"), [(1, "0.1.0"), (2, "0.2.0")])
def test_two_vessel_project_gives_released_table(tmp_path, version, program_version):
    project = load_project(RELEASED / f"two-vessels-{version}.h5")
    write_csv(tmp_path / "table.csv", *build_sections_table(project))
    columns = read_columns(tmp_path / "table.csv")
    for name, expected in read_columns(RELEASED / f"two-vessels-{version}.csv").items():
        if name in ("flags", "channels", "part"):
            assert columns[name] == expected
        else:
            actual_values, expected_values = (
                [float(cell or "nan") for cell in cells] for cells in (columns[name], expected)
            )
            assert actual_values == pytest.approx(expected_values, rel=1e-5, abs=1e-5, nan_ok=True), name

    first, second = project.segments
    assert first.diagnostics == (Diagnostic(DiagnosticCode.OTHER_VESSEL, {"z": 3, "y": 35, "x": 100}),)
    assert [len(segment.edits.point_constraints) for segment in (first, second)] == [1, 1]
    assert project.runs[first.run_id].program_version == program_version
    assert len(project.annotations) == 1
    save_project(project, tmp_path / "format-3.h5")
    assert_projects_equal(load_project(tmp_path / "format-3.h5"), project)


@pytest.mark.parametrize("version", [1, 2])
def test_two_vessel_project_can_be_edited_and_searched_again(version):
    project = load_project(RELEASED / f"two-vessels-{version}.h5")
    first, second = project.segments
    border_point_um = second.get_surfaces()[1, 2, 110]
    constraint = PointConstraint(1, as_triple(border_point_um + 0.1 * (border_point_um - second.origin_um[2])))
    edited = constrain_project(project, constraint, second.id)
    assert edited.get_segment(first.id) is first

    edits = edited.get_segment(second.id).edits
    config = project.get_run_config(second.run_id)
    segment = find_segment(project.stack, config, edits=edits, annotations=project.annotations)
    assert len(segment.edits.point_constraints) == 2
    assert all(measure_distance_to_border(segment, constraint) < 0.25 for constraint in edits.point_constraints)
    assert segment.has_flag(SectionFlag.EXCLUDED).tolist() == second.has_flag(SectionFlag.EXCLUDED).tolist()
    assert list(edited.with_search_result(second.id, segment, config).network.segments) == [1, 2]


def test_fine_tuned_checkpoint_keeps_appearance_and_thickness_range():
    checkpoint = load_project(RELEASED / "two-vessels-2.h5").latest_config.checkpoint
    networks = SegmentationNetworks.from_checkpoint(checkpoint)
    assert (checkpoint.name, networks.appearance) == ("tuned", Appearance.BRIGHT)
    assert 1 < networks.thickness_um[0] < 3.5 < networks.thickness_um[1] < 7
    calibration = {**networks.to_checkpoint().calibration, "diffusion": False}
    assert replace(networks.to_checkpoint(), calibration=calibration).sha256 == checkpoint.sha256


def test_format_1_checkpoint_file_segments():
    checkpoint = load_checkpoint(RELEASED / "oss-hmm-1.h5")
    assert checkpoint.calibration == {"diffusion": True, "bright_wall": True}
    stack = load_project(RELEASED / "two-vessels-1.h5").stack
    config = RunConfig(Settings(method="oss-hmm", seed_zyx=(3, 35, 38)), checkpoint=checkpoint)
    [segment] = segment_project(Project(stack), config).segments
    assert measure_sections(segment)["inner_diameter_um"] == pytest.approx(24, abs=1)


@pytest.mark.parametrize(
    ("note", "code", "values"),
    [
        (
            "12.5 µm at the end is tied onto a pipette, and is trimmed (--pipettes keep leaves it).",
            DiagnosticCode.PIPETTE_TRIMMED,
            {"length_um": 12.5, "end": "end"},
        ),
        (
            "Only 42% of the circumference is in the stack. The rest is completed as a circle, so areas and solids "
            "are partly assumed.",
            DiagnosticCode.PARTLY_IMAGED_COMPLETED,
            {"imaged_fraction": 0.42},
        ),
        (
            "Only 42% of the circumference is in the stack, so that arc is measured. For areas and solids, set Side "
            "not imaged to circle (--missing-side circle).",
            DiagnosticCode.PARTLY_IMAGED_OPEN,
            {"imaged_fraction": 0.42},
        ),
        (
            "It was not where the stack before had it, so it may be another vessel.",
            DiagnosticCode.SERIES_DISCONTINUITY,
            {},
        ),
        ("A pin lies off this vessel, and is not applied.", DiagnosticCode.CONSTRAINT_OFF_SEGMENT, {}),
        (
            "Pins put the wall outside its thickness range, and they win.",
            DiagnosticCode.CONSTRAINT_OUTSIDE_THICKNESS_RANGE,
            {},
        ),
        ("Something {else}.", DiagnosticCode.NOTE, {"text": "Something {else}."}),
    ],
)
def test_parse_note_recovers_code_and_values(note, code, values):
    assert parse_note(note) == Diagnostic(code, values)
