"""ScanImage TIFF files, whose layout follows from the acquisition's settings.

From the fastest to the slowest, the pages run over channels, repeated frames, slices and volumes. A volume may end
with frames that were acquired while the focus flew back. tifffile's own shape ignores averaging and volumes.
"""

import re
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from core.io.readers.calibration import convert_to_um
from core.io.readers.series import FrameArray, ImageSeries, create_truncation_error
from core.utils.arrays import Pixels
from core.utils.errors import InputError

type _Settings = dict[str, Any]
"""The values by name, without the prefix "SI."."""

_Z_STEP_RELATIVE_TOLERANCE = 0.02


@dataclass(frozen=True)
class _Layout:
    """The counts of one volume, as stored."""

    channel_count: int
    slice_count: int
    repeat_count: int = 1
    """The frames per slice that remain after averaging. Each is read as a time point."""
    flyback_count: int = 0

    @property
    def page_count(self) -> int:
        return (self.slice_count * self.repeat_count + self.flyback_count) * self.channel_count

    def get_page_index(self, time_index: int, slice_index: int, channel_index: int) -> int:
        volume_index, repeat_index = divmod(time_index, self.repeat_count)
        frame_index = slice_index * self.repeat_count + repeat_index
        return volume_index * self.page_count + frame_index * self.channel_count + channel_index


def load_series(path: Path, file: tifffile.TiffFile) -> ImageSeries:
    """Return the image of the ScanImage `file`. Raise `InputError` if its pages do not fit its settings."""
    pages = file.pages
    keyframe = pages.first
    dtype = np.dtype(keyframe.dtype)
    settings = _read_settings(file)
    if "hChannels.channelSave" not in settings:
        # Versions before 5 use other settings, so the order of their pages is unknown.
        array = FrameArray((len(pages), *keyframe.shape), dtype, 1, lambda index: pages[index[0]].asarray())
        return ImageSeries(name="", axes="IYX", array=array)
    if settings.get("hRoiManager.mroiEnable") and _count_regions(file) > 1:
        raise InputError(f"{path.name} holds several scan regions in each frame. Save one region as its own stack.")
    channel_numbers = np.ravel(settings["hChannels.channelSave"]).astype(int)
    layout = _read_layout(path, settings, len(channel_numbers), len(pages))
    volume_count, extra_page_count = divmod(len(pages), layout.page_count)
    if extra_page_count:
        raise create_truncation_error(path)
    timepoint_count = volume_count * layout.repeat_count

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        return pages[layout.get_page_index(*frame_index)].asarray()

    z_step_um = _read_z_step_um(settings, layout.slice_count)
    name_by_number = dict(enumerate(np.ravel(settings.get("hChannels.channelName", [])), 1))
    shape = (timepoint_count, layout.slice_count, layout.channel_count, *keyframe.shape)
    return ImageSeries(
        name="",
        axes="TZCYX",
        array=FrameArray(shape, dtype, 3, read_frame),
        voxel_size_um=(convert_to_um(z_step_um, "um"), *_read_pixel_size_um(settings, keyframe.shape)),
        channel_names=tuple(name_by_number.get(number, "") for number in channel_numbers),
        timestamps_s=_read_timestamps_s(file, layout, timepoint_count),
        is_z_descending=z_step_um < 0,
    )


def _read_settings(file: tifffile.TiffFile) -> _Settings:
    """Return the settings in the file's header, or else in the tags of the first page, as version 5 stores them."""
    values = (file.scanimage_metadata or {}).get("FrameData")
    if not values:
        page = file.pages.first
        lines = re.findall(r"(?m)^(?:scanimage\.)?(SI\..* = .*)$", f"{page.software}\n{page.description}")
        values = tifffile.matlabstr2py("\n".join(lines)) if len(lines) > 1 else {}
    return {name.removeprefix("SI."): value for name, value in values.items()}


def _count_regions(file: tifffile.TiffFile) -> int:
    regions = (file.scanimage_metadata or {}).get("RoiGroups", {}).get("imagingRoiGroup", {}).get("rois")
    return len(regions) if isinstance(regions, list) else 1


def _get_count(settings: _Settings, *names: str) -> int:
    """Return the first of the settings `names` that is a finite positive number, or else 0."""
    values = (settings.get(name) for name in names)
    return next((int(value) for value in values if isinstance(value, int | float) and isfinite(value) and value > 0), 0)


def _read_layout(path: Path, settings: _Settings, channel_count: int, page_count: int) -> _Layout:
    slice_count = _get_count(settings, "hStackManager.actualNumSlices", "hStackManager.numSlices")
    frames_per_slice = _get_count(settings, "hStackManager.framesPerSlice")
    if not settings.get("hStackManager.enable", True) or slice_count == 1 or not (slice_count or frames_per_slice):
        return _Layout(channel_count, slice_count=1)
    flyback_count = 0
    if settings.get("hStackManager.stackMode", "fast" if settings.get("hFastZ.enable") else "slow") == "fast":
        frames_per_volume = _get_count(settings, "hStackManager.numFramesPerVolume")
        if frames_per_volume and slice_count:
            frames_per_slice = frames_per_volume // slice_count
        if total_count := _get_count(settings, "hStackManager.numFramesPerVolumeWithFlyback"):
            flyback_count = total_count - (frames_per_volume or slice_count * frames_per_slice)
        elif settings.get("hFastZ.discardFlybackFrames", True):
            flyback_count = _get_count(settings, "hFastZ.numDiscardFlybackFrames")
    averaged_count = _get_count(settings, "hScan2D.logAverageFactor") or 1
    repeat_count, extra_frame_count = divmod(frames_per_slice or 1, averaged_count)
    if extra_frame_count or (flyback_count and averaged_count > 1):
        raise InputError(
            f"{path.name} averages {averaged_count} frames across the boundaries of its slices, "
            "so its planes cannot be assigned to depths."
        )
    slice_count = slice_count or max(1, page_count // (repeat_count * channel_count))
    return _Layout(channel_count, slice_count, repeat_count, flyback_count)


def _read_z_step_um(settings: _Settings, slice_count: int) -> float:
    """Return the signed z step, or 0 if it is unknown or the slices are unevenly spaced."""
    if slice_count == 1:
        return 0
    steps_um = np.diff(np.ravel(settings.get("hStackManager.zs", [])))
    # The list repeats a position for each of its frames.
    steps_um = steps_um[steps_um != 0]
    if len(steps_um) == slice_count - 1:
        is_uniform = np.allclose(steps_um, steps_um.mean(), rtol=_Z_STEP_RELATIVE_TOLERANCE)
        return float(steps_um.mean()) if is_uniform else 0
    if settings.get("hStackManager.stackDefinition") == "arbitrary":
        return 0
    step_um = settings.get("hStackManager.actualStackZStepSize") or settings.get("hStackManager.stackZStepSize")
    return float(step_um or 0)


def _read_pixel_size_um(settings: _Settings, shape_yx: tuple[int, ...]) -> tuple[float | None, float | None]:
    """Return the size along y and x, from the corners of the field of view, which run clockwise from the top left."""
    corners_um = np.array(settings.get("hRoiManager.imagingFovUm", []), float)
    if corners_um.shape != (4, 2) or settings.get("hRoiManager.mroiEnable"):
        return None, None
    height_um, width_um = np.linalg.norm(corners_um[[3, 1]] - corners_um[0], axis=1)
    return convert_to_um(height_um / shape_yx[0], "um"), convert_to_um(width_um / shape_yx[1], "um")


def _read_timestamps_s(file: tifffile.TiffFile, layout: _Layout, timepoint_count: int) -> tuple[float, ...]:
    """Return the time of the first page of each time point."""
    # Extrapolated pages have no header to read, and a 2D movie has too many.
    has_extrapolated_pages = file.is_scanimage and not file.is_bigtiff
    if has_extrapolated_pages or layout.slice_count == 1:
        return ()
    timestamps_s = []
    for time_index in range(timepoint_count):
        description = file.pages[layout.get_page_index(time_index, 0, 0)].aspage().description
        if match := re.search(r"frameTimestamps_sec = (-?[\d.]+)", description):
            timestamps_s.append(float(match[1]))
    return tuple(timestamps_s)
