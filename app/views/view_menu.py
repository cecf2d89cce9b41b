"""The options menu of a view."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QWidget


@dataclass(frozen=True)
class MenuOption:
    text: str
    tooltip: str


@dataclass(frozen=True)
class MenuChoice[T]:
    """A group of mutually exclusive actions, each of which stands for one value."""

    action_by_value: Mapping[T, QAction]

    @property
    def selected_value(self) -> T:
        return next(value for value, action in self.action_by_value.items() if action.isChecked())


class ViewMenu(QMenu):
    """A menu in which every action has a tooltip."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, toolTipsVisible=True)

    def add_command(self, text: str, tooltip: str, on_triggered: Callable[[], object]) -> QAction:
        action = self.addAction(text, on_triggered)
        action.setToolTip(tooltip)
        return action

    def add_toggle(
        self, text: str, tooltip: str, on_toggled: Callable[[], object] | None = None, *, is_checked: bool = False
    ) -> QAction:
        action = self.addAction(text)
        action.setToolTip(tooltip)
        action.setCheckable(True)
        action.setChecked(is_checked)
        if on_toggled:
            action.toggled.connect(lambda _: on_toggled())
        return action

    def add_choice[T](self, options: Mapping[T, MenuOption], on_selected: Callable[[], object]) -> MenuChoice[T]:
        """Add a separator and one exclusive action for each of `options`. The first is selected initially."""
        self.addSeparator()
        group = QActionGroup(self)
        action_by_value = {}
        for index, (value, option) in enumerate(options.items()):
            action = self.add_toggle(option.text, option.tooltip, is_checked=index == 0)
            group.addAction(action)
            action_by_value[value] = action
        group.triggered.connect(lambda _: on_selected())
        return MenuChoice(action_by_value)
