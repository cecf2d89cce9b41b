"""The channels of a stack that a search reads."""

from dataclasses import dataclass

import numpy as np

from core.domain.stack import Stack, resolve_index
from core.utils.arrays import Pixels
from core.utils.errors import InputError


@dataclass(frozen=True)
class ChannelSelection:
    """Channel indices, from 0. The channels of one border are summed."""

    inner: tuple[int, ...] = (0,)
    outer: tuple[int, ...] = ()
    """Empty if both borders are found on `inner`."""

    @property
    def is_per_border(self) -> bool:
        return self.outer not in ((), self.inner)

    @property
    def merged(self) -> ChannelSelection:
        """The channels of both borders as one sum."""
        return ChannelSelection(tuple(sorted({*self.inner, *self.outer})))

    def validate(self, stack: Stack) -> None:
        """Raise `InputError` if no channel is selected, or one that `stack` lacks."""
        channel_count = len(stack.image)
        if not self.inner or not all(0 <= channel < channel_count for channel in self.inner + self.outer):
            raise InputError(f"Choose at least one of the {channel_count} channel(s) of {stack.name}.")

    def sum_images(self, stack: Stack) -> list[Pixels]:
        """Return one (z, y, x) image or, if `is_per_border`, those of the inner and the outer border."""
        groups = [self.inner, self.outer] if self.is_per_border else [self.inner]
        return [_sum_channels(stack.image, channels) for channels in groups]

    def describe(self, stack: Stack) -> str:
        """Return the channels' numbers and names, such as "1 (GFP) + 2"."""
        inner = " + ".join(map(stack.get_channel_label, self.inner))
        outer = " + ".join(map(stack.get_channel_label, self.outer))
        return f"inner border {inner}; outer border {outer}" if self.is_per_border else inner


def select_channels(stack: Stack, inner: tuple[int, ...] | None, outer: tuple[int, ...] | None) -> ChannelSelection:
    """Convert channel numbers, from 1, to a selection. `inner` may be None if `stack` has a single channel."""

    def resolve_numbers(numbers: tuple[int | None, ...]) -> tuple[int, ...]:
        indices = {resolve_index(stack.name, "channel", len(stack.image), number) for number in numbers}
        return tuple(sorted(indices))

    return ChannelSelection(resolve_numbers(inner or (None,)), resolve_numbers(outer or ()))


def _sum_channels(image: Pixels, channels: tuple[int, ...]) -> Pixels:
    volumes = [image[channel] for channel in channels]
    if len(volumes) == 1:
        return volumes[0]
    dtype = image.dtype
    if dtype.kind != "f":
        # Most 16-bit stacks use 12 bits, so their sum needs no wider type.
        peak = sum(max(int(volume.max()), -int(volume.min())) for volume in volumes)
        if peak > np.iinfo(dtype).max:
            dtype = np.dtype(np.uint16 if dtype == np.uint8 else np.float32)
    total = volumes[0].astype(dtype)
    for volume in volumes[1:]:
        total += volume
    return total
