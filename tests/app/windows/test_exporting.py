from dataclasses import replace
from unittest.mock import Mock

import pytest

from app.actions import table
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.io.project_file import save_project
from core.meshing.solids import mesh_segment
from tests.app.driver import close_message_box, open_path, run_action
from tests.factories import make_project


@pytest.fixture
def two_tube_window(qtbot, window, stack, tube, tmp_path):
    save_project(make_project(stack, tube(4, 6, section_count=3), tube(3, 5, section_count=3)), tmp_path / "two.h5")
    open_path(qtbot, window, tmp_path / "two.h5")
    return window


def test_export_asks_about_files_that_dialog_did_not_name(qtbot, two_tube_window, set_dialog_path, tmp_path):
    named_path = tmp_path / "s.tif"
    sibling_path = tmp_path / "s-2.tif"
    confirm_replace = Mock(side_effect=[False, True])
    two_tube_window.context.dialogs.confirm_replace = confirm_replace
    set_dialog_path(named_path)
    for path in (named_path, sibling_path):
        path.write_bytes(b"mine")

    run_action(qtbot, two_tube_window, table.EXPORTS["straightened"])
    confirm_replace.assert_called_once_with([sibling_path])
    assert named_path.read_bytes() == sibling_path.read_bytes() == b"mine"

    run_action(qtbot, two_tube_window, table.EXPORTS["straightened"])
    assert b"mine" not in (named_path.read_bytes(), sibling_path.read_bytes())


def test_export_shows_mesh_diagnostic(qtbot, monkeypatch, two_tube_window, set_dialog_path, tmp_path):
    diagnostic = Diagnostic(DiagnosticCode.MESH_SELF_INTERSECTION, interval=range(1, 2))
    monkeypatch.setattr(
        "core.export.meshes.meshed_segments.mesh_segment",
        lambda *arguments: replace(mesh_segment(*arguments), diagnostic=diagnostic),
    )
    set_dialog_path(tmp_path / "meshes")
    run_action(qtbot, two_tube_window, table.EXPORTS["stl"])
    assert "passes through itself near section 2" in close_message_box(two_tube_window)
