"""Draws the contours that the user is entering with the contour tool."""

from collections.abc import Callable

import numpy as np

from app.controllers.contour_tool import ContourTool
from app.rendering import colors
from app.views.canvas import Canvas
from core.domain.annotations import interpolate_closed_contour
from core.utils.arrays import Floats, Points
from core.utils.errors import InputError


class ContourPreview:
    """For each border, the clicked points and the closed contour through them."""

    def __init__(self, canvas: Canvas, contour_tool: ContourTool) -> None:
        self._contour_tool = contour_tool
        self._items_by_border = [
            (canvas.add_curve(color, width_px=2.5), canvas.add_markers(color, size_px=8)) for color in colors.BORDERS
        ]

    def draw(self, plane_key: object, to_view_coordinates: Callable[[Floats], Points]) -> None:
        """Draw the tool's points if they were added with a key equal to `plane_key`, and otherwise nothing.

        `to_view_coordinates` maps (point, zyx) stack coordinates in µm to the canvas's data coordinates.
        """
        clicks_by_border = self._contour_tool.borders if plane_key == self._contour_tool.plane else []
        for border, (curve, markers) in enumerate(self._items_by_border):
            if border < len(clicks_by_border) and clicks_by_border[border]:
                points = to_view_coordinates(np.array(clicks_by_border[border]))
                markers.set_positions(points)
                curve.set_polylines(_interpolate_contour_or_none(points))
            else:
                markers.set_positions(None)
                curve.set_polylines(None)


def _interpolate_contour_or_none(points: Points) -> Points | None:
    """Return the closed contour through `points`, or None if they do not define one yet."""
    try:
        return interpolate_closed_contour(points)
    except InputError:
        return None
