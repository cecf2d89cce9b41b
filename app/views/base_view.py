"""The base class of the views: a title bar with controls, an options menu, and export as a figure."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, Qt, Signal
from PySide6.QtGui import QImage, QImageWriter, QRegion
from PySide6.QtWidgets import QApplication, QHBoxLayout, QLabel, QSlider, QToolButton, QVBoxLayout, QWidget

from app.controllers.context import AppContext
from app.jobs.queue import WRITE_FILE
from app.views.view_menu import ViewMenu
from app.widgets.controls import set_tooltip
from core.io.atomic import write_atomically
from core.utils.errors import OutputError

FIGURE_SCALE = 3
"""The ratio of an exported figure's size to the view's size on the screen."""
_SLIDER_STRETCH = 10


def create_slider(tooltip: str) -> QSlider:
    """Return a horizontal slider for a title bar."""
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setToolTip(tooltip)
    slider.setMinimumWidth(50)
    return slider


class BaseView(QWidget):
    """A dockable view. A subclass adds its actions to `menu`, and then calls `build_layout` once."""

    visibility_changed = Signal(bool)
    """Emitted when the view's dock is shown or hidden, which includes being covered by another tab."""

    def __init__(self, title: str, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._state = context.state
        self._display = context.display
        self.title = title
        self.title_bar = QWidget()
        """Not a child of the view: the view's dock uses it as its title bar."""
        self.menu = ViewMenu(self)
        self.setMinimumSize(200, 150)

    def build_layout(self, content: QWidget, *title_bar_widgets: QWidget) -> None:
        """Fill the view with `content` and the title bar with `title_bar_widgets`, and add the common actions."""
        self._content = content
        content.setAccessibleName(self.title)
        self._add_common_actions()
        self._build_title_bar(title_bar_widgets)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(content)

    def _add_common_actions(self) -> None:
        self.menu.addSeparator()
        self.maximize_action = self.menu.add_toggle("Fill the window", "Hide the other views for now.")
        self.copy_action = self.menu.add_command(
            "Copy as a figure", "Put this view on the clipboard, with its scale.", self._copy_figure
        )
        self.save_action = self.menu.add_command(
            "Save as a figure…", "Write this view as a PNG file, with its scale.", self._save_figure
        )
        self._context.jobs.busy_changed.connect(self._update_save_action)
        self._state.opened.connect(self._update_save_action)
        self._update_save_action()

    def _build_title_bar(self, widgets: tuple[QWidget, ...]) -> None:
        options_button = QToolButton(autoRaise=True, popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        options_button.setText("Options")
        options_button.setToolTip("What this view shows, and saving it as a figure.")
        options_button.setMenu(self.menu)

        layout = QHBoxLayout(self.title_bar)
        layout.setContentsMargins(4, 2, 0, 2)
        layout.addWidget(set_tooltip(QLabel(f"<b>{self.title}</b>"), "Drag this heading to move the view."))
        for widget in widgets:
            layout.addWidget(widget, stretch=_SLIDER_STRETCH if isinstance(widget, QSlider) else 0)
        has_slider = any(isinstance(widget, QSlider) for widget in widgets)
        layout.addStretch(0 if has_slider else 1)
        layout.addWidget(options_button)

    def render_figure(self, on_rendered: Callable[[QImage], None]) -> None:
        """Render the view at `FIGURE_SCALE`, and pass the image to `on_rendered`, possibly asynchronously."""
        region = self._get_figure_region()
        image = QImage(region.boundingRect().size() * FIGURE_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(FIGURE_SCALE)
        # pyqtgraph's widgets override `render` with QGraphicsView's, which has another signature.
        QWidget.render(self._content, image, QPoint(), region)
        on_rendered(image)

    def _get_figure_region(self) -> QRegion:
        """Return the part of the content widget that a figure includes."""
        return QRegion(self._content.rect())

    def _update_save_action(self) -> None:
        self.save_action.setEnabled(self._state.is_open and not self._context.jobs.is_busy)

    def _copy_figure(self) -> None:
        self.render_figure(QApplication.clipboard().setImage)
        self._context.notifier.show_status(f"Copied the {self.title} view")

    def _save_figure(self) -> None:
        context = self._context
        stack = self._state.stack
        path = context.dialogs.choose_save_path("Save the figure", "PNG image", stack, f" {self.title.lower()}.png")
        if not path:
            return
        if stack.has_source_path(path):
            context.notifier.show_error(OutputError(f"{path.name} is the stack itself. Choose another name."))
            return

        def on_rendered(image: QImage) -> None:
            context.jobs.submit(
                WRITE_FILE, lambda _: _write_png(image, path), lambda _: context.notifier.show_status(f"Saved {path}")
            )

        self.render_figure(on_rendered)


def _write_png(image: QImage, path: Path) -> None:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.data().data())
