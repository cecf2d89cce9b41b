"""Correcting a segment with the mouse and the keyboard."""

from dataclasses import replace

import numpy as np
import pytest

from app.actions import table
from app.panels.workflow_toolbar import Step
from core.domain.enums import PointStatus, SectionFlag
from core.geometry import contours
from core.io.project_file import load_project
from tests.app.driver import (
    LEFT,
    click_menu_entry,
    click_point,
    close_message_box,
    drag_point,
    draw_contours,
    press_keys,
    run_action,
    wait_until_idle,
)


def measure_constraint_error_um(segment):
    """Return the distance from the segment's only point constraint to the nearest point of its border."""
    [constraint] = segment.edits.point_constraints
    return np.linalg.norm(segment.get_surfaces()[constraint.border] - constraint.position_um, axis=-1).min()


def get_flagged_x_range_um(segment, flag):
    """Return the x coordinates of the first and the last section that has `flag`."""
    return segment.origin_um[segment.has_flag(flag), 2][[0, -1]]


def compute_accepted_areas_um2(segment):
    return contours.compute_area(segment.get_contours()[segment.has_flag(SectionFlag.ACCEPTED)])


@pytest.mark.parametrize("view_name", ["section_view", "polar_view", "longitudinal_view"])
@pytest.mark.parametrize("gesture", ["click", "drag"])
def test_gesture_adds_one_undoable_point_constraint(qtbot, project_window, view_name, gesture):
    view = getattr(project_window, view_name)
    state = project_window.context.state
    qtbot.wait(50)
    original_segment = state.selected_segment
    (inner_border, _), _ = view.reslice.get_borders()
    start = inner_border[len(inner_border) // 2 + 40 if view_name == "polar_view" else 40]
    target = start * 0.8 if view_name == "section_view" else complex(start.real, 0.8 * start.imag)
    [expected_position_um] = view.reslice.to_stack_coordinates(np.array([target]))

    if gesture == "click":
        click_point(qtbot, view, target)
    else:
        drag_point(qtbot, view, start, target)
    wait_until_idle(qtbot, project_window)
    edited_segment = state.selected_segment
    [constraint] = edited_segment.edits.point_constraints
    assert constraint.border == 0
    assert constraint.position_um == pytest.approx(expected_position_um, abs=0.6)
    assert measure_constraint_error_um(edited_segment) < 0.3
    assert state.is_modified

    press_keys(qtbot, project_window, "Ctrl+Z")
    assert project_window.context.display.displayed_segment is original_segment
    press_keys(qtbot, project_window, "Ctrl+Shift+Z")
    assert project_window.context.display.displayed_segment is edited_segment


def test_keyboard_adds_point_constraint(qtbot, project_window):
    project_window.section_view.canvas.setFocus()
    press_keys(qtbot, project_window, *["Right"] * 13, "Space")
    wait_until_idle(qtbot, project_window)
    assert measure_constraint_error_um(project_window.context.state.selected_segment) < 0.3


def test_search_keeps_point_constraints_unless_they_are_dropped(qtbot, project_window):
    view = project_window.section_view
    state = project_window.context.state
    qtbot.wait(50)
    (_, outer_border), _ = view.reslice.get_borders()
    click_point(qtbot, view, 1.15 * outer_border[40])
    wait_until_idle(qtbot, project_window)
    constraints = state.selected_segment.edits.point_constraints

    state.set_settings(replace(state.draft.settings, smoothness=3))
    run_action(qtbot, project_window, table.FIND)
    assert not state.is_out_of_date
    assert state.selected_segment.edits.point_constraints == constraints
    assert measure_constraint_error_um(state.selected_segment) < 0.3

    run_action(qtbot, project_window, table.FIND_WITHOUT_CONSTRAINTS)
    assert not state.selected_segment.edits.point_constraints
    assert not (state.selected_segment.status == PointStatus.SET_BY_USER).any()


def test_review_keys_cycle_through_low_confidence_intervals_until_resolved(qtbot, window, project):
    [segment] = project.segments
    confidence = np.ones_like(segment.confidence)
    confidence[10:15] = 0.5
    confidence[12] = 0.1
    confidence[80] = 0.3
    window.context.state.open(project.with_segment(replace(segment, confidence=confidence)))

    visited_sections = []
    for _ in range(3):
        press_keys(qtbot, window, "N")
        visited_sections.append(window.section_view.slider.value())
    assert visited_sections == [80, 12, 80]

    press_keys(qtbot, window, "A", "N", "[", "[", "]", "]")
    assert "11 to 15 are marked" in window.sidebar.review_panel.status_label.text()
    assert window.toolbar.buttons[Step.REVIEW].isChecked()

    press_keys(qtbot, window, "X", ".", "N")
    assert window.statusBar().currentMessage() == "No section is doubtful"
    assert "Excluded: sections 11 to 15" in window.sidebar.run_panel.summary_label.text()
    assert window.toolbar.buttons[Step.EXPORT].isChecked()


def test_click_in_measurement_plot_selects_section_without_editing(qtbot, project_window):
    view = project_window.longitudinal_view
    qtbot.wait(50)
    click_point(qtbot, view, 20 * view.reslice.pitch_um + 0.5j, view.plots[-1])
    assert project_window.context.display.section == pytest.approx(20, abs=1)
    assert not project_window.context.jobs.is_busy


def test_exclusion_acceptance_and_trim_persist_through_search_and_save(qtbot, project_window, tmp_path):
    state = project_window.context.state
    sidebar = project_window.sidebar
    longitudinal_view = project_window.longitudinal_view
    confidence_plot = longitudinal_view.plots[-1]
    pitch_um = longitudinal_view.reslice.pitch_um

    drag_point(qtbot, longitudinal_view, 20 * pitch_um + 0.5j, 30 * pitch_um + 0.5j, confidence_plot)
    qtbot.mouseClick(sidebar.review_panel.exclude_button, LEFT)
    click_point(qtbot, longitudinal_view, 60 * pitch_um + 0.5j, confidence_plot)
    qtbot.mouseClick(sidebar.review_panel.accept_button, LEFT)
    first_handle, *_, last_handle = project_window.stack_view.overlay.handles
    drag_point(qtbot, project_window.stack_view, last_handle, last_handle + 0.2 * (first_handle - last_handle))
    edited_segment = state.selected_segment
    assert state.undo_stack.count() == 3
    assert not state.is_out_of_date
    assert len(edited_segment) == pytest.approx(80, abs=2)
    assert edited_segment.has_flag(SectionFlag.EXCLUDED).sum() == pytest.approx(11, abs=2)

    sidebar.settings_panel.fields["min_thickness_um"].setText("3.5")
    for keys in ("Ctrl+R", "Ctrl+S"):
        press_keys(qtbot, project_window, keys)
        wait_until_idle(qtbot, project_window)
    [saved_segment] = load_project(tmp_path / "solved.h5").segments
    assert len(saved_segment) == pytest.approx(len(edited_segment), abs=1)
    for flag in (SectionFlag.EXCLUDED, SectionFlag.ACCEPTED):
        expected_range_um = get_flagged_x_range_um(edited_segment, flag)
        assert get_flagged_x_range_um(saved_segment, flag) == pytest.approx(expected_range_um, abs=0.5)
    expected_areas_um2 = compute_accepted_areas_um2(edited_segment)
    assert compute_accepted_areas_um2(saved_segment) == pytest.approx(expected_areas_um2, rel=0.005)
    # The larger minimum thickness has narrowed the lumen of a section that was not accepted.
    edited_lumen_area_um2, _ = contours.compute_area(edited_segment.get_contours(5))
    saved_lumen_area_um2, _ = contours.compute_area(saved_segment.get_contours(5))
    assert saved_lumen_area_um2 < 0.95 * edited_lumen_area_um2


@pytest.mark.slow
def test_moved_centerline_applies_at_next_search_and_can_be_dropped(qtbot, project_window, project):
    view = project_window.stack_view
    state = project_window.context.state
    start = view.overlay.handles[1]
    drag_point(qtbot, view, start, start + 3j)
    assert view.overlay.handles[1] == pytest.approx(start + 3j, abs=0.4)
    assert "Out of date" in project_window.sidebar.run_panel.summary_label.text()

    qtbot.mouseClick(project_window.toolbar.buttons[Step.FIND], LEFT)
    wait_until_idle(qtbot, project_window)
    assert state.selected_segment.edits.centerline_um
    assert not state.is_out_of_date
    assert len(state.selected_segment) == pytest.approx(len(project.segments[0]), abs=3)

    menu = project_window.menus.get_action(table.FIND_WITHOUT_CENTERLINE).parent()
    click_menu_entry(qtbot, menu, "Find them with the automatic path")
    wait_until_idle(qtbot, project_window)
    assert not state.selected_segment.edits.centerline_um


def test_contour_tool_replaces_borders_as_one_undo_step(qtbot, project_window):
    state = project_window.context.state
    original_segment = state.selected_segment
    section = project_window.context.display.section
    radii_um = [7, 11]

    draw_contours(qtbot, project_window, project_window.section_view, np.outer(radii_um, contours.make_unit_circle(6)))
    segment = state.selected_segment
    assert contours.compute_equal_area_radius(segment.get_contours(section)) == pytest.approx(radii_um, abs=0.25)
    assert (segment.status[section] == PointStatus.SET_BY_USER).all()
    assert "Accepted" in project_window.section_view.canvas.caption

    press_keys(qtbot, project_window, "Ctrl+Z")
    assert state.selected_segment is original_segment
    assert state.annotations == ()


def test_contour_tool_rejects_crossing_contours_and_keeps_their_points(qtbot, project_window):
    context = project_window.context
    inner_points = 6 * contours.make_unit_circle(4)
    # The last point lies inside the inner contour.
    outer_points = np.append(10 * contours.make_unit_circle(6), 2 - 1j)
    press_keys(qtbot, project_window, "O")
    for points in (inner_points, outer_points):
        for point in points:
            click_point(qtbot, project_window.section_view, point)
        press_keys(qtbot, project_window, "Return")
    assert "cross" in close_message_box(project_window)

    project_window.activateWindow()
    qtbot.waitUntil(project_window.isActiveWindow)
    press_keys(qtbot, project_window, "Backspace", "Return")
    assert len(context.state.annotations) == 1
    assert context.contour_tool.borders == []
