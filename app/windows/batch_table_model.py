"""The table of the batch window: a row per stack, with its state, its results and the user's metadata."""

from collections.abc import Callable
from difflib import SequenceMatcher
from enum import Enum
from typing import Any, override

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from app.controllers.batch import BatchController
from app.widgets.messages import format_for_window
from core.batch.item import OutcomeState
from core.batch.metadata_table import NAME_COLUMN
from core.batch.table_rows import select_primary_rows
from core.domain.parameter_names import format_label
from core.utils.formatting import format_number

_ROOT_INDEX = QModelIndex()


class FixedColumn(Enum):
    """The read-only columns, in order. Each value is the heading."""

    STACK = "Stack"
    STATE = "State"
    INNER_DIAMETER = "Inner diameter (µm)"
    WARNINGS = "Warnings"


type _Column = FixedColumn | str
"""A string is the name of a metadata column."""
type _Index = QModelIndex | QPersistentModelIndex


class BatchTableModel(QAbstractTableModel):
    """Mirrors a `BatchController`, and passes edits on to it.

    A view closes an open editor when the model is reset, and overwrites its text when `dataChanged` covers its cell.
    A refresh therefore signals only the rows, columns and cells that differ.
    """

    def __init__(self, batch: BatchController, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._batch = batch
        self._stack_names: list[str] = []
        self._columns: list[_Column] = []
        self._texts: dict[tuple[str, _Column], str] = {}
        """By stack name and column."""
        batch.changed.connect(self._refresh)
        self._refresh()

    def get_stack_name(self, row: int) -> str:
        return self._stack_names[row]

    def is_editable(self, index: _Index) -> bool:
        return index.isValid() and isinstance(self._columns[index.column()], str)

    @override
    def rowCount(self, parent: _Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self._stack_names)

    @override
    def columnCount(self, parent: _Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self._columns)

    @override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_heading = orientation is Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        if not (is_heading and 0 <= section < len(self._columns)):
            return super().headerData(section, orientation, role)
        column = self._columns[section]
        return column.value if isinstance(column, FixedColumn) else column

    @override
    def flags(self, index: _Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if self.is_editable(index) else flags

    @override
    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if not index.isValid() or role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        return self._texts.get((self._stack_names[index.row()], self._columns[index.column()]), "")

    @override
    def setData(self, index: _Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if role != Qt.ItemDataRole.EditRole or not self.is_editable(index):
            return False
        if value != self.data(index):
            self._batch.set_metadata_cell(self._stack_names[index.row()], str(self._columns[index.column()]), value)
        return True

    def _refresh(self) -> None:
        batch = self._batch
        # The output directory may also hold projects of stacks that are not in the current inputs.
        stack_names = list(dict.fromkeys([*(item.name for item in batch.items), *batch.results.metadata_keys]))
        columns: list[_Column] = [*FixedColumn, *batch.metadata_table.column_names]
        previous_texts = self._texts
        self._texts = self._collect_texts(stack_names)
        _synchronize_keys(
            self._columns,
            columns,
            (self.beginRemoveColumns, self.endRemoveColumns),
            (self.beginInsertColumns, self.endInsertColumns),
        )
        _synchronize_keys(
            self._stack_names,
            stack_names,
            (self.beginRemoveRows, self.endRemoveRows),
            (self.beginInsertRows, self.endInsertRows),
        )
        for row, name in enumerate(stack_names):
            for column_index, column in enumerate(columns):
                text = self._texts[name, column]
                if previous_texts.get((name, column), text) != text:
                    index = self.index(row, column_index)
                    self.dataChanged.emit(index, index)

    def _collect_texts(self, stack_names: list[str]) -> dict[tuple[str, _Column], str]:
        batch = self._batch
        states = {item.name: item.error_message or "waiting" for item in batch.items} | batch.results.problems
        states |= {name: outcome.error_message or outcome.state for name, outcome in batch.outcomes.items()}
        warning_counts = {name: len(outcome.warnings) for name, outcome in batch.outcomes.items()}
        warning_counts |= batch.results.warning_counts
        diameters = {
            row[NAME_COLUMN]: format_number(float(row["mean_inner_diameter_um"]))
            for row in select_primary_rows(batch.results.rows)
        }
        texts: dict[tuple[str, _Column], str] = {}
        for name in stack_names:
            texts[name, FixedColumn.STACK] = name
            texts[name, FixedColumn.STATE] = _format_state(states.get(name, OutcomeState.SKIPPED))
            texts[name, FixedColumn.INNER_DIAMETER] = diameters.get(name, "")
            texts[name, FixedColumn.WARNINGS] = str(warning_counts.get(name) or "")
            metadata_cells = batch.get_metadata_cells(name)
            for column_name in batch.metadata_table.column_names:
                texts[name, column_name] = metadata_cells.get(column_name, "")
        return texts


def _format_state(state: str) -> str:
    """The batch window has its own field for the sample's medium, so a message does not point to the Stack panel."""
    return format_for_window(state.replace("`sample_medium`", format_label("sample_medium", None)))


type _Notifiers = tuple[Callable[[QModelIndex, int, int], None], Callable[[], None]]
"""The model's methods to call before and after a removal or an insertion."""


def _synchronize_keys[T](keys: list[T], new_keys: list[T], removal: _Notifiers, insertion: _Notifiers) -> None:
    """Make `keys` equal to `new_keys` in place, by removing and inserting only the ranges that differ."""
    begin_removal, end_removal = removal
    begin_insertion, end_insertion = insertion
    opcodes = SequenceMatcher(None, keys, new_keys, autojunk=False).get_opcodes()
    # In reverse order, a change does not shift the indices of the remaining ones.
    for tag, start, stop, new_start, new_stop in reversed(opcodes):
        if tag in ("delete", "replace"):
            begin_removal(_ROOT_INDEX, start, stop - 1)
            del keys[start:stop]
            end_removal()
        if tag in ("insert", "replace"):
            inserted_keys = new_keys[new_start:new_stop]
            begin_insertion(_ROOT_INDEX, start, start + len(inserted_keys) - 1)
            keys[start:start] = inserted_keys
            end_insertion()
