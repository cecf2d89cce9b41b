"""The outline of a Fiji ROI as ImageJ draws it. `ImagejRoi.coordinates` gives only control points or a bounding box."""

from itertools import islice

import numpy as np
import scipy
from matplotlib.bezier import BezierSegment
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from core.utils.arrays import Floats

_AREA_ROI_TYPES = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_OVERLAY_SUBTYPES = (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE)
"""These have the type of a rectangle, which is only their bounding box."""
_CURVE_POINT_COUNT = 64
"""The number of vertices per Bézier curve, spline interval or quarter ellipse."""
_MIN_KNOT_INTERVAL = 0.001
"""As in ImageJ. It keeps the knots of a repeated vertex distinct."""
# The segment types of java.awt.geom.PathIterator. Each type in between is the degree of a Bézier curve.
_MOVE_SEGMENT = 0
_CLOSE_SEGMENT = 4


def is_area_roi(roi: ImagejRoi) -> bool:
    return roi.roitype in _AREA_ROI_TYPES and roi.subtype not in _OVERLAY_SUBTYPES


def compute_roi_polygons(roi: ImagejRoi) -> list[Floats]:
    """Return the outlines of the area `roi`, each as (vertex, 2) x and y. Raise `ValueError` if `roi` is damaged."""
    if roi.multi_coordinates is not None:
        polygons = _flatten_path(roi.multi_coordinates.tolist())
    else:
        polygons = [_compute_simple_polygon(roi)]
    if not all(np.isfinite(vertices).all() for vertices in polygons):
        raise ValueError("a coordinate is not finite")
    return polygons


def _compute_simple_polygon(roi: ImagejRoi) -> Floats:
    vertices = np.array(roi.coordinates(), float)
    if roi.roitype == ROI_TYPE.OVAL:
        return _round_corners(vertices, np.inf)
    if roi.roitype == ROI_TYPE.RECT and roi.rounded_rect_arc_size > 0:
        return _round_corners(vertices, roi.rounded_rect_arc_size)
    if roi.options & ROI_OPTIONS.SPLINE_FIT and roi.roitype != ROI_TYPE.RECT and len(vertices) > 2:
        return _fit_spline(vertices)
    return vertices


def _round_corners(vertices: Floats, corner_diameter_px: float) -> Floats:
    """Return the bounding box of `vertices` with rounded corners. A large `corner_diameter_px` gives an ellipse."""
    half_size = np.ptp(vertices, axis=0) / 2
    center = vertices.min(0) + half_size
    radii = np.minimum(corner_diameter_px / 2, half_size)
    angles = (np.arange(4 * _CURVE_POINT_COUNT) + 0.5) * np.pi / (2 * _CURVE_POINT_COUNT)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return center + np.sign(directions) * (half_size - radii) + directions * radii


def _fit_spline(vertices: Floats) -> Floats:
    """Sample the periodic cubic spline through `vertices`.

    As in ImageJ's `PolygonRoi.fitSpline`, the parameter advances by the square root of each edge's length.
    """
    closed_vertices = np.concatenate([vertices, vertices[:1]])
    edge_lengths = np.linalg.norm(np.diff(closed_vertices, axis=0), axis=1)
    knots = np.cumulative_sum(np.sqrt(edge_lengths).clip(_MIN_KNOT_INTERVAL), include_initial=True)
    spline = scipy.interpolate.CubicSpline(knots, closed_vertices, bc_type="periodic")
    return spline(np.linspace(0, knots[-1], _CURVE_POINT_COUNT * len(vertices), endpoint=False))


def _flatten_path(path_values: list[float]) -> list[Floats]:
    """Return a polygon per subpath of a composite ROI. `path_values` has each segment's type, then its x, y pairs."""
    subpaths: list[list[Floats]] = []
    values = iter(path_values)
    for segment_type in values:
        if segment_type not in range(_CLOSE_SEGMENT + 1) or (segment_type != _MOVE_SEGMENT and not subpaths):
            raise ValueError(f"its path has an unexpected segment of type {segment_type:g}")
        if segment_type == _CLOSE_SEGMENT:
            # A segment that follows without a move starts a new subpath at the same point.
            subpaths.append([subpaths[-1][0]])
            continue
        point_count = max(int(segment_type), 1)
        points = np.fromiter(islice(values, 2 * point_count), float).reshape(point_count, 2)
        if segment_type == _MOVE_SEGMENT:
            subpaths.append([points[0]])
        elif point_count == 1:
            subpaths[-1].append(points[0])
        else:
            curve = BezierSegment([subpaths[-1][-1], *points])
            subpaths[-1].extend(curve(np.linspace(0, 1, _CURVE_POINT_COUNT)))
    return [np.array(subpath) for subpath in subpaths if len(subpath) > 2]
