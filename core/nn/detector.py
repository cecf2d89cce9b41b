"""The detector: a small 3D U-Net that finds lumens and their axes in one level of an image pyramid.

Lengths are in cells, the voxels of that level. The constants in this module define the network's input and output.
Changing one invalidates every trained checkpoint.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, override

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool3d, interpolate, pad, relu

from core.nn.network import Network, check_hyperparameter, use_reduced_precision

STRIDE = 16
"""Each side of the network's input is a multiple of this."""
AXIS_STRIDE = 2
"""`AxisMaps` have one value for this many cells along each side."""
THICKNESS_OFFSET_RADII = 0.1
"""It is added to the thickness, so that a wall of zero has a logarithm."""
TENSOR_ROWS = [0, 1, 2, 0, 0, 1]
TENSOR_COLUMNS = [0, 1, 2, 1, 2, 2]
"""With `TENSOR_ROWS`, the six distinct entries of a symmetric 3 × 3 matrix."""
_AXIS_CHANNEL_COUNTS = (1, 3, 6, 1, 1, 1)
_INPUT_CHANNEL_COUNT = 4
_STATISTICS_STRIDE = 4
_WINDOW_SIZES = (3, 9)
"""The sides of the windows in which the contrast is normalized, in multiples of `_STATISTICS_STRIDE`."""
_MIN_RELATIVE_VARIANCE = 0.003
"""It is added to a window's variance, relative to the whole input's, so that empty regions are not amplified."""
_MAX_CHANNEL_COUNT = 256
_MAX_DEPTH = 8


class AxisMaps(NamedTuple):
    """What each position says about the nearest axis. Each field is (example, channel, z, y, x)."""

    core: Tensor
    """The logit that the position lies in the central part of a lumen. In a target, it is the probability."""
    offset: Tensor
    """The vector to the axis, as z, y and x."""
    orientation: Tensor
    """The outer product of the unit tangent with itself, at `TENSOR_ROWS` and `TENSOR_COLUMNS`."""
    log_radius: Tensor
    """Of the circle with the lumen's area."""
    log_thickness: Tensor
    """Of the wall, in radii, plus `THICKNESS_OFFSET_RADII`."""
    bright_lumen: Tensor
    """The logit that the lumen is brighter than its wall. In a target, it is the probability."""

    @classmethod
    def from_channels(cls, channels: Tensor) -> Self:
        return cls(*channels.split(list(_AXIS_CHANNEL_COUNTS), 1))


def normalize_input(image: Tensor, valid: Tensor) -> Tensor:
    """Return the network's input for the (example, 1, z, y, x) `image`. `valid` is 1 in the stack, and 0 outside.

    It does not depend on the scale or the offset of the intensities. Each side is padded at its end.
    """
    padding = [side for size in reversed(image.shape[2:]) for side in (0, -size % STRIDE)]
    image = pad(image, padding)
    valid = pad(valid, padding)
    axes = (2, 3, 4)
    cell_count = valid.sum(axes, keepdim=True).clamp(min=1)
    image = (image - (image * valid).sum(axes, keepdim=True) / cell_count) * valid
    image = image / image.abs().amax(axes, keepdim=True).clamp(min=1e-30)
    image = image / (image.square().sum(axes, keepdim=True) / cell_count + 1e-12).sqrt()

    moments = avg_pool3d(torch.cat([valid, image, image.square()], 1), _STATISTICS_STRIDE)
    local_means = moments[:, 1:2] / moments[:, :1].clamp(min=1e-6)
    dark_level = local_means.amin(axes, keepdim=True)
    channels = [image - dark_level]
    for window_size in _WINDOW_SIZES:
        weight, total, square_total = _sum_windows(moments, window_size).split(1, 1)
        mean = total / weight.clamp(min=1e-6)
        variance = (square_total / weight.clamp(min=1e-6) - mean.square()).clamp(min=0)
        statistics = torch.cat([mean, (variance + _MIN_RELATIVE_VARIANCE).sqrt()], 1)
        mean, deviation = interpolate(statistics, scale_factor=_STATISTICS_STRIDE, mode="trilinear").split(1, 1)
        channels.append((image - mean) / deviation)
    return torch.cat([torch.cat(channels, 1).asinh() * valid, valid], 1)


def _sum_windows(values: Tensor, window_size: int) -> Tensor:
    """Return the sums of (..., z, y, x) `values` in cubes of `window_size`, with zeros beyond the faces."""
    for _ in range(3):
        indices = torch.arange(values.shape[-1], device=values.device)
        is_in_window = (indices[:, None] - indices).abs() <= window_size // 2
        values = (values @ is_in_window.to(values)).movedim(-1, -3)
    return values


class Detector(Network):
    """All convolutions work at half the input's resolution or less."""

    architecture = "detector"

    def __init__(self, widths: Sequence[int] = (24, 48, 80, 112), depths: Sequence[int] = (1, 1, 3, 2)) -> None:
        """`widths` and `depths` hold the numbers of channels and of residual blocks of four levels, finest first."""
        super().__init__()
        self._config = {"widths": tuple(widths), "depths": tuple(depths)}
        self.stem = nn.Conv3d(_INPUT_CHANNEL_COUNT, widths[0], 4, stride=2, padding=1)
        self.downsamplers = nn.ModuleList(
            nn.Conv3d(fine, coarse, 3, stride=2, padding=1) for fine, coarse in pairwise(widths)
        )
        self.encoders = nn.ModuleList(
            nn.ModuleList(nn.Conv3d(width, width, 3, padding=1) for _ in range(depth))
            for width, depth in zip(widths, depths, strict=True)
        )
        self.upsamplers = nn.ModuleList(nn.Conv3d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(nn.Conv3d(width, width, 3, padding=1) for width in widths[:-1])
        self.mixer = nn.Conv3d(widths[0], 2 * widths[0], 1)
        self.head = nn.Conv3d(2 * widths[0], AXIS_STRIDE**3 + sum(_AXIS_CHANNEL_COUNTS), 1)
        # Few cells lie in a lumen or its core.
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[: AXIS_STRIDE**3 + 1], -3)
        self.to(memory_format=torch.channels_last_3d)

    @classmethod
    @override
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if 2 ** len(config["widths"]) != STRIDE:
            raise ValueError(f"widths is {config['widths']}, but must have 4 entries")
        widths = [check_hyperparameter("widths", width, _MAX_CHANNEL_COUNT) for width in config["widths"]]
        depths = [check_hyperparameter("depths", depth, _MAX_DEPTH) for depth in config["depths"]]
        return cls(widths, depths)

    @override
    def get_config(self) -> dict[str, Any]:
        return dict(self._config)

    @override
    def get_layers(self) -> dict[str, nn.Module]:
        return {
            "stem": self.stem,
            "down": self.downsamplers,
            "encode": self.encoders,
            "up": self.upsamplers,
            "decode": self.decoders,
            "mix": self.mixer,
            "head": self.head,
        }

    def forward(self, x: Tensor) -> tuple[Tensor, AxisMaps]:
        """Map the result of `normalize_input` to the (example, 1, z, y, x) logits of the lumen, and the axis maps."""
        with use_reduced_precision(x.device):
            skips = []
            downsamplers = [self.stem, *self.downsamplers]
            for downsample, blocks in zip(downsamplers, self.encoders.children(), strict=True):
                x = relu(downsample(x.contiguous(memory_format=torch.channels_last_3d)), inplace=True)
                for block in blocks.children():
                    x = x + relu(block(x), inplace=True)
                skips.append(x)
            skips.pop()
            for upsample, decode in zip(reversed(self.upsamplers), reversed(self.decoders), strict=True):
                x = skips.pop() + _repeat_cells(upsample(x))
                x = relu(decode(x), inplace=True)
            output = self.head(relu(self.mixer(x), inplace=True)).float()
        subcells, axis_channels = output.tensor_split([AXIS_STRIDE**3], 1)
        lumen = subcells.unflatten(1, [AXIS_STRIDE] * 3).permute(0, 4, 1, 5, 2, 6, 3)
        lumen = lumen.reshape(len(output), 1, *(AXIS_STRIDE * size for size in output.shape[2:]))
        return lumen, AxisMaps.from_channels(axis_channels)


def _repeat_cells(x: Tensor) -> Tensor:
    """Double each side of (example, channel, z, y, x) `x`. Unlike `interpolate`, this keeps channels last on CUDA."""
    example_count, channel_count, depth, height, width = x.shape
    cells = x.movedim(1, -1)[:, :, None, :, None, :, None].expand(-1, -1, 2, -1, 2, -1, 2, -1)
    return cells.reshape(example_count, 2 * depth, 2 * height, 2 * width, channel_count).movedim(-1, 1)
