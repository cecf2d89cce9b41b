"""The fine passes, which decode borders at full resolution on rays across a fixed guide surface.

Because the rays are known in advance, emissions are computed for many sections at once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from core.domain.enums import SectionFlag
from core.domain.segment import TOLERANCE_PX
from core.geometry import contours
from core.imaging.search_rays import STATE_COUNT, SearchRays
from core.imaging.volume import VolumeView
from core.nn.emission import CONTEXT_SECTION_COUNT, Emissions, RayFeatures, predict_emissions
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.confidence import calibrate_confidence, compute_confidence, estimate_error_variance
from core.segmentation.borders.fine_pass_parameters import DEFAULT_FINE_PASS_PARAMETERS, FinePassParameters
from core.segmentation.borders.smoothing import smooth_periodic_rows, smooth_rows
from core.solvers.section_decoder import SectionDecoder
from core.utils.arrays import Bools, Floats, Ints, Pixels, Points
from core.utils.parallel import map_parallel
from core.utils.stage_cache import StageCache


@dataclass(frozen=True)
class DecodedBorders:
    """The result of a fine pass for a sequence of sections."""

    section_indices: Ints
    """(section,): ascending indices into `FinePass.rays`."""
    states: Floats
    """(section, border, ray): the fractional state of each border point."""
    variance: Floats
    """(section, border, ray): the variance of the emission around `states`, in squared states."""
    error_variance: Floats
    """(section, border, ray): the expected variance of the point's error, in px²."""
    confidence: Floats
    """(section, border, ray): the probability that the point is within `TOLERANCE_PX` of the true border."""
    measured_mask: Bools
    """(section, border, ray): where the point lies in the stack and the wall is stained."""
    visible_mask: Bools
    """(section, ray): where both borders lie in the stack."""
    resolved_probability: Floats
    """(section, ray): the probability that the wall is thicker than the width of the blur."""
    from_sides_mask: Bools
    """(section, ray): where the thickness is inferred from the side walls."""
    wall_probability: Floats
    """(section,): the probability that the section contains the vessel, as a mean over its visible rays."""
    flags: Ints
    """(section,): `SectionFlag` bits."""

    @classmethod
    def concatenate(cls, batches: list[Self]) -> Self:
        """Join `batches` along the section axis."""
        arrays = {}
        for name in cls._get_field_names():
            arrays[name] = np.concatenate([getattr(batch, name) for batch in batches])
        return cls(**arrays)

    @classmethod
    def _get_field_names(cls) -> list[str]:
        return [array_field.name for array_field in fields(cls)]

    def _map_arrays(self, transform: Callable[[Pixels], Pixels]) -> Self:
        return type(self)(**{name: transform(getattr(self, name)) for name in self._get_field_names()})

    def __getitem__(self, sections: slice) -> Self:
        return self._map_arrays(lambda values: values[sections])

    def resample(self, section_indices: Ints) -> Self:
        """Interpolate float arrays linearly at `section_indices`. Other arrays take the nearest section's values."""
        positions = np.interp(section_indices, self.section_indices, np.arange(len(self.section_indices)))
        lower_indices = np.floor(positions).astype(int)
        upper_indices = np.ceil(positions).astype(int)
        nearest_indices = np.rint(positions).astype(int)
        weights = positions - lower_indices

        def interpolate_array(values: Pixels) -> Pixels:
            if values.dtype.kind != "f":
                return values[nearest_indices]
            differences = values[upper_indices] - values[lower_indices]
            return (values[lower_indices].T + weights * differences.T).T

        return replace(self._map_arrays(interpolate_array), section_indices=section_indices)

    def remove_isolated_detections(self, parameters: FinePassParameters = DEFAULT_FINE_PASS_PARAMETERS) -> Self:
        """Clear `measured_mask` where it is false in both adjacent sections.

        The end of a wall in the network's context sections can be mistaken for stain, but only in a single section.
        """
        if len(self.section_indices) <= parameters.short_segment_section_count:
            return self
        padded_mask = np.pad(self.measured_mask, ((1, 1), (0, 0), (0, 0)), "reflect")
        return replace(self, measured_mask=self.measured_mask & (padded_mask[:-2] | padded_mask[2:]))

    def trim_ends(self, parameters: FinePassParameters = DEFAULT_FINE_PASS_PARAMETERS) -> Self:
        """Drop the sections at either end that lie beyond the vessel or the stack. The result may be empty."""
        measured_fractions = self.measured_mask.mean((1, 2))
        visible_fractions = self.visible_mask.mean(1)
        valid_indices = np.flatnonzero(
            (self.wall_probability > parameters.min_wall_probability)
            & (measured_fractions > parameters.min_relative_measured_fraction * np.median(measured_fractions))
            & (visible_fractions >= parameters.min_relative_visible_fraction * np.median(visible_fractions))
        )
        if not valid_indices.size:
            return self[:0]
        end_indices = valid_indices[[0, -1]]
        if len(valid_indices) > parameters.short_segment_section_count:
            # If the vessel leaves the stack almost perpendicularly, only one section is truncated. Drop that too.
            valid_fractions = visible_fractions[valid_indices]
            complete_end_indices = valid_indices[valid_fractions >= np.median(valid_fractions)][[0, -1]]
            end_indices = np.where(abs(complete_end_indices - end_indices) <= 1, complete_end_indices, end_indices)
        first_index, last_index = end_indices
        return self[first_index : last_index + 1]


class InputVolume(NamedTuple):
    """An image from which emissions are computed."""

    volume: VolumeView
    has_bright_lumen: bool
    """Whether the lumen is brighter than the wall, in which case the network reads the negated image."""


@dataclass(frozen=True)
class FinePass:
    """Decodes both borders on `rays`."""

    networks: SegmentationNetworks
    volumes: Sequence[InputVolume]
    """One volume for both borders, or one for the inner border and one for the outer."""
    rays: SearchRays
    decoder: SectionDecoder
    cache: StageCache = field(default_factory=StageCache)
    parameters: FinePassParameters = DEFAULT_FINE_PASS_PARAMETERS

    def decode(self, section_indices: Ints) -> Iterator[DecodedBorders]:
        """Decode the ascending `section_indices`, each with its predecessor as a prior, and yield them in batches."""
        batch_numbers = section_indices // self.parameters.batch_section_count
        # A batch samples every section from its first to its last, so sections without shared context are separated.
        is_distant = np.diff(section_indices) > 2 * CONTEXT_SECTION_COUNT + 1
        batches = np.split(section_indices, np.flatnonzero((np.diff(batch_numbers) > 0) | is_distant) + 1)
        previous_states = None
        for batch, emissions in zip(batches, map_parallel(self._get_cached_emissions, batches), strict=True):
            rays = self.rays[batch]
            first_states, last_states = rays.get_state_range()
            states = np.empty(emissions.cost.shape[:-1], int)
            for index, cost in enumerate(emissions.cost):
                previous_states = self.decoder.decode_states(
                    cost, first_states[index], last_states[index], previous_states
                )
                states[index] = previous_states
            yield self._build_decoded_borders(batch, rays, emissions, states)

    def decode_all(self, section_indices: Ints) -> DecodedBorders:
        """Return the batches of `decode` as one."""
        return DecodedBorders.concatenate(list(self.decode(section_indices)))

    def _build_decoded_borders(
        self, section_indices: Ints, rays: SearchRays, emissions: Emissions, integer_states: Ints
    ) -> DecodedBorders:
        """Refine the (section, border, ray) `integer_states`, and derive their confidence, masks and flags."""
        parameters = self.parameters
        states, variance = self.decoder.refine_states(emissions.cost, integer_states)

        tolerance_states = max(TOLERANCE_PX / rays.step_px, parameters.min_tolerance_states)
        state_distances = abs(np.arange(STATE_COUNT) - states[..., None]).astype(np.float32)
        tolerance_window = (tolerance_states + 0.5 - state_distances).clip(0, 1)
        confidence = (np.exp(-emissions.cost) * tolerance_window).sum(-1) * emissions.wall_probability[:, None]

        in_stack_mask = self._get_in_stack_mask(rays, states)
        visible_mask = in_stack_mask.all(1)
        ray_weights = visible_mask / visible_mask.sum(1, keepdims=True).clip(1)

        window_ray_count = visible_mask.shape[1] // parameters.branch_windows_per_turn
        branch_probability = np.where(visible_mask, emissions.branch_probability, 0)
        branch_scores = uniform_filter1d(branch_probability, window_ray_count, mode="wrap").max(1)
        blur_scores = ((emissions.wall_probability - emissions.resolved_probability) * ray_weights).sum(1)
        flags = np.where(blur_scores > parameters.blurred_flag_threshold, SectionFlag.BLURRED, 0)
        flags |= np.where(branch_scores > parameters.branch_flag_threshold, SectionFlag.BRANCH, 0)

        return DecodedBorders(
            section_indices=section_indices,
            states=states,
            variance=variance,
            error_variance=estimate_error_variance(
                emissions.error_states, variance, visible_mask, rays.step_px, parameters
            ),
            confidence=confidence,
            measured_mask=in_stack_mask & (emissions.stain_probability[:, None] > parameters.min_stain_probability),
            visible_mask=visible_mask,
            resolved_probability=emissions.resolved_probability,
            from_sides_mask=np.zeros_like(visible_mask),
            wall_probability=(emissions.wall_probability * ray_weights).sum(1),
            flags=flags,
        )

    def _get_in_stack_mask(self, rays: SearchRays, states: Floats) -> Bools:
        """Return which of the (section, border, ray) `states` on `rays` lie in the stack."""
        return self.volumes[0].volume.contains(rays.frames.to_stack_coordinates(rays.get_points(states)))

    def _get_cached_emissions(self, section_indices: Ints) -> Emissions:
        rays = self.rays[_get_context_slice(section_indices)]
        return self.cache.get_or_compute(
            partial(self.get_emissions, section_indices),
            section_indices,
            rays.frames.origin,
            rays.frames.axes,
            rays.midpoints,
            rays.step_px,
            [input_volume.has_bright_lumen for input_volume in self.volumes],
        )

    def get_emissions(self, section_indices: Ints) -> Emissions:
        """Run the emission network for the ascending `section_indices` of `rays`, without the cache."""
        context = _get_context_slice(section_indices)
        rays = self.rays[context]
        emissions_by_volume = []
        for volume, has_bright_lumen in self.volumes:
            features = RayFeatures.from_volume(volume, rays, section_indices - context.start, negate=has_bright_lumen)
            emissions_by_volume.append(predict_emissions(self.networks.emission, features))
        return reduce(_merge_emissions, emissions_by_volume)

    def interpolate_sections(self, decoded: DecodedBorders) -> DecodedBorders:
        """Return `decoded` with every section from its first to its last, by interpolating the missing ones."""
        section_indices = np.arange(decoded.section_indices[0], decoded.section_indices[-1] + 1)
        if len(section_indices) == len(decoded.section_indices):
            return decoded
        resampled = decoded.resample(section_indices)
        in_stack_mask = self._get_in_stack_mask(self.rays[section_indices], resampled.states)
        return replace(
            resampled, visible_mask=in_stack_mask.all(1), measured_mask=resampled.measured_mask & in_stack_mask
        )

    def smooth_borders(self, decoded: DecodedBorders, smoothness: float) -> DecodedBorders:
        """Smooth `decoded` along and around the vessel, most where its variance is high, and update its confidence.

        `smoothness` multiplies the stiffness in both directions.
        """
        parameters = self.parameters
        sections = zip(decoded.states, decoded.visible_mask, strict=True)
        states = np.stack([contours.interpolate_missing_points(section, mask) for section, mask in sections])
        variance = np.maximum(
            decoded.variance - parameters.smoothing_variance_offset, parameters.min_smoothing_variance
        )
        weights = np.where(decoded.visible_mask[:, None], 1 / variance, parameters.invisible_weight)

        step_px = self.rays.step_px
        if len(states) > 1:
            pitch_px = self.rays.frames.pitch * np.diff(decoded.section_indices).max()
            stiffness = parameters.axial_stiffness * smoothness * (step_px / pitch_px) ** 2
            states = smooth_rows(states.T, weights.T, stiffness).T
        stiffness = parameters.circumferential_stiffness * smoothness * (step_px / self.rays.ray_spacing_px) ** 2
        states = smooth_periodic_rows(states, weights, stiffness)

        confidence = compute_confidence(decoded.error_variance, decoded.confidence, self.rays.frames.pitch, parameters)
        confidence = calibrate_confidence(confidence, *self.networks.error_calibration)
        return replace(decoded, states=self.decoder.clamp_gap(states), confidence=confidence)

    def get_border_points(self, decoded: DecodedBorders) -> Points:
        """Return the (section, border, ray) points of `decoded`, in section coordinates in px."""
        return self.rays[decoded.section_indices].get_points(decoded.states)

    def sample_wall_profiles(self, decoded: DecodedBorders, offsets_px: Floats) -> Floats:
        """Return the (ray, offset) intensities at `offsets_px` outside the middle of the wall in `decoded`.

        The rays are the visible ones of a sample of the sections, and the volume is that of the outer border.
        """
        decoded = decoded[:: len(decoded.section_indices) // self.parameters.max_profile_section_count + 1]
        rays = self.rays[decoded.section_indices]
        starts = rays.frames.to_stack_coordinates(self.get_border_points(decoded).mean(1))
        directions = rays.frames.to_stack_vectors(rays.direction)
        return self.volumes[-1].volume.sample_along_rays(starts, directions, offsets_px).numpy()[decoded.visible_mask]


def _get_context_slice(section_indices: Ints) -> slice:
    """Return the sections that the network reads to predict the emissions of the ascending `section_indices`."""
    return slice(max(0, section_indices[0] - CONTEXT_SECTION_COUNT), section_indices[-1] + CONTEXT_SECTION_COUNT + 1)


def _merge_emissions(inner: Emissions, outer: Emissions) -> Emissions:
    """Combine the inner border's cost from `inner` with the outer border's cost from `outer`."""
    wall_probability = np.maximum(inner.wall_probability, outer.wall_probability)
    error_states = None
    if inner.error_states is not None and outer.error_states is not None:
        error_states = np.stack([inner.error_states[:, 0], outer.error_states[:, 1]], 1)
    return replace(
        outer,
        error_states=error_states,
        cost=np.stack([inner.cost[:, 0], outer.cost[:, 1]], 1),
        wall_probability=wall_probability,
        stain_probability=np.minimum(inner.stain_probability, outer.stain_probability),
        # Neither stain covers the whole wall, so blur in one of them does not make the thickness unresolved.
        resolved_probability=wall_probability,
    )
