"""The button that starts a search, the foreground job's progress, and the selected segment's summary."""

from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.widgets.controls import create_action_button, create_combo_box, create_plain_label
from app.widgets.job_progress import JobProgress
from app.widgets.messages import format_for_window
from core.export.messages import format_summary


class RunPanel(QWidget):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__()
        self._state = context.state
        self._jobs = context.jobs
        self.find_button = create_action_button(menus.get_action(table.FIND), "Find walls")
        self.find_button.setMinimumHeight(34)
        self.progress = JobProgress(context.jobs)
        self.segment_box = create_combo_box("Which vessel to show, and to find again.")
        self.summary_label = create_plain_label()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.find_button, self.progress, self.segment_box, self.summary_label):
            layout.addWidget(widget)

        self.segment_box.activated.connect(lambda index: self._state.select_segment(self.segment_box.itemData(index)))
        self._jobs.busy_changed.connect(self._refresh)
        self._state.state_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        selected = self._state.selected_segment
        self.segment_box.clear()
        for segment in self._state.segments:
            self.segment_box.addItem(segment.label, segment.id)
        self.segment_box.setVisible(self.segment_box.count() > 1)
        self.segment_box.setEnabled(not self._jobs.is_busy)
        self.summary_label.setVisible(selected is not None and self.progress.isHidden())
        if not selected:
            return
        self.segment_box.setCurrentIndex(self.segment_box.findData(selected.id))
        if self._state.is_out_of_date:
            self.summary_label.setText("Out of date: find the walls again to apply your changes.")
        else:
            self.summary_label.setText(format_for_window(format_summary(selected, self._state.stack)))
