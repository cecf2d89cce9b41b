"""The modal questions that the window asks."""

import html
import time
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from app.dialogs.series_dialog import SeriesDialog
from app.widgets.messages import format_for_window
from core.domain.refraction import SAMPLE_MEDIA, estimate_z_factor
from core.domain.stack import Stack, StackSource
from core.io.stack_file import StackInfo
from core.utils.arrays import Pixels
from core.utils.errors import AxesError, FileConflictError, InputError

Button = QMessageBox.StandardButton
_TITLE = "VesselWall"


class Dialogs:
    """A `choose_` or `prompt_` method returns None if the user cancels."""

    def __init__(self, window: QWidget) -> None:
        self._window = window
        self.current_directory = Path.cwd()
        """Where the file dialogs start."""
        self._medium_index = 0

    def choose_file(self, title: str, name_filter: str) -> Path | None:
        directory = str(self.current_directory)
        name, _ = QFileDialog.getOpenFileName(self._window, title, directory, f"{name_filter};;All files (*)")
        return Path(name) if name else None

    def choose_directory(self, title: str) -> Path | None:
        name = QFileDialog.getExistingDirectory(self._window, title, str(self.current_directory))
        return Path(name) if name else None

    def choose_save_path(self, title: str, file_type: str, stack: Stack, name_suffix: str) -> Path | None:
        """Suggest the stem of `stack` followed by `name_suffix`. Its extension is appended to a name that lacks it."""
        suggestion = self.current_directory / (Path(stack.name).stem + name_suffix)
        extension = suggestion.suffix
        name, _ = QFileDialog.getSaveFileName(self._window, title, str(suggestion), f"{file_type} (*{extension})")
        if not name:
            return None
        if name.lower().endswith(extension):
            return Path(name)
        # The dialog has asked about replacing the name as typed, but not about the completed one.
        path = Path(name + extension)
        return path if self.confirm_replace([path]) else None

    def choose_series(
        self, source: StackSource, entries: list[tuple[StackInfo, Pixels] | InputError]
    ) -> StackSource | None:
        """Ask which series, time point and region of `source` to read. `entries` comes from `list_series`."""
        dialog = SeriesDialog(self._window, source, entries)
        chosen_source = dialog.get_source() if dialog.exec() else None
        dialog.deleteLater()
        return chosen_source

    def choose_z_factor(self, stack: Stack) -> float | None:
        """Ask for the sample's medium if `stack` names its objective's. Return None if there is no answer."""
        if not stack.immersion_index or stack.shape_zyx[0] == 1:
            return None
        factors = {}
        for medium in SAMPLE_MEDIA:
            factor = estimate_z_factor(stack, medium.refractive_index)
            factors[f"{medium.label}: multiply z by {factor:g}"] = factor
        factors["Leave z as it is"] = 1
        question = (
            f"The objective's medium has a refractive index of {stack.immersion_index:g}. In another medium,\n"
            "the recorded z step is wrong. What did the specimen lie in?"
        )
        items = list(factors)
        item, is_accepted = QInputDialog.getItem(self._window, _TITLE, question, items, self._medium_index, False)
        if not is_accepted:
            return None
        self._medium_index = items.index(item)
        return factors[item]

    def prompt_name(self, question: str, suggestion: str) -> str | None:
        text, is_accepted = QInputDialog.getText(self._window, _TITLE, question, text=suggestion)
        if not is_accepted:
            return None
        return " ".join(text.split()) or suggestion

    def prompt_axes(self, error: AxesError) -> str | None:
        question = html.escape(format_for_window(error))
        text, is_accepted = QInputDialog.getText(self._window, _TITLE, f"<p>{question}</p>")
        return text.strip() if is_accepted else None

    def confirm_unsaved_changes(self) -> QMessageBox.StandardButton:
        """Return Save, Discard or Cancel."""
        question = "This project has changes that are not saved. Save them?"
        return QMessageBox.question(
            self._window, _TITLE, question, Button.Save | Button.Discard | Button.Cancel, Button.Save
        )

    def confirm_file_conflict(self, error: FileConflictError) -> QMessageBox.StandardButton:
        """Return Yes to save under another name, No to replace the file, or Cancel."""
        question = f"<p>{html.escape(str(error))}</p><p>Save yours under another name? No replaces that file.</p>"
        return QMessageBox.question(self._window, _TITLE, question, Button.Yes | Button.No | Button.Cancel, Button.Yes)

    def confirm_recovery(self, modified_s: float) -> QMessageBox.StandardButton:
        """Return Open, Discard or Cancel for a recovery file with the modification time `modified_s`."""
        date = time.strftime("%d %B at %H:%M", time.localtime(modified_s))
        question = f"VesselWall stopped with unsaved work, last changed on {date}. Open it? Cancel keeps it for later."
        return QMessageBox.question(
            self._window, _TITLE, question, Button.Open | Button.Discard | Button.Cancel, Button.Open
        )

    def confirm_replace(self, paths: Sequence[Path]) -> bool:
        """Return whether `paths` may be written. The user is asked only if one of them exists."""
        names = [path.name for path in paths if path.exists()]
        if not names:
            return True
        listing = html.escape(", ".join(names))
        return self._confirm(f"<p>These files are already there: {listing}</p><p>Replace or remove them?</p>")

    def confirm_discard_checkpoint(self) -> bool:
        return self._confirm("A new model is being trained, or has not been kept. Close and lose it?")

    def confirm_stop_batch(self) -> bool:
        return self._confirm(
            "A batch is running. Stop it and close? What is done is kept, and is skipped the next time."
        )

    def _confirm(self, question: str) -> bool:
        return QMessageBox.question(self._window, _TITLE, question) == Button.Yes
