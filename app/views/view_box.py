"""Translates mouse events on a plot into signals. A position is x + 1j * y, in the plot's data coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal

from core.utils.arrays import Floats, Points

HIT_RADIUS_PX = 10
"""The maximum distance from a draggable handle at which a drag moves the handle instead of panning."""


class InteractiveViewBox(pg.ViewBox):  # type: ignore[misc]
    """A view box that reports left-button clicks and the dragging of handles. Any other drag pans or zooms."""

    clicked = Signal(complex)
    double_clicked = Signal(complex)
    dragged = Signal(int, complex)
    """The index of the handle, and the pointer's position."""
    dropped = Signal(int, complex)
    """As `dragged`, when the button is released."""

    def __init__(self, find_handle: Callable[[complex], int | None] | None = None) -> None:
        """`find_handle` returns the index of the draggable handle at a position, or None."""
        super().__init__(enableMenu=False, defaultPadding=0)
        self._find_handle = find_handle
        self._dragged_handle: int | None = None

    def compute_distances_px(self, points: Points, position: complex) -> Floats:
        """Return the screen distance from `position` to each of `points`, which is infinite for NaN."""
        pixel_width, pixel_height = self.viewPixelSize()
        offsets = points - position
        distances_px = np.hypot(offsets.real / pixel_width, offsets.imag / pixel_height)
        return np.nan_to_num(distances_px, nan=np.inf, posinf=np.inf)

    def to_data_coordinates(self, scene_position: QPointF) -> complex:
        return complex(*self.mapSceneToView(scene_position).toTuple())

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            signal = self.double_clicked if event.double() else self.clicked
            signal.emit(self.to_data_coordinates(event.scenePos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.isStart():
            self._dragged_handle = None
            if self._find_handle and event.button() == Qt.MouseButton.LeftButton:
                self._dragged_handle = self._find_handle(self.to_data_coordinates(event.buttonDownScenePos()))
        if self._dragged_handle is None:
            super().mouseDragEvent(event, axis)
            return
        event.accept()
        signal = self.dropped if event.isFinish() else self.dragged
        signal.emit(self._dragged_handle, self.to_data_coordinates(event.scenePos()))
