"""Operating the window as a user does."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence
from PySide6.QtWidgets import QMessageBox

LEFT = Qt.MouseButton.LeftButton
Button = QMessageBox.StandardButton


def wait_until_idle(qtbot, window):
    qtbot.waitUntil(lambda: not window.is_busy, timeout=120_000)


def open_path(qtbot, window, path):
    window.context.opening.open_path(path)
    wait_until_idle(qtbot, window)


def run_action(qtbot, window, action):
    """Trigger an entry of `app.actions.table`, and wait for its jobs."""
    window.menus.get_action(action).trigger()
    wait_until_idle(qtbot, window)


def map_to_screen(view, point, plot=None):
    """Convert a complex `point` in the coordinates of `plot` to a position in the view's canvas."""
    scene_point = (plot or view.plot).vb.mapViewToScene(QPointF(point.real, point.imag))
    return view.canvas.mapFromScene(scene_point)


def click_point(qtbot, view, point, plot=None):
    qtbot.wait(5)
    qtbot.mouseClick(view.canvas.viewport(), LEFT, pos=map_to_screen(view, point, plot))


def drag_point(qtbot, view, start, end, plot=None):
    qtbot.wait(20)
    first, *positions = (map_to_screen(view, point, plot) for point in np.linspace(start, end, 4))
    qtbot.mousePress(view.canvas.viewport(), LEFT, pos=first)
    for position in positions:
        qtbot.wait(20)
        qtbot.mouseMove(view.canvas.viewport(), position)
    qtbot.mouseRelease(view.canvas.viewport(), LEFT, pos=positions[-1])
    qtbot.waitUntil(lambda: not view.window().context.display.redraw_scheduler.is_busy)


def draw_contours(qtbot, window, view, contours):
    press_keys(qtbot, window, "O")
    for contour in contours:
        for point in contour:
            click_point(qtbot, view, point)
        press_keys(qtbot, window, "Return")
    wait_until_idle(qtbot, window)


def press_keys(qtbot, window, *keys):
    """Send `keys`, such as "Ctrl+Z", to the widget that has the focus."""
    for key in keys:
        combination = QKeySequence(key)[0]
        qtbot.keyClick(window.focusWidget() or window, combination.key(), combination.keyboardModifiers())


def click_menu_entry(qtbot, menu, text):
    [action] = [action for action in menu.actions() if action.text().replace("&", "").startswith(text)]
    menu.popup(QPoint(100, 100))
    qtbot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    assert not menu.isVisible()


def type_into(qtbot, field, text):
    field.selectAll()
    qtbot.keyClicks(field, text)
    qtbot.keyClick(field, Qt.Key.Key_Return)


def close_message_box(window):
    """Close the one visible message box, and return its text."""
    [box] = [box for box in window.findChildren(QMessageBox) if box.isVisible()]
    text = box.text()
    box.close()
    return text


def capture_pixels(widget):
    """Return the (row, column, RGB) image of `widget`."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def count_pixels(widget, color):
    return int((abs(capture_pixels(widget) - color).max(-1) < 45).sum())


def has_both_borders(widget):
    """Return whether `widget` shows yellow and red lines."""
    red, green, blue = np.moveaxis(capture_pixels(widget), -1, 0)
    is_colored = red > blue + 60
    yellow_count = (is_colored & (green > 0.75 * red)).sum()
    red_count = (is_colored & (green < 0.6 * red)).sum()
    return yellow_count > 100 and red_count > 100
