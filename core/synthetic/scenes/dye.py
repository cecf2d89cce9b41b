"""The dye in the walls, the lumens and the tissue of a scene. A stained wall or a filled lumen is about 1."""

import torch
from torch import Tensor

from core.synthetic.scenes.sampler import SceneSampler, compute_gaussian_profile
from core.synthetic.scenes.style import SceneStyle
from core.synthetic.scenes.vessel_fields import VesselFields


def render_dye(sampler: SceneSampler, style: SceneStyle, fields: VesselFields) -> Tensor:
    """Return the field of the dye's density."""
    lumen_coverage = fields.lumen_coverage
    vessel_coverage = (0.5 - fields.outer_distance).clamp(0, 1).maximum(lumen_coverage)
    wall_coverage = vessel_coverage - lumen_coverage
    tissue_level = _sample_tissue_level(sampler, style)
    tissue, blobs = _render_tissue(sampler, style, fields, tissue_level)

    wall = _render_wall_stain(sampler, style, fields, wall_coverage) * style.has_stained_wall
    dark_wall_level = tissue_level.clamp(max=1) * sampler.sample_uniform(0, 0.6)
    wall = wall + wall_coverage * dark_wall_level * style.has_dark_wall
    lumen = _render_dark_lumen(sampler, style, fields, tissue_level, blobs)
    lumen = lumen.lerp(_render_plasma(sampler, fields), style.has_bright_lumen)
    brightness_log_range = sampler.sample_uniform(0, 1.5) ** 2 * (tissue_level < 0.25)
    brightness = torch.exp(brightness_log_range * (fields.branch_value - 0.4))
    is_blank = sampler.sample_event(0.15) * (1 - style.has_vessels)
    return ((wall + lumen * lumen_coverage) * brightness + tissue * (1 - vessel_coverage)) * (1 - is_blank)


def _sample_tissue_level(sampler: SceneSampler, style: SceneStyle) -> Tensor:
    level = sampler.sample_log_uniform(0.003, 0.35)
    level = level.lerp(sampler.sample_uniform(0.1, 0.8), style.is_epithelium * sampler.sample_event(0.55))
    return level.lerp(sampler.sample_uniform(0.35, 1.2), style.has_dark_wall + style.is_unstained)


def _render_wall_stain(sampler: SceneSampler, style: SceneStyle, fields: VesselFields, coverage: Tensor) -> Tensor:
    """Return cytoplasm, cell junctions, nuclei and layers, with patches and gaps."""
    uniform = sampler.sample_uniform
    log_uniform = sampler.sample_log_uniform
    event = sampler.sample_event
    cells = fields.cells
    thickness = (fields.inner_distance - fields.outer_distance).clamp(min=0.3)
    depth_fraction = fields.inner_distance / thickness

    has_cells = event(0.7)
    membrane = compute_gaussian_profile(cells.membrane_distance, uniform(0.04, 0.16)) * has_cells
    nucleus = torch.sigmoid((uniform(0.15, 0.42) - cells.center_distance) * 25) * has_cells
    nucleus = nucleus * compute_gaussian_profile((depth_fraction - 0.55) * style.is_epithelium, 0.3)
    has_junctions = event(0.4) * has_cells
    has_nuclei = event(0.3) * has_cells
    is_stained_cell = cells.value >= event(0.15) * uniform(0, 0.5) * has_cells * (1 - style.is_epithelium)
    cytoplasm = torch.exp(has_cells * uniform(0, 1.3) ** 2 * (cells.value - 0.5)) * is_stained_cell
    cytoplasm = (
        cytoplasm * (1 - membrane * event(0.3)) * (1 - nucleus * event(0.5) * style.is_epithelium * uniform(0, 1))
    )
    cytoplasm = cytoplasm * log_uniform(0.02, 1) ** (
        has_junctions.maximum(has_nuclei) * (1 - 0.7 * style.is_epithelium)
    )
    density = cytoplasm + has_junctions * uniform(0.3, 2) * membrane + has_nuclei * log_uniform(0.3, 3) * nucleus

    middle_layer = compute_gaussian_profile(depth_fraction - uniform(0.35, 0.65), uniform(0.12, 0.3))
    density = density * (1 - event(0.2) * uniform(0.2, 0.9) * middle_layer)
    has_apical_layer = event(0.12).maximum(style.is_epithelium * event(0.45))
    apical_layer = compute_gaussian_profile(fields.inner_distance, 0.5 + thickness * uniform(0.1, 0.4))
    basal_layer = compute_gaussian_profile(fields.outer_distance, 0.5 + thickness * uniform(0.05, 0.2))
    density = density + has_apical_layer * log_uniform(0.2, 3) * apical_layer
    density = density + event(0.15) * log_uniform(0.2, 2) * basal_layer

    stain = coverage * density * torch.exp(uniform(0, 0.85) ** 2 * sampler.sample_fractal_noise())
    stain = stain * (1 - event(0.3) * torch.sigmoid((sampler.sample_noise(8) - uniform(0.7, 1.8)) * 6))
    mean = stain.sum((1, 2, 3), keepdim=True) / (coverage.sum((1, 2, 3), keepdim=True) + 1)
    return stain / (mean + 1e-3)


def _render_dark_lumen(
    sampler: SceneSampler, style: SceneStyle, fields: VesselFields, tissue_level: Tensor, blobs: Tensor
) -> Tensor:
    """Return leaked dye, clots and valve leaflets, all at most about as bright as the wall."""
    uniform = sampler.sample_uniform
    event = sampler.sample_event
    level = (uniform(0, 1) * tissue_level.clamp(max=0.6)).lerp(uniform(0.1, 0.85), event(0.12) * style.has_stained_wall)
    level = level * (1 + uniform(0, 0.35) ** 2 * sampler.sample_noise(16)).clamp(min=0)
    leakage = torch.exp(fields.inner_distance.clamp(max=0) / (fields.radius * uniform(0.08, 0.35)))
    level = level + event(0.2) * uniform(0, 0.5) * (1 - level) * leakage

    core_radii = uniform(0.25, 0.7) * (1 + uniform(0, 0.55) ** 2 * sampler.sample_noise(6))
    core = ((core_radii - fields.relative_distance) * fields.radius + 0.5).clamp(0, 1) * event(0.07)
    clots = core.maximum(blobs * event(0.15)) * uniform(0.4, 1.1)

    # Two sheets converge on the axis over the length of a valve.
    phase = (fields.arc_length / (fields.radius * uniform(1, 2.5)) + uniform(0, 6)) % uniform(3, 8)
    height_radii = fields.relative_distance * fields.angle.sin().abs()
    sheet_distance = (height_radii - 1 + uniform(0.6, 1) * phase) * fields.radius
    leaflets = compute_gaussian_profile(sheet_distance, 0.55) * (phase < 1) * sampler.sample_log_uniform(0.15, 1.1)
    leaflets = leaflets * event(0.3) * (1 - style.is_epithelium)
    return level.maximum((clots + leaflets) * style.has_stained_wall)


def _render_plasma(sampler: SceneSampler, fields: VesselFields) -> Tensor:
    """Return a filled lumen with unstained blood cells, which leave a brighter rim and interrupt a capillary."""
    uniform = sampler.sample_uniform
    event = sampler.sample_event
    plasma = torch.exp(uniform(0, 0.85) ** 2 * sampler.sample_noise(7))
    blood_cells = torch.sigmoid((sampler.sample_noise(24) - uniform(0, 1.5)) * 4)
    plasma = plasma * (1 - event(0.5) * uniform(0.2, 0.9) * blood_cells)
    rim = torch.exp(fields.inner_distance.clamp(max=0) / (fields.radius * uniform(0.15, 0.5)))
    plasma = plasma * (1 - event(0.3) * uniform(0.1, 0.6) * (1 - rim))
    return plasma * fields.radius.clamp(max=5) ** uniform(0, 0.6) / 2


def _render_tissue(
    sampler: SceneSampler, style: SceneStyle, fields: VesselFields, level: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the tissue with its cells, membranes, fibers and sheets, and a sparse field of blobs from 0 to 1."""
    uniform = sampler.sample_uniform
    log_uniform = sampler.sample_log_uniform
    event = sampler.sample_event
    grid = sampler.create_grid()
    shear = torch.eye(3) + 0.18 * torch.randn(sampler.scene_count, 3, 3)
    coordinates = (grid.flatten(0, 2) @ shear).unflatten(1, grid.shape[:3]) / log_uniform(4, 36)[..., None]
    cells = sampler.sample_cells(coordinates)
    is_present = (cells.value < log_uniform(0.03, 1.5)) * (cells.membrane_distance * 25).clamp(max=1)
    blob_radius = uniform(0.15, 0.48) * (0.7 + 0.3 * (cells.value * 7 % 1))
    blobs = torch.sigmoid((blob_radius - cells.center_distance) * 40) * is_present
    shells = compute_gaussian_profile(cells.center_distance - blob_radius, uniform(0.025, 0.07)) * is_present

    # An empty scene has more clutter, since it would teach little without.
    clutter_probability = 1 - 0.5 * style.has_vessels
    clutter = (uniform(0, 1.2) < clutter_probability) * log_uniform(0.08, 2.5) * blobs * (0.4 + cells.value * 11 % 1)
    clutter = clutter + (uniform(0, 2.5) < clutter_probability) * log_uniform(0.15, 1.5) * shells
    membranes = compute_gaussian_profile(cells.membrane_distance, uniform(0.03, 0.09))
    clutter = clutter + (uniform(0, 4) < clutter_probability) * log_uniform(0.05, 1) * membranes
    # A fiber cannot be told from a filled capillary, so only scenes of stained walls have any.
    ridges = [compute_gaussian_profile(sampler.sample_noise(knot_count), uniform(0.05, 0.16)) for knot_count in (7, 8)]
    has_fibers = event(0.06) * style.has_stained_wall * style.has_vessels * (style.radius > 3)
    clutter = clutter + has_fibers * log_uniform(0.1, 1) * ridges[0] * ridges[1]
    normal = torch.tensor([1.0, 0, 0]) + torch.randn(sampler.scene_count, 1, 1, 1, 3) * log_uniform(0.03, 2)[..., None]
    sheet_depth = (grid * normal).sum(-1) / normal.norm(dim=-1) - uniform(-25, 25) + 3 * sampler.sample_noise(3)
    clutter = clutter + event(0.18) * log_uniform(0.1, 1.5) * compute_gaussian_profile(sheet_depth, log_uniform(0.6, 6))
    clutter = clutter * (1 - 0.93 * event(0.3).maximum(style.is_filled * event(0.35)) * style.has_vessels)

    # Regions of tissue are separated by dark clefts, as are tubules from their surroundings.
    regions = torch.sigmoid(sampler.sample_noise(6) * log_uniform(2, 15))
    level = level * (1 + event(0.35) * uniform(0, 1.9) * (regions - 0.5))
    cleft_width = fields.radius.clamp(max=8) * uniform(0, 0.6) * torch.exp(0.5 * sampler.sample_noise(6))
    cleft = torch.sigmoid((cleft_width - fields.outer_distance) * 3) * event(0.3) * style.has_stained_wall
    decay = torch.exp(-fields.outer_distance.clamp(min=0) / (fields.radius * uniform(0.1, 0.6) + 0.5))
    adventitia = event(0.35) * uniform(0, 0.5) * decay * (1 - 0.7 * style.has_bright_lumen)
    texture = torch.exp(uniform(0, 0.85) ** 2 * sampler.sample_fractal_noise())
    return texture * (level * (1 - 0.9 * cleft) + clutter + adventitia), blobs * (cells.value < 0.25)
