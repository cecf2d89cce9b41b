"""The tuning numbers of `core.segmentation.borders.point_constraints`, which also defines the terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConstraintParameters:
    """Lengths that end in `_rays` count ray spacings around the wall. Those in `_radii` count vessel radii."""

    # Projecting a constraint onto the grid.
    ray_count: int = 64
    """The number of rays per section."""
    ray_subdivision_count: int = 8
    """A constraint's position is resolved to one part in this many of the ray spacing."""
    max_distance_radii: float = 2.5
    """A constraint further from a section's origin, in that section's greatest radii, does not belong to it."""
    section_tiebreak_weight: float = 1e-3
    """The section is that of the nearest plane. The distance from its origin is added with this weight."""
    ray_tiebreak_weight: float = 0.02
    """The ray is the nearest one. The distance along it from the middle of the wall is added with this weight."""
    conflict_distance_rays: float = 1.5
    """Only constraints that are closer than this can conflict."""
    thickness_tolerance_px: float = 0.5
    """A diagnostic is added if the wall at any constraint leaves the thickness range by more than this."""

    # The initial estimate in the constraint's section, which is the input plus a Gaussian.
    initial_sigma_ratio: float = 3
    """The Gaussian's sigma, as a multiple of the residual."""
    initial_min_sigma_px: float = 3
    """The lower limit of that sigma."""
    initial_sigma_range_radii: float = 0.7
    """The upper limit exceeds the lower one by this."""

    # When the opposite border moves along with the constrained one.
    opposite_max_residual_ratio: float = 1.25
    """The wall at the constraint must be thinner than this multiple of the residual."""
    opposite_max_thickness_ratio: float = 1.5
    """It must also be thinner than this multiple of the segment's median thickness."""
    opposite_clearance_rays: float = 4
    """The opposite border must have no constraint within this distance."""
    opposite_slack_px: float = 0.7
    """The `slack_px` of the implicit constraint that moves it."""

    # The rays on which a section is solved.
    guide_sigma_rays: float = 1
    """The expected middle of the wall is smoothed with this sigma, and the rays are centered on it."""
    min_step_px: float = 0.6
    """The lower limit of the distance between states."""
    max_steps_per_thickness: float = 20
    """The thickest part of the expected wall spans at most this many steps."""
    max_steps_per_min_thickness: float = 28
    """The minimum wall thickness spans at most this many steps, so that such a wall fits on a ray."""
    context_section_count: int = 2
    """The network reads this many sections on either side."""

    # The cost of a state.
    max_emission_cost: float = 12
    """Emission costs are clipped to this, so that the cost of a violation outweighs them."""
    rejected_cost: float = 5.0
    """The cost of returning to a position that the user has moved the border away from."""
    rejected_min_shift_px: float = 2.0
    """A ray's input position counts as rejected if the expected one is further than this from it."""
    rejected_half_width_px: float = 1.5
    """`rejected_cost` applies within this distance of the input position."""
    contour_smoothing: float = 0.3
    """The sigma of `smooth_contour` that removes small bumps from an input border."""
    tolerance_slope: float = 0.1
    """The tolerance of a constraint grows by this many px per px of distance over the wall."""
    tolerance_curvature_radii: float = 3.5
    """To allow for the wall's curvature, it also grows by the squared distance divided by this length."""
    violation_cost_per_px: float = 100
    """The cost of exceeding the tolerance. It is finite, so that contradictory constraints still have a solution."""
    max_violation_px: float = 5
    """The cost of a violation stops growing here."""

    # Propagation along the segment.
    max_shift_ratio: float = 1.5
    """No border moves by more than this multiple of the residual."""
    refinement_count: int = 2
    """After its preview, the constraint's section is solved this many more times, each from the last solution."""
    min_shift_px: float = 1.0
    """A border that moves no further than this counts as unchanged."""
    propagation_window_rays: int = 3
    """A shift is carried to the next section on a window of this many rays around each changed ray."""
    max_propagation_radii: float = 6
    """Propagation stops at this distance from the constraint."""
    sections_per_radius: float = 20
    """In a wide vessel, about this many sections are solved per radius of length, and the rest are interpolated."""

    # Smoothing the shifts.
    shift_sigma_rays: float = 0.7
    """The sigma around the wall."""
    shift_sigma_along_px: float = 1.5
    """The sigma along the segment."""
    changed_window_rays: int = 5
    """Shifts are kept on a window of this many rays around each changed ray."""
    changed_taper_sigma_rays: float = 1
    """Beyond that window they taper to zero with this sigma."""

    # Snapping the borders onto the constraints.
    snap_iteration_count: int = 3
    """Snapping onto one constraint disturbs its neighbors, so all are visited this many times."""
    snap_sigma_rays: float = 1.5
    """The sigma of the Gaussian that removes a residual."""
    snap_min_sigma_px: float = 3
    """The lower limit of that sigma."""
    snap_cutoff_sigmas: float = 4
    """The Gaussian is zero from this distance on."""
    min_gap_px: float = 1
    """The opposite border is moved to keep this gap, or the input's gap if that is smaller."""
    gap_window_rays: int = 3
    """It is moved on a window of this many rays around each ray whose gap is too small."""


DEFAULT_CONSTRAINT_PARAMETERS = ConstraintParameters()
