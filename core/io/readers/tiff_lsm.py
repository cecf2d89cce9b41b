"""The metadata of a Zeiss LSM file."""

import re
from dataclasses import replace
from typing import Any

from core.io.readers.calibration import convert_to_um, get_immersion_index
from core.io.readers.series import ImageSeries

_MEDIUM_BY_MARKING = {"w": "water", "water": "water", "oil": "oil", "glyc": "glycerol", "sil": "silicone"}
_VARIABLE_MEDIUM_MARKINGS = {"imm", "lci", "clr", "clarity"}


def apply_metadata(image: ImageSeries, metadata: dict[str, Any]) -> ImageSeries:
    """Add the channels, times and objective in `metadata`, which is tifffile's `lsm_metadata`, to `image`."""
    _, y_um, x_um = image.voxel_size_um
    z_step_m = metadata.get("VoxelSizeZ", 0) if "Z" in image.axes else 0
    objective_name = (metadata.get("ScanInformation") or {}).get("Objective", "")
    aperture_match = re.search(r"x\s*/\s*(\d(?:[.,]\d+)?)", objective_name)
    numerical_aperture = float(aperture_match[1].replace(",", ".")) if aperture_match else None
    return replace(
        image,
        voxel_size_um=(convert_to_um(z_step_m, "m"), y_um, x_um),
        is_z_descending=z_step_m < 0,
        channel_names=tuple((metadata.get("ChannelColors") or {}).get("ColorNames", ())),
        # The key "TimeIntervall" is the interval that was set, which a slow scan exceeds.
        timestamps_s=tuple(metadata.get("TimeStamps", ())),
        immersion_index=get_immersion_index(_parse_medium(objective_name, numerical_aperture)),
        numerical_aperture=numerical_aperture,
    )


def _parse_medium(objective_name: str, numerical_aperture: float | None) -> str | None:
    """Return the medium in a name such as "C-Apochromat 40x/1.20 W Korr". Zeiss marks every medium but air."""
    markings = set(re.findall("[a-z]+", objective_name.lower()))
    media = {_MEDIUM_BY_MARKING[marking] for marking in markings if marking in _MEDIUM_BY_MARKING}
    if media:
        return media.pop() if len(media) == 1 else None
    if markings & _VARIABLE_MEDIUM_MARKINGS or not numerical_aperture or numerical_aperture >= 1:
        return None
    return "air"
