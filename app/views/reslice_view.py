"""The base class of the views of a reslice, in which the user corrects a border by clicking or dragging."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QRectF, Qt

from app.controllers.context import AppContext
from app.jobs.debounced_job import DebouncedJob
from app.rendering import colors
from app.views.base_view import BaseView
from app.views.canvas import Canvas
from app.views.polylines import trace_label_borders
from app.views.stack_image import Levels
from app.views.view_box import HIT_RADIUS_PX, InteractiveViewBox
from core.domain.edits import PointConstraint
from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment
from core.imaging.reslicing import Reslice
from core.metrics.reference import Reference
from core.utils.arrays import Floats, Ints, Pixels, Points, Triple, as_triple
from core.utils.progress import Progress, ignore_progress

_REFERENCE_BLUR_SIGMA_PX = 1.5
_NEAREST_NEIGHBOR_ORDER = 0


@dataclass(frozen=True)
class ResliceImage:
    """The part of a reslice that is slow to compute."""

    pixels: Floats
    """(row, column)"""
    rect: QRectF
    """The image's bounds in the reslice's coordinates."""
    reference_borders: Points | None


def _sample_reslice(reslice: Reslice, pixels: Pixels, spacing_um: Triple, reference: Reference | None) -> ResliceImage:
    min_corner, max_corner = reslice.corners
    size = max_corner - min_corner
    reference_borders = None
    if reference:
        row_count, column_count = reslice.shape
        pixel_size = complex(size.real / column_count, size.imag / row_count)
        labels = reslice.sample_image(reference.labels, spacing_um, _NEAREST_NEIGHBOR_ORDER)
        origin = min_corner + pixel_size / 2
        reference_borders = trace_label_borders(labels, origin, pixel_size, _REFERENCE_BLUR_SIGMA_PX)
    rect = QRectF(min_corner.real, min_corner.imag, size.real, size.imag)
    return ResliceImage(reslice.sample_image(pixels, spacing_um), rect, reference_borders)


class ResliceView[T: Reslice](BaseView):
    """Displays a reslice of the current segment, with its borders, its point constraints and the reference."""

    is_live: ClassVar[bool] = True
    """Whether the view is redrawn while a segmentation is running."""

    def __init__(self, title: str, context: AppContext, placeholder: str, **axis_labels: str) -> None:
        """`placeholder` is displayed while there is no segment. `axis_labels` are passed to `Canvas`."""
        super().__init__(title, context)
        self.reslice: T | None = None
        self._placeholder = placeholder
        self._border_points: Points = np.full((1, 1), complex(np.nan))
        """(border, point), in the reslice's coordinates."""
        self._image_job: DebouncedJob[ResliceImage] = DebouncedJob(self)

        self._view_box = InteractiveViewBox(self._find_draggable_border)
        self.canvas = Canvas(self._view_box, **axis_labels)
        self.canvas.setToolTip("Click where a border belongs, or drag it there. Dashed stretches are inferred.")
        self.plot = self.canvas.plot
        self.image = self.canvas.image
        self.reference_curve = self.canvas.add_curve(colors.REFERENCE, width_px=1)
        self._border_curves = [self.canvas.add_curve(color) for color in colors.BORDERS]
        self._inferred_curves = [self.canvas.add_curve(color, Qt.PenStyle.DotLine) for color in colors.BORDERS]
        self._constraint_markers = self.canvas.add_markers()
        self.menu.add_command("Fit to the view", "Undo zooming and panning (0).", self.plot.enableAutoRange)

        self._image_job.changed.connect(self._on_image_job_changed)
        self._view_box.clicked.connect(self._on_clicked)
        self._view_box.dragged.connect(self._on_border_dragged)
        self._view_box.dropped.connect(self._add_point_constraint)
        self._display.redraw_scheduler.register(self.draw, live=self.is_live)
        self._state.opened.connect(self.plot.enableAutoRange)
        self._context.comparison.changed.connect(self.draw)

    def _create_reslice(self, segment: VesselSegment) -> T:
        """Return the reslice of `segment` to display. Every concrete subclass implements this."""
        raise NotImplementedError

    def set_levels(self, levels: Levels) -> None:
        """Set the intensities that map to black and to white."""
        self.image.setLevels(levels)

    def draw(self, sampled_image: ResliceImage | None = None) -> None:
        """Draw the borders, and `sampled_image` if it is given.

        Otherwise the image is sampled in the background, since sampling for all views at once would block the window.
        """
        segment = self._display.displayed_segment
        self.reslice = self._create_reslice(segment) if segment else None
        self.canvas.set_text(placeholder="" if self.reslice else self._placeholder)
        if not (self.reslice and self._state.spacing_um):
            return
        if sampled_image:
            self._image_job.request(None)
            self._show_image(sampled_image)
        else:
            self._image_job.request(self._create_sampling_task(self.reslice))
        self._border_points, status = self.reslice.get_borders()
        self._draw_borders(self._border_points, status)
        self._draw_constraints(self._border_points, status)

    def draw_synchronously(self) -> None:
        """Sample the image on the GUI thread. While a slider moves, each background result would arrive outdated."""
        segment = self._display.displayed_segment
        sampled_image = None
        if segment and self._state.spacing_um:
            sample_image = self._create_sampling_task(self._create_reslice(segment))
            sampled_image = sample_image(ignore_progress)
        self.draw(sampled_image)

    def _create_sampling_task(self, reslice: Reslice) -> Callable[[Progress], ResliceImage]:
        """Return a function that any thread may call, since the state that it needs is read here."""
        pixels = self._display.pixels
        spacing_um = self._state.spacing_um
        reference = self._context.comparison.reference
        assert spacing_um
        return lambda _: _sample_reslice(reslice, pixels, spacing_um, reference)

    def _show_image(self, sampled_image: ResliceImage) -> None:
        self.image.setImage(sampled_image.pixels, autoLevels=False)
        self.image.setRect(sampled_image.rect)
        self.reference_curve.set_polylines(sampled_image.reference_borders)

    def _draw_borders(self, border_points: Points, status: Ints) -> None:
        """Draw the (border, point) `border_points`, dotted where their `PointStatus` in `status` is inferred."""
        curve_pairs = zip(self._border_curves, self._inferred_curves, strict=True)
        for border, (solid_curve, dotted_curve) in enumerate(curve_pairs):
            # These slices are empty if the segment lacks this border.
            points = border_points[border : border + 1]
            is_inferred = PointStatus.get_inferred_mask(status[border : border + 1].ravel())
            solid_curve.set_polylines(points, ~is_inferred)
            dotted_curve.set_polylines(points if is_inferred.any() else None, is_inferred)

    def _draw_constraints(self, border_points: Points, status: Ints) -> None:
        constrained_points = border_points[(status == PointStatus.SET_BY_USER) & np.isfinite(border_points)]
        # Every point of an annotated section is set by the user, and so many markers would hide its borders.
        is_annotated = len(constrained_points) >= border_points.size / 2
        self._constraint_markers.set_positions(None if is_annotated else constrained_points)

    def _compute_border_distances_px(self, position: complex) -> Floats:
        """Return the screen distance from `position` to each border."""
        return self._view_box.compute_distances_px(self._border_points, position).min(axis=1)

    def _find_draggable_border(self, position: complex) -> int | None:
        distances_px = self._compute_border_distances_px(position)
        if distances_px.min() < HIT_RADIUS_PX and not self._context.contour_tool.is_active:
            return int(distances_px.argmin())
        return None

    def _add_point_constraint(self, border: int, position: complex) -> None:
        """Constrain `border` to pass through `position`. Outside the image, only discard the drag's marker."""
        if not (self.reslice and self.canvas.is_on_image(position)):
            self.draw()
            return
        self._constraint_markers.addPoints([position.real], [position.imag])
        [position_um] = self.reslice.to_stack_coordinates(np.array([position]))
        self._context.editing.add_point_constraint(PointConstraint(border, as_triple(position_um)))

    def _on_image_job_changed(self) -> None:
        if self._image_job.result:
            self._show_image(self._image_job.result)

    def _on_clicked(self, position: complex) -> None:
        distances_px = self._compute_border_distances_px(position)
        if np.isfinite(distances_px).any() and not self._context.contour_tool.is_active:
            self._add_point_constraint(int(distances_px.argmin()), position)

    def _on_border_dragged(self, _border: int, position: complex) -> None:
        self._constraint_markers.set_positions(np.array([position]))
