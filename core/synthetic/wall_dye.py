"""The random distribution of dye over the wall of a phantom's vessel."""

import numpy as np

from core.synthetic.cell_outlines import sample_outline_distances
from core.synthetic.grid import compute_voxel_coverage
from core.synthetic.parameters import DyePattern, PhantomParameters
from core.synthetic.sampling import sample_angle, sample_log_uniform
from core.synthetic.texture import sample_tube_texture
from core.utils.arrays import Floats


def sample_wall_dye(
    parameters: PhantomParameters, rng: np.random.Generator, positions_px: Floats, angles: Floats
) -> Floats:
    """Return the wall's (section, angle) brightness, which is about 1 where it is dyed."""
    radius_px = parameters.midwall_radius_px
    if parameters.is_regular and parameters.dye_pattern is DyePattern.EVEN:
        return np.ones((len(positions_px), len(angles)), np.float32)
    dye = _sample_pattern(parameters.dye_pattern, rng, positions_px, angles, radius_px)
    for _ in range(parameters.gap_count):
        dye *= 1 - _sample_gap(rng, positions_px, angles, radius_px)
    return dye.astype(np.float32)


def _sample_pattern(
    pattern: DyePattern, rng: np.random.Generator, positions_px: Floats, angles: Floats, radius_px: float
) -> Floats:
    def sample_noise(axial_scale_px: float, circumferential_scale_px: float) -> Floats:
        harmonic_count = min(int(4 * radius_px / circumferential_scale_px) + 3, len(angles) // 4)
        weights = np.exp(-((np.arange(harmonic_count) * circumferential_scale_px / radius_px / 2) ** 2))
        return sample_tube_texture(rng, positions_px, angles, axial_scale_px, weights)

    match pattern:
        case DyePattern.EVEN:
            scale_px = radius_px * rng.uniform(0.2, 1)
            contrast = rng.uniform(0, 0.15)
            return np.exp(contrast * sample_noise(scale_px, scale_px))
        case DyePattern.PATCHY:
            scale_px = sample_log_uniform(rng, 2.5, max(6, radius_px / 2))
            contrast = rng.uniform(0.2, 0.7)
            elongation = rng.uniform(0.5, 2)
            max_level = 2.5
            return np.minimum(np.exp(contrast * sample_noise(scale_px * elongation, scale_px)), max_level)
        case DyePattern.HOOPS:
            period_px = sample_log_uniform(rng, 5, 22)
            phases = 2 * np.pi * positions_px[:, None] / period_px + sample_noise(20, radius_px)
            min_level = rng.uniform(0, 0.4)
            # A larger bias widens the bright bands.
            bias = rng.uniform(0.1, 0.7)
            bands = np.clip(bias + np.sin(phases + sample_angle(rng)), 0, 1)
            return min_level + (1 - min_level) * bands
        case DyePattern.NUCLEI:
            scale_px = rng.uniform(2, 5)
            elongation = sample_log_uniform(rng, 0.6, 2)
            noise = sample_noise(scale_px * elongation, scale_px)
            threshold = rng.uniform(0.2, 1.1)
            min_level = rng.uniform(0, 0.15)
            spots = 1.2 * np.clip(3 * (noise - threshold), 0, 1)
            return min_level + spots
        case DyePattern.JUNCTIONS:
            width_px = sample_log_uniform(rng, 6, max(10, min(35, 1.5 * radius_px)))
            cell_size_px = (width_px * sample_log_uniform(rng, 1, 5), width_px)
            distances_px = sample_outline_distances(rng, positions_px, angles, radius_px, cell_size_px)
            outlines = compute_voxel_coverage(rng.uniform(0.5, 1.6) - distances_px)
            min_level = sample_log_uniform(rng, 0.02, 0.35)
            return (min_level + 1.5 * outlines) * np.exp(rng.uniform(0, 0.4) * sample_noise(width_px, width_px))
        case DyePattern.MUSCLE:
            width_px = sample_log_uniform(rng, 4, 16)
            cell_size_px = (width_px, min(2 * radius_px, width_px * rng.uniform(3, 10)))
            distances_px = sample_outline_distances(rng, positions_px, angles, radius_px, cell_size_px)
            cells = compute_voxel_coverage(distances_px - width_px * rng.uniform(0.05, 0.22))
            min_level = rng.uniform(0.03, 0.5)
            levels = np.exp(rng.uniform(0, 0.4) * sample_noise(width_px, radius_px))
            return min_level + (1 - min_level) * cells * levels


def _sample_gap(rng: np.random.Generator, positions_px: Floats, angles: Floats, radius_px: float) -> Floats:
    """Return the (section, angle) fraction of the dye that one elliptical gap removes."""
    center_angle = sample_angle(rng)
    half_width_rad = rng.uniform(0.08, 0.45)
    center_position_px = rng.uniform(0, positions_px[-1])
    half_length_px = radius_px * sample_log_uniform(rng, 0.15, 1.5)
    edge_steepness = rng.uniform(1.5, 8)
    removed_fraction = rng.uniform(0.8, 1)
    angular_offsets = np.angle(np.exp(1j * (angles - center_angle))) / half_width_rad
    axial_offsets = (positions_px - center_position_px) / half_length_px
    elliptical_radius = np.hypot(axial_offsets[:, None], angular_offsets)
    return removed_fraction * np.clip(edge_steepness * (1.2 - elliptical_radius), 0, 1)
