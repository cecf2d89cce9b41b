"""The totals and means of the selected segment, or of one of its ranges or parts."""

from math import isnan
from typing import override

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QGroupBox

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.jobs.debounced_job import DebouncedJob
from app.widgets.controls import create_action_button, create_combo_box, create_plain_label, create_row
from core.measurement.end_extension import get_solid_extension
from core.measurement.summary import ALL_PART, MEAN_TITLES, TOTAL_TITLES, format_section_counts, summarize_segment
from core.utils.formatting import format_mean_sd, format_number
from core.utils.tables import Row

_TITLES = {"sections": "Sections counted"} | MEAN_TITLES | TOTAL_TITLES


class MeasurementPanel(QGroupBox):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__("Measurements")
        self._state = context.state
        self._chosen_part = ""
        self._summary_job: DebouncedJob[list[Row]] = DebouncedJob(self, delay_ms=50)
        self.part_box = create_combo_box("The vessel, a range that you have named, or just the tube or one sinus.")
        self.value_labels = {name: create_plain_label() for name in _TITLES}
        self.value_labels["sections"].setToolTip(
            "Means ± SD leave out doubtful, excluded and mostly inferred sections."
        )

        self._form = QFormLayout(self)
        self._form.setVerticalSpacing(2)
        self._form.addRow(self.part_box)
        for name, label in self.value_labels.items():
            label.setWordWrap(False)
            self._form.addRow(_TITLES[name], label)
        workbook_button = create_action_button(menus.get_action(table.EXPORTS["xlsx"]), "Excel…")
        report_button = create_action_button(menus.get_action(table.EXPORTS["report"]), "Report…")
        self._form.addRow(create_row(workbook_button, report_button))

        self.part_box.textActivated.connect(self._on_part_activated)
        self._summary_job.changed.connect(self._refresh)
        context.display.redraw_scheduler.register(self._request_summary, live=False)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._request_summary()

    def _request_summary(self) -> None:
        segment = self._state.selected_segment
        if not (segment and self.isVisible()):
            self._summary_job.request(None)
            return
        stack = self._state.stack
        self._summary_job.request(lambda _: summarize_segment(segment, get_solid_extension(segment, stack)))

    def _on_part_activated(self, title: str) -> None:
        self._chosen_part = title
        self._refresh()

    def _refresh(self) -> None:
        # The previous values stay until the new ones arrive, so that they do not flicker.
        if self._summary_job.is_busy and self._state.segments:
            return
        rows = {_format_part_title(row): row for row in self._summary_job.result or ()}
        self.part_box.clear()
        self.part_box.addItems(list(rows))
        self.part_box.setCurrentText(self._chosen_part)
        row = rows.get(self.part_box.currentText())
        for name, label in self.value_labels.items():
            label.setText(_format_value(row, name) if row else "–")
        has_sinus_ratio = row is not None and not isnan(float(row["sinus_to_tube_ratio"]))
        self._form.setRowVisible(self.value_labels["sinus_to_tube_ratio"], has_sinus_ratio)
        # The fitted diameter replaces the one that open borders lack.
        segment = self._state.selected_segment
        is_closed = segment is None or segment.is_closed
        self._form.setRowVisible(self.value_labels["inner_diameter_um"], is_closed)
        self._form.setRowVisible(self.value_labels["fitted_inner_diameter_um"], not is_closed)


def _format_part_title(row: Row) -> str:
    return str(row["range"]) if row["part"] == ALL_PART else f"{row['range']}: {row['part']}"


def _format_value(row: Row, name: str) -> str:
    if name == "sections":
        return format_section_counts(row)
    if name in TOTAL_TITLES:
        return format_number(float(row[name]))
    return format_mean_sd(float(row[f"mean_{name}"]), float(row[f"sd_{name}"]))
