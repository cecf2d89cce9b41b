"""Starting training on the annotations, its loss curve, and keeping its result."""

import pyqtgraph as pg
from PySide6.QtWidgets import QGroupBox, QPushButton, QVBoxLayout

from app.actions import table
from app.actions.menus import Menus
from app.controllers.context import AppContext
from app.rendering.colors import HANDLE
from app.widgets.controls import create_action_button, create_plain_label, create_row, set_tooltip
from app.widgets.job_progress import JobProgress
from core.utils.formatting import format_count
from core.utils.progress import Stage, TrainingStage


class TrainingPanel(QGroupBox):
    def __init__(self, context: AppContext, menus: Menus) -> None:
        super().__init__("Teach")
        self._training = context.training
        self._foreground_jobs = context.jobs
        self._losses_by_fraction: dict[float, float] = {}
        self._stage_name = ""
        self.status_label = create_plain_label()
        self.train_button = create_action_button(
            menus.get_action(table.TRAIN_ON_ANNOTATIONS), "Learn from my corrections"
        )
        self.progress = JobProgress(self._training.jobs)
        self.loss_plot = _create_loss_plot()
        self.loss_curve = self.loss_plot.plot(pen=HANDLE)
        self.keep_button = set_tooltip(QPushButton("Keep…"), "Name the new model, and use it for the next search.")
        self.discard_button = set_tooltip(QPushButton("Discard"), "Go on with the model that you had.")
        layout = QVBoxLayout(self)
        for widget in (self.status_label, self.train_button, self.loss_plot, self.progress):
            layout.addWidget(widget)
        layout.addLayout(create_row(self.keep_button, self.discard_button))

        self.keep_button.clicked.connect(self._training.keep_checkpoint)
        self.discard_button.clicked.connect(self._training.discard_checkpoint)
        self._training.jobs.progressed.connect(self._on_progress)
        for signal in (self._training.changed, context.state.state_changed, context.jobs.busy_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _on_progress(self, fraction: float, stage: Stage) -> None:
        """Plot the loss. The curve starts again for each network that is trained."""
        if isinstance(stage, TrainingStage):
            if stage.name != self._stage_name:
                self._losses_by_fraction.clear()
            self._losses_by_fraction[fraction] = stage.loss
            self.loss_curve.setData(list(self._losses_by_fraction), list(self._losses_by_fraction.values()))
        elif fraction == 0:
            self.loss_curve.clear()
        self._stage_name = str(stage)

    def _refresh(self) -> None:
        has_result = self._training.pending_checkpoint is not None
        has_curve = self.loss_curve.xData is not None
        self.status_label.setText(self._describe_status())
        self.loss_plot.setVisible(self._training.jobs.is_busy or (has_result and has_curve))
        self.train_button.setVisible(not self._training.is_active)
        self.keep_button.setEnabled(not self._foreground_jobs.is_busy)
        self.keep_button.setVisible(has_result)
        self.discard_button.setVisible(has_result)

    def _describe_status(self) -> str:
        if checkpoint := self._training.pending_checkpoint:
            return f"{checkpoint.description}."
        if self._training.jobs.is_busy:
            return "You can go on working meanwhile."
        if annotation_count := self._training.annotation_count:
            return f"{format_count(annotation_count, 'section')} accepted or outlined."
        return "Accept or outline a few sections, and it learns your tissue."


def _create_loss_plot() -> pg.PlotWidget:
    plot = pg.PlotWidget(enableMenu=False)
    plot.setTitle("Training loss", size="8pt")
    plot.setToolTip("How far the model is from your borders while it learns. Lower is better.")
    plot.setFixedHeight(110)
    plot.hideAxis("bottom")
    plot.hideButtons()
    plot.setMouseEnabled(False, False)
    plot.getAxis("left").setStyle(maxTickLevel=1, textFillLimits=[(0, 0.5)])
    return plot
