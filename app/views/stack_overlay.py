"""The stack view's overlay: borders, centerline, flow arrow, seed, annotations and the reference."""

import numpy as np
from PySide6.QtCore import Qt

from app.controllers.context import AppContext
from app.rendering import colors
from app.views.canvas import Canvas
from app.views.contour_preview import ContourPreview
from app.views.polylines import concatenate_polylines, create_arrow, trace_label_borders
from app.views.stack_plane import StackPlane
from core.domain.segment import VesselSegment
from core.editing.centerline import get_control_points
from core.geometry.slicing import compute_silhouette, slice_surface
from core.imaging.reslicing import append_nan_separator
from core.metrics.reference import Reference
from core.utils.arrays import Floats, Points


class StackOverlay:
    """The items that are drawn over the image of a `StackPlane`."""

    def __init__(self, canvas: Canvas, context: AppContext) -> None:
        self._context = context
        self._state = context.state
        self._display = context.display
        # Items are stacked in the order in which they are added.
        self.reference_curve = canvas.add_curve(colors.REFERENCE, width_px=1)
        self._section_curve = canvas.add_curve(colors.CURSOR, width_px=1)
        self.border_curves = [canvas.add_curve(color) for color in colors.BORDERS]
        """One curve per border."""
        self._centerline_curve = canvas.add_curve(colors.HANDLE, Qt.PenStyle.DashLine, width_px=1)
        self._handle_markers = canvas.add_markers(size_px=8)
        self._flow_arrow = canvas.add_curve(colors.PREVIEW, width_px=2)
        self._seed_marker = canvas.add_markers(size_px=16, symbol="+")
        self._contour_preview = ContourPreview(canvas, context.contour_tool)

        self.handles: Points = np.empty(0, complex)
        """The view coordinates of the centerline's draggable control points."""
        self._segment_surfaces: list[tuple[Floats, bool]] = []
        """For each segment, its (border, section, point, zyx) surfaces and whether its contours are closed."""
        self._borders_cache_key: object = None
        """The inputs for which the borders and the reference are drawn. They are slow to compute."""

    def reload_segments(self) -> None:
        """Read the surfaces of all segments from the project state, for the next `draw`."""
        segments = (*self._display.other_segments, self._display.displayed_segment)
        self._segment_surfaces = [(segment.get_surfaces(), segment.is_closed) for segment in segments if segment]
        self._borders_cache_key = None

    def draw(self, plane: StackPlane, *, show_borders: bool, show_centerline: bool) -> None:
        """Update all items for `plane`. `show_borders` also applies to the current section and the flow arrow."""
        reference = self._context.comparison.reference
        cache_key = (plane, show_borders, reference)
        if self._borders_cache_key != cache_key:
            self._borders_cache_key = cache_key
            for border, curve in enumerate(self.border_curves):
                curve.set_polylines(self._compute_border_polylines(plane, border) if show_borders else None)
            self._draw_reference(plane, reference)

        segment = self._display.displayed_segment
        self._draw_section(plane, segment if show_borders else None)
        self._draw_centerline(plane, segment if show_centerline and not self._display.is_provisional else None)
        self._draw_flow_arrow(plane, segment if show_borders else None)
        self._draw_seed(plane)
        self._contour_preview.draw(plane, plane.to_view_coordinates)

    def preview_handle_drag(self, handle_index: int, position: complex) -> None:
        """Draw the centerline with one handle moved to `position`, without changing `handles`."""
        moved_handles = np.where(np.arange(len(self.handles)) == handle_index, position, self.handles)
        self._handle_markers.set_positions(moved_handles)
        self._centerline_curve.set_polylines(append_nan_separator(moved_handles))

    def _compute_border_polylines(self, plane: StackPlane, border: int) -> Points:
        """Return `border` of every segment, and of every drawn annotation that lies in `plane`."""
        polylines_um = []
        for surfaces, is_closed in self._segment_surfaces:
            if border >= len(surfaces):
                continue
            if plane.is_projection:
                polylines_um.append(compute_silhouette(surfaces[border], plane.axis))
            else:
                polylines_um.append(slice_surface(surfaces[border], plane.axis, plane.depth_um, is_closed=is_closed))
        for annotation in self._state.annotations:
            if not annotation.is_drawn:
                continue
            contour_um = annotation.points_um[border : border + 1]
            max_distance_um = abs(contour_um[..., plane.axis] - plane.depth_um).max()
            if max_distance_um < plane.thickness_um / 2:
                polylines_um.append(np.hstack([contour_um, contour_um[:, :1]]))
        return concatenate_polylines(plane.to_view_coordinates(points_um) for points_um in polylines_um)

    def _draw_reference(self, plane: StackPlane, reference: Reference | None) -> None:
        polylines = None
        if reference and not plane.is_projection:
            labels = reference.labels.take(plane.index, plane.axis)
            polylines = trace_label_borders(labels, origin=0, pixel_size=plane.pixel_size_um)
        self.reference_curve.set_polylines(polylines)

    def _draw_section(self, plane: StackPlane, segment: VesselSegment | None) -> None:
        """Draw the projection of the current section's outermost contour."""
        polyline = None
        if segment:
            section = self._display.section
            outermost_contour = segment.get_contours(section)[None, -1]
            contour_um = segment.to_stack_coordinates(outermost_contour, section)[0]
            polyline = append_nan_separator(plane.to_view_coordinates(contour_um))
        self._section_curve.set_polylines(polyline)

    def _draw_centerline(self, plane: StackPlane, segment: VesselSegment | None) -> None:
        self.handles = np.empty(0, complex)
        centerline = self.handles
        # Viewed along the vessel, the handles overlap and cannot be dragged.
        if segment and not _is_viewed_end_on(segment, plane):
            self.handles = plane.to_view_coordinates(get_control_points(segment))
            centerline = self.handles if segment.is_stale else plane.to_view_coordinates(segment.origin_um)
        self._centerline_curve.set_polylines(append_nan_separator(centerline))
        self._handle_markers.set_positions(self.handles)

    def _draw_flow_arrow(self, plane: StackPlane, segment: VesselSegment | None) -> None:
        """Draw an arrow along the middle fifth of `segment`, if its flow direction is set."""
        arrow = None
        if segment and segment.flow_direction:
            end_sections = [2 * len(segment) // 5, 3 * len(segment) // 5]
            if segment.flow_direction < 0:
                end_sections.reverse()
            tail, tip = plane.to_view_coordinates(segment.origin_um[end_sections])
            arrow = create_arrow(tail, tip)
        self._flow_arrow.set_polylines(arrow)

    def _draw_seed(self, plane: StackPlane) -> None:
        seed_zyx = self._state.draft.settings.seed_zyx
        positions = None
        if seed_zyx and (plane.is_projection or round(seed_zyx[plane.axis]) == plane.index):
            positions = plane.to_view_coordinates(np.array([seed_zyx], float) * plane.spacing_um)
        self._seed_marker.set_positions(positions)


def _is_viewed_end_on(segment: VesselSegment, plane: StackPlane) -> bool:
    """Return whether the centerline's projection onto `plane` is no longer than the vessel's radius."""
    extent_um = np.ptp(segment.origin_um[:, plane.displayed_axes], axis=0)
    return bool(np.linalg.norm(extent_um) <= segment.radius_um)
