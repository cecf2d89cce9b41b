"""The window in which the user assembles and runs a batch."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QModelIndex, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from app.controllers.context import AppContext
from app.widgets.controls import create_combo_box, create_plain_label, create_row, set_tooltip
from app.widgets.job_progress import JobProgress
from app.widgets.messages import format_for_window
from app.windows.batch_table_model import BatchTableModel, FixedColumn
from app.windows.sequence_plot import SequencePlot
from core.batch.aggregation import CONTACT_SHEET_FILE_NAME, WORKBOOK_FILE_NAME
from core.batch.output_directory import BatchOutputDirectory
from core.batch.planning import BatchInputs
from core.batch.preset import Preset
from core.batch.sequence_curves import iter_sequence_curves
from core.domain.refraction import SAMPLE_MEDIA

_INITIAL_SIZE_PX = (820, 660)
_STATE_COLUMN_WIDTH_PX = 250


class BatchWindow(QDialog):
    """The view of `context.batch`."""

    def __init__(self, parent: QWidget, context: AppContext) -> None:
        super().__init__(parent)
        self.setWindowTitle("Batch – VesselWall")
        self._context = context
        self._batch = context.batch

        self.add_files_button = _create_button(
            "Add files…", "Every series and time point of each is queued.", self._add_files
        )
        self.add_directory_button = _create_button(
            "Add a folder…", "Queue the stacks in it and below it.", self._add_directory
        )
        self.clear_button = _create_button(
            "Clear", "Start a new batch, with its own results folder. No file is deleted.", self._clear_paths
        )
        self.output_label = create_plain_label()
        self.output_button = _create_button(
            "Choose…", "Where the projects and the table go.", self._choose_output_directory
        )
        self.preset_combo_box = create_combo_box(
            "The model, the channels and the z factor are those of the open stack."
        )
        self.medium_combo_box = create_combo_box("It gives each stack the z factor of its own objective.")
        self.medium_combo_box.addItem("As for the open stack", None)
        for medium in SAMPLE_MEDIA:
            self.medium_combo_box.addItem(medium.label, medium.refractive_index)
        self.sequence_check_box = set_tooltip(
            QCheckBox("The stacks are one time or pressure series"), "Each starts from the one before."
        )
        self.voxel_size_check_box = set_tooltip(
            QCheckBox("Use the open stack's voxel size for all"), "For files that record none."
        )

        self.table_model = BatchTableModel(self._batch, self)
        self.table_view = set_tooltip(
            QTableView(), "Double-click a stack's name to open its project. Type in your own columns."
        )
        self.table_view.setModel(self.table_model)
        self.sequence_plot = SequencePlot()
        self.warning_label = create_plain_label()
        self.job_progress = JobProgress(self._batch.jobs)

        self.add_column_button = _create_button(
            "Add a column…", "One more of your own, for the table.", self._add_column
        )
        self.workbook_button = _create_button(
            "Open the table", "It follows your corrections.", lambda: self._open_output_file(WORKBOOK_FILE_NAME)
        )
        self.contact_sheet_button = _create_button(
            "Open the contact sheet",
            "Every result at a glance.",
            lambda: self._open_output_file(CONTACT_SHEET_FILE_NAME),
        )
        self.start_button = _create_button("Start", "Find the walls of each stack that is not done.", self._start_run)
        self._create_layout()

        self.sequence_check_box.clicked.connect(self._on_sequence_clicked)
        self.table_view.doubleClicked.connect(self._on_cell_double_clicked)
        self._batch.changed.connect(self._update_results)
        self._batch.changed.connect(self._update_enabled_states)
        self._batch.jobs.busy_changed.connect(self._update_enabled_states)
        context.state.opened.connect(self._update_enabled_states)
        context.preferences.changed.connect(self._update_presets)
        self._update_results()
        self._update_enabled_states()
        self._update_presets()

    def _create_layout(self) -> None:
        output_row = create_row(self.output_label, self.output_button)
        output_row.setStretch(0, 1)
        form = QFormLayout()
        form.addRow("Stacks", create_row(self.add_files_button, self.add_directory_button, self.clear_button))
        form.addRow("Results in", output_row)
        form.addRow("Preset", self.preset_combo_box)
        form.addRow("Sample medium", self.medium_combo_box)
        form.addRow("", create_row(self.sequence_check_box, self.voxel_size_check_box))

        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.table_view, stretch=3)
        layout.addWidget(self.sequence_plot, stretch=2)
        layout.addWidget(self.warning_label)
        layout.addWidget(self.job_progress)
        layout.addLayout(
            create_row(self.add_column_button, self.workbook_button, self.contact_sheet_button, self.start_button)
        )
        self.resize(*_INITIAL_SIZE_PX)

    def _set_inputs(self, inputs: BatchInputs) -> None:
        """Plan `inputs`. The default output directory is beside the first input path."""
        output_directory = self._batch.output_directory
        if not output_directory and inputs.paths:
            first_path = inputs.paths[0]
            output_directory = BatchOutputDirectory(first_path.with_name(f"{first_path.stem} results"))
        self._batch.plan_items(inputs, output_directory)

    def _add_paths(self, *paths: Path) -> None:
        inputs = self._batch.inputs
        self._set_inputs(replace(inputs, paths=(*inputs.paths, *paths)))

    def _add_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Add stacks", str(self._context.dialogs.current_directory))
        if names:
            self._add_paths(*map(Path, names))

    def _add_directory(self) -> None:
        if path := self._context.dialogs.choose_directory("Add a folder of stacks"):
            self._add_paths(path)

    def _clear_paths(self) -> None:
        self._batch.plan_items(replace(self._batch.inputs, paths=()), None)

    def _choose_output_directory(self) -> None:
        if path := self._context.dialogs.choose_directory("A folder for the results"):
            self._batch.plan_items(self._batch.inputs, BatchOutputDirectory(path))

    def _add_column(self) -> None:
        if column_name := self._context.dialogs.prompt_name("The column's heading:", "treatment"):
            self._batch.add_metadata_column(column_name)

    def _start_run(self) -> None:
        self._batch.start_run(self._build_preset())

    def _build_preset(self) -> Preset:
        """Return the preset of the open stack's draft, with the overrides that are selected in the form."""
        state = self._context.state
        preset = Preset()
        if state.is_open:
            preset = Preset.from_config(state.stack, state.draft, state.file.path if state.file else None)
        preset = preset.with_refraction(None, self.medium_combo_box.currentData())
        if self.preset_combo_box.currentIndex() > 0:
            settings = self._context.preferences.presets[self.preset_combo_box.currentText()]
            preset = replace(preset, settings=settings)
            if preset.checkpoint and preset.checkpoint.method != settings.method:
                preset = replace(preset, checkpoint=None)
        if state.is_open and self.voxel_size_check_box.isChecked():
            preset = replace(preset, voxel_size_um=state.stack.voxel_size_um)
        return preset

    def _open_output_file(self, file_name: str) -> None:
        assert self._batch.output_directory
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._batch.output_directory.path / file_name))

    def _on_sequence_clicked(self, is_checked: bool) -> None:
        self._set_inputs(replace(self._batch.inputs, is_single_sequence=is_checked))

    def _on_cell_double_clicked(self, index: QModelIndex) -> None:
        output_directory = self._batch.output_directory
        if not output_directory or self.table_model.is_editable(index) or self._context.jobs.is_busy:
            return
        project_path = output_directory.get_project_path(self.table_model.get_stack_name(index.row()))
        if project_path.exists():
            self._context.opening.open_path(project_path)

    def _update_enabled_states(self) -> None:
        batch = self._batch
        is_idle = not batch.jobs.is_busy
        for widget in (
            self.add_files_button,
            self.add_directory_button,
            self.clear_button,
            self.output_button,
            self.preset_combo_box,
            self.medium_combo_box,
            self.sequence_check_box,
        ):
            widget.setEnabled(is_idle)
        self.voxel_size_check_box.setEnabled(is_idle and self._context.state.is_open)
        self.start_button.setEnabled(is_idle and bool(batch.items))
        has_projects = bool(batch.results.metadata_keys)
        self.workbook_button.setEnabled(has_projects)
        self.contact_sheet_button.setEnabled(has_projects)

    def _update_presets(self) -> None:
        selected_name = self.preset_combo_box.currentText()
        self.preset_combo_box.clear()
        self.preset_combo_box.addItems(["The settings in the window", *self._context.preferences.presets])
        self.preset_combo_box.setCurrentText(selected_name)

    def _update_results(self) -> None:
        batch = self._batch
        output_directory = batch.output_directory
        self.output_label.setText(str(output_directory.path) if output_directory else "A folder beside the first stack")
        self.warning_label.setText(format_for_window(" ".join(batch.results.warnings)))
        curves = iter_sequence_curves(batch.results.rows, batch.metadata_table.used_column_names)
        self.sequence_plot.set_curves(list(curves))
        # The model was connected to `batch.changed` first, so it is already up to date.
        for column_index, column in enumerate(FixedColumn):
            if column is FixedColumn.STATE:
                self.table_view.setColumnWidth(column_index, _STATE_COLUMN_WIDTH_PX)
            else:
                self.table_view.resizeColumnToContents(column_index)
        self.table_view.resizeRowsToContents()


def _create_button(text: str, tooltip: str, on_click: Callable[[], object]) -> QPushButton:
    # With `autoDefault`, Return in a table cell would also click a button.
    button = set_tooltip(QPushButton(text, autoDefault=False), tooltip)
    button.clicked.connect(lambda: on_click())
    return button
