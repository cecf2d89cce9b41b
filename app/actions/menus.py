"""Building the menu bar from the table of actions, and keeping its actions up to date."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from app.actions import table
from app.actions.table import Action, Menu
from app.controllers.context import AppContext


class Menus(QObject):
    def __init__(
        self,
        menu_bar: QMenuBar,
        context: AppContext,
        window_handlers: Mapping[Action, Callable[[], object]],
        commit_fields: Callable[[], bool],
    ) -> None:
        """`window_handlers` has a handler for each action without `run`.

        A shortcut does not end the editing of a field, so `commit_fields` is called before each action. If it returns
        False, the action is not run.
        """
        super().__init__(menu_bar)
        self._context = context
        self._window_handlers = window_handlers
        self._commit_fields = commit_fields
        self._actions: dict[Action, QAction] = {}
        self._menus: dict[Menu, QMenu] = {}
        for menu in table.MENU_BAR:
            self._add_menu(menu_bar, menu)
        self.get_menu(table.RECENT_MENU).aboutToShow.connect(self._list_recent_projects)
        for signal in (
            context.state.state_changed,
            context.state.undo_stack.indexChanged,
            context.display.section_changed,
            context.display.selection_changed,
            context.jobs.busy_changed,
            context.contour_tool.changed,
            context.training.changed,
            context.comparison.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def get_action(self, action: Action) -> QAction:
        return self._actions[action]

    def get_menu(self, menu: Menu) -> QMenu:
        return self._menus[menu]

    def _add_menu(self, parent: QMenuBar | QMenu, menu: Menu) -> None:
        qt_menu = parent.addMenu(menu.title)
        qt_menu.setToolTipsVisible(menu is not table.RECENT_MENU)
        self._menus[menu] = qt_menu
        for entry in menu.entries:
            match entry:
                case Action():
                    self._add_action(qt_menu, entry)
                case Menu():
                    self._add_menu(qt_menu, entry)
                case None:
                    qt_menu.addSeparator()

    def _add_action(self, menu: QMenu, action: Action) -> None:
        qt_action = menu.addAction(action.text)
        qt_action.setToolTip(action.tooltip)
        qt_action.setCheckable(action.is_checked is not None)
        if isinstance(action.shortcuts, str):
            qt_action.setShortcuts([QKeySequence(keys) for keys in action.shortcuts.split()])
        else:
            qt_action.setShortcuts(action.shortcuts)
        handler = partial(action.run, self._context) if action.run else self._window_handlers[action]
        qt_action.triggered.connect(lambda: self._run_handler(handler))
        self._actions[action] = qt_action

    def _run_handler(self, handler: Callable[[], object]) -> None:
        if self._commit_fields():
            handler()
        self._refresh()

    def _list_recent_projects(self) -> None:
        menu = self.get_menu(table.RECENT_MENU)
        menu.clear()
        for path in self._context.preferences.recent_projects:
            menu.addAction(str(path).replace("&", "&&"), partial(self._context.opening.open_path, path))

    def _refresh(self) -> None:
        context = self._context
        for action, qt_action in self._actions.items():
            qt_action.setEnabled(action.is_enabled(context))
            if action.is_checked:
                qt_action.setChecked(action.is_checked(context))
            if action.get_text_suffix:
                qt_action.setText(f"{action.text} {action.get_text_suffix(context)}")
        can_open_recent = not context.jobs.is_busy and bool(context.preferences.recent_projects)
        self.get_menu(table.RECENT_MENU).setEnabled(can_open_recent)
