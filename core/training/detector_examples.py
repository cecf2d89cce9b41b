"""The detector's training examples and its loss."""

from dataclasses import dataclass
from math import log
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, binary_cross_entropy_with_logits

from core.nn.detector import (
    AXIS_STRIDE,
    TENSOR_COLUMNS,
    TENSOR_ROWS,
    THICKNESS_OFFSET_RADII,
    AxisMaps,
    Detector,
    normalize_input,
)

_SPATIAL_AXES = (1, 2, 3, 4)


@dataclass(frozen=True, kw_only=True)
class DetectorLossParameters:
    """The targets and the weights of the loss terms. Lengths are in cells."""

    core_radii: float = 0.6
    """The radius of a lumen's core, relative to the lumen's."""
    min_core_radius: float = 1.6
    """With this, even the thinnest vessel's core contains a connected chain of positions of the axis maps."""
    max_radius: float = 15
    """Inside a wider lumen there is no target, since the network may not see its wall."""
    offset_weight: float = 2.5
    """The factor of the offset's error, which is relative to the radius."""
    mask_smoothing: float = 40
    """It is added to the counts that normalize a mask's loss, so that a few cells do not dominate a batch."""
    regression_smoothing: float = 15
    """The same for the errors of the axis maps."""


DEFAULT_DETECTOR_LOSS_PARAMETERS = DetectorLossParameters()


class DetectorExamples(NamedTuple):
    """Each field is (example, channel, z, y, x)."""

    image: Tensor
    valid: Tensor
    """1 in the stack, and 0 outside."""
    lumen: Tensor
    """The fraction of each cell that lies in a lumen."""
    is_labeled: Tensor
    """1 where the targets are known, and otherwise 0."""
    axis_channels: Tensor
    """From `compute_axis_targets`."""


def compute_axis_targets(
    *,
    offset: Tensor,
    tangent: Tensor,
    relative_distance: Tensor,
    radius: Tensor,
    thickness: Tensor,
    has_bright_lumen: Tensor,
    parameters: DetectorLossParameters = DEFAULT_DETECTOR_LOSS_PARAMETERS,
) -> Tensor:
    """Return the channels of `AxisMaps`, from (example, z, y, x) fields at their resolution. Vectors have a last axis.

    `relative_distance` is 0 on the axis and 1 on the inner border. The other arguments are as in `AxisMaps`.
    """
    core_radius = (parameters.core_radii * radius).clamp(min=parameters.min_core_radius)
    core = (0.5 + core_radius - relative_distance * radius).clamp(0, 1)
    orientation = tangent[..., TENSOR_ROWS] * tangent[..., TENSOR_COLUMNS]
    log_thickness = (thickness / radius + THICKNESS_OFFSET_RADII).log()
    scalars = torch.stack([radius.log(), log_thickness, has_bright_lumen.expand_as(radius)], -1)
    return torch.cat([core[..., None], offset, orientation, scalars], -1).movedim(-1, 1)


def compute_detector_loss(
    network: Detector, batch: DetectorExamples, parameters: DetectorLossParameters = DEFAULT_DETECTOR_LOSS_PARAMETERS
) -> Tensor:
    """Return the scalar loss. Each side of `batch` must be a multiple of `STRIDE`."""
    lumen_logits, predicted = network(normalize_input(batch.image, batch.valid))
    target = AxisMaps.from_channels(batch.axis_channels)
    is_too_wide = (target.log_radius > log(parameters.max_radius)).float()
    is_known = batch.valid * batch.is_labeled
    is_axis_known = (avg_pool3d(is_known, AXIS_STRIDE) > 0) * (1 - is_too_wide * target.core)
    is_in_wide_lumen = is_too_wide * avg_pool3d(is_known * batch.lumen, AXIS_STRIDE)
    for axis in (2, 3, 4):
        is_too_wide = is_too_wide.repeat_interleave(AXIS_STRIDE, axis)
    is_known = is_known * (1 - is_too_wide * batch.lumen)
    # Both masks count in positions of the axis maps.
    loss = _compute_mask_loss(lumen_logits, batch.lumen, is_known / AXIS_STRIDE**3, parameters)
    loss = loss + _compute_mask_loss(predicted.core, target.core, is_axis_known, parameters)

    # Positions around the core may be taken for it, so they need the right offset too.
    weights = target.core + 0.25 * avg_pool3d(batch.lumen, AXIS_STRIDE)
    weights = weights * is_axis_known * (target.log_radius < log(parameters.max_radius))
    radius = target.log_radius.exp().clamp(min=parameters.min_core_radius)
    errors = parameters.offset_weight * (predicted.offset - target.offset).norm(dim=1, keepdim=True) / radius
    errors = errors + (predicted.orientation - target.orientation).norm(dim=1, keepdim=True) * 2
    errors = errors + (predicted.log_radius - target.log_radius).abs()
    errors = errors + (predicted.log_thickness - target.log_thickness).abs() / 4
    polarity_loss = binary_cross_entropy_with_logits(predicted.bright_lumen, target.bright_lumen, reduction="none")
    errors = errors + polarity_loss / 2
    # Each unit of length counts about equally, whatever the radius.
    weights = weights / radius
    total_weights = weights.sum(_SPATIAL_AXES) + parameters.regression_smoothing
    loss = loss + (errors * weights).sum(_SPATIAL_AXES) / total_weights

    # A search drops votes for a wide vessel, so the network must not take a part of one for a thinner vessel.
    shortfalls = (log(parameters.max_radius) - predicted.log_radius).clamp(min=0) * is_in_wide_lumen
    wide_count = is_in_wide_lumen.sum(_SPATIAL_AXES) + parameters.mask_smoothing
    return (loss + shortfalls.sum(_SPATIAL_AXES) / wide_count).mean()


def _compute_mask_loss(logits: Tensor, target: Tensor, weights: Tensor, parameters: DetectorLossParameters) -> Tensor:
    """Return the (example,) cross-entropy plus the Dice loss."""
    cross_entropy = binary_cross_entropy_with_logits(logits, target, weights, reduction="none").sum(_SPATIAL_AXES)
    true_count = (target * weights).sum(_SPATIAL_AXES)
    normalizer = true_count + 0.03 * weights.sum(_SPATIAL_AXES) + parameters.mask_smoothing
    probability = logits.sigmoid() * weights
    intersection = (probability * target).sum(_SPATIAL_AXES)
    total = (probability * probability + target * target * weights).sum(_SPATIAL_AXES)
    dice = (2 * intersection + parameters.mask_smoothing) / (total + parameters.mask_smoothing)
    return cross_entropy / normalizer + 1 - dice
