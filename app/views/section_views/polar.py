"""The polar view: the current section by angle (x) and radius (y), with the method's intermediate results."""

from typing import override

import numpy as np
import pyqtgraph as pg

from app.controllers.context import AppContext
from app.rendering import colors
from app.views.section_views.base import BaseSectionView
from core.domain.segment import VesselSegment
from core.imaging.reslicing import PolarReslice
from core.utils.arrays import Floats, Pixels

_RAY_STATE_STRIDE = 6
"""A search ray is drawn through every sixth of its states."""
_MAX_EMISSION_ALPHA = 220


class PolarView(BaseSectionView[PolarReslice]):
    """Displays the unrolled section, and optionally the emissions, the search rays and the RBF centers."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(
            "Polar", context, "Each section will show here, unrolled", left="Radius (µm)", bottom="Angle (°)"
        )
        self.canvas.has_scale_bar = False
        self.plot.getAxis("bottom").setTickSpacing(90, 15)
        self.plot.setLimits(xMin=0, xMax=360, yMin=0)

        self.emission_image = pg.ImageItem(levels=(0, 255))
        self.plot.addItem(self.emission_image, ignoreBounds=True)
        self.emission_image.stackBefore(self.reference_curve)
        self.ray_curve = self.canvas.add_curve((*colors.HANDLE, 90), width_px=1)
        self.rbf_center_markers = self.canvas.add_markers(colors.PREVIEW, size_px=3)
        self.rbf_center_markers.setPen(None)

        self._emissions_action = self.menu.add_toggle(
            "Emission map", "Tint where the method takes each border to be likely.", self._on_overlay_toggled
        )
        self._rays_action = self.menu.add_toggle(
            "Normal lines", "The lines across the wall on which the borders are sought.", self._on_overlay_toggled
        )
        self._rbf_centers_action = self.menu.add_toggle(
            "RBF centres",
            "The points on those lines through which each border is interpolated.",
            self._on_overlay_toggled,
        )
        self.build_layout(self.canvas)

    @override
    def _create_reslice(self, segment: VesselSegment) -> PolarReslice:
        return PolarReslice(segment, self._display.section)

    def _on_overlay_toggled(self) -> None:
        actions = (self._emissions_action, self._rays_action, self._rbf_centers_action)
        self._context.inspection.set_emissions_visible(any(action.isChecked() for action in actions))

    @override
    def _draw_inspection(self) -> None:
        super()._draw_inspection()
        result = self._context.inspection.result
        rays = None
        rbf_centers = None
        if result and self.reslice:
            if self._rays_action.isChecked():
                rays = self.reslice.project_lines(result.section.states[..., ::_RAY_STATE_STRIDE])
            if self._rbf_centers_action.isChecked():
                polylines = self.reslice.project_lines(result.section.rbf_centers)
                rbf_centers = polylines[np.isfinite(polylines)]
        self.ray_curve.set_polylines(rays)
        self.rbf_center_markers.set_positions(rbf_centers)
        self._draw_emissions(result.polar_map if result and self._emissions_action.isChecked() else None)

    def _draw_emissions(self, emissions: Floats | None) -> None:
        self.emission_image.setVisible(emissions is not None)
        if emissions is not None and self.emission_image.isVisible():
            self.emission_image.setImage(_colorize_emissions(emissions), autoLevels=False)
            self.emission_image.setRect(self.canvas.get_image_rect())


def _colorize_emissions(emissions: Floats) -> Pixels:
    """Convert (border, row, column) likelihoods to (row, column, RGBA), in the most likely border's color."""
    rgb = np.array(colors.BORDERS)[emissions.argmax(axis=0)]
    alpha = _MAX_EMISSION_ALPHA * np.sqrt(emissions.max(axis=0))
    return np.dstack([rgb, alpha]).astype(np.uint8)
