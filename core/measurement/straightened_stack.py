"""A stack resampled in the sections of a segment, so that the vessel is straight."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched

import numpy as np

from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.geometry.frames import SectionFrames
from core.imaging.reslicing import CrossSectionReslice, interpolate_volume
from core.measurement.wall_map import sample_even_sections
from core.utils.arrays import Pixels, Points

_SECTION_BATCH_SIZE = 32
"""Consecutive sections are sampled together, since their voxels are close in memory."""
_STRIP_PIXEL_COUNT = 2000
"""The approximate number of pixels per section that one task samples."""


@dataclass(frozen=True)
class StraightenedStack:
    """The sections of `segment` as square planes with the pixel size of `stack`, centered on the centerline."""

    segment: VesselSegment
    stack: Stack

    @cached_property
    def shape(self) -> tuple[int, int, int, int]:
        """The sizes as (section, channel, row, column)."""
        half_extent_um = CrossSectionReslice(self.segment, 0).half_extent_um
        side_px = 2 * int(np.ceil(half_extent_um / self.stack.pixel_um)) + 1
        return len(self.segment), len(self.stack.image), side_px, side_px

    @property
    def dtype(self) -> np.dtype[np.number]:
        """The stack's dtype if it is uint8 or uint16, the only integer types that Fiji supports, or else float32."""
        source_dtype = self.stack.image.dtype
        return source_dtype if source_dtype in (np.uint8, np.uint16) else np.dtype(np.float32)

    def iter_planes(self) -> Iterator[Pixels]:
        """Yield the (row, column) planes by section and then by channel. Pixels outside the stack are 0."""
        side_px = self.shape[-1]
        offsets_um = self.stack.pixel_um * (np.arange(side_px) - side_px // 2)
        grid_um = offsets_um + 1j * offsets_um[:, None]
        strips_um = np.array_split(grid_um, min(side_px, grid_um.size // _STRIP_PIXEL_COUNT + 1))
        section_indices, _ = sample_even_sections(self.segment)
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            for batch_indices in batched(section_indices.tolist(), _SECTION_BATCH_SIZE, strict=False):
                frames = self.segment.frames[list(batch_indices)]
                sampled_strips = list(pool.map(partial(self._sample_strip, frames), strips_um))
                for channel_planes in np.concatenate(sampled_strips, 2):
                    yield from channel_planes

    def _sample_strip(self, frames: SectionFrames, strip_um: Points) -> Pixels:
        """Sample the (row, column) points `strip_um` in each of `frames`. Return (section, channel, row, column)."""
        spacing_um = self.stack.get_spacing_um()
        voxel_axes = (frames.axes / spacing_um).swapaxes(0, 1).reshape(2, -1)
        voxels = np.stack([strip_um.real, strip_um.imag], -1) @ voxel_axes
        voxels = voxels.reshape(*strip_um.shape, -1, 3) + frames.origin / spacing_um
        values = np.stack([interpolate_volume(channel, voxels) for channel in self.stack.image])
        values = np.nan_to_num(values, copy=False)
        if self.dtype.kind != "f":
            values = np.rint(values)
        return np.moveaxis(values.astype(self.dtype), -1, 0)
