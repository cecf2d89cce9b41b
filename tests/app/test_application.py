"""What the application's processes import, and its garbage collection. Each test needs a new interpreter."""

import os
import subprocess
import sys

import pytest

COLLECTED_STATUS = 7
GARBAGE_SCRIPT = f"""
import weakref
from PySide6.QtWidgets import QApplication
from app import application

class Cycle:
    def __init__(self):
        self.self_reference = self

window = application.start_application()
cycles = [Cycle() for _ in range(10_000)]
reference = weakref.ref(cycles[0], lambda _: QApplication.exit({COLLECTED_STATUS}))
del cycles
raise SystemExit(QApplication.exec())
"""
"""Runs the event loop until a reference cycle has been collected."""


def run_script(script, **options):
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    return subprocess.run([sys.executable, "-c", script], env=environment, **options)


def list_imported_modules(script):
    """Return the names in `sys.modules` after `script` has run."""
    result = run_script(f"{script}\nimport sys\nprint(*sys.modules)", capture_output=True, text=True, check=True)
    return set(result.stdout.split())


@pytest.mark.parametrize(
    ("script", "forbidden_modules"),
    [
        ("import app.application", {"torch", "maxflow"}),
        ("import main, app.worker.process, core.segmentation.pipeline", {"PySide6"}),
    ],
    ids=["window", "worker"],
)
def test_no_process_imports_both_qt_and_torch(script, forbidden_modules):
    assert not forbidden_modules & list_imported_modules(script)


def test_start_application_does_not_import_slow_libraries():
    modules = list_imported_modules("from app import application; application.start_application()")
    assert "app.windows.main_window" in modules
    assert not {"scipy.ndimage", "matplotlib.pyplot", "reportlab", "vtkmodules"} & modules


def test_event_loop_collects_garbage():
    assert run_script(GARBAGE_SCRIPT, timeout=60).returncode == COLLECTED_STATUS
