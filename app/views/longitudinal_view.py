"""The longitudinal view: the straightened vessel, above plots of its measurements."""

from typing import override

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QLabel

from app.controllers.context import AppContext
from app.rendering import colors
from app.views.base_view import create_slider
from app.views.interval_overlay import IntervalOverlay
from app.views.measurement_plot import MeasurementPlot, PlotDefinition, SectionShading
from app.views.reslice_view import ResliceImage, ResliceView
from app.views.view_box import InteractiveViewBox
from core.domain.enums import SectionFlag
from core.domain.segment import VesselSegment
from core.imaging.reslicing import LongitudinalReslice
from core.measurement.sections import get_low_confidence_mask, measure_sections
from core.measurement.shape import measure_shape

_PLOT_DEFINITIONS = (
    PlotDefinition("Diameter (µm)", {"inner_diameter_um": colors.BORDERS[0], "outer_diameter_um": colors.BORDERS[1]}),
    PlotDefinition("Wall (µm)", {"wall_thickness_um": (220, 220, 220)}),
    PlotDefinition("Confidence", {"confidence": colors.HANDLE}, fixed_range=(0, 1)),
)
# For the image and then each plot. The last row includes the distance axis.
_ROW_STRETCH_FACTORS = (3, 1, 1, 1)
_MIN_ROW_HEIGHTS_PX = (70, 40, 40, 76)
_Y_AXIS_WIDTH_PX = 34

_LOW_CONFIDENCE_COLOR = (255, 150, 0, 90)
_ACCEPTED_COLOR = (*colors.REFERENCE, 70)
_EXCLUDED_COLOR = (110, 110, 110, 170)
_SELECTED_COLOR = (*colors.HANDLE, 70)


class LongitudinalView(ResliceView[LongitudinalReslice]):
    """In the plots, a click makes a section current and a drag selects a range of sections."""

    is_live = False

    def __init__(self, context: AppContext) -> None:
        super().__init__("Along", context, "The straightened vessel and its measurements will show here")
        self.canvas.has_scale_bar = False
        self._angle_slider = create_slider("Turn the plane of the picture about the vessel.")
        self._angle_slider.setMaximum(179)

        self.plots = [self.plot]
        """The image's plot, and then one for each of `_PLOT_DEFINITIONS`."""
        self._measurement_plots = []
        for row, definition in enumerate(_PLOT_DEFINITIONS, 1):
            plot = self._add_plot(row)
            self.plots.append(plot)
            self._measurement_plots.append(MeasurementPlot(plot, definition))
        image_plot, diameter_plot, _, confidence_plot = self.plots
        confidence_plot.setLabel("bottom", "Distance (µm)")

        self.interval_overlay = IntervalOverlay(image_plot, diameter_plot, context.intervals)
        self._cursor_lines = [plot.addLine(x=0, pen=colors.CURSOR) for plot in self.plots]
        self._low_confidence_shading = SectionShading(confidence_plot, _LOW_CONFIDENCE_COLOR)
        self._accepted_shading = SectionShading(confidence_plot, _ACCEPTED_COLOR)
        self._excluded_shadings = [SectionShading(plot, _EXCLUDED_COLOR) for plot in self.plots]
        self._selection_shadings = [SectionShading(plot, _SELECTED_COLOR) for plot in self.plots]
        self._configure_rows()
        self.build_layout(self.canvas, QLabel("Angle"), self._angle_slider)

        self._angle_slider.valueChanged.connect(self.draw_synchronously)
        self._display.section_changed.connect(self._draw_selection)
        self._display.selection_changed.connect(self._draw_selection)

    def _add_plot(self, row: int) -> pg.PlotItem:
        # Every position is a handle here: that of the section at which the drag starts.
        view_box = InteractiveViewBox(self._find_section)
        view_box.clicked.connect(self._select_section_at)
        view_box.dragged.connect(self._on_selection_dragged)
        view_box.dropped.connect(self._on_selection_dragged)
        plot = self.canvas.addPlot(row, 0, viewBox=view_box, enableMenu=False)
        plot.setXLink(self.plot)
        plot.setMouseEnabled(y=False)
        plot.hideButtons()
        plot.setToolTip("Click to go to a section, or drag to mark several. Doubtful stretches are shaded orange.")
        return plot

    def _configure_rows(self) -> None:
        """Align the plots' y axes, and divide the height between the rows."""
        self.canvas.ci.setSpacing(2)
        for row, plot in enumerate(self.plots):
            plot.showAxis("bottom", plot is self.plots[-1])
            plot.showAxis("left")
            y_axis = plot.getAxis("left")
            y_axis.setWidth(_Y_AXIS_WIDTH_PX)
            y_axis.setStyle(maxTickLevel=0, hideOverlappingLabels=plot is self.plot)
            self.canvas.ci.layout.setRowStretchFactor(row, _ROW_STRETCH_FACTORS[row])
            # Row 2 of a PlotItem's grid holds its view box.
            plot.layout.setRowMinimumHeight(2, 0)
            plot.vb.setMinimumHeight(0)
            plot.setMinimumHeight(_MIN_ROW_HEIGHTS_PX[row])
            plot.setPreferredHeight(_MIN_ROW_HEIGHTS_PX[row])

    @override
    def _create_reslice(self, segment: VesselSegment) -> LongitudinalReslice:
        return LongitudinalReslice(segment, self._display.section, self._angle_slider.value())

    @override
    def draw(self, sampled_image: ResliceImage | None = None) -> None:
        super().draw(sampled_image)
        reslice = self.reslice
        if not reslice:
            return
        segment = reslice.segment
        is_provisional = self._display.is_provisional
        measurements = {} if is_provisional else measure_sections(segment)
        if measurements and not segment.is_closed:
            measurements = measurements | {"inner_diameter_um": measure_shape(segment)["fitted_inner_diameter_um"]}
        distances_um = reslice.pitch_um * np.arange(len(segment), dtype=float)
        for measurement_plot in self._measurement_plots:
            measurement_plot.draw(distances_um, measurements)

        low_confidence_mask = np.zeros(len(segment), bool) if is_provisional else get_low_confidence_mask(segment)
        self._low_confidence_shading.draw(reslice, low_confidence_mask)
        self._accepted_shading.draw(reslice, segment.has_flag(SectionFlag.ACCEPTED))
        for shading in self._excluded_shadings:
            shading.draw(reslice, segment.has_flag(SectionFlag.EXCLUDED))
        self.interval_overlay.draw(reslice, is_provisional=is_provisional)
        self._draw_selection()

    def _draw_selection(self) -> None:
        """Move the cursors to the current section, and shade the selection if it has several sections."""
        if not self.reslice:
            return
        selection_mask = np.zeros(len(self.reslice.segment), bool)
        selection_mask[self._display.selection] = True
        if selection_mask.sum() == 1:
            selection_mask[:] = False
        for cursor_line, shading in zip(self._cursor_lines, self._selection_shadings, strict=True):
            cursor_line.setValue(self.reslice.pitch_um * self._display.section)
            shading.draw(self.reslice, selection_mask)

    def _find_section(self, position: complex) -> int:
        if not self.reslice:
            return 0
        return int(self.reslice.find_section(np.array(position.real)))

    def _select_section_at(self, position: complex) -> None:
        self._display.set_section(self._find_section(position))

    def _on_selection_dragged(self, first_section: int, position: complex) -> None:
        self._display.select_sections(first_section, self._find_section(position))

    @override
    def _add_point_constraint(self, border: int, position: complex) -> None:
        self._select_section_at(position)
        super()._add_point_constraint(border, position)
