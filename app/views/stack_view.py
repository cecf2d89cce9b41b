"""The stack view: navigation through the stack's planes, and mouse input on them.

`StackImageLayer` draws the image, and `StackOverlay` everything on top of it.
"""

from dataclasses import replace
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QRegion
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel

from app.controllers.context import AppContext
from app.views.base_view import BaseView, create_slider
from app.views.canvas import Canvas
from app.views.stack_image_layer import StackImageLayer
from app.views.stack_overlay import StackOverlay
from app.views.stack_plane import AXIS_NAMES, StackPlane
from app.views.view_box import HIT_RADIUS_PX, InteractiveViewBox
from app.widgets.controls import set_tooltip
from core.domain.stack import Region
from core.utils.arrays import Floats, Ints, Pixels, as_triple

_MAX_TRANSVERSE_COSINE = 0.7
"""The planes cut across a vessel if no section's in-plane axis has a larger component along their normal."""


class StackView(BaseView):
    """Displays an XY, XZ or YZ plane of the stack, or a maximum projection, in true proportions."""

    levels_changed = Signal(tuple)
    """The intensities that map to black and to white, for the channels that are segmented."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Stack", context)
        self._cursor_zyx: Ints = np.zeros(3, int)
        """The voxel in which the planes of the three orientations intersect."""
        self._is_selecting_section = False
        """True while this view changes the current section, which then must not move the cursor."""

        self._view_box = InteractiveViewBox(self._find_handle)
        self.canvas = Canvas(self._view_box)
        self.canvas.setToolTip(
            "Click in a lumen to set the seed, or in the vessel to go there. Drag the blue dots to move the path."
        )
        self.image = self.canvas.image
        self.plot = self.canvas.plot
        self.plot.setAspectLocked()
        self.plot.invertY()
        self.overlay = StackOverlay(self.canvas, context)
        self.image_layer = StackImageLayer(self, self.canvas, context, lambda: self.plane)
        self._create_controls()
        self._connect_signals()

    def _create_controls(self) -> None:
        self.orientation_combo_box = set_tooltip(QComboBox(), "Which planes to show.")
        # An entry's index is the axis that is normal to its planes.
        self.orientation_combo_box.addItems(["XY", "XZ", "YZ"])
        self.slider = create_slider("Move through the stack.")
        self._position_label = QLabel()
        self.projection_check_box = set_tooltip(QCheckBox("Max"), "Show the maximum projection through all planes.")
        self._borders_action = self.menu.add_toggle(
            "Borders", "The inner (yellow) and the outer (red) border.", self._draw, is_checked=True
        )
        self._centerline_action = self.menu.add_toggle(
            "Path", "The centreline, with dots to drag or trim it by.", self._draw, is_checked=True
        )
        self.menu.add_command("Automatic contrast", "Reset the histogram's limits.", self._reload_image)
        self.menu.add_command("Fit to the view", "Undo zooming and panning (0).", self.plot.enableAutoRange)
        self.build_layout(
            self.canvas,
            self.orientation_combo_box,
            self.image_layer.channel_combo_box,
            self.slider,
            self._position_label,
            self.projection_check_box,
        )

    def _connect_signals(self) -> None:
        self.orientation_combo_box.currentIndexChanged.connect(self._on_orientation_changed)
        self.image_layer.channel_combo_box.activated.connect(lambda _: self._reload_image())
        self.projection_check_box.toggled.connect(lambda _: self._reload_image())
        self.slider.valueChanged.connect(self._on_slider_changed)
        self.image_layer.redraw_requested.connect(self._draw)
        self.image_layer.levels_changed.connect(self.levels_changed)
        self._view_box.clicked.connect(self._on_clicked)
        self._view_box.double_clicked.connect(partial(self._on_clicked, is_double_click=True))
        self._view_box.dragged.connect(self.overlay.preview_handle_drag)
        self._view_box.dropped.connect(self._on_handle_dropped)

        self._state.opened.connect(self._on_stack_changed)
        self._state.image_changed.connect(self._on_stack_changed)
        self._display.redraw_scheduler.register(self._on_segments_changed, live=True)
        self._display.section_changed.connect(self._on_section_changed)
        self._state.settings_changed.connect(self._draw)
        self._context.comparison.changed.connect(self._draw)
        self._context.contour_tool.changed.connect(self._draw)

    @property
    def plane(self) -> StackPlane:
        """The plane that the controls select."""
        axis = self.orientation_combo_box.currentIndex()
        spacing_um = self._state.spacing_um or (1.0, 1.0, 1.0)
        return StackPlane(axis, int(self._cursor_zyx[axis]), spacing_um, self.projection_check_box.isChecked())

    @property
    def _max_index_zyx(self) -> Ints:
        return np.subtract(self._display.pixels.shape, 1)

    def get_visible_region(self) -> Region:
        """Return the voxels that are within the viewport, through the whole depth of the stack."""
        plane = self.plane
        max_index_zyx = self._max_index_zyx
        region = [(0, int(max_index) + 1) for max_index in max_index_zyx]
        horizontal_range_um, vertical_range_um = self._view_box.viewRange()
        for axis, range_um in zip(plane.displayed_axes, (vertical_range_um, horizontal_range_um), strict=True):
            first, last = np.divide(range_um, plane.spacing_um[axis]).round().clip(0, max_index_zyx[axis])
            region[axis] = (int(first), int(last) + 1)
        return tuple(region)

    def show_diffusion_preview(self, plane: StackPlane, pixels: Pixels) -> None:
        """Go to `plane`, and display the diffused (row, column) `pixels` in it until the next redraw."""
        self.image_layer.select_segmented_channels()
        self.projection_check_box.setChecked(False)
        self.orientation_combo_box.setCurrentIndex(plane.axis)
        self.slider.setValue(plane.index)
        self._reload_image()
        self.image_layer.show_preview(pixels, caption="After diffusion")

    @override
    def _get_figure_region(self) -> QRegion:
        """Exclude the histogram."""
        return QRegion(self.canvas.mapFromScene(self._view_box.sceneBoundingRect()).boundingRect())

    def _draw(self) -> None:
        plane = self.plane
        with QSignalBlocker(self.slider):
            self.slider.setValue(plane.index)
        axis_name = AXIS_NAMES[plane.axis]
        self._position_label.setText(f"all {axis_name}" if plane.is_projection else f"{axis_name} = {plane.index}")
        # A constant width keeps the slider from resizing while it is dragged.
        self._position_label.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"z = {self.slider.maximum()}0"))
        self.image_layer.draw(plane)
        self.overlay.draw(
            plane, show_borders=self._borders_action.isChecked(), show_centerline=self._centerline_action.isChecked()
        )

    def _reload_image(self, *, keep_contrast: bool = False) -> None:
        self.slider.setEnabled(not self.plane.is_projection)
        self.image_layer.reload(keep_contrast=keep_contrast)

    def _reset_viewport(self, *, keep_contrast: bool) -> None:
        """Fit the slider's range, the image and the zoom to the current stack and orientation."""
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(int(self._max_index_zyx[self.plane.axis]))
        self._reload_image(keep_contrast=keep_contrast)
        self.plot.enableAutoRange()

    def _move_cursor(self, point_um: Floats) -> None:
        self._cursor_zyx = np.rint(point_um / self.plane.spacing_um).astype(int).clip(0, self._max_index_zyx)

    def _select_section(self, section: int) -> None:
        """Make `section` current without moving the cursor to its center."""
        self._is_selecting_section = True
        self._display.set_section(section)
        self._is_selecting_section = False

    def _on_stack_changed(self) -> None:
        self.image_layer.reset_channels()
        with QSignalBlocker(self.projection_check_box):
            self.projection_check_box.setChecked(False)
        self.projection_check_box.setEnabled(not self._state.is_loading)
        self._cursor_zyx = self._max_index_zyx // 2
        self._on_segments_changed()
        self._reset_viewport(keep_contrast=False)

    def _on_segments_changed(self) -> None:
        self.overlay.reload_segments()
        self._on_section_changed()

    def _on_section_changed(self) -> None:
        segment = self._display.displayed_segment
        if segment and not self._is_selecting_section:
            self._move_cursor(segment.origin_um[self._display.section])
        self._draw()

    def _on_orientation_changed(self) -> None:
        self._reset_viewport(keep_contrast=not self.plane.is_projection)

    def _on_slider_changed(self, index: int) -> None:
        self._cursor_zyx[self.plane.axis] = index
        plane = self.plane
        segment = self._display.displayed_segment
        # The current section follows only if the planes cut across the vessel, so that each matches one section.
        if segment and abs(segment.axes[..., plane.axis]).max() < _MAX_TRANSVERSE_COSINE:
            distances_um = abs(segment.origin_um[:, plane.axis] - plane.depth_um)
            if distances_um.min() < plane.thickness_um:
                self._select_section(int(distances_um.argmin()))
        self._draw()

    def _find_handle(self, position: complex) -> int | None:
        distances_px = self._view_box.compute_distances_px(self.overlay.handles, position)
        if distances_px.min(initial=np.inf) < HIT_RADIUS_PX:
            return int(distances_px.argmin())
        return None

    def _on_handle_dropped(self, handle_index: int, position: complex) -> None:
        plane = self.plane
        self._context.editing.move_control_point(handle_index, plane.to_stack_coordinates(position), plane.axis)

    def _on_clicked(self, position: complex, *, is_double_click: bool = False) -> None:
        """Add a contour point, select a section, or set the seed. A double click sets it even inside the segment."""
        if not self.canvas.is_on_image(position) or self._context.jobs.is_busy:
            return
        plane = self.plane
        if plane.is_projection:
            self._on_projection_clicked(position)
            return
        point_um = plane.to_stack_coordinates(position)
        if self._context.contour_tool.is_active:
            self._context.contour_tool.add_point(plane, point_um)
            return
        self._move_cursor(point_um)
        segment = self._display.displayed_segment
        if segment and segment.contains_point(point_um) and not is_double_click:
            self._select_section(segment.find_nearest_section(point_um))
        else:
            seed_zyx = as_triple(self._cursor_zyx.astype(float))
            self._state.set_settings(replace(self._state.draft.settings, seed_zyx=seed_zyx))

    def _on_projection_clicked(self, position: complex) -> None:
        """Select the section at `position`. A seed or a contour point needs a depth, which a projection lacks."""
        segment = self._display.displayed_segment
        if segment and not self._context.contour_tool.is_active:
            distances_um = abs(self.plane.to_view_coordinates(segment.origin_um) - position)
            if distances_um.min() < segment.radius_um:
                self._display.set_section(int(distances_um.argmin()))
                return
        self._context.notifier.show_status("A projection has no depth. Untick Max to click in a plane.")
