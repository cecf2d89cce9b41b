"""The Settings tab: the voxel size, the fields of the settings, and presets."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QInputDialog

from app.actions import table
from core.domain.settings import Settings
from tests.app.driver import LEFT, close_message_box, open_path, press_keys, run_action, type_into


def test_search_requires_voxel_size(qtbot, window, stack, tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", stack.image[0])
    open_path(qtbot, window, tmp_path / "plain.tif")
    qtbot.mouseClick(window.sidebar.run_panel.find_button, LEFT)
    assert "voxel size" in close_message_box(window)

    for field, text in zip(window.sidebar.stack_panel.voxel_size_fields, ("1", "0,5", "0.5"), strict=True):
        type_into(qtbot, field, text)
    assert window.context.state.spacing_um == (1, 0.5, 0.5)


def test_voxel_size_rescales_segment_and_must_be_positive(qtbot, project_window):
    state = project_window.context.state
    z_field = project_window.sidebar.stack_panel.voxel_size_fields[0]
    original_surfaces_um = state.selected_segment.get_surfaces()
    type_into(qtbot, z_field, "2")
    assert state.selected_segment.get_surfaces() == pytest.approx(original_surfaces_um * [2, 1, 1])

    type_into(qtbot, z_field, "-1")
    assert "positive" in close_message_box(project_window)
    assert z_field.text() == "2"


def test_preset_is_stored_without_seed_and_offered_in_next_window(
    qtbot, monkeypatch, stack_window, create_window, project
):
    preset_name = "Rat/mesentery <b>é"
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, text: (preset_name, True))
    panel = stack_window.sidebar.settings_panel
    QLocale.setDefault(QLocale("de_DE"))
    type_into(qtbot, panel.fields["smoothness"], "2,5")
    QLocale.setDefault(QLocale.system())
    type_into(qtbot, panel.fields["seed_zyx"], "1,2,3")
    qtbot.mouseClick(panel.save_button, LEFT)

    next_window = create_window()
    next_window.context.state.open(project)
    next_panel = next_window.sidebar.settings_panel
    qtbot.keyClicks(next_panel.preset_box, "R")
    assert next_window.context.state.draft.settings == Settings(smoothness=2.5)
    assert next_panel.preset_box.currentText() == preset_name

    qtbot.mouseClick(next_panel.delete_button, LEFT)
    assert next_panel.preset_box.count() == 0


def test_focused_field_takes_precedence_over_shortcuts(qtbot, stack_window):
    stack_window.sidebar.settings_panel.fields["seed_zyx"].setFocus()
    press_keys(qtbot, stack_window, "1", ",", "2", ".", "5", ",", "3", "Return")
    assert stack_window.context.state.draft.settings.seed_zyx == (1, 2.5, 3)


def test_diffusion_preview_smooths_displayed_plane(qtbot, stack_window):
    image_item = stack_window.stack_view.image
    original_pixels = image_item.image.astype(float)
    run_action(qtbot, stack_window, table.PREVIEW_DIFFUSION)
    assert np.corrcoef(original_pixels.ravel(), image_item.image.ravel())[0, 1] > 0.9
    assert np.diff(image_item.image).std() < 0.6 * np.diff(original_pixels).std()
