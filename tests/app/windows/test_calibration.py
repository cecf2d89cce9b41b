"""Stacks whose calibration needs an answer from the user."""

import numpy as np
import pytest
from PySide6.QtWidgets import QInputDialog

from core.domain.project import Project
from core.domain.stack import Stack
from tests.app.driver import LEFT, close_message_box, open_path
from tests.objectives import write_air_objective_stack

IMAGE = np.ones((6, 16, 18), np.uint8)


def test_search_is_refused_until_sample_medium_is_chosen(qtbot, monkeypatch, window, tmp_path):
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: ("", False))
    open_path(qtbot, window, write_air_objective_stack(tmp_path / "a.ome.tif", IMAGE, (2, 1, 1)))
    window.context.segmentation.find_segment()
    assert "medium" in close_message_box(window)

    monkeypatch.setattr(QInputDialog, "getItem", lambda _parent, _title, _question, items, *_: (items[0], True))
    qtbot.mouseClick(window.sidebar.stack_panel.medium_button, LEFT)
    assert window.context.state.spacing_um == pytest.approx((2 * 1.39, 1, 1), abs=0.004)


def test_omitted_z_step_is_offered_but_not_assumed(window):
    window.context.state.open(Project(Stack(IMAGE[None], (None, 0.5, 0.5), "a.tif", suggested_z_step_um=1)))
    assert window.context.state.spacing_um is None
    assert "probably 1 µm" in window.sidebar.stack_panel.calibration_label.text()
