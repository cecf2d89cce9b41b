from unittest.mock import Mock

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTableView

from app.controllers import batch as batch_module
from app.controllers.batch import BatchController
from app.windows.batch_table_model import BatchTableModel, FixedColumn
from core.batch.item import BatchItem, BatchOutcome, OutcomeState
from core.batch.metadata_file import load_metadata_table
from core.batch.output_directory import BatchOutputDirectory
from core.domain.stack import StackSource

_STATE_COLUMN = list(FixedColumn).index(FixedColumn.STATE)
_ANIMAL_COLUMN = len(FixedColumn)


def set_items(batch, *names):
    batch.items = [BatchItem(name, StackSource(batch.output_directory.path / f"{name}.tif")) for name in names]
    batch.changed.emit()


def wait_until_saved(qtbot, batch):
    qtbot.waitUntil(lambda: not batch.aggregation_jobs.is_busy, timeout=60_000)


@pytest.fixture
def table_view(qtbot):
    table_view = QTableView()
    qtbot.addWidget(table_view)
    return table_view


@pytest.fixture
def batch(table_view, tmp_path):
    batch = BatchController(table_view, notifier=Mock())
    batch.output_directory = BatchOutputDirectory(tmp_path)
    set_items(batch, "b", "d")
    return batch


@pytest.fixture
def model(qtmodeltester, table_view, batch):
    model = BatchTableModel(batch, table_view)
    table_view.setModel(model)
    qtmodeltester.check(model)
    return model


def test_open_editor_survives_refresh(qtbot, table_view, batch, model):
    index = model.index(1, _ANIMAL_COLUMN)
    table_view.edit(index)
    editor = table_view.indexWidget(index)
    qtbot.keyClicks(editor, "m0")

    batch.outcomes["d"] = BatchOutcome("d", OutcomeState.DONE)
    set_items(batch, "a", "c", "d", "e")
    batch.add_metadata_column("dose")

    assert model.index(2, _STATE_COLUMN).data() == "done"
    assert table_view.indexWidget(model.index(2, _ANIMAL_COLUMN)) is editor
    qtbot.keyClicks(editor, "7")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: model.index(2, _ANIMAL_COLUMN).data() == "m07")
    wait_until_saved(qtbot, batch)
    assert load_metadata_table(batch.output_directory).rows == {"d": {"animal": "m07"}}


def test_consecutive_edits_are_all_saved_by_at_most_two_aggregations(qtbot, monkeypatch, batch, model):
    aggregate_results = Mock(wraps=batch_module.aggregate_results)
    monkeypatch.setattr(batch_module, "aggregate_results", aggregate_results)
    for row, text in ((0, "m1"), (1, "m2"), (0, "m3"), (1, "m4")):
        assert model.setData(model.index(row, _ANIMAL_COLUMN), text)
    wait_until_saved(qtbot, batch)
    assert load_metadata_table(batch.output_directory).rows == {"b": {"animal": "m3"}, "d": {"animal": "m4"}}
    assert aggregate_results.call_count <= 2


def test_state_column_is_read_only_and_shows_parameter_labels(batch, model):
    batch.outcomes["b"] = BatchOutcome("b", OutcomeState.FAILED, "Set `seed_zyx`.")
    batch.changed.emit()
    index = model.index(0, _STATE_COLUMN)
    assert index.data() == "Set “Seed”."
    assert not model.setData(index, "done")
