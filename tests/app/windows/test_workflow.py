"""From a stack to its exports, and searches that are canceled or whose worker crashes."""

import numpy as np
import pytest
import tifffile
import trimesh
from PySide6.QtCore import Qt, QThread

from app.actions import table
from app.worker.process import Worker
from tests.app.driver import LEFT, close_message_box, has_both_borders, run_action, wait_until_idle


def test_open_action_displays_stack_and_voxel_size(qtbot, window, set_dialog_path, stack_file):
    assert "VesselWall" in window.windowTitle()
    set_dialog_path(stack_file)
    run_action(qtbot, window, table.OPEN)
    assert [field.text() for field in window.sidebar.stack_panel.voxel_size_fields] == ["1", "0.5", "0.5"]
    assert not has_both_borders(window.stack_view)


def test_search_result_is_previewed_saved_and_reopened(
    qtbot, stack_window, create_window, set_dialog_path, project, tmp_path
):
    context = stack_window.context
    run_panel = stack_window.sidebar.run_panel
    inner_curve = stack_window.stack_view.overlay.border_curves[0]
    drawn_point_counts = []
    progress_percentages = []
    main_thread_flags = []

    def record_preview(_part):
        drawn_point_counts.append(inner_curve.xData.size)
        progress_percentages.append(run_panel.progress.bar.value())

    def record_thread(_part):
        main_thread_flags.append(QThread.isMainThread())

    context.display.sections_solved.connect(record_preview, Qt.ConnectionType.QueuedConnection)
    context.display.sections_solved.connect(record_thread, Qt.ConnectionType.DirectConnection)
    qtbot.mouseClick(run_panel.find_button, LEFT)
    wait_until_idle(qtbot, stack_window)
    assert 0 < drawn_point_counts[1] < inner_curve.xData.size
    assert progress_percentages[0] < progress_percentages[-1]
    assert set(main_thread_flags) == {False}

    [expected_segment] = project.segments
    segment = context.display.displayed_segment
    assert len(segment) == len(expected_segment)
    assert segment.get_surfaces() == pytest.approx(expected_segment.get_surfaces(), abs=0.05)
    assert has_both_borders(stack_window.stack_view)
    assert has_both_borders(stack_window.polar_view)
    assert stack_window.isWindowModified()

    # Saving appends the extension.
    set_dialog_path(tmp_path / "work")
    run_action(qtbot, stack_window, table.SAVE)
    assert not stack_window.isWindowModified()

    next_window = create_window()
    set_dialog_path(tmp_path / "work.h5")
    run_action(qtbot, next_window, table.OPEN)
    assert np.array_equal(next_window.context.display.displayed_segment.get_surfaces(), segment.get_surfaces())


def test_reopened_project_is_exported(qtbot, project_window, set_dialog_path, project, tmp_path):
    file_names_by_format = {"stl": "meshes", "labels": "labels.tif", "csv": "table.csv", "rois": "rois.zip"}
    for format_name, file_name in file_names_by_format.items():
        set_dialog_path(tmp_path / file_name)
        run_action(qtbot, project_window, table.EXPORTS[format_name])
    assert trimesh.load(tmp_path / "meshes" / "wall.stl").is_volume
    assert set(np.unique(tifffile.imread(tmp_path / "labels.tif"))) == {0, 1, 2}
    assert len((tmp_path / "table.csv").read_text().splitlines()) == 1 + len(project.segments[0])
    assert (tmp_path / "rois.zip").exists()


@pytest.mark.parametrize("waits_for_progress", [False, True], ids=["immediately", "after_progress"])
def test_canceled_search_leaves_no_result_and_next_search_succeeds(qtbot, stack_window, project, waits_for_progress):
    run_panel = stack_window.sidebar.run_panel
    display = stack_window.context.display
    qtbot.mouseClick(run_panel.find_button, LEFT)
    if waits_for_progress:
        qtbot.waitUntil(lambda: run_panel.progress.bar.value() > 0, timeout=60_000)
    qtbot.mouseClick(run_panel.progress.cancel_button, LEFT)
    wait_until_idle(qtbot, stack_window)
    assert display.displayed_segment is None
    assert stack_window.statusBar().currentMessage() == "Cancelled"

    qtbot.mouseClick(run_panel.find_button, LEFT)
    wait_until_idle(qtbot, stack_window)
    assert len(display.displayed_segment) == len(project.segments[0])


def test_worker_crash_is_reported_and_keeps_segment(qtbot, create_window, project):
    worker = Worker()
    window = create_window(worker=worker)
    window.context.state.open(project)
    qtbot.mouseClick(window.sidebar.run_panel.find_button, LEFT)
    qtbot.waitUntil(lambda: worker.process is not None and worker.process.is_alive())
    worker.process.kill()
    wait_until_idle(qtbot, window)
    assert "stopped unexpectedly" in close_message_box(window)
    assert window.context.display.displayed_segment is project.segments[0]
