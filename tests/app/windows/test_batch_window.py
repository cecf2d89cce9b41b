import pytest
from PySide6.QtWidgets import QInputDialog

from app.actions import table
from tests.app.driver import LEFT, press_keys, run_action, wait_until_idle
from tests.batch_files import make_tube_image, read_inner_diameters, read_table_column, write_ome_tiff

_NAME_COLUMN = 0
_STATE_COLUMN = 1


@pytest.mark.slow
def test_batch_window_runs_sequence_and_updates_table_after_correction(
    qtbot, monkeypatch, window, set_dialog_path, tmp_path
):
    output_directory = tmp_path / "in results"
    write_ome_tiff(tmp_path / "in" / "a.tif", make_tube_image((60, 12)))
    write_ome_tiff(tmp_path / "in" / "b.tif", make_tube_image((60, 17)))
    set_dialog_path(tmp_path / "in")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("dose", True))

    press_keys(qtbot, window, "Ctrl+B")
    batch_window = window.batch_window
    model = batch_window.table_model
    for button in (batch_window.add_directory_button, batch_window.sequence_check_box, batch_window.add_column_button):
        button.click()
        wait_until_idle(qtbot, window)
    dose_column = model.columnCount() - 1
    model.setData(model.index(0, dose_column), "0")
    model.setData(model.index(1, dose_column), "5")
    qtbot.mouseClick(batch_window.start_button, LEFT)
    wait_until_idle(qtbot, window)

    assert read_inner_diameters(output_directory) == {"a": 24, "b": 34}
    assert read_table_column(output_directory, "dose") == ["0", "5"]
    assert model.index(1, _STATE_COLUMN).data() == "done"
    plot = batch_window.sequence_plot
    assert plot.isVisible()
    assert [plot.curve_combo_box.itemText(index) for index in range(2)] == ["a: Step", "a: dose"]
    assert plot.plot_widget.listDataItems()[0].yData == pytest.approx([24, 34], abs=0.7)

    batch_window.table_view.doubleClicked.emit(model.index(1, _NAME_COLUMN))
    wait_until_idle(qtbot, window)
    batch_window.close()
    run_action(qtbot, window, table.EXCLUDE)
    run_action(qtbot, window, table.SAVE)
    assert read_table_column(output_directory, "sections_counted") == ["6", "5"]


def test_cancel_stops_run_without_error(qtbot, window, set_dialog_path, tmp_path):
    write_ome_tiff(tmp_path / "in" / "a.tif", make_tube_image((60, 12)))
    set_dialog_path(tmp_path / "in")
    press_keys(qtbot, window, "Ctrl+B")
    batch_window = window.batch_window
    batch_window.add_directory_button.click()
    wait_until_idle(qtbot, window)

    batch_window.start_button.click()
    assert window.context.batch.is_running
    assert not batch_window.start_button.isEnabled()
    qtbot.waitUntil(lambda: "Finding the walls" in batch_window.job_progress.stage_label.text(), timeout=60_000)
    batch_window.job_progress.cancel_button.click()
    wait_until_idle(qtbot, window)

    assert batch_window.table_model.index(0, _STATE_COLUMN).data() == "waiting"
    assert batch_window.start_button.isEnabled()
    assert not (tmp_path / "in results" / "a.h5").exists()
    assert "Renewed the table" in window.statusBar().currentMessage()
