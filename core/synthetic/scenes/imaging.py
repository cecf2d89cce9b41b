"""Imaging the dye of a scene, as one level of a pyramid shows it."""

import torch
from torch import Tensor

from core.synthetic.scenes.sampler import SceneSampler


def simulate_imaging(sampler: SceneSampler, dye: Tensor) -> Tensor:
    """Return an image of the (scene, z, y, x) `dye` on the same grid. Sparser planes are interpolated."""
    uniform = sampler.sample_uniform
    log_uniform = sampler.sample_log_uniform
    event = sampler.sample_event
    positions = torch.arange(sampler.size).float()
    depth = positions[:, None, None] - sampler.size / 2

    optical_depth = event(0.3) * uniform(0, 0.12) * dye.clamp(max=2).cumsum(1)
    optical_depth = optical_depth.clamp(max=2.5) + event(0.5) * uniform(0, 0.38) ** 2 * depth.clamp(-14, 14)
    light = dye * torch.exp(uniform(0, 0.7) ** 2 * sampler.sample_noise(3) - optical_depth)

    lateral_sigma = log_uniform(0.25, 1)
    z_step = 1 + event(0.35) * uniform(0, 2.1) ** 2
    axial_sigma = (lateral_sigma * log_uniform(1, 5)).clamp(max=4).maximum(z_step * uniform(0.15, 0.6))
    # A lens of low aperture, or a mismatched medium, turns a capillary into a ribbon.
    axial_sigma = axial_sigma.maximum(event(0.08) * uniform(3, 8))
    plane_positions = (positions[:, None] - uniform(0, 1)[:, 0] * (z_step[:, 0] > 1)) * z_step[:, 0]
    image = _blur_volume(light, plane_positions, axial_sigma, lateral_sigma)
    haze = _blur_volume(light, plane_positions, uniform(4, 12), uniform(2, 6))
    image = image + event(0.4) * log_uniform(0.08, 1.5) * haze

    image = _simulate_detector(sampler, image, (plane_positions < sampler.size)[..., None])
    smoothing_sigma = 0.1 + event(0.2) * uniform(0.3, 1.1)
    image = _blur_volume(image, positions[:, None], 0.1 + smoothing_sigma * event(0.4), smoothing_sigma)
    weights = (1 - (positions[:, None] - plane_positions.mT).abs() / z_step[:, 0]).clamp(min=0)
    return (weights @ image.flatten(2)).view_as(dye)


def _simulate_detector(sampler: SceneSampler, light: Tensor, is_in_scene: Tensor) -> Tensor:
    """Add noise, and apply a range and a tone curve. `is_in_scene` is (scene, plane, 1, 1)."""
    uniform = sampler.sample_uniform
    log_uniform = sampler.sample_log_uniform
    event = sampler.sample_event
    # The fourth-power mean is near the brightness of the brightest few per cent.
    moments = (light.square() * is_in_scene).flatten(1)
    peak = (moments.square().sum(1) / moments.sum(1).clamp(min=1e-12)).sqrt().view(-1, 1, 1, 1) + 1e-6
    background = log_uniform(0.002, 0.4)
    photon_count = log_uniform(10, 8000) * (1 + 4 * background)
    image = torch.poisson((light / peak + background).clamp(0, 30) * photon_count) / photon_count
    image = image * (1 + event(0.15) * uniform(0, 0.15) * torch.randn_like(image[:, :, :1, :1]))
    image = image + event(0.05) * log_uniform(0.5, 5) * (torch.rand_like(image) < log_uniform(1e-5, 2e-3))
    black_level = event(0.25) * (background + uniform(0, 0.4) ** 2)
    white_level = log_uniform(1, 10).lerp(log_uniform(0.2, 1), event(0.15)) + background
    image = (image - black_level).clamp(min=0).minimum(white_level)
    return image ** (1 - event(0.15) * uniform(0, 0.5))


def _blur_volume(volume: Tensor, plane_positions: Tensor, axial_sigma: Tensor, lateral_sigma: Tensor) -> Tensor:
    """Return the blurred (scene, z, y, x) `volume` at `plane_positions`, which broadcast to (scene, plane, 1)."""
    positions = torch.arange(volume.shape[-1]).float()
    axial_kernel = torch.softmax(-0.5 * ((plane_positions - positions) / axial_sigma[:, 0]) ** 2, -1)
    lateral_kernel = torch.softmax(-0.5 * ((positions[:, None] - positions) / lateral_sigma) ** 2, -1)
    planes = (axial_kernel @ volume.flatten(2)).view_as(volume)
    return lateral_kernel @ planes @ lateral_kernel.mT
