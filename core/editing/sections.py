"""Accepting, excluding and restoring the sections of a segment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.domain.annotations import ContourAnnotation
from core.domain.edits import ExclusionInterval
from core.domain.enums import SectionFlag
from core.domain.segment import VesselSegment
from core.utils.arrays import Bools, Ints

_MIN_ANNOTATION_TILT_COSINE = 0.5
"""An annotation belongs to a section only if their planes differ by less than 60°."""


def set_section_flag(
    segment: VesselSegment, flag: SectionFlag, sections: slice | Ints | Bools, *, is_set: bool
) -> VesselSegment:
    """Set `flag` on `sections` if `is_set` is true, or else clear it."""
    flags = segment.flags.copy()
    if is_set:
        flags[sections] |= np.uint8(flag)
    else:
        flags[sections] &= ~np.uint8(flag)
    return replace(segment, flags=flags)


def set_sections_excluded(segment: VesselSegment, sections: slice, *, is_excluded: bool) -> VesselSegment:
    """Exclude `sections` if `is_excluded`, or else include them, and record the change in the segment's edits."""
    interval = segment.create_interval(sections)
    exclusion = ExclusionInterval(is_excluded, interval.first_um, interval.last_um)
    edits = replace(segment.edits, exclusions=(*segment.edits.exclusions, exclusion))
    return set_section_flag(replace(segment, edits=edits), SectionFlag.EXCLUDED, sections, is_set=is_excluded)


def apply_exclusion(segment: VesselSegment, exclusion: ExclusionInterval) -> VesselSegment:
    """Update the flags of the sections that the recorded `exclusion` covers, if there are any."""
    sections = segment.find_sections_between(exclusion.first_um, exclusion.last_um)
    if sections is None:
        return segment
    return set_section_flag(segment, SectionFlag.EXCLUDED, sections, is_set=exclusion.is_excluded)


def set_sections_accepted(
    segment: VesselSegment, annotations: Sequence[ContourAnnotation], sections: slice, *, is_accepted: bool
) -> tuple[VesselSegment, tuple[ContourAnnotation, ...]]:
    """Accept `sections` if `is_accepted`, or else revoke their acceptance. Return the segment and the annotations.

    Existing `annotations` of these sections are removed. Accepting adds each section's borders as an annotation.
    """
    section_indices = range(len(segment))[sections]
    updated_annotations = [
        annotation for annotation in annotations if find_annotated_section(segment, annotation) not in section_indices
    ]
    if is_accepted:
        borders_um = segment.to_stack_coordinates(segment.get_contours(sections), sections)
        updated_annotations.extend(
            ContourAnnotation(points_um, is_drawn=False, is_closed=segment.is_closed) for points_um in borders_um
        )
    return set_section_flag(segment, SectionFlag.ACCEPTED, sections, is_set=is_accepted), tuple(updated_annotations)


def restore_sections(
    edited: VesselSegment, original: VesselSegment, section_mask: Bools, *, skipped_sections: int | slice = slice(0)
) -> VesselSegment:
    """Return `edited` with the sections in `section_mask`, other than `skipped_sections`, copied from `original`."""
    section_mask = section_mask.copy()
    section_mask[skipped_sections] = False
    arrays = {name: getattr(edited, name).copy() for name in VesselSegment.ARRAY_FIELDS}
    for name, array in arrays.items():
        array[section_mask] = getattr(original, name)[section_mask]
    return replace(edited, **arrays)


def restore_accepted_sections(
    edited: VesselSegment, original: VesselSegment, annotations: Sequence[ContourAnnotation]
) -> tuple[VesselSegment, tuple[ContourAnnotation, ...]]:
    """Revert the effect of the last point constraint of `edited` on the sections that are accepted in `original`.

    If the constraint lies in a run of accepted sections, that run keeps its new borders, which replace its
    `annotations`. Returns the segment and the annotations.
    """
    is_accepted = original.has_flag(SectionFlag.ACCEPTED)
    constraint = edited.edits.point_constraints[-1]
    section_index = original.find_containing_section(np.array(constraint.position_um))
    if section_index is None or not is_accepted[section_index]:
        return restore_sections(edited, original, is_accepted), tuple(annotations)
    accepted_run = _find_run(is_accepted, section_index)
    segment = restore_sections(edited, original, is_accepted, skipped_sections=accepted_run)
    return set_sections_accepted(segment, annotations, accepted_run, is_accepted=True)


def find_annotated_section(segment: VesselSegment, annotation: ContourAnnotation) -> int | None:
    """Return the index of the section that contains the center of `annotation`, if their planes are aligned."""
    section_index = segment.find_containing_section(annotation.center_um)
    if section_index is None:
        return None
    tilt_cosine = abs(segment.frames.normal[section_index] @ annotation.plane.normal[0])
    return section_index if tilt_cosine > _MIN_ANNOTATION_TILT_COSINE else None


def _find_run(mask: Bools, index: int) -> slice:
    """Return the run of consecutive true values in `mask` that contains `index`."""
    # Both lengths include `index`. The appended value ends a run that extends to the end of `mask`.
    backward_length = int(np.append(mask[index::-1], False).argmin())
    forward_length = int(np.append(mask[index:], False).argmin())
    return slice(index - backward_length + 1, index + forward_length)
