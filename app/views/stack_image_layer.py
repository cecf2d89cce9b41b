"""The stack view's image: the choice of channels, the maximum projection, and the contrast."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtWidgets import QComboBox

from app.controllers.context import AppContext
from app.jobs.debounced_job import DebouncedJob
from app.views.canvas import Canvas
from app.views.contrast_histogram import ContrastHistogram
from app.views.stack_image import Levels, composite_channels, compute_max_projections, estimate_levels
from app.views.stack_plane import AXIS_NAMES, StackPlane
from app.widgets.controls import set_tooltip
from core.utils.arrays import Pixels

# Indices in the channel combo box.
_SEGMENTED_CHANNELS_INDEX = 0
_COMPOSITE_INDEX = 1
_FIRST_CHANNEL_INDEX = 2

_COMPOSITE_LEVELS = (0, 255)


class StackImageLayer(QObject):
    """Draws a plane of the stack into a canvas's image, and owns the controls for its channels and its contrast."""

    redraw_requested = Signal()
    """The receiver must call `draw` synchronously, since the histogram's levels are set for the new image."""
    levels_changed = Signal(tuple)
    """The levels of the segmented channels. Not emitted while other channels or a projection are displayed."""

    def __init__(
        self, parent: QObject, canvas: Canvas, context: AppContext, get_plane: Callable[[], StackPlane]
    ) -> None:
        """`get_plane` returns the plane to display. The caller adds `channel_combo_box` to its layout."""
        super().__init__(parent)
        self._canvas = canvas
        self._state = context.state
        self._display = context.display
        self._get_plane = get_plane
        self._channel_levels: list[Levels] = []
        self._drawn_plane: StackPlane | None = None
        """None if the image must be redrawn even for the same plane."""

        self._histogram = ContrastHistogram(canvas.image)
        canvas.addItem(self._histogram)
        self._projection_job: DebouncedJob[list[Pixels]] = DebouncedJob(self)
        self.channel_combo_box = set_tooltip(
            QComboBox(), "Which channels to show here. This does not change the result."
        )
        self.channel_combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.channel_combo_box.setMaximumWidth(140)

        self._projection_job.changed.connect(self._on_projection_changed)
        self._histogram.sigLevelsChanged.connect(self._emit_levels)

    def reset_channels(self) -> None:
        """List the current stack's channels, and select the segmented ones."""
        channel_labels = []
        if project := self._state.project:
            channel_labels = [project.stack.get_channel_label(channel) for channel in range(len(project.stack.image))]
        self.channel_combo_box.clear()
        self.channel_combo_box.addItems(["As ticked", "All in colour", *channel_labels])
        self.channel_combo_box.setVisible(len(channel_labels) > 1)

    def select_segmented_channels(self) -> None:
        """Select the sum of the channels that are segmented. This takes effect at the next `reload`."""
        self.channel_combo_box.setCurrentIndex(_SEGMENTED_CHANNELS_INDEX)

    def reload(self, *, keep_contrast: bool = False) -> None:
        """Redraw after a change of the stack, the channels or the orientation. A projection is drawn once computed."""
        plane = self._get_plane()
        volumes = self._get_volumes()
        self._drawn_plane = None
        if plane.is_projection:
            self._projection_job.request(partial(compute_max_projections, volumes, plane.axis))
        else:
            self._projection_job.request(None)
        if keep_contrast:
            self.redraw_requested.emit()
        elif self._state.is_loading:
            # The stack is only partly read, so the levels come from the plane that is displayed first.
            self._reset_contrast([volume[len(volume) // 2] for volume in volumes])
        else:
            self._reset_contrast(volumes)

    def draw(self, plane: StackPlane) -> None:
        """Draw `plane`, unless it is drawn already."""
        if plane == self._drawn_plane:
            return
        self._drawn_plane = plane
        images = self._projection_job.result
        if not images:
            images = [np.moveaxis(volume, plane.axis, 0)[plane.index] for volume in self._get_volumes()]
        image = images[0] if len(images) == 1 else composite_channels(images, self._channel_levels)
        self._canvas.image.setImage(image, autoLevels=False, levels=self._histogram.getLevels())

        row_count, column_count = image.shape[:2]
        width_um = plane.pixel_size_um.real
        height_um = plane.pixel_size_um.imag
        # A voxel's coordinates are those of its center.
        image_rect = QRectF(-width_um / 2, -height_um / 2, column_count * width_um, row_count * height_um)
        self._canvas.image.setRect(image_rect)
        self._canvas.has_scale_bar = bool(self._state.spacing_um)
        vertical_axis, horizontal_axis = plane.displayed_axes
        self._canvas.set_text(caption=f"{AXIS_NAMES[horizontal_axis]} →  {AXIS_NAMES[vertical_axis]} ↓")

    def show_preview(self, pixels: Pixels, caption: str) -> None:
        """Display the (row, column) `pixels` instead of the current plane's, until the next `draw`."""
        self._canvas.image.setImage(pixels, autoLevels=False)
        self._canvas.set_text(caption=caption)
        self._drawn_plane = None

    def _get_volumes(self) -> list[Pixels]:
        """Return one (z, y, x) array per displayed channel."""
        index = self.channel_combo_box.currentIndex()
        project = self._state.project
        # The index is -1 while the combo box is empty.
        if index <= _SEGMENTED_CHANNELS_INDEX or not project:
            return [self._display.pixels]
        if index == _COMPOSITE_INDEX:
            return list(project.stack.image)
        return [project.stack.image[index - _FIRST_CHANNEL_INDEX]]

    def _on_projection_changed(self) -> None:
        if self._projection_job.result:
            self._reset_contrast(self._projection_job.result)

    def _reset_contrast(self, channel_images: list[Pixels]) -> None:
        self._channel_levels = [estimate_levels(image) for image in channel_images]
        self._drawn_plane = None
        self.redraw_requested.emit()
        levels = self._channel_levels[0] if len(channel_images) == 1 else _COMPOSITE_LEVELS
        self._histogram.setLevels(*levels)
        self._histogram.setHistogramRange(*self._histogram.getLevels(), padding=0.2)
        self._emit_levels()

    def _emit_levels(self) -> None:
        is_segmented_image = self.channel_combo_box.currentIndex() == _SEGMENTED_CHANNELS_INDEX
        if is_segmented_image and not self._get_plane().is_projection:
            self.levels_changed.emit(tuple(self._histogram.getLevels()))
