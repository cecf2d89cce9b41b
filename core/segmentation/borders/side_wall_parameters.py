"""The tuning numbers with which the wall thickness is inferred from the side walls."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SideWallParameters:
    """A normal's z is the absolute z component of a ray's unit direction: 0 on a side wall, 1 at the top or bottom."""

    max_side_normal_z: float = 0.35
    """A ray whose normal's z is smaller crosses a side wall."""
    min_top_normal_z: float = 0.7
    """A ray whose normal's z is larger crosses the top or the bottom wall."""
    resolved_probability_bounds: tuple[float, float] = (1e-4, 0.999)
    """The range to which a mean resolved probability is clipped before it is converted to log-odds."""
    min_log_odds_difference: float = 1.5
    """The log-odds of being resolved must be this much higher for the side walls than for the top and bottom."""
    max_top_log_odds: float = -1
    """Above these log-odds of being resolved, the top and bottom keep their thickness."""

    axial_sigma_px: float = 3
    """The standard deviation of all smoothing along the vessel."""
    resolved_sigma_turns: float = 0.02
    """The standard deviation with which the resolved probability is smoothed around the vessel."""
    thickness_sigma_turns: float = 0.13
    """The standard deviation with which the side walls' thickness is extrapolated around the vessel."""
    normal_z_ramp: tuple[float, float] = (0.55, 0.85)
    """The range of a normal's z over which the weight of the extrapolated thickness rises from 0 to 1."""
    resolved_ramp: tuple[float, float] = (0.1, 0.3)
    """The range of the smoothed resolved probability over which that weight falls from 1 to 0."""
    support_ramp: tuple[float, float] = (0.005, 0.02)
    """The range of the local fraction of side wall rays over which that weight rises from 0 to 1."""
    min_inferred_weight: float = 0.5
    """Above this weight, a ray's thickness is marked as inferred from the side walls."""

    max_profile_count: int = 3000
    """The largest number of intensity profiles across the side walls that are averaged for the slab fit."""
    profile_sample_count: int = 31
    """The number of samples in each profile."""
    profile_margin_px: float = 2
    """The distance by which a profile extends beyond each border of a wall of median thickness."""
    saturation_tolerance: float = 0.02
    """A profile is saturated if its peak is within this fraction of the intensity range from the overall maximum."""
    max_saturated_fraction: float = 0.1
    """With more saturated profiles, the fit is skipped: saturation flattens a peak, as a thicker wall would."""
    inlier_fraction: float = 0.8
    """The fraction of profiles, nearest to their mean, that is fitted. The rest may contain debris or other vessels."""

    factor_grid: tuple[float, float, int] = (0.6, 1.5, 19)
    """The start, stop and count of the linearly spaced thickness factors that are tested."""
    blur_grid_px: tuple[float, float, int] = (0.4, 3, 120)
    """The start, stop and count of the geometrically spaced standard deviations of the blur."""
    shift_grid_px: tuple[float, float, int] = (-0.15, 0.15, 3)
    """The start, stop and count of the linearly spaced offsets of the wall's center."""
    thickness_quantiles: tuple[float, ...] = (0.1, 0.3, 0.5, 0.7, 0.9)
    """The model averages slabs with these quantiles of the decoded thickness."""
    likelihood_exponent: float = 10
    """Under noise of unknown variance, the likelihood is a negative power of the residual. Chosen on phantoms."""
    prior_sigma: float = 0.15
    """The typical relative error of the network's thickness of a thin wall."""
    factor_bounds: tuple[float, float] = (0.93, 1.25)
    """The network tends to underestimate the thickness. A factor beyond these bounds is due to surrounding tissue."""


DEFAULT_SIDE_WALL_PARAMETERS = SideWallParameters()
