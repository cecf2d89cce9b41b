"""The scale bar that every calibrated view paints over its image."""

from math import floor, log10

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from app.rendering import colors

_MAX_WIDTH_FRACTION = 0.25
_BAR_HEIGHT_PX = 3
_ROUNDING_TOLERANCE_FACTOR = 1.0001


def round_length_down(max_length: float) -> float:
    """Return the largest length up to `max_length` that is 1, 2 or 5 times a power of ten."""
    power_of_ten = 10.0 ** floor(log10(max_length))
    candidates = [mantissa * power_of_ten for mantissa in (1, 2, 5)]
    return max(length for length in candidates if length <= max_length * _ROUNDING_TOLERANCE_FACTOR)


def paint_scale_bar(painter: QPainter, image_rect: QRectF, um_per_px: float) -> None:
    """Paint a labeled bar in the bottom right corner of `image_rect`, unless the scale or the width is not positive."""
    if not (um_per_px > 0 and image_rect.width() > 0):
        return
    length_um = round_length_down(um_per_px * image_rect.width() * _MAX_WIDTH_FRACTION)
    label = f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"

    font_metrics = painter.fontMetrics()
    bar_rect = QRectF(0, 0, length_um / um_per_px, _BAR_HEIGHT_PX)
    content_width_px = max(bar_rect.width(), font_metrics.horizontalAdvance(label))
    background_rect = QRectF(0, 0, content_width_px + 10, font_metrics.height() + 9)
    background_rect.moveBottomRight(image_rect.bottomRight() - QPointF(3, 3))
    bar_rect.moveCenter(QPointF(background_rect.center().x(), background_rect.bottom() - 5))

    painter.fillRect(background_rect, QColor(*colors.BACKGROUND, 170))
    painter.fillRect(bar_rect, Qt.GlobalColor.white)
    painter.setPen(Qt.GlobalColor.white)
    painter.drawText(background_rect, Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop, label)
