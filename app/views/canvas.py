"""The widget that the 2D views draw on: an image with overlays, a caption, a scale bar and keyboard control."""

from typing import override

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QPainter

from app.rendering import colors
from app.views.plot_items import DEFAULT_LINE_WIDTH_PX, CurveItem, MarkerItem
from app.views.scale_bar import paint_scale_bar
from app.views.view_box import InteractiveViewBox

_DIRECTION_BY_KEY = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}
_RANGE_FACTOR_BY_KEY = {Qt.Key.Key_Plus: 0.8, Qt.Key.Key_Equal: 0.8, Qt.Key.Key_Minus: 1.25}
"""The factor by which a key scales the visible range."""
_CROSSHAIR_STEP_PX = 6
_CROSSHAIR_FINE_STEP_PX = 1
"""The step while Shift is held."""
_CROSSHAIR_RADIUS_PX = 9

pg.setConfigOptions(imageAxisOrder="row-major", background=colors.BACKGROUND, foreground=colors.TEXT, antialias=True)


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """A plot of one image. The arrow keys move a crosshair, Space clicks at it, + and - zoom, and 0 fits the image."""

    def __init__(self, view_box: InteractiveViewBox, **axis_labels: str) -> None:
        """`axis_labels` may have the keys `left` and `bottom`. An axis without a label is hidden."""
        super().__init__()
        self.ci.setContentsMargins(2, 2, 2, 2)
        self.plot = self.addPlot(viewBox=view_box, enableMenu=False, labels=axis_labels)
        self.plot.hideButtons()
        for side in ("left", "bottom"):
            if side not in axis_labels:
                self.plot.hideAxis(side)
        self.image = pg.ImageItem(levels=(0, 1), autoDownsample=True)
        self.plot.addItem(self.image)
        self.has_scale_bar = True
        """Whether to paint a scale bar, which requires x to be in µm."""
        self.caption = ""
        """Text in the image's top left corner."""
        self.placeholder = ""
        """Text that replaces the whole plot, unless it is empty."""
        self._view_box = view_box
        self._crosshair: QPointF | None = None
        """The crosshair's position in scene coordinates, or None while it is hidden."""
        view_box.sigRangeChanged.connect(lambda *_: self.viewport().update())

    def add_curve(
        self, color: colors.Color, style: Qt.PenStyle = Qt.PenStyle.SolidLine, width_px: float = DEFAULT_LINE_WIDTH_PX
    ) -> CurveItem:
        curve = CurveItem(color, style, width_px)
        self.plot.addItem(curve, ignoreBounds=True)
        return curve

    def add_markers(self, color: colors.Color = colors.HANDLE, size_px: int = 9, symbol: str = "o") -> MarkerItem:
        markers = MarkerItem(color, size_px, symbol)
        self.plot.addItem(markers, ignoreBounds=True)
        return markers

    def set_text(self, *, caption: str = "", placeholder: str = "") -> None:
        """Set both texts. One that is omitted is cleared."""
        if (caption, placeholder) != (self.caption, self.placeholder):
            self.caption = caption
            self.placeholder = placeholder
            self.ci.setOpacity(0 if placeholder else 1)
            self.viewport().update()

    def get_image_rect(self) -> QRectF:
        """Return the image's bounds in data coordinates."""
        return self.image.mapRectToView(self.image.boundingRect())

    def is_on_image(self, position: complex) -> bool:
        """Return whether the image is displayed and contains `position`, which is in data coordinates."""
        return not self.placeholder and self.get_image_rect().contains(position.real, position.imag)

    def drawForeground(self, painter: QPainter, exposed_rect: QRectF) -> None:  # noqa: N802
        painter.setPen(QColor(*colors.TEXT))
        if self.placeholder:
            self._paint_placeholder(painter, exposed_rect)
            return
        plot_rect = self._view_box.sceneBoundingRect()
        if self.caption:
            self._paint_caption(painter, plot_rect)
        if self.has_scale_bar:
            um_per_px, _ = self._view_box.viewPixelSize()
            paint_scale_bar(painter, plot_rect, um_per_px)
        if self._crosshair is not None:
            painter.setPen(QColor(*colors.HANDLE))
            for offset in (QPointF(_CROSSHAIR_RADIUS_PX, 0), QPointF(0, _CROSSHAIR_RADIUS_PX)):
                painter.drawLine(self._crosshair - offset, self._crosshair + offset)

    def _paint_placeholder(self, painter: QPainter, exposed_rect: QRectF) -> None:
        painter.fillRect(exposed_rect, QColor(*colors.BACKGROUND))
        text_rect = self.mapToScene(self.rect().adjusted(20, 0, -20, 0)).boundingRect()
        painter.drawText(text_rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.placeholder)

    def _paint_caption(self, painter: QPainter, plot_rect: QRectF) -> None:
        flags = Qt.AlignmentFlag.AlignLeft | Qt.TextFlag.TextWordWrap
        text_rect = painter.boundingRect(plot_rect.adjusted(6, 4, -6, 0), flags, self.caption)
        painter.fillRect(text_rect.adjusted(-3, -1, 3, 1), QColor(*colors.BACKGROUND, 190))
        painter.drawText(text_rect, flags, self.caption)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in _DIRECTION_BY_KEY:
            is_fine_step = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            step_px = _CROSSHAIR_FINE_STEP_PX if is_fine_step else _CROSSHAIR_STEP_PX
            self._move_crosshair(_DIRECTION_BY_KEY[key] * step_px)
        elif key == Qt.Key.Key_Space and self._crosshair is not None:
            self._view_box.clicked.emit(self._view_box.to_data_coordinates(self._crosshair))
        elif key in _RANGE_FACTOR_BY_KEY:
            self._scale_range(_RANGE_FACTOR_BY_KEY[key])
        elif key == Qt.Key.Key_0:
            self._view_box.enableAutoRange()
        else:
            event.ignore()
        self.viewport().update()

    def _move_crosshair(self, offset_px: QPointF) -> None:
        """Move the crosshair within the plot, or show it at the center if it is hidden."""
        plot_rect = self._view_box.sceneBoundingRect()
        position = plot_rect.center() if self._crosshair is None else self._crosshair + offset_px
        if plot_rect.contains(position):
            self._crosshair = position

    def _scale_range(self, factor: float) -> None:
        """Scale the visible range about the crosshair, or about the center if it is hidden."""
        scene_center = self._crosshair or self._view_box.sceneBoundingRect().center()
        self._view_box.scaleBy((factor, factor), self._view_box.mapSceneToView(scene_center))

    @override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._crosshair = None
        self.viewport().update()
        super().focusOutEvent(event)
