"""The 3D view's widget: it queues commands for the renderer, displays the frames, and handles mouse and key input."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from app.jobs.queue import BACKGROUND, JobQueue
from app.rendering import colors
from app.rendering.commands import MoveCamera, PickPoint, ResizeViewport, SceneCommand
from app.rendering.frame import RenderedFrame
from app.rendering.renderer import Renderer
from app.views.frame_painting import paint_frame

_MOTION_BY_KEY = {
    Qt.Key.Key_Left: MoveCamera(right_deg=-10),
    Qt.Key.Key_Right: MoveCamera(right_deg=10),
    Qt.Key.Key_Up: MoveCamera(down_deg=-10),
    Qt.Key.Key_Down: MoveCamera(down_deg=10),
    Qt.Key.Key_Plus: MoveCamera(zoom_factor=1.25),
    Qt.Key.Key_Equal: MoveCamera(zoom_factor=1.25),
    Qt.Key.Key_Minus: MoveCamera(zoom_factor=0.8),
}
_ROTATION_DEG_PER_PX = 0.4
_ZOOM_FACTOR_PER_WHEEL_UNIT = 1.001
_DRAG_THRESHOLD_PX = 4
"""A press and release that are closer than this, in Manhattan distance, are a click."""


@dataclass(frozen=True)
class _FigureRequest:
    scale: int
    on_rendered: Callable[[QImage], None]


class SceneCanvas(QWidget):
    """Renders one frame at a time on a background thread. Commands that arrive meanwhile go into the next frame."""

    point_picked = Signal(object)
    """The z, y, x position in µm of the wall point that was clicked."""
    camera_reset_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Drag to turn, scroll to zoom, click to go to a section, and double-click to reset.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.renderer = Renderer()
        self.legend_title = ""
        self._frame: RenderedFrame | None = None
        self._placeholder = ""
        self._error_message = ""
        """Once this is set, no further frame is rendered."""

        self._pending_factories: dict[type[SceneCommand], Callable[[], SceneCommand]] = {}
        self._pending_motion = MoveCamera()
        self._pending_figure: _FigureRequest | None = None
        self._press_position: QPointF | None = None
        self._last_pointer_position = QPointF()

        self._jobs = JobQueue(self)
        self._jobs.failed.connect(self._on_render_failed)
        self._render_timer = QTimer(self, singleShot=True)
        self._render_timer.timeout.connect(self._start_render_job)

    @property
    def message(self) -> str:
        """The text that is displayed instead of a frame, or an empty string if a frame is displayed."""
        startup_message = "" if self._frame else "Starting the 3D view…"
        return self._error_message or self._placeholder or startup_message

    @property
    def is_busy(self) -> bool:
        """Whether a frame is being rendered or is scheduled."""
        return self._jobs.is_busy or self._render_timer.isActive()

    def set_placeholder(self, text: str) -> None:
        """Display `text` instead of the scene, and suspend rendering until it is set to an empty string."""
        self._placeholder = text
        if text:
            self._frame = None
        self.update()

    def submit(self, command: SceneCommand) -> None:
        """Queue `command` for the next frame. It replaces a pending command of the same type."""
        self.submit_deferred(type(command), lambda: command)

    def submit_deferred[T: SceneCommand](self, command_type: type[T], create_command: Callable[[], T]) -> None:
        """As `submit`, for a command that is slow to create. `create_command` is called off the GUI thread."""
        self._pending_factories[command_type] = create_command
        self._render_timer.start()

    def request_figure(self, scale: int, on_rendered: Callable[[QImage], None]) -> None:
        """Render the next frame at `scale` times the widget's size, and pass its image to `on_rendered`."""
        self._pending_figure = _FigureRequest(scale, on_rendered)
        self._render_timer.start()

    def shutdown(self) -> None:
        """Stop the rendering process permanently, without waiting for the current frame."""
        self._error_message = "Closed"
        if self.renderer.process and self._jobs.is_busy:
            self.renderer.process.kill()
        self._jobs.wait()
        self.renderer.stop()

    def _move_camera(self, motion: MoveCamera) -> None:
        # Motions are relative, so a new one must add to the pending one instead of replacing it.
        self._pending_motion = self._pending_motion.combine(motion)
        self.submit(self._pending_motion)

    def _start_render_job(self) -> None:
        if self._jobs.is_busy or self._error_message or self._placeholder or not self.isVisible():
            return
        factories = list(self._pending_factories.values())
        figure = self._pending_figure
        self._pending_factories = {}
        self._pending_figure = None
        self._pending_motion = MoveCamera()
        size = self.size() * (figure.scale if figure else self.devicePixelRatioF())
        resize_command = ResizeViewport(size.width(), size.height())

        def render_frame(_progress: object) -> RenderedFrame:
            commands = [create_command() for create_command in factories]
            return self.renderer.render_frame([*commands, resize_command])

        self._jobs.submit(BACKGROUND, render_frame, lambda frame: self._on_frame_rendered(frame, figure))

    def _on_frame_rendered(self, frame: RenderedFrame, figure: _FigureRequest | None) -> None:
        self._frame = frame
        if frame.picked_point_um is not None:
            self.point_picked.emit(frame.picked_point_um)
        if figure:
            figure.on_rendered(self._create_figure_image(frame, figure.scale))
        # After a figure, another frame restores the viewport to the widget's size.
        if self._pending_factories or self._pending_figure or figure:
            self._render_timer.start()
        self.update()

    def _on_render_failed(self, error: Exception) -> None:
        # `shutdown` sets a message before it kills the process, which is not a failure.
        if not self._error_message:
            logging.getLogger(__name__).error("The 3D view failed", exc_info=error)
            self._error_message = str(error)
        self.update()

    def _create_figure_image(self, frame: RenderedFrame, scale: int) -> QImage:
        height_px, width_px, _ = frame.pixels.shape
        image = QImage(width_px, height_px, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(scale)
        with QPainter(image) as painter:
            paint_frame(painter, QRectF(self.rect()), frame, self.legend_title)
        return image

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(*colors.BACKGROUND))
            if self._frame and not self.message:
                paint_frame(painter, QRectF(self.rect()), self._frame, self.legend_title)
            else:
                painter.setPen(QColor(*colors.TEXT))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._render_timer.start()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._render_timer.start()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position = event.position()
        self._last_pointer_position = event.position()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        rotation_deg = (event.position() - self._last_pointer_position) * _ROTATION_DEG_PER_PX
        self._last_pointer_position = event.position()
        self._move_camera(MoveCamera(right_deg=rotation_deg.x(), down_deg=rotation_deg.y()))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self._press_position is None:
            return
        if (event.position() - self._press_position).manhattanLength() < _DRAG_THRESHOLD_PX:
            device_position = event.position() * self.devicePixelRatioF()
            self.submit(PickPoint(column=device_position.x(), row=device_position.y()))

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        # The release that follows must not pick a point.
        self._press_position = None
        self.camera_reset_requested.emit()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        self._move_camera(MoveCamera(zoom_factor=_ZOOM_FACTOR_PER_WHEEL_UNIT ** event.angleDelta().y()))

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in _MOTION_BY_KEY:
            self._move_camera(_MOTION_BY_KEY[key])
        elif key == Qt.Key.Key_0:
            self.camera_reset_requested.emit()
        else:
            event.ignore()
