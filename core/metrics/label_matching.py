"""Selecting the labels of one segment's own vessel from ground truth that may hold several vessels."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import scipy

from core.domain.ground_truth import GroundTruthContours, estimate_vessel_axis
from core.domain.labels import LUMEN, WALL
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.geometry.slicing import slice_surface
from core.utils.arrays import Bools, Floats, Ints, Pixels
from core.utils.errors import InputError

_RADIAL_FRACTIONS = np.linspace(0.1, 0.9, 5)
"""The positions at which a lumen is sampled, from its center (0) to its border (1)."""
_LINE_STRIDE = 10
"""The step between the border points that are sampled to find a vessel's axis."""
_MIN_NEIGHBOR_AREA_RATIO = 0.05
"""Relative to the vessel's lumen. A smaller lumen in its wall is a hole, unless another segment lies in it."""


def select_vessel_labels(
    ground_truth: GroundTruthContours,
    stack: Stack,
    segment: VesselSegment,
    other_segments: Sequence[VesselSegment] = (),
    axis: str | None = None,
) -> GroundTruthContours | None:
    """Return the part of `ground_truth` that labels the vessel of `segment` in `stack`, or None if there is none.

    That vessel is the one whose lumen holds most of the segment's. If there are no `other_segments`, labels that the
    segment misses are its own too, in planes that have no better match. `axis` is "z", "y" or "x", and by default the
    axis that this vessel runs along.
    """
    axis_index = "zyx".index(axis) if axis else _estimate_own_axis(ground_truth, stack, segment)
    planes = np.moveaxis(ground_truth.labels, axis_index, 0)
    plane_indices = np.flatnonzero((planes == LUMEN).any((1, 2)))
    # Without the unlabeled planes, the sections of a sparsely labeled vessel are connected.
    vessel_ids, vessel_count = scipy.ndimage.label(planes[plane_indices] == LUMEN)

    own_samples = _sample_planes(segment, stack, axis_index, plane_indices)
    other_samples = [np.empty((3, 0), int)]
    other_samples += [_sample_planes(other, stack, axis_index, plane_indices) for other in other_segments]
    rival_samples = np.concatenate(other_samples, axis=1)
    own_counts = _count_samples(vessel_ids, own_samples, vessel_count)
    rival_counts = _count_samples(vessel_ids, rival_samples, vessel_count)
    is_own_vessel = _select_vessels(vessel_ids, own_counts, rival_counts if other_segments else None)

    labels = np.zeros_like(ground_truth.labels)
    for position, plane_index in enumerate(plane_indices):
        np.moveaxis(labels, axis_index, 0)[plane_index] = _isolate_section(
            planes[plane_index],
            is_own_vessel[vessel_ids[position]],
            own_samples[1:, own_samples[0] == position],
            rival_samples[1:, rival_samples[0] == position],
            np.delete(stack.get_spacing_um(), axis_index),
        )
    with suppress(InputError):
        return GroundTruthContours.from_labels(Stack(labels[None], stack.voxel_size_um, ""), stack, "zyx"[axis_index])
    return None


def _estimate_own_axis(ground_truth: GroundTruthContours, stack: Stack, segment: VesselSegment) -> int:
    """Return the axis of the connected lumen that holds most of `segment`, or `ground_truth.axis` without one."""
    component_ids, component_count = scipy.ndimage.label(ground_truth.labels == LUMEN)
    border_points = segment.get_surfaces()[0, :, ::_LINE_STRIDE] / stack.get_spacing_um()
    sample_counts = _count_samples(component_ids, _sample_lumen(border_points, stack.shape_zyx), component_count)
    if component_count == 1 or not sample_counts.any():
        return ground_truth.axis
    return estimate_vessel_axis(component_ids == sample_counts.argmax(), ground_truth.labels == 0)


def _sample_lumen(border_points: Floats, shape: tuple[int, ...]) -> Ints:
    """Return the (3, sample) indices of voxels inside the (..., point, 3) `border_points`, given in voxels."""
    centers = border_points.mean(-2, keepdims=True)
    points = centers + np.multiply.outer(_RADIAL_FRACTIONS, border_points - centers)
    voxels = np.rint(points).reshape(-1, 3).astype(int)
    return voxels[((voxels >= 0) & (voxels < shape)).all(1)].T


def _sample_planes(segment: VesselSegment, stack: Stack, axis: int, plane_indices: Ints) -> Ints:
    """Return (3, sample) voxels in the lumen of `segment`, as an index into `plane_indices`, a row and a column."""
    surface = segment.get_surfaces()[0] / stack.get_spacing_um()
    samples = [np.empty((3, 0), int)]
    for position, plane_index in enumerate(plane_indices):
        edges = slice_surface(surface, axis, plane_index, is_closed=segment.is_closed)
        if edges.size:
            rows_and_columns = np.delete(_sample_lumen(edges[:, 0], stack.shape_zyx), axis, 0)
            samples.append(np.insert(rows_and_columns, 0, position, axis=0))
    return np.concatenate(samples, axis=1)


def _count_samples(component_ids: Ints, samples: Ints, component_count: int) -> Ints:
    """Return the number of (axis, sample) `samples` in each component, indexed by its id. The background has 0."""
    sampled_ids = component_ids[tuple(samples)]
    return np.bincount(sampled_ids[sampled_ids > 0], minlength=component_count + 1)


def _select_vessels(vessel_ids: Ints, own_counts: Ints, rival_counts: Ints | None) -> Bools:
    """Return, by id, the components of (plane, row, column) `vessel_ids` that form the segment's vessel.

    They are taken in order of `own_counts` and then of size, and never two that share a plane, so a segment that
    strays into a neighbor is still scored against its own vessel. `rival_counts` is None if it is the only segment.
    """
    sizes = np.bincount(vessel_ids[vessel_ids > 0], minlength=len(own_counts))
    bounding_boxes = scipy.ndimage.find_objects(vessel_ids)
    is_selected = np.zeros(len(own_counts), bool)
    is_plane_used = np.zeros(len(vessel_ids), bool)
    for vessel_id in np.lexsort((-sizes[1:], -own_counts[1:])) + 1:
        # The best match may be shared with another segment, as at a fork.
        if rival_counts is not None and own_counts[vessel_id] <= (rival_counts[vessel_id] if is_selected.any() else 0):
            continue
        plane_range = bounding_boxes[vessel_id - 1][0]
        if not is_plane_used[plane_range].any():
            is_selected[vessel_id] = True
            is_plane_used[plane_range] = True
    return is_selected


def _isolate_section(
    plane: Pixels, vessel_mask: Bools, own_samples: Ints, rival_samples: Ints, spacing_um: Floats
) -> Pixels:
    """Return the 2D labels `plane` with only one lumen of `vessel_mask` and its wall, or empty if none is available.

    The lumen is the one with the most `own_samples`, or else the largest without `rival_samples`. A wall that is shared
    with another vessel is divided midway between the lumens.
    """
    lumen_ids, lumen_count = scipy.ndimage.label(plane == LUMEN)
    own_counts = _count_samples(lumen_ids, own_samples, lumen_count)
    has_rival = _count_samples(lumen_ids, rival_samples, lumen_count) > 0
    sizes = np.bincount(lumen_ids.ravel())
    candidate_ids = [index for index in np.unique(lumen_ids[vessel_mask]) if own_counts[index] or not has_rival[index]]
    if not candidate_ids:
        return np.zeros_like(plane)
    lumen_id = max(candidate_ids, key=lambda index: (own_counts[index], sizes[index]))
    lumen_mask = lumen_ids == lumen_id

    region_ids, _ = scipy.ndimage.label(plane > 0)
    region_mask = region_ids == region_ids[lumen_mask][0]
    is_large = sizes >= _MIN_NEIGHBOR_AREA_RATIO * sizes[lumen_id]
    is_foreign = has_rival[lumen_ids] | (~vessel_mask & is_large[lumen_ids])
    foreign_mask = region_mask & (plane == LUMEN) & ~lumen_mask & is_foreign
    if foreign_mask.any():
        own_distances_um = scipy.ndimage.distance_transform_edt(~lumen_mask, spacing_um)
        region_mask &= own_distances_um <= scipy.ndimage.distance_transform_edt(~foreign_mask, spacing_um)
    return np.select([lumen_mask, region_mask], [LUMEN, WALL])
