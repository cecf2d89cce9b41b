"""Rasterization of segments into a label volume, by the winding number of a ray along x.

`vtkPolyDataToImageStencil` gives the same labels, but takes 2 to 3.5 times as long on vessels of 50 to 150 sections,
and its import costs more than a whole voxelization of that size.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from core.domain.labels import LUMEN, WALL
from core.domain.segment import VesselSegment
from core.geometry.contours import compute_cross_product
from core.geometry.frames import normalize_vectors
from core.geometry.triangle_mesh import triangulate_band
from core.measurement.end_extension import compute_end_extensions
from core.measurement.sections import compute_centerline
from core.utils.arrays import Floats, Ints, Pixels, Triple
from core.utils.progress import Progress, ignore_progress

_TRIANGLE_BATCH_SIZE = 20_000
_MAX_PENDING_PLANE_COUNT = 16
_TIE_BREAKING_OFFSET_ZYX = np.array([2.718282e-6, 3.141593e-6, 0])
"""In voxels. A section may lie exactly in an image plane, and rounding errors must not decide on which side."""


def voxelize_segments(
    segments: Sequence[VesselSegment],
    shape_zyx: tuple[int, int, int],
    spacing_um: Triple,
    progress: Progress = ignore_progress,
) -> Pixels:
    """Return a uint8 volume of `shape_zyx` in which voxels whose centers lie in `segments` are `LUMEN` or `WALL`.

    `spacing_um` is the voxel size as z, y, x. Where segments overlap, a lumen overwrites a wall, in any order.
    """
    labels = np.zeros(shape_zyx, np.uint8)
    for segment_index, segment in enumerate(segments):
        labeled_surfaces = _list_labeled_surfaces(segment)
        for surface_index, (label, surface) in enumerate(labeled_surfaces):
            fraction = (segment_index + surface_index / len(labeled_surfaces)) / len(segments)
            report_progress = partial(progress, fraction, "Filling the labels")
            triangles = _triangulate_closed_surface(segment, surface, shape_zyx, spacing_um)
            # The additional column collects the crossings beyond the last voxel.
            winding_steps = np.zeros((*shape_zyx[:2], shape_zyx[2] + 1), np.int8)
            for voxel_indices, signs in _iter_ray_crossings(triangles, shape_zyx):
                report_progress()
                np.add.at(winding_steps, voxel_indices, signs.astype(np.int8))
            fill_plane = partial(_fill_plane, label)
            with ThreadPoolExecutor(os.process_cpu_count()) as pool:
                for _ in pool.map(fill_plane, labels, winding_steps, buffersize=_MAX_PENDING_PLANE_COUNT):
                    report_progress()
    return labels


def _list_labeled_surfaces(segment: VesselSegment) -> list[tuple[int, Floats]]:
    """Return each label with the (section, line, 3) surface that encloses it."""
    surfaces = segment.get_surfaces()
    inner_surface = surfaces[0]
    if segment.border_count == 1:
        return [(LUMEN, inner_surface)] if segment.is_closed else []
    if segment.is_closed:
        return [(WALL, surfaces[1]), (LUMEN, inner_surface)]
    # Open borders enclose no lumen, only the wall between them.
    return [(WALL, np.concatenate([surfaces[1], inner_surface[:, ::-1]], 1))]


def _fill_plane(label: int, plane: Pixels, winding_steps: Pixels) -> None:
    """Set `plane` to `label` where the winding number, the cumulative sum of `winding_steps` along x, is not 0.

    Voxels that are `LUMEN` keep that label.
    """
    crossed_rows = np.flatnonzero(winding_steps.any(1))
    if crossed_rows.size:
        rows = slice(crossed_rows[0], crossed_rows[-1] + 1)
        winding_numbers = winding_steps[rows, :-1].cumsum(1, dtype=np.int8)
        np.copyto(plane[rows], label, where=(winding_numbers != 0) & (plane[rows] != LUMEN))


def _triangulate_closed_surface(
    segment: VesselSegment, surface: Floats, shape_zyx: tuple[int, int, int], spacing_um: Triple
) -> Floats:
    """Close `surface` at its ends. Return (triangle, corner, 3) as z, y, x in voxels."""
    rings = surface / spacing_um
    rings = np.concatenate([rings, rings[:1]]) if segment.is_loop else _add_caps(segment, rings, shape_zyx, spacing_um)
    vertex_indices = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    return rings.reshape(-1, 3)[triangulate_band(vertex_indices)]


def _add_caps(segment: VesselSegment, rings: Floats, shape_zyx: tuple[int, int, int], spacing_um: Triple) -> Floats:
    """Extend the (section, line, 3) `rings`, in voxels, by `compute_end_extensions`, and end each side in a point."""
    _, steps_um = compute_centerline(segment)
    end_steps = steps_um[[0, -1]] / spacing_um
    if len(segment) == 1:
        # A single section has only a direction, and is made one voxel thick.
        end_steps = normalize_vectors(end_steps)
    signed_extensions = np.multiply(compute_end_extensions(segment, shape_zyx, spacing_um).labels, [-1, 1])
    first_ring, last_ring = rings[[0, -1]] + (signed_extensions[:, None] * end_steps)[:, None]

    # Each cap is a triangle fan about its ring's mean. The winding number tolerates triangles that overlap.
    first_center = np.broadcast_to(first_ring.mean(0), first_ring.shape)
    last_center = np.broadcast_to(last_ring.mean(0), last_ring.shape)
    return np.concatenate([[first_center, first_ring], rings, [last_ring, last_center]])


def _iter_ray_crossings(
    triangles: Floats, shape_zyx: tuple[int, int, int]
) -> Iterator[tuple[tuple[Ints, ...], Floats]]:
    """Yield batches of the crossings between (triangle, corner, 3) `triangles` and the voxel rows along x.

    A batch holds the z, y and x indices of the first voxel after each crossing, and the sign of its direction.
    """
    triangles = triangles + _TIE_BREAKING_OFFSET_ZYX
    for batch_start in range(0, len(triangles), _TRIANGLE_BATCH_SIZE):
        batch = triangles[batch_start : batch_start + _TRIANGLE_BATCH_SIZE]
        corners_zy = batch[..., 0] + 1j * batch[..., 1]
        signs = np.sign(compute_cross_product(corners_zy[:, 1] - corners_zy[:, 0], corners_zy[:, 2] - corners_zy[:, 0]))

        # With their corners sorted by z, two triangles compute bit-identical points on the edge that they share.
        batch = np.take_along_axis(batch, batch[..., :1].argsort(1), 1)
        triangle_indices, z = _enumerate_integers(batch[:, 0, 0], batch[:, 2, 0], shape_zyx[0])
        low_corners, middle_corners, high_corners = batch[triangle_indices].swapaxes(0, 1)

        # Each plane cuts a triangle in a span, from the edge that covers its whole z range to one of the other two.
        is_below_middle = (z < middle_corners[:, 0])[:, None]
        span_starts = _interpolate_edges(z, low_corners, high_corners)
        span_ends = _interpolate_edges(
            z,
            np.where(is_below_middle, low_corners, middle_corners),
            np.where(is_below_middle, middle_corners, high_corners),
        )
        min_y = np.minimum(span_starts[:, 0], span_ends[:, 0])
        max_y = np.maximum(span_starts[:, 0], span_ends[:, 0])
        span_indices, y = _enumerate_integers(min_y, max_y, shape_zyx[1])
        crossing_x = _interpolate_edges(y, span_starts[span_indices], span_ends[span_indices])[:, 0]
        x = np.ceil(crossing_x).astype(int).clip(0, shape_zyx[2])
        yield (z[span_indices], y, x), signs[triangle_indices[span_indices]]


def _enumerate_integers(lower_bounds: Floats, upper_bounds: Floats, size: int) -> tuple[Ints, Ints]:
    """List the integers of `range(size)` in each interval [lower, upper). Return (interval indices, integers)."""
    starts, stops = np.ceil([lower_bounds, upper_bounds]).clip(0, size).astype(int)
    counts = stops - starts
    interval_indices = np.repeat(np.arange(len(starts)), counts)
    output_offsets = counts.cumsum() - counts
    return interval_indices, np.arange(len(interval_indices)) + (starts - output_offsets)[interval_indices]


def _interpolate_edges(positions: Ints, starts: Floats, ends: Floats) -> Floats:
    """Return the other coordinates where the first equals `positions`, on (edge, coordinate) `starts` to `ends`."""
    fractions = (positions - starts[:, 0]) / (ends[:, 0] - starts[:, 0])
    return starts[:, 1:] + fractions[:, None] * (ends - starts)[:, 1:]
