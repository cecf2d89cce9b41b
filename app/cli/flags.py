"""The command-line flags of the parameters that `core` names."""

import re

from core.domain.parameter_names import replace_parameter_names
from core.domain.settings import SETTING_SPECS, SettingSpec


def get_setting_flag(spec: SettingSpec) -> str:
    """Return the flag of a setting: its key without the unit."""
    stem = re.sub(r"_(um|deg|zyx)$", "", spec.key)
    return f"--{stem.replace('_', '-')}"


PARAMETER_FLAGS = {spec.name: get_setting_flag(spec) for spec in SETTING_SPECS} | {
    "axes": "--axes",
    "channels": "--channel",
    "checkpoint": "--model",
    "edge_um": "--edge-length",
    "extension_diameters": "--extensions",
    "interval_s": "--interval",
    "overwrite": "--overwrite",
    "region": "--crop",
    "sample_medium": "--sample-medium",
    "series": "--series",
    "time": "--time",
    "voxel_size_um": "--voxel-size",
    "worker_count": "--workers",
    "z_factor": "--z-factor",
}
"""It has the keys of `core.domain.parameter_names.PARAMETER_LABELS`."""
_VALUE_SYNTAX = {"region": "Z0:Z1,Y0:Y1,X0:X1", "seed_zyx": "Z,Y,X", "voxel_size_um": "Z,Y,X"}
"""Follows the flag in a message that asks for the parameter."""


def format_for_terminal(message: object) -> str:
    """Return `message` with each parameter that it mentions replaced by its flag."""
    text = str(message)
    # A `ParameterError` quotes the value that was given, so it needs no syntax. From a batch it arrives as text.
    quotes_value = "` is " in text
    return replace_parameter_names(text, _format_flag if quotes_value else _format_flag_with_syntax)


def _format_flag(name: str, value: str | None) -> str:
    flag = PARAMETER_FLAGS[name]
    return f"{flag} {value}" if value else flag


def _format_flag_with_syntax(name: str, value: str | None) -> str:
    return _format_flag(name, value or _VALUE_SYNTAX.get(name))
