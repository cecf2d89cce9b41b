"""Paints a rendered frame of the 3D view, with its scale bar, axes and legend."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from app.rendering import colors
from app.rendering.frame import RenderedFrame
from app.views.color_map import get_color_map
from app.views.scale_bar import paint_scale_bar
from core.utils.arrays import Floats, Pixels
from core.utils.formatting import format_number

_AXES_MARGIN_PX = 38
_AXIS_LENGTH_PX = 22
_AXIS_LABEL_DISTANCE_PX = 30
_LEGEND_MARGIN_PX = 8
_LEGEND_BAR_SIZE_PX = (130, 8)


def paint_frame(painter: QPainter, target_rect: QRectF, frame: RenderedFrame, legend_title: str) -> None:
    """Paint `frame` centered in `target_rect` and scaled to its height. Plain walls have no legend."""
    _paint_pixels(painter, target_rect, frame.pixels)
    paint_scale_bar(painter, target_rect, frame.height_um / target_rect.height())
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(*colors.TEXT))
    _paint_axes(painter, target_rect, frame.screen_axes)
    if frame.value_range:
        _paint_legend(painter, legend_title, frame.value_range)


def _paint_pixels(painter: QPainter, target_rect: QRectF, pixels: Pixels) -> None:
    height_px, width_px, bytes_per_pixel = pixels.shape
    image = QImage(pixels.data, width_px, height_px, bytes_per_pixel * width_px, QImage.Format.Format_RGB888)
    image_rect = QRectF(0, 0, target_rect.height() * width_px / height_px, target_rect.height())
    image_rect.moveCenter(target_rect.center())
    painter.drawImage(image_rect, image)


def _paint_axes(painter: QPainter, target_rect: QRectF, screen_axes: Floats) -> None:
    origin = target_rect.bottomLeft() + QPointF(_AXES_MARGIN_PX, -_AXES_MARGIN_PX)
    center_to_baseline = QPointF(-3, 4)
    for axis_name, (right, down) in zip("xyz", screen_axes.tolist(), strict=True):
        direction = QPointF(right, down)
        painter.drawLine(origin, origin + direction * _AXIS_LENGTH_PX)
        painter.drawText(origin + direction * _AXIS_LABEL_DISTANCE_PX + center_to_baseline, axis_name)


def _paint_legend(painter: QPainter, title: str, value_range: tuple[float, float]) -> None:
    line_height_px = painter.fontMetrics().height()
    bar_rect = QRectF(_LEGEND_MARGIN_PX, line_height_px + 6, *_LEGEND_BAR_SIZE_PX)
    painter.fillRect(bar_rect, get_color_map().getGradient(bar_rect.topLeft(), bar_rect.topRight()))
    painter.drawText(QPointF(_LEGEND_MARGIN_PX, line_height_px), title)
    label_rect = bar_rect.adjusted(0, 10, 0, line_height_px + 4)
    low, high = value_range
    painter.drawText(label_rect, Qt.AlignmentFlag.AlignLeft, format_number(low, 3))
    painter.drawText(label_rect, Qt.AlignmentFlag.AlignRight, format_number(high, 3))
