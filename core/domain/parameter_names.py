"""Replacing the parameter names in a message by the names that its reader knows.

A message mentions a parameter as `name`, or a parameter with a value as `name=value`.
"""

import re
from collections.abc import Callable

from core.domain.settings import SETTING_SPECS

PARAMETER_LABELS = {spec.name: spec.label for spec in SETTING_SPECS} | {
    "axes": "Axes",
    "channels": "Channels",
    "checkpoint": "Model",
    "edge_um": "Edge length",
    "extension_diameters": "Extensions",
    "interval_s": "Interval",
    "overwrite": "Overwrite",
    "region": "Crop",
    "sample_medium": "Sample medium",
    "series": "Series",
    "time": "Time point",
    "voxel_size_um": "Voxel size",
    "worker_count": "Workers",
    "z_factor": "z factor",
}
_MENTION = re.compile(rf"`({'|'.join(PARAMETER_LABELS)})(?:=([\w-]+))?`")


def format_label(name: str, value: str | None) -> str:
    """Return the quoted label of the parameter `name`, followed by "to `value`" if there is one."""
    label = f"“{PARAMETER_LABELS[name]}”"
    return f"{label} to {value}" if value else label


def replace_parameter_names(message: str, format_mention: Callable[[str, str | None], str] = format_label) -> str:
    """Replace each mention of a parameter in `message` by `format_mention(name, value)`."""
    return _MENTION.sub(lambda match: format_mention(match[1], match[2]), message)
