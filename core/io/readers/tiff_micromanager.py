"""The summary metadata of a Micro-Manager stack, whose stage positions are series."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from core.io.readers.calibration import convert_to_um
from core.io.readers.series import ImageSeries, create_truncation_error

_SIZE_KEY_BY_AXIS = {"T": "Frames", "P": "Positions", "Z": "Slices", "C": "Channels"}


def apply_metadata(image: ImageSeries, path: Path, metadata: dict[str, Any]) -> ImageSeries:
    """Add the z step and the names in `metadata`, which is tifffile's `micromanager_metadata`, to `image`."""
    summary = metadata["Summary"]
    # If files of the set are missing, tifffile shortens the axes to the planes that it found.
    if any(image.get_size(axis) < int(summary.get(key, 1)) for axis, key in _SIZE_KEY_BY_AXIS.items()):
        raise create_truncation_error(path)
    z_um, y_um, x_um = image.voxel_size_um
    z_step_um = float(summary.get("z-step_um") or 0) if "Z" in image.axes else 0
    return replace(
        image,
        name=f"Position {image.position_index + 1}" if "P" in image.axes else image.name,
        voxel_size_um=(convert_to_um(z_step_um, "um") or z_um, y_um, x_um),
        is_z_descending=z_step_um < 0 or image.is_z_descending,
        channel_names=tuple(summary.get("ChNames") or image.channel_names),
    )
