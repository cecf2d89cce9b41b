import numpy as np
import pytest

from core.domain.edits import PointConstraint
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.editing.centerline import get_control_points, move_control_point
from core.editing.replay import apply_edits
from core.editing.sections import set_sections_accepted, set_sections_excluded
from core.export.messages import format_summary
from core.io.project_file import load_project, save_project
from core.measurement.sections import measure_sections
from tests.factories import constrain_project, make_project

Y_AXIS = 1
"""The axis along which the view looks in which control points are dragged."""


@pytest.mark.parametrize("seed", range(6))
def test_apply_edits_reproduces_edits_on_reversed_segment(tube, seed):
    rng = np.random.default_rng(seed)
    original = tube(10, 12, section_count=60)
    edited = original
    annotations = ()
    for _ in range(4):
        start = int(rng.integers(55))
        excluded_sections = slice(start, start + int(rng.integers(1, 15)))
        edited = set_sections_excluded(edited, excluded_sections, is_excluded=rng.random() < 0.7)
        accepted_sections = slice(start // 2, start // 2 + 3)
        edited, annotations = set_sections_accepted(
            edited, annotations, accepted_sections, is_accepted=rng.random() < 0.7
        )
    edited = move_control_point(edited, 0, np.array([rng.integers(1, 20), 20, 20]), Y_AXIS)
    last_index = len(get_control_points(edited)) - 1
    edited = move_control_point(edited, last_index, np.array([rng.integers(40, 58), 20, 20]), Y_AXIS)

    replayed = apply_edits(original.select_sections(slice(None, None, -1)), edited.edits, annotations)
    assert replayed.origin_um[::-1] == pytest.approx(edited.origin_um, abs=0.01)
    assert replayed.flags[::-1].tolist() == edited.flags.tolist()


def test_excluded_sections_are_omitted_from_summary(tube):
    wide_part = tube(15, 17, section_count=30)
    narrow_part = tube(10, 12, section_count=40).select_sections(slice(30, None))
    segment = set_sections_excluded(VesselSegment.concatenate([wide_part, narrow_part]), slice(30), is_excluded=True)
    assert "inner diameter 20 µm" in format_summary(segment)
    assert measure_sections(segment)["flags"][[29, 30]].tolist() == ["excluded", ""]


def test_edits_are_saved_and_rescaled_with_voxel_size(tube, tmp_path):
    segment = set_sections_excluded(tube(10, 12), slice(3, 6), is_excluded=True)
    segment, annotations = set_sections_accepted(segment, (), slice(9, 10), is_accepted=True)
    segment = move_control_point(segment, 1, np.array([9, 22, 25]), Y_AXIS)
    segment = move_control_point(segment, 0, np.array([-3, 20, 20]), Y_AXIS)
    stack = Stack(np.zeros((1, 21, 40, 40)), (1, 1, 1), "a")
    save_project(make_project(stack, segment, annotations=annotations), tmp_path / "a.h5")

    loaded = load_project(tmp_path / "a.h5")
    assert loaded.segments[0].edits == segment.edits
    assert loaded.segments[0].is_stale is True
    rescaled = loaded.with_calibration((2, 1, 1))
    assert rescaled.segments[0].edits.centerline_um == ((-6, 20, 20), (18, 20, 25), (40, 20, 20))
    assert rescaled.segments[0].edits.exclusions[0].last_um == (10, 20, 20)
    assert rescaled.annotations[0].center_um == pytest.approx([18, 20, 20])


@pytest.mark.parametrize(("section", "is_change_expected"), [(50, False), (51, True)])
def test_constraint_changes_accepted_sections_only_from_within(project, section, is_change_expected):
    segment, annotations = set_sections_accepted(project.segments[0], (), slice(51, 53), is_accepted=True)
    position_um = segment.to_stack_coordinates(0.7 * segment.get_contours(section)[:1, 0], section)[0]
    accepted = make_project(project.stack, segment, annotations=annotations)
    constrained = constrain_project(accepted, PointConstraint(0, tuple(position_um)))
    borders_um = constrained.segments[0].get_surfaces()[:, 52]
    is_changed = not np.allclose(borders_um, segment.get_surfaces()[:, 52])
    assert is_changed == is_change_expected
    assert constrained.annotations[1].points_um == pytest.approx(borders_um)
