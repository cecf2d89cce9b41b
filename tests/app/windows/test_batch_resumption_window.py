import logging
from unittest.mock import Mock

import pytest
from filelock import FileLock

from app.windows.batch_table_model import FixedColumn
from core.batch import stack_task
from tests.app.driver import press_keys, wait_until_idle
from tests.batch_files import read_inner_diameters, read_table_column
from tests.fake_batch import edit_project, exclude_first_section, install_fake_search, make_fake_image, write_fake_stack
from tests.objectives import write_air_objective_stack


@pytest.fixture
def batch_window(qtbot, monkeypatch, tube, window):
    install_fake_search(monkeypatch, tube)
    press_keys(qtbot, window, "Ctrl+B")
    return window.batch_window


@pytest.fixture
def run_directory(qtbot, window, batch_window, set_dialog_path):
    def run(directory):
        set_dialog_path(directory)
        for button in (batch_window.clear_button, batch_window.add_directory_button, batch_window.start_button):
            button.click()
            wait_until_idle(qtbot, window)

    return run


def get_first_cell(batch_window, column):
    return batch_window.table_model.index(0, list(FixedColumn).index(column)).data()


def test_clear_starts_new_output_directory(run_directory, tmp_path):
    write_fake_stack(tmp_path / "first" / "a.tif", 20)
    write_fake_stack(tmp_path / "second" / "b.tif", 30)
    run_directory(tmp_path / "first")
    run_directory(tmp_path / "second")
    assert read_inner_diameters(tmp_path / "first results") == {"a": 20}
    assert read_inner_diameters(tmp_path / "second results") == {"b": 30}


def test_renewal_respects_lock_and_shows_warning_count(qtbot, window, batch_window, run_directory, tmp_path):
    output_directory = tmp_path / "in results"
    write_fake_stack(tmp_path / "in" / "a.tif", 20)
    run_directory(tmp_path / "in")
    edit_project(output_directory / "a.h5", exclude_first_section)

    with FileLock(output_directory / ".vesselwall-batch" / "lock"):
        window.context.batch.on_project_saved(output_directory / "a.h5")
        wait_until_idle(qtbot, window)
    assert "Another batch is writing" in window.statusBar().currentMessage()
    assert read_table_column(output_directory, "warnings") == [""]

    window.context.batch.on_project_saved(output_directory / "a.h5")
    wait_until_idle(qtbot, window)
    assert get_first_cell(batch_window, FixedColumn.WARNINGS) == "1"


def test_exception_shows_cause_and_logs_traceback(monkeypatch, caplog, batch_window, run_directory, tmp_path):
    monkeypatch.setattr(stack_task, "segment_project", Mock(side_effect=ZeroDivisionError("no pixels")))
    write_fake_stack(tmp_path / "in" / "a.tif", 20)
    with caplog.at_level(logging.ERROR, "app"):
        run_directory(tmp_path / "in")
    assert "ZeroDivisionError('no pixels')" in get_first_cell(batch_window, FixedColumn.STATE)
    [record] = caplog.records
    assert record.name.startswith("app.")
    assert "in process_stack" in record.getMessage()


def test_sample_medium_is_asked_for_and_applied(batch_window, run_directory, tmp_path):
    (tmp_path / "in").mkdir()
    write_air_objective_stack(tmp_path / "in" / "a.tif", make_fake_image(20), (1, 1, 1))
    run_directory(tmp_path / "in")
    assert "“Sample medium”" in get_first_cell(batch_window, FixedColumn.STATE)
    batch_window.medium_combo_box.setCurrentText("Saline or water")
    run_directory(tmp_path / "in")
    assert float(*read_table_column(tmp_path / "in results", "z_factor")) > 1.3
