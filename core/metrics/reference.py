"""A reference to compare a segment with, either ground truth or other segments, and their agreement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import scipy

from core.domain.ground_truth import GroundTruthContours
from core.domain.labels import LUMEN
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.geometry.frames import normalize_vectors
from core.meshing.voxelization import voxelize_segments
from core.metrics.evaluation import BORDER_NAMES, score_sections, summarize_scores
from core.metrics.label_matching import select_vessel_labels
from core.utils.arrays import Floats, Pixels
from core.utils.formatting import format_number
from core.utils.progress import Progress

_MAX_SAMPLED_SECTION_COUNT = 100
"""Limits the run time of the distance between two segments."""


class _BorderAgreement(NamedTuple):
    distance_um: float | None
    """The mean distance, or None if the borders have no sections in common."""
    overlap_percent: float | None
    """The intersection over union, or None for open borders."""

    def describe(self) -> str:
        text = "no border in common" if self.distance_um is None else f"{format_number(self.distance_um, 2)} µm apart"
        if self.overlap_percent is not None:
            text += f", {self.overlap_percent:.1f}% overlap"
        return text


@dataclass(frozen=True, eq=False)
class Reference:
    """Ground truth or segments, with their label volume."""

    name: str
    labels: Pixels
    """(z, y, x): the label volume of `source`."""
    source: GroundTruthContours | Sequence[VesselSegment]

    @classmethod
    def from_segments(cls, name: str, segments: Sequence[VesselSegment], stack: Stack, progress: Progress) -> Self:
        """Create a reference from `segments`, voxelized on the grid of `stack`."""
        return cls(name, voxelize_segments(segments, stack.shape_zyx, stack.get_spacing_um(), progress), segments)

    def describe_agreement(
        self, segment: VesselSegment, stack: Stack, progress: Progress, other_segments: Sequence[VesselSegment] = ()
    ) -> str:
        """Return one line per border of `segment` in `stack`, with its mean distance from and overlap with `source`.

        Of several vessels in `source`, only the segment's own counts. `other_segments` are the rest of its project.
        """
        agreements = []
        if isinstance(self.source, GroundTruthContours):
            ground_truth = select_vessel_labels(self.source, stack, segment, other_segments)
            if ground_truth is None:
                return f"{segment.label} has no labelled sections."
            summary = summarize_scores(score_sections(segment, stack, ground_truth, progress), stack.pixel_um)
            for border_name in BORDER_NAMES[: segment.border_count]:
                metrics = summary[border_name]
                agreements.append(_BorderAgreement(metrics["amd_um"], metrics["area_overlap_percent"]))
        else:
            counterpart = min(self.source, key=lambda candidate: _compute_centerline_distance(segment, candidate))
            voxelize = partial(
                voxelize_segments, shape_zyx=stack.shape_zyx, spacing_um=stack.get_spacing_um(), progress=progress
            )
            counterpart_labels = self.labels if len(self.source) == 1 else voxelize([counterpart])
            overlaps_percent = _compute_overlaps_percent(voxelize([segment]), counterpart_labels)
            is_closed = segment.is_closed and counterpart.is_closed
            for index in range(min(segment.border_count, counterpart.border_count)):
                distance_um = _compute_mean_distance(segment.get_surfaces()[index], counterpart.get_surfaces()[index])
                agreements.append(_BorderAgreement(distance_um, overlaps_percent[index] if is_closed else None))
        return "\n".join(
            f"{border_name.capitalize()}: {agreement.describe()}."
            for border_name, agreement in zip(BORDER_NAMES, agreements, strict=False)
        )


def _compute_centerline_distance(segment: VesselSegment, other_segment: VesselSegment) -> float:
    """Return the median distance in µm from the origins of `segment` to the nearest origin of `other_segment`."""
    distances_um, _ = scipy.spatial.KDTree(other_segment.origin_um).query(segment.origin_um)
    return float(np.median(distances_um))


def _compute_overlaps_percent(labels: Pixels, reference_labels: Pixels) -> list[float]:
    """Return the intersection over union of two label volumes, inside the inner and inside the outer border."""
    intersection_counts = np.zeros(len(BORDER_NAMES))
    union_counts = np.zeros(len(BORDER_NAMES))
    for plane, reference_plane in zip(labels, reference_labels, strict=True):
        mask_pairs = ((plane == LUMEN, reference_plane == LUMEN), (plane > 0, reference_plane > 0))
        for border_index, (mask, reference_mask) in enumerate(mask_pairs):
            intersection_counts[border_index] += np.count_nonzero(mask & reference_mask)
            union_counts[border_index] += np.count_nonzero(mask | reference_mask)
    return (100 * intersection_counts / union_counts.clip(1)).tolist()


def _compute_mean_distance(surface: Floats, reference_surface: Floats) -> float | None:
    """Return the mean distance between two (section, line, 3) surfaces over their common length, or None without one.

    Distances are measured along the normal at the nearest point of `reference_surface`.
    """
    section_count, line_count, _ = reference_surface.shape
    line_tangents = normalize_vectors(np.gradient(reference_surface, axis=1))
    if section_count > 1:
        axial_tangents = np.gradient(reference_surface, axis=0)
    else:
        axial_tangents = np.cross(line_tangents, reference_surface - reference_surface.mean(1, keepdims=True))
    normals = normalize_vectors(np.cross(line_tangents, axial_tangents))

    points = surface[:: len(surface) // _MAX_SAMPLED_SECTION_COUNT + 1].reshape(-1, 3)
    _, flat_indices = scipy.spatial.KDTree(reference_surface.reshape(-1, 3)).query(points)
    section_indices, line_indices = np.unravel_index(flat_indices, (section_count, line_count))
    offsets = points - reference_surface[section_indices, line_indices]
    distances = abs((offsets * normals[section_indices, line_indices]).sum(1))
    if section_count > 2:
        # A point whose nearest neighbor is in an end section may lie beyond the reference.
        distances = distances[(section_indices > 0) & (section_indices < section_count - 1)]
    return float(distances.mean()) if distances.size else None
