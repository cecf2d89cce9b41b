"""The smooth vesselness filter of Manniesing, Viergever and Niessen (2006), which responds to bright tubes."""

from math import pi

import torch
from torch import Tensor

from core.imaging.diffusion_parameters import DEFAULT_DIFFUSION_PARAMETERS, DiffusionParameters

type Hessian = dict[tuple[int, int], Tensor]
"""The upper triangle of a symmetric 3 × 3 matrix per voxel, keyed by (row, column). The axes are z, y and x."""

_MAX_EXPONENT = 30


def compute_vesselness(
    hessian: Hessian, parameters: DiffusionParameters = DEFAULT_DIFFUSION_PARAMETERS
) -> tuple[Tensor, Tensor]:
    """Return the (...) vesselness of `hessian`, from 0 to 1, and the (3, ...) unit vector along the tube.

    The eigenvalues are computed in closed form, which is many times faster than a general solver.
    """
    zz, zy, zx, yy, yx, xx = (hessian[key] for key in sorted(hessian))
    zy_squared = zy * zy
    zx_squared = zx * zx
    yx_squared = yx * yx

    # The trigonometric solution of the characteristic cubic applies to the traceless matrix H - mean * I.
    mean = (zz + yy + xx) / 3
    zz, yy, xx = (entry - mean for entry in (zz, yy, xx))
    variance = ((zz * zz + yy * yy + xx * xx) / 6 + (zy_squared + zx_squared + yx_squared) / 3).clamp_(min=1e-18)
    determinant = zz * (yy * xx - yx_squared) - zy_squared * xx - zx_squared * yy + 2 * zy * zx * yx
    amplitude = 2 * variance.sqrt()
    angle = (determinant / (variance * amplitude)).clamp_(-1, 1).acos_() / 3
    largest_offset = amplitude * angle.cos()
    largest = mean + largest_offset
    smallest = mean + amplitude * (angle + 2 * pi / 3).cos_()
    middle = 3 * mean - largest - smallest
    squared_norm = 3 * mean * mean + 6 * variance
    vesselness = _score_eigenvalues(largest, middle, smallest, squared_norm, parameters)

    # Each column of the adjugate of H - largest * I is a multiple of the eigenvector. The longest is the most accurate.
    zz, yy, xx = (entry - largest_offset for entry in (zz, yy, xx))
    adjugate_zz = yy * xx - yx_squared
    adjugate_yy = zz * xx - zx_squared
    adjugate_xx = zz * yy - zy_squared
    adjugate_zy = zx * yx - zy * xx
    adjugate_zx = zy * yx - zx * yy
    adjugate_yx = zy * zx - zz * yx
    is_y_longer = adjugate_yy > adjugate_xx
    is_z_longest = adjugate_zz > torch.maximum(adjugate_yy, adjugate_xx)
    # With a weight of 0 or 1, `lerp_` selects one of its operands in place.
    direction = torch.stack([adjugate_zx, adjugate_yx, adjugate_xx])
    direction.lerp_(torch.stack([adjugate_zy, adjugate_yy, adjugate_yx]), is_y_longer.to(direction))
    direction.lerp_(torch.stack([adjugate_zz, adjugate_zy, adjugate_zx]), is_z_longest.to(direction))
    inverse_length = (direction * direction).sum(0).clamp_(min=1e-36).rsqrt_()
    return vesselness, direction * inverse_length


def _score_eigenvalues(
    largest: Tensor, middle: Tensor, smallest: Tensor, squared_norm: Tensor, parameters: DiffusionParameters
) -> Tensor:
    """Return the vesselness of three eigenvalues, ordered by signed value, whose squares sum to `squared_norm`."""
    # In a bright tube, the two eigenvalues of greatest magnitude are negative.
    tube_mask = (largest.abs() <= -middle) & (middle < 0)
    plate_term = 1 - _compute_decay((middle / smallest).square_() / (2 * parameters.alpha**2))
    structure_term = 1 - _compute_decay(squared_norm / (2 * parameters.gamma**2))
    blob_exponent = largest * largest / (2 * parameters.beta**2)
    smoothness_exponent = 2 * parameters.smoothness_constant**2 / smallest.abs()
    radial_product = (middle * smallest).abs_().clamp_(min=1e-30)
    blob_term = _compute_decay((blob_exponent + smoothness_exponent) / radial_product)
    return (plate_term * structure_term * blob_term).nan_to_num_() * tube_mask


def _compute_decay(exponents: Tensor) -> Tensor:
    """Overwrite `exponents` with exp(-exponents), clamped because underflowing results are many times slower."""
    return exponents.clamp_(max=_MAX_EXPONENT).neg_().exp_()
