"""The default method: detection in 3D, then graph-cut passes on the emissions of a convolutional network."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from core.domain.diagnostics import DiagnosticCode
from core.domain.edits import PointConstraint
from core.domain.enums import PointStatus
from core.domain.methods import CNN_GRAPH_CUT
from core.domain.segment import BORDER_POINT_COUNT, VesselSegment
from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.io.checkpoint_file import load_bundled_checkpoint
from core.nn.emission import CONTEXT_SECTION_COUNT
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.point_constraints import PointConstraintSolver
from core.segmentation.borders.solver import BorderSolver
from core.segmentation.detection.detector_loading import load_detector
from core.segmentation.detection.track import Track
from core.segmentation.inspection import Inspection
from core.segmentation.method import OnSections, SearchRequest, ignore_sections
from core.segmentation.route_marks import mark_segment
from core.segmentation.solver_inputs import LazyDiffusion, create_inputs, diffuse_around_track, estimate_contrasts
from core.segmentation.vessel_search import locate_vessel
from core.utils.progress import Progress, scale_progress

_SAMPLE_SECTION_COUNT = 16
"""The polarity and the thickness of an existing segment are estimated from at most this many sections."""
_load_networks = lru_cache(maxsize=2)(SegmentationNetworks.from_checkpoint)


class CnnGraphCut:
    """Implements `SegmentationMethod`. With a volume per border, the vessel is detected in the outer border's."""

    def find_segment(self, request: SearchRequest, progress: Progress, on_sections: OnSections) -> VesselSegment:
        settings = request.settings
        cache = request.cache
        networks = _load_networks(request.checkpoint)
        cache.begin_search(
            request.stack.image,
            request.config.channels,
            request.stack.get_spacing_um(),
            request.config.uses_diffusion,
            request.checkpoint.sha256,
        )
        vessel = cache.get_or_compute(
            lambda: locate_vessel(request, networks, scale_progress(progress, 0, 0.3)),
            settings.seed_zyx,
            settings.axis,
            settings.appearance,
            request.centerline_px,
        )
        track = vessel.track
        on_sections(_create_preview(track, request.pixel_um))
        solver_start = 0.9 if request.config.uses_diffusion else 0.3
        solver = _create_solver(request, networks, track, track.nearest_axis)
        solver = _apply_diffusion(request, solver, track, track, scale_progress(progress, 0.3, solver_start))
        segment = solver.solve(track, scale_progress(progress, solver_start, 1), on_sections)
        return mark_segment(segment, vessel, request.volumes[-1], request.pixel_um)

    def inspect_section(
        self, request: SearchRequest, segment: VesselSegment, section: int, progress: Progress
    ) -> Inspection:
        networks = _load_networks(request.checkpoint)
        appearance = request.settings.appearance or networks.appearance or segment.appearance
        segment = replace(segment, appearance=appearance)
        axis = _find_nearest_axis(segment, section)
        first_section = max(0, section - CONTEXT_SECTION_COUNT)
        context = segment.select_sections(slice(first_section, section + CONTEXT_SECTION_COUNT + 1))
        track = _convert_to_track(context, request.pixel_um)
        has_image_planes = (abs(segment.frames.normal[:, axis]) == 1).all()
        if has_image_planes or request.settings.axis == "zyx"[axis]:
            track = replace(track, axis=axis)

        sample = _sample_track(segment, request.pixel_um)
        solver = _create_solver(request, networks, sample, axis)
        solver = _apply_diffusion(request, solver, track, _convert_to_track(segment, request.pixel_um), progress)
        codes = {diagnostic.code for diagnostic in segment.diagnostics}
        is_partly_imaged = not segment.is_closed or DiagnosticCode.PARTLY_IMAGED_COMPLETED in codes
        return solver.inspect(track, segment.frames[[section]], is_partly_imaged=is_partly_imaged)


def preload_model() -> None:
    """Build the bundled networks, so that the first search need not."""
    _load_networks(load_bundled_checkpoint(CNN_GRAPH_CUT))
    load_detector()


def apply_point_constraint(
    request: SearchRequest,
    segment: VesselSegment,
    constraint: PointConstraint,
    on_section: OnSections = ignore_sections,
) -> VesselSegment:
    """Solve `segment` again around `constraint`, on the images and within the thickness range that its search had.

    If another method found it, the bundled networks are used.
    """
    checkpoint = request.config.checkpoint
    if not checkpoint or checkpoint.method != CNN_GRAPH_CUT.name:
        checkpoint = load_bundled_checkpoint(CNN_GRAPH_CUT)
    networks = _load_networks(checkpoint)
    sample = _sample_track(segment, request.pixel_um)
    border_solver = _create_solver(request, networks, sample, _find_nearest_axis(segment, len(segment) // 2))
    inputs = border_solver.inputs
    diffusion = None
    if request.config.uses_diffusion:
        diffusion = LazyDiffusion(inputs, estimate_contrasts(inputs, _convert_to_track(segment, request.pixel_um)))
    get_inputs = diffusion.get_inputs if diffusion else lambda _: inputs
    solver = PointConstraintSolver(
        networks, get_inputs, segment, request.pixel_um, request.settings.smoothness, border_solver.thickness_range_px
    )
    return solver.apply_constraint(constraint, on_section)


def _create_preview(track: Track, pixel_um: float) -> VesselSegment:
    """Return the middle section of `track`, to be shown until the solver reports its first sections."""
    middle = [len(track.frames) // 2]
    borders = contours.resample_contour(track.borders[middle], BORDER_POINT_COUNT)
    status = np.full(borders.shape, PointStatus.INFERRED)
    preview = VesselSegment.from_px(track.frames[middle], borders, np.zeros(borders.shape), status, pixel_um, None)
    return replace(preview, is_stale=True)


def _create_solver(request: SearchRequest, networks: SegmentationNetworks, track: Track, axis: int) -> BorderSolver:
    """Return a solver on the volumes of `request`, viewed along `axis`, and with their polarities along `track`."""
    inputs = create_inputs([replace(volume, axis=axis) for volume in request.volumes], track)
    return BorderSolver(networks, inputs, request.pixel_um, request.settings, request.cache)


def _apply_diffusion(
    request: SearchRequest, solver: BorderSolver, track: Track, whole_track: Track, progress: Progress
) -> BorderSolver:
    """Return `solver`, with its volumes cropped and diffused around `track` if `request` uses diffusion.

    `track` may be a part of `whole_track`, which determines the contrast.
    """
    if not request.config.uses_diffusion:
        return solver
    contrasts = estimate_contrasts(solver.inputs, whole_track)
    return replace(solver, inputs=diffuse_around_track(solver.inputs, contrasts, track, progress))


def _find_nearest_axis(segment: VesselSegment, section: int) -> int:
    """Return the index of the image axis that is nearest to the normal of `section`."""
    return int(abs(segment.frames.normal[section]).argmax())


def _sample_track(segment: VesselSegment, pixel_um: float) -> Track:
    """Return a track of a few sections from all along `segment`."""
    stride = len(segment) // _SAMPLE_SECTION_COUNT + 1
    return _convert_to_track(segment.select_sections(slice(None, None, stride)), pixel_um)


def _convert_to_track(segment: VesselSegment, pixel_um: float) -> Track:
    """A segment with one border gives it as both borders of the track."""
    frames = SectionFrames(segment.origin_um / pixel_um, segment.axes)
    borders = segment.get_closed_contours()[:, [0, -1]] / pixel_um
    return Track(frames, borders, None, segment.appearance.has_bright_lumen)
