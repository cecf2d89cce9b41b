"""The geometry of the nearest vessel at each cell of a scene."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, interpolate, normalize

from core.synthetic.scenes.centerlines import TREE_COUNT, Centerlines
from core.synthetic.scenes.sampler import CellTexture, SceneSampler
from core.synthetic.scenes.style import SceneStyle

_ABSENT_DISTANCE = 1e3


@dataclass(frozen=True, kw_only=True)
class VesselFields:
    """Fields of `SceneSampler`. A vector has a last axis of 3. Lengths are those of the image."""

    inner_distance: Tensor
    """The distance outside the lumen. It is negative inside."""
    outer_distance: Tensor
    radius: Tensor
    """That of a circle with the lumen's area."""
    relative_distance: Tensor
    """0 on the axis, and 1 on the smooth surface that the inner border deviates from."""
    axis_offset: Tensor
    """The vector to the nearest point of the axis."""
    tangent: Tensor
    angle: Tensor
    """Around the axis."""
    arc_length: Tensor
    branch_value: Tensor
    """A random value from 0 to 1 for each branch."""
    cells: CellTexture
    """The cells of the wall."""

    @property
    def lumen_coverage(self) -> Tensor:
        return (0.5 - self.inner_distance).clamp(0, 1)


def compute_vessel_fields(sampler: SceneSampler, style: SceneStyle, centerlines: Centerlines) -> VesselFields:
    """Sweep irregular sections along `centerlines`."""
    uniform = sampler.sample_uniform
    warp = torch.stack([sampler.sample_noise(7) for _ in range(3)], -1) * (uniform(0, 1.1) ** 2)[..., None]
    coordinates = style.decompress_vectors(sampler.create_grid() + warp)
    features, other_tree_distance = _find_nearest_points(centerlines, coordinates)
    position, tangent, scalars = features.split([3, 3, 6], -1)
    radius, radius_slope, mean_radius, arc_length, spacing, branch_value = scalars.unbind(-1)
    offset = coordinates - position
    axial = (offset * tangent).sum(-1).clamp(-0.7 * spacing, 0.7 * spacing)
    radial = offset - axial[..., None] * tangent
    radius = (radius + radius_slope * axial).clamp(min=0.3)
    bent_radial, normal = _bend_sections(sampler, style, radial, radius)
    axis_distance = bent_radial.norm(dim=-1).clamp(min=1e-3)
    arc_length = arc_length + axial

    # The gradient converts distances to those of the compressed image, in which the wall keeps its thickness.
    gradient = style.decompress_vectors(normal).norm(dim=-1).clamp(min=1e-3) / axis_distance
    image_tangent = style.decompress_vectors(tangent, -1)
    area_factor = 1 / (style.compression * image_tangent.norm(dim=-1).clamp(min=1e-3))
    image_radius = radius * area_factor.sqrt()
    lobes = 1 + uniform(0, 0.33) ** 2 * sampler.sample_noise(10)
    distance = (axis_distance - radius * lobes) / (gradient * (1 + radius_slope.square()).sqrt())
    distance = torch.where(mean_radius > 0, distance, _ABSENT_DISTANCE)

    reference = normalize(torch.linalg.cross(tangent, torch.randn(sampler.scene_count, 1, 1, 1, 3)), dim=-1)
    angle = torch.atan2((radial * torch.linalg.cross(tangent, reference)).sum(-1), (radial * reference).sum(-1))
    branch_radius = (mean_radius / style.compression.sqrt()).clamp(min=0.3)
    cells = _sample_wall_cells(sampler, style, angle, arc_length / branch_radius.clamp(min=2) + 9 * branch_value)

    thickness = style.thickness_radii * (branch_radius * style.radius).sqrt().minimum(1.5 * branch_radius)
    thickness = thickness * torch.exp(uniform(0, 0.55) ** 2 * sampler.sample_noise(9))
    thickness = thickness.clamp(min=0.45) * (style.thickness_radii > 0)
    # Vessels of different trees flatten each other instead of merging.
    half_gap = (thickness + uniform(0, 0.8)).clamp(min=0.4).minimum(0.9 * image_radius)
    distance = distance.maximum((distance - other_tree_distance / gradient) / 2 + half_gap)
    fold_height = uniform(-0.15, 0.6).clamp(min=0) * style.is_epithelium * image_radius
    folds = fold_height * (0.55 - cells.center_distance) * 2

    image_tangent = normalize(image_tangent, dim=-1)
    axis_offset = -style.decompress_vectors(radial, -1)
    return VesselFields(
        inner_distance=(distance + folds).maximum(distance - 0.6 * thickness),
        outer_distance=distance - thickness,
        radius=image_radius,
        relative_distance=torch.where(mean_radius > 0, axis_distance / radius, _ABSENT_DISTANCE),
        axis_offset=axis_offset,
        tangent=image_tangent,
        angle=angle,
        arc_length=arc_length,
        branch_value=branch_value,
        cells=cells,
    )


def _bend_sections(sampler: SceneSampler, style: SceneStyle, radial: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """Bend some flat sections into the shape of a kidney.

    Return `radial` in the straightened section, and the gradient of half its squared length.
    """
    curvature = (
        sampler.sample_event(0.5) * sampler.sample_uniform(-0.5, 0.5) * style.compression * (style.compression > 1.7)
    )
    curvature = curvature[..., None] / radius[..., None]
    direction = style.compression_direction
    height = (radial * direction).sum(-1, keepdim=True)
    lateral = radial - height * direction
    height = height - curvature * lateral.square().sum(-1, keepdim=True)
    bent = lateral + height * direction
    # Far from the lumen, the gradient would shrink distances towards zero.
    slope = 2 * curvature * height.clamp(-radius[..., None], radius[..., None])
    return bent, bent - slope * lateral * (lateral.norm(dim=-1, keepdim=True) < 1.3 * radius[..., None])


def _sample_wall_cells(sampler: SceneSampler, style: SceneStyle, angle: Tensor, arc_radii: Tensor) -> CellTexture:
    """Return cells that are elongated along the vessel, as of endothelium, or around it, as of smooth muscle."""
    is_banded = sampler.sample_event(0.25) * (1 - style.is_epithelium)
    width_radii = sampler.sample_log_uniform(0.3, 1.6).lerp(sampler.sample_uniform(1.5, 5), is_banded)
    length_radii = width_radii * sampler.sample_log_uniform(0.9, 5) ** (1 - 0.8 * style.is_epithelium)
    length_radii = length_radii.lerp(sampler.sample_log_uniform(0.2, 1.2), is_banded)
    coordinates = [angle.cos() / width_radii, angle.sin() / width_radii, arc_radii / length_radii]
    return sampler.sample_cells(torch.stack(coordinates, -1))


def _find_nearest_points(centerlines: Centerlines, coordinates: Tensor) -> tuple[Tensor, Tensor]:
    """Return the features of the point whose lumen is nearest to each cell, and the distance to any other tree's.

    The search has half the resolution of the (scene, z, y, x, 3) `coordinates`.
    """
    queries = avg_pool3d(coordinates.movedim(-1, 1), 2)
    half_shape = queries.shape[2:]
    queries = queries.flatten(2).mT
    positions, radii = centerlines
    # The squared distance is |query|² - 2 query·position + |position|², and the first term needs no search.
    biases = positions.square().sum(-1) + (radii[..., 0] == 0) * _ABSENT_DISTANCE**2
    minima = [
        torch.baddbmm(branch_biases[:, None], queries, branch_positions.mT, alpha=-2).min(-1)
        for branch_biases, branch_positions in zip(biases.unbind(1), positions.unbind(1), strict=True)
    ]
    squared_distances = torch.stack([minimum.values for minimum in minima], -1) + queries.square().sum(-1, keepdim=True)
    branch_count, point_count = radii.shape[1:3]
    point_indices = torch.stack([minimum.indices for minimum in minima], -1) + point_count * torch.arange(branch_count)
    nearest_radii = radii.flatten(1).gather(1, point_indices.flatten(1)).view_as(point_indices)
    distances = squared_distances.clamp(min=0).sqrt() - nearest_radii

    nearest_indices = point_indices.gather(-1, distances.argmin(-1, keepdim=True))
    features = _compute_point_features(centerlines).flatten(1, 2).take_along_dim(nearest_indices, 1)
    features = interpolate(features.mT.unflatten(2, half_shape), scale_factor=2).movedim(1, -1)
    tree_distances = distances.unflatten(-1, (-1, TREE_COUNT)).amin(-2)
    second_distances = tree_distances.topk(2, largest=False).values[..., 1].unflatten(1, half_shape)
    return features, interpolate(second_distances[:, None], scale_factor=2, mode="trilinear")[:, 0]


def _compute_point_features(centerlines: Centerlines) -> Tensor:
    """Return each point's position, tangent, radius, slope, mean radius, arc length, spacing and branch value."""
    positions, radii = centerlines
    [steps] = torch.gradient(positions, dim=2)
    spacing = steps.norm(dim=-1, keepdim=True).clamp(min=1e-3)
    is_present = radii > 0
    mean_radii = radii.sum(2, keepdim=True) / is_present.sum(2, keepdim=True).clamp(min=1)
    [radius_steps] = torch.gradient(torch.where(is_present, radii, mean_radii), dim=2)
    branch_values = torch.rand_like(mean_radii).expand_as(radii)
    scalars = [radii, radius_steps / spacing, mean_radii * is_present, spacing.cumsum(2), spacing, branch_values]
    return torch.cat([positions, steps / spacing, *scalars], -1)
