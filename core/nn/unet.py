"""The small 2D U-Net that both networks of the default method are instances of."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self, override

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from core.nn.network import Network, check_hyperparameter, use_reduced_precision

_MAX_CHANNEL_COUNT = 512
_MAX_LEVEL_COUNT = 8
_MAX_DEPTH = 16


class UNet(Network):
    """The height and width of the input must be multiples of `stride`."""

    architecture = "unet"

    def __init__(
        self, input_count: int, widths: Sequence[int], output_count: int, *, depth: int, summary: bool
    ) -> None:
        """`widths` holds the channel count of each level, finest first.

        The coarsest level has `depth` residual blocks. With `summary`, each row in them also receives the mean of all
        rows.
        """
        super().__init__()
        self._config = {
            "inputs": input_count,
            "widths": tuple(widths),
            "outputs": output_count,
            "depth": depth,
            "row_summary": summary,
        }
        self.stride: int = 2 ** (len(widths) - 1)
        bottleneck_width = widths[-1]
        summary_count = depth if summary else 0
        self.stem = nn.Conv2d(input_count, widths[0], 3, padding=1)
        self.downsamplers = nn.ModuleList(
            nn.Conv2d(fine, coarse, 3, stride=2, padding=1) for fine, coarse in pairwise(widths)
        )
        self.encoders = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[1:])
        self.row_summaries = nn.ModuleList(
            nn.Conv2d(bottleneck_width, bottleneck_width, (1, 3), padding=(0, 1)) for _ in range(summary_count)
        )
        self.bottleneck = nn.ModuleList(
            nn.Conv2d(bottleneck_width, bottleneck_width, 3, padding=1) for _ in range(depth)
        )
        self.upsamplers = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.decoders = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], output_count, 3, padding=1)
        self.to(memory_format=torch.channels_last)

    @classmethod
    @override
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        check_hyperparameter("the number of widths", len(config["widths"]), _MAX_LEVEL_COUNT)
        return cls(
            check_hyperparameter("inputs", config["inputs"], _MAX_CHANNEL_COUNT),
            [check_hyperparameter("widths", width, _MAX_CHANNEL_COUNT) for width in config["widths"]],
            check_hyperparameter("outputs", config["outputs"], _MAX_CHANNEL_COUNT),
            depth=check_hyperparameter("depth", config["depth"], _MAX_DEPTH),
            summary=bool(config["row_summary"]),
        )

    @override
    def get_config(self) -> dict[str, Any]:
        return dict(self._config)

    @override
    def get_layers(self) -> dict[str, nn.Module]:
        return {
            "first": self.stem,
            "down": self.downsamplers,
            "encode": self.encoders,
            "summary": self.row_summaries,
            "bottom": self.bottleneck,
            "up": self.upsamplers,
            "decode": self.decoders,
            "last": self.head,
        }

    def with_output_count(self, output_count: int) -> Self:
        """Return a copy with `output_count` outputs, of which the additional ones are zero."""
        network = type(self).from_config(self._config | {"outputs": output_count})
        state = self.state_dict()
        for key in ("head.weight", "head.bias"):
            added_rows = state[key].new_zeros(output_count - len(state[key]), *state[key].shape[1:])
            state[key] = torch.cat([state[key], added_rows])
        network.load_state_dict(state)
        return network

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, input, height, width) to (batch, output, height, width) logits."""
        with use_reduced_precision(x.device):
            x = relu(self.stem(x.contiguous(memory_format=torch.channels_last)), inplace=True)
            skips = []
            for downsample, encode in zip(self.downsamplers, self.encoders, strict=True):
                skips.append(x)
                x = relu(downsample(x), inplace=True)
                x = x + relu(encode(x), inplace=True)
            for index, block in enumerate(self.bottleneck):
                # Without RMS normalization, the residual sum grows with every block and training becomes unstable.
                inverse_rms = x.float().square().mean(1, keepdim=True).add(1e-3).rsqrt()
                normalized = x * inverse_rms.to(x)
                update = block(normalized)
                if self.row_summaries:
                    update = update + self.row_summaries[index](normalized.mean(2, keepdim=True))
                x = x + relu(update, inplace=True)
            for upsample, decode in zip(reversed(self.upsamplers), reversed(self.decoders), strict=True):
                x = skips.pop() + interpolate(upsample(x), scale_factor=2)
                x = relu(decode(x), inplace=True)
            return self.head(x).float()
