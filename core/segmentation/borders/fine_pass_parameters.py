"""The tuning numbers of the fine passes."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FinePassParameters:
    """How borders are decoded, trimmed, smoothed and rated. Variances are in squared states."""

    batch_section_count: int = 48
    """The length of the intervals of sections whose emissions are computed together."""
    max_profile_section_count: int = 64
    """The largest number of sections in which intensity profiles across the wall are sampled."""
    min_tolerance_states: float = 1.5
    """The smallest distance from a border within which the emission's probability counts towards its confidence."""
    min_stain_probability: float = 0.5
    """Above this stain probability, a border point in the stack is measured rather than inferred."""
    blurred_flag_threshold: float = 0.5
    """A section is flagged as blurred if its mean wall probability exceeds its mean resolved probability by more."""
    branch_windows_per_turn: int = 20
    """The branch probability is averaged over a sliding window, of which this many fit the circumference."""
    branch_flag_threshold: float = 0.6
    """A section is flagged as a branch if that average exceeds this value anywhere."""

    short_segment_section_count: int = 20
    """Up to this number of sections, isolated detections and slightly truncated end sections are kept."""
    min_wall_probability: float = 0.5
    """An end section needs a higher mean wall probability."""
    min_relative_measured_fraction: float = 0.5
    """An end section needs a higher fraction of measured points, relative to the median over all sections."""
    min_relative_visible_fraction: float = 0.5
    """An end section needs at least this fraction of visible rays, relative to the median over all sections."""

    axial_stiffness: float = 200
    """The cost of a unit slope relative to the guide, along the vessel. A residual of 1 standard deviation costs 1."""
    circumferential_stiffness: float = 15
    """The same cost around the vessel."""
    smoothing_variance_offset: float = 0.2
    """It is subtracted from a state's variance, whose inverse is then the state's weight in smoothing."""
    min_smoothing_variance: float = 0.03
    """The lower bound of that difference."""
    invisible_weight: float = 0.01
    """The weight in smoothing of a ray that is not visible."""

    error_sigma_px: float = 4
    """The standard deviation with which the error variance is smoothed along the vessel."""
    full_confidence_probability: float = 0.7
    """If the emission has less probability near the decoded border, the confidence is reduced in proportion."""

    # The error of a network that predicts none is estimated from the variance of its emissions.
    target_variance: float = 0.25
    """The network is trained towards a standard deviation of half a state. That variance is not uncertainty."""
    min_excess_variance: float = 0.01
    """The lower bound of a state's variance after `target_variance` is subtracted."""
    ray_variance_weight: float = 0.3
    """The weight of a ray's excess variance in its error estimate. Chosen on phantoms."""
    section_variance_weight: float = 0.7
    """The weight of its section's mean excess variance. In a gap of the stain, the network overtrusts the guide."""
    error_variance_scale: float = 3
    """Multiplied by `step_px`, it converts the weighted variance to that of the error in px. Chosen on phantoms."""


DEFAULT_FINE_PASS_PARAMETERS = FinePassParameters()
