"""The Results tab: ranges, sinuses, measurements and exports."""

import logging
import time

import numpy as np
import pytest
import trimesh
from PySide6.QtWidgets import QApplication, QInputDialog, QMessageBox

from app.actions import table
from app.panels.sidebar import Tab
from app.system.log import get_log_path, start_logging
from core.measurement.sections import measure_sections
from core.measurement.sinuses import find_sinuses
from tests.app.driver import (
    LEFT,
    click_menu_entry,
    close_message_box,
    drag_point,
    press_keys,
    run_action,
    wait_until_idle,
)


def drag_in_diameter_plot(qtbot, window, start_section, end_section):
    view = window.longitudinal_view
    plot = view.plots[1]
    _, y_range = plot.viewRange()
    start = complex(start_section * view.reslice.pitch_um, np.mean(y_range))
    end = complex(end_section * view.reslice.pitch_um, np.mean(y_range))
    drag_point(qtbot, view, start, end, plot)


def test_range_and_sinus_are_set_by_dragging_and_persist_through_search(qtbot, monkeypatch, project_window):
    state = project_window.context.state
    sidebar = project_window.sidebar
    range_name = "<b>up"
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (range_name, True))
    sidebar.show_tab(Tab.RESULTS)
    wait_until_idle(qtbot, project_window)

    drag_in_diameter_plot(qtbot, project_window, 30, 60)
    qtbot.mouseClick(sidebar.interval_panel.range_button, LEFT)
    qtbot.mouseClick(sidebar.interval_panel.sinus_button, LEFT)
    wait_until_idle(qtbot, project_window)
    assert find_sinuses(state.selected_segment) == [slice(30, 61)]

    # This drag starts on the end of the sinus, so it resizes the sinus instead of selecting sections.
    drag_in_diameter_plot(qtbot, project_window, 60, 80)
    wait_until_idle(qtbot, project_window)
    assert find_sinuses(state.selected_segment) == [slice(30, 81)]

    sidebar.measurement_panel.part_box.textActivated.emit(range_name)
    value_labels = sidebar.measurement_panel.value_labels
    assert value_labels["sections"].text() == "31 of 31"
    expected_diameter_um = measure_sections(state.selected_segment)["inner_diameter_um"][30:61].mean()
    displayed_diameter_um = float(value_labels["inner_diameter_um"].text().split()[0])
    assert displayed_diameter_um == pytest.approx(expected_diameter_um, abs=0.01)

    run_action(qtbot, project_window, table.FIND)
    assert find_sinuses(state.selected_segment) == [slice(30, 81)]
    assert len(state.selected_segment.edits.ranges) == 1
    press_keys(qtbot, project_window, "Ctrl+Z", "Ctrl+Z")
    assert find_sinuses(state.selected_segment) == [slice(30, 61)]


def test_mesh_export_validates_and_applies_panel_options(qtbot, project_window, set_dialog_path, tmp_path):
    panel = project_window.sidebar.mesh_panel
    panel.flow_box.activated.emit(panel.flow_box.findText("from the last section"))
    panel.unit_box.setCurrentText("mm")
    panel.ascii_box.setChecked(True)
    panel.edge_field.setText("-1")
    set_dialog_path(tmp_path / "meshes")
    project_window.menus.get_action(table.EXPORTS["stl"]).trigger()
    assert "“Edge length” is -1" in close_message_box(project_window)

    panel.edge_field.setText("2,5")
    run_action(qtbot, project_window, table.EXPORTS["stl"])
    patches = trimesh.load(tmp_path / "meshes" / "lumen.stl").geometry
    last_origin_xyz_mm = project_window.context.state.selected_segment.origin_um[-1, ::-1] / 1000
    assert patches["inlet"].centroid == pytest.approx(last_origin_xyz_mm, abs=1e-3)
    assert np.median(patches["wall"].edges_unique_length) == pytest.approx(0.0025, rel=0.2)
    tail_x_um, tip_x_um = project_window.longitudinal_view.interval_overlay.flow_arrow.xData[:2]
    assert tip_x_um < tail_x_um


def test_canceled_export_leaves_no_file(qtbot, monkeypatch, project_window, set_dialog_path, tmp_path):
    monkeypatch.setattr("core.export.labels.write_tiff", lambda *_: time.sleep(0.3))
    set_dialog_path(tmp_path / "labels.tif")
    click_menu_entry(qtbot, project_window.menus.get_menu(table.EXPORT_MENU), "Labels")
    qtbot.mouseClick(project_window.sidebar.run_panel.progress.cancel_button, LEFT)
    wait_until_idle(qtbot, project_window)
    assert project_window.statusBar().currentMessage() == "Cancelled"
    assert [path.name for path in tmp_path.iterdir()] == ["solved.h5"]


def test_internal_error_in_export_is_reported_with_traceback_and_logged(
    qtbot, monkeypatch, project_window, set_dialog_path, tmp_path
):
    logger = logging.getLogger("app")
    monkeypatch.setattr(logger, "handlers", [])
    start_logging()
    monkeypatch.setattr("app.controllers.export.plan_export", lambda *_, **__: 1 / 0)
    set_dialog_path(tmp_path / "table.csv")
    click_menu_entry(qtbot, project_window.menus.get_menu(table.EXPORT_MENU), "Measurements")
    wait_until_idle(qtbot, project_window)

    message_box = project_window.findChild(QMessageBox)
    assert "Your work is unchanged" in message_box.text()
    [copy_button] = [button for button in message_box.buttons() if button.text() == "Copy details"]
    qtbot.mouseClick(copy_button, LEFT)
    logger.handlers[0].close()
    assert "ZeroDivisionError" in QApplication.clipboard().text()
    assert "ZeroDivisionError" in get_log_path().read_text()
