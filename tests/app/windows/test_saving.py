"""Saving: conflicts between windows, failures, closing with unsaved changes, and recovery after a crash."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from app.actions import table
from app.state.project_state import ProjectFile
from core.io.project_file import load_project, save_project
from tests.app.driver import Button, close_message_box, open_path, run_action, type_into, wait_until_idle

CRASH_STATUS = 9
CRASH_SCRIPT = f"""
import os, sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from app.windows.main_window import MainWindow

application = QApplication([])
window = MainWindow()
context = window.context
context.worker.warm_up = lambda: None
context.opening.open_path(Path(sys.argv[1]))
while context.jobs.is_busy:
    application.processEvents()
context.stack.set_calibration((7, 0.5, 0.5), 1)
while not context.recovery.path.exists():
    application.processEvents()
os._exit({CRASH_STATUS})
"""
"""Opens a file, sets the z step to 7 µm, waits for the autosave, and exits without closing the window."""


def type_z_step(qtbot, window, z_step_um):
    type_into(qtbot, window.sidebar.stack_panel.voxel_size_fields[0], str(z_step_um))


def read_z_step_um(project_path):
    return load_project(project_path).stack.voxel_size_um[0]


@pytest.mark.parametrize(
    ("answer", "expected_z_steps_um"),
    [(Button.Yes, [2, 3]), (Button.No, [3]), (Button.Cancel, [2])],
    ids=["save_as", "overwrite", "cancel"],
)
def test_save_prompts_if_another_window_has_changed_file(
    qtbot, monkeypatch, project_window, create_window, set_dialog_path, tmp_path, answer, expected_z_steps_um
):
    second_window = create_window()
    open_path(qtbot, second_window, tmp_path / "solved.h5")
    set_dialog_path(tmp_path / "solved2.h5")
    monkeypatch.setattr(QMessageBox, "question", lambda *_: answer)
    for window, z_step_um in ((project_window, 2), (second_window, 3)):
        type_z_step(qtbot, window, z_step_um)
        run_action(qtbot, window, table.SAVE)
    assert [read_z_step_um(path) for path in sorted(tmp_path.glob("*.h5"))] == expected_z_steps_um
    assert second_window.context.state.is_modified == (answer == Button.Cancel)


def test_failed_save_leaves_project_modified(qtbot, project_window, tmp_path):
    type_z_step(qtbot, project_window, 2)
    (tmp_path / "solved.h5").chmod(0o444)
    run_action(qtbot, project_window, table.SAVE)
    assert "read-only" in close_message_box(project_window)
    assert project_window.context.state.is_modified


def test_close_prompts_for_unsaved_changes(qtbot, monkeypatch, project_window, tmp_path):
    type_z_step(qtbot, project_window, 2)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: Button.Cancel)
    assert not project_window.close()

    monkeypatch.setattr(QMessageBox, "question", lambda *_: Button.Save)
    project_window.close()
    qtbot.waitUntil(lambda: not project_window.isVisible(), timeout=60_000)
    assert read_z_step_um(tmp_path / "solved.h5") == 2


@pytest.mark.parametrize("is_project", [True, False], ids=["project", "stack"])
@pytest.mark.slow
def test_one_window_recovers_unsaved_changes_after_crash(
    qtbot, monkeypatch, create_window, project, stack_file, tmp_path, is_project
):
    project_path = tmp_path / "a.h5"
    save_project(project, project_path)
    command = [sys.executable, "-c", CRASH_SCRIPT, project_path if is_project else stack_file]
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    assert subprocess.run(command, env=environment, timeout=60).returncode == CRASH_STATUS

    window = create_window()
    second_window = create_window()
    context = window.context
    monkeypatch.setattr(QMessageBox, "question", lambda *_: Button.Open)
    assert context.recovery.prompt_recovery()
    wait_until_idle(qtbot, window)
    assert context.state.spacing_um[0] == 7
    assert len(context.state.segments) == (1 if is_project else 0)
    assert context.state.is_modified
    assert np.array_equal(context.display.pixels, project.stack.image[0])
    assert not second_window.context.recovery.prompt_recovery()

    context.state.mark_saved(ProjectFile(project_path, None))
    qtbot.waitUntil(lambda: not context.recovery.path.exists())
