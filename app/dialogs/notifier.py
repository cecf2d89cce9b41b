"""Telling the user of results and errors."""

import logging
import traceback

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from app.system.versions import describe_program
from app.widgets.messages import format_for_window
from core.utils.errors import CancelledError, VesselWallError

_INTERNAL_ERROR_TEXT = "That failed because of a fault in VesselWall. Your work is unchanged."


class Notifier(QObject):
    status_message = Signal(str)
    """A line for the status bar."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window

    def show_status(self, message: str) -> None:
        self.status_message.emit(format_for_window(message))

    def show_error(self, error: BaseException) -> None:
        """Log `error` and show it in a box that does not block the caller. A cancellation is only a status."""
        if isinstance(error, CancelledError):
            self.show_status("Cancelled")
            return
        details = "".join(traceback.format_exception(error))
        logging.getLogger(__name__).error(details)
        text = format_for_window(error) if isinstance(error, VesselWallError) else _INTERNAL_ERROR_TEXT
        box = QMessageBox(QMessageBox.Icon.Warning, "VesselWall", text, QMessageBox.StandardButton.Ok, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDetailedText(f"{describe_program()}\n\n{details}")
        copy_button = box.addButton("Copy details", QMessageBox.ButtonRole.ActionRole)
        copy_button.clicked.connect(lambda: QApplication.clipboard().setText(box.detailedText()))
        box.setEscapeButton(QMessageBox.StandardButton.Ok)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()
