"""Constructors for the small widgets that panels and views share."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget


def set_tooltip[T: QWidget](widget: T, tooltip: str) -> T:
    """Set the tooltip of `widget`, and return the widget."""
    widget.setToolTip(tooltip)
    return widget


def create_action_button(action: QAction, text: str) -> QPushButton:
    """Return a button with the label `text` that triggers `action` and mirrors its state."""
    button = QPushButton(text)
    button.setCheckable(action.isCheckable())

    def update_button() -> None:
        shortcut = action.shortcut().toString()
        button.setToolTip(f"{action.toolTip()} ({shortcut})" if shortcut else action.toolTip())
        button.setEnabled(action.isEnabled())
        button.setChecked(action.isChecked())
        if not action.isVisible():
            button.hide()

    button.clicked.connect(action.trigger)
    action.changed.connect(update_button)
    update_button()
    return button


def create_row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row


def create_plain_label() -> QLabel:
    """Return a selectable label that never interprets markup, for text from users or their files."""
    label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def create_combo_box(tooltip: str) -> QComboBox:
    """Return a combo box that long entries do not widen."""
    combo_box = set_tooltip(QComboBox(), tooltip)
    combo_box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return combo_box
