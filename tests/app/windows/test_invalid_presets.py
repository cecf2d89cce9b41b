import json

import pytest
from PySide6.QtCore import QSettings

from app.system.directories import get_data_directory
from tests.app.driver import close_message_box


@pytest.mark.parametrize("values", [{"future_setting": 1}, {"smoothness": "high"}, {"method": "future"}, [1]])
def test_window_opens_and_names_invalid_preset(qtbot, create_window, values):
    store = QSettings(str(get_data_directory() / "preferences.ini"), QSettings.Format.IniFormat)
    store.setValue("presets", json.dumps({"Mesentery": values, "Smooth": {"smoothness": 2}}))
    store.sync()

    window = create_window()
    qtbot.waitUntil(lambda: "Mesentery" in window.statusBar().currentMessage())
    panel = window.sidebar.settings_panel
    panel.preset_box.setCurrentText("Mesentery")
    panel.preset_box.textActivated.emit("Mesentery")
    assert "Mesentery" in close_message_box(window)
    assert window.context.preferences.preset_names == ["Mesentery", "Smooth"]

    panel.delete_button.click()
    assert window.context.preferences.preset_names == ["Smooth"]
    assert window.context.preferences.get_preset("Smooth").smoothness == 2
