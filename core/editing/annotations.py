"""Adding contour annotations, and deforming a segment's borders to pass through them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.domain.annotations import ContourAnnotation
from core.domain.enums import PointStatus, SectionFlag
from core.domain.segment import VesselSegment
from core.editing.sections import find_annotated_section, restore_sections, set_section_flag
from core.geometry import contours
from core.utils.arrays import Floats, Ints, Points

_COPLANARITY_TOLERANCE = 1e-4
"""The maximum distance between two annotations in one plane, as a fraction of the outer radius."""


@dataclass(frozen=True)
class AnnotationFitParameters:
    """How an annotation's displacement of the borders decays along the segment, as a Gaussian."""

    sigma_per_displacement: float = 2
    """The Gaussian's standard deviation, as a multiple of the largest displacement."""
    min_sigma_sections: float = 2
    """The lower limit of the standard deviation."""
    cutoff_sigmas: float = 4
    """The distance at which the Gaussian is truncated."""
    contour_upsampling_factor: int = 8
    """The number of candidate intersections per point of an annotated contour."""
    locate_iteration_count: int = 2
    """The number of iterations that assign each candidate to a section."""


DEFAULT_ANNOTATION_FIT_PARAMETERS = AnnotationFitParameters()


def add_annotation(
    segments: Sequence[VesselSegment], annotations: Sequence[ContourAnnotation], new_annotation: ContourAnnotation
) -> tuple[tuple[VesselSegment, ...], tuple[ContourAnnotation, ...]]:
    """Return `segments` and `annotations` after adding `new_annotation`.

    It replaces any annotation of the same section. Each segment that it lies on is fitted to it, except for the other
    accepted sections, which do not move.
    """
    updated_segments = []
    for segment in segments:
        section_index = find_annotated_section(segment, new_annotation)
        if section_index is None:
            updated_segments.append(segment)
            continue
        annotations = [
            annotation for annotation in annotations if find_annotated_section(segment, annotation) != section_index
        ]
        fitted_segment = fit_to_annotations(segment, [new_annotation])
        is_accepted = segment.has_flag(SectionFlag.ACCEPTED)
        updated_segments.append(restore_sections(fitted_segment, segment, is_accepted, skipped_sections=section_index))
    # An annotation that lies on no segment has no section index, so compare the geometry too.
    kept_annotations = [annotation for annotation in annotations if not _is_superseded(annotation, new_annotation)]
    return tuple(updated_segments), (*kept_annotations, new_annotation)


def fit_to_annotations(
    segment: VesselSegment,
    annotations: Sequence[ContourAnnotation],
    parameters: AnnotationFitParameters = DEFAULT_ANNOTATION_FIT_PARAMETERS,
) -> VesselSegment:
    """Move the borders of `segment` onto those of `annotations` that lie on it, and accept their sections.

    Nearby sections move by a fraction of the displacement that decreases with their distance.
    """
    located_annotations = []
    for annotation in annotations:
        section_index = find_annotated_section(segment, annotation)
        if section_index is not None:
            located_annotations.append((annotation, section_index))
    if not located_annotations:
        return segment

    # These arrays are (section, border, ray).
    original_um = segment.get_contours()
    weighted_shift_sum_um = np.zeros_like(original_um)
    weight_sum = np.zeros(original_um.shape)
    exact_shifts_um = np.full_like(original_um, np.nan)
    status = segment.status.copy()
    confidence = segment.confidence.copy()

    pitch_um = segment.frames.pitch or 1
    ray_indices = np.arange(original_um.shape[-1])
    for annotation, section_index in located_annotations:
        intersections = [
            _intersect_rays_with_contour(segment, original_um[:, border_index], contour_um, section_index, parameters)
            for border_index, contour_um in enumerate(annotation.points_um[: segment.border_count])
        ]
        max_shift_um = max(float(abs(shifts_um).max()) for _, shifts_um in intersections)
        sigma = max(parameters.min_sigma_sections, parameters.sigma_per_displacement * max_shift_um / pitch_um)
        cutoff = int(parameters.cutoff_sigmas * sigma)
        for border_index, (ray_sections, shifts_um) in enumerate(intersections):
            start = max(0, ray_sections.min() - cutoff)
            stop = min(len(segment), ray_sections.max() + cutoff + 1)
            nearby_sections = np.arange(start, stop)
            weights = np.exp(-0.5 * ((nearby_sections[:, None] - ray_sections) / sigma) ** 2)
            weighted_shift_sum_um[nearby_sections, border_index] += weights * shifts_um
            weight_sum[nearby_sections, border_index] += weights
            exact_shifts_um[ray_sections, border_index, ray_indices] = shifts_um
            if annotation.is_drawn:
                status[ray_sections, border_index, ray_indices] = PointStatus.SET_BY_USER
                confidence[ray_sections, border_index, ray_indices] = 1

    is_interpolated = np.isnan(exact_shifts_um)
    # Sums below 1 are not normalized, so that the shift decays with the distance from an annotation.
    interpolated_shifts_um = weighted_shift_sum_um / np.maximum(weight_sum, 1)
    fitted_um = original_um + np.where(is_interpolated, interpolated_shifts_um, exact_shifts_um)
    if segment.border_count > 1:
        # Where the borders would cross, an outer point that no annotation fixes keeps its offset from the inner one.
        is_crossed = (np.diff(fitted_um, axis=1) * np.diff(original_um, axis=1).conj()).real[:, 0] <= 0
        offset_outer_um = fitted_um[:, 0] + original_um[:, 1] - original_um[:, 0]
        fitted_um[:, 1] = np.where(is_crossed & is_interpolated[:, 1], offset_outer_um, fitted_um[:, 1])
    fitted_segment = replace(segment, status=status, confidence=confidence).shift_points(fitted_um - original_um)
    annotated_sections = np.array([section_index for _, section_index in located_annotations])
    return set_section_flag(fitted_segment, SectionFlag.ACCEPTED, annotated_sections, is_set=True)


def _is_superseded(annotation: ContourAnnotation, new_annotation: ContourAnnotation) -> bool:
    """Return whether `annotation` lies in the plane of `new_annotation`, with its center inside the outer border."""
    inner_um, heights_um = new_annotation.plane.project(annotation.points_um[None, 0])
    new_outer_um = new_annotation.plane.project(new_annotation.points_um[None, -1])[0][0]
    is_coplanar = bool(abs(heights_um).max() < _COPLANARITY_TOLERANCE * abs(new_outer_um).max())
    return is_coplanar and contours.contains_point(new_outer_um, complex(inner_um.mean()))


def _intersect_rays_with_contour(
    segment: VesselSegment,
    border_um: Points,
    contour_um: Floats,
    section_index: int,
    parameters: AnnotationFitParameters,
) -> tuple[Ints, Points]:
    """Match each ray of the (section, ray) `border_um` to a point of the (point, 3) `contour_um`.

    The contour is centered in section `section_index`, but spans several sections if it is oblique. Returns two (ray,)
    arrays: the section of the matched point, and the shift in µm that moves the border onto it in that section.
    """
    frames = segment.frames
    point_count = len(contour_um)
    # An open contour ends at its last point, without the edge back to the first.
    stop = point_count if segment.is_closed else point_count - 0.99
    fractional_indices = np.arange(0, stop, 1 / parameters.contour_upsampling_factor)
    candidates_um = np.stack(
        [np.interp(fractional_indices, np.arange(point_count), values, period=point_count) for values in contour_um.T],
        axis=1,
    )
    candidate_sections = np.full(len(candidates_um), section_index)
    if len(segment) > 1:
        fractional_sections, _ = frames.locate(
            candidates_um, candidate_sections, iteration_count=parameters.locate_iteration_count
        )
        candidate_sections = np.rint(fractional_sections).astype(int).clip(0, len(segment) - 1)
    targets_um, _ = frames[candidate_sections].project(candidates_um)

    sources_um = border_um[section_index]
    if segment.is_closed:
        # Matching the center and the size first spreads the rays evenly over a distant contour.
        scale = np.std(targets_um) / np.std(sources_um)
        sources_um = (sources_um - sources_um.mean()) * scale + targets_um.mean()
    nearest_indices = abs(sources_um[:, None] - targets_um).argmin(1)
    ray_sections = candidate_sections[nearest_indices]
    shifts_um = targets_um[nearest_indices] - border_um[ray_sections, np.arange(len(sources_um))]
    return ray_sections, shifts_um
