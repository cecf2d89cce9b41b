import configparser
import sys

from app.system.directories import get_data_directory
from tests.app.driver import LEFT, wait_until_idle


def test_frozen_app_offers_desktop_entry_until_installed(qtbot, monkeypatch, create_window):
    assert not create_window().welcome_page.desktop_button.isVisible()
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", '/é 100%/$a "b"/Start VesselWall')
    window = create_window()
    qtbot.mouseClick(window.welcome_page.desktop_button, LEFT)
    wait_until_idle(qtbot, window)

    entry = configparser.RawConfigParser()
    entry.read(get_data_directory().parent / "applications" / "vesselwall.desktop")
    assert entry["Desktop Entry"]["Exec"] == r'"/é 100%%/\\$a \\"b\\"/Start VesselWall" %f'
    assert "image/x-czi" in entry["Desktop Entry"]["MimeType"]
    assert not window.welcome_page.desktop_button.isVisible()
    assert not create_window().welcome_page.desktop_button.isVisible()
