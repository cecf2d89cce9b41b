"""The types that every reader returns, and the contract that it must meet.

- Axes: a code states what the file records. An axis that the file does not name is "?", and is never guessed.
- Pixels: the stored values, in the stored order. Planes are not reordered, and values are not rescaled.
- Direction of z: if the file records decreasing z, the step stays positive and `is_z_descending` is set.
- Units: µm and seconds. A length without a unit, a library's default and a print resolution are None.
- Channel names: what the user named each channel, or else its dye. An ID, a wavelength or a generated name is "".
- Time stamps: when each time point was acquired. An interval is used only by a format that has no other record of
  time, and a playback speed never.
- Completeness: a series with a missing plane, chunk or file raises `InputError`, if possible when it is loaded and
  otherwise when it is read. It is never filled with zeros.

What a file does not record stays None or empty. `core.io.stack_metadata` discards values that are implausible or do
not fit the array, and `tests/core/io/readers/test_conformance.py` tests every registered format.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from core.domain.stack import VoxelSize
from core.utils.arrays import Pixels
from core.utils.errors import InputError


class LazyArray(Protocol):
    """An array that reads only the slices that are requested. If it has `chunks`, each chunk is read whole."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, slices: tuple[slice, ...], /) -> Any: ...


@dataclass(frozen=True)
class FrameArray:
    """A `LazyArray` for a library that reads one frame at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    index_axis_count: int
    """The number of leading axes, which index the frames. The remaining axes are those of one frame."""
    read_frame: Callable[[tuple[int, ...]], Pixels]
    """Takes an index along the leading axes. Returns the frame, in any shape that reshapes to `frame_shape`."""

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.shape[self.index_axis_count :]

    @property
    def chunks(self) -> tuple[int, ...]:
        return (1,) * self.index_axis_count + self.frame_shape

    def __getitem__(self, slices: tuple[slice, ...], /) -> Pixels:
        ranges = [range(size)[axis_slice] for size, axis_slice in zip(self.shape, slices, strict=True)]
        block = np.empty([len(indices) for indices in ranges], self.dtype)
        block_frames = block.reshape(-1, *block.shape[self.index_axis_count :])
        frame_slices = slices[self.index_axis_count :]
        for block_index, frame_index in enumerate(product(*ranges[: self.index_axis_count])):
            block_frames[block_index] = self.read_frame(frame_index).reshape(self.frame_shape)[frame_slices]
        return block


@dataclass(frozen=True)
class ImageSeries:
    """One image of a file, with its metadata."""

    name: str
    axes: str
    """One code per axis of `array`: T, C, Z, Y, X, S (color sample), P (stage position), M (tile) or ? (unknown).

    The code I marks a sequence of planes that may interleave several dimensions, which only the user can name.
    """
    array: LazyArray
    voxel_size_um: VoxelSize = (None, None, None)
    channel_names: tuple[str, ...] = ()
    immersion_index: float | None = None
    """The refractive index of the objective's medium."""
    position_index: int = 0
    """The index of this series along the P axis of `array`."""
    timestamps_s: tuple[float, ...] = ()
    """The recorded time of each time point, from any origin. Empty if the file records none."""
    numerical_aperture: float | None = None
    is_z_descending: bool = False
    """Whether the array, read with z along its plane index, is a mirror image of the specimen."""
    suggested_z_step_um: float | None = None
    """See `Stack.suggested_z_step_um`."""
    file_paths: tuple[Path, ...] = ()
    """If the series is stored in several files that can each be opened as it, all of those."""

    def get_size(self, codes: str) -> int:
        """Return the product of the lengths of the axes whose code is in `codes`, which is 1 if there are none."""
        return prod(size for code, size in zip(self.axes, self.array.shape, strict=True) if code in codes)


type SeriesLoader = Callable[[], ImageSeries]
"""Loads the metadata of one series on demand, so that an invalid series does not hide the file's other series."""


def create_truncation_error(path: Path) -> InputError:
    return InputError(f"{path.name} is truncated or damaged: some of its planes are missing. Copy it again.")
