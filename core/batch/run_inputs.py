"""The inputs of a search besides the pixels, as JSON values that a later batch compares with its own."""

import json
from typing import Any, TypedDict

import numpy as np

from core.batch.item import BatchItem
from core.batch.preset import Preset
from core.domain.run import RunConfig
from core.domain.settings import SETTING_SPECS
from core.domain.stack import Stack

PROPAGATED_SETTINGS = ("seed_zyx", "appearance")
"""A sequence sets these for its later steps."""


class SearchInputs(TypedDict):
    settings: dict[str, Any]
    """By `SettingSpec.key`, those that differ from their defaults, so that a new setting changes nothing."""
    channels: list[list[int]]
    checkpoint_sha256: str
    """Empty for a bundled checkpoint, whose change does not invalidate a corrected project."""


class Calibration(TypedDict):
    voxel_size_um: list[float | None]
    z_factor: float | None
    """The applied one, or None if the stack needs one."""


class RunRecord(TypedDict):
    """What the batch made a project from. The project itself may since have been corrected."""

    search: SearchInputs
    calibration: Calibration
    details: list[object]
    """The inputs whose change repeats an uncorrected search, but does not invalidate a corrected one."""


def describe_run(item: BatchItem, preset: Preset, channel_count: int) -> RunRecord:
    """Return what segmenting `item` would be based on. Raises `InputError` if `preset` does not fit its stack."""
    stack, config = preset.apply(create_placeholder_stack(item, channel_count))
    return RunRecord(
        search=describe_search(config),
        calibration=describe_calibration(stack),
        details=[bool(item.sequence_name), stack.is_z_descending, config.channels.describe(stack)],
    )


def create_placeholder_stack(item: BatchItem, channel_count: int) -> Stack:
    """Return the stack of `item` without reading its pixels."""
    info = item.info
    assert info
    return Stack(
        np.broadcast_to(np.uint8(0), (channel_count, *info.shape_zyx)),
        info.voxel_size_um,
        item.source.path.name,
        immersion_index=info.immersion_index,
        channel_names=info.channel_names if len(info.channel_names) == channel_count else (),
        numerical_aperture=info.numerical_aperture,
        is_z_descending=info.is_z_descending,
        has_pixels=False,
    )


def describe_search(config: RunConfig) -> SearchInputs:
    settings = {}
    for spec in SETTING_SPECS:
        value = getattr(config.settings, spec.name)
        if spec.affects_search and config.settings.method in spec.method_names and value != spec.default:
            settings[spec.key] = value
    return SearchInputs(
        settings=json.loads(json.dumps(settings)),
        channels=[list(config.channels.inner), list(config.channels.outer)],
        checkpoint_sha256=config.custom_checkpoint.sha256 if config.custom_checkpoint else "",
    )


def describe_calibration(stack: Stack) -> Calibration:
    """Sizes have the 7 significant digits of a table, so that a reader's rounding error is no change."""
    return Calibration(
        voxel_size_um=[size_um and float(f"{size_um:.7g}") for size_um in stack.voxel_size_um],
        z_factor=None if stack.needs_z_factor else stack.applied_z_factor,
    )


def omit_settings(search: SearchInputs, *names: str) -> SearchInputs:
    settings = {name: value for name, value in search["settings"].items() if name not in names}
    return search | {"settings": settings}
