"""The random shape of a phantom's vessel, branch and valve."""

import numpy as np

from core.synthetic.parameters import PhantomParameters
from core.synthetic.sampling import sample_angle, sample_log_uniform
from core.synthetic.section_shapes import sample_collapsed_radii, sample_dilation, sample_fold_factors
from core.synthetic.texture import Texture, sample_tube_texture
from core.synthetic.tube import Branch, Tube, Valve, compute_obliquity
from core.synthetic.wall_dye import sample_wall_dye
from core.utils.arrays import Floats

_HARMONIC_COUNT = 14
"""The number of angular harmonics in the variation of the radius and of the thickness."""
_MIN_THICKNESS_PX = 1.5
"""A wall whose `wall_px` exceeds this is nowhere thinner."""
_MAX_OBLIQUITY = 1.8


def sample_tube(parameters: PhantomParameters, rng: np.random.Generator, positions_px: Floats) -> Tube:
    """Return a vessel around the origin, with a section at each of the axial `positions_px`, which start at zero."""
    radius_px = parameters.radius_px
    # Rendering needs a power of two.
    angle_count = 2 ** int(np.log2(24 * radius_px + 128))
    angles = np.linspace(0, 2 * np.pi, angle_count, endpoint=False)

    axial_scale_px = max(20, radius_px * rng.uniform(1.5, 5))
    column_noise = _sample_axial_noise(rng, positions_px, axial_scale_px)
    row_noise = _sample_axial_noise(rng, positions_px, axial_scale_px)
    centers = parameters.centerline_slope * axial_scale_px * 0.7 * (column_noise + 1j * row_noise)

    outline = _sample_unit_outline(parameters, rng, positions_px, angles)
    radius_variation = rng.uniform(0, 0.08)
    if parameters.is_regular:
        radius_variation = 0
    radius_factors = 1 + radius_variation * _sample_axial_noise(rng, positions_px, axial_scale_px)
    taper_exponents = np.tanh(4 * (positions_px - positions_px.mean()) / parameters.length_px) / 2
    radius_factors *= parameters.taper_ratio**taper_exponents

    valve = None
    if parameters.valve_position_radii is not None:
        flow_direction = rng.choice([-1, 1])
        downstream_radii = (
            flow_direction * (positions_px - positions_px[-1] / 2) / radius_px - parameters.valve_position_radii
        )
        sinus_dilation = rng.uniform(0.12, 0.55)
        sinus_half_length_radii = rng.uniform(0.7, 1.6)
        radius_factors *= 1 + sinus_dilation * np.exp(-((downstream_radii / sinus_half_length_radii) ** 2))
        valve = _sample_valve(parameters, rng, downstream_radii)

    # Harmonics 0 and 1 would scale and shift the outline.
    lobe_noise = _sample_surface_noise(
        rng, positions_px, angles, radius_px, first_harmonic=2, spectral_decay=rng.uniform(1, 3)
    )
    inner_radii = radius_px * radius_factors[:, None] * outline * np.exp(parameters.lobe_amplitude * lobe_noise)
    thickness_px = _sample_thickness(parameters, rng, positions_px, angles)
    # Spawning leaves the state of `rng` unchanged.
    radii = _sample_border_radii(parameters, rng.spawn(1)[0], positions_px, angles, inner_radii, thickness_px)

    dye = parameters.brightness * sample_wall_dye(parameters, rng, positions_px, angles)
    branch = _sample_branch(parameters, rng, len(positions_px)) if parameters.branch_scale else None
    return Tube(positions_px, centers - centers.mean(), radii, dye, branch, valve)


def _sample_border_radii(
    parameters: PhantomParameters,
    rng: np.random.Generator,
    positions_px: Floats,
    angles: Floats,
    inner_radii: Floats,
    thickness_px: Floats,
) -> Floats:
    """Dilate, collapse and fold the (section, angle) `inner_radii`, and return the `radii` of a `Tube`."""
    if parameters.dilation_ratio != 1:
        radius_factors, thickness_factors = sample_dilation(parameters, rng, positions_px)
        inner_radii = inner_radii * radius_factors[:, None]
        thickness_px = thickness_px * thickness_factors[:, None]
    if parameters.collapse_ratio > 1:
        inner_radii, outer_radii = sample_collapsed_radii(parameters, rng, inner_radii, thickness_px, angles)
    else:
        # Where the outline is oblique to the radius, the same thickness takes more radial distance.
        obliquity = np.minimum(compute_obliquity(inner_radii + thickness_px), _MAX_OBLIQUITY)
        outer_radii = inner_radii + thickness_px * obliquity
    if parameters.fold_depth:
        inner_radii = inner_radii * sample_fold_factors(parameters, rng, positions_px, angles)
    return np.stack([inner_radii, outer_radii]).astype(np.float32)


def _sample_axial_noise(rng: np.random.Generator, positions_px: Floats, scale_px: float) -> Floats:
    """Return (section,) noise of unit variance that varies over `scale_px`."""
    return Texture(rng, (positions_px[-1],), (scale_px,)).evaluate(positions_px)


def _sample_surface_noise(
    rng: np.random.Generator,
    positions_px: Floats,
    angles: Floats,
    radius_px: float,
    *,
    first_harmonic: int,
    spectral_decay: float,
) -> Floats:
    """Return (section, angle) noise of unit variance whose harmonics follow a power law."""
    harmonics = np.arange(_HARMONIC_COUNT, dtype=float)
    weights = np.where(harmonics >= first_harmonic, np.maximum(harmonics, 2) ** -spectral_decay, 0)
    axial_scale_px = max(8, radius_px * sample_log_uniform(rng, 0.6, 4))
    return sample_tube_texture(rng, positions_px, angles, axial_scale_px, weights)


def _sample_unit_outline(
    parameters: PhantomParameters, rng: np.random.Generator, positions_px: Floats, angles: Floats
) -> Floats:
    """Return the (section, angle) radii of a slowly twisting ellipse of area pi, indented on one side."""
    mean_orientation_rad = rng.uniform(0, np.pi)
    twist_rad = 0.2 * _sample_axial_noise(rng, positions_px, 4 * parameters.radius_px)
    relative_angles = angles - (mean_orientation_rad + twist_rad[:, None])
    cosine = np.cos(relative_angles)
    sine = np.sin(relative_angles)
    outline = (cosine**2 / parameters.aspect_ratio + sine**2 * parameters.aspect_ratio) ** -0.5
    indentation_profile = np.exp((sine - 1) / 0.3)
    outline *= 1 - parameters.indentation * indentation_profile
    return outline


def _sample_thickness(
    parameters: PhantomParameters, rng: np.random.Generator, positions_px: Floats, angles: Floats
) -> Floats:
    """Return the wall's (section, angle) thickness in pixels."""
    noise = _sample_surface_noise(
        rng, positions_px, angles, parameters.radius_px, first_harmonic=0, spectral_decay=rng.uniform(0.8, 3)
    )
    thickness_px = parameters.wall_px * np.exp(parameters.thickness_log_std * noise)
    has_ridge = parameters.thickness_log_std > 0.1 and rng.random() < 0.2
    if has_ridge:
        ridge_angle = sample_angle(rng)
        ridge_width_rad = rng.uniform(0.1, 0.35)
        ridge_height = rng.uniform(0.3, 1)
        thickness_px *= 1 + ridge_height * np.exp((np.cos(angles - ridge_angle) - 1) / ridge_width_rad**2)
    if parameters.eccentricity:
        thickness_px *= np.exp(parameters.eccentricity * np.cos(angles - sample_angle(rng)))
    if parameters.wall_px > _MIN_THICKNESS_PX:
        return np.maximum(thickness_px, _MIN_THICKNESS_PX)
    return thickness_px


def _sample_branch(parameters: PhantomParameters, rng: np.random.Generator, section_count: int) -> Branch:
    if parameters.fork_angle_deg is not None:
        return _sample_fork(parameters, rng, section_count, np.radians(parameters.fork_angle_deg))
    # The slope is limited so that the branch's opening stays in the stack.
    max_slope = min(1, 0.25 * parameters.length_px / parameters.radius_px)
    elevation = np.arctan(rng.uniform(-1, 1) * max_slope)
    azimuth = rng.uniform(0, 2 * np.pi)
    direction = np.array([np.sin(elevation), np.cos(elevation) * np.sin(azimuth), np.cos(elevation) * np.cos(azimuth)])
    return Branch(
        section_index=int(section_count * rng.uniform(0.35, 0.65)),
        direction=direction,
        radius_px=parameters.branch_scale * parameters.radius_px,
        wall_px=parameters.wall_px * rng.uniform(0.6, 1),
    )


def _sample_fork(
    parameters: PhantomParameters, rng: np.random.Generator, section_count: int, angle_rad: float
) -> Branch:
    """Return a branch at `angle_rad` to the vessel. The middle section lies at a random part of the junction."""
    radius_px = parameters.branch_scale * parameters.radius_px
    # The two tubes separate at this axial distance from the branch's start.
    junction_length_px = (parameters.outer_radius_px * np.cos(angle_rad) + radius_px) / np.sin(angle_rad)
    axial_sign = rng.choice([-1, 1])
    # Most imaged forks lie in the image plane.
    azimuth = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.normal(np.pi * rng.integers(2), 0.2)
    lateral = np.sin(angle_rad) * np.array([np.sin(azimuth), np.cos(azimuth)])
    return Branch(
        section_index=section_count // 2,
        direction=np.array([axial_sign * np.cos(angle_rad), *lateral]),
        radius_px=radius_px,
        wall_px=parameters.wall_px * rng.uniform(0.7, 1),
        axial_offset_px=-axial_sign * junction_length_px * rng.uniform(0, 1.15),
    )


def _sample_valve(parameters: PhantomParameters, rng: np.random.Generator, downstream_radii: Floats) -> Valve:
    """Return a valve, given each section's distance downstream of the widest part of the sinus, in radii."""
    base_radii = -rng.uniform(0.5, 1.5)
    tip_radii = rng.uniform(0.3, 1.2)
    # From 0 at the leaflets' base to 1 at their tip.
    leaflet_fraction = (downstream_radii - base_radii) / (tip_radii - base_radii)
    tip_closure = rng.uniform(0.55, 0.98)
    closure_exponent = rng.uniform(0.6, 1.5)
    opening = 1 - tip_closure * np.clip(leaflet_fraction, 0, 1) ** closure_exponent
    return Valve(
        opening=np.where((leaflet_fraction > 0) & (leaflet_fraction < 1), opening, np.nan),
        orientation_rad=rng.uniform(0, np.pi),
        curvature=float(np.clip(rng.uniform(-0.5, 1.8), 0, 1)),
        is_funnel=rng.random() < 0.15,
        thickness_px=max(1, parameters.wall_px * sample_log_uniform(rng, 0.2, 0.9)),
        brightness=parameters.brightness * rng.uniform(0.4, 1.15),
    )
