"""The map view: one quantity of the unrolled wall, by distance along the vessel (x) and angle (y)."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF

from app.controllers.context import AppContext
from app.jobs.debounced_job import DebouncedJob
from app.rendering import colors
from app.views.base_view import BaseView
from app.views.canvas import Canvas
from app.views.color_map import get_color_map
from app.views.stack_image import Levels
from app.views.view_box import InteractiveViewBox
from app.widgets.controls import create_combo_box
from core.measurement.wall_map import ANGLE_STEP_DEG, WallMap
from core.utils.arrays import Floats

_LEVEL_QUANTILES = (0.002, 0.998)
# These two keep the levels of a uniform map distinct.
_MIN_RELATIVE_LEVEL_RANGE = 0.01
_MIN_ABSOLUTE_LEVEL_RANGE = 1e-9


def _compute_map_and_levels(wall_map: WallMap, quantity: str) -> tuple[Floats, Levels]:
    """Return the (angle, section) map of `quantity`, and the values at the ends of its color bar."""
    values = wall_map.compute_map(quantity)
    finite_values = values[np.isfinite(values)]
    if quantity == "confidence" or not finite_values.size:
        return values, (0, 1)
    low, high = np.quantile(finite_values, _LEVEL_QUANTILES).tolist()
    min_high = low + _MIN_RELATIVE_LEVEL_RANGE * abs(low) + _MIN_ABSOLUTE_LEVEL_RANGE
    return values, (low, max(high, min_high))


class MapView(BaseView):
    """Displays a `WallMap` of the selected segment. It is computed in the background, and only while visible."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Map", context)
        self._pitch_um = 1.0
        self._is_dock_visible = False
        self._map_job: DebouncedJob[tuple[Floats, Levels]] = DebouncedJob(self)
        self.quantity_combo_box = create_combo_box("What the map shows.")
        """Selects the quantity. Each entry's data is its key in `WallMap.titles`."""
        self.quantity_combo_box.setMinimumWidth(150)

        view_box = InteractiveViewBox()
        self.canvas = Canvas(view_box, left="Angle (°)", bottom="Distance (µm)")
        self.canvas.has_scale_bar = False
        self.canvas.setToolTip("Click to go to a section. Angles are those of the Polar view.")
        self.image = self.canvas.image
        self.plot = self.canvas.plot
        self.plot.getAxis("left").setTickSpacing(90, 90)
        self._color_bar = pg.ColorBarItem(colorMap=get_color_map(), interactive=False, width=10, colorMapMenu=False)
        self._color_bar.setImageItem(self.image, insert_in=self.plot)
        self._cursor_line = self.plot.addLine(x=0, pen=colors.CURSOR)
        self.build_layout(self.canvas, self.quantity_combo_box)

        view_box.clicked.connect(self._on_clicked)
        self.quantity_combo_box.activated.connect(self.draw)
        self._map_job.changed.connect(self._on_map_changed)
        self.visibility_changed.connect(self._on_visibility_changed)
        self._display.redraw_scheduler.register(self.draw, live=False)
        self._display.section_changed.connect(self._update_cursor)
        self._state.opened.connect(self.plot.enableAutoRange)

    def draw(self) -> None:
        """List the quantities that the selected segment has, and start computing the selected one."""
        segment = self._state.selected_segment
        self.canvas.set_text(placeholder="" if segment else "The unrolled wall will show here")
        if not (segment and self._is_dock_visible):
            self._map_job.request(None)
            return
        wall_map = WallMap(segment, self._state.stack)
        self._pitch_um = wall_map.segment.frames.pitch or 1
        self._populate_quantities(wall_map)
        quantity = self.quantity_combo_box.currentData()
        self._map_job.request(lambda _: _compute_map_and_levels(wall_map, quantity))

    def _populate_quantities(self, wall_map: WallMap) -> None:
        """Refill the combo box. The selection is kept if `wall_map` has that quantity."""
        previous_quantity = self.quantity_combo_box.currentData()
        self.quantity_combo_box.clear()
        for quantity, title in wall_map.titles.items():
            self.quantity_combo_box.addItem(title, quantity)
        self.quantity_combo_box.setCurrentIndex(max(0, self.quantity_combo_box.findData(previous_quantity)))

    def _update_cursor(self) -> None:
        self._cursor_line.setValue(self._pitch_um * self._display.section)

    def _on_map_changed(self) -> None:
        if not self._map_job.result:
            return
        values, levels = self._map_job.result
        length_um = values.shape[1] * self._pitch_um
        self.image.setImage(values, autoLevels=False)
        self.image.setRect(QRectF(-self._pitch_um / 2, -ANGLE_STEP_DEG / 2, length_um, 360))
        self._color_bar.setLevels(levels)
        self._update_cursor()

    def _on_visibility_changed(self, is_visible: bool) -> None:
        self._is_dock_visible = is_visible
        self.draw()

    def _on_clicked(self, position: complex) -> None:
        self._display.set_section(round(position.real / self._pitch_um))
