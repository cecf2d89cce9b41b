"""Random trees of centerlines. Arrays are (scene, branch, point, component), as `SceneSampler`'s values broadcast."""

from dataclasses import dataclass
from math import pi
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, interpolate, normalize

from core.synthetic.scenes.sampler import SceneSampler, compute_gaussian_profile
from core.synthetic.scenes.style import SceneStyle

TREE_COUNT = 14
_GENERATION_COUNT = 3
"""Each tree has a trunk, a branch of that, and a branch of either."""
_POINT_COUNT = 40
_REPULSION_ITERATION_COUNT = 8
_MIN_CLEARANCE = 0.6
"""Two trees may approach to this fraction of the sum of their outer radii. They then flatten each other."""


class Centerlines(NamedTuple):
    """Branch `index` belongs to the tree `index % TREE_COUNT`. Lengths are those of the decompressed space."""

    positions: Tensor
    """Three components."""
    radii: Tensor
    """One component. It is 0 where the branch does not exist."""


class _Curves(NamedTuple):
    """One branch of each tree, in the tree's own frame."""

    positions: Tensor
    angles: Tensor
    """The azimuth and the elevation of the tangent."""
    radii: Tensor


@dataclass(frozen=True)
class _Growth:
    """How the branches of each scene curve and change their radius."""

    curvature: Tensor
    """The typical change of direction per radius of length."""
    elevation_scale: Tensor
    """Below 1, the trees lie flat."""
    radius_log_std: Tensor


def sample_centerlines(sampler: SceneSampler, style: SceneStyle) -> Centerlines:
    """Return trees whose trunks pass through the scene. The first passes near its middle."""
    is_flat = sampler.sample_event(0.55) * (1 - style.runs_along_z)
    growth = _Growth(
        curvature=sampler.sample_log_uniform(0.015, 0.45) * (1 - 0.85 * style.is_bundle),
        elevation_scale=1 - is_flat * sampler.sample_uniform(0.5, 0.98),
        radius_log_std=sampler.sample_uniform(0, 0.45) ** 2,
    )
    rotations = _sample_rotations(style, is_flat)
    trunks, fork_indices, fork_angles = _grow_trunks(sampler, style, growth)
    generations = [trunks, _grow_branches(trunks, fork_indices, fork_angles, growth)]
    is_on_trunk = _sample_per_tree(style.radius, 0, 1) < 0.6
    parents = _Curves(*(torch.where(is_on_trunk, trunk, branch) for trunk, branch in zip(*generations, strict=True)))
    fork_indices = _sample_per_tree(style.radius, 3, _POINT_COUNT - 10).long()
    fork_angles = _sample_per_tree(style.radius, 0.4, 1.8) * _sample_per_tree(style.radius, -1, 1).sign()
    generations.append(_grow_branches(parents, fork_indices, fork_angles, growth))

    roots = _sample_roots(sampler, style, growth, rotations)
    positions = torch.stack([curves.positions @ rotations + roots for curves in generations], 1)
    positions = style.decompress_vectors(positions).transpose(0, 1)
    radii = torch.stack([curves.radii for curves in generations]) * style.compression.sqrt()
    radii = radii * _sample_existence(sampler, style, is_on_trunk)
    outer_radii = radii * (1 + style.thickness_radii)
    shifts = _compute_repulsion(positions[0], outer_radii[0] * sampler.sample_uniform(0.85, 1.15))
    # A branch moves with the nearest point of its trunk.
    nearest_indices = torch.cdist(positions[..., :1, :], positions[:1]).argmin(-1, keepdim=True)
    branch_shifts = shifts.take_along_dim(nearest_indices[1], 2), shifts.take_along_dim(nearest_indices[2], 2)
    branch_shifts = branch_shifts[0], torch.where(is_on_trunk, branch_shifts[1], branch_shifts[0])
    positions = torch.cat([positions[0] + shifts, *(positions[1:] + torch.stack(branch_shifts))], 1)
    radii, outer_radii = torch.cat(list(radii), 1), torch.cat(list(outer_radii), 1)
    return Centerlines(positions, radii * _find_free_points(positions, outer_radii))


def _sample_per_tree(like: Tensor, low: float, high: float) -> Tensor:
    """Return uniform (scene, tree, 1, 1) values, for as many scenes as `like` has."""
    return low + (high - low) * torch.rand(len(like), TREE_COUNT, 1, 1)


def _sample_curve_noise(like: Tensor, knot_count: int) -> Tensor:
    """Return smooth (scene, tree, point, 1) noise, for as many scenes as `like` has."""
    knots = torch.randn(len(like), TREE_COUNT, knot_count)
    return interpolate(knots, _POINT_COUNT, mode="linear", align_corners=True)[..., None]


def _sample_rotations(style: SceneStyle, is_flat: Tensor) -> Tensor:
    """Return (scene, tree, 3, 3) matrices. In a tree's own frame, its trunk runs along the last axis."""
    scene_count = len(is_flat)
    vectors = torch.randn(scene_count, TREE_COUNT, 2, 3)
    vectors = vectors.lerp(vectors[:, :1] + 0.05 * vectors, style.is_bundle)
    z_axis = torch.tensor([1.0, 0, 0])
    is_first = (torch.arange(TREE_COUNT) == 0)[:, None, None]
    runs_along_z = style.runs_along_z * style.is_bundle.maximum(is_first)
    tilt = 0.3 * torch.rand(scene_count, 1, 1, 1)
    direction = vectors[:, :, :1].lerp(z_axis + tilt * vectors[:, :, :1], runs_along_z)
    direction = normalize(direction * (1 - is_flat * z_axis), dim=-1)
    lateral = normalize(torch.linalg.cross(vectors[:, :, 1:].lerp(z_axis, is_flat), direction), dim=-1)
    return torch.cat([torch.linalg.cross(lateral, direction), lateral, direction], 2)


def _sample_roots(sampler: SceneSampler, style: SceneStyle, growth: _Growth, rotations: Tensor) -> Tensor:
    """Return the (scene, tree, 1, 3) position of the middle of each trunk."""
    is_first = (torch.arange(TREE_COUNT) == 0)[:, None, None]
    half_widths = torch.where(is_first, 0.2 * sampler.size + 0.6 * style.radius, 0.48 * sampler.size)
    offsets = (2 * torch.rand(sampler.scene_count, TREE_COUNT, 1, 3) - 1) * half_widths
    scales = torch.cat([growth.elevation_scale.sqrt(), torch.ones_like(style.radius), 0.3 + 0 * style.radius], -1)
    return (offsets * scales) @ rotations


def _grow_trunks(sampler: SceneSampler, style: SceneStyle, growth: _Growth) -> tuple[_Curves, Tensor, Tensor]:
    """Return the trunks, the index of the point at which each forks, and the angle of its branch there."""
    log_factors = sampler.sample_uniform(0.05, 0.55) * torch.randn(sampler.scene_count, TREE_COUNT, 1, 1)
    log_factors = log_factors.clamp(max=0.8) - style.has_capillary_bed * sampler.sample_uniform(0.8, 2.2)
    log_factors[:, 0] = 0
    radii = (style.radius * log_factors.exp()).clamp(min=0.4)
    curves = _grow_curves(torch.zeros(sampler.scene_count, TREE_COUNT, 1, 2), radii, growth, _POINT_COUNT // 2)

    # The trunk turns away from its branch, which makes some forks symmetric.
    fork_indices = _sample_per_tree(radii, 0.3 * _POINT_COUNT, 0.7 * _POINT_COUNT).long()
    fork_angles = _sample_per_tree(radii, 0.3, 1.6) * _sample_per_tree(radii, -1, 1).sign()
    turns = -fork_angles * _sample_per_tree(radii, -0.4, 0.5).clamp(min=0) * (1 - style.is_bundle)
    turn_profile = torch.sigmoid((torch.arange(_POINT_COUNT)[:, None] - fork_indices) * 6 / radii.clamp(min=3))
    angles = curves.angles + turns * turn_profile * torch.tensor([1.0, 0])
    positions = _integrate_angles(angles, radii, _POINT_COUNT // 2)
    return _Curves(positions, angles, curves.radii), fork_indices, fork_angles


def _grow_branches(parents: _Curves, fork_indices: Tensor, fork_angles: Tensor, growth: _Growth) -> _Curves:
    start = _Curves(*(field.take_along_dim(fork_indices, 2) for field in parents))
    elevations = 0.5 * growth.elevation_scale * torch.randn_like(fork_angles)
    radii = (start.radii * _sample_per_tree(start.radii, 0.25, 1.1).clamp(max=1)).clamp(min=0.4)
    curves = _grow_curves(start.angles + torch.cat([fork_angles, elevations], -1), radii, growth, 0)
    return curves._replace(positions=curves.positions + start.positions)


def _grow_curves(start_angles: Tensor, radii: Tensor, growth: _Growth, start_index: int) -> _Curves:
    """Return curves whose point `start_index` is at the origin, and has `start_angles` and about `radii`."""
    spacing = _get_spacing(radii)
    noise = torch.cat([_sample_curve_noise(radii, 7), growth.elevation_scale * _sample_curve_noise(radii, 7)], -1)
    curvatures = (noise * growth.curvature).clamp(-0.7, 0.7) / radii.clamp(min=2.5)
    turns = (curvatures * spacing).cumsum(2)
    angles = start_angles + turns - turns[:, :, start_index, None]

    # A bulge is a sinus, an aneurysm or a stenosis.
    offsets = (torch.arange(_POINT_COUNT)[:, None] - _sample_per_tree(radii, 10, 30)) * spacing
    bulge_profile = compute_gaussian_profile(offsets, radii.clamp(min=3) * _sample_per_tree(radii, 0.9, 2.5))
    bulge = _sample_per_tree(radii, -0.95, 1.25) ** 3 * (_sample_per_tree(radii, 0, 1) < 0.3) * (start_index > 0)
    log_factors = growth.radius_log_std * (_sample_curve_noise(radii, 9) + 2 * _sample_curve_noise(radii, 2))
    factors = (log_factors - log_factors[:, :, start_index, None]).exp() * (1 + bulge * bulge_profile)
    return _Curves(_integrate_angles(angles, radii, start_index), angles, radii * factors)


def _get_spacing(radii: Tensor) -> Tensor:
    """Return the distance between the points of a branch, with which a straight trunk reaches beyond the scene."""
    return 2.5 + 0.06 * radii


def _integrate_angles(angles: Tensor, radii: Tensor, start_index: int) -> Tensor:
    azimuth, elevation = angles.unbind(-1)
    tangents = torch.stack([elevation.sin(), elevation.cos() * azimuth.sin(), elevation.cos() * azimuth.cos()], -1)
    positions = (tangents * _get_spacing(radii)).cumsum(2)
    return positions - positions[:, :, start_index, None]


def _sample_existence(sampler: SceneSampler, style: SceneStyle, is_on_trunk: Tensor) -> Tensor:
    """Return (generation, scene, tree, point, 1): 1 for the points that exist, and otherwise 0."""
    tree_counts = sampler.sample_uniform(1.5, 5).lerp(sampler.sample_uniform(5, 18), style.has_capillary_bed)
    tree_counts = (tree_counts * (1 - style.is_single)).clamp(min=0.5) + style.is_packed * TREE_COUNT
    has_trunk = (torch.arange(TREE_COUNT)[:, None, None] < tree_counts) * style.has_vessels
    probability = sampler.sample_uniform(-0.4, 1.2) * (1 - 0.9 * style.is_bundle) * (1 - 0.7 * style.is_epithelium)
    has_branch = has_trunk * (_sample_per_tree(probability, 0, 1) < probability)
    has_twig = torch.where(is_on_trunk, has_trunk, has_branch) * (_sample_per_tree(probability, 0, 1) < probability)
    existence = torch.stack([has_trunk, has_branch, has_twig])
    # Some branches end blindly.
    point_counts = torch.stack([_sample_per_tree(probability, low, 200) for low in (22, 8, 8)])
    return existence * (torch.arange(_POINT_COUNT)[:, None] < point_counts)


def _compute_repulsion(positions: Tensor, outer_radii: Tensor) -> Tensor:
    """Return smooth shifts of the trunks at `positions` after which they touch rather than intersect."""
    points = positions.flatten(1, 2)
    radii = outer_radii.flatten(1, 2)
    contact_distances = (radii + radii.mT) * (radii * radii.mT > 0)
    indices = torch.arange(points.shape[1])
    is_same_tree = indices[:, None] // _POINT_COUNT == indices // _POINT_COUNT
    arc_lengths = (indices[:, None] - indices).abs() * _get_spacing(torch.zeros(()))
    contact_distances = contact_distances * ~(is_same_tree & (arc_lengths < contact_distances * pi / 2))
    for _ in range(_REPULSION_ITERATION_COUNT):
        distances = torch.cdist(points, points).clamp(min=0.1)
        overlaps = (contact_distances - distances).clamp(min=0)
        weights = overlaps / distances / ((overlaps > 0).sum(-1, keepdim=True).sqrt() + 1)
        steps = (weights.sum(-1, keepdim=True) * points - weights @ points).view_as(positions).flatten(0, 1).mT
        for _ in range(3):
            steps = avg_pool1d(steps, 7, 1, 3, count_include_pad=False)
        points = points + 0.6 * steps.mT.reshape(points.shape)
    return points.view_as(positions) - positions


def _find_free_points(positions: Tensor, outer_radii: Tensor) -> Tensor:
    """Return 0 for a trunk that intersects an earlier tree's, and for a branch from where it meets another tree."""
    points = positions.flatten(1, 2)
    radii = outer_radii.flatten(1, 2)
    is_collision = (torch.cdist(points, points) < _MIN_CLEARANCE * (radii + radii.mT)) & (radii * radii.mT > 0)
    is_collision = is_collision.unflatten(2, (-1, _POINT_COUNT)).any(-1).unflatten(1, (-1, _POINT_COUNT))
    is_present = torch.ones(len(points), TREE_COUNT, dtype=torch.bool)
    for tree in range(1, TREE_COUNT):
        is_present[:, tree] = ~(is_collision[:, tree, :, :tree].any(1) & is_present[:, :tree]).any(1)
    is_present = is_present.repeat(1, _GENERATION_COUNT)
    branches = torch.arange(is_present.shape[1])
    is_earlier = (branches < branches[:, None]) & (branches % TREE_COUNT != branches[:, None] % TREE_COUNT)
    is_blocked = (is_collision & is_earlier[:, None] & is_present[:, None, None]).any(-1)
    return ((is_blocked.cumsum(2) == 0) & is_present[..., None])[..., None]
