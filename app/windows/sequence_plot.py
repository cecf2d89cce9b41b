"""The batch window's plot of the diameters along a time or pressure series."""

import html

import pyqtgraph as pg
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.rendering import colors
from app.widgets.controls import create_combo_box
from core.batch.sequence_curves import SequenceCurve

_MIN_PLOT_HEIGHT_PX = 150
_SYMBOL_SIZE_PX = 6


class SequencePlot(QWidget):
    """Shows one curve at a time, and is hidden while there is none."""

    def __init__(self) -> None:
        super().__init__(visible=False)
        self._curves: list[SequenceCurve] = []
        self.curve_combo_box = create_combo_box("Which series to plot, and against what.")
        self.plot_widget = pg.PlotWidget(enableMenu=False, labels={"left": "Diameter (µm)"})
        self.plot_widget.addLegend()
        self.plot_widget.setMinimumHeight(_MIN_PLOT_HEIGHT_PX)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.curve_combo_box)
        layout.addWidget(self.plot_widget, stretch=1)
        self.curve_combo_box.activated.connect(self._plot_selected_curve)

    def set_curves(self, curves: list[SequenceCurve]) -> None:
        """Offer `curves`. The selection is kept if one of them has its title."""
        self._curves = curves
        selected_title = self.curve_combo_box.currentText()
        self.curve_combo_box.clear()
        self.curve_combo_box.addItems([curve.title for curve in curves])
        self.curve_combo_box.setCurrentText(selected_title)
        self.setVisible(bool(curves))
        self._plot_selected_curve()

    def _plot_selected_curve(self) -> None:
        self.plot_widget.clear()
        if not self._curves:
            return
        curve = self._curves[self.curve_combo_box.currentIndex()]
        self.plot_widget.setLabel("bottom", html.escape(curve.x_label))
        diameters_by_border = {"inner": curve.inner_diameters_um, "outer": curve.outer_diameters_um}
        for (name, diameters_um), color in zip(diameters_by_border.items(), colors.BORDERS, strict=True):
            self.plot_widget.plot(
                curve.x_values,
                diameters_um,
                name=name,
                pen=color,
                symbol="o",
                symbolSize=_SYMBOL_SIZE_PX,
                symbolBrush=color,
                connect="finite",
            )
