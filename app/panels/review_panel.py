"""The buttons for going through a segment's low-confidence sections."""

from PySide6.QtWidgets import QGroupBox, QVBoxLayout

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.widgets.controls import create_action_button, create_plain_label, create_row
from core.measurement.sections import find_low_confidence_sections


class ReviewPanel(QGroupBox):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__("Check")
        self._state = context.state
        self._display = context.display
        self.status_label = create_plain_label()
        self.next_button = create_action_button(menus.get_action(table.NEXT_LOW_CONFIDENCE), "Next doubtful section")
        self.accept_button = create_action_button(menus.get_action(table.ACCEPT), "Accept")
        self.exclude_button = create_action_button(menus.get_action(table.EXCLUDE), "Exclude")
        self.contour_button = create_action_button(menus.get_action(table.DRAW_CONTOUR), "Outline")
        layout = QVBoxLayout(self)
        layout.addWidget(self.status_label)
        layout.addWidget(self.next_button)
        layout.addLayout(create_row(self.accept_button, self.exclude_button, self.contour_button))
        for signal in (self._state.state_changed, self._display.selection_changed):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        self.status_label.setText(self._describe_status())

    def _describe_status(self) -> str:
        selection = self._display.selection
        if selection.stop - selection.start > 1:
            return f"Sections {selection.start + 1} to {selection.stop} are marked."
        segment = self._state.selected_segment
        if not segment:
            return "There are no walls yet."
        interval_count = len(find_low_confidence_sections(segment))
        if interval_count == 0:
            return "Nothing is doubtful."
        noun = "stretch" if interval_count == 1 else "stretches"
        return f"{interval_count} doubtful {noun} left."
