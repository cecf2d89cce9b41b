"""The docks of the panels and the views: their default arrangement, its persistence, and maximizing one view."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QWidget

from app.state.preferences import Preferences
from app.views.base_view import BaseView

_HORIZONTAL = Qt.Orientation.Horizontal
_VERTICAL = Qt.Orientation.Vertical
_DOCK_FEATURES = QDockWidget.DockWidgetFeature.DockWidgetMovable | QDockWidget.DockWidgetFeature.DockWidgetClosable

_LAYOUT_KEY = "six views"
"""The layout's key in the preferences. Change it with the set of views, so that an incompatible layout is ignored."""
_WIDTH_FRACTIONS = (0.6, 0.4, 0.31, 0.29, 0.4)
"""The default widths of the first five views, as fractions of the width beside the panels."""
_HEIGHT_FRACTIONS = (0.46, 0.54)
"""The default heights of the upper and the lower row."""


class DockLayout(QMainWindow):
    """A widget with one dock for the panels and one for each view."""

    def __init__(self, panels: QWidget, views: Sequence[BaseView], preferences: Preferences) -> None:
        """`views` are the stack and 3D views (upper row), then the section, polar, longitudinal and map views."""
        super().__init__(flags=Qt.WindowType.Widget, dockNestingEnabled=True)
        self._preferences = preferences
        self._has_been_shown = False
        self._unmaximized_layout: QByteArray | None = None
        """The layout to restore. It is None unless a view is maximized."""
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._panel_dock = self._create_dock("Panels", panels, title_bar=QWidget())
        self._dock_by_view = {view: self._create_view_dock(view) for view in views}
        self.docks = [self._panel_dock, *self._dock_by_view.values()]
        self._reset_layout()

    def _create_dock(self, title: str, content: QWidget, title_bar: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self, features=_DOCK_FEATURES)
        dock.setObjectName(title)
        dock.setWidget(content)
        dock.setTitleBarWidget(title_bar)
        dock.toggleViewAction().setToolTip("Show or hide this part of the window.")
        return dock

    def _create_view_dock(self, view: BaseView) -> QDockWidget:
        dock = self._create_dock(view.title, view, view.title_bar)
        dock.visibilityChanged.connect(view.visibility_changed)
        view.maximize_action.triggered.connect(lambda is_checked: self.set_maximized_view(view if is_checked else None))
        return dock

    def populate_menu(self, menu: QMenu) -> None:
        """Add each view's submenu, the docks' visibility toggles and the reset action to `menu`."""
        for number, view in enumerate(self._dock_by_view, 1):
            view.menu.setTitle(f"&{number} {view.title}")
            menu.addMenu(view.menu)
        menu.addSeparator()
        menu.addMenu("&Show").addActions([dock.toggleViewAction() for dock in self.docks])
        self._reset_action = menu.addAction("&Reset the layout", self._reset_layout)
        self._reset_action.setToolTip("Put every view back in its first place.")

    def save_layout(self) -> None:
        """Save the unmaximized layout to the preferences, unless this widget has never been shown."""
        if self._has_been_shown:
            self._preferences.set_layout(_LAYOUT_KEY, self._unmaximized_layout or self.saveState())

    def set_maximized_view(self, maximized_view: BaseView | None) -> None:
        """Hide all views but `maximized_view`, or restore the previous layout if it is None. The panels stay."""
        if self._unmaximized_layout:
            self.restoreState(self._unmaximized_layout)
        self._unmaximized_layout = self.saveState() if maximized_view else None
        for view, dock in self._dock_by_view.items():
            view.maximize_action.setChecked(view is maximized_view)
            if maximized_view:
                dock.setVisible(view is maximized_view)
        if maximized_view:
            self.resizeDocks([self._panel_dock, self._dock_by_view[maximized_view]], [1, self.width()], _HORIZONTAL)

    def _reset_layout(self) -> None:
        panels, stack, scene, section, polar, longitudinal, wall_map = self.docks
        self.set_maximized_view(None)
        for dock in self.docks:
            self.removeDockWidget(dock)
        self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, panels)
        panels.show()
        for existing_dock, new_dock, orientation in (
            (panels, stack, _HORIZONTAL),
            (stack, section, _VERTICAL),
            (stack, scene, _HORIZONTAL),
            (section, polar, _HORIZONTAL),
            (polar, longitudinal, _HORIZONTAL),
        ):
            self.splitDockWidget(existing_dock, new_dock, orientation)
            new_dock.show()
        self.tabifyDockWidget(longitudinal, wall_map)
        wall_map.show()
        longitudinal.raise_()

        panel_width = panels.minimumSizeHint().width()
        available_width = self.width() - panel_width
        view_widths = [round(fraction * available_width) for fraction in _WIDTH_FRACTIONS]
        self.resizeDocks([panels, stack, scene, section, polar, longitudinal], [panel_width, *view_widths], _HORIZONTAL)
        row_heights = [round(fraction * self.height()) for fraction in _HEIGHT_FRACTIONS]
        self.resizeDocks([stack, section], row_heights, _VERTICAL)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        # The docks' sizes depend on this widget's size, which is not known before it is first shown.
        if not self._has_been_shown:
            self._has_been_shown = True
            if not self.restoreState(self._preferences.get_layout(_LAYOUT_KEY)):
                self._reset_layout()
