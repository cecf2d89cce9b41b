"""Training a checkpoint in the window, from corrections or from labels, and searching with it."""

import numpy as np
import pytest
import tifffile
import trimesh
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

from app.actions import table
from app.panels.workflow_toolbar import Step
from core.domain.enums import SectionFlag
from core.geometry import contours
from core.io.checkpoint_file import load_checkpoint
from core.io.project_file import load_project
from core.io.tiff_file import write_tiff
from core.metrics.phantom_score import score_phantom
from tests.app.driver import (
    LEFT,
    click_menu_entry,
    click_point,
    close_message_box,
    drag_point,
    draw_contours,
    open_path,
    press_keys,
    run_action,
    type_into,
    wait_until_idle,
)
from tests.misleading_wall import (
    CENTER_UM,
    INNER_RADIUS_UM,
    MISLEADING_SECTIONS,
    OUTER_RADIUS_UM,
    make_misleading_stack,
    measure_border_errors,
)

pytestmark = pytest.mark.slow

TRUE_RADII_UM = (INNER_RADIUS_UM, OUTER_RADIUS_UM)
CHECKPOINT_NAME = "Mesentery"


def wait_for_checked_step(qtbot, window):
    """Wait until `window` is idle, and return the step that its toolbar highlights."""
    wait_until_idle(qtbot, window)
    [step] = [step for step, button in window.toolbar.buttons.items() if button.isChecked()]
    return step


def open_and_calibrate(qtbot, window):
    """Open the file that the file dialog returns, and enter its missing voxel size."""
    assert wait_for_checked_step(qtbot, window) is Step.OPEN
    qtbot.mouseClick(window.welcome_page.open_button, LEFT)
    assert wait_for_checked_step(qtbot, window) is Step.CALIBRATE
    for field in window.sidebar.stack_panel.voxel_size_fields:
        type_into(qtbot, field, "1")
    assert wait_for_checked_step(qtbot, window) is Step.FIND


def annotate_plane_and_search(qtbot, window):
    """Set the seed and draw both borders in the plane z = 5, and then search."""
    state = window.context.state
    window.stack_view.slider.setValue(5)
    click_point(qtbot, window.stack_view, 48 + 52j)
    assert state.draft.settings.seed_zyx == (5, 52, 48)
    draw_contours(qtbot, window, window.stack_view, CENTER_UM + np.outer(TRUE_RADII_UM, contours.make_unit_circle(8)))
    qtbot.mouseClick(window.sidebar.run_panel.find_button, LEFT)
    wait_until_idle(qtbot, window)
    segment = state.selected_segment
    assert segment.origin_um[segment.has_flag(SectionFlag.ACCEPTED), 0].round().tolist() == [5]


def correct_largest_error(qtbot, window):
    """Step to the border point that is furthest from the true border, and drag it there."""
    segment = window.context.state.selected_segment
    errors_um = measure_border_errors(segment)
    border, section, point = np.unravel_index(errors_um.argmax(), errors_um.shape)
    section_offset = section - window.context.display.section
    for _ in range(abs(section_offset)):
        press_keys(qtbot, window, "." if section_offset > 0 else ",")

    z_um, y_um, x_um = segment.get_surfaces()[border, section, point]
    angle = np.angle(complex(x_um, y_um) - CENTER_UM)
    true_xy_um = CENTER_UM + TRUE_RADII_UM[border] * np.exp(1j * angle)
    [target], _ = segment.frames[[section]].project(np.array([[z_um, true_xy_um.imag, true_xy_um.real]]))
    window.section_view.canvas.setFocus()
    drag_point(qtbot, window.section_view, segment.get_contours(section)[border, point], target)
    wait_until_idle(qtbot, window)


def train_on_annotations(qtbot, window):
    """Train on two annotations, and check that undo and redo meanwhile do not interrupt it."""
    panel = window.sidebar.training_panel
    type_into(qtbot, window.sidebar.settings_panel.fields["training_step_count"], "12")
    qtbot.mouseClick(panel.train_button, LEFT)
    press_keys(qtbot, window, "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z")
    assert window.context.training.jobs.is_busy
    wait_until_idle(qtbot, window)
    assert "2 labelled sections of 1 stack." in panel.status_label.text()
    assert "before training" in panel.status_label.text()
    assert panel.loss_curve.xData.size


def test_checkpoint_trained_on_corrections_fixes_wall_and_is_reusable(
    qtbot, monkeypatch, window, set_dialog_path, tmp_path
):
    """One scenario, because each stage needs the slow result of the previous one."""
    state = window.context.state
    checkpoint_box = window.sidebar.settings_panel.checkpoint_box
    stack_path = tmp_path / "plain.tif"
    tifffile.imwrite(stack_path, make_misleading_stack(0, 8).image[0])
    set_dialog_path(stack_path)
    open_and_calibrate(qtbot, window)
    annotate_plane_and_search(qtbot, window)

    is_wrong = measure_border_errors(state.selected_segment) > 2
    assert is_wrong.any(axis=(0, 2))[MISLEADING_SECTIONS].all()
    for _ in range(3):
        correct_largest_error(qtbot, window)
    assert measure_border_errors(state.selected_segment)[is_wrong].mean() < 1

    press_keys(qtbot, window, "A")
    train_on_annotations(qtbot, window)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, text: (CHECKPOINT_NAME, True))
    qtbot.mouseClick(window.sidebar.training_panel.keep_button, LEFT)
    assert wait_for_checked_step(qtbot, window) is Step.FIND
    assert checkpoint_box.currentText() == CHECKPOINT_NAME
    constraints = state.selected_segment.edits.point_constraints
    press_keys(qtbot, window, "Ctrl+R")
    assert wait_for_checked_step(qtbot, window) in (Step.REVIEW, Step.EXPORT)

    set_dialog_path(tmp_path / "work.h5")
    press_keys(qtbot, window, "Ctrl+S")
    wait_until_idle(qtbot, window)
    saved_project = load_project(tmp_path / "work.h5")
    [saved_segment] = saved_project.segments
    saved_checkpoint = saved_project.get_run_config(saved_segment.run_id).checkpoint
    assert saved_checkpoint.name == CHECKPOINT_NAME
    assert saved_segment.edits.point_constraints == constraints
    assert len(saved_project.annotations) == 2
    assert measure_border_errors(saved_segment)[:, MISLEADING_SECTIONS].mean() < 0.5

    set_dialog_path(tmp_path / "meshes")
    click_menu_entry(qtbot, window.menus.get_menu(table.EXPORT_MENU), "Meshes (STL)")
    wait_until_idle(qtbot, window)
    assert trimesh.load(tmp_path / "meshes" / "wall.stl").is_volume

    open_path(qtbot, window, stack_path)
    assert state.draft.checkpoint is None
    qtbot.keyClicks(checkpoint_box, CHECKPOINT_NAME[0])
    wait_until_idle(qtbot, window)
    assert state.draft.checkpoint.description == saved_checkpoint.description


def test_published_method_is_trained_on_labels_and_used(
    qtbot, monkeypatch, stack_window, set_dialog_path, phantom, tmp_path
):
    state = stack_window.context.state
    sidebar = stack_window.sidebar
    fields = sidebar.settings_panel.fields
    assert not fields["decoder"].isVisible()
    qtbot.mouseClick(sidebar.settings_panel.advanced_button, LEFT)
    assert not fields["decoder"].isVisible()
    for _ in range(2):
        qtbot.keyClick(fields["method"], Qt.Key.Key_Down)
    assert fields["method"].currentText() == "oss-hmm"
    assert fields["decoder"].isVisible()
    qtbot.keyClick(fields["diffusion"], Qt.Key.Key_End)
    qtbot.mouseClick(sidebar.run_panel.find_button, LEFT)
    wait_until_idle(qtbot, stack_window)
    assert "needs a model" in close_message_box(stack_window)

    write_tiff(tmp_path / "labels.tif", phantom.render_labels(), (1, 0.5, 0.5), "test")
    set_dialog_path(tmp_path / "labels.tif")
    run_action(qtbot, stack_window, table.TRAIN_ON_LABELS)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, text: (text, True))
    qtbot.mouseClick(sidebar.training_panel.keep_button, LEFT)
    wait_until_idle(qtbot, stack_window)
    set_dialog_path(tmp_path / "model.h5")
    run_action(qtbot, stack_window, table.SAVE_CHECKPOINT)
    assert load_checkpoint(tmp_path / "model.h5").method == "oss-hmm"

    qtbot.mouseClick(sidebar.run_panel.find_button, LEFT)
    wait_until_idle(qtbot, stack_window)
    segment = state.selected_segment
    assert state.project.get_run_config(segment.run_id).checkpoint.method == "oss-hmm"
    assert not state.is_out_of_date
    assert score_phantom(segment, phantom, 0.5).error_px.mean() < 1
