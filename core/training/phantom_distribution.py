"""The distribution of the phantoms that the bundled emission network is trained on."""

from dataclasses import replace

import numpy as np

from core.synthetic import tissue_variants, variants
from core.synthetic.parameters import DyePattern, PhantomParameters, sample_phantom_parameters
from core.synthetic.sampling import Bounds, sample_log_uniform
from core.synthetic.variants import Variant

_SECTION_COUNT = 20
"""Enough for one window of sections with their context."""
_MAX_OBLIQUE_FIELD_RADIUS_PX = 34
"""The stack around a larger oblique vessel takes too long to render."""

_RADIUS_RANGE_WEIGHTS: dict[Bounds, float] = {
    (3, 6): 0.13,
    (6, 16): 0.36,
    (16, 40): 0.37,
    (40, 75): 0.11,
    (75, 150): 0.03,
}
_WALL_WEIGHTS: dict[Variant, float] = {
    variants.make_straight: 0.33,
    variants.make_thin: 0.04,
    variants.make_lining: 0.03,
    variants.make_dark_wall: 0.04,
    variants.make_filled_lumen: 0.03,
    variants.make_perfused: 0.15,
    tissue_variants.make_wall_less: 0.04,
    tissue_variants.make_junction_stained: 0.08,
    tissue_variants.make_banded: 0.05,
    tissue_variants.make_layered: 0.08,
    tissue_variants.make_epithelial: 0.13,
}
"""These exclude each other."""
_DYED_WALL_PROBABILITIES: dict[Variant, float] = {
    tissue_variants.make_folded: 0.12,
    tissue_variants.make_crowded: 0.09,
    tissue_variants.add_lumen_contents: 0.11,
}
_EPITHELIUM_PROBABILITIES: dict[Variant, float] = {
    tissue_variants.make_folded: 0.65,
    tissue_variants.make_crowded: 0.5,
    tissue_variants.add_lumen_contents: 0.12,
}
_SHAPE_PROBABILITIES: dict[Variant, float] = {
    variants.make_kidney_shaped: 0.05,
    tissue_variants.make_collapsed: 0.08,
    tissue_variants.make_dilated: 0.06,
    variants.add_branch: 0.03,
    tissue_variants.add_fork: 0.1,
}
"""These exclude each other, as do the next."""
_ACQUISITION_PROBABILITIES: dict[Variant, float] = {
    variants.make_faded: 0.04,
    variants.make_half_imaged: 0.08,
    tissue_variants.make_slab: 0.06,
}
_CLEAN_SHAPE_PROBABILITIES: dict[Variant, float] = {
    tissue_variants.make_collapsed: 0.25,
    tissue_variants.make_dilated: 0.2,
    tissue_variants.add_fork: 0.25,
    tissue_variants.make_saturated: 0.2,
}


def sample_training_parameters(seed: int, rng: np.random.Generator) -> PhantomParameters:
    """Return the parameters of a short phantom. A longer one would take more time and add little information."""
    if rng.random() < 0.28:
        parameters = _sample_packed_section(seed, rng)
        if rng.random() < 0.3:
            parameters = _sample_epithelial_section(parameters, rng)
    else:
        parameters = _sample_vessel(seed, rng)
    if rng.random() < 0.03:
        return _remove_vessel(parameters, rng)
    return parameters


def _sample_vessel(seed: int, rng: np.random.Generator) -> PhantomParameters:
    parameters = sample_phantom_parameters(seed, _choose_key(_RADIUS_RANGE_WEIGHTS, rng))
    if parameters.radius_px < 6:
        parameters = _adapt_to_capillary(parameters, rng)
    if rng.random() < 0.11:
        parameters = _sample_clean_vessel(parameters, rng)
    elif parameters.has_packed_neighbors and rng.random() < 0.25:
        return replace(
            parameters, length_px=14 * parameters.z_step_px, neighbor_count=min(parameters.neighbor_count, 8)
        )
    else:
        if parameters.has_packed_neighbors:
            parameters = _remove_packing(parameters, rng)
        parameters = _sample_wall(parameters, rng)
        parameters = _apply_one_variant(parameters, _SHAPE_PROBABILITIES, rng)
        parameters = _add_artifacts(parameters, rng)
    if rng.random() < 0.07:
        parameters = tissue_variants.make_coarsely_sampled(parameters, rng)
    if parameters.radius_px > 6:
        parameters = _apply_one_variant(parameters, _ACQUISITION_PROBABILITIES, rng)
    return _sample_orientation(_sample_extent(parameters, rng), rng)


def _choose_key[T](weights: dict[T, float], rng: np.random.Generator) -> T:
    """Return a random key of `weights`, whose values sum to 1."""
    return list(weights)[rng.choice(len(weights), p=list(weights.values()))]


def _apply_one_variant(
    parameters: PhantomParameters, probabilities: dict[Variant, float], rng: np.random.Generator
) -> PhantomParameters:
    """Apply at most one of the variants in `probabilities`."""
    weights = probabilities | {variants.make_straight: 1 - sum(probabilities.values())}
    return _choose_key(weights, rng)(parameters, rng)


def _adapt_to_capillary(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Make a very small vessel. Its wall, blur and z step are limited, so that its lumen stays visible."""
    parameters = replace(parameters, radius_px=sample_log_uniform(rng, 2.5, 6))
    return replace(
        parameters,
        wall_px=sample_log_uniform(rng, 1.2, parameters.radius_px),
        blur_px=min(parameters.blur_px, parameters.radius_px / 3),
        z_step_px=min(parameters.z_step_px, parameters.radius_px * 0.7),
        photon_count=max(parameters.photon_count, 10),
        debris_count=parameters.debris_count // 4,
        valve_position_radii=None,
    )


def _remove_packing(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Turn one of many packed tubes into a single vessel that runs along any axis."""
    parameters = tissue_variants.scale_surroundings(parameters, rng.uniform(0, 0.7))
    return replace(
        parameters,
        axis=int(rng.integers(3)),
        neighbor_count=0,
        margin=parameters.margin * 0.7,
        leakage_level=parameters.leakage_level / 2,
    )


def _sample_clean_vessel(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    parameters = replace(tissue_variants.make_clean(parameters, rng), axis=int(rng.integers(3)))
    wall_probabilities: dict[Variant, float] = {variants.make_filled_lumen: 0.15, variants.make_lining: 0.04}
    parameters = _apply_one_variant(parameters, wall_probabilities, rng)
    return parameters if rng.random() < 0.7 else _apply_one_variant(parameters, _CLEAN_SHAPE_PROBABILITIES, rng)


def _sample_wall(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Choose the kind of wall, and the features that go with it."""
    make_wall = _choose_key(_WALL_WEIGHTS, rng)
    if parameters.radius_px < 6 and rng.random() < 0.35:
        make_wall = variants.make_perfused
    if make_wall is variants.make_straight:
        parameters = _add_rare_features(parameters, rng)
    if rng.random() < 0.3 and parameters.wall_level is None:
        parameters = tissue_variants.add_loose_tissue(parameters, rng)
    parameters = make_wall(parameters, rng)
    if parameters.wall_level is not None:
        parameters = replace(parameters, fiber_level=0)
        if not parameters.wall_px and parameters.radius_px < 6:
            parameters = replace(parameters, radius_px=sample_log_uniform(rng, 1.5, 6))
    elif parameters.wall_px >= 2:
        parameters = _add_dyed_wall_features(
            parameters, rng, is_epithelial=make_wall is tissue_variants.make_epithelial
        )
    has_wall_or_dye = parameters.wall_px or parameters.wall_level is not None
    if rng.random() < 0.07 and has_wall_or_dye and not parameters.has_packed_neighbors:
        parameters = variants.add_bright_neighbor(parameters, rng)
    return parameters


def _add_dyed_wall_features(
    parameters: PhantomParameters, rng: np.random.Generator, *, is_epithelial: bool
) -> PhantomParameters:
    has_solid_wall = parameters.dye_pattern in (DyePattern.EVEN, DyePattern.PATCHY)
    if rng.random() < 0.12 and has_solid_wall and not parameters.wall_layers:
        parameters = tissue_variants.add_lumen_dye(parameters, rng)
    probabilities = _EPITHELIUM_PROBABILITIES if is_epithelial else _DYED_WALL_PROBABILITIES
    for apply_variant, probability in probabilities.items():
        is_too_slow = apply_variant is tissue_variants.make_crowded and parameters.radius_px > 45
        if rng.random() < probability and not is_too_slow:
            parameters = apply_variant(parameters, rng)
    return parameters


def _sample_epithelial_section(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Turn a packed section into one of kidney tubules."""
    parameters = replace(parameters, radius_px=sample_log_uniform(rng, 6, 36), leakage_level=0, clot_count=0)
    parameters = tissue_variants.make_epithelial(tissue_variants.scale_surroundings(parameters, 0.7), rng)
    parameters = tissue_variants.make_crowded(tissue_variants.make_folded(parameters, rng), rng)
    return replace(parameters, blur_px=min(parameters.blur_px, parameters.wall_px / 5))


def _add_artifacts(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Add faults of the acquisition. A wall-less lumen is not saturated, since its tissue would be."""
    is_filled = parameters.wall_level is not None and not parameters.wall_px
    is_bright_wall = parameters.wall_level is None and parameters.wall_px > 0
    if rng.random() < (0.2 if is_filled else 0.08) and (is_filled or is_bright_wall):
        parameters = tissue_variants.make_saturated(parameters, rng)
    if rng.random() < 0.12:
        black_level = rng.uniform(0.01, 0.2) * parameters.deep_transmission
        parameters = replace(parameters, black_level=black_level / max(1, parameters.saturation))
    if rng.random() < 0.06:
        parameters = replace(parameters, hot_pixel_fraction=sample_log_uniform(rng, 1e-4, 5e-3))
    if rng.random() < 0.15:
        parameters = replace(parameters, haze_level=sample_log_uniform(rng, 0.15, 1.5) / max(1, parameters.saturation))
    if rng.random() < 0.07 and parameters.radius_px < 50:
        parameters = replace(parameters, jitter_px=min(rng.uniform(0.3, 1.5), parameters.radius_px / 8))
    return parameters


def _sample_extent(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Shorten the vessel, and vary which part of it and of its surroundings the stack holds."""
    is_small = parameters.radius_px < 14
    length_px = _SECTION_COUNT if parameters.radius_px < 60 else 15
    if is_small:
        length_px = round(rng.uniform(24, 44))
    if parameters.axis == 0:
        length_px = round(max(length_px, 0.85 * min(length_px, _SECTION_COUNT) * parameters.z_step_px))
        # This keeps the attenuation per pixel of depth.
        parameters = replace(
            parameters, deep_transmission=parameters.deep_transmission ** min(1, length_px / parameters.length_px)
        )
    parameters = replace(
        parameters, length_px=length_px, centerline_slope=parameters.centerline_slope * rng.uniform(0.3, 1.2)
    )
    if parameters.valve_position_radii is not None:
        parameters = replace(parameters, valve_position_radii=parameters.valve_position_radii * 1.4)
    if parameters.radius_px < 6:
        # The rays are about 12 px long on either side of the guide.
        return replace(parameters, margin=rng.uniform(5, 13) / parameters.outer_radius_px)
    if is_small and rng.random() < 0.25:
        return replace(parameters, margin=rng.uniform(1.2, 2))
    # Cropping would leave nothing of a flat or constricted vessel.
    is_round = parameters.collapse_ratio == 1 and parameters.dilation_ratio == 1 and parameters.aspect_ratio < 2
    if is_round and rng.random() < 0.05:
        return replace(parameters, margin=rng.uniform(-0.25, 0.1), imaged_fraction=1)
    return parameters


def _sample_orientation(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Tilt and bend some of the small vessels."""
    elongation = max(parameters.aspect_ratio, parameters.collapse_ratio) ** 0.5 * max(1, parameters.dilation_ratio)
    field_radius_px = parameters.outer_radius_px * (1 + parameters.margin) * elongation
    is_whole = parameters.imaged_fraction == 1 and not parameters.slab_px and parameters.margin > 0.1
    is_simple = not parameters.has_packed_neighbors and parameters.dye_pattern is not DyePattern.MUSCLE
    if not (field_radius_px < _MAX_OBLIQUE_FIELD_RADIUS_PX and is_whole and is_simple and rng.random() < 0.35):
        return parameters
    is_round = parameters.collapse_ratio == 1 and parameters.dilation_ratio == 1 and not parameters.wall_layers
    if rng.random() < 0.3 and parameters.wall_px > 2 and is_round:
        parameters = variants.make_bent(parameters, rng)
    return replace(parameters, length_px=20, tilt_deg=rng.uniform(5, 60))


def _sample_packed_section(seed: int, rng: np.random.Generator) -> PhantomParameters:
    """Return one section of a deformed tube among many, in tissue that may be nearly as bright as its wall.

    A draw that is clipped at zero makes its feature absent from that fraction of the phantoms.
    """
    radius_px = sample_log_uniform(rng, 4, 26)
    wall_px = max(2, radius_px * sample_log_uniform(rng, 0.18, 1.2))
    return PhantomParameters(
        seed=seed,
        length_px=1,
        radius_px=radius_px,
        wall_px=wall_px,
        margin=rng.uniform(0.8, 2),
        aspect_ratio=1 + rng.exponential(0.55) % 5,
        indentation=max(0, rng.uniform(-1.6, 0.7)),
        lobe_amplitude=rng.uniform(0, 0.18),
        thickness_log_std=rng.uniform(0.03, 0.25),
        dye_pattern=DyePattern.EVEN if rng.random() < 0.7 else DyePattern.PATCHY,
        grain_contrast=rng.uniform(0, 0.45) ** 2,
        lumen_level=rng.uniform(0, 0.62),
        leakage_level=max(0, rng.uniform(-0.1, 0.7)),
        tissue_level=rng.uniform(0, 0.8),
        tissue_region_contrast=max(0, rng.uniform(-0.3, 0.3)),
        loose_tissue_level=max(0, rng.uniform(-0.6, 0.3)),
        fat_cell_count=max(0, int(rng.uniform(-6, 3))),
        clot_count=max(0, int(rng.uniform(-6, 4))),
        neighbor_count=int(rng.uniform(4, 13)),
        max_neighbor_scale=sample_log_uniform(rng, 1.2, 4),
        blur_px=sample_log_uniform(rng, 0.5, max(1, wall_px / 3)),
        photon_count=sample_log_uniform(rng, 15, 3000),
        stray_light_level=rng.uniform(0, 0.3),
        saturation=rng.uniform(0.4, 1.05),
        denoise_px=max(0, rng.uniform(-0.8, 1)),
    )


def _add_rare_features(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Add features that real specimens occasionally have, and that `sample_phantom_parameters` never draws."""
    if rng.random() < 0.1:
        parameters = replace(parameters, tissue_region_contrast=rng.uniform(0.1, 0.5))
    if rng.random() < 0.06:
        parameters = replace(parameters, eccentricity=rng.uniform(0.2, 0.9))
    if rng.random() < 0.05:
        parameters = replace(parameters, clot_count=int(rng.uniform(1, 8)))
    if rng.random() < 0.06 and parameters.radius_px < 40:
        parameters = replace(
            parameters, axis=0, z_step_px=rng.uniform(4, 9), taper_ratio=sample_log_uniform(rng, 0.3, 3)
        )
    if rng.random() < 0.05 and parameters.radius_px < 35:
        # Muscle around a filled chamber.
        wall_px = parameters.radius_px * sample_log_uniform(rng, 0.2, 1.5)
        parameters = replace(parameters, wall_px=wall_px, valve_position_radii=None, grain_contrast=0.05)
        parameters = variants.make_dark_wall(parameters, rng)
        parameters = replace(
            parameters, tissue_region_contrast=rng.uniform(0.3, 0.9), clot_count=int(rng.uniform(0, 10))
        )
    return parameters


def _remove_vessel(parameters: PhantomParameters, rng: np.random.Generator) -> PhantomParameters:
    """Leave only cells, debris and noise, which may be smoothed into blobs."""
    return replace(
        parameters,
        brightness=0,
        neighbor_count=0,
        loose_tissue_level=0,
        wall_level=None,
        tissue_region_contrast=0,
        clot_count=0,
        tissue_level=min(parameters.tissue_level, 0.8),
        denoise_px=max(0, rng.uniform(-2, 3)),
        photon_count=min(parameters.photon_count, 30),
        stray_light_level=0.4,
    )
