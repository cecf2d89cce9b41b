"""Imaging a specimen: shadows, blur, haze, motion, attenuation with depth, photon noise and saturation."""

import numpy as np
from scipy.ndimage import gaussian_filter, shift, uniform_filter

from core.synthetic.parameters import PhantomParameters
from core.synthetic.rendering_parameters import RenderingParameters
from core.synthetic.sampling import sample_log_uniform
from core.utils.arrays import Floats, Pixels, Points

_MAX_GRAY_LEVEL = 255


def apply_optical_blur(
    dye: Floats, z_step_px: float, parameters: PhantomParameters, rendering: RenderingParameters
) -> None:
    """Blur the (z, y, x) volume `dye` in place. Its planes are `z_step_px` apart."""
    sigma_voxels = (parameters.blur_z_px / z_step_px, parameters.blur_px, parameters.blur_px)
    gaussian_filter(dye, sigma_voxels, output=dye, truncate=rendering.blur_truncation)


def apply_shadow(dye: Floats, interior_labels: Pixels, z_step_px: float, parameters: PhantomParameters) -> None:
    """Attenuate the (z, y, x) volume `dye` in place, by the depth of the labeled interiors above each voxel."""
    step_transmission = parameters.shadow_transmission ** (z_step_px / (2 * parameters.radius_px))
    dye *= np.float32(step_transmission) ** np.cumsum(interior_labels > 0, axis=0, dtype=np.float32)


def add_haze(
    intensity: Floats, parameters: PhantomParameters, rng: np.random.Generator, rendering: RenderingParameters
) -> None:
    """Add out-of-focus light to the (z, y, x) volume `intensity` in place. An even region keeps its level."""
    width_px = sample_log_uniform(rng, *rendering.haze_width_px)
    # The light spreads twice as far along z. Odd sizes keep the filter centered.
    sizes = [2 * round(size / 2) + 1 for size in (2 * width_px / parameters.z_step_px, width_px, width_px)]
    intensity += parameters.haze_level * uniform_filter(uniform_filter(intensity, sizes), sizes)
    intensity /= 1 + parameters.haze_level


def apply_jitter(intensity: Floats, parameters: PhantomParameters, rng: np.random.Generator) -> Points:
    """Shift each plane of the (z, y, x) volume `intensity` in place, and return the (z,) shifts as x + iy."""
    shifts_px = rng.normal(0, parameters.jitter_px, (len(intensity), 2))
    for plane, shift_px in zip(intensity, shifts_px, strict=True):
        plane[:] = shift(plane, shift_px, order=1, mode="nearest")
    return shifts_px[:, 1] + 1j * shifts_px[:, 0]


def simulate_detector(
    intensity: Floats, parameters: PhantomParameters, rng: np.random.Generator, rendering: RenderingParameters
) -> Pixels:
    """Return a noisy 8-bit image of the (z, y, x) volume `intensity`, in which the wall is about 1."""
    image = np.empty(intensity.shape, np.uint8)
    read_noise_photons = rng.uniform(*rendering.read_noise_photons)
    offset = rng.uniform(*rendering.detector_offset)
    # Stray light that is much brighter than the attenuated wall would make the deep planes unsolvable.
    stray_light_level = parameters.stray_light_level * parameters.deep_transmission**0.5
    gain = parameters.saturation / (1 + stray_light_level) / parameters.photon_count
    if parameters.black_level:
        # The stray light is subtracted too, so that the background is mostly zero.
        offset = -gain * parameters.photon_count * (stray_light_level + parameters.black_level)
    transmissions = parameters.deep_transmission ** np.linspace(0, 1, len(intensity))
    for z, transmission in enumerate(transmissions):
        mean_counts = parameters.photon_count * (transmission * np.maximum(intensity[z], 0) + stray_light_level)
        counts = rng.poisson(mean_counts).astype(np.float32)
        counts += read_noise_photons * rng.standard_normal(counts.shape, dtype=np.float32)
        signal = np.clip(offset + gain * counts, 0, 1) ** parameters.gamma
        if parameters.denoise_px:
            signal = gaussian_filter(signal, parameters.denoise_px)
        image[z] = np.rint(_MAX_GRAY_LEVEL * signal)
    if parameters.hot_pixel_fraction:
        indices = rng.integers(image.size, size=round(parameters.hot_pixel_fraction * image.size))
        image.flat[indices] = _MAX_GRAY_LEVEL * rng.uniform(*rendering.hot_pixel_level, len(indices))
    return image
