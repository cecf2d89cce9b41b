"""Deformations of a tube's sections: a collapsed lumen, a folded lining, and a stenosis or an aneurysm."""

import numpy as np

from core.synthetic.parameters import PhantomParameters
from core.synthetic.sampling import sample_log_uniform
from core.synthetic.texture import sample_tube_texture
from core.utils.arrays import Floats

_MIN_HALF_WIDTH_PX = 1
_MIN_FOLD_WIDTH_PX = 2.5
_SLIT_ITERATION_COUNT = 5


def sample_collapsed_radii(
    parameters: PhantomParameters, rng: np.random.Generator, radii_px: Floats, thickness_px: Floats, angles: Floats
) -> tuple[Floats, Floats]:
    """Return the inner and the outer (section, angle) radii of a stadium with the area of each section of `radii_px`.

    The lumen's length is `collapse_ratio` times its width. `thickness_px` is measured along the normal.
    """
    ratio = parameters.collapse_ratio
    areas = np.pi * (radii_px**2).mean(1, keepdims=True)
    half_width_px = np.maximum(np.sqrt(areas / (np.pi + 4 * (ratio - 1))), _MIN_HALF_WIDTH_PX)
    straight_px = (ratio - 1) * half_width_px
    # Half of the vessels lie flat, as under a cover slip.
    relative_angles = angles - (rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.normal(0, 0.1))
    # A slit narrows towards its ends, and one end may be wider than the other.
    narrowing = max(0, rng.uniform(-0.5, 0.6))
    asymmetry = rng.uniform(-0.25, 0.25)
    cosine = np.cos(relative_angles)

    def compute_border_radii(offset_px: Floats) -> Floats:
        # The width depends on the position along the slit, which depends on the radius: a damped fixed-point iteration.
        radii = _compute_stadium_radii(straight_px, half_width_px + offset_px, relative_angles)
        for _ in range(_SLIT_ITERATION_COUNT):
            fractions = np.clip(radii * cosine, -straight_px, straight_px) / (straight_px + half_width_px)
            widths_px = half_width_px * (1 - narrowing * fractions**2) * (1 + asymmetry * fractions)
            radii = (radii + _compute_stadium_radii(straight_px, widths_px + offset_px, relative_angles)) / 2
        return radii

    return compute_border_radii(np.zeros_like(thickness_px)), compute_border_radii(thickness_px)


def _compute_stadium_radii(straight_px: Floats, half_width_px: Floats, angles: Floats) -> Floats:
    """Return the radii of the points at `half_width_px` from a line segment of half-length `straight_px`."""
    sine = np.maximum(abs(np.sin(angles)), 1e-9)
    cosine = abs(np.cos(angles))
    cap_radii = straight_px * cosine + np.sqrt(np.maximum(half_width_px**2 - (straight_px * sine) ** 2, 0))
    return np.where(straight_px * sine > half_width_px * cosine, half_width_px / sine, cap_radii)


def sample_fold_factors(
    parameters: PhantomParameters, rng: np.random.Generator, positions_px: Floats, angles: Floats
) -> Floats:
    """Return the (section, angle) factors, from 1 - `fold_depth` to 1, by which folds reduce the lumen's radius."""
    radius_px = parameters.radius_px
    width_px = max(_MIN_FOLD_WIDTH_PX, radius_px * sample_log_uniform(rng, 0.15, 0.6))
    harmonics = np.arange(int(4 * radius_px / width_px) + 3)
    weights = np.sqrt(harmonics) * np.exp(-((harmonics * width_px / radius_px / 2) ** 2))
    noise = sample_tube_texture(rng, positions_px, angles, width_px * sample_log_uniform(rng, 1, 6), weights)
    # Either rounded folds with sharp creases between them, or separate bulges.
    is_creased = rng.random() < 0.5
    heights = abs(noise) if is_creased else np.logaddexp(0, 4 * (noise - rng.uniform(-0.7, 1))) / 4
    return 1 - parameters.fold_depth * np.tanh(0.8 * heights)


def sample_dilation(
    parameters: PhantomParameters, rng: np.random.Generator, positions_px: Floats
) -> tuple[Floats, Floats]:
    """Return the (section,) factors of the radius around an aneurysm or a stenosis, and those of the thickness.

    The wall is oblique to the sections on the slopes, so it is thicker within them.
    """
    half_length_px = parameters.radius_px * rng.uniform(0.6, 1.6)
    offsets = (positions_px - positions_px.mean()) / half_length_px + rng.uniform(-1.2, 1.2)
    log_factors = np.log(parameters.dilation_ratio) * np.exp(-(offsets**2))
    radius_factors = np.exp(log_factors)
    slopes = 2 * offsets * log_factors * radius_factors * parameters.radius_px / half_length_px
    return radius_factors, np.hypot(1, slopes)
