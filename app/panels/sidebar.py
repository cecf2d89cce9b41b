"""The tabs that hold the panels, above the run panel."""

from enum import IntEnum

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QTabWidget, QVBoxLayout, QWidget

from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.panels.comparison_panel import ComparisonPanel
from app.panels.interval_panel import IntervalPanel
from app.panels.measurement_panel import MeasurementPanel
from app.panels.mesh_panel import MeshPanel
from app.panels.review_panel import ReviewPanel
from app.panels.run_panel import RunPanel
from app.panels.settings_panel import SettingsPanel
from app.panels.stack_panel import StackPanel
from app.panels.training_panel import TrainingPanel


class Tab(IntEnum):
    SETTINGS = 0
    REVIEW = 1
    RESULTS = 2


class Sidebar(QWidget):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__()
        self._context = context
        self.stack_panel = StackPanel(context)
        self.settings_panel = SettingsPanel(context)
        self.review_panel = ReviewPanel(context, menus)
        self.training_panel = TrainingPanel(context, menus)
        self.comparison_panel = ComparisonPanel(context.comparison, menus)
        self.measurement_panel = MeasurementPanel(context, menus)
        self.interval_panel = IntervalPanel(menus)
        self.mesh_panel = MeshPanel(context, menus)
        self.run_panel = RunPanel(context, menus)

        self.tabs = QTabWidget()
        self.tabs.addTab(_create_scroll_area(self.stack_panel, self.settings_panel), "Settings")
        self.tabs.addTab(_create_scroll_area(self.review_panel, self.training_panel, self.comparison_panel), "Review")
        self.tabs.addTab(_create_scroll_area(self.measurement_panel, self.interval_panel, self.mesh_panel), "Results")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 2, 0)
        layout.addWidget(self.tabs, stretch=1)
        layout.addWidget(self.run_panel)

        context.jobs.busy_changed.connect(self._on_busy_changed)
        context.training.changed.connect(self._on_training_changed)

    def show_tab(self, tab: Tab) -> None:
        self.tabs.setCurrentIndex(tab)

    def commit_fields(self) -> bool:
        """Apply the text that is still being edited. Return False if it is invalid."""
        if not self._context.state.is_open or self._context.jobs.is_busy:
            return True
        return self.stack_panel.commit() and self.settings_panel.commit()

    def _on_busy_changed(self, is_busy: bool) -> None:
        self.stack_panel.setEnabled(not is_busy)
        self.settings_panel.setEnabled(not is_busy)

    def _on_training_changed(self) -> None:
        if self._context.training.is_active:
            self.show_tab(Tab.REVIEW)


def _create_scroll_area(*panels: QWidget) -> QScrollArea:
    content = QWidget()
    layout = QVBoxLayout(content)
    layout.setContentsMargins(6, 6, 6, 6)
    for panel in panels:
        layout.addWidget(panel)
    layout.addStretch()
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setMinimumWidth(content.minimumSizeHint().width() + area.verticalScrollBar().sizeHint().width())
    area.setWidget(content)
    return area
