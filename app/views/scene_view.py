"""The 3D view: translates the project state and the view's controls into commands for the renderer."""

from collections.abc import Callable
from typing import override

import numpy as np
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QLabel, QSlider

from app.controllers.context import AppContext
from app.rendering.commands import ResetCamera, SetHandedness, SetWallStyle, ShowSection, ShowVolume, ShowWalls
from app.rendering.modes import ImageMode, WallColoring
from app.views.base_view import FIGURE_SCALE, BaseView, create_slider
from app.views.color_map import create_color_table
from app.views.scene_canvas import SceneCanvas
from app.views.stack_image import Levels, convert_to_uint8
from app.views.view_menu import MenuOption
from core.imaging.reslicing import CrossSectionReslice
from core.utils.arrays import Floats

_COLORING_OPTIONS = {
    WallColoring.PLAIN: MenuOption("Plain walls", "Yellow inside and red outside."),
    WallColoring.THICKNESS: MenuOption("Colour by thickness", "In µm, along the wall's normal."),
    WallColoring.CONFIDENCE: MenuOption("Colour by confidence", "From 0 to 1."),
}
_LEGEND_TITLES = {
    WallColoring.PLAIN: "",
    WallColoring.THICKNESS: "Thickness (µm)",
    WallColoring.CONFIDENCE: "Confidence",
}
_IMAGE_MODE_OPTIONS = {
    ImageMode.HIDDEN: MenuOption("No image", "Show the walls alone."),
    ImageMode.SLICE: MenuOption("Image as a slice", "Show the image in the current section."),
    ImageMode.VOLUME: MenuOption("Image as a volume", "Show the whole stack."),
}
_MAX_VOLUME_SIZE = 160
"""The volume is subsampled to at most this many voxels along each axis."""
_UNIT_SQUARE_CORNERS = np.array([-1 - 1j, 1 - 1j, -1 + 1j])
"""In the order of `ShowSection.corners_um`."""
_EMPTY_SECTION_SCALE = 0.9
"""The size of the section plane without an image, relative to its size with one."""


class SceneView(BaseView):
    """Displays the current segment's walls in 3D. A click on a wall selects the nearest section."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("3D", context)
        self.canvas = SceneCanvas()
        self._levels: Levels = (0.0, 1.0)
        self._section_count_at_camera_reset = 0
        self.inner_opacity_slider = self._create_opacity_slider("inner", initial_percent=100)
        self.outer_opacity_slider = self._create_opacity_slider("outer", initial_percent=15)

        self._clip_action = self.menu.add_toggle(
            "Cut away", "Leave out the nearer half of the vessel.", self._update_wall_style
        )
        self._outline_action = self.menu.add_toggle(
            "Section's plane", "Frame the current section.", self._update_section, is_checked=True
        )
        self._coloring_choice = self.menu.add_choice(_COLORING_OPTIONS, self._update_walls)
        self._image_mode_choice = self.menu.add_choice(_IMAGE_MODE_OPTIONS, self._update_image)
        self.menu.addSeparator()
        self.menu.add_command("Reset the view", "Undo turning and zooming (0).", self._reset_camera)
        self.build_layout(
            self.canvas, QLabel("Inner"), self.inner_opacity_slider, QLabel("Outer"), self.outer_opacity_slider
        )

        self._state.opened.connect(self._on_stack_changed)
        self._state.image_changed.connect(self._on_stack_changed)
        self._display.redraw_scheduler.register(self._update_walls, live=False)
        self._display.section_changed.connect(self._update_section)
        self.canvas.camera_reset_requested.connect(self._reset_camera)
        self.canvas.point_picked.connect(self._on_point_picked)
        self._update_wall_style()

    def _create_opacity_slider(self, wall_name: str, initial_percent: int) -> QSlider:
        slider = create_slider(f"The opacity of the {wall_name} wall.")
        slider.setMaximum(100)
        slider.setValue(initial_percent)
        slider.valueChanged.connect(self._update_wall_style)
        return slider

    def set_levels(self, levels: Levels) -> None:
        """Set the intensities that map to black and to white in the slice and the volume."""
        self._levels = levels
        self._update_image()

    @override
    def render_figure(self, on_rendered: Callable[[QImage], None]) -> None:
        if self.canvas.message:
            super().render_figure(on_rendered)
        else:
            self.canvas.request_figure(FIGURE_SCALE, on_rendered)

    def _on_stack_changed(self) -> None:
        self._section_count_at_camera_reset = 0
        self.canvas.submit(SetHandedness(self._state.is_open and self._state.stack.is_z_descending))
        self._update_image()

    def _on_point_picked(self, point_um: Floats) -> None:
        if segment := self._display.displayed_segment:
            self._display.set_section(segment.find_nearest_section(point_um))

    def _update_walls(self) -> None:
        segment = self._display.displayed_segment
        if not segment:
            self.canvas.set_placeholder("The walls will show here in 3D")
            return
        if len(segment) == 1:
            self.canvas.set_placeholder("A single section has no surface")
            return
        coloring = self._coloring_choice.selected_value
        self.canvas.legend_title = _LEGEND_TITLES[coloring]
        self.canvas.set_placeholder("")
        self.canvas.submit(ShowWalls(segment, coloring, create_color_table()))
        self._update_section()
        # A correction keeps the section count, and must not move the camera from where the user has set it.
        if len(segment) != self._section_count_at_camera_reset:
            self._section_count_at_camera_reset = len(segment)
            self._reset_camera()

    def _update_section(self) -> None:
        segment = self._display.displayed_segment
        spacing_um = self._state.spacing_um
        if not (segment and spacing_um) or self._display.is_provisional:
            return
        pixels = self._display.pixels
        reslice = CrossSectionReslice(segment, self._display.section)
        levels = self._levels
        has_image = self._image_mode_choice.selected_value is ImageMode.SLICE
        is_outline_visible = self._outline_action.isChecked()

        def create_command() -> ShowSection:
            image = convert_to_uint8(reslice.sample_image(pixels, spacing_um), levels) if has_image else None
            scale = 1.0 if has_image else _EMPTY_SECTION_SCALE
            corners_um = reslice.to_stack_coordinates(scale * reslice.half_extent_um * _UNIT_SQUARE_CORNERS)
            return ShowSection(corners_um, image, is_outline_visible)

        self.canvas.submit_deferred(ShowSection, create_command)

    def _update_image(self) -> None:
        self._update_volume()
        self._update_section()

    def _update_volume(self) -> None:
        pixels = self._display.pixels
        spacing_um = np.array(self._state.spacing_um or (1, 1, 1))
        levels = self._levels
        has_volume = self._image_mode_choice.selected_value is ImageMode.VOLUME and min(pixels.shape) > 1
        strides = np.array(pixels.shape) // _MAX_VOLUME_SIZE + 1
        subsampled_pixels = pixels[tuple(slice(None, None, stride) for stride in strides)]

        def create_command() -> ShowVolume:
            voxels = convert_to_uint8(subsampled_pixels, levels) if has_volume else None
            return ShowVolume(voxels, spacing_um * strides)

        self.canvas.submit_deferred(ShowVolume, create_command)

    def _update_wall_style(self) -> None:
        command = SetWallStyle(
            inner_opacity=self.inner_opacity_slider.value() / 100,
            outer_opacity=self.outer_opacity_slider.value() / 100,
            is_clipped=self._clip_action.isChecked(),
        )
        self.canvas.submit(command)

    def _reset_camera(self) -> None:
        segment = self._display.displayed_segment
        if segment and len(segment) > 1:
            self.canvas.submit(ResetCamera(segment.origin_um[-1] - segment.origin_um[0]))
