"""The pyqtgraph items that draw polylines and markers. A point is the complex number x + 1j * y."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from app.rendering.colors import Color
from core.utils.arrays import Bools, Points

DEFAULT_LINE_WIDTH_PX = 1.5


class CurveItem(pg.PlotCurveItem):  # type: ignore[misc]
    """Polylines with a width in logical pixels."""

    def __init__(
        self, color: Color, style: Qt.PenStyle = Qt.PenStyle.SolidLine, width_px: float = DEFAULT_LINE_WIDTH_PX
    ) -> None:
        super().__init__(pen=pg.mkPen(color, width=width_px, style=style))
        self._width_px = width_px
        # Qt strokes a long, wide path slowly, and separate line segments quickly. A dash pattern needs the whole path.
        self.setSegmentedLineMode("on" if style == Qt.PenStyle.SolidLine else "off")

    def set_polylines(self, points: Points | None, connection_mask: Bools | None = None) -> None:
        """Draw the flattened `points`, in which NaN separates polylines, or nothing if `points` is None.

        Where `connection_mask` is false, a point is not connected to the next one.
        """
        if points is None or not points.size:
            if self.xData is not None and len(self.xData):
                self.setData([], [])
            return
        points = points.ravel()
        is_connected = np.isfinite(points + np.roll(points, -1))
        if connection_mask is not None:
            is_connected = is_connected & connection_mask
        self.setData(np.nan_to_num(points.real), np.nan_to_num(points.imag), connect=is_connected)

    def paint(self, painter: QPainter, *arguments: object) -> None:
        # Qt measures the pen's width in device pixels, which would give hairlines on high-DPI screens and in figures.
        self.opts["pen"].setWidthF(self._width_px * painter.device().devicePixelRatioF())
        super().paint(painter, *arguments)


class MarkerItem(pg.ScatterPlotItem):  # type: ignore[misc]
    """Markers of one color, size and symbol, with a black outline."""

    def __init__(self, color: Color, size_px: int, symbol: str) -> None:
        super().__init__(size=size_px, pen="k", brush=color, symbol=symbol)

    def set_positions(self, points: Points | None) -> None:
        """Draw a marker at each of `points`, or none if it is None."""
        if points is not None and points.size:
            self.setData(points.real.ravel(), points.imag.ravel())
        elif len(self.data):
            self.clear()

    def paint(self, *arguments: object) -> None:
        # pyqtgraph takes nearly as long to paint an empty item as one with a few markers.
        if len(self.data):
            super().paint(*arguments)
