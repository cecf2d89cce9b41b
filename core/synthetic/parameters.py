"""The parameters of a phantom, and their random distribution."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from core.synthetic.sampling import Bounds, sample_log_uniform


class DyePattern(StrEnum):
    """How the dye is distributed over the wall."""

    EVEN = "even"
    PATCHY = "patchy"
    HOOPS = "hoops"
    """Circumferential bands, as of smooth muscle cells."""
    NUCLEI = "nuclei"
    """Bright spots on a nearly dark wall."""
    JUNCTIONS = "junctions"
    """Thin bright outlines of elongated cells on a nearly dark wall."""
    MUSCLE = "muscle"
    """Bright cells that encircle the vessel, with dark clefts between them."""


_DYE_PATTERN_WEIGHTS = {DyePattern.EVEN: 9, DyePattern.PATCHY: 7, DyePattern.HOOPS: 2, DyePattern.NUCLEI: 2}
_PACKED_DYE_PATTERN_WEIGHTS = {DyePattern.EVEN: 9, DyePattern.PATCHY: 3}
_MIN_PACKED_NEIGHBOR_COUNT = 4


@dataclass(frozen=True, kw_only=True)
class WallLayers:
    """The levels of a wall's three layers. The middle layer takes the thickness that the others leave."""

    inner_level: float
    middle_level: float
    outer_level: float
    inner_fraction: float
    """The thickness of the inner layer over `wall_px`."""
    outer_fraction: float


@dataclass(frozen=True, kw_only=True)
class PhantomParameters:
    """A specimen and the microscope that images it. The defaults give a straight, evenly dyed tube.

    Lengths are in lateral pixels. Levels and brightness are relative to the default brightness of the wall.
    """

    seed: int = 0
    """Determines every detail that has no field here."""
    axis: int = 0
    """The image axis (0 is z) that the vessel runs along."""
    radius_px: float = 30
    """The radius of the lumen, away from the valve."""
    wall_px: float = 6
    """The wall's thickness. With zero, only the lumen's border remains."""
    length_px: float = 64
    field_px: tuple[float, float] | None = None
    """The height and width of a section. By default they are those of the vessel plus `margin`."""
    margin: float = 0.4
    """The space around the vessel, in outer radii. Below zero, the stack crops the vessel."""
    imaged_fraction: float = 1
    """The fraction of the circumference that the stack is deep enough for."""
    slab_px: float | None = None
    """If set, the height of a section. It crops both the roof and the floor of a vessel that runs along y or x."""
    z_step_px: float = 1

    tilt_deg: float = 0
    """The angle to `axis`, in a random direction. A tilted or bent vessel continues until it leaves the stack."""
    bend_deg: float = 0
    """The total change of direction in the bend."""
    bend_radii: float = 3
    """The radius of the bend, in midwall radii."""
    taper_ratio: float = 1
    """The radius at the far end over that at the near end."""
    indentation: float = 0
    """How far one side is pushed in, as a fraction of the distance to the center."""
    branch_scale: float = 0
    """The radius of a side branch, relative to `radius_px`. Zero gives no branch."""
    fork_angle_deg: float | None = None
    """If set, the angle between the branch and the vessel. The branch may then start outside the stack."""
    dilation_ratio: float = 1
    """The radius in a short aneurysm or stenosis, relative to `radius_px`."""
    collapse_ratio: float = 1
    """Above 1, the length over the width of a stadium-shaped lumen, which replaces the elliptical one."""
    fold_depth: float = 0
    """The largest height of the inner border's folds, as a fraction of the radius. They thicken the wall."""
    is_regular: bool = False
    """Whether to omit the slight variation of the radius and of an even dye that every other vessel has."""
    aspect_ratio: float = 1
    """The ratio of the lumen's major axis to its minor axis."""
    lobe_amplitude: float = 0
    """How far the outline deviates from an ellipse, as a fraction of the radius."""
    thickness_log_std: float = 0
    """The standard deviation of the logarithm of the thickness."""
    eccentricity: float = 0
    """The logarithm of the factor by which the wall is thicker on one side, and thinner on the other."""
    centerline_slope: float = 0
    """The typical slope of the centerline against the axis."""
    valve_position_radii: float | None = None
    """The position at which the sinus is widest, in radii from the middle of the stack. None gives no valve."""

    dye_pattern: DyePattern = DyePattern.EVEN
    brightness: float = 1
    """The brightness of the vessel itself. With zero, only its surroundings remain."""
    grain_contrast: float = 0
    """The relative standard deviation of a fine texture that multiplies the dye."""
    gap_count: int = 0
    """The number of undyed holes in the wall."""
    wall_layers: WallLayers | None = None
    nucleus_contrast: float = 0
    """The fraction of the dye that is missing in the wall's nuclei."""
    lumen_level: float = 0
    cast_level: float = 0
    """The level of irregular masses in the lumen. Zero gives none."""
    core_level: float = 0
    """The level of a cylinder along the lumen. Zero gives none."""
    core_scale: float = 0.4
    """The radius of that cylinder, relative to `radius_px`."""
    leakage_level: float = 0
    """The strength of dye that has leaked from the wall into the rim of the lumen."""
    wall_level: float | None = None
    """If set, the dye fills the lumen instead, and the wall has this level."""
    rim_px: float = 0
    """The width of a rim just inside the border of a lumen that the dye fills."""
    rim_level: float = 1
    blood_cell_contrast: float = 0
    """The fraction of the dye that blood cells displace in such a lumen."""
    tissue_level: float = 0
    max_tissue_contrast: float = np.inf
    """The limit of the relative standard deviation of the tissue texture."""
    clearance_px: float | None = None
    """The width of an undyed gap between a wall and the tissue. By default it is random."""
    tissue_region_contrast: float = 0
    """How much the level differs between sharply bounded regions of the surrounding tissue."""
    loose_tissue_level: float = 0
    """The level of connective tissue at the outer border. It decays with the distance from the wall."""
    fiber_level: float = 0
    """The level of thin sheets in that connective tissue."""
    fat_cell_count: int = 0
    debris_count: int = 0
    clot_count: int = 0
    """The number of blobs in the lumen that are about as bright as the wall."""
    neighbor_count: int = 0
    """The number of parallel tubes beside the vessel."""
    max_neighbor_scale: float = 1.5
    """The largest radius of a neighbor relative to `radius_px`, if `has_packed_neighbors`."""
    neighbor_brightness: float | None = None
    """If set, neighbors have this brightness, and are about as large as the vessel."""
    neighbor_gap_px: float | None = None
    """If set, neighbors are evenly spaced around the vessel at this distance. Below zero, it indents their walls."""

    deep_transmission: float = 1
    """The fraction of the light that remains at the deepest plane."""
    shadow_transmission: float = 1
    """The fraction of the light that remains beneath one diameter of lumen."""
    haze_level: float = 0
    """The weight of out-of-focus light."""
    jitter_px: float = 0
    """The standard deviation of each plane's lateral displacement."""
    blur_px: float = 0.8
    """The standard deviation of the lateral blur."""
    blur_z_px: float = 1.2
    """The standard deviation of the axial blur."""
    photon_count: float = 60
    """The mean photon count in a voxel of the wall."""
    stray_light_level: float = 0.03
    """A uniform background. It is not attenuated with depth."""
    saturation: float = 0.7
    """The wall's brightness as a fraction of the detector's range."""
    black_level: float = 0
    """The level that is subtracted before the signal is clipped at zero."""
    hot_pixel_fraction: float = 0
    """The fraction of the voxels that have a random bright value."""
    gamma: float = 1
    """The exponent of the detector's tone curve."""
    denoise_px: float = 0
    """The standard deviation of smoothing after detection, which correlates the noise of adjacent pixels."""

    @property
    def outer_radius_px(self) -> float:
        return self.radius_px + self.wall_px

    @property
    def midwall_radius_px(self) -> float:
        return self.radius_px + self.wall_px / 2

    @property
    def has_packed_neighbors(self) -> bool:
        """Whether the vessel is one of many similar tubes, as in a nerve or a kidney."""
        return self.neighbor_count >= _MIN_PACKED_NEIGHBOR_COUNT


def sample_phantom_parameters(seed: int, radius_range_px: Bounds = (8, 150)) -> PhantomParameters:
    """Return a random specimen and microscope, with a radius that is log-uniform in `radius_range_px`.

    The result depends on the order of the draws. Change single fields with `dataclasses.replace`.
    """
    rng = np.random.default_rng([seed, 0])

    def sample_event(probability: float) -> bool:
        return rng.random() < probability

    def sample_optional(probability: float, low: float, high: float, default: float = 0) -> float:
        return rng.uniform(low, high) if sample_event(probability) else default

    radius_px = sample_log_uniform(rng, *radius_range_px)
    # Small tubes also occur packed among similar ones, and are then more deformed.
    is_packed = radius_px < 30 and sample_event(0.3)
    if is_packed:
        wall_px = sample_log_uniform(rng, max(2, radius_px / 5), min(20, radius_px * 1.6))
        blur_px = sample_log_uniform(rng, 0.35, 1.6) * max(1, wall_px / 9)
    else:
        wall_px = sample_log_uniform(rng, 2, min(20, radius_px * 0.7))
        blur_px = sample_log_uniform(rng, 0.35, 1.6)
    return PhantomParameters(
        seed=seed,
        axis=0 if is_packed else int(rng.integers(3)),
        radius_px=radius_px,
        wall_px=wall_px,
        length_px=max(64, 3 * radius_px),
        margin=rng.uniform(0.8, 1.6) if is_packed else rng.uniform(0.15, 0.5) + 8 / radius_px,
        z_step_px=sample_optional(0.6, 1, 4, default=1),
        aspect_ratio=1 + rng.exponential(0.45 if is_packed else 0.22) % 2.5,
        lobe_amplitude=sample_optional(0.85, 0, 0.17 if is_packed else 0.07),
        thickness_log_std=sample_optional(0.85, 0, 0.3),
        centerline_slope=sample_optional(0.85, 0, 0.25),
        valve_position_radii=rng.uniform(-1, 1) if not is_packed and sample_event(0.5) else None,
        dye_pattern=_sample_dye_pattern(rng, _PACKED_DYE_PATTERN_WEIGHTS if is_packed else _DYE_PATTERN_WEIGHTS),
        grain_contrast=sample_optional(0.6, 0, 0.2 if is_packed else 0.45),
        gap_count=0 if is_packed else int(sample_optional(0.45, 1, 5)),
        lumen_level=sample_optional(0.85, 0, 0.7) if is_packed else sample_optional(0.5, 0, 0.2),
        tissue_level=rng.uniform(0, 0.75) if is_packed else sample_optional(0.5, 0, 0.25),
        loose_tissue_level=sample_optional(0.5, 0.1, 0.6),
        fat_cell_count=int(sample_optional(0.45, 1, 7)),
        debris_count=int(sample_optional(0.55, 1, 30)),
        neighbor_count=int(rng.uniform(4, 14) if is_packed else sample_optional(0.3, 1, 3)),
        deep_transmission=sample_log_uniform(rng, 0.04, 1) ** rng.random() if sample_event(0.7) else 1,
        blur_px=blur_px,
        blur_z_px=min(blur_px * rng.uniform(1, 3.5), 4),
        photon_count=sample_log_uniform(rng, 10 if is_packed else 3, 5000 if sample_event(0.1) else 300),
        stray_light_level=sample_optional(0.2, 0.05, 0.6, default=rng.uniform(0, 0.05)),
        saturation=sample_optional(0.2, 0.9, 1.6, default=rng.uniform(0.2, 0.75)),
        gamma=sample_optional(0.15, 0.7, 1.3, default=1),
        denoise_px=sample_optional(0.5 if is_packed else 0.12, 0.4, 1),
        leakage_level=sample_optional(0.75, 0, 0.6) if is_packed else sample_optional(0.12, 0, 0.25),
    )


def _sample_dye_pattern(rng: np.random.Generator, weights: dict[DyePattern, int]) -> DyePattern:
    patterns = [pattern for pattern, weight in weights.items() for _ in range(weight)]
    return patterns[rng.integers(len(patterns))]
