"""Reapplying recorded edits to a newly computed segment."""

from collections.abc import Sequence
from dataclasses import replace

from core.domain.annotations import ContourAnnotation
from core.domain.edits import Edits
from core.domain.segment import VesselSegment
from core.editing.annotations import fit_to_annotations
from core.editing.centerline import apply_trim
from core.editing.sections import apply_exclusion


def apply_edits(segment: VesselSegment, edits: Edits, annotations: Sequence[ContourAnnotation]) -> VesselSegment:
    """Store `edits` in `segment`, and apply `annotations`, then the exclusions and trims in `edits`.

    Point constraints need the image, and must be applied first.
    """
    segment = fit_to_annotations(replace(segment, edits=edits), annotations)
    for exclusion in edits.exclusions:
        segment = apply_exclusion(segment, exclusion)
    for trim in edits.trims:
        segment = apply_trim(segment, trim)
    return segment
