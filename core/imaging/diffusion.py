"""Vessel-enhancing diffusion (Manniesing, Viergever and Niessen 2006).

Where the Hessian shows a bright tube, the image is smoothed only along the tube. Elsewhere, diffusion is isotropic.
"""

from dataclasses import replace
from itertools import pairwise, product
from math import ceil, pi, sqrt

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from core.imaging.diffusion_parameters import DEFAULT_DIFFUSION_PARAMETERS, DiffusionParameters
from core.imaging.vesselness import compute_vesselness
from core.imaging.volume import VolumeView
from core.utils.arrays import Floats, Triple
from core.utils.parallel import map_parallel
from core.utils.progress import Progress, ignore_progress

DIFFUSION_RADIUS_PX = 14
"""With the default parameters, voxels beyond this distance have a negligible effect on the result."""


def diffuse_volume(
    volume: VolumeView,
    progress: Progress = ignore_progress,
    parameters: DiffusionParameters = DEFAULT_DIFFUSION_PARAMETERS,
    *,
    contrast: float | None = None,
) -> VolumeView:
    """Return `volume` with a diffused float32 image, on the same intensity scale.

    Overlapping tiles are diffused separately, which limits the working memory and lets them run in parallel.
    `contrast` is the intensity range that edges are judged against. By default it is estimated from `volume`.
    """
    contrast = contrast or estimate_contrast(volume, parameters)
    diffused = np.empty(volume.shape, np.float32)
    margins = np.ceil(parameters.tile_margin_px / volume.spacing).astype(int).tolist()
    tiles = _split_into_tiles(volume.shape, parameters.max_tile_shape)

    def process_tile(tile: tuple[slice, ...]) -> None:
        extended_tile = []
        interior = []
        for span, margin in zip(tile, margins, strict=True):
            start = max(0, span.start - margin)
            extended_tile.append(slice(start, span.stop + margin))
            interior.append(slice(span.start - start, span.stop - start))
        block = volume.read_block(*extended_tile).numpy() / contrast
        diffused[tile] = contrast * diffuse_tile(block, tuple(volume.spacing), parameters)[*interior]

    progress(0, "Diffusing")
    for completed_count, _ in enumerate(map_parallel(process_tile, tiles), 1):
        progress(completed_count / len(tiles), "Diffusing")
    return replace(volume, image=np.moveaxis(diffused, 0, volume.axis))


def estimate_contrast(volume: VolumeView, parameters: DiffusionParameters = DEFAULT_DIFFUSION_PARAMETERS) -> float:
    """Return the intensity range of a subset of the planes, or 1 if that range is 0."""
    plane_stride = len(volume) // parameters.contrast_plane_count + 1
    planes = volume.read_block(slice(None, None, plane_stride)).numpy()
    return float(np.ptp(np.percentile(planes, parameters.contrast_percentiles))) or 1.0


def _split_into_tiles(shape: tuple[int, ...], max_tile_shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """Partition an array of `shape` into tiles of almost equal size."""
    spans_by_axis = []
    for size, max_size in zip(shape, max_tile_shape, strict=True):
        boundaries = np.linspace(0, size, ceil(size / max_size) + 1).astype(int).tolist()
        spans_by_axis.append([slice(start, stop) for start, stop in pairwise(boundaries)])
    return list(product(*spans_by_axis))


def diffuse_tile(
    tile: Floats, spacing_px: Triple, parameters: DiffusionParameters = DEFAULT_DIFFUSION_PARAMETERS
) -> Floats:
    """Return a diffused copy of the 3D `tile`, whose intensities span about 0 to 1. No flux crosses its boundary."""
    image = torch.tensor(tile, dtype=torch.float32)
    vesselness, direction = _compute_multiscale_vesselness(image, spacing_px, parameters)

    # The diffusion tensor has the eigenvalue `axial` along the tube, and `radial` on the other two axes.
    # With `direction` scaled as below, it equals radial * I + outer(direction, direction).
    strength = vesselness ** (1 / parameters.sensitivity)
    axial = 1 + (parameters.axial_diffusivity - 1) * strength
    radial = 1 + (parameters.radial_diffusivity - 1) * strength
    direction *= (axial - radial).sqrt()

    axes = [axis for axis in range(3) if tile.shape[axis] > 1]
    face_conductances = {axis: _average_neighbors(radial, axis) / spacing_px[axis] ** 2 for axis in axes}
    for time_step in _compute_time_steps([spacing_px[axis] for axis in axes], parameters):
        axial_derivative = torch.zeros_like(image)
        for axis in axes:
            axial_derivative.addcmul_(direction[axis], _compute_derivative(image, axis, spacing_px))
        fluxes = {}
        for axis in axes:
            axial_flux = _average_neighbors(axial_derivative * direction[axis], axis).div_(spacing_px[axis])
            fluxes[axis] = axial_flux.addcmul_(face_conductances[axis], image.diff(dim=axis))
        for axis, flux in fluxes.items():
            image.narrow(axis, 0, flux.shape[axis]).add_(flux, alpha=time_step)
            image.narrow(axis, 1, flux.shape[axis]).sub_(flux, alpha=time_step)
    return image.numpy()


def _compute_multiscale_vesselness(
    image: Tensor, spacing_px: Triple, parameters: DiffusionParameters
) -> tuple[Tensor, Tensor]:
    """Return each voxel's largest vesselness over all scales, and the (3, ...) tube direction at that scale."""
    max_vesselness = torch.zeros(image.shape)
    best_direction = torch.zeros(3, *image.shape)
    chunk_plane_count = parameters.vesselness_chunk_voxel_count // image[0].numel() + 1
    for scale_px in parameters.scales_px:
        blurred = _blur_image(image, np.divide(scale_px, spacing_px)).mul_(scale_px**2)
        gradient = [_compute_derivative(blurred, axis, spacing_px) for axis in range(3)]
        hessian = {(i, j): _compute_derivative(gradient[i], j, spacing_px) for i in range(3) for j in range(i, 3)}
        for start in range(0, len(image), chunk_plane_count):
            chunk = slice(start, start + chunk_plane_count)
            chunk_hessian = {key: entry[chunk] for key, entry in hessian.items()}
            vesselness, direction = compute_vesselness(chunk_hessian, parameters)
            best_direction[:, chunk].lerp_(direction, (vesselness > max_vesselness[chunk]).float())
            max_vesselness[chunk].clamp_(min=vesselness)
    return max_vesselness, best_direction


def _compute_time_steps(spacings_px: list[float], parameters: DiffusionParameters) -> list[float]:
    """Return the time steps of fast explicit diffusion (Grewenig, Weickert and Bruhn 2010).

    `spacings_px` has an entry for each axis that is diffused. Some steps far exceed the stability limit, and the
    others of their cycle compensate. This halves the number of steps.
    """
    inverse_square_sum = sum(spacing**-2 for spacing in spacings_px) or 1
    stable_step = parameters.stability_factor / (4 + parameters.axial_diffusivity) / inverse_square_sum
    step_count = ceil((sqrt(1 + 12 * parameters.total_time_px2 / parameters.cycle_count / stable_step) - 1) / 2)
    weights = np.cos(pi * (2 * np.arange(step_count) + 1) / (4 * step_count + 2)) ** -2
    cycle_steps = weights * parameters.total_time_px2 / parameters.cycle_count / weights.sum()
    return parameters.cycle_count * cycle_steps.tolist()


def _blur_image(image: Tensor, sigmas: Floats) -> Tensor:
    """Apply a Gaussian with `sigmas` in voxels, as matrix products. On a tile, that is many times faster."""
    plane_filter, row_filter, column_filter = (
        torch.from_numpy(gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=0))
        for size, sigma in zip(image.shape, sigmas, strict=True)
    )
    return row_filter @ (plane_filter @ image.flatten(1)).view(image.shape) @ column_filter.T


def _average_neighbors(values: Tensor, axis: int) -> Tensor:
    """Return the mean of each pair of adjacent `values` along `axis`, which becomes shorter by 1."""
    face_count = values.shape[axis] - 1
    return torch.lerp(values.narrow(axis, 0, face_count), values.narrow(axis, 1, face_count), 0.5)


def _compute_derivative(values: Tensor, axis: int, spacing_px: Triple) -> Tensor:
    """Return the central differences of `values` along `axis`, per px, with the edge values replicated."""
    size = values.shape[axis]
    derivative = torch.empty_like(values)
    if size > 2:
        interior = derivative.narrow(axis, 1, size - 2)
        torch.sub(values.narrow(axis, 2, size - 2), values.narrow(axis, 0, size - 2), out=interior)
    for index in (0, size - 1):
        previous_values = values.select(axis, max(index - 1, 0))
        next_values = values.select(axis, min(index + 1, size - 1))
        derivative.select(axis, index).copy_(next_values - previous_values)
    return derivative.mul_(0.5 / spacing_px[axis])
