"""Projects with several segments: their ids, and the run that each belongs to."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from app.actions import table
from core.domain.channels import ChannelSelection
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.segmentation.pipeline import add_point_constraint, find_segment
from tests.app.driver import click_point, drag_point, open_path, run_action, type_into, wait_until_idle
from tests.factories import make_project

LEFT_X_UM = 38
RIGHT_X_UM = 100


def get_x_by_id(window):
    """Return the x coordinate in µm of each segment's axis, by the segment's id."""
    return {segment.id: round(segment.origin_um[0, 2]) for segment in window.context.state.segments}


def add_segment_at(qtbot, window, x_um):
    type_into(qtbot, window.sidebar.settings_panel.fields["seed_zyx"], f"3,35,{x_um}")
    run_action(qtbot, window, table.ADD_SEGMENT)


def select_previous_segment(qtbot, window):
    qtbot.keyClick(window.sidebar.run_panel.segment_box, Qt.Key.Key_Up)
    wait_until_idle(qtbot, window)


@pytest.fixture
def two_segment_window(qtbot, window, two_vessels):
    """A window that has found the left vessel as segment 1, added the right one as 2, and selected segment 1."""
    open_path(qtbot, window, two_vessels)
    run_action(qtbot, window, table.FIND)
    assert get_x_by_id(window) == {1: LEFT_X_UM}
    add_segment_at(qtbot, window, RIGHT_X_UM)
    assert get_x_by_id(window) == {1: LEFT_X_UM, 2: RIGHT_X_UM}
    select_previous_segment(qtbot, window)
    return window


@pytest.fixture
def two_run_project():
    """Segment 1 was found on the first channel, and segment 2 on the second with other settings."""
    _, y, x = np.indices((6, 70, 130))
    walls = [
        abs(np.hypot(y - 35, x - center_x) - radius - 2.5) < 2.5
        for center_x, radius in ((LEFT_X_UM, 24), (RIGHT_X_UM, 12))
    ]
    image = np.random.default_rng(0).poisson(3 + 40 * np.stack(walls)).astype(np.uint8)
    project = Project(Stack(image, (1, 1, 1), "two.tif"))
    configs = {
        1: RunConfig(Settings(smoothness=0.5), ChannelSelection((0,))),
        2: RunConfig(Settings(smoothness=3), ChannelSelection((1,))),
    }
    for segment_id, config in configs.items():
        project = project.with_search_result(segment_id, find_segment(project.stack, config), config)
    return project


def test_search_and_removal_apply_to_selected_segment(qtbot, two_segment_window):
    window = two_segment_window
    state = window.context.state
    assert state.selected_segment.id == 1
    assert not state.is_out_of_date

    window.sidebar.settings_panel.fields["appearance"].set_value("lining")
    run_action(qtbot, window, table.FIND)
    assert get_x_by_id(window) == {1: LEFT_X_UM, 2: RIGHT_X_UM}
    assert [segment.border_count for segment in state.segments] == [1, 2]
    assert "Thin lining" in window.sidebar.run_panel.summary_label.text()

    run_action(qtbot, window, table.REMOVE_SEGMENT)
    assert get_x_by_id(window) == {2: RIGHT_X_UM}


def test_segment_ids_stay_distinct_and_stable_through_removal_undo_and_search(qtbot, two_segment_window):
    window = two_segment_window
    state = window.context.state
    left_segment, right_segment = state.segments

    run_action(qtbot, window, table.REMOVE_SEGMENT)
    assert state.segments == (right_segment,)
    run_action(qtbot, window, table.UNDO)
    assert state.segments == (left_segment, right_segment)
    assert state.selected_segment is left_segment

    run_action(qtbot, window, table.FIND)
    assert get_x_by_id(window) == {1: LEFT_X_UM, 2: RIGHT_X_UM}
    assert state.project.get_segment(1) is not left_segment
    assert state.project.get_segment(2) is right_segment
    assert state.project.get_segment(1).run_id != right_segment.run_id

    # With a gap in the ids, neither a segment's index nor the segment count is a valid id.
    run_action(qtbot, window, table.REMOVE_SEGMENT)
    run_action(qtbot, window, table.FIND)
    assert state.selected_segment is not right_segment
    assert get_x_by_id(window) == {2: RIGHT_X_UM}
    add_segment_at(qtbot, window, LEFT_X_UM)
    assert get_x_by_id(window) == {2: RIGHT_X_UM, 3: LEFT_X_UM}
    segment_box = window.sidebar.run_panel.segment_box
    assert [segment_box.itemText(index) for index in range(segment_box.count())] == ["Vessel 2", "Vessel 3"]


def test_trim_after_selection_does_not_make_segment_out_of_date(qtbot, window, project):
    """Selecting a segment moves the seed to its center, which a trim then moves away from the seed."""
    [segment] = project.segments
    second_segment = replace(segment, origin_um=segment.origin_um + np.array([0, 100, 0]))
    state = window.context.state
    state.open(make_project(project.stack, segment, second_segment, config=project.latest_config))
    select_previous_segment(qtbot, window)
    seed_zyx = state.draft.settings.seed_zyx

    first_handle, *_, last_handle = window.stack_view.overlay.handles
    drag_point(qtbot, window.stack_view, last_handle, last_handle + 0.2 * (first_handle - last_handle))
    assert len(state.selected_segment) < len(segment)
    assert not state.is_out_of_date

    state.set_settings(state.draft.with_seed((0, 0, 0)).settings)
    assert state.is_out_of_date
    state.set_settings(state.draft.with_seed(seed_zyx).settings)
    assert not state.is_out_of_date


def test_point_constraint_is_solved_with_run_of_its_segment_instead_of_draft(qtbot, window, two_run_project):
    project = two_run_project
    state = window.context.state
    state.open(project)
    select_previous_segment(qtbot, window)
    left_segment, right_segment = project.segments
    assert state.selected_segment is left_segment
    state.set_channels(ChannelSelection((1,)))
    type_into(qtbot, window.sidebar.settings_panel.fields["min_thickness_um"], "8")
    wait_until_idle(qtbot, window)
    draft = state.draft

    (inner_border, _), _ = window.section_view.reslice.get_borders()
    click_point(qtbot, window.section_view, 0.85 * inner_border[40])
    wait_until_idle(qtbot, window)
    [constraint] = state.selected_segment.edits.point_constraints

    def measure_difference_um(config):
        """Return the greatest difference between the window's result and that of solving with `config`."""
        expected_segment, _ = add_point_constraint(project.stack, config, left_segment, constraint)
        return abs(state.selected_segment.get_surfaces() - expected_segment.get_surfaces()).max()

    run_config = project.get_run_config(left_segment.run_id)
    assert measure_difference_um(run_config) < 0.01
    assert measure_difference_um(replace(run_config, channels=draft.channels)) > 0.1
    assert measure_difference_um(replace(run_config, settings=draft.settings)) > 0.1
    assert state.project.runs == project.runs
    assert state.selected_segment.run_id == left_segment.run_id
    assert state.project.get_segment(2) is right_segment
    assert state.draft == draft
