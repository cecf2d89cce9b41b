from PySide6.QtCore import QUrl

from tests.app.driver import press_keys


def test_manual_window_opens_on_f1_and_scrolls_to_linked_heading(qtbot, window):
    press_keys(qtbot, window, "F1")
    browser = window.manual_window.browser
    assert window.manual_window.isVisible()
    browser.setSource(QUrl("measurements.md#thickness-and-blur-in-z"))
    assert browser.textCursor().block().text() == "Thickness and blur in z"
    qtbot.waitUntil(lambda: browser.verticalScrollBar().value() > 0)
    window.manual_window.close()
