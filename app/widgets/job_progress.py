"""The progress bar of a job queue."""

from PySide6.QtWidgets import QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from app.jobs.queue import JobQueue
from app.widgets.controls import create_row, set_tooltip
from core.utils.progress import Stage


def format_remaining_time(fraction: float, elapsed_s: float) -> str:
    """Extrapolate the time that a job still needs. Return "" while it is too early for an estimate."""
    if fraction < 0.05 or elapsed_s < 1.5:
        return ""
    remaining_s = elapsed_s * (1 - fraction) / fraction
    if remaining_s > 90:
        return f"about {round(remaining_s / 60)} min left"
    digits = -1 if remaining_s > 20 else 0
    return f"about {max(1, round(remaining_s, digits)):.0f} s left"


class JobProgress(QWidget):
    """Visible while `jobs` runs a job whose kind shows progress."""

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(visible=False)
        self._jobs = jobs
        self.bar = QProgressBar(textVisible=False)
        self.stage_label = QLabel(wordWrap=True)
        self.cancel_button = set_tooltip(QPushButton("Cancel"), "Stop, and leave everything as it was.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(create_row(self.bar, self.cancel_button))
        layout.addWidget(self.stage_label)
        self.cancel_button.clicked.connect(jobs.cancel)
        jobs.busy_changed.connect(self._update_visibility)
        jobs.progressed.connect(self._show_progress)

    def _update_visibility(self) -> None:
        kind = self._jobs.running_kind
        self.setVisible(kind is not None and kind.shows_progress)

    def _show_progress(self, fraction: float, stage: Stage) -> None:
        # With updates enabled, `setValue` paints at once, and with it every other widget that awaits painting.
        self.bar.setUpdatesEnabled(False)
        self.bar.setValue(round(100 * fraction))
        self.bar.setUpdatesEnabled(True)
        self.stage_label.setText(f"{stage}… {format_remaining_time(fraction, self._jobs.elapsed_s)}")
