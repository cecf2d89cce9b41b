from dataclasses import replace

import numpy as np
import pytest

from core.batch.preset import Preset
from core.domain.channels import ChannelSelection
from core.domain.run import RunConfig
from core.domain.stack import Stack
from core.utils.errors import InputError


def make_stack(*channel_names):
    return Stack(np.zeros((len(channel_names) or 1, 2, 2, 2)), (1, 1, 1), "a", channel_names=channel_names)


def resolve_channels(preset, *channel_names):
    _, config = preset.apply(make_stack(*channel_names))
    return config.channels


@pytest.fixture
def preset():
    """It selects CD31+ for the inner border and SMA for the outer."""
    return Preset.from_config(make_stack("DAPI", "CD31+", "SMA"), RunConfig(channels=ChannelSelection((1,), (2,))))


def test_apply_matches_channel_names_in_any_order_and_case(preset):
    assert resolve_channels(preset, "sma", "x", "y", "CD31+ ") == ChannelSelection((3,), (0,))


def test_apply_sums_names_and_numbers():
    assert resolve_channels(Preset(channels=("dapi+3",)), "x", "DAPI", "y") == ChannelSelection((1, 2))


def test_apply_accepts_single_unnamed_channel(preset):
    assert resolve_channels(replace(preset, outer_channels=())) == ChannelSelection()


@pytest.mark.parametrize("channel_names", [("DAPI",), ("", "", ""), ("CD31+", "cd31+", "SMA")])
def test_apply_rejects_missing_or_ambiguous_name(preset, channel_names):
    with pytest.raises(InputError, match="CD31"):
        resolve_channels(preset, *channel_names)


def test_preset_of_single_unnamed_channel_rejects_multichannel_stack():
    with pytest.raises(InputError, match="more than one channel"):
        resolve_channels(Preset.from_config(make_stack(), RunConfig()), "a", "b")


def make_objective_stack(immersion_index, numerical_aperture):
    return replace(make_stack(), immersion_index=immersion_index, numerical_aperture=numerical_aperture)


@pytest.fixture
def air_preset():
    return Preset.from_config(replace(make_objective_stack(1, 0.8), z_factor=1.39), RunConfig())


@pytest.mark.parametrize(("objective", "expected"), [((1, 0.8), 1.39), ((1.333, 1), None), ((1.518, 1.4), None)])
def test_z_factor_of_project_holds_only_for_its_objective(air_preset, objective, expected):
    stack, _ = air_preset.apply(make_objective_stack(*objective))
    assert stack.z_factor == expected


@pytest.mark.parametrize("objective", [(1, 0.3), (None, None)])
def test_z_factor_of_project_is_refused_for_doubtful_objective(air_preset, objective):
    with pytest.raises(InputError, match="sample_medium"):
        air_preset.apply(make_objective_stack(*objective))


def test_sample_index_replaces_z_factor_of_project(air_preset):
    preset = air_preset.with_refraction(None, 1.335)
    factors = [preset.apply(make_objective_stack(index, None))[0].z_factor for index in (1, 1.335)]
    assert factors == [1.335, 1]
