"""Finding the borders of a detected vessel, in a wide, a coarse and a final pass.

Each pass casts rays across a guide surface in the middle of the wall, and decodes the network's emissions on them. The
wide and the coarse pass solve samples of the sections. The borders of each pass give the next its frames, its guide and
its step, which is the distance between the states of a ray.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import Appearance, PipetteHandling, PointStatus
from core.domain.segment import BORDER_POINT_COUNT, VesselSegment
from core.domain.settings import Settings
from core.geometry import contours, rbf
from core.geometry.frames import SectionFrames
from core.imaging.search_rays import STATE_COUNT, SearchRays
from core.imaging.volume import VolumeView
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.appearance import (
    SINGLE_BORDER_REASONS,
    classify_appearance,
    is_outer_border_hidden,
    select_borders,
)
from core.segmentation.borders.fine_pass import DecodedBorders, FinePass, InputVolume
from core.segmentation.borders.missing_side import handle_missing_side
from core.segmentation.borders.pipettes import trim_pipettes
from core.segmentation.borders.saturation import report_saturation
from core.segmentation.borders.side_walls import infer_thickness_from_sides
from core.segmentation.borders.solver_parameters import DEFAULT_SOLVER_PARAMETERS, SolverParameters
from core.segmentation.borders.wide_pass import DEFAULT_WIDE_PASS_PARAMETERS, WidePass
from core.segmentation.detection.locator import create_no_vessel_error
from core.segmentation.detection.track import Track
from core.segmentation.inspection import Inspection
from core.solvers.section_decoder import SectionDecoder
from core.utils.arrays import Ints
from core.utils.progress import Progress, ignore_progress, scale_progress
from core.utils.stage_cache import StageCache

_COARSE_PROGRESS_FRACTION = 0.25
_COARSE_STAGE_NAME = "Measuring the wall"


@dataclass(frozen=True)
class SectionFit:
    """How well the wall shows around one section."""

    track: Track
    evidence: float
    """From 0 to 1: the probability of a wall, times the fraction of it that is stained and in the stack."""
    sharpness: float
    """From 0 to 1: high where the emissions' variance is low."""


@dataclass(frozen=True)
class BorderSolver:
    """Turns a `Track`, which is in px, into a `VesselSegment`, which is in µm."""

    networks: SegmentationNetworks
    inputs: Sequence[InputVolume]
    """One for both borders, or those of the inner and the outer border."""
    pixel_um: float
    settings: Settings
    cache: StageCache = field(default_factory=StageCache)
    """Holds the emissions, which a later search reuses wherever its rays are the same."""
    parameters: SolverParameters = DEFAULT_SOLVER_PARAMETERS

    @property
    def volume(self) -> VolumeView:
        """The volume in which the vessel was detected."""
        return self.inputs[-1].volume

    @property
    def thickness_range_px(self) -> tuple[float, float]:
        """The limits in the settings, and otherwise those of the networks."""
        learned_min_um, learned_max_um = self.networks.thickness_um
        learned_range_px = (learned_min_um / self.pixel_um, learned_max_um / self.pixel_um)
        return self.settings.get_thickness_range_px(self.pixel_um, learned_range_px)

    def solve(self, track: Track, progress: Progress, on_sections: Callable[[VesselSegment], None]) -> VesselSegment:
        """Return the borders along `track`, or raise `NoVesselError` if no section shows a wall.

        `on_sections` receives each batch of the final pass, before smoothing and trimming.
        """
        guide = self._compute_guide(track, scale_progress(progress, 0, _COARSE_PROGRESS_FRACTION))
        final_pass = self._create_final_pass(guide)
        final_progress = scale_progress(progress, _COARSE_PROGRESS_FRACTION, 1)
        decoded = self._run_final_pass(final_pass, guide.radius_px, final_progress, on_sections)
        segment = self._create_segment(decoded, final_pass)
        if partial_segment := self._apply_missing_side(segment, decoded):
            return partial_segment
        if self.settings.pipettes is PipetteHandling.TRIM:
            return trim_pipettes(segment, self.volume, self.pixel_um)
        return segment

    def inspect(self, track: Track, frame_um: SectionFrames, *, is_partly_imaged: bool) -> Inspection:
        """Solve a short `track` as `solve` does, and return its section that is nearest to the single `frame_um`.

        The ends are not trimmed. `is_partly_imaged` describes the whole vessel, which `track` is too short to show.
        """
        guide = self._compute_guide(track, ignore_progress)
        final_pass = self._create_final_pass(guide)
        frames = final_pass.rays.frames
        decoded = final_pass.decode_all(np.arange(len(frames)))
        decoded = final_pass.smooth_borders(decoded.remove_isolated_detections(), self.settings.smoothness)
        segment = self._create_segment(decoded, final_pass)
        if is_partly_imaged:
            segment = self._apply_missing_side(segment, decoded) or segment
        borders_um = segment.get_surfaces()[:, segment.find_nearest_section(frame_um.origin[0])]

        section = int(np.linalg.norm(frames.origin * self.pixel_um - frame_um.origin, axis=1).argmin())
        all_states = np.arange(STATE_COUNT, dtype=float)[:, None]
        state_points = final_pass.rays[section : section + 1].get_points(all_states).swapaxes(1, 2)
        states_um = frames[[section]].to_stack_coordinates(state_points) * self.pixel_um
        cost = final_pass.get_emissions(np.array([section])).cost[0]
        return Inspection.from_stack_coordinates(frame_um, borders_um, states_um, cost, is_closed=segment.is_closed)

    def fit_section(self, track: Track) -> SectionFit:
        """Move the borders of `track`, which has one section, onto the wall with the wide pass, and rate the result."""
        indices = np.zeros(1, int)
        track = self._create_wide_pass().fit_track(track, track.frames, indices)
        step_px = track.radius_px / DEFAULT_WIDE_PASS_PARAMETERS.steps_per_radius
        decoded = self._create_pass(track.build_rays(track.frames, step_px)).decode_all(indices)
        evidence = decoded.wall_probability[0] * decoded.measured_mask.mean()
        sharpness = np.mean(1 / (1 + decoded.variance / self.parameters.half_sharpness_variance))
        return SectionFit(track, float(evidence), float(sharpness))

    def _create_wide_pass(self) -> WidePass:
        """It only has to reach the wall, so it has the default settings. A change of those keeps the later rays."""
        solver = self._with_default_settings()
        min_step_px = solver._limit_step(self.parameters.coarse_min_step_px)
        return WidePass(solver._create_pass, solver.settings.smoothness, min_step_px)

    def _with_default_settings(self) -> BorderSolver:
        return replace(
            self, settings=replace(self.settings, smoothness=1, min_thickness_um=None, max_thickness_um=None)
        )

    def _create_segment(self, decoded: DecodedBorders, final_pass: FinePass) -> VesselSegment:
        """Return the closed borders that the smoothed `decoded` has for its appearance."""
        appearance, reason = self._choose_appearance(decoded, final_pass)
        diagnostics = [Diagnostic(reason)] if reason else report_saturation(decoded, final_pass)
        decoded = select_borders(decoded, reason, final_pass, self.parameters)
        # Fine-tuned networks have learned the thickness from the user's borders, so it is not corrected.
        is_fine_tuned = self.networks.appearance is not None
        if not reason and not is_fine_tuned:
            decoded = infer_thickness_from_sides(decoded, final_pass)
        segment = self._convert_to_segment(decoded, final_pass)
        return replace(segment, appearance=appearance).with_diagnostics(*diagnostics)

    def _apply_missing_side(self, segment: VesselSegment, decoded: DecodedBorders) -> VesselSegment | None:
        """Return `segment` after `handle_missing_side`, or None if enough of its circumference lies in the stack."""
        imaged_fractions = decoded.visible_mask.mean(1)
        if np.quantile(imaged_fractions, self.parameters.imaged_quantile) >= self.parameters.min_imaged_fraction:
            return None
        imaged_fraction = float(np.median(imaged_fractions))
        is_in_stack = self.volume.contains(segment.get_surfaces() / self.pixel_um).all(0)
        return handle_missing_side(segment, is_in_stack, imaged_fraction, self.settings.missing_side, self.parameters)

    def _compute_guide(self, track: Track, progress: Progress) -> Track:
        """Return the coarse borders that guide the final pass.

        Those of the default smoothness and thickness range are preferred if they are nearly the same. The final pass
        then has the same rays after a change of these settings, and finds its emissions in the cache.
        """
        parameters = self.parameters
        guide = self._run_guide_passes(track, progress)
        default_solver = self._with_default_settings()
        if default_solver.settings == self.settings:
            return guide
        default_guide = default_solver._run_guide_passes(track, scale_progress(progress, 1, 1))
        step_px = self._create_final_pass(guide).rays.step_px
        default_step_px = self._create_final_pass(default_guide).rays.step_px
        shift_px = np.quantile(abs(guide.borders - default_guide.borders), parameters.guide_shift_quantile)
        has_similar_borders = shift_px < parameters.max_guide_shift_steps * step_px
        has_similar_step = abs(np.log(step_px / default_step_px)) < parameters.max_guide_log_step_ratio
        return default_guide if has_similar_borders and has_similar_step else guide

    def _run_guide_passes(self, track: Track, progress: Progress) -> Track:
        """Return `track` after the wide and the coarse pass: the frames and smoothed borders of some sections."""
        parameters = self.parameters
        progress(0, _COARSE_STAGE_NAME)
        frames = track.build_frames(self.volume)
        track = self._create_wide_pass().fit_track(track, frames, self._sample_coarse_sections(track, frames))
        track = self._complete_guide(track)

        min_step_px = max(parameters.coarse_min_step_px, track.radius_px / parameters.coarse_steps_per_radius)
        coarse_pass = self._create_pass(self._build_rays(track, min_step_px))
        frames = coarse_pass.rays.frames
        batches = []
        for batch in coarse_pass.decode(self._sample_coarse_sections(track, frames)):
            progress(batch.section_indices[-1] / len(frames), _COARSE_STAGE_NAME)
            batches.append(batch)
        decoded = coarse_pass.smooth_borders(DecodedBorders.concatenate(batches), self.settings.smoothness)
        return replace(track, frames=frames[decoded.section_indices], borders=coarse_pass.get_border_points(decoded))

    def _complete_guide(self, track: Track) -> Track:
        """Return `track` with circular arcs outside the stack, if the stack cuts it along most of its length."""
        is_in_stack = self.volume.contains(track.frames.to_stack_coordinates(track.borders)).all(1)
        if np.quantile(is_in_stack.mean(1), self.parameters.imaged_quantile) >= self.parameters.min_imaged_fraction:
            return track
        borders = track.borders.copy()
        for section in np.flatnonzero(is_in_stack.mean(1) > self.parameters.min_fitted_fraction):
            borders[section] = contours.complete_with_circular_arcs(borders[section], is_in_stack[section])
        return replace(track, borders=borders)

    def _sample_coarse_sections(self, track: Track, frames: SectionFrames) -> Ints:
        parameters = self.parameters
        spacing_px = max(parameters.coarse_min_spacing_px, track.radius_px / parameters.coarse_sections_per_radius)
        # A single section has no pitch.
        return _sample_sections(len(frames), spacing_px / (frames.pitch or 1))

    def _run_final_pass(
        self, final_pass: FinePass, radius_px: float, progress: Progress, on_sections: Callable[[VesselSegment], None]
    ) -> DecodedBorders:
        """Return the smoothed borders of every section between the two ends of the vessel."""
        parameters = self.parameters
        frames = final_pass.rays.frames
        stride = 1.0
        if len(frames) > parameters.max_unstrided_section_count:
            stride = radius_px // (parameters.final_sections_per_radius * max(frames.pitch, 1))
            stride = np.clip(stride, 1, parameters.final_max_stride)
        batches = []
        for batch in final_pass.decode(_sample_sections(len(frames), stride)):
            progress(batch.section_indices[-1] / len(frames), "Finding the borders")
            on_sections(self._convert_to_segment(batch, final_pass))
            batches.append(batch)
        decoded = DecodedBorders.concatenate(batches).remove_isolated_detections()
        decoded = final_pass.interpolate_sections(decoded).trim_ends()
        if not decoded.section_indices.size:
            raise create_no_vessel_error(self.settings)
        return final_pass.smooth_borders(decoded, self.settings.smoothness)

    def _create_final_pass(self, guide: Track) -> FinePass:
        parameters = self.parameters
        min_step_px = max(parameters.final_min_step_px, guide.radius_px / parameters.final_steps_per_radius)
        return self._create_pass(self._build_rays(guide, min_step_px))

    def _build_rays(self, guide: Track, min_step_px: float) -> SearchRays:
        """Cast rays across the wall of `guide`, with states at least `min_step_px` apart."""
        return guide.build_rays(guide.build_frames(self.volume), self._limit_step(min_step_px))

    def _limit_step(self, step_px: float) -> float:
        """Return `step_px`, increased if necessary until a wall of the minimum thickness fits on a ray."""
        min_thickness_px, _ = self.thickness_range_px
        return max(step_px, min_thickness_px / self.parameters.max_steps_per_min_thickness)

    def _create_pass(self, rays: SearchRays) -> FinePass:
        min_thickness_px, max_thickness_px = self.thickness_range_px
        gap_states = (min_thickness_px / rays.step_px, max_thickness_px / rays.step_px)
        decoder = SectionDecoder(self.settings.smoothness * self.networks.transition, gap_states)
        return FinePass(self.networks, self.inputs, rays, decoder, self.cache)

    def _choose_appearance(
        self, decoded: DecodedBorders, final_pass: FinePass
    ) -> tuple[Appearance, DiagnosticCode | None]:
        """Return the vessel's appearance and, if it has a single border, the reason for that."""
        appearance = self.settings.appearance or self.networks.appearance
        min_thickness_px, _ = self.thickness_range_px
        # A minimum thickness locates an outer border that does not show.
        if not min_thickness_px and is_outer_border_hidden(decoded, final_pass, self.parameters):
            return Appearance.LINING, DiagnosticCode.OUTER_BORDER_HIDDEN
        if appearance is None:
            appearance = classify_appearance(
                decoded,
                final_pass.rays.step_px,
                self.parameters,
                has_bright_lumen=self.inputs[-1].has_bright_lumen,
                has_thickness_limit=bool(self.settings.min_thickness_um or self.settings.max_thickness_um),
            )
        return appearance, SINGLE_BORDER_REASONS.get(appearance)

    def _convert_to_segment(self, decoded: DecodedBorders, final_pass: FinePass) -> VesselSegment:
        ray_count = decoded.states.shape[-1]
        borders = final_pass.get_border_points(decoded) @ rbf.build_interpolation_matrix(ray_count, BORDER_POINT_COUNT)
        status = np.where(decoded.from_sides_mask[:, None], PointStatus.FROM_SIDES, PointStatus.MEASURED)
        status = np.where(decoded.measured_mask, status, PointStatus.INFERRED)
        frames = final_pass.rays.frames[decoded.section_indices]
        segment = VesselSegment.from_px(frames, borders, decoded.confidence, status, self.pixel_um, None)
        return replace(segment, flags=decoded.flags.astype(np.uint8))


def _sample_sections(section_count: int, stride: float) -> Ints:
    """Return evenly spaced section indices, about `stride` apart, that include the first and the last section."""
    sample_count = min(section_count, 1 + int(np.ceil(section_count / stride)))
    return np.linspace(0, section_count - 1, sample_count).round().astype(int)
