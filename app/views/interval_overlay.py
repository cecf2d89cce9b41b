"""The longitudinal view's overlay: sinuses, named ranges and the flow arrow."""

from functools import partial

import numpy as np
import pyqtgraph as pg

from app.controllers.intervals import IntervalController
from app.rendering import colors
from app.views.plot_items import CurveItem
from app.views.polylines import create_arrow
from core.imaging.reslicing import LongitudinalReslice
from core.measurement.sinuses import find_sinuses

# The y coordinates of a named range's bracket, as fractions of the image's half extent.
_BRACKET_BOTTOM = 0.85
_BRACKET_TOP = 0.95

_ARROW_HALF_LENGTH = 0.1
"""As a fraction of the vessel's length."""


class IntervalOverlay:
    """Draws named ranges and the flow arrow on `image_plot`, and sinuses with draggable ends on `diameter_plot`."""

    def __init__(self, image_plot: pg.PlotItem, diameter_plot: pg.PlotItem, intervals: IntervalController) -> None:
        self._image_plot = image_plot
        self._diameter_plot = diameter_plot
        self._intervals = intervals
        self.flow_arrow = CurveItem(colors.PREVIEW)
        self._bracket_curve = CurveItem(colors.REFERENCE)
        image_plot.addItem(self.flow_arrow, ignoreBounds=True)
        image_plot.addItem(self._bracket_curve, ignoreBounds=True)
        self._sinus_regions: list[pg.LinearRegionItem] = []
        self._range_labels: list[pg.TextItem] = []

    def draw(self, reslice: LongitudinalReslice, *, is_provisional: bool) -> None:
        """Replace all items with those of `reslice.segment`. A provisional segment is drawn without sinuses."""
        while self._sinus_regions:
            self._diameter_plot.removeItem(self._sinus_regions.pop())
        while self._range_labels:
            self._image_plot.removeItem(self._range_labels.pop())
        if not is_provisional:
            for sections in find_sinuses(reslice.segment):
                self._add_sinus_region(reslice, sections)
        self._draw_named_ranges(reslice)
        self._draw_flow_arrow(reslice)

    def _add_sinus_region(self, reslice: LongitudinalReslice, sections: slice) -> None:
        ends_um = reslice.pitch_um * np.array([sections.start, sections.stop - 1])
        pen = pg.mkPen(colors.SINUS, width=2)
        region = pg.LinearRegionItem(ends_um, brush=(*colors.SINUS, 50), pen=pen, movable=False)
        # Only the ends are movable, so that a drag inside the region still selects sections.
        for line in region.lines:
            line.setMovable(True)
            line.setToolTip("Drag to move this end of the sinus.")
        region.sigRegionChangeFinished.connect(partial(self._on_sinus_moved, reslice, sections))
        self._diameter_plot.addItem(region, ignoreBounds=True)
        self._sinus_regions.append(region)

    def _draw_named_ranges(self, reslice: LongitudinalReslice) -> None:
        segment = reslice.segment
        bottom_um = _BRACKET_BOTTOM * reslice.half_extent_um
        top_um = _BRACKET_TOP * reslice.half_extent_um
        brackets = []
        for named_range in segment.edits.ranges:
            sections = segment.find_sections_between(named_range.first_um, named_range.last_um)
            if not sections:
                continue
            left_um = reslice.pitch_um * sections.start
            right_um = reslice.pitch_um * (sections.stop - 1)
            x_um = np.array([left_um, left_um, right_um, right_um, np.nan])
            y_um = np.array([bottom_um, top_um, top_um, bottom_um, 0])
            brackets.append(x_um + 1j * y_um)

            label = pg.TextItem(named_range.name, colors.REFERENCE, anchor=(0, 0), fill=(0, 0, 0, 140))
            label.setPos(left_um, top_um)
            self._image_plot.addItem(label, ignoreBounds=True)
            self._range_labels.append(label)
        self._bracket_curve.set_polylines(np.array(brackets))

    def _draw_flow_arrow(self, reslice: LongitudinalReslice) -> None:
        segment = reslice.segment
        arrow = None
        if segment.flow_direction:
            length_um = reslice.pitch_um * (len(segment) - 1)
            offset = segment.flow_direction * _ARROW_HALF_LENGTH
            arrow = create_arrow(tail=length_um * (0.5 - offset), tip=length_um * (0.5 + offset))
        self.flow_arrow.set_polylines(arrow)

    def _on_sinus_moved(
        self, reslice: LongitudinalReslice, previous_sections: slice, region: pg.LinearRegionItem
    ) -> None:
        """Resize the sinus, or remove it if both ends are in the same section."""
        first, last = reslice.find_section(np.array(region.getRegion())).tolist()
        new_sections = slice(first, last + 1) if last > first else None
        self._intervals.set_sinus(new_sections, previous_sections)
