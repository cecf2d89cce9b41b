"""The plots of per-section measurements below the longitudinal view's image, and the shading of sections in them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg

from app.rendering.colors import Color
from app.views.plot_items import CurveItem
from core.imaging.reslicing import LongitudinalReslice, append_nan_separator
from core.measurement.sections import find_runs
from core.utils.arrays import Bools, Floats

# The margins of the y range, as fractions of the values' span. The upper one leaves room for the title.
_BOTTOM_MARGIN = 0.3
_TOP_MARGIN = 0.9
# These two give constant values a nonzero span.
_MIN_RELATIVE_SPAN = 0.02
_MIN_ABSOLUTE_SPAN = 1e-9


@dataclass(frozen=True)
class PlotDefinition:
    title: str
    color_by_column: Mapping[str, Color]
    """The columns of `measure_sections` to plot."""
    fixed_range: tuple[float, float] | None = None
    """The range of the y axis. If it is None, the axis fits the values."""


class MeasurementPlot:
    """Draws the title and the curves of `definition` in `plot`, against the distance along the vessel."""

    def __init__(self, plot: pg.PlotItem, definition: PlotDefinition) -> None:
        self._plot = plot
        self._definition = definition
        self._title_label = pg.LabelItem(definition.title, size="8pt", justify="left", parent=plot.vb)
        self._curves = [CurveItem(color, width_px=1) for color in definition.color_by_column.values()]
        for curve in self._curves:
            plot.addItem(curve, ignoreBounds=True)

    def draw(self, distances_um: Floats, measurements: Mapping[str, Floats]) -> None:
        """Plot one value per section. `measurements` is empty while the segment is provisional."""
        missing_values = np.full(len(distances_um), np.nan)
        values = np.array([measurements.get(column, missing_values) for column in self._definition.color_by_column])
        for curve, curve_values in zip(self._curves, values, strict=True):
            curve.set_polylines(append_nan_separator(distances_um + 1j * curve_values))

        finite_values = values[np.isfinite(values)]
        title = self._definition.title
        if measurements and not finite_values.size:
            title += ": cannot be measured"
        self._title_label.setText(title)
        self._update_y_axis(finite_values)

    def _update_y_axis(self, finite_values: Floats) -> None:
        if self._definition.fixed_range:
            low, high = self._definition.fixed_range
        elif finite_values.size:
            low, high = float(finite_values.min()), float(finite_values.max())
        else:
            low, high = 0, 1
        span = max(high - low, _MIN_RELATIVE_SPAN * high, _MIN_ABSOLUTE_SPAN)
        self._plot.setYRange(low - _BOTTOM_MARGIN * span, high + _TOP_MARGIN * span, padding=0)

        tick_values = []
        if finite_values.size:
            # The labels of two ticks that are any closer would overlap.
            tick_values = [low, high] if high - low > span / 2 else [low]
        self._plot.getAxis("left").setTicks([[(value, _format_tick(value)) for value in tick_values]])


def _format_tick(value: float) -> str:
    """Return three significant digits, or an integer where that would need an exponent."""
    return f"{value:.3g}" if value < 999 else f"{value:.0f}"


class SectionShading:
    """Vertical bands of `color` in `plot`, over a subset of the sections."""

    def __init__(self, plot: pg.PlotItem, color: Color) -> None:
        self._bars = pg.BarGraphItem(x0=[], x1=[], y0=0, y1=1, pen=pg.mkPen(None), brush=color)
        plot.addItem(self._bars, ignoreBounds=True)

    def draw(self, reslice: LongitudinalReslice, section_mask: Bools) -> None:
        """Shade the sections for which `section_mask` is true."""
        has_sections = bool(section_mask.any())
        self._bars.setVisible(has_sections)
        if has_sections:
            starts_um, ends_um = (find_runs(section_mask).T - 0.5) * reslice.pitch_um
            # This y range covers that of the image and of every measurement.
            bottom = -2 * reslice.half_extent_um
            top = 2 + 4 * reslice.half_extent_um
            self._bars.setOpts(x0=starts_um, x1=ends_um, y0=bottom, y1=top)
