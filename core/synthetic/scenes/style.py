"""The properties of a scene that its geometry, its dye and its imaging share."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from core.synthetic.scenes.sampler import SceneSampler

_RADIUS_PROBABILITIES = {(0.4, 1): 0.04, (1, 2.5): 0.22, (2.5, 9): 0.59, (9, 14): 0.1, (14, 36): 0.05}
"""Each level of a pyramid also shows vessels that are too thin or too wide for it."""


@dataclass(frozen=True, kw_only=True)
class SceneStyle:
    """Each field is a value of `SceneSampler`. One that starts with `is` or `has` is 0 or 1."""

    has_vessels: Tensor
    radius: Tensor
    """The radius of the first vessel's lumen."""
    thickness_radii: Tensor
    """The thickness of the wall, relative to the lumen's radius."""
    is_filled: Tensor
    """The dye fills the lumen, and no wall shows."""
    has_dark_wall: Tensor
    """The wall is darker than the lumen and the tissue."""
    is_unstained: Tensor
    """The lumen is a dark channel in bright tissue, and no wall shows."""
    is_epithelium: Tensor
    """The wall is stained and thick, as that of a tubule or a myelinated axon."""
    is_single: Tensor
    is_packed: Tensor
    has_capillary_bed: Tensor
    """The first vessel lies among much thinner ones."""
    is_bundle: Tensor
    """The vessels are parallel."""
    runs_along_z: Tensor
    """The first vessel, or the bundle, runs about along z."""
    compression: Tensor
    """The factor by which the scene is compressed along `compression_direction`."""
    compression_direction: Tensor
    """(scene, 1, 1, 1, 3)"""

    @property
    def has_bright_lumen(self) -> Tensor:
        return self.is_filled + self.has_dark_wall

    @property
    def has_stained_wall(self) -> Tensor:
        return 1 - self.has_bright_lumen - self.is_unstained

    def decompress_vectors(self, vectors: Tensor, exponent: float = 1) -> Tensor:
        """Map (scene, any, any, any, 3) `vectors` of the image to the space in which vessels are round.

        An `exponent` of -1 maps them back.
        """
        components = (vectors * self.compression_direction).sum(-1, keepdim=True)
        return vectors + components * (self.compression_direction * (self.compression[..., None] ** exponent - 1))


def sample_style(sampler: SceneSampler) -> SceneStyle:
    uniform = sampler.sample_uniform
    log_uniform = sampler.sample_log_uniform
    event = sampler.sample_event
    radius_classes = torch.stack(sampler.sample_categories(list(_RADIUS_PROBABILITIES.values())))
    radius = (radius_classes * torch.stack([log_uniform(*bounds) for bounds in _RADIUS_PROBABILITIES])).sum(0)
    is_thin = (radius < 2.5).float()

    is_filled, has_dark_wall, is_unstained, is_epithelium, _ = sampler.sample_categories([0.25, 0.05, 0.03, 0.22, 0.45])
    is_capillary = is_thin * event(0.45)
    is_filled = is_filled.maximum(is_capillary)
    has_dark_wall, is_unstained, is_epithelium = torch.stack([has_dark_wall, is_unstained, is_epithelium]) * (
        1 - is_capillary
    )
    thickness_radii = log_uniform(0.03, 0.5).lerp(log_uniform(0.3, 1.6), is_epithelium)
    thickness_radii = thickness_radii.lerp(log_uniform(0.12, 1.2), has_dark_wall)
    thickness_radii = thickness_radii * (1 - is_filled - is_unstained)

    is_single, _, is_packed, has_capillary_bed = sampler.sample_categories([0.36, 0.32, 0.17, 0.15])
    is_crowded = (is_thin * event(0.55)).maximum(is_epithelium * event(0.55))
    is_packed = is_packed.maximum(is_crowded) * (radius < 14)
    is_bundle = event(0.15).maximum(is_packed * is_epithelium * event(0.35))
    runs_along_z = event(0.12).maximum(is_bundle * event(0.6))

    # A collapsed vessel mostly lies flat. Cells that are not cubic, and a wrong z step, also deform along z.
    is_collapsed = event(0.2) * (radius > 2.5) * (1 - is_packed)
    compression = torch.exp(event(0.6) * uniform(-0.6, 0.8) * uniform(0, 1))
    compression = compression.lerp(log_uniform(2, 8).minimum(radius.square() / 1.5), is_collapsed)
    compression = compression.lerp(uniform(0.25, 0.5), is_thin * event(0.2))
    is_along_z = event(0.7) * (1 - runs_along_z)
    direction = torch.randn(sampler.scene_count, 1, 1, 1, 3).lerp(torch.tensor([1.0, 0, 0]), is_along_z[..., None])
    return SceneStyle(
        has_vessels=event(0.91),
        radius=radius,
        thickness_radii=thickness_radii,
        is_filled=is_filled,
        has_dark_wall=has_dark_wall,
        is_unstained=is_unstained,
        is_epithelium=is_epithelium,
        is_single=is_single * (1 - is_packed),
        is_packed=is_packed,
        has_capillary_bed=has_capillary_bed * (1 - is_packed),
        is_bundle=is_bundle,
        runs_along_z=runs_along_z,
        compression=compression,
        compression_direction=normalize(direction, dim=-1),
    )
