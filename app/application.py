"""Starting the Qt application."""

import gc
import logging
import sys
import threading
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from app.system.log import start_logging
from app.windows.main_window import MainWindow
from resources import RESOURCE_DIRECTORY

_SCIPY_IMPORT_DELAY_MS = 200
_GARBAGE_COLLECTION_INTERVAL_MS = 1000
_GIL_SWITCH_INTERVAL_S = 0.0005
"""Painting releases the GIL hundreds of times, and waits this long each time that a job has taken it."""


def run_application(file: Path | None, *, demo: bool) -> int:
    """Show the window with recovered work, or else the demo or `file`. Return the exit status."""
    window = start_application()
    if not window.context.recovery.prompt_recovery():
        if demo:
            window.context.opening.open_demo()
        elif file:
            window.context.opening.open_path(file)
    return QApplication.exec()


def start_application() -> MainWindow:
    """Create the application and show its window, without entering the event loop."""
    application = QApplication(["VesselWall"])
    application.setWindowIcon(QIcon(str(RESOURCE_DIRECTORY / "icon.svg")))
    application.setDesktopFileName("vesselwall")
    start_logging()
    window = MainWindow()
    sys.excepthook = lambda _type, error, _traceback: _report_uncaught_error(window, error)
    window.show()
    # The window's modules import only `scipy`, which loads its subpackages on first use. That would stall a view.
    QTimer.singleShot(_SCIPY_IMPORT_DELAY_MS, window, threading.Thread(target=_import_scipy, daemon=True).start)
    _collect_garbage_on_gui_thread(application)
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_S)
    return window


def _import_scipy() -> None:
    import scipy.ndimage
    import scipy.spatial  # noqa: F401


def _collect_garbage_on_gui_thread(application: QApplication) -> None:
    """Replace automatic collection by a timer. A Qt object that is destroyed on a job's thread can deadlock."""
    # Traversing the objects of every imported module would stall the window at each full collection.
    gc.freeze()
    gc.disable()
    timer = QTimer(application, interval=_GARBAGE_COLLECTION_INTERVAL_MS)
    timer.timeout.connect(_collect_due_generation)
    timer.start()


def _collect_due_generation() -> None:
    """Collect the oldest generation whose count exceeds its threshold, as automatic collection would."""
    counts = gc.get_count()
    thresholds = gc.get_threshold()
    due_generations = [generation for generation in range(3) if counts[generation] > thresholds[generation]]
    if due_generations:
        gc.collect(max(due_generations))


def _report_uncaught_error(window: MainWindow, error: BaseException) -> None:
    # An error in painting would recur with each message box that covers the view.
    if QApplication.activeModalWidget():
        logging.getLogger(__name__).error("A further fault", exc_info=error)
    else:
        window.context.notifier.show_error(error)
