"""The tuning numbers of `core.segmentation.borders.solver`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SolverParameters:
    """A step is the distance between the states of a ray. A ray has a fixed number, so larger steps lengthen it.

    A radius is the vessel's, to the middle of the wall.
    """

    # The coarse pass.
    coarse_steps_per_radius: float = 60
    """The step is at least the radius divided by this."""
    coarse_min_step_px: float = 0.6
    """The lower limit of the step in a narrow vessel, also in the wide pass."""
    coarse_sections_per_radius: float = 14
    """The number of sections that are solved per radius of length."""
    coarse_min_spacing_px: float = 3
    """The lower limit of the distance between them."""

    half_sharpness_variance: float = 4
    """The variance of an emission, in squared states, at which `SectionFit.sharpness` is one half."""

    # The final pass.
    final_steps_per_radius: float = 160
    """The step is at least the radius divided by this."""
    final_min_step_px: float = 0.5
    """The lower limit of the step in a narrow vessel."""
    final_sections_per_radius: float = 22
    """The number of sections that are solved per radius of length. In a wide vessel, neighboring sections are
    redundant: the network reads them all as context, but the borders of some are interpolated."""
    final_max_stride: int = 3
    """The upper limit of the index difference between solved sections."""
    max_unstrided_section_count: int = 60
    """A vessel with at most this many sections is solved in all of them."""

    # All passes.
    max_steps_per_min_thickness: float = 28
    """The minimum wall thickness spans at most this many steps, so that such a wall fits on a ray."""

    # When the guide of the default settings may replace that of the actual settings.
    guide_shift_quantile: float = 0.99
    """The shift between two guides is this quantile of the distances between their border points."""
    max_guide_shift_steps: float = 6
    """The shift must be less than this many steps of the final pass."""
    max_guide_log_step_ratio: float = 0.4
    """The natural logarithms of the two guides' steps must differ by less than this."""

    # Appearance.
    min_resolved_thickness_px: float = 1.5
    """A wall whose median thickness is less has only one distinguishable border."""
    min_border_gap_px: float = 0.5
    """Two borders are kept this far apart, unless the maximum thickness is less."""
    edge_sample_distance_px: float = 4
    """A single edge is classified by the intensities at this distance inside and outside it."""
    min_outside_intensity_fraction: float = 0.8
    """The edge is that of a dark lumen in bright tissue if the intensity outside exceeds this, on a scale from 0 inside
    to 1 on the edge."""

    # A vessel that is partly outside the stack.
    min_imaged_fraction: float = 0.8
    """With less of the circumference in the stack, the rest is too long to interpolate."""
    imaged_quantile: float = 0.75
    """That concerns this quantile of the sections, so a vessel that only ends along a face keeps closed borders."""
    min_fitted_fraction: float = 0.3
    """The guide of such a vessel is completed as a circle in each section that has this much in the stack."""
    min_end_arc_ratio: float = 0.9
    """End sections are dropped while their arc is shorter than this fraction of the longest one nearby."""
    end_arc_window_sections: int = 9
    """The size of the window in which that longest arc is taken."""


DEFAULT_SOLVER_PARAMETERS = SolverParameters()
