"""Conversion of the calibration that files record to µm, seconds and refractive indices."""

from collections.abc import Mapping

from core.domain.stack import VoxelSize

_UM_PER_UNIT = {
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer"), 1),
    "\\u00b5m": 1,  # ImageJ writes the micro sign as an escape sequence.
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("inch", "inches"), 25_400),
    **dict.fromkeys(("m", "meter"), 1e6),
}
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("ns", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
}
_REFRACTIVE_INDEX_BY_KEYWORD = {"air": 1.0, "dry": 1.0, "water": 1.333, "silicon": 1.406, "glyc": 1.456, "oil": 1.518}
_MIN_LENGTH_UM = 1e-6
_MAX_LENGTH_UM = 1e6
_PRINT_UNITS = ("inch", "cm", "centimeter")
_MIN_PRINT_PIXEL_UM = 2.5
"""Screens, printers and scanners reach 9600 dpi, which is a pixel of 2.65 µm."""


def convert_to_um(length: float | None, unit: str | None) -> float | None:
    """Return `length` in µm, or None if it is missing or implausible, or if `unit` is unknown.

    Microscopes write zero or a tiny value for a length that they do not know.
    """
    length_um = abs(length or 0) * _get_unit_factor(_UM_PER_UNIT, unit)
    if not _MIN_LENGTH_UM <= length_um <= _MAX_LENGTH_UM:
        return None
    # Round to six significant digits, because some libraries compute in single precision.
    return float(f"{length_um:.6g}")


def get_voxel_size_um(scales: Mapping[str, float], units: Mapping[str, str]) -> VoxelSize:
    """Return the voxel size from the sampling steps in `scales` and their `units`, both keyed by axis code."""
    z, y, x = (convert_to_um(scales.get(axis), units.get(axis)) for axis in "ZYX")
    return z, y, x


def is_print_resolution(size_um: float | None, unit: str | None) -> bool:
    """Return whether a pixel size that was recorded as pixels per `unit` may be unrelated to the specimen.

    Image editors and scanners fill in the same tags as microscopes, so only a pixel finer than theirs is trusted.
    """
    return unit in _PRINT_UNITS and size_um is not None and size_um > _MIN_PRINT_PIXEL_UM


def convert_to_seconds(time: float, unit: str | None) -> float | None:
    """Return `time` in seconds, or None if `unit` is unknown."""
    seconds_per_unit = _get_unit_factor(_SECONDS_PER_UNIT, unit)
    return time * seconds_per_unit if seconds_per_unit else None


def _get_unit_factor(factor_by_unit: Mapping[str, float], unit: str | None) -> float:
    """Return the factor of `unit`, which may be a plural or have the British spelling, or 0 if it is unknown."""
    name = str(unit).strip().lower().replace("metre", "meter")
    # A symbol has no plural: "ms" is not meters.
    singular_name = name.removesuffix("s") if len(name) > 3 else name
    return factor_by_unit.get(name) or factor_by_unit.get(singular_name, 0)


def get_immersion_index(medium: str | None) -> float | None:
    """Return the refractive index of the immersion medium that `medium` names, or None if it is unknown."""
    for keyword, refractive_index in _REFRACTIVE_INDEX_BY_KEYWORD.items():
        if keyword in str(medium).lower():
            return refractive_index
    return None
