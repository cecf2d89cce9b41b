import gc
from types import SimpleNamespace

import pytest
from PySide6.QtWidgets import QFileDialog, QMessageBox

from app.windows.main_window import MainWindow
from app.worker.process import Worker
from core.io.project_file import save_project
from tests.app.driver import open_path, wait_until_idle


@pytest.fixture(scope="session")
def shared_worker():
    """A worker takes seconds to start, so all windows use one, which they cannot stop."""
    worker = Worker()
    yield SimpleNamespace(run=worker.run, warm_up=lambda: None, stop=lambda: None)
    worker.stop()


@pytest.fixture
def create_window(qtbot, shared_worker):
    windows = []
    # As in the application, a job's thread must not collect Qt objects.
    gc.disable()

    def create(*, renders_3d=False, worker=shared_worker):
        window = MainWindow(worker)
        windows.append(window)
        window.resize(1366, 700)
        if not renders_3d:
            window.scene_view.canvas.shutdown()
        with qtbot.waitExposed(window):
            window.show()
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        return window

    yield create
    for window in windows:
        context = window.context
        context.jobs.cancel()
        context.training.jobs.cancel()
        wait_until_idle(qtbot, window)
        context.training.discard_checkpoint()
        context.dialogs.confirm_unsaved_changes = lambda: QMessageBox.StandardButton.Discard
        assert window.close()
        window.deleteLater()
    gc.freeze()
    gc.enable()


@pytest.fixture
def window(create_window):
    return create_window()


@pytest.fixture
def set_dialog_path(monkeypatch):
    """Answer the file dialogs, which belong to the operating system."""

    def set_path(path):
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    return set_path


@pytest.fixture
def stack_window(qtbot, window, stack_file):
    """A window on a stack without segments."""
    open_path(qtbot, window, stack_file)
    return window


@pytest.fixture
def project_window(qtbot, window, project, tmp_path):
    """A window on `project`, saved as solved.h5."""
    save_project(project, tmp_path / "solved.h5")
    open_path(qtbot, window, tmp_path / "solved.h5")
    return window
