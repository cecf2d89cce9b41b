"""The entry points of segmentation, for any method."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.domain.annotations import ContourAnnotation
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import Edits, PointConstraint
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.editing.replay import apply_edits
from core.editing.sections import restore_accepted_sections
from core.imaging.artifact_correction import correct_channels
from core.imaging.diffusion import DIFFUSION_RADIUS_PX, diffuse_volume
from core.imaging.volume import VolumeView
from core.io.checkpoint_file import resolve_checkpoint
from core.segmentation.cnn_graph_cut import apply_point_constraint
from core.segmentation.detection.locator import create_no_vessel_error
from core.segmentation.inspection import Inspection
from core.segmentation.method import OnSections, SearchRequest, create_method, ignore_sections
from core.segmentation.section_order import align_sections, order_sections
from core.utils.arrays import Floats, as_triple
from core.utils.errors import NoVesselError
from core.utils.progress import Progress, ignore_progress
from core.utils.stage_cache import StageCache

_DEFAULT_CONFIG = RunConfig()
_NO_EDITS = Edits()


def segment_project(
    project: Project, config: RunConfig = _DEFAULT_CONFIG, progress: Progress = ignore_progress
) -> Project:
    """Search with `config`, and return `project` with the result as the segment `project.network.next_segment_id`."""
    segment = find_segment(project.stack, config, progress, annotations=project.annotations)
    return project.with_search_result(project.network.next_segment_id, segment, resolve_checkpoint(config))


def find_segment(
    stack: Stack,
    config: RunConfig = _DEFAULT_CONFIG,
    progress: Progress = ignore_progress,
    on_sections: OnSections = ignore_sections,
    *,
    edits: Edits = _NO_EDITS,
    annotations: Sequence[ContourAnnotation] = (),
    cache: StageCache | None = None,
) -> VesselSegment:
    """Find the vessel in `stack` that `config` selects, then apply `edits` and `annotations` to it.

    The sections are in the order of `order_sections`. A `cache` that is passed to successive searches lets each skip
    the stages whose inputs have not changed.
    """
    config.validate(stack)
    request = SearchRequest(stack, resolve_checkpoint(config), edits.centerline_um, cache or StageCache())
    segment = create_method(config.settings.method_spec).find_segment(request, progress, on_sections)
    segment = order_sections(segment, edits.centerline_um)
    for corrected in request.corrected_images:
        segment = segment.with_diagnostics(*corrected.diagnostics)
    for constraint in edits.point_constraints:
        progress(1, "Applying the pins")
        segment = apply_point_constraint(request, segment, constraint)
    # A later constraint removes an earlier one that it conflicts with.
    edits = replace(edits, point_constraints=segment.edits.point_constraints)
    return apply_edits(segment, edits, annotations)


def add_point_constraint(
    stack: Stack,
    config: RunConfig,
    segment: VesselSegment,
    constraint: PointConstraint,
    annotations: Sequence[ContourAnnotation] = (),
    on_section: OnSections = ignore_sections,
) -> tuple[VesselSegment, tuple[ContourAnnotation, ...]]:
    """Return `segment` solved again around `constraint`, and the updated `annotations`.

    `config` is that of the segment's run. `on_section` receives the constraint's section before its neighbors are
    solved.
    """
    request = SearchRequest(stack, resolve_checkpoint(config))
    constrained = apply_point_constraint(request, segment, constraint, on_section)
    return restore_accepted_sections(constrained, segment, annotations)


def propagate_segment(
    project: Project, config: RunConfig, previous: VesselSegment, progress: Progress = ignore_progress
) -> Project:
    """Add the vessel to `project` that the `previous` segment was in the preceding stack of a series.

    The new segment keeps the appearance, the direction, the ranges, the sinuses and the flow of `previous`.
    """
    stack = project.stack
    settings = config.settings
    if "appearance" in settings.method_spec.specific_settings and not settings.appearance:
        config = replace(config, settings=replace(settings, appearance=previous.appearance))
    edits = Edits(ranges=previous.edits.ranges, sinuses=previous.edits.sinuses, flow=previous.edits.flow)
    voxels = (previous.origin_um / stack.get_spacing_um()).clip(0, np.array(stack.shape_zyx) - 1).round()
    seeds = [as_triple(voxels[len(voxels) * quarter // 4]) for quarter in (2, 1, 3)]
    for seed_zyx in (*seeds, None):
        seeded_config = config.with_seed(seed_zyx)
        with suppress(NoVesselError):
            segment = find_segment(stack, seeded_config, progress, edits=edits, annotations=project.annotations)
            segment = align_sections(segment, previous)
            if seed_zyx is None:
                segment = segment.with_diagnostics(Diagnostic(DiagnosticCode.SERIES_DISCONTINUITY))
            segment_id = project.network.next_segment_id
            return project.with_search_result(segment_id, segment, resolve_checkpoint(seeded_config))
    raise create_no_vessel_error(settings)


def inspect_section(
    stack: Stack, config: RunConfig, segment: VesselSegment, section: int, progress: Progress = ignore_progress
) -> Inspection:
    """Solve one `section` of `segment` again, with `config` and without the segment's edits."""
    config.validate(stack)
    request = SearchRequest(stack, resolve_checkpoint(config))
    return create_method(config.settings.method_spec).inspect_section(request, segment, section, progress)


def preview_diffusion(
    stack: Stack, config: RunConfig, axis: int, index: int, progress: Progress = ignore_progress
) -> Floats:
    """Return the diffused image plane `index` along `axis`.

    As in a search, each border's sum of channels is corrected and diffused separately. The results are added.
    """
    planes = []
    for corrected in correct_channels(stack, config.channels):
        volume = VolumeView.from_stack(stack, corrected.image, axis)
        position_px = volume.positions[index]
        slab = volume.crop_planes(position_px - DIFFUSION_RADIUS_PX, position_px + DIFFUSION_RADIUS_PX)
        slab = diffuse_volume(slab, progress)
        planes.append(slab.image.take(slab.find_nearest_plane(position_px), axis))
    return np.sum(planes, axis=0)
