"""Writing TIFF files that Fiji opens with their calibration, and identifying the program that wrote a TIFF file."""

import re
from collections.abc import Mapping
from pathlib import Path

import tifffile

from core.utils.arrays import Pixels, Triple


def write_tiff(path: Path, volume: Pixels, spacing_um: Triple, software: str, info: Mapping[str, str] = {}) -> None:
    """Write the (z, y, x) `volume` as an ImageJ TIFF, with `software` in its Software tag and `info` as metadata.

    A negative z in `spacing_um` records that the planes descend. Fiji uses its absolute value.
    """
    z_um, y_um, x_um = spacing_um
    metadata = build_imagej_metadata(info, axes="ZYX", spacing=z_um)
    tifffile.imwrite(path, volume, imagej=True, resolution=(1 / x_um, 1 / y_um), metadata=metadata, software=software)


def read_software_tag(path: Path) -> str:
    """Return the Software tag of the first page, or "" if there is none or `path` is not a readable TIFF file."""
    try:
        with tifffile.TiffFile(path) as file:
            return file.pages.first.software
    except Exception:  # A damaged file can raise any exception type in the reader.
        return ""


def read_imagej_info(path: Path) -> dict[str, str]:
    """Return the `info` that `build_imagej_metadata` has recorded in the TIFF file `path`."""
    with tifffile.TiffFile(path) as file:
        text = (file.imagej_metadata or {}).get("Info", "")
    return dict(re.findall(r"^(.+?) = (.*)$", text, re.MULTILINE))


def build_imagej_metadata(info: Mapping[str, str], **fields: object) -> dict[str, object]:
    """Return tifffile's ImageJ `metadata` with the unit µm, `fields`, and `info` as the text of Fiji's Show Info."""
    metadata: dict[str, object] = {"unit": "um", **fields}
    if info:
        metadata["Info"] = "".join(f"{key} = {value}\n" for key, value in info.items())
    return metadata
