"""The toolbar that lists the steps from opening to exporting, and highlights the next one."""

from enum import Enum

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QLabel, QSizePolicy, QToolBar, QToolButton

from app.controllers.context import AppContext
from app.widgets.controls import set_tooltip
from core.measurement.sections import find_low_confidence_sections

_CURRENT_STYLE = "QToolButton {background: palette(highlight); color: palette(highlighted-text); border-radius: 4px}"


class Step(Enum):
    OPEN = "Open", "Open a stack or a project.", "Open a stack or a project, or try the demo."
    CALIBRATE = (
        "Voxel size",
        "Check or correct the size of a voxel.",
        "The file does not give the voxel size. Enter it in the Stack panel.",
    )
    FIND = (
        "Find walls",
        "Find the vessel's inner and outer wall.",
        "Check the voxel size, then find the walls. To pick a vessel, click in its lumen first.",
    )
    REVIEW = (
        "Review",
        "Go through the doubtful sections.",
        "Press N for the next doubtful section. Drag a wrong border, or accept (A) or exclude (X) it.",
    )
    EXPORT = (
        "Export",
        "Write meshes, labels or measurements.",
        "Nothing is doubtful. Look through the sections, then save and export.",
    )

    def __init__(self, title: str, tooltip: str, hint: str) -> None:
        self.title = title
        self.tooltip = tooltip
        self.hint = hint


class WorkflowToolbar(QToolBar):
    step_clicked = Signal(object)
    """Carries the `Step`."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Steps", movable=False)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self._state = context.state
        self._contour_tool = context.contour_tool
        self.buttons = {step: self._add_button(number, step) for number, step in enumerate(Step, 1)}
        self.addSeparator()
        self.hint_label = QLabel(indent=6)
        self.hint_label.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.hint_label.setMinimumWidth(1)
        self.addWidget(self.hint_label)
        for signal in (self._state.state_changed, self._contour_tool.changed):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def current_step(self) -> Step:
        """The first step that is not complete."""
        segment = self._state.selected_segment
        if not self._state.is_open:
            return Step.OPEN
        if not self._state.spacing_um:
            return Step.CALIBRATE
        if not segment or self._state.is_out_of_date:
            return Step.FIND
        return Step.REVIEW if find_low_confidence_sections(segment) else Step.EXPORT

    def _add_button(self, number: int, step: Step) -> QToolButton:
        button = set_tooltip(QToolButton(), step.tooltip)
        button.setText(f"{number}  {step.title}")
        button.setCheckable(True)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setMinimumSize(button.sizeHint() + QSize(14, 0))
        button.clicked.connect(lambda: self._on_button_clicked(step))
        self.addWidget(button)
        return button

    def _on_button_clicked(self, step: Step) -> None:
        # The click has toggled the button.
        self._refresh()
        self.step_clicked.emit(step)

    def _is_available(self, step: Step) -> bool:
        if step in (Step.REVIEW, Step.EXPORT):
            return bool(self._state.segments)
        return step is Step.OPEN or self._state.is_open

    def _refresh(self) -> None:
        current_step = self.current_step
        for step, button in self.buttons.items():
            button.setChecked(step is current_step)
            button.setEnabled(self._is_available(step))
            # A style sheet keeps the palette that it was first applied with, so only the current button has one.
            style = _CURRENT_STYLE if step is current_step else ""
            if button.styleSheet() != style:
                button.setStyleSheet(style)
        if self._contour_tool.is_active:
            self.hint_label.setText(self._contour_tool.hint)
        elif self._state.is_out_of_date:
            self.hint_label.setText("The walls are out of date. Find them again.")
        else:
            self.hint_label.setText(current_step.hint)
