"""The kinds of specimen that the default method must handle. Each function converts any parameters to its kind."""

from collections.abc import Callable
from dataclasses import replace

from numpy.random import Generator

from core.synthetic import tissue_variants
from core.synthetic.parameters import DyePattern, PhantomParameters
from core.synthetic.sampling import sample_log_uniform

type Variant = Callable[[PhantomParameters, Generator], PhantomParameters]


def make_straight(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Return `parameters` unchanged, as the baseline for the other variants."""
    return parameters


def make_oblique(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Tilt the vessel away from the image axis."""
    return replace(parameters, tilt_deg=rng.uniform(20, 55))


def make_bent(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Bend the vessel. A sinus or a thick wall would intersect itself in the tightest bends, so it has neither."""
    bend_radii = sample_log_uniform(rng, 1.5, 4)
    bend_deg = rng.uniform(60, 150)
    return replace(
        parameters,
        bend_radii=bend_radii,
        bend_deg=bend_deg,
        tilt_deg=rng.uniform(0, 30),
        length_px=parameters.radius_px * (bend_radii * bend_deg / 50 + 1),
        wall_px=max(2, min(parameters.wall_px, parameters.radius_px / 5)),
        aspect_ratio=min(parameters.aspect_ratio, 1.15),
        lobe_amplitude=min(parameters.lobe_amplitude, 0.03),
        centerline_slope=0,
        valve_position_radii=None,
    )


def make_thin(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make the wall about as thin as the blur."""
    return replace(parameters, wall_px=rng.uniform(2, 3.2))


def add_bright_neighbor(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Replace the neighbors with one that is brighter than the vessel."""
    return replace(
        parameters, neighbor_count=1, neighbor_brightness=rng.uniform(1.5, 3), saturation=rng.uniform(0.2, 0.4)
    )


def make_faded(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Attenuate the light, so that the deep wall has about a twentieth of the near wall's."""
    return replace(
        _orient_in_plane(parameters, rng),
        deep_transmission=0.05 ** (1 + parameters.margin),
        stray_light_level=0.02,
        photon_count=max(parameters.photon_count, 30),
    )


def make_half_imaged(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """End the stack at about half of the vessel's depth."""
    in_plane = _orient_in_plane(parameters, rng)
    return replace(in_plane, imaged_fraction=rng.uniform(0.4, 0.7), centerline_slope=parameters.centerline_slope / 3)


def make_kidney_shaped(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Flatten the section and indent one side of it."""
    return replace(
        parameters, aspect_ratio=rng.uniform(1.5, 3), indentation=rng.uniform(0.3, 0.9), valve_position_radii=None
    )


def make_tapered(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Halve or double the radius from one end to the other."""
    return replace(
        parameters, taper_ratio=rng.choice([0.5, 2]), length_px=1.5 * parameters.length_px, valve_position_radii=None
    )


def add_branch(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Add a side branch, and enough margin to show it."""
    return replace(
        parameters, branch_scale=rng.uniform(0.25, 0.7), margin=max(parameters.margin, 0.6), valve_position_radii=None
    )


def make_dark_wall(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make the wall darker than both the lumen and the tissue."""
    tissue_level = rng.uniform(0.25, 1.1)
    return replace(
        _move_dye_to_lumen(parameters),
        tissue_level=tissue_level,
        wall_level=min(tissue_level, 1) * rng.uniform(0, 0.55),
        wall_px=max(parameters.wall_px, 3),
    )


def make_filled_lumen(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Fill the lumen with dye and remove the wall."""
    return replace(_move_dye_to_lumen(parameters), wall_px=0, tissue_level=min(parameters.tissue_level, 0.4))


def make_perfused(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Fill the lumen with labeled plasma, as in two-photon imaging of a living animal."""
    return tissue_variants.add_plasma_structure(make_filled_lumen(parameters, rng), rng)


def make_lining(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make the wall thinner than a pixel. The blur is limited, or a lining and a thin wall would look the same."""
    return replace(
        parameters,
        blur_px=min(parameters.blur_px, rng.uniform(0.5, 1)),
        wall_px=rng.uniform(0.4, 1),
        brightness=3,
        thickness_log_std=0,
        denoise_px=0,
        leakage_level=0,
    )


def _orient_in_plane(parameters: PhantomParameters, rng: Generator) -> PhantomParameters:
    """Make a vessel that runs along z run along y or x instead."""
    return replace(parameters, axis=parameters.axis or int(rng.integers(1, 3)))


def _move_dye_to_lumen(parameters: PhantomParameters) -> PhantomParameters:
    return replace(
        parameters,
        wall_level=0,
        dye_pattern=DyePattern.EVEN,
        gap_count=0,
        leakage_level=0,
        loose_tissue_level=parameters.loose_tissue_level / 3,
        neighbor_count=min(parameters.neighbor_count, 3),
        photon_count=max(parameters.photon_count, 8),
    )


VARIANTS: dict[str, Variant] = {
    "straight": make_straight,
    "oblique": make_oblique,
    "bent": make_bent,
    "thin": make_thin,
    "neighboured": add_bright_neighbor,
    "faded": make_faded,
    "half": make_half_imaged,
    "kidney": make_kidney_shaped,
    "tapered": make_tapered,
    "branched": add_branch,
    "dark": make_dark_wall,
    "filled": make_filled_lumen,
    "lining": make_lining,
    "junctions": tissue_variants.make_junction_stained,
    "banded": tissue_variants.make_banded,
    "layered": tissue_variants.make_layered,
    "epithelial": tissue_variants.make_epithelial,
    "folded": tissue_variants.make_folded,
    "crowded": tissue_variants.make_crowded,
    "collapsed": tissue_variants.make_collapsed,
    "clotted": tissue_variants.add_lumen_contents,
    "embedded": tissue_variants.add_loose_tissue,
    "forked": tissue_variants.add_fork,
    "dilated": tissue_variants.make_dilated,
    "saturated": tissue_variants.make_saturated,
    "perfused": make_perfused,
}
"""The benchmarks label their rows with these keys, and derive their seeds from the order."""
