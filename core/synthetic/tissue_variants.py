"""Variants that imitate stains, tissues and acquisitions of real stacks. They can be combined."""

from dataclasses import replace
from math import ceil

from numpy.random import Generator

from core.synthetic.parameters import DyePattern, PhantomParameters, WallLayers
from core.synthetic.sampling import sample_log_uniform

_MAX_WALL_PX = 30


def make_junction_stained(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Stain only the outlines of the cells of a thin wall."""
    return replace(
        scale_surroundings(parameters, 0.25),
        dye_pattern=DyePattern.JUNCTIONS,
        wall_px=min(sample_log_uniform(rng, 1, 4), parameters.radius_px / 2),
        blur_px=min(parameters.blur_px, rng.uniform(0.6, 1.2)),
        photon_count=max(parameters.photon_count, 15),
    )


def make_banded(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Stain muscle cells that encircle the vessel."""
    return replace(parameters, dye_pattern=DyePattern.MUSCLE)


def make_layered(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Divide the wall into two or three layers. In three, the middle one is the dimmest."""
    wall_px = max(parameters.wall_px, min(_MAX_WALL_PX, parameters.radius_px * rng.uniform(0.15, 0.6)), 4)
    inner_level, outer_level = rng.permutation([1, rng.uniform(0.45, 1)]).tolist()
    has_three_layers = rng.random() < 0.65
    layers = WallLayers(
        inner_level=inner_level,
        middle_level=min(inner_level, outer_level) * (rng.uniform(0.25, 0.8) if has_three_layers else 1),
        outer_level=outer_level,
        inner_fraction=rng.uniform(0.15, 0.42),
        outer_fraction=rng.uniform(0.15, 0.42),
    )
    return replace(scale_surroundings(parameters, 0.8 * outer_level), wall_px=wall_px, wall_layers=layers)


def make_epithelial(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make a thick epithelium with dark nuclei, mostly under a brighter brush border, as in a kidney tubule."""
    level = min(1, rng.uniform(0.3, 1.1))
    layers = WallLayers(
        inner_level=1,
        middle_level=level,
        outer_level=level * max(1, rng.uniform(0.5, 1.5)),
        inner_fraction=rng.uniform(0.12, 0.5),
        outer_fraction=rng.uniform(0.08, 0.25),
    )
    return replace(
        scale_surroundings(parameters, 0.8 * level),
        wall_px=min(_MAX_WALL_PX, max(4, parameters.radius_px * sample_log_uniform(rng, 0.3, 1.5))),
        wall_layers=layers,
        nucleus_contrast=max(0, rng.uniform(-0.25, 0.85)),
        dye_pattern=DyePattern.EVEN,
        grain_contrast=parameters.grain_contrast / 2,
        thickness_log_std=min(parameters.thickness_log_std, 0.2),
        gap_count=0,
        valve_position_radii=None,
        photon_count=sample_log_uniform(rng, 20, 2000),
        saturation=min(parameters.saturation, 1.1),
    )


def make_folded(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Fold the inner border under a smooth outer one."""
    # The folds of a thin wall would otherwise be many times thicker than the wall.
    max_depth = min(0.5, 2.5 * parameters.wall_px / parameters.radius_px)
    return replace(parameters, fold_depth=max_depth * rng.uniform(0.25, 1), valve_position_radii=None)


def make_crowded(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Surround the vessel with similar tubes, which touch it or leave a narrow cleft."""
    return replace(
        parameters,
        neighbor_count=int(rng.integers(4, 8)),
        neighbor_gap_px=parameters.wall_px * rng.uniform(-0.25, 0.2),
        clearance_px=max(0, rng.uniform(-1, 2 + parameters.wall_px / 6)),
        max_neighbor_scale=rng.uniform(1, 1.8),
        margin=rng.uniform(0.6, 1),
        fat_cell_count=0,
        valve_position_radii=None,
    )


def make_collapsed(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Flatten the lumen into a stadium or a slit."""
    return replace(parameters, collapse_ratio=sample_log_uniform(rng, 1.8, 8), clot_count=0, valve_position_radii=None)


def add_lumen_contents(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Put irregular casts or a bright core into the lumen."""
    level = sample_log_uniform(rng, 0.35, 1.8)
    if rng.random() < 0.5:
        return replace(parameters, cast_level=level)
    return replace(parameters, core_level=level, core_scale=rng.uniform(0.15, 0.7))


def add_lumen_dye(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make the lumen up to 85% as bright as the wall."""
    return replace(
        parameters,
        lumen_level=rng.uniform(0.3, 0.85),
        photon_count=max(parameters.photon_count, 30),
        saturation=min(parameters.saturation, 0.9),
    )


def add_loose_tissue(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Embed the wall in bright connective tissue, which may have fibers."""
    return replace(parameters, loose_tissue_level=rng.uniform(0.2, 0.75), fiber_level=max(0, rng.uniform(-0.4, 0.7)))


def add_plasma_structure(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Give a filled vessel any of a bright rim, blood cells, a shadow and the long axial blur of two-photon imaging."""
    if rng.random() < 0.4:
        rim_px = min(parameters.radius_px / 2, sample_log_uniform(rng, 1, 2 + parameters.radius_px / 6))
        parameters = replace(parameters, rim_px=rim_px, rim_level=sample_log_uniform(rng, 1.15, 2.5))
    if rng.random() < 0.55:
        parameters = replace(parameters, blood_cell_contrast=rng.uniform(0.15, 0.85))
    if rng.random() < 0.45 and parameters.axis:
        parameters = replace(parameters, shadow_transmission=sample_log_uniform(rng, 0.12, 0.8))
    if rng.random() < 0.55:
        z_step_px = rng.uniform(1, min(6, 1 + parameters.radius_px))
        parameters = replace(parameters, z_step_px=z_step_px, blur_z_px=sample_log_uniform(rng, 1.5, 6))
    return parameters


def make_wall_less(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make a dark lumen in even bright tissue, which has one border."""
    return replace(
        parameters,
        wall_px=0,
        tissue_level=1,
        max_tissue_contrast=0.25,
        clearance_px=0,
        lumen_level=max(0, rng.uniform(-0.2, 0.5)),
        leakage_level=0,
        loose_tissue_level=0,
        dye_pattern=DyePattern.EVEN,
        gap_count=0,
        fat_cell_count=0,
        neighbor_count=min(parameters.neighbor_count, 1),
        neighbor_gap_px=parameters.radius_px * rng.uniform(0.8, 1.5),
        margin=max(parameters.margin, 0.8),
        valve_position_radii=None,
    )


def add_fork(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Add a branch that is up to as large as the vessel, and may leave at a shallow angle."""
    return replace(
        parameters,
        branch_scale=rng.uniform(0.4, 1),
        fork_angle_deg=rng.uniform(15, 90),
        aspect_ratio=min(parameters.aspect_ratio, 1.3),
        margin=max(parameters.margin, 0.9),
        valve_position_radii=None,
    )


def make_dilated(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Add a short stenosis or aneurysm."""
    ratio = rng.uniform(0.35, 0.7) if rng.random() < 0.5 else rng.uniform(1.4, 2.2)
    return replace(parameters, dilation_ratio=ratio, valve_position_radii=None)


def make_saturated(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make the wall up to five times as bright as the detector's range. Its surroundings stay within that range."""
    saturation = sample_log_uniform(rng, 1.3, 5)
    return replace(
        scale_surroundings(parameters, 1 / saturation),
        saturation=saturation,
        stray_light_level=min(parameters.stray_light_level, 0.1 / saturation),
    )


def make_coarsely_sampled(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Space the planes up to 14 px apart, so that at least four of them cross the vessel."""
    max_step_px = min(14, max(2, parameters.radius_px / 2))
    return replace(parameters, z_step_px=max_step_px * rng.uniform(0.5, 1))


def make_slab(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Image only a few planes along the vessel, which show its sides but neither its roof nor its floor."""
    plane_count = max(2, ceil(parameters.radius_px * rng.uniform(0.1, 1.3) / parameters.z_step_px))
    return replace(
        parameters,
        axis=parameters.axis or int(rng.integers(1, 3)),
        slab_px=plane_count * parameters.z_step_px,
        imaged_fraction=1,
        centerline_slope=parameters.centerline_slope / 3,
        deep_transmission=parameters.deep_transmission**0.3,
    )


def make_clean(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Keep the size and the microscope, and make a plain, evenly stained tube on an empty background."""
    return PhantomParameters(
        seed=parameters.seed,
        axis=parameters.axis,
        radius_px=parameters.radius_px,
        wall_px=parameters.wall_px,
        length_px=parameters.length_px,
        margin=parameters.margin,
        z_step_px=parameters.z_step_px,
        aspect_ratio=max(1, rng.uniform(0.3, 1.7)),
        is_regular=rng.random() < 0.6,
        blur_px=parameters.blur_px,
        blur_z_px=parameters.blur_z_px,
        photon_count=sample_log_uniform(rng, 8, 3000),
        stray_light_level=sample_log_uniform(rng, 0.005, 0.2),
        saturation=rng.uniform(0.3, 0.85),
    )


def scale_surroundings(parameters: PhantomParameters, factor: float) -> PhantomParameters:
    """Multiply the levels of the lumen and of the tissue by `factor`."""
    return replace(
        parameters,
        lumen_level=factor * parameters.lumen_level,
        tissue_level=factor * parameters.tissue_level,
        tissue_region_contrast=factor * parameters.tissue_region_contrast,
        loose_tissue_level=factor * parameters.loose_tissue_level,
        fiber_level=factor * parameters.fiber_level,
    )
