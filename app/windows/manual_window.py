"""The window that displays the manual's bundled Markdown pages."""

import re
from typing import override

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QDialog, QLineEdit, QPushButton, QTextBrowser, QVBoxLayout, QWidget

from app.widgets.controls import create_row, set_tooltip
from resources import MANUAL_DIRECTORY

_IMAGE_WIDTH_PX = 820
_WINDOW_SIZE_PX = (_IMAGE_WIDTH_PX + 80, 700)
_CELL_PADDING_PX = 4


class _ManualBrowser(QTextBrowser):
    """Scales every image to `_IMAGE_WIDTH_PX`, at the screen's resolution."""

    @override
    def loadResource(self, resource_type: int, name: QUrl | str) -> object:
        if resource_type != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(resource_type, name)
        pixel_ratio = self.devicePixelRatioF()
        image = QImage(MANUAL_DIRECTORY / "pictures" / QUrl(name).fileName())
        image.setDevicePixelRatio(pixel_ratio)
        return image.scaledToWidth(round(_IMAGE_WIDTH_PX * pixel_ratio), Qt.TransformationMode.SmoothTransformation)


class ManualWindow(QDialog):
    """A browser for the manual, with history and text search. It opens at the table of contents."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Manual – VesselWall")
        self.browser = _ManualBrowser()
        back_button = set_tooltip(QPushButton("Back", autoDefault=False), "Go to the page before.")
        contents_button = set_tooltip(QPushButton("Contents", autoDefault=False), "List the pages.")
        self._search_field = set_tooltip(QLineEdit(placeholderText="Find on this page"), "Enter finds the next one.")
        layout = QVBoxLayout(self)
        layout.addLayout(create_row(back_button, contents_button, self._search_field))
        layout.addWidget(self.browser)

        back_button.clicked.connect(self.browser.backward)
        contents_button.clicked.connect(self.browser.home)
        self._search_field.returnPressed.connect(self._find_next_match)
        self.browser.sourceChanged.connect(self._on_source_changed)
        self.browser.setSource(QUrl.fromLocalFile(MANUAL_DIRECTORY / "index.md"))
        self.resize(*_WINDOW_SIZE_PX)

    def _on_source_changed(self, url: QUrl) -> None:
        document = self.browser.document()
        _pad_table_cells(document)
        _unescape_pipes(document)
        self._scroll_to_heading(url.fragment())

    def _scroll_to_heading(self, fragment: str) -> None:
        """Scroll to the heading whose GitHub-style anchor is `fragment`. Qt creates no anchors for Markdown."""
        document = self.browser.document()
        for block_number in range(document.blockCount()):
            block = document.findBlockByNumber(block_number)
            anchor = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and anchor == fragment:
                # Scrolling up from the end leaves the heading at the top of the viewport.
                self.browser.moveCursor(QTextCursor.MoveOperation.End)
                self.browser.setTextCursor(QTextCursor(block))

    def _find_next_match(self) -> None:
        """Select the next occurrence of the search text, wrapping around at the end of the page."""
        text = self._search_field.text()
        if not self.browser.find(text):
            self.browser.moveCursor(QTextCursor.MoveOperation.Start)
            self.browser.find(text)


def _pad_table_cells(document: QTextDocument) -> None:
    """Add the cell padding that Qt's Markdown tables lack."""
    for frame in document.rootFrame().childFrames():
        if isinstance(frame, QTextTable):
            table_format = frame.format()
            table_format.setCellPadding(_CELL_PADDING_PX)
            frame.setFormat(table_format)


def _unescape_pipes(document: QTextDocument) -> None:
    """Remove the backslash that Qt leaves before a pipe character in a table's code span."""
    cursor = document.find("\\|")
    while not cursor.isNull():
        cursor.insertText("|")
        cursor = document.find("\\|")
