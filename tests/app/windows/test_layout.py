"""The window's docks, its minimum size and its tooltips."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QComboBox, QLineEdit, QMenu, QScrollBar, QTabBar

from app.actions import table
from tests.app.driver import click_menu_entry


def is_internal_widget(widget):
    """Return whether Qt has created `widget` as a part of another widget."""
    has_compound_parent = isinstance(widget.parent(), QLineEdit | QTabBar)
    return bool(widget.objectName()) or isinstance(widget, QScrollBar) or has_compound_parent


def test_dock_layout_is_restored_in_next_window_and_can_be_reset(qtbot, project_window, create_window, project):
    panel_dock, _, scene_dock, *_ = project_window.dock_layout.docks
    scene_dock.toggleViewAction().trigger()
    project_window.dock_layout.resizeDocks([panel_dock], [450], Qt.Orientation.Horizontal)
    qtbot.wait(20)
    panel_width = panel_dock.width()
    assert panel_width > 400
    assert project_window.close()

    next_window = create_window()
    next_window.context.state.open(project)
    qtbot.wait(20)
    next_panel_dock = next_window.dock_layout.docks[0]
    assert next_panel_dock.width() == panel_width
    assert not next_window.scene_view.isVisible()

    click_menu_entry(qtbot, next_window.menus.get_menu(table.VIEW_MENU), "Reset the layout")
    qtbot.waitUntil(lambda: next_window.scene_view.isVisible() and next_panel_dock.width() < 400)


def test_maximized_view_is_restored_to_its_size(qtbot, project_window):
    view = project_window.section_view
    qtbot.wait(20)
    original_size = view.size()
    click_menu_entry(qtbot, view.menu, "Fill the window")
    qtbot.waitUntil(lambda: view.width() > 900)
    click_menu_entry(qtbot, view.menu, "Fill the window")
    qtbot.waitUntil(lambda: view.size() == original_size)


def test_minimum_size_fits_small_screen(project_window):
    assert project_window.minimumSizeHint().width() < 1200
    assert project_window.minimumSizeHint().height() < 660


def test_every_control_and_action_has_tooltip(project_window):
    controls = [
        widget
        for widget_type in (QAbstractButton, QAbstractSlider, QComboBox, QLineEdit)
        for widget in project_window.findChildren(widget_type)
        if not is_internal_widget(widget)
    ]
    assert len(controls) > 60
    assert [widget for widget in controls if not widget.toolTip()] == []

    actions = [action for menu in project_window.findChildren(QMenu) for action in menu.actions()]
    commands = [action for action in actions if action.text() and not action.menu()]
    # Qt's default tooltip is the action's text, which has no period.
    assert [action.text() for action in commands if not action.toolTip().endswith(".")] == []
