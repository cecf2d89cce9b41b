"""The metadata of an ImageJ TIFF file."""

from dataclasses import replace
from typing import Any

from core.io.readers.calibration import convert_to_seconds, convert_to_um, is_print_resolution
from core.io.readers.series import ImageSeries


def apply_metadata(image: ImageSeries, metadata: dict[str, Any]) -> ImageSeries:
    """Add the z step and the times in `metadata`, which is tifffile's `imagej_metadata`, to `image`."""
    # The key "fps" is the speed of playback, which is unrelated to the acquisition.
    interval = _get_number(metadata, "finterval")
    if interval <= 0 and "Z" not in image.axes:
        # Fiji often labels the planes of a plain stack as frames.
        image = replace(image, axes=image.axes.replace("T", "Z"))
    if interval_s := convert_to_seconds(interval, metadata.get("tunit", "second")):
        image = replace(image, timestamps_s=tuple(index * interval_s for index in range(image.get_size("T"))))

    _, y_um, x_um = image.voxel_size_um
    unit = metadata.get("unit")
    z_unit = metadata.get("zunit", unit)
    spacing = _get_number(metadata, "spacing")
    # ImageJ keeps the print resolution of a picture that it opens as if it were a calibration.
    if not spacing and is_print_resolution(x_um, unit):
        return replace(image, voxel_size_um=(None, None, None))
    if x_um is None and unit == "inch":
        return image
    return replace(
        image,
        voxel_size_um=(convert_to_um(spacing, z_unit), y_um, x_um),
        is_z_descending=spacing < 0,
        # ImageJ omits a spacing of 1, which is also that of a stack whose z was never calibrated.
        suggested_z_step_um=None if "spacing" in metadata else convert_to_um(1, z_unit),
    )


def _get_number(metadata: dict[str, Any], key: str) -> float:
    """Return the value of `key`, or 0 if it is missing or is not a number."""
    value = metadata.get(key)
    return value if isinstance(value, int | float) else 0
