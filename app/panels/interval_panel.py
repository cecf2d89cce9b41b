"""The buttons that turn the selected sections into a named range or a sinus."""

from PySide6.QtWidgets import QGroupBox, QLabel, QVBoxLayout

from app.actions import table
from app.actions.menus import Menus
from app.widgets.controls import create_action_button, create_row

_HINT = "Drag in the plots of Along to mark sections. A sinus's ends can be dragged there."


class IntervalPanel(QGroupBox):
    def __init__(self, menus: Menus) -> None:
        super().__init__("Marks")
        self.range_button = create_action_button(menus.get_action(table.ADD_RANGE), "Name a range…")
        self.sinus_button = create_action_button(menus.get_action(table.ADD_SINUS), "Make a sinus")
        layout = QVBoxLayout(self)
        layout.addWidget(QLabel(_HINT, wordWrap=True))
        layout.addLayout(create_row(self.range_button, self.sinus_button))
