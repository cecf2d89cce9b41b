"""Choosing a reference, and its agreement with the selected segment."""

from PySide6.QtWidgets import QGroupBox, QVBoxLayout

from app.actions import table
from app.actions.menus import Menus
from app.controllers.comparison import ComparisonController
from app.widgets.controls import create_action_button, create_plain_label, create_row


class ComparisonPanel(QGroupBox):
    def __init__(self, comparison: ComparisonController, menus: Menus) -> None:
        super().__init__("Compare with")
        self._comparison = comparison
        self.agreement_label = create_plain_label()
        self.file_button = create_action_button(menus.get_action(table.COMPARE_WITH_FILE), "A file…")
        self.segment_button = create_action_button(menus.get_action(table.COMPARE_WITH_SEGMENT), "These walls")
        self.stop_button = create_action_button(menus.get_action(table.STOP_COMPARING), "Nothing")
        layout = QVBoxLayout(self)
        layout.addLayout(create_row(self.file_button, self.segment_button, self.stop_button))
        layout.addWidget(self.agreement_label)
        for signal in (comparison.changed, comparison.agreement.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.agreement_label.setText(self._comparison.description)
        self.agreement_label.setVisible(self._comparison.reference is not None)
