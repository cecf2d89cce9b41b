"""The tuning numbers of rendering, which are the same for all phantoms."""

from dataclasses import dataclass

from core.synthetic.sampling import Bounds


@dataclass(frozen=True, kw_only=True)
class RenderingParameters:
    """How a specimen is positioned, textured and detected. Each phantom draws its own values within the bounds."""

    field_position: Bounds = (0.3, 0.7)
    """The fraction of a section's free space that lies above, or to the left of, the vessel."""
    oblique_extension_radii: float = 5
    """The extra length of a tilted or bent vessel, in outer radii with the margin, so that it leaves the stack."""
    min_oblique_margin: float = 0.1
    """The smallest `margin` of a stack around a tilted or bent vessel."""

    grain_scale_px: Bounds = (1.5, 9)
    """The correlation length of the fine texture."""
    min_tissue_scale_px: float = 2.5
    """The shortest correlation length of the tissue texture, across the vessel."""
    max_tissue_scale_px: float = 4
    """The longest, for a vessel of zero radius."""
    max_tissue_scale_per_radius: float = 0.25
    """The increase of `max_tissue_scale_px` per pixel of the lumen's radius."""
    tissue_elongation: Bounds = (1, 4)
    """The correlation length of the tissue texture along the vessel, over that across it."""
    tissue_contrast: Bounds = (0, 0.6)
    """The relative standard deviation of the tissue texture."""
    tissue_region_layer_count: int = 3
    """The number of thresholded random fields that divide the tissue into regions."""
    tissue_region_scale_radii: Bounds = (0.5, 2.5)
    """The correlation length of those fields."""
    tissue_region_threshold: float = 0.3
    """The value, in standard deviations, above which such a field changes the tissue's level."""

    min_loose_tissue_decay_px: float = 3
    """The shortest distance from the wall over which loose tissue decays by a factor of e."""
    max_loose_tissue_decay_px: float = 6
    """The longest, for a vessel of zero radius."""
    max_loose_tissue_decay_per_radius: float = 0.5
    """The increase of `max_loose_tissue_decay_px` per pixel of the lumen's radius."""
    loose_tissue_density: float = 0.6
    """The density of loose tissue where the tissue texture is zero."""
    loose_tissue_contrast_gain: float = 1.5
    """The standard deviation of that density, as a multiple of `tissue_contrast`."""
    max_loose_tissue_density: float = 1.6
    """The value at which that density is clipped."""
    fiber_half_width: float = 0.3
    """Fibers lie where the tissue texture is within this many standard deviations of zero."""

    wall_gradient_probability: float = 0.3
    """The probability that the dye changes from the inner border to the outer."""
    wall_gradient: Bounds = (-0.5, 0.5)
    """The relative size of that change."""
    interior_texture_probability: float = 0.5
    """The probability that the tissue texture also multiplies the interiors of tubes and cells."""
    interior_contrast: Bounds = (0, 0.3)
    """The relative standard deviation of that texture."""
    max_interior_deviation: float = 2
    """The number of standard deviations at which that texture is clipped."""
    clearance_probability: float = 0.4
    """The probability of an undyed gap between a wall and the tissue."""
    clearance_px: Bounds = (0, 1.5)
    """The width of that gap."""
    leakage_decay_radii: Bounds = (0.08, 0.35)
    """The distance into the lumen over which leaked dye decays by a factor of e."""
    min_bright_interior_radius_px: float = 3
    """A solid blob with a larger mean radius is labeled as a bright interior."""

    haze_width_px: Bounds = (7, 40)
    """The width of the box filter that spreads out-of-focus light. It is applied twice."""
    hot_pixel_level: Bounds = (0.4, 1)
    """The value of a hot pixel, as a fraction of the detector's range."""
    blur_truncation: float = 3
    """The radius of the blur's kernel, in standard deviations."""
    read_noise_photons: Bounds = (0, 0.6)
    """The standard deviation of the detector's Gaussian noise."""
    detector_offset: Bounds = (-0.01, 0.06)
    """The signal without light, as a fraction of the detector's range."""


DEFAULT_RENDERING_PARAMETERS = RenderingParameters()
