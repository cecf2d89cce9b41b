"""Random changes to a training image that imitate other instruments."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from core.synthetic.sampling import Bounds, sample_log_uniform
from core.synthetic.texture import Texture
from core.utils.arrays import Floats, Pixels

_MIN_INTENSITY_RANGE = 1e-30


@dataclass(frozen=True, kw_only=True)
class AugmentationParameters:
    """The distributions of the changes. Blur, sharpening and the noise's correlation act within planes only."""

    illumination_scale_radii: Bounds = (0.7, 4)
    """The correlation length of uneven illumination, in radii of the lumen."""
    illumination_contrast: Bounds = (0, 0.2)
    """The standard deviation of the logarithm of the illumination."""
    gamma: Bounds = (0.6, 1.5)
    """The exponent of the tone curve."""
    blur_probability: float = 0.25
    """The probability of blurring the image."""
    blur_sigma_px: Bounds = (0, 1.2)
    """The standard deviation of that blur, which is drawn separately for y and x."""
    sharpening_probability: float = 0.25
    """The probability of applying an unsharp mask to an image that is not blurred."""
    sharpening_gain: Bounds = (0, 0.7)
    """The weight of the detail that the unsharp mask adds."""
    sharpening_sigma_px: Bounds = (1, 4)
    """The standard deviation of the unsharp mask's blur."""
    noise_sigma_px: Bounds = (0, 1)
    """The standard deviation of the blur that correlates the added noise, drawn separately for y and x."""
    sqrt_noise_level: Bounds = (0, 0.5)
    """The square root of the noise's standard deviation over the image's, so that weak noise is more frequent."""


DEFAULT_AUGMENTATION_PARAMETERS = AugmentationParameters()


def augment_image(
    image: Pixels,
    radius_px: float,
    rng: np.random.Generator,
    parameters: AugmentationParameters = DEFAULT_AUGMENTATION_PARAMETERS,
) -> Floats:
    """Change the illumination, tone curve, sharpness and noise of a (z, y, x) `image`.

    `radius_px` is the radius of the vessel's lumen. The result is float32, and lies roughly between 0 and 1.
    """
    values: Floats = np.nan_to_num(image.astype(np.float32))
    values = (values - values.min()) / max(float(np.ptp(values)), _MIN_INTENSITY_RANGE)

    scale_px = radius_px * sample_log_uniform(rng, *parameters.illumination_scale_radii)
    illumination = Texture(rng, values.shape, [scale_px] * 3)
    contrast = rng.uniform(*parameters.illumination_contrast)
    axis_coordinates = [np.arange(size, dtype=float) for size in values.shape]
    values *= np.exp(contrast * illumination.evaluate(*axis_coordinates))
    values **= sample_log_uniform(rng, *parameters.gamma)

    if rng.random() < parameters.blur_probability:
        values = _apply_random_blur(values, parameters.blur_sigma_px, rng)
    elif rng.random() < parameters.sharpening_probability:
        gain = rng.uniform(*parameters.sharpening_gain)
        sigma_px = rng.uniform(*parameters.sharpening_sigma_px)
        values += gain * (values - gaussian_filter(values, sigma_px, axes=(1, 2)))

    noise = _apply_random_blur(rng.standard_normal(values.shape, np.float32), parameters.noise_sigma_px, rng)
    noise_level = rng.uniform(*parameters.sqrt_noise_level) ** 2
    return values + noise * (values.std() * noise_level / noise.std())


def _apply_random_blur(values: Floats, sigma_px: Bounds, rng: np.random.Generator) -> Floats:
    sigma_y, sigma_x = rng.uniform(*sigma_px, size=2)
    return gaussian_filter(values, (0, sigma_y, sigma_x))
