"""What the HMMs of the two papers have in common: decoding the borders of one section on normal lines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from core.domain.enums import DecoderKind, TransitionTrainer
from core.domain.segment import TOLERANCE_PX, VesselSegment
from core.domain.settings import Settings
from core.imaging.polar_transform import NormalLines, PolarTransform, get_state_offsets
from core.segmentation.published.axial_centerline import AxialCenterline
from core.solvers.border_graph import StateLimits
from core.solvers.hmm import MarkovChain, decode_viterbi, symmetrize_transitions
from core.solvers.s_excess import decode_coupled
from core.utils.arrays import Bools, Floats, Ints, Points
from core.utils.errors import InputError

_OUTSIDE_IMAGE_COST = 1e4
_DEFAULT_THICKNESS_RANGE_PX = (5, 15)
"""Δ of the 2019 paper."""
_MIN_BORDER_GAP_PX = 0.25

type EmissionModel = Callable[[NormalLines], Floats]
"""Returns the (border, line, state) costs in one section. A negative cost is evidence for a border."""


@dataclass(frozen=True)
class SectionSolution:
    """The borders of one section, in its polar image."""

    transform: PolarTransform
    rows: Floats
    """(border, point): the row in each of `transform.border_columns`."""
    confidence: Floats
    """(border, line)"""
    is_measured: Bools
    """(border, line)"""

    @classmethod
    def from_states(
        cls, centerline: AxialCenterline, transform: PolarTransform, state_points: Points, cost: Floats, states: Ints
    ) -> Self:
        """Interpolate borders through the decoded (border, line) `states`.

        `state_points`, which are in the polar image, and `cost` are (border, line, state).
        """
        if centerline.on_decoded:
            centerline.on_decoded(transform.to_plane_coordinates(state_points), cost)
        points = _select_states(state_points, states)
        rows = transform.interpolate_borders(points).clip(0.5, transform.row_count - 1)
        # Borders that are decoded separately can cross.
        rows[1] = np.maximum(rows[1], rows[0] + _MIN_BORDER_GAP_PX / transform.step_px)

        state_spacing_rows = abs(state_points[0, 0, 1] - state_points[0, 0, 0])
        tolerance_rows = max(TOLERANCE_PX / transform.step_px, state_spacing_rows)
        is_within_tolerance = abs(state_points - points[..., None]) <= tolerance_rows + 1e-6
        confidence = np.where(is_within_tolerance, softmax(-cost, -1), 0).sum(-1)

        # Only the position within the plane matters, so any plane will do.
        volume = centerline.volume
        points_zyx = volume.frames[:1].to_stack_coordinates(transform.to_plane_coordinates(points)[None])
        is_measured = volume.contains(points_zyx)[0] & (_select_states(cost, states) < 0)
        return cls(transform, rows, confidence, is_measured)

    def to_segment(self, centerline: AxialCenterline, section: int) -> VesselSegment:
        """Return a segment that has only this solution, as `section` of `centerline`."""
        borders = self.transform.to_plane_coordinates(self.transform.border_columns + 1j * self.rows)
        is_closed = self.transform.arc_deg is None
        return centerline.create_segment(
            np.array([section]), borders[None], self.confidence[None], self.is_measured[None], is_closed=is_closed
        )


@dataclass(frozen=True)
class SectionHMM:
    """A Markov chain for each border, which runs from line to line, and the decoder for them."""

    centerline: AxialCenterline
    settings: Settings
    decoder: DecoderKind
    chains: list[MarkovChain]

    @classmethod
    def from_arrays(
        cls,
        centerline: AxialCenterline,
        settings: Settings,
        arrays: Mapping[str, Floats],
        *,
        default_trainer: TransitionTrainer,
        default_decoder: DecoderKind,
    ) -> Self:
        """Read the chains from a checkpoint's `arrays`. The method's defaults apply unless `settings` override them."""
        trainer = settings.trainer or default_trainer
        initial = arrays[f"{trainer}.initial"].reshape(2, -1)
        transition = arrays[f"{trainer}.transition"].reshape(*initial.shape, initial.shape[1])
        chains = list(map(MarkovChain, initial, transition, strict=True))
        return cls(centerline, settings, settings.decoder or default_decoder, chains)

    @property
    def state_count(self) -> int:
        return len(self.chains[0].initial)

    def solve(self, transform: PolarTransform, expected_rows: Floats, emission_model: EmissionModel) -> SectionSolution:
        """Find the borders on lines that are normal to the (border, point) `expected_rows`."""
        guide_rows = expected_rows
        if self.decoder is DecoderKind.COUPLED_S_EXCESS:
            # Coupled borders have the same lines, which makes the distance between them exact.
            guide_rows = np.tile(expected_rows.mean(0), (2, 1))
        lines = transform.create_normal_lines(guide_rows, self.settings.rbf_center_count)
        state_points = lines.get_points(get_state_offsets(self.state_count))
        is_in_image = (state_points.imag >= 1) & (state_points.imag < transform.row_count)
        cost = np.where(is_in_image, emission_model(lines), _OUTSIDE_IMAGE_COST)
        if self.decoder is DecoderKind.VITERBI:
            states = self._decode_viterbi(cost)
        else:
            states = self._decode_s_excess(cost, transform)
        return SectionSolution.from_states(self.centerline, transform, state_points, cost, states)

    def _decode_viterbi(self, cost: Floats) -> Ints:
        states = [
            decode_viterbi(border_cost[None], chain, self.settings.smoothness)
            for border_cost, chain in zip(cost, self.chains, strict=True)
        ]
        return np.concatenate(states)

    def _decode_s_excess(self, cost: Floats, transform: PolarTransform) -> Ints:
        if self.decoder is DecoderKind.COUPLED_S_EXCESS:
            range_px = self.settings.get_thickness_range_px(self.centerline.pixel_um, _DEFAULT_THICKNESS_RANGE_PX)
            min_gap, max_gap = convert_gap_to_states(range_px, transform.step_px, self.state_count)
        else:
            # Any gap is allowed, so the borders are independent.
            min_gap, max_gap = -self.state_count, self.state_count
        arcs = self.settings.smoothness * np.stack([symmetrize_transitions(chain.transition) for chain in self.chains])
        limits = StateLimits.from_gap(cost.shape, min_gap, max_gap)
        return decode_coupled(cost, arcs, limits, is_closed=transform.arc_deg is None)


def convert_gap_to_states(thickness_range_px: tuple[float, float], step_px: float, state_count: int) -> tuple[int, int]:
    """Return the minimum and maximum thickness in states. Raise `InputError` if the minimum does not fit on a line."""
    min_gap, max_gap = (round(limit_px / step_px) for limit_px in thickness_range_px)
    if min_gap >= state_count:
        raise InputError("The thinnest wall is set thicker than this method's lines are long. Lower it.")
    return min_gap, max_gap


def _select_states[T: (Points, Floats)](values: T, states: Ints) -> T:
    """Return the entries of the (border, line, state) `values` at the (border, line) `states`."""
    return np.take_along_axis(values, states[..., None], -1)[..., 0]
