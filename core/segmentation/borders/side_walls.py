"""Inference of the wall thickness where blur in z hides it, at the top and bottom, from the resolved side walls."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import logit, ndtr

from core.imaging.search_rays import SearchRays
from core.imaging.volume import VolumeView
from core.segmentation.borders.fine_pass import DecodedBorders, FinePass
from core.segmentation.borders.side_wall_parameters import DEFAULT_SIDE_WALL_PARAMETERS, SideWallParameters
from core.utils.arrays import Bools, Floats, Pixels


def infer_thickness_from_sides(
    decoded: DecodedBorders, fine_pass: FinePass, parameters: SideWallParameters = DEFAULT_SIDE_WALL_PARAMETERS
) -> DecodedBorders:
    """Give the unresolved top and bottom of the wall in `decoded` the thickness of the adjacent side walls.

    `decoded` has two borders, and comes from `fine_pass`. The center of the wall stays, and every thickness is scaled
    by a factor that is fitted to the image. If the top and bottom are resolved, `decoded` is returned unchanged.
    """
    rays = fine_pass.rays[decoded.section_indices]
    normal_z = abs(rays.frames.to_stack_vectors(rays.direction)[..., 0])
    measured_mask = decoded.measured_mask.all(1)
    side_mask = (normal_z < parameters.max_side_normal_z) & measured_mask
    top_mask = (normal_z > parameters.min_top_normal_z) & measured_mask
    if not _is_top_unresolved(decoded.resolved_probability, side_mask, top_mask, parameters):
        return decoded

    def smooth_map(values: Pixels, sigma_turns: float) -> Floats:
        """Smooth (section, ray) `values` along the vessel, and by `sigma_turns` around it."""
        sigmas = (parameters.axial_sigma_px / max(rays.frames.pitch, 1), sigma_turns * values.shape[1])
        return gaussian_filter(values.astype(float), sigmas, mode=("nearest", "wrap"))

    center_states = decoded.states.mean(1)
    gaps = np.diff(decoded.states, axis=1)[:, 0]
    fit_mask = side_mask & (normal_z <= np.median(normal_z[side_mask]))
    gaps = gaps * _estimate_thickness_factor(
        fine_pass.volumes[0].volume, rays, center_states, gaps, fit_mask, parameters
    )

    # A normalized convolution extrapolates the gaps of the side walls.
    support = smooth_map(side_mask, parameters.thickness_sigma_turns)
    side_gaps = smooth_map(np.where(side_mask, gaps, 0), parameters.thickness_sigma_turns) / support.clip(1e-9)
    resolved_probability = smooth_map(decoded.resolved_probability, parameters.resolved_sigma_turns)
    weights = np.interp(normal_z, parameters.normal_z_ramp, (0, 1))
    weights *= np.interp(resolved_probability, parameters.resolved_ramp, (1, 0))
    weights *= np.interp(support, parameters.support_ramp, (0, 1))
    gaps += weights * (side_gaps - gaps)
    states = fine_pass.decoder.clamp_gap(np.stack([center_states - gaps / 2, center_states + gaps / 2], 1))
    return replace(decoded, states=states, from_sides_mask=weights > parameters.min_inferred_weight)


def _is_top_unresolved(
    resolved_probability: Floats, side_mask: Bools, top_mask: Bools, parameters: SideWallParameters
) -> bool:
    """Return whether the rays in `top_mask` are unresolved, and clearly less resolved than those in `side_mask`."""
    if not (side_mask.any() and top_mask.any()):
        return False
    side_log_odds, top_log_odds = (
        logit(resolved_probability[mask].mean().clip(*parameters.resolved_probability_bounds))
        for mask in (side_mask, top_mask)
    )
    are_sides_sharper = side_log_odds >= top_log_odds + parameters.min_log_odds_difference
    return bool(are_sides_sharper and top_log_odds <= parameters.max_top_log_odds)


def _estimate_thickness_factor(
    volume: VolumeView,
    rays: SearchRays,
    center_states: Floats,
    gaps: Floats,
    fit_mask: Bools,
    parameters: SideWallParameters,
) -> float:
    """Return the factor for `gaps` with which a blurred slab best fits the mean profile of the rays in `fit_mask`.

    The arrays are (section, ray), and `gaps` is in states. One profile is too noisy to distinguish a thin wall under
    strong blur from a thicker one under weak blur, but the mean of thousands is not.
    """
    fit_indices = np.argwhere(fit_mask)
    section_indices, ray_indices = fit_indices[:: len(fit_indices) // parameters.max_profile_count + 1].T
    thicknesses_px = gaps[section_indices, ray_indices] * rays.step_px
    half_length_px = np.median(thicknesses_px) / 2 + parameters.profile_margin_px
    offsets_px = np.linspace(-1, 1, parameters.profile_sample_count) * half_length_px
    frames = rays.frames[section_indices]
    starts = frames.to_stack_coordinates(rays.get_points(center_states[:, None])[section_indices, 0, ray_indices])
    directions = frames.to_stack_vectors(rays.direction[section_indices, ray_indices])
    profiles = volume.sample_along_rays(starts[None], directions[None], offsets_px)[0].numpy()

    saturation_level = profiles.max() - parameters.saturation_tolerance * np.ptp(profiles)
    if (profiles.max(1) > saturation_level).mean() > parameters.max_saturated_fraction:
        return 1
    deviations = np.square(profiles - profiles.mean(0)).sum(1)
    inlier_mask = deviations <= np.quantile(deviations, parameters.inlier_fraction)
    return _fit_blurred_slab(profiles[inlier_mask].mean(0).astype(float), offsets_px, thicknesses_px, parameters)


def _fit_blurred_slab(
    profile: Floats, offsets_px: Floats, thicknesses_px: Floats, parameters: SideWallParameters
) -> float:
    """Return the posterior mean of the factor for `thicknesses_px`, given the intensity `profile` at `offsets_px`."""
    factors = np.linspace(*parameters.factor_grid)
    grid = np.ix_(factors, np.geomspace(*parameters.blur_grid_px), np.linspace(*parameters.shift_grid_px))
    # The axes are (factor, blur, shift, thickness quantile, offset).
    factor, blur_px, shift_px = (values[..., None, None] for values in grid)
    half_thickness_px = factor * np.quantile(thicknesses_px, parameters.thickness_quantiles)[:, None] / 2
    inner_edge = ndtr((offsets_px - shift_px + half_thickness_px) / blur_px).mean(-2)
    outer_edge = ndtr((offsets_px - shift_px - half_thickness_px) / blur_px).mean(-2)

    # The lumen, the wall and the tissue each have a free intensity. The derivative term shifts the wall slightly.
    wall = inner_edge - outer_edge
    design_matrix = np.stack([1 - inner_edge, wall, outer_edge, np.gradient(wall, axis=-1)], -1)
    orthonormal_basis = np.linalg.qr(design_matrix).Q
    residuals = profile @ profile - np.square(profile @ orthonormal_basis).sum(-1)
    residual_by_factor = residuals.min((1, 2)).clip(1e-30)

    likelihood = (residual_by_factor / residual_by_factor.min()) ** -parameters.likelihood_exponent
    prior = np.exp(-0.5 * (np.log(factors) / parameters.prior_sigma) ** 2)
    return float(np.clip(np.average(factors, weights=likelihood * prior), *parameters.factor_bounds))
