"""An image stack and its calibration."""

import re
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Literal, Self

from core.utils.arrays import Pixels, Triple
from core.utils.errors import InputError, ParameterError

type VoxelSize = tuple[float | None, float | None, float | None]
"""z, y and x in µm. None is unknown."""
type Region = tuple[tuple[int, int], ...]
"""The start and stop index along z, y and x."""

MAX_BYTES = 16 * 2**30
MAX_ANISOTROPY = 100
WATER_INDEX = 1.335
"""The refractive index of saline, in which a water objective needs no correction of z."""
_WATER_INDEX_TOLERANCE = 0.02


@dataclass(frozen=True)
class StackSource:
    """Where a stack is read from. `series` and `time` count from 1, and may be None if the file has only one."""

    path: Path
    series: int | None = None
    time: int | None = None
    region: Region | None = None
    axes: str | None = None
    """The file's dimensions, such as "TZYX", if its metadata does not name them."""


@dataclass(frozen=True, eq=False)
class Stack:
    image: Pixels
    """(channel, z, y, x)"""
    voxel_size_um: VoxelSize
    """As recorded or entered, without `z_factor`."""
    name: str
    voxel_size_source: str = "the file"
    z_factor: float | None = None
    """The distance that the focus moves in the specimen, divided by the recorded z step. None if it is not set."""
    immersion_index: float | None = None
    """The refractive index of the objective's medium."""
    channel_names: tuple[str, ...] = ()
    source: StackSource | None = None
    numerical_aperture: float | None = None
    is_z_descending: bool = False
    """Whether the plane index runs against the specimen's z axis.

    Segments, voxel indices and labels follow the plane index. Only exported physical coordinates and the 3D view
    reverse z, so that they have the specimen's handedness.
    """
    suggested_z_step_um: float | None = None
    """A likely z step for a file that does not record one. It is offered to the user, and never assumed."""
    has_pixels: bool = True
    """False if `image` is a placeholder that has only the shape and the dtype. Such a stack cannot be saved."""

    @property
    def applied_z_factor(self) -> float:
        return 1 if self.z_factor is None else self.z_factor

    @property
    def needs_z_factor(self) -> bool:
        """Whether the z step is unknown until `z_factor` is set, because the objective is not a water lens."""
        if self.z_factor is not None or self.shape_zyx[0] == 1 or not self.immersion_index:
            return False
        return abs(self.immersion_index - WATER_INDEX) > _WATER_INDEX_TOLERANCE

    @property
    def shape_zyx(self) -> tuple[int, int, int]:
        _, z, y, x = self.image.shape
        return z, y, x

    @property
    def pixel_um(self) -> float:
        """The finest sampling step, which is the unit "px" of every setting and result."""
        spacing_um = self.get_spacing_um()
        return min(self._select_sampled_steps(spacing_um), default=spacing_um[2])

    def get_spacing_um(self) -> Triple:
        """Return the voxel size in the specimen. Raise `InputError` if it is unknown or implausible."""
        z, y, x = self.voxel_size_um
        if z is None and self.shape_zyx[0] == 1:
            z = x
        if z is None or y is None or x is None:
            raise InputError(self._describe_missing_voxel_size())
        if self.needs_z_factor:
            raise InputError(
                f"{self.name} was taken through a medium of refractive index {self.immersion_index:g}, so its z step "
                "depends on what the specimen lay in. Set `sample_medium`, such as saline, or `z_factor`."
            )
        steps = self._select_sampled_steps((z, y, x))
        if steps and max(steps) > MAX_ANISOTROPY * min(steps):
            raise InputError(
                f"The voxel size of {self.name}, {z:g} × {y:g} × {x:g} µm, is over {MAX_ANISOTROPY} times longer "
                "one way than another. Correct `voxel_size_um`."
            )
        return z * self.applied_z_factor, y, x

    def get_channel_label(self, channel: int) -> str:
        """Return the number, from 1, of the channel with this index, and its name if it has one."""
        name = " ".join(self.channel_names[channel].split()) if channel < len(self.channel_names) else ""
        return f"{channel + 1} ({name})" if name else str(channel + 1)

    def has_source_path(self, path: Path) -> bool:
        return bool(self.source and path.resolve() == self.source.path.resolve())

    def crop(self, region: Region) -> Self:
        """Return a copy of `region`. Its source records the region in the coordinates of the file."""
        slices = get_region_slices(region, self.shape_zyx)
        source = self.source
        if source:
            offsets = [start for start, _ in source.region] if source.region else [0, 0, 0]
            file_region = tuple(
                (offset + part.start, offset + part.stop) for offset, part in zip(offsets, slices, strict=True)
            )
            source = replace(source, region=file_region)
        return replace(self, image=self.image[:, *slices].copy(), source=source)

    def with_calibration(self, voxel_size_um: VoxelSize, z_factor: float | None = None) -> Self:
        check_calibration(voxel_size_um, z_factor)
        source = self.voxel_size_source if voxel_size_um == self.voxel_size_um else "the user"
        return replace(self, voxel_size_um=voxel_size_um, voxel_size_source=source, z_factor=z_factor)

    def _describe_missing_voxel_size(self) -> str:
        _, y, x = self.voxel_size_um
        if not (y and x):
            return f"{self.name} does not record its voxel size. Set `voxel_size_um`."
        message = f"{self.name} does not record its z step. Set `voxel_size_um`."
        if step_um := self.suggested_z_step_um:
            message += f" Its format omits a step of {step_um:g} µm, so that is probably {step_um:g},{y:g},{x:g}."
        return message

    def _select_sampled_steps(self, steps_zyx: Triple) -> list[float]:
        """Return the steps of the axes that have more than one voxel."""
        return [step for step, size in zip(steps_zyx, self.shape_zyx, strict=True) if size > 1]


def check_calibration(voxel_size_um: VoxelSize, z_factor: float | None) -> None:
    """Raise `ParameterError` if `z_factor` or a known size in `voxel_size_um` is out of range."""
    if z_factor is not None and not 0.5 <= z_factor <= 2:
        raise ParameterError("z_factor", z_factor, "must be from 0.5 to 2")
    for size_um in voxel_size_um:
        if size_um is not None and not 1e-6 <= size_um <= 1e6:
            raise ParameterError("voxel_size_um", size_um, "must be a positive number of µm, from 0.000001 to 1000000")


def parse_region(text: str) -> Region:
    """Parse "Z0:Z1,Y0:Y1,X0:X1". An omitted start or stop is that of the stack."""
    match = re.fullmatch(",".join([r"(\d{0,9}):(\d{0,9})"] * 3), "".join(text.split()))
    if not match:
        raise InputError(f"{text!r} is not a region in the form Z0:Z1,Y0:Y1,X0:X1.")
    return tuple((int(match[group] or 0), int(match[group + 1] or 2**31)) for group in (1, 3, 5))


def get_region_slices(region: Region | None, shape_zyx: tuple[int, int, int]) -> tuple[slice, ...]:
    """Return the slices of `region`, clipped to `shape_zyx`. None is the whole stack."""
    bounds = region or [(0, size) for size in shape_zyx]
    slices = tuple(slice(max(start, 0), min(stop, size)) for (start, stop), size in zip(bounds, shape_zyx, strict=True))
    if any(part.start >= part.stop for part in slices):
        raise InputError(f"The region holds none of the stack's {' × '.join(map(str, shape_zyx))} voxels (z, y, x).")
    return slices


def resolve_index(
    stack_name: str, dimension: Literal["channel", "time", "series"], count: int, number: int | None
) -> int:
    """Convert `number`, from 1, to an index along a `dimension` of size `count`. It may be None if `count` is 1."""
    if number is None and count == 1:
        return 0
    if number is not None and 1 <= number <= count:
        return number - 1
    noun = "time point" if dimension == "time" else dimension
    parameter = "channels" if dimension == "channel" else dimension
    cause = f"has more than one {noun}" if number is None else f"has no {noun} {number}"
    choices = ", ".join(map(str, range(1, count + 1))) if count < 10 else f"1 to {count}"
    raise InputError(f"{stack_name} {cause}. Choose one with `{parameter}`: {choices}.")


def check_size(name: str, shape: tuple[int, ...], itemsize: int) -> None:
    """Raise `InputError` if an array of `shape`, with `itemsize` bytes per element, exceeds `MAX_BYTES`."""
    byte_count = prod(shape) * itemsize
    if byte_count > MAX_BYTES:
        raise InputError(
            f"{name} holds {byte_count / 2**30:.0f} GiB of pixels, and the limit is {MAX_BYTES // 2**30} GiB. "
            "Crop it to the vessel with `region`."
        )
