"""Decoding the inner and outer border of one section from its emission costs."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from core.solvers.border_graph import StateLimits
from core.solvers.s_excess import decode_coupled
from core.utils.arrays import Floats, Ints

_OUT_OF_RANGE_PENALTY = 1e3
"""Added to the maximum cost to give the cost of a state outside its line's range."""


@dataclass(frozen=True)
class DecoderParameters:
    """The tuning parameters of `SectionDecoder`. Costs are negative natural logarithms of probabilities."""

    pruning_margin: float = 6.0
    """A state is plausible if its cost is within this margin of its line's minimum."""
    pruning_window_lines: int = 7
    """On each line, the graph spans the plausible states of a window of this many lines."""
    max_deviation_cost: float = 2.5
    """The limit of the cost of deviating from the previous section. It is bounded so that clear emissions prevail."""
    deviation_scale_states: float = 3
    """The deviation that costs half of `max_deviation_cost`."""
    refinement_radius_states: int = 3
    """A fractional state is the probability-weighted mean of the states within this distance of the decoded one."""
    max_refinement_cost: float = 30
    """Refinement clips costs to this value, so that the probabilities do not underflow to 0."""


DEFAULT_DECODER_PARAMETERS = DecoderParameters()


@dataclass(frozen=True)
class SectionDecoder:
    """Decodes two coupled, closed borders with the s-excess cut."""

    arcs: Floats
    """(border, state, state): the transition model, multiplied by the smoothness."""
    gap: tuple[float, float]
    """The minimum and maximum wall thickness, in states."""
    parameters: DecoderParameters = DEFAULT_DECODER_PARAMETERS

    def decode_states(self, cost: Floats, first: Ints, last: Ints, previous: Floats | Ints | None = None) -> Ints:
        """Return the (border, line) states for the (border, line, state) `cost`.

        The (line,) `first` and `last` bound the states, inclusively. If given, deviations from the (border, line)
        states `previous` are penalized.
        """
        states = np.arange(cost.shape[-1])
        if previous is not None:
            squared_deviations = (states - previous[..., None]) ** 2
            denominators = squared_deviations + self.parameters.deviation_scale_states**2
            cost = cost + self.parameters.max_deviation_cost * squared_deviations / denominators
        is_in_range = (states >= first[:, None]) & (states <= last[:, None])
        cost = np.where(is_in_range, cost, cost.max() + _OUT_OF_RANGE_PENALTY)
        return decode_coupled(cost, self.arcs, self._compute_limits(cost, first, last), is_closed=True)

    def refine_states(self, cost: Floats, states: Ints) -> tuple[Floats, Floats]:
        """Return fractional states near the decoded (..., border, line) `states`, and the emissions' variance.

        `cost` is (..., border, line, state). The variance is taken over the whole line, about the fractional state, and
        assumes that the line's probabilities sum to 1.
        """
        offsets = np.arange(cost.shape[-1]) - states[..., None]
        probabilities = np.exp(-np.minimum(cost, self.parameters.max_refinement_cost))
        weights = np.where(abs(offsets) <= self.parameters.refinement_radius_states, probabilities, 0)
        fractional_states = states + (weights * offsets).sum(-1) / weights.sum(-1)
        deviations = offsets + (states - fractional_states)[..., None]
        variance = (probabilities * deviations**2).sum(-1)
        return self.clamp_gap(fractional_states), variance

    def clamp_gap(self, states: Floats) -> Floats:
        """Move both borders of the (..., border, line) fractional `states` equally, until they satisfy `gap`."""
        gaps = np.diff(states, axis=-2)
        return states + (gaps.clip(*self.gap) - gaps) * np.array([[-0.5], [0.5]])

    def _compute_limits(self, cost: Floats, first: Ints, last: Ints) -> StateLimits:
        """Return feasible limits within `first` and `last` that omit the implausible states of `cost`."""
        state_count = cost.shape[-1]
        window = self.parameters.pruning_window_lines
        is_plausible = cost < cost.min(-1, keepdims=True) + self.parameters.pruning_margin
        lower = minimum_filter1d(is_plausible.argmax(-1), window, mode="wrap")
        upper = maximum_filter1d(state_count - 1 - is_plausible[..., ::-1].argmax(-1), window, mode="wrap")
        min_gap = np.minimum(int(self.gap[0]), last - first)
        max_gap = np.full_like(min_gap, np.ceil(min(self.gap[1], state_count)))
        # Widen each border's range so that every plausible state of the other border can satisfy the gap.
        lower = np.minimum(lower, [lower[1] - min_gap, lower[0] + max_gap])
        upper = np.maximum(upper, [upper[1] - max_gap, upper[0] + min_gap])
        return StateLimits(np.maximum(lower, first), np.minimum(upper, last), min_gap[None], max_gap[None])
